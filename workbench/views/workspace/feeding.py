"""What a workspace feeds its graph: the user's feeds, brought to the present shapes, and generated ones."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis import Shapes
from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes.inference import InputShapes
from workbench.construct.conversion import converted
from workbench.errors import counted
from workbench.feeds.files import FeedFile
from workbench.feeds.files import FeedSource as FeedSource
from workbench.feeds.literals import FeedText
from workbench.feeds.options import FeedOptions, MissingSettingError
from workbench.graph import Graph, node_name
from workbench.ops import Dims, Fact
from workbench.ops.fact import fits, format_dims

IN_VIEWS = FeedOptions(
    "input_shapes= (--shape on the command line)",
    "feeds= (--feed, or the explorer's Feeds page)",
    "wb.picture(path, pixels=...) or on the Feeds page",
    "wb.sound(path, rate=...) or on the Feeds page",
)
"""A report is made by a call or by a command, and may be read by someone who knows of neither."""


class Feed(NamedTuple):
    """What one tensor is fed, and a sentence on where that is from. `value` is None for a feed that is set aside.

    A file has a `question` in place of a value until its range or its rate is known.
    """

    value: Any
    origin: str
    question: str = ""


def prepared(graph: Graph, name: str, given: Any, wanted: Fact, *, is_shape_fixed: bool) -> Feed:
    """A user's feed for a tensor. If the user has fixed the tensor's shape, it gives way to that."""
    if isinstance(given, FeedFile):
        file = replace(given, path=os.path.basename(given.path))  # a report must not tell the user's folders
        try:
            array, steps = file.adapted_to(graph, name, wanted, IN_VIEWS)
        except MissingSettingError as question:
            return Feed(None, f"From {file.path}, not yet fed.", str(question))
        return Feed(array, f"From {file.path}: {', '.join(steps)}.")
    if isinstance(given, FeedText):
        return Feed(given.array_for(name, wanted, "the field"), "Typed in.")
    if not is_shape_fixed or wanted.dims is None or wanted.dtype is None or wanted.dtype.is_handle:
        return Feed(given, "Given.")
    try:
        array = converted(given, wanted.dtype)
    except ValueError:  # the run says what is wrong with it
        return Feed(given, "Given.")
    if fits(array.shape, wanted.dims):
        return Feed(given, "Given.")
    batch = wanted.dims[0] if wanted.dims else None
    if isinstance(batch, int) and array.ndim and len(array) and fits(array.shape[1:], wanted.dims[1:]):
        how = "cut" if batch < len(array) else "repeated"
        origin = f"Given with {counted(len(array), 'row')}, and {how} to the fixed batch of {batch:,}."
        return Feed(array[np.arange(batch) % len(array)], origin)
    return Feed(None, f"Generated, since the given {format_dims(array.shape)} does not fit the fixed shape.")


def plain_sizes(dims: Dims | None) -> tuple[int | None, ...] | None:
    """An inferred shape as an input's: its formulas are in symbols that a cut graph does not have."""
    return None if dims is None else tuple(size if isinstance(size, int) else None for size in dims)


def inner_shapes(shapes: Shapes, input_shapes: InputShapes) -> InputShapes:
    """The fixed shapes, with those of the inputs that are no placeholders, such as what a queue gives."""
    graph = shapes.graph
    ends = ranked_ends(graph)
    found: dict[str, Any] = {}
    for tensor in ends.inputs.values():
        if node_name(tensor) in ends.needed and not graph.is_input(node_name(tensor)) and tensor in shapes:
            found[tensor] = plain_sizes(shapes[tensor].dims)
    return found | {graph.tensor(name): shape for name, shape in input_shapes.items()}
