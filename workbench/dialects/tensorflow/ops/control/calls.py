"""Ops that call library functions: calls, and control flow in the functional style."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.control import If, While, truth
from workbench.graph import Array, FunctionRef
from workbench.ops.base import Category, Inferred, Op, Sharing, Value
from workbench.ops.fact import Fact
from workbench.ops.roles import BranchOp, CallOp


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


register_variant(If, "If StatelessIf", host_memory=("cond",))
register_variant(While, "While StatelessWhile")
