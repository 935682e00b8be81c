import json
import threading
from collections import Counter

import numpy as np
import pytest

import workbench as wb
from workbench import op


def looping(lowered):
    def step(i, x):
        return i + 1, wb.cond(i < 1, op.Exp, lambda x: op.Log(x - 2.0, name="log"), x, lowered=lowered)

    b = wb.Builder()
    return b.graph(y=wb.while_loop(lambda i, x: i < 3, step, 0, b.placeholder("x"), name="loop", lowered=lowered)[1])


def test_events_show_the_graph_as_written_with_statistics():
    graph, feeds = wb.example(), wb.example_feeds()
    trace = wb.Session(graph).trace("probabilities", feeds)
    assert sorted(event.node for event in trace.events) == sorted(graph.nodes)
    (output,) = trace.events[-1].outputs
    assert (output.dtype, output.shape, output.maximum) == ("float32", (10, 10), trace.outputs.max())
    assert output.mean == pytest.approx(0.1)
    np.testing.assert_array_equal(output.value, trace.outputs)
    assert len(wb.Session(graph).trace("probabilities", feeds, optimized=True).events) < len(trace.events)


def test_memory_follows_the_values_that_are_alive():
    b = wb.Builder()
    wide = op.Tile(b.placeholder("x"), [1000], name="wide")
    trace = wb.Session(b.graph(y=op.Sum(op.Exp(wide, name="exp"), 0))).trace("y", {"x": np.ones(100, np.float32)})
    memory = {event.node: event.memory for event in trace.events}
    assert (memory["x"], memory["wide"], memory["exp"]) == (0, 400_000, 800_000)
    assert memory["y"] < 100


@pytest.mark.parametrize("lowered", [False, True])
def test_both_executors_report_the_same_events(lowered):
    traces = [wb.Session(looping(lowered), executor=name).trace("y", {"x": 1.0}) for name in ("compiled", "dataflow")]
    seen = [Counter((e.node, e.stack, e.frame, e.iteration, e.dead, repr(e.outputs)) for e in t.events) for t in traces]
    assert seen[0] == seen[1]
    assert any(event.dead for event in traces[0].events) == lowered


@pytest.mark.parametrize("lowered", [False, True])
def test_the_first_nan_is_found_inside_a_loop_with_its_inputs(lowered):
    event = wb.Session(looping(lowered)).trace("y", {"x": 1.0}, value_budget=0).first_nonfinite()
    assert (event.op, event.iteration, event.stack) == ("Log", (2,), () if lowered else ("loop", "cond"))
    assert event.inputs[0].value == pytest.approx(np.log(np.e - 2) - 2)


def test_an_infinite_mask_is_not_blamed_but_a_bad_feed_is():
    b = wb.Builder()
    x = b.placeholder("x")
    session = wb.Session(
        b.graph(y=op.Log(op.Exp(x + np.float32([0, -np.inf])) + 1.0), z=op.Sqrt(op.Maximum(x, -np.inf), name="root"))
    )
    assert session.trace("z", {"x": -1.0}).first_nonfinite().node == "root"
    assert session.trace("y", {"x": np.nan}).first_nonfinite().node == "x"
    assert wb.Session(wb.example()).trace("probabilities", wb.example_feeds()).first_nonfinite() is None


def test_values_and_events_stay_within_their_bounds():
    b = wb.Builder()
    loop = wb.while_loop(lambda i, x: i < 500, lambda i, x: (i + 1, x + 1.0), 0, b.placeholder("x"), lowered=True)
    trace = wb.Session(b.graph(y=loop[1])).trace("y", {"x": np.zeros(1000)}, value_budget=50_000, max_events=400)
    kept = {
        id(o.value): o.value.nbytes for e in trace.events for o in e.outputs if o.value is not None and e.op != "Const"
    }
    assert 0 < sum(kept.values()) <= 50_000
    assert (len(trace.events), trace.events[0].index, trace.events[-1].node) == (400, 0, "y")
    assert trace.dropped == trace.events[-1].index + 1 - 400


def test_a_failed_run_still_yields_its_trace():
    b = wb.Builder()
    with pytest.raises(wb.ExecutionError) as caught:
        wb.Session(b.graph(y=op.Reshape(op.Exp(b.placeholder("x")), [5], name="bad"))).trace("y", {"x": [1.0]})
    last = caught.value.trace.events[-1]
    assert (last.node, last.failed, last.inputs[0].shape, caught.value.trace.error) == ("bad", True, (1,), caught.value)


def test_it_exports_to_the_chrome_format(tmp_path):
    trace = wb.Session(looping(False)).trace("y", {"x": 1.0})
    trace.save_chrome(tmp_path / "trace.json")
    saved = json.loads((tmp_path / "trace.json").read_text(), parse_constant=pytest.fail)
    assert [entry["name"] for entry in saved["traceEvents"] if entry["ph"] == "X"] == [e.node for e in trace.events]
    assert saved["otherData"]["version"] == 1


def test_a_stepper_stops_at_names_and_conditions():
    stepper = wb.Session(looping(False)).stepper("y", {"x": 1.0})
    assert stepper.step().index == 0
    assert stepper.run(until="log").iteration == (1,)
    stepper.breakpoints.append(lambda event: any(output.nonfinite for output in event.outputs))
    event = stepper.run()
    assert (event.node, event.iteration, event.inputs[0].value < 0, stepper.done) == ("log", (2,), True, False)
    with pytest.raises(KeyError, match="did you mean 'log'"):
        stepper.run(until="logg")
    stepper.breakpoints.clear()
    assert (stepper.run(), stepper.done, np.isnan(stepper.outputs)) == (None, True, True)


def test_an_abandoned_stepper_ends_its_thread():
    before = set(threading.enumerate())
    stepper = wb.Session(looping(True)).stepper("y", {"x": 1.0})
    stepper.step()
    (thread,) = set(threading.enumerate()) - before
    del stepper
    thread.join(30)
    assert not thread.is_alive()


def test_a_trace_without_values_has_shapes_but_does_not_claim_that_all_is_finite():
    trace = wb.Session(looping(False)).trace("y", {"x": [1.0]}, values=False)
    (output,) = trace.events[-1].outputs
    assert (output.shape, output.value, output.maximum, np.isnan(trace.outputs).all()) == ((1,), None, None, True)
    assert wb.draw(trace).svg
    with pytest.raises(wb.WorkbenchError, match="read no values"):
        trace.first_nonfinite()
