"""No rewrite loses an effect or moves it. The values are TensorFlow's."""

import numpy as np
import pytest

import workbench as wb
from workbench import op


@pytest.fixture
def v(b):
    variable = op.VarHandleOp(dtype="float32", shape=(), name="v")
    op.AssignVariableOp(variable, 1.0, name="init")
    return variable


def read(v, **options):
    return op.ReadVariableOp(v, dtype="float32", **options)


def counted(v):
    return read(v, after=[op.AssignAddVariableOp(v, 1.0)])


def after_three_runs(graph, feeds=None):
    """`y` of the last run, and the variable, with the graph as a session optimizes it and as `optimize` does."""
    seen = []
    for session in (wb.Session(graph), wb.Session(wb.optimize(graph, [*graph.outputs, "init"]).graph, optimize=False)):
        session.run([], targets="init")
        for _ in range(3):
            y = session.run("y", feeds)
        seen.append((y.tolist(), session.variables()["v"].tolist()))
    assert seen[0] == seen[1]
    return seen[0]


def in_a_loop(x):
    return wb.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x * 2.0), 0, x, lowered=True)[1]


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("use", [op.Square, in_a_loop])
def test_a_write_outside_a_branch_that_is_never_taken_stays(b, v, work, lowered, use):
    graph = b.graph(y=wb.cond(False, use, lambda _: 7.0, counted(v), lowered=lowered))
    assert after_three_runs(graph) == (7, 4)
    assert {"Switch", "Square", "Enter", "StatelessIf"}.isdisjoint(work(wb.optimize(graph).graph))


def test_it_stays_with_each_output_that_had_it(b, v):
    count = counted(v)
    graph = b.graph(y=wb.cond(False, op.Square, lambda _: 7.0, count, lowered=True), count=count)
    assert after_three_runs(graph) == (7, 4)


def test_a_write_behind_an_unused_argument_stays(b, v):
    assert after_three_runs(b.graph(y=wb.function(lambda x, unused: -x)(2.0, counted(v)))) == (-2, 4)


def test_an_assertion_behind_an_unused_argument_stays(b):
    x = b.placeholder("x", shape=())
    graph = b.graph(y=wb.function(lambda x, unused: -x)(x, op.Identity(x, after=[op.Assert(x > 0.0, [x])])))
    with pytest.raises(wb.ExecutionError, match="assertion failed"):
        wb.Session(graph).run("y", {"x": -1.0})


@pytest.mark.parametrize("follow", [op.Rank, lambda x: op.IdentityN([x, 5])[1]])
def test_a_write_stays_behind_the_read_that_it_follows(b, v, follow):
    slow = b.placeholder("x", shape=())
    for _ in range(5):
        slow = op.Abs(slow)
    before = read(v, after=[slow])
    write = op.AssignAddVariableOp(v, follow(before).astype("float32") * 0.0 + 1.0)
    graph = b.graph(y=op.AddV2(op.Identity(0.0, after=[write]), before))
    assert after_three_runs(graph, {"x": 0.0}) == (3, 4)


CALLERS = {
    "If": lambda v, flag: wb.cond(flag, counted, read, v),
    "While": lambda v, flag: wb.while_loop(lambda x, v: x < 1.0, lambda x, v: (counted(v), v), 0.0, v)[0],
}


@pytest.mark.parametrize("kind", CALLERS)
@pytest.mark.parametrize("follow", [op.Identity, op.Rank, lambda x: op.SelectV2(True, 0.0, x)])
def test_whatever_took_an_output_of_a_call_still_does(b, v, kind, follow):
    """TensorFlow prunes the body of a call that is only waited for."""
    result = CALLERS[kind](v, b.placeholder("flag", "bool", ()))
    nodes = wb.optimize(b.graph(y=read(v, after=[follow(result)]))).graph.nodes.values()
    assert any(result.name in node.inputs for node in nodes)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("mean", "deviation"), [(1.6e9, 3.0), (1.6e9, 3e7), (1000.0, 3e-4)])
@pytest.mark.parametrize("fused", [False, True])
def test_batch_norm_leaves_an_exact_subtraction_alone(b, sign, mean, deviation, fused):
    mean = np.float32([sign * mean])
    y = op.Conv2D(b.placeholder("x"), np.ones((1, 1, 1, 1), "f"), strides=[1] * 4, padding="SAME")
    if fused:
        y = op.FusedBatchNormV3(y, [1.0], [0.0], mean, [deviation**2], is_training=False, epsilon=0.0)[0]
    else:
        y = (y - mean) / deviation
    x = (mean + np.spacing(mean) * np.arange(4, dtype="f")).reshape(4, 1, 1, 1)
    np.testing.assert_allclose(wb.Session(b.graph(y=y)).run("y", {"x": x}), (x - mean) / deviation, rtol=1e-5)
