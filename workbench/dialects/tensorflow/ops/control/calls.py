"""Ops that call library functions: calls, and control flow in the functional style."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from workbench.graph import Array, FunctionRef
from workbench.ops.base import Category, Expectation, Inferred, Op, Role, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.loops import loop_variables
from workbench.ops.registry import op
from workbench.ops.rules import call, either_fact


def truth(value: Array) -> bool:
    """TensorFlow's rule: a scalar is true unless it is zero or empty, and any other tensor if it has elements."""
    return bool(value.size) if value.shape else bool(value)


class _Calls(Op):
    role = Role.CALL
    needs_context = True

    def results(self, function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact]:
        results = call(function, arguments)
        return self.unknown_outputs() if results is None else results


@op("PartitionedCall", "StatefulPartitionedCall")
class Call(_Calls):
    f: FunctionRef

    def expectations(self) -> list[Expectation]:
        return [Expectation(self.f, self.input_dtypes, self.output_dtypes)]

    def infer(self, *arguments: Fact) -> Inferred:
        return self.results(self.f, arguments)

    def run(self, context: RunContext, *arguments: Value) -> Value:
        return context.function(self.f, self.node)(*arguments)


@op("_DirectCall")
class DirectCall(Call):
    """A node whose op is the name of a function."""

    def setup(self) -> None:
        self.f = FunctionRef(self.node.op, {k: v for k, v in self.attrs.items() if k in self.signature.attrs})

    @property
    def functions(self) -> list[FunctionRef]:
        return [self.f]

    def infer(self, *arguments: Fact) -> Inferred:
        results = super().infer(*arguments)
        return results[0] if self.signature.has_one_output else results

    def run(self, context: RunContext, *arguments: Value) -> Value:
        results = super().run(context, *arguments)
        return results[0] if self.signature.has_one_output else results


class Branching(_Calls):
    """Calls one of `branches` with all inputs but the first, which chooses."""

    host_memory = ("cond", "branch_index")
    branches: tuple[FunctionRef, ...]

    def choose(self, selector: Array) -> FunctionRef:
        raise NotImplementedError

    def expectations(self) -> list[Expectation]:
        return [Expectation(branch, self.input_dtypes[1:], self.output_dtypes) for branch in self.branches]

    def infer(self, selector: Fact, *arguments: Fact) -> Inferred:
        possible = self.branches if selector.value is None else (self.choose(selector.value),)
        outcomes = [self.results(branch, arguments) for branch in possible]
        return [reduce(either_fact, facts) for facts in zip(*outcomes, strict=True)]

    def run(self, context: RunContext, selector: Array, *arguments: Value) -> Value:
        return context.function(self.choose(selector), self.node)(*arguments)


@op("If", "StatelessIf")
class If(Branching):
    then_branch: FunctionRef
    else_branch: FunctionRef

    def setup(self) -> None:
        self.branches = (self.then_branch, self.else_branch)

    def choose(self, selector: Array) -> FunctionRef:
        return self.then_branch if truth(selector) else self.else_branch


@op("Case", "StatelessCase")
class Case(Branching):
    def choose(self, selector: Array) -> FunctionRef:
        index = int(selector.item())
        return self.branches[index if 0 <= index < len(self.branches) else -1]


@op("While", "StatelessWhile")
class While(_Calls):
    cond: FunctionRef
    body: FunctionRef

    def expectations(self) -> list[Expectation]:
        carried = self.input_dtypes
        return [Expectation(self.cond, carried, [None]), Expectation(self.body, carried, carried)]

    def infer(self, *entering: Fact) -> Inferred:
        variables = loop_variables(entering)
        widened = [True]
        while any(widened):
            results = self.results(self.body, [variable.fact for variable in variables])
            widened = [variable.widen(result) for variable, result in zip(variables, results, strict=True)]
        facts = [variable.fact for variable in variables]
        call(self.cond, facts)
        return facts

    def run(self, context: RunContext, *entering: Value) -> Value:
        cond, body = (context.function(function, self.node, loop=True) for function in (self.cond, self.body))
        values: Sequence[Value] = entering
        while truth(cond(*values)[0]):
            values = body(*values)
        return values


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
