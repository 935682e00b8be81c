"""`wb.diff` lists what changed, whatever the nodes are called."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.kits import KITS
from tests.dialects.test_contract import W, with_the_toy  # noqa: F401
from tests.shipping.test_relax import graph_of
from workbench.errors import ArgumentError

BASE = "[p] p = MatMul(x, w) [a] a = LeakyRelu(p) [b] b = Tanh(a) [s] s = Sub(b, p) [y] y = Neg(s)"
ONES = np.ones((3, 3), np.float32)


def changes(nodes, base=BASE, shape="[2,3]", w=ONES):
    found = wb.diff(graph_of("[2,3]", base, w=ONES), graph_of(shape, nodes, w=w))
    return [change[:3] for change in found]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("LeakyRelu", "LeakyRelu<alpha=0.01>", []),
        ("LeakyRelu", "LeakyRelu<alpha=0.2>", [("attribute", "a", "a")]),
        ("[b] b = Tanh", "[other] b = Erf", [("op", "b", "other")]),
        ("[b] b = Tanh(a)", "[n] n = Abs(a) [b] b = Tanh(n)", [("added", None, "n")]),
        ("[b] b = Tanh(a)", "[b] n = Abs(a) [c] b = Tanh(n)", [("added", None, "b_1")]),
        ("[b] b = Tanh(a) [s] s = Sub(b, p)", "[s] s = Sub(a, p)", [("removed", "b", None)]),
        ("Sub(b, p)", "Sub(p, b)", [("op", "s", "s")]),
        ("Sub(b, p)", "Sub(b, a)", [("op", "s", "s")]),
        ("[s] s = Sub(b, p)", "[n] n = Abs(x) [s] s = Sub(b, n)", [("added", None, "n"), ("op", "s", "s")]),
        ("[y] y = Neg(s)", "[y] n = Neg(s) [last] y = Abs(n)", [("added", None, "last")]),
    ],
)
def test_one_edit_is_listed_as_itself(old, new, expected):
    assert changes(BASE.replace(old, new)) == expected


def test_a_weight_says_how_far_it_moved():
    moved = ONES.copy()
    moved[0, 0] = 1.3
    (change,) = wb.diff(graph_of("[2,3]", BASE, w=ONES), graph_of("[2,3]", BASE, w=moved))
    assert str(change) == "weight w: 1 of 9 values moved, by 10.000% in all and 0.3 at most"
    assert change.moved == pytest.approx(0.1)


def test_the_signature_comes_first():
    assert changes(BASE, shape="[n,3]", w=2 * ONES) == [("signature", "x", "x"), ("weight", "w", "w")]
    graph = wb.example("digits.onnx")
    (change,) = wb.diff(graph, wb.rename(graph, {"image": "pixels"}))
    assert change.text == "the input 'image' is now called 'pixels'"


def test_twins_are_told_apart_by_their_users_although_all_weights_and_names_are_new():
    old = graph_of("[2,3]", "[q] q = MatMul(x, wq) [k] k = MatMul(x, wk) y = Sub(q, k)", wq=ONES, wk=2 * ONES)
    new = graph_of("[2,3]", "[m] m = MatMul(x, b) [n] n = MatMul(x, a) y = Sub(n, m)", a=3 * ONES, b=4 * ONES)
    assert [change[:3] for change in wb.diff(old, new)] == [("weight", "wq", "a"), ("weight", "wk", "b")]


def test_a_change_in_a_branch_has_its_path():
    nodes = """s = ReduceSum<keepdims=0>(x) c = Cast<to=9>(s)
        [if] y = If<then_branch = a () => (p) { [act] p = Exp(x) }, else_branch = b () => (q) { q = Abs(x) }>(c)"""
    (change,) = wb.diff(graph_of("[2,3]", nodes), graph := graph_of("[2,3]", nodes.replace("Exp", "Sin")))
    assert (change.kind, change.text) == ("op", "Exp became Sin")
    assert wb.infer_shapes(graph)[change.second].dims == (2, 3)


@pytest.mark.parametrize("kit", KITS, ids=repr)
def test_each_format_is_compared(kit):
    old = kit.graph(lambda x: x.then("matmul", W).relu().then("add", [1, 2]))
    new = kit.graph(lambda x: x.then("neg").then("matmul", W).relu().then("add", [1, 3]))
    assert not wb.diff(old, old)
    assert [change.kind for change in wb.diff(old, new)] == ["added", "weight"]


def test_a_scale_is_an_attribute_of_its_node():
    old, new = (KITS[2].graph(lambda x, scale=scale: x.quantized(scale).real()) for scale in (0.5, 0.25))
    (change,) = wb.diff(old, new)
    assert change.text == "its result was int8 (scale 0.5, zero point 0), and is int8 (scale 0.25, zero point 0)"


def test_two_exports_of_a_saved_model_differ_only_in_their_variable(tf, tmp_path):
    def export(name, value):
        module = tf.Module()
        w = module.w = tf.Variable([value] * 20, name="w")
        serve = tf.function(lambda x: tf.cond(x > 0, lambda: w * x, lambda: -w))
        tf.saved_model.save(module, tmp_path / name, serve.get_concrete_function(tf.TensorSpec((), name="x")))

    export("a", 1.0)
    export("b", 1.5)
    (change,) = wb.diff(wb.load(tmp_path / "a"), wb.load(tmp_path / "b"))
    assert (change.kind, change.first, change.moved) == ("weight", "w", 0.5)


def test_two_formats_are_refused():
    with pytest.raises(ArgumentError, match="different formats"):
        wb.diff(wb.example(), wb.example("digits.onnx"))


def test_a_layer_is_found_again_among_nodes_that_were_folded_into_it():
    graph = wb.example("digits.onnx")
    found = [change[:3] for change in wb.diff(graph, wb.optimize(graph).graph) if "conv1" in str(change.first)]
    assert [(kind, first) for kind, first, _ in found if kind != "attribute"] == [
        ("removed", "/conv1/Pad"),
        ("weight", "conv1.weight"),
        ("op", "/conv1/Conv"),
        ("removed", "/conv1/BatchNormalization"),
    ]


def test_two_ops_that_changed_do_not_hide_what_lies_between_them():
    old = graph_of("[2,3]", "a = Exp(x) [m] b = MatMul(a, w) y = Abs(b)", w=ONES)
    new = graph_of("[2,3]", "c = Sin(x) [n] d = MatMul(c, v) y = Neg(d)", v=2 * ONES)
    assert [change.kind for change in wb.diff(old, new)] == ["op", "weight", "op"]


def test_the_order_in_which_a_branch_reads_outer_values_is_no_change():
    nodes = """s = ReduceSum<keepdims=0>(x) c = Cast<to=9>(s) e = Exp(x)
        y = If<then_branch = a () => (p) {{ {} p = Add(m, n) }}, else_branch = b () => (q) {{ q = Abs(x) }}>(c)"""
    old, new = (nodes.format(body) for body in ("m = Sin(e) n = Cos(s)", "n = Cos(s) m = Sin(e)"))
    assert not wb.diff(graph_of("[2,3]", old), graph_of("[2,3]", new))


def test_codes_of_an_unknown_scale_have_no_distance_from_floats():
    old, new = (graph_of("[2,3]", "y = Shape(w)", w=value) for value in (ONES, ONES.astype(np.uint8)))
    (change,) = wb.diff(old, new)
    assert (change.text, change.moved) == ("it was float32[3, 3], and is uint8[3, 3]", None)
