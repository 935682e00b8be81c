"""One change is planted in a renamed or converted copy of a model, and `compare` names it."""

import pickle
import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from workbench import op
from workbench.comparison import blame

RANDOM = np.random.default_rng(0)
FILTERS = [RANDOM.normal(size=(3, 3, 3, 3)).astype("f") / 3 for _ in range(3)]
BIAS = RANDOM.normal(size=3).astype("f")
IMAGE = RANDOM.normal(size=(2, 6, 5, 3)).astype("f")
ROWS = RANDOM.normal(size=(4, 4)).astype("f")


def nudged(weight, by=0.5):
    weight = weight.copy()
    weight.flat[1] += by
    return weight


def network(prefix, filters=FILTERS[1], bias=BIAS, activation=op.Tanh, padding="SAME"):
    """Three layers, of which the arguments make the second."""
    b = wb.Builder()
    h = b.placeholder(f"{prefix}_in", shape=(None, 6, 5, 3))
    usual = BIAS, op.Tanh, "SAME"
    layers = [(FILTERS[0], *usual), (filters, bias, activation, padding), (FILTERS[2], *usual)]
    for index, (weight, offset, function, pad) in enumerate(layers):
        with b.scope(f"{prefix}{index}"):
            h = op.Conv2D(h, b.constant(weight, name="w"), strides=[1, 1, 1, 1], padding=pad, name="conv")
            h = function(op.BiasAdd(h, b.constant(offset, name="b"), name="add"), name="act")
    return b.graph(**{f"{prefix}_out": h})


def converted(filters=FILTERS[1], bias=BIAS, activation="Tanh", pads="1, 1, 1, 1"):
    """The same in ONNX, with the channels first throughout and each bias inside its convolution."""
    from onnx import numpy_helper

    model = parsed(f"""g (float[n, 3, 6, 5] pixels) => (float[n, 3, 6, 5] maps) {{
        c0 = Conv<pads = [1, 1, 1, 1]>(pixels, w0, b0) a0 = Tanh(c0)
        c1 = Conv<pads = [{pads}]>(a0, w1, b1) a1 = {activation}(c1)
        c2 = Conv<pads = [1, 1, 1, 1]>(a1, w2, b2) maps = Tanh(c2) }}""")
    for index, (weight, offset) in enumerate([(FILTERS[0], BIAS), (filters, bias), (FILTERS[2], BIAS)]):
        model.graph.initializer.append(numpy_helper.from_array(weight.transpose(3, 2, 0, 1), f"w{index}"))
        model.graph.initializer.append(numpy_helper.from_array(offset, f"b{index}"))
    return wb.load(model)


def of_x(function, shape=None):
    b = wb.Builder()
    with b:
        return b.graph(y=function(b.placeholder("x", shape=shape)))


def found(comparison):
    assert not comparison
    return comparison.first_difference, comparison.difference.cause.kind


def test_a_renamed_copy_agrees_tensor_by_tensor():
    comparison = wb.compare(network("a"), network("b"))
    assert comparison and comparison.difference is None and comparison.inputs == {"a_in": "b_in"}
    assert [pair.second for pair in comparison.pairs] == ["b" + pair.first[1:] for pair in comparison.pairs]
    assert [pair.depth for pair in comparison.pairs] == list(range(10))


@pytest.mark.parametrize(
    ("change", "tensor", "cause"),
    [
        ({"filters": nudged(FILTERS[1])}, "conv", ("weight", "a1/w", "b1/w", "")),
        ({"filters": FILTERS[1][::-1]}, "conv", ("weight", "a1/w", "b1/w", "")),
        ({"bias": nudged(BIAS)}, "add", ("weight", "a1/b", "b1/b", "")),
        ({"activation": op.Neg}, "act", ("op", "Tanh", "Neg", "")),
        ({"padding": "VALID"}, "conv", ("attribute", "'SAME'", "'VALID'", "padding")),
    ],
)
def test_a_change_in_a_renamed_copy_is_named(change, tensor, cause):
    comparison = wb.compare(network("a"), network("b", **change), {"a_in": IMAGE})
    assert (comparison.first_difference, comparison.difference.cause) == (f"a1/{tensor}:0", cause)
    assert [pair.second for pair in comparison.pairs] == ["b" + pair.first[1:] for pair in comparison.pairs]
    assert len(comparison.pairs) == 10


