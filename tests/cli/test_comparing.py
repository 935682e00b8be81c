"""`workbench compare`, and what `run` says of a NaN."""

import json

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.cli import main


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = wb.example("digits")
    wb.save(graph, "a.pb")
    wb.save(wb.example("digits.onnx"), "a.onnx")
    changed = (node._replace(op="Elu") if node.name == "conv2/Relu" else node for node in graph.nodes.values())
    wb.save(graph.with_nodes(changed), "b.pb")
    np.save("images.npy", wb.example_feeds("digits")["image"])


def test_two_formats_agree(capsys):
    assert main(["compare", "a.pb", "a.onnx", "--table"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("The graphs agree on 1 output, on made-up feeds.") and "conv2/Relu:0" in printed


def test_a_difference_as_json(capsys):
    assert main(["compare", "b.pb", "a.onnx", "--feed", "images.npy", "--json"]) == 1
    data = json.loads(capsys.readouterr().out)
    assert (data["agree"], data["first_difference"], data["cause"]["kind"]) == (False, "conv2/Relu:0", "op")
    assert main(["compare", "b.pb", "a.pb", "--fetch", "conv1/Relu"]) == 0
    assert main(["compare", "b.pb", "a.pb", "--tolerance", "2"]) == 0


def test_an_ambiguity_names_the_flag(capsys):
    for names in ("ab", "pq"):
        b = wb.Builder()
        wb.save(b.graph(y=b.placeholder(names[0], shape=(2,)) - b.placeholder(names[1], shape=(2,))), f"{names}.pb")
    assert main(["compare", "ab.pb", "pq.pb"]) == 2
    assert "--pair NAME_IN_A=NAME_IN_B" in capsys.readouterr().err
    assert main(["compare", "ab.pb", "pq.pb", "--pair", "a=p", "--value", "a=1", "--value", "q=2"]) == 0


def test_run_names_the_origin_of_a_nan(capsys):
    b = wb.Builder()
    x = b.placeholder("x", shape=(2,))
    wb.save(b.graph(y=op.Sqrt(op.SelectV2(x > 0.0, op.Log(x), -1.0), name="root")), "nan.pb")
    assert main(["run", "nan.pb", "--value", "x=[0, 2]"]) == 0
    assert "--trace PATH finds its origin" in capsys.readouterr().err
    assert main(["run", "nan.pb", "--value", "x=[0, 2]", "--trace", "trace.json"]) == 0
    assert "first appears at 'root' (Sqrt)" in capsys.readouterr().err
