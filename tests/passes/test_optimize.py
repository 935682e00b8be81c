import numpy as np
import pytest

import workbench as wb
from workbench import op

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.uniform(0.5, 1.5, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("build", "left"),
    [
        (lambda x: op.Exp(x * 1.0 + 0.0) / 1.0, ["Exp"]),
        (lambda x: op.Transpose(op.Transpose(x, [1, 0]), [1, 0]), []),
        (lambda x: op.Reshape(op.Reshape(x, [-1]), [-1, 3]), []),
        (lambda x: op.Reshape(op.Reshape(x, [-1]), op.Shape(x)), []),
        (lambda x: op.Fill(op.Shape(x), 2.0) - x, ["Sub"]),
        (lambda x: op.Fill([op.Shape(x)[0], 1, 1], 2.0) - x, ["Fill", "Pack", "Shape", "StridedSlice", "Sub"]),
        (lambda x: op.Exp(x) + op.Exp(x), ["AddV2", "Exp"]),
        (lambda x: x * np.ones((2, 1, 3), np.float32), ["Mul"]),
        (lambda x: x * 0.0, ["Mul"]),
        (lambda x: (1.0 - x) + 1e-10, ["AddV2", "Sub"]),
        (lambda x: x[::-1], ["StridedSlice"]),
        (lambda x: (x @ weights(3, 3) - weights(3)) / weights(3) + weights(3), ["BiasAdd", "MatMul"]),
        (lambda x: (x @ weights(3, 3) * 2.0 + 1.0) + 1e-10, ["AddV2", "BiasAdd", "MatMul"]),
        (lambda x: (lambda y: y * weights(3) + y)(x @ weights(3, 3)), ["AddV2", "MatMul", "Mul"]),
        (lambda x: wb.function(lambda x, k: x * (k - 1.0))(x, 2.0), []),
        (lambda x: wb.cond(op.Rank(x) > 1, op.Exp, op.Sin, x), ["Exp"]),
        (lambda x: wb.cond(op.Rank(x) > 2, op.Exp, op.Sin, x, lowered=True), ["Sin"]),
    ],
)
def test_what_is_left(b, work, build, left):
    graph = b.graph(y=build(b.placeholder("x", shape=(None, 3))))
    optimized = wb.optimize(graph).graph
    assert work(optimized) == left
    assert wb.compare(graph, optimized)
    assert not optimized.functions


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("kind", "channels"), [("Conv2D", 2), ("DepthwiseConv2dNative", 8)])
def test_fused_batch_norm_goes_into_the_convolution(b, work, layout, kind, channels):
    x = b.placeholder("x", shape=(None, 4, 4, 4))
    y = b.add(kind, x, weights(3, 3, 4, 2), strides=[1] * 4, padding="SAME", data_format=layout)
    y = op.BiasAdd(y, weights(channels), data_format=layout)
    norm = op.FusedBatchNormV3(y, *(weights(channels) for _ in range(4)), is_training=False, data_format=layout)
    graph = b.graph(y=norm[0])
    assert work(wb.optimize(graph).graph) == ["BiasAdd", kind]
    assert wb.compare(graph, wb.optimize(graph).graph)


def test_two_random_draws_and_two_reads_of_a_reference_are_not_merged(b, work):
    v = op.VariableV2(shape=(), dtype="float32")
    graph = b.graph(
        y=op.RandomUniform([1], dtype="float32") - op.RandomUniform([1], dtype="float32") + op.Neg(v) + op.Neg(v)
    )
    assert [work(wb.optimize(graph).graph).count(name) for name in ("RandomUniform", "Neg")] == [2, 2]


def test_weights_that_differ_in_one_element_are_not_merged(b):
    same = weights(1000)
    other = same.copy()
    other[501] += 1
    x = b.placeholder("x", shape=(1000,))
    graph = b.graph(y=op.Pack([x + same, x + other, x + same.copy()]))
    optimized = wb.optimize(graph).graph
    assert sum(node.op == "Const" for node in optimized.nodes.values()) == 2
    assert wb.compare(graph, optimized)


def test_passes_can_be_chosen_and_added(b, work):
    def sin_for_cos(graph):
        return graph.with_nodes(n._replace(op="Sin") if n.op == "Cos" else n for n in graph.nodes.values())

    x = b.placeholder("x", shape=(2,))
    graph = b.graph(y=op.Cos(x * 1.0, name="wave") + op.Sin(x))
    assert work(wb.optimize(graph, passes=["common"]).graph) == ["AddV2", "Cos", "Mul", "Sin"]
    done = wb.optimize(graph, passes=["all", sin_for_cos])
    assert work(done.graph) == ["AddV2", "Sin"]
    assert "sin_for_cos" in [step.rule for step in done.steps]
    assert wb.compare(graph, wb.optimize(graph, passes=[sin_for_cos]).graph).first_difference == "wave:0"
    with pytest.raises(KeyError, match="no pass 'flod'"):
        wb.optimize(graph, passes=["flod"])
    with pytest.raises(ValueError, match="which the outputs need"):
        wb.optimize(graph, passes=[lambda g: g.with_nodes([])])


