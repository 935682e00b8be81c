"""Arrays that another framework or a device recorded, and the tensors of a graph that they belong to."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.comparison.aligning import likeness
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.real_numbers import real
from workbench.comparison.sketch import sketch_of
from workbench.errors import ArgumentError, counted
from workbench.feeds.arrays import read_arrays
from workbench.feeds.files import FeedFile
from workbench.graph import Array

_RELATED, _EQUAL = 0.75, 1e-3  # unlikenesses
_FEWEST_TELLING = 8  # elements. Fewer must be nearly equal, since they are often alike by chance


@dataclass(frozen=True, repr=False, eq=False)
class Recording:
    """The `arrays` of one run, by any names."""

    name: str
    arrays: Mapping[str, Array]

    def __repr__(self) -> str:
        return f"<Recording of {counted(len(self.arrays), 'array')}>"


def recorded(source: str | os.PathLike[str] | Mapping[str, Any]) -> Recording:
    """The tensors of one run of a model elsewhere, for `compare` to hold against a graph on the same feeds.

    `source` is an .npz file or a dict of arrays, such as PyTorch's forward hooks fill. The names may be any, and the
    channels first or last: each array is matched with a tensor by its values.
    """
    if isinstance(source, str | os.PathLike):
        file = FeedFile.read(source)
        return Recording(os.path.basename(file.path), read_arrays(file.path, file.contents))
    if not isinstance(source, Mapping) or not source:
        raise ArgumentError("recorded takes an .npz file, or a dict with at least one array: {name: array}.")
    return Recording("the recording", {str(name): _as_array(name, value) for name, value in source.items()})


def _as_array(name: object, value: Any) -> Array:
    try:
        array = np.array(value.detach().cpu().numpy() if hasattr(value, "detach") else value)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind in "OSU":
        raise ArgumentError(
            f"The recorded {name!r} is no array of numbers, but a {type(value).__name__}. Leave it out."
        )
    return array


class Found(NamedTuple):
    """A recorded array that is a tensor of the graph, with its axes in this order."""

    name: str
    layout: tuple[int, ...] | None


def matched(flow: Flow, recording: Recording) -> dict[Computed, Found]:
    """Each array goes to its namesake, or else to the tensor that it is most like. Of several, the likest stays."""
    by_size = defaultdict(list)
    for tensor in flow.tensors:
        if tensor.sketch and tensor.sketch.size and not tensor.is_in_loop:
            by_size[tensor.sketch.size].append(tensor)
    outputs = dict(zip(flow.runner.fetches, flow.outputs, strict=True))
    choices = []
    for name, array in recording.arrays.items():
        same_size = by_size[array.size]
        named = [each for each in same_size if each is outputs.get(name) or each.name in (name, f"{name}:0")]
        candidates = list(_candidates(array, same_size))
        related = [
            each for each in candidates if each.unlikeness < (_RELATED if array.size >= _FEWEST_TELLING else _EQUAL)
        ]
        best = min(related, key=lambda each: each.rank, default=None)
        namesake = next((each for each in candidates if each.tensor in named), None)
        is_misnamed = namesake is None or (
            best is not None and best.unlikeness < _EQUAL < namesake.unlikeness and namesake.tensor not in flow.outputs
        )
        chosen = best if is_misnamed else namesake
        if chosen is not None:
            choices.append((chosen.rank, chosen.tensor, Found(name, chosen.layout)))
    found: dict[Computed, Found] = {}
    for _, tensor, each in sorted(choices, key=lambda choice: choice[0]):
        found.setdefault(tensor, each)
    return found


class _Candidate(NamedTuple):
    tensor: Computed
    unlikeness: float
    layout: tuple[int, ...] | None
    has_other_shape: bool

    @property
    def rank(self) -> tuple[float, bool, int]:
        """Of tensors with the same values, the first of the same shape."""
        return round(self.unlikeness, 6), self.has_other_shape, self.tensor.number


def _candidates(array: Array, tensors: Sequence[Computed]) -> Iterator[_Candidate]:
    plain = sketch_of(array)
    for tensor in tensors:
        is_codes = tensor.kind.quantization is not None and tensor.kind.dtype == array.dtype.name
        sketch = sketch_of(real(array, tensor.kind)) if is_codes else plain
        if tensor.sketch and sketch:
            yield _Candidate(tensor, *likeness(tensor.sketch, sketch), tensor.sketch.shape != array.shape)
