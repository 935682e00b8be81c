"""Writing a model that is a folder: whole or not at all, and in place of nothing but such a model."""

from __future__ import annotations

import os
from pathlib import Path

from workbench.errors import FileError, listing
from workbench.formats.format import Format
from workbench.formats.locations import OnDisk
from workbench.formats.replacing import replace_folder
from workbench.formats.writing import (
    ANYONE_MAY_WRITE,
    FilePath,
    Saved,
    check_parent,
    failure_reported,
    path_to_write,
    refuse_blob,
)
from workbench.graph import Graph


def write_folder(path: FilePath, kind: Format, graph: Graph) -> Saved:
    """Writes a graph in a format that is a folder."""
    target = check_folder(path, kind)
    with failure_reported(target):
        real = Path(os.path.realpath(target))
        files = kind.encode_folder(graph, OnDisk(real))
        replace_folder(real, files)
    return Saved(tuple(target / name for name in sorted(files)))


def check_folder(path: FilePath, kind: Format) -> Path:
    """The path, if `write_folder` may write there."""
    target = path_to_write(path)
    with failure_reported(target):
        real = Path(os.path.realpath(target))
        if part := kind.part_of_a_model(OnDisk(real)):
            raise FileError(f"that is the place of {part}. Choose another name")
        if real.exists():
            _check_old_folder(real, kind)
        check_parent(target)
    return target


def _check_old_folder(folder: Path, kind: Format) -> None:
    if not folder.is_dir():
        raise FileError("it is a file, and this format is a folder. Choose another name, or delete it first")
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        refuse_blob(path)
    if others := kind.strangers_in(OnDisk(folder)):
        names = listing(os.path.relpath(str(other), folder) for other in others)
        raise FileError(f"the folder holds {names}, which would be lost. Choose another name, or move that away")
    if Path.cwd().is_relative_to(folder):
        raise FileError("it is the working directory, or holds it. Choose another name")
    for path in paths:
        if not path.is_symlink() and not (path.stat().st_mode & ANYONE_MAY_WRITE and os.access(path, os.W_OK)):
            raise FileError(f"{path} is read-only. Choose another name, or make it writable")
