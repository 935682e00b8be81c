"""Finds a node inside a graph's calls, by its path (`call/node`) or by its own name."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from workbench.construct.body import function_body, pruned_body
from workbench.errors import ArgumentError, WorkbenchError, did_you_mean
from workbench.graph import FunctionRef, Graph, NodePath, node_name, split_tensor, tensor_name
from workbench.ops import Binder, Role, dialect_of
from workbench.ops.roles import CallerOp, LoopOp

_MOST_LISTED = 8
_MOST_BODIES = 20_000  # a few nested functions can stand for billions of calls


class Hop(NamedTuple):
    """One call on the way to a node: the node that calls, and the function."""

    caller: str
    op: CallerOp
    function: FunctionRef

    @property
    def label(self) -> str:
        return self.op.path_label(self.function)


class InnerTensor(NamedTuple):
    """A tensor of a function's body, with the calls that lead to it, outermost first."""

    hops: tuple[Hop, ...]
    tensor: str

    @property
    def path(self) -> str:
        """Its full name, without the index if that is 0."""
        calls = tuple((hop.caller, hop.label) for hop in self.hops)
        return str(NodePath(calls, self.tensor.removesuffix(":0")))

    @property
    def is_in_a_loop(self) -> bool:
        return any(isinstance(hop.op, LoopOp) for hop in self.hops)


def find_inside(graph: Graph, name: object) -> InnerTensor | None:
    """The tensor inside the graph's calls that a name stands for; None if there is none. Raises if there are several.

    The name is a path, with `/` or ` > ` between the calls. Its start may be left out, or be a function's name, if that
    leaves one node among those that the outputs reach.
    """
    if not isinstance(name, str) or not graph.functions:
        return None
    path = name.replace(" > ", "/")
    matches = list(islice(_along_path(graph, path, ()), _MOST_LISTED + 1))
    if not matches:
        matches = list(islice(_from_any_call(graph, path), _MOST_LISTED + 1))
    found = [InnerTensor(hops, tensor) for hops, tensor in dict.fromkeys(matches)]
    if len(found) > 1:
        raise _ambiguous(name, [each.path for each in found])
    return found[0] if found else None


def find_inlined(graph: Graph, name: str) -> str | None:
    """The node that had this name inside a call which has since been inlined; None if there is none.

    Only its name tells: it has a scope that is named after an op that calls, as in `PartitionedCall_1/name`.
    """
    ending, calls = f"/{split_tensor(name)[0]}", dialect_of(graph.context).ops.with_role(Role.CALL)
    scopes = {node: node.removesuffix(ending).rpartition("/")[2] for node in graph.nodes if node.endswith(ending)}
    found = [node for node, scope in scopes.items() if scope.rstrip("_0123456789") in calls]
    if len(found) > 1:
        raise _ambiguous(name, found)
    return found[0] if found else None


def _ambiguous(name: str, paths: list[str]) -> ArgumentError:
    listed = ", ".join(map(repr, paths[:_MOST_LISTED]))
    if len(paths) > _MOST_LISTED:
        listed += " and more"
    return ArgumentError(f"More than one node inside the graph's calls answers to {name!r}. Give its path: {listed}.")


def misspelt(graph: Graph, name: str) -> str:
    """An unknown name in quotes, with the nearest known ones, those inside calls too."""
    if not isinstance(name, str) or not graph.functions:
        return graph.misspelt(name)
    known = graph.names()
    for function in {hops[-1].function for hops in _reached_calls(graph)}:
        body = function_body(graph.context, function).graph
        known.update(body.nodes, body.values)
    outer, rest = _longest_call_prefix(graph, split_tensor(name)[0])
    if outer:
        known = {f"{outer}/{inner}" for inner in known}
    return f"{name!r}{did_you_mean(f'{outer}/{rest}' if outer else rest, known)}"


def _longest_call_prefix(graph: Graph, path: str) -> tuple[str, str]:
    """The part of a path that names calls, and the rest."""
    for hop, rest in _first_hops(graph, path):
        _, last = _longest_call_prefix(function_body(graph.context, hop.function).graph, rest)
        return path.removesuffix(f"/{last}"), last
    return "", path


def _hops_of(graph: Graph, name: str) -> list[Hop]:
    """The ways on from one node. A function that is missing or malformed has no nodes to name."""
    op = Binder.of(graph)(graph.nodes[name])
    if not isinstance(op, CallerOp):
        return []
    hops = []
    for function in dict.fromkeys(op.functions):
        try:
            function_body(graph.context, function)
        except WorkbenchError:
            continue
        hops.append(Hop(name, op, function))
    return hops


def _first_hops(graph: Graph, path: str) -> Iterator[tuple[Hop, str]]:
    """Each call that the start of a path may name, with the rest of the path."""
    parts = path.split("/")
    for count in range(1, len(parts)):
        caller, rest = "/".join(parts[:count]), "/".join(parts[count:])
        for hop in _hops_of(graph, caller) if caller in graph.nodes else ():
            if hop.label and rest.startswith(f"{hop.label}/"):
                yield hop, rest.removeprefix(f"{hop.label}/")
            yield hop, rest


def _along_path(graph: Graph, path: str, hops: tuple[Hop, ...]) -> Iterator[tuple[tuple[Hop, ...], str]]:
    tensor = graph.values.get(path) or tensor_name(path)
    if hops and node_name(tensor) in graph.nodes:
        yield hops, tensor
        return
    for hop, rest in _first_hops(graph, path):
        yield from _along_path(function_body(graph.context, hop.function).graph, rest, (*hops, hop))


def _from_any_call(graph: Graph, path: str) -> Iterator[tuple[tuple[Hop, ...], str]]:
    for hops in _reached_calls(graph):
        function = hops[-1].function
        body = function_body(graph.context, function).graph
        yield from _along_path(body, path, hops)
        if path.startswith(f"{function.name}/"):
            yield from _along_path(body, path.removeprefix(f"{function.name}/"), hops)


def _reached_calls(graph: Graph) -> list[tuple[Hop, ...]]:
    """Every way from the outputs into a function, nearest first. Recursion is followed once."""
    outputs = [name for name in map(node_name, graph.outputs.values()) if name in graph.nodes]
    needed = graph.topology.ancestors(outputs)
    callers = [name for name in graph.derived(_callers) if name in needed]
    ways: list[tuple[Hop, ...]] = [(hop,) for name in callers for hop in _hops_of(graph, name)]
    for way in ways:  # which grows as it goes
        if len(ways) > _MOST_BODIES:
            break
        body, passed = pruned_body(graph.context, way[-1].function).graph, {hop.function for hop in way}
        onward = (hop for name in body.derived(_callers) for hop in _hops_of(body, name))
        ways.extend((*way, hop) for hop in onward if hop.function not in passed)
    return ways


def _callers(graph: Graph) -> list[str]:
    bind = Binder.of(graph)
    return [name for name, node in graph.nodes.items() if bind(node).role is Role.CALL]
