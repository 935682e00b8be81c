"""Turns the files and the text that a user gives into arrays that suit an input."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.construct.conversion import converted
from workbench.errors import ArgumentError, FileError, MissingFileError
from workbench.feeds.pictures import Adapted, adapted, is_media
from workbench.formats.arrays import only_input, read_feeds
from workbench.graph import Array, DType, Graph
from workbench.ops import Dims, Fact
from workbench.ops.fact import fits
from workbench.views.parsing import parse_value

_ARRAY_SUFFIXES = (".npy", ".npz")
_ARRAY_STARTS = (b"\x93NUMPY", b"PK")


class FeedFile(NamedTuple):
    """A picture, a sound or any other file. It becomes an array only once the input's shape is known."""

    path: str
    contents: bytes

    @staticmethod
    def read(path: str | os.PathLike[str]) -> FeedFile:
        try:
            return FeedFile(os.fspath(path), Path(path).expanduser().read_bytes())
        except FileNotFoundError:
            raise MissingFileError(f"There is no file {path}.") from None
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}.") from None

    def feeds(self, graph: Graph, name: str, naming: str) -> Mapping[str, Array | FeedFile]:
        """The arrays in one of numpy's files, or else this file, by input. `naming` shows how to name an input."""
        if self.path.endswith(_ARRAY_SUFFIXES) or self.contents.startswith(_ARRAY_STARTS):
            return read_feeds(graph, self.path, name, naming=naming, contents=self.contents)
        return {name or only_input(graph, self.path, naming): self}

    def adapted_to(self, name: str, wanted: Fact) -> Adapted:
        """The array for an input, with the steps that led to it."""
        dtype = wanted.dtype or DType.of("float32")
        if dtype != "string" and not is_media(self.contents):
            raise FileError(
                f"Cannot read {self.path}: it is no .npy or .npz file, no JPEG, PNG, GIF or BMP picture, and no WAV "
                "file. Write feeds with numpy.save or numpy.savez."
            )
        try:
            return adapted(self.contents, dtype.base, wanted.dims)
        except ValueError as error:
            raise ArgumentError(
                f"Cannot feed {self.path} to {name!r}: {error}. "
                "Give another file, or an .npy file that numpy.save wrote."
            ) from None


class FeedText(NamedTuple):
    """A number, a list or a text, as it was typed."""

    text: str

    def array_for(self, name: str, wanted: Fact, giver: str) -> Array:
        """`giver` says where it was typed, for the error."""
        value = _as_strings(self.text) if wanted.dtype == "string" else parse_value(self.text)
        try:
            return _fitted(converted(value, wanted.dtype), wanted.dims)
        except ValueError as error:
            raise ArgumentError(f"The input {name!r} takes {wanted.dtype}, but {giver} gives it {error}.") from None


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
