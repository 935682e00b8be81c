"""Costs and accepted sizes of ONNX models."""

import random

import numpy as np
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx import random_models
from tests.dialects.onnx.oracle import parsed, runtime
from tests.dialects.onnx.random_models import RandomModel, feeds_for

N = wb.Dim.symbol("n")


def model_of(inputs, nodes, opset=17, **weights):
    """A weight is given as an array, or as the shape of one of floats."""
    model = parsed(f"g ({inputs}) => (y) {{ {nodes} }}", opset)
    for name, value in weights.items():
        array = np.ones(value, "f") if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def runs(session, feeds):
    try:
        session.run(None, feeds)
    except Exception:
        return False
    return True


CODES = {"w": np.ones((4, 3), "int8"), "scale": (3,), "zero": np.zeros(3, "int8")}
ONE = {"s": np.float32(1), "z": np.uint8(0)}


@pytest.mark.parametrize(
    ("inputs", "nodes", "weights", "parameters", "multiply_adds"),
    [
        ("float[n,4] x", "y = Gemm<transB=1>(x, w, b)", {"w": (3, 4), "b": (3,)}, 15, 12 * N),
        ("float[n,4] x", "h = MatMul(x, w) y = MatMul(h, w)", {"w": (4, 4)}, 16, 32 * N),
        ("float[n,4,5,5] x", "y = Conv<group=2>(x, w)", {"w": (6, 2, 3, 3)}, 108, 9 * 108 * N),
        ("float[n,4,5,5] x", "y = ConvTranspose<strides=[2,2]>(x, w)", {"w": (4, 3, 2, 2)}, 48, 25 * 48 * N),
        ("float[n,2,3] x", "y = LSTM<hidden_size=5>(x, w, r)", {"w": (1, 20, 3), "r": (1, 20, 5)}, 160, 320 * N),
        ("float[n,4] x", 'y = Einsum<equation="ij,jk,kl->il">(x, a, b)', {"a": (4, 3), "b": (3, 2)}, 18, 18 * N),
        ("float[1,2,n,8] x", "y = Attention(x, x, x)", {}, 0, 32 * N * N),
        ("float[n,1,2,2] x", "y = Resize(x, , scales)", {"scales": np.float32([1, 1, 2, 2])}, 0, 0),
        ("float[n,4] x", "k = DequantizeLinear(w, scale, zero) y = MatMul(x, k)", CODES, 12, 12 * N),
        (
            "float[n,4] x",
            "q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, , zero) f = Cast<to=1>(p)"
            "both = Mul(s, scale) y = Mul(f, both)",
            CODES,
            12,
            12 * N,
        ),
        (
            "uint8[n,1,3,3] x",
            "y = QLinearConv(x, s, z, w, s, z, s, z, b)",
            {**ONE, "w": np.ones((2, 1, 3, 3), "uint8"), "b": np.ones(2, "int32")},
            20,
            18 * N,
        ),
        (
            "int64[n] x",
            "rows = Gather(w, x) y = DequantizeLinear(rows, s, z)",
            {**ONE, "w": np.ones((9, 4), "uint8")},
            36,
            0,
        ),
        (
            "float[n,4] x",
            "y = Loop(trips, , x) <body = b (int64 i, bool c, float[n,4] h) => (c, o) { o = MatMul(h, w) }>",
            {"w": (4, 4), "trips": np.int64(5)},
            16,
            80 * N,
        ),
        (
            "float[n,4] x",
            "y = Scan(x) <num_scan_inputs=1, body = b (float[4] row) => (o) { o = MatMul(row, w) }>",
            {"w": (4, 4)},
            16,
            16 * N,
        ),
    ],
)
def test_figures_by_hand(inputs, nodes, weights, parameters, multiply_adds):
    costs = wb.costs(wb.load(model_of(inputs, nodes, 23, **weights)))
    assert (costs.parameters, costs.multiply_adds, costs.uncounted) == (parameters, multiply_adds, [])


def test_a_loop_that_tests_its_own_counter():
    nodes = """last, y = Loop(, going, zero, x) <body = b (int64 i, bool c, int64 k, float[n,4] h) => (more, next, o) {
        next = Add(k, one) more = Less(next, three) o = MatMul(h, w) }>"""
    numbers = {"going": True, "zero": np.int64(0), "one": np.int64(1), "three": np.int64(3)}
    graph = wb.load(model_of("float[n,4] x", nodes, w=(4, 4), **numbers))
    assert wb.Session(graph).run("last", {"x": np.ones((1, 4), "f")}) == 3
    assert wb.costs(graph).multiply_adds == 3 * 16 * N


@pytest.mark.parametrize(
    "nodes",
    [
        "n = Size(x) p = Range(zero, n, one) y = Gather(table, p)",
        "n = Shape(x) p = Slice(table, start, n) y = Add(p, x)",
    ],
)
def test_a_table_of_positions_bounds_the_length(nodes):
    model = model_of("float[seq] x", nodes, table=(512,), zero=np.int64(0), one=np.int64(1), start=[0])
    shapes, session = wb.infer_shapes(wb.load(model)), runtime(model)
    assert [each.statement for each in shapes.requirements] == ["seq is at most 512"]
    for seq in (1, 512, 513):
        assert shapes.accepts({"seq": seq}) is runs(session, {"x": np.ones(seq, "f")})
    assert wb.infer_shapes(shapes.graph, {"x": (600,)}).errors


def test_a_pyramid_takes_sizes_that_round_up_alike():
    nodes = "a = Conv<strides=[4]>(x, w) b = Conv<strides=[8]>(a, w) c = Resize(b, , scales) y = Concat<axis=1>(a, c)"
    model = model_of("float[1,1,h] x", nodes, w=(1, 1, 1), scales=np.float32([1, 1, 8]))
    shapes, session = wb.infer_shapes(wb.load(model)), runtime(model)
    assert [each.statement for each in shapes.requirements] == ["h must be a multiple of 32, or up to 3 less"]
    for h in range(26, 35):
        assert shapes.accepts({"h": h}) is runs(session, {"x": np.ones((1, 1, h), "f")})


def test_a_window_that_hangs_over_is_accepted_as_onnx_runtime_does():
    model = model_of("float[1,1,h] x", "p = AveragePool<kernel_shape=[3], strides=[3]>(x) y = Conv(p, w)", w=(1, 1, 1))
    assert runs(runtime(model), {"x": np.ones((1, 1, 2), "f")})
    assert wb.infer_shapes(wb.load(model)).accepts({"h": 2})


def test_accepts_never_refuses_a_size_that_runs(monkeypatch):
    monkeypatch.setattr(random_models, "FEEDS", random_models.FEEDS[:1])  # so that a model may fit only some sizes
    refused = 0
    for seed in range(40):
        drawn, chance = RandomModel(seed), random.Random(seed)
        model = drawn.model(drawn.outputs)
        shapes, session = wb.infer_shapes(wb.load(model)), runtime(model)
        for _ in range(8):
            sizes = {name: chance.choice([1, 1, 2, 3, 4, 5, 8, 9]) for name in "nhw"}
            if shapes.accepts(sizes) is False or shapes.accepts({"w": sizes["w"]}) is False:
                refused += 1
                assert not any(runs(session, feeds_for(sizes, flag)) for flag in (False, True)), (seed, sizes)
    assert refused >= 40, "the models must put it to the test"
