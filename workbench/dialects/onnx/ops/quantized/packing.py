"""The ops that pack small codes into words, and unpack them."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.graph import Array
from workbench.kernels.quantized.packing import Packing, block_format
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, non_negative, replaced, same

_FORMATS = frozenset(
    f"gguf:{name}"
    for name in (
        *("q1_0", "q2_0", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q8_1", "tq1_0", "tq2_0", "mxfp4", "nvfp4"),
        *("q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "q8_k"),
        *("iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs"),
    )
)


class PackingOp(OnnxOp):
    allocates = True
    axis: int
    bits: int | None = None
    radix: int | None = None
    group_size: int | None = None

    def setup(self) -> None:
        if self.bits is not None and self.radix is None and self.group_size is None:
            if not 1 <= self.bits <= 8:
                raise ValueError(f"its codes must have 1 to 8 bits, not {self.bits}")
            self.packing = Packing(2**self.bits, 1)
        elif self.bits is None and self.radix is not None and self.group_size is not None:
            if not (2 <= self.radix <= 256 and 1 <= self.group_size < 63 and self.radix**self.group_size < 2**63):
                raise ValueError("its radix must be 2 to 256, and a group must have a code or more and fit an int64")
            self.packing = Packing(self.radix, self.group_size)
        else:
            raise ValueError("it needs either bits, or both radix and group_size")


@op("Pack")
class Pack(PackingOp):
    output_type: int

    def setup(self) -> None:
        super().setup()
        self.word = required_dtype(self.output_type)
        if self.word not in ("uint8", "uint32"):
            raise ValueError(f"its words must be uint8 or uint32, not {self.word}")
        self.gives(self.word)

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is None:
            return None
        axis = axis_of(self.axis, len(x.dims))
        return replaced(x.dims, axis, [self.packing.word_count(x.dims[axis], self.word.numpy)])

    def compute(self, x: Array) -> Value:
        axis = axis_of(self.axis, x.ndim)
        return self.packing.packed(x.swapaxes(axis, -1), self.word.numpy).swapaxes(axis, -1)


@op("Unpack")
class Unpack(PackingOp):
    settings = (1,)
    unpacks = True

    def shapes(self, x: Fact, count: Fact) -> Inferred:
        count.with_rank(0)
        if x.dims is None:
            return None
        axis, length = axis_of(self.axis, len(x.dims)), non_negative(count.scalar, "its count")
        if x.dtype is not None:
            same(x.dims[axis], self.packing.word_count(length, x.dtype.numpy), "words and those that the count needs")
        return replaced(x.dims, axis, [length])

    def compute(self, x: Array, count: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(count))
        return self.packing.unpacked(x.swapaxes(self.axis, -1), count.item()).swapaxes(self.axis, -1)


@op("DequantizePacked")
class DequantizePacked(OnnxOp):
    """Decodes the bytes of a tensor in one of GGUF's formats."""

    category = Category.MATH
    allocates = True
    unpacks = True
    format: str
    shape: tuple[int, ...]

    def setup(self) -> None:
        if self.format not in _FORMATS:
            raise ValueError(f"there is no format {self.format!r}")
        self.block = block_format(self.format.removeprefix("gguf:").upper())
        if not self.shape or min(self.shape) < 0 or self.shape[-1] % self.block.elements:
            raise ValueError(f"the shape {list(self.shape)} has no rows of whole blocks of {self.block.elements}")
        self.target = required_dtype(self.attrs["output_dtype"])
        if self.target not in ("float16", "bfloat16", "float32", "float64"):
            raise ValueError(f"it cannot give {self.target}")
        self.gives(self.target)

    def shapes(self, x: Fact) -> Inferred:
        needed = math.prod(self.shape) // self.block.elements * self.block.bytes
        same(x.with_rank(1)[0], needed, "bytes and those that its shape needs")
        return self.shape

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        if not x.size:
            return np.zeros(self.shape, self.target.numpy)
        values = self.block.decode(np.ascontiguousarray(x).reshape(-1, self.block.bytes))
        return values.reshape(self.shape).astype(self.target.numpy, copy=False)
