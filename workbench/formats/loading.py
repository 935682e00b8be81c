"""Opening whatever a user has: finds the model, tells its format, reads it and checks it."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from workbench.construct.extract import without_value
from workbench.construct.validate import hazards, problems
from workbench.errors import ArgumentError, FileError, GraphError, MissingFileError, did_you_mean, listing
from workbench.formats import detection, limits
from workbench.formats.companions import label_files, preprocessor_config
from workbench.formats.format import Holds, Request, first_found, format_of, formats
from workbench.formats.locations import Location, OnDisk, in_memory, on_disk
from workbench.formats.search import find_model
from workbench.formats.wire import DamagedError, Span
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.graph.bulk import bulk_work
from workbench.graph.dialects import DEFAULT_DIALECT
from workbench.ops.dialect import dialect_of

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

    `source` is a path, bytes or an open file: an ONNX or TensorFlow Lite model, a GraphDef, a MetaGraph, a SavedModel,
    a TensorBoard event log, or a folder or archive that holds one. It may also be a live `tf.Graph`, `GraphDef`,
    concrete function or `onnx.ModelProto`.

    `tags` picks a MetaGraph of a SavedModel, and `signature` one of its signatures. `checkpoint` names the checkpoint
    to restore variables from, in place of the model's own. With `strict=False` a malformed graph, or one whose
    weights cannot be read, opens for viewing, and `graph.context.problems` says what is wrong.
    """
    request = Request.checked(signature, tags, checkpoint, strict)
    preprocessor = b""
    labels: dict[str, bytes] = {}
    with bulk_work():
        if _is_live(source):
            label, graph = _read_object(source, request)
            name = label
        else:
            location = _location_of(source)
            label, name, graph = str(location), location.name, _read(location, request)
            preprocessor = preprocessor_config(location)
            labels = label_files(location)
        found = (*graph.context.problems, *graph.derived(problems))
    if found and strict:
        more = f" There are {len(found) - _MOST_PROBLEMS} more problems." if len(found) > _MOST_PROBLEMS else ""
        raise GraphError(
            f"The graph in {label} is malformed. {' '.join(found[:_MOST_PROBLEMS])}{more} "
            "To view it all the same, load it with strict=False."
        )
    if failing := (*hazards(graph), *_unmatched_weights(graph)):
        warnings.warn(f"The graph in {label} has a fault. {failing[0]}", stacklevel=2)
        found = (*found, *failing)
    # Nobody else has seen this graph yet, and a new one would lose what validation has worked out about it.
    file_name = "" if name == _BYTES else name
    graph.context = dataclasses.replace(
        graph.context, problems=found, source=file_name, preprocessor=preprocessor, label_files=labels
    )
    graph.is_as_loaded = True
    if isinstance(source, str | os.PathLike):
        graph.opened_from = os.path.abspath(os.path.expanduser(os.fsdecode(source)))
        graph.opened_by = _as_python(source, signature, request.tags, checkpoint, strict)
        short_checkpoint = request.checkpoint.name if request.checkpoint else None
        graph.opened_by_name = _as_python(name, signature, request.tags, short_checkpoint, strict)
    return graph


def _unmatched_weights(graph: Graph) -> list[str]:
    """Names the variables that the outputs need and nothing fills, in a model that should have come with them."""
    context = graph.context
    should_have_them = dialect_of(context).has_checkpoints and (context.variables or context.signature is not None)
    if not should_have_them or not without_value(graph, graph.nodes):
        return []
    from workbench.analysis.ends import ranked_ends

    missing = without_value(graph, ranked_ends(graph).needed)
    if not missing:
        return []
    return [
        f"No stored weights could be matched to the variable {listing(map(repr, missing))}, which the outputs need. "
        "Give the model's own checkpoint with checkpoint=, or export the model again."
    ]


def _as_python(path: Any, signature: str | None, tags: Any, checkpoint: Any, strict: bool) -> str:
    options: dict[str, Any] = {"signature": signature, "tags": None if tags is None else sorted(tags)}
    options |= {"checkpoint": checkpoint and os.fspath(checkpoint), "strict": None if strict else False}
    given = "".join(f", {name}={value!r}" for name, value in options.items() if value is not None)
    return f"wb.load({os.fspath(path)!r}{given})"


