"""Kernels that share their work among threads give what one thread gives, and leave the process as it was."""

import contextlib
import itertools
import linecache
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import onnx
import pytest
import threadpoolctl

import workbench as wb
from tests.dialects.onnx.oracle import one_node, runtime
from workbench import op
from workbench.execution import kernel_pools
from workbench.execution.kernel_pools import RunPool
from workbench.families import products
from workbench.kernels import threads
from workbench.kernels.products.matrices import product

RANDOM = np.random.default_rng(0)


@pytest.fixture
def eager(monkeypatch):
    """Makes even small work worth sharing, and cuts it small."""
    limits = {
        "kernels.threads._WORTH_A_THREAD": 10,
        "kernels.threads._HEAD_START": 5,
        "kernels.products.matrices._SMALL": 1,
        "kernels.windows.convolution._PATCH_ELEMENTS": 200,
        "kernels.windows.convolution._STRIDED_ROW_ELEMENTS": 200,
        "kernels.windows.convolution._FEWEST_ROWS": 7,
        "kernels.windows.planes._PATCH_ELEMENTS": 200,
        "kernels.windows.planes._DEPTHWISE_ELEMENTS": 200,
        "kernels.windows.planes._FEWEST_COLUMNS": 7,
        "kernels.windows.planes._MANY_FILTERS": 5,
        "kernels.windows.planes._SMALL_INPUT": 1,
        "kernels.products.matrices._BLOCK": 50,
        "kernels.products.matrices._MANY_ROWS": 3,
        "kernels.quantized.pairs._WORTH_A_TABLE": 20,
        "kernels.quantized.pairs._BLOCK": 50,
        "execution.chains._BLOCK": 50,
        "execution.chains._FEWEST_ELEMENTS": 1,
        "kernels.threads._LARGE_RESULT": 0,
    }
    for name, value in limits.items():
        monkeypatch.setattr(f"workbench.{name}", value)


@contextmanager
def kernel_pool_of(pool):
    with RunPool(pool) as kernel_pool:
        kernel_pool.engage()
        yield


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def on_threads(graph, count, fetch="y", **feeds):
    return wb.Session(graph, device=wb.Device(pool=wb.ThreadPool(count))).run(fetch, feeds)


def built(compute, shape):
    b = wb.Builder()
    return b.graph(y=compute(b.placeholder("x", shape=shape)))


@pytest.mark.parametrize("seed", range(20))
def test_blocks_cover_an_array_once(eager, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 9, random.integers(1, 5)).tolist())
    visits = np.zeros(shape, int)
    with kernel_pool_of(wb.ThreadPool(int(random.integers(1, 6)))):
        for index in threads.blocks(shape, 10**6, int(random.integers(1, 100))):
            visits[index] += 1
    assert (visits == 1).all()


@pytest.mark.parametrize(
    ("left", "right"),
    [((40, 9), (9, 5)), ((3, 9), (9, 70)), ((6, 4, 9), (9, 5)), ((7, 1, 4, 9), (3, 9, 5)), ((1, 4, 9), (1, 9, 40))],
)
def test_products(eager, left, right):
    a, b = normal(*left), normal(*right)
    with kernel_pool_of(wb.ThreadPool(3)):
        np.testing.assert_allclose(product(a, b), a @ b, 1e-5, 1e-5)


WINDOW = {"strides": [1, 1, 1, 1], "padding": "SAME"}
STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}
BIAS = normal(6)


def swish(x):
    biased = op.BiasAdd(x, BIAS)
    return biased * op.Sigmoid(biased)


