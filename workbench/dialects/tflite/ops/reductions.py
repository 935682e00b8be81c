"""Reductions, searches and normalization along axes."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tflite.ops.forms import OnCodes, register
from workbench.dialects.tflite.registry import op, register_families, register_variant
from workbench.families import reductions, segments
from workbench.families.checks import checked, length, sizes_or_unknown
from workbench.graph import Array, DType
from workbench.kernels.elementwise.activations import log_softmax
from workbench.kernels.quantized.fixed_point import Multiplier
from workbench.kernels.quantized.functions import softmax_powers, softmax_steps
from workbench.kernels.quantized.tables import softmax_codes
from workbench.kernels.reductions.axes import arg_max, arg_min, norm_over
from workbench.kernels.reductions.normalization import neighbour_sums
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.registry import variant

_LEAST_NORM = 1e-6


class SumOfCodes(OnCodes, reductions.Reduction):
    is_mean: ClassVar[bool] = False

    def compute(self, x: Array, axes: Array | None = None) -> Value:
        gone = self.axes_of([] if axes is None else axes.ravel().tolist(), x.ndim)
        count = math.prod(x.shape[axis] for axis in gone)
        sums = np.asarray(self.steps(0, x).sum(gone, keepdims=bool(self.keeps_axes)))
        fraction = self.rescaling.fraction
        exponent = self.rescaling.exponent
        if self.is_mean and count:
            places = min(count.bit_length() - 1, 32, 31 + int(exponent))
            fraction = (fraction << places) // count
            exponent = exponent - places
        return self.from_steps(Multiplier(fraction, exponent).times(sums))


class Softmax(reductions.Softmax):
    beta: float

    def compute(self, x: Array) -> Value:
        return super().compute(x if self.beta == 1 else x * np.float32(self.beta))

    def overwriting(self, x: Fact) -> Kernel | None:
        return super().overwriting(x) if self.beta == 1 else None


class SoftmaxOfCodes(OnCodes, Softmax):
    @cached_property
    def _powers(self) -> Array:
        return softmax_powers(self.beta * float(self.scale(0)))

    def compute(self, x: Array) -> Value:
        if not x.size:
            return self.clamped(x)
        if x.dtype == np.int16:
            return self.clamped(softmax_codes(x, self.beta * float(self.scale(0))))
        dtype = DType.of(self.result.dtype)
        return self.clamped(softmax_steps(x, self._powers, dtype.bits) + dtype.limits[0])


class _AlongChannels(OperandOp):
    category = Category.REDUCE
    allocates = True

    def shapes(self, x: Fact) -> Inferred:
        return x.with_min_rank(1)


class L2Normalization(_AlongChannels):
    def compute(self, x: Array) -> Value:
        return x / np.maximum(norm_over(x, (x.ndim - 1,), True), _LEAST_NORM)


class L2NormalizationOfCodes(OnCodes):
    def compute(self, x: Array) -> Value:
        steps = self.steps(0, x)
        to_unit = Multiplier.of_inverse_root(np.square(steps).sum(-1, keepdims=True))
        return self.from_steps(to_unit.times(steps << 7) if x.dtype == np.uint8 else to_unit.doubled(7).times(steps))


class LocalResponseNormalization(_AlongChannels):
    radius: int
    bias: float
    alpha: float
    beta: float

    def compute(self, x: Array) -> Value:
        return x * (self.bias + self.alpha * neighbour_sums(np.square(x), self.radius)) ** -self.beta


@op("RFFT2D")
class Fourier(Op):
    category = Category.LAYER
    allocates = True

    def infer(self, x: Fact, lengths: Fact) -> Inferred:
        length(lengths)
        rows, columns = sizes_or_unknown(lengths, 2, "its lengths")
        dims = x.with_min_rank(2)
        return dims and (*dims[:-2], rows, columns // 2 + 1)

    def run(self, x: Array, lengths: Array) -> Value:
        checked(self, x, lengths)
        return np.fft.rfft2(x.astype(np.float64), lengths.tolist()).astype(np.complex64)


_REDUCING: dict[str, Any] = {"attribute_settings": {"keep_dims": "keeps_axes"}, "may_repeat_axes": True}

register({"SUM": reductions.SUM}, SumOfCodes, **_REDUCING)
register({"MEAN": reductions.MEAN}, variant(SumOfCodes, is_mean=True), **_REDUCING)
register({"REDUCE_PROD": reductions.PRODUCT}, **_REDUCING)
register({"L2_NORMALIZATION": L2Normalization}, L2NormalizationOfCodes)
register({"SOFTMAX": Softmax}, SoftmaxOfCodes)
register(
    {
        "LOG_SOFTMAX": variant(reductions.Softmax, function=log_softmax),
        "LOCAL_RESPONSE_NORMALIZATION": LocalResponseNormalization,
    }
)
register(
    {"CUMSUM": reductions.RUNNING_SUM}, attribute_settings={"exclusive": "leaves_out_own", "reverse": "is_backwards"}
)
register_families(
    {
        "REDUCE_MAX": reductions.LARGEST,
        "REDUCE_MIN": reductions.SMALLEST,
        "REDUCE_ALL": reductions.ALL,
        "REDUCE_ANY": reductions.ANY,
    },
    **_REDUCING,
)
register_variant(reductions.ArgExtreme, "ARG_MAX", function=arg_max)
register_variant(reductions.ArgExtreme, "ARG_MIN", function=arg_min)
register_variant(reductions.TopK, "TOPK_V2")
register_variant(segments.Segment, "SEGMENT_SUM", combiner=segments.SUM)
register_variant(segments.UnsortedSegment, "UNSORTED_SEGMENT_SUM", combiner=segments.SUM)
register_variant(segments.UnsortedSegment, "UNSORTED_SEGMENT_PROD", combiner=segments.PRODUCT)
register_variant(segments.UnsortedSegment, "UNSORTED_SEGMENT_MAX", combiner=segments.MAX)
register_variant(segments.UnsortedSegment, "UNSORTED_SEGMENT_MIN", combiner=segments.MIN)
