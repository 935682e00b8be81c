"""Base classes for the ops that are more than a kernel. Each says what the middle may ask of an op with its role.

One bound op serves all the nodes that have equal attributes, so a method that gives a changed node takes that node.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.graph import Array, DType, FunctionRef, Node, Shape, Size
from workbench.graph.mapped import check_file_behind
from workbench.ops.base import Expectation, Inferred, Op, Role, RunContext, Sharing, Value
from workbench.ops.fact import Dims, Fact, declared
from workbench.ops.loops import loop_variables
from workbench.ops.rules import call, either_fact
from workbench.ops.values import DEAD, Variable


class ConstantOp(Op):
    """Gives an array that the graph holds. `run` returns it, at no cost."""

    role = Role.CONSTANT

    def infer(self) -> Inferred:
        return Fact.of(self.run())


def constant_value(op: Op) -> Array | None:
    """The array of a constant; None for any other op."""
    value: Array | None = op.run() if isinstance(op, ConstantOp) else None
    check_file_behind(value)
    return value


class InputOp(Op):
    """Stands for a value that the caller gives. With the role DEFAULT, its one input serves when it is not fed."""

    role = Role.INPUT

    @property
    def declared_shape(self) -> Shape:
        raise NotImplementedError

    def with_shape(self, node: Node, shape: Shape) -> Node:
        """The node, declaring another shape."""
        raise NotImplementedError

    @property
    def dims(self) -> Dims | None:
        """The shape that a feed must have."""
        return declared(self.declared_shape)

    def infer(self, *default: Fact) -> Inferred:
        return self.dims


class VariableOp(Op):
    """Gives one of the session's variables."""

    needs_context = True
    skippable = True

    @property
    def key(self) -> Hashable:
        """Nodes with the same key share one variable."""
        raise NotImplementedError

    @property
    def value_dtype(self) -> DType:
        raise NotImplementedError

    @property
    def dims(self) -> Dims | None:
        """The declared shape of its value."""
        raise NotImplementedError

    def create(self) -> Variable:
        """The variable, as yet without a value."""
        raise NotImplementedError

    def run(self, context: RunContext) -> Value:
        if self.owns_state and context.in_function:
            return context.own_state(self.node, self.create)
        return context.resource(self.key, self.create)


class HandleOp(VariableOp):
    """Gives a variable as a handle, through which every read is taken to have the declared shape."""

    def without_shape(self) -> Node:
        """The node with no claim about the variable's shape."""
        raise NotImplementedError


class ReshapeOp(Op):
    """Gives its first input the shape that its second input asks for."""

    def target_for(self, x: Fact, shape: Fact, dims: Dims) -> list[int] | None:
        """A constant in place of `shape` that gives the result its `dims` wherever that did; or None."""
        raise NotImplementedError


class CallerOp(Op):
    """Runs library functions. It passes them its inputs from the position `first_argument` on."""

    role = Role.CALL
    needs_context = True
    first_argument = 0

    def label_of(self, function: FunctionRef) -> str:
        """The word that tells one of its functions from the others."""
        return function.name

    def path_label(self, function: FunctionRef) -> str:
        """What follows the node's name in a `NodePath`, as in `while/body/node`; nothing if it has one function."""
        return self.label_of(function) if len(set(self.functions)) > 1 else ""

    def opened(self, context: RunContext, function: FunctionRef, **how: Any) -> Callable[..., Sequence[Value]]:
        """One of its functions, ready to be called in a run."""
        return context.function(function, self.node, self.path_label(function), **how)

    def passed(self, node: Node) -> Sequence[str | None]:
        """The input that each argument of its functions comes from; None for one that the op makes up."""
        return node.inputs[self.first_argument :]

    def results(self, function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact]:
        """What one of its functions returns for such arguments."""
        results = call(function, arguments)
        return self.unknown_outputs() if results is None else results


class CallOp(CallerOp):
    """Calls one function."""

    @property
    def callee(self) -> FunctionRef:
        raise NotImplementedError

    @property
    def sharing(self) -> Sharing:
        return Sharing.ALWAYS

    def expectations(self) -> list[Expectation]:
        return [Expectation(self.callee, self.input_dtypes, self.output_dtypes)]

    def infer(self, *arguments: Fact) -> Inferred:
        results = self.results(self.callee, arguments)
        return results[0] if self.signature.has_one_output else results

    def run(self, context: RunContext, *arguments: Value) -> Value:
        results = self.opened(context, self.callee, sharing=self.sharing)(*arguments)
        return results[0] if self.signature.has_one_output else results