LAYERS = {
    "convolution": lambda x: op.Conv2D(x, normal(3, 3, 6, 4), **WINDOW),
    "many filters": lambda x: op.Conv2D(x, normal(3, 3, 6, 300), **STRIDED),
    "groups": lambda x: op.Conv2D(x, normal(3, 2, 3, 4), **STRIDED),
    "depthwise": lambda x: op.DepthwiseConv2dNative(x, normal(3, 3, 6, 1), **WINDOW),
    "strided depthwise": lambda x: op.DepthwiseConv2dNative(x, normal(3, 3, 6, 2), **STRIDED),
    "wide depthwise": lambda x: op.DepthwiseConv2dNative(x, normal(3, 3, 6, 100), **WINDOW),
    "a wide border": lambda x: op.Conv2D(
        x, normal(2, 2, 6, 4), strides=[1, 3, 1, 1], padding="EXPLICIT", explicit_paddings=[0, 0, 9, 12, 1, 0, 0, 0]
    ),
    "a residual block": lambda x: op.Relu(swish(op.Conv2D(op.Tanh(x), normal(3, 3, 6, 6), **WINDOW)) + x),
    "a pointwise layer": lambda x: op.Relu6(op.BiasAdd(op.Conv2D(x, normal(1, 1, 6, 6), **WINDOW), BIAS)),
    "a depthwise layer": lambda x: swish(op.DepthwiseConv2dNative(x, normal(3, 3, 6, 1), **STRIDED)),
    "a product that is used again": lambda x: (lambda y: op.Relu(y) + op.Cumsum(y, 1))(LAYERS["convolution"](x)),
    "pools": lambda x: op.MaxPool(op.AvgPool(x, ksize=[1, 3, 3, 1], **WINDOW), ksize=[1, 3, 2, 1], **STRIDED),
    "a chain on the feed": swish,
    "a chain in place": lambda x: op.Relu(swish(op.Transpose(x, [0, 2, 1, 3])) * normal(11, 1, 1)),
    "a value that a chain leaves alive": lambda x: (lambda y: op.Exp(op.Tanh(y)) + op.Cumsum(y, 1))(x * 2.0),
    "attention": lambda x: op.BatchMatMulV2(op.Softmax(op.BatchMatMulV2(x, x, adj_y=True) * 0.5 + normal(11)), x),
    "a dense layer": lambda x: op.Tanh(op.BatchMatMulV2(x, normal(6, 40)) + normal(40)),
    "a chain through integers": lambda x: op.Exp(op.Tanh((x * 3.0).astype("int32").astype("float32") + x)),
    "a chain that ends in integers": lambda x: (op.Relu(x) * 3.0).astype("int8"),
    "softmax": lambda x: op.Softmax(x * 2.0 + normal(11, 1)),
}


