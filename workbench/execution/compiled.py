"""The executor that turns a program into one Python function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from types import TracebackType

import numpy as np

from workbench.errors import ExecutionError
from workbench.execution.context import CallContext
from workbench.execution.dataflow import DataflowExecutor
from workbench.execution.emit import Source, emit
from workbench.execution.foresight import Foresight
from workbench.execution.interpreter import Interpreter
from workbench.execution.program import Program
from workbench.execution.regions import Region, regions
from workbench.execution.schedule import Schedule
from workbench.kernels.threads import expect
from workbench.ops import Value
from workbench.ops.values import DEAD


@cache
def _keep_freed_memory() -> None:
    """Makes the allocator reuse the buffers that a run frees, where it would have fresh pages faulted in for each.

    glibc hands large blocks back to the system until it has once seen one of that size freed. This block is never
    touched, so it costs nothing, and other allocators ignore it.
    """
    np.empty(30 << 20, np.uint8)


def compile_program(program: Program) -> CompiledExecutor | DataflowExecutor:
    """Only loops that are tangled, or nested very deeply, need the queue."""
    _keep_freed_memory()
    root = regions(program)
    return DataflowExecutor(program) if root is None else CompiledExecutor(program, root)


class CompiledExecutor:
    """Runs straight-line code, with loops as Python loops. An observed run walks the same regions node by node."""

    def __init__(self, program: Program, root: Region) -> None:
        self.program = program
        self.root = root
        self._foresight = Foresight(program)

    @cached_property
    def source(self) -> Source:
        return emit(Schedule(self.program, self.root))

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.program, self.root)

    @property
    def owned(self) -> Sequence[bool]:
        return self.source.owned

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        expect(self._foresight.largest_layer(arguments))
        if context.run.observer is not None:
            return self._interpreter.run(arguments, context)
        function = self.source.function
        try:
            return function(context, *arguments)
        except Exception as error:
            failure = self._failure(error)
            if failure is error:
                raise
            raise failure from error

    def _failure(self, error: Exception) -> Exception:
        """Finds the node from the line that raised, so that a run which succeeds pays nothing for it."""
        frame: TracebackType | None = error.__traceback__ and error.__traceback__.tb_next
        site = self.source.sites.get(frame.tb_lineno) if frame else None
        if frame is None or site is None:
            return error
        names = {**frame.tb_frame.f_globals, **frame.tb_frame.f_locals}
        failure = site.task.failure(error, [names.get(name, DEAD) for name in site.inputs])
        if isinstance(failure, ExecutionError):
            failure.iteration = (*(names[counter] for counter in site.counters), *failure.iteration)
        return failure