def test_a_conversion_agrees_across_layouts():
    comparison = wb.compare(network("a"), converted(), {"a_in": IMAGE})
    assert comparison and wb.compare(converted(), network("a"))
    pairs = {pair.first: (pair.second, pair.layout) for pair in comparison.pairs}
    assert pairs["a1/add:0"] == ("c1", (0, 2, 3, 1)) and "a1/conv:0" not in pairs


@pytest.mark.parametrize(
    ("change", "tensor", "kind"),
    [
        ({"filters": nudged(FILTERS[1])}, "c1", "weight"),
        ({"filters": FILTERS[1][::-1]}, "c1", "weight"),
        ({"bias": nudged(BIAS)}, "c1", "weight"),
        ({"activation": "Softsign"}, "a1", "op"),
        ({"pads": "0, 0, 2, 2"}, "c1", "attribute"),
    ],
)
def test_a_change_in_a_conversion_is_named(change, tensor, kind):
    comparison = wb.compare(network("a"), converted(**change), {"a_in": IMAGE})
    assert comparison.first_difference.startswith("a1/")
    assert (comparison.difference.pair.second, comparison.difference.cause.kind) == (tensor, kind)
    assert found(wb.compare(converted(**change), network("a"), {"a_in": IMAGE})) == (tensor, kind)


def test_the_values_at_the_difference_are_in_one_layout():
    graph = network("a")
    ours, theirs = wb.compare(graph, converted(activation="Relu"), {"a_in": IMAGE}).difference.values
    before = wb.Session(graph).run("a1/add", {"a_in": IMAGE})
    np.testing.assert_allclose(ours, np.tanh(before), atol=1e-5)
    np.testing.assert_allclose(theirs, np.maximum(before, 0), atol=1e-5)


def test_the_bundled_classifier_is_the_same_in_both_formats():
    graph = wb.example("digits")
    assert wb.compare(graph, wb.example("digits.onnx"), wb.example_feeds("digits"))
    small = wb.optimize(wb.example("digits.onnx")).graph
    other = graph.with_nodes(n._replace(op="Elu") if n.name == "conv2/Relu" else n for n in graph.nodes.values())
    assert found(wb.compare(other, small, wb.example_feeds("digits"))) == ("conv2/Relu:0", "op")


def test_the_verdict_rests_on_the_outputs():
    assert wb.compare(of_x(lambda x: x * 2.0 * 4.0), of_x(lambda x: x * 4.0 * 2.0), {"x": ROWS})
    first, second = of_x(lambda x: op.Tanh(x * 2.0 * 4.0, name="act")), of_x(lambda x: op.Sin(x * 4.0 * 2.0))
    assert found(wb.compare(first, second, {"x": ROWS})) == ("act:0", "op")


@pytest.mark.parametrize("mask", [[-1e9, 0, 0, 0], [-1e4, -1e4, -1e4, 0], [-3e38, -1e9, -np.inf, 0]])
def test_a_mask_hides_nothing(mask):
    graphs = [of_x(lambda x, scale=scale: x * scale + np.float32(mask)) for scale in (1.0, 1.01, 1.000001)]
    assert not wb.compare(graphs[0], graphs[1], {"x": ROWS})
    assert wb.compare(graphs[0], graphs[2], {"x": ROWS})


def test_an_extra_op_is_named():
    plain, more = of_x(lambda x: op.Exp(op.Sin(x), name="end")), of_x(lambda x: op.Abs(op.Sin(x)) * 2.0)
    assert wb.compare(plain, more, {"x": ROWS}).difference.cause.kind == "op"
    longer = of_x(lambda x: op.Sqrt(op.Exp(op.Sin(x))))
    assert wb.compare(plain, longer, {"x": ROWS}).difference.cause[:3] == ("op", "nothing", "Sqrt")


def test_another_order_of_axes_or_of_operands_is_named():
    def turned(order):
        return of_x(lambda x: op.Transpose(op.Exp(x), order, name="turn") @ ROWS)

    assert found(wb.compare(turned([1, 0]), turned([0, 1]), {"x": ROWS})) == ("turn:0", "attribute")
    first = of_x(lambda x: op.Sub(op.Exp(x), op.Sin(x), name="less"))
    assert found(wb.compare(first, of_x(lambda x: op.Sin(x) - op.Exp(x)), {"x": ROWS})) == ("less:0", "input")
    assert not wb.compare(of_x(op.Exp), of_x(lambda x: op.Transpose(op.Exp(x), [1, 0])), {"x": ROWS})


def test_a_change_that_only_later_grows_is_named():
    def graph(scale):
        return of_x(lambda x: op.Sin(op.Mul(x, scale, name="scale") * 1000.0))

    assert found(wb.compare(graph(1.0), graph(1.00002), {"x": ROWS})) == ("scale:0", "weight")


