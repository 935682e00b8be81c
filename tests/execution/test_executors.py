import gc
import weakref

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.execution.compiled import CompiledExecutor


def collatz(lowered):
    def step(n, count):
        return wb.cond(op.Equal(n % 2, 0), lambda n: n // 2, lambda n: 3 * n + 1, n, lowered=lowered), count + 1

    def add(n, total):
        return n - 1, total + wb.while_loop(lambda n, count: n > 1, step, n, 0, lowered=lowered)[1]

    b = wb.Builder()
    return b.graph(y=wb.while_loop(lambda n, total: n > 0, add, b.placeholder("n", "int32", ()), 0, lowered=lowered)[1])


@pytest.mark.parametrize("lowered", [False, True])
def test_branches_in_nested_loops(run, lowered):
    assert [run(collatz(lowered), "y", {"n": n}) for n in (0, 1, 7)] == [0, 0, 39]


def test_well_formed_loops_need_no_queue_and_no_name_enters_the_source():
    executor = wb.Session(collatz(lowered=True), optimize=False).plan("y", ["n"], ()).executor
    assert isinstance(executor, CompiledExecutor)
    assert executor.source.text.count("for ") == 2
    assert not any(word in executor.source.text for word in ("while", "cond", "Equal"))


def test_a_loop_in_a_branch_that_is_not_taken_is_dead(run):
    def count(n):
        return wb.while_loop(lambda n: n < 5, lambda n: n + 1, n, lowered=True)[0]

    b = wb.Builder()
    graph = b.graph(y=wb.cond(b.placeholder("p", "bool", ()), count, lambda n: -n, b.constant(2), lowered=True))
    assert [run(graph, "y", {"p": p}) for p in (True, False)] == [5, -2]


def test_a_dead_tensor_or_one_inside_a_loop_cannot_be_fetched(run):
    b = wb.Builder()
    op.Neg(op.Switch(1.0, b.placeholder("p", "bool", ()))[1], name="taken")
    assert run(b.graph(), "taken", {"p": True}) == -1
    with pytest.raises(wb.ExecutionError, match="not taken"):
        run(b.graph(), "taken", {"p": False})
    with pytest.raises(wb.WorkbenchError, match="inside the loop"):
        run(collatz(lowered=True), "while/merge", {"n": 3})


@pytest.mark.parametrize("lowered", [False, True])
def test_a_failure_names_the_node_the_iteration_and_the_input_shapes(run, lowered):
    def step(i, x):
        return i + 1, x + op.GatherV2(x, i, 0, name="pick")

    b = wb.Builder()
    graph = b.graph(y=wb.while_loop(lambda i, x: i < 9, step, 0, b.placeholder("x"), name="loop", lowered=lowered)[1])
    with pytest.raises(wb.ExecutionError, match=r"(?s)pick' failed.*float32\[3, 2\].*iteration 3") as caught:
        run(graph, "y", {"x": np.ones((3, 2))})
    assert "/".join([*caught.value.stack, caught.value.node]) in ("loop/pick", "loop/body/pick")


def test_recursion_runs_and_runaway_recursion_is_an_error(run):
    @wb.function(returns="int64")
    def factorial(n):
        return wb.cond(op.Equal(n, 0), lambda n: n + 1, recurse, n)

    def recurse(n):
        return n * factorial(n - 1)

    b = wb.Builder()
    graph = b.graph(y=factorial(b.placeholder("n", "int64", ())))
    assert run(graph, "y", {"n": 20}) == 2432902008176640000
    with pytest.raises(wb.ExecutionError, match="recursion"):
        run(graph, "y", {"n": -1})


def test_a_node_that_waits_for_a_write_sees_it(run):
    with wb.Builder() as b:
        v = op.VariableV2(shape=(), dtype="float32")
        first = op.Assign(v, 1.0)
        read = op.Identity(first)
        op.Neg(read, name="y", after=op.AssignAdd(first, read))
    assert run(b.graph(), "y") == -2


def test_a_list_is_a_value(run):
    with wb.Builder() as b:
        empty = op.TensorListReserve([1], 2, element_dtype="float32")
        first = op.TensorListSetItem(empty, 0, [1.0])
        lists = [empty, first, op.TensorListSetItem(first, 1, [2.0]), op.TensorListSetItem(first, 1, [3.0])]
        graph = b.graph(y=op.Pack([op.TensorListStack(items, [1], element_dtype="float32")[:, 0] for items in lists]))
    assert run(graph, "y").tolist() == [[0, 0], [1, 0], [1, 2], [1, 3]]


def test_mismatched_dtypes_are_refused_not_promoted(run):
    b = wb.Builder()
    graph = b.graph(y=op.AddV2(b.placeholder("x"), b.constant(1.0, name="one"), name="sum"))
    wrong = wb.Builder().constant(1, name="one").builder.nodes["one"]
    with pytest.raises(wb.WorkbenchError, match="takes float32, but 'one:0' is int32"):
        run(graph.with_nodes({**graph.nodes, "one": wrong}.values()), "y", {"x": 1.0})


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_values_are_freed_after_their_last_use(executor):
    seen, alive = [], []

    @wb.register_op("Watched", stateful=True)
    def watched(x):
        result = x + 1
        alive.append(sum(reference() is not None for reference in seen))
        seen.append(weakref.ref(result))
        return result

    b = wb.Builder()
    y = b.placeholder("x")
    for _ in range(10):
        y = op.Watched(y)
    gc.collect()
    wb.Session(b.graph(y=y), executor=executor).run("y", {"x": np.zeros(10_000, np.float32)})
    assert max(alive) == 1


def test_a_buffer_is_reused_only_when_nothing_else_sees_it():
    b = wb.Builder()
    fresh = op.Exp(b.placeholder("x", shape=(4,)))
    graph = b.graph(view=op.Reshape(fresh, [2, 2]), y=op.Tanh(op.Relu(fresh - 2.0)))
    view, y = wb.Session(graph).run(["view", "y"], {"x": np.zeros(4, np.float32)})
    assert (view.tolist(), y.tolist()) == ([[1, 1], [1, 1]], [0] * 4)


def test_a_long_chain_needs_no_recursion(run):
    b = wb.Builder()
    y = b.placeholder("x", "int32", ())
    for _ in range(1500):
        y = op.Invert(y) - 1
    assert run(b.graph(y=y), "y", {"x": 7}) == 7


@pytest.mark.parametrize("live", [3, 4000])
def test_a_merge_may_have_thousands_of_inputs(live):
    b = wb.Builder()
    dead, taken = op.Switch(b.placeholder("x"), b.placeholder("p", "bool", ()))
    value, index = op.Merge([dead] * live + [taken] + [dead] * 100)
    session = wb.Session(b.graph(y=value, index=index), optimize=False)
    assert session.run(["y", "index"], {"x": 2.0, "p": True}) == [2, live]
