"""Costs of TensorFlow graphs, by hand and by TensorFlow's own counts."""

import csv
import json

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.analysis.summary import summarize
from workbench.cli import main
from workbench.views.model.diagram import Caller, Diagram

N = wb.Dim.symbol("n")


def ones(*shape, dtype="f"):
    return np.ones(shape, dtype)


def costs_of(function, shape=("n", 4)):
    b = wb.Builder()
    with b:
        y = function(b.placeholder("x", shape=[size if isinstance(size, int) else None for size in shape]))
    return wb.costs(b.graph(y=y), {"x": shape})


def dense(x):
    return x @ ones(4, 4)


@pytest.mark.parametrize(
    ("function", "shape", "parameters", "multiply_adds"),
    [
        (lambda x: op.MatMul(x, ones(3, 4), transpose_b=True) + ones(3) * 2.0, ("n", 4), 15, 12 * N),
        (lambda x: op.BatchMatMulV2(x, x, adj_y=True), (2, "n", 8), 0, 16 * N * N),
        (lambda x: op.Einsum([x, ones(4, 2, 3)], equation="...d,dhk->...hk"), (5, "n", 4), 24, 120 * N),
        (lambda x: op.Conv2D(x, ones(3, 3, 2, 8), strides=[1] * 4, padding="VALID"), (1, 5, 5, 4), 144, 9 * 144),
        (
            lambda x: op.DepthwiseConv2dNative(x, ones(3, 3, 4, 2), strides=[1] * 4, padding="SAME"),
            ("n", 5, 5, 4),
            72,
            25 * 72 * N,
        ),
        (
            lambda x: op.Conv2DBackpropInput([1, 8, 8, 3], ones(2, 2, 3, 4), x, strides=[1, 2, 2, 1], padding="SAME"),
            (1, 4, 4, 4),
            48,
            16 * 48,
        ),
        (lambda x: x @ op.Cast(ones(4, 4, dtype="int8"), DstT="float32"), ("n", 4), 16, 16 * N),
        (lambda x: op.Reshape(op.GatherV2(x, [0, 1, 1], 1), [-1, 3]), ("n", 4), 0, 0),
    ],
)
def test_figures_by_hand(function, shape, parameters, multiply_adds):
    costs = costs_of(function, shape)
    assert (costs.parameters, costs.multiply_adds, costs.uncounted) == (parameters, multiply_adds, [])


def test_the_peak_counts_what_is_alive_at_once():
    def skipping(x):
        wide = op.Tanh(op.Identity(x @ ones(4, 16)), name="act")
        return wide @ ones(16, 4) + x

    costs = costs_of(skipping, (10, 4))
    assert (costs.peak_bytes, costs.peak_node) == (4 * (40 + 160 + 160), "act")
    assert costs.activation_bytes == 4 * (40 + 160 + 160 + 40 + 40)
    assert costs_of(skipping).peak_bytes is None


def test_a_function_works_twice_and_its_weight_counts_once():
    layer = wb.function(dense, name="layer")
    costs = costs_of(lambda x: layer(layer(x)), (10, 4))
    assert (costs.parameters, costs.multiply_adds, costs.peak_bytes) == (16, 320, 320)


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize(
    ("test", "start", "step", "trips"),
    [
        (lambda i, x: i < 5, 0, 1, 5),
        (lambda i, x: i <= 6, 1, 2, 3),
        (lambda i, x: i > 0, 4, -1, 4),
        (lambda i, x: i < 0, 0, 1, 0),
        (lambda i, x: i < op.Shape(x)[0], 0, 1, N),
        (lambda i, x: op.LogicalAnd(i < 9, i < 4), 0, 1, 4),
    ],
)
def test_a_loop_counts_by_its_trips(test, start, step, trips, lowered):
    costs = costs_of(lambda x: wb.while_loop(test, lambda i, x: (i + step, dense(x)), start, x, lowered=lowered)[1])
    assert (costs.multiply_adds, costs.uncounted) == (16 * N * trips, [])


@pytest.mark.parametrize("lowered", [False, True])
def test_trips_that_depend_on_the_data_are_a_symbol(lowered):
    costs = costs_of(lambda x: wb.while_loop(lambda x: op.Sum(x, [0, 1]) < 9.0, dense, x, lowered=lowered)[0])
    assert costs.multiply_adds.evaluate({"n": 2, "?trips1": 3}) == 96
    assert "trips" in costs.uncounted[0].reason


@pytest.mark.parametrize("lowered", [False, True])
def test_the_dearer_branch_counts_unless_the_sizes_decide(lowered):
    def branching(condition):
        return lambda x: wb.cond(condition(x), dense, lambda x: dense(dense(x)), x, lowered=lowered)

    assert costs_of(branching(lambda x: op.Sum(x, [0, 1]) > 0.0)).multiply_adds == 32 * N
    assert costs_of(branching(lambda x: op.Shape(x)[1] > 3)).multiply_adds == 16 * N


