"""Finds the stretches of nodes whose rounding costs the outputs most. A later layer may magnify a small loss."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from workbench.comparison.noise import Noise
from workbench.errors import ExecutionError
from workbench.execution import CallStack, Observer, Task
from workbench.graph import Array
from workbench.ops import Value
from workbench.passes.dialect import Halving
from workbench.shipping.ranges import Place, in_float16, place_of

Outputs = Sequence[Sequence[Value]]
"""Those of each sample."""
_MOST_STRETCHES = 48


class Stretch(NamedTuple):
    """Nodes that run one after the other, and what the outputs reach with only them in float16."""

    sqnr: float
    places: Sequence[Place]


class _Rounding:
    """An observer by which some nodes compute as they would in float16."""

    def __init__(self, halving: Halving, places: Collection[Place]) -> None:
        self._halving = halving
        self._places = places

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        results = in_float16(self._halving, task, inputs) if place_of(task, call_stack) in self._places else None
        return compute() if results is None else results

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass


def worst_stretches(
    halving: Halving, places: Sequence[Place], exact: Outputs, run: Callable[[Observer], Outputs]
) -> Iterator[Stretch]:
    """All the places, the dearest first. The worst stretch is halved until it is short."""

    def measured(part: Sequence[Place]) -> Stretch:
        try:
            return Stretch(worst_sqnr(exact, run(_Rounding(halving, set(part)))), part)
        except ExecutionError:
            return Stretch(-math.inf, part)

    waiting = [measured(places)] if places else []
    while waiting:
        stretch = heapq.heappop(waiting)
        middle = len(stretch.places) // 2
        if len(stretch.places) <= max(len(places) // _MOST_STRETCHES, 1):
            yield stretch
        else:
            heapq.heappush(waiting, measured(stretch.places[:middle]))
            heapq.heappush(waiting, measured(stretch.places[middle:]))


def worst_sqnr(exact: Outputs, found: Outputs) -> float:
    """Integers, such as classes, have no noise. Where more than one in a hundred differs, nothing is reached."""
    pairs = [list(zip(*both, strict=True)) for both in zip(exact, found, strict=True)]
    worst = math.inf
    for of_one_output in zip(*pairs, strict=True):
        noises = [Noise.between(a, b) for a, b in of_one_output]
        arrays = [(a, b) for a, b in of_one_output if isinstance(a, np.ndarray)]
        if None not in noises:
            worst = min(worst, reduce(Noise.plus, filter(None, noises), Noise()).sqnr)
        elif any(a.shape != b.shape for a, b in arrays) or _differ_too_often(arrays):
            return -math.inf
    return worst


def _differ_too_often(pairs: Sequence[tuple[Array, Array]]) -> bool:
    return 100 * sum(int(np.count_nonzero(a != b)) for a, b in pairs) > sum(a.size for a, _ in pairs)
