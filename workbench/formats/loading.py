"""Opening whatever a user has: finds the model, tells its format, reads it and checks it."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from workbench.construct.validate import hazards, problems
from workbench.errors import ArgumentError, FileError, GraphError, MissingFileError, did_you_mean
from workbench.formats import detection, limits
from workbench.formats.places import OnDisk, Place, in_memory, on_disk
from workbench.formats.search import LESSER_FILES, NO_GRAPH_IN_CHECKPOINT, find_model, graph_beside, is_data_shard
from workbench.formats.tensorflow.model import Request, read_model
from workbench.formats.tensorflow.nesting import TOO_DEEP, is_too_deep
from workbench.formats.wire import DamagedError, Span
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.graph.bulk import bulk_work

if TYPE_CHECKING:
    from workbench.formats.archives import Unpacker

_MOST_PROBLEMS = 12
_BYTES = "the given bytes"


def load(
    source: Any,
    *,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    strict: bool = True,
) -> Graph:
    """Opens a model. Its format is told by its content.

    `source` is a path, bytes or an open file: a GraphDef (binary or text), a MetaGraph, a SavedModel, or a folder or
    archive that holds one. It may also be a live `tf.Graph`, `GraphDef` or concrete function.

    `tags` picks a MetaGraph of a SavedModel, and `signature` one of its signatures. `checkpoint` names the checkpoint
    to restore variables from, in place of the model's own. With `strict=False` a malformed graph, or one whose
    weights cannot be read, opens for viewing, and `graph.context.problems` says what is wrong.
    """
    request = Request.checked(signature, tags, checkpoint, strict)
    with bulk_work():
        if _is_live(source):
            from workbench.formats.tensorflow.live import read_live

            label, graph = read_live(source, lambda data, name: _read(in_memory(data, name), request))
            name = label
        else:
            place = _place_of(source)
            label, name, graph = str(place), place.name, _read(place, request)
        found = (*graph.context.problems, *graph.derived(problems))
    if found and strict:
        more = f" There are {len(found) - _MOST_PROBLEMS} more problems." if len(found) > _MOST_PROBLEMS else ""
        raise GraphError(
            f"The graph in {label} is malformed. {' '.join(found[:_MOST_PROBLEMS])}{more} "
            "To view it all the same, load it with strict=False."
        )
    if failing := hazards(graph):
        warnings.warn(f"The graph in {label} has a fault. {failing[0]}", stacklevel=2)
        found = (*found, *failing)
    # Nobody else has seen this graph yet, and a new one would lose what validation has worked out about it.
    graph.context = dataclasses.replace(graph.context, problems=found, source="" if name == _BYTES else name)
    if isinstance(source, str | os.PathLike):
        graph.opened_by = _as_python(source, signature, request.tags, checkpoint, strict)
    return graph


def _as_python(path: Any, signature: str | None, tags: Any, checkpoint: Any, strict: bool) -> str:
    options: dict[str, Any] = {"signature": signature, "tags": None if tags is None else sorted(tags)}
    options |= {"checkpoint": checkpoint and os.fspath(checkpoint), "strict": None if strict else False}
    given = "".join(f", {name}={value!r}" for name, value in options.items() if value is not None)
    return f"wb.load({os.fspath(path)!r}{given})"


def _is_live(source: Any) -> bool:
    return not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) and not hasattr(source, "read")


def _place_of(source: Any) -> Place:
    if not isinstance(source, str | os.PathLike):
        try:
            data = source.read() if hasattr(source, "read") else bytes(source)
        except (OSError, ValueError) as error:
            raise FileError(f"Cannot read the given file: {error}. It must be open, in binary mode.") from error
        return in_memory(data.encode(errors="replace") if isinstance(data, str) else data, _BYTES)
    text = os.fsdecode(source)
    if not text:
        raise ArgumentError("The path to load is empty.")
    place = on_disk(text)
    if place.is_file() or place.is_folder():
        return place
    if "\n" in text or "{" in text:
        raise MissingFileError("There is no such file. To load a graph from its text, pass bytes: text.encode().")
    if "://" in text:
        raise MissingFileError(f"{text} is an address, and nothing is fetched from the network. Download it first.")
    if os.path.exists(place.path):
        raise FileError(f"Cannot read {place}: it is not a regular file or a folder. Read it yourself, and pass bytes.")
    return graph_beside(place) or _missing(place)


def _missing(place: OnDisk) -> Place:
    if (index := place.parent / f"{place.name}.index").is_file():
        return index
    try:
        near = did_you_mean(place.name, [child.name for child in place.parent.children()])
    except OSError:
        near = ""
    raise MissingFileError(f"There is no file or folder {place}{near}.")


def _read(place: Place, request: Request) -> Graph:
    with ExitStack() as stack:
        reader = _Reader(place, request, stack)
        try:
            return reader.read(place)
        except (DamagedError, DecodeError) as error:
            detail = error if isinstance(error, DamagedError) else "a message in it is garbled"
            cause = f"it is cut off or damaged ({detail}). Copy or download it again"
        except FileError as error:
            cause = str(error)
        except OSError as error:
            cause = f"{error.strerror or error}" + (f" ({error.filename})" if error.filename else "")
        except MemoryError:
            cause = "there is not enough memory for it"
    raise FileError(f"Cannot read {reader.current}: {cause}.")


class _Reader:
    """Goes through folders, archives and encodings until it reaches a binary message."""

    def __init__(self, place: Place, request: Request, stack: ExitStack) -> None:
        self.current = place
        self._request, self._stack = request, stack
        self._unpacker: Unpacker | None = None

    def read(self, place: Place) -> Graph:
        self.current = place
        if not place.is_file():
            place = find_model(place)
        elif _is_companion(place):
            place = graph_beside(place) or place
        self.current = place
        if is_data_shard(place):
            raise FileError(f"it is part of {NO_GRAPH_IN_CHECKPOINT}")
        return self._read_file(self._stack.enter_context(place.open()), place)

    def _read_file(self, span: Span, place: Place) -> Graph:
        kind = detection.identify(span)
        if kind in detection.ARCHIVES:
            content = self._unpack(span, kind, place)
            return self.read(content) if isinstance(content, Place) else self._read_file(content, place)
        if kind == detection.CHECKPOINT:
            if (graph := graph_beside(place)) and graph != place:
                return self.read(graph)
            raise FileError(f"it is {NO_GRAPH_IN_CHECKPOINT}")
        if span.size > (limit := limits.TEXT_BYTES if kind == detection.TEXT else limits.MESSAGE_BYTES):
            form = "text" if kind == detection.TEXT else "binary"
            raise FileError(f"it is past the limit of {format_bytes(limit)} for a {form} graph")
        if kind == detection.TEXT:
            from workbench.formats.tensorflow.text import read_text

            span, kind = read_text(span, str(place))
        try:
            return read_model(span, kind, place, self._request)
        except DecodeError:
            if is_too_deep(span, kind):
                raise FileError(TOO_DEEP) from None
            raise

    def _unpack(self, span: Span, kind: str, place: Place) -> Span | Place:
        from workbench.formats.archives import Unpacker

        if self._unpacker is None:
            self._unpacker = self._stack.enter_context(closing(Unpacker(span.size)))
        return self._unpacker.unpack(span, kind, str(place))


def _is_companion(place: Place) -> bool:
    """Whether a file is one of those that lie beside a graph and have no mark in their content."""
    return place.name in ("checkpoint", *LESSER_FILES) or is_data_shard(place)
