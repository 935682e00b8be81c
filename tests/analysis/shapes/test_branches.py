"""Faults in branches, pinned values, counts through bodies, and sizes that break a requirement."""

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.analysis.shapes.misfit import find_misfit
from workbench.analysis.summary import summarize

both_forms = pytest.mark.parametrize("lowered", [False, True])


@both_forms
def test_a_fault_in_an_open_branch_is_conditional(lowered):
    shapes = wb.infer_shapes(graphs.two_rates(lowered), {"x": (1, 6)}, strict=True)
    (fault,) = shapes.conditional_errors
    assert not shapes.errors
    assert str(fault).startswith("Only where") and "narrow' cannot run" in str(fault)
    assert "contradiction" not in shapes.headline and "1 fault in a branch" in shapes.headline


@both_forms
@pytest.mark.parametrize(("rate", "errors"), [(16000, 0), (8000, 1)])
def test_a_pinned_value_decides_the_branch_as_a_run_does(lowered, rate, errors):
    graph = graphs.two_rates(lowered)
    shapes = wb.infer_shapes(graph, {"x": (1, 6)}, input_values={"rate": rate})
    assert (len(shapes.errors), shapes.conditional_errors) == (errors, [])
    feeds = {"x": np.ones((1, 6), "f"), "rate": rate}
    if errors:
        with pytest.raises(wb.WorkbenchError, match="narrow"):
            wb.Session(graph).run("y", feeds)
    else:
        assert wb.Session(graph).run("y", feeds).shape == shapes["y"].dims


@both_forms
def test_faults_in_every_branch_are_contradictions(lowered):
    shapes = wb.infer_shapes(graphs.two_rates(lowered), {"x": (1, 5)})
    assert (len(shapes.errors), shapes.conditional_errors) == (2, [])


@both_forms
def test_an_input_with_a_default_can_be_pinned(lowered):
    b = wb.Builder()
    training = wb.op.PlaceholderWithDefault(b.constant(True), shape=[], name="training")
    graph = b.graph(
        y=wb.cond(training, lambda v: v[:1], lambda v: v[:3], b.placeholder("x", shape=[4]), lowered=lowered)
    )
    assert isinstance(wb.infer_shapes(graph)["y"].dims[0], wb.Dim)
    assert wb.infer_shapes(graph, input_values={"training": False})["y"].dims == (3,)


def test_surgery_still_refuses_a_fault_in_an_open_branch():
    graph = graphs.two_rates(lowered=True)
    wide = next(name for name in graph.nodes if name.endswith("wide"))
    with pytest.raises(wb.WorkbenchError, match="cannot run"):
        wb.replace(graph, wide, lambda v, weights: wb.op.MatMul(weights, weights))


def test_a_pinned_float_decides_a_branch_too():
    b = wb.Builder()
    x = b.placeholder("x", shape=[4])
    y = wb.cond(b.placeholder("dropout", shape=[]) * 2.0 > 0.0, lambda v: v[:1], lambda v: v[:3], x)
    assert wb.infer_shapes(b.graph(y=y), input_values={"dropout": 0.0})["y"].dims == (3,)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"rate": "high"}, "takes int32"),
        ({"rate": [1, 2]}, "the shape"),
        ({"is_high": True}, "not an input"),
        ([1], "map"),
    ],
)
def test_a_value_that_does_not_suit_is_refused(values, complaint):
    with pytest.raises(wb.WorkbenchError, match=complaint):
        wb.infer_shapes(graphs.two_rates(), input_values=values)


def test_the_length_of_a_scan_output_is_the_trip_count():
    why = wb.infer_shapes(graphs.scanning()).why("rows").text
    assert "the trip count of the Loop 'loop'" in why and "from one iteration" not in why
    assert wb.infer_shapes(graphs.scanning(), input_values={"turns": 7})["rows"].dims == (7, 2)


def test_counts_and_the_table_cover_bodies():
    graph = graphs.looping()
    shapes = wb.infer_shapes(graph)
    rows = {row["name"]: row["shape"] for row in shapes.table()}
    assert rows["loop/body/Mul:0"] == "[x.0, 2]"
    assert len(rows) > len(shapes) and f"of {len(rows)} tensors" in shapes.headline
    summary = summarize(graph)
    assert summary.nodes == sum(summary.ops.values()) > len(graph.nodes)


def test_a_size_past_a_limit_names_the_rule_and_the_limit():
    misfit = find_misfit(graphs.embedding(), {"tokens:0": (4, 600), "mask:0": (4, 600)})
    assert [each.statement for each in misfit.requirements] == ["length is at most 512"]
    assert (misfit.sizes, misfit.nearest_shapes) == ({"length": 600}, {"tokens:0": (4, 512), "mask:0": (4, 512)})
    assert find_misfit(graphs.embedding(), {"tokens:0": (4, 512), "mask:0": (4, 512)}) is None


@pytest.mark.parametrize(("height", "nearest"), [(3, 8), (19, 16), (21, 24), (1_000_003, 1_000_000)])
def test_the_nearest_size_may_lie_to_either_side_and_runs(height, nearest):
    graph = graphs.with_a_skip()
    shape = find_misfit(graph, {"x:0": (1, height, 1, 1)}).nearest_shapes["x:0"]
    assert shape == (1, nearest, 1, 1)
    assert wb.Session(graph).run("y", {"x": np.ones(shape, "f")}).shape == (1, nearest, 1, 2)


def test_no_size_is_offered_that_does_not_fit():
    misfit = find_misfit(wb.example(), {"image:0": (1, 9, 9, 1)})
    assert "must equal 16" in str(misfit) and not misfit.nearest


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_a_branch_that_only_the_first_iteration_decides_stays_open(turns):
    b = wb.Builder()
    x = b.placeholder("x", shape=[4])

    def body(i, v, x):
        return i + 1, wb.cond(i < 1, lambda w: w, lambda w: w[:2], x, lowered=True), x

    _, y, _ = wb.while_loop(lambda i, v, x: i < turns, body, 0, x, x, lowered=True)
    graph = b.graph(y=y)
    (size,) = wb.infer_shapes(graph)["y"].dims
    assert isinstance(size, wb.Dim) or size == len(wb.Session(graph).run("y", {"x": np.ones(4, "f")}))
