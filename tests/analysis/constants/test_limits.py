"""Formulas where integers wrap around, and the work that inference takes on loops and branches."""

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.analysis.shapes.refiner import Refiner


@pytest.mark.parametrize(
    ("compute", "size", "expected"),
    [
        (lambda n: (n * 1103515245 + 12345) % 5, 7, 3),
        (lambda n: n + 2147483647 > 0, 7, False),
        (lambda n: op.Equal(n * 100_000 // 100_000, n), 30_000, False),
        (lambda n: n * n * n >= 0, 1300, False),
        (lambda n: n * 1000 % 1000, 3_000_000, 704),
        (lambda n: (n.astype("int64") * 3_000_000_000).astype("int32") % 3, 1, 2),
        (lambda n: op.Size(op.Range(0, n * 1103515245 % 5, 1)), 7, 3),
    ],
)
def test_a_formula_that_may_wrap_is_not_folded(compute, size, expected):
    b = wb.Builder()
    graph = b.graph(y=compute(op.Shape(b.placeholder("x", shape=(None,)))[0]))
    for session in (wb.Session(graph, optimize=False), wb.Session(graph), wb.Session(wb.optimize(graph).graph)):
        assert session.run("y", {"x": np.zeros(size, np.float32)}) == expected
    assert wb.evaluate_constant(graph, "y", shapes=wb.infer_shapes(graph)).value is None


def test_a_formula_that_counts_a_tensors_elements_is_folded():
    b = wb.Builder()
    shape = op.Shape(b.placeholder("x", shape=(None, None, None, 2048)))
    count = shape[0] * shape[1] * shape[2]
    assert wb.evaluate_constant(b.graph(y=count * 2048 % 1024), "y").value == 0


def test_a_reshape_to_a_formula_has_the_count_of_its_elements():
    b = wb.Builder()
    rows = op.Size(b.placeholder("a", shape=(None,))) + op.Size(b.placeholder("b", shape=(None,)))
    assert wb.infer_shapes(b.graph(y=op.Reshape(b.placeholder("x", shape=(10,)), [rows, 2])))["y"].dims == (5, 2)


def shrunk(x):
    return x[: op.Sum(x, [0, 1]).astype("int32")]


def nested_loops(x, depth):
    if not depth:
        return shrunk(x)
    inner = wb.function(lambda x: nested_loops(x, depth - 1))
    return wb.while_loop(lambda i, x: i < 1, lambda i, x: (i + 1, inner(x)), 0, x)[1]


def delay_line(x, count):
    return wb.while_loop(lambda *xs: True, lambda *xs: (shrunk(xs[0]), *map(op.Neg, xs[:-1])), *[x] * count)[-1]


def wide_loop(x, count):
    return op.AddN(wb.while_loop(lambda *xs: True, lambda *xs: [shrunk(x) for x in xs], *[x] * count))


@pytest.mark.parametrize(("build", "most"), [(nested_loops, 3), (delay_line, 2.2), (wide_loop, 2.2)])
def test_twice_the_graph_takes_about_twice_the_visits(build, most, monkeypatch):
    visits, visit = [], Refiner._visit

    def counting(refiner, node):
        visits[-1] += len(node.inputs)
        return visit(refiner, node)

    monkeypatch.setattr(Refiner, "_visit", counting)
    for size in (8, 16):
        visits.append(0)
        b = wb.Builder()
        graph = b.graph(y=build(b.placeholder("x", shape=(3, 2)), size))
        rows, columns = wb.infer_shapes(graph)["y"].dims
        assert (isinstance(rows, wb.Dim), columns) == (True, 2)
        wb.Session(graph).callable("y", ["x"])
    assert visits[1] < most * visits[0]


def test_an_inner_loop_keeps_a_size_that_only_the_outer_one_changes():
    def outer(x):
        inner = wb.while_loop(lambda x: True, op.Neg, x)[0]
        return shrunk(inner + x)

    b = wb.Builder()
    shapes = wb.infer_shapes(b.graph(y=wb.while_loop(lambda x: True, outer, b.placeholder("x", shape=(3, 2)))[0]))
    assert shapes.inside("while")["while_body"]["while"].dims == shapes["y"].dims


def test_a_chain_of_branches_does_not_grow_one_formula():
    b = wb.Builder()
    x, flag = b.placeholder("x", shape=(None, 2)), b.placeholder("flag", "bool", ())
    for _ in range(60):
        x = x + wb.cond(flag, shrunk, op.Neg, x)
    assert max(len(fact.symbols) for fact in wb.infer_shapes(b.graph(y=x)).values()) <= 16
