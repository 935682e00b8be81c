"""Ops that move blocks of an image into the batch or the channels, and back."""

from __future__ import annotations

from typing import ClassVar

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.registry import op, register_families
from workbench.families import layout
from workbench.families.batch_blocks import BatchToSpace, SpaceToBatch


class _DepthBlocks(layout.DepthBlocks):
    attribute_settings: ClassVar = {"block_size": "block"}
    data_format: str

    def setup(self) -> None:
        one_of(self.data_format, ("NHWC", "NCHW"), "layout")
        if self.block < 2:
            raise ValueError(f"its block size must be 2 or more, but is {self.block}")
        self.channels_first = self.data_format == "NCHW"


@op("DepthToSpace")
class DepthToSpace(_DepthBlocks, layout.DepthToSpace):
    pass


@op("SpaceToDepth")
class SpaceToDepth(_DepthBlocks, layout.SpaceToDepth):
    pass


register_families(
    {"SpaceToBatchND SpaceToBatch": SpaceToBatch, "BatchToSpaceND BatchToSpace": BatchToSpace},
    attribute_settings={"block_size": "side"},
    host_memory=("block_shape", "paddings", "crops"),
)
