"""The memory that a run's inputs and computed tensors take: what each node adds, and the most at any one time."""

from __future__ import annotations

from collections.abc import Iterator

from workbench.analysis.calls.execution_order import Itinerary, Stop
from workbench.analysis.calls.sites import Placed
from workbench.graph import UNKNOWN, Size
from workbench.ops import Fact, Role
from workbench.ops.roles import CallOp, VariableOp


class Lifetimes:
    """Each tensor lives from the stop that makes it to the last that takes it; inputs from the start.

    Weights are left out, and so is a result that nothing takes. A tensor that is only handed on is counted once.
    """

    def __init__(self, itinerary: Itinerary) -> None:
        stops = itinerary.stops
        self._last: dict[Placed, int] = {}
        for position, stop in enumerate(stops):
            if not isinstance(stop.op, CallOp) and stop.op.role is not Role.DEFAULT:
                for tensor in stop.node.inputs:
                    self._last[Placed(stop.site, tensor).source(stored=True)] = position
        for tensor in itinerary.outputs:
            self._last[Placed(itinerary.top, tensor).source(stored=True)] = len(stops)
        self._stops = stops
        self._bytes: dict[Fact, Size] = {}

    def made_by(self, stop: Stop) -> Iterator[tuple[Placed, Size]]:
        """The tensors to which a node gives memory, each with its bytes."""
        op = stop.op
        if op.role is Role.CONSTANT or op.stands_for_constant or isinstance(op, VariableOp):
            return
        for index in range(max(len(op.output_dtypes), 1)):
            tensor = Placed(stop.site, f"{stop.node.name}:{index}")
            if tensor in self._last:
                yield tensor, self._bytes_of(tensor.fact)

    def _bytes_of(self, fact: Fact) -> Size:
        if fact not in self._bytes:
            if fact.dtype is None:
                self._bytes[fact] = UNKNOWN
            else:
                self._bytes[fact] = 0 if fact.dtype.is_handle else fact.size * fact.dtype.numpy.itemsize
        return self._bytes[fact]

    def peak(self) -> tuple[int, Stop | None] | None:
        """The most bytes that are alive at once, and the stop at which that is; None if a size is open."""
        born = {}
        for position, stop in enumerate(self._stops):
            for tensor, size in self.made_by(stop):
                born[tensor] = 0 if stop.op.role is Role.INPUT else position, size
        born.update((tensor, (0, self._bytes_of(tensor.fact))) for tensor in self._last if tensor.node is None)
        changes = [0] * (len(self._stops) + 2)
        for tensor, (position, size) in born.items():
            if not isinstance(size, int):
                return None
            changes[position] += size
            changes[max(self._last[tensor], position) + 1] -= size
        alive, peak, busiest = 0, 0, None
        for stop, change in zip(self._stops, changes, strict=False):
            alive += change
            if alive > peak:
                peak, busiest = alive, stop
        return peak, busiest
