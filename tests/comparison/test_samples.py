"""Comparing on many samples, and across quantization."""

import json
import multiprocessing
import tracemalloc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.comparison import networks
from tests.comparison.networks import FORMS, LAYERS, SAMPLES, network, quantized, with_scale
from tests.feeds.models import model
from workbench.cli import main

pytestmark = pytest.mark.usefixtures("in_folder")

UNARY = "g (float[n,4] x) => (float[n,4] y) { %s }"
ROWS = [{"x": np.float32([row])} for row in ([1, 2, 3, 4], [-1, 3, 2, 1], [-9, -1, 2, 1], [4, 3, 2, 1])]


def relu_and_abs():
    return model(UNARY % "a = Relu(x) y = Add(a, a)"), model(UNARY % "a = Abs(x) y = Add(a, a)")


def test_the_figures_are_over_all_samples_and_the_cause_is_from_the_worst():
    comparison = wb.compare(*relu_and_abs(), ROWS)
    x = np.concatenate([feeds["x"] for feeds in ROWS])
    a, b = 2 * np.maximum(x, 0), 2 * np.abs(x)
    (output,) = comparison.outputs
    assert output.sqnr == pytest.approx(networks.decibels(a, b), abs=1e-4)
    assert output.cosine == pytest.approx((a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b))
    assert (output.worst_sample, output.same_top_class, comparison.samples) == (2, 0.75, 4)
    assert (comparison.first_difference, comparison.difference.cause.kind) == ("a", "op")
    assert comparison.feeds[0]["x"].tolist() == [[-9, -1, 2, 1]]
    assert next(pair for pair in comparison.pairs if pair.first == "a").sqnr == pytest.approx(output.sqnr)


def test_a_branch_that_only_a_later_sample_takes_is_looked_into():
    text = """g (float[n,4] x) => (float[n,4] y) {
        low = ReduceMin<keepdims=0>(x) is_low = Less(low, limit)
        y = If(is_low) <then_branch = t () => (float[n,4] u) { v = %s(x) u = Add(v, v) },
                        else_branch = e () => (float[n,4] w) { w = Neg(x) }>
    }"""
    comparison = wb.compare(*(model(text % op, limit=np.float32(-5)) for op in ("Relu", "Abs")), ROWS)
    assert comparison.first_difference.endswith("/v") and comparison.outputs[0].worst_sample == 2


def test_one_sample_that_shows_something_is_enough():
    graph = model(UNARY % "y = Log(x)")
    blank = {"x": -np.ones((1, 4), np.float32)}
    assert wb.compare(graph, graph, [blank, ROWS[0]])
    assert wb.compare(graph, graph, [blank, blank]).unseen == {"y": "all NaN"}


