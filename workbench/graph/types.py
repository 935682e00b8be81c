"""The type of a tensor: that of its elements, and for quantized ones the real numbers that they stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.graph.dtypes import Array, DType


@dataclass(frozen=True, repr=False)
class Quantization:
    """How integers stand for real numbers: `scale * (code - zero_point)`.

    With an `axis` there is a scale and a zero point for each index along it, and else one for the whole tensor.
    """

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None

    def real(self, codes: Array) -> Array:
        """The numbers that these codes stand for, in float32."""
        return np.asarray(self.steps(codes) * self.along(np.ndim(codes))[0], np.float32)

    def codes(self, real: Array, dtype: DType) -> Array:
        """The nearest codes that a type holds."""
        scales, zero_points = self.along(np.ndim(real))
        return np.asarray(np.clip(np.rint(real / scales) + zero_points, *dtype.limits)).astype(dtype.numpy)

    def steps(self, codes: Array, dtype: type[np.generic] = np.int64) -> Array:
        """How far each code lies from its zero point, as a new array."""
        steps = np.array(codes, dtype)
        if self.axis is None:
            steps -= self.zero_points[0]
        elif any(self.zero_points):
            steps -= self.along(steps.ndim)[1].astype(dtype)
        return steps

    def along(self, rank: int) -> tuple[Array, Array]:
        """The scales and the zero points, shaped to broadcast against a tensor."""
        shape = () if self.axis is None else (-1, *[1] * (rank - 1 - self.axis))
        return np.reshape(self.scales, shape), np.reshape(self.zero_points, shape)

    def __repr__(self) -> str:
        if self.axis is None:
            return f"scale {self.scales[0]:.6g}, zero point {self.zero_points[0]}"
        spread = f"from {min(self.scales):.6g} to {max(self.scales):.6g}"
        return f"{len(self.scales)} scales along axis {self.axis}, {spread}"


class TensorType(NamedTuple):
    """What a tensor must have in common with one that takes its place. A `dtype` of None is not known."""

    dtype: DType | None
    quantization: Quantization | None = None

    def conflicts_with(self, other: TensorType) -> bool:
        """Whether the two are known to differ. A reference to a variable counts as its value."""
        if self.dtype is None or other.dtype is None:
            return False
        return self.dtype.base is not other.dtype.base or self.quantization != other.quantization

    def __repr__(self) -> str:
        name = str(self.dtype or "unknown")
        return name if self.quantization is None else f"{name} ({self.quantization})"
