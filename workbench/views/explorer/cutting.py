"""Cuts a workspace's graph at a node. Neither cut changes the workspace that it is given."""

from __future__ import annotations

from dataclasses import replace

from workbench.analysis.ends import ranked_ends
from workbench.construct.loops import has_loops, loops_around
from workbench.errors import ArgumentError, listing
from workbench.graph import node_name, split_tensor
from workbench.views.model.diagram import Diagram
from workbench.views.workspace.feeding import plain_sizes
from workbench.views.workspace.workspace import Workspace


def cut_after(workspace: Workspace, diagram: Diagram, number: int) -> Workspace:
    """Those of a node's results that the model goes on with become the only outputs."""
    _refuse_inside_a_loop(diagram, number)
    users = diagram.outline.users(number)
    needed = [user for user in users if diagram.outline.name(user) in ranked_ends(diagram.graph).needed]
    own = [tensor for tensor in diagram.outputs(number) if tensor in diagram.graph.outputs.values()]
    in_use = _taken_by(diagram, number, needed or users)
    results = (
        list(dict.fromkeys([*own, *in_use])) or list(diagram.outputs(number)) or [f"{diagram.node(number).name}:0"]
    )
    arrays = [tensor for tensor in results if not _is_a_bare_handle(diagram, tensor)]
    if not arrays:
        readers = listing((repr(diagram.outline.name(user)) for user in needed or users), 3)
        raise ArgumentError(
            f"What {diagram.node(number).name!r} gives is a list or a variable, which only other nodes can read. "
            f"Cut at {readers or 'a node that reads it'} instead."
        )
    names = tuple(_name_of(workspace, diagram, tensor) for tensor in arrays)
    return workspace.edited(replace(workspace.edits, outputs=names))


def cut_before(workspace: Workspace, diagram: Diagram, number: int) -> Workspace:
    """Each of the node's outputs that is in use becomes an input, with the shape that it had."""
    _refuse_inside_a_loop(diagram, number)
    edits = workspace.edits
    feeds = list(edits.feeds)
    shapes = dict(edits.input_shapes)
    for tensor in _taken_by(diagram, number, diagram.outline.users(number)) or [f"{diagram.node(number).name}:0"]:
        name = _name_of(workspace, diagram, tensor)
        if name not in feeds:
            feeds.append(name)
        if tensor in diagram.facts:
            shapes[name] = plain_sizes(diagram.facts[tensor].dims)
    return workspace.edited(replace(edits, feeds=tuple(feeds), input_shapes=shapes))


def _refuse_inside_a_loop(diagram: Diagram, number: int) -> None:
    name = diagram.node(number).name
    loops = loops_around(diagram.graph)[name] if has_loops(diagram.graph) else ()
    if loops:
        raise ArgumentError(
            f"{name!r} lies inside the loop {loops[0]!r}, where it has a value in each iteration. "
            "Cut before the loop, or after it."
        )


def _taken_by(diagram: Diagram, number: int, users: list[int]) -> list[str]:
    """The outputs of a node that these nodes take, in order."""
    name = diagram.node(number).name
    taken = {tensor for user in users for tensor in diagram.node(user).inputs if node_name(tensor) == name}
    return sorted(taken, key=lambda tensor: split_tensor(tensor)[1])


def _is_a_bare_handle(diagram: Diagram, tensor: str) -> bool:
    """A sequence or a map is a handle too, but one that a model can give."""
    dtype = diagram.facts[tensor].dtype if tensor in diagram.facts else None
    return dtype is not None and dtype.is_handle and not dtype.container


def _name_of(workspace: Workspace, diagram: Diagram, tensor: str) -> str:
    """The shortest name for a tensor. A signature may use its node's name for another."""
    name = diagram.path_of(tensor)
    short = name.removesuffix(":0") if name.endswith(tensor) else name
    return short if diagram.caller or workspace.graph.find_tensor(short) == tensor else name
