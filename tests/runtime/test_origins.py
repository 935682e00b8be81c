"""Where the NaN in an output is from, and what would overflow."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from workbench import op
from workbench.views.workspace.workspace import Workspace

X = np.float32([0, 2, 9])


def traced(function, x=X, executor="compiled", **options):
    b = wb.Builder()
    with b:
        graph = b.graph(y=function(b.placeholder("x")))
    return wb.Session(graph, executor=executor).trace("y", {"x": x}, **options)


def origin(function, x=X):
    event = traced(function, x).first_nonfinite(reaching="y")
    return event and event.node


def guarded(x):
    return op.SelectV2(x > 3.0, op.Log(x - 3.0, name="guarded"), 0.0)


def root(x):
    return op.Sqrt(5.0 - x, name="root")


def test_a_guarded_log_is_not_blamed():
    trace = traced(lambda x: guarded(x) + root(x), value_budget=0)
    event = trace.first_nonfinite(reaching="y")
    assert event.node == "root" and event.inputs[0].value.tolist() == [5, 3, -4]
    assert trace.first_nonfinite(reaching="guarded").node == "guarded"
    assert origin(guarded) is None and traced(guarded).first_nonfinite().node == "guarded"


def test_origins_are_followed_by_element():
    def both(x):
        return op.Log(x - 1.0, name="log") + root(x)

    assert origin(lambda x: both(x)[:1]) == "log"
    assert origin(lambda x: both(x)[1:]) == "root"
    assert origin(lambda x: op.Sum(op.Reshape(op.Tile(both(x), [2]), [2, 3]), 0)[2]) == "root"
    assert origin(lambda x: op.SelectV2(x > 99.0, op.Log(-x - 1.0), op.Sqrt(-x - 1.0, name="chosen"))) == "chosen"
    assert origin(lambda x: op.Sqrt(op.Log(x - 1.0) - 1.0, name="later")[1]) == "later"


def test_a_mask_is_blamed_only_for_itself():
    mask = np.float32([-np.inf, 0, 0])
    assert origin(lambda x: op.Maximum(x, -np.inf)) is None
    assert origin(lambda x: op.Softmax(x + mask)) is None
    assert origin(lambda x: x + mask + root(x)) == "root"
    assert origin(lambda x: op.Softmax(x - np.inf, name="all_masked")) == "all_masked"
    assert traced(lambda x: x + mask).first_nonfinite(reaching="y").op == "Const"


def test_a_computed_inf_and_a_feed_are_origins():
    assert origin(lambda x: op.Log(x, name="log") * x) == "log"
    assert origin(op.Exp, np.float32([np.nan])) == "x"


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
@pytest.mark.parametrize("lowered", [False, True])
def test_through_calls_loops_and_branches(lowered, executor):
    def step(i, x):
        spoil = wb.function(lambda x: op.Sqrt(x - 99.0, name="root"), name="spoil")
        return i + 1, wb.cond(op.Equal(i, 20), spoil, lambda x: x + guarded(x), x, lowered=lowered)

    def loop(x):
        return wb.while_loop(lambda i, x: i < 40, step, 0, x, lowered=lowered)[1] + 1.0

    trace = traced(loop, np.float32(1), executor, max_events=40)
    event = trace.first_nonfinite(reaching="y")
    assert (event.op, event.iteration, event.inputs[0].value) == ("Sqrt", (20,), -98)
    assert trace.dropped and event in trace.events


def test_through_lists():
    def stacked(x):
        shape = np.int32([-1])
        items = op.TensorListFromTensor(op.Pack([op.Log(-x), op.Log(-x)]), shape)
        for index, item in enumerate([x, root(x)]):
            items = op.TensorListSetItem(items, index, item)
        return op.TensorListStack(items, shape, element_dtype="float32")

    assert origin(stacked) == "root"


def test_through_the_stacked_results_of_an_onnx_loop():
    model = parsed("""g (float[3] x) => (float[3] y, float[?, 3] logs, float[?, 3] roots) <int64 n = {3}> {
        y, logs, roots = Loop(n, , x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w, a, r) {
            d = Identity(c) w = Neg(v) a = Log(v) r = Sqrt(v) }> }""")
    trace = wb.Session(wb.load(model)).trace(["y", "logs", "roots"], {"x": X + 1})
    assert trace.first_nonfinite(reaching="y") is None
    events = [trace.first_nonfinite(reaching=name) for name in ("logs", "roots", "r")]
    assert [(event.op, event.iteration) for event in events] == [("Log", (1,)), ("Sqrt", (1,)), ("Sqrt", (1,))]


def test_the_explorer_opens_at_the_origin():
    trace = traced(lambda x: root(x + guarded(x)))
    workspace = Workspace.of(trace)
    story = workspace.story(workspace.mode)
    assert story.steps[story.notable].title == "root" and "at root" in trace.headline
    assert "NaN" not in traced(guarded).headline


def test_what_cannot_be_answered_is_refused():
    with pytest.raises(wb.WorkbenchError, match="no tensor 'z'"):
        traced(root).first_nonfinite(reaching="z")
    with pytest.raises(wb.WorkbenchError, match="read no values"):
        traced(root, values=False).out_of_range("float16")
    with pytest.raises(wb.WorkbenchError, match="no range"):
        traced(root).out_of_range("string")


@pytest.mark.parametrize("number", [65504, 65519.9, 65520, -65520, -65519])
def test_out_of_range_is_what_a_cast_makes_infinite(number):
    x = np.float32([number, np.inf])
    with np.errstate(over="ignore"):
        assert bool(traced(op.Neg, x).out_of_range("float16")) == np.isinf(x.astype("float16")[0])


def test_out_of_range_looks_inside_loops_and_leaves_integers_alone():
    def loop(x):
        return wb.while_loop(lambda i, x: i < 300_000, lambda i, x: (i + 100_000, op.Square(x)), 0, x)[1]

    trace = traced(loop)
    assert [event.iteration for event in trace.out_of_range("float16") if event.op == "Square"] == [(2,)]
    assert {event.op for event in trace.out_of_range("float16")}.isdisjoint({"AddV2", "Const"})
    assert "AddV2" in {event.op for event in trace.out_of_range("int16")}
    assert trace.out_of_range("bfloat16") == []


def test_a_trace_makes_a_table():
    rows = {row["name"]: row for row in traced(root).table()}
    assert [rows["root"][key] for key in ("op", "dtype", "shape", "nonfinite")] == ["Sqrt", "float32", "[3]", 1]
    assert rows["x"]["maximum"] == 9


def test_a_stray_inf_in_a_weight_is_no_mask():
    def centred(x):
        h = x * op.Const(value=np.float32([1, np.inf, 3, 4, 5]), dtype="float32", name="weight")
        return h - op.Mean(h, 0)

    assert origin(centred, np.ones(5, "f")) == "weight"
