import _thread
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from workbench import op


@pytest.fixture
def session():
    b = wb.Builder()
    x, k = b.placeholder("x", shape=(None, 2)), b.placeholder("k", "int32", ())
    return wb.Session(b.graph(y=x * k.astype("float32"), same=x, constant=b.constant([1.0, 2.0])))


def counter():
    with wb.Builder() as b:
        v = op.VarHandleOp(dtype="int32", shape=(), name="v")
        op.AssignVariableOp(v, b.placeholder("start", "int32", ()), name="init")
        op.ReadVariableOp(v, dtype="int32", name="next", after=op.AssignAddVariableOp(v, 1))
    return b.graph()


def test_results_have_the_structure_of_the_fetches_and_plans_are_reused(session):
    feeds = {"x": [[1, 2]], "k": np.int64(2)}
    assert session.run("y", feeds).dtype == np.float32
    assert session.run({"a": "y:0"}, feeds)["a"].tolist() == [[2, 4]]
    assert type(session.run(("y",), feeds)) is tuple
    assert session.plan("y", feeds, ()) is session.plan(["y"], feeds, ())


def test_results_are_the_callers_own(session):
    x = np.ones((1, 2), np.float32)
    results = session.run(["same", "constant", "y", "y"], {"x": x, "k": 1})
    for result in results:
        result += 5
    assert (x.tolist(), session.run("constant").tolist(), results[2].tolist()) == ([[1, 1]], [1, 2], [[6, 6]])


@pytest.mark.parametrize(
    ("feeds", "words"),
    [
        ({"x": np.ones((1, 2), np.int32), "k": 1}, r"'x' takes float32\[\?, 2\], but was given int32"),
        ({"x": np.ones((1, 3)), "k": 1}, r"'x' takes float32\[\?, 2\], but was given the shape \[1, 3\]"),
        ({"x": [[1, 2]], "k": 1.5}, "'k' takes int32.*float64"),
        ({"x": [[1, 2]], "k": 2**40}, "does not fit"),
        ({"x": [[1, 2], [3]], "k": 1}, "different lengths"),
        ({"x": None, "k": 1}, "NoneType"),
        ({"x": [[1, 2]]}, r"needs a feed for 'k', which takes int32\[\]"),
        ({"xx": [[1, 2]], "k": 1}, "did you mean 'x'"),
        ([[1, 2]], "feeds must map names"),
    ],
)
def test_a_bad_feed_is_explained(session, feeds, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        session.run("y", feeds)


def test_strings_are_object_arrays_of_bytes():
    b = wb.Builder()
    y = wb.Session(b.graph(y=op.StringJoin([b.placeholder("s", "string"), "!"]))).run("y", {"s": "é"})
    assert (y.dtype, y.item()) == (object, "é!".encode())


def test_all_missing_kernels_are_reported_before_anything_runs():
    ran = []

    @wb.register_op("Witness", stateful=True)
    def witness(x):
        ran.append(x)
        return x

    b = wb.Builder()
    x = op.Witness(b.placeholder("x", "string"))
    inside = wb.while_loop(lambda x: False, lambda x: op.EncodeBase64(op.DecodeCompressed(x)), x)[0]
    with pytest.raises(wb.UnsupportedOpError, match="register_op") as caught:
        wb.Session(b.graph(y=op.DecodeJSONExample(inside)), optimize=False).run("y", {"x": b""})
    assert {"DecodeCompressed", "DecodeJSONExample"} <= set(caught.value.ops)
    assert not ran


def test_a_custom_op_has_a_kernel_a_rule_and_attributes():
    @wb.register_op("Repeat", shape=lambda x, *, times: (x.dims[0] * times,))
    def repeat(x, *, times=2):
        return np.repeat(x, times)

    b = wb.Builder()
    graph = b.graph(y=op.Repeat(b.placeholder("x", shape=(None,)), times=3))
    assert str(wb.infer_shapes(graph, {"x": ("n",)})["y"]) == "float32[3*n]"
    assert wb.Session(graph).run("y", {"x": [1.0]}).tolist() == [1, 1, 1]


def test_a_custom_kernel_cannot_write_to_a_feed():
    @wb.register_op("Vandal")
    def vandal(x):
        x += 1
        return x

    b = wb.Builder()
    with pytest.raises(wb.ExecutionError, match="read-only"):
        wb.Session(b.graph(y=op.Vandal(b.placeholder("x")))).run("y", {"x": np.ones(2, np.float32)})


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_one_session_runs_from_several_threads(executor):
    digits, images = wb.Session(wb.example(), executor=executor), wb.example_feeds()["image"]
    counting = wb.Session(counter(), executor=executor)
    counting.run([], {"start": 0}, "init")

    def work(index):
        counting.run("next")
        return digits.run("probabilities", {"image": images[: index % 10 + 1]})[-1]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(200)))
    np.testing.assert_allclose(results, np.tile(digits.run("probabilities", {"image": images}), (20, 1)), atol=1e-5)
    assert counting.variables()["v"] == 200


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
@pytest.mark.parametrize("lowered", [False, True])
def test_ctrl_c_stops_a_run_and_the_session_goes_on(executor, lowered, interruptible):
    b = wb.Builder()
    loop = wb.while_loop(
        lambda i, by: i < 5, lambda i, by: (i + by, by), 0, b.placeholder("by", "int32", ()), lowered=lowered
    )
    call = wb.Session(b.graph(y=loop[0]), executor=executor).callable("y", ["by"])
    assert call(1) == 5
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        call(0)
    assert call(2) == 6


def test_a_callable_pickles_with_its_state():
    session = wb.Session(counter())
    session.run([], {"start": 10}, "init")
    call = session.callable("next")
    copy = pickle.loads(pickle.dumps(call))
    assert [call(), call(), copy()] == [11, 12, 11]
    with pytest.raises(ValueError, match="takes 0 arguments, but was given 1"):
        call(1)


def test_a_callable_runs_on_dask_worker_processes():
    from dask.distributed import Client

    call, images = wb.Session(wb.example()).callable("probabilities", ["image"]), wb.example_feeds()["image"]
    with Client(n_workers=2, threads_per_worker=1, processes=True, dashboard_address=None, host="127.0.0.1") as client:
        results = client.gather(client.map(call, np.split(images, 5)))
    np.testing.assert_allclose(np.concatenate(results), call(images), atol=1e-6)
