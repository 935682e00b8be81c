"""Puts the nodes of one graph into another, with nothing of the two shared by accident."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from workbench.analysis.shapes.inference import infer_shapes
from workbench.analysis.shapes.symbols import NO_NAME
from workbench.construct.names import Namer
from workbench.errors import ArgumentError, ShapeError, listing
from workbench.graph import Graph, Node, Shape, node_name
from workbench.ops import Binder, Fact, dialect_of
from workbench.ops.dialect import typed
from workbench.ops.fact import format_dims
from workbench.ops.roles import InputOp
from workbench.ops.rules import same_dims
from workbench.passes.surgery.naming import with_function_names, with_node_names, with_value_names


def check_one_format(host: Graph, guest: object) -> None:
    if not isinstance(host, Graph) or not isinstance(guest, Graph):
        raise ArgumentError("Both must be graphs. Open a file with wb.load first.")
    if host.context.dialect != guest.context.dialect:
        formats = f"{host.context.dialect} and {guest.context.dialect}"
        raise ArgumentError(f"The graphs are in two formats, {formats}, and nothing is converted. Export both to one.")


def set_apart(guest: Graph, host: Graph, scope: str, keeping: Collection[str] = ()) -> Graph:
    """The guest with names and state that the host does not have. Its names go under `scope`.

    Those in `keeping` stay. If there are such, the others stay too, unless the host has one of them.
    """
    namer, others = Namer(host.names() | guest.names()), guest.names() - set(keeping)
    if keeping and others.isdisjoint(host.names()):
        others = set()
    names = {name: namer(f"{scope}/{name.lstrip('/')}") for name in sorted(others)}
    function_namer = Namer({*host.functions, *guest.functions})
    functions = {name: function_namer(name) for name in guest.functions if name in host.functions}
    apart = with_value_names(with_node_names(guest, {k: v for k, v in names.items() if k in guest.nodes}), names)
    apart = _with_own_size_names(apart, host)
    return with_function_names(apart, functions, dialect_of(host.context).with_state_apart_from(host))


def _with_own_size_names(guest: Graph, host: Graph) -> Graph:
    """The guest with other names for those of its sizes whose names the host uses too."""
    ours, theirs = _size_names(host), _size_names(guest)
    namer = Namer(ours | theirs)
    others = {name: namer(name) for name in sorted(ours & theirs) if name != NO_NAME}

    def renamed(value: Any) -> Any:
        if isinstance(value, Shape):
            return Shape(value.dims, tuple(others.get(name, name) for name in value.names))
        return tuple(map(renamed, value)) if isinstance(value, tuple) else value

    nodes = [
        node._replace(attrs={key: renamed(value) for key, value in node.attrs.items()}) if any(_shapes(node)) else node
        for node in guest.nodes.values()
    ]
    return guest.with_nodes(nodes) if others else guest


def _shapes(node: Node) -> Iterator[Shape]:
    """The shapes that a node declares."""
    for value in node.attrs.values():
        yield from (item for item in (value if isinstance(value, tuple) else (value,)) if isinstance(item, Shape))


def _size_names(graph: Graph) -> set[str]:
    return {name for node in graph.nodes.values() for shape in _shapes(node) for name in shape.names if name}


def grafted(host: Graph, guest: Graph, feeds: Mapping[str, str]) -> Graph:
    """The host with the nodes of a guest that is set apart. `feeds` has the host's tensor for some of its inputs."""
    dialect, ours, theirs = dialect_of(host.context), host.context, guest.context
    if clash := [name for name, content in theirs.assets.items() if ours.assets.get(name, content) != content]:
        raise ArgumentError(
            f"Both graphs have an asset {listing(name.decode(errors='replace') for name in clash)}, with different "
            "content. Save one of them as a .pb, which holds its vocabularies itself, and load that."
        )
    nodes, bind = dict(guest.nodes), Binder.of(guest)
    for tensor, source in feeds.items():
        node = nodes[node_name(tensor)]
        nodes[node.name] = dialect.identity_in_place_of(node, source, bind(node).type_of_output(0))
    context = dataclasses.replace(
        dialect.for_both(host, guest),
        functions={**ours.functions, **theirs.functions},
        variables={**ours.variables, **theirs.variables},
        initializers=(*ours.initializers, *theirs.initializers),
        asset_feeds={**ours.asset_feeds, **theirs.asset_feeds},
        assets={**ours.assets, **theirs.assets},
        declared_ops={**ours.declared_ops, **theirs.declared_ops},
        value_names={**ours.value_names, **theirs.value_names},
    )
    return Graph([*host.nodes.values(), *nodes.values()], context)


def check_fit(guest: Graph, tensor: str, name: str, given: Fact, giver: str) -> None:
    """Refuses a tensor whose type or shape is not what the guest's input `tensor`, known as `name`, declares."""
    op = Binder.of(guest)(guest.nodes[node_name(tensor)])
    kind = op.type_of_output(0)
    dims = op.dims if isinstance(op, InputOp) else None
    try:
        same_dims(dims, given.dims)
        fits = not kind.conflicts_with(given.type)
    except ShapeError:
        fits = False
    if not fits:
        wanted, has = f"{kind}{format_dims(dims)}", f"{given.type}{format_dims(given.dims)}"
        raise ShapeError(f"The input {name!r} takes {wanted}, but {giver!r} is {has}.", node_name(tensor))


def _faults(graph: Graph) -> list[ShapeError]:
    shapes = infer_shapes(graph)
    return [*shapes.errors, *shapes.conditional_errors]


def without_new_contradictions(graph: Graph, sources: Collection[Graph], change: str) -> Graph:
    """The graph, typed, unless it has more contradictions than those that it was made from."""
    graph = typed(graph)
    errors = _faults(graph)
    before = [error for each in sources for error in _faults(each)]
    if len(errors) > len(before):
        known = {error.node for error in before}
        error = next((error for error in errors if error.node not in known), errors[-1])
        raise ShapeError(f"{change} does not fit. {error}", error.node)
    return graph
