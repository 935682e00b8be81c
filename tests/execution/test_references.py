"""A tensor that TensorFlow leaves in a reference variable's memory sees later writes. The values are TensorFlow's."""

import numpy as np
import pytest

import workbench as wb
from workbench import op


@pytest.fixture
def b():
    with wb.Builder() as builder:
        yield builder


def through_a_loop(x, lowered):
    return wb.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, op.Identity(x)), 0, x, lowered=lowered)[1]


SHARING = [
    lambda x: x,
    op.Identity,
    op.StopGradient,
    lambda x: op.Reshape(op.ExpandDims(x, 0), [2]),
    lambda x: op.IdentityN([x, 1])[0],
    lambda x: wb.cond(op.Sum(x, 0) > 0.0, op.Identity, op.Neg, x, lowered=True),
    lambda x: wb.cond(op.Sum(x, 0) > 0.0, op.Identity, op.Neg, x),
    lambda x: through_a_loop(x, lowered=True),
    lambda x: through_a_loop(x, lowered=False),
    wb.function(lambda x: op.Identity(x)),
]
COPYING = [
    op.Snapshot,
    lambda x: x * 1.0,
    lambda x: op.ReverseV2(op.ReverseV2(x, [0]), [0]),
    wb.function(lambda x: x * 1.0),
    lambda x: wb.cond(op.Sum(x, 0) > 0.0, lambda x: x + 0.0, op.Identity, x),
]


@pytest.mark.parametrize(("take", "expected"), [*((f, [20, 30]) for f in SHARING), *((f, [10, 20]) for f in COPYING)])
def test_a_read_that_follows_a_write_by_a_data_edge(b, run, take, expected):
    v = op.VariableV2(shape=(2,), dtype="float32")
    taken = take(op.Identity(v, after=[op.Assign(v, [1.0, 2.0])]))
    ten = op.Identity(10.0, after=[op.AssignAdd(v, [1.0, 1.0], after=[op.Identity(taken)])])
    assert run(b.graph(y=taken * ten), "y").tolist() == expected


def test_a_fetch_sees_the_write_too(b, run):
    v = op.VariableV2(shape=(), dtype="float32")
    taken = op.Identity(v, after=[op.Assign(v, 1.0)])
    assert run(b.graph(y=taken, z=op.Assign(v, 2.0, after=[taken])), ["y", "z"]) == [2, 2]


@pytest.mark.parametrize(("new", "expected"), [([5.0], [1, 2]), ([[5.0], [6.0]], [5, 6])])
def test_only_a_write_of_as_many_elements_reuses_the_memory(b, run, new, expected):
    v = op.VariableV2(shape=None, dtype="float32")
    taken = op.Identity(v, after=[op.Assign(v, [1.0, 2.0], validate_shape=False)])
    write = op.Assign(v, new, validate_shape=False, after=[taken])
    assert run(b.graph(y=op.Abs(taken, after=[write])), "y").tolist() == expected


def test_a_trace_shows_what_the_memory_held_at_each_node(b):
    v = op.VariableV2(shape=(), dtype="float32")
    taken = op.Identity(v, after=[op.Assign(v, 1.0)], name="read")
    graph = b.graph(y=op.Identity(taken, after=[op.Assign(v, 2.0, after=[taken])], name="later"))
    values = {event.node: event.outputs[0].value for event in wb.Session(graph).trace("y").events}
    assert (values["read"], values["later"]) == (1, 2)


def badly_frozen(b):
    """A batch norm's update of its mean, in the branch for training, once the mean has become a Const."""
    _, mean = op.RefSwitch(b.constant([1.0], name="mean"), flag := b.placeholder("training", "bool", ()))
    serving, training = op.Switch(b.placeholder("x"), flag)
    return b.graph(y=op.Merge([serving, op.Identity(training, after=[op.AssignSub(mean, training, name="update")])])[0])


def test_a_write_to_a_constant_is_reported_on_loading_and_fails_only_if_it_runs(b, run, tmp_path):
    wb.save(badly_frozen(b), tmp_path / "frozen.pb")
    with pytest.warns(UserWarning, match="frozen.pb has a fault.*'update'.*'mean', which is a Const.*input_values"):
        graph = wb.load(tmp_path / "frozen.pb")
    assert "'update'" in graph.context.problems[0]
    assert run(graph, "y", {"x": [3.0], "training": False}) == 3
    with pytest.raises(wb.ExecutionError, match="'update' failed: it writes to 'mean'"):
        run(graph, "y", {"x": [3.0], "training": True})


@pytest.mark.filterwarnings("error")
def test_the_way_out_of_such_a_graph_works(b, tmp_path):
    wb.save(wb.optimize(badly_frozen(b), input_values={"training": False}).graph, tmp_path / "mended.pb")
    assert np.array_equal(wb.Session(wb.load(tmp_path / "mended.pb")).run("y", {"x": [3.0]}), [3])
