"""Holds a model's costs to the limits of `--max`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from workbench.analysis.costs.counting import Costs
from workbench.errors import ArgumentError, ShapeError, listing

FIGURES = (
    "parameters", "weight_bytes", "scale_bytes", "multiply_adds", "activation_bytes", "peak_bytes", "cache_bytes",
    "not_integer",
)  # fmt: skip
_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_LIMIT = re.compile(rf"({'|'.join(FIGURES)})=(\d[\d_]*(?:\.\d+)?(?:e\d\d?)?) ?({'|'.join(_UNITS)})")


class Gate(NamedTuple):
    name: str
    most: int
    figure: int

    @property
    def passes(self) -> bool:
        return self.figure <= self.most

    def __str__(self) -> str:
        return f"{self.name} is {self.figure:,}, {'within' if self.passes else 'over'} the limit of {self.most:,}"


def limits(texts: Iterable[str]) -> list[tuple[str, int]]:
    found = []
    for text in texts:
        match = _LIMIT.fullmatch(text)
        if match is None:
            raise ArgumentError(
                f"--max takes a figure and a number, as in peak_bytes=256KiB or multiply_adds=1.5G, not {text!r}. "
                f"The figures are {listing(FIGURES, len(FIGURES))}."
            )
        found.append((match[1], int(Decimal(match[2].replace("_", "")) * _UNITS[match[3]])))
    return found


def judged(costs: Costs, limits: Iterable[tuple[str, int]]) -> list[Gate]:
    """Raises where the figures are not the whole truth, unless even they are over a limit."""
    if costs.shapes.errors and costs.shapes.accepts({}) is False:
        raise ShapeError(f"The model cannot run at these sizes, so it has no costs. {costs.shapes.errors[0]}")
    gates = [Gate(name, most, _figure(costs, name)) for name, most in limits]
    if costs.uncounted and all(gate.passes for gate in gates):
        raise ArgumentError(
            f"The costs lack {costs.uncounted[0]}. Cut that off with `workbench fold --fetch`, and judge the rest."
        )
    return gates


def _figure(costs: Costs, name: str) -> int:
    figure = len(costs.not_integer) if name == "not_integer" else getattr(costs, name)
    if isinstance(figure, int):
        return figure
    if costs.shapes.open_sizes:
        sizes = costs.shapes.open_sizes
        raise ArgumentError(f"{name} depends on {listing(sizes)}. Give numbers, as in --shape {sizes[0]}=1.")
    raise ArgumentError(f"{name} is not known, since the inputs' shapes do not decide that of every tensor.")
