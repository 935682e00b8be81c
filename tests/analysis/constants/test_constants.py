import numpy as np
import pytest

import workbench as wb
from workbench import op


@pytest.fixture
def b():
    with wb.Builder() as builder:
        yield builder


def evaluated(b, tensor, **options):
    return wb.evaluate_constant(b.graph(), tensor.name, **options)


def test_without_propagation_only_a_const_has_a_value(b):
    two = b.constant(2.0)
    assert evaluated(b, two, propagate=False).value == 2
    assert evaluated(b, two + two, propagate=False).value is None
    assert evaluated(b, two + two).value == 4


def test_shape_ops_are_answered_without_their_input(b):
    x, partly = b.placeholder("x", shape=(2, 3)), b.placeholder("partly", shape=(None, 7))
    answers = [op.Shape(x), op.ShapeN([partly, x])[1], op.Rank(partly), op.Size(x), op.Shape(partly)[1]]
    results = [evaluated(b, tensor) for tensor in answers]
    assert [result.value.tolist() for result in results] == [[2, 3], [2, 3], 2, 6, 7]
    assert [result.from_shapes for result in results] == [(tensor.name,) for tensor in answers]
    assert evaluated(b, op.Shape(partly)[0]).value is None


def test_a_size_too_large_for_int32_is_an_error(b):
    x = b.placeholder("x", shape=(2**20, 2**20))
    assert evaluated(b, op.Size(x, out_type="int64")).value == 2**40
    with pytest.raises(wb.ShapeError, match="too large for its int32"):
        evaluated(b, op.Size(x) + 1)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (lambda b: b.placeholder("x"), "is an input"),
        (lambda b: op.PlaceholderWithDefault(1.0, shape=()), "may be fed"),
        (lambda b: op.RandomUniform([2], dtype="float32"), "has state"),
        (lambda b: op.Merge([b.constant(1.0)])[0], "Merge"),
        (lambda b: op.Enter(1.0, frame_name="f"), "enters a loop"),
        (lambda b: op.Exit(1.0), "leaves a loop"),
        (lambda b: op.Igamma(1.0, 2.0), "no kernel"),
        (lambda b: op.GatherV2([1.0], 5, 0), "was not evaluated"),
        (lambda b: op.Fill([10**6, 10**6], 1.0) + 1.0, "past the limit"),
    ],
)
def test_a_blocker_is_named_with_the_path_from_it(b, source, words):
    blocked = op.Neg(op.Abs(source(b), name="middle"), name="end")
    result = evaluated(b, blocked)
    assert (result.value, result.subgraph, result.why.nodes[-2:]) == (None, None, ("middle", "end"))
    assert words in str(result.why)


def test_control_edges_are_ignored_for_the_value(b):
    assert evaluated(b, op.Neg(2.0, after=b.placeholder("x"))).value == -2


def test_the_subgraph_is_the_smallest_and_runs(b):
    x = b.placeholder("x", shape=(None, 3))
    op.Relu(x, name="unrelated")
    total = op.Mul(op.Shape(x)[1], 5, name="total")
    graph = b.graph()
    subgraph = wb.evaluate_constant(graph, "total").subgraph
    assert sorted(node.op for node in subgraph.nodes.values()) == ["Const", "Const", "Mul"]
    assert wb.Session(subgraph).run(total.name) == 15
    assert (subgraph.context.producer, subgraph.functions) == (graph.context.producer, graph.functions)


@pytest.mark.parametrize(("limit", "cached"), [(1024, ("small:0",)), (4096, ("small:0", "large:0")), (0, ())])
def test_results_up_to_the_limit_are_cached(b, limit, cached):
    small, large = op.Fill([256], 1.0, name="small"), op.Fill([257], 1.0, name="large")
    op.ConcatV2([small, large], 0, name="both")
    graph = b.graph()
    shapes = wb.infer_shapes(graph)
    for name in ("small", "large"):
        wb.evaluate_constant(graph, name, shapes=shapes, cache_limit=limit)
    assert wb.evaluate_constant(graph, "both", shapes=shapes, cache_limit=limit).from_cache == cached


def test_a_chain_runs_each_kernel_once(b):
    calls = []

    @wb.register_op("CountedStep")
    def step(x):
        calls.append(1)
        return x + 1

    chain = [b.constant(0.0)]
    for _ in range(3000):
        chain.append(op.CountedStep(chain[-1]))
    graph = b.graph()
    shapes = wb.infer_shapes(graph)
    assert [wb.evaluate_constant(graph, t.name, shapes=shapes).value for t in chain] == list(range(3001))
    assert len(calls) == 3000


def test_it_sees_through_pure_functions_and_loops_but_not_for_ever(b):
    pure, noisy = wb.function(lambda x: x * x), wb.function(lambda x: x + op.RandomUniform([1], dtype="float32"))
    assert evaluated(b, pure(3.0)).value == 9
    assert "state" in str(evaluated(b, noisy(3.0)).why)
    assert evaluated(b, wb.while_loop(lambda i: i < 10, lambda i: i + 3, 0)[0]).value == 12
    assert "had not ended" in str(evaluated(b, wb.while_loop(lambda i: i < 10, lambda i: i * 1, 0)[0]).why)


def test_a_tensor_that_is_to_be_fed_is_no_constant(b):
    op.Neg(b.constant(np.ones(3, np.float32), name="c"), name="y")
    graph = b.graph()
    assert wb.evaluate_constant(graph, "y", shapes=wb.infer_shapes(graph, {"c": ("n",)})).value is None
