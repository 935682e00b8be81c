"""A node inside a call answers to its path, and to its own name where that is unambiguous."""

import numpy as np
import pytest

import workbench as wb
from workbench import op

X = np.float32([[1, -2]])


@wb.function
def hidden(x, weight):
    read = op.ReadVariableOp(weight, dtype="float32", name="read")
    return op.Relu(x @ read, name="hidden/act")


@wb.function
def squash(x):
    return op.Tanh(x, name="tanh")


@wb.function
def serve(x, weight):
    first = hidden(x, weight, name="first")
    doubled = wb.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, op.Mul(x, 2.0, name="double")), 0, first)[1]
    chosen = wb.cond(op.Sum(doubled, [0, 1]) > 0.0, lambda x: op.Abs(x, name="kept"), op.Neg, doubled)
    count = op.Size(x, name="count")
    # As an exporter does, it makes the result wait for each call that reads a variable.
    return op.Identity(squash(squash(chosen, name="a"), name="b"), after=[first], name="last"), count


@pytest.fixture
def model():
    with wb.Builder() as b:
        weight = op.VarHandleOp(dtype="float32", shape=(2, 3), name="weight")
        graph = b.graph(y=serve(b.placeholder("x", shape=(None, 2)), weight, name="call")[0])
    return graph.with_nodes(graph.nodes.values(), variables={"weight": np.float32([[3, 1, 0], [1, 1, -1]])})


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "hidden/act",
        "hidden/act:0",
        "call/first/hidden/act",
        "first/hidden/act",
        "call > first > hidden/act",
        "hidden/hidden/act",
    ],
)
def test_it_can_be_fetched_and_fed(model, name, optimize):
    session = wb.Session(model, optimize)
    assert session.run(name, {"x": X}).tolist() == [[1, 0, 2]]
    np.testing.assert_allclose(session.run("y", {name: [[0.125]]}), [[np.tanh(np.tanh(0.5))]], rtol=1e-6)


def test_it_has_a_shape_and_a_reason(model):
    shapes = wb.infer_shapes(model, {"x": ("batch", 2)})
    assert (
        str(shapes["hidden/act"]) == str(shapes["double"]) == str(shapes["call/cond/then/kept"]) == "float32[batch, 3]"
    )
    assert "the input 'x' leaves that size open" in shapes.why("hidden/act").text
    assert "hidden/act" in shapes and "tanh" not in shapes and "nothing" not in shapes
    assert set(shapes.inside("call/while")) == {"while_cond", "while_body"}


def test_it_can_be_given_a_shape(model):
    shapes = wb.infer_shapes(model, {"hidden/act": (7, 3), "x": (5, 2)})
    assert shapes["y"].dims == (7, 3)
    assert wb.evaluate_constant(model, "count", shapes=shapes).value == 10


def test_it_can_be_evaluated(model):
    assert wb.evaluate_constant(model, "count").value is None
    assert wb.evaluate_constant(model, "count", shapes=wb.infer_shapes(model, {"x": (4, 2)})).value == 8


def test_a_model_can_be_cut_there(model):
    front, back = wb.extract(model, "hidden/act"), wb.extract(model, "y", feeds=["hidden/act"])
    assert (list(front.inputs), list(front.outputs), list(back.inputs)) == (["x"], ["hidden/act"], ["hidden/act"])
    middle = wb.Session(wb.freeze(front)).run("hidden/act", {"x": X})
    assert np.array_equal(wb.Session(back).run("y", {"hidden/act": middle}), wb.Session(model).run("y", {"x": X}))


def test_it_can_be_the_output_of_a_rewrite(model):
    done = wb.optimize(wb.freeze(model), ["hidden/act"])
    assert wb.Session(done.graph).run("hidden/act", {"x": X}).tolist() == [[1, 0, 2]]
    assert wb.Session(done.graph_at(1), optimize=False).run("hidden/act", {"x": X}).tolist() == [[1, 0, 2]]
    with pytest.raises(ValueError, match=r"lies inside a call, and is not an input.*wb\.extract"):
        wb.optimize(model, input_shapes={"hidden/act": (1, 3)})


def test_an_ambiguous_name_lists_paths_that_work(model):
    session = wb.Session(model)
    with pytest.raises(ValueError, match=r"Give its path: 'call/a/tanh', 'call/b/tanh'\."):
        session.run("tanh", {"x": X})
    first, second = session.run(["call/a/tanh", "b/tanh"], {"x": X})
    np.testing.assert_allclose(np.tanh(first), second)


@pytest.mark.parametrize(
    ("name", "near"), [("hiden/act", "hidden/act"), ("call/first/hiden/act", "call/first/hidden/act")]
)
def test_a_misspelt_name_suggests_inner_ones(model, name, near):
    with pytest.raises(KeyError, match=f"did you mean '{near}'"):
        wb.Session(model).run(name, {"x": X})


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("double", r"call/while/body/double.*inside a loop"),
        ("call/while/double", "inside a loop"),
        ("kept", "inside a branch"),
    ],
)
def test_a_name_in_a_loop_or_a_branch_points_to_the_trace(model, name, said):
    with pytest.raises(ValueError, match=rf"{said}.*Session\.trace has its values"):
        wb.Session(model).run(name, {"x": X})


def test_every_name_that_a_trace_prints_is_accepted_back(model):
    session = wb.Session(model)
    events = [event for event in session.trace("y", {"x": X}).events if event.outputs and event.outputs[0].shape]
    fetched = 0
    for event in events:
        name = repr(event).removeprefix("<Event ").partition(" (")[0]
        if {"while", "cond"}.isdisjoint(event.stack):
            assert np.array_equal(session.run(name, {"x": X}), event.outputs[0].value), name
            fetched += 1
    assert fetched > 10


def test_a_stepper_stops_at_a_path(model):
    assert wb.Session(model).stepper("y", {"x": X}).run(until="call/b/tanh").stack == ("call", "b")


def test_opening_a_call_keeps_its_writes_and_their_order():
    @wb.function
    def count(v, x):
        write = op.AssignAddVariableOp(v, x)
        return op.Neg(op.ReadVariableOp(v, dtype="float32", after=[write], name="after"))

    with wb.Builder() as b:
        v = op.VarHandleOp(dtype="float32", shape=())
        op.AssignVariableOp(v, 0.0, name="init")
        session = wb.Session(b.graph(y=count(v, 2.0)))
    session.run([], targets="init")
    assert [session.run("after"), session.run("y", {"after": 7.0}), session.run("after")] == [2, -7, 6]


def test_opening_a_call_keeps_its_assertions():
    @wb.function
    def checked(x):
        op.Assert(x > 0.0, [x])
        return op.Neg(op.Abs(x, name="size"))

    b = wb.Builder()
    with pytest.raises(wb.ExecutionError, match="assertion failed"):
        wb.Session(b.graph(y=checked(b.placeholder("x")))).run(["y", "size"], {"x": -1.0})
