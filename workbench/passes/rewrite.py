"""The record of a rewrite: the steps that lead from one graph to another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis import Explanation, Shapes, evaluate_constant
from workbench.analysis.shapes.inference import InputShapes, refine
from workbench.construct.body import function_body
from workbench.construct.paths import find_inlined, find_inside, misspelt
from workbench.display import Displayable
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.graph import Array, Context, FunctionRef, Graph, Node, node_name
from workbench.graph.arrays import format_bytes, stored_bytes
from workbench.ops import Binder, Role
from workbench.table import Table


def constant_bytes(nodes: Iterable[Node]) -> int:
    """The memory that the tensors in these nodes' attributes take."""
    values = (value for node in nodes for value in node.attrs.values())
    return sum(stored_bytes(value) for value in values if isinstance(value, np.ndarray))


def all_constant_bytes(graph: Graph) -> int:
    """As `constant_bytes`, for a graph with its functions."""
    parts = [graph.nodes, *(function.nodes for function in graph.functions.values())]
    return sum(constant_bytes(nodes.values()) for nodes in parts)


def node_count(graph: Graph) -> str:
    """Inlining moves nodes out of the library, so those count too, or it would look like growth."""
    inside = sum(len(function.nodes) for function in graph.functions.values())
    return f"{len(graph.nodes):,}" + (f" (+{inside:,} in functions)" if inside else "")


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """One change to a graph, and why it was made. It holds the difference, never a copy of the graph.

    A node that was changed is in both `removed` and `added`. `subgraph` names the nodes that the rule looked at, and
    `value` is what a fold collapsed them to. Whatever took a tensor in `rewired` now takes the one that it maps to;
    whatever waited for a node in `rewaited` now waits for those that it maps to. If the step was taken inside a library
    function, `function` names that, and the nodes are those of its body.
    """

    rule: str
    reason: str
    subgraph: tuple[str, ...] = ()
    removed: tuple[Node, ...] = ()
    added: tuple[Node, ...] = ()
    rewired: Mapping[str, str] = field(default_factory=dict)
    rewaited: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    value: Array | None = None
    function: str = ""

    @property
    def nodes_saved(self) -> int:
        """How many nodes fewer the graph has after this step."""
        return len(self.removed) - len(self.added)

    @property
    def bytes_saved(self) -> int:
        """How many bytes of constants fewer the graph has after this step; negative if it grew."""
        return constant_bytes(self.removed) - constant_bytes(self.added)

    def __repr__(self) -> str:
        return f"<Step {self.title}: {self.reason}>"

    @property
    def title(self) -> str:
        """The rule, and the function if there is one."""
        return f"{self.rule} in {self.function}" if self.function else self.rule


class Wiring:
    """Redirected edges. A node takes them on when it is looked at, so a redirect costs the same for any fan-out."""

    def __init__(self) -> None:
        self.tensors: dict[str, str] = {}
        self.controls: dict[str, tuple[str, ...]] = {}

    def applied(self, node: Node) -> Node:
        inputs, waits = node.inputs, node.control_inputs
        while not self.tensors.keys().isdisjoint(inputs):
            inputs = tuple([self.tensors.get(tensor, tensor) for tensor in inputs])
        while waits and not self.controls.keys().isdisjoint(waits):
            waits = tuple([new for name in waits for new in self.controls.get(name, (name,))])
        if inputs is node.inputs and waits is node.control_inputs:
            return node
        return node._replace(inputs=inputs, control_inputs=waits)


def without_repeated_waits(node: Node) -> Node:
    waits = node.control_inputs
    if len(waits) < 2 or len(set(waits)) == len(waits):
        return node
    return node._replace(control_inputs=tuple(dict.fromkeys(waits)))


def _replayed(graph: Graph, steps: Iterable[Step]) -> list[Node]:
    """A graph's nodes after these steps."""
    nodes, wiring = dict(graph.nodes), Wiring()
    for step in steps:
        replaced = {node.name for node in step.added}
        for node in step.removed:
            if node.name not in replaced:
                del nodes[node.name]
        nodes.update((node.name, node) for node in step.added)
        wiring.tensors.update(step.rewired)
        wiring.controls.update(step.rewaited)
    return [without_repeated_waits(wiring.applied(node)) for node in nodes.values()]


class RewriteCall(NamedTuple):
    """The call that made a rewrite. `options` has its other keyword arguments, unless they were left as they are."""

    only_folds: bool
    outputs: Sequence[str] | None
    input_shapes: InputShapes
    input_values: Mapping[str, Any]
    options: Mapping[str, Any]


