"""Quantization, real and simulated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.arrays import narrowed, round_half_away, widened
from workbench.kernels.reductions.normalization import other_axes
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, replaced, same, same_dims


def _scale_to(code: int, limit: Array, otherwise: Value) -> Array:
    """The factor that takes a limit of the range to the code at that end, where the two have one sign."""
    return np.where(code * limit > 0, code / limit, otherwise)


class _FakeQuant(Op):
    """Simulated quantization. The range is given by attributes, two scalars, or two vectors along the last axis."""

    settings = (1, 2)
    category = Category.MATH
    allocates = True
    range_is_attributes: ClassVar[bool] = False
    per_channel: ClassVar[bool] = False
    num_bits: int
    narrow_range: bool

    def setup(self) -> None:
        if not 2 <= self.num_bits <= 16:
            raise ValueError(f"its num_bits must be from 2 to 16, but is {self.num_bits}")
        if self.range_is_attributes and not self.attrs["min"] < self.attrs["max"]:
            raise ValueError("its min must be below its max")

    def quantized_dims(self, x: Fact, limits: tuple[Fact, ...]) -> Dims | None:
        if not self.per_channel:
            same_dims((), *[limit.dims for limit in limits], what="limits' shapes and that of a scalar")
            return x.dims
        dims = x.with_min_rank(1)
        channels = same(same(length(limits[0]), length(limits[1])), dims[-1] if dims else UNKNOWN, "channel counts")
        return dims and (*dims[:-1], channels)

    def nudged(self, limits: tuple[Array, ...]) -> tuple[Array, Array, Array, Array]:
        """The range, moved so that zero is one of its steps; then the step and its inverse."""
        low, high = limits or (np.array(self.attrs["min"], np.float32), np.array(self.attrs["max"], np.float32))
        first = 1 if self.narrow_range else 0
        last = 2**self.num_bits - 1
        step = (high - low) / (last - first)
        zero = round_half_away(np.clip(first - low / step, first, last))
        return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)


class FakeQuant(_FakeQuant):
    """Rounds each value to the nearest step of the range."""

    dequantizes = True

    def in_steps(self, distance: Array, step: Array, inverse: Array) -> Value:
        return distance * inverse

    def infer(self, x: Fact, *limits: Fact) -> Inferred:
        return self.quantized_dims(x, limits)

    def run(self, x: Array, *limits: Array) -> Value:
        checked(self, x, *limits)
        low, high, step, inverse = self.nudged(limits)
        steps = self.in_steps(np.maximum(np.minimum(x, high), low) - low, step, inverse)
        result = np.floor(steps - np.floor(-low * inverse + 0.5) + 0.5) * step
        return np.where((limits[0] == 0) & (limits[1] == 0), np.float32(0), result) if limits else result


register_variant(FakeQuant, "FakeQuantWithMinMaxArgs", range_is_attributes=True)
register_variant(FakeQuant, "FakeQuantWithMinMaxVarsPerChannel", per_channel=True)


@op("FakeQuantWithMinMaxVars")
class FakeQuantWithScalars(FakeQuant):
    """TensorFlow divides here, which decides otherwise for a value halfway between two steps."""

    def in_steps(self, distance: Array, step: Array, inverse: Array) -> Value:
        return distance / step


@op("FakeQuantWithMinMaxVarsGradient")
class FakeQuantGradient(_FakeQuant):
    def infer(self, dy: Fact, x: Fact, *limits: Fact) -> Inferred:
        dims = self.quantized_dims(Fact(None, same_dims(dy.dims, x.dims)), limits)
        if self.range_is_attributes:
            return dims
        limit_dims: Dims = ()
        if self.per_channel:
            limit_dims = dims[-1:] if dims else (same(length(limits[0]), length(limits[1])),)
        return dims, limit_dims, limit_dims

    def run(self, dy: Array, x: Array, *limits: Array) -> Value:
        checked(self, dy, x, *limits)
        low, high, _, _ = self.nudged(limits)
        dx = dy * ~((x < low) | (x > high))
        if not limits:
            return dx
        axes = tuple(range(x.ndim - limits[0].ndim))
        return dx, summed(dy * (x < low), axes), summed(dy * (x > high), axes)


register_variant(FakeQuantGradient, "FakeQuantWithMinMaxArgsGradient", range_is_attributes=True)
register_variant(FakeQuantGradient, "FakeQuantWithMinMaxVarsPerChannelGradient", per_channel=True)


class _Ranged(Op):
    """An op with one range, or with one for each index along `axis`."""

    settings = (1, 2)
    category = Category.MATH
    allocates = True

    def setup(self) -> None:
        self.axis, self.narrow = self.attrs.get("axis", -1), self.attrs.get("narrow_range", False)
        self.mode = self.attrs.get("mode", "SCALED")
        one_of(self.mode, ("MIN_COMBINED", "MIN_FIRST", "SCALED"), "mode")

    def infer(self, x: Fact, *limits: Fact) -> Inferred:
        if self.axis == -1 or x.dims is None or not self.attrs.get("range_given", True):
            return x.dims
        axis = axis_of(self.axis, len(x.dims))
        return replaced(x.dims, axis, [same(x.dims[axis], same(length(limits[0]), length(limits[1])), "range counts")])

    def aligned(self, limit: Array, x: Array) -> Array:
        return limit.reshape(() if self.axis == -1 else (x.shape[self.axis],) + (1,) * (x.ndim - 1 - self.axis))

    def rounded(self, x: Array) -> Array:
        mode = self.attrs.get("round_mode", "HALF_TO_EVEN")
        if mode == "HALF_UP":
            return np.asarray(np.floor(x + 0.5))
        return np.asarray(np.rint(x)) if mode == "HALF_TO_EVEN" else round_half_away(x)


@op("Dequantize")
class Dequantize(_Ranged):
    unpacks = True
    dequantizes = True
    T: DType
    dtype: DType

    def run(self, x: Array, low: Array, high: Array) -> Value:
        checked(self, x, low, high)
        low, high, codes = self.aligned(low, x), self.aligned(high, x), x.astype(np.float32)
        first, last = np.iinfo(self.T.numpy).min, np.iinfo(self.T.numpy).max
        step = (high - low) / float(last - first)
        if self.mode == "SCALED":
            least_code = first + 1 if self.narrow else first
            result = codes * (np.maximum(low / least_code, high / last) if first else high / last)
        elif self.mode == "MIN_FIRST":
            result = (np.where(step == 0, low, round_half_away(low / step) * step) - first * step) + codes * step
        else:
            result = (codes - first) * step + low
        return result.astype(self.dtype.numpy)


@op("QuantizeV2")
class Quantize(_Ranged):
    T: DType
    ensure_minimum_range: float

    def infer(self, x: Fact, *limits: Fact) -> Inferred:
        dims = super().infer(x, *limits)
        limit_dims = () if self.axis == -1 else (same(length(limits[0]), length(limits[1])),)
        return dims, limit_dims, limit_dims

    def run(self, x: Array, low: Array, high: Array) -> Value:
        shape = checked(self, x, low, high)[1]
        if (high < low).any():
            raise ValueError("its max_range is below its min_range")
        least = np.maximum(np.maximum(np.abs(low), np.abs(high)), 1) * self.ensure_minimum_range
        low = np.minimum(low, 0)
        low, high = self.aligned(low, x), self.aligned(np.maximum(np.maximum(high, low + least), 0), x)
        first, last = np.iinfo(self.T.numpy).min, np.iinfo(self.T.numpy).max
        scale = float(last - first) / (high - low)
        if self.mode == "SCALED":
            if self.narrow:
                first += 1
            scale = np.minimum(_scale_to(first, low, np.inf), _scale_to(last, high, np.inf))
            low, high = first / scale, last / scale
            codes = self.rounded(np.clip(x, low, high) * scale)
        elif self.mode == "MIN_FIRST":
            codes = round_half_away(x * scale) - (round_half_away(low * scale) - first)
        else:
            codes = round_half_away((np.clip(x, low, high) - low) * scale + first)
        whole = np.clip(codes.astype(np.float64), first, last)
        return np.array(whole, self.T.numpy), np.reshape(low, shape), np.reshape(high, shape)


@op("QuantizeAndDequantize", "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
class QuantizeAndDequantize(_Ranged):
    dequantizes = True
    signed_input: bool
    range_given: bool

    def _codes(self, bits: int) -> tuple[int, int]:
        """The first and the last code."""
        if not 0 < bits < (62 if self.signed_input else 63):
            raise ValueError(f"its num_bits of {bits} is out of range")
        if not self.signed_input:
            return 0, 2**bits - 1
        last = 2 ** (bits - 1) - 1
        return -last if self.narrow else -last - 1, last

    def _range(self, values: Array, limits: Sequence[Array]) -> tuple[Array, Array]:
        """The given range, or else that of the values and zero."""
        if not self.range_given:
            axes = other_axes(self.axis, values.ndim)
            return values.min(axes, keepdims=True, initial=0), values.max(axes, keepdims=True, initial=0)
        if not limits:
            limits = np.array(self.attrs["input_min"], values.dtype), np.array(self.attrs["input_max"], values.dtype)
        low, high = (self.aligned(widened(limit), values) for limit in limits)
        if (low > high).any():
            raise ValueError("its input_min is above its input_max")
        return low, high

    def run(self, x: Array, *given: Array) -> Value:
        checked(self, x, *given)
        values = widened(x)
        first, last = self._codes(int(given[2]) if len(given) == 3 else self.attrs["num_bits"])
        low, high = self._range(values, given[:2])
        most = np.finfo(values.dtype).max
        low_scale, high_scale = _scale_to(first, low, most), _scale_to(last, high, most)
        low_decides = low_scale < high_scale
        step = np.where(low_decides, low / first, high / last)
        if self.range_given:
            values = np.clip(values, np.where(low_decides, low, first * step), np.where(low_decides, last * step, high))
        return narrowed(self.rounded(values * np.minimum(low_scale, high_scale)) * step, x)
