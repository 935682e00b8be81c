"""Draws nodes of ONNX Runtime's own ops, with their attributes and optional inputs."""

from typing import NamedTuple

import numpy as np

from tests.dialects.onnx.drawn import Draw


class Drawn(NamedTuple):
    inputs: list
    attributes: dict
    outputs: int = 1


class LayerDraw(Draw):
    """Also draws weights, codes and their scales."""

    def size(self, low=1, high=4):
        return self.int(low, high)

    def some(self, **attributes):
        return {name: value for name, value in attributes.items() if self.chance()}

    def normal(self, *shape):
        return np.asarray(self.rng.standard_normal(shape), "f")

    def integers(self, limit, *shape, dtype="int32"):
        return np.asarray(self.rng.integers(0, limit, shape), dtype)

    def scale(self, *shape):
        return np.asarray(self.rng.uniform(0.01, 0.05, shape), "f")

    def code_type(self):
        return self.pick("uint8", "int8")

    def coded(self, dtype, *shape, bits=8):
        """Weights get seven bits, since on some processors ONNX Runtime's products of eight saturate."""
        return (self.integers(2**bits, *shape) - (2 ** (bits - 1) if dtype == "int8" else 0)).astype(dtype)

    def terms(self, dtype):
        return [self.scale(), self.coded(dtype, bits=7)]

    def quantized(self, dtype, *shape):
        return [self.coded(dtype, *shape), *self.terms(dtype)]


DRAWERS = {}


def draws(*ops):
    def register(drawer):
        DRAWERS.update(dict.fromkeys(ops, drawer))
        return drawer

    return register


@draws("Gelu", "QuickGelu", "FastGelu", "BiasGelu")
def gelus(d, op):
    x = d.normal(*d.pick((5,), (2, 3, 5)))
    bias = {"FastGelu": [d.maybe(d.normal(5))], "BiasGelu": [d.normal(5)]}.get(op, [])
    return Drawn([x, *bias], d.some(alpha=0.7) if op == "QuickGelu" else {})


