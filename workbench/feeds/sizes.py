"""Chooses numbers for the open sizes of a model's inputs, so that they meet its requirements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import networkx as nx
import numpy as np

from workbench.analysis.requirements.finding import Requirement
from workbench.analysis.requirements.solving import horizon, met
from workbench.graph import Array, Dim
from workbench.ops import Dims
from workbench.ops.demands import Demand

_LARGEST = 1 << 18
_MOST_CANDIDATES = 256  # for one size, given those before it
_MOST_STEPS = 3000  # for sizes that depend on each other
_REMEMBERED = 8  # sizes from which the next one is to differ


class Sizing(NamedTuple):
    """Which numbers are preferred: one for the `batch`, and one for the `other` axes."""

    batch: int = 2
    other: int = 32
    differ: bool = False
    """Whether different symbols get different numbers, as far as they may."""
    broadcasts: bool = False
    """Whether a size becomes 1, if it can differ in no other way."""
    is_tight: bool = False
    """Whether a size that must be larger than is preferred gets its least value. Otherwise it gets about twice that."""


def choose_sizes(
    shapes: Sequence[Dims | None], requirements: Sequence[Requirement], sizing: Sizing
) -> Mapping[str, int]:
    """A number for each symbol in these shapes. Where no choice suits every branch, it suits what every run needs."""
    preferred = _preferred(shapes, sizing)
    always: dict[Demand, bool] = {}
    for requirement in requirements:
        for demand in requirement.demands:
            if demand.symbols and demand.symbols <= preferred.keys():
                always[demand] = always.get(demand, False) or not requirement.when

    ties: nx.Graph[str] = nx.Graph()
    ties.add_nodes_from(preferred)
    for demand in always:
        nx.add_path(ties, sorted(demand.symbols))
    position = {symbol: index for index, symbol in enumerate(preferred)}
    by_symbol: dict[str, list[Demand]] = {}
    for demand in always:
        by_symbol.setdefault(max(demand.symbols, key=position.__getitem__), []).append(demand)
    chosen: dict[str, int] = {}
    for group in nx.connected_components(ties):
        wanted = {symbol: preferred[symbol] for symbol in sorted(group, key=position.__getitem__)}
        demands = [demand for symbol in wanted for demand in by_symbol.get(symbol, ())]
        taken = list(islice(reversed(chosen.values()), _REMEMBERED))[::-1]
        chosen |= (
            _Search(wanted, demands, sizing, taken).run()
            or _Search(wanted, list(filter(always.get, demands)), sizing, taken).run()
            or wanted
        )
    return chosen


def _preferred(shapes: Sequence[Dims | None], sizing: Sizing) -> dict[str, int]:
    """The batch is a first axis. Beside an open one, it is also the second of a state: `[layers, batch, features]`."""
    has_open_batch = any(dims and isinstance(dims[0], Dim) for dims in shapes)
    preferred: dict[str, int] = {}
    for dims in filter(None, shapes):
        is_state = has_open_batch and [isinstance(size, Dim) for size in dims] == [False, True, False]
        for axis, size in enumerate(dims):
            for symbol in sorted(size.symbols) if isinstance(size, Dim) else ():
                preferred.setdefault(symbol, sizing.batch if axis == 0 or is_state else sizing.other)
    return preferred


def shape_for(dims: Dims | None, sizes: Mapping[str, int]) -> tuple[int, ...]:
    """A shape with these numbers put in. One of unknown rank is that of a scalar."""
    return tuple(max(size.evaluate(sizes) or 0, 0) if isinstance(size, Dim) else size for size in dims or ())


class _Search:
    """Gives a number to one symbol after another, and goes back whenever the next can have none."""

    def __init__(self, preferred: Mapping[str, int], demands: Sequence[Demand], sizing: Sizing, taken: list[int]):
        self._preferred = preferred
        self._sizing = sizing
        self._taken = taken
        self._symbols = list(preferred)
        self._position = {symbol: index for index, symbol in enumerate(preferred)}
        self._decided_by: dict[str, list[Demand]] = {symbol: [] for symbol in preferred}
        for demand in demands:
            self._decided_by[max(demand.symbols, key=self._position.__getitem__)].append(demand)
        self._allowed = {symbol: self._allowed_alone(symbol) for symbol in preferred}

    def run(self) -> dict[str, int] | None:
        chosen: list[int] = []
        untried = [self._candidates(chosen)]
        for _ in range(_MOST_STEPS + len(self._symbols)):
            size = next(untried[-1], None)
            if size is not None:
                chosen.append(size)
                if len(chosen) == len(self._symbols):
                    return dict(zip(self._symbols, chosen, strict=True))
                untried.append(self._candidates(chosen))
            elif chosen:
                chosen.pop()
                untried.pop()
            else:
                break
        return None

    def _allowed_alone(self, symbol: str) -> Array:
        """The numbers that meet the demands on this symbol alone, the best first."""
        preferred = self._preferred[symbol]
        demands = self._decided_by[symbol]
        reach = min(max([2 * preferred + _MOST_CANDIDATES, *map(horizon, demands)]), _LARGEST)
        sizes = np.arange(1, reach + 1)
        for demand in demands:
            if demand.symbols == {symbol}:
                sizes = sizes[met(demand, {symbol: sizes})]
        if sizes.size and sizes[0] > preferred and not self._sizing.is_tight:
            preferred += 2 * int(sizes[0])  # at its least, a window fits once, and says nothing of its stride
        return sizes[np.argsort(np.abs(np.log(sizes / preferred)), kind="stable")]

    def _candidates(self, chosen: Sequence[int]) -> Iterator[int]:
        symbol = self._symbols[len(chosen)]
        sizes = self._allowed[symbol]
        for demand in self._decided_by[symbol]:
            if len(demand.symbols) > 1 and sizes.size:
                others = {name: np.array([chosen[self._position[name]]]) for name in demand.symbols - {symbol}}
                sizes = sizes[met(demand, {**others, symbol: sizes})]
        best: list[int] = sizes[:_MOST_CANDIDATES].tolist()
        taken = [*self._taken, *chosen[-_REMEMBERED:]][-_REMEMBERED:] if self._sizing.differ else []
        avoids_one = self._preferred[symbol] != 1 and not self._sizing.broadcasts
        return iter(sorted(best, key=lambda size: (avoids_one and size == 1, size in taken)))
