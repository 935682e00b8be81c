"""Cases for arithmetic, reductions, linear algebra and random numbers. A tuple holds positional inputs."""

import numpy as np

from tests.dialects.tensorflow.ops.drawing import ALL_FLOATS, FLOATS, INDICES, NUMBERS, REALS, WIDE, case, int32

COMPLEX = ("complex64", "complex128")
BITS = (*INDICES, "uint8", "int8")


def unary(names, dtypes):
    case(names)(lambda d: ([d.array(dtypes=dtypes, special=True)], {}))


def binary(names, dtypes, special=True, broadcasts=True):
    @case(names)
    def draw(d):
        shape = d.shape()
        x = d.array(d.narrower(shape) if broadcasts else shape, dtypes, special)
        return [x, d.like(x, d.pick(*[d.narrower(shape)] * 9, [5]) if broadcasts else shape, special)], {}


unary("Abs Neg Sign Square Relu", REALS)
unary("Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sin Cos Tanh Sigmoid", (*ALL_FLOATS, "complex64"))
unary("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Erfc Lgamma Floor Ceil Round IsNan IsInf IsFinite", FLOATS)
unary("Relu6 Elu Selu Softplus Softsign", ALL_FLOATS)
unary("Invert PopulationCount", BITS)
unary("Rint", WIDE)
unary("LogicalNot", ("bool",))
unary("Real Imag Angle ComplexAbs Conj", ("complex64",))
case("Digamma L2Loss")(lambda d: ([d.array(dtypes=WIDE)], {}))
case("Erfinv Ndtri")(lambda d: ([np.asarray(d.unit(d.shape(), d.pick(*WIDE)) ** d.pick(1, 4))], {}))
case("LeakyRelu")(lambda d: ([d.array(dtypes=FLOATS, special=True)], {"alpha": d.pick(0.2, 1.5, -0.5)}))
case("Softmax LogSoftmax")(lambda d: ([d.array(d.shape(1), FLOATS)], {}))
case("Bucketize")(lambda d: ([d.array(dtypes=(*WIDE, "int32"))], {"boundaries": [-1.0, 0.0, 2.5]}))
case("Bitcast")(lambda d: ([d.array(dtypes=BITS)], {"type": d.pick("int16", "uint8", "int32")}))
binary("Add AddV2 Sub Mul SquaredDifference Equal NotEqual", (*NUMBERS, ALL_FLOATS[-1]))
binary("Maximum Minimum Less LessEqual Greater GreaterEqual", REALS)
binary("Div FloorMod Pow", REALS, special=False)
binary("FloorDiv Mod TruncateMod TruncateDiv", (*WIDE, *INDICES), special=False)
binary("RealDiv Atan2 Xlogy Xlog1py Xdivy MulNoNan DivNoNan NextAfter", WIDE)
binary("Complex", ("float32",))
binary("LogicalAnd LogicalOr", ("bool",))
binary("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", BITS)
binary("ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad", WIDE, False, False)
binary("TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", (*WIDE, "complex64"), False, False)
binary("ApproximateEqual", WIDE, False, False)


@case("Cast")
def cast(d):
    x = d.array(dtypes=(*NUMBERS, "bool", ALL_FLOATS[-1]))
    target = d.pick(*ALL_FLOATS, *INDICES, "int8", *["bool"] * (x.dtype.kind != "c"), "complex128")
    return [x], {"DstT": target, "Truncate": x.dtype == "float32" and d.flag()}


@case("AddN")
def add_n(d):
    x = d.array(dtypes=NUMBERS)
    return [[x, *[d.like(x) for _ in range(d.int(0, 3))]]], {}


@case("Select SelectV2")
def select(d):
    x = d.array(dtypes=(*REALS, "object"))
    shape = d.pick(x.shape, x.shape[:1], ()) if d.op == "Select" else d.narrower(x.shape)
    return [d.array(shape, "bool"), x, d.like(x)], {}


@case("ClipByValue")
def clip(d):
    x = d.array(dtypes=REALS)
    low = d.like(x, d.pick(x.shape, ()))
    return [x, low, np.asarray(low + 2)], {}


@case("Cross")
def cross(d):
    x = d.array([*d.shape(), 3], (*WIDE, "int32"))
    return [x, d.like(x)], {}


