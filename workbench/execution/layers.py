"""Several nodes that the compiled executor runs as one kernel. An observed run still goes node by node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from workbench.execution.program import FusedLayer, Program, Task
from workbench.graph import node_name
from workbench.ops import Fact, Kernel, Op


class _LayerOp(Op):
    """What the executor asks of an op, for a whole layer."""

    allocates = True

    def __init__(self, layer: FusedLayer, last: Op) -> None:
        self.layer = layer
        self.effort = layer.effort
        self.signature = last.signature
        self.context = last.context
        self.output_dtypes = last.output_dtypes
        self.stateful = False

    def works_by_rows(self, rank: int, inputs: Sequence[Fact]) -> bool:
        return True

    def overwriting(self, *inputs: Any, **_: Any) -> Kernel | None:
        return self.layer.kernel if self.layer.takes_out else None


def task_for(layer: FusedLayer, program: Program) -> Task | None:
    """One task in place of those of the layer's nodes; None if any of those does more than compute."""
    tasks = [program.tasks[name] for name in layer.nodes]
    if any(task.role or task.custom or task.readers or task.facts is None for task in tasks):
        return None
    read = {*layer.nodes, *map(node_name, layer.inputs)}
    waited_for = {source for task in tasks for source in task.node.sources() if source not in read}
    last = tasks[-1]
    node = last.node._replace(inputs=tuple(layer.inputs), control_inputs=tuple(sorted(waited_for)))
    task = Task(node, _LayerOp(layer, last.op))
    task.kernel = layer.kernel
    task.facts = [program.facts[tensor] for tensor in layer.inputs]
    return task
