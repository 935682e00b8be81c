"""Finds the op that decodes or parses a string input, and so a made-up value that it accepts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from workbench.analysis import evaluate_constant
from workbench.analysis.conventions import conventions_of
from workbench.construct.body import Body, function_body
from workbench.errors import WorkbenchError
from workbench.graph import Array, Graph, Node, node_name
from workbench.ops import Binder, Op
from workbench.ops.roles import CallerOp, ReshapeOp

PLAIN_TEXT = b"sample"
_MOST_PARSERS = 8  # one after another, as when a record holds a picture in base64


class _Call(NamedTuple):
    """The way back out of a function's body."""

    caller: _Use
    body: Body


class _Use(NamedTuple):
    """A node that takes a value, as its input at `position`. It is a `Parser` for the dialect's conventions."""

    graph: Graph
    node: Node
    position: int
    call: _Call | None
    depth: int

    @property
    def op(self) -> Op:
        return Binder.of(self.graph)(self.node)

    def constant(self, position: int) -> Array | None:
        return evaluate_constant(self.graph, self.node.inputs[position]).value

    def text_for(self, output: int) -> bytes:
        return _text(self._onward(output))

    def elements_for(self, output: int) -> int | None:
        for use in self._onward(output):
            if isinstance(use.op, ReshapeOp) and use.position == 0:
                sizes = use.constant(1)
                return None if sizes is None else abs(math.prod(sizes.ravel().tolist()))
        return None

    def _onward(self, output: int) -> Iterator[_Use]:
        return _uses(self.graph, f"{self.node.name}:{output}", self.call, self.depth + 1)


def text_for(graph: Graph, tensor: str) -> bytes:
    """A string that the nearest parser of this tensor accepts; plain text if it reaches none."""
    return _text(_uses(graph, tensor, None, 0))


def _text(uses: Iterator[_Use]) -> bytes:
    for use in uses:
        if use.position == 0 and use.depth < _MOST_PARSERS:
            text = conventions_of(use.graph.context).sample_for(use)
            if text is not None:
                return text
    return PLAIN_TEXT


def _uses(graph: Graph, tensor: str, call: _Call | None, depth: int) -> Iterator[_Use]:
    """The nodes that a value reaches, nearest first, into functions and out of them again."""
    queue, seen = deque([(graph, tensor, call)]), set()
    while queue:
        graph, tensor, call = queue.popleft()
        place = (id(graph), tensor, call and call.caller.node.name)
        if place in seen:
            continue
        seen.add(place)
        for name in graph.topology.users(node_name(tensor)):
            node = graph.nodes[name]
            for position, taken in enumerate(node.inputs):
                if taken == tensor:
                    use = _Use(graph, node, position, call, depth)
                    yield use
                    queue.extend(_results(use))


def _results(use: _Use) -> Iterator[tuple[Graph, str, _Call | None]]:
    """The tensors to which a node hands a value on."""
    op, name = use.op, use.node.name
    if use.call and name in use.call.body.returns:
        caller = use.call.caller
        yield caller.graph, f"{caller.node.name}:{use.call.body.returns.index(name)}", caller.call
    elif isinstance(op, CallerOp):
        argument = use.position - op.first_argument
        for function in op.functions:
            try:
                body = function_body(use.graph.context, function)
            except WorkbenchError:  # the run will report it
                continue
            if 0 <= argument < len(body.arguments):
                yield body.graph, f"{body.arguments[argument]}:0", _Call(use, body)
    elif op.forwards:
        yield use.graph, f"{name}:{use.position}", use.call
    elif not op.reads_shapes:
        for index in range(len(op.output_dtypes)):
            yield use.graph, f"{name}:{index}", use.call
