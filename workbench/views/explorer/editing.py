"""What each of the user's edits makes of a workspace. None changes the one that it is given."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import ArgumentError
from workbench.feeds.files import FeedFile
from workbench.feeds.literals import FeedText, parse_value
from workbench.feeds.pixels import as_pixels
from workbench.feeds.sounds import as_rate
from workbench.graph import node_name
from workbench.views.model.diagram import Diagram
from workbench.views.parsing import parse_shape
from workbench.views.protocol.requests import Upload
from workbench.views.workspace.feeding import plain_sizes
from workbench.views.workspace.workspace import Workspace


def cut_after(workspace: Workspace, diagram: Diagram, number: int) -> Workspace:
    """A node becomes the only output."""
    name = _name_of(workspace, diagram, f"{diagram.node(number).name}:0")
    return workspace.edited(replace(workspace.edits, outputs=(name,)))


def cut_before(workspace: Workspace, diagram: Diagram, number: int) -> Workspace:
    """Each of the node's outputs that is in use becomes an input, with the shape that it had."""
    edits, node = workspace.edits, diagram.node(number).name
    users = map(diagram.node, diagram.outline.users(number))
    in_use = {tensor for user in users for tensor in user.inputs if node_name(tensor) == node}
    feeds = list(edits.feeds)
    shapes = dict(edits.input_shapes)
    for tensor in sorted(in_use) or [f"{node}:0"]:
        name = _name_of(workspace, diagram, tensor)
        if name not in feeds:
            feeds.append(name)
        if tensor in diagram.facts:
            shapes[name] = plain_sizes(diagram.facts[tensor].dims)
    return workspace.edited(replace(edits, feeds=tuple(feeds), input_shapes=shapes))


def fixed(workspace: Workspace, name: str, shape: str | None, value: str | None) -> Workspace:
    """Fixes an input's shape or its value. Empty text lets it go again."""
    graph, edits = workspace.graph, workspace.edits
    tensor = graph.tensor(name)
    if shape is not None:
        shapes = {key: dims for key, dims in edits.input_shapes.items() if graph.find_tensor(key) != tensor}
        if shape.strip():
            shapes[name] = parse_shape(shape)
        edits = replace(edits, input_shapes=shapes)
    if value is not None:
        values = {key: given for key, given in edits.input_values.items() if key != name}
        if value.strip():
            values[name] = parse_value(value)
        edits = replace(edits, input_values=values)
    return workspace.edited(edits)


def fed(workspace: Workspace, name: str, text: str, path: str, upload: Upload | None) -> Workspace:
    """Feeds a tensor what was typed or is in a file. With none of these it is generated again, or all are."""
    graph = workspace.graph
    new: Mapping[str, object] = {}
    if upload is not None:
        new = FeedFile(upload["name"], base64.b64decode(upload["base64"])).feeds(graph, name)
    elif path.strip():
        new = FeedFile.read(path.strip()).feeds(graph, name)
    elif text.strip():
        new = {name: FeedText(text)}
    replaced = set(filter(None, map(graph.find_tensor, [name, *new])))
    kept = {key: feed for key, feed in workspace.feeds.items() if graph.find_tensor(key) not in replaced}
    return workspace.with_run({**kept, **new} if name or new else {}, workspace.executor)


def with_setting(workspace: Workspace, name: str, text: str) -> Workspace:
    """Gives the range of a tensor's picture, or the rate of its sound. Empty text leaves it to the model again."""
    tensor = workspace.graph.tensor(name)
    for key, file in workspace.feeds.items():
        if workspace.graph.find_tensor(key) == tensor and isinstance(file, FeedFile):
            if not text.strip():
                changed = replace(file, pixels=None, rate=None)
            elif file.is_picture:
                changed = replace(file, pixels=as_pixels(text))
            else:
                changed = replace(file, rate=as_rate(text))
            return workspace.with_run({**workspace.feeds, key: changed}, workspace.executor)
    raise ArgumentError(f"{name!r} is fed no picture or sound. Give it a file first.")


def _name_of(workspace: Workspace, diagram: Diagram, tensor: str) -> str:
    """The shortest name for a tensor. A signature may use its node's name for another."""
    name = diagram.path_of(tensor)
    short = name.removesuffix(":0") if name.endswith(tensor) else name
    return short if diagram.caller or workspace.graph.find_tensor(short) == tensor else name
