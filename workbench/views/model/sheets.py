"""A value as small pictures: a photo, a matrix, feature maps or filters. Each is on a scale of its own."""

from __future__ import annotations

import base64
import math
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.runtime.statistics import summarized
from workbench.views.model.meanings import TensorValue
from workbench.views.protocol.pages import Sheet, Tile

TILES_ON_A_SHEET = 16
# The longer side of a picture, in pixels
_SIDE_AMONG_OTHERS = 28
_SIDE_ALONE = 64
_SIDE_ENLARGED = 256
_MOST_SAMPLES = 2048  # along one axis, that are averaged


class _Stack(NamedTuple):
    """A value's axes as batch entry, tile, row, column and colour."""

    array: Array
    noun: str = ""
    """What a tile is; empty if there is only one."""
    remark: str = ""
    start: tuple[int, int] = (0, 0)
    """The entry and the tile in which the value's place lies."""


@np.errstate(all="ignore")
def sheet(
    value: TensorValue, entry: int | None = None, first: int | None = None, *, enlarged: bool = False
) -> Sheet | None:
    """The tiles of one batch entry from the `first` on; by default from the value's place. None if it is no picture.

    It has one tile if that is `enlarged`, or if the value is shown at a place.
    """
    stack = _stack(value)
    if stack is None:
        return None
    entries, total = stack.array.shape[:2]
    entry = min(max(stack.start[0] if entry is None else entry, 0), entries - 1)
    first = min(max(stack.start[1] if first is None else first, 0), total - 1)
    count = 1 if enlarged or value.place is not None else TILES_ON_A_SHEET
    numbers = range(first, min(first + count, total))
    side = _SIDE_ENLARGED if enlarged else _SIDE_ALONE if min(count, total) == 1 else _SIDE_AMONG_OTHERS
    return Sheet(
        tiles=[_tile(stack.array[entry, number], number, side) for number in numbers],
        noun=stack.noun,
        total=total,
        per_sheet=count,
        entry=entry,
        entries=entries,
        caption=_caption(stack, numbers, entry),
    )


def _caption(stack: _Stack, numbers: range, entry: int) -> str:
    entries, total = stack.array.shape[:2]
    parts = [f"batch entry {entry}"] if entries > 1 else []
    if len(numbers) > 1:
        parts += [f"{stack.noun}s {numbers[0]} to {numbers[-1]} of {total:,}", stack.remark, "each on its own scale"]
    else:
        parts += [stack.noun and f"{stack.noun} {numbers[0]} of {total:,}", stack.remark, "scaled from min to max"]
    return ", ".join(filter(None, parts))


def _stack(value: TensorValue) -> _Stack | None:
    array = value.array
    place = value.place or (0,) * array.ndim
    if not array.size or array.dtype.kind in "OSU" or value.meaning.kind == "scores":
        return None
    if array.ndim == 4 == len(value.meaning.filter_axes):
        return _filters(np.moveaxis(array.transpose(value.meaning.filter_axes), 3, 0))
    if array.ndim == 4:
        axis = 1 if value.meaning.channels_first else 3
        return _maps(np.moveaxis(array, axis, 3), place[0], place[axis])
    if array.ndim == 3 and array.shape[2] in (1, 3) and min(array.shape[:2]) >= 4:
        return _maps(array[None], 0, 0)
    if array.ndim == 3 and min(array.shape[1:]) >= 4:
        return _Stack(array[:, None, :, :, None], start=(place[0], 0))
    if array.ndim == 2 and min(array.shape) >= 8:
        return _Stack(array[None, None, :, :, None])
    return None


def _maps(images: Array, entry: int, channel: int) -> _Stack | None:
    """For an array of [batch, height, width, channels]."""
    _, height, width, channels = images.shape
    if height * width < 4:
        return None
    if channels in (1, 3):
        return _Stack(images[:, None], start=(entry, 0))
    return _Stack(np.moveaxis(images, 3, 1)[..., None], "channel", start=(entry, channel))


def _filters(filters: Array) -> _Stack:
    """For an array of [count, height, width, depth]."""
    count, height, width, depth = filters.shape
    if height * width == 1:
        return _Stack(filters[None, None, :, 0, 0, :, None], remark="a row for each filter")
    if count == 1 and depth != 3:  # as a depthwise convolution has them
        return _Stack(filters.transpose(3, 1, 2, 0)[None], "filter")
    if depth in (1, 3):
        return _Stack(filters[None], "filter")
    return _Stack(filters[None, ..., :1], "filter", "at their first input channel")


def _tile(image: Array, number: int, side: int) -> Tile:
    shrunk = _averaged_down(image, side)
    finite = shrunk[np.isfinite(shrunk)]
    shares = as_shares(shrunk, finite.min(), finite.max()) if finite.size else np.zeros_like(shrunk)
    levels = (np.nan_to_num(shares).clip(0, 1) * 255).round().astype(np.uint8)
    height, width, channels = levels.shape
    pixels = base64.b64encode(levels.tobytes()).decode()
    return Tile(number=number, width=width, height=height, channels=channels, pixels=pixels, range=_range_text(image))


def _range_text(image: Array) -> str:
    summary = summarized(image)
    if summary.minimum is None:
        return "not finite"
    if summary.minimum == summary.maximum:
        return f"all {summary.minimum:.4g}"
    return f"{summary.minimum:.4g} to {summary.maximum:.4g}"


def _averaged_down(image: Array, side: int) -> Array:
    """In proportion, with no side longer than this. Each pixel is the mean of the elements that it covers."""
    factor = max(max(image.shape[:2]) / side, 1)
    wanted = [max(round(size / factor), 1) for size in image.shape[:2]]
    row_stride, column_stride = (math.ceil(size / _MOST_SAMPLES) for size in image.shape[:2])
    numbers = as_reals(image[::row_stride, ::column_stride])
    for axis, length in enumerate(wanted):
        edges = np.arange(length + 1) * numbers.shape[axis] // length
        counts = np.diff(edges).reshape(-1, *[1] * (2 - axis))
        numbers = np.add.reduceat(numbers, edges[:-1], axis) / counts
    return numbers


def as_reals(array: Array) -> Array:
    """As float64, with the magnitude of a complex number."""
    numbers: Array = np.abs(array) if array.dtype.kind == "c" else array
    return numbers.astype(np.float64)


def as_shares(numbers: Array, low: float, high: float) -> Array:
    """From 0 to 1. Halving first keeps the widest range of floats from overflowing."""
    shares: Array = (numbers / 2 - low / 2) / (high / 2 - low / 2)
    return shares
