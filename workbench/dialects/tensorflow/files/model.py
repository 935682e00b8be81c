"""Puts a model together from its graph, the MetaGraph around that, and the files beside it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from workbench.dialects.tensorflow.files import kinds
from workbench.dialects.tensorflow.files.folders import checkpoint_prefix, latest_checkpoint
from workbench.dialects.tensorflow.files.graph_def import read_graph, with_marked_initializers
from workbench.dialects.tensorflow.files.meta_graph import (
    MetaGraph,
    choose_meta_graph,
    choose_signature,
    meta_graphs_of,
)
from workbench.errors import ArgumentError, FileError
from workbench.formats import limits
from workbench.formats.format import FileKind, Request
from workbench.formats.locations import Location
from workbench.formats.wire import Span
from workbench.graph import Graph, node_name
from workbench.graph.arrays import format_bytes


def read_model(span: Span, kind: FileKind, location: Location, request: Request) -> Graph:
    """The model in a binary message of some kind, which was found at `location`."""
    if kind == kinds.GRAPH:
        if request.signature is not None or request.tags:
            raise ArgumentError(f"{location} is a plain GraphDef, which has no signatures or tags. Leave those out.")
        meta, graph = MetaGraph(Span.of(b"")), with_marked_initializers(read_graph([span]))
    else:
        metas = meta_graphs_of(span) if kind == kinds.SAVED_MODEL else [MetaGraph(span)]
        meta = choose_meta_graph(metas, request.tags, str(location))
        graph = _read_meta_graph(meta, request, str(location))
    if any(not node.op for node in graph.nodes.values()):
        name = next(node.name for node in graph.nodes.values() if not node.op)
        graph = _with_problems(graph, f"The node {name[:200]!r} has no op, so this may be another kind of message.")
    if kind != kinds.GRAPH or request.checkpoint:
        restore = partial(_with_variables, graph, meta, kind, location, request.checkpoint)
        graph = _attempt(graph, location, request, restore)
    if kind == kinds.SAVED_MODEL:
        graph = _attempt(graph, location, request, lambda: _with_assets(graph, meta, location.parent))
    return graph


def _read_meta_graph(meta: MetaGraph, request: Request, label: str) -> Graph:
    if not meta.graph_parts:
        raise FileError("its MetaGraph has no graph, so it may be cut off. Copy or download it again")
    signatures = meta.signatures()
    chosen = choose_signature(list(signatures), request.signature, label, required=request.strict)
    graph = read_graph(meta.graph_parts)
    tensors = [*signatures[chosen].inputs.values(), *signatures[chosen].outputs.values()] if chosen is not None else []
    faults = [
        f"The signature {chosen!r} names the tensor {tensor!r}, but no node has that name."
        for tensor in tensors
        if node_name(tensor) not in graph.nodes
    ]
    lost = [f"The init op {name!r} is not in the graph." for name in meta.initializers() if name not in graph.nodes]
    return graph.with_nodes(
        graph.nodes.values(),
        signatures=signatures,
        signature_extras=meta.encoded_signatures(),
        signature=None if faults else chosen,
        declared_ops=meta.declared_ops(),
        initializers=tuple(name for name in meta.initializers() if name in graph.nodes),
        problems=(*graph.context.problems, *faults, *lost),
    )


def _with_problems(graph: Graph, *problems: str) -> Graph:
    return graph.with_nodes(graph.nodes.values(), problems=(*graph.context.problems, *problems))


def _attempt(graph: Graph, location: Location, request: Request, complete: Callable[[], Graph]) -> Graph:
    """The graph completed from other files. If those are at fault, the graph alone may still be worth a look."""
    try:
        return complete()
    except FileError as error:
        if request.strict:
            raise FileError(f"{error}. To view the graph all the same, load it with strict=False") from None
        cause = _without_folders(str(error), [location, request.checkpoint or location])
        return _with_problems(graph, f"Not all of the model could be read: {cause}.")


def _without_folders(text: str, files: list[Location]) -> str:
    """A message without the folders that lead to these files. A problem stays with the graph, and gets into reports."""
    for folder in sorted((str(file.parent) for file in files), key=len, reverse=True):
        text = re.sub(rf"(?<!\S){re.escape(folder)}[/\\]", "", text)
    return text


def _with_variables(graph: Graph, meta: MetaGraph, kind: FileKind, location: Location, given: Location | None) -> Graph:
    from workbench.dialects.tensorflow.files import checkpoint, object_graph, saver, variables  # only if needed

    if given is not None:
        prefix = _given_prefix(given)
    else:
        prefix = location.parent / "variables/variables" if kind == kinds.SAVED_MODEL else _prefix_beside(location)
    found = (
        checkpoint.open_checkpoint(prefix, prefix.parent if given else location.parent) if prefix != location else None
    )
    if found is None and given is not None:
        raise FileError(f"there is no checkpoint at {given}. Give the path of its .index file, or of its folder")
    if found is None and kind != kinds.SAVED_MODEL:
        return graph
    plan = saver.plan_restore(graph, meta.restore_op)
    if found is None:
        if plan.variables or plan.tables:
            raise FileError(f"its checkpoint {prefix}.index is missing. Open or copy the SavedModel's whole folder")
        return graph
    by_objects = object_graph.plan_by_objects(graph, meta.object_graph, found)
    plan = saver.RestorePlan(by_objects.variables | plan.variables, by_objects.tables | plan.tables)
    if not (plan.variables or plan.tables):
        plan = variables.plan_by_name(graph, found, meta.variable_defs())
        if given is not None and not plan.variables:
            raise FileError(f"the checkpoint {prefix} has a value for none of its variables")
    return variables.restore(graph, plan, found)


def _given_prefix(given: Location) -> Location:
    if not given.is_folder():
        return (latest_checkpoint(given.parent) if given.name == "checkpoint" else None) or checkpoint_prefix(given)
    indexes = [
        location
        for each in (given, given / "variables")
        for location in each.children()
        if location.name.endswith(".index")
    ]
    return latest_checkpoint(given) or (checkpoint_prefix(indexes[0]) if len(indexes) == 1 else given)


def _prefix_beside(meta: Location) -> Location:
    """A MetaGraph's own checkpoint has its name, or else is the folder's latest and has its name and a step number."""
    stem = re.sub(r"\.(meta|pb|pbtxt)(\.\w+)?$", "", meta.name)
    if stem == meta.name:
        return meta
    latest = latest_checkpoint(meta.parent)
    if (
        latest
        and re.fullmatch(rf"{re.escape(stem)}-\d+", latest.name)
        and not (meta.parent / f"{stem}.index").is_file()
    ):
        return latest
    return meta.parent / stem


def _with_assets(graph: Graph, meta: MetaGraph, folder: Location) -> Graph:
    names = {tensor: name for tensor, name in meta.asset_files().items() if node_name(tensor) in graph.nodes}
    assets, room = {}, limits.ASSET_BYTES
    for name in dict.fromkeys(names.values()):
        location = (folder / "assets" / name).confined_to(folder)
        if location.is_file():  # a missing asset is an error only for the node that reads it
            with location.open() as span:
                if (room := room - span.size) < 0:
                    raise FileError(f"its assets are past the limit of {format_bytes(limits.ASSET_BYTES)}")
                assets[name.encode()] = span.read()
    feeds = {tensor: name.encode() for tensor, name in names.items()}
    return graph.with_nodes(graph.nodes.values(), assets=assets, asset_feeds=feeds)
