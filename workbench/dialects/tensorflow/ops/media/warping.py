"""Projective transforms, with which Keras rotates, shears, shifts and zooms images."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of, scalar
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.families.checks import checked, sizes_or_unknown
from workbench.graph import Array
from workbench.graph.dim import at_least
from workbench.kernels.images.warping import clamped, filled, project, reflected, wrapped
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_BORDERS = {"CONSTANT": filled, "NEAREST": clamped, "REFLECT": reflected, "WRAP": wrapped}


@op("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
class ProjectiveTransform(Op):
    """The older op has no input for the fill value, which is then 0."""

    allocates = True
    host_memory = ("output_shape",)
    interpolation: str
    fill_mode: str

    def setup(self) -> None:
        one_of(self.interpolation, ("NEAREST", "BILINEAR"), "interpolation")
        one_of(self.fill_mode, list(_BORDERS), "fill_mode")

    def infer(self, images: Fact, transforms: Fact, size: Fact, *fill: Fact) -> Inferred:
        batch, _, _, channels = images.with_rank(4)
        same(transforms.with_rank(2)[1], 8, "transforms' length and 8")
        size.with_rank(1)
        sizes = sizes_or_unknown(size, 2, "the new size")
        if any(at_least(each, 1) is False for each in sizes):
            raise ShapeError(f"the new size must be positive, but is {list(sizes)}")
        return (batch, *sizes, channels)

    def run(self, images: Array, transforms: Array, size: Array, *fill: Array) -> Value:
        batch, height, width, _ = checked(self, images, transforms, size)
        if len(transforms) not in (1, batch):
            raise ValueError(f"it needs one transform, or one for each of {batch} images, but has {len(transforms)}")
        value = np.array(scalar(fill[0], "the fill value") if fill else 0).astype(images.dtype)
        bilinear = self.interpolation == "BILINEAR"
        return project(images, transforms, (height, width), _BORDERS[self.fill_mode], value, bilinear=bilinear)
