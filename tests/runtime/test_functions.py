import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.execution import Rendezvous, Runner, register_executor
from workbench.execution.dataflow import DataflowExecutor

TEMPLATES = b"""
versions { producer: 1000 }
library {
  function {
    signature {
      name: "Total" input_arg { name: "xs" type_attr: "T" number_attr: "N" } output_arg { name: "y" type_attr: "T" }
      attr { name: "T" type: "type" } attr { name: "N" type: "int" }
    }
    node_def { name: "sum" op: "AddN" input: "xs"
               attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { placeholder: "N" } } }
    ret { key: "y" value: "sum:sum:0" }
  }
  function {
    signature {
      name: "Echo" input_arg { name: "xs" type_list_attr: "Ts" } output_arg { name: "ys" type_list_attr: "Ts" }
      attr { name: "Ts" type: "list(type)" }
    }
    node_def { name: "echo" op: "IdentityN" input: "xs" attr { key: "T" value { placeholder: "Ts" } } }
    ret { key: "ys" value: "echo:output" }
  }
}
"""


@wb.function
def square(x):
    return x * x


@wb.function
def outer(x):
    return square(x) + 1.0


@wb.function
def tiles(x, rows, unused):
    op.Exp(x, name="idle")
    op.RandomUniform([1], dtype="float32", name="draw")
    return op.Reshape(x, [rows * 2, -1]) * op.Size(x).astype("float32")


@pytest.fixture
def graph():
    b = wb.Builder()
    x = b.placeholder("x")
    return b.graph(y=outer(x), z=tiles(x, 1, 0.0))


def ops(graph):
    return [node.op for node in graph.nodes.values()]


def test_type_and_list_attributes_are_substituted():
    runtime = wb.FunctionRuntime(wb.load(TEMPLATES))
    total = runtime.instantiate("Total", {"T": "int32", "N": 3})
    assert ops(runtime.instantiation(total).stages["defined"]) == ["_Arg", "_Arg", "_Arg", "AddN", "_Retval"]
    assert runtime.run(total, [1, 2, 3]) == [6]
    assert runtime.run(runtime.instantiate("Echo", {"Ts": ["bool", "string"]}), [True, b"a"]) == [True, b"a"]
    with pytest.raises(ValueError, match="needs a value for its attribute N"):
        runtime.instantiate("Total", {"T": "int32"})
    with pytest.raises(KeyError, match="did you mean 'Total'"):
        runtime.instantiate("Totl")


def test_equal_requests_share_a_counted_handle():
    runtime = wb.FunctionRuntime(wb.load(TEMPLATES))
    first, second = (
        runtime.instantiate("Total", attrs) for attrs in ({"T": "float32", "N": 1}, {"N": 1, "T": np.float32})
    )
    assert first == second == runtime.instantiate("Total", {"T": "float32", "N": 1}, wb.RuntimeOptions())
    assert first != runtime.instantiate("Total", {"T": "float32", "N": 1}, wb.RuntimeOptions(executor="dataflow"))
    assert (runtime.instantiation(first).hits, runtime.instantiation(first).references) == (2, 3)
    for _ in range(3):
        assert runtime.run(first, [1.0]) == [1]
        runtime.release(first)
    with pytest.raises(KeyError, match="released"):
        runtime.run(first, [1.0])


def test_a_callee_is_released_with_its_caller(graph):
    runtime = wb.FunctionRuntime(graph, options=wb.RuntimeOptions(optimize=False))
    handle = runtime.instantiate("outer")
    assert runtime.run(handle, [3.0]) == [10]
    assert [item.function.name for item in runtime.instantiations().values()] == ["outer", "square"]
    runtime.release(handle)
    assert not runtime.instantiations()


def test_the_executor_is_made_on_the_first_run_from_the_pruned_and_optimized_body(graph):
    runtime = wb.FunctionRuntime(graph)
    item = runtime.instantiation(handle := runtime.instantiate("tiles"))
    assert list(item.stages) == ["defined", "pruned", "optimized", "placed"]
    assert item.stages["defined"].nodes.keys() - item.stages["pruned"].nodes.keys() == {"idle"}
    assert {"unused", "draw"} <= item.stages["optimized"].nodes.keys()
    assert item.executor is None
    runtime.run(handle, [np.ones(4), 1, 0.0])
    assert item.executor is not None


