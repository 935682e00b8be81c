"""Control flow in the dataflow style: branches and loops made of Switch, Merge and frames."""

from __future__ import annotations

from functools import reduce

import numpy as np

from workbench.graph import Array
from workbench.ops.base import Inferred, Op, Role, Value
from workbench.ops.fact import Fact
from workbench.ops.registry import op
from workbench.ops.rules import either_fact
from workbench.ops.values import DEAD


@op("Switch", "RefSwitch")
class Switch(Op):
    role = Role.SWITCH
    host_memory = ("pred",)

    def infer(self, data: Fact, pred: Fact) -> Inferred:
        pred.with_rank(0)
        return [data] * len(self.output_dtypes)

    def port(self, pred: Array) -> int:
        """The output that is live."""
        if pred.shape:
            raise ValueError(f"its predicate must be a scalar, but has the shape {list(pred.shape)}")
        return 1 if pred else 0

    def run(self, data: Value, pred: Array) -> Value:
        live = self.port(pred)
        return [data if port == live else DEAD for port in range(len(self.output_dtypes))]


@op("_SwitchN")
class SwitchN(Switch):
    host_memory = ("output_index",)
    num_outs: int

    def port(self, pred: Array) -> int:
        index = int(pred.item())
        return index if 0 <= index < self.num_outs else self.num_outs - 1


@op("Merge", "RefMerge")
class Merge(Op):
    role = Role.MERGE
    host_memory = ("value_index",)

    def setup(self) -> None:
        if not self.node.inputs:
            raise ValueError("it has no inputs")

    def infer(self, *inputs: Fact) -> Inferred:
        return [reduce(either_fact, inputs), ()]

    def run(self, *inputs: Value) -> Value:
        index = next(index for index, value in enumerate(inputs) if value is not DEAD)
        return inputs[index], np.int32(index)


class _Passes(Op):
    def infer(self, x: Fact) -> Inferred:
        return x

    def run(self, x: Value) -> Value:
        return x


@op("Enter", "RefEnter")
class Enter(_Passes):
    role = Role.ENTER
    frame_name: str
    parallel_iterations: int


@op("Exit", "RefExit")
class Exit(_Passes):
    role = Role.EXIT


@op("NextIteration", "RefNextIteration")
class NextIteration(_Passes):
    role = Role.NEXT


@op("LoopCond")
class LoopCond(_Passes):
    role = Role.CONDITION
    host_memory = ("input", "output")

    def infer(self, x: Fact) -> Inferred:
        return x if x.rank == 0 else x.with_rank(0)


@op("ControlTrigger")
class ControlTrigger(Op):
    role = Role.TRIGGER

    def infer(self) -> Inferred:
        return ()

    def run(self) -> Value:
        return ()
