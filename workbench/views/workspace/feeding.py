"""What a workspace feeds its graph: the user's feeds, brought to the present shapes, and generated ones."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.analysis import Shapes
from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes import InputShapes
from workbench.construct.conversion import converted
from workbench.errors import ArgumentError, counted
from workbench.feeds.files import FeedFile, FeedText
from workbench.feeds.made_up import FeedOptions, MadeUp, sample_feeds
from workbench.graph import Graph, node_name
from workbench.ops import Dims, Fact
from workbench.ops.fact import fits, format_dims

FeedSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | None

IN_VIEWS = FeedOptions("input_shapes= (--shape on the command line)", "feeds= (--feed, or the explorer's Feeds page)")
"""A report is made by a call or by a command, and may be read by someone who knows of neither."""

NAMING = "numpy.savez(path, NAME=array)"


class Feed(NamedTuple):
    """What one tensor is fed, and a sentence on where that is from. `value` is None for a feed that is set aside."""

    value: Any
    origin: str


def given_feeds(graph: Graph, feeds: FeedSource) -> dict[str, Any]:
    """Feeds by name, as given or from a file."""
    if feeds is None:
        return {}
    if isinstance(feeds, str | os.PathLike):
        return dict(FeedFile.read(feeds).feeds(graph, "", NAMING))
    if not isinstance(feeds, Mapping):
        raise ArgumentError(
            f"feeds must map names to arrays, or be the path of an .npz or .npy file, not a {type(feeds).__name__}."
        )
    found: dict[str, Any] = {}
    for name, value in feeds.items():
        found |= FeedFile.read(value).feeds(graph, name, NAMING) if isinstance(value, os.PathLike) else {name: value}
    return found


def prepared(name: str, given: Any, wanted: Fact, *, is_shape_fixed: bool) -> Feed:
    """A user's feed for a tensor. If the user has fixed the tensor's shape, it gives way to that."""
    if isinstance(given, FeedFile):
        array, steps = given.adapted_to(name, wanted)
        return Feed(array, f"From {os.path.basename(given.path)}: {', '.join(steps)}.")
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


def missing_feeds(shapes: Shapes, given: Mapping[str, Any], input_shapes: InputShapes, fetches: list[str]) -> MadeUp:
    """Generated feeds for the inputs that the given ones leave out."""
    graph, ends = shapes.graph, ranked_ends(shapes.graph)
    fed = {graph.tensor(name) for name in given}
    wanted: dict[str, Any] = dict.fromkeys(fed, ())  # only so that nothing is made up for what lies above them
    for tensor in ends.inputs.values():
        if node_name(tensor) in ends.needed and not graph.is_input(node_name(tensor)) and tensor in shapes:
            wanted.setdefault(tensor, plain_sizes(shapes[tensor].dims))
    wanted |= {graph.tensor(name): shape for name, shape in input_shapes.items() if graph.tensor(name) not in fed}
    made = sample_feeds(graph, wanted, outputs=fetches, options=IN_VIEWS)
    return MadeUp({name: value for name, value in made.items() if graph.tensor(name) not in fed}, IN_VIEWS)
