"""A node inside a loop or a branch has one name, which every result gives and takes."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed

FEEDS = {"x": np.float32([1, 2])}


def in_onnx():
    text = """g (float[2] x) => (float[2] y) <int64 n = {2}> {
        [loop] y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] v) => (bool c, float[2] w) {
            total = ReduceSum<keepdims = 0>(v)
            zero = Constant<value_float = 0.0>()
            positive = Greater(total, zero)
            [if] w = If(positive) <
                then_branch = t () => (float[2] a) { [step] a = Neg(v) },
                else_branch = e () => (float[2] b) { [step] b = Abs(v) }>
        }>
    }"""
    return wb.load(parsed(text)), "Neg", "Abs"


def in_tensorflow():
    def body(count, v):
        branches = (lambda v: wb.op.Neg(v, name="step")), (lambda v: wb.op.Abs(v, name="step"))
        return count + 1, wb.cond(wb.op.Sum(v, 0) > 0.0, *branches, v)

    with wb.Builder() as b:
        _, y = wb.while_loop(lambda count, v: count < 2, body, b.constant(0), b.placeholder("x", shape=(2,)))
        return b.graph(y=y), "Neg", "Abs"


@pytest.mark.parametrize("build", [in_onnx, in_tensorflow])
def test_costs_traces_shapes_and_steppers_agree(build):
    graph, *ops = build()
    session, shapes, costs = wb.Session(graph), wb.infer_shapes(graph), wb.costs(graph)
    in_costs = {row["op"]: row["name"] for row in costs.table(by="node") if row["op"] in ops}
    in_trace = {row["op"]: row["name"] for row in session.trace("y", FEEDS).table() if row["op"] in ops}
    assert in_costs == in_trace
    assert [name.split("/")[-2:] for name in map(in_costs.get, ops)] == [["then", "step"], ["else", "step"]]
    for op, name in in_trace.items():
        assert shapes[name].dims == (2,) and name in costs.by_node
        assert session.stepper("y", FEEDS).run(until=name).op == op


def test_a_comparison_names_the_node_so_too():
    graph, *_ = in_onnx()
    other = wb.replace(graph, "loop/if/then/step", wb.load(parsed("g (float[2] v) => (float[2] a) { a = Sigmoid(v) }")))
    assert wb.compare(graph, other, FEEDS).first_difference == "loop/if/then/a"
