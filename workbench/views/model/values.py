"""A tensor's value in a few kilobytes, however large it is: statistics, a histogram, a corner and a picture."""

from __future__ import annotations

import base64
import math
from typing import Any

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import compact, format_bytes
from workbench.ops.fact import format_dims
from workbench.runtime.statistics import summarized
from workbench.views.text import clipped

_BINS, _SAMPLE, _ROWS, _COLUMNS, _SIDE, _MOST_TILES = 32, 50_000, 6, 6, 64, 16


@np.errstate(all="ignore")
def brief_statistics(value: Array) -> str:
    """A sentence with the range of a value that is too large to print."""
    summary = summarized(value)
    if value.size <= 8 or summary.minimum is None:
        return ""
    return f" Its numbers run from {summary.minimum:.4g} to {summary.maximum:.4g}."


@np.errstate(all="ignore")
def preview(value: Array) -> dict[str, Any]:
    summary = summarized(value)
    found: dict[str, Any] = {"type": f"{DType.of(value.dtype)}{format_dims(value.shape)}", **_corner(value)}
    statistics = {"size": format_bytes(value.nbytes)} if value.dtype != object else {}
    if summary.minimum is not None and summary.maximum is not None and value.size > 1:
        statistics |= {"min": f"{summary.minimum:.4g}", "max": f"{summary.maximum:.4g}", "mean": f"{summary.mean:.4g}"}
        if summary.minimum < summary.maximum and value.size > _COLUMNS:
            found |= {"histogram": _histogram(value, summary.minimum, summary.maximum), "image": _image(value)}
    return {**found, "statistics": statistics | ({"not finite": f"{summary.nonfinite:,}"} if summary.nonfinite else {})}


def _real(value: Array) -> Array:
    numbers: Array = np.abs(value) if value.dtype.kind == "c" else value
    return numbers.astype(np.float64)


def _scaled(numbers: Array, low: float, high: float) -> Array:
    """From 0 to 1. Halving first keeps the widest range of floats from overflowing."""
    scaled: Array = (numbers / 2 - low / 2) / (high / 2 - low / 2)
    return scaled


def _histogram(value: Array, low: float, high: float) -> list[int]:
    stored = compact(value)
    picked = np.random.default_rng(0).integers(stored.size, size=_SAMPLE) if stored.size > _SAMPLE else slice(None)
    shares = _scaled(_real(stored.flat[picked]), low, high)
    return list(map(int, np.histogram(shares[np.isfinite(shares)], _BINS, (0, 1))[0]))


def _corner(value: Array) -> dict[str, Any]:
    """The first few numbers along the last two axes that are longer than 1."""
    if not value.size:
        return {"rows": [], "slice": ""}
    axes = [axis for axis, size in enumerate(value.shape) if size > 1][-2:]
    limits = dict(zip(axes, (_ROWS, _COLUMNS) if len(axes) == 2 else (_ROWS * _COLUMNS,), strict=False))
    part = np.asarray(value[tuple(slice(limits.get(axis, 1)) for axis in range(value.ndim))], value.dtype)
    width = part.shape[axes[1]] if len(axes) == 2 else _COLUMNS
    cells = [_cell(number) for number in part.reshape(-1).tolist()]
    where = ", ".join(f":{part.shape[axis]}" if axis in limits else "0" for axis in range(value.ndim))
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    return {"rows": rows, "slice": f"[{where}]" if part.size < value.size else ""}


def _cell(number: object) -> str:
    if isinstance(number, bytes):
        return clipped(repr(number[:80])[1:], 60)
    return f"{number:.3g}" if isinstance(number, float | complex) else str(number)


def _image(value: Array) -> dict[str, Any] | None:
    """A matrix, a picture with 1, 3 or 4 channels, the first maps of a feature tensor, or a convolution's filters."""
    what = "scaled from min to max"
    if value.ndim == 4 and value.shape[0] == value.shape[1] and 1 < value.shape[0] <= 11:
        channels = 3 if value.shape[2] == 3 else 1
        tiles, what = np.moveaxis(value[:, :, :channels, :36], 3, 0), "the first filters"
    elif value.ndim in (3, 4) and min(value.shape[-3:-1]) >= 4:
        picture = value[0] if value.ndim == 4 else value
        if picture.shape[2] in (1, 3, 4):
            tiles = picture[None, :, :, :3]
        else:
            tiles, what = np.moveaxis(picture[:, :, None, :_MOST_TILES], 3, 0), "the first channels"
    elif value.ndim == 2 and min(value.shape) >= 8:
        tiles = value[None, :, :, None]
    else:
        return None
    across = math.ceil(math.sqrt(len(tiles)))
    strides = [math.ceil(size / (_SIDE // across)) for size in tiles.shape[1:3]]
    numbers = _real(tiles[:, :: strides[0], :: strides[1]])
    finite = numbers[np.isfinite(numbers)]
    if not finite.size or finite.min() == finite.max():
        return None
    levels = (np.nan_to_num(_scaled(numbers, finite.min(), finite.max())).clip(0, 1) * 255).astype(np.uint8)
    height, width = (size + (across > 1) for size in levels.shape[1:3])
    sheet = np.full((math.ceil(len(tiles) / across) * height, across * width, levels.shape[3]), 128, np.uint8)
    for position, tile in enumerate(levels):
        top, left = position // across * height, position % across * width
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    pixels = base64.b64encode(sheet.tobytes()).decode()
    return {
        "height": sheet.shape[0],
        "width": sheet.shape[1],
        "channels": sheet.shape[2],
        "pixels": pixels,
        "what": what,
    }
