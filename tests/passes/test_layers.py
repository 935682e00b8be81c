"""Layers are found in each spelling and format, and what only looks like one is not."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from workbench import op
from workbench.construct.body import reachable_bodies
from workbench.passes.layers import Kind, find_layers

CONSTANTS = """float half = {0.5}, float one = {1}, float two = {2}, float three = {3}, float root = {1.4142135},
    float cubic = {0.044715}, float slope = {0.7978846}, float eps = {1e-5}, float low = {-1e38},
    float[4] w = {1, 2, 3, 4}, float[4] b = {4, 3, 2, 1}, float[4, 4] matrix = {1,2,3,4,1,2,3,4,1,2,3,4,1,2,3,4}"""
ERF = "d = Div(x, root) e = Erf(d) p = Add(e, one) "
GELU = ERF + "m = Mul(x, p) y = Mul(m, half)"
TANH = "u = Mul(t, slope) e = Tanh(u) p = Add(e, one) h = Mul(half, x) y = Mul(h, p)"
BY_TANH = "c = Pow(x, three) d = Mul(c, cubic) t = Add(x, d) " + TANH
CENTRED = "m = ReduceMean<axes = [-1]>(x) d = Sub(x, m) "
SPREAD = "s = Pow(d, two) v = ReduceMean<axes = [-1]>(s) e = Add(v, eps) r = Sqrt(e) "
LAYER_NORM = CENTRED + SPREAD + "n = Div(d, r) g = Mul(n, w) y = Add(g, b)"
RMS_NORM = "s = Mul(x, x) v = ReduceMean<axes = [2]>(s) e = Add(eps, v) r = Sqrt(e) i = Reciprocal(r) n = Mul(x, i) "
ATTENTION = "s = MatMul(x, z) t = Mul(s, half) u = Add(z, t) p = Softmax<axis = 2>(u) y = MatMul(p, x)"


def graph_of(nodes):
    return wb.load(parsed(f"g (float[n, 4, 4] x, float[n, 4, 4] z) => (float[n, 4, 4] y) <{CONSTANTS}> {{ {nodes} }}"))


def kinds(graph):
    return [layer.kind for layer in find_layers(graph)]


@pytest.mark.parametrize(
    ("nodes", "kind", "inputs"),
    [
        (GELU, Kind.GELU_BY_ERF, "x"),
        (ERF + "m = Div(p, two) y = Mul(m, x)", Kind.GELU_BY_ERF, "x"),
        (BY_TANH, Kind.GELU_BY_TANH, "x"),
        ("c = Mul(x, x) d = Mul(c, cubic) f = Add(one, d) t = Mul(f, x) " + TANH, Kind.GELU_BY_TANH, "x"),
        ("s = Sigmoid(x) y = Mul(s, x)", Kind.SILU, "x"),
        (LAYER_NORM, Kind.LAYER_NORM, "x w b"),
        (CENTRED + SPREAD + "y = Div(d, r)", Kind.LAYER_NORM, "x"),
        (RMS_NORM + "y = Mul(w, n)", Kind.RMS_NORM, "x w"),
        (ATTENTION, Kind.ATTENTION, "x z x z"),
    ],
)
def test_a_layer_has_all_its_nodes(nodes, kind, inputs):
    graph = graph_of(nodes)
    [layer] = find_layers(graph)
    assert layer.kind == kind
    assert layer.nodes == tuple(node.name for node in graph.topology.order if node.inputs)
    assert list(map(graph.label, layer.inputs)) == inputs.split()


@pytest.mark.parametrize(
    "nodes",
    [
        GELU.replace("Div(x, root)", "Div(x, two)"),
        GELU.replace("Mul(x, p)", "Mul(z, p)"),
        GELU.replace("Mul(m, half)", "Mul(m, two)"),
        ERF + "m = Mul(x, p) g = Mul(m, half) y = Add(g, e)",
        BY_TANH.replace("three", "two"),
        "t = Mul(x, two) s = Sigmoid(t) y = Mul(s, x)",
        "s = Sigmoid(z) y = Mul(s, x)",
        LAYER_NORM.replace("[-1]", "[0]"),
        LAYER_NORM.replace("Div(d, r)", "Div(x, r)"),
        LAYER_NORM.replace("Div(d, r)", "Mul(d, r)"),
        LAYER_NORM.replace("Pow(d, two)", "Pow(d, three)"),
        LAYER_NORM.replace("e = Add(v, eps) r = Sqrt(e)", "e = Sqrt(v) r = Add(e, eps)"),
        LAYER_NORM.replace("Add(g, b)", "Add(g, r)"),
        ATTENTION.replace("axis = 2", "axis = 1"),
        ATTENTION.replace("Softmax", "LogSoftmax"),
        ATTENTION.replace("MatMul(x, z)", "MatMul(x, matrix)"),
        ATTENTION.replace("y = MatMul(p, x)", "o = MatMul(p, x) y = Add(o, p)"),
    ],
)
def test_a_near_miss_is_no_layer(nodes):
    assert kinds(graph_of(nodes)) == []


def test_a_mean_over_another_axis_is_left_out():
    assert kinds(graph_of(LAYER_NORM.replace("[-1]", "[1]", 1))) == [Kind.RMS_NORM]


def test_a_residual_is_no_offset():
    [layer] = find_layers(graph_of(LAYER_NORM.replace("Add(g, b)", "Add(g, z)")))
    assert (len(layer.nodes), layer.offset) == (8, None)


def test_nothing_that_is_kept_lies_inside():
    graph = graph_of(GELU)
    assert find_layers(graph, kept=[find_layers(graph)[0].nodes[1]]) == []


def test_in_a_body():
    branch = f"() => (float[n, 4, 4] o) {{ {GELU.replace('y =', 'o =')} }}".replace("root", "k")
    for name, value in (("k", 2**0.5), ("one", 1.0), ("half", 0.5)):
        branch = branch.replace("{ ", f"{{ {name} = Constant<value_float = {value}>() ", 1)
    nodes = f"y = If(go) <then_branch = a {branch}, else_branch = b () => (float[n, 4, 4] o) {{ o = Neg(x) }}>"
    graph = wb.load(parsed(f"g (float[n, 4, 4] x, bool go) => (float[n, 4, 4] y) {{ {nodes} }}"))
    assert [kind for body in reachable_bodies(graph).values() for kind in kinds(body.graph)] == [Kind.GELU_BY_ERF]


def test_in_tensorflow(b):
    x = op.Placeholder(dtype="float32", shape=(None, 4), name="x")
    mean = op.Mean(x, [1], keep_dims=True)
    variance = op.Mean(op.SquaredDifference(x, op.StopGradient(mean)), [1], keep_dims=True)
    factor = op.Rsqrt(variance + 1e-3) * [1.0, 2.0, 3.0, 4.0]
    normal = x * factor + ([4.0, 3.0, 2.0, 1.0] - mean * factor)
    op.Mul(0.5 * normal, op.Erfc(-normal * 0.70710678), name="y")
    assert kinds(b.graph()) == [Kind.LAYER_NORM, Kind.GELU_BY_ERF]


def test_in_what_tensorflow_and_its_converter_write(tmp_path):
    tf = pytest.importorskip("tensorflow")
    scale, offset = np.random.default_rng(0).normal(size=(2, 8)).astype("f")

    @tf.function(input_signature=[tf.TensorSpec((2, 5, 8))], autograph=False)
    def block(x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        x = tf.nn.silu(tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3))
        x = tf.matmul(tf.nn.softmax(tf.matmul(x, x, transpose_b=True) * 0.3), x)
        x = x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6) * scale
        return tf.nn.gelu(tf.nn.gelu(x), approximate=True)

    function = block.get_concrete_function()
    (tmp_path / "model.pb").write_bytes(function.graph.as_graph_def().SerializeToString())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], block)
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    spelt_out = [Kind.LAYER_NORM, Kind.SILU, Kind.ATTENTION, Kind.RMS_NORM]
    assert kinds(wb.load(tmp_path / "model.pb")) == [*spelt_out, Kind.GELU_BY_ERF, Kind.GELU_BY_TANH]
    assert kinds(wb.load(tmp_path / "model.tflite")) == spelt_out  # its GELU is one op
