"""What each of the user's edits to inputs and feeds makes of a workspace. None changes the one that it is given."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace

from workbench.errors import ArgumentError, counted
from workbench.feeds.files import FeedFile
from workbench.feeds.literals import FeedText, parse_value
from workbench.feeds.pixels import as_pixels
from workbench.feeds.sounds import as_rate
from workbench.graph import node_name
from workbench.ops import Binder
from workbench.ops.roles import InputOp
from workbench.views.parsing import parse_counts, parse_shape
from workbench.views.protocol.requests import Upload
from workbench.views.workspace.sizes import with_shapes, with_size
from workbench.views.workspace.workspace import Workspace


def with_shape(workspace: Workspace, name: str, text: str) -> Workspace:
    """Fixes an input's shape. Empty text lets it go again."""
    if not text.strip():
        return with_shapes(workspace, {name: None})
    shape = parse_shape(text)
    present = workspace.diagrams.top.facts[workspace.graph.tensor(name)].dims
    if present is not None and len(shape) != len(present) and _has_a_set_rank(workspace, name):
        example = f", as in {', '.join(map(str, present))}" if present else ""
        raise ArgumentError(f"{name!r} takes {counted(len(present), 'size')}{example}, but this has {len(shape)}.")
    return with_shapes(workspace, {name: shape})


def _has_a_set_rank(workspace: Workspace, name: str) -> bool:
    """Whether the rank is the model's own, and not just what the user typed before."""
    graph = workspace.graph
    op = Binder.of(graph)(graph.nodes[node_name(graph.tensor(name))])
    return name in workspace.edits.feeds or not isinstance(op, InputOp) or op.dims is not None


def with_value(workspace: Workspace, name: str, text: str) -> Workspace:
    """Fixes an input's value. Empty text lets it go again."""
    values = {key: given for key, given in workspace.edits.input_values.items() if key != name}
    if text.strip():
        values[name] = parse_value(text)
    return workspace.edited(replace(workspace.edits, input_values=values))


def with_named_size(workspace: Workspace, name: str, text: str) -> Workspace:
    """Gives a named size a number in all inputs. Empty text opens it again."""
    number, *others = parse_counts(text, "4") if text.strip() else (None,)
    if others:
        raise ArgumentError(f"{name} is one number, as in: 4")
    return with_size(workspace, name, number)


def fitted(workspace: Workspace) -> Workspace:
    """Fixes the inputs' shapes to the nearest that the model takes. A picture is then resized to its own."""
    if workspace.misfit is None or not workspace.misfit.nearest:
        raise ArgumentError("There are no nearer sizes to take.")
    return with_shapes(workspace, workspace.misfit.nearest_shapes)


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
