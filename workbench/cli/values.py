"""Turns the words of a command line into graphs, shapes and arrays."""

from __future__ import annotations

import ast
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.errors import ArgumentError, listing
from workbench.formats import load
from workbench.formats.arrays import read_arrays
from workbench.formats.examples import example
from workbench.formats.writing import check_apart, check_destination
from workbench.graph import Array, Graph


def load_options(args: Namespace) -> dict[str, Any]:
    given = {"signature": args.signature, "tags": args.tags, "checkpoint": args.checkpoint}
    return {name: value for name, value in given.items() if value is not None}


def open_model(args: Namespace) -> Graph:
    if args.file is None:
        return example()
    return load(args.file, strict=not getattr(args, "lenient", False), **load_options(args))


def _pairs(flag: str, sample: str, texts: Iterable[str]) -> Iterable[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ArgumentError(f"{flag} takes a name and a value, as in {flag} {sample}, not {text!r}.")
        yield name, value


def shapes(texts: Iterable[str]) -> dict[str, list[int | str | None]]:
    def size(word: str) -> int | str | None:
        return None if word in ("?", "None", "-1") else int(word) if word.isdecimal() else word

    pairs = _pairs("--shape", "x=batch,224,224,3", texts)
    return {name: [size(word) for word in sizes.strip("[]() ").replace(",", " ").split()] for name, sizes in pairs}


def values(texts: Iterable[str]) -> dict[str, Any]:
    def value(text: str) -> Any:
        try:
            return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            return text

    return {name: value(text) for name, text in _pairs("--value", "training=False", texts)}


def _feed_source(text: str) -> tuple[str, str]:
    """The input's name, if any, and the path in a --feed."""
    if "=" not in text or Path(text).exists():
        return "", text
    name, _, path = text.partition("=")
    return name, path


def check_outputs(args: Namespace, outputs: Mapping[str, str | None], *, is_graph: bool = False) -> None:
    """Refuses, before any work is done, the paths (by flag) that cannot be written or at which a file would be lost."""
    written = [(flag, path) for flag, path in outputs.items() if path is not None]
    for _, path in written:
        check_destination(path, is_graph=is_graph)
    read = [("--feed", _feed_source(text)[1]) for text in args.feed]
    if args.file is not None and not is_graph:
        read.append(("FILE", args.file))
    check_apart(written, read)


def feeds(graph: Graph, texts: Iterable[str]) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for text in texts:
        name, path = _feed_source(text)
        arrays = read_arrays(path)
        unnamed = len(arrays) == 1 and (name or next(iter(arrays)) in ("", "arr_0"))
        if name and not unnamed:
            raise ArgumentError(
                f"{path} holds {len(arrays)} arrays, so it cannot be the one input {name!r}. Leave the name out."
            )
        if unnamed and not name and len(graph.inputs) != 1:
            raise ArgumentError(
                f"Say which input {path} is for, as in --feed NAME={path}. There are {listing(graph.inputs)}."
            )
        found |= {name or next(iter(graph.inputs)): next(iter(arrays.values()))} if unnamed else arrays
    return found
