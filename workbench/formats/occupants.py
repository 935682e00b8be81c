"""Tells whether a file that is about to be replaced is a model, or a part of one."""

from __future__ import annotations

import contextlib
import os
import zipfile
from pathlib import Path

from workbench.errors import FileError
from workbench.formats.detection import HEAD, ForeignError, identify
from workbench.formats.format import FileKind, Holds, first_found, formats
from workbench.formats.locations import OnDisk
from workbench.formats.wire import DamagedError, Span
from workbench.graph.mapped import FileStamp

_FOREIGN = FileKind("foreign", Holds.MODEL, "a model in another format")
_DAMAGED = FileKind("damaged", Holds.GRAPH, "a model's graph")  # it starts as a graph does, and may yet be mended
_MOST_FOLDERS_UP = 2
_WEIGHTS: dict[FileStamp, str] = {}


def note_weights(path: Path, description: str) -> None:
    """Notes that a model was loaded with this file of bare weights, which nothing in it tells from any other file."""
    _WEIGHTS[FileStamp.of(path)] = description


def occupant(path: Path) -> FileKind | None:
    """What of a model the file is; None if it is nothing of the kind."""
    if description := _WEIGHTS.get(FileStamp.of(path)):
        return _part(description)
    for name in (os.path.abspath(path), os.path.realpath(path)):
        for each in formats():
            if description := each.part_of_a_model(OnDisk(Path(name))):
                return _part(description)
    with OnDisk(path).open() as span:
        return _by_content(span, path)


def _part(description: str) -> FileKind:
    return FileKind("part", Holds.MODEL, description)


def _named_by_a_model(path: Path) -> FileKind | None:
    """Looks for a model nearby that keeps its weights in the file."""
    for folder in Path(os.path.realpath(path)).parents[: _MOST_FOLDERS_UP + 1]:
        for each in formats():
            for model in (found for suffix, _ in each.suffixes for found in folder.glob(f"*{suffix}")):
                with contextlib.suppress(OSError):  # it is somebody else's
                    if model.is_file() and any(map(path.samefile, each.data_files(model))):
                        return _part(f"the external data of {model.name}")
    return None


def _by_content(span: Span, path: Path) -> FileKind | None:
    try:
        kind = identify(span)
    except ForeignError as error:
        return _FOREIGN if error.may_be_model else None
    except DamagedError:
        return _named_by_a_model(path) or _DAMAGED
    except FileError:
        return _named_by_a_model(path)
    if kind.holds is Holds.ARCHIVE and _is_npz(path):
        return None
    if kind.holds is not Holds.TEXT:
        return kind
    if b"\0" in span.peek(0, HEAD) and (part := _named_by_a_model(path)):  # numbers can pass for UTF-16
        return part
    return first_found(lambda each: each.by_text(span))


def _is_npz(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError):
        return False
