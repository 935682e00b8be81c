"""What a graph does with the numbers of each input, as far as that tells which numbers to make up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import Array, Dim, Size
from workbench.ops import Fact, Role
from workbench.ops.roles import BranchOp

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_MOST_LANDMARKS = 6


class _Shift(NamedTuple):
    """The least and the most that was added to an input's numbers. After other arithmetic it is not `exact`."""

    least: int = 0
    most: int = 0
    exact: bool = True


_Origins: TypeAlias = Mapping[str, _Shift]


@dataclass
class Domain:
    """What is known of the numbers in one input."""

    tables: list[tuple[Size, _Shift]] = field(default_factory=list)
    """The size of each axis that they select from."""
    landmarks: dict[float, None] = field(default_factory=dict)
    """Numbers at which something changes: those that they are compared with, and those that choose a branch."""
    is_mask: bool = False
    """They are read as true or false."""

    def indices(self, sizes: Mapping[str, int], *, exact: bool) -> range | None:
        """The numbers that lie within every table, for these sizes. `exact` leaves out the tables that are a guess."""
        ranges = []
        for size, shift in self.tables:
            count = size.evaluate(sizes) if isinstance(size, Dim) else size
            if count is not None and shift.exact == exact:
                ranges.append(range(max(-shift.least, 0), count - shift.most))
        ranges = list(filter(None, ranges))  # adding a table's size is meant only for negative indices
        if not ranges:
            return None
        return range(max(each.start for each in ranges), min(each.stop for each in ranges)) or None


def domains_of(execution_order: ExecutionOrder, inputs: Iterable[str]) -> Mapping[str, Domain]:
    """Follows these tensors through casts, changes of shape, lists and bodies, to what is done with their numbers."""
    tracker = _Tracker({SiteTensor(execution_order.top, tensor): {tensor: _Shift()} for tensor in inputs})
    with np.errstate(all="ignore"):
        for instance in execution_order.instances:
            if not (
                instance.op.forwards or instance.op.reads_shapes or instance.node.name in instance.site.refiner.problems
            ):
                tracker.visit(instance)
    return tracker.domains


