"""Ops that call library functions: calls, and control flow in the functional style."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, FunctionRef
from workbench.ops.base import Category, Expectation, Inferred, Op, RunContext, Sharing, Value
from workbench.ops.fact import Fact
from workbench.ops.roles import BranchOp, CallOp, LoopOp
from workbench.ops.rules import call


def truth(value: Array) -> bool:
    """TensorFlow's rule: a scalar is true unless it is zero or empty, and any other tensor if it has elements."""
    return bool(value.size) if value.shape else bool(value)


@op("PartitionedCall", "StatefulPartitionedCall")
class Call(CallOp):
    f: FunctionRef

    @property
    def callee(self) -> FunctionRef:
        return self.f

    @property
    def sharing(self) -> Sharing:
        function = self.context.functions.get(self.f.name)
        return Sharing.ALWAYS if function and function.attrs.get("_noinline") else Sharing.OUTERMOST


@op("_DirectCall")
class DirectCall(Call):
    """A node whose op is the name of a function."""

    def setup(self) -> None:
        self.f = FunctionRef(self.node.op, {k: v for k, v in self.attrs.items() if k in self.signature.attrs})

    @property
    def functions(self) -> list[FunctionRef]:
        return [self.f]


@op("If", "StatelessIf")
class If(BranchOp):
    host_memory = ("cond",)
    then_branch: FunctionRef
    else_branch: FunctionRef

    @property
    def choices(self) -> Sequence[FunctionRef]:
        return self.then_branch, self.else_branch

    def label_of(self, function: FunctionRef) -> str:
        return "then" if function == self.then_branch else "else"

    def choose(self, selector: Array) -> FunctionRef:
        return self.then_branch if truth(selector) else self.else_branch


@op("Case", "StatelessCase")
class Case(BranchOp):
    host_memory = ("branch_index",)
    branches: tuple[FunctionRef, ...]

    @property
    def choices(self) -> Sequence[FunctionRef]:
        return self.branches

    def choose(self, selector: Array) -> FunctionRef:
        index = int(selector.item())
        return self.branches[index if 0 <= index < len(self.branches) else -1]


@op("While", "StatelessWhile")
class While(LoopOp):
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
        while truth(cond(*values)[0]):
            values = body(*values)
        return values

    @property
    def condition(self) -> tuple[FunctionRef, int] | None:
        return self.cond, 0


@op("ToBool")
class ToBool(Op):
    category = Category.CONTROL
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Array) -> Value:
        return np.bool_(truth(x))


@op("FakeParam")
class FakeParam(Op):
    """What one branch returns in place of a value that only the other one has. Nothing reads it."""

    category = Category.CONTROL

    def infer(self) -> Inferred:
        return None

    def run(self) -> Value:
        return np.zeros(0, self.attrs["dtype"].numpy)


@op("OptionalFromValue", "OptionalNone")
class OptionalFromValue(Op):
    """Branches wrap their inner values like this, for the gradient."""

    category = Category.CONTROL

    def infer(self, *components: Fact) -> Inferred:
        return ()

    def run(self, *components: Value) -> Value:
        return components


@op("OptionalHasValue")
class OptionalHasValue(Op):
    category = Category.CONTROL

    def infer(self, optional: Fact) -> Inferred:
        return ()

    def run(self, optional: tuple[Value, ...]) -> Value:
        return np.bool_(len(optional))


@op("OptionalGetValue")
class OptionalGetValue(Op):
    category = Category.CONTROL

    def infer(self, optional: Fact) -> Inferred:
        return self.unknown_outputs()

    def run(self, optional: tuple[Value, ...]) -> Value:
        if len(optional) != len(self.output_dtypes):
            raise ValueError(f"the optional holds {len(optional)} values, not {len(self.output_dtypes)}")
        return optional
