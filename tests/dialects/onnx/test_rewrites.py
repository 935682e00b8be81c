"""What optimizing leaves of the patterns that exporters write. Each result also runs in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed, runtime, survives

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.normal(size=(2, 3, 4, 4)).astype("f")
INTEGERS = "int64 zero = {0}, int64[1] first = {0}, int64[1] second = {1}, int64[1] rest = {-1}"


def model_of(nodes, rank, constants="", x="float[n, 3, h, w] x", **shapes):
    """A model from `x` to `y`, with random weights of the given shapes."""
    declared = ", ".join(filter(None, [INTEGERS, constants]))
    model = parsed(f"g ({x}) => (float[{', '.join('?' * rank)}] y) <{declared}> {{ {nodes} }}")
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(RANDOM.uniform(0.5, 1.5, shape).astype("f"), name))
    return model


def ops(model):
    return [node.op_type for node in model.graph.node if node.op_type not in ("Constant", "Identity")]


FLATTEN = "s = Shape(x) b = Gather(s, zero) u = Unsqueeze(b, first) t = Concat<axis = 0>(u, rest) y = Reshape(x, t)"
PADDED = "p = Pad(x, pads) c = Conv(p, k) y = BatchNormalization(c, v, v, v, v)"
TRANSPOSED = "c = ConvTranspose<group = 3>(x, k) y = BatchNormalization(c, v, v, v, v)"
DENSE = "f = Flatten<axis = 3>(x) m = MatMul(f, k) y = Add(m, v)"
THERE_AND_BACK = "t = Transpose<perm = [0, 2, 3, 1]>(x) r = Relu(t) y = Transpose<perm = [0, 3, 1, 2]>(r)"
DECIDED = """s = Shape(x) c = Gather(s, second) many = Greater(c, second) y = If(many) <
    then_branch = a () => (float[?, ?, ?, ?] r) { r = Abs(x) },
    else_branch = b () => (float[?, ?, ?, ?] r) { r = Neg(x) }>"""


@pytest.mark.parametrize(
    ("model", "left"),
    [
        (model_of(FLATTEN, 2), ["Reshape"]),
        (model_of(PADDED, 4, "int64[8] pads = {0, 0, 1, 0, 0, 0, 2, 1}", k=(2, 3, 3, 3), v=(2,)), ["Conv"]),
        (model_of(TRANSPOSED, 4, k=(3, 2, 2, 2), v=(6,)), ["ConvTranspose"]),
        (model_of(DENSE, 2, k=(4, 5), v=(5,)), ["Flatten", "Gemm"]),
        (model_of(THERE_AND_BACK, 4), ["Relu"]),
        (model_of(DECIDED, 4), ["Abs"]),
        (model_of("d = Dropout(x, rate, training) y = Abs(d)", 4, "float rate = {0}, bool training = {1}"), ["Abs"]),
    ],
)
def test_what_is_left(model, left, tmp_path):
    assert ops(survives(model, tmp_path, x=IMAGE)) == left


def test_a_branch_that_could_only_fail_goes(tmp_path):
    squeeze = """s = Shape(x) c = Gather(s, second) is_one = Equal(c, second) q = If(is_one) <
        then_branch = a () => (float[?, ?] r) { r = Squeeze(x, second) },
        else_branch = b () => (float[?, ?, ?] r) { r = Identity(x) }>
        y = Gemm(q, k)"""
    model = model_of(squeeze, 2, x="float[n, c, 4] x", k=(4, 2))
    assert ops(survives(model, tmp_path, x=IMAGE[:, :1, 0])) == ["Squeeze", "Gemm"]


def test_an_initializer_that_is_an_input_stays_one_until_it_is_pinned(tmp_path):
    model = model_of("m = Neg(k) y = Mul(x, m)", 4, x="float[n, 3, h, w] x, float[4] k", k=(4,))
    assert ops(survives(model, tmp_path, x=IMAGE, k=np.ones(4, "f"))) == ["Neg", "Mul"]
    assert "pin_defaults" in str(wb.optimize(wb.load(model)).why("m"))
    wb.save(wb.optimize(wb.load(model), pin_defaults=True).graph, tmp_path / "pinned.onnx")
    pinned = onnx.load(tmp_path / "pinned.onnx")
    assert ops(pinned) == ["Mul"]
    np.testing.assert_array_equal(*(runtime(each).run(None, {"x": IMAGE})[0] for each in (pinned, model)))


def test_the_file_does_not_grow_unless_a_limit_allows_it(tmp_path):
    nodes = "table = Add(rows, columns) y = MatMul(x, table)"
    model = model_of(nodes, 2, x="float[n, 100] x", rows=(100, 1), columns=(100,))
    assert ops(survives(model, tmp_path, x=np.ones((1, 100), "f"))) == ["Add", "MatMul"]
    assert "Add" not in [node.op for node in wb.optimize(wb.load(model), limit=1 << 20).graph.nodes.values()]


def test_formulas_are_written_into_the_file(tmp_path):
    model = model_of("c = Concat<axis = 2>(x, x) y = Abs(c)", 4)
    wb.save(wb.load(model), tmp_path / "declared.onnx", shapes=True)
    (value,) = [each for each in onnx.load(tmp_path / "declared.onnx").graph.value_info if each.name == "c"]
    assert [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim] == ["n", 3, "2*h", "w"]


def test_a_size_is_carried_through_floats():
    nodes = """s = Shape(x) f = Cast<to = 1>(s) m = Mul(f, factors) r = Floor(m) t = Cast<to = 7>(r)
        y = Resize(x, , , t)"""
    shapes = wb.infer_shapes(wb.load(model_of(nodes, 4, "float[4] factors = {1, 1, 0.5, 2}")))
    assert str(shapes["y"]) == "float32[n, 3, h//2, 2*w]"


def test_all_after_a_size_from_the_data_is_a_formula_in_one_symbol():
    nodes = "found = NonZero(x) twice = Concat<axis = 1>(found, found) y = Cast<to = 1>(twice)"
    shapes = wb.infer_shapes(wb.load(model_of(nodes, 2)))
    assert str(shapes["y"]) == "float32[4, 2*?1]"
    assert shapes.why("y").nodes[0] == shapes.why("found").nodes[0]


@pytest.mark.parametrize("axis", [0, 2, -1])
@pytest.mark.parametrize("keepdims", [0, 1])
def test_an_element_of_a_split_is_gathered_along_its_axis(axis, keepdims):
    nodes = f"parts = SplitToSequence<axis = {axis}, keepdims = {keepdims}>(x) y = SequenceAt(parts, zero)"
    graph = wb.load(model_of(nodes, 3 + keepdims))
    small = wb.optimize(graph).graph
    assert "Gather" in [node.op for node in small.nodes.values()]
    for each in (graph, small):
        found = wb.Session(each).run("y", {"x": IMAGE})
        np.testing.assert_array_equal(found, IMAGE.take([0] if keepdims else 0, axis), strict=True)