def _read_object(source: Any, request: Request) -> tuple[str, Graph]:
    def read(data: bytes, name: str) -> Graph:
        return _read(in_memory(data, name), request)

    found = first_found(lambda each: each.read_object(source, read))
    if found is None:
        raise ArgumentError(f"load takes a path, bytes or a framework's graph, not a {type(source).__name__}.")
    return found


def _is_live(source: Any) -> bool:
    return not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) and not hasattr(source, "read")


def _location_of(source: Any) -> Location:
    if not isinstance(source, str | os.PathLike):
        try:
            data = source.read() if hasattr(source, "read") else bytes(source)
        except (OSError, ValueError) as error:
            raise FileError(f"Cannot read the given file: {error}. It must be open, in binary mode.") from error
        return in_memory(data.encode(errors="replace") if isinstance(data, str) else data, _BYTES)
    text = os.fsdecode(source)
    if not text:
        raise ArgumentError("The path to load is empty.")
    location = on_disk(text)
    if location.is_file() or location.is_folder():
        return location
    if "\n" in text or "{" in text:
        raise MissingFileError("There is no such file. To load a graph from its text, pass bytes: text.encode().")
    if "://" in text:
        raise MissingFileError(f"{text} is an address, and nothing is fetched from the network. Download it first.")
    if os.path.exists(location.path):
        raise FileError(
            f"Cannot read {location}: it is not a regular file or a folder. Read it yourself, and pass bytes."
        )
    return first_found(lambda each: each.graph_beside(location)) or _missing(location)


def _missing(location: OnDisk) -> Location:
    if (index := location.parent / f"{location.name}.index").is_file():
        return index
    try:
        near = did_you_mean(location.name, [child.name for child in location.parent.children()])
    except OSError:
        near = ""
    raise MissingFileError(f"There is no file or folder {location}{near}.")


def _read(location: Location, request: Request) -> Graph:
    with ExitStack() as stack:
        reader = _Reader(location, request, stack)
        try:
            return reader.read(location)
        except DamagedError as error:
            cause = f"it is cut off or damaged ({error}). Copy or download it again"
        except FileError as error:
            cause = str(error)
        except OSError as error:
            cause = f"{error.strerror or error}" + (f" ({error.filename})" if error.filename else "")
        except MemoryError:
            cause = "there is not enough memory for it"
    raise FileError(f"Cannot read {reader.current}: {cause}.")


class _Reader:
    """Goes through folders, archives and lesser files until it reaches a model, which its dialect then reads."""

    def __init__(self, location: Location, request: Request, stack: ExitStack) -> None:
        self.current = location
        self._request, self._stack = request, stack
        self._unpacker: Unpacker | None = None

    def read(self, location: Location) -> Graph:
        self.current = location
        if not location.is_file():
            location = find_model(location)
        for each in formats():
            if each.unmarked(location) is not None:
                location = each.graph_beside(location) or location
            self.current = location
            if each.unmarked(location) is Holds.WEIGHTS:
                raise FileError(f"it is part of {each.weights_alone()}")
        return self._read_file(self._stack.enter_context(location.open()), location)

    def _read_file(self, span: Span, location: Location) -> Graph:
        kind = detection.identify(span)
        if kind.holds is Holds.ARCHIVE:
            content = self._unpack(span, kind.name, location)
            return self.read(content) if isinstance(content, Location) else self._read_file(content, location)
        is_text = kind.holds is Holds.TEXT
        claimed = kind if kind.dialect else first_found(lambda each: each.by_text(span))
        reader = format_of((claimed and claimed.dialect) or DEFAULT_DIALECT)
        if kind.holds is Holds.WEIGHTS:
            graph = reader.graph_beside(location)
            if graph is None or graph == location:
                raise FileError(f"it is {reader.weights_alone()}")
            return self.read(graph)
        limit, form = (limits.TEXT_BYTES, "text") if is_text else (limits.MESSAGE_BYTES, "binary")
        if span.size > limit and kind.holds is not Holds.LOG and reader.has_one_message:
            raise FileError(f"it is past the limit of {format_bytes(limit)} for a {form} graph")
        return reader.read(span, kind, location, self._request)

    def _unpack(self, span: Span, kind: str, location: Location) -> Span | Location:
        from workbench.formats.archives import Unpacker

        if self._unpacker is None:
            self._unpacker = self._stack.enter_context(closing(Unpacker(span.size)))
        return self._unpacker.unpack(span, kind, str(location))
