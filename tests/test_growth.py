"""Work grows no faster than the graph. It is counted in calls, so that no test depends on a clock."""

import sys

import numpy as np
import pytest

import workbench as wb
from benchmarks import growing
from tests.dialects.tflite.models import FLOAT, Model
from workbench.analysis.shapes.inference import refine
from workbench.feeds.sizes import Sizing, choose_sizes, shape_for
from workbench.graph import Dim


def calls(work, *arguments):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        work(*arguments)
    finally:
        sys.setprofile(None)
    return count


def ops_of(graph):
    return [node.op for node in graph.nodes.values() if node.inputs and node.op != "Identity"]


@pytest.mark.parametrize("case", growing.CASES, ids=str)
def test_eight_times_the_graph_takes_under_ten_times_the_calls(case):
    case.work(case.graph(4))  # for the imports
    assert calls(case.work, case.graph(160)) < 10 * calls(case.work, case.graph(20))


def lite_concats(count):
    model = Model()
    x = y = model.input(np.ones((2, 4), np.float32))
    for index in range(count):
        y = model.op("CONCATENATION", [y, model.op("MUL", [x, model.constant(np.float32(index + 2))], FLOAT)], FLOAT)
    return wb.load(model.gives(y).bytes())


@pytest.mark.parametrize(
    "build", [growing.concats, growing.tensorflow_concats, lite_concats, growing.appends, growing.appends_and_reads]
)
def test_a_chain_of_appends_becomes_one_node_and_its_steps_stay_small(build):
    graph = build(100)
    done = wb.optimize(graph)
    assert sum("concat" in op.lower() or "Sequence" in op for op in ops_of(done.graph)) == 1
    assert sum(len(node.inputs) for step in done.steps for node in step.added) < 6 * 100
    assert wb.compare(graph, done.graph, tolerance=0)


@pytest.mark.parametrize("position", [0, 2, -1, -3])
def test_a_sequence_that_is_read_after_each_append_keeps_its_values(position):
    step = f"p# = Constant<value_int={position}>()  a# = SequenceAt(y#, p#)"
    step += "  m# = Add(a#, c#)  y@ = SequenceInsert(y#, m#)"
    first = "SequenceConstruct(x, u, v)  u = Sin(x)  v = Cos(x)"
    graph = growing.unrolled(100, step, first, "ConcatFromSequence<axis=0>")
    done = wb.optimize(graph).graph
    assert ops_of(done).count("SequenceAt") < 40
    assert wb.compare(graph, done, tolerance=0)


def test_an_insert_in_the_middle_is_no_append():
    step = "a# = SequenceAt(y#, i#)  m# = Add(a#, c#)  k# = SequenceInsert(y#, m#, i0)  y@ = SequenceInsert(k#, a#)"
    graph = growing.unrolled(5, step, "SequenceConstruct(x)", "ConcatFromSequence<axis=0>")
    assert wb.compare(graph, wb.optimize(graph).graph, tolerance=0)


def test_all_the_transposes_of_a_long_chain_cancel():
    graph = growing.transposes(200)
    done = wb.optimize(graph).graph
    assert "Transpose" not in ops_of(done)
    assert wb.compare(graph, done, tolerance=0)


def test_a_size_looks_only_at_its_own_symbols():
    class Sizes(dict):
        def __iter__(self):
            raise AssertionError("all the sizes were gone through")

        items = __iter__

    shapes = [(Dim.symbol(f"n{index}") + 1,) for index in range(50)]
    sizes = Sizes(choose_sizes(shapes, [], Sizing()))
    assert shape_for(shapes[7], sizes) == (3,)
    assert shapes[7][0].substitute(sizes) == 3


def test_many_inputs_of_one_type_under_other_names_are_refused_with_little_work():
    def refusal(first, second):
        with pytest.raises(wb.WorkbenchError, match="do not tell which inputs belong together"):
            wb.compare(first, second)

    def pair(count):
        graph = growing.inputs(count)
        return graph, wb.rename(graph, {f"x{index}": f"z{index}" for index in range(count)})

    refusal(*pair(2))
    assert calls(refusal, *pair(80)) < 10 * calls(refusal, *pair(10))


def test_a_later_round_applies_no_shape_rule_again():
    graph = growing.concats(50)
    first = refine(graph)
    assert calls(lambda: refine(graph, earlier=first)) < calls(lambda: refine(graph)) / 2


def test_what_one_inference_assumes_does_not_reach_the_next():
    graph = growing.parsed("float[n] a, float[n] b", ["y = Neg(b)"], "float[n] y")
    shown = wb.infer_shapes(graph)
    assert shown["y"].dims == shown["a"].dims
    proved = refine(graph, earlier=shown)
    assert proved["y"].dims != proved["a"].dims
