"""The memory that a run's inputs and computed tensors take: what each node adds, and the most at any one time."""

from __future__ import annotations

from collections.abc import Iterator

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import UNKNOWN, Size
from workbench.ops import Fact, Role
from workbench.ops.roles import CallOp, VariableOp


class Lifetimes:
    """Each tensor lives from the node that makes it to the last that takes it; inputs from the start.

    Weights are left out, and so is a result that nothing takes. A tensor that is only handed on is counted once.
    """

    def __init__(self, execution_order: ExecutionOrder) -> None:
        instances = execution_order.instances
        self._last: dict[SiteTensor, int] = {}
        for position, instance in enumerate(instances):
            if not isinstance(instance.op, CallOp) and instance.op.role is not Role.DEFAULT:
                for tensor in instance.node.inputs:
                    self._last[SiteTensor(instance.site, tensor).source(stored=True)] = position
        for tensor in execution_order.outputs:
            self._last[SiteTensor(execution_order.top, tensor).source(stored=True)] = len(instances)
        self._instances = instances
        self._bytes: dict[Fact, Size] = {}

    def made_by(self, instance: NodeInstance) -> Iterator[tuple[SiteTensor, Size]]:
        """The tensors to which a node gives memory, each with its bytes."""
        op = instance.op
        if op.role is Role.CONSTANT or op.stands_for_constant or isinstance(op, VariableOp):
            return
        for index in range(max(len(op.output_dtypes), 1)):
            tensor = SiteTensor(instance.site, f"{instance.node.name}:{index}")
            if tensor in self._last:
                yield tensor, self._bytes_of(tensor.fact)

    def _bytes_of(self, fact: Fact) -> Size:
        if fact not in self._bytes:
            if fact.dtype is None:
                self._bytes[fact] = UNKNOWN
            else:
                self._bytes[fact] = 0 if fact.dtype.is_handle else fact.size * fact.dtype.numpy.itemsize
        return self._bytes[fact]

    def peak(self) -> tuple[int, NodeInstance | None] | None:
        """The most bytes that are alive at once, and the node at which that is; None if a size is open."""
        born = {}
        for position, instance in enumerate(self._instances):
            for tensor, size in self.made_by(instance):
                born[tensor] = 0 if instance.op.role is Role.INPUT else position, size
        born.update((tensor, (0, self._bytes_of(tensor.fact))) for tensor in self._last if tensor.node is None)
        changes = [0] * (len(self._instances) + 2)
        for tensor, (position, size) in born.items():
            if not isinstance(size, int):
                return None
            changes[position] += size
            changes[max(self._last[tensor], position) + 1] -= size
        alive, peak, busiest = 0, 0, None
        for instance, change in zip(self._instances, changes, strict=False):
            alive += change
            if alive > peak:
                peak, busiest = alive, instance
        return peak, busiest
