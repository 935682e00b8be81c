"""Turns each --feed, and each --value of `run`, into an array that suits its input."""

from __future__ import annotations

import sys
from argparse import Namespace

from workbench.analysis import infer_shapes
from workbench.cli import values
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.feeds.files import FeedFile, FeedText
from workbench.feeds.made_up import FeedOptions
from workbench.graph import Array, Graph
from workbench.ops import Fact
from workbench.ops.fact import format_dims
from workbench.views.text import printable

FLAGS = FeedOptions("--shape NAME=SIZES", "--feed NAME=PATH")


def feeds(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The arrays of every --feed, by input. For a file that is no array, a line says what was made of it."""
    found: dict[str, Array] = {}
    for text in args.feed:
        given_name, path = values.feed_source(text)
        for name, feed in FeedFile.read(path).feeds(graph, given_name, f"--feed NAME={path}").items():
            found[name] = _from_file(graph, args, name, feed) if isinstance(feed, FeedFile) else feed
    return found


def _wanted(graph: Graph, args: Namespace, name: str) -> Fact:
    """The dtype and shape of a tensor that is to be fed."""
    shapes = values.shapes(args.shape)
    graph = opened(graph, [name, *shapes])
    [tensor] = resolve(graph, (), [name]).feeds
    return infer_shapes(graph, shapes).facts.get(tensor, Fact(None, None))


def _from_file(graph: Graph, args: Namespace, name: str, file: FeedFile) -> Array:
    wanted = _wanted(graph, args, name)
    array, steps = file.adapted_to(name, wanted)
    line = f"Fed {file.path} to {name} as {wanted.dtype or 'float32'}{format_dims(array.shape)}: {', '.join(steps)}."
    print(printable(line), file=sys.stderr if args.json else sys.stdout)
    return array


def literals(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The array of every --value, by input."""
    texts = values.value_texts(args.value)
    return {name: FeedText(text).array_for(name, _wanted(graph, args, name), "--value") for name, text in texts.items()}
