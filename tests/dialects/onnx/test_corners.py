"""Corners in which ONNX's node tests are silent. The expected values are those of ONNX Runtime 1.32."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import workbench as wb
from tests.dialects.onnx.oracle import agrees, one_node, parsed, runtime, survives


def result(op, inputs, opset=17, **attributes):
    model, feeds = one_node(op, inputs, opset, **attributes)
    return wb.Session(wb.load(model)).run("y0", feeds)


@pytest.mark.parametrize(
    ("to", "wanted"),
    [("INT4", [0, 1, 1, 3, -1, -3, 7]), ("UINT4", [0, 1, 1, 3]), ("INT2", [0, 1, 1])],
)
def test_a_cast_to_less_than_a_byte_rounds(to, wanted):
    floats = np.float32([0.4, 0.5, 0.6, 2.5, -0.5, -2.7, 6.9])[: len(wanted)]
    assert result("Cast", [floats], 25, to=getattr(TensorProto, to)).astype(int).tolist() == wanted


@pytest.mark.parametrize("opset", [10, 12])
def test_scales_for_each_channel_before_opset_13(opset):
    scaling = [np.float32([0.5, 2]), np.int8([0, 1])]
    assert result("DequantizeLinear", [np.int8([[2, 3], [4, 5]]), *scaling], opset).tolist() == [[1, 4], [2, 8]]
    assert result("QuantizeLinear", [np.float32([[2, 3], [4, 5]]), *scaling], opset).tolist() == [[4, 3], [8, 3]]


@pytest.mark.parametrize("empty", [(0, 0), (0, 1), (0, 3)])
def test_a_part_that_is_empty_along_the_axis_may_have_other_sizes(empty, tmp_path):
    model = parsed("g (float[?, ?] a, float[?, ?] b) => (int64[2] y) { c = Concat<axis = 0>(a, b) y = Shape(c) }")
    for a, b in itertools.permutations([np.zeros(empty, "f"), np.ones((2, 3), "f")]):
        assert wb.Session(wb.load(model)).run("y", {"a": a, "b": b}).tolist() == [2, 3]
        survives(model, tmp_path, a=a, b=b)


def test_parts_that_have_rows_must_fit():
    with pytest.raises(wb.WorkbenchError, match="shapes apart from axis 0"):
        result("Concat", [np.zeros((2, 0), "f"), np.ones((2, 3), "f")], axis=0)


@pytest.mark.parametrize("opset", [17, 19])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_a_window_that_is_longer_than_its_axis(op, opset):
    counting = [{"count_include_pad": 1}] if op == "AveragePool" else []
    for size, window, stride, pad in [(1, 2, 2, 0), (2, 3, 3, 0), (2, 3, 2, 0), (1, 3, 2, 0), (1, 4, 4, 1)]:
        x = np.arange(1, size + 1, dtype="f").reshape(1, 1, size)
        for more in [{}, *counting]:
            agrees(op, [x], opset, kernel_shape=[window], strides=[stride], pads=[pad, pad], **more)


def test_pools_in_a_row_have_a_short_formula():
    pool = "MaxPool<kernel_shape = [2], strides = [2]>"
    graph = wb.load(parsed(f"g (float[1, 1, n] x) => (float[1, 1, ?] y) {{ a = {pool}(x) y = {pool}(a) }}"))
    assert str(wb.infer_shapes(graph)["y"]) == "float32[1, 1, max(n//4, 1)]"
    assert wb.Session(graph).run("y", {"x": np.float32([[[5]]])}).tolist() == [[[5]]]


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("mode", ["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"])
def test_the_nearest_sample_at_a_tie(mode, rounding):
    resize = f'Resize<mode = "nearest", coordinate_transformation_mode = "{mode}", nearest_mode = "{rounding}">'
    model = parsed(f"g (float[n] x, int64[1] size) => (float[?] y) {{ y = {resize}(x, , , size) }}", 19, 9)
    ours, theirs = wb.Session(wb.load(model)), runtime(model)
    for old, new in itertools.product([7, 14, 20, 28, 30, 300], range(1, 32)):
        feeds = {"x": np.arange(old, dtype="f"), "size": np.int64([new])}
        assert ours.run("y", feeds).tolist() == theirs.run(None, feeds)[0].tolist(), (old, new)


def test_a_free_size_beside_a_zero():
    x = np.zeros((0, 3, 4), "f")
    assert result("Reshape", [x, np.int64([0, -1])], allowzero=1).shape == (0, 12)
    with pytest.raises(wb.WorkbenchError, match="beside a size of 0"):
        result("Reshape", [x, np.int64([0, -1])])


@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        ("r = Sub(n, five) limit = Div(r, three) y = Range(zero, limit, one)", "max(int((n - 5)/3), 0)"),
        ("r = Sub(n, five) limit = Mod<fmod = 1>(r, three) y = Range(zero, limit, one)", None),
        ("limit = Cast<to = 1>(n) y = Range(start, limit, half)", "2*n"),
        ("f = Cast<to = 1>(n) limit = Mul(f, half) y = Range(half, limit, whole)", "n//2"),
        ("f = Cast<to = 1>(n) back = Neg(whole) top = Max(f, whole) y = Range(top, start, back)", "max(n, 1)"),
    ],
)
def test_lengths_that_are_computed_have_a_formula(nodes, formula):
    constants = "int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64 five = {5}"
    constants += ", float start = {0}, float half = {0.5}, float whole = {1}"
    program = f"s = Shape(x) n = Squeeze(s) {nodes} size = Shape(y)"
    graph = wb.load(parsed(f"g (float[n] x) => (int64[1] size) <{constants}> {{ {program} }}"))
    (length,) = wb.infer_shapes(graph)["y"].dims
    assert formula in (None, str(length))
    for n in range(12):
        assert length.evaluate({"n": n}) == len(wb.Session(graph, optimize=False).run("y", {"x": np.zeros(n, "f")}))


@pytest.mark.parametrize("node", ["GatherND(table, places)", "ScatterND(table, places, x)"])
def test_positions_by_coordinates_must_lie_in_their_table(node):
    constants = "int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, float[3] table = {1, 2, 3}"
    program = f"s = Shape(x) n = Squeeze(s) r = Range(zero, n, one) places = Unsqueeze(r, last) y = {node}"
    shapes = wb.infer_shapes(wb.load(parsed(f"g (float[n] x) => (float[?] y) <{constants}> {{ {program} }}")))
    assert [each.statement for each in shapes.requirements] == ["n is at most 3"]
    assert (shapes.accepts({"n": 3}), shapes.accepts({"n": 4})) == (True, False)


@pytest.mark.parametrize("condition", ['""', "go"])
def test_a_loop_gives_its_counter_the_rank_that_its_body_declares(condition, tmp_path):
    body = """b (int64[1] i, bool[1] c) => (bool[1] d, int64[1] j, bool[1] e, float r) {
        d = Identity(c) j = Identity(i) e = Identity(c) k = Squeeze(i) r = Gather(x, k) }"""
    model = parsed(f"""g (int64 n) => (int64[?, 1] counts, bool[?, 1] truths, float[?] rows)
        <bool[1] go = {{1}}, float[3] x = {{4, 5, 6}}> {{
        counts, truths, rows = Loop(n, {condition}) <body = {body}> }}""")
    counts, truths, rows = wb.Session(wb.load(model)).run(["counts", "truths", "rows"], {"n": np.array(2)})
    assert (counts.tolist(), truths.tolist(), rows.tolist()) == ([[0], [1]], [[True], [True]], [4, 5])
    survives(model, tmp_path, n=np.array(2))
