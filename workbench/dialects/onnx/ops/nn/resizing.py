"""Resize, and Upsample from which it grew. Coordinates are float32, as in ONNX Runtime, so that they round alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families import resizing
from workbench.families.windows import numbers
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.arrays import along_axis, highest, lowest
from workbench.kernels.images.resizing import TRIANGLE, ResamplingFilter, Taps, cubic_weights, taps_around
from workbench.kernels.windows.geometry import Ints
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import distinct_axes, non_negative, unknown

_LARGEST_DENOMINATOR = 64
_HALF_A_STEP = Fraction(1, 2**25)
"""A product that is too small by less than this part of itself is rounded to the right float32."""
_TIE = 1e-6
"""A place this near to halfway between two samples is taken to be there, as in ONNX Runtime."""


class _Stretch(NamedTuple):
    """What happens to one axis. The region from `start` to `end`, where the whole is 0 to 1, is for cropping."""

    old: int
    new: int
    scale: np.float32
    start: np.float32
    end: np.float32

    @property
    def steps(self) -> Array:
        return np.arange(self.new, dtype=np.float32)


def _half_pixel(axis: _Stretch) -> Array:
    return (axis.steps + 0.5) / axis.scale - 0.5


def _half_pixel_symmetric(axis: _Stretch) -> Array:
    shift = axis.old / 2 * (1 - axis.new / (axis.scale * axis.old))
    return np.asarray(shift + (axis.steps.astype(np.float64) + 0.5) / axis.scale - 0.5, np.float32)


def _pytorch_half_pixel(axis: _Stretch) -> Array:
    return _half_pixel(axis) if axis.new > 1 else axis.steps


def _align_corners(axis: _Stretch) -> Array:
    return np.asarray(axis.steps * (axis.old - 1) / max(axis.new - 1, 1))


def _cropped(axis: _Stretch) -> Array:
    last = axis.old - 1
    if axis.new == 1:
        return np.array([0.5 * (axis.start + axis.end) * last], np.float32)
    return np.asarray(axis.start * last + axis.steps * (axis.end - axis.start) * last / (axis.new - 1))


_PLACES: Mapping[str, Callable[[_Stretch], Array]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": _pytorch_half_pixel,
    "align_corners": _align_corners,
    "asymmetric": lambda axis: axis.steps / axis.scale,
    "tf_half_pixel_for_nn": lambda axis: (axis.steps + 0.5) / axis.scale,
    "tf_crop_and_resize": _cropped,
}
"""The place of each new sample among the old ones, by coordinate_transformation_mode."""

_ROUNDINGS: Mapping[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.floor(places) + (places % 1 - 0.5 > _TIE),
    "round_prefer_ceil": lambda places: np.floor(places) + (places % 1 - 0.5 >= -_TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _scaled(size: Size, scale: float) -> Size:
    """`size * scale`, rounded down. It has a formula if the scale stands for a simple fraction."""
    if not 0 < scale < np.inf:
        raise ShapeError(f"a scale must be above 0 and finite, but one is {scale}")
    fraction = Fraction(scale).limit_denominator(_LARGEST_DENOMINATOR)
    if np.float32(float(fraction)) == np.float32(scale) and Fraction(scale) > fraction * (1 - _HALF_A_STEP):
        return size * fraction.numerator // fraction.denominator
    return int(np.float32(size) * np.float32(scale)) if isinstance(size, int) else UNKNOWN


def _is_absent(operand: Fact | None) -> bool:
    """Whether an operand is left out, for which opset 11 has an empty tensor."""
    return operand is None or operand.size == 0


class Resamples(OnnxOp, resizing.Resize):
    """The defaults are the meaning before opset 11, which had only `mode`."""

    settings = (1, 2)
    in_float32 = True

    mode: str
    antialias: int = 0
    axes: Ints = ()
    coordinate_transformation_mode: str = "asymmetric"
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0.0
    keep_aspect_ratio_policy: str = "stretch"
    nearest_mode: str = "floor"

    def setup(self) -> None:
        check_choice("mode", self.mode, ("nearest", "linear", "cubic") if self.version > 10 else ("nearest", "linear"))
        check_choice("coordinate_transformation_mode", self.coordinate_transformation_mode, _PLACES)
        check_choice("nearest_mode", self.nearest_mode, _ROUNDINGS)
        check_choice(
            "keep_aspect_ratio_policy", self.keep_aspect_ratio_policy, ("stretch", "not_larger", "not_smaller")
        )
        if self.antialias and self.mode == "nearest":
            raise ValueError("antialias needs the mode 'linear' or 'cubic'")
        self.crops = self.coordinate_transformation_mode == "tf_crop_and_resize"
        cubic = ResamplingFilter(2, partial(cubic_weights, a=self.cubic_coeff_a))
        self.filter = cubic if self.mode == "cubic" else TRIANGLE

    def _axes(self, rank: int) -> Ints:
        return distinct_axes(self.axes or range(rank), rank)

    def resized_dims(self, x: Fact, scales: Fact | None, sizes: Fact | None) -> Inferred:
        given = [operand for operand in (scales, sizes) if operand is not None and not _is_absent(operand)]
        if not given or (len(given) == 2 and all(operand.static for operand in given)):
            raise ShapeError("it needs either scales or sizes, and not both")
        if len(given) == 2:  # one of them will turn out to be empty
            given = [operand for operand in given if operand.static]
        if not given:
            return unknown(x.rank)
        (target,) = given
        (count,) = target.with_rank(1)
        known = unknown(count) if x.dims is None and not self.axes else x.dims
        if known is None:
            return None
        dims, axes = list(known), self._axes(len(known))
        if isinstance(count, int) and count != len(axes):
            raise ShapeError(f"it resizes {len(axes)} axes, but has scales or sizes for {count}")
        old = [dims[axis] for axis in axes]
        new = self._by_scales(old, target) if target is scales else self._by_sizes(old, target)
        for axis, size in zip(axes, new or [UNKNOWN] * len(axes), strict=True):
            dims[axis] = size
        return dims

    def _by_scales(self, old: Sequence[Size], scales: Fact) -> Sequence[Size] | None:
        factors = scales.value
        return None if factors is None else list(map(_scaled, old, factors.tolist()))

    def _by_sizes(self, old: Sequence[Size], sizes: Fact) -> Sequence[Size] | None:
        wanted = sizes.sizes
        if wanted is None:
            return None
        wanted = tuple(map(non_negative, wanted))
        if self.keep_aspect_ratio_policy == "stretch":
            return wanted
        if not all(isinstance(size, int) for size in (*old, *wanted)):
            return None
        scale = self._scales_between(numbers(old), numbers(wanted))[0]
        return [int(float(scale * size) + 0.5) for size in numbers(old)]

    def _scales_between(self, old: Ints, wanted: Ints) -> Array:
        scales = np.array([new / size if size else 1 for size, new in zip(old, wanted, strict=True)], np.float32)
        if self.keep_aspect_ratio_policy == "stretch":
            return scales
        return np.full_like(scales, scales.min() if self.keep_aspect_ratio_policy == "not_larger" else scales.max())

    def _regions(self, region: Array | None, count: int) -> Array:
        """The starts and the ends."""
        if not self.crops:
            return np.array([[0] * count, [1] * count], np.float32)
        if region is None or region.shape != (2 * count,):
            raise ValueError(f"to crop {count} axes it needs a roi with {2 * count} elements")
        return region.astype(np.float32).reshape(2, count)

    def resized(self, x: Array, shape: Ints, region: Array | None, scales: Array | None, sizes: Array | None) -> Array:
        """The result, which the rule has found to have this shape.

        As in ONNX Runtime, an axis with a scale of 1 is left alone, even by a crop. So is an array that keeps
        its shape.
        """
        if 0 in shape:
            return np.empty(shape, x.dtype)
        if not x.size:
            raise ValueError("it cannot make elements out of an empty input")
        axes = self._axes(x.ndim)
        if sizes is not None and sizes.size:
            scales = self._scales_between(tuple(x.shape[axis] for axis in axes), sizes.tolist())
        assert scales is not None
        starts, ends = self._regions(region, len(axes))
        stretches = {}
        for axis, scale, start, end in zip(axes, scales, starts, ends, strict=True):
            if scale != 1 and not (self.antialias and x.shape[axis] == shape[axis]):
                stretches[axis] = _Stretch(x.shape[axis], shape[axis], scale, start, end)
        if x.shape == shape:
            return x.copy()
        result = (
            self.resampled(x, self._nearest(stretches)) if self.mode == "nearest" else self._interpolated(x, stretches)
        )
        if self.crops:
            self._extrapolate(result, stretches)
        return result

    def _places(self, stretch: _Stretch) -> Array:
        return _PLACES[self.coordinate_transformation_mode](stretch)

    def _nearest(self, stretches: Mapping[int, _Stretch]) -> Iterator[tuple[int, Array]]:
        for axis in sorted(stretches, reverse=True):  # the last axis is picked by element, so before the others grow
            stretch = stretches[axis]
            rounding = "ceil" if self.version <= 10 and stretch.scale < 1 else self.nearest_mode
            yield axis, _ROUNDINGS[rounding](self._places(stretch)).astype(np.intp)

    def _taps(self, stretches: Mapping[int, _Stretch]) -> Iterator[tuple[int, Taps]]:
        for axis in sorted(stretches, key=lambda axis: (stretches[axis].scale, -axis)):
            stretch = stretches[axis]
            places = self._places(stretch)
            if self.mode == "linear" and not self.antialias:
                places = places.clip(0, stretch.old - 1)
            widening = max(1 / float(stretch.scale), 1) if self.antialias else 1
            yield axis, taps_around(self.filter, places, stretch.old, widening, inside_only=bool(self.exclude_outside))

    def _interpolated(self, x: Array, stretches: Mapping[int, _Stretch]) -> Array:
        if x.dtype.kind not in "fiu":
            raise ValueError(f"only numbers can be resized with the mode {self.mode!r}")
        result = self.resampled(x if x.dtype.kind == "f" else x.astype(np.float64), self._taps(stretches))
        if x.dtype.kind == "f":
            return result
        is_truncated = self.mode == "linear" and not self.antialias
        whole = np.trunc(result.astype(np.float32) if x.itemsize < 4 else result) if is_truncated else np.rint(result)
        return np.asarray(whole.clip(lowest(x.dtype), highest(x.dtype)), x.dtype)

    def _extrapolate(self, result: Array, stretches: Mapping[int, _Stretch]) -> None:
        for axis, stretch in stretches.items():
            places = self._places(stretch)
            is_outside = along_axis((places < 0) | (places > stretch.old - 1), axis, result.ndim)
            np.copyto(result, self.extrapolation_value, "unsafe", where=is_outside)


@op("Resize")
class Resize(Resamples):
    """In opset 10 the scales are the second input."""

    def shapes(
        self, x: Fact, region: Fact | None = None, scales: Fact | None = None, sizes: Fact | None = None
    ) -> Inferred:
        return self.resized_dims(x, region if self.version == 10 else scales, sizes)

    def compute(
        self, x: Array, region: Array | None = None, scales: Array | None = None, sizes: Array | None = None
    ) -> Value:
        shape = tuple(self.checked(x, region, scales, sizes))
        return self.resized(x, shape, region, region if self.version == 10 else scales, sizes)


@op("Upsample")
class Upsample(Resamples):
    attribute_operands: ClassVar[Mapping[str, int]] = {"scales": 1}

    def shapes(self, x: Fact, scales: Fact) -> Inferred:
        factors = scales.value
        if factors is not None and (factors < 1).any():
            raise ShapeError(f"its scales must be at least 1, but are {factors.tolist()}")
        return self.resized_dims(x, scales, None)

    def compute(self, x: Array, scales: Array) -> Value:
        return self.resized(x, tuple(self.checked(x, scales)), None, scales, None)
