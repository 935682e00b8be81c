"""Control flow in the dataflow style: branches and loops made of Switch, Merge and frames."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, Node
from workbench.ops.base import Inferred, Op, Role, Value
from workbench.ops.fact import Fact
from workbench.ops.roles import EnterOp, MergeOp, SwitchOp


@op("Switch", "RefSwitch")
class Switch(SwitchOp):
    host_memory = ("pred",)

    def port(self, predicate: Array) -> int:
        if predicate.shape:
            raise ValueError(f"its predicate must be a scalar, but has the shape {list(predicate.shape)}")
        return 1 if predicate else 0


@op("_SwitchN")
class SwitchN(SwitchOp):
    host_memory = ("output_index",)
    num_outs: int

    def port(self, predicate: Array) -> int:
        index = int(predicate.item())
        return index if 0 <= index < self.num_outs else self.num_outs - 1


@op("Merge", "RefMerge")
class Merge(MergeOp):
    host_memory = ("value_index",)

    def with_inputs(self, node: Node, inputs: Sequence[str]) -> Node:
        return node._replace(inputs=tuple(inputs), attrs={**node.attrs, "N": len(inputs)})


class _Passes(Op):
    """An op that hands its input on. Its role tells the executors what else it means."""

    def infer(self, x: Fact) -> Inferred:
        return x

    def run(self, x: Value) -> Value:
        return x


@op("Enter", "RefEnter")
class Enter(EnterOp):
    frame_name: str
    is_constant: bool
    parallel_iterations: int

    @property
    def loop(self) -> str:
        return self.frame_name

    @property
    def every_iteration(self) -> bool:
        return self.is_constant

    @property
    def iterations_at_once(self) -> int:
        return self.parallel_iterations

    def into_loop(self, node: Node, loop: str) -> Node:
        return node._replace(attrs={**node.attrs, "frame_name": loop})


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
