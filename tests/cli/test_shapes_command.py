"""`workbench shapes`, on a model that looks up each position in a table of 512."""

import csv
import json

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.cli import main


@pytest.fixture
def model(tmp_path):
    b = wb.Builder()
    with b:
        positions = wb.op.Range(0, wb.op.Shape(b.placeholder("x", shape=(None,)))[0], 1)
        graph = b.graph(y=wb.op.GatherV2(np.ones((512, 2), "f"), positions, 0, name="lookup"))
    wb.save(graph, tmp_path / "model.pb")
    return str(tmp_path / "model.pb")


def test_it_prints_shapes_and_requirements(model, capsys):
    assert main(["shapes", model, "--shape", "x=seq"]) == 0
    printed = capsys.readouterr().out
    assert "[seq, 2]" in printed
    assert "seq is at most 512, because of the GatherV2 'lookup'" in printed


def test_it_gives_json_and_csv(model, tmp_path, capsys):
    path = tmp_path / "shapes.csv"
    assert main(["shapes", model, "--shape", "x=seq", "--json", "-o", str(path)]) == 0
    data = json.loads(capsys.readouterr().out)
    assert [(each["node"], each["statement"]) for each in data["requirements"]] == [("lookup", "seq is at most 512")]
    written = {row["name"]: row["shape"] for row in csv.DictReader(path.read_text().splitlines())}
    assert written == {row["name"]: row["shape"] for row in data["rows"]}
    assert written["lookup:0"] == "[seq, 2]"


@pytest.mark.parametrize(("length", "status", "nodes"), [(512, 0, []), (513, 1, ["lookup"])])
def test_a_size_that_is_refused_is_a_failure(model, capsys, length, status, nodes):
    assert main(["shapes", model, "--shape", f"x={length}", "--json"]) == status
    assert [error["node"] for error in json.loads(capsys.readouterr().out)["errors"]] == nodes


def test_a_size_that_is_refused_comes_with_its_rule_and_the_nearest_that_fits(model, capsys):
    assert main(["shapes", model, "--shape", "x=600"]) == 1
    printed = capsys.readouterr().out
    assert "x.0 is at most 512" in printed and "The nearest that fits is x.0 = 512." in printed
    main(["shapes", model, "--shape", "x=600", "--json"])
    assert json.loads(capsys.readouterr().out)["misfit"]["nearest"] == {"x.0": 512}


@pytest.mark.parametrize(
    ("value", "status", "conditional"),
    [([], 0, 1), (["--value", "rate=16000"], 0, 0), (["--value", "rate=8000"], 1, 0)],
)
def test_a_fault_in_a_branch_fails_only_if_the_branch_is_taken(tmp_path, capsys, value, status, conditional):
    wb.save(graphs.two_rates(), tmp_path / "rates.pb")
    assert main(["shapes", str(tmp_path / "rates.pb"), "--shape", "x=1,6", *value, "--json"]) == status
    data = json.loads(capsys.readouterr().out)
    assert (len(data["errors"]), len(data["conditional_errors"])) == (status, conditional)