@pytest.mark.parametrize("batch", [1, 2, 5])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_with_the_channels_last(request, name, batch):
    graph, x = built(LAYERS[name], (None, 11, 11, 6)), normal(batch, 11, 11, 6)
    wanted, untouched = wb.Session(graph, optimize=False).run("y", {"x": x}), x.copy()
    request.getfixturevalue("eager")
    for count in (1, 2, 3):
        np.testing.assert_allclose(on_threads(graph, count, x=x), wanted, 1e-4, 1e-5)
    np.testing.assert_array_equal(x, untouched)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("sizes", "filters", "attributes"),
    [
        ((9, 9), (7, 6, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((9, 9), (2, 6, 3, 2), {"pads": [1, 0, 2, 1], "dilations": [2, 1]}),
        ((9, 9), (6, 1, 3, 3), {"group": 6}),
        ((9, 9), (4, 3, 3, 3), {"group": 2, "strides": [2, 2]}),
        ((1, 90), (7, 6, 1, 3), {}),
        ((9, 9), (7, 6, 1, 1), {}),
        ((9, 9), (4, 6, 1, 1), {}),
        ((9, 9), (4, 6, 1, 1), {"strides": [2, 2]}),
        ((2, 3), (40, 6, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 7, 8), (7, 6, 1, 3, 3), {}),
        ((60,), (7, 6, 3), {}),
        ((9, 130), (2, 6, 2, 17), {"pads": [0, 8, 1, 8]}),
        ((3001,), (1, 6, 40), {"strides": [2]}),
    ],
)
def test_convolutions_with_the_channels_first(eager, batch, sizes, filters, attributes):
    x = normal(batch, 6, *sizes)
    for first in (1, np.nan):  # which must reach only the places that see it
        x.flat[sizes[-1] // 2] = first
        operands = [x, normal(*filters), normal(filters[0])]
        model, feeds = one_node("Conv", operands, 17, constant=[1, 2], **attributes)
        (wanted,) = runtime(model).run(None, feeds)
        np.testing.assert_allclose(on_threads(wb.load(model), 3, "y0", **feeds), wanted, 1e-4, 1e-4)

        model.graph.node[-1].output[0] = "sums"
        model.graph.node.append(onnx.helper.make_node("Tanh", ["sums"], ["y0"]))
        np.testing.assert_allclose(on_threads(wb.load(model), 3, "y0", **feeds), np.tanh(wanted), 1e-4, 1e-4)


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("largest_bias", [1000, 2**30])
@pytest.mark.parametrize(("channels", "groups"), [(6, 1), (400, 1), (800, 2)])
def test_convolutions_of_codes_are_exact(eager, channels, groups, largest_bias):
    x, filters = codes(2, channels, 5, 6) | 192, codes(6, channels // groups, 3, 3) | 192
    settings = {"pads": [1, 1, 1, 1], "group": groups}
    model, feeds = one_node("ConvInteger", [x, filters], 17, constant=[1], **settings)
    (sums,) = runtime(model).run(None, feeds)
    assert sums.max() > 2**24 or channels == 6
    np.testing.assert_array_equal(on_threads(wb.load(model), 3, "y0", **feeds), sums)

    bias = RANDOM.integers(0, largest_bias, 6, np.int32)
    one, zero, step = np.float32(1), np.uint8(0), np.float32((int(sums.max()) + largest_bias) / 255)
    operands = [x, one, zero, filters, one, zero, step, zero, bias]
    model, feeds = one_node("QLinearConv", list(map(np.asarray, operands)), 17, constant=range(1, 9), **settings)
    np.testing.assert_array_equal(on_threads(wb.load(model), 3, "y0", **feeds), runtime(model).run(None, feeds)[0])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_sum_of_codes_by_a_table_is_exact(eager, dtype):
    a, b = codes(2, 3, 9, 40, dtype=dtype)
    operands = [a, np.float32(0.1), dtype(3), b, np.float32(0.05), dtype(9), np.float32(0.2), dtype(5)]
    model, feeds = one_node("com.microsoft.QLinearAdd", list(map(np.asarray, operands)), 1, constant=(1, 2, 4, 5, 6, 7))
    np.testing.assert_array_equal(on_threads(wb.load(model), 3, "y0", **feeds), runtime(model).run(None, feeds)[0])


def test_quantizing_in_a_chain_is_exact(eager):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[n, 4, 9] x) => (float[n, 4, 9] y)
        <float s = {0.03}, uint8 z = {100}, float[4] each = {0.1, 0.2, 0.3, 0.4}> {
            a = Neg(x)  q = QuantizeLinear(a, s, z)  d = DequantizeLinear(q, s, z)  b = Add(d, x)
            r = QuantizeLinear(b, each)  y = DequantizeLinear(r, each)
        }""")
    x = normal(5, 4, 9) * 3
    np.testing.assert_array_equal(on_threads(wb.load(model), 3, x=x), runtime(model).run(None, {"x": x})[0])


@pytest.mark.parametrize("rows", [1, 7])
def test_a_chain_whose_later_operand_turns_out_larger(eager, rows):
    b = wb.Builder()
    x, other = b.placeholder("x", shape=(None, 8)), b.placeholder("other", shape=(None, 8))
    weights = normal(8, 8)
    graph = b.graph(y=op.Relu(op.Exp(x @ weights) + other))
    feeds = {"x": normal(rows, 8), "other": normal(7, 8)}
    wanted = np.maximum(np.exp(feeds["x"] @ weights) + feeds["other"], 0)
    np.testing.assert_allclose(on_threads(graph, 2, **feeds), wanted, 1e-4, 1e-5)


def test_a_failure_in_a_chain_names_its_node(eager):
    b = wb.Builder()
    x, other = b.placeholder("x", shape=(20, 8)), b.placeholder("other", shape=(None, 8))
    graph = b.graph(y=op.Relu(op.AddV2(op.Exp(x), other, name="sum")))
    with pytest.raises(wb.ExecutionError, match=r"'sum' failed(.|\n)*other:0 is float32\[30, 8\]"):
        on_threads(graph, 2, x=normal(20, 8), other=normal(30, 8))


def test_a_failure_on_another_thread_reaches_the_caller(eager):
    has_begun = threading.Event()

    def work(piece):
        if piece:
            has_begun.set()
            raise ValueError("in the second piece")
        has_begun.wait(60)

    with kernel_pool_of(wb.ThreadPool(2)), pytest.raises(ValueError, match="second piece"):
        threads.share(work, [0, 1], 10**9)


def test_a_busy_pool_holds_no_run_up(eager):
    pool, release = wb.ThreadPool(2), threading.Event()
    for _ in range(2):
        pool.schedule(release.wait)
    graph, x = built(swish, (None, 9, 6)), normal(4, 9, 6)
    alone = wb.Session(graph, device=wb.Device(pool=pool)).run("y", {"x": x})
    release.set()
    np.testing.assert_array_equal(alone, on_threads(graph, 2, x=x))


def blas_threads():
    return [each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]


def test_runs_at_once_agree_to_the_bit_and_give_blas_its_threads_back():
    graph, x = built(LAYERS["many filters"], (None, 40, 40, 6)), normal(8, 40, 40, 6)
    session = wb.Session(graph)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = blas_threads()
        with ThreadPoolExecutor(3) as callers:
            first, *others = callers.map(lambda _: session.run("y", {"x": x}), range(9))
        with pytest.raises(wb.WorkbenchError):
            wb.Session(built(lambda x: op.Reshape(LAYERS["many filters"](x), [7]), None)).run("y", {"x": x})
        assert blas_threads() == before
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
@pytest.mark.parametrize("size", [40, 80])
def test_neither_the_calling_thread_nor_another_run_changes_a_bit(executor, size):
    graph = built(lambda x: op.Conv2D(x, normal(3, 3, 64, 64), **WINDOW), (1, size, size, 64))
    session, feeds = wb.Session(graph, executor=executor), {"x": normal(1, size, size, 64)}
    with threadpoolctl.threadpool_limits(2, "blas"):
        alone = session.run("y", feeds)
        with ThreadPoolExecutor(1) as caller:
            np.testing.assert_array_equal(caller.submit(session.run, "y", feeds).result(), alone)
            another_run = RunPool(wb.ThreadPool(2))
            caller.submit(another_run.engage).result()
            try:
                assert set(blas_threads()) == {1}
                np.testing.assert_array_equal(session.run("y", feeds), alone)
            finally:
                kernel_pools._BLAS.release(another_run)
        assert set(blas_threads()) == {2}


def test_runs_that_want_different_threads_of_blas_take_turns():
    session = wb.Session(built(lambda x: op.Conv2D(x, normal(3, 3, 64, 64), **WINDOW), (1, None, None, 64)))
    feeds = [{"x": normal(1, size, size, 64)} for size in (40, 80)]
    with threadpoolctl.threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as callers:
        alone = [session.run("y", each) for each in feeds]
        at_once = list(callers.map(partial(session.run, "y"), feeds * 12))
        assert set(blas_threads()) == {2}
    assert all(map(np.array_equal, at_once, alone * 12))


@pytest.mark.parametrize(("rows", "threads"), [(255, 2), (256, 1)])
def test_a_run_that_will_have_a_large_result_takes_over_from_blas_at_its_start(monkeypatch, rows, threads):
    seen = []
    monkeypatch.setattr(products, "small_product", lambda a, b: seen.append(set(blas_threads())) or a @ b)
    graph = built(lambda x: op.Tanh(op.Cumsum(x @ normal(8, 8), 0)) @ normal(8, 1024), (None, 8))
    with threadpoolctl.threadpool_limits(2, "blas"):
        on_threads(graph, 2, x=normal(rows, 8))
    assert seen[0] == {threads}


@pytest.mark.parametrize("has_a_pool", [True, False])
def test_a_runtime_shares_work_only_with_its_own_default_pool(eager, monkeypatch, has_a_pool):
    used = set()
    monkeypatch.setattr(wb.ThreadPool, "schedule", lambda pool, work: used.add(pool))
    pool = wb.ThreadPool(2) if has_a_pool else None
    square = wb.function(lambda x: x @ x, name="square")
    runtime = wb.FunctionRuntime(built(square, (64, 64)), default_pool=pool)

    x = normal(64, 64)
    (y,) = runtime.run(runtime.instantiate("square"), [x])
    np.testing.assert_allclose(y, x @ x, atol=1e-4)
    assert used == ({pool} if has_a_pool else set())


@pytest.mark.parametrize("step", range(1, 80))
def test_blas_gets_its_threads_back_wherever_ctrl_c_comes(step):
    lines = itertools.count(1)

    def interrupting(frame, event, _):
        if frame.f_code.co_filename != kernel_pools.__file__:
            return None
        if event == "line" and frame.f_code.co_name not in ("__exit__", "_libraries") and next(lines) == step:
            source = linecache.getline(kernel_pools.__file__, frame.f_lineno)
            if "with self._" not in source:  # Python delivers no signal between a block and the release of its lock
                raise KeyboardInterrupt
        return interrupting

    with threadpoolctl.threadpool_limits(2, "blas"):
        before = blas_threads()
        sys.settrace(interrupting)
        try:
            with contextlib.suppress(KeyboardInterrupt), kernel_pools.RunPool(wb.ThreadPool(2)) as kernel_pool:
                kernel_pool.engage()
                kernel_pool.with_blas(int)
        finally:
            sys.settrace(None)
        assert blas_threads() == before
        assert not kernel_pools._BLAS._users


@pytest.mark.parametrize(("setting", "threads"), [("1", 1), ("3,2", 3), ("", 4), ("many", 4)])
def test_the_environment_limits_the_threads_if_blas_is_unknown(setting, threads, monkeypatch):
    pool = wb.ThreadPool(4)
    monkeypatch.setattr(kernel_pools, "default_pool", lambda: pool)
    monkeypatch.setattr(kernel_pools._BLAS, "_libraries", [], raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    with kernel_pools.RunPool(pool) as kernel_pool:
        kernel_pool.engage()
    assert kernel_pool.threads == threads
