"""Opens the calls around the nodes that a caller names, so that these can be fetched, fed and cut like any other."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from workbench.construct.body import Body, function_body
from workbench.construct.calls import call_mismatch
from workbench.construct.inline import Inliner
from workbench.construct.names import Namer
from workbench.construct.paths import InnerTensor, find_inlined, find_inside
from workbench.construct.state import call_sites, does_something, with_own_state, writes_state
from workbench.errors import ArgumentError, GraphError
from workbench.graph import Graph, Node, node_name, split_tensor
from workbench.ops import Binder, Role
from workbench.ops.roles import CallOp

_FLOW = (Role.SWITCH, Role.ENTER)


def opened(graph: Graph, names: Iterable[str]) -> Graph:
    """The graph in which each of these names finds its tensor, also one that lay inside a call.

    Those calls are inlined, and no others. If no name needs that, the graph itself is the result.
    """
    names = [name for name in names if isinstance(name, str)]
    wanted = {name: find_inside(graph, name) for name in names if graph.find_tensor(name) is None}
    inner = {name: found for name, found in wanted.items() if found is not None}
    graph = _with_inlined_names(graph, [name for name in wanted if name not in inner])
    if not inner:
        return graph
    outer = [found.hops[0].caller for found in inner.values()]
    outer += [node_name(tensor) for tensor in (*graph.outputs.values(), *map(graph.find_tensor, names)) if tensor]
    opener, aliases = _Opener(graph, outer), dict(graph.context.aliases)
    values: dict[str, str] = {}
    for name, found in inner.items():
        _check_one_value(name, found)
        node, index = opener.reach(name, found), split_tensor(found.tensor)[1]
        if graph.context.value_names:
            values[f"{node}:{index}"] = name
        else:
            aliases[split_tensor(name)[0]] = node
    named = {*aliases.values(), *map(node_name, values), *(split_tensor(name)[0] for name in names)}
    shortcuts = {tensor: result for tensor, result in opener.shortcuts.items() if node_name(tensor) not in named}
    whole = _rewired(opener.graph, shortcuts)
    return whole.with_nodes(whole.nodes.values(), aliases=aliases, value_names={**graph.context.value_names, **values})


def _with_inlined_names(graph: Graph, names: Iterable[str]) -> Graph:
    """The graph in which these names still find their nodes, if the calls around those were inlined earlier."""
    found = {split_tensor(name)[0]: find_inlined(graph, name) for name in names}
    aliases = {name: node for name, node in found.items() if node is not None}
    if not aliases:
        return graph
    return graph.with_nodes(graph.nodes.values(), aliases={**graph.context.aliases, **aliases})


def _rewired(graph: Graph, replacements: Mapping[str, str]) -> Graph:
    """The graph whose nodes and signatures' outputs take the replacement of each of these tensors."""

    def replaced(tensor: str) -> str:
        return replacements.get(tensor, tensor)

    nodes = (node._replace(inputs=tuple(map(replaced, node.inputs))) for node in graph.nodes.values())
    signatures = {
        key: dataclasses.replace(signature, outputs={name: replaced(t) for name, t in signature.outputs.items()})
        for key, signature in graph.context.signatures.items()
    }
    return graph.with_nodes(nodes, signatures=signatures)


def _check_one_value(name: str, found: InnerTensor) -> None:
    for hop in found.hops:
        if isinstance(hop.op, CallOp):
            continue
        if found.is_in_a_loop:
            where = "inside a loop, and has a value for each iteration"
        else:
            where = "inside a branch, and has a value only when that is taken"
        path = "" if found.path == name else f" ({found.path})"
        raise ArgumentError(
            f"{name!r}{path} lies {where}, so it cannot be fetched or fed. Session.trace has its values; "
            f"or name an input or an output of the {hop.op.node.op} node {hop.caller!r}."
        )


