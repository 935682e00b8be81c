"""Each fault is planted, so its layer and its cause are known. ONNX Runtime checks the figures."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import workbench as wb
from tests.comparison.networks import (
    FORMS,
    OTHERS,
    ROWS,
    SAMPLES,
    answers,
    decibels,
    dynamic,
    measured,
    network,
    perceptron,
    quantized,
    with_scale,
)
from tests.dialects.tflite.cases import CASES, drawn
from tests.feeds.models import model
from workbench.cli import main
from workbench.comparison.sensitivity.ranges import Histogram

pytestmark = pytest.mark.usefixtures("in_folder")


def ranked(small, samples=SAMPLES):
    return wb.sensitivity(wb.load("float.onnx"), wb.load(small), samples)


@pytest.mark.parametrize("form", FORMS)
def test_clipping_is_found_with_its_share_and_the_range_that_was_needed(form):
    planted = with_scale(quantized(network(), quant_format=form), "c1", 0.2)
    found = ranked(planted)
    worst, second, *_ = found.layers
    assert (worst.nodes, worst.cause.kind) == (("conv1",), "clipping") and worst.sqnr < second.sqnr - 10
    assert found.sqnr == pytest.approx(measured("float.onnx", planted), abs=0.1)
    assert worst.sqnr == pytest.approx(found.sqnr, abs=0.5)
    session = wb.Session(wb.load("float.onnx"))
    values = np.array([session.run("c1", feeds) for feeds in SAMPLES])
    low, high = worst.cause.values.held
    half = worst.cause.values.step / 2
    assert worst.cause.values.needed == pytest.approx((values.min(), values.max()))
    assert high - low == pytest.approx(0.2 * np.ptp(values), rel=1e-3)
    assert worst.cause.clipped == pytest.approx(np.mean((values < low - half) | (values > high + half)), abs=1e-3)
    histogram = worst.cause.values.histogram
    assert histogram.counts.tolist() == np.histogram(values, histogram.edges)[0].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_coarse_steps_are_found_and_not_blamed_on_the_next_layer(form):
    worst, second, *_ = ranked(with_scale(quantized(network(), quant_format=form), "c1", 25)).layers
    assert (worst.nodes, worst.cause.kind) == (("conv1",), "steps") and worst.sqnr < second.sqnr - 10


def test_the_channel_that_stretches_a_scale_is_named():
    worst = ranked(dynamic(perceptron(large_column=True)), ROWS).layers[0]
    assert (worst.nodes, worst.cause.kind) == (("second",), "weights")
    assert worst.cause.channel[:3] == ("w1_quantized", 1, 5)
    alone = dynamic("float.onnx", "alone.onnx", nodes_to_quantize=["second"])
    assert worst.sqnr == pytest.approx(measured("float.onnx", alone, ROWS), abs=0.05)


def test_an_outlier_among_the_inputs_of_a_dynamic_layer_makes_its_steps_coarse():
    found = ranked(dynamic(perceptron(large_bias=True)), ROWS)
    assert [layer.name for layer in found.layers][:1] == ["second"] and len(found.layers) == 3
    assert (found.layers[0].cause.kind, found.layers[0].cause.values.tensor) == ("steps", "shifted")


def test_a_wrong_scale_of_weights_shows_as_a_gain():
    worst = ranked(with_scale(dynamic(perceptron()), "w1", 0.1), ROWS).layers[0]
    assert (worst.name, worst.cause.kind) == ("second", "weights") and worst.cause.gain == pytest.approx(0.1, rel=0.02)


def test_weights_of_four_bits():
    weights = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)
    scales = np.abs(weights).max(0) / 7
    codes = (np.rint(weights / scales).T + 8).astype(np.uint8)
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(32, 1, 16)
    text = "g (float[n,32] x) => (float[n,32] y) { h = %s y = Tanh(h) }"
    small = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
        + text % "com.microsoft.MatMulNBits<K=32, N=32, bits=4, block_size=32>(x, b, s)"
    )
    small.graph.initializer.extend(map(onnx.numpy_helper.from_array, (packed, scales), "bs"))
    (layer,) = wb.sensitivity(model(text % "MatMul(x, w)", w=weights), wb.load(small), ROWS).layers
    x = np.array([feeds["x"] for feeds in ROWS])
    assert (layer.tensor, layer.cause.kind) == ("h", "weights")
    assert layer.sqnr == pytest.approx(
        decibels(np.tanh(x @ weights), np.tanh(x @ ((codes.T - 8.0) * scales))), abs=0.01
    )


def test_an_overflow_of_float16_is_clipping():
    text = "g (float[n,32] x) => (float[n,32] y) { a = Mul(x, k) b = Mul(a, a) c = Sqrt(b) y = Div(c, k) }"
    full = model(text, k=np.float32(200))
    wb.save(full, "float.onnx")
    half = wb.load(convert_float_to_float16(onnx.load("float.onnx"), keep_io_types=True))
    worst, second, *_ = wb.sensitivity(full, half, ROWS).layers
    assert (worst.tensor, worst.cause.kind, worst.cause.values.held) == ("b", "clipping", (-65504, 65504))
    assert worst.sqnr < 0 < second.sqnr


def test_a_norm_that_hardly_changes_anything_belongs_to_the_layer_that_it_was_folded_into():
    weights = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)
    codes = np.rint(weights * 0.9995 / 0.03).astype(np.int8)
    text = "g (float[n,32] x) => (float[n,32] y) { %s y = Sin(%s) }"
    full = model(text % ("a = MatMul(x, w) b = Mul(a, k)", "b"), w=weights, k=np.float32(0.9995))
    small = model(text % ("v = DequantizeLinear(q, s) c = MatMul(x, v)", "c"), q=codes, s=np.float32(0.03))
    assert [layer.ops for layer in wb.sensitivity(full, small, ROWS).layers] == [("MatMul", "Mul")]


def test_a_layer_inside_a_branch():
    text = """g (float[n,32] x) => (float[n,32] y) {
        top = ReduceMax<keepdims=0>(x) is_high = Greater(top, s)
        y = If(is_high) <then_branch = t () => (float[n,32] u) { %s u = Tanh(v) },
                         else_branch = e () => (float[n,32] w) { w = Neg(x) }>
    }"""
    terms = {"s": np.float32(0.005), "z": np.int8(0)}
    rounded = "r = Sin(x) q = QuantizeLinear(r, s, z) v = DequantizeLinear(q, s, z)"
    samples = [*ROWS, {"x": -np.ones((1, 32), np.float32)}]
    found = wb.sensitivity(model(text % "v = Sin(x)", **terms), model(text % rounded, **terms), samples)
    (layer,) = found.layers
    assert layer.tensor.endswith("/v") and layer.cause.kind == "clipping"
    assert layer.sqnr == pytest.approx(found.sqnr, abs=1e-3)


@pytest.mark.parametrize("name", ["digits", "digits.onnx", "digits.tflite"])
def test_from_any_format_to_a_lite_file(name):
    feeds = wb.example_feeds("digits")
    found = wb.sensitivity(wb.example(name), wb.example("digits_int8.tflite"), feeds, outputs="probabilities")
    reference = wb.sensitivity(wb.example("digits.tflite"), wb.example("digits_int8.tflite"), feeds)
    assert [layer.sqnr for layer in found.layers] == pytest.approx([layer.sqnr for layer in reference.layers], abs=0.1)
    assert len(found.layers) == 5 and min(layer.own_sqnr for layer in found.layers) > 30


def test_a_recurrent_layer_starts_anew_in_every_run():
    name = next(name for name in CASES if "LSTM" in name and "float32" in name)
    made = drawn(name, 0)
    graph = wb.load(made.bytes())
    comparison = wb.compare(graph, graph, [made.feeds] * 2)
    (output,) = comparison.outputs
    np.testing.assert_array_equal(comparison.values(output)[0], wb.Session(graph).run(output.first, made.feeds))


@pytest.mark.parametrize("form", FORMS)
def test_quantizing_again_without_the_excluded_nodes_keeps_the_promise(form):
    small = quantized(network(lopsided=1), quant_format=form)
    assert measured("float.onnx", small) < 16
    nodes = ranked(small).exclude(sqnr=26)
    assert nodes == ["conv1", "act1", "conv2"]
    better = quantized("float.onnx", "better.onnx", quant_format=form, nodes_to_exclude=nodes)
    assert measured("float.onnx", better) == pytest.approx(nodes.sqnr, abs=0.5)
    assert measured("float.onnx", better, OTHERS) > 26


def test_the_promise_outlasts_a_runtime_that_quantizes_a_lone_float_layer_itself():
    file = onnx.load(network())
    stored = next(each for each in file.graph.initializer if each.name == "w1")
    weights = onnx.numpy_helper.to_array(stored).copy()
    weights[0, 5, 0, 0] = 25  # on a channel that is always 0, so that only the weights' scale suffers
    stored.CopyFrom(onnx.numpy_helper.from_array(weights, "w1"))
    for stored in file.graph.initializer:
        if stored.name in ("w0", "b0"):
            silent = onnx.numpy_helper.to_array(stored).copy()
            silent[5] = 0
            stored.CopyFrom(onnx.numpy_helper.from_array(silent, stored.name))
    onnx.save(file, "float.onnx")
    found = ranked(quantized("float.onnx"))
    assert found.layers[0].name == "conv1" and found.sqnr < 24
    session = onnxruntime.InferenceSession(quantized("float.onnx", "better.onnx", nodes_to_exclude=found.exclude(27)))
    assert decibels(answers("float.onnx"), [session.run(None, feeds)[0] for feeds in SAMPLES]) > 27


def test_exclusion_of_a_dynamic_layer_and_of_none_and_of_all():
    found = ranked(dynamic(perceptron(large_column=True)), ROWS)
    assert found.exclude(found.sqnr - 5) == []
    nodes = found.exclude(found.sqnr + 10)
    assert nodes == ["second"]
    better = dynamic("float.onnx", "better.onnx", nodes_to_exclude=nodes)
    assert nodes.sqnr == pytest.approx(decibels(answers("float.onnx", ROWS), answers(better, ROWS)), abs=0.1)
    assert found.exclude(100) == ["first", "second", "third"]


def test_histograms_of_unlike_ranges_add_up():
    parts = [np.random.default_rng(0).normal(middle, width, 500) for middle, width in ((0, 1e-3), (-40, 9), (7, 0))]
    first, second, third = (Histogram.of(part, part.min(), part.max()) for part in parts)
    total = first.plus(second).plus(third)
    assert len(total.counts) <= 128
    assert total.counts.tolist() == np.histogram(np.concatenate(parts), total.edges)[0].tolist()


def test_bad_arguments():
    full, small = wb.load(network()), wb.load(quantized("float.onnx"))
    with pytest.raises(wb.WorkbenchError, match=r"small\.onnx is quantized itself"):
        wb.sensitivity(small, full, SAMPLES)
    with pytest.raises(wb.WorkbenchError, match="needs real samples"):
        wb.sensitivity(full, small, None)
    with pytest.raises(wb.WorkbenchError, match="in decibels"):
        wb.sensitivity(full, small, SAMPLES[0]).exclude("good")
    chooser = model("g (float[n,32] x) => (int64[n,1] y) { y = ArgMax<axis=1>(x) }")
    with pytest.raises(wb.WorkbenchError, match="No output holds real numbers"):
        wb.sensitivity(chooser, chooser, ROWS)
    assert "no layer loses anything" in wb.sensitivity(full, full, SAMPLES).headline


def test_the_command(capsys):
    small = quantized(network(lopsided=1))
    Path("samples").mkdir()
    for number, feeds in enumerate(SAMPLES):
        np.save(f"samples/{number}.npy", feeds["x"])
    command = ["sensitivity", "float.onnx", small, "--feed", "x=samples", "--exclude", "26"]
    assert main([*command, "--json", "-o", "layers.csv"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["exclude"]["nodes"] == ["conv1", "act1", "conv2"]
    assert [layer["sqnr"] for layer in found["layers"]] == [layer.sqnr for layer in ranked(small).layers]
    assert Path("layers.csv").read_text().startswith("layer,ops,sqnr")
    assert main(command) == 0 and "With 3 nodes left in float" in capsys.readouterr().out
    assert main(command[:3]) != 0 and "--feed FOLDER" in capsys.readouterr().err
