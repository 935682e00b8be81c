"""A branch between two functions, and a loop of a condition and a body."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import Array, FunctionRef
from workbench.ops.base import Expectation, Inferred, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.roles import BranchOp, LoopOp
from workbench.ops.rules import (
    call,
)


def truth(value: Array) -> bool:
    """A scalar is true unless it is zero or empty, and any other tensor if it has elements."""
    return bool(value.size) if value.shape else bool(value)


class If(BranchOp):
    gives_several = True
    then_branch: FunctionRef
    else_branch: FunctionRef

    @property
    def choices(self) -> Sequence[FunctionRef]:
        return self.then_branch, self.else_branch

    def label_of(self, function: FunctionRef) -> str:
        return "then" if function == self.then_branch else "else"

    def choose(self, selector: Array) -> FunctionRef:
        return self.then_branch if truth(selector) else self.else_branch


class While(LoopOp):
    gives_several = True
    cond: FunctionRef
    body: FunctionRef

    @property
    def repeated(self) -> FunctionRef:
        return self.body

    def label_of(self, function: FunctionRef) -> str:
        return "body" if function == self.body else "cond"

    def expectations(self) -> list[Expectation]:
        carried = self.input_dtypes
        return [Expectation(self.cond, carried, [None]), Expectation(self.body, carried, carried)]

    def infer(self, *entering: Fact) -> Inferred:
        facts = self.carried(entering)
        call(self.cond, facts)
        return facts

    def run(self, context: RunContext, *entering: Value) -> Value:
        cond, body = (self.opened(context, function, loop=True) for function in (self.cond, self.body))
        values: Sequence[Value] = entering
        while self.holds(cond(*values)[0]):
            values = body(*values)
        return values

    def holds(self, condition: Array) -> bool:
        return truth(condition)

    @property
    def condition(self) -> tuple[FunctionRef, int] | None:
        return self.cond, 0