class _Tracker:
    """`_held` has, for each tensor that holds numbers of the inputs, which those are."""

    def __init__(self, inputs: dict[SiteTensor, _Origins]) -> None:
        self._held = inputs
        self.domains: defaultdict[str, Domain] = defaultdict(Domain)

    def _origins(self, tensor: SiteTensor | None) -> _Origins:
        return {} if tensor is None else self._held.get(tensor) or self._held.get(tensor.source(), {})

    def _of_all(self, tensors: Iterable[SiteTensor | None]) -> _Origins:
        """Of two ways from one input, such as the sides of a choice, the one with the smaller shift counts."""
        found: dict[str, _Shift] = {}
        for tensor in tensors:
            for name, shift in self._origins(tensor).items():
                found[name] = min(found.get(name, shift), shift, key=lambda each: (not each.exact, abs(each.most)))
        return found

    def visit(self, instance: NodeInstance) -> None:
        operands = [SiteTensor(instance.site, tensor) for tensor in instance.node.inputs]
        if instance.op.role is Role.ARGUMENT and instance.site.call is not None:
            own = SiteTensor(instance.site, f"{instance.node.name}:0")
            position = own.argument_of(instance.site)
            self._hold(instance, 0, self._origins(None if position is None else instance.site.passed(position)))
        elif any(map(self._origins, operands)):
            self._note_use(instance, operands)
            for port, result in enumerate(instance.outputs):
                self._hold(instance, port, self._handed_on(instance, operands, port, result))

    def _hold(self, instance: NodeInstance, port: int, origins: _Origins) -> None:
        if origins:
            self._held[SiteTensor(instance.site, f"{instance.node.name}:{port}")] = origins

    def _note_use(self, instance: NodeInstance, operands: Sequence[SiteTensor]) -> None:
        op = instance.op
        if lookup := op.selection(*instance.inputs):
            for name, shift in self._origins(operands[lookup.position]).items():
                self.domains[name].tables.append((lookup.size, shift))
        elif isinstance(op, BranchOp) and len(op.choices) > 2:
            self._note_landmarks(operands[0], range(len(op.choices)))
        elif op.operator in _COMPARISONS and len(operands) == 2:
            for tensor, other in (operands, operands[::-1]):
                limit = _number(other) if self._origins(tensor) else None
                if limit is not None:
                    self._note_landmarks(
                        tensor, [limit] if op.operator in ("==", "!=") else [limit + 1, limit - 1, limit]
                    )
        elif _reads_as_truth(instance, operands):
            for name in self._of_all(operands):
                self.domains[name].is_mask = True

    def _note_landmarks(self, tensor: SiteTensor, numbers: Sequence[float]) -> None:
        for name, shift in self._origins(tensor).items():
            landmarks = self.domains[name].landmarks
            for number in numbers:
                if shift.exact and len(landmarks) < _MOST_LANDMARKS:
                    landmarks[number - shift.most] = None

    def _handed_on(self, instance: NodeInstance, operands: Sequence[SiteTensor], port: int, result: Fact) -> _Origins:
        op = instance.op
        if result.dtype is None or result.dtype == "bool":
            return {}
        if isinstance(op, BranchOp):
            bodies = filter(None, (instance.site.inside(instance.node, function) for function in op.choices))
            return self._of_all(body.result(port) for body in bodies)
        if op.role is not None:
            return self._of_all(operands) if op.role is Role.MERGE and port == 0 else {}
        if op.moves is not None:
            return self._of_all(operands[op.moves])
        if op.view or op.repeats or _is_cast(instance):
            return self._origins(operands[0])
        if result.dtype.is_handle:
            return self._of_all(operands)
        if len(operands) == 3 and operands[0].fact.dtype == "bool":
            return self._of_all(operands[1:])
        lists = [each for each in operands if each.fact.dtype is not None and each.fact.dtype.is_handle]
        if lists:
            return self._of_all(lists)
        return self._computed(instance, operands) if op.elementwise and result.dtype.is_integer else {}

    def _computed(self, instance: NodeInstance, operands: Sequence[SiteTensor]) -> _Origins:
        """For arithmetic on one tensor of integers and constants."""
        varying = [each for each in operands if not each.fact.constant]
        if len(varying) != 1:
            return {}
        origins = self._origins(varying[0])
        added = _added(instance, operands, varying[0])
        if added is None or not added.size:
            return {name: _Shift(exact=False) for name in origins}
        return {
            name: _Shift(shift.least + int(added.min()), shift.most + int(added.max()), shift.exact)
            for name, shift in origins.items()
        }


def _is_cast(instance: NodeInstance) -> bool:
    return instance.op.unpacks and instance.op.elementwise


def _reads_as_truth(instance: NodeInstance, operands: Sequence[SiteTensor]) -> bool:
    """Whether a node makes flags of its operand, or inverts a mask as `1 - mask`."""
    if _is_cast(instance):
        return instance.op.output_dtype(0) == "bool"
    return instance.op.operator == "-" and _number(operands[0]) == 1


def _number(tensor: SiteTensor) -> float | None:
    """The value of a constant that is one finite number."""
    value = tensor.value if tensor.fact.size == 1 else None
    if value is None or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
        return None
    number: float = value.item()
    return number


def _added(instance: NodeInstance, operands: Sequence[SiteTensor], tensor: SiteTensor) -> Array | None:
    """The constant that a node adds to a tensor, if that is what it does."""
    is_first = operands[0] == tensor
    if len(operands) != 2 or not (instance.op.operator == "+" or (instance.op.operator == "-" and is_first)):
        return None
    value = operands[is_first].value
    return value if value is None or instance.op.operator == "+" else -value.astype(np.int64)
