import numpy as np
import pytest
from onnx import helper

from tests.dialects.onnx.drawn import ANY, FLOATS, INTEGERS, NUMBERS, check_drawn, node
from tests.dialects.onnx.oracle import agrees

UNARY = (
    "Neg Abs Sign Ceil Floor Round Reciprocal Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh "
    "IsNaN Relu Sigmoid Softplus Softsign Erf HardSwish Mish Not BitwiseNot"
)
WITH_NUMBERS = {
    "LeakyRelu": ["alpha"],
    "ThresholdedRelu": ["alpha"],
    "Elu": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "Celu": ["alpha"],
    "HardSigmoid": ["alpha", "beta"],
    "Swish": ["alpha"],
    "Shrink": ["bias", "lambd"],
}
BINARY = "Add Sub Mul Div Mod Less LessOrEqual Greater GreaterOrEqual Equal And Or Xor BitwiseAnd BitwiseOr BitwiseXor"
REDUCTIONS = "Sum Prod Max Min Mean L1 L2 SumSquare LogSum LogSumExp"
EQUATIONS = (
    "ij,jk->ik ij,jk bij,bjk->bik ...ij,...jk->...ik ii->i ii ij->ji ji ij-> i,i i,j ij,j ...i,i ...ii->...i "
    "ij,jk,kl->il ij,ij,ij->j iij,jk->ki a...,a...->... Ba,aA ,i->i i...j->j...i bhqd,bhkd->bhqk ij,kl->"
)


def type_for(draw, op):
    if op in ("And", "Or", "Xor", "Not"):
        return "bool"
    return draw.pick(*INTEGERS if op.startswith("Bit") else ANY if op == "Equal" else NUMBERS)


def tolerance_for(dtype):
    """ONNX Runtime rounds float16 after each step of an op that it runs as a function."""
    return 1e-2 if dtype == "float16" else 1e-4


def unary(draw, op):
    x = draw.array(draw.shape(), type_for(draw, op))
    attributes = {name: draw.maybe(draw.pick(0.25, 1.0, 2.0)) for name in WITH_NUMBERS.get(op, ())}
    if op == "Gelu":
        attributes = {"approximate": draw.maybe("tanh")}
    if op == "IsInf":
        attributes = {"detect_negative": draw.maybe(0), "detect_positive": draw.maybe(0)}
    if op in ("IsInf", "IsNaN") and x.dtype.kind == "f":
        x = np.asarray(np.round(x) / np.zeros_like(x))
    return node(op, [x], draw.opset(op), tolerance=tolerance_for(x.dtype), **attributes)


def binary(draw, op):
    shape, dtype, attributes = draw.shape(), type_for(draw, op), {}
    a, b = (draw.array(draw.broadcasting_to(shape), dtype) for _ in range(2))
    if op in ("Div", "Mod"):
        b[b == 0] = 3
    if op == "Mod":
        attributes = {"fmod": draw.maybe(1)}
    if op == "BitShift":
        attributes = {"direction": draw.pick("LEFT", "RIGHT")}
    if op == "PRelu":
        a = draw.array(shape, dtype)
    if op == "Pow":
        b = draw.array(b.shape, draw.pick(dtype, "float32", "int64"))
        if a.dtype.kind != "f":
            a, b = np.asarray(abs(a) + 1), np.asarray(b % 5)
    return node(op, [a, b], draw.opset(op), **attributes)


def variadic(draw, op):
    shape, dtype = draw.shape(), draw.pick(*NUMBERS)
    xs = [draw.array(draw.broadcasting_to(shape), dtype) for _ in range(draw.int(1, 4))]
    return node(op, xs, draw.opset(op))


def where(draw):
    shape, dtype = draw.shape(), draw.pick(*ANY)
    xs = [draw.array(draw.broadcasting_to(shape), each) for each in ("bool", dtype, dtype)]
    return node("Where", xs, draw.opset("Where"))


def clip(draw):
    opset, dtype = draw.opset("Clip"), draw.pick(*NUMBERS)
    x, bounds = draw.array(draw.shape(), dtype), [draw.maybe(draw.array([], dtype)) for _ in range(2)]
    if opset < 11:
        return node("Clip", [x], opset, min=draw.maybe(-1.0), max=draw.maybe(0.5))
    return node("Clip", [x, *bounds], opset)


def cast(draw):
    op, target = draw.pick("Cast", "Cast", "CastLike"), draw.array([1], draw.pick(*ANY))
    x = draw.array(draw.shape(), draw.pick(*NUMBERS, "bool"))
    if target.dtype.kind == "u" and x.dtype.kind == "f":
        x = np.asarray(abs(x))
    if x.dtype != bool and draw.chance(0.2):
        x = x.astype(str).astype(object)
    if op == "CastLike":
        return node(op, [x, target], draw.opset(op))
    return node(op, [x], draw.opset(op), to=helper.np_dtype_to_tensor_dtype(target.dtype))


def along_an_axis(draw, op):
    opset, shape = draw.opset(op), draw.shape(1)
    attributes = {"axis": draw.maybe(draw.axis(len(shape), opset >= 11))}
    if op.startswith("Arg"):
        attributes |= {"keepdims": draw.maybe(0), "select_last_index": draw.maybe(1) if opset >= 12 else None}
    return node(op, [draw.array(shape, draw.pick(*NUMBERS))], opset, **attributes)


