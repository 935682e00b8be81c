"""Linear quantization: a value is `(code - zero point) * scale`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import ShapeError
from workbench.graph import Array, DType, Quantization
from workbench.graph.dim import ceil_divide
from workbench.kernels.arrays import along_axis
from workbench.kernels.quantized.linear import dequantized, quantized, quantized_to_fit, round_trip
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.codes import ScaleInputs, quantization_from
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, replaced, same_dims

_UINT8 = DType.named("uint8")


class Scaling(OnnxOp):
    """Has a scale and a zero point for the whole tensor, for each place along `axis`, or for each block along it."""

    settings = (1, 2)
    category = Category.MATH
    allocates = True
    axis: int = 1
    block_size: int = 0

    def setup(self) -> None:
        if self.block_size < 0:
            raise ValueError(f"its block_size must not be negative, but is {self.block_size}")
        number = self.attrs.get("output_dtype")  # not a field, since `Op` has a method of that name
        self.asked_dtype = required_dtype(number) if number else None

    def shapes(self, x: Fact, scale: Fact, zero: Fact | None = None) -> Inferred:
        return x.dims

    def scale_inputs(self, x: Fact, scale: Fact, zero: Fact | None = None) -> ScaleInputs:
        is_single = scale.dims in ((), (1,))
        return ScaleInputs(1, None if zero is None else 2, None if is_single else self.axis, self.block_size)

    def works_by_rows(self, rank: int, inputs: Sequence[Fact]) -> bool:
        return all(parameter.dims in ((), (1,)) for parameter in inputs[1:])

    def spread(self, parameter: Array, shape: tuple[int, ...]) -> Array:
        """A scale or a zero point, made to broadcast to a tensor of this shape."""
        if parameter.size == 1 and parameter.ndim <= 1:
            return parameter.reshape(())
        axis = axis_of(self.axis, len(shape))
        if not self.block_size:
            same_dims(parameter.shape, [shape[axis]], what=f"scales' shape and the size on axis {axis}")
            return along_axis(parameter, axis, len(shape))
        blocks = replaced(shape, axis, [ceil_divide(shape[axis], self.block_size)])
        same_dims(parameter.shape, blocks, what="scales' shape and the counts of blocks")
        return parameter.take(np.arange(shape[axis]) // self.block_size, axis)

    def parameters(self, x: Array, scale: Array, zero: Array | None) -> tuple[Array, Array | None]:
        """The scale and the zero point, made to broadcast to `x`."""
        if zero is None:
            return self.spread(scale, x.shape), None
        if zero.size != scale.size:
            raise ShapeError(f"it has {scale.size} scales, but {zero.size} zero points")
        return self.spread(scale, x.shape), self.spread(zero, x.shape)


@op("QuantizeLinear", "com.microsoft.QuantizeLinear")
class QuantizeLinear(Scaling):
    """Unless `precision` asks for another type it divides in float32, as ONNX Runtime does."""

    effort = 5
    quantizes = True
    gives_codes = True
    precision: int = 0
    saturate: int = 1

    def setup(self) -> None:
        super().setup()
        self.divides_in = required_dtype(self.precision).numpy if self.precision else np.dtype(np.float32)
        if not DType.of(self.divides_in).is_float:
            raise ValueError(f"its precision must be a type of floats, not {self.divides_in}")
        if len(self.input_dtypes) < 3:
            self.gives(self.asked_dtype or _UINT8)
            return
        of_zero = self.input_dtypes[2]
        if self.asked_dtype and of_zero and self.asked_dtype is not of_zero:
            raise ValueError(f"its output_dtype is {self.asked_dtype}, but its zero point is {of_zero}")
        self.gives(self.asked_dtype)

    def result_quantization(self, *inputs: Fact) -> Quantization | None:
        """None unless the terms are constants, for the whole tensor or for each slice."""
        x, scale, *zero = inputs
        axis = self.axis % x.rank if x.rank and not self.block_size else None
        return quantization_from(scale, zero[0] if zero else None, axis)

    def round_trip(self, inputs: Sequence[Fact]) -> Kernel | None:
        terms, dtype = self.result_quantization(*inputs), self.output_dtypes[0]
        if terms is None or dtype is None or not dtype.is_integer or dtype.bits > 16 or self.divides_in != np.float32:
            return None
        if inputs[1].dtype != "float32" or not self.works_by_rows(0, inputs):
            return None
        return round_trip(np.array(terms.scales[0], np.float32), terms.zero_points[0], dtype)

    def compute(self, x: Array, scale: Array, zero: Array | None = None) -> Value:
        dtype = (self.asked_dtype or _UINT8) if zero is None else DType.of(zero.dtype)
        scale, zero = self.parameters(x, scale, zero)
        steps = np.asarray(x, self.divides_in) / np.asarray(scale, self.divides_in)
        if steps.itemsize < 4:
            steps = steps.astype(np.float32)
        return quantized(steps, zero, dtype, saturate=bool(self.saturate))


@op("DequantizeLinear", "com.microsoft.DequantizeLinear")
class DequantizeLinear(Scaling):
    effort = 2
    unpacks = True
    dequantizes = True

    def setup(self) -> None:
        super().setup()
        if self.asked_dtype is None and self.input_dtypes[1] == "float8_e8m0fnu":
            raise ValueError("with a scale of float8_e8m0fnu it needs an output_dtype")
        self.gives(self.asked_dtype or self.input_dtypes[1])

    def compute(self, x: Array, scale: Array, zero: Array | None = None) -> Value:
        scale, zero = self.parameters(x, scale, zero)
        values = dequantized(x, scale, zero)
        return values.astype(self.asked_dtype.numpy if self.asked_dtype else scale.dtype, copy=False)


@op("DynamicQuantizeLinear")
class DynamicQuantizeLinear(OnnxOp):
    """Chooses the scale and the zero point with which uint8 just covers its input and 0."""

    gives_scale_at = 1
    category = Category.MATH
    allocates = True

    def shapes(self, x: Fact) -> Inferred:
        return x.dims, (), ()

    def compute(self, x: Array) -> Value:
        return quantized_to_fit(x)


class GivesCodes(OnnxOp):
    """Two of its operands are the scale and the zero point of its result."""

    gives_codes = True

    @property
    def result_scale_at(self) -> int:
        return self.settings[-2]

    def result_quantization(self, *inputs: Fact) -> Quantization | None:
        scale, zero, *_ = *self.operands(inputs, Fact.of)[self.result_scale_at :], None, None
        return None if scale is None else quantization_from(scale, zero)
