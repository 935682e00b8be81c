import numpy as np
import pytest

import workbench as wb
from workbench import op


@pytest.fixture
def graph():
    b = wb.Builder()
    x, gate = b.placeholder("x", shape=(4,)), b.placeholder("gate")
    left, right = op.Split(0, op.Neg(x, name="neg"), num_split=2, name="halves")
    op.Sub(left, right, name="y", after=gate)
    op.Shape(left, name="shape")
    b.add("NoOp", name="done", after="y")
    return b.graph()


def test_only_what_is_needed_stays(graph):
    assert set(wb.extract(graph, "neg").nodes) == {"x", "neg"}
    assert "y" in wb.extract(graph, [], targets=["done"]).nodes


def test_a_fed_tensor_cuts_the_graph_and_keeps_its_name(graph):
    part = wb.extract(graph, ["shape"], feeds=["neg"])
    assert "x" not in part.nodes
    assert wb.Session(part).run("shape", {"neg": np.zeros(10, np.float32)}) == [5]


@pytest.mark.parametrize(("fed", "expected"), [("halves:1", [-11, -22]), ("halves", [13, 24]), ("halves:0", [13, 24])])
def test_one_output_of_two_can_be_fed(graph, fed, expected):
    part = wb.extract(graph, ["y", fed], feeds=[fed, "gate"])
    y, echo = wb.Session(part).run(["y", fed], {"x": [1, 2, 3, 4], fed: [10, 20]})
    assert (y.tolist(), echo.tolist()) == (expected, [10, 20])


def test_feeding_a_placeholder_frees_its_control_dependents(graph):
    assert wb.extract(graph, "y").nodes["y"].control_inputs == ("gate",)
    assert wb.extract(graph, "y", feeds="gate").nodes["y"].control_inputs == ()


def test_one_error_lists_every_unknown_name(graph):
    with pytest.raises(KeyError, match=r"fetch 'yy'.*feed 'ngg' \(did you mean 'neg'.*target 'ghost'"):
        wb.extract(graph, ["y", "yy"], feeds=["ngg"], targets=["ghost"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"fetches": "y", "feeds": ["x", "x:0"]}, "more than once"),
        ({"fetches": "halves:2"}, "has 2 outputs"),
        ({"fetches": "done"}, "make it a target"),
        ({"fetches": [], "targets": ["y:0"]}, "names a tensor"),
    ],
)
def test_bad_requests(graph, arguments, words):
    with pytest.raises(ValueError, match=words):
        wb.extract(graph, **arguments)
