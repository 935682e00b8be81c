"""Says which requirement given input sizes break, and finds the nearest sizes that fit.

Once a size is a number, no requirement on it is left, only a contradiction. So the sizes are opened again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.requirements.finding import Requirement
from workbench.analysis.requirements.solving import horizon, met
from workbench.analysis.shapes.inference import infer_shapes
from workbench.analysis.shapes.symbols import input_symbol
from workbench.errors import listing
from workbench.graph import Dim, Graph, Size, node_name
from workbench.ops import Binder, Dims
from workbench.ops.demands import Demand
from workbench.ops.roles import InputOp

_FURTHEST = 1 << 18  # how far to either side of a size another is looked for


class Misfit(NamedTuple):
    """Input sizes at which every run fails. It prints as a few sentences."""

    sizes: Mapping[str, int]
    """Those that are to blame, by symbol."""
    requirements: Sequence[Requirement]
    """All that every run demands of those."""
    nearest: Mapping[str, int]
    """Numbers in their place that fit; empty if none were found."""
    nearest_shapes: Mapping[str, Dims]
    """By tensor, the shapes that those numbers change."""

    def __str__(self) -> str:
        lines = [self.headline, *(f"{each}." for each in self.requirements)]
        if self.nearest:
            lines.append(f"The nearest that fits is {self.offer}.")
        return "\n".join(lines)

    @property
    def headline(self) -> str:
        return f"The model cannot run with {_equations(self.sizes)}."

    @property
    def offer(self) -> str:
        return _equations(self.nearest)


def _equations(sizes: Mapping[str, int]) -> str:
    return listing(f"{symbol} = {size}" for symbol, size in sizes.items())


def find_misfit(
    graph: Graph, shapes: Mapping[str, Dims | None], input_values: Mapping[str, Any] | None = None
) -> Misfit | None:
    """For these shapes of the inputs, by tensor. None if they break no requirement that holds for every run."""
    opened, sizes = _opened(graph, shapes)
    if not sizes:
        return None
    requirements = infer_shapes(graph, opened, input_values=input_values).requirements
    binding = [each for each in requirements if not each.when and sizes.keys() >= set(each.sizes)]
    demands = list(dict.fromkeys(demand for each in binding for demand in each.demands))
    blamed = {symbol for demand in demands if not _holds(demand, sizes) for symbol in demand.symbols}
    if not blamed:
        return None
    wrong = {symbol: size for symbol, size in sizes.items() if symbol in blamed}
    fitting = _nearest(sizes, list(wrong), demands)
    nearest = {symbol: size for symbol, size in fitting.items() if size != sizes[symbol]}
    nearest_shapes = {
        tensor: tuple(size.substitute(fitting) if isinstance(size, Dim) else size for size in dims)
        for tensor, dims in opened.items()
        if dims and any(isinstance(size, Dim) and size.name in nearest for size in dims)
    }
    return Misfit(wrong, [each for each in binding if blamed.intersection(each.sizes)], nearest, nearest_shapes)


def _opened(graph: Graph, shapes: Mapping[str, Dims | None]) -> tuple[dict[str, Dims | None], dict[str, int]]:
    """The shapes with a symbol for each number that the file does not declare, and the number of each symbol."""
    names = {tensor: name for name, tensor in graph.inputs.items()}
    sizes: dict[str, int] = {}

    def opened_size(tensor: str, op: InputOp, axis: int, size: Size) -> Size:
        declared = op.dims[axis] if op.dims and axis < len(op.dims) else None
        if not isinstance(size, int) or size in (0, declared):
            return size
        symbol = op.declared_shape.name_of(axis) if declared is not None else ""
        if not symbol.isidentifier() or symbol == "None" or sizes.get(symbol, size) != size:
            symbol = input_symbol(names.get(tensor, node_name(tensor)), axis)
        if sizes.setdefault(symbol, size) != size:
            return size
        return Dim.symbol(symbol)

    opened = dict(shapes)
    for tensor, dims in shapes.items():
        op = Binder.of(graph)(graph.nodes[node_name(tensor)])
        if dims and isinstance(op, InputOp):
            opened[tensor] = tuple(opened_size(tensor, op, axis, size) for axis, size in enumerate(dims))
    return opened, sizes


def _holds(demand: Demand, sizes: Mapping[str, int]) -> bool:
    return bool(met(demand, {symbol: np.array([size]) for symbol, size in sizes.items()}).all())


def _nearest(sizes: Mapping[str, int], blamed: Sequence[str], demands: Sequence[Demand]) -> dict[str, int]:
    """All the sizes, after moving each blamed one in turn as little as can be. Empty if they still do not fit."""
    fitting = dict(sizes)
    for symbol in blamed:
        own = [demand for demand in demands if symbol in demand.symbols]
        reach = min(max(map(horizon, own)), _FURTHEST)
        around = np.arange(max(sizes[symbol] - reach, 1), min(sizes[symbol] + reach, np.iinfo(np.int64).max))
        candidates = np.union1d(np.arange(1, reach + 1), around)
        others = {name: np.array([size]) for name, size in fitting.items()}
        for demand in sorted(own, key=lambda demand: len(demand.symbols)):
            left = candidates[met(demand, {**others, symbol: candidates})]
            candidates = left if left.size else candidates  # a later size may yet make up for it
        fitting[symbol] = int(candidates[np.abs(candidates - sizes[symbol]).argmin()])
    return fitting if all(_holds(demand, fitting) for demand in demands) else {}