@pytest.mark.parametrize("wrap", ["call", "branch", "loop", "lowered branch", "lowered loop"])
def test_a_change_inside_a_function_is_named(wrap):
    def graph(weight, name):
        def layer(x):
            return op.Tanh(op.MatMul(x, weight, name=name))

        def whole(x):
            lowered = wrap.startswith("lowered")
            if wrap == "call":
                return wb.function(layer, name=f"{name}_layer")(x)
            if wrap.endswith("branch"):
                return wb.cond(op.Sum(x * x, [0, 1]) > 0.0, layer, op.Neg, x, lowered=lowered)
            return wb.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, layer(x)), 0, x, lowered=lowered)[1]

        return of_x(whole)

    assert wb.compare(graph(ROWS, "product"), graph(ROWS, "other"), {"x": ROWS})
    tensor, kind = found(wb.compare(graph(ROWS, "product"), graph(nudged(ROWS), "other"), {"x": ROWS}))
    assert tensor.endswith("product:0") and kind == "weight"


@pytest.mark.parametrize("lowered", [False, True])
def test_another_branch_is_blamed_on_its_predicate(lowered):
    def graph(limit):
        return of_x(lambda x: wb.cond(op.Greater(x, limit, name="test"), op.Exp, op.Sin, x, lowered=lowered))

    assert found(wb.compare(graph(0.0), graph(5.0), {"x": 1.0})) == ("test:0", "weight")


def test_a_change_in_an_onnx_loop_is_named():
    def graph(function):
        return wb.load(
            parsed(f"""g (float[4, 4] x) => (float[4, 4] y) <int64 n = {{3}}> {{
                y = Loop(n, , x) <body = b (int64 i, bool c, float[4, 4] v) => (bool d, float[4, 4] w) {{
                    d = Identity(c) inner = {function}(v) w = Add(inner, v) }}> }}""")
        )

    assert found(wb.compare(graph("Sin"), graph("Cos"), {"x": ROWS})) == ("y/inner", "op")


def test_a_variable_of_a_keras_export_is_named(tf, tmp_path):
    keras = pytest.importorskip("keras")
    for name in ("old", "new"):
        layers = [keras.layers.Dense(4, "tanh", name=f"{name}{index}") for index in range(3)]
        model = keras.Sequential([keras.Input((4,), name=f"{name}_input"), *layers])
        for layer in layers:
            layer.set_weights([nudged(ROWS) if layer.name == "new1" else ROWS, ROWS[0]])
        model.export(tmp_path / name, verbose=False)
    old = wb.load(tmp_path / "old")
    comparison = wb.compare(old, wb.load(tmp_path / "new"))
    tensor, kind = found(comparison)
    assert "old1" in tensor and kind == "weight" and "old1/kernel" in comparison.difference.cause.first
    feeds = {"old_input": ROWS}
    value = wb.compare(old, wb.load(tmp_path / "new"), feeds).difference.values[0]
    np.testing.assert_allclose(wb.Session(old).run(tensor, feeds), value, atol=1e-5)


def test_renamed_graphs_get_the_same_random_draws():
    def graph(name, scale):
        return of_x(lambda x: op.Mul(x + op.RandomUniform([4, 4], dtype="float32", name=name), scale, name="scale"))

    assert wb.compare(graph("noise", 2.0), graph("other", 2.0), {"x": ROWS})
    assert found(wb.compare(graph("noise", 2.0), graph("other", 3.0), {"x": ROWS})) == ("scale:0", "weight")


def test_every_run_starts_from_the_same_state():
    def counting(scale):
        def whole(x):
            count = op.VarHandleOp(dtype="float32", shape=(), shared_name="count", name="count")
            return op.Mul(x + wb.function(step, name="step")(count), scale, name="scale")

        graph = of_x(whole)
        return graph.with_nodes(graph.nodes.values(), variables={"count": np.float32(0)})

    def step(count):
        op.AssignAddVariableOp(count, np.float32(1))
        return op.ReadVariableOp(count, dtype="float32")

    comparison = wb.compare(counting(2.0), counting(3.0), {"x": 1.0})
    assert found(comparison) == ("scale:0", "weight") and comparison.difference.values == (4, 6)


def two_inputs(first, second, shape=(4,)):
    b = wb.Builder()
    return b.graph(y=b.placeholder(first, shape=(4,)) - b.placeholder(second, shape=shape))


