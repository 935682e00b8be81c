"""What runs in float32 show of each node: how large its numbers get, and what it alone would lose in float16."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from workbench.comparison.noise import Noise
from workbench.execution import CallStack, Task
from workbench.graph import Array
from workbench.ops import Value
from workbench.passes.dialect import Halving
from workbench.passes.halving import half_inputs

Place: TypeAlias = tuple[str, str]
"""The function in which a node lies, or nothing for the graph itself, and the node's name."""
_MOST_VISITS = 32  # at which a node is also computed in float16


@dataclass
class Seen:
    """`takes` and `gives` are the largest finite sizes of the floats that go in and out."""

    takes: float = 0.0
    gives: float = 0.0
    noise: Noise = field(default_factory=Noise)
    changes_integers: bool = False
    visits: int = 0

    @property
    def sqnr(self) -> float:
        return -math.inf if self.changes_integers else self.noise.sqnr


class RangeWatcher:
    """An observer. `seen` has an entry for each node that ran and could compute in float16."""

    def __init__(self, halving: Halving) -> None:
        self._halving = halving
        self.seen: dict[Place, Seen] = {}

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        outputs = compute()
        positions = half_inputs(self._halving, task.op)
        if positions:
            seen = self.seen.setdefault(place_of(task, call_stack), Seen())
            seen.takes = max(seen.takes, *(largest(inputs[at]) for at in positions))
            seen.gives = max(seen.gives, *map(largest, outputs))
            seen.visits += 1
            if seen.visits <= _MOST_VISITS and not task.op.needs_context:
                _add_loss(seen, outputs, in_float16(self._halving, task, inputs))
        return outputs

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass


def place_of(task: Task, call_stack: CallStack) -> Place:
    return call_stack.functions[-1] if call_stack.functions else "", task.node.name


def in_float16(halving: Halving, task: Task, inputs: Sequence[Value]) -> list[Value] | None:
    """A node's results for rounded inputs, rounded, and still in float32. None if it cannot compute them."""
    positions = half_inputs(halving, task.op)
    rounded = [_rounded(value) if at in positions else value for at, value in enumerate(inputs)]
    try:
        return None if task.op.needs_context else list(map(_rounded, task.op.each(task.op.run(*rounded))))
    except (ValueError, IndexError, ArithmeticError, MemoryError):
        return None


def _add_loss(seen: Seen, outputs: Sequence[Value], results: Sequence[Value] | None) -> None:
    seen.changes_integers |= results is None
    for exact, result in zip(outputs, results or (), strict=False):
        noise = Noise.between(exact, result)
        if noise is not None:
            seen.noise = seen.noise.plus(noise)
        elif np.shape(exact) != np.shape(result) or np.not_equal(exact, result).sum() > np.size(exact) // 100:
            seen.changes_integers = True


def _is_single(value: Value) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.float32


def _rounded(value: Value) -> Value:
    return np.asarray(value).astype(np.float16).astype(np.float32) if _is_single(value) else value


def largest(value: Array | None) -> float:
    """The largest size of a finite number, if these are float32. Infinity is the same in any width."""
    if value is None or not _is_single(value):
        return 0.0
    size = max(float(value.max(initial=0)), -float(value.min(initial=0)))
    return size if math.isfinite(size) else float(np.abs(value).max(initial=0, where=np.isfinite(value)))