@case("Sum Mean Prod Max Min All Any EuclideanNorm")
def reduction(d):
    dtypes = "bool" if d.op in ("All", "Any") else WIDE if d.op == "EuclideanNorm" else REALS
    x = d.array(d.pick(d.shape(), d.shape(), [17, 16, 18] if d.op != "Prod" and dtypes != "bool" else [2]), dtypes)
    x = x.astype("float64") if x.size > 1000 and x.dtype.kind == "f" else x
    axes = int32([axis - x.ndim * d.flag() for axis in d.rng.permutation(x.ndim) if d.flag()])
    return [x, axes.reshape(()) if axes.size == 1 and d.flag() else axes], {"keep_dims": d.flag()}


@case("ArgMax ArgMin")
def arg_extreme(d):
    x = d.ints(0, 2, d.shape(1), d.pick(*REALS))  # full of ties
    return [x, d.axis(x.ndim)], {"output_type": d.pick(*INDICES)}


@case("Cumsum Cumprod CumulativeLogsumexp")
def scan(d):
    x = d.array(d.shape(1), WIDE if "Log" in d.op else NUMBERS)
    return [x, d.axis(x.ndim)], {"exclusive": d.flag(), "reverse": d.flag()}


@case("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin")
def segment(d):
    x = d.array(d.shape(1), (*WIDE, "int32"))
    return [x, np.sort(d.ints(0, 4, len(x)))], {}


@case("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin")
def unsorted_segment(d):
    x = d.array(d.shape(1, empty=False), REALS)
    return [x, d.ints(-1, 3, x.shape[: d.int(0, x.ndim)]), int32(d.int(3, 6))], {}


@case("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentMeanWithNumSegments")
@case("SparseSegmentSumWithNumSegments SparseSegmentSqrtNWithNumSegments")
def sparse_segment(d):
    x, count = d.array(d.shape(1, empty=False), WIDE), d.int(0, 5)
    return [x, d.ints(0, len(x) - 1, count), np.sort(d.ints(0, 3, count)), *[int32(5)] * ("Num" in d.op)], {}


@case("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad")
def sparse_segment_grad(d):
    return [d.array([3, 2]), d.ints(0, 3, 5), np.sort(d.ints(0, 2, 5)), int32(4)], {}


@case("MatMul SparseMatMul")
def matmul(d):
    (m, k, n), flips = d.shape(3, 3), {"transpose_a": d.flag(), "transpose_b": d.flag()}
    a = d.array([k, m] if flips["transpose_a"] else [m, k], NUMBERS if d.op == "MatMul" else "float32")
    return [a, d.like(a, [n, k] if flips["transpose_b"] else [d.pick(k, k, k, 5), n])], flips


