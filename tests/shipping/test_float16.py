"""`wb.to_float16` keeps in float32 what must be, and says why."""

import numpy as np
import onnx
import onnxruntime
import pytest

import workbench as wb
from tests.shipping.test_relax import RANDOM, graph_of
from workbench.errors import ArgumentError
from workbench.shipping.float16 import KEPT

X = np.float32([[1, -2, 3, 0.5], [0.25, 1, -1, 2]])


def kept(rewrite):
    return {name: step.reason for step in rewrite.steps if step.rule == KEPT for name in step.subgraph}


def served(rewrite, tmp_path, feeds):
    wb.save(rewrite.graph, path := tmp_path / "half.onnx")
    onnx.checker.check_model(path, full_check=True)
    theirs = onnxruntime.InferenceSession(path).run(None, feeds)
    ours = wb.Session(wb.load(path), optimize=False).run(list(rewrite.graph.outputs), feeds)
    np.testing.assert_allclose(ours[0], theirs[0], 1e-2, 1e-2, strict=True)
    return ours[0]


def test_weights_are_halved_and_the_ends_keep_their_types(tmp_path):
    graph, feeds = wb.example("digits.onnx"), wb.example_feeds("digits.onnx")
    rewrite = wb.to_float16(graph, feeds)
    assert wb.costs(rewrite.graph).weight_bytes * 2 == wb.costs(graph).weight_bytes
    found, exact = served(rewrite, tmp_path, feeds), wb.Session(graph).run("probabilities", feeds)
    assert found.dtype == np.float32
    assert rewrite.sqnr == pytest.approx(10 * np.log10(np.sum(exact**2) / np.sum((exact - found) ** 2)), abs=0.01)
    assert rewrite.graph_at(len(rewrite.steps) - 1).nodes.keys() == graph.nodes.keys()


def test_what_would_overflow_stays(tmp_path):
    nodes = "[big] a = Mul(x, k) [square] b = Mul(a, a) [root] c = Sqrt(b) [last] y = Neg(c)"
    rewrite = wb.to_float16(graph_of("[2,4]", nodes, k=np.float32(1000)), {"x": X})
    assert list(kept(rewrite)) == ["square", "root"]
    assert "its numbers reach 9e+06" in str(rewrite.why("root"))
    np.testing.assert_array_equal(served(rewrite, tmp_path, {"x": X}), -1000 * np.abs(X))


def test_a_mask_stays_a_mask_although_the_samples_have_no_padding(tmp_path):
    nodes = "c = Less(x, k) [mask] m = Where(c, low, zero) [add] s = Add(x, m) [soft] p = Softmax(s) y = Neg(p)"
    graph = graph_of("[2,4]", nodes, k=np.float32(-9), low=np.float32(-3.4e38), zero=np.float32(0))
    rewrite = wb.to_float16(graph, {"x": X})
    assert list(kept(rewrite)) == ["mask", "add", "soft"]
    padded = np.float32([[-10, -11, -12, -13], [1, 1, -10, -10]])
    assert served(rewrite, tmp_path, {"x": padded}).tolist() == [[-0.25] * 4, [-0.5, -0.5, 0, 0]]


def test_an_epsilon_stays_although_no_sample_needs_it(tmp_path):
    nodes = "s = ReduceSumSquare(x) [add] e = Add(s, tiny) [root] r = Sqrt(e) [div] d = Div(x, r) y = Neg(d)"
    rewrite = wb.to_float16(graph_of("[2,4]", nodes, tiny=np.float32(1e-20)), {"x": X})
    assert list(kept(rewrite)) == ["add", "root", "div"]
    assert not served(rewrite, tmp_path, {"x": 0 * X}).any()


def test_sizes_are_not_rounded(tmp_path):
    nodes = "n = Shape(x) f = Cast<to=1>(n) [half] h = Mul(f, k) i = Cast<to=7>(h) y = Slice(x, start, i)"
    rewrite = wb.to_float16(graph_of("[n]", nodes, k=np.float32(0.5), start=[0]), {"x": X[0]})
    assert "computes with sizes" in kept(rewrite)["half"]
    assert served(rewrite, tmp_path, {"x": np.ones(8198, np.float32)}).shape == (4099,)


def test_a_difference_of_near_numbers_stays_with_its_source(tmp_path):
    graph = graph_of("[2,4]", "[up] a = Add(x, k) [down] b = Sub(a, k) [last] y = Neg(b)", k=np.float32(3000))
    rewrite = wb.to_float16(graph, {"x": X})
    assert list(kept(rewrite)) == ["up", "down"]
    np.testing.assert_array_equal(served(rewrite, tmp_path, {"x": X}), -X)


def test_more_stays_until_the_outputs_are_good_enough():
    graph = graph_of("[2,4]", "a = MatMul(x, w) b = Tanh(a) y = MatMul(b, w)", w=(4, 4))
    samples = [{"x": RANDOM.normal(size=(2, 4)).astype(np.float32)} for _ in range(3)]
    usual, strict = wb.to_float16(graph, samples), wb.to_float16(graph, samples, sqnr=100)
    assert not kept(usual) and 40 < usual.sqnr < 100 <= strict.sqnr
    assert "among the dearest" in kept(strict)["y"]


def test_a_body_is_converted_if_a_sample_runs_it(tmp_path):
    nodes = """s = ReduceSum<keepdims=0>(x) c = Greater(s, zero)
        y = If<then_branch = a () => (float[2,4] p) { [taken] p = Exp(x) },
               else_branch = b () => (float[2,4] q) { [other] q = Abs(x) }>(c)"""
    rewrite = wb.to_float16(graph_of("[2,4]", nodes, zero=np.float32(0)), {"x": X})
    assert kept(rewrite) == {"other": "other: no sample runs that part"}
    assert any("taken" in step.subgraph and step.function for step in rewrite.steps)
    np.testing.assert_allclose(served(rewrite, tmp_path, {"x": X}), np.exp(X), 1e-3)
    np.testing.assert_array_equal(served(rewrite, tmp_path, {"x": -X}), np.abs(X))


def test_an_output_of_a_node_with_several_keeps_its_name_and_type(tmp_path):
    rewrite = wb.to_float16(graph_of("[2,4]", "y, i = TopK(x, k)", k=[1]), {"x": X})
    assert served(rewrite, tmp_path, {"x": X}).tolist() == [[3], [2]]


def test_other_formats_and_missing_samples_are_refused():
    with pytest.raises(ArgumentError, match="Only ONNX"):
        wb.to_float16(wb.example(), wb.example_feeds())
    with pytest.raises(ArgumentError, match="Give samples"):
        wb.to_float16(wb.example("digits.onnx"), None)
