"""The commands for the last steps, and the exit statuses of those that give a verdict."""

import json

import numpy as np
import pytest

import workbench as wb
from tests.shipping.test_relax import graph_of
from workbench.cli import main, shapes

ONE_IMAGE = ("--shape", "batch=1")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = wb.example("digits.onnx")
    wb.save(graph, "model.onnx")
    wb.save(wb.optimize(graph, input_shapes={"image": (1, 1, 8, 8)}).graph, "fixed.onnx")
    np.save("images.npy", wb.example_feeds("digits.onnx")["image"])


def outcome(capsys, *words):
    status = main([*words, "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_relax(capsys):
    status, data = outcome(capsys, "relax", "fixed.onnx", "--shape", "image=n,1,8,8", "-o", "free.onnx")
    assert (status, data["outputs"]) == (0, {"probabilities": "float32[n, 10]"})
    assert main(["compare", "model.onnx", "free.onnx", "--feed", "images.npy"]) == 0


def test_float16(capsys):
    status, data = outcome(capsys, "float16", "model.onnx", "--feed", "images.npy", "-o", "half.onnx")
    assert status == 0 and data["sqnr"] > 40 and data["after"]["bytes"] < 0.51 * data["before"]["bytes"]
    assert wb.load("half.onnx").nodes["conv1.weight"].attrs["value"].dtype == np.float16


@pytest.mark.parametrize(("second", "expected"), [("model.onnx", 0), ("fixed.onnx", 1)])
def test_diff(capsys, second, expected):
    status, data = outcome(capsys, "diff", "model.onnx", second)
    assert (status, data["same"], bool(data["changes"])) == (expected, not expected, expected)


@pytest.mark.parametrize(
    "words",
    [
        ["diff", "model.onnx", "absent.onnx"],
        ["compare", "model.onnx", "absent.onnx"],
        ["shapes", "absent.onnx"],
        ["overflow", "absent.onnx"],
        ["costs", "absent.onnx", "--max", "parameters=1"],
    ],
    ids=lambda words: words[0],
)
def test_trouble_is_no_verdict(capsys, words):
    status, data = outcome(capsys, *words)
    assert status == 2 and "absent.onnx" in data["error"]


def test_a_fault_of_our_own_is_no_verdict(capsys, monkeypatch):
    monkeypatch.setattr(shapes, "infer_shapes", None)
    status, data = outcome(capsys, "shapes", "model.onnx")
    assert status == 2 and "TypeError" in data["error"]


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("multiply_adds=88064", 0), ("multiply_adds=88.063k", 1), ("peak_bytes=16KiB", 0), ("not_integer=0", 1)],
)
def test_a_gate_gives_a_verdict(capsys, limit, expected):
    status, data = outcome(capsys, "costs", "model.onnx", *ONE_IMAGE, "--max", limit, "--max", "parameters=1M")
    assert (status, [gate["passes"] for gate in data["gates"]]) == (expected, [not expected, True])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["model.onnx", "--max", "multiply_adds=1G"], "--shape batch=1"),
        (["model.onnx", "--max", "speed=1"], "The figures are parameters"),
        (["model.onnx", "--shape", "image=1,1,20,20", "--max", "parameters=1G"], "cannot run at these sizes"),
        (["uncounted.onnx", "--max", "multiply_adds=1G"], "The costs lack the Det"),
    ],
)
def test_what_is_not_known_passes_no_gate(capsys, words, message):
    wb.save(graph_of("[3,3]", "y = Det(x)"), "uncounted.onnx")
    status, data = outcome(capsys, "costs", *words)
    assert status == 2 and message in data["error"]


def test_a_symbol_is_given_its_size_wherever_it_stands(capsys):
    _, data = outcome(capsys, "costs", "model.onnx", "--shape", "image=n,1,8,8", "--shape", "n=2")
    assert data["multiply_adds"] == 2 * 88064
    assert main(["fold", "model.onnx", *ONE_IMAGE, "--check", "-o", "one.onnx"]) == 0
    assert wb.infer_shapes(wb.load("one.onnx"))["image"].dims == (1, 1, 8, 8)
