"""Works out which checkpoint entry a graph's saver would put where, by reading its nodes. Nothing is run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from workbench.errors import FileError
from workbench.graph import Function, FunctionRef, Graph, Node, split_tensor

VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})
_ASSIGN_OPS = frozenset({"Assign", "AssignVariableOp"})
_IMPORT_OPS = frozenset({"LookupTableImport", "LookupTableImportV2"})
_RESTORE_OPS = frozenset({"Restore", "RestoreSlice", "RestoreV2"})
CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_STEPS_PER_NODE = 50
_DEEPEST_CALL = 32


class StoredTensor(NamedTuple):
    """A checkpoint's tensor, or the part of it that `part` gives in the saver's notation, such as `"6 2 0,3:-"`."""

    key: str
    part: str = ""
    reshaped: bool = False


@dataclass
class RestorePlan:
    """What restoring does, by top-level node: an entry for each variable, and an op, keys and values for each table."""

    variables: dict[str, StoredTensor] = field(default_factory=dict)
    tables: dict[str, tuple[str, StoredTensor, StoredTensor]] = field(default_factory=dict)


class _Scope(NamedTuple):
    """The graph, or the body of a function with what its caller passed."""

    nodes: Mapping[str, Node]
    arguments: Mapping[str, _Origin | None]
    calls: frozenset[str] = frozenset()

    @property
    def is_top(self) -> bool:
        return not self.calls


class _Origin(NamedTuple):
    scope: _Scope
    node: Node
    output: int
    reshaped: bool = False


def plan_restore(graph: Graph, restore_op: str) -> RestorePlan:
    """What running `restore_op` would do; with no such node, what all the restore ops of the graph would."""
    everything = [*graph.nodes.values(), *(node for each in graph.functions.values() for node in each.nodes.values())]
    if not any(node.op in _RESTORE_OPS for node in everything):
        return RestorePlan()
    start, planner = split_tensor(restore_op)[0], _Planner(graph, _STEPS_PER_NODE * (len(everything) + 1000))
    return planner.plan(_ancestors(graph, start) if start in graph.nodes else graph.nodes.values())


def _ancestors(graph: Graph, start: str) -> list[Node]:
    seen, found = {start}, [graph.nodes[start]]
    for node in found:
        for source in node.sources():
            if source not in seen and source in graph.nodes:
                seen.add(source)
                found.append(graph.nodes[source])
    return found


class _Planner:
    def __init__(self, graph: Graph, steps: int) -> None:
        self._graph = graph
        self._steps_left = steps

    def plan(self, nodes: Iterable[Node]) -> RestorePlan:
        plan = RestorePlan()
        work = [(_Scope(self._graph.nodes, {}), nodes)]
        while work:
            scope, nodes = work.pop()
            for node in nodes:
                self._step()
                function = self._callee(node)
                if function and function.name not in scope.calls and len(scope.calls) < _DEEPEST_CALL:
                    origins = [self._origin(scope, tensor) for tensor in node.inputs]
                    arguments = dict(zip((arg.name for arg in function.signature.inputs), origins, strict=False))
                    work.append(
                        (_Scope(function.nodes, arguments, scope.calls | {function.name}), function.nodes.values())
                    )
                elif node.op in _ASSIGN_OPS or node.op in _IMPORT_OPS:
                    self._record(scope, node, plan)
        return plan

    def _step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise FileError("its saver has a cycle or far too many calls, so its variables cannot be restored")

    def _callee(self, node: Node) -> Function | None:
        called = node.attrs.get("f") if node.op in CALL_OPS else None
        return self._graph.context.functions.get(called.name if isinstance(called, FunctionRef) else node.op)

    def _record(self, scope: _Scope, node: Node, plan: RestorePlan) -> None:
        target = self._origin(scope, node.inputs[0]) if node.inputs else None
        entries = [entry for tensor in node.inputs[1:] if (entry := self._entry(scope, tensor))]
        if target is None or not target.scope.is_top:
            return
        if node.op in _IMPORT_OPS and len(entries) == 2:
            plan.tables[target.node.name] = (node.op, entries[0], entries[1])
        elif node.op in _ASSIGN_OPS and entries and target.node.op in VARIABLE_OPS:
            plan.variables.setdefault(target.node.name, entries[0])

    def _origin(self, scope: _Scope, tensor: str) -> _Origin | None:
        """The node that makes a tensor's values, looking through arguments and the nodes that only pass them on."""
        reshaped = False
        while True:
            self._step()
            if tensor in scope.arguments:
                passed = scope.arguments[tensor]
                return passed._replace(reshaped=True) if passed and reshaped else passed
            name, index = split_tensor(tensor)
            node = scope.nodes.get(name if scope.is_top else name.partition(":")[0])
            if node is None:
                return None
            if node.op not in ("Identity", "Reshape") or not node.inputs:
                return _Origin(scope, node, index, reshaped)
            tensor, reshaped = node.inputs[0], reshaped or node.op == "Reshape"

    def _entry(self, scope: _Scope, tensor: str) -> StoredTensor | None:
        origin = self._origin(scope, tensor)
        if origin is None or origin.node.op not in _RESTORE_OPS:
            return None
        texts = []
        for argument in origin.node.inputs[1:3]:
            constant = self._origin(origin.scope, argument)
            value = constant.node.attrs.get("value") if constant and constant.node.op == "Const" else None
            if not isinstance(value, np.ndarray) or value.dtype != object or origin.output >= value.size:
                return None
            texts.append(value.flat[origin.output].decode(errors="surrogateescape"))
        return StoredTensor(texts[0], "".join(texts[1:]), origin.reshaped) if texts else None
