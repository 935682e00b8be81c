"""A tensor's value in a few kilobytes, however large it is: statistics, a histogram, a corner and a picture."""

from __future__ import annotations

import base64
import math

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import compact, format_array, format_bytes
from workbench.ops.fact import format_dims
from workbench.runtime.statistics import summarized
from workbench.views.protocol.pages import Corner, Histogram, Preview, Thumbnail
from workbench.views.protocol.stories import Labelled
from workbench.views.text import clipped

_BINS = 32
_SAMPLE = 50_000  # elements that a histogram looks at
_ROWS = 6
_COLUMNS = 6
_SIDE = 64  # of a thumbnail, in pixels
_MOST_CHANNELS = 16
_MOST_FILTERS = 36


def brief_value(value: Array) -> str:
    """A value in few enough characters for a box."""
    return clipped(format_array(value, 4).removesuffix("."), 34)


@np.errstate(all="ignore")
def brief_statistics(value: Array) -> str:
    """A sentence with the range of a value that is too large to print."""
    summary = summarized(value)
    if value.size <= 8 or summary.minimum is None:
        return ""
    return f" Its numbers run from {summary.minimum:.4g} to {summary.maximum:.4g}."


@np.errstate(all="ignore")
def preview(title: str, value: Array, *, channels_first: bool = False) -> Preview:
    summary = summarized(value)
    low, high = summary.minimum, summary.maximum
    statistics = {}
    histogram = thumbnail = None
    if value.dtype != object:
        statistics["size"] = format_bytes(value.nbytes)
    if low is not None and high is not None and value.size > 1:
        statistics |= {"min": f"{low:.4g}", "max": f"{high:.4g}", "mean": f"{summary.mean:.4g}"}
        if low < high and value.size > _COLUMNS:
            histogram = _histogram(value, low, high)
            thumbnail = _thumbnail(_with_channels_last(value) if channels_first else value)
    if summary.nonfinite:
        statistics["not finite"] = f"{summary.nonfinite:,}"
    return Preview(
        title=title,
        type=f"{DType.of(value.dtype)}{format_dims(value.shape)}",
        statistics=[Labelled(label=label, text=text) for label, text in statistics.items()],
        corner=_corner(value),
        histogram=histogram,
        thumbnail=thumbnail,
    )


def _real(value: Array) -> Array:
    numbers: Array = np.abs(value) if value.dtype.kind == "c" else value
    return numbers.astype(np.float64)


def _scaled(numbers: Array, low: float, high: float) -> Array:
    """From 0 to 1. Halving first keeps the widest range of floats from overflowing."""
    scaled: Array = (numbers / 2 - low / 2) / (high / 2 - low / 2)
    return scaled


def _histogram(value: Array, low: float, high: float) -> Histogram:
    stored = compact(value)
    picked = np.random.default_rng(0).integers(stored.size, size=_SAMPLE) if stored.size > _SAMPLE else slice(None)
    shares = _scaled(_real(stored.flat[picked]), low, high)
    counts, _ = np.histogram(shares[np.isfinite(shares)], _BINS, (0, 1))
    return Histogram(counts=counts.tolist(), minimum=f"{low:.4g}", maximum=f"{high:.4g}")


def _corner(value: Array) -> Corner:
    """The first few numbers along the last two axes that are longer than 1."""
    if not value.size:
        return Corner(rows=[], slice="")
    axes = [axis for axis, size in enumerate(value.shape) if size > 1][-2:]
    limits = {axes[0]: _ROWS, axes[1]: _COLUMNS} if len(axes) == 2 else dict.fromkeys(axes, _ROWS * _COLUMNS)
    part = np.asarray(value[tuple(slice(limits.get(axis, 1)) for axis in range(value.ndim))], value.dtype)
    width = part.shape[axes[1]] if len(axes) == 2 else _COLUMNS
    cells = [_cell(number) for number in part.reshape(-1).tolist()]
    where = ", ".join(f":{part.shape[axis]}" if axis in limits else "0" for axis in range(value.ndim))
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    return Corner(rows=rows, slice=f"[{where}]" if part.size < value.size else "")


def _cell(number: object) -> str:
    if isinstance(number, bytes | str):
        return clipped(repr(number[:80]).removeprefix("b"), 60)
    return f"{number:.3g}" if isinstance(number, float | complex) else str(number)


def _with_channels_last(value: Array) -> Array:
    """Pictures and filters whose channels come first, with their axes as `_tiles` takes them."""
    are_filters = value.ndim == 4 and value.shape[0] >= 8 and 1 < value.shape[2] == value.shape[3] <= 11
    if are_filters:
        return value.transpose(2, 3, 1, 0)
    return np.moveaxis(value, -3, -1) if value.ndim in (3, 4) else value


def _tiles(value: Array) -> tuple[Array, str] | None:
    """What there is to look at, as tile, row, column and channel, with a caption.

    That is a matrix, an image with 1, 3 or 4 channels, the first maps of a feature tensor, or a convolution's filters.
    """
    if value.ndim == 4 and value.shape[0] == value.shape[1] and 1 < value.shape[0] <= 11:
        channels = 3 if value.shape[2] == 3 else 1
        return np.moveaxis(value[:, :, :channels, :_MOST_FILTERS], 3, 0), "the first filters"
    if value.ndim in (3, 4) and min(value.shape[-3:-1]) >= 4:
        image = value[0] if value.ndim == 4 else value
        if image.shape[2] in (1, 3, 4):
            return image[None, :, :, :3], "scaled from min to max"
        return np.moveaxis(image[:, :, None, :_MOST_CHANNELS], 3, 0), "the first channels"
    if value.ndim == 2 and min(value.shape) >= 8:
        return value[None, :, :, None], "scaled from min to max"
    return None


def _thumbnail(value: Array) -> Thumbnail | None:
    found = _tiles(value)
    if found is None:
        return None
    tiles, caption = found
    across = math.ceil(math.sqrt(len(tiles)))
    row_stride, column_stride = (math.ceil(size / (_SIDE // across)) for size in tiles.shape[1:3])
    numbers = _real(tiles[:, ::row_stride, ::column_stride])
    finite = numbers[np.isfinite(numbers)]
    if not finite.size or finite.min() == finite.max():
        return None
    shares = np.nan_to_num(_scaled(numbers, finite.min(), finite.max())).clip(0, 1)
    grid = _in_a_grid((shares * 255).astype(np.uint8), across)
    height, width, channels = grid.shape
    pixels = base64.b64encode(grid.tobytes()).decode()
    return Thumbnail(width=width, height=height, channels=channels, pixels=pixels, caption=caption)


def _in_a_grid(tiles: Array, across: int) -> Array:
    """The tiles in rows of `across`, with grey lines between them."""
    count, height, width, channels = tiles.shape
    gap = 1 if across > 1 else 0
    down = math.ceil(count / across)
    grid = np.full((down * (height + gap), across * (width + gap), channels), 128, np.uint8)
    for position, tile in enumerate(tiles):
        row, column = divmod(position, across)
        top, left = row * (height + gap), column * (width + gap)
        grid[top : top + height, left : left + width] = tile
    return grid
