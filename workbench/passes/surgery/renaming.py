"""`rename`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial

from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, listing
from workbench.graph import Graph, node_name, split_tensor
from workbench.ops import dialect_of
from workbench.passes.surgery.inside import changed_at
from workbench.passes.surgery.naming import with_node_names, with_value_names


def rename(graph: Graph, names: Mapping[str, str]) -> Graph:
    """The graph with other names for inputs, outputs, nodes or ONNX's values, also for those inside calls.

    The names outside calls change at once, so two can be swapped. Where an input or an output has the name of its
    node, both change, and so the saved file has the new name too.
    """
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for pair in names.items() for name in pair):
        raise ArgumentError(f"rename takes a graph and a dict from old names to new ones, not {names!r}.")
    check_whole(graph)
    outer = {old: new for old, new in names.items() if graph.find_tensor(old) or old in _ends(graph)}
    for old in (name for name in names if name not in outer):
        graph = changed_at(graph, old, partial(_renamed_inside, old, names[old]))
    return _renamed(graph, outer)


def _ends(graph: Graph) -> set[str]:
    return {name for each in graph.context.signatures.values() for name in (*each.inputs, *each.outputs)}


def _renamed_inside(old: str, new: str, graph: Graph, tensor: str) -> Graph:
    value = graph.context.value_names.get(tensor)
    return _renamed(graph, {value if value and old.endswith(value) else node_name(tensor): new})


def _renamed(graph: Graph, names: Mapping[str, str]) -> Graph:
    nodes, values, ends = {}, {}, _ends(graph)
    for old, new in names.items():
        if not dialect_of(graph.context).allows_name(new):
            raise ArgumentError(f"{new!r} is no name that a file of this format can hold. Use letters, digits and _./-")
        tensor = graph.find_tensor(old)
        if old in ends or old in graph.values:
            values[old] = new
            if tensor is not None and node_name(tensor) == old:
                nodes[old] = new.removesuffix(":0")
        elif tensor is not None and split_tensor(tensor)[1] == 0:
            nodes[node_name(tensor)] = new
        else:
            raise ArgumentError(f"{old!r} is one of several outputs, and goes by its node's name. Rename that node.")
    taken = (graph.nodes.keys() - nodes.keys()) | ({*graph.values, *ends} - values.keys())
    twice = {new for new, count in Counter(names.values()).items() if count > 1}
    clashes = {new for old, new in names.items() if new in taken and not _names_the_same(graph, old, new)}
    if twice | clashes:
        raise ArgumentError(f"More than one thing would be named {listing(map(repr, sorted(twice | clashes)))}.")
    return with_value_names(with_node_names(graph, nodes), values)


def _names_the_same(graph: Graph, old: str, new: str) -> bool:
    """Whether an output, say, takes the name of its own node."""
    return graph.find_tensor(old) == graph.find_tensor(new) and (old in graph.nodes) != (new in graph.nodes)