@draws("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_norms(d, op):
    shape, skip = d.pick(((2, 3, 8), (2, 3, 8)), ((2, 3, 8), (1, 3, 8)), ((2, 3, 8), (3, 8)), ((3, 8), (3, 8)))
    vectors = [d.maybe(d.normal(8)) for _ in range(1 if "Simplified" in op else 2)]
    inputs = [d.normal(*shape), d.normal(*skip), d.normal(8), *vectors]
    dtype = d.pick("float32", "float32", "float16")
    inputs = [None if x is None else x.astype(dtype) for x in inputs]
    return Drawn(inputs, d.some(epsilon=0.1), d.pick(1, 4) if dtype == "float32" else 1)


@draws("EmbedLayerNormalization", "QEmbedLayerNormalization")
def embeddings(d, op):
    batch, length = d.size(), d.size()
    has_segments = d.chance()
    ids = [d.integers(9, batch, length), d.integers(2, batch, length) if has_segments else None]
    shapes = [(9, 8), (6, 8), (2, 8) if has_segments else None, (8,), (8,)]
    mask = d.maybe(d.integers(2, batch, length))
    if op == "EmbedLayerNormalization":
        weights = [shape and d.normal(*shape) for shape in shapes]
        positions = d.maybe(d.integers(6, d.pick(1, batch), length))
        return Drawn([*ids, *weights, mask, positions], d.some(epsilon=0.1), d.pick(2, 3))
    dtype = d.code_type()
    weights = [shape and d.coded(dtype, *shape) for shape in shapes]
    terms = [shape and d.scale() for shape in shapes] + [shape and d.coded(dtype) for shape in shapes]
    return Drawn([*ids, *weights, mask, *terms], d.some(epsilon=0.1), 2)


def key_mask(d, batch, queries, keys):
    """Every query sees the first key. With all hidden, the result is the rounding of the scores around -10,000."""
    ends = d.integers(keys, batch) + 1
    raw = d.integers(2, *d.pick((batch, keys), (batch, queries, keys)))
    raw[..., 0] = 1
    return d.pick(None, ends, raw, raw, np.concatenate([ends, 0 * ends]))


@draws("Attention")
def attention(d, op):
    batch, length, heads, past = d.size(), d.size(), d.size(), d.pick(0, 3)
    value_width = 4 if past else d.pick(4, 6)
    widths = [4 * heads, 4 * heads, value_width * heads]
    attributes = d.some(unidirectional=1, scale=0.3, mask_filter_value=-2.0) | {"num_heads": heads}
    if value_width != 4:
        attributes["qkv_hidden_sizes"] = widths
    mask = key_mask(d, batch, length, past + length)
    if "mask_filter_value" in attributes:
        mask = d.pick(mask, d.integers(past + length, 2 * batch), d.integers(2, batch, 1))
    bias = d.maybe(d.normal(d.pick(1, batch), d.pick(1, heads), length, past + length))
    cache = d.normal(2, batch, heads, past, 4) if past else None
    inputs = [d.normal(batch, length, 5), d.normal(5, sum(widths)), d.normal(sum(widths)), mask, cache]
    return Drawn([*inputs, None if past else bias], attributes, 2 if past else d.pick(1, 1 + (value_width == 4)))


@draws("QAttention")
def quantized_attention(d, op):
    batch, length, past = d.size(), d.size(), d.pick(0, 3)
    dtype, columns = d.code_type(), d.pick((), (24,))
    inputs = [d.coded("uint8", batch, length, 8), d.coded(dtype, 8, 24, bits=7), d.normal(24)]
    inputs += [d.scale() / 4, d.scale(*columns) / 4, key_mask(d, batch, length, past + length)]
    inputs += [d.maybe(d.coded("uint8")), d.maybe(d.coded(dtype, *columns, bits=7))]
    inputs += [d.normal(2, batch, 2, past, 4) if past else None]
    return Drawn(inputs, d.some(unidirectional=1, scale=0.3) | {"num_heads": 2}, 2 if past else 1)


@draws("MultiHeadAttention")
def multi_head_attention(d, op):
    batch, queries, keys, heads, past = d.size(), d.size(), d.size(), d.size(), d.pick(0, 0, 3)
    is_split = not past and d.chance()
    value_width = 4 if past or is_split else d.pick(4, 6)
    shapes = [(batch, heads, keys, width) if is_split else (batch, keys, heads * width) for width in (4, value_width)]
    inputs = [d.normal(batch, queries, heads * 4), *(d.normal(*shape) for shape in shapes)]
    inputs += [d.maybe(d.normal(heads * (8 + value_width))), key_mask(d, batch, queries, past + keys)]
    inputs += [d.maybe(d.normal(d.pick(1, batch), d.pick(1, heads), queries, past + keys))]
    if inputs[4] is not None and inputs[4].shape == (2 * batch,):
        inputs[4] = np.concatenate([inputs[4], d.integers(2, batch + 2)])
    inputs += [d.normal(batch, heads, past, 4) for _ in range(2 if past else 0)]
    attributes = d.some(unidirectional=1, scale=0.3, mask_filter_value=-2.0) | {"num_heads": heads}
    return Drawn(inputs, attributes, 3 if past else d.pick(1, 3))


@draws("GroupQueryAttention")
def grouped_attention(d, op):
    kv_heads = d.size(1, 2)
    heads = kv_heads * d.size(1, 3)
    batch, queries, past = d.pick((d.size(), d.size(), 0), (d.size(), 1, 5), (1, 3, 4))
    total = past + queries
    lengths = d.integers(total, batch) + 1 if batch > 1 else np.int32([total])
    lengths[0] = total
    inputs = [d.normal(batch, queries, count * 32) for count in (heads, kv_heads, kv_heads)]
    inputs = d.pick(inputs, [np.concatenate(inputs, 2), None, None])
    room = d.pick(past, total + 2)
    if room > total and inputs[1] is not None and d.chance():  # it shares another layer's cache
        inputs[1:] = [x[:, :0] for x in inputs[1:]]
    inputs += [d.normal(batch, kv_heads, room, 32) if room else None for _ in range(2)]
    inputs += [lengths - 1, np.int32(total)]
    attributes = d.some(scale=0.3, softcap=1.5, smooth_softmax=1, do_rotary=1, rotary_interleaved=1)
    attributes |= d.pick({}, {"causal": 0}, {"local_window_size": d.size()})
    attributes |= d.pick({}, {"qk_output": 1}, {"qk_output": 2})
    angles = d.normal(20, d.pick(8, 16))
    rotation = [np.cos(angles), np.sin(angles), d.maybe(d.integers(10, batch, queries, dtype="int64"))]
    inputs += rotation if "do_rotary" in attributes else [None] * 3
    inputs += [d.maybe(d.normal(d.pick(1, batch), d.pick(1, heads), queries, total)), d.maybe(d.normal(heads))]
    return Drawn(inputs, attributes | {"num_heads": heads, "kv_num_heads": kv_heads}, 3 + ("qk_output" in attributes))


@draws("RotaryEmbedding")
def rotary(d, op):
    batch, heads, length = d.size(), d.size(), d.size()
    attributes = d.pick({}, {"num_heads": heads}, {"num_heads": heads, "rotary_embedding_dim": 4})
    angles = d.normal(12, attributes.get("rotary_embedding_dim", 8) // 2)
    x = d.normal(*d.pick((batch, heads, length, 8), (batch, length, heads * 8)))
    positions = d.integers(8, *d.pick((1,), (batch, length)), dtype="int64")
    attributes |= d.some(interleaved=1, is_packed_batching=1)
    return Drawn([x, positions, np.cos(angles), np.sin(angles)], attributes)


@draws("FusedConv")
def fused_conv(d, op):
    activations = {"Relu": [], "Tanh": [], "Sigmoid": [], "HardSwish": [], "LeakyRelu": [0.1]}
    name, parameters = d.pick(*activations.items(), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.3, 0.4]), ("", []))
    rank, groups = d.size(1, 3), d.size(1, 2)
    attributes = {"activation": name, "activation_params": parameters, "group": groups, "pads": [1] * 2 * rank}
    inputs = [d.normal(2, 4, *[5] * rank), d.normal(6, 4 // groups, *[3] * rank)]
    inputs += [d.maybe(d.normal(6)), d.maybe(d.normal(2, 6, *[5] * rank))]
    return Drawn(inputs, {key: value for key, value in attributes.items() if value})


@draws("FusedGemm")
def fused_gemm(d, op):
    names = "Relu Sigmoid Tanh Softplus Softsign LeakyRelu Elu ThresholdedRelu HardSigmoid Selu ScaledTanh"
    attributes = {"activation": d.pick(*names.split(), "ParametricSoftplus", "Celu")}
    attributes |= {"activation_alpha": 0.3, "activation_beta": 0.6, "activation_gamma": 1.2}
    attributes |= d.some(transA=1, transB=1, alpha=0.5, beta=2.0)
    return Drawn([d.normal(4, 4), d.normal(4, 4), d.maybe(d.normal(*d.pick((4,), (4, 1), ())))], attributes)


@draws("FusedMatMul")
def fused_matmul(d, op):
    attributes = d.some(transA=1, transB=1, alpha=0.5)
    batches = d.pick(((2,), (2,)), ((2, 6), (2, 6)), ((2,), ()), ((), ()))
    if batches[1]:
        attributes |= d.some(transBatchA=1, transBatchB=1)
    inputs = []
    for side, batch, matrix in zip("AB", batches, ((3, 4), (4, 5)), strict=True):
        x = d.normal(*batch, *matrix)
        x = x.swapaxes(-1, -2) if f"trans{side}" in attributes else x
        inputs.append(np.moveaxis(x, -2, 0).copy() if f"transBatch{side}" in attributes else x.copy())
    return Drawn(inputs, attributes)


@draws("MatMulNBits")
def matmul_n_bits(d, op):
    bits, block, width, rows = d.pick(2, 4, 8), d.pick(16, 32), d.pick(16, 40, 96), d.size()
    blocks = -(-width // block)
    zeros = d.maybe(d.coded("uint8", rows, -(-blocks * bits // 8)))
    groups = None
    if bits == 4 and d.chance():
        zeros = d.maybe(d.normal(rows, blocks))
        groups = d.maybe(d.integers(blocks, width)) if width % block == 0 else None
    scales = d.scale(*d.pick((rows, blocks), (rows * blocks,)))
    a = d.normal(*d.pick((), (3,), (2, 3)), width)
    inputs = [a, d.coded("uint8", rows, blocks, block * bits // 8), scales, zeros, groups, d.maybe(d.normal(rows))]
    attributes = {"K": width, "N": rows, "bits": bits, "block_size": block, "shaped": [5]}
    return Drawn(inputs, attributes | d.some(accuracy_level=1))


@draws("GatherBlockQuantized")
def gather_blocks(d, op):
    bits, width, between = d.pick(2, 4, 8), d.pick(16, 48, 64), d.pick((), (2,))
    blocks = -(-width // 32)
    indices = d.integers(14, *d.pick((3,), (2, 2)), dtype=d.pick("int32", "int64")) - 7
    scales = d.scale(5, *between, blocks).astype(d.pick("float32", "float16"))
    inputs = [d.coded("uint8", 5, *between, width * bits // 8), indices, scales]
    inputs += [d.maybe(d.coded("uint8", 5, *between, -(-blocks * bits // 8)))]
    return Drawn(inputs, {"bits": bits, "block_size": 32, "quantize_axis": d.pick(-1, 1 + len(between))})


@draws("DynamicQuantizeMatMul", "MatMulIntegerToFloat")
def products_to_float(d, op):
    dtype = d.code_type()
    stack, columns = d.pick(((), ()), ((), (5,)), ((2,), ()), ((2,), (2, 1, 5)))
    shape = (*d.pick((3,), (2, 3)), 8)
    b, b_zero = d.coded(dtype, *stack, 8, 5, bits=7), d.maybe(d.coded(dtype, *columns, bits=7))
    if op == "DynamicQuantizeMatMul":
        return Drawn([d.normal(*shape), b, d.scale(*columns), b_zero, d.maybe(d.normal(*d.pick((5,), (1, 5))))], {})
    a_type = d.pick("uint8", dtype)
    scales = [d.scale(), d.scale(*columns)][:: d.pick(1, -1)]
    return Drawn([d.coded(a_type, *shape), b, *scales, d.maybe(d.coded(a_type)), b_zero, d.maybe(d.normal(5))], {})


@draws("QGemm")
def quantized_gemm(d, op):
    attributes = d.some(transA=1, transB=1, alpha=0.5)
    b_type, columns = d.code_type(), d.pick((), (5,))
    a_type = d.pick("uint8", b_type)
    inputs = d.quantized(a_type, *(3, 4)[:: -1 if "transA" in attributes else 1])
    inputs += [d.coded(b_type, *(4, 5)[:: -1 if "transB" in attributes else 1], bits=7)]
    inputs += [d.scale(*columns), d.coded(b_type, *columns, bits=7)]
    inputs += [d.maybe(d.integers(999, *d.pick((5,), (3, 1), (3, 5))))]
    return Drawn([*inputs, *d.pick([], [d.scale() * 5, d.coded(a_type)])], attributes)


@draws("DynamicQuantizeLSTM")
def quantized_lstm(d, op):
    direction = d.pick("forward", "reverse", "bidirectional")
    count, dtype, batch = 1 + (direction == "bidirectional"), d.code_type(), d.size()
    terms = d.pick((count,), (count, 16))
    inputs = [d.normal(5, batch, 3), d.coded(dtype, count, 3, 16, bits=7), d.coded(dtype, count, 4, 16, bits=7)]
    inputs += [d.maybe(d.normal(count, 32)), d.maybe(np.int32([5, *d.integers(5, batch - 1) + 1]))]
    inputs += [d.maybe(d.normal(count, batch, 4)), d.maybe(d.normal(count, batch, 4)), d.maybe(d.normal(count, 12))]
    zero = np.full(terms, 64 if dtype == "uint8" else 0, dtype)
    inputs += [d.scale(*terms) / 4, zero, d.scale(*terms) / 4, zero]
    attributes = {"direction": direction, "hidden_size": 4} | d.some(clip=1.0, input_forget=1)
    return Drawn(inputs, attributes, 3)


@draws("QLinearAdd", "QLinearMul")
def arithmetic(d, op):
    dtype = d.code_type()
    inputs = [*d.quantized(dtype, 2, 3, 4), *d.quantized(dtype, *d.pick((2, 3, 4), (3, 1), ())), *d.terms(dtype)]
    return Drawn(inputs, {})


@draws("QLinearSigmoid", "QLinearLeakyRelu")
def activations(d, op):
    dtype = d.code_type()
    inputs = [d.coded(dtype, 3, 9), d.scale(), d.maybe(d.coded(dtype)), d.scale(), d.maybe(d.coded(dtype))]
    return Drawn(inputs, d.some(alpha=0.3) if "Relu" in op else {})


@draws("QLinearSoftmax")
def softmax(d, op):
    dtype = d.code_type()
    result = [np.float32(d.pick(1 / 256, 0.0071)), np.array(np.iinfo(dtype).min, dtype)]
    return Drawn([*d.quantized(dtype, 2, 3, 4), *result], {"opset": d.pick(11, 13)} | d.some(axis=d.size(0, 2)))


@draws("QLinearWhere")
def where(d, op):
    dtype = d.code_type()
    sides = [*d.quantized(dtype, 3, 4), *d.quantized(dtype, *d.pick((3, 4), (4,)))]
    return Drawn([d.integers(2, *d.pick((3, 4), (3, 1)), dtype="bool"), *sides, *d.terms(dtype)], {})


@draws("QLinearConcat")
def concat(d, op):
    dtype = d.code_type()
    parts = [operand for _ in range(d.size()) for operand in d.quantized(dtype, 2, d.size(), 3)]
    return Drawn([*d.terms(dtype), *parts], {"axis": d.pick(1, -2)})


def window(d, rank):
    attributes = {"kernel_shape": [d.size(2, 3) for _ in range(rank)]} | d.some(strides=[2] * rank)
    return attributes | d.pick({}, {"pads": [1] * 2 * rank}, {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER")})


@draws("QLinearAveragePool", "QLinearGlobalAveragePool")
def pools(d, op):
    dtype, rank = d.code_type(), d.size(1, 3)
    attributes = {} if "Global" in op else window(d, rank) | d.some(count_include_pad=1, ceil_mode=1)
    x = d.quantized(dtype, 2, *(d.size(4, 6) for _ in range(rank + 1)))
    return Drawn([*x, *d.terms(dtype)], attributes | d.some(channels_last=1))


@draws("NhwcMaxPool")
def max_pool(d, op):
    return Drawn([d.coded(d.code_type(), 2, 5, 6, 3)], window(d, 2) | d.some(ceil_mode=1))


@draws("QLinearConv")
def quantized_conv(d, op):
    attributes, dtype = window(d, 2) | d.some(channels_last=1), d.code_type()
    inputs = [*d.quantized(dtype, 2, 4, 5, 4), d.coded(dtype, 3, 4, *attributes["kernel_shape"], bits=7)]
    inputs += [d.scale(*d.pick((), (3,))), np.zeros((), dtype), d.scale() * 20, d.coded(dtype)]
    return Drawn([*inputs, d.maybe(d.integers(999, 3))], attributes)


@draws("QuantizeLinear", "DequantizeLinear")
def scaling(d, op):
    dtype, shape = d.pick("uint8", "int8", "uint16", "int16"), d.pick((), (3,))
    x = d.normal(3, 3) if op == "QuantizeLinear" else d.coded(dtype, 3, 3, bits=7)
    return Drawn([x, d.scale(*shape), d.coded(dtype, *shape, bits=7)], d.some(axis=0))
