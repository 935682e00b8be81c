"""Nodes of the neural network ops with drawn shapes, attributes and opsets, all of which ONNX Runtime can run.

Each function takes a `Draw` and gives the arguments of `agrees`: op, inputs, opset, number of outputs and attributes.
"""

import numpy as np

LAYERS = {}


def layer(function):
    LAYERS[function.__name__] = function
    return function


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def one(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def maybe(self, value):
        return self.one(value, None)

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def between(self, low, high, *shape, dtype=np.float32):
        return self.random.uniform(low, high, shape).astype(dtype)

    def bytes(self, dtype, *shape):
        return self.random.integers(0, 256, shape).astype(dtype)


def trimmed(*inputs):
    inputs = list(inputs)
    while inputs[-1] is None:
        inputs.pop()
    return inputs


def sliding(draw, rank, *, dilated=True, auto_pads=("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")):
    """Spatial sizes, and the attributes of a window that fits in them."""
    window, auto_pad = draw.ints(rank, 1, 4), draw.one(*auto_pads)
    is_even = auto_pad.startswith("SAME")
    attributes = {"kernel_shape": window, "strides": draw.maybe(draw.ints(rank, 1, 4))}
    if dilated and not is_even:
        attributes["dilations"] = draw.maybe(draw.ints(rank, 1, 2))
    if auto_pad == "NOTSET":
        attributes["pads"] = draw.maybe([draw.int(0, taps - 1) for taps in window * 2])
    else:
        attributes["auto_pad"] = auto_pad
    dilations = attributes.get("dilations") or [1] * rank
    sizes = [(taps - 1) * step + draw.int(1, 7) for taps, step in zip(window, dilations, strict=True)]
    return sizes, attributes


def convolution_shapes(draw, rank, **options):
    sizes, attributes = sliding(draw, rank, **options)
    groups, depth, width = draw.one(1, 1, 2, 3), draw.int(1, 3), draw.int(1, 3)
    filters = (groups * width, depth, *attributes["kernel_shape"])
    attributes |= {"group": groups, "kernel_shape": draw.maybe(attributes["kernel_shape"])}
    return (draw.int(1, 3), groups * depth, *sizes), filters, attributes


@layer
def conv(draw):
    x, filters, attributes = convolution_shapes(draw, draw.one(1, 2, 2, 3, 4))
    inputs = trimmed(draw.floats(*x), draw.floats(*filters), draw.maybe(draw.floats(filters[0])))
    return "Conv", inputs, draw.one(7, 11, 22), 1, attributes


@layer
def conv_transpose(draw):
    rank = draw.int(1, 3)
    x, (count, _, *window), attributes = convolution_shapes(draw, rank)
    strides, dilations = (attributes.get(name) or [1] * rank for name in ("strides", "dilations"))
    x = (*x[:2], *(size + 3 for size in x[2:]))
    attributes["output_padding"] = draw.maybe([draw.int(0, stride - 1) for stride in strides])
    if not draw.int(0, 3):
        axes = zip(x[2:], strides, window, dilations, strict=True)
        whole = [(size - 1) * stride + (taps - 1) * step + 1 for size, stride, taps, step in axes]
        attributes["output_shape"] = [
            size + draw.int(-3, stride - 1) for size, stride in zip(whole, strides, strict=True)
        ]
    filters = draw.floats(x[1], count // attributes["group"], *window)
    return (
        "ConvTranspose",
        trimmed(draw.floats(*x), filters, draw.maybe(draw.floats(count))),
        draw.one(7, 11, 22),
        1,
        attributes,
    )


@layer
def conv_integer(draw):
    x, filters, attributes = convolution_shapes(draw, draw.int(1, 3))
    zeros = draw.maybe(draw.bytes("u1")), draw.maybe(draw.bytes("u1"))
    return "ConvInteger", trimmed(draw.bytes("u1", *x), draw.bytes("u1", *filters), *zeros), 10, 1, attributes


@layer
def quantized_conv(draw):
    x, filters, attributes = convolution_shapes(draw, draw.int(1, 3))
    kind, scales = draw.one("u1", "i1"), draw.one((), filters[:1])
    inputs = [draw.bytes(kind, *x), draw.between(0.01, 0.02), draw.bytes(kind)]
    inputs += [draw.bytes(kind, *filters) // 2, draw.between(0.01, 0.02, *scales), np.zeros(scales, kind)]
    inputs += [draw.between(0.05, 0.5), draw.bytes(kind), draw.maybe(draw.between(-999, 999, filters[0], dtype="i4"))]
    return "QLinearConv", trimmed(*inputs), 10, 1, attributes


def window_counts(sizes, window, attributes):
    rank = len(sizes)
    pads = np.reshape(attributes.get("pads") or [0] * 2 * rank, (2, rank)).sum(0)
    spans = (np.array(window) - 1) * (attributes.get("dilations") or 1) + 1
    return (sizes + pads - spans) // (attributes.get("strides") or 1) + 1


@layer
def deform_conv(draw):
    x, filters, attributes = convolution_shapes(draw, 2, auto_pads=["NOTSET"])
    groups, counts = draw.one(1, x[1], attributes["group"]), window_counts(x[2:], filters[2:], attributes)
    taps = groups * filters[2] * filters[3]
    inputs = [draw.floats(*x), draw.floats(*filters), 2 * draw.floats(x[0], 2 * taps, *counts)]
    inputs += [draw.maybe(draw.floats(filters[0])), draw.maybe(draw.floats(x[0], taps, *counts))]
    return "DeformConv", trimmed(*inputs), draw.one(19, 22), 1, attributes | {"offset_group": groups}


@layer
def col2im(draw):
    rank = draw.int(1, 3)
    sizes, attributes = sliding(draw, rank, dilated=rank == 2, auto_pads=["NOTSET"])  # ONNX Runtime errs otherwise
    window = attributes.pop("kernel_shape")
    columns = draw.floats(
        draw.int(1, 2), draw.int(1, 3) * np.prod(window), window_counts(sizes, window, attributes).prod()
    )
    return "Col2Im", [columns, np.array(sizes), np.array(window)], 18, 1, attributes


def pooling(draw, opset, ceil_since, dilated_since):
    sizes, attributes = sliding(draw, draw.int(1, 3), dilated=opset >= dilated_since)
    if opset >= ceil_since:
        attributes["ceil_mode"] = draw.int(0, 1)
    if attributes["strides"] and "auto_pad" in attributes:  # ONNX Runtime's pools refuse some negative padding
        attributes["strides"] = list(map(min, attributes["strides"], attributes["kernel_shape"]))
    if attributes.get("dilations"):  # so that no window is all padding
        sizes = [size + 1 for size in sizes]
    return draw.floats(draw.int(1, 2), draw.int(1, 3), *sizes), attributes


@layer
def max_pool(draw):
    opset = draw.one(7, 8, 10, 11, 12, 22)
    x, attributes = pooling(draw, opset, 10, 10)
    if opset >= 12:
        x = draw.one(x, (x * 3).astype(np.int8), x.round())
    if opset >= 8:
        attributes["storage_order"] = draw.int(0, 1)
    return "MaxPool", [x], opset, draw.int(1, 2) if opset >= 8 else 1, attributes


@layer
def average_pool(draw):
    opset = draw.one(7, 10, 11, 19, 22)
    x, attributes = pooling(draw, opset, 10, 19)
    is_disputed = attributes.get("ceil_mode") and attributes.get("dilations")  # by ONNX's own tests
    return "AveragePool", [x], opset, 1, attributes | {"count_include_pad": 0 if is_disputed else draw.int(0, 1)}


@layer
def lp_pool(draw):
    opset = draw.one(7, 11, 18, 22)
    x, attributes = pooling(draw, opset, 18, 18)
    return "LpPool", [x], opset, 1, attributes | {"p": draw.maybe(draw.int(1, 3))}


@layer
def global_pool(draw):
    op = draw.one("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
    attributes = {"p": draw.maybe(draw.int(1, 3))} if op == "GlobalLpPool" else {}
    return op, [draw.floats(*draw.ints(draw.int(3, 5), 1, 5))], draw.one(7, 21), 1, attributes


@layer
def max_unpool(draw):
    rank = draw.int(1, 3)
    window, strides, x = draw.ints(rank, 2, 3), draw.ints(rank, 1, 3), draw.floats(*draw.ints(rank + 2, 2, 3))
    sizes = (np.array(x.shape[2:]) - 1) * strides + window
    shape = draw.maybe(np.array([*x.shape[:2], *(sizes + 1)]))
    indices = draw.random.permutation(x.shape[0] * x.shape[1] * sizes.prod())[: x.size].reshape(x.shape)
    return "MaxUnpool", trimmed(x, indices, shape), draw.one(9, 11, 22), 1, {"kernel_shape": window, "strides": strides}


@layer
def batch_normalization(draw):
    opset, x = draw.one(7, 9, 14, 15), draw.floats(*draw.ints(draw.int(2, 5), 2, 4))
    attributes, shape = {"epsilon": draw.maybe(0.1), "momentum": draw.maybe(0.7)}, x.shape[1:2]
    if opset == 7 and draw.int(0, 1):
        attributes["spatial"], shape = 0, x.shape[1:]
    if opset >= 14:
        attributes["training_mode"] = draw.int(0, 1)
    inputs = [x, *(draw.floats(*shape) for _ in range(3)), draw.between(0.1, 2, *shape)]
    return "BatchNormalization", inputs, opset, 3 if attributes.get("training_mode") else 1, attributes


@layer
def channel_normalization(draw):
    groups = draw.int(1, 3)
    x = draw.floats(draw.int(1, 3), groups * draw.int(1, 3), *draw.ints(draw.int(1, 3), 3, 5))
    inputs, attributes = [x, draw.floats(x.shape[1]), draw.floats(x.shape[1])], {"epsilon": draw.maybe(0.1)}
    if draw.int(0, 1):
        return "InstanceNormalization", inputs, draw.one(7, 22), 1, attributes
    return "GroupNormalization", inputs, 21, 1, attributes | {"num_groups": groups}


@layer
def layer_normalization(draw):
    x = draw.floats(*draw.ints(draw.int(1, 4), 3, 5)).astype(draw.one("f4", "f4", "f2", "f8"))
    axis = draw.int(-x.ndim, x.ndim - 1)
    scale, bias = draw.floats(2, *draw.one(x.shape[axis:], x.shape[-1:])).astype(x.dtype)
    attributes = {"axis": axis, "epsilon": draw.maybe(0.1)}
    if draw.int(0, 1):
        return "RMSNormalization", [x, scale], 23, 1, attributes
    return "LayerNormalization", trimmed(x, scale, draw.maybe(bias)), 17, draw.int(1, 3), attributes


@layer
def plain_normalization(draw):
    x = draw.floats(*draw.ints(4, 2, 5))
    response = {"size": draw.one(1, 3, 5, 7), "alpha": 0.3, "beta": draw.maybe(0.5), "bias": draw.maybe(2.0)}
    return draw.one(
        ("LpNormalization", [x * (x > 0)], 7, 1, {"axis": draw.int(-4, 3), "p": draw.int(1, 2)}),
        ("MeanVarianceNormalization", [x], draw.one(9, 13), 1, {"axes": draw.one(None, [1, 2, 3], [2, 3])}),
        ("LRN", [x], draw.one(7, 13), 1, response),
    )


@layer
def resize(draw):
    opset, mode = draw.one(11, 13, 18, 19), draw.one("nearest", "linear", "cubic")
    x = draw.floats(*draw.ints(2, 1, 2), *draw.ints(2 if mode == "cubic" else draw.int(2, 3), 1, 9))
    count = x.ndim - 2
    places = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    places += {11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"]}.get(opset, [])
    attributes = {"mode": mode, "coordinate_transformation_mode": draw.one(*places), "extrapolation_value": 7.0}
    attributes["nearest_mode"] = draw.one(None, "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": draw.maybe(-0.5), "exclude_outside": draw.int(0, 1)}
    if opset >= 18 and mode != "nearest":
        attributes["antialias"] = draw.int(0, 1)
    names_axes = opset >= 18 and draw.int(0, 1)
    leading = 0 if names_axes else 2
    region = scales = sizes = None
    if draw.int(0, 1):
        factors = [max(draw.one(0.5, 0.6, 0.7, 1, 1.5, 2, 3, 1.37), 1.01 / size) for size in x.shape[2:]]
        scales = np.array([1] * leading + factors, np.float32)
    else:
        sizes = np.array([*x.shape[:leading], *draw.ints(count, 1, 12)])
    if names_axes:
        attributes["axes"] = list(range(2, x.ndim))
        if sizes is not None:
            attributes["keep_aspect_ratio_policy"] = draw.one("stretch", "not_larger", "not_smaller")
    if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize":
        starts, ends = draw.between(-0.2, 0.4, count), draw.between(0.6, 1.2, count)
        region = np.array([*[0] * leading, *starts, *[1] * leading, *ends], np.float32)
    if opset == 11:
        region, scales = (np.zeros(0, np.float32) if given is None else given for given in (region, scales))
    return "Resize", trimmed(x, region, scales, sizes), opset, 1, attributes


@layer
def old_resize(draw):
    opset, x = draw.one(7, 9, 10), draw.floats(*draw.ints(4, 2, 6))
    factors = [1, 1.5, 2, 3, 2.3] + ([0.5, 0.75] if opset == 10 else [])
    scales, attributes = (
        [1.0, 1.0, *(float(draw.one(*factors)) for _ in range(2))],
        {"mode": draw.one("nearest", "linear")},
    )
    if opset == 7:
        return "Upsample", [x], opset, 1, attributes | {"scales": scales}
    return "Upsample" if opset == 9 else "Resize", [x, np.float32(scales)], opset, 1, attributes


@layer
def recurrent(draw):
    op, gates, count = draw.one(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction = draw.one("forward", "reverse", "bidirectional")
    (time, batch, width, size), ways = draw.ints(4, 1, 4), 2 if direction == "bidirectional" else 1
    attributes = {"hidden_size": size, "direction": direction, "clip": draw.one(None, None, 0.8)}
    if draw.int(0, 1):
        plain = "Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"
        tuned = "Affine", "LeakyRelu", "ThresholdedRelu", "ScaledTanh", "HardSigmoid", "Elu"
        names = draw.one(plain, plain, tuned)
        attributes["activations"] = [draw.one(*names) for _ in range(count * ways)]
        if names is tuned:
            attributes["activation_alpha"] = draw.between(0.1, 0.9, count * ways).tolist()
            attributes["activation_beta"] = draw.between(0.1, 0.9, count * ways).tolist()
    inputs = [draw.floats(time, batch, width), draw.floats(ways, gates * size, width) / 2]
    inputs += [draw.floats(ways, gates * size, size) / 2, draw.maybe(draw.floats(ways, 2 * gates * size) / 2)]
    inputs += [draw.maybe(np.int32(draw.ints(batch, 0, time))), draw.maybe(draw.floats(ways, batch, size))]
    if op == "GRU":
        attributes["linear_before_reset"] = draw.int(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = draw.int(0, 1)
        inputs += [draw.maybe(draw.floats(ways, batch, size)), draw.maybe(draw.floats(ways, 3 * size) / 2)]
    return op, trimmed(*inputs), draw.one(7, 14, 22), draw.int(1, 3 if op == "LSTM" else 2), attributes


@layer
def attention(draw):
    opset, (batch, key_heads, sharing), (queries, keys, width, value_width) = (
        draw.one(23, 24),
        draw.ints(3, 1, 2),
        draw.ints(4, 1, 4),
    )
    heads, past = key_heads * sharing, draw.one(0, 0, 1, 3)
    inputs = [draw.floats(batch, heads, queries, width), draw.floats(batch, key_heads, keys, width)]
    inputs.append(draw.floats(batch, key_heads, keys, value_width))
    attributes = {"is_causal": draw.int(0, 1), "scale": draw.maybe(0.3), "softcap": draw.maybe(1.5)}
    if draw.int(0, 1):
        inputs = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in inputs]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = draw.floats(*draw.one((), (heads,), (batch, 1), (batch, heads)), queries, past + keys)
    inputs.append(draw.one(None, mask, mask > -0.5))
    if not past:
        lengths = draw.maybe(np.array(draw.ints(batch, 1, keys))) if opset >= 24 else None
        return "Attention", trimmed(*inputs, None, None, lengths), opset, 1, attributes
    inputs += [draw.floats(batch, key_heads, past, width), draw.floats(batch, key_heads, past, value_width)]
    return "Attention", inputs, opset, draw.int(3, 4), attributes | {"qk_matmul_output_mode": draw.one(0, 1, 3)}


@layer
def rotary_embedding(draw):
    batch, heads, length, pairs = draw.ints(4, 1, 3)
    rest = draw.one(0, 2)
    x = draw.one(
        draw.floats(batch, heads, length, 2 * pairs + rest), draw.floats(batch, length, heads * (2 * pairs + rest))
    )
    positions = draw.maybe(draw.random.integers(0, 6, (batch, length)))
    angles = draw.floats(batch, length, pairs) if positions is None else draw.floats(6, pairs)
    attributes = {"interleaved": draw.int(0, 1), "num_heads": heads, "rotary_embedding_dim": 2 * pairs if rest else 0}
    return "RotaryEmbedding", trimmed(x, np.cos(angles), np.sin(angles), positions), 23, 1, attributes


@layer
def tensor_scatter(draw):
    shape, mode = draw.ints(draw.int(3, 4), 2, 5), draw.one("linear", "circular")
    cache, axis = draw.floats(*shape), draw.int(1, len(shape) - 1)
    shape[axis] = draw.int(1, shape[axis])
    starts = np.array(draw.ints(shape[0], 0, 9 if mode == "circular" else cache.shape[axis] - shape[axis]))
    return "TensorScatter", trimmed(cache, draw.floats(*shape), draw.maybe(starts)), 24, 1, {"axis": axis, "mode": mode}


@layer
def grid_sample(draw):
    opset, batch = draw.one(16, 20, 22), draw.int(1, 2)
    mode = draw.one("bilinear", "nearest", "bicubic") if opset == 16 else draw.one("linear", "nearest", "cubic")
    rank = 2 if opset == 16 or mode == "cubic" else draw.int(2, 3)
    inputs = [draw.floats(batch, 2, *draw.ints(rank, 2, 5)), 1.5 * draw.floats(batch, *draw.ints(rank, 1, 4), rank)]
    attributes = {
        "mode": mode,
        "padding_mode": draw.one("zeros", "border", "reflection"),
        "align_corners": draw.int(0, 1),
    }
    return "GridSample", inputs, opset, 1, attributes


@layer
def affine_grid(draw):
    rank = draw.int(2, 3)
    size = np.array(draw.ints(rank + 2, 1, 4))
    return "AffineGrid", [draw.floats(size[0], rank, rank + 1), size], 20, 1, {"align_corners": draw.int(0, 1)}


def boxes(draw, count):
    corners = draw.between(-3, 9, count, 2)
    return np.concatenate([corners, corners + draw.between(0, 9, count, 2)], 1)


@layer
def roi_align(draw):
    opset, count, x = draw.one(10, 16), draw.int(1, 5), draw.floats(2, 2, *draw.ints(2, 1, 10))
    attributes = {"mode": draw.one("avg", "max"), "sampling_ratio": draw.int(0, 2), "spatial_scale": draw.one(1.0, 0.6)}
    attributes |= {"output_height": draw.int(1, 3), "output_width": draw.int(1, 3)}
    if opset >= 16:
        attributes["coordinate_transformation_mode"] = draw.maybe("output_half_pixel")
    return "RoiAlign", [x, boxes(draw, count), np.array(draw.ints(count, 0, 1))], opset, 1, attributes


@layer
def max_roi_pool(draw):
    count, x = draw.int(1, 5), draw.floats(2, 2, *draw.ints(2, 1, 12))
    regions = np.column_stack([np.float32(draw.ints(count, 0, 1)), boxes(draw, count)])
    return "MaxRoiPool", [x, regions], 7, 1, {"pooled_shape": draw.ints(2, 1, 3), "spatial_scale": draw.one(1.0, 0.6)}


@layer
def non_max_suppression(draw):
    batch, classes, count = draw.int(1, 2), draw.int(1, 3), draw.int(1, 12)
    inputs = [np.abs(boxes(draw, batch * count)).reshape(batch, count, 4), draw.floats(batch, classes, count).round(1)]
    inputs += [np.array([draw.int(0, 6)]), draw.maybe(draw.between(0, 0.6, 1)), draw.maybe(draw.floats(1).round(1))]
    return "NonMaxSuppression", trimmed(*inputs), draw.one(10, 11), 1, {"center_point_box": draw.int(0, 1)}


@layer
def center_crop_pad(draw):
    x, axes = draw.floats(*draw.ints(3, 1, 6)), draw.one(None, [0, 2], [-1], [2, -2])
    return "CenterCropPad", [x, np.array(draw.ints(len(axes or x.shape), 1, 8))], 18, 1, {"axes": axes}


@layer
def loss(draw):
    op, scores = (
        draw.one("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"),
        draw.floats(*draw.ints(draw.int(2, 4), 2, 4)),
    )
    labels = draw.random.integers(0, scores.shape[1], (len(scores), *scores.shape[2:]))
    attributes = {"reduction": draw.one("none", "sum", "mean"), "ignore_index": draw.one(None, 1, -1)}
    labels.flat[:2] = 0, attributes["ignore_index"] or 0
    inputs = trimmed(scores, labels, draw.maybe(draw.between(0.1, 2, scores.shape[1])))
    return op, inputs, draw.one(12, 13), draw.int(1, 2) if op == "SoftmaxCrossEntropyLoss" else 1, attributes


@layer
def dropout(draw):
    opset, x = draw.one(7, 10, 12, 13, 22), draw.floats(*draw.ints(draw.int(0, 3), 1, 4))
    if opset < 12:
        return "Dropout", [x], opset, draw.int(1, 2), {"ratio": 0.3}
    others = draw.one([], [np.float32(0.3)], [None, np.array(False)], [np.float32(0), np.array(True)])
    return "Dropout", [x, *others], opset, draw.int(1, 2), {}
