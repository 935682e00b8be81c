"""`optimize` goes into the functions that stay."""

import numpy as np
import pytest

import workbench as wb
from workbench import op


@wb.function
def scaled(x):
    return op.Relu(x * op.Exp(op.Sqrt(0.25, name="root")), name="act")


def ops_inside(graph):
    return {node.op for function in graph.functions.values() for node in function.nodes.values()}


def loop(x):
    return wb.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, scaled(x)), 0, x)[1]


def branch(x):
    return wb.cond(x > 0.0, lambda x: scaled(x), op.Neg, x)


@wb.function(returns="float32")
def recursion(x):
    return wb.cond(x < 9.0, lambda x: recursion(scaled(x)), op.Neg, x)


@pytest.mark.parametrize("build", [loop, branch, recursion, lambda x: wb.cond(x > 0.0, loop, op.Neg, x)])
def test_a_body_is_folded_step_by_step(b, build, tmp_path):
    graph = b.graph(y=build(b.placeholder("x", shape=())))
    done = wb.optimize(graph)
    assert "Sqrt" in ops_inside(graph) and {"Sqrt", "Exp"}.isdisjoint(ops_inside(done.graph))
    assert any(step.function and step.rule == "fold" and "fold in " in repr(step) for step in done.steps)
    expected = wb.Session(graph, optimize=False).run("y", {"x": 2.0})
    wb.save(done.graph, tmp_path / "small.pb")
    for each in (wb.load(tmp_path / "small.pb"), *map(done.graph_at, range(len(done.steps) + 1))):
        np.testing.assert_allclose(wb.Session(each, optimize=False).run("y", {"x": 2.0}), expected, rtol=1e-6)


def test_why_answers_for_a_node_inside(b):
    x = b.placeholder("x", shape=())
    reason = wb.optimize(b.graph(y=loop(x))).why("root").text
    assert "root went in step" in reason and "(fold in while_body)" in reason
    assert "direct/act:0 is not a constant" in wb.optimize(b.graph(z=scaled(x, name="direct"))).why("act").text


def test_fold_constants_stays_outside(b):
    assert "Sqrt" in ops_inside(wb.fold_constants(b.graph(y=loop(b.placeholder("x")))).graph)


@pytest.mark.parametrize("build", [loop, branch, scaled])
def test_a_users_pass_is_applied_there_too(b, build):
    def clip(graph):
        return graph.with_nodes(n._replace(op="Relu6") if n.op == "Relu" else n for n in graph.nodes.values())

    done = wb.optimize(b.graph(y=build(b.placeholder("x", shape=()))), passes=[clip])
    assert [(step.rule, step.function) for step in done.steps] == [("clip", "scaled")]
    assert wb.Session(done.graph).run("y", {"x": 100.0}) == 6


def test_a_users_pass_that_names_an_outer_node_leaves_the_bodies_alone(b):
    def on_the_device(graph):
        return graph.with_nodes({**graph.nodes, "image": graph.nodes["image"]._replace(device="/cpu:0")}.values())

    done = wb.optimize(b.graph(y=loop(b.placeholder("image"))), passes=[on_the_device])
    assert [step.function for step in done.steps] == [""]


def test_a_body_keeps_waiting_for_an_argument_that_may_follow_an_effect(b):
    def pick(x, token):
        return op.SelectV2(True, op.Reshape(x, [1]), op.Reshape(token, [1]))

    x = b.placeholder("x", shape=())
    token = op.Identity(x, after=[op.Assert(x > 0.0, [x])])
    graph = wb.optimize(b.graph(y=wb.cond(x > 1.0, pick, pick, x, token))).graph
    for function in graph.functions.values():
        assert any("token" in (*node.inputs, *node.control_inputs) for node in function.nodes.values())


def test_the_explorer_tells_the_steps_inside(b):
    done = wb.optimize(b.graph(y=loop(b.placeholder("x", shape=()))))
    inside = next(number for number, step in enumerate(done.steps, 1) if step.function and step.rule == "fold")
    assert "fold in while_body" in wb.draw(done, step=inside).svg
