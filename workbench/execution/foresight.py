"""Tells from a run's arguments how large its results will be, so that it can choose its threads at the start."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from workbench.execution.program import Program
from workbench.graph import Dim, Size
from workbench.ops import Value
from workbench.ops.base import Category


class Foresight:
    """BLAS's threads spin for a while after their last product, and would slow a pool that took over in mid-run."""

    def __init__(self, program: Program) -> None:
        layers = [task for task in program.tasks.values() if task.op.category is Category.LAYER]
        results = [program.facts.get(tensor) for task in layers for tensor in task.outputs[:1]]
        self._results = {fact.dims for fact in results if fact is not None and fact.dims}
        needed = {name for dims in self._results for size in dims if isinstance(size, Dim) for name in size.symbols}
        self._places: dict[str, tuple[int, int]] = {}
        """For each symbol that is needed, an argument and an axis of it that has this size."""
        for position, name in enumerate(program.arguments):
            fact = program.facts.get(f"{name}:0")
            for axis, size in enumerate((fact and fact.dims) or ()):
                if isinstance(size, Dim) and size.name in needed:
                    self._places[size.name] = position, axis
        self._largest_for = lru_cache(maxsize=64)(self._largest)

    def largest_layer(self, arguments: Sequence[Value]) -> int:
        """The most elements in a result of a product or a convolution, as far as the shapes tell."""
        return self._largest_for(*[arguments[position].shape[axis] for position, axis in self._places.values()])

    def _largest(self, *sizes: int) -> int:
        given = dict(zip(self._places, sizes, strict=True))

        def number(size: Size) -> int:
            return size if isinstance(size, int) else size.evaluate(given) or 0

        return max((math.prod(map(number, dims)) for dims in self._results), default=0)
