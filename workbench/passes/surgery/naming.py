"""Gives a graph's nodes, values and functions other names, wherever they are referred to."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from workbench.graph import Function, FunctionRef, Graph, ModelSignature, Node, split_tensor


def with_node_names(graph: Graph, names: Mapping[str, str]) -> Graph:
    """The graph with these nodes renamed, in its signatures and restored state too."""
    context = graph.context

    def node(name: str) -> str:
        return names.get(name, name)

    def tensor(name: str) -> str:
        source, index = split_tensor(name)
        return f"{node(source)}:{index}"

    def renamed(old: Node) -> Node:
        if old.name not in names and names.keys().isdisjoint(old.sources()):
            return old
        inputs, waits = tuple(map(tensor, old.inputs)), tuple(map(node, old.control_inputs))
        return old._replace(name=node(old.name), inputs=inputs, control_inputs=waits)

    return graph.with_nodes(
        map(renamed, graph.nodes.values()),
        signatures={key: _with_ends(signature, str, tensor) for key, signature in context.signatures.items()},
        variables={node(name): value for name, value in context.variables.items()},
        initializers=tuple(map(node, context.initializers)),
        asset_feeds={tensor(name): asset for name, asset in context.asset_feeds.items()},
        aliases={alias: node(name) for alias, name in context.aliases.items()},
        value_names={tensor(name): value for name, value in context.value_names.items()},
    )


def with_value_names(graph: Graph, names: Mapping[str, str]) -> Graph:
    """The graph with these values renamed, and these inputs and outputs of its signatures."""
    context = graph.context

    def value(name: str) -> str:
        return names.get(name, name)

    return graph.with_nodes(
        graph.nodes.values(),
        signatures={key: _with_ends(signature, value, str) for key, signature in context.signatures.items()},
        value_names={tensor: value(name) for tensor, name in context.value_names.items()},
    )


def _with_ends(signature: ModelSignature, key: Callable[[str], str], tensor: Callable[[str], str]) -> ModelSignature:
    inputs, outputs = ({key(k): tensor(t) for k, t in side.items()} for side in (signature.inputs, signature.outputs))
    return ModelSignature(inputs, outputs)


def with_function_names(graph: Graph, names: Mapping[str, str], change: Callable[[Node], Node]) -> Graph:
    """The graph with these functions renamed. `change` is applied to each node, in the functions too."""

    def attribute(value: Any) -> Any:
        if isinstance(value, FunctionRef):
            return FunctionRef(names.get(value.name, value.name), {k: attribute(v) for k, v in value.attrs.items()})
        return tuple(map(attribute, value)) if isinstance(value, tuple) else value

    def node(old: Node) -> Node:
        if names and any(isinstance(value, FunctionRef | tuple) for value in old.attrs.values()):
            old = old._replace(attrs={name: attribute(value) for name, value in old.attrs.items()})
        return change(old._replace(op=names[old.op]) if old.op in names else old)

    def function(old: Function) -> Function:
        signature = dataclasses.replace(old.signature, name=names.get(old.name, old.name))
        return dataclasses.replace(old, signature=signature, nodes={k: node(v) for k, v in old.nodes.items()})

    functions = {new.name: new for new in map(function, graph.functions.values())}
    return graph.with_nodes(map(node, graph.nodes.values()), functions=functions)
