"""Colour spaces and adjustments of images."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, narrowed, widened
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same


def _to_hsv(rgb: Array) -> Array:
    (red, green, blue), value = np.moveaxis(rgb, -1, 0), rgb.max(-1)
    spread = value - rgb.min(-1)
    sixths = np.select(
        [spread <= 0, red == value, green == value],
        [0, (green - blue) / spread, (blue - red) / spread + 2],
        (red - green) / spread + 4,
    )
    return np.stack([sixths / 6 + (sixths < 0), np.where(value > 0, spread / value, 0), value], -1)


def _to_rgb(hsv: Array) -> Array:
    sixths = hsv[..., 0] * 6
    pure = np.stack([np.abs(sixths - 3) - 1, 2 - np.abs(sixths - 2), 2 - np.abs(sixths - 4)], -1).clip(0, 1)
    return np.asarray((1 - hsv[..., 1:2] + hsv[..., 1:2] * pure) * hsv[..., 2:])


@op("RGBToHSV", "HSVToRGB", "AdjustHue", "AdjustSaturation")
class Recolour(Op):
    category = Category.MATH
    allocates = True

    def infer(self, images: Fact, *amount: Fact) -> Inferred:
        dims = images.with_min_rank(3 if amount else 1)
        return dims and (*dims[:-1], same(dims[-1], 3, "channel count and 3"))

    def run(self, images: Array, *amount: Array) -> Value:
        checked(self, images, *amount)
        hsv = widened(images) if self.node.op == "HSVToRGB" else _to_hsv(widened(images))
        if self.node.op == "AdjustHue":
            hsv[..., 0] = (hsv[..., 0] + amount[0].item()) % 1
        elif self.node.op == "AdjustSaturation":
            hsv[..., 1] = (hsv[..., 1] * amount[0].item()).clip(0, 1)
        return narrowed(hsv if self.node.op == "RGBToHSV" else _to_rgb(hsv), images)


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
