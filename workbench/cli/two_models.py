"""What the commands with two models or many samples share: opening the second model, and reading the feeds."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from workbench.cli import feeding, values
from workbench.comparison.setup import Wording
from workbench.errors import ArgumentError, MissingFeedError, UnknownNameError
from workbench.feeds.files import FeedFile
from workbench.feeds.samples import Samples, files_in, is_folder
from workbench.graph import Array, Graph

PAIR_OPTION = "--pair NAME_IN_A=NAME_IN_B"


def wording(args: Namespace) -> Wording:
    return Wording(feeding.FLAGS, PAIR_OPTION, partial(feeding.tell, args))


def open_second(args: Namespace) -> Graph:
    options = {"signature": args.second_signature, "tags": args.second_tags, "checkpoint": args.second_checkpoint}
    return values.open_model(Namespace(file=args.second, **options), flag="--second-signature")


def feeds(first: Graph, second: Graph, args: Namespace) -> dict[str, Array | FeedFile] | Samples | None:
    """The feeds, which go by the names of either model. A folder among them has a file for each sample."""
    folders = [text for text in args.feed if is_folder(values.feed_source(text)[1])]
    found = feeding.files(first, _with_feeds(args, [text for text in args.feed if text not in folders]))
    for name, text in values.value_texts(args.value).items():
        try:
            found[name] = feeding.literal(first, args, name, text)
        except UnknownNameError:
            found[name] = feeding.literal(second, args, name, text)
    if not folders:
        return found or None
    if len(folders) > 1:
        raise ArgumentError("Give --feed one folder only. For several inputs, put an .npz file in it for each sample.")
    name, folder = values.feed_source(folders[0])

    def read(file: Path) -> dict[str, Array | FeedFile]:
        return found | feeding.files(first, _with_feeds(args, [f"{name}={file}" if name else str(file)]))

    return Samples(files_in(folder), read)


def _with_feeds(args: Namespace, texts: list[str]) -> Namespace:
    return Namespace(**vars(args) | {"feed": texts})


@contextmanager
def asking_for_feeds(advice: str) -> Iterator[None]:
    try:
        yield
    except MissingFeedError as error:
        raise MissingFeedError.of(error.inputs, advice) from None


def finite(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so such a number is null."""
    return {key: None if isinstance(each, float) and not math.isfinite(each) else each for key, each in fields.items()}
