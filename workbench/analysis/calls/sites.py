"""A graph and the bodies that it calls, each at its own place, and the way from a tensor back to what made it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from workbench.analysis.shapes.refiner import Refiner
from workbench.construct.body import Body, function_body
from workbench.graph import Array, FunctionRef, Graph, Node, NodePath, split_tensor
from workbench.ops import Fact, Op, Role
from workbench.ops.roles import CallerOp, CallOp, LoopOp

_PASSING = (Role.ENTER, Role.EXIT, Role.NEXT, Role.CONDITION, Role.SWITCH)


class CallSite:
    """The graph itself, or a function's body as one node calls it. A function that is called twice has two sites."""

    def __init__(self, refiner: Refiner, call: Call | None = None) -> None:
        self.refiner = refiner
        self.graph = refiner.graph
        self.call = call
        self.path: NodePath = NodePath() if call is None else call.path.into(call.op.path_label(call.function))
        self._inner: dict[tuple[str, str], CallSite] = {}
        self.sources: dict[tuple[str, CallSite | None, bool], SiteTensor] = {}
        """The answers of `SiteTensor.source` so far, so that a long chain is walked once."""

    def path_of(self, name: str) -> str:
        """The full name of one of its nodes or tensors."""
        return str(self.path.at(name))

    def inside(self, node: Node, function: FunctionRef) -> CallSite | None:
        """The site of a function that a node calls; None if the refiner did not go in."""
        refiner, op = self.refiner.calls.get(node.name, {}).get(function.name), self.refiner.bind(node)
        if refiner is None or not isinstance(op, CallerOp):
            return None
        if (node.name, function.name) not in self._inner:
            body = function_body(self.graph.context, function)
            self._inner[node.name, function.name] = CallSite(refiner, Call(self, node, op, function, body))
        return self._inner[node.name, function.name]

    def with_bodies(self) -> Iterator[tuple[CallSite, Node]]:
        """Every node here and in the bodies that the refiner followed. A body's come before the node that calls it."""
        for node in self.refiner.order:
            if node.name in self.refiner.calls:
                functions = dict.fromkeys(self.refiner.bind(node).functions)
                for inner in filter(None, (self.inside(node, function) for function in functions)):
                    yield from inner.with_bodies()
            yield self, node

    def callee(self, node: str, body: Graph) -> CallSite | None:
        """The site at which a node runs this body, if that has been entered."""
        return next((site for (name, _), site in self._inner.items() if name == node and site.graph is body), None)

    def seen_from(self, outer: CallSite | None, node: str) -> str | None:
        """The node of an outer site through which a node of this one is reached; None if it is not."""
        site = self
        while site is not outer and site.call is not None:
            node = site.call.node.name
            site = site.call.site
        return node if site is outer else None

    def result(self, position: int) -> SiteTensor:
        """What this body returns."""
        assert self.call is not None
        return SiteTensor(self, self.graph.nodes[self.call.body.returns[position]].inputs[0])

    @cached_property
    def argument_positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.call.body.arguments if self.call else ())}

    def passed(self, position: int) -> SiteTensor | None:
        """What the caller gives for an argument: in a loop, for the first iteration."""
        assert self.call is not None
        tensor = self.call.op.passed(self.call.node)[position]
        return None if tensor is None else SiteTensor(self.call.site, tensor)

    def is_steady(self, position: int) -> bool:
        """Whether an argument is what the caller gave, and not what an earlier iteration made."""
        call = self.call
        if call is None or not isinstance(call.op, LoopOp):
            return True
        following, body = call.op.carried_by(position), call.site.inside(call.node, call.op.repeated)
        if following is None:
            return True
        return body is not None and body.result(following).source(within=body).argument_of(body) == position


class Call(NamedTuple):
    """How a site is reached: by a node of another site, through one of that node's functions."""

    site: CallSite
    node: Node
    op: CallerOp
    function: FunctionRef
    body: Body

    @property
    def path(self) -> NodePath:
        return self.site.path.at(self.node.name)


class SiteTensor(NamedTuple):
    """A tensor at its site."""

    site: CallSite
    tensor: str

    @property
    def fact(self) -> Fact:
        return self.site.refiner.fact(self.tensor)

    @property
    def value(self) -> Array | None:
        """Its value, if that is the same in every run."""
        fact = self.fact
        return self.site.refiner.evaluator.value(self.tensor) if fact.constant and fact.known is None else fact.known

    @property
    def node(self) -> Node | None:
        """The node that gives it; None if the graph lacks that, or if the tensor is fed."""
        if self.site.call is None and self.tensor in self.site.refiner.given:
            return None
        return self.site.graph.nodes.get(self.tensor.rpartition(":")[0])

    @property
    def op(self) -> Op | None:
        node = self.node
        return None if node is None else self.site.refiner.bind(node)

    @property
    def operands(self) -> list[SiteTensor]:
        """The inputs of its node."""
        node = self.node
        return [SiteTensor(self.site, tensor) for tensor in node.inputs] if node else []

    def argument_of(self, site: CallSite) -> int | None:
        """Which argument of that body it is, if any."""
        return site.argument_positions.get(self.tensor.rpartition(":")[0]) if self.site is site else None

    def source(self, *, within: CallSite | None = None, stored: bool = False) -> SiteTensor:
        """The tensor that this one merely hands on, through any calls, but not from outside the site `within`.

        With `stored`, a read leads on to its variable, and an input to its default.
        """
        here = self
        passed = set()
        while here not in passed:
            if known := here.site.sources.get((here.tensor, within, stored)):
                here = known
                break
            passed.add(here)
            here = here._handed_on(within, stored) or here
        for each in passed:
            each.site.sources[each.tensor, within, stored] = here
        return here

    def _handed_on(self, within: CallSite | None, stored: bool) -> SiteTensor | None:
        site, node = self.site, self.node
        if node is None:
            return None
        op, index = site.refiner.bind(node), split_tensor(self.tensor)[1]
        if op.forwards and index < len(node.inputs):
            return SiteTensor(site, node.inputs[index])
        if node.inputs and (op.role in _PASSING or (stored and (op.reads_variable or op.role is Role.DEFAULT))):
            return SiteTensor(site, node.inputs[0])
        if op.role is Role.ARGUMENT and site is not within:
            position = self.argument_of(site)
            return site.passed(position) if position is not None and site.is_steady(position) else None
        if isinstance(op, CallOp) and index < len(op.output_dtypes) and (inner := site.inside(node, op.callee)):
            return inner.result(index)
        return None