def test_a_call_frame_names_actual_and_expected(graph):
    runtime = wb.FunctionRuntime(graph)
    with pytest.raises(ValueError, match="'square' takes 1 argument, but was given 2"):
        runtime.run(runtime.instantiate("square"), [1.0, 2.0])
    with pytest.raises(ValueError, match="argument 'x' of 'square' takes float32, but was given int32"):
        runtime.run(runtime.instantiate("square"), [np.int32(1)])


def test_constant_arguments_fold_through_the_body(graph):
    runtime = wb.FunctionRuntime(graph)
    assert runtime.required_constants("tiles") == ["rows"]
    assert runtime.required_constants("tiles", input_shapes={"x": ("n",), "rows": ()}) == ["rows"]
    assert runtime.required_constants("outer") == []
    item = runtime.instantiation(handle := runtime.instantiate("tiles", constants={"rows": 2}))
    assert item.argument_kinds == {"x": "runtime", "rows": "constant", "unused": "runtime"}
    assert "Pack" in ops(item.stages["pruned"])
    assert "Pack" not in ops(item.stages["optimized"])
    assert runtime.run(handle, [np.ones(8), 0.0])[0].shape == (4, 2)
    assert handle != runtime.instantiate("tiles", constants={"rows": 1})


def test_a_resource_is_an_argument_of_its_own_kind():
    @wb.function
    def bump(v):
        return op.ReadVariableOp(v, dtype="int32", after=op.AssignAddVariableOp(v, 1))

    with wb.Builder() as b:
        v = op.VarHandleOp(dtype="int32", shape=(), name="v")
        op.AssignVariableOp(v, 5, name="init")
        bump(v)
    session = wb.Session(b.graph())
    handle = session.runtime.instantiate("bump")
    assert session.runtime.instantiation(handle).argument_kinds == {"v": "resource"}
    assert session.runtime.run(handle, [session.run("v", targets="init")]) == [6]


def test_the_parent_routes_a_handle_to_its_owner(graph):
    process = wb.ProcessRuntime(graph, [wb.Device(), simulated := wb.Device.simulated()])
    handle = process.runtime(simulated).instantiate("square")
    assert process.owner(handle).device == simulated
    assert process.run(handle, [3.0]) == process.runtime(wb.Device()).run(handle, [3.0]) == [9]
    analysing = process.runtime(None).instantiate("square")
    assert list(process.runtime(None).instantiation(analysing).stages) == ["defined", "pruned", "optimized"]
    with pytest.raises(ValueError, match="no device"):
        process.run(analysing, [3.0])


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_an_edge_between_memories_goes_over_the_rendezvous(graph, executor):
    sent = []

    class Listening(Rendezvous):
        def send(self, key, value):
            sent.append(value)
            super().send(key, value)

    options = wb.RuntimeOptions(executor=executor, rendezvous=Listening)
    b = wb.Builder()
    library = b.graph(y=wb.function(lambda x, n: op.Reshape(x, op.Abs(n)), name="f")(b.placeholder("x"), np.int64([1])))
    for device, transfers in ((wb.Device(), []), (wb.Device.simulated(), ["_Send", "_HostRecv"])):
        runtime = wb.FunctionRuntime(library, device, options)
        handle = runtime.instantiate("f")
        assert [
            name for name in ops(runtime.instantiation(handle).stages["placed"]) if name[-4:] in ("Send", "Recv")
        ] == transfers
        assert runtime.run(handle, [np.ones(4), [2, -2]])[0].shape == (2, 2)
    assert [value.tolist() for value in sent] == [[2, 2]]


def test_an_overlay_shadows_the_library_also_for_nested_calls(graph):
    overlay = {"square": wb.function(lambda x: -x, name="square").define("float32")}
    runtime = wb.FunctionRuntime(graph)
    assert runtime.run(runtime.instantiate("outer", options=wb.RuntimeOptions(overlay=overlay)), [3.0]) == [-2]
    assert runtime.run(runtime.instantiate("outer"), [3.0]) == [10]
    assert wb.Session(graph, overlay=overlay).run("y", {"x": 3.0}) == -2


def test_a_kernel_creator_comes_first_and_may_call_back_into_the_runtime(graph):
    def create_kernel(node):
        if node.op != "AddV2":
            return None
        (nine,) = runtime.run(runtime.instantiate("square"), [3.0])  # creates another executor meanwhile
        return lambda x, y: x + nine

    runtime = wb.FunctionRuntime(graph, options=wb.RuntimeOptions(create_kernel=create_kernel))
    assert runtime.run(runtime.instantiate("outer"), [2.0]) == [13]


