"""Branches, loops, calls and variables."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar

import numpy as np

from workbench.dialects.tflite.registry import HAS_STATE, READ_SHAPE, op
from workbench.families import control
from workbench.graph import Array, DType, FunctionRef
from workbench.graph.arrays import read_only
from workbench.graph.dtypes import VARIANT
from workbench.ops.base import Category, Expectation, Inferred, Op, RunContext, Value
from workbench.ops.fact import Dims, Fact, declared, fits, format_dims
from workbench.ops.roles import CallerOp, VariableOp
from workbench.ops.values import Variable


class _Calls(CallerOp):
    gives_several = True

    def setup(self) -> None:
        self.stateful = HAS_STATE in self.attrs


@op("IF")
class If(_Calls, control.If):
    attribute_settings: ClassVar = {"then_subgraph_index": "then_branch", "else_subgraph_index": "else_branch"}

    def choose(self, selector: Array) -> FunctionRef:
        return super().choose(selector.reshape(()))


@op("WHILE")
class While(_Calls, control.While):
    attribute_settings: ClassVar = {"cond_subgraph_index": "cond", "body_subgraph_index": "body"}

    def holds(self, condition: Array) -> bool:
        return bool(condition.item())


@op("CALL_ONCE", "STABLEHLO_COMPOSITE")
class Call(_Calls):
    """It is never inlined: a runtime must see that a set-up runs only once, and may have a kernel for a composite."""

    def expectations(self) -> list[Expectation]:
        return [Expectation(self.functions[0], self.input_dtypes, self.output_dtypes)]

    def infer(self, *arguments: Fact) -> Inferred:
        return self.results(self.functions[0], arguments)

    def run(self, context: RunContext, *arguments: Value) -> Value:
        return self.opened(context, self.functions[0])(*arguments)


@op("VAR_HANDLE")
class VarHandle(VariableOp):
    """The variable takes any type and shape that is assigned to it."""

    category = Category.STATE
    container: str
    shared_name: str

    def setup(self) -> None:
        self.stateful = True

    @property
    def key(self) -> Hashable:
        return "variable", self.container, self.shared_name

    @property
    def value_dtype(self) -> DType:
        return VARIANT

    @property
    def dims(self) -> Dims | None:
        return None

    def create(self) -> Variable:
        return Variable(self.shared_name, VARIANT)

    def infer(self) -> Inferred:
        return ()


@op("READ_VARIABLE")
class ReadVariable(Op):
    """Only the file can say what shape the value has. So that is its rule, and a run holds the value to it."""

    category = Category.STATE
    reads_variable = True
    skippable = True

    def setup(self) -> None:
        self.stateful = True
        self._dims = declared(self.attrs.get(READ_SHAPE))

    def infer(self, handle: Fact) -> Inferred:
        return self._dims

    def run(self, variable: Variable) -> Value:
        value = np.asarray(variable.read())
        if DType.of(value.dtype) != self.output_dtypes[0] or not fits(value.shape, self._dims):
            wanted = f"{self.output_dtypes[0]}{format_dims(self._dims)}"
            raise ValueError(f"it reads {wanted}, but {variable} holds {Fact.of(value)}")
        return value


@op("ASSIGN_VARIABLE")
class AssignVariable(Op):
    category = Category.STATE

    def setup(self) -> None:
        self.stateful = True

    def infer(self, handle: Fact, value: Fact) -> Inferred:
        return ()

    def run(self, variable: Variable, value: Value) -> Value:
        with variable.lock:
            variable.assign(read_only(np.array(value)))  # it may be the caller's feed
        return ()