class Rewrite(Displayable):
    """What `fold_constants` or `optimize` made of `original`: the new `graph`, and the `steps` that lead to it."""

    def __init__(
        self,
        original: Graph,
        request: RewriteCall,
        graph: Graph,
        steps: Sequence[Step],
        stayed: Mapping[str, str],
        library: Context,
        remarks: Mapping[str, str],
    ) -> None:
        self.original = original
        self.request = request
        self.graph = graph
        self.steps = tuple(steps)
        self._stayed = stayed
        self._remarks = remarks
        self._library = library  # as it was before any step inside a function

    def graph_at(self, step: int) -> Graph:
        """The graph after this many steps."""
        if not 0 <= step <= len(self.steps):
            raise ArgumentError(f"There is no step {step}: give a number from 0 to {len(self.steps)}.")
        if step in (0, len(self.steps)):
            return self.graph if step else self.original
        by_function: dict[str, list[Step]] = {}
        for taken in self.steps[:step]:
            by_function.setdefault(taken.function, []).append(taken)
        nodes = _replayed(self.original, by_function.pop("", ()))
        functions = {**self.graph.functions, **self.original.functions, **self._library.functions}
        for name, steps in by_function.items():
            body = function_body(self._library, FunctionRef(name))
            functions[name] = body.with_graph(body.graph.with_nodes(_replayed(body.graph, steps))).as_function(
                functions[name]
            )
        return self.graph.with_nodes(nodes, functions=functions)

    def table(self) -> Table:
        """A row for each step, with what it saved and why it was taken."""
        rows = [
            (number, step.rule, step.function, step.nodes_saved, step.bytes_saved, step.reason)
            for number, step in enumerate(self.steps, 1)
        ]
        return Table(["step", "rule", "function", "nodes_saved", "bytes_saved", "reason"], rows)

    @cached_property
    def _shapes(self) -> Shapes:
        return refine(self.graph)

    def why(self, node: str) -> Explanation:
        """What became of a node, or why it stayed. It may have lain inside a call, or still do so."""
        function, name = self._locate(node)
        if function:
            return self._why_inside(function, name)
        kept = self.graph.nodes.get(name)
        if kept is None or Binder.of(self.graph)(kept).role is Role.CONSTANT:
            outcome = "went" if kept is None else "became a constant"
            return self._last_step("", name, outcome) or Explanation([f"{name} was a constant from the start."], [name])
        if name in self._stayed:
            return Explanation([f"{name} is a constant, but stayed: {self._stayed[name]}."], [name])
        if not Binder.of(self.graph)(kept).output_dtypes:
            return Explanation([f"{name} stayed: a {kept.op} node gives no value that is known here."], [name])
        why = evaluate_constant(self.graph, f"{name}:0", shapes=self._shapes).why
        lines = [self._remarks[name]] if name in self._remarks else []
        lines += why.text.splitlines()
        if why.nodes and Binder.of(self.graph)(self.graph.nodes[why.nodes[0]]).role is Role.DEFAULT:
            lines.append("To pin all such inputs to their defaults, give pin_defaults=True or --pin-defaults.")
        return Explanation(lines, why.nodes)

    def _locate(self, name: str) -> tuple[str, str]:
        """The function in which the steps know a node (nothing for the graph itself), and its name there."""
        for graph in (self.graph, self.original):
            if name in graph.nodes:
                return "", name
            if tensor := graph.find_tensor(name):
                return "", node_name(tensor)
        ever = {(step.function, node.name) for step in self.steps for node in step.added}
        if ("", name) in ever:
            return "", name
        inner = find_inside(self.original, name)
        if inner is None:
            if inlined := find_inlined(self.original, name):
                return "", inlined
            raise UnknownNameError(f"The graph has no tensor {misspelt(self.original, name)}.")
        parts = [*(hop.caller for hop in inner.hops), node_name(inner.tensor)]
        homes = ["", *(hop.function.name for hop in inner.hops)]
        for depth, home in enumerate(homes):  # inlining put it into the outermost of these that it can
            if (home, "/".join(parts[depth:])) in ever:
                return home, "/".join(parts[depth:])
        return homes[-1], parts[-1]

    def _why_inside(self, function: str, name: str) -> Explanation:
        if function not in self.graph.functions:
            return Explanation([f"{name} went with its function {function}, which no output needs any more."])
        outcome = "changed" if name in self.graph.functions[function].nodes else "went"
        return self._last_step(function, name, outcome) or Explanation(
            [f"{name} stayed in the function {function}: no step there touched it."]
        )

    def _last_step(self, function: str, name: str, outcome: str) -> Explanation | None:
        for number, step in reversed(list(enumerate(self.steps, 1))):
            if step.function == function and any(node.name == name for node in (*step.removed, *step.added)):
                text = f"{name} {outcome} in step {number} ({step.title}): {step.reason}."
                return Explanation([text], () if function else [*step.subgraph, name])
        return None

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    @property
    def headline(self) -> str:
        """What the rewrite saved, in one line."""
        graphs = (self.original, self.graph)
        nodes = " -> ".join(map(node_count, graphs))
        sizes = " -> ".join(format_bytes(constant_bytes(graph.nodes.values())) for graph in graphs)
        rules = listing(f"{count:,} {rule}" for rule, count in Counter(s.rule for s in self.steps).most_common())
        return f"Rewrite: {nodes} nodes, {sizes} of constants; steps: {rules or 'none'}"

    def __str__(self) -> str:
        steps = (f"{number:4}. {step.title}: {step.reason}" for number, step in enumerate(self.steps, 1))
        return "\n".join([repr(self), *steps])
