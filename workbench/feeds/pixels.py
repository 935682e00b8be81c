"""The numbers that a model takes for the bytes of a picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.errors import ArgumentError, counted
from workbench.graph import Array

PixelsLike: TypeAlias = str | tuple[float | Sequence[float], float | Sequence[float]]


class Pixels(NamedTuple):
    """A byte becomes `(byte - mean) / deviation`. Each has one number, or one for each channel."""

    name: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @staticmethod
    def between(low: float, high: float) -> Pixels:
        """Black becomes `low`, and white `high`."""
        deviation = 255 / (high - low)
        return Pixels(f"{low:g}..{high:g}", (-low * deviation,), (deviation,))

    @staticmethod
    def normalized(mean: Any, deviation: Any, *, factor: float = 1 / 255) -> Pixels:
        """For a mean and a deviation of the bytes times `factor`. Raises ValueError or TypeError for others."""
        mean, deviation = np.broadcast_arrays(np.array(mean, float, ndmin=1), np.array(deviation, float, ndmin=1))
        if mean.ndim != 1 or not (mean.size and np.isfinite([mean, deviation]).all() and (deviation > 0).all()):
            raise ValueError("a mean must be finite, and a deviation above 0")
        name = f"{_listed(mean)}/{_listed(deviation)}"
        return Pixels(name, tuple((mean / factor).tolist()), tuple((deviation / factor).tolist()))

    def of_bytes(self, values: Array) -> Array:
        """The numbers for bytes whose last axis has the channels."""
        if len(self.mean) not in (1, values.shape[-1]):
            channels = counted(values.shape[-1], "channel")
            raise ValueError(f"the pixels {self.name} are for {len(self.mean)} channels, but the input has {channels}")
        result: Array = (values - np.array(self.mean)) / np.array(self.deviation)
        return result

    @property
    def ends(self) -> Array:
        """What black and white become, in a row each."""
        return self.of_bytes(np.array([[0], [255]]).repeat(len(self.mean), 1))

    def is_near(self, other: Pixels) -> bool:
        """Whether the two differ only as rounded constants do."""
        return bool(np.allclose(self.ends, other.ends, rtol=0, atol=0.02 * np.ptp(other.ends)))


def _listed(numbers: Array) -> str:
    return ",".join(f"{number:g}" for number in numbers)


BYTES = Pixels.between(0, 255)
RANGES = (BYTES, Pixels.between(0, 1), Pixels.between(-1, 1))
IMAGENET = Pixels.normalized((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))._replace(name="imagenet")
CHOICES = "0..255, 0..1, -1..1, imagenet, or a mean and a deviation"
_BY_NAME = {pixels.name: pixels for pixels in (*RANGES, IMAGENET)}


def as_pixels(given: PixelsLike) -> Pixels:
    """Reads a name, a mean and a deviation of pixels from 0 to 1, or those as text: `0.5,0.4,0.4/0.25`."""
    if isinstance(given, str) and given.strip() in _BY_NAME:
        return _BY_NAME[given.strip()]
    try:
        mean, deviation = (part.split(",") for part in given.split("/")) if isinstance(given, str) else given
        pixels = Pixels.normalized(mean, deviation)
    except (TypeError, ValueError):
        example = "0.5,0.4,0.4/0.25" if isinstance(given, str) else "([0.5, 0.4, 0.4], 0.25)"
        raise ArgumentError(f"The pixels must be {CHOICES} as in {example}, not {given!r}.") from None
    if max(*pixels.mean, *pixels.deviation) > 256:
        raise ArgumentError(
            f"The pixels {given!r} have a mean or a deviation above 1. Those are of pixels from 0 to 1, so divide "
            "them by 255. For a range, choose 0..255, 0..1 or -1..1."
        )
    return pixels
