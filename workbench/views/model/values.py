"""A value in a few kilobytes, however large it is: statistics, a histogram, some numbers, pictures and top scores."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import compact, format_array, format_bytes
from workbench.ops.fact import format_dims
from workbench.runtime.statistics import summarized
from workbench.views.model.meanings import TensorValue
from workbench.views.model.sheets import as_reals, as_shares, sheet
from workbench.views.protocol.pages import Corner, Histogram, Preview, Ranking, Score
from workbench.views.protocol.stories import Labelled
from workbench.views.text import clipped

_BINS = 32
_SAMPLE = 50_000  # elements that a histogram looks at
_ROWS = 6
_COLUMNS = 6
_BEST = 5
_MOST_RANKINGS = 4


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
def preview(title: str, value: TensorValue) -> Preview:
    array = value.array
    summary = summarized(array)
    low, high = summary.minimum, summary.maximum
    statistics = {}
    histogram = pictures = None
    stored = array if value.codes is None else value.codes.array
    if array.dtype != object:
        statistics["size"] = format_bytes(stored.nbytes)
    if low is not None and high is not None and array.size > 1:
        statistics |= {"min": f"{low:.4g}", "max": f"{high:.4g}", "mean": f"{summary.mean:.4g}"}
        if low < high and array.size > _COLUMNS:
            histogram = _histogram(array, low, high)
            pictures = sheet(value)
    if summary.nonfinite:
        statistics["not finite"] = f"{summary.nonfinite:,}"
    kind = f"{DType.of(stored.dtype)}{format_dims(array.shape)}"
    if value.codes is not None and stored.size:
        statistics |= {"codes": f"{stored.min()} to {stored.max()}", "with": str(value.codes.quantization)}
    return Preview(
        title=title,
        type=kind if value.codes is None else f"{kind}, as real numbers",
        statistics=[Labelled(label=label, text=text) for label, text in statistics.items()],
        corner=_corner(array, value.place),
        histogram=histogram,
        sheet=pictures,
        rankings=_rankings(value) if low != high else [],
    )


def previews(values: Mapping[str, TensorValue]) -> list[Preview]:
    """For values that are given by title."""
    return [preview(title, value) for title, value in values.items()]


def _histogram(value: Array, low: float, high: float) -> Histogram:
    stored = compact(value)
    picked = stored.flat[_sample_of(stored.size)] if stored.size > _SAMPLE else stored
    shares = as_shares(as_reals(picked), low, high)
    bins = (shares[(shares >= 0) & (shares <= 1)] * _BINS).astype(np.intp)
    counts = np.bincount(np.minimum(bins, _BINS - 1), minlength=_BINS)
    return Histogram(counts=counts.tolist(), minimum=f"{low:.4g}", maximum=f"{high:.4g}")


@lru_cache(maxsize=8)
def _sample_of(size: int) -> Array:
    return np.sort(np.random.default_rng(0).integers(size, size=_SAMPLE))


def _corner(value: Array, place: tuple[int, ...] | None) -> Corner:
    """A few numbers along the last two axes that are longer than 1: the first, or those around a place."""
    if not value.size:
        return Corner(rows=[], slice="", marked=None)
    axes = [axis for axis, size in enumerate(value.shape) if size > 1][-2:]
    limits = {axes[0]: _ROWS, axes[1]: _COLUMNS} if len(axes) == 2 else dict.fromkeys(axes, _ROWS * _COLUMNS)
    middle = place or (0,) * value.ndim
    window = [_around(middle[axis], limits.get(axis, 1), size) for axis, size in enumerate(value.shape)]
    part = np.asarray(value[tuple(window)], value.dtype)
    width = part.shape[axes[1]] if len(axes) == 2 else _COLUMNS
    cells = [_cell(number) for number in part.reshape(-1).tolist()]
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    where = ", ".join(
        f"{each.start or ''}:{each.stop}" if axis in limits else str(each.start) for axis, each in enumerate(window)
    )
    marked = None
    if place:
        marked = int(
            np.ravel_multi_index([index - each.start for index, each in zip(place, window, strict=True)], part.shape)
        )
    return Corner(rows=rows, slice=f"[{where}]" if part.size < value.size else "", marked=marked)


def _around(index: int, length: int, size: int) -> slice:
    start = max(min(index - (length - 1) // 2, size - length), 0)
    return slice(start, min(start + length, size))


def _cell(number: object) -> str:
    if isinstance(number, bytes | str):
        return clipped(repr(number[:80]).removeprefix("b"), 60)
    return f"{number:.3g}" if isinstance(number, float | complex) else str(number)


def _rankings(value: TensorValue) -> list[Ranking]:
    """The best classes of the first few entries of a batch, or of the entry at the value's place."""
    array, meaning, place, _ = value
    if meaning.kind != "scores":
        return []
    batch = array[None] if array.ndim == 1 else array
    entries = range(min(len(batch), _MOST_RANKINGS)) if place is None or array.ndim == 1 else [place[0]]
    rankings = []
    for entry in entries:
        scores = as_reals(batch[entry]).reshape(-1)
        best = np.argsort(-scores, kind="stable")[:_BEST].tolist()
        title = f"top {len(best)} of {len(scores):,}" + (f", in batch entry {entry}" if len(batch) > 1 else "")
        rows = [
            Score(
                index=index,
                label=clipped(meaning.labels[index], 80) if meaning.labels else "",
                text=f"{scores[index]:.4g}",
            )
            for index in best
        ]
        rankings.append(Ranking(title=title, scores=rows))
    return rankings