class BranchOp(CallerOp):
    """Calls one of several functions. Its first input chooses which."""

    first_argument = 1

    @property
    def choices(self) -> Sequence[FunctionRef]:
        raise NotImplementedError

    def choose(self, selector: Array) -> FunctionRef:
        raise NotImplementedError

    def expectations(self) -> list[Expectation]:
        return [Expectation(branch, self.input_dtypes[1:], self.output_dtypes) for branch in self.choices]

    def infer(self, selector: Fact, *arguments: Fact) -> Inferred:
        possible = self.choices if selector.value is None else (self.choose(selector.value),)
        outcomes = [self.results(branch, arguments) for branch in possible]
        return [reduce(either_fact, facts) for facts in zip(*outcomes, strict=True)]

    def run(self, context: RunContext, selector: Array, *arguments: Value) -> Value:
        return self.opened(context, self.choose(selector))(*arguments)


class LoopOp(CallerOp):
    """Calls a function again and again, each time with what it returned the time before."""

    @property
    def repeated(self) -> FunctionRef:
        """The loop's body."""
        raise NotImplementedError

    @property
    def condition(self) -> tuple[FunctionRef, int] | None:
        """The function, and the position of its result, that says whether to go on. It may be the body."""
        return None

    def starts(self, *inputs: Fact) -> bool:
        """Whether a loop whose body gives the condition is sure to get as far as that."""
        return False

    def most_trips(self, *inputs: Fact) -> Size | None:
        """The iterations after which it ends even if its condition holds; None if there is no such limit."""
        return None

    def carried_by(self, argument: int) -> int | None:
        """The result of the body that is this argument in the next iteration; None if no result is."""
        return argument

    def carried(self, entering: Sequence[Fact]) -> list[Fact]:
        """What holds of the loop's variables in every iteration."""
        variables = loop_variables(entering)
        widened = [True]
        while any(widened):
            results = self.results(self.repeated, [variable.fact for variable in variables])
            widened = [variable.widen(result) for variable, result in zip(variables, results, strict=True)]
        return [variable.fact for variable in variables]


class SwitchOp(Op):
    """Hands its first input to the one output that its second input picks. The other outputs are dead."""

    role = Role.SWITCH

    def port(self, predicate: Array) -> int:
        """The output that is live."""
        raise NotImplementedError

    def infer(self, data: Fact, predicate: Fact) -> Inferred:
        predicate.with_rank(0)
        return [data] * len(self.output_dtypes)

    def run(self, data: Value, predicate: Array) -> Value:
        live = self.port(predicate)
        return [data if port == live else DEAD for port in range(len(self.output_dtypes))]


class MergeOp(Op):
    """Gives the first of its inputs that is live, and that input's position."""

    role = Role.MERGE

    def with_inputs(self, node: Node, inputs: Sequence[str]) -> Node:
        """The node, taking these inputs."""
        raise NotImplementedError

    def setup(self) -> None:
        if not self.node.inputs:
            raise ValueError("it has no inputs")

    def infer(self, *inputs: Fact) -> Inferred:
        return [reduce(either_fact, inputs), ()]

    def run(self, *inputs: Value) -> Value:
        index = next(index for index, value in enumerate(inputs) if value is not DEAD)
        return inputs[index], np.int32(index)


class EnterOp(Op):
    """Carries its input into a loop."""

    role = Role.ENTER

    @property
    def loop(self) -> str:
        """The loop's name."""
        raise NotImplementedError

    @property
    def every_iteration(self) -> bool:
        """Whether every iteration sees the value, and not just the first."""
        raise NotImplementedError

    @property
    def iterations_at_once(self) -> int:
        """How many iterations may be under way."""
        raise NotImplementedError

    def into_loop(self, node: Node, loop: str) -> Node:
        """The node, entering a loop of another name."""
        raise NotImplementedError

    def infer(self, x: Fact) -> Inferred:
        return x

    def run(self, x: Value) -> Value:
        return x
