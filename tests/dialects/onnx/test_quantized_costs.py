"""The costs of quantized models, and the cache of a language model."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.test_costs import model_of
from workbench.graph import Quantization
from workbench.ops import Binder, Fact
from workbench.ops.codes import ScaleInputs

SCALING = {"s": np.float32(0.5), "z": np.int8(0)}


def costs_of(inputs, nodes, opset=21, **weights):
    return wb.costs(wb.load(model_of(inputs, nodes, opset, **weights)))


def column(costs, name):
    return {row["name"]: row[name] for row in costs.table("op")}


@pytest.mark.parametrize(("dtype", "bits", "size"), [(np.int8, 8, 15), (ml_dtypes.int4, 4, 8), (ml_dtypes.uint2, 2, 4)])
def test_a_dequantized_weight_counts_as_stored_and_at_its_layer(dtype, bits, size):
    nodes = "w = DequantizeLinear(codes, scales) y = Gemm(x, w, b)"
    costs = costs_of("float[1,5] x", nodes, 25, codes=np.ones((5, 3), dtype), scales=(3,), b=(3,))
    assert (costs.parameters, costs.weight_bytes, costs.scale_bytes) == (18, size + 12, 12)
    assert column(costs, "parameters") == {"Input": 0, "DequantizeLinear": 0, "Gemm": 18}
    assert column(costs, "bits") == {"Input": None, "DequantizeLinear": bits, "Gemm": bits}


@pytest.mark.parametrize(
    ("nodes", "dtype"),
    [
        ("w = DequantizeLinear(stored, s)", "int8"),
        ("t = DequantizeLinear(stored, s) w = Transpose(t)", "int8"),
        ("t = Transpose(stored) w = DequantizeLinear(t, s)", "int8"),
        ("w = Cast<to=1>(stored)", "float16"),
        ("q = QuantizeLinear(stored, s, z) w = DequantizeLinear(q, s, z)", "float32"),
    ],
)
def test_a_converted_weight_is_no_activation(nodes, dtype):
    costs = costs_of("float[1,32] x", f"{nodes} y = MatMul(x, w)", stored=np.ones((32, 32), dtype), **SCALING)
    assert costs.peak_bytes == costs.activation_bytes == 2 * 32 * 4
    assert column(costs, "parameters")["MatMul"] == costs.parameters == 1024


GROUP = "a = DequantizeLinear(x, s, z) w = DequantizeLinear(codes, s) p = MatMul(a, w)"


@pytest.mark.parametrize(
    ("nodes", "peak"),
    [
        (f"{GROUP} y = QuantizeLinear(p, s, z)", 8 + 100),
        (f"{GROUP} y = Identity(p)", 4 * (8 + 100)),
        ("a = DequantizeLinear(x, s, z) p = MatMul(a, floats) y = QuantizeLinear(p, s, z)", 5 * 100),
    ],
)
def test_a_node_between_codes_holds_only_codes(nodes, peak):
    assert (
        costs_of("int8[1,8] x", nodes, codes=np.ones((8, 100), "int8"), floats=(8, 100), **SCALING).peak_bytes == peak
    )


def test_a_cache_is_a_formula_in_its_length():
    past, n = wb.Dim.symbol("past"), wb.Dim.symbol("n")
    inputs = "float[1,2,n,8] x, float[1,2,past,8] k, float[1,2,past,8] v"
    fused = model_of(inputs, "y, keys, values = Attention(x, x, x, , k, v)", 23)
    spelt = model_of(
        inputs, "keys = Concat<axis=2>(k, x) values = Concat<axis=2>(v, x) y = Attention(x, keys, values)", 23
    )
    for model in (fused, spelt):
        assert wb.costs(wb.load(model)).cache_bytes == 0
        model.graph.output.add(name="keys")
        model.graph.output.add(name="values")
        costs = wb.costs(wb.load(model))
        assert costs.cache_bytes == 2 * 2 * 8 * 4 * (past + n)
        assert f"a cache of {costs.cache_bytes} bytes" in costs.headline


def test_a_pair_tells_its_scale_and_zero_point():
    graph = wb.load(
        model_of("float[2,3] x", "q = QuantizeLinear(x, s, z) y = DequantizeLinear<axis=0>(q, v)", v=(2,), **SCALING)
    )
    quantize, dequantize = (Binder.of(graph)(node) for node in graph.nodes.values() if node.inputs)
    x, single, vector = Fact(None, (2, 3)), Fact(None, ()), Fact(None, (2,))
    assert (quantize.quantizes, quantize.dequantizes, dequantize.quantizes, dequantize.dequantizes) == (
        True,
        False,
        False,
        True,
    )
    assert quantize.scale_inputs(x, single, single) == ScaleInputs(scale=1, zero_point=2, axis=None)
    assert dequantize.scale_inputs(x, vector) == ScaleInputs(scale=1, zero_point=None, axis=0)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = QuantizeLinear(x, s, z)", Quantization((0.5,), (0,))),
        ("y = QuantizeLinear<axis=-2>(x, each)", Quantization((1.0, 2.0), (0, 0), 0)),
        ("q = QuantizeLinear(x, s, z) y = Transpose(q)", Quantization((0.5,), (0,))),
        ("q = QuantizeLinear<axis=0>(x, each) y = Transpose(q)", None),
        ("q = QuantizeLinear(x, s, z) y = Cast<to=6>(q)", None),
        ("q = QuantizeLinear(x, s, z) y = Add(q, q)", None),
        ("q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", None),
        ("q = QuantizeLinear(x, s, z) y = QLinearMatMul(q, s, z, q, s, z, two, z)", Quantization((2.0,), (0,))),
        ("m = ReduceMax<keepdims=0>(x) y = QuantizeLinear(x, m, z)", None),
    ],
)
def test_codes_have_the_scale_of_the_node_that_made_them(nodes, expected):
    model = model_of("float[2,2] x", nodes, 21, each=np.float32([1, 2]), two=np.float32(2), **SCALING)
    assert wb.infer_shapes(wb.load(model))["y"].quantization == expected


def test_a_node_between_codes_is_integer_and_so_are_its_conversions():
    nodes = f"{GROUP} q = QuantizeLinear(p, s, z) r = DequantizeLinear(q, s, z) y = Exp(r)"
    costs = costs_of("int8[1,8] x", nodes, codes=np.ones((8, 100), np.int8), **SCALING)
    assert list(costs.not_integer.values()) == ["DequantizeLinear", "Exp"]
