"""A compiled loop does once what does not change, and multiplies its inputs ahead. No answer tells."""

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.execution import lifting
from workbench.families import products

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(3, 3)).astype("f")


def as_written(graph, feeds):
    return wb.Session(graph, optimize=False, executor="dataflow").run("y", feeds)


def repeated(body, *shapes):
    """A graph that applies a body `n` times to `x`, with `other` from outside."""
    b = wb.Builder()
    x, other = b.placeholder("x", shape=shapes[0]), b.placeholder("other", shape=shapes[-1])
    n = b.placeholder("n", "int32", ())

    def step(i, n, x, other):
        return i + 1, n, body(i, x, other), other

    return b.graph(y=wb.while_loop(lambda i, n, *_: i < n, step, np.int32(0), n, x, other)[2])


@pytest.fixture
def multiplied(monkeypatch):
    """The number of rows in each product of matrices."""
    rows = []
    monkeypatch.setattr(products, "small_product", lambda a, b: rows.append(len(a)) or a @ b)
    return rows


def test_what_does_not_change_is_computed_once_in_each_run(multiplied):
    graph = repeated(lambda i, x, other: op.Tanh(x) + op.Exp(other @ WEIGHTS), (2, 3))
    session = wb.Session(graph)
    for other in RANDOM.normal(size=(2, 2, 3)).astype("f"):
        feeds = {"x": np.ones((2, 3), "f"), "other": other, "n": 5}
        np.testing.assert_allclose(session.run("y", feeds), as_written(graph, feeds), 1e-5)
    assert multiplied == [2, 2]


def test_it_fails_only_if_an_iteration_comes_to_it():
    session = wb.Session(repeated(lambda i, x, other: x + op.Reshape(other, [2], name="misfit"), (2,), (None,)))
    feeds = {"x": [1, 2], "other": [1, 2, 3]}
    assert session.run("y", {**feeds, "n": 0}).tolist() == [1, 2]
    with pytest.raises(wb.ExecutionError, match="misfit"):
        session.run("y", {**feeds, "n": 1})


def later_branch(i, x, other):
    return wb.cond(i > 1, lambda x, other: x * op.Exp(other), lambda x, _: -x, x, other)


def inner_loop(i, outer, other):
    def step(j, x, outer, other):
        return j + 1, op.Tanh(x) + op.Sin(outer) * op.Exp(other), outer, other

    return wb.while_loop(lambda j, *_: j < 2, step, np.int32(0), outer, outer, other)[1]


BODIES = {
    "in a branch of later iterations": later_branch,
    "in an inner loop": inner_loop,
    "as the loop's variable": lambda i, x, other: op.Exp(other),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_lifted_value_is_neither_stale_nor_overwritten(name):
    graph = repeated(BODIES[name], (2, 3))
    feeds = {"x": RANDOM.normal(size=(2, 3)), "other": RANDOM.normal(size=(2, 3)), "n": 4}
    np.testing.assert_allclose(wb.Session(graph).run("y", feeds), as_written(graph, feeds), 1e-5)


def test_random_numbers_are_drawn_in_each_iteration():
    graph = repeated(lambda i, x, _: x + op.RandomUniform([2], dtype="float32", seed=1, seed2=2), (2,))
    feeds = {"x": [0, 0], "other": [0, 0], "n": 3}
    np.testing.assert_array_equal(wb.Session(graph).run("y", feeds), as_written(graph, feeds))


def recurrent(position):
    b = wb.Builder()
    steps, n = b.placeholder("steps", shape=(None, None, 3)), b.placeholder("n", "int32", ())
    items = op.TensorListFromTensor(steps, [-1, 3])

    def step(i, n, items, state):
        item = op.TensorListGetItem(items, position(i, n), [-1, 3], element_dtype="float32")
        return i + 1, n, items, op.Tanh(item @ WEIGHTS + state)

    return b.graph(y=wb.while_loop(lambda i, n, *_: i < n, step, np.int32(0), n, items, steps[0])[3])


@pytest.mark.parametrize(
    ("position", "rows"),
    [
        (lambda i, n: i, [8, 8, 4]),
        (lambda i, n: n - 1 - i, [4, 8, 8]),
        (lambda i, n: i // 5, [8, *[2] * 8]),
    ],
)
def test_the_items_of_a_list_are_multiplied_a_stretch_at_a_time(monkeypatch, multiplied, position, rows):
    monkeypatch.setattr(lifting, "_ROWS_AHEAD", 8)
    graph, feeds = recurrent(position), {"steps": RANDOM.normal(size=(10, 2, 3)), "n": 10}
    np.testing.assert_allclose(wb.Session(graph).run("y", feeds), as_written(graph, feeds), 1e-4, 1e-6)
    assert multiplied == rows


def test_a_nan_in_an_item_that_is_never_reached_stays_there():
    steps = np.ones((4, 2, 3), "f")
    steps[3] = np.nan
    graph, feeds = recurrent(lambda i, n: i), {"steps": steps, "n": 3}
    np.testing.assert_allclose(wb.Session(graph).run("y", feeds), as_written(graph, feeds), 1e-5)
    assert np.isfinite(wb.Session(graph).run("y", feeds)).all()
