"""One graph to draw, with what is known about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from workbench.analysis import Shapes, infer_shapes
from workbench.analysis.calls.sites import CallSite
from workbench.analysis.costs.weights import StoredWeight
from workbench.analysis.ends import ranked_ends
from workbench.construct.body import function_body, functions_in_use
from workbench.graph import Array, FunctionRef, Graph, Node, node_name
from workbench.graph.bulk import bulk_work
from workbench.graph.path import TOP, NodePath
from workbench.ops import Binder, Fact, Op, Role, dialect_of
from workbench.ops.roles import BranchOp, CallerOp, LoopOp, constant_value
from workbench.passes.layers import find_layers
from workbench.views.model.outline import Outline
from workbench.views.model.overlay import Overlay


class Caller(NamedTuple):
    """The node through which a function's body was entered."""

    diagram: Diagram
    node: int


class Callee(NamedTuple):
    """A library function that a node calls, labelled with the attribute that names it."""

    label: str
    function: FunctionRef


class InputName(NamedTuple):
    """What an op calls one of its inputs. One of a list of inputs has its position after the name."""

    text: str
    is_in_list: bool


class EndName(NamedTuple):
    """The name by which a node is an input or an output of the model."""

    side: Literal["input", "output"]
    name: str


class Diagram:
    """One graph to draw, with its shapes and its outline: the model, a function's body, or a stage of either.

    `key` tells it from the other diagrams of an explorer, and its methods take nodes by their numbers in the outline.
    `path` has the calls that lead to it. `overlay` is for a diagram that shows several versions of
    a graph in one.
    """

    def __init__(
        self,
        key: str,
        title: str,
        shapes: Shapes,
        *,
        is_model: bool = False,
        caller: Caller | None = None,
        path: NodePath = TOP,
        overlay: Overlay | None = None,
    ) -> None:
        self.key = key
        self.title = title
        self.shapes = shapes
        self.graph = shapes.graph
        self.is_model = is_model
        self.caller = caller
        self.path = path
        self.facts: Mapping[str, Fact] = shapes.facts
        self.nodes: Mapping[str, Node] = self.graph.nodes
        self.overlay = overlay
        self.is_overlay = overlay is not None
        self._ops = Binder.of(self.graph).ops(self.graph)
        self._input_names: dict[Op, dict[int, InputName]] = {}

    @cached_property
    def outline(self) -> Outline:
        with bulk_work():
            if self.overlay is not None:
                return self.overlay.wiring.derived(Outline)
            return self.graph.derived(_with_layers)

    @cached_property
    def end_names(self) -> dict[str, EndName]:
        """By node: the model's likely outputs, and those of its inputs that go by another name than their node's."""
        if not self.is_model:
            return {}
        ends = ranked_ends(self.overlay.original if self.overlay else self.graph)
        found = {}
        for name, tensor in ends.inputs.items():
            if name != node_name(tensor):
                found[node_name(tensor)] = EndName("input", name)
        for name in ends.likely:
            found[node_name(ends.outputs[name])] = EndName("output", name)
        return found

    @cached_property
    def contradictions(self) -> dict[int, str]:
        """The message for each node at which shapes contradict each other."""
        if self._is_excused:
            return {}
        return {self.outline.index[error.node]: str(error) for error in self.shapes.errors}

    @cached_property
    def conditional_faults(self) -> dict[int, str]:
        """The message for each node that fails only in a branch which may not be taken."""
        index = self.outline.index
        found = {index[error.node]: str(error) for error in self.shapes.conditional_errors}
        if self._is_excused:
            found |= {index[error.node]: f"Only if this branch is taken: {error}" for error in self.shapes.errors}
        return {node: text for node, text in found.items() if node not in self.contradictions}

    @property
    def _is_excused(self) -> bool:
        """Whether it is a body whose faults do not stop its caller in every run."""
        return self.caller is not None and self.caller.node not in self.caller.diagram.contradictions

    @cached_property
    def dequantizes(self) -> bool:
        """Whether any of its nodes does."""
        return any(op.dequantizes for op in self._ops.values())

    def node(self, number: int) -> Node:
        return self.nodes[self.outline.nodes[number].name]

    def op(self, number: int) -> Op:
        return self._ops[self.outline.nodes[number].name]

    def outputs(self, number: int) -> dict[str, Fact]:
        """What is known of each of a node's outputs, by tensor."""
        name = self.node(number).name
        found: dict[str, Fact] = {}
        while (tensor := f"{name}:{len(found)}") in self.facts:
            found[tensor] = self.facts[tensor]
        return found

    def stored_value(self, number: int) -> Array | None:
        """The value of a constant, or the restored value of a variable, also where a call passes it in."""
        if self.caller is not None and self.op(number).role is Role.ARGUMENT:
            weight = self._passed_weights.get(self.node(number).name)
            return None if weight is None else self.caller.diagram.stored_value(weight)
        value = constant_value(self.op(number))
        if value is None:
            value = self.graph.context.variables.get(self.node(number).name)
        return value if isinstance(value, np.ndarray) else None

    @cached_property
    def _passed_weights(self) -> dict[str, int]:
        """For the arguments of a body, the caller's node that holds the value. A loop may change all but a variable."""
        assert self.caller is not None
        outer, number = self.caller
        op = outer.op(number)
        if not isinstance(op, CallerOp):
            return {}
        arguments = [name for name, inner in self._ops.items() if inner.role is Role.ARGUMENT]
        found = {}
        for name, tensor in zip(arguments, op.passed(outer.node(number)), strict=False):
            source = outer.outline.index.get(node_name(tensor)) if tensor else None
            may_change = isinstance(op, LoopOp) and self._ops[name].output_dtypes != ["resource"]
            if source is not None and not may_change:
                found[name] = outer.outline.origin(source) if outer.outline.is_weight[source] else source
        return found

    def function_title(self, name: str) -> str:
        return dialect_of(self.graph.context).function_title(name)

    def path_of(self, tensor: str) -> str:
        """The name by which the model knows one of this diagram's tensors."""
        return str(self.path.at(self.graph.context.value_names.get(tensor, tensor)))

    def weight_bytes(self, numbers: Iterable[int]) -> int:
        """The bytes of the model's parameters that these nodes hold or compute with, in their calls too."""
        weights = {weight for number in numbers for weight in self._weights.get(self.node(number).name, ())}
        return sum(weight.bytes for weight in weights)

    @cached_property
    def _weights(self) -> dict[str, set[StoredWeight]]:
        """By node. Only the outermost diagram knows what the arguments of this one are."""
        trail = self.trail()
        diagrams = [*(caller.diagram for caller in trail), self]
        site: CallSite | None = diagrams[0].shapes.execution_order.top
        for caller, inner in zip(trail, diagrams[1:], strict=True):
            body = inner.overlay.original if inner.overlay else inner.graph
            site = site and site.callee(caller.diagram.node(caller.node).name, body)
        found: dict[str, set[StoredWeight]] = {}
        for use in diagrams[0].shapes.weight_uses if site else ():
            names = [use.instance.site.seen_from(site, use.instance.node.name)]
            if use.holder is not None:
                names.append(use.holder.site.seen_from(site, node_name(use.holder.tensor)))
            for name in filter(None, names):
                found.setdefault(name, set()).add(use.weight)
        return found

    def input_names(self, number: int) -> dict[int, InputName]:
        """What the op calls its inputs, by position, as far as it says."""
        op = self.op(number)
        if op not in self._input_names:
            self._input_names[op] = dict(enumerate(_input_names(op)))
        return self._input_names[op]

    def callees(self, number: int) -> list[Callee]:
        """The library functions that a node calls."""
        library = self.graph.context.functions
        if not library:
            return []
        op = self.op(number)
        if self.node(number).op in library:
            return [Callee("calls", function) for function in op.functions]
        return [Callee(label, function) for label, function in op.function_attrs if function.name in library]

    def is_never_taken(self, number: int, function: FunctionRef) -> bool:
        """Whether a function is a branch that constants or pinned inputs rule out."""
        followed = self.shapes.inside(self.node(number).name)
        return isinstance(self.op(number), BranchOp) and bool(followed) and function.name not in followed

    def nodes_in_calls(self, numbers: Iterable[int]) -> int:
        """How many nodes the functions have that these nodes call, directly or not."""
        callers = [self.node(number) for number in numbers if self.callees(number)] if self.graph.functions else []
        if not callers:
            return 0
        return sum(len(function.nodes) for function in functions_in_use(self.graph.with_nodes(callers)).values())

    def callee_path(self, number: int, function: FunctionRef) -> NodePath:
        """The path of the body of a function that a node calls."""
        op = self.op(number)
        return self.path.at(self.node(number).name).into(op.path_label(function) if isinstance(op, CallerOp) else "")

    def node_path(self, number: int) -> str:
        """A node's full name."""
        name = self.outline.nodes[number].name
        return str(self.path.at(name)) if self.path.calls else name

    def callee_shapes(self, number: int, function: FunctionRef) -> Shapes:
        """The shapes in the body of a function that a node calls: for this very call, if the refiner went in."""
        shapes = self.shapes.inside(self.node(number).name).get(function.name)
        if shapes is not None:
            return shapes
        return infer_shapes(function_body(self.graph.context, function).graph)

    def trail(self) -> list[Caller]:
        """The calls that lead here, outermost first."""
        calls = []
        diagram = self
        while diagram.caller:
            calls.append(diagram.caller)
            diagram = diagram.caller.diagram
        return calls[::-1]


def _input_names(op: Op) -> Iterator[InputName]:
    for arg in op.signature.inputs:
        if arg.is_list:
            for position in range(len(arg.dtypes(op.attrs))):
                yield InputName(f"{arg.name} {position}", is_in_list=True)
        else:
            yield InputName(arg.name, is_in_list=False)


def _with_layers(graph: Graph) -> Outline:
    is_sound = not graph.context.problems
    return Outline(graph, [(layer.kind, layer.nodes) for layer in find_layers(graph)] if is_sound else ())
