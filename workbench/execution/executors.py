"""The executors, by type name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from workbench.errors import UnknownNameError, listing
from workbench.execution.compiled import compile_program
from workbench.execution.context import CallContext
from workbench.execution.dataflow import DataflowExecutor
from workbench.execution.program import Program
from workbench.ops import Value


class Executor(Protocol):
    """Runs one program any number of times, from any thread, with floating-point warnings off."""

    @property
    def owned(self) -> Sequence[bool]:
        """For each result, whether a plain run gives an array that nothing else refers to."""

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        """The program's results for these arguments."""


_FACTORIES: dict[str, Callable[[Program], Executor]] = {"compiled": compile_program, "dataflow": DataflowExecutor}


def register_executor(name: str, factory: Callable[[Program], Executor]) -> None:
    """Makes `executor=name` work."""
    _FACTORIES[name] = factory


def check_executor(name: str) -> None:
    if name not in _FACTORIES:
        raise UnknownNameError(f"There is no executor {name!r}. Choose one of {listing(map(repr, _FACTORIES))}.")


def create_executor(name: str, program: Program) -> Executor:
    check_executor(name)
    return _FACTORIES[name](program)
