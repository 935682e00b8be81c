"""Draws models of one op or a few, in each of its types. `CASES` has a function and its arguments for each name."""

from functools import partial

import ml_dtypes
import numpy as np

from tests.dialects.tflite.models import FLOAT, Kind, Model

CASES = {}
INTEGERS = ("int8", "uint8", "int16")
ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def case(ops, types):
    def register(function):
        for op in ops.split():
            CASES.update({f"{op}/{dtype}": partial(function, op=op, dtype=dtype) for dtype in types})
        return function

    return register


class Draw(Model):
    """A model with a source of random numbers."""

    kernels = "BUILTIN_REF"

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self, low=1, high=4):
        return int(self.random.integers(low, high + 1))

    def kind(self, dtype, reach=4.0):
        """A type whose numbers go about so far to either side."""
        if dtype not in INTEGERS:
            return Kind(dtype)
        limits = np.iinfo(dtype)
        scale = np.float32(reach * self.random.uniform(1, 3) / (limits.max - limits.min))
        return Kind(dtype, scale, 0 if dtype == "int16" else limits.min + self.size(64, 192))

    def values(self, dtype, *shape, least=None):
        if dtype == "float32":
            drawn = self.random.normal(size=shape).astype(dtype)
            return drawn if least is None else np.abs(drawn) + np.float32(0.1)
        if dtype == "int4":
            return self.random.integers(-7, 8, shape).astype(ml_dtypes.int4)
        most = np.iinfo(dtype).max if dtype in INTEGERS else 50
        low = (0 if dtype == "uint8" else -most) if least is None else least
        return self.random.integers(low, most + 1, shape).astype(dtype)

    def data(self, dtype, *shape, kind=None, is_positive=False):
        kind = kind or self.kind(dtype)
        return self.input(self.values(dtype, *shape, least=kind.zero + 1 if is_positive else None), kind), kind

    def layer(self, dtype, data, shape, axis):
        """Weights with their channels along an axis, a bias, and the type of the result."""
        count = shape[axis]
        if dtype == "float32":
            return self.constant(self.values(dtype, *shape)), self.constant(self.values(dtype, count)), FLOAT
        if dtype == "uint8":
            kind = self.kind(dtype, 1)
        else:
            scales = self.random.uniform(0.002, 0.006, self.one_of(1, count) if axis == 0 else count)
            kind = Kind(
                "int4" if dtype == "int4" else "int8", np.float32(scales * (16 if dtype == "int4" else 1)), 0, axis
            )
        weights = self.constant(self.values(kind.dtype, *shape), kind)
        if data.scale is None:
            return weights, self.constant(self.values("float32", count)), FLOAT
        wide = "int32" if dtype != "int16" else "int64" if axis else self.one_of("int32", "int64")
        bias = self.constant(self.values(wide, count) * 100, Kind(wide, data.scale * np.float32(kind.scale)))
        return weights, bias, self.kind(data.dtype, 12)

    def window(self):
        return {"padding": self.one_of("SAME", "VALID"), "stride_h": self.size(1, 3), "stride_w": self.size(1, 2)}


def data_type(dtype):
    """Hybrid ops have floats for data, and weights of 4 bits go with int8."""
    return {"hybrid": "float32", "int4": "int8"}.get(dtype, dtype)


def bias_type(m, bias):
    stored = m.subgraph["tensors"][bias]["type"]
    return {"quantized_bias_type": stored} if m.subgraph["tensors"][0]["type"] == "INT16" else {}


LAYERS = ("float32", "hybrid", "int4", *INTEGERS)


@case("CONV_2D DEPTHWISE_CONV_2D", LAYERS)
def convolution(m, op, dtype):
    channels = m.one_of(2, 3, 70)
    x, kind = m.data(data_type(dtype), m.size(1, 2), 7, 6, channels)
    options = m.window() | {"dilation_h_factor": m.size(1, 2), "fused_activation_function": m.one_of(*ACTIVATIONS)}
    if op == "CONV_2D":
        weights, bias, result = m.layer(dtype, kind, (m.size(2, 4), 3, m.size(1, 3), channels), 0)
        options |= bias_type(m, bias)
    else:
        options["depth_multiplier"] = m.size(1, 2)
        weights, bias, result = m.layer(dtype, kind, (1, 3, 2, channels * options["depth_multiplier"]), 3)
    m.gives(m.op(op, [x, weights, bias], result, **options))