class _Opener:
    """Inlines one call after another, and remembers the new name of each node."""

    def __init__(self, graph: Graph, wanted: Iterable[str]) -> None:
        """Only the writes that the nodes `wanted` need count, and so not those of a model's saver."""
        needed = graph.topology.ancestors([name for name in wanted if name in graph.nodes])
        self._writes = writes_state(graph.with_nodes(graph.nodes[name] for name in needed))
        self.graph = graph
        self.shortcuts: dict[str, str] = {}
        """For each result of an opened call, a tensor with the same value that does not wait for the other results."""
        self._original = graph
        self._namer = Namer(set(graph.nodes))
        self._new_names: dict[str, dict[str, str]] = {}  # by the caller's present name

    def reach(self, name: str, found: InnerTensor) -> str:
        """Opens the calls that lead to a tensor, and gives its node's name."""
        callers = [hop.caller for hop in found.hops]
        current = callers[0]
        for inner in (*callers[1:], node_name(found.tensor)):
            if current not in self._new_names:
                self._open(name, self.graph.nodes[current])
            current = self._new_names[current][inner]
        return current

    def _open(self, name: str, caller: Node) -> None:
        graph = self.graph
        op = Binder.of(graph)(caller)
        assert isinstance(op, CallOp)
        if mismatch := call_mismatch(op):
            raise GraphError(f"The {caller.op} node {caller.name!r} cannot run: {mismatch}.")
        if with_own_state(graph.context, op.callee)[:1] and self._original.derived(call_sites)[op.callee] > 1:
            raise ArgumentError(
                f"{name!r} lies in the function {op.callee.name!r}, whose calls share a random stream or a table, so "
                "one of them cannot be taken apart. Session.trace has its values."
            )
        body = function_body(graph.context, op.callee)
        is_loose = not self._writes and not self._may_be_dead(caller)
        inliner = Inliner(caller, graph.context, self._namer)
        nodes = inliner.call(
            self._loosened(caller, body) if is_loose else body, caller.inputs, conditional=not is_loose
        )
        bundle, names = nodes[-1], inliner.names
        for index, result in enumerate(body.returns):
            names[result] = self._namer(f"{caller.name}/{result}")
            kind = body.result_types[index]
            nodes.append(inliner.dialect.identity(names[result], bundle.inputs[index], kind, bundle.control_inputs))
            if is_loose:
                self.shortcuts[f"{caller.name}:{index}"] = f"{names[result]}:0"
        self._new_names[caller.name] = names
        self.graph = graph.with_nodes({**graph.nodes, **{node.name: node for node in nodes}}.values())

    def _may_be_dead(self, caller: Node) -> bool:
        bind = Binder.of(self.graph)
        return any(bind(self.graph.nodes[name]).role in _FLOW for name in self.graph.topology.ancestors([caller.name]))

    def _loosened(self, caller: Node, body: Body) -> Body:
        """Where nothing writes, the body without its waits for what only reads.

        An exporter makes a function's results wait for every layer that reads a variable. A fed layer would then
        still need all the layers before it.
        """
        bind, nodes = Binder.of(body.graph), body.graph.nodes
        idle = {name for name in body.effects if bind(nodes[name]).stateful and not does_something(bind(nodes[name]))}
        outer = Binder.of(self.graph)
        effects = [name for name, node in self.graph.nodes.items() if does_something(outer(node))]
        after_an_effect = self.graph.topology.descendants(effects)
        must_run = [name for name in body.effects if name not in idle]
        must_run += [
            name
            for name, tensor in zip(body.arguments, caller.inputs, strict=True)
            if node_name(tensor) in after_an_effect and not body.graph.topology.users(name)
        ]
        loose = (
            node._replace(control_inputs=tuple(s for s in node.control_inputs if s not in idle))
            for node in nodes.values()
        )
        return dataclasses.replace(
            body, graph=body.graph.with_nodes(loose), control_returns=tuple(must_run), runs_all_state=False
        )
