"""A session runs a layer that is spelt out in several nodes as one kernel, with the same answer."""

import math

import numpy as np
import onnx
import pytest

import workbench as wb
from workbench import op
from workbench.runtime import stages

RANDOM = np.random.default_rng(0)
SCALE, OFFSET = RANDOM.normal(size=(2, 40))


def layer_norm(x, axis=-1):
    centred = x - op.Mean(x, [axis], keep_dims=True)
    return centred / op.Sqrt(op.Mean(op.Square(centred), [axis], keep_dims=True) + 1e-5)


LAYERS = {
    "gelu": lambda x: x * (op.Erf(x / math.sqrt(2)) + 1.0) * 0.5,
    "gelu by erfc": lambda x: x * 0.5 * op.Erfc(x * -math.sqrt(0.5)),
    "gelu by tanh": lambda x: 0.5 * x * (1.0 + op.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    "silu": lambda x: x * op.Sigmoid(x),
    "bare layer norm": layer_norm,
    "layer norm": lambda x: layer_norm(x) * SCALE.tolist() + OFFSET.tolist(),
    "rms norm": lambda x: x * op.Rsqrt(op.Mean(x * x, [-1], keep_dims=True) + 1e-6) * SCALE.tolist(),
}


@pytest.fixture
def fused(monkeypatch):
    """The layers of the sessions that are made."""
    found, find = [], stages.fused_layers
    monkeypatch.setattr(stages, "fused_layers", lambda *given: found.extend(find(*given)) or found)
    return found


def built(layer, dtype="float32"):
    b = wb.Builder()
    return b.graph(y=layer(b.placeholder("x", dtype, (None, 3, 40))))


@pytest.mark.parametrize("batch", [0, 1, 3000])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_kernel(fused, name, batch):
    x = (RANDOM.normal(size=(batch, 3, 40)) * 4).astype("f")
    x[:1, 0, :3] = np.nan, np.inf, -np.inf
    given = x.copy()
    wanted = wb.Session(built(LAYERS[name], "float64"), optimize=False).run("y", {"x": x.astype("d")})
    np.testing.assert_allclose(wb.Session(built(LAYERS[name])).run("y", {"x": x}), wanted, 2e-6, 2e-6)
    np.testing.assert_array_equal(x, given)
    assert len(fused) == 1


def test_gelu_holds_for_numbers_of_any_size():
    x = np.outer([1, -1], np.geomspace(1e-30, 1e38, 600)).astype("f").reshape(-1, 3, 40)
    wanted = np.vectorize(lambda v: v / 2 * math.erfc(-v / math.sqrt(2)))(x.astype("d"))
    assert (np.abs(wb.Session(built(LAYERS["gelu"])).run("y", {"x": x}) - wanted) <= 2e-7 * np.abs(x)).all()


@pytest.mark.parametrize(
    ("layer", "dtype", "options"),
    [
        (LAYERS["gelu"], "float64", {}),
        (LAYERS["gelu"], "float32", {"optimize": ["fold"]}),
        (lambda x: layer_norm(x, 1), "float32", {}),
        (lambda x: layer_norm(x) * RANDOM.normal(size=(3, 1)).tolist(), "float32", {}),
    ],
)
def test_other_layers_run_node_by_node(fused, layer, dtype, options):
    graph, feeds = built(layer, dtype), {"x": RANDOM.normal(size=(2, 3, 40))}
    wanted = wb.Session(graph, optimize=False).run("y", feeds)
    np.testing.assert_allclose(wb.Session(graph, **options).run("y", feeds), wanted, 1e-6, 1e-7)
    assert not fused


def test_a_tensor_inside_a_layer_can_be_fetched_and_traced():
    session, x = wb.Session(built(lambda x: x * op.Sigmoid(x, name="gate"))), np.ones((1, 3, 40), "f")
    y, gate = session.run(["y", "gate"], {"x": x})
    np.testing.assert_allclose([y, gate], 1 / (1 + math.exp(-1)), 1e-6)
    assert "gate" in [event.node for event in session.trace("y", {"x": x}, optimized=True).events]


def test_layers_in_a_loop(fused):
    def step(i, x):
        return i + 1, LAYERS["gelu"](LAYERS["layer norm"](x))

    graph = built(lambda x: wb.while_loop(lambda i, x: i < 3, step, np.int32(0), x)[1])
    feeds = {"x": RANDOM.normal(size=(2, 3, 40))}
    wanted = wb.Session(graph, optimize=False).run("y", feeds)
    np.testing.assert_allclose(wb.Session(graph).run("y", feeds), wanted, 1e-5, 1e-6)
    assert len(fused) == 2


@pytest.mark.parametrize(
    ("terms", "is_fused"), [("s, z", True), ("same, z", True), ("other, z", False), ("s, other_z", False), ("s", False)]
)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_a_round_trip_through_codes_keeps_every_bit(fused, dtype, terms, is_fused):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        g (float[n] x) => (float[n] y)
        <float s = {{0.25}}, float same = {{0.25}}, float other = {{0.5}},
         {dtype} z = {{7}}, {dtype} other_z = {{8}}> {{
            codes = QuantizeLinear(x, s, z)  y = DequantizeLinear(codes, {terms})
        }}""")
    x = np.float32([*np.arange(-80, 80, 0.125), -0.0, -0.01, 1e30, np.nan, np.inf, -np.inf])
    wanted = wb.Session(wb.load(model), optimize=False).run("y", {"x": x})
    assert wb.Session(wb.load(model)).run("y", {"x": x}).tobytes() == wanted.tobytes()
    assert bool(fused) == is_fused


def test_a_norm_in_a_loop_of_tensorflow_1_with_its_weights_outside():
    tf = pytest.importorskip("tensorflow").compat.v1

    def step(i, x):
        root = tf.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + epsilon)
        return i + 1, x * root * scale

    with tf.Graph().as_default() as made:
        scale, epsilon = tf.constant(SCALE, tf.float32), tf.constant(1e-6)
        tf.disable_control_flow_v2()
        try:
            result = tf.while_loop(lambda i, x: i < 3, step, [0, tf.placeholder(tf.float32, (2, 40), "x")])[1]
        finally:
            tf.enable_control_flow_v2()
    feeds = {"x:0": RANDOM.normal(size=(2, 40)).astype("f")}
    found = wb.Session(wb.load(made.as_graph_def())).run(result.name, feeds)
    np.testing.assert_allclose(found, tf.Session(graph=made).run(result, feeds), 1e-5)
