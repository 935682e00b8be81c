"""The ops against LiteRT's reference kernels. Integers must be the same to the last bit."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.tflite import oracle
from tests.dialects.tflite.cases import CASES, drawn
from tests.dialects.tflite.models import FLOAT, Kind, Model

LIVE_SEEDS = range(oracle.SEEDS, 8)


def answers(graph, feeds, **options):
    session = wb.Session(graph, **options)
    named = dict(zip(graph.inputs, feeds, strict=True))
    return [value for _ in range(oracle.RUNS) for value in session.run(list(graph.outputs), named)]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 0, 2e-5 * float(np.abs(theirs).max(initial=1e-3)), strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_every_case_is_recorded():
    assert list(oracle.recorded()) == list(CASES), "run `make record`"


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_the_recorded_answers_and_shapes(name, monkeypatch):
    monkeypatch.setattr("workbench.kernels.quantized.pairs._WORTH_A_TABLE", 2)
    for model, feeds, expected in oracle.recorded()[name]:
        graph = wb.load(model)
        assert_same(answers(graph, feeds), expected)
        assert_same(answers(graph, feeds, optimize=False, executor="dataflow"), expected)
        shapes = wb.infer_shapes(graph)
        assert not shapes.errors
        for output, value in zip(graph.outputs, expected, strict=False):
            assert shapes[output].dims == value.shape or name.startswith("OTHERS")


@pytest.mark.parametrize("name", CASES)
def test_an_op_agrees_with_litert_also_after_optimizing_and_saving(name, tmp_path):
    for seed in LIVE_SEEDS:
        model, feeds, expected = oracle.asked(name, seed)
        assert_same(answers(wb.load(model), feeds), expected)
    wb.save(wb.optimize(wb.load(model)).graph, path := tmp_path / "model.tflite")
    assert_same(oracle.answers(path.read_bytes(), feeds, drawn(name, seed).kernels), expected)


def test_a_fused_activation_is_not_taken_for_a_plain_op():
    model = Model()
    x = model.input(np.float32([-1, 7]))
    model.gives(model.op("ADD", [x, model.constant(np.float32(0))], FLOAT, fused_activation_function="RELU6"))
    (found, _) = answers(wb.optimize(wb.load(model.bytes())).graph, [np.float32([-1, 7])])
    assert found.tolist() == [0, 6]


def test_quantized_beside_plain_tensors_are_an_error_that_names_the_node():
    model = Model()
    x = model.input(np.int8([1]), Kind("int8", 0.5))
    model.gives(model.op("MUL", [x, model.constant(np.int8([1]))], Kind("int8", 0.5)))
    with pytest.raises(wb.WorkbenchError, match=r"MUL node 't2'.*mixes quantized tensors with one of plain int8"):
        answers(wb.load(model.bytes()), [np.int8([1])])


@pytest.mark.parametrize("name", ["digits.tflite", "digits_int8.tflite"])
def test_the_bundled_models_read_digits_in_any_batch(name):
    graph = wb.example(name)
    ours, original = (wb.Session(each).run("probabilities", wb.example_feeds(name)) for each in (graph, wb.example()))
    assert ours.argmax(1).tolist() == original.argmax(1).tolist()
    assert str(wb.infer_shapes(graph, {"image": ("n", 8, 8, 1)})["probabilities"]) == "float32[n, 10]"


def test_each_layer_of_the_bundled_model_is_that_of_litert(tmp_path):
    graph, image = wb.example("digits_int8.tflite"), wb.example_feeds()["image"][:1]
    layers = [name for name, node in graph.nodes.items() if node.op in ("CONV_2D", "FULLY_CONNECTED", "SOFTMAX")]
    wb.save(wb.extract(graph, layers), path := tmp_path / "layers.tflite")
    found = wb.Session(graph).run(layers, {"image": image})
    assert [value.dtype for value in found] == [np.int8] * 4
    assert_same(found, oracle.answers(path.read_bytes(), [image])[:4])