def test_a_folder_has_a_file_for_each_sample():
    Path("samples").mkdir()
    Path("samples/.hidden").write_text("no sample")
    for number, feeds in enumerate(ROWS):
        np.save(f"samples/{number}.npy", feeds["x"])
    assert wb.compare(*relu_and_abs(), "samples").outputs == wb.compare(*relu_and_abs(), ROWS).outputs
    Path("samples/notes.txt").write_text("no sample")
    with pytest.raises(wb.WorkbenchError, match=r"In sample 4 \(samples.notes.txt\): Cannot read"):
        wb.compare(*relu_and_abs(), "samples")


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([], {}, "list of samples is empty"),
        ([ROWS[0], {}], {}, "In sample 1: It feeds nothing, but the first sample feeds 'x'"),
        ([ROWS[0], {"x": np.ones(3, np.float32)}], {}, r"In sample 1: The input 'x' takes float32\[\?, 4\]"),
        (ROWS, {"executor": 4}, "concurrent.futures, not a int"),
    ],
)
def test_bad_samples_are_named(samples, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.compare(*relu_and_abs(), samples, **options)


@pytest.mark.parametrize("kind", ["threads", "processes", "dask"])
def test_an_executor_gives_the_same(kind):
    graphs = wb.load(network()), wb.load(quantized("float.onnx"))

    def check(executor):
        assert wb.compare(*graphs, SAMPLES * 3, executor=executor).pairs == wb.compare(*graphs, SAMPLES * 3).pairs
        ours, theirs = (wb.sensitivity(*graphs, SAMPLES, executor=each) for each in (None, executor))
        assert theirs.table().rows == ours.table().rows
        assert theirs.exclude(32, executor=executor) == ours.exclude(32)

    if kind == "dask":
        with pytest.importorskip("distributed").Client(processes=False, dashboard_address=None) as client:
            return check(client.get_executor())
    context = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(1, context) as executor:
        return check(executor)


def test_memory_does_not_grow_with_the_samples():
    class Drawn(Sequence):
        def __init__(self, count):
            self.size = count

        def __len__(self):
            return self.size

        def __getitem__(self, number):
            return {"x": np.random.default_rng(number).normal(size=(8192, 4)).astype(np.float32)}

    def peak(count):
        tracemalloc.start()
        wb.compare(*graphs, Drawn(count))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    graphs = relu_and_abs()
    peak(2)
    assert peak(60) < 1.5 * peak(6)


@pytest.mark.parametrize("form", FORMS)
def test_a_quantized_model_is_measured_in_real_numbers(form):
    small = quantized(network(), quant_format=form)
    comparison = wb.compare(wb.load("float.onnx"), wb.load(small), SAMPLES)
    assert comparison.outputs[0].sqnr == pytest.approx(networks.measured("float.onnx", small), abs=0.3)
    assert comparison.difference.cause.kind == "quantization" and "dB of signal to noise" in comparison.headline
    paired = {pair.first: pair for pair in comparison.pairs}
    assert all(paired[f"{name}{i}"].second.startswith(f"{name}{i}") for name in "ca" for i in range(LAYERS))
    assert networks.decibels(*comparison.values("a1")) == pytest.approx(paired["a1"].sqnr, abs=1.5)
    assert wb.compare(*comparison.graphs, SAMPLES, tolerance=0.2)


@pytest.mark.parametrize("form", FORMS)
def test_the_noise_grows_most_at_a_planted_scale(form):
    planted = with_scale(quantized(network(), quant_format=form), "c2", 0.1)
    assert wb.compare(wb.load("float.onnx"), wb.load(planted), SAMPLES).first_difference == "c2"


def test_another_attribute_is_not_put_down_to_quantization():
    comparison = wb.compare(wb.load(network()), wb.load(quantized(network("other.onnx", slope=0.6))), SAMPLES)
    assert (comparison.first_difference, comparison.difference.cause.subject) == ("a2", "alpha")


def test_a_float_input_and_its_codes_get_the_same_numbers():
    terms = {"s": np.float32(0.5), "z": np.uint8(100)}
    codes = model(
        "g (uint8[n,4] q) => (uint8[n,4] r) { d = DequantizeLinear(q, s, z) a = Relu(d) r = QuantizeLinear(a, s, z) }",
        **terms,
    )
    floats = model(UNARY % "y = Relu(x)")
    assert wb.compare(floats, codes, ROWS).feeds[1]["q"].tolist() == [[102, 104, 106, 108]]
    assert wb.compare(floats, codes, ROWS)
    backwards = wb.compare(codes, floats, {"q": np.uint8([[0, 99, 101, 255]])})
    assert backwards and backwards.feeds[1]["x"].tolist() == [[-50, -0.5, 0.5, 77.5]]


@pytest.mark.parametrize("name", ["digits", "digits.onnx", "digits.tflite"])
def test_every_layer_of_a_lite_file_in_int8_is_paired(name):
    comparison = wb.compare(wb.example(name), wb.example("digits_int8.tflite"), wb.example_feeds("digits"))
    layers = [pair for pair in comparison.pairs if pair.second_op in ("CONV_2D", "FULLY_CONNECTED")]
    assert len(layers) == 3 and all(pair.sqnr > 30 for pair in layers)
    assert comparison.outputs[0].same_top_class == 1


def test_the_command_takes_a_folder(capsys):
    small = quantized(network())
    Path("samples").mkdir()
    for number, feeds in enumerate(SAMPLES):
        np.savez(f"samples/{number}.npz", **feeds)
    assert main(["compare", "float.onnx", "--json", small, "--feed", "samples"]) == 1
    verdict = json.loads(capsys.readouterr().out)
    assert (verdict["samples"], verdict["cause"]["kind"]) == (len(SAMPLES), "quantization")
    assert verdict["outputs"][0]["sqnr"] == pytest.approx(networks.measured("float.onnx", small), abs=0.3)