def test_a_kernel_from_the_creator_is_also_used_for_constant_inputs():
    b = wb.Builder()
    graph = b.graph(y=op.Neg(b.constant(2.0)) + b.placeholder("x"))
    assert (
        wb.Session(graph, create_kernel=lambda node: np.square if node.op == "Neg" else None).run("y", {"x": 0.0}) == 4
    )


def test_of_two_threads_that_race_the_first_executor_is_kept(graph):
    both_creating, first_done, made = threading.Barrier(2, timeout=30), threading.Event(), []

    def create_kernel(node):
        if node.op != "Mul":
            return None
        place = both_creating.wait()  # this could not pass if a lock were held
        if place:
            assert first_done.wait(30)
        made.append(place)
        return lambda x, y: x * 0 + place

    def call(_):
        result = runtime.run(handle, [1.0])
        first_done.set()
        return result

    runtime = wb.FunctionRuntime(graph, options=wb.RuntimeOptions(create_kernel=create_kernel))
    handle = runtime.instantiate("square")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, range(2))) == [[0], [0]]
    assert made == [0, 1]


def test_executors_are_made_by_their_registered_name(graph):
    made = []
    register_executor("noting", lambda program: made.append(program) or DataflowExecutor(program))
    runtime = wb.FunctionRuntime(graph, options=wb.RuntimeOptions(executor="noting"))
    assert runtime.run(runtime.instantiate("square"), [2.0]) == [4]
    assert len(made) == 1
    with pytest.raises(KeyError, match="no executor 'turbo'"):
        wb.RuntimeOptions(executor="turbo")


def test_optimizer_options_choose_the_passes(graph):
    runtime = wb.FunctionRuntime(graph)
    for optimize, inlined in ((True, True), (False, False), (["fold"], False), (["inline"], True)):
        item = runtime.instantiation(runtime.instantiate("outer", options=wb.RuntimeOptions(optimize=optimize)))
        assert ("Mul" in ops(item.stages["optimized"])) == inlined


def test_kernels_see_the_metadata_and_the_graph_version():
    @wb.register_op("AddOffset")
    def add_offset(x, *, context):
        return x + context.metadata["offset"]

    b = wb.Builder()
    graph = b.graph(y=op.AddOffset(b.placeholder("x", shape=())))
    assert wb.Session(graph, metadata={"offset": 2}).run("y", {"x": 1.0}) == 3
    old = wb.Session(graph, metadata={"offset": 2}, graph_version=20)  # then a scalar's shape meant "any"
    assert old.run("y", {"x": [1.0, 2.0]}).tolist() == [3, 4]


class NotingPool(wb.ThreadPool):
    def __init__(self):
        super().__init__(1)
        self.seen = []

    def schedule(self, work):
        self.seen.append("plain")
        super().schedule(work)

    def schedule_with_cost(self, work, cost):
        self.seen.append(cost)
        super().schedule_with_cost(work, cost)


def test_work_goes_to_the_devices_pool_then_the_default_then_the_caller(graph):
    own, default, threads = NotingPool(), NotingPool(), []
    assert wb.FunctionRuntime(graph, wb.Device(pool=own), default_pool=default).runner.pool is own
    assert wb.FunctionRuntime(graph, default_pool=default).runner.pool is default
    runner = wb.FunctionRuntime(graph, default_pool=None).runner
    runner.run(lambda: threads.append(threading.current_thread()))
    runner.run_with_cost(lambda: threads.append(threading.current_thread()), 10**9)
    assert threads == [threading.current_thread()] * 2


def test_a_cost_below_one_schedules_plainly():
    runner = Runner(pool := NotingPool())
    for cost in (0, 5, 10**9):
        runner.run_with_cost(lambda: None, cost)
    assert pool.seen == ["plain", 5, 10**9, "plain"]


def test_cheap_nodes_stay_inline_and_heavy_ones_go_to_the_pool():
    b = wb.Builder()
    x = b.placeholder("x")
    session = wb.Session(b.graph(y=op.Exp(x, name="first") + op.Sin(x)), executor="dataflow")
    for size, inline in ((10, True), (10**6, False)):
        events = {event.node: event for event in session.trace("y", {"x": np.ones(size, np.float32)}).events}
        assert (events["first"].thread == threading.current_thread().name) == inline
