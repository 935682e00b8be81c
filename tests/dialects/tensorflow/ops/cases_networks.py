"""Cases for convolution, pooling, normalization, images and quantization."""

import struct

import numpy as np

from tests.dialects.tensorflow.ops.drawing import FLOATS, WIDE, case, int32, text
from tests.dialects.tensorflow.ops.harness import run


def sliding(d, axes, explicit=False, dilated=False):
    """Attributes, the input's spatial sizes, a window, and the output's spatial sizes."""
    window, sizes = d.ints(1, 3, axes), d.ints(5, 7, axes)
    strides = d.ints(1, 3, axes) if "Depthwise" not in d.op else d.ints(1, 2).repeat(axes)
    if "3D" in d.op:  # past this, TensorFlow's 3-D kernels pad by a negative amount, unlike its others
        strides = np.minimum(strides, window + 1)
    dilations = d.ints(1, 2, axes) if dilated else np.ones(axes, int)
    attrs = {"strides": [1, *strides.tolist(), 1], "padding": d.pick("SAME", "VALID", *["EXPLICIT"] * explicit)}
    pads = d.ints(0, window[:, None] - 1, [axes, 2]) * (attrs["padding"] == "EXPLICIT")
    if attrs["padding"] == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *pads.ravel().tolist(), 0, 0]
    if dilated:
        attrs["dilations"] = [1, *dilations.tolist(), 1]
    span = 1 if attrs["padding"] == "SAME" else (window - 1) * dilations + 1
    return attrs, sizes.tolist(), window.tolist(), ((sizes + pads.sum(1) - span) // strides + 1).tolist()


@case("Conv2D Conv2DBackpropInput Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2")
@case("DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter")
def convolution(d):
    axes, depthwise = 3 if "3D" in d.op else 2, "Depthwise" in d.op
    attrs, sizes, window, counts = sliding(d, axes, explicit=axes == 2, dilated=d.op == "Conv2D")
    batch, depth, count = d.shape(3, 3, empty=False)
    groups = d.pick(1, 1, 2) if d.op == "Conv2D" else 1
    x = d.array([batch, *sizes, depth * groups], WIDE)
    filters, dy = (
        d.like(x, [*window, depth, count * groups]),
        d.like(x, [batch, *counts, count * (depth if depthwise else 1)]),
    )
    if "Input" in d.op:
        return [int32(x.shape), filters, dy], attrs
    return [x, int32(filters.shape), dy] if "Filter" in d.op else [x, filters], attrs


@case("MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax AvgPool AvgPool3D AvgPoolGrad AvgPool3DGrad MaxPoolGrad")
@case("MaxPoolGradV2 MaxPool3DGrad ExtractImagePatches Dilation2D")
def pooling(d):
    attrs, sizes, window, counts = sliding(d, 3 if "3D" in d.op else 2, explicit=d.op == "MaxPool")
    x, ksize = d.array([2, *sizes, 3]), [1, *window, 1]
    dy, rates = d.like(x, [2, *counts, 3]), [1, d.int(1, 2), d.int(1, 2), 1]
    if d.op == "MaxPoolV2":
        return [x, int32(ksize), int32(attrs.pop("strides"))], attrs
    if d.op == "MaxPoolGradV2":
        return [np.rint(x), dy, dy, int32(ksize), int32(attrs.pop("strides"))], attrs
    if d.op == "MaxPool3DGrad":  # TensorFlow's kernel reads the maxima, and shares a gradient among equal ones
        x = d.like(x, ()) + d.rng.permutation(x.size).reshape(x.shape).astype(x.dtype)
        return [x, run("MaxPool3D", x, ksize=ksize, **attrs), dy], attrs | {"ksize": ksize}
    if d.op == "ExtractImagePatches":
        return [x], attrs | {"ksizes": ksize, "rates": rates}
    if d.op == "Dilation2D":
        return [x, d.like(x, [*window, 3])], attrs | {"rates": rates}
    if "Grad" in d.op:
        return [np.rint(x), dy, dy] if "Max" in d.op else [int32(x.shape), dy], attrs | {"ksize": ksize}
    return [np.rint(x)], attrs | {"ksize": ksize} | ({"include_batch_in_index": d.flag()} if "Arg" in d.op else {})


@case("BiasAdd BiasAddGrad")
def bias(d):
    x, layout = d.array(d.pick(d.shape(2, 5), [2, 33, 20, 7]), (*WIDE, "int32")), d.pick("NHWC", "NCHW")
    rest = [d.like(x, [x.shape[layout.index("C") if layout == "NCHW" else -1] + d.pick(0, 0, 0, 1)])]
    return [x, *rest] if d.op == "BiasAdd" else [x], {"data_format": layout}


@case("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad FusedBatchNormGradV3")
def batch_norm(d):
    x = d.array(d.shape(4, 4, empty=False))
    training = d.flag()
    layout = d.pick("NHWC", "NCHW") if training or "Grad" not in d.op else "NHWC"
    attrs = {"data_format": layout, "is_training": training, "epsilon": 0.01}
    axis = attrs["data_format"].index("C")
    vectors = [d.unit(x.shape[axis]) for _ in range(4)]
    if "Grad" not in d.op:
        return [x, *vectors], attrs | {"exponential_avg_factor": d.pick(1.0, 0.3)}
    others = tuple({0, 1, 2, 3} - {axis})
    return [d.like(x), x, vectors[0], x.mean(others), x.var(others), *[d.unit()] * ("V3" in d.op)], attrs


@case("LRN LRNGrad")
def local_response(d):
    x = d.array([*d.shape(3, 3, empty=False), 6])
    attrs = {"depth_radius": d.int(0, 4), "bias": 1.5, "alpha": 0.3, "beta": d.pick(0.5, 0.75, 1.0)}
    return [x] if d.op == "LRN" else [d.like(x), x, d.like(x)], attrs


case("SoftmaxCrossEntropyWithLogits")(lambda d: ([d.array([3, 4]), d.unit([d.pick(3, 1), 4])], {}))
case("SparseSoftmaxCrossEntropyWithLogits")(lambda d: ([d.array([3, 4], FLOATS), d.ints(0, d.pick(3, 4), 3)], {}))


def images(d, dtypes=("float32", "uint8", "float64")):
    return d.array([d.int(1, 2), d.int(1, 9), d.int(1, 9), d.int(1, 3)], dtypes)


@case("ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea ResizeBilinearGrad ResizeNearestNeighborGrad")
def resize(d):
    attrs = d.pick({}, {"align_corners": True}, {"half_pixel_centers": True} if d.op != "ResizeArea" else {})
    if d.op == "ResizeBilinearGrad":
        x = images(d, "float32")
        return [d.like(x, [len(x), 4, 7, x.shape[3]]), x], attrs
    return [images(d, "float32") if "Grad" in d.op else images(d), d.ints(1, 12, 2)], attrs


@case("ScaleAndTranslate")
def scale_and_translate(d):
    kernel = d.pick("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic")
    return [images(d), d.ints(1, 9, 2), d.unit(2) * 2, d.unit(2)], {"kernel_type": kernel, "antialias": d.flag()}


@case("CropAndResize")
def crop_and_resize(d):
    x, count = images(d), d.int(0, 3)
    attrs = {"method": d.pick("bilinear", "nearest"), "extrapolation_value": 7.0}
    return [x, d.unit([count, 4]) * 1.4 - 0.2, d.ints(0, len(x) - 1, count), d.ints(1, 4, 2)], attrs


@case("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5")
def suppression(d):
    count, version = d.int(0, 12), int(d.op[-1]) if "V" in d.op else 1
    thresholds = [d.unit(), np.asarray(d.unit() / 2), d.pick(d.unit(), np.zeros((), "float32"))][
        : version - 1 - (version > 3)
    ]
    attrs = {"pad_to_max_output_size": d.flag()} if version == 4 else {}
    return [d.unit([count, 4]), d.unit(count), d.ints(0, 8), *thresholds], attrs


@case("CombinedNonMaxSuppression")
def combined_suppression(d):
    inputs = [d.unit([2, 6, d.pick(1, 3), 4]) * 1.2, d.unit([2, 6, 3]), d.ints(1, 4), d.ints(1, 9), d.unit(), d.unit()]
    return inputs, {"pad_per_class": d.flag(), "clip_boxes": d.flag()}


case("RGBToHSV HSVToRGB")(lambda d: ([d.unit([*d.shape(), 3])], {}))
case("AdjustHue AdjustSaturation AdjustContrastv2")(lambda d: ([d.unit([*d.shape(2, 3), 3]), d.unit()], {}))


@case(
    " ".join(
        f"FakeQuantWithMinMax{kind}{end}" for kind in ("Args", "Vars", "VarsPerChannel") for end in ("", "Gradient")
    )
)
def fake_quant(d):
    x, shape = d.array([4, 3]), [3] if "Channel" in d.op else ()
    low = d.like(x, shape)
    limits, attrs = [low, np.asarray(low + 4 * d.unit(shape))], {"num_bits": d.int(2, 8), "narrow_range": d.flag()}
    inputs = [d.like(x), x] if "Gradient" in d.op else [x]
    return (
        (inputs, attrs | {"min": float(low), "max": float(limits[1])}) if "Args" in d.op else (inputs + limits, attrs)
    )


@case("QuantizeV2 Dequantize QuantizeAndDequantizeV2")
def quantize(d):
    mode, (name, dtype) = d.pick("MIN_COMBINED", "MIN_FIRST", "SCALED"), d.pick(("quint8", "uint8"), ("qint8", "int8"))
    axis = -1 if mode == "MIN_FIRST" else d.pick(-1, 1)
    limits = [np.asarray(sign * 4 * d.unit(() if axis < 0 else 3)) for sign in (-1, 1)]
    attrs = {"axis": axis, "narrow_range": mode == "SCALED" and d.flag()}
    if d.op == "Dequantize":
        return [d.ints(0, 127, [2, 3, 2], dtype).view([(name, dtype)]), *limits], attrs | {"mode": mode}
    if d.op == "QuantizeV2":
        return [d.array([2, 3, 2]), *limits], attrs | {"mode": mode, "T": name}
    x, signed = d.array([2, 3, 2]), d.flag()
    return [x if signed else np.abs(x), *limits], attrs | {"range_given": axis < 0 and d.flag(), "signed_input": signed}


@case("LSTMBlockCell BlockLSTM BlockLSTMV2")
def lstm(d):
    inputs = [d.array([2, 3]), d.array([2, 3]), d.array([7, 12]), *[d.array([3]) for _ in range(3)], d.array([12])]
    first = [d.array([2, 4])] if "Cell" in d.op else [np.int64(5), d.array([5, 2, 4])]
    return [*first, *[x / 4 for x in inputs]], {"cell_clip": d.pick(-1.0, 0.5), "use_peephole": d.flag()}


@case("CTCGreedyDecoder")
def greedy_decoder(d):
    return [d.array([6, 2, 3]), d.ints(0, 6, 2)], {"merge_repeated": d.flag(), "blank_index": d.pick(-1, 0)}


@case("AudioSpectrogram")
def spectrogram(d):
    attrs = {"window_size": d.int(2, 20), "stride": d.int(1, 9), "magnitude_squared": d.flag()}
    return [d.array([d.int(20, 40), 2])], attrs


@case("DecodeWav")
def decode_wav(d):
    layout = struct.pack("<IHHIIHH", 16, 1, 2, 8000, 32000, 4, 16)
    data = b"RIFF" + struct.pack("<I", 56) + b"WAVEfmt " + layout + b"data" + struct.pack("<I", 20) + d.rng.bytes(20)
    attrs = {"desired_channels": d.pick(-1, 1, 3), "desired_samples": d.pick(-1, 2, 8)}
    return [text(d.pick(data, data, data[:30]))], attrs


case("GRUBlockCell")(lambda d: ([d.array(shape) / 4 for shape in ([2, 4], [2, 3], [7, 6], [7, 3], [6], [3])], {}))
case("Mfcc")(lambda d: ([d.unit([1, 3, 257]), int32(d.pick(16000, 22050))], {"dct_coefficient_count": d.int(1, 40)}))


case("BiasAddV1")(lambda d: ([d.array([*d.shape(1), 3]), d.array([3])], {}))


@case("NonMaxSuppressionWithOverlaps")
def suppression_by_overlaps(d):
    return [d.unit([6, 6]), d.unit(6), d.ints(0, 8), d.unit(), np.asarray(d.unit() / 2)], {}


@case("QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
def quantize_and_dequantize(d):
    inputs = [d.array([2, 3]), np.asarray(-4 * d.unit()), np.asarray(4 * d.unit())]
    attrs = {"range_given": d.flag(), "narrow_range": d.flag()}
    if d.op.endswith("V3"):
        return [*inputs, d.ints(2, 8)], attrs
    return inputs, attrs | {"num_bits": d.int(2, 8), "round_mode": d.pick("HALF_UP", "HALF_TO_EVEN")}
