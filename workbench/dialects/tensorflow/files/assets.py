"""Sees to it that a graph which is saved does not lose what it reads from its assets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeGuard

import numpy as np

from workbench.construct.body import functions_in_use
from workbench.dialects.tensorflow.rewrites.settling import settled, with_values_assigned
from workbench.errors import FileError, WorkbenchError, listing
from workbench.graph import Array, Graph, node_name


def without_assets(graph: Graph) -> Graph:
    """For a GraphDef, which has no assets: the graph with the content of its tables as constants."""
    context = graph.context
    if not context.asset_feeds and not _named_assets(graph, graph.nodes):
        return graph
    way_out = 'Save it with format="saved_model"'
    inlined = _settled(graph, way_out)
    served = [tensor for signature in context.signatures.values() for tensor in signature.outputs.values()]
    needed = inlined.topology.ancestors(name for name in map(node_name, served) if name in inlined.nodes)
    fed = {name for tensor, name in context.asset_feeds.items() if node_name(tensor) in needed}
    if lost := fed | _named_assets(inlined, needed):
        raise FileError(f"its outputs use the asset {_listed(lost)}, for which a GraphDef has no place. {way_out}")
    return with_values_assigned(inlined)


def with_assets_fed(graph: Graph) -> Graph:
    """For a SavedModel: a graph that gets each asset's path by a feed. A path folded into a constant would dangle."""
    fed = set(map(node_name, graph.context.asset_feeds))
    if not _named_assets(graph, graph.nodes.keys() - fed - graph.context.variables.keys()):
        return graph
    way_out = "Save the model as it was loaded, neither frozen nor folded"
    inlined = _settled(graph, way_out)
    if lost := _named_assets(inlined, inlined.nodes.keys() - fed):
        raise FileError(f"its outputs have the path of the asset {_listed(lost)} as a constant. {way_out}")
    return inlined


def _settled(graph: Graph, way_out: str) -> Graph:
    try:
        return settled(graph)
    except WorkbenchError as error:
        raise FileError(f"what it reads from its assets cannot be put into the file. {error} {way_out}") from None


def _named_assets(graph: Graph, names: Iterable[str]) -> set[bytes]:
    """The assets whose path is the value of one of these nodes, or of a constant in a function that they call."""
    if not graph.context.assets:
        return set()
    part = graph.with_nodes(graph.nodes[name] for name in names)
    parts = [part.nodes, *(function.nodes for function in functions_in_use(part).values())]
    values = [node.attrs.get("value") for nodes in parts for node in nodes.values()]
    values += [value for name, value in graph.context.variables.items() if name in part.nodes]
    paths = {_file_name(value.item()) for value in values if _is_one_string(value)}
    return {name for name in graph.context.assets if _file_name(name) in paths}


def _is_one_string(value: Any) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 0


def _file_name(path: bytes) -> bytes:
    return path.replace(b"\\", b"/").rpartition(b"/")[2]


def _listed(assets: Iterable[bytes]) -> str:
    return listing(repr(name.decode()) for name in sorted(assets))
