"""Tells whether a file that is about to be replaced is a model, or a part of one."""

from __future__ import annotations

import os
import zipfile
from pathlib import Path

from workbench.errors import FileError
from workbench.formats.detection import ForeignError, identify
from workbench.formats.format import FileKind, Holds, first_found, formats
from workbench.formats.locations import OnDisk
from workbench.formats.wire import DamagedError, Span

_FOREIGN = FileKind("foreign", Holds.MODEL, "a model in another format")
_DAMAGED = FileKind("damaged", Holds.GRAPH, "a model's graph")  # it starts as a graph does, and may yet be mended


def occupant(path: Path) -> FileKind | None:
    """What of a model the file is; None if it is nothing of the kind."""
    for name in (os.path.abspath(path), os.path.realpath(path)):
        for each in formats():
            if description := each.part_of_a_model(OnDisk(Path(name))):
                return FileKind("part", Holds.MODEL, description)
    with OnDisk(path).open() as span:
        return _by_content(span, path)


def _by_content(span: Span, path: Path) -> FileKind | None:
    try:
        kind = identify(span)
    except ForeignError as error:
        return _FOREIGN if error.may_be_model else None
    except DamagedError:
        return _DAMAGED
    except FileError:
        return None
    if kind.holds is Holds.ARCHIVE and _is_npz(path):
        return None
    return first_found(lambda each: each.by_text(span)) if kind.holds is Holds.TEXT else kind


def _is_npz(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError):
        return False
