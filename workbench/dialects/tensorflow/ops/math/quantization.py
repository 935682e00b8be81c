"""Quantization, real and simulated."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, length, narrowed, one_of, widened
from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, replaced, same, same_dims


def _round_away(x: Array) -> Array:
    return np.asarray(np.trunc(np.float64(0.5) * np.sign(x) + x), x.dtype)


class _FakeQuant(Op):
    """The range is given by attributes, by two scalars, or by two vectors along the last axis."""

    category = Category.MATH
    allocates = True
    num_bits: int
    narrow_range: bool

    def setup(self) -> None:
        if not 2 <= self.num_bits <= 16:
            raise ValueError(f"its num_bits must be from 2 to 16, but is {self.num_bits}")
        if "Args" in self.node.op and not self.attrs["min"] < self.attrs["max"]:
            raise ValueError("its min must be below its max")

    def quantized_dims(self, x: Fact, limits: tuple[Fact, ...]) -> Dims | None:
        if "PerChannel" not in self.node.op:
            same_dims((), *[limit.dims for limit in limits], what="limits' shapes and that of a scalar")
            return x.dims
        dims = x.with_min_rank(1)
        channels = same(same(length(limits[0]), length(limits[1])), dims[-1] if dims else UNKNOWN, "channel counts")
        return dims and (*dims[:-1], channels)

    def nudged(self, limits: tuple[Array, ...]) -> tuple[Array, Array, Array, Array]:
        """The range, moved so that zero is one of its steps; then the step and its inverse."""
        low, high = limits or (np.array(self.attrs["min"], np.float32), np.array(self.attrs["max"], np.float32))
        first, last = int(self.narrow_range), 2**self.num_bits - 1
        step = (high - low) / (last - first)
        zero = _round_away(np.clip(first - low / step, first, last))
        return (first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)


@op("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVarsPerChannel")
class FakeQuant(_FakeQuant):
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


@op("FakeQuantWithMinMaxVars")
class FakeQuantWithScalars(FakeQuant):
    """TensorFlow divides here, which decides otherwise for a value halfway between two steps."""

    def in_steps(self, distance: Array, step: Array, inverse: Array) -> Value:
        return distance / step


@op(*[f"FakeQuantWithMinMax{kind}Gradient" for kind in ("Args", "Vars", "VarsPerChannel")])
class FakeQuantGradient(_FakeQuant):
    def infer(self, dy: Fact, x: Fact, *limits: Fact) -> Inferred:
        dims = self.quantized_dims(Fact(None, same_dims(dy.dims, x.dims)), limits)
        each = (
            (self.quantized_dims(Fact(None, dims or (UNKNOWN,)), limits) or ())[-1:]
            if "PerChannel" in self.node.op
            else ()
        )
        return (dims, each, each) if limits else dims

    def run(self, dy: Array, x: Array, *limits: Array) -> Value:
        checked(self, dy, x, *limits)
        low, high, _, _ = self.nudged(limits)
        dx = dy * ~((x < low) | (x > high))
        if not limits:
            return dx
        axes = tuple(range(x.ndim - limits[0].ndim))
        return dx, summed(dy * (x < low), axes), summed(dy * (x > high), axes)


class _Ranged(Op):
    """An op with one range, or with one for each index along `axis`."""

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
        return np.asarray(np.floor(x + 0.5) if mode == "HALF_UP" else np.rint(x) if "EVEN" in mode else _round_away(x))


@op("Dequantize")
class Dequantize(_Ranged):
    T: DType
    dtype: DType

    def run(self, x: Array, low: Array, high: Array) -> Value:
        checked(self, x, low, high)
        low, high, codes = self.aligned(low, x), self.aligned(high, x), x.astype(np.float32)
        first, last = np.iinfo(self.T.numpy).min, np.iinfo(self.T.numpy).max
        step = (high - low) / float(last - first)
        if self.mode == "SCALED":
            result = codes * (np.maximum(low / (first + self.narrow), high / last) if first else high / last)
        elif self.mode == "MIN_FIRST":
            result = (np.where(step == 0, low, _round_away(low / step) * step) - first * step) + codes * step
        else:
            result = (codes - first) * step + low
        return result.astype(self.dtype.numpy)


@op("QuantizeV2")
class Quantize(_Ranged):
    T: DType
    ensure_minimum_range: float

    def infer(self, x: Fact, *limits: Fact) -> Inferred:
        return super().infer(x, *limits), *[
            () if self.axis == -1 else (same(length(limits[0]), length(limits[1])),)
        ] * 2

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
            first += self.narrow
            scale = np.minimum(*(np.where(end * by > 0, end / by, np.inf) for end, by in ((first, low), (last, high))))
            low, high = first / scale, last / scale
            codes = self.rounded(np.clip(x, low, high) * scale)
        elif self.mode == "MIN_FIRST":
            codes = _round_away(x * scale) - (_round_away(low * scale) - first)
        else:
            codes = _round_away((np.clip(x, low, high) - low) * scale + first)
        whole = np.clip(codes.astype(np.float64), first, last)
        return np.array(whole, self.T.numpy), np.reshape(low, shape), np.reshape(high, shape)


@op("QuantizeAndDequantize", *[f"QuantizeAndDequantizeV{v}" for v in (2, 3, 4)])
class QuantizeAndDequantize(_Ranged):
    signed_input: bool
    range_given: bool

    def run(self, x: Array, *given: Array) -> Value:
        checked(self, x, *given)
        bits, values = int(given[2]) if len(given) == 3 else self.attrs["num_bits"], widened(x)
        if not 0 < bits < 63 - self.signed_input:
            raise ValueError(f"its num_bits of {bits} is out of range")
        if self.range_given:
            limits = given[:2] or [
                np.array(v, values.dtype) for v in (self.attrs["input_min"], self.attrs["input_max"])
            ]
            low, high = (self.aligned(widened(limit), x) for limit in limits)
            if (low > high).any():
                raise ValueError("its input_min is above its input_max")
        else:
            axes = tuple(axis for axis in range(x.ndim) if axis != self.axis)
            low, high = values.min(axes, keepdims=True, initial=0), values.max(axes, keepdims=True, initial=0)
        first, last = (self.narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if self.signed_input else (0, 2**bits - 1)
        most = np.finfo(values.dtype).max
        below, above = (np.where(end * by > 0, end / by, most) for end, by in ((first, low), (last, high)))
        step = np.where(below < above, low / first, high / last)
        if self.range_given:
            values = np.clip(
                values, np.where(below < above, low, first * step), np.where(below < above, last * step, high)
            )
        return narrowed(self.rounded(values * np.minimum(below, above)) * step, x)