def reduction(draw, op):
    opset, x = draw.opset(op), draw.array(draw.shape(), draw.pick(*NUMBERS, "bool"))
    if op == "ReduceLogSumExp" and x.dtype.kind != "f":  # rounding decides which integer it is
        x = x.astype(np.float32)
    if op == "ReduceLogSum" and x.dtype != bool:
        x = np.asarray(abs(x) + 1)
    axes, keepdims = draw.maybe(draw.axes(x.ndim, opset >= 11, least=0)), draw.maybe(0)
    if opset < (13 if op == "ReduceSum" else 18):
        return node(op, [x], opset, axes=axes or None, keepdims=keepdims)
    axes = None if axes is None else np.int64(axes)
    return node(op, [x, axes], opset, keepdims=keepdims, noop_with_empty_axes=draw.maybe(1))


def cumulative(draw, op):
    x = draw.array(draw.shape(1), draw.pick(*NUMBERS))
    axis = draw.pick(np.int32, np.int64)(draw.axis(x.ndim))
    return node(op, [x, axis], draw.opset(op), exclusive=draw.maybe(1), reverse=draw.maybe(1))


def top_k(draw):
    opset, x = draw.opset("TopK"), draw.array(draw.shape(1), draw.pick(*NUMBERS))
    axis = draw.axis(x.ndim)
    count = draw.int(0, x.shape[axis])
    if opset < 10:
        return node("TopK", [x], opset, 2, axis=axis, k=count)
    return node("TopK", [x, np.int64([count])], opset, 2, axis=axis, largest=draw.maybe(0) if opset > 10 else None)


def unique(draw):
    x = draw.array(draw.shape(1, 3), draw.pick("float32", "int64", "int8", "str"))
    x = x if x.dtype == object else np.sign(x)
    return node("Unique", [x], 11, draw.int(1, 4), axis=draw.maybe(draw.axis(x.ndim)), sorted=draw.maybe(0))


def matmul(draw):
    batch, (rows, inner, columns), dtype = draw.shape(0, 2), draw.shape(3, 3), draw.pick(*NUMBERS)
    left = draw.pick([inner], [*draw.broadcasting_to(batch), rows, inner])
    right = draw.pick([inner], [*draw.broadcasting_to(batch), inner, columns])
    return node("MatMul", [draw.array(left, dtype), draw.array(right, dtype)], draw.opset("MatMul"))


def gemm(draw):
    (rows, inner, columns), dtype = draw.shape(3, 3), draw.pick(*FLOATS)
    a, b, c = (draw.array(s, dtype) for s in ([rows, inner], [inner, columns], draw.broadcasting_to([rows, columns])))
    flips = {"transA": draw.maybe(1), "transB": draw.maybe(1)}
    factors = [a.T if flips["transA"] else a, b.T if flips["transB"] else b]
    scales = {"alpha": draw.maybe(0.5), "beta": draw.pick(None, 0.0, -2.0)}
    return node("Gemm", [*factors, draw.maybe(c)], draw.opset("Gemm"), **flips, **scales)


def einsum(draw):
    """None is empty, which can crash ONNX Runtime."""
    equation, dtype = draw.pick(*EQUATIONS.split()), draw.pick("float32", "float64", "int64")
    terms = equation.partition("->")[0].replace("...", ".").split(",")
    sizes = {label: draw.shape(1, 1, empty=0) for label in sorted(set(equation))} | {".": draw.shape(0, 2, empty=0)}
    xs = [draw.array([size for label in term for size in sizes[label]], dtype) for term in terms]
    return node("Einsum", xs, 12, equation=equation)


def det(draw):
    side = draw.int(1, 4)
    return node("Det", [draw.array([*draw.shape(0, 2), side, side]) + 9 * np.eye(side, dtype="f")], draw.opset("Det"))


def each(draw_node, names):
    return [(draw_node, name) for name in names.split()]


@pytest.mark.parametrize(
    ("draw_node", "op"),
    [
        *each(unary, f"{UNARY} {' '.join(WITH_NUMBERS)} Gelu IsInf"),
        *each(binary, f"{BINARY} BitShift PRelu Pow"),
        *each(variadic, "Max Min Sum Mean"),
        *each(along_an_axis, "Softmax LogSoftmax Hardmax ArgMax ArgMin"),
        *[(reduction, f"Reduce{name}") for name in REDUCTIONS.split()],
        *each(cumulative, "CumSum CumProd"),
    ],
)
def test_families(draw_node, op):
    check_drawn(draw_node, op)


@pytest.mark.parametrize("draw_node", [where, clip, cast, top_k, unique, matmul, gemm, einsum, det])
def test_drawn(draw_node):
    check_drawn(draw_node)


@pytest.mark.parametrize("bounds", [[], [np.float32(0)], [None, np.float32(0)]])
def test_a_bound_that_is_left_out_is_finite(bounds):
    agrees("Clip", [np.float32([-np.inf, 1, np.inf]), *bounds], 13)


def test_empty_axes():
    agrees("ReduceMean", [np.zeros((2, 0), np.float32)], 13, axes=[1])
    agrees("ArgMax", [np.zeros((0, 0, 2), np.float32)], 13)