def test_inputs_are_matched_by_name_then_by_shape_and_else_by_the_user():
    assert not wb.compare(two_inputs("a", "b"), two_inputs("b", "a"))
    assert wb.compare(two_inputs("a", "b"), two_inputs("a", "q"))
    assert wb.compare(two_inputs("a", "b", (1,)), two_inputs("p", "q", (1,))).inputs == {"a": "p", "b": "q"}
    with pytest.raises(wb.WorkbenchError, match=r"which inputs.*'a' float32\[4\], 'b'.*'p'.*'q'.*pairs="):
        wb.compare(two_inputs("a", "b"), two_inputs("p", "q"))
    assert wb.compare(two_inputs("a", "b"), two_inputs("p", "q"), {"p": ROWS[0], "b": ROWS[1]}, pairs={"a": "p"})
    assert wb.compare(two_inputs("a", "b"), two_inputs("b", "a"), pairs={"a": "b", "b": "a"})


def test_outputs_are_matched_likewise():
    def graph(**functions):
        b = wb.Builder()
        x = b.placeholder("x", shape=(4,))
        return b.graph(**{name: function(x) for name, function in functions.items()})

    first, second = graph(a=op.Exp, b=op.Sin), graph(q=op.Sin, p=op.Exp)
    with pytest.raises(wb.WorkbenchError, match="which outputs belong together"):
        wb.compare(first, second)
    assert wb.compare(first, second, pairs={"a": "p"}) and not wb.compare(first, second, pairs={"a": "q"})
    fewer = wb.compare(first, graph(a=op.Exp))
    assert not fewer and fewer.lost == ("b",) and "no counterpart of the output 'b'" in fewer.headline
    assert wb.compare(first, graph(a=op.Exp), outputs="a")
    more = wb.compare(graph(a=op.Exp), first)
    assert more and more.left_out == ("b",) and "not compared: b" in more.headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": {"x": "z"}}, "second graph has no tensor 'z'"),
        ({"pairs": ["x"]}, "not a list"),
        ({"outputs": "z"}, "Neither graph"),
        ({"outputs": []}, "is empty"),
        ({"feeds": {"z": 1.0}}, "no tensor 'z'"),
        ({"feeds": ROWS}, "must map names"),
        ({"tolerance": float("nan")}, "0 or more"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.compare(of_x(op.Exp), of_x(op.Exp), **options)


def test_memory_stays_bounded(monkeypatch):
    def chain(x):
        for _ in range(40):
            x = op.Sin(x) * 1.5
        return x

    graph, feeds = of_x(chain), {"x": RANDOM.random(1 << 16, "f")}  # 20 MiB in all
    monkeypatch.setattr(blame, "HELD_BYTES", 2 << 20)
    tracemalloc.start()
    comparison = wb.compare(graph, graph, feeds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(comparison.pairs) == 81 and peak < 8 << 20


def test_a_comparison_makes_a_table_a_plot_and_a_pickle():
    comparison = wb.compare(network("a"), network("b", activation=op.Relu))
    assert [row["agrees"] for row in comparison.table()] == [True] * 6 + [False] * 4
    bundle = comparison._repr_mimebundle_()
    assert bundle["image/png"] and all(
        f"<title>{pair.first} and" in bundle["image/svg+xml"] for pair in comparison.pairs
    )
    assert pickle.loads(pickle.dumps(comparison)).pairs == comparison.pairs


def test_behind_flattening_in_another_order_the_weight_is_blamed_only_if_it_differs():
    original, converted = wb.example("digits"), wb.example("digits.onnx")

    def with_kernel(kernel):
        node = converted.nodes["dense.weight"]
        return converted.with_nodes({**converted.nodes, node.name: node._replace(attrs={"value": kernel})}.values())

    retrained = wb.compare(original, with_kernel(converted.nodes["dense.weight"].attrs["value"] * np.float32(1.1)))
    assert (retrained.first_difference, retrained.difference.cause.kind) == ("dense/MatMul:0", "weight")
    not_permuted = wb.compare(original, with_kernel(original.nodes["dense/kernel"].attrs["value"]))
    assert not_permuted.first_difference == "flatten/Reshape:0"


def test_a_difference_that_a_saturated_output_hides_is_pointed_out():
    def saturating(factor):
        b = wb.Builder()
        x = wb.op.Mul(b.placeholder("x", shape=(4,)), factor, name="scaled")
        for _ in range(5):
            x = wb.op.Square(x + 1.0)
        return b.graph(y=wb.op.Tanh(x))

    comparison = wb.compare(saturating(1.0), saturating(1.01))
    assert comparison and "although most tensors differ from scaled:0 on" in comparison.headline
