"""What the Feeds page shows: each tensor that a run is fed, with its value and where that is from."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.analysis.ends import ranked_ends
from workbench.construct.conversion import converted
from workbench.errors import WorkbenchError
from workbench.feeds.files import FeedFile
from workbench.feeds.literals import FeedText
from workbench.graph import Array, DType, node_name
from workbench.ops import Fact
from workbench.views.model.formulas import describe_fact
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
        array = _as_array(values.get(tensor), fact.dtype if fact else None)
        return FeedData(
            name=names.get(tensor) or graph.label(tensor).removesuffix(":0"),
            type=describe_fact(fact) if fact else "",
            origin=origins.get(tensor, "Generated." if tensor in values else "Not fed."),
            is_given=tensor in given,
            text=typed.text if isinstance(typed, FeedText) else "",
            setting=_setting(typed, fact),
            value=None if array is None else workspace.diagrams.top.previews({"Fed": array})[0],
        )

    tensors = list(dict.fromkeys([*needed, *values, *filter(None, given)]))
    return FeedList(feeds=list(map(feed_data, tensors[:_MOST_FEEDS])), total=len(tensors), problem=problem)


def _setting(feed: object, fact: Fact | None) -> FeedSetting | None:
    if not isinstance(feed, FeedFile) or (fact and fact.dtype == "string"):
        return None
    if feed.is_picture:
        return FeedSetting(kind="pixels", text=feed.pixels.name if feed.pixels else "")
    return FeedSetting(kind="rate", text=str(feed.rate or ""))


def _as_array(value: Any, dtype: DType | None) -> Array | None:
    """None for what has no picture as one tensor, such as a sequence. A run says what is wrong with a bad feed."""
    if value is None or (dtype and dtype.is_handle):
        return None
    try:
        return converted(value, None if isinstance(value, np.ndarray) else dtype)
    except (TypeError, ValueError, OverflowError):
        return None
