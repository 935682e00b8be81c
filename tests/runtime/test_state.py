"""Whose state is whose: a function's, a variable's, a plan's and the caller's."""

import gc
import weakref

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.runtime import session as sessions

DRAWS = [0.055544138, 0.8388307]  # TensorFlow's first two for the seeds 1 and 1


@pytest.fixture
def b():
    with wb.Builder() as builder:
        yield builder


@pytest.fixture(params=["as written", "optimized", "dataflow", "traced", "rewritten"])
def run(request):
    def run(graph, fetches):
        graph = wb.optimize(graph).graph if request.param == "rewritten" else graph
        session = wb.Session(
            graph, request.param != "as written", "dataflow" if request.param == "dataflow" else "compiled"
        )
        return session.trace(fetches).outputs if request.param == "traced" else session.run(fetches)

    return run


def draw(_):
    return op.RandomUniform([1], dtype="float32", seed=1, seed2=1)[0]


def test_two_functions_have_a_stream_each(b, run):
    first = wb.function(draw)(0.0)
    graph = b.graph(y=first, z=wb.function(lambda x: draw(x))(first))
    assert run(graph, ["y", "z"]) == pytest.approx([DRAWS[0], DRAWS[0]])


def test_two_calls_of_one_function_share_its_stream(b, run):
    function = wb.function(draw)
    first = function(0.0)
    assert run(b.graph(y=first, z=function(first)), ["y", "z"]) == pytest.approx(DRAWS)


def test_two_calls_inside_a_function_do_not_since_tensorflow_inlines_them(b, run):
    function = wb.function(draw)

    def twice(x):
        first = function(x)
        return first, function(first)

    y, z = wb.function(twice)(0.0)
    assert run(b.graph(y=y, z=z), ["y", "z"]) == pytest.approx([DRAWS[0], DRAWS[0]])


def test_a_trace_goes_on_where_a_run_left_the_stream(b):
    session = wb.Session(b.graph(y=wb.function(draw)(0.0)))
    assert [session.run("y"), session.trace("y").outputs] == pytest.approx(DRAWS)


def test_a_function_with_a_stream_that_is_called_once_is_inlined(b):
    assert not wb.optimize(b.graph(y=wb.function(draw)(0.0))).graph.functions


def test_a_function_whose_branch_has_a_stream_is_not_copied(b):
    function = wb.function(lambda x: wb.cond(x < 1.0, draw, op.Neg, x), name="shared")
    assert "shared" in wb.optimize(b.graph(y=function(function(b.placeholder("x"))))).graph.functions


def test_what_followed_a_seeded_draw_still_does(b):
    assert "RandomUniform" in [node.op for node in wb.optimize(b.graph(y=op.Rank(draw(0.0)))).graph.nodes.values()]


def test_an_instantiation_has_its_state_until_it_is_released(b):
    runtime = wb.FunctionRuntime(b.graph(y=wb.function(draw)(0.0)))
    for _ in range(2):
        handle = runtime.instantiate("draw")
        assert [runtime.run(handle, [0.0])[0] for _ in DRAWS] == pytest.approx(DRAWS)
        runtime.release(handle)
    assert not runtime.resources.items()


@pytest.mark.parametrize(("by_name", "expected"), [(False, [0, 0, 1]), (True, [0, 1, 2])])
def test_a_table_without_a_shared_name(b, run, by_name, expected):
    def grow(_):
        table = op.MutableHashTableV2(key_dtype="int64", value_dtype="int64", use_node_name_sharing=by_name)
        size = op.LookupTableSizeV2(table)
        op.LookupTableInsertV2(table, size, size)
        return size

    one, other = wb.function(grow), wb.function(lambda x: grow(x))
    first = one(np.int64(0))
    second = other(first)
    assert run(b.graph(a=first, b=second, c=one(second)), ["a", "b", "c"]) == expected


def with_attrs(graph, name, **attrs):
    node = graph.nodes[name]
    return graph.with_nodes({**graph.nodes, name: node._replace(attrs={**node.attrs, **attrs})}.values())


CALLERS = {
    "call": lambda x: wb.function(op.Neg, name="f")(x, name="caller"),
    "if": lambda x: wb.cond(True, op.Neg, op.Abs, x, name="caller"),
    "while": lambda x: wb.while_loop(lambda x: x < 0.0, op.Neg, x, name="caller")[0],
}


@pytest.mark.parametrize("kind", CALLERS)
def test_a_call_names_the_type_that_it_passes_and_the_one_expected(b, run, kind):
    whole = b.constant(1, name="whole")
    CALLERS[kind](b.constant(1.0))
    caller, types = b.nodes["caller"], (whole.dtype,)
    b.nodes["caller"] = caller._replace(inputs=(*caller.inputs[:-1], whole.name))
    graph = with_attrs(b.graph(), "caller", **({"T": types} if kind == "while" else {"Tin": types}))
    with pytest.raises(ValueError, match=r"'caller' cannot run: it passes int32 .* which takes float32"):
        run(graph, "caller")
    assert "passes int32" in str(wb.infer_shapes(graph).errors[0])
    assert wb.evaluate_constant(graph, "caller").value is None