@case("TRANSPOSE_CONV", ("float32", "hybrid", *INTEGERS))
def transposed_convolution(m, op, dtype):
    options = m.window()
    sizes = [m.size(5, 8), m.size(4, 6)]
    spans = [size - 2 * (options["padding"] == "VALID") for size in sizes]
    counts = [-(-span // options[stride]) for span, stride in zip(spans, ("stride_h", "stride_w"), strict=True)]
    x, kind = m.data(data_type(dtype), 2, *counts, 3)
    weights, bias, result = m.layer(dtype, kind, (2, 3, 3, 3), 0)
    m.gives(m.op(op, [m.constant([2, *sizes, 2]), weights, x, bias], result, **options, **bias_type(m, bias)))


@case("FULLY_CONNECTED", LAYERS)
def fully_connected(m, op, dtype):
    depth = m.one_of(4, 10, 600)
    x, kind = m.data(data_type(dtype), 2, 3, depth)
    weights, bias, result = m.layer(dtype, kind, (5, depth), 0)
    flags = {flag: m.one_of(False, True) for flag in ("keep_num_dims", "asymmetric_quantize_inputs")}
    m.gives(m.op(op, [x, weights, bias], result, fused_activation_function=m.one_of(*ACTIVATIONS), **flags))


@case("BATCH_MATMUL", ("float32", "hybrid", "int8", "int16"))
def batch_product(m, op, dtype):
    a, _ = m.data(data_type(dtype), 2, 4, 4)
    if dtype == "hybrid":
        b = m.constant(m.values("int8", 4, 4), Kind("int8", 0.01))
    else:
        b, _ = m.data(dtype, m.size(1, 2), 4, 4)
    flags = {flag: m.one_of(False, True) for flag in ("adj_x", "adj_y", "asymmetric_quantize_inputs")}
    m.gives(m.op(op, [a, b], m.kind(data_type(dtype), 30), **flags))


@case("AVERAGE_POOL_2D MAX_POOL_2D", ("float32", *INTEGERS))
@case("L2_POOL_2D", ("float32",))
def pool(m, op, dtype):
    x, kind = m.data(dtype, 2, 6, 5, 3)
    options = m.window() | {"filter_height": m.size(1, 4), "filter_width": m.size(1, 3)}
    m.gives(m.op(op, [x], kind, fused_activation_function=m.one_of(*ACTIVATIONS), **options))


@case("ADD SUB MUL", ("float32", "int32", *INTEGERS))
@case("SQUARED_DIFFERENCE", ("float32", "int8"))
@case("PRELU", ("float32", "int8", "uint8"))
@case("DIV", ("float32",))
def arithmetic(m, op, dtype):
    a, _ = m.data(dtype, 3, 5, 8)
    b, _ = m.data(dtype, *m.one_of((3, 5, 8), (5, 1), (8,)))
    options = {"fused_activation_function": m.one_of(*ACTIVATIONS)} if len(op) == 3 else {}
    m.gives(m.op(op, [a, b], m.kind(dtype, 10), **options))


@case("LESS GREATER_EQUAL EQUAL NOT_EQUAL", ("float32", "int8", "uint8"))
def comparison(m, op, dtype):
    m.gives(m.op(op, [m.data(dtype, 20, 1)[0], m.data(dtype, 20)[0]], Kind("bool")))


@case("RELU RELU6 LEAKY_RELU", ("float32", *INTEGERS))
@case("HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1 GELU", ("float32", "int8", "uint8"))
@case("EXP ABS", ("float32", "int8", "int16"))
@case("LOG RSQRT", ("float32", "int8", "int16"))
@case("ELU", ("float32", "int8"))
def function(m, op, dtype):
    x, _ = m.data(dtype, 200, is_positive=op in ("LOG", "RSQRT"))
    options = {"LEAKY_RELU": {"alpha": m.one_of(0.1, 0.3)}, "GELU": {"approximate": m.one_of(False, True)}}
    m.gives(m.op(op, [x], m.kind(dtype, 6), **options.get(op, {})))


def fixed_kind(op, dtype):
    """The type that LiteRT demands of the result of an op with a fixed range."""
    if dtype == "float32":
        return FLOAT
    if dtype == "int16":
        return Kind(dtype, 2**-15)
    scale, zero = {"TANH": (1 / 128, 0), "L2_NORMALIZATION": (1 / 128, 0), "LOG_SOFTMAX": (1 / 16, 127)}.get(
        op, (1 / 256, -128)
    )
    return Kind(dtype, scale, zero + 128 * (dtype == "uint8"))


@case("SOFTMAX LOGISTIC TANH", ("float32", *INTEGERS))
@case("LOG_SOFTMAX L2_NORMALIZATION", ("float32", "int8", "uint8"))
def with_a_fixed_range(m, op, dtype):
    x, _ = m.data(dtype, 12, m.one_of(3, 20), kind=m.kind(dtype, m.one_of(4, 20)))
    m.gives(m.op(op, [x], fixed_kind(op, dtype), **({"beta": m.one_of(1.0, 0.6)} if op == "SOFTMAX" else {})))


@case("MEAN SUM", ("float32", *INTEGERS))
@case("REDUCE_MAX", ("int8",))
def reduction(m, op, dtype):
    x, kind = m.data(dtype, 2, 5, 3, 6)
    axes = m.constant(m.one_of([1, 2], [-1], [0, 2, 2]))
    result = kind if op == "REDUCE_MAX" else m.kind(dtype, 20 if op == "SUM" else 3)
    m.gives(m.op(op, [x, axes], result, keep_dims=m.one_of(False, True)))


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", ("float32", *INTEGERS))
def resize(m, op, dtype):
    x, kind = m.data(dtype, 1, 4, 5, 2)
    options = m.one_of({}, {"align_corners": True}, {"half_pixel_centers": True})
    m.gives(m.op(op, [x, m.constant([m.size(1, 9), m.size(2, 11)])], kind, **options))


@case("QUANTIZE", ("float32", *INTEGERS))
def quantize(m, op, dtype):
    x, _ = m.data(dtype, 100)
    codes = m.op(op, [x], m.kind({"uint8": "int8", "int16": "int8"}.get(dtype, m.one_of(*INTEGERS))))
    m.gives(codes, m.op("DEQUANTIZE", [codes], FLOAT))


@case("PAD", INTEGERS)
def pad(m, op, dtype):
    x, kind = m.data(dtype, 2, 3, 3, 1)
    padded = m.op(op, [x, m.constant([[0, 0], [1, 2], [0, 1], [0, 0]])], kind)
    m.gives(padded, m.op("SPACE_TO_BATCH_ND", [x, m.constant([2, 2]), m.constant([[1, 0], [0, 1]])], kind))


@case("CONCATENATION", ("uint8",))
def concatenation(m, op, dtype):
    m.gives(m.op(op, [m.data(dtype, 3, 20)[0], m.data(dtype, 2, 20)[0]], m.kind(dtype), axis=-2))


@case("EMBEDDING_LOOKUP", ("float32", "hybrid"))
def embedding(m, op, dtype):
    ids = m.input(np.int32([3, 0, 3]))
    kind = FLOAT if dtype == "float32" else Kind("int8", m.random.uniform(0.1, 1, m.one_of(1, 5)).astype(np.float32))
    m.gives(m.op(op, [ids, m.constant(m.values(kind.dtype, 5, 4), kind)], FLOAT))


@case("OTHERS", ("float32",))
def others(m, op, dtype):
    x, _ = m.data(dtype, 1, 4, 4, 6)
    rows = m.op("RESHAPE", [x], FLOAT, new_shape=[4, 1, -1])
    matrix = m.op("SQUEEZE", [rows], FLOAT, squeeze_dims=[1])
    spectrum = m.op("RFFT2D", [matrix, m.constant([4, 16])], Kind("complex64"))
    bounds = [m.constant(each) for each in ([1, 2], [2, 9], [1, 2])]
    m.gives(
        *(m.op(part, [spectrum], FLOAT) for part in ("REAL", "IMAG", "COMPLEX_ABS")),
        m.op("RANK", [rows], Kind("int32")),
        m.op("STRIDED_SLICE", [matrix, *bounds], FLOAT, offset=True),
        m.op("SEGMENT_SUM", [matrix, m.constant([0, 0, 1, 2])], FLOAT),
        m.op("DYNAMIC_UPDATE_SLICE", [matrix, m.constant(m.values(dtype, 2, 3)), m.constant([3, 1])], FLOAT),
    )


@case("LOCAL_RESPONSE_NORMALIZATION", ("float32",))
def local_normalization(m, op, dtype):
    m.kernels = "BUILTIN"  # the reference kernel leaves out the last channel of each window
    m.gives(m.op(op, [m.data(dtype, 1, 2, 2, 6)[0]], FLOAT, radius=m.size(1, 2), bias=1.5, alpha=0.3, beta=0.7))


@case("Convolution2DTransposeBias", ("float32",))
def transposed_convolution_with_bias(m, op, dtype):
    m.kernels = "BUILTIN"
    x, kind = m.data(dtype, 1, 2, 4, 3)
    weights, bias, _ = m.layer(dtype, kind, (2, 2, 2, 3), 0)
    options = np.int32([m.one_of(1, 2), 2, 2]).tobytes()
    m.gives(m.op(op, [x, weights, bias], m.tensor(FLOAT, (1, 4, 8, 2)), custom=options))


@case("WHILE IF", ("float32",))
def control(m, op, dtype):
    x, _ = m.data(dtype, 3)
    count = m.input(np.int32(m.size(0, 3)))
    if op == "IF":
        flag = m.op("GREATER", [count, m.constant(1)], Kind("bool"))
        m.gives(m.op(op, [flag, x, count], *m.like(x, count), then_subgraph_index=2, else_subgraph_index=3)[0])
    else:
        m.gives(*m.op(op, [x, count], *m.like(x, count), cond_subgraph_index=1, body_subgraph_index=2))
    for name in ("condition", "body", "other"):
        m.begin(name)
        x, count = m.input(m.values(dtype, 3)), m.input(np.int32(0))
        if name == "condition":
            m.gives(m.op("GREATER", [count, m.constant(0)], Kind("bool")))
        else:
            changed = m.op("SIN" if name == "body" else "EXP", [x], *m.like(x))
            m.gives(changed, m.op("SUB", [count, m.constant(1)], Kind("int32")))


@case("VARIABLE", ("float32",))
def variable(m, op, dtype):
    x, _ = m.data(dtype, 3)
    m.op("CALL_ONCE", [], init_subgraph_index=1)
    handle = m.op("VAR_HANDLE", [], Kind("resource"), shared_name="total")
    total = m.op("ADD", [m.op("READ_VARIABLE", [handle], *m.like(x)), x], *m.like(x))
    m.op("ASSIGN_VARIABLE", [handle, total])
    m.gives(total).begin("start")
    handle = m.op("VAR_HANDLE", [], Kind("resource"), shared_name="total")
    m.op("ASSIGN_VARIABLE", [handle, m.constant(m.values(dtype, 3))])


@case("SATURATION", ("float32",))
def saturation(m, op, dtype):
    x = m.input(np.float32([3e38, -np.inf, 1]))
    m.gives(*(m.op(name, [x, m.constant(np.float32(3e38))], FLOAT) for name in ("ADD", "SUB", "MUL")))


@case("UNIDIRECTIONAL_SEQUENCE_LSTM", ("float32", "hybrid", "int8"))
@case("LSTM", ("float32",))
def lstm(m, op, dtype):
    is_integer, cells, batch = dtype == "int8", 5, 2
    has_input_gate, has_peepholes, has_projection, has_norms, is_time_major = m.random.random(5) < 0.5
    width = 3 if has_projection else cells
    has_peepholes &= not (is_integer and has_projection)  # LiteRT then takes the wrong count of them
    options = {"fused_activation_function": "TANH", "cell_clip": m.one_of(0.0, 0.8), "proj_clip": m.one_of(0.0, 0.5)}
    steps = () if op == "LSTM" else (batch,)
    x, _ = m.data(data_type(dtype), *steps, batch, 4)
    options |= {"time_major": bool(is_time_major)} if steps else {}
    options["asymmetric_quantize_inputs"] = m.one_of(False, True)
    hidden = Kind("int8", 1 / 128, m.size(-9, 9)) if is_integer else FLOAT

    def weights(*shape, stored="int8"):
        if dtype == "float32":
            return m.constant(m.values(dtype, *shape))
        return m.constant(m.values(stored, *shape), Kind(stored, np.float32(m.size(2, 4) / 2 / np.iinfo(stored).max)))

    def bias(count):
        return m.constant(m.values("int32", count) * 99 if is_integer else m.values("float32", count))

    def gates(make, count=4, is_there=True):
        return [make() if is_there and (gate or has_input_gate) else -1 for gate in range(count)]

    operands = [x, *gates(lambda: weights(cells, 4)), *gates(lambda: weights(cells, width))]
    operands += gates(lambda: weights(cells, stored="int16" if is_integer else "int8"), 3, has_peepholes)
    operands += gates(lambda: bias(cells))
    operands += [weights(width, cells), bias(width)] if has_projection else [-1, -1]
    operands.append(m.tensor(hidden, (batch, width), is_variable=True))
    operands.append(
        m.tensor(Kind("int16", 2.0 ** -m.size(11, 13)) if is_integer else FLOAT, (batch, cells), is_variable=True)
    )
    operands += gates(lambda: bias(cells), 4, has_norms and not is_integer)
    inner = Kind("int8", 1 / 128, 0) if has_projection else hidden
    intermediates = [m.tensor(each) for each in (*[FLOAT] * 4, inner)] if is_integer else []
    m.gives(m.op(op, operands, hidden, intermediates=intermediates, **options))


@case("SVDF", ("float32", "int8"))
def svdf(m, op, dtype):
    x, _ = m.data(dtype, 2, 5)
    is_integer = dtype == "int8"
    kinds = (
        [Kind("int8", 0.004), Kind("int16", 2e-5), Kind("int32", 1e-8), Kind("int16", 4e-4)]
        if is_integer
        else [FLOAT] * 4
    )
    weights = [
        m.constant(m.values(kind.dtype, *shape), kind)
        for kind, shape in zip(kinds, [(6, 5), (6, 3), (3,)], strict=False)
    ]
    state = m.tensor(kinds[3], (2, 18), is_variable=True)
    m.gives(m.op(op, [x, *weights, state], m.kind(dtype), rank=2, fused_activation_function="RELU"))


@case("TFLite_Detection_PostProcess", ("float32", "uint8"))
def detection(m, op, dtype):
    boxes, classes = 30, 3
    offsets, _ = m.data(dtype, 1, boxes, 4)
    distinct = m.random.permutation(200)[: boxes * (classes + 1)].reshape(1, boxes, -1)
    kind = Kind(dtype, 1 / 200) if dtype == "uint8" else FLOAT
    scores = m.input((distinct if dtype == "uint8" else distinct / 200).astype(dtype), kind)
    sizes = m.random.integers(40, 120, (boxes, 4))
    anchors = m.constant((sizes if dtype == "uint8" else sizes / 200).astype(dtype), kind)
    options = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0, "num_classes": classes}
    options |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.6, "max_detections": 5, "detections_per_class": 3}
    is_regular = m.one_of(False, True)
    options |= {"use_regular_nms": is_regular, "max_classes_per_detection": 1 if is_regular else m.size(1, 2)}
    m.gives(*m.op(op, [offsets, scores, anchors], *[FLOAT] * 4, **options))


def drawn(name, seed):
    model = Draw(seed)
    CASES[name](model)
    return model
