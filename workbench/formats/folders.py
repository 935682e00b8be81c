"""Writing a model that is a folder: whole or not at all, and in place of nothing but such a model."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from workbench.errors import ArgumentError, FileError, listing
from workbench.formats.format import Format
from workbench.formats.locations import OnDisk
from workbench.formats.wire import Chunks
from workbench.formats.writing import ANYONE_MAY_WRITE, FilePath, check_parent, copy_permissions, failure_reported


def write_folder(path: FilePath, kind: Format, content: Callable[[], Mapping[str, Chunks]]) -> None:
    """Writes a folder. `content` makes its files, by relative path, once the path has been checked."""
    target = check_folder(path, kind)
    with failure_reported(target):
        files = content()
        real = Path(os.path.realpath(target))
        new = real.with_name(f".{os.urandom(8).hex()}.tmp")
        new.mkdir()
        try:
            for name, chunks in files.items():
                _write(new / name, chunks)
            _swap_in(new, real)
        finally:
            shutil.rmtree(new, ignore_errors=True)


def check_folder(path: FilePath, kind: Format) -> Path:
    """The path, if `write_folder` may write there."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"save takes a path to write to, not a {type(path).__name__}.")
    target = Path(os.path.expanduser(path))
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
    if others := kind.strangers_in(OnDisk(folder)):
        names = listing(os.path.relpath(str(other), folder) for other in others)
        raise FileError(f"the folder holds {names}, which would be lost. Choose another name, or move that away")
    if Path.cwd().is_relative_to(folder):
        raise FileError("it is the working directory, or holds it. Choose another name")
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink() and not (path.stat().st_mode & ANYONE_MAY_WRITE and os.access(path, os.W_OK)):
            raise FileError(f"{path} is read-only. Choose another name, or make it writable")


def _write(path: Path, chunks: Chunks) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def _swap_in(new: Path, real: Path) -> None:
    """No folder can be renamed over a full one, so the old one steps aside, and comes back if that fails."""
    if not real.exists():
        new.rename(real)
        return
    copy_permissions(real.stat(), new)
    old = new.with_suffix(".old")
    try:
        real.rename(old)
        new.rename(real)
    finally:
        if not real.exists():
            old.rename(real)
    shutil.rmtree(old, ignore_errors=True)
