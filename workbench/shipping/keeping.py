"""Decides which nodes stay in float32, and says why."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.families.reductions import Softmax
from workbench.graph import Array, Node, node_name
from workbench.ops import Op
from workbench.passes.editor import Editor
from workbench.shipping.ranges import Seen, largest

_LARGEST = float(np.finfo(np.float16).max)
_ROOM = 2  # for inputs that go further than the samples
_LEAST_EXACT = float(np.finfo(np.float16).smallest_normal)
_LEAST_SQNR = 40.0


class Kept(NamedTuple):
    nodes: Sequence[str]
    reason: str


class Keeper:
    """For one graph or body. `seen` has the nodes that ran, out of the `candidates` which could be converted."""

    def __init__(self, editor: Editor, candidates: Sequence[Node], seen: Mapping[str, Seen]) -> None:
        self._editor = editor
        self._topology = editor.graph.topology
        self._candidates = candidates
        self._seen = seen

    def groups(self) -> Iterator[Kept]:
        if unseen := [node.name for node in self._candidates if node.name not in self._seen]:
            yield Kept(unseen, "no sample runs that part")
        if on_sizes := self._computing_with_sizes():
            yield Kept(on_sizes, "that part computes with sizes, and float16 cannot count past 2,048")
        for node in (each for each in self._candidates if each.name in self._seen):
            yield from self._by_constants(node)
            seen = self._seen[node.name]
            if max(seen.takes, seen.gives) > _LARGEST / _ROOM:
                size = f"{max(seen.takes, seen.gives):.3g}"
                yield Kept([node.name], f"its numbers reach {size}, and float16 ends at {_LARGEST:,.0f}")
            elif seen.changes_integers:
                yield Kept(self._with_sources(node), f"rounding the input of {node.name} changes its result outright")
            elif seen.sqnr < _LEAST_SQNR:
                yield Kept(self._with_sources(node), f"{node.name} alone would be right to only {seen.sqnr:.0f} dB")

    def _op(self, name: str) -> Op:
        return self._editor.bind(self._editor.nodes[name])

    def _with_sources(self, node: Node) -> list[str]:
        """A tensor keeps its digits only if the node that makes it does, and those that move it there."""
        moving = self._past(lambda name: self._op(name).moves is not None)
        return [node.name, *self._topology.upstream(map(node_name, node.inputs), moving)]

    def _past(self, may_pass: Callable[[str], bool]) -> Callable[[str], Container[str]]:
        """For a walk that goes on only from some nodes."""
        return lambda name: self._editor.nodes if may_pass(name) else ()

    def _computing_with_sizes(self) -> list[str]:
        """The nodes that follow from shapes and constants alone. Their numbers grow with the input."""
        of_sizes: set[str] = set()
        for node in self._topology.order:
            op = self._op(node.name)
            data = node.inputs if op.moves is None else node.inputs[op.moves]
            sources = {node_name(tensor) for tensor in data if not self._editor.facts[tensor].constant}
            if op.reads_shapes or (sources and sources <= of_sizes):
                of_sizes.add(node.name)
        return [name for name in of_sizes if not self._op(name).reads_shapes]

    def _by_constants(self, node: Node) -> Iterator[Kept]:
        """A mask and an epsilon matter only for inputs that the samples may lack: padding, and rows of zeros."""
        if not self._op(node.name).elementwise:
            return
        for tensor in node.inputs:
            stored = self._editor.constant(tensor)
            number = self._extreme(self._editor.facts[tensor].known if stored is None else stored)
            if number < -_LARGEST:
                yield Kept(self._up_to_a_softmax(node), f"a mask of {number:.3g} must reach the softmax as it is")
            elif 0 < abs(number) < _LEAST_EXACT:
                yield Kept(self._until_it_is_applied(node), f"float16 would lose the {number:.3g} in {node.name}")

    def _extreme(self, value: Array | None) -> float:
        """The only number of a scalar of floats, or the lowest of a tensor if float16 cannot hold that; else 0."""
        if value is None or not largest(value):
            return 0.0
        lowest = float(value.min(initial=np.inf, where=np.isfinite(value)))
        return lowest if value.size == 1 or lowest < -_LARGEST else 0.0

    def _up_to_a_softmax(self, node: Node) -> list[str]:
        def hands_on(name: str) -> bool:
            op = self._op(name)
            return op.elementwise or op.forwards or op.moves is not None

        after = self._topology.descendants([node.name], self._past(hands_on))
        ends = [name for name in after if isinstance(self._op(name), Softmax)]
        return [node.name, *self._topology.ancestors(ends, lambda _: after)]

    def _until_it_is_applied(self, node: Node) -> list[str]:
        """The functions of a node's result, such as its root, and the nodes that combine those with other data."""

        def is_a_function_of_one(name: str) -> bool:
            data = [tensor for tensor in self._editor.nodes[name].inputs if not self._editor.facts[tensor].constant]
            return name == node.name or (self._op(name).elementwise and len(data) == 1)

        after = self._topology.descendants([node.name], self._past(is_a_function_of_one))
        return [name for name in after if self._op(name).elementwise]
