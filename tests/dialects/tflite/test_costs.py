"""What a TensorFlow Lite model costs a small chip."""

import numpy as np

import workbench as wb
from tests.dialects.tflite.models import Kind, Model
from tests.dialects.tflite.test_files import sparse
from workbench.views.costs import cost_totals

ONE_IMAGE = {"image": (1, 8, 8, 1)}


def test_an_int8_model_has_the_parameters_of_the_float_one_and_a_quarter_of_its_peak():
    floats, codes = (wb.costs(wb.example(name), ONE_IMAGE) for name in ("digits.tflite", "digits_int8.tflite"))
    assert (codes.parameters, codes.multiply_adds) == (floats.parameters, floats.multiply_adds) == (9930, 88064)
    assert (codes.peak_bytes, floats.peak_bytes) == (8 * 8 * 16 + 4 * 4 * 32, 4 * (8 * 8 * 16 + 4 * 4 * 32))
    assert codes.weight_bytes == 9930 + 3 * (16 + 32 + 10)


def test_the_nodes_that_are_not_integer_are_named():
    floats, codes = (wb.costs(wb.example(name)) for name in ("digits.tflite", "digits_int8.tflite"))
    assert codes.not_integer == {"tfl.quantize": "QUANTIZE", "probabilities": "DEQUANTIZE"}
    assert cost_totals(codes, "")["Not integer"] == "1 QUANTIZE, 1 DEQUANTIZE"
    assert "Not integer" not in cost_totals(floats, "")


def test_any_quantized_constant_is_a_weight():
    model, kind = Model(), Kind("int8", 0.5)
    model.gives(model.op("ADD", [model.input(np.int8([1, 2]), kind), model.constant(np.int8([3, 4]), kind)], kind))
    costs = wb.costs(wb.load(model.bytes()))
    assert (costs.parameters, costs.weight_bytes, costs.scale_bytes) == (2, 2, 3 * 12)
    assert cost_totals(costs, "")["Not integer"] == "no node"


def test_a_sparse_weight_counts_as_stored():
    costs = wb.costs(wb.load(sparse()))
    assert (costs.parameters, costs.weight_bytes) == (6, 3 * 2 + 6 * 4)
