"""The forms of an op: with a fused activation, and on quantized numbers. A form comes before the op in its bases."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from workbench.dialects.tflite.registry import ACTIVATION, REGISTRY
from workbench.graph import Array, DType, Quantization, TensorType
from workbench.kernels.arrays import round_half_away
from workbench.kernels.quantized.fixed_point import Multiplier
from workbench.ops.base import Kernel, Value
from workbench.ops.operands import OperandOp

RANGES = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6)}


class Form(OperandOp):
    """It computes something else than its op, so none of that op's short cuts and laws hold."""

    operator = ""
    keeps_sign = False

    @property
    def obeys_laws(self) -> bool:
        return False

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        return None

    def ratios(self, *inputs: Any, **_: Any) -> Value:
        return None

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        return self.compute

    def overwriting(self, *inputs: Any, **_: Any) -> Kernel | None:
        return None

    def finishing(self, *inputs: Any, **_: Any) -> Kernel | None:
        return None

    def setup(self) -> None:
        super().setup()
        activation = self.attrs.get(ACTIVATION, "NONE")
        if activation not in RANGES:
            raise ValueError(f"its fused activation {activation} is not supported")
        self.range: tuple[float, float] = RANGES[activation]

    def activated(self, result: Array) -> Array:
        """A new result of floats or plain integers, held to the activation's range."""
        result = np.asarray(result)
        low, high = self.range
        if high < np.inf:
            return result.clip(low, high, out=result)
        return result if low == -np.inf else np.maximum(result, low, out=result)


class Activated(Form):
    def compute(self, *operands: Any, **_: Any) -> Value:
        return self.activated(super().compute(*operands))


class OnCodes(Form):
    """A form whose operands or result are quantized. `types` has the type of each operand."""

    def setup(self) -> None:
        super().setup()
        self.types: list[Any] = self.operands(self.types_of_inputs, lambda value: TensorType(DType.of(value.dtype)))
        self.result = self.type_of_output(0)
        if any(
            each and each.quantization and each.quantization.axis is not None for each in (*self.types, self.result)
        ):
            self.elementwise = False  # a block of a tensor would not know its scales

    def quantization(self, position: int | None = None) -> Quantization:
        """Of an operand, or else of the result."""
        kind: TensorType = self.result if position is None else self.types[position]
        if kind.quantization is None:
            raise ValueError(f"it mixes quantized tensors with one of plain {kind}")
        return kind.quantization

    def scale(self, position: int | None = None) -> np.float32:
        """As the reference kernels hold it, so that their arithmetic on scales can be followed bit for bit."""
        quantization = self.quantization(position)
        if quantization.axis is not None:
            raise ValueError("it takes one scale for each tensor, and none for each channel")
        return np.float32(quantization.scales[0])

    @cached_property
    def rescaling(self) -> Multiplier:
        """From the steps of the first operand to those of the result."""
        return Multiplier.of(float(self.scale(0)) / float(self.scale()))

    def steps(self, position: int, codes: Array) -> Array:
        return self.quantization(position).steps(codes)

    @cached_property
    def code_range(self) -> tuple[int, int]:
        """The codes that the result's type and the activation allow."""
        least, most = DType.of(self.result.dtype).limits
        if self.range == RANGES["NONE"]:
            return least, most
        low, high = round_half_away(np.array(self.range, np.float32) / self.scale()) + self.zero
        return int(max(low, least)), int(min(high, most))

    @cached_property
    def _clamping(self) -> tuple[np.int64, np.int64, np.dtype[Any]]:
        """numpy takes long to check Python's numbers as limits."""
        low, high = self.code_range
        return np.int64(low), np.int64(high), DType.of(self.result.dtype).numpy

    def clamped(self, codes: Array) -> Array:
        low, high, dtype = self._clamping
        return np.asarray(np.asarray(codes).clip(low, high)).astype(dtype)

    def from_steps(self, steps: Array) -> Array:
        """The result that lies so many steps from its zero point."""
        return self.clamped(steps + self.zero)


class ByTable(OnCodes):
    """A form with one quantized operand. If that has 8 bits, `on_codes` is asked only once, for all codes."""

    def on_codes(self, *operands: Array) -> Array:
        raise NotImplementedError

    @cached_property
    def _table(self) -> Array | None:
        if len(self.types) > 1 or not self.elementwise or self.types[0].dtype not in ("int8", "uint8"):
            return None
        with np.errstate(all="ignore"):
            return self.on_codes(np.arange(256, dtype=np.uint8).view(self.types[0].dtype.numpy))

    def compute(self, *operands: Any, **_: Any) -> Value:
        table = self._table
        return self.on_codes(*operands) if table is None else table.take(np.asarray(operands[0]).view(np.uint8))


class OnReals(ByTable):
    """Computes in float32 with the numbers that the codes stand for, and rounds the result."""

    def on_reals(self, *operands: Array) -> Array:
        return np.asarray(super(OnCodes, self).compute(*operands))

    def on_codes(self, *operands: Array) -> Array:
        pairs = zip(operands, self.types, strict=True)
        reals = [kind.quantization.real(value) if kind and kind.quantization else value for value, kind in pairs]
        result = self.on_reals(*reals)
        if self.result.quantization is None:
            return self.activated(result)
        steps = np.nan_to_num(result * (1 / self.scale()), nan=-np.inf).clip(-(2**31), 2**31)
        return self.from_steps(round_half_away(steps).astype(np.int64))


def register(
    families: Mapping[str, type[OperandOp]], on_codes: type[OnCodes] | None = OnReals, **settings: Any
) -> None:
    """Registers ops that compute, with their form for quantized numbers. With None the op itself takes the codes."""
    REGISTRY.register_families(families, **settings)
    for name in " ".join(families).split():
        REGISTRY.activated[name] = Activated
        if on_codes is not None:
            REGISTRY.on_codes[name] = on_codes
