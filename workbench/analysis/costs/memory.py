"""The memory that a run's inputs and computed tensors take: what each node adds, and the most at any one time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.analysis.costs.integer_groups import integer_groups, is_dequantized
from workbench.analysis.costs.tensors import bytes_of, result_of, sources_of
from workbench.analysis.costs.weights import WeightUse
from workbench.graph import Size
from workbench.ops import Fact, Role
from workbench.ops.roles import CallOp, VariableOp


class Lifetimes:
    """Each tensor lives from the node that makes it to the last that takes it; inputs from the start.

    Weights are left out, converted or not, and so is a result that nothing takes. A tensor that is only handed on is
    counted once. A node that runs in integers reads the codes behind its inputs, and makes those of its result.
    """

    def __init__(self, execution_order: ExecutionOrder, weight_uses: Sequence[WeightUse]) -> None:
        self._instances = execution_order.instances
        self._bytes: dict[Fact, Size] = {}
        outputs = {SiteTensor(execution_order.top, tensor).source(stored=True) for tensor in execution_order.outputs}
        groups = list(integer_groups(self._instances, outputs))
        self._in_integers = {id(group.node) for group in groups}
        self._made_at = {id(quantizer): group.node for group in groups for quantizer in group.quantizers}
        self._converters = {id(use.instance) for use in weight_uses if use.converts}
        self._weights = {use.holder for use in weight_uses}
        self._last: dict[SiteTensor, int] = {}
        for position, instance in enumerate(self._instances):
            for tensor in self._read_by(instance):
                self._last[tensor] = position
        self._last.update(dict.fromkeys(outputs, len(self._instances)))

    def _read_by(self, instance: NodeInstance) -> list[SiteTensor]:
        op = instance.op
        if isinstance(op, CallOp) or op.role is Role.DEFAULT:
            return []
        sources = sources_of(instance)
        if id(instance) in self._made_at:
            return sources[1:]
        if id(instance) in self._in_integers or op.reads_shapes or op.forwards:
            return [each.operands[0].source(stored=True) if is_dequantized(each) else each for each in sources]
        return sources

    def made_by(self, instance: NodeInstance) -> Iterator[tuple[SiteTensor, Size]]:
        """The tensors to which a node gives memory, each with its bytes."""
        op = instance.op
        is_stored = op.role is Role.CONSTANT or op.stands_for_constant or isinstance(op, VariableOp)
        if is_stored or self._gives_a_weight(instance) or id(instance) in self._in_integers:
            return
        for index in range(max(len(op.output_dtypes), 1)):
            tensor = result_of(instance, index)
            if tensor in self._last:
                yield tensor, self._bytes_of(tensor.fact)

    def touches_floats(self, instance: NodeInstance) -> bool:
        """Whether a node makes floats at run time, or reads some that were made so."""
        if instance.op.reads_shapes:
            return False
        tensors = [*self._read_by(instance), *(tensor for tensor, _ in self.made_by(instance))]
        dtypes = [tensor.fact.dtype for tensor in tensors if not tensor.fact.constant]
        return any(dtype.is_float or dtype.is_complex for dtype in dtypes if dtype is not None)

    def _gives_a_weight(self, instance: NodeInstance) -> bool:
        """Whether a node only converts or rearranges a constant weight, which a runtime does once, as it loads."""
        if id(instance) in self._converters:
            return True
        rearranges = instance.op.view and instance.outputs and instance.outputs[0].constant
        return bool(rearranges) and sources_of(instance)[0] in self._weights

    def _bytes_of(self, fact: Fact) -> Size:
        if fact not in self._bytes:
            self._bytes[fact] = bytes_of(fact)
        return self._bytes[fact]

    def peak(self) -> tuple[int, NodeInstance | None] | None:
        """The most bytes that are alive at once, and the node at which that is; None if a size is open."""
        born = {}
        positions = {id(instance): position for position, instance in enumerate(self._instances)}
        for instance in self._instances:
            maker = self._made_at.get(id(instance), instance)
            for tensor, size in self.made_by(instance):
                born[tensor] = 0 if instance.op.role is Role.INPUT else positions[id(maker)], size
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
