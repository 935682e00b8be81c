"""What `sensitivity` found."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from workbench.comparison.sensitivity.exclusion import Exclusion, ExclusionSearch
from workbench.comparison.sensitivity.reasons import Reason
from workbench.comparison.spreading import check_executor
from workbench.display import Displayable
from workbench.errors import ArgumentError, counted
from workbench.graph import Graph
from workbench.table import Table


class Layer(NamedTuple):
    """Some `nodes` of the float model, with their `ops`, that end in a `tensor`.

    `sqnr` is that of the worst output with only this layer quantized, and `own_sqnr` that of its own result then.
    """

    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    tensor: str
    sqnr: float
    own_sqnr: float
    cause: Reason

    @property
    def name(self) -> str:
        """That of its first node."""
        return self.nodes[0]

    def __repr__(self) -> str:
        return f"<Layer {self.name}: {self.sqnr:.1f} dB; {self.cause}>"


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Displayable):
    """The `layers` of a quantized model, the most harmful first. `sqnr` is that of the whole model's worst output.

    `graphs` has the float model and the quantized one, and `feeds` the first of the `samples` as arrays.
    """

    layers: tuple[Layer, ...]
    sqnr: float
    samples: int
    graphs: tuple[Graph, Graph]
    feeds: Mapping[str, Any]
    _search: ExclusionSearch = field(repr=False)

    def exclude(self, sqnr: float, *, executor: Executor | None = None) -> Exclusion:
        """Few names of nodes that, left in float, bring the outputs to `sqnr` decibels.

        The list is for the quantizer, as ONNX Runtime's `nodes_to_exclude`. It was checked by running the quantized
        model with those layers taken from the float one, and has what that reached as its own `sqnr`.
        """
        if not isinstance(sqnr, Real) or not math.isfinite(sqnr) or abs(float(sqnr)) > 1000:
            raise ArgumentError(f"Give the signal-to-noise ratio to reach in decibels, such as 25, not {sqnr!r}.")
        check_executor(executor)
        return self._search.find(float(sqnr), executor)

    @property
    def headline(self) -> str:
        """The result, as a clause."""
        whole = f"the outputs have {self.sqnr:.1f} dB of signal to noise on {counted(self.samples, 'sample')}"
        if not self.layers:
            return f"{whole}, and no layer loses anything"
        worst = self.layers[0]
        return f"{whole}; {worst.name} alone leaves {worst.sqnr:.1f} dB: {worst.cause}"

    def table(self) -> Table:
        """A row for each layer, the most harmful first."""
        rows = (
            (layer.name, ", ".join(layer.ops), layer.sqnr, layer.own_sqnr, layer.cause.kind, str(layer.cause))
            for layer in self.layers
        )
        return Table(["layer", "ops", "sqnr", "own_sqnr", "cause", "detail"], rows)

    def __repr__(self) -> str:
        return f"<Sensitivity: {self.headline}>"
