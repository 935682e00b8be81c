"""Layer norms, by themselves and after a residual sum."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.microsoft.common import check_repeats, runtime_op
from workbench.dialects.onnx.ops.nn.common import check_least, check_shape
from workbench.dialects.onnx.ops.nn.normalization import Normalizes, OverLastAxes
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array
from workbench.kernels.reductions.normalization import by_root_mean_square, standardized
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same, same_dims


@op("SimplifiedLayerNormalization")
class SimplifiedLayerNormalization(OverLastAxes):
    """RMSNormalization, in any opset. It can also give the factor that scaled each row."""

    def setup(self) -> None:
        super().setup()
        self.gives(None, self.stash)

    def shapes(self, x: Fact, scale: Fact) -> Inferred:
        if x.dims is None:
            return None, None
        self.check_parameters(x.dims, scale.dims)
        return x.dims, self.statistics_dims(x.dims)

    def compute(self, x: Array, scale: Array) -> Value:
        self.check_parameters(x.shape, scale.shape)
        result, root = by_root_mean_square(self.stashed(x), self.axes(x.ndim), self.epsilon)
        result *= scale
        return result.astype(scale.dtype, copy=False), (1 / root).astype(self.stash.numpy)


class SkipNorm(Normalizes):
    """Normalizes `x + skip + bias` along the last axis. It also gives the mean, the factor and that sum."""

    epsilon: float

    def setup(self) -> None:
        check_least("epsilon", self.epsilon, 0)

    def shapes(self, x: Fact, skip: Fact, scale: Fact, *vectors: Fact | None) -> Inferred:
        for operand in (x, skip):
            if operand.rank not in (None, 2, 3):
                raise ShapeError(f"its input and its skip must have rank 2 or 3, but are {x} and {skip}")
        width = same(x.size_of(-1), scale.with_rank(1)[0], "input's and gamma's widths")
        for vector in vectors:
            check_shape("beta and the bias", vector, width)
        if x.dims is None:
            return None, None, None, None
        rows = same_dims((x.dims[-2], width), skip.dims and skip.dims[-2:], what="input's and skip's last sizes") or ()
        batch = x.dims[:-2]
        if skip.rank == 3:
            check_repeats("skip", skip, batch or (1,))
        statistics = (*batch, rows[0], 1)
        return (*batch, *rows), statistics, statistics, (*batch, *rows)

    def summed(self, x: Array, skip: Array, bias: Array | None) -> Array:
        total: Array = (x + skip).reshape(x.shape)
        if bias is not None:
            total += bias
        return total


@runtime_op("SkipLayerNormalization")
class SkipLayerNormalization(SkipNorm):
    def compute(
        self, x: Array, skip: Array, scale: Array, offset: Array | None = None, bias: Array | None = None
    ) -> Value:
        self.checked(x, skip, scale, offset, bias)
        total = self.summed(x, skip, bias)
        result, mean, factor = standardized(total, (x.ndim - 1,), self.epsilon)
        result *= scale
        if offset is not None:
            result += offset
        return result, mean, factor, total


@runtime_op("SkipSimplifiedLayerNormalization")
class SkipSimplifiedLayerNormalization(SkipNorm):
    """It takes no mean off, and gives 0 for that."""

    def compute(self, x: Array, skip: Array, scale: Array, bias: Array | None = None) -> Value:
        self.checked(x, skip, scale, bias)
        total = self.summed(x, skip, bias)
        result, root = by_root_mean_square(total, (x.ndim - 1,), self.epsilon)
        result *= scale
        return result, np.zeros(root.shape, root.dtype), 1 / root, total
