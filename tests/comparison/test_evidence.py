"""A verdict needs evidence: made-up feeds find what differs, and what showed nothing does not agree."""

import json

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.feeds.models import model, proto
from workbench import op
from workbench.cli import main

ONE = np.float32(1)
UNARY = "g (float[n,4] x) => (float[n,4] y) { %s }"
TWO_LENGTHS = "g (float[seq] a, float[seq] b) => (int64[1] y, float[] z) { y = Shape(%s) z = Concat<axis=0>(a, b) }"
BROADCAST = "g (float[seq] a, float[seq] b) => (float[] y) { s = Shape(a) e = %s y = Concat<axis=0>(a, e) }"
WITH_A_ROOT = "g (float[4] x, float[4] p) => (float[4] y) { a = %s(x) r = Sqrt(p) s = ReduceSum(r) y = Add(a, s) }"


def pair(text, first, second, **weights):
    return model(text % first, **weights), model(text % second, **weights)


def test_a_table_that_differs_in_its_last_row_is_found():
    table = np.ones((1000, 2), np.float32)
    other = np.concatenate([table[:-1], [[2, 2]]], dtype=np.float32)
    text = "g (int64[n,s] x) => (float[n,s,2] y) { y = Gather(table, x) }"
    assert wb.compare(model(text, table=table), model(text, table=other)).difference.cause.kind == "weight"


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        (UNARY, "y = Relu(x)", "y = Identity(x)"),
        ("g (float x) => (float y) { %s }", "y = Abs(x)", "y = Identity(x)"),
        (UNARY, "y = Min(x, six)", "y = Identity(x)"),
        ("g (int32[8] x) => (int32[8] y) { %s }", "y = Abs(x)", "y = Identity(x)"),
        ("g (uint8[4] x) => (float[4] y) { a = Cast<to=%d>(x) y = Cast<to=1>(a) }", 5, 3),
        ("g (float[n,h,w] x) => (int64[1] y) { y = Shape<%s>(x) }", "start=1, end=2", "start=2"),
        ("g (float[4] x, bool f) => (float[4] y) { a = %s(x) y = Where(f, a, x) }", "Sin", "Cos"),
        ("g (float[4] x, bool[1] f) => (float[4] y) { a = %s(x) y = Where(f, x, a) }", "Relu", "Abs"),
        ("g (float[4] x, bool f, bool h) => (float[4] y) { a = %s(x) c = Xor(f, h) y = Where(c, a, x) }", "Sin", "Cos"),
        ("g (float[4] x, int64 r) => (float[4] y) { a = %s(x) c = Equal(r, rate) y = Where(c, a, x) }", "Sin", "Cos"),
        (TWO_LENGTHS, "a", "b"),
        (BROADCAST, "Expand(b, s)", "Identity(b)"),
        (WITH_A_ROOT, "Relu", "Abs"),
    ],
)
def test_what_only_some_feeds_show_is_found(text, first, second):
    first, second = pair(text, first, second, six=np.float32(6), rate=16000)
    assert wb.compare(first, first)
    comparison = wb.compare(first, second)
    assert not comparison and comparison.headline.endswith("on made-up feeds")
    assert not wb.compare(first, second, comparison.feeds[0])


def test_a_lost_relu_is_found_in_tensorflow():
    b = wb.Builder()
    x = b.placeholder("x", shape=(None, 4))
    assert not wb.compare(b.graph(y=op.Relu(x)), b.graph(y=op.Identity(x)))


def test_a_flag_with_a_default_gets_both_values_until_it_is_pinned():
    def graph(function):
        b = wb.Builder()
        x = b.placeholder("x", shape=(4,))
        training = op.PlaceholderWithDefault(b.constant(False), shape=(), name="training")
        return b.graph(y=op.SelectV2(training, function(x), x))

    assert not wb.compare(graph(op.Sin), graph(op.Cos))
    assert wb.compare(graph(op.Sin), wb.optimize(graph(op.Cos), pin_defaults=True).graph)
    text = "g (float[4] x, bool f) => (float[4] y) { a = %s(x) y = Where(f, a, x) }"
    assert not wb.compare(*pair(text, "Sin", "Cos", f=False))


def test_sizes_that_the_user_calls_equal_stay_so():
    assert wb.compare(*pair(TWO_LENGTHS, "a", "b"), input_shapes={"a": ["n"], "b": ["n"]})


