"""Products of matrices, and what all ops with weights do when those are quantized."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tflite.ops.forms import OnCodes, register
from workbench.families import products
from workbench.families.free_size import free_size
from workbench.graph import UNKNOWN, Array, DType, Quantization, Size
from workbench.kernels.arrays import round_half_away
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.kernels.products.matrices import product
from workbench.kernels.quantized.budget import BUDGET
from workbench.kernels.quantized.exact import EXACT_IN_FLOAT32
from workbench.kernels.quantized.fixed_point import Multiplier
from workbench.kernels.quantized.functions import rounded_to_bytes
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_add = along_rows(np.add)


class WithQuantizedWeights(OnCodes):
    """For an op that sums products of its data with weights, and adds a bias to the channels on the last axis.

    With quantized data the op itself sums whole numbers, in a type of floats that holds them exactly. Data of floats
    is first rounded to 8 bits over its own range, as the runtime does.
    """

    positions: ClassVar[tuple[int, int, int]] = 0, 1, 2
    """Of the data, the weights and the bias."""
    channel_axis: ClassVar[int] = 0
    """That of the weights which runs over the result's channels."""

    def compute(self, *given: Any, kept: Array | None = None, **_: Any) -> Value:
        """`kept` is what `unpacked` makes of the weights, if that is at hand."""
        operands = list(given)
        data, weights, bias = self.positions
        unpacked = self.unpacked(operands[weights]) if kept is None else kept
        if self.types[data].quantization is None:
            operands[data] = self.rounded(operands[data], operands[weights])
            operands[weights] = unpacked
            return self.activated(super().compute(*operands))
        operands[data] = self.quantization(data).steps(operands[data], unpacked.dtype.type)
        operands[weights] = unpacked
        sums = np.asarray(super().compute(*operands[:bias]), np.int64)
        if bias < len(operands) and operands[bias] is not None:
            _add(sums, operands[bias].astype(np.int64).reshape(-1), sums)
        return self.from_steps(self.rescaled(sums)) if self.result.quantization else self.clamped(sums)

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        """Constant weights are unpacked in the first run and kept, if the budget allows."""
        codes = operands[self.positions[1]].value
        if codes is None:
            return self.compute

        @cache
        def kept() -> Array | None:
            reading = *(self.types[at] for at in self.positions[:2]), self.summed_axes(codes.ndim)
            return BUDGET.keep([codes], reading, 4 * codes.size, partial(self.unpacked, codes))

        return lambda *values: self.compute(*values, kept=kept())

    def unpacked(self, codes: Array) -> Array:
        """The weights for data of floats. For codes their steps, as floats that hold any sum of products exactly."""
        data, weights, _ = self.positions
        if self.types[data].quantization is None:
            return real_weights(codes, self.quantization(weights))
        steps = self.quantization(weights).steps(codes, np.float32)
        least, most = DType.of(self.types[data].dtype).limits
        longest_step = max(max(zero - least, most - zero) for zero in self.quantization(data).zero_points)
        largest_sum = longest_step * float(np.abs(steps).sum(self.summed_axes(codes.ndim)).max(initial=0))
        return steps if largest_sum < EXACT_IN_FLOAT32 else self.quantization(weights).steps(codes, np.float64)

    def summed_axes(self, rank: int) -> tuple[int, ...]:
        """Those of the weights over which one sum runs."""
        return tuple(axis for axis in range(rank) if axis != self.channel_axis)

    @cached_property
    def worths(self) -> Array:
        """For each channel, what a sum is worth in steps of the result."""
        data, weights, _ = self.positions
        return np.asarray(float(self.scale(data)) * np.array(self.quantization(weights).scales) / float(self.scale()))

    @cached_property
    def multiplier(self) -> Multiplier:
        data, weights, _ = self.positions
        if self.types[data].dtype == "uint8":
            return Multiplier.of(float(self.scale(data) * self.scale(weights)) / float(self.scale()))
        return Multiplier.of(self.worths)

    def rescaled(self, sums: Array) -> Value:
        """It may overwrite the sums."""
        if self.has_wide_sums:
            return self.multiplier.times_wide(sums)
        is_rectified = self.code_range[0] >= self.zero
        return self.multiplier.times_unless_negative(sums) if is_rectified else self.multiplier.times(sums)

    @cached_property
    def has_wide_sums(self) -> bool:
        data, _, bias = self.positions
        stated = self.types[bias].dtype if bias < len(self.types) and self.types[bias] else None
        is_narrow = stated == "int32" or (stated is None and self.attrs.get("quantized_bias_type") == "INT32")
        return bool(self.types[data].dtype == "int16" and not is_narrow)

    def rounded(self, x: Array, weights: Array) -> Array:
        """Data of floats, with a range for each item of the batch."""
        rows = x.reshape(len(x), x.size // max(len(x), 1))
        return rounded_to_bytes(rows, is_symmetric=self.rounds_symmetrically).reshape(x.shape)

    @property
    def rounds_symmetrically(self) -> bool:
        return not self.attrs.get("asymmetric_quantize_inputs", True)


def real_weights(codes: Array, quantization: Quantization) -> Array:
    """For data of floats. Such weights have no zero point, and older files call their signed bytes uint8."""
    signed = codes.view(np.int8) if codes.dtype == np.uint8 else codes
    return np.asarray(signed.astype(np.float32) * quantization.along(codes.ndim)[0].astype(np.float32))


class FullyConnected(products.Product):
    """Its weights have a row for each channel of the result. The data falls into rows of that length."""

    keep_num_dims: bool
    weights_format: str

    def setup(self) -> None:
        if self.weights_format != "DEFAULT":
            raise ValueError(f"its weights_format {self.weights_format} is not supported")

    def shapes(self, x: Fact, weights: Fact, bias: Fact | None = None) -> Inferred:
        count, depth = weights.with_rank(2)
        if bias is not None:
            same(bias.size, count, "counts of biases and channels")
        if not self.keep_num_dims:
            return UNKNOWN if x.dims is None else free_size(x.dims, [depth]), count
        if dims := x.with_min_rank(1):
            same(dims[-1], depth, "inner sizes")
        return dims and (*dims[:-1], count)

    def compute(self, x: Array, weights: Array, bias: Array | None = None) -> Value:
        if weights.ndim != 2 or x.shape[-1:] != weights.shape[1:]:
            self.checked(x, weights, bias)
        result = product(x.reshape(-1, weights.shape[1]), weights.T)
        if bias is not None:
            result += bias.reshape(-1)
        return result.reshape(*x.shape[:-1], len(weights)) if self.keep_num_dims else result

    def cost(self, x: Array, weights: Array, *_: Array) -> int:
        return x.size * len(weights)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[1].size_of(1)


class FullyConnectedOnCodes(WithQuantizedWeights):
    def rescaled(self, sums: Array) -> Value:
        """LiteRT's reference kernel for this op multiplies in float64."""
        return round_half_away(sums * self.worths).astype(np.int64)

    def rounded(self, x: Array, weights: Array) -> Array:
        rows = x.reshape(-1, weights.shape[-1])
        return rounded_to_bytes(rows, is_symmetric=self.rounds_symmetrically).reshape(x.shape)


class BatchMatMulOnCodes(WithQuantizedWeights):
    def summed_axes(self, rank: int) -> tuple[int, ...]:
        return (-1 if self.attrs["adj_y"] else -2,)

    @cached_property
    def multiplier(self) -> Multiplier:
        return Multiplier.of(float(self.scale(0) * self.scale(1)) / float(self.scale()))

    def rounded(self, x: Array, weights: Array) -> Array:
        axis = -2 if self.attrs["adj_x"] else -1
        return rounded_to_bytes(x.swapaxes(axis, -1), is_symmetric=self.rounds_symmetrically).swapaxes(axis, -1)


register({"FULLY_CONNECTED": FullyConnected}, FullyConnectedOnCodes)
register(
    {"BATCH_MATMUL": products.MatMul}, BatchMatMulOnCodes, attribute_settings={"adj_x": "flips_a", "adj_y": "flips_b"}
)
