"""One graph's run, as the tensors that it computed and what each was made from.

Calls and branches are followed inside, and loops through their first iteration. A tensor that is only handed on is
the one that it came from, and a quantized one is shown as the real numbers that it stands for.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any, TypeAlias

import networkx as nx
import numpy as np

from workbench.comparison.draws import Draws, is_draw
from workbench.comparison.measuring import is_array
from workbench.comparison.real_numbers import real, real_outputs, stored, type_of_end
from workbench.comparison.sketch import Sketch, sketch_of
from workbench.comparison.watching import SeenAll, is_later_iteration
from workbench.execution import CallStack, Task
from workbench.execution.program import describe
from workbench.graph import DType, Graph, TensorType
from workbench.graph.path import NodePath
from workbench.ops import Fact, Op, Role, Value
from workbench.ops.roles import BranchOp, LoopOp
from workbench.ops.values import DEAD, Variable
from workbench.runtime.trials import Rerunner

FlowArguments: TypeAlias = tuple[Graph, Sequence[str], Mapping[str, Any], Collection[str], Draws]

_NEAR = 8  # nodes


@dataclass(eq=False, slots=True)
class Computed:
    """One tensor of a run. It `varies` with the feeds' values, or else is a weight, a size, or made of those."""

    number: int
    name: str
    op_name: str
    op: Op
    port: int
    parents: tuple[Computed, ...]
    varies: bool
    type: str
    nbytes: int
    depth: int
    path: NodePath  # by which any run finds it
    node: str
    kind: TensorType
    is_in_loop: bool
    sketch: Sketch | None = None
    is_move: bool = False  # it has just the elements of its one source, in another shape or order
    is_random: bool = False
    repeats_a_draw: bool = False

    @property
    def sources(self) -> list[Computed]:
        """The parents that vary."""
        return [parent for parent in self.parents if parent.varies]


Match: TypeAlias = tuple[Computed, Computed]
"""A tensor of the first run, and its counterpart in the second."""


class Flow:
    """Runs a graph as written, once to record its `tensors`, and again whenever some of their values are wanted.

    `pinned` names the feeds that count as constants.
    """

    def __init__(
        self, graph: Graph, fetches: Sequence[str], feeds: Mapping[str, Any], pinned: Collection[str], draws: Draws
    ) -> None:
        self.graph = graph
        self._fetches, self._feeds, self._pinned, self._draws = fetches, feeds, pinned, draws
        self.runner = Rerunner(graph, fetches)
        self.tensors: list[Computed] = []
        self.inputs: dict[str, Computed] = {}
        self.outputs: list[Computed] = []
        self.results = real_outputs(graph, fetches, self._run(self._record, {}))
        self.structure: nx.DiGraph[Computed] = nx.DiGraph()
        self.structure.add_nodes_from(self.tensors)
        self.structure.add_edges_from((parent, tensor) for tensor in self.tensors for parent in tensor.parents)

    @property
    def arguments(self) -> FlowArguments:
        """What makes this flow again."""
        return self.graph, self._fetches, self._feeds, self._pinned, self._draws

    def _record(self, tensor: Computed, value: Value) -> None:
        tensor.sketch = sketch_of(value) if tensor.varies else None
        if (tensor.op.view or tensor.op.moves) and tensor.sketch and len(tensor.sources) == 1:
            before = tensor.sources[0].sketch
            tensor.is_move = before is not None and before.has_same_elements(tensor.sketch)
        self.tensors.append(tensor)

    def _run(self, see: Callable[[Computed, Value], None], replaced: Mapping[int, Value]) -> list[Value]:
        plan = self.runner.plan(self._feeds)
        nodes = dict(zip(self._feeds, plan.arguments, strict=True))
        fed_types = {node: type_of_end(self.graph, name) for name, node in nodes.items()}
        follower = _Follower({nodes[name] for name in self._pinned}, fed_types, self._draws, see, replaced)
        self._draws.begin_run()
        results = plan.run(list(self._feeds.values()), follower)
        if not self.outputs:
            known = follower.scopes[0].tensors
            self.inputs = {name: known["", f"{node}:0"] for name, node in nodes.items() if ("", f"{node}:0") in known}
            self.outputs = [known["", tensor] for tensor in plan.results]
        return results

    def replay(
        self,
        wanted: Iterable[Computed],
        see: Callable[[Computed, Value], None],
        replaced: Mapping[Computed, Value] | None = None,
    ) -> None:
        """Runs again as far as is needed to show each of these tensors with its value. Those `replaced` get others."""
        waiting = {tensor.number for tensor in wanted}

        def show(tensor: Computed, value: Value) -> None:
            if tensor.number in waiting:
                waiting.remove(tensor.number)
                see(self.tensors[tensor.number], value)
            if not waiting:
                raise SeenAll

        with suppress(SeenAll):
            self._run(show, {tensor.number: value for tensor, value in (replaced or {}).items()})

    def values(
        self, wanted: Iterable[Computed], replaced: Mapping[Computed, Value] | None = None
    ) -> dict[Computed, Value]:
        found: dict[Computed, Value] = {}
        self.replay(wanted, found.__setitem__, replaced)
        return found

    def before(self, tensor: Computed, ends: Callable[[Computed], bool], *, near: bool = False) -> list[Computed]:
        """A tensor and the varying ones that it is made from, nearest first. The walk stops at `ends`."""

        def onward(each: Computed) -> Iterable[Computed]:
            return () if each is not tensor and ends(each) else each.sources

        return self.walk(tensor, onward, near=near)

    def walk(
        self, start: Computed, onward: Callable[[Computed], Iterable[Computed]], *, near: bool = False
    ) -> list[Computed]:
        """All that is reached from a tensor, itself first. `near` takes only a few steps."""
        edges = nx.generic_bfs_edges(self.structure, start, lambda each: iter(onward(each)), _NEAR if near else None)
        return [start, *(reached for _, reached in edges)]


