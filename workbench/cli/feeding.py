"""Turns each --feed, and each --value of `run`, into an array that suits its input."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from workbench.analysis import infer_shapes
from workbench.cli import values
from workbench.construct.conversion import converted
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, FileError, MissingFileError
from workbench.formats.arrays import only_input, read_feeds
from workbench.formats.media import adapted, is_media
from workbench.graph import Array, DType, Graph
from workbench.ops import Dims, Fact
from workbench.ops.fact import fits, format_dims
from workbench.views.parsing import parse_value
from workbench.views.text import printable

_ARRAY_SUFFIXES = (".npy", ".npz")
_ARRAY_STARTS = (b"\x93NUMPY", b"PK")


def feeds(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The arrays of every --feed, by input. For a file that is no array, a line says what was made of it."""
    found: dict[str, Array] = {}
    for text in args.feed:
        name, path = values.feed_source(text)
        naming = f"--feed NAME={path}"
        contents = _unless_arrays(path)
        if contents is None:
            found |= read_feeds(graph, path, name, naming=naming)
        else:
            name = name or only_input(graph, path, naming)
            found[name] = _from_file(_wanted(graph, args, name), name, path, contents, args)
    return found


def _unless_arrays(path: str) -> bytes | None:
    """The content of a file; None for one of numpy's."""
    if path.endswith(_ARRAY_SUFFIXES):
        return None
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(8)
            return None if start.startswith(_ARRAY_STARTS) else start + file.read()
    except FileNotFoundError:
        raise MissingFileError(f"There is no file {path}.") from None


def _wanted(graph: Graph, args: Namespace, name: str) -> Fact:
    """The dtype and shape of a tensor that is to be fed."""
    shapes = values.shapes(args.shape)
    graph = opened(graph, [name, *shapes])
    [tensor] = resolve(graph, (), [name]).feeds
    return infer_shapes(graph, shapes).facts.get(tensor, Fact(None, None))


def _from_file(wanted: Fact, name: str, path: str, contents: bytes, args: Namespace) -> Array:
    dtype = wanted.dtype or DType.of("float32")
    if dtype != "string" and not is_media(contents):
        raise FileError(
            f"Cannot read {path}: it is no .npy or .npz file, no JPEG, PNG, GIF or BMP picture, and no WAV file. "
            "Write feeds with numpy.save or numpy.savez."
        )
    try:
        array, steps = adapted(contents, dtype.base, wanted.dims)
    except ValueError as error:
        raise ArgumentError(
            f"Cannot feed {path} to {name!r}: {error}. Give another file, or an .npy file that numpy.save wrote."
        ) from None
    line = f"Fed {path} to {name} as {dtype}{format_dims(array.shape)}: {', '.join(steps)}."
    print(printable(line), file=sys.stderr if args.json else sys.stdout)
    return array


def literals(graph: Graph, args: Namespace) -> dict[str, Array]:
    """The array of every --value, by input."""
    found = {}
    for name, text in values.value_texts(args.value).items():
        wanted = _wanted(graph, args, name)
        value = _as_strings(text) if wanted.dtype == "string" else parse_value(text)
        try:
            found[name] = _fitted(converted(value, wanted.dtype), wanted.dims)
        except ValueError as error:
            raise ArgumentError(f"The input {name!r} takes {wanted.dtype}, but --value gives it {error}.") from None
    return found


def _as_strings(text: str) -> Any:
    """A quoted string or a list of such is a literal. Anything else, even `42`, is the text itself."""

    def is_strings(value: Any) -> bool:
        return all(map(is_strings, value)) if isinstance(value, list) else isinstance(value, str | bytes)

    value = parse_value(text)
    return value if is_strings(value) else text


def _fitted(array: Array, dims: Dims | None) -> Array:
    """A single value fills the input's shape. A list gets the one axis that it lacks: the batch, or else the last."""
    if dims is None:
        return array
    if array.ndim == 0:
        return np.broadcast_to(array, [size if isinstance(size, int) else 1 for size in dims])
    return next((each for each in (array, array[None], array[..., None]) if fits(each.shape, dims)), array)
