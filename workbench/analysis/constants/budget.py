"""Runs kernels on constants, within limits: a tiny file can ask for a terabyte, or loop for ever."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from workbench.construct.body import pruned_body
from workbench.execution import CallContext, CallStack, Executor, Program, Run, Task, create_executor
from workbench.execution.program import with_array_results
from workbench.graph import Context, FunctionRef
from workbench.graph.arrays import format_bytes, stored_bytes
from workbench.ops import Fact, Op, Value

LARGEST_RESULT = 256 << 20
"""Bytes. A result may be larger only if its inputs really take that much memory."""
MOST_WORK = 2 << 30
"""Bytes written, with 16 arithmetic steps counting as one, on top of a multiple of the weights that were read."""
MOST_NODES_IN_CALLS = 50_000
_NEGLIGIBLE = 1 << 16


class OverBudget(ValueError):
    """Computing this would take more time or memory than an analysis may."""


class Budget:
    """The work that one evaluator may do. It also observes the functions that it calls, to hold them to the limits."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._work_left = MOST_WORK
        self._nodes_left = MOST_NODES_IN_CALLS
        self._executors: dict[FunctionRef, Executor] = {}

    def allow_for(self, weight: Value) -> None:
        """Large models may do more: work in proportion to their weights is not suspect."""
        if weight.nbytes > _NEGLIGIBLE:
            self._work_left += 32 * stored_bytes(weight)

    def run(self, op: Op, inputs: Sequence[Value], result_bytes: int | None) -> Sequence[Value]:
        """The op's results. `result_bytes` is their size, if the shapes tell it."""
        self._charge(op, inputs, result_bytes)
        if not op.needs_context:
            return op.each(with_array_results(op, op.run)(*inputs))
        return op.each(op.run(CallContext(Run(self._function, observer=self)), *inputs))

    def _charge(self, op: Op, inputs: Sequence[Value], result_bytes: int | None) -> None:
        if _is_free(op):
            return
        work = max(check_size(op, inputs, result_bytes), op.cost(*inputs) // 16)
        if work > _NEGLIGIBLE:
            if work > self._work_left:
                raise OverBudget("it would take more work than an analysis may do")
            self._work_left -= work

    def _function(self, function: FunctionRef) -> Executor:
        if function not in self._executors:
            body = pruned_body(self._context, function)
            self._executors[function] = create_executor("compiled", Program(body.graph, body.arguments, body.results))
        return self._executors[function]

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        self.skip(task, call_stack)
        self._charge(task.op, inputs, None)
        return compute()

    def skip(self, task: Task, call_stack: CallStack) -> None:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise OverBudget(f"its functions had not ended after {MOST_NODES_IN_CALLS:,} nodes")


def _is_free(op: Op) -> bool:
    return op.forwards or op.reads_shapes or op.role is not None


def check_size(op: Op, inputs: Sequence[Value], result_bytes: int | None = None) -> int:
    """The bytes of the largest thing that an op would work on. Raises OverBudget if that is too large."""
    if _is_free(op):
        return 0
    arrays = [value for value in inputs if isinstance(value, np.ndarray)]
    if result_bytes is None:
        result_bytes = _predicted_bytes(op, inputs)
    touched = max([result_bytes, *(array.nbytes for array in arrays)])
    if touched > LARGEST_RESULT and touched > 2 * sum(map(stored_bytes, arrays)):
        raise OverBudget(f"it would work on {format_bytes(touched)}, past the limit of {format_bytes(LARGEST_RESULT)}")
    return touched


def _predicted_bytes(op: Op, inputs: Sequence[Value]) -> int:
    """What the op's shape rule says of the results, given the inputs' values."""
    facts = [Fact.of(v) if isinstance(v, np.ndarray | np.generic) else Fact(None, None) for v in inputs]
    try:
        results = zip(op.output_dtypes, op.each(op.infer(*facts)), strict=True)
        return sum((r if isinstance(r, Fact) else Fact(dtype, r)).nbytes or 0 for dtype, r in results)
    except Exception:  # without a rule there is no forecast, and of bad inputs the kernel gives the better account
        return 0
