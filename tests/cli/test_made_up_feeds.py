"""A failure on feeds that the user never gave says so, wherever they were made up."""

import numpy as np
import pytest

import workbench as wb
from workbench.analysis.summary import summarize
from workbench.cli import main
from workbench.errors import ExecutionError
from workbench.views.example_call import example_call
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace

GUESS = "made up, and may not suit the model: 'x' with shape []"


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """Its input has an unknown rank, and must have a multiple of four elements."""
    monkeypatch.chdir(tmp_path)
    with wb.Builder() as b:
        y = wb.op.Reshape(wb.op.Placeholder(dtype="float32", name="x"), [-1, 4], name="y")
    wb.save(b.graph(y=y), "model.pb")
    return wb.load("model.pb")


@pytest.mark.parametrize("words", [["run", "--random"], ["run", "--random", "--trace", "t.json"], ["fold", "--check"]])
def test_a_command_names_its_flags(graph, capsys, words):
    assert main([*words, "model.pb"]) == 1
    message = capsys.readouterr().err
    assert GUESS in message
    assert "with --shape NAME=SIZES, or real values with --feed NAME=PATH" in message
    assert main([*words, "model.pb", "--shape", "x=2,4"]) == 0


def test_feeds_that_were_given_are_not_blamed(graph, capsys):
    np.save("x.npy", np.ones(3))
    assert main(["run", "model.pb", "--random", "--feed", "x.npy"]) == 1
    assert "made up" not in capsys.readouterr().err
    with pytest.raises(ExecutionError) as caught:
        wb.compare(graph, graph, {"x": np.ones(3)})
    assert "made up" not in str(caught.value)


def test_compare_names_its_arguments(graph):
    with pytest.raises(ExecutionError, match=r"input_shapes=, or real values with feeds=") as caught:
        wb.compare(graph, graph)
    assert GUESS in str(caught.value)
    assert caught.value.node == "y"


def test_the_explorer_says_so_at_the_failure_and_in_a_check(graph):
    story = Workspace.of(graph).story("execution")
    assert GUESS in story.steps[story.notable].text
    service = Service(Workspace.of(graph))
    service.choose(passes="optimize")
    verdict = service.check()
    assert not verdict["good"] and GUESS in verdict["text"]


def test_the_call_to_paste_says_so_on_the_line_that_fails(graph):
    assert "made-up feeds" in example_call(graph, summarize(graph)).splitlines()[-1]
    assert "made" not in example_call(graph, summarize(graph, wb.infer_shapes(graph, {"x": [2, 4]})))
