"""`workbench overflow`."""

import json

import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from workbench.cli import main


@pytest.fixture(params=["model.pb", "model.onnx"])
def model(request, tmp_path):
    b = wb.Builder()
    graph = b.graph(y=wb.op.Sqrt(wb.op.Square(b.placeholder("x", shape=(2,)), name="square")))
    if request.param.endswith(".onnx"):
        graph = wb.load(parsed("g (float[2] x) => (float[2] y) { [square] s = Mul(x, x) y = Sqrt(s) }"))
    wb.save(graph, tmp_path / request.param)
    return str(tmp_path / request.param)


def test_what_overflows_is_listed(model, capsys):
    assert main(["overflow", model, "--value", "x=[300, 1]", "--json"]) == 1
    [event] = json.loads(capsys.readouterr().out)["events"]
    assert (event["name"], event["minimum"], event["maximum"]) == ("square", 1, 90_000)
    assert main(["overflow", model, "--value", "x=[300, 1]", "--type", "bfloat16"]) == 0
    assert "Nothing would overflow in bfloat16" in capsys.readouterr().out


@pytest.mark.parametrize(("words", "complaint"), [([], "--random"), (["--random", "--type", "flot"], "flot")])
def test_a_mistake_is_explained(model, words, complaint, capsys):
    assert main(["overflow", model, *words]) == 2
    assert complaint in capsys.readouterr().err