@case("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def batch_matmul(d):
    (m, k, n), batch, flips = d.shape(3, 3), d.shape(0, 2), {"adj_x": d.flag(), "adj_y": d.flag()}
    a = d.array([*batch, *([k, m] if flips["adj_x"] else [m, k])], NUMBERS)
    if d.op == "BatchMatMulV3":
        flips["Tout"] = a.dtype.name
    other = batch if d.op == "BatchMatMul" else d.narrower(batch)
    return [a, d.like(a, [*other, *([n, k] if flips["adj_y"] else [k, n])])], flips


@case("Einsum")
def einsum(d):
    equation = d.pick(
        *("ij,jk->ki", "abc,cde->abde", "aecd,abcd->acbe", ".ij,.jk->.ik", "i.,.i->.", "iij,jk->i", "ab,cd->db"),
        *("ii->i", "i->ii", ".ab->b.", "a,a->", "ij,j->iij"),
    )
    sizes, batch = {label: d.int(1, 3) for label in "abcdeijk"}, d.shape(0, 2, empty=False)
    terms, dtype = equation.split("->")[0].split(","), d.pick(*WIDE, "int32")
    shapes = [[n for label in term for n in (d.narrower(batch) if label == "." else [sizes[label]])] for term in terms]
    return [[d.array(shape, dtype) for shape in shapes]], {"equation": equation.replace(".", "...")}


@case("Cholesky MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSolve MatrixTriangularSolve MatrixSolveLs")
def square(d):
    *batch, n = d.shape(1, empty=False)
    a = d.array([*batch, n, n], ("float64", "complex128"))
    a = a @ a.conj().swapaxes(-1, -2) + np.eye(n) if d.op == "Cholesky" else a + 8 * np.eye(n)
    flags = {"MatrixInverse": ["adjoint"], "MatrixSolve": ["adjoint"], "MatrixTriangularSolve": ["adjoint", "lower"]}
    rest = [d.like(a, [*batch, n, 2])] * ("Solve" in d.op) + [d.unit((), "float64")] * ("Ls" in d.op)
    return [a.real.copy() if "Ls" in d.op else a, *[np.array(x.real) if "Ls" in d.op else x for x in rest]], {
        name: d.flag() for name in flags.get(d.op, ())
    }


case("Qr")(lambda d: ([d.array(d.shape(2, empty=False), "float64")], {"full_matrices": d.flag()}))
case("Diag")(lambda d: ([d.array(d.shape(1, 2, empty=False), NUMBERS)], {}))
case("DiagPart")(lambda d: ([d.array(d.shape(1, 2) * 2, NUMBERS)], {}))
case("MatrixDiag MatrixDiagPart")(lambda d: ([d.array(d.shape(2), NUMBERS)], {}))
case("MatrixBandPart")(lambda d: ([d.array(d.shape(2), REALS), d.ints(-1, 2), d.ints(-1, 2)], {}))


@case("MatrixDiagV2 MatrixDiagPartV2 MatrixSetDiagV2 MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3")
def band(d):
    x = d.array(d.shape(2, empty=False), REALS)
    *batch, rows, columns = x.shape
    low, high = k = np.sort(d.ints(1 - rows, columns - 1, 2))
    packed = d.like(x, [*batch, *[high - low + 1] * int(low != high), min(rows + min(high, 0), columns - max(low, 0))])
    inputs = {
        "MatrixDiagV3": [packed, k, int32(d.pick(rows, -1)), int32(d.pick(columns, -1)), d.like(x, ())],
        "MatrixDiagPartV3": [x, k, d.like(x, ())],
        "MatrixSetDiagV3": [x, packed, k],
    }
    if d.op.endswith("V2"):
        return inputs[d.op.replace("V2", "V3")], {}
    return inputs[d.op], {"align": d.pick("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")}


@case(" ".join(kind + axes for kind in ("FFT", "IFFT", "RFFT", "IRFFT") for axes in ("", "2D", "3D")))
def fourier(d):
    rank = int(d.op[-2]) if d.op.endswith("D") else 1
    x = d.array([*d.shape(0, 1), *[d.int(2, 6) for _ in range(rank)]], "float32" if d.op[0] == "R" else "complex64")
    return [x, *[d.ints(1, x.shape[-rank:], rank)] * ("R" in d.op)], {}


@case("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal")
def stateless(d):
    return [int32(d.shape()), d.ints(-99, 99, 2, d.pick(*INDICES))], {"dtype": d.pick(*ALL_FLOATS)}


@case("StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2 StatelessRandomUniformFullIntV2")
def keyed(d):
    dtype = d.pick("uint32", "int64") if "Int" in d.op else d.pick(*FLOATS)
    return [int32(d.shape()), d.ints(0, 2**60, 1, "uint64"), d.ints(0, 2**60, 2, "uint64"), int32(1)], {"dtype": dtype}


@case("StatelessRandomUniformInt")
def stateless_int(d):
    low = d.array((), INDICES)
    return [int32(d.shape()), d.ints(0, 99, 2), low, np.asarray(low + d.int(0, 9))], {}


case("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")(lambda d: ([d.ints(-99, 99, 2)], {}))
case("StatelessMultinomial")(lambda d: ([d.array([1, 4]), d.ints(0, 6), d.ints(0, 99, 2)], {}))


case("StatelessRandomUniformFullInt")(lambda d: ([int32(d.shape()), d.ints(0, 99, 2)], {"dtype": d.pick(*INDICES)}))
case("MatrixSetDiag")(lambda d: ([d.array([2, 3, 4]), d.array([2, d.pick(3, 3, 3, 4)])], {}))


@case("StatelessRandomUniformIntV2")
def keyed_int(d):
    stream = [d.ints(0, 2**60, 1, "uint64"), d.ints(0, 2**60, 2, "uint64"), int32(1)]
    return [int32(d.shape()), *stream, d.ints(-5, 0), d.ints(0, 90)], {}