def test_what_cannot_be_counted_is_listed(own_ops):
    wb.register_op("Mystery", shape=lambda x: x.dims)(lambda x: x)
    costs = costs_of(lambda x: op.MatrixInverse(op.Mystery(dense(x))), (4, 4))
    assert [each.op for each in costs.uncounted] == ["Mystery", "MatrixInverse"]
    assert [str(row["multiply_adds"]) for row in costs.table("op")] == ["0", "64", "?", "?"]
    assert "2 nodes not counted" in repr(costs) and "Mystery" in costs._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("options", [{"by": "layer"}, {"by": "scope", "depth": 0}])
def test_a_table_refuses_bad_options(options):
    with pytest.raises(wb.WorkbenchError, match="must be"):
        costs_of(dense).table(**options)


@pytest.mark.parametrize("by", ["node", "scope", "op"])
@pytest.mark.parametrize("name", ["digits", "digits.onnx"])
def test_the_rows_add_up_to_the_totals(name, by):
    costs = wb.costs(wb.example(name))
    for column in ("parameters", "weight_bytes", "multiply_adds", "activation_bytes"):
        assert sum(row[column] for row in costs.table(by)) == getattr(costs, column)
    assert costs.multiply_adds.evaluate(dict.fromkeys(costs.multiply_adds.symbols, 1)) == 9216 + 73728 + 5120


def test_the_command(tmp_path, capsys):
    assert main(["costs", "--shape", "image=2,8,8,1", "--by", "op", "--json", "-o", str(tmp_path / "c.csv")]) == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["parameters"], data["multiply_adds"], data["peak_bytes"]) == (10074, 176128, 16384)
    with open(tmp_path / "c.csv") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [row["name"] for row in data["rows"]]
    assert main(["costs", "--shape", "image=n,8,8,1"]) == 0
    assert "Multiply-adds: 88064*n" in capsys.readouterr().out


def test_a_training_graph_agrees_with_the_profiler(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        x = v1.placeholder("float32", (2, 8, 8, 3), "x")
        hidden = tf.nn.conv2d(x, v1.get_variable("filters", (3, 3, 3, 4)), 2, "SAME")
        logits = tf.matmul(tf.reshape(hidden, (2, 64)), v1.get_variable("kernel", (64, 5)), name="logits")
        options = v1.profiler.ProfileOptionBuilder(v1.profiler.ProfileOptionBuilder.float_operation())
        flops = v1.profiler.profile(graph, options=options.with_empty_output().build())
        labels = v1.placeholder("float32", (2, 5), "labels")
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(tf.square(logits - labels)))
        v1.train.export_meta_graph(str(tmp_path / "m.meta"))
    loaded = wb.load(tmp_path / "m.meta")
    costs, summary = wb.costs(loaded), summarize(loaded)
    assert 2 * costs.multiply_adds == sum(n.total_float_ops for n in flops.children if n.name in ("Conv2D", "logits"))
    assert costs.parameters == summary.parameters == 108 + 320
    assert costs.weight_bytes == summary.bytes == 4 * 428


def test_a_keras_lstm_counts_through_calls_and_its_loop(tf, tmp_path):
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Input((None, 3)), layers.LSTM(8), layers.Dropout(0.5), layers.Dense(1)])
    model.export(tmp_path / "m", verbose=False)
    graph = wb.load(tmp_path / "m")
    costs = wb.costs(graph, {next(iter(graph.inputs)): (1, "n", 3)})
    assert costs.parameters == summarize(graph).parameters == model.count_params()
    assert costs.multiply_adds.evaluate({"n": 7}) == 7 * 4 * 8 * (3 + 8) + 8


def test_a_group_in_a_body_shows_the_weights_that_are_passed_to_it():
    layer = wb.function(lambda x, kernel: op.MatMul(x, op.Reshape(kernel, [4, 64]), name="product"), name="layer")
    costs = costs_of(lambda x: layer(x, op.Identity(ones(256))))
    top = Diagram("top", "top", costs.shapes)
    call = next(number for number in range(top.outline.root) if top.callees(number))
    body = Diagram("body", "body", top.callee_shapes(call, top.callees(call)[0].function), caller=Caller(top, call))
    assert top.weight_bytes([call]) == body.weight_bytes(range(body.outline.root)) == costs.weight_bytes == 1024


def test_a_call_has_the_cost_of_what_runs_inside():
    b = wb.Builder()
    layer = wb.function(lambda x: wb.op.MatMul(x, np.ones((4, 3), "f"), name="product"), name="layer")
    y = layer(b.placeholder("x", shape=(5, 4)))
    call = y.name.partition(":")[0]
    by_node = wb.costs(b.graph(y=y)).by_node
    assert by_node[f"{call}/product"] == (12, 48, 60, 60)
    assert by_node[call] == (12, 48, 60, 60)
