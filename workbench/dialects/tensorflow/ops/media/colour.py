"""Colour spaces and adjustments of images."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import checked
from workbench.graph import Array
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same


def _to_hsv(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    value = rgb.max(-1)
    spread = value - rgb.min(-1)
    sixths = np.select(
        [spread <= 0, red == value, green == value],
        [0, (green - blue) / spread, (blue - red) / spread + 2],
        (red - green) / spread + 4,
    )
    hue = np.where(sixths < 0, sixths / 6 + 1, sixths / 6)
    saturation = np.where(value > 0, spread / value, 0)
    return np.stack([hue, saturation, value], -1)


def _to_rgb(hsv: Array) -> Array:
    sixths = hsv[..., 0] * 6
    pure = np.stack([np.abs(sixths - 3) - 1, 2 - np.abs(sixths - 2), 2 - np.abs(sixths - 4)], -1).clip(0, 1)
    return np.asarray((1 - hsv[..., 1:2] + hsv[..., 1:2] * pure) * hsv[..., 2:])


def _turn_hue(rgb: Array, amount: Array) -> Array:
    hsv = _to_hsv(rgb)
    hsv[..., 0] = (hsv[..., 0] + amount.item()) % 1
    return _to_rgb(hsv)


def _scale_saturation(rgb: Array, amount: Array) -> Array:
    hsv = _to_hsv(rgb)
    hsv[..., 1] = (hsv[..., 1] * amount.item()).clip(0, 1)
    return _to_rgb(hsv)


class Recolour(Op):
    """Applies `function` to images with three channels, and to the amount of an adjustment."""

    category = Category.MATH
    allocates = True
    function: ClassVar[Kernel]
    least_rank: ClassVar[int]

    def infer(self, images: Fact, *amount: Fact) -> Inferred:
        dims = images.with_min_rank(self.least_rank)
        return dims and (*dims[:-1], same(dims[-1], 3, "channel count and 3"))

    def run(self, images: Array, *amount: Array) -> Value:
        checked(self, images, *amount)
        return narrowed(type(self).function(widened(images), *amount), images)


register_variant(Recolour, "RGBToHSV", function=_to_hsv, least_rank=1)
register_variant(Recolour, "HSVToRGB", function=_to_rgb, least_rank=1)
register_variant(Recolour, "AdjustHue", function=_turn_hue, least_rank=3)
register_variant(Recolour, "AdjustSaturation", function=_scale_saturation, least_rank=3)


@op("AdjustContrastv2")
class AdjustContrast(Op):
    category = Category.MATH
    allocates = True

    def infer(self, images: Fact, factor: Fact) -> Inferred:
        return images.with_min_rank(3)

    def run(self, images: Array, factor: Array) -> Value:
        height, width, _ = images.shape[-3:]
        mean = summed(widened(images), (images.ndim - 3, images.ndim - 2), keep_dims=True) / (height * width)
        return narrowed((images - mean) * factor.item() + mean, images)
