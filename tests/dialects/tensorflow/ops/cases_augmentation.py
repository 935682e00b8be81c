"""Cases for the ops that warp, crop, shuffle and update, and for the distributions that have parameters."""

import numpy as np

from tests.dialects.tensorflow.ops.drawing import INDICES, WIDE, case, int32


def seed(d):
    return d.ints(-99, 99, 2, d.pick(*INDICES))


def key_and_counter(d):
    return [d.ints(0, 2**60, 1, "uint64"), d.ints(0, 2**60, 2, "uint64"), int32(1)]


def among(d, options, shape, dtype):
    return np.asarray(d.rng.choice(options, shape), dtype)


@case("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
def projective_transform(d):
    images = d.array([2, d.int(1, 5), d.int(1, 5), d.int(1, 2)], ("float32", "float32", "float16", "uint8", "int32"))
    transforms = d.array([d.pick(1, 2, 2, 2, 3), 8]) * np.float32([1, 1, 3, 1, 1, 3, *[d.pick(0, 0.2)] * 2])
    transforms = d.pick(transforms, np.round(transforms * 2) / 2)  # halves meet the ties, and a depth of 0
    inputs = [images, transforms, d.ints(1, 6, 2)]
    attrs = {"interpolation": d.pick("NEAREST", "BILINEAR")}
    attrs["fill_mode"] = d.pick("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    return [*inputs, d.unit() * 9] if d.op.endswith("V3") else inputs, attrs


@case("StatelessSampleDistortedBoundingBox")
def distorted_box(d):
    corners = np.sort(d.unit([1, d.int(0, 2), 2, 2]), 2)
    inputs = [int32([d.int(5, 300), d.int(5, 300), 3]), corners.reshape(1, -1, 4), d.unit(), seed(d)]
    attrs = {"aspect_ratio_range": d.pick([0.75, 1.33], [0.5, 3.0]), "area_range": d.pick([0.05, 1.0], [0.3, 0.5])}
    return inputs, attrs | {"max_attempts": d.pick(2, 100), "use_image_if_no_bounding_boxes": d.flag()}


@case("StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson StatelessRandomBinomial")
def with_parameters(d):
    last, dtype = d.shape(0, 2, False), d.pick(*WIDE)
    shape = int32([d.int(1, 9), *d.pick(*[last] * 9, [5])])
    parameter = among(d, [0.05, 0.7, 1, 1.2, 6, 10, 45, 3000], last, dtype)
    if d.op == "StatelessRandomBinomial":
        chances = among(d, [0, 0.02, 0.3, 0.5, 0.9, 1], d.narrower(last), dtype)
        return [shape, seed(d), np.round(parameter), chances], {"dtype": d.pick("float32", "int32")}
    if d.op == "StatelessRandomPoisson":
        return [shape, seed(d), parameter], {"dtype": d.pick("float32", "int64")}
    return [shape, *(key_and_counter(d) if d.op.endswith("V3") else [seed(d)]), parameter], {}


@case("StatelessParameterizedTruncatedNormal")
def bounded_normal(d):
    last, dtype = d.shape(0, 1, False), d.pick(*WIDE)
    lows, highs = among(d, [-np.inf, -3, -1, 0.5], last, dtype), among(d, [0.2, 1, 1, 4, np.inf], last, dtype)
    return [int32([d.int(1, 9), *last]), seed(d), d.array(last, dtype), d.unit((), dtype) * 2, lows, highs], {}


case("StatelessShuffle")(lambda d: ([d.array([d.int(0, 12), *d.shape(0, 1, False)]), *key_and_counter(d)], {}))


@case("InplaceUpdate InplaceAdd InplaceSub")
def update_rows(d):
    x, rows = d.array(d.shape(1, 3, False), ("float32", "int32")), d.ints(-2, 5, d.int(0, 3))
    return [x, rows, d.like(x, [len(rows) + d.pick(*[0] * 9, 1), *x.shape[1:]])], {}


@case("FusedPadConv2D FusedResizeAndPadConv2D")
def padded_convolution(d):
    """Of one image: for the later ones of a batch, TensorFlow reuses rows of the first."""
    x, filters = d.array([1, 4, 5, 2]), d.array([d.int(1, 3), d.int(1, 3), 2, 3])
    paddings = int32([[0, 0], d.ints(0, 2, 2), d.ints(0, 2, 2), [0, 0]])
    attrs = {"mode": d.pick("REFLECT", "SYMMETRIC"), "padding": d.pick("SAME", "VALID")}
    attrs["strides"] = [1, d.int(1, 2), d.int(1, 2), 1]
    if d.op == "FusedPadConv2D":
        return [x, paddings, filters], attrs
    return [x, d.ints(3, 7, 2), paddings, filters], attrs | {"resize_align_corners": d.flag()}
