"""The ops that read a shape, or give the same elements another."""

from __future__ import annotations

from typing import ClassVar

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.families import layout, reshaping, shapes

register_families({"Size": shapes.ElementCount})
register_families({"Flatten": reshaping.Flatten}, attribute_operands={"axis": 1})
register_families({"Squeeze": reshaping.Squeeze, "Unsqueeze": reshaping.Unsqueeze}, attribute_operands={"axes": 1})


@op("Shape")
class Shape(OnnxOp, shapes.Shape):
    start: int = 0
    end: int | None = None

    def setup(self) -> None:
        self.axes = slice(self.start, self.end)


@op("Reshape")
class Reshape(OnnxOp, reshaping.Reshape):
    copies_zeros = True
    allowzero: int = 0

    def setup(self) -> None:
        self.copies_zeros = not self.allowzero


@op("Transpose")
class Transpose(OnnxOp, layout.Transpose):
    attribute_operands: ClassVar = {"perm": 1}

    def setup(self) -> None:
        order = self.attrs.get("perm", ())
        if sorted(order) != list(range(len(order))):
            raise ValueError(f"{list(order)} is no permutation of axes")


class DepthBlocks(OnnxOp, layout.DepthBlocks):
    attribute_settings: ClassVar = {"blocksize": "block"}
    channels_first = True
    mode: str = "DCR"

    def setup(self) -> None:
        if self.block < 1 or self.mode not in ("DCR", "CRD"):
            raise ValueError(f"it has the blocksize {self.block} and the mode {self.mode!r}")
        self.is_channel_outermost = self.mode == "CRD"


@op("DepthToSpace")
class DepthToSpace(DepthBlocks, layout.DepthToSpace):
    pass


@op("SpaceToDepth")
class SpaceToDepth(DepthBlocks, layout.SpaceToDepth):
    pass