@pytest.mark.parametrize("kind", ["call", "if"])
def test_a_call_names_the_type_that_it_expects_back(b, run, kind):
    CALLERS[kind](b.constant(1.0))
    with pytest.raises(ValueError, match=r"it expects int32 for the result 0 of .* which is float32"):
        run(with_attrs(b.graph(), "caller", Tout=(b.constant(1).dtype,)), "caller")


def test_a_resource_cannot_be_a_constant_argument(b):
    wb.function(lambda v: op.ReadVariableOp(v, dtype="int32"), name="f")(
        op.VarHandleOp(dtype="int32", shape=(), name="v")
    )
    session = wb.Session(b.graph())
    with pytest.raises(ValueError, match="is a resource, which no constant can hold"):
        session.runtime.instantiate("f", constants={"v": session.run("v")})


@pytest.mark.parametrize("optimize", [False, True])
def test_a_resource_variable_may_be_given_another_shape(b, optimize):
    v = op.VarHandleOp(dtype="float32", shape=(2,))
    put = op.AssignVariableOp(v, b.placeholder("x", shape=(None,)))
    sizes = [op.Size(op.ReadVariableOp(v, dtype="float32", after=after)) for after in ([put], [])]
    session = wb.Session(b.graph(now=sizes[0], later=sizes[1]), optimize)
    later = session.callable("later")
    for count in (2, 5):
        assert [session.run("now", {"x": np.ones(count)}), later()] == [count, count]


def test_a_callable_and_a_stepper_keep_nothing_of_the_callers(b):
    x = b.placeholder("x")
    session, fetches, feed = wb.Session(b.graph(double=x * 2.0)), {"y": "double"}, np.float32([3])
    call, stepper = session.callable(fetches, ["x"]), session.stepper(fetches, {"x": feed})
    fetches.clear()
    feed[0] = 100
    stepper.run()
    assert call(3.0) == stepper.outputs == {"y": 6}


def test_options_are_as_they_were_given(b):
    passes, metadata, overlay = ["fold"], {"threshold": 1}, {}
    options = wb.Session(b.graph(), passes, metadata=metadata, overlay=overlay).runtime.options
    passes.clear()
    metadata.clear()
    overlay["f"] = None
    assert (options.optimize, options.metadata, options.overlay) == (["fold"], {"threshold": 1}, {})


def test_a_list_keeps_no_feed_in_a_variable_or_as_a_result(b):
    rows = op.TensorListFromTensor(b.placeholder("x"), -1)
    v = op.VarHandleOp(dtype="variant", shape=())
    op.AssignVariableOp(v, rows, name="put")
    y = op.TensorListStack(op.ReadVariableOp(v, dtype="variant"), -1, element_dtype="float32")
    session, feed = wb.Session(b.graph(rows=rows, y=y)), np.ones((2, 2), np.float32)
    fetched = session.run("rows", {"x": feed}, "put")
    feed[:] = 0
    assert session.run("y").sum() == np.sum(fetched.items()) == 4


def test_a_failed_trace_keeps_the_inputs_as_they_were(b):
    feed = np.float32([np.nan])
    with pytest.raises(wb.ExecutionError) as caught:
        wb.Session(b.graph(y=op.CheckNumerics(b.placeholder("x"), message=""))).trace("y", {"x": feed})
    feed[0] = 0
    assert np.isnan(caught.value.trace.events[-1].inputs[0].value)


def test_neither_freezing_nor_loading_keeps_the_callers_memory(b, tmp_path):
    graph = b.graph(y=op.ReadVariableOp(op.VarHandleOp(dtype="float32", shape=(2000,), name="v"), dtype="float32"))
    value = np.ones(2000, np.float32)
    frozen = wb.freeze(graph, values={"v": np.broadcast_to(value, 2000)})
    value[:] = 0
    assert wb.Session(frozen).run("y").all()
    wb.save(b.graph(y=b.constant(np.arange(1, 2001, dtype="f"))), tmp_path / "weights.pb")
    data = bytearray((tmp_path / "weights.pb").read_bytes())
    loaded = wb.load(data)
    data[:] = bytes(len(data))
    assert wb.Session(loaded).run("y").all()


def layers(b, count, *, chained):
    x = y = b.placeholder("x", shape=(None, 64))
    for index in range(count):
        weights = np.random.default_rng(index).random((64, 64), np.float32)
        y = op.Relu(((y if chained else x) @ weights) * np.full(64, 0.01, "f"), name=f"layer{index}")
    return b.graph()


def test_plans_share_their_folded_weights(b):
    session = wb.Session(layers(b, 4, chained=True))
    plans = [session.plan(f"layer{index}", ["x"], ()) for index in range(4)]
    values = [node.attrs["value"] for plan in plans for node in plan.graph.nodes.values() if node.op == "Const"]
    assert (len(values), len({id(value) for value in values})) == (10, 4)
    feeds = {"x": np.ones((1, 64))}
    np.testing.assert_allclose(session.run("layer3", feeds), session.trace("layer3", feeds).outputs, rtol=1e-5)


def test_the_plans_are_bounded_in_bytes(b, monkeypatch):
    monkeypatch.setattr(sessions, "PLAN_BUDGET", 2 * 64 * 64 * 4)
    session = wb.Session(layers(b, 6, chained=False))
    weights = [weakref.ref(session.plan(f"layer{index}", ["x"], ()).weights[0]) for index in range(6)]
    gc.collect()
    assert [weight() is not None for weight in weights] == [False] * 3 + [True] * 3