@dataclass
class _Scope:
    """The top level, or one call that is under way. A dead tensor stands for the predicate that made it so."""

    passed: Sequence[tuple[Value, Computed]] = ()
    tensors: dict[tuple[str, str], Computed] = field(default_factory=dict)  # by function and name
    returned: list[tuple[Value, Computed]] = field(default_factory=list)
    carried: defaultdict[tuple[str, ...], list[Computed]] = field(default_factory=lambda: defaultdict(list))
    last_predicate: Computed | None = None


def _function_of(call_stack: CallStack) -> str:
    return call_stack.functions[-1] if call_stack.functions else ""


def _same_object(value: Value, known: Iterable[tuple[Value, Computed]]) -> Computed | None:
    return next((tensor for other, tensor in known if other is value), None)


class _Follower:
    """The observer that makes a `Computed` of each new tensor, and shows it to `see` with its value."""

    def __init__(
        self,
        pinned: Collection[str],
        fed_types: Mapping[str, TensorType],
        draws: Draws,
        see: Callable[[Computed, Value], None],
        replaced: Mapping[int, Value],
    ) -> None:
        self.pinned = pinned
        self.fed_types = fed_types
        self.draws = draws
        self.see = see
        self.replaced = replaced  # by the tensor's number
        self.scopes = [_Scope()]
        self.count = 0

    def skip(self, task: Task, call_stack: CallStack) -> None:
        scope, function = self.scopes[-1], _function_of(call_stack)
        if scope.last_predicate is not None and not any(call_stack.iteration):
            for name in task.outputs:
                scope.tensors[function, name] = scope.last_predicate

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        if is_later_iteration(task, call_stack):
            return self._computed(task, inputs, call_stack, compute)[0]
        scope, function = self.scopes[-1], _function_of(call_stack)
        named = zip(inputs, task.inputs, strict=False)
        given = [(value, scope.tensors[function, name]) for value, name in named if (function, name) in scope.tensors]
        inner = _Scope(given) if task.role is Role.CALL else None
        if inner:
            self.scopes.append(inner)
        outputs, is_repeated = self._computed(task, inputs, call_stack, compute)
        if inner:
            self.scopes.pop()
        if task.role is Role.RETURN:
            scope.returned += given
        elif task.role is Role.NEXT:
            scope.carried[call_stack.frame] += [tensor for _, tensor in given]
        elif task.role is Role.SWITCH:
            scope.last_predicate = given[-1][1]
        is_random, outputs = is_draw(task.op, inputs, outputs), list(outputs)
        for port, (name, value) in enumerate(zip(task.outputs, outputs, strict=False)):
            known, parents = self._lineage(task, call_stack, value, given, inner)
            if known is None:
                kind = self._type(task, call_stack, port, _contents(value), given)
                known = self._new(task, call_stack, port, value, parents, kind)
                known.is_random, known.repeats_a_draw = is_random, is_repeated
                known.varies |= is_random
                self.see(known, real(_contents(value), kind))
                if known.number in self.replaced:
                    outputs[port] = np.array(stored(self.replaced[known.number], kind))
            scope.tensors[function, name] = known
        return outputs

    def _computed(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> tuple[Sequence[Value], bool]:
        outputs = compute()
        return (
            self.draws.shared(task, call_stack, inputs, outputs)
            if is_draw(task.op, inputs, outputs)
            else (outputs, False)
        )

    def _lineage(
        self,
        task: Task,
        call_stack: CallStack,
        value: Value,
        given: Sequence[tuple[Value, Computed]],
        inner: _Scope | None,
    ) -> tuple[Computed | None, list[Computed]]:
        """The known tensor that a result is, or else the parents of a new one."""
        scope, parents = self.scopes[-1], [tensor for _, tensor in given]
        if value is DEAD:
            return scope.last_predicate, []
        if task.role is Role.ARGUMENT:
            return _same_object(value, scope.passed), [tensor for _, tensor in scope.passed]
        if task.role is Role.EXIT:
            return None, [*scope.carried[call_stack.frame], *parents]
        if task.role is Role.MERGE and len(parents) > 1:
            return None, parents
        if inner is None:
            return _same_object(value, given), [] if task.op.reads_shapes else parents
        result = _same_object(value, inner.returned)
        if isinstance(task.op, LoopOp) or result is None:
            return _same_object(value, given), [*(tensor for _, tensor in inner.returned), *parents]
        if isinstance(task.op, BranchOp):
            return None, [result, parents[0]]
        return result, []

    def _type(
        self, task: Task, call_stack: CallStack, port: int, value: Value, given: Sequence[tuple[Value, Computed]]
    ) -> TensorType:
        """A scale that varies with the feeds is no part of a type."""
        if not is_array(value):
            return TensorType(None)
        op = task.op
        dtype = DType.of(value.dtype)
        if not dtype.is_integer:
            return TensorType(dtype)
        if task.is_source and not call_stack.callers and task.node.name in self.fed_types:
            return TensorType(dtype, self.fed_types[task.node.name].quantization)
        quantization = op.type_of_output(port).quantization
        may_have_codes = op.gives_codes or any(tensor.kind.quantization for _, tensor in given)
        if quantization is None and may_have_codes and not port and op.role is None and len(given) == len(task.inputs):
            quantization = op.result_quantization(*starmap(_fact, given))
        return TensorType(dtype, quantization)

    def _new(
        self, task: Task, call_stack: CallStack, port: int, value: Value, parents: Sequence[Computed], kind: TensorType
    ) -> Computed:
        tensor = task.outputs[port]
        name = str(call_stack.path(task.op.context.value_names.get(tensor, tensor)))
        is_feed = task.is_source and not call_stack.callers and task.node.name not in self.pinned
        depths = [parent.depth + 1 for parent in parents if parent.varies]
        value = _contents(value)
        self.count += 1
        return Computed(
            number=self.count - 1,
            name=name,
            op_name=task.node.op,
            op=task.op,
            port=port,
            parents=tuple(parents),
            varies=is_feed or bool(depths),
            type=describe(value),
            nbytes=getattr(value, "nbytes", 0),
            depth=max(depths, default=0),
            path=call_stack.path(tensor),
            node=str(call_stack.path(task.node.name)),
            kind=kind,
            is_in_loop=len(call_stack.iteration) > (task.role is Role.EXIT),
        )


def _fact(value: Value, tensor: Computed) -> Fact:
    """What holds of a tensor in every run on feeds of these shapes."""
    known = np.asarray(value) if is_array(value) and not tensor.varies else None
    return Fact(tensor.kind.dtype, getattr(value, "shape", None), quantization=tensor.kind.quantization, known=known)


def _contents(value: Value) -> Value:
    return value.value if isinstance(value, Variable) else value
