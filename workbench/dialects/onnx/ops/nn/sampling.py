"""Ops that read images at given points, and the grids of such points."""

from __future__ import annotations

from functools import partial

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_shape, spatial_rank
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.kernels.images.resizing import TRIANGLE, ResamplingFilter, Taps, cubic_weights
from workbench.kernels.images.sampling import Sampler, mirrored_indices, nearest_at, taps_at
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, same, unknown

_CUBIC = ResamplingFilter(2, partial(cubic_weights, a=-0.75))


@op("GridSample")
class GridSample(OnnxOp):
    """A point's coordinates go from -1 to 1, and start with that along the last axis."""

    allocates = True
    in_float32 = True

    align_corners: int
    mode: str
    padding_mode: str

    def setup(self) -> None:
        modes = ("linear", "nearest", "cubic") if self.version >= 20 else ("bilinear", "nearest", "bicubic")
        check_choice("mode", self.mode, modes)
        check_choice("padding_mode", self.padding_mode, ("zeros", "border", "reflection"))
        self.filter = dict(zip(modes, (TRIANGLE, None, _CUBIC), strict=True))[self.mode]

    def shapes(self, x: Fact, grid: Fact) -> Inferred:
        rank = spatial_rank(x, grid) if self.version >= 20 else 2
        if rank is None:
            return None
        batch, channels, *_ = x.with_rank(rank + 2)
        grids, *sizes, coordinates = grid.with_rank(rank + 2)
        same(coordinates, rank, "numbers of coordinates and of spatial axes")
        return (same(batch, grids, "batch sizes"), channels, *sizes)

    def _taps(self, coordinates: Array, size: int) -> Taps:
        places = (coordinates + 1) / 2 * (size - 1) if self.align_corners else ((coordinates + 1) * size - 1) / 2
        indices, weights = nearest_at(places) if self.filter is None else taps_at(self.filter, places)
        if self.padding_mode == "border":
            indices = indices.clip(0, size - 1)
        elif self.padding_mode == "reflection":
            indices = mirrored_indices(indices, size, repeat_edge=not self.align_corners)
        return Taps(indices, weights)

    def compute(self, x: Array, grid: Array) -> Value:
        self.checked(x, grid)
        if x.dtype.kind == "O":
            raise ValueError("it cannot sample strings")
        numbers = x if x.dtype.kind in "fc" else x.astype(np.float64)
        points = grid.astype(np.result_type(grid, numbers.real), copy=False)
        taps = [self._taps(points[..., -1 - axis], size) for axis, size in enumerate(x.shape[2:])]
        owners = np.arange(len(x)).reshape(-1, *[1] * len(taps))
        samples = Sampler(np.moveaxis(numbers, 1, -1)).read(owners, taps)
        return np.ascontiguousarray(np.moveaxis(samples, -1, 1), x.dtype)


@op("AffineGrid")
class AffineGrid(OnnxOp):
    allocates = True
    in_float32 = True

    align_corners: int

    def shapes(self, matrices: Fact, size: Fact) -> Inferred:
        batch, rows, _ = matrices.with_rank(3)
        rank = same(rows, size.with_rank(1)[0] - 2, "numbers of matrix rows and of spatial sizes")
        if not isinstance(rank, int):
            return None
        if rank not in (2, 3):
            raise ShapeError(f"it makes grids with 2 or 3 axes, not {rank}")
        check_shape("theta", matrices, UNKNOWN, rank, rank + 1)
        dims = dims_from(size) or unknown(rank + 2) or ()
        return (same(batch, dims[0], "batch sizes"), *dims[2:], rank)

    def _coordinates(self, count: int) -> Array:
        if not self.align_corners:
            return (2 * np.arange(count) + 1) / count - 1
        return np.linspace(1, -1, count)[::-1]  # a single point lies at 1, as in ONNX Runtime

    def compute(self, matrices: Array, size: Array) -> Value:
        shape = self.checked(matrices, size)
        coordinates = np.meshgrid(*map(self._coordinates, shape[1:-1]), indexing="ij")
        points = np.stack([axis.ravel() for axis in reversed(coordinates)], 1).astype(matrices.dtype)
        return (points @ matrices[:, :, :-1].swapaxes(1, 2) + matrices[:, None, :, -1]).reshape(shape)
