"""The record of a rewrite: the steps that lead from one graph to another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from workbench.analysis import Explanation, Shapes, evaluate_constant
from workbench.analysis.shapes import refine
from workbench.display import Displayable
from workbench.errors import ArgumentError, listing
from workbench.graph import Array, Graph, Node
from workbench.graph.arrays import format_bytes, stored_bytes
from workbench.ops import Binder, Role


def constant_bytes(nodes: Iterable[Node]) -> int:
    """The memory that the tensors in these nodes' attributes take."""
    values = (value for node in nodes for value in node.attrs.values())
    return sum(stored_bytes(value) for value in values if isinstance(value, np.ndarray))


def node_count(graph: Graph) -> str:
    """Inlining moves nodes out of the library, so those count too, or it would look like growth."""
    inside = sum(len(function.nodes) for function in graph.functions.values())
    return f"{len(graph.nodes):,}" + (f" (+{inside:,} in functions)" if inside else "")


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """One change to a graph, and why it was made. It holds the difference, never a copy of the graph.

    A node that was changed is in both `removed` and `added`. `subgraph` names the nodes that the rule looked at, and
    `value` is what a fold collapsed them to. Whatever took a tensor in `rewired` now takes the one that it maps to;
    whatever waited for a node in `rewaited` now waits for those that it maps to.
    """

    rule: str
    reason: str
    subgraph: tuple[str, ...] = ()
    removed: tuple[Node, ...] = ()
    added: tuple[Node, ...] = ()
    rewired: Mapping[str, str] = field(default_factory=dict)
    rewaited: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    value: Array | None = None

    @property
    def nodes_saved(self) -> int:
        """How many nodes fewer the graph has after this step."""
        return len(self.removed) - len(self.added)

    @property
    def bytes_saved(self) -> int:
        """How many bytes of constants fewer the graph has after this step; negative if it grew."""
        return constant_bytes(self.removed) - constant_bytes(self.added)

    def __repr__(self) -> str:
        return f"<Step {self.rule}: {self.reason}>"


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


class Rewrite(Displayable):
    """What `fold_constants` or `optimize` made of `original`: the new `graph`, and the `steps` that lead to it."""

    def __init__(self, original: Graph, graph: Graph, steps: Sequence[Step], stayed: Mapping[str, str]) -> None:
        self.original = original
        self.graph = graph
        self.steps = tuple(steps)
        self._stayed = stayed

    def graph_at(self, step: int) -> Graph:
        """The graph after this many steps."""
        if not 0 <= step <= len(self.steps):
            raise ArgumentError(f"There is no step {step}: give a number from 0 to {len(self.steps)}.")
        if step in (0, len(self.steps)):
            return self.graph if step else self.original
        nodes, wiring = dict(self.original.nodes), Wiring()
        for done in self.steps[:step]:
            replaced = {node.name for node in done.added}
            for node in done.removed:
                if node.name not in replaced:
                    del nodes[node.name]
            nodes.update((node.name, node) for node in done.added)
            wiring.tensors.update(done.rewired)
            wiring.controls.update(done.rewaited)
        wired = [without_repeated_waits(wiring.applied(node)) for node in nodes.values()]
        return self.graph.with_nodes(wired, functions={**self.original.functions, **self.graph.functions})

    @cached_property
    def _shapes(self) -> Shapes:
        return refine(self.graph)

    def why(self, node: str) -> Explanation:
        """What became of a node, or why it stayed."""
        either = self.graph if node in self.graph.nodes or self.graph.find_tensor(node) else self.original
        name = node if node in either.nodes else either.tensor(node).rpartition(":")[0]
        kept = self.graph.nodes.get(name)
        if kept is None or Binder.of(self.graph)(kept).role is Role.CONSTANT:
            for number, step in reversed(list(enumerate(self.steps, 1))):
                if any(old.name == name for old in (*step.removed, *step.added)):
                    outcome = "went" if kept is None else "became a constant"
                    return Explanation(
                        [f"{name} {outcome} in step {number} ({step.rule}): {step.reason}."], [*step.subgraph, name]
                    )
            return Explanation([f"{name} was a constant from the start."], [name])
        if name in self._stayed:
            return Explanation([f"{name} is a constant, but stayed: {self._stayed[name]}."], [name])
        if not Binder.of(self.graph)(kept).output_dtypes:
            return Explanation([f"{name} stayed: a {kept.op} node gives no value that is known here."], [name])
        return evaluate_constant(self.graph, f"{name}:0", shapes=self._shapes).why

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
        steps = (f"{number:4}. {step.rule}: {step.reason}" for number, step in enumerate(self.steps, 1))
        return "\n".join([repr(self), *steps])