def test_compare_gives_both_graphs_the_same_draws(b):
    graph = b.graph(
        y=wb.function(lambda x: x * 1.0 + op.RandomUniform([3], dtype="float32"))(b.placeholder("x", shape=(3,)))
    )
    assert wb.compare(graph, wb.optimize(graph).graph)


@pytest.mark.parametrize("rewrite", [wb.fold_constants, wb.optimize])
def test_tensorflow_runs_what_we_saved(tf, rewrite, tmp_path):
    wb.save(rewrite(wb.example()).graph, tmp_path / "ours.pb")
    wb.save(wb.example(), tmp_path / "original.pb")
    results = []
    for name in ("original.pb", "ours.pb"):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / name).read_bytes()), name="")
            results.append(session.run("probabilities:0", {"image:0": wb.example_feeds()["image"]}))
    np.testing.assert_allclose(results[1], results[0], atol=1e-5)
    np.testing.assert_allclose(wb.Session(wb.example()).run("probabilities", wb.example_feeds()), results[0], atol=1e-5)


def test_a_node_that_only_waits_for_a_product_is_not_folded_into_it(b):
    product = b.placeholder("x", shape=(1, 2)) @ weights(2, 2)
    graph = b.graph(y=op.Mul(b.placeholder("z", shape=(1, 2)), [2.0, 3.0], after=[product]))
    assert wb.Session(graph).run("y", {"x": [[1, 1]], "z": [[10, 10]]}).tolist() == [[20, 30]]


def test_a_decided_merge_still_outlives_a_dead_control_input(b):
    x = b.placeholder("x")
    dead = op.Identity(op.Switch(x, b.placeholder("p", "bool", ()))[1])
    untaken, taken = op.Switch(x, True)
    value, index = op.Merge([-untaken, taken + 1.0], after=[dead])
    assert wb.Session(b.graph(y=value, i=index)).run(["y", "i"], {"x": 1.0, "p": False}) == [2, 1]


@pytest.mark.parametrize("read", [op.Identity, lambda v: v])
@pytest.mark.parametrize("copy", [lambda v: v * 1.0, lambda v: v + 0.0, op.Snapshot, lambda v: op.Neg(op.Neg(v))])
def test_a_copy_of_a_variable_keeps_the_value_before_a_write(b, read, copy):
    v = op.VariableV2(shape=(), dtype="float32")
    op.Assign(v, 2.0, name="init")
    old = copy(read(v))
    session = wb.Session(b.graph(y=op.Square(old, after=[op.Assign(v, 5.0, after=[old])])))
    session.run([], targets="init")
    assert session.run("y") == 4


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
@pytest.mark.parametrize("in_a_loop", [False, True])
def test_an_inlined_body_reads_a_variable_only_after_all_its_arguments(b, executor, in_a_loop):
    def add(v, x):
        return op.ReadVariableOp(v, dtype="float32") + x

    v, x = op.VarHandleOp(dtype="float32", shape=()), b.placeholder("x", shape=())
    op.AssignVariableOp(v, 1.0, name="init")
    slow = x
    for _ in range(30):
        slow = op.Abs(slow)
    late = op.Identity(x, after=[op.AssignVariableOp(v, slow)])
    if in_a_loop:
        y = wb.while_loop(lambda i, v, x: i < 1, lambda i, v, x: (i + 1, v, add(v, x)), 0, v, late)[2]
    else:
        y = wb.function(add)(v, late)
    session = wb.Session(b.graph(y=y), executor=executor)
    session.run([], targets="init")
    assert session.run("y", {"x": 10.0}) == 20


def test_a_variable_with_an_open_size_may_have_another_at_each_read(b):
    v = op.VariableV2(shape=(None,), dtype="float32")
    op.Assign(v, [1.0, 2.0], validate_shape=False, name="init")
    old = op.Square(v)
    new = op.Square(v, after=[op.Assign(v, [5.0], validate_shape=False, after=[old])])
    session = wb.Session(b.graph(y=op.Size(old) - op.Size(new)))
    session.run([], targets="init")
    assert session.run("y") == 1


@pytest.mark.parametrize(
    "drop",
    [
        lambda x, keep, draws: x / keep * op.Floor(keep + draws),
        lambda x, keep, draws: op.SelectV2(draws >= 1.0 - keep, x / keep, 0.0),
    ],
)
def test_dropout_goes_once_it_drops_nothing(b, work, drop):
    x, keep = b.placeholder("x", shape=(None, 3)), b.placeholder("keep", shape=())
    graph = b.graph(y=drop(x, keep, op.RandomUniform(op.Shape(x), dtype="float32")))
    assert work(wb.optimize(graph, input_values={"keep": 1.0}).graph) == []
    assert "RandomUniform" in work(wb.optimize(graph, input_values={"keep": 0.99}).graph)


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_weights_that_are_stored_small_stay_small(b, dtype):
    weight = b.constant((50 * weights(64, 64)).astype(dtype), name="w")
    unpacked = op.Mul(weight.astype("float32"), 0.5, name="scaled")
    packed = wb.fold_constants(b.graph(y=b.placeholder("x", shape=(1, 64)) @ unpacked))
    stored = [node.attrs["value"] for node in packed.graph.nodes.values() if node.op == "Const"]
    assert max(stored, key=np.size).dtype == dtype
    assert "unpack" in str(packed.why("scaled"))
