"""Gives every run of a comparison the same random numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from workbench.comparison.measuring import error_between, is_array
from workbench.execution import CallStack, Task
from workbench.execution.program import describe
from workbench.graph.attributes import attr_key
from workbench.ops import Op, Value, dialect_of

_SAME_INPUTS = 1e-4


class _Draw(NamedTuple):
    node: str
    outputs: Sequence[Value]
    inputs: Sequence[Value]


def is_draw(op: Op, inputs: Sequence[Value], outputs: Sequence[Value]) -> bool:
    """Whether a node drew random numbers: it has state, and yet only arrays go in and out."""
    return op.skippable and op.stateful and not op.is_initial_state and all(map(is_array, (*inputs, *outputs)))


class Draws:
    """What the random nodes of both graphs gave. A node repeats the draw of an equal one, its namesake if it can."""

    def __init__(self) -> None:
        self._by_kind: defaultdict[Hashable, list[_Draw]] = defaultdict(list)
        self._taken: set[int] = set()

    def begin_run(self) -> None:
        self._taken.clear()

    def shared(
        self, task: Task, call_stack: CallStack, inputs: Sequence[Value], outputs: Sequence[Value]
    ) -> tuple[Sequence[Value], bool]:
        """The outputs to go on with, and whether they are those of an earlier run."""
        inert = dialect_of(task.op.context).inert_attributes
        attrs = attr_key({name: value for name, value in task.op.attrs.items() if name not in inert})
        earlier = self._by_kind[task.node.op, attrs, call_stack.iteration, tuple(map(describe, outputs))]
        own = _Draw(str(call_stack.path(task.node.name)), outputs, () if task.op.reads_shapes else inputs)
        free = [draw for draw in earlier if id(draw) not in self._taken and _has_same_inputs(draw, own)]
        chosen = min(free, key=lambda draw: draw.node != own.node, default=own)
        if chosen is own:
            earlier.append(own)
        self._taken.add(id(chosen))
        return chosen.outputs, chosen is not own


def _has_same_inputs(a: _Draw, b: _Draw) -> bool:
    """A result such as a dropout's is made of its input, and must not hide that this differs."""
    return error_between(list(a.inputs), list(b.inputs)) <= _SAME_INPUTS