def test_feeds_that_the_first_graph_cannot_take_are_set_aside():
    b = wb.Builder()
    graph = b.graph(y=op.CheckNumerics(op.Log(b.placeholder("x", shape=(4,))), message="no number"))
    comparison = wb.compare(graph, graph)
    assert comparison and "Compared on 1 set of feeds; 2 more did not suit the first graph" in comparison.note


def test_feeds_on_which_both_overflow_are_set_aside():
    text = "g (float[64] x) => (float[64] y) { a = Mul(x, %s) e = Exp(a) y = %s }"
    graphs = pair(text, ("ten", "Sqrt(e)"), ("five", "Identity(e)"), ten=np.float32(10), five=np.float32(5))
    comparison = wb.compare(*graphs)
    assert comparison and "1 more did not suit" in comparison.note


def test_a_loop_that_some_feeds_never_end_is_stopped(monkeypatch):
    monkeypatch.setattr("workbench.runtime.trials._MOST_NODES", 1000)
    with wb.Builder() as b:
        graph = b.graph(y=wb.while_loop(lambda x: x < 100.0, lambda x: (x * 2.0,), b.placeholder("x", shape=()))[0])
    comparison = wb.compare(graph, graph)
    assert comparison and "1 more did not suit" in comparison.note


def test_a_second_graph_that_fails_alone_is_an_error():
    b = wb.Builder()
    x = op.Sqrt(op.Square(b.placeholder("x", shape=(None, 4))))
    with pytest.raises(wb.ExecutionError, match=r"made up.* \[3, 4\]"):
        wb.compare(b.graph(y=op.Reshape(x, [-1, 4])), b.graph(y=op.Reshape(x, [2, 4])))


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("a = Abs(x) n = Neg(a) y = Sqrt(n)", "all NaN"),
        ("z = Sub(x, x) y = Div(x, z)", "all NaN or Inf"),
        ("k = IsNaN(x) f = Reshape(k, flat) y = Compress(x, f)", "empty"),
    ],
)
def test_an_output_that_shows_nothing_does_not_agree(program, reason):
    graph = model(f"g (float[2,4] x) => (float[] y, float[] count) {{ {program} count = Neg(x) }}", flat=[-1])
    for feeds in (None, {"x": np.ones((2, 4), "f")}):
        comparison = wb.compare(graph, graph, feeds)
        assert not comparison and comparison.unseen == {"y": reason}
        assert f"feeds show nothing to compare: 'y' is {reason}" in comparison.headline
        assert wb.compare(graph, graph, feeds, outputs="count")


def test_one_set_of_feeds_that_shows_an_output_is_enough():
    graph = model(UNARY % "a = Sub(x, one) y = Log(a)", one=ONE)
    assert wb.compare(graph, graph)


def test_an_output_that_is_always_empty_needs_no_evidence_beside_another():
    graph = model("g (float[4] x, float[0] e) => (float[4] y, float[0] z) { y = Neg(x) z = Neg(e) }")
    assert wb.compare(graph, graph)
    assert not wb.compare(graph, graph, outputs="z")


def test_a_graph_that_magnifies_its_own_rounding_says_so():
    text = "g (float[64] x) => (float[64] y) { %s b = Mul(a, huge) y = Sin(b) }"
    graphs = pair(text, "t = Mul(x, k) a = Div(t, k)", "a = Identity(x)", k=np.float32(3.3), huge=np.float32(1e6))
    comparison = wb.compare(*graphs)
    assert not comparison and comparison.difference.cause.kind == "rounding"
    assert "when the feeds change in their last bit" in comparison.detail


def test_the_commands_fail_for_a_lost_output_and_for_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(proto("g (float[4] x) => (float[4] y, int64[1] k) { y = Neg(x) k = ArgMax(x) }"), "both.onnx")
    onnx.save(proto("g (float[4] x) => (float[4] y) { y = Neg(x) }"), "one.onnx")
    assert main(["compare", "both.onnx", "one.onnx", "--json"]) == 1
    verdict = json.loads(capsys.readouterr().out)
    assert (verdict["agree"], verdict["lost"], verdict["made_up"]) == (False, ["k"], ["x"])
    assert main(["compare", "both.onnx", "one.onnx", "--fetch", "y"]) == 0
    assert main(["fold", "both.onnx", "--fetch", "y", "--check"]) == 0
    onnx.save(proto(UNARY % "z = Sub(x, x) y = Div(z, z)"), "nan.onnx")
    assert main(["fold", "nan.onnx", "--check", "-o", "folded.onnx"]) == 1
    assert "'y' is all NaN. Nothing was saved" in capsys.readouterr().err
