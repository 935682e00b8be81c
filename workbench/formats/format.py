"""What loading and saving ask of a dialect: to know, read and write its files."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from workbench.errors import ArgumentError, listing
from workbench.formats.locations import Location, OnDisk, on_disk
from workbench.formats.wire import Chunks, Span
from workbench.graph import Graph
from workbench.graph.dialects import DEFAULT_DIALECT, dialect_names, dialect_part

T = TypeVar("T")


class Holds(Enum):
    """What sort of thing a file holds."""

    GRAPH = auto()  # a graph and no more, as `save` writes it
    MODEL = auto()  # a graph with more around it
    LOG = auto()  # a record of a run, which may have a graph in it
    WEIGHTS = auto()
    ARCHIVE = auto()
    TEXT = auto()  # not yet looked into


class FileKind(NamedTuple):
    """What a file is. `name` is for its reader, and `description` for a user who is about to overwrite it."""

    name: str
    holds: Holds
    description: str = ""
    dialect: str | None = None


TEXT = FileKind("text", Holds.TEXT)


class Encoded(NamedTuple):
    """The content of a graph's file, and the new files that it needs: each with its content, or a path to link to."""

    chunks: Chunks
    data: Mapping[Path, Chunks | Path]


class SeveralSignaturesError(ArgumentError):
    """A model has several signatures, `keys`, and none of them is the default."""

    keys: Sequence[str] = ()

    @classmethod
    def of(cls, label: str, keys: Sequence[str], option: str = "signature=") -> SeveralSignaturesError:
        offered = listing(map(repr, keys), 50)
        error = cls(f"{label} has several signatures and no default. Choose one with {option}: {offered}.")
        error.keys = keys
        return error


@dataclass(frozen=True)
class Request:
    """The options of `load`."""

    signature: str | None
    tags: frozenset[str] | None
    checkpoint: Location | None
    strict: bool

    @staticmethod
    def checked(signature: Any, tags: Any, checkpoint: Any, strict: bool) -> Request:
        if not isinstance(signature, str | None):
            raise ArgumentError(f"signature= takes a name, not {signature!r}.")
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise ArgumentError(f"checkpoint= takes a path, not {checkpoint!r}.")
        if tags is not None:
            names = re.findall(r"[^,\s]+", tags) if isinstance(tags, str) else tags
            names = list(names) if isinstance(names, Iterable) else [names]
            if not all(isinstance(name, str) for name in names):
                raise ArgumentError(f"tags= takes names, such as ['serve'], not {tags!r}.")
            tags = frozenset(names)
        return Request(signature, tags, None if checkpoint is None else on_disk(checkpoint), strict)


class Format(ABC):
    """The files of one dialect. A method that finds something gives None for a file that is not this dialect's.

    An error raised here is a clause about "it", the file, whose name the caller adds.
    """

    noun: str
    """Its models in a message, as in "it is not a TensorFlow graph"."""
    kinds: Sequence[str]
    """What a user may give, in words."""
    suffixes: Sequence[tuple[str, str]]
    """Those under which a graph is saved, each with the encoding that it stands for."""
    has_one_message = True
    """Whether a file is one protobuf message, and so within that format's limit on size."""
    folder_format: str | None = None
    """What `save(format=)` calls a model that is a whole folder, if the dialect has such a thing."""

    @abstractmethod
    def by_sure_mark(self, span: Span) -> FileKind | None:
        """What a file is, if it has a mark that no other kind of file has."""

    def by_message(self, span: Span) -> FileKind | None:
        """What a binary protobuf message is."""
        return None

    def by_text(self, span: Span) -> FileKind | None:
        """What a text file is."""
        return None

    def mentions_a_model(self, text: str) -> bool:
        """Whether the start of a text has a word that only a model has."""
        return False

    def model_in(self, folder: Location) -> Location | None:
        """The file that makes a whole folder one model."""
        return None

    def graph_beside(self, location: Location) -> Location | None:
        """The graph that belongs to a lesser file of a model, or to a path that its files share."""
        return None

    def unmarked(self, location: Location) -> Holds | None:
        """For a file that is told by its name alone: WEIGHTS, or MODEL for any other part of one."""
        return None

    def is_litter(self, location: Location) -> bool:
        """Whether a file looks like a model, but only describes one."""
        return False

    def latest(self, models: Sequence[Location]) -> Location | None:
        """The one to open, if these are versions of one model."""
        return None

    def part_of_a_model(self, location: OnDisk) -> str | None:
        """What of a model a file is by its name and place, in words."""
        return None

    def weights_alone(self) -> str:
        """What a file of weights without its graph is, and the way out."""
        return f"{self.noun}: its weights alone. Open the model's own file"

    @abstractmethod
    def read(self, span: Span, kind: FileKind, location: Location, request: Request) -> Graph:
        """The model in a file, with whatever lies beside it."""

    def read_object(self, source: Any, read: Callable[[bytes, str], Graph]) -> tuple[str, Graph] | None:
        """A name for an object of the running framework, and its graph. `read` opens bytes under such a name."""
        return None

    def data_files(self, model: Path) -> list[Path]:
        """The files of bare weights that the model in a file names, as far as they exist."""
        return []

    @abstractmethod
    def encode(self, graph: Graph, target: Path) -> Encoded:
        """A graph as the file `target`."""

    def with_shapes_declared(self, graph: Graph) -> Graph:
        """The graph whose file declares the inferred shape of every tensor."""
        raise ArgumentError(f"The file of {self.noun} has no place for formulas in shapes. Leave that option out.")

    def encode_folder(self, graph: Graph, folder: OnDisk) -> Mapping[str, Chunks]:
        """The files of a graph in the `folder_format`, by relative path. It refuses to lose what the folder serves."""
        raise NotImplementedError

    def strangers_in(self, folder: OnDisk) -> Sequence[Location]:
        """What a folder holds that is no part of a model in the `folder_format`."""
        return folder.children()


def format_of(dialect: str) -> Format:
    found: Format = dialect_part(dialect, "files")
    return found


def formats() -> Iterator[Format]:
    """The format of each dialect, the default one first."""
    return map(format_of, sorted(dialect_names(), key=lambda name: name != DEFAULT_DIALECT))


def first_found(ask: Callable[[Format], T | None]) -> T | None:
    """The first answer that a format has."""
    return next((found for found in map(ask, formats()) if found is not None), None)


def any_model() -> str:
    """`a TensorFlow graph`, or whatever else may be opened."""
    return " or ".join(each.noun for each in formats())


def any_kind() -> str:
    """The kinds of file that may be opened, as a list in words."""
    *others, last = (kind for each in formats() for kind in each.kinds)
    return f"{', '.join(others)} or {last}"
