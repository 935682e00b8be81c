"""What the Feeds page shows: each tensor that a run is fed, with its value and where that is from."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.analysis.ends import ranked_ends
from workbench.construct.conversion import converted
from workbench.errors import WorkbenchError
from workbench.feeds.files import FeedFile
from workbench.feeds.literals import FeedText
from workbench.graph import node_name
from workbench.ops import Fact
from workbench.views.model.formulas import describe_fact
from workbench.views.model.meanings import TensorValue, value_of
from workbench.views.model.values import preview
from workbench.views.protocol.pages import FeedData, FeedList, FeedSetting
from workbench.views.workspace.workspace import Workspace

_MOST_FEEDS = 40


def feed_list(workspace: Workspace) -> FeedList:
    """If no feeds can be had, the inputs are still listed, so that the user can give some."""
    graph, ends = workspace.graph, ranked_ends(workspace.graph)
    names = {tensor: name for name, tensor in ends.inputs.items()}
    needed = [tensor for tensor in names if node_name(tensor) in ends.needed]
    origins: dict[str, str] = {}
    values: dict[str, Any] = {}
    problem = ""
    try:
        origins = {tensor: feed.origin for tensor, feed in workspace.own_feeds.items()}
        values = {graph.tensor(name): value for name, value in workspace.all_feeds()[0].items()}
    except WorkbenchError as error:
        problem = str(error)
    given = {graph.find_tensor(name): feed for name, feed in workspace.feeds.items()}

    def feed_data(tensor: str) -> FeedData:
        fact, typed = workspace.diagrams.top.facts.get(tensor), given.get(tensor)
        value = _as_value(workspace, tensor, values.get(tensor))
        return FeedData(
            name=names.get(tensor) or graph.label(tensor).removesuffix(":0"),
            type=describe_fact(fact) if fact else "",
            origin=origins.get(tensor, "Generated." if tensor in values else "Not fed."),
            is_given=tensor in given,
            text=typed.text if isinstance(typed, FeedText) else "",
            setting=_setting(typed, fact),
            value=None if value is None else preview("Fed", value),
        )

    tensors = list(dict.fromkeys([*needed, *values, *filter(None, given)]))
    return FeedList(feeds=list(map(feed_data, tensors[:_MOST_FEEDS])), total=len(tensors), problem=problem)


def feed_value(workspace: Workspace, name: str) -> TensorValue | None:
    """What the tensor of this name is fed."""
    graph = workspace.graph
    values = {graph.tensor(key): value for key, value in workspace.all_feeds()[0].items()}
    return _as_value(workspace, graph.tensor(name), values.get(graph.tensor(name)))


def _setting(feed: object, fact: Fact | None) -> FeedSetting | None:
    if not isinstance(feed, FeedFile) or (fact and fact.dtype == "string"):
        return None
    if feed.is_picture:
        return FeedSetting(kind="pixels", text=feed.pixels.name if feed.pixels else "")
    return FeedSetting(kind="rate", text=str(feed.rate or ""))


def _as_value(workspace: Workspace, tensor: str, value: Any) -> TensorValue | None:
    """None for what has no picture as one tensor, such as a sequence. A run says what is wrong with a bad feed."""
    top = workspace.diagrams.top
    dtype = top.facts[tensor].dtype if tensor in top.facts else None
    if value is None or (dtype and dtype.is_handle):
        return None
    try:
        array = converted(value, None if isinstance(value, np.ndarray) else dtype)
    except (TypeError, ValueError, OverflowError):
        return None
    return value_of(top, tensor, array)
