"""A runtime or a recording in place of the second graph."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.comparison.networks import LAYERS, SAMPLES, decibels, network, quantized
from tests.dialects.onnx.oracle import runtime
from tests.feeds.models import model
from workbench.cli import main

pytestmark = pytest.mark.usefixtures("in_folder")

FEEDS = SAMPLES[0]


def rightly(path, feeds):
    return runtime(str(path)).run(None, feeds)


def wrong_slope(is_hit):
    """A runtime that gives `act2` another slope, if `is_hit` by the names of its file's nodes and outputs."""

    def run(path, feeds):
        file = onnx.load(path)
        names = {node.name for node in file.graph.node}
        for node in file.graph.node:
            if node.name == "act2" and is_hit(names, {end.name for end in file.graph.output}):
                node.attribute[0].f = 0.6
        return runtime(file).run(None, feeds)

    return run


def against(side, graph, feeds=FEEDS):
    return wb.compare(graph, wb.run_by(side, graph), feeds)


def check_saved(comparison, side, nodes):
    comparison.reproduction().save("bug")
    assert [node.name for node in onnx.load("bug/model.onnx").graph.node] == nodes
    feeds, expected, got = (dict(np.load(f"bug/{name}.npz")) for name in ("feeds", "expected", "got"))
    np.testing.assert_allclose(rightly("bug/model.onnx", feeds), list(expected.values()), atol=1e-5)
    np.testing.assert_array_equal(side("bug/model.onnx", feeds), list(got.values()))
    assert decibels(*expected.values(), *got.values()) < 30
    assert json.loads(Path("bug/report.json").read_text())["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize("side", ["onnxruntime", rightly])
def test_a_right_runtime_agrees_on_every_tensor(side):
    comparison = against(side, wb.load(network()), SAMPLES)
    assert comparison and len(comparison.pairs) == 2 * LAYERS + 1 and comparison.samples == len(SAMPLES)
    np.testing.assert_allclose(*comparison.values("c1"), atol=1e-5)
    with pytest.raises(wb.WorkbenchError, match="no fault of a runtime"):
        comparison.reproduction()


@pytest.mark.parametrize(
    ("name", "module", "example"),
    [
        ("tensorflow", "tensorflow", "digits"),
        ("litert", "ai_edge_litert", "digits.tflite"),
        ("onnxruntime", "onnxruntime", "digits.onnx"),
    ],
)
def test_each_format_in_its_own_runtime(name, module, example):
    pytest.importorskip(module)
    comparison = against(name, wb.example(example), None)
    assert comparison and len(comparison.pairs) >= 5 and comparison.made_up


def test_a_wrong_kernel_is_the_only_node_that_is_blamed():
    side = wrong_slope(lambda *_: True)
    comparison = against(side, wb.load(network()))
    assert (comparison.first_difference, comparison.difference.cause.kind) == ("a2", "runtime")
    assert [pair.first for pair in comparison.pairs if pair.error > 1e-4] == ["a2"]
    check_saved(comparison, side, ["act2"])


def test_a_fault_that_hides_when_looked_at_is_found_by_cutting():
    side = wrong_slope(lambda nodes, outputs: "conv2" in nodes and "c2" not in outputs)
    comparison = against(side, wb.load(network()))
    assert comparison.first_difference == "a2" and "only while no tensor between is an output" in comparison.detail
    check_saved(comparison, side, ["conv2", "act2"])


def test_a_hidden_fault_is_found_in_a_quantized_model_too():
    side = wrong_slope(lambda _, outputs: "a2" not in outputs)
    comparison = against(side, wb.load(quantized(network())))
    assert comparison.difference.cause.kind == "runtime"
    assert comparison.reproduction().nodes == ("act2", "a2_QuantizeLinear")


def test_codes_that_round_the_other_way_are_rounding_however_far_that_spreads():
    text = """g (float[64] x) => (float[64] y) {
        a = Mul(x, k) q = QuantizeLinear(a, s, z) d = DequantizeLinear(q, s, z) b = Mul(d, huge) y = Sin(b)
    }"""
    graph = model(text, k=np.float32(1), s=np.float32(1), z=np.int8(0), huge=np.float32(100))

    def a_bit_larger(path, feeds):
        file = onnx.load(path)
        for stored in file.graph.initializer:
            if stored.name == "k":
                stored.CopyFrom(onnx.numpy_helper.from_array(np.float32(1.000001), "k"))
        return runtime(file).run(None, feeds)

    comparison = against(a_bit_larger, graph, {"x": np.arange(64, dtype=np.float32) + 0.5})
    assert comparison.outputs[0].sqnr < 15 and comparison.difference.cause.kind == "rounding"
    assert "differ by rounding alone" in comparison.headline


def test_a_reproduction_replaces_only_its_own_kind():
    reproduction = against(wrong_slope(lambda *_: True), wb.load(network())).reproduction()
    assert reproduction.save("bug") == reproduction.save("bug")
    Path("mine").mkdir()
    Path("mine/feeds.npz").write_text("precious")
    with pytest.raises(wb.WorkbenchError, match=r"feeds\.npz would be lost"):
        reproduction.save("mine")
    assert [path.name for path in Path("mine").iterdir()] == ["feeds.npz"]


def recording(slope):
    """Of the activations, with their channels last and under other names."""
    file = onnx.load(network("other.onnx", slope=slope))
    file.graph.output.extend(onnx.ValueInfoProto(name=f"a{i}") for i in range(LAYERS))
    return {f"block.{9 - i}": each.transpose(0, 2, 3, 1) for i, each in enumerate(runtime(file).run(None, FEEDS))}


def test_a_recording_is_matched_by_its_values():
    graph = wb.load(network())
    arrays = recording(0.2)
    arrays |= {"again": arrays["block.8"], "labels": np.arange(5)}
    comparison = wb.compare(graph, wb.recorded(arrays), FEEDS)
    assert comparison and sorted(comparison.left_out) == ["again", "labels"]
    assert [(pair.first, pair.second) for pair in comparison.pairs][:2] == [("a0", "block.8"), ("a1", "block.7")]


def test_an_array_that_the_graph_never_computes_is_left_out():
    graph = wb.load(network())
    before_a_folded_norm = 1.3 * wb.Session(graph).run("c2", FEEDS) + np.float32(0.1)
    comparison = wb.compare(graph, wb.recorded(recording(0.2) | {"conv": before_a_folded_norm}), FEEDS)
    assert comparison and comparison.left_out == ("conv",)
    assert max(pair.error for pair in comparison.pairs) < 1e-4


def test_a_recording_without_the_output_is_judged_by_its_last_tensor(capsys):
    arrays = recording(0.3)
    del arrays["block.9"]
    np.savez("recorded.npz", **arrays)
    np.savez("feeds.npz", **FEEDS)
    assert main(["compare", network(), "--recorded", "recorded.npz", "--feed", "feeds.npz", "--json"]) == 1
    verdict = json.loads(capsys.readouterr().out)
    assert (verdict["first_difference"], verdict["left_out"]) == ("a2", ["y"])


def test_the_command_takes_a_runtime(capsys):
    assert main(["compare", network(), "--runtime", "onnxruntime", "--reproduction", "bug"]) == 0
    assert "The graph and onnxruntime agree" in capsys.readouterr().out and not Path("bug").exists()
    assert main(["compare", "float.onnx"]) != 0 and "FILE_B, --runtime NAME" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda g: wb.run_by("onnxrt", g), "no runtime 'onnxrt'"),
        (lambda g: wb.run_by("litert", g), "litert cannot run float.onnx.*Give onnxruntime"),
        (lambda g: against(lambda path, feeds: 1 / 0, g), "failed in the function: division by zero"),
        (lambda g: against(lambda path, feeds: rightly(path, feeds)[:1], g), "has 9 outputs, but the function gave 1"),
        (lambda g: wb.compare(g, wb.run_by(rightly, wb.load(network("b.onnx", lopsided=1))), FEEDS), "given another"),
        (lambda g: wb.compare(wb.run_by(rightly, g), g, FEEDS), "Give the graph first"),
        (lambda g: wb.compare(g, wb.recorded(recording(0.2))), "the one set of feeds"),
        (lambda g: wb.compare(g, wb.recorded(recording(0.2)), SAMPLES[1]), "very feeds on which it was recorded"),
        (lambda g: wb.recorded({"a": "text"}), "'a' is no array of numbers"),
        (lambda g: wb.recorded("missing.npz"), "no file missing.npz"),
    ],
)
def test_bad_sides(action, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        action(wb.load(network()))


def test_a_missing_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(wb.WorkbenchError, match="pip install ai-edge-litert"):
        wb.run_by("litert", wb.example("digits.tflite"))
