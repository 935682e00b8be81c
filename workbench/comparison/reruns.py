"""Gets the values of a pair after the comparison is over, by running both graphs again."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

from workbench.comparison.flow import Flow
from workbench.ops import Value
from workbench.ops.values import own_copy


class PairValues(Protocol):
    """Has the two tensors for the names of each pair."""

    def __contains__(self, names: tuple[str, str]) -> bool: ...

    def values(self, names: tuple[str, str]) -> list[Value]: ...


class Reruns:
    """Holds no inner value. `numbers` has, for the names of each pair, the two tensors' positions in their runs."""

    def __init__(self, first: Flow, second: Flow, numbers: Mapping[tuple[str, str], tuple[int, int]]) -> None:
        self.numbers = numbers
        self._arguments = first.arguments, second.arguments

    @cached_property
    def _flows(self) -> list[Flow]:
        return [Flow(*arguments) for arguments in self._arguments]

    def __contains__(self, names: tuple[str, str]) -> bool:
        return names in self.numbers

    def values(self, names: tuple[str, str]) -> list[Value]:
        """The two tensors, each as its own graph has it."""
        found = []
        for flow, number in zip(self._flows, self.numbers[names], strict=True):
            tensor = flow.tensors[number]
            found.append(own_copy(flow.values([tensor])[tensor]))
        return found

    def __getstate__(self) -> dict[str, Any]:
        return {"numbers": self.numbers, "_arguments": self._arguments}
