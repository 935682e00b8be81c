"""Turns each --feed, and each --value of `run`, into an array that suits its input."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace

from workbench.cli import values
from workbench.feeds.files import FeedFile, wanted_by
from workbench.feeds.literals import FeedText
from workbench.feeds.options import FeedOptions
from workbench.feeds.pixels import as_pixels
from workbench.feeds.sounds import as_rate
from workbench.graph import Array, Graph
from workbench.views.text import printable

FLAGS = FeedOptions("--shape NAME=SIZES", "--feed NAME=PATH", "--pixels", "--rate")


def files(graph: Graph, args: Namespace) -> dict[str, Array | FeedFile]:
    """What every --feed holds, by input: an array, or else the file with --pixels and --rate."""
    pixels = None if args.pixels is None else as_pixels(args.pixels)
    rate = None if args.rate is None else as_rate(args.rate)
    found: dict[str, Array | FeedFile] = {}
    for text in args.feed:
        name, path = values.feed_source(text)
        file = replace(FeedFile.read(path), pixels=pixels, rate=rate)
        found |= file.feeds(graph, name, f"--feed NAME={path}")
    return found


def feeds(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The arrays of every --feed, by input. For a file that is no array, a line says what was made of it."""
    return {
        name: _from_file(graph, args, name, feed) if isinstance(feed, FeedFile) else feed
        for name, feed in files(graph, args).items()
    }


def _from_file(graph: Graph, args: Namespace, name: str, file: FeedFile) -> Array:
    graph, wanted = wanted_by(graph, name, values.shapes(args.shape))
    adapted = file.adapted_to(graph, name, wanted, FLAGS)
    tell(args, file.account(name, adapted))
    return adapted.array


def tell(args: Namespace, sentence: str) -> None:
    """Prints a line about the feeds, and keeps it out of any JSON."""
    print(printable(sentence), file=sys.stderr if args.json else sys.stdout)


def literal(graph: Graph, args: Namespace, name: str, text: str) -> Array:
    """The array of one --value."""
    _, wanted = wanted_by(graph, name, values.shapes(args.shape))
    return FeedText(text).array_for(name, wanted, "--value")


def literals(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The array of every --value, by input."""
    return {name: literal(graph, args, name, text) for name, text in values.value_texts(args.value).items()}
