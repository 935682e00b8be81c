"""Puts new files in the place of old ones: whole or not at all, and for no more readers than the old ones had."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.formats.wire import Chunks


class Permissions(NamedTuple):
    """Who may do what with a file."""

    mode: int
    owner: int
    group: int

    @staticmethod
    def of(old: Path, absorbed: Iterable[Path] = ()) -> Permissions:
        """Those of a file, less what others may not do with the `absorbed` ones, whose content it takes on."""
        status = old.stat()
        mode = stat.S_IMODE(status.st_mode)
        for other in absorbed:
            other_mode = other.stat().st_mode
            for read_bit, all_bits in ((stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO)):
                if not other_mode & read_bit:
                    mode &= ~all_bits
        return Permissions(mode, status.st_uid, status.st_gid)

    def give_to(self, path: Path) -> None:
        if hasattr(os, "chown"):
            with contextlib.suppress(OSError):  # a user may choose among their groups, but only root gives a file away
                os.chown(path, -1, self.group)
                os.chown(path, self.owner, -1)
        mode = self.mode
        if path.stat().st_gid != self.group:  # another group gets only what anyone may
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        path.chmod(mode)


class NewFile(NamedTuple):
    """A file to make. Its content may be a path, to which it is then a link."""

    path: Path
    content: Chunks | Path
    permissions: Permissions | None = None

    def create(self) -> None:
        """Raises FileExistsError rather than touch another file."""
        if isinstance(self.content, Path):
            self.path.symlink_to(self.content)
            return
        first_mode = 0o666 if self.permissions is None else 0o600
        with open(self.path, "xb", opener=lambda path, flags: os.open(path, flags, first_mode)) as file:
            file.writelines(self.content)
            file.flush()
            os.fsync(file.fileno())
        if self.permissions is not None:
            self.permissions.give_to(self.path)


def replace_file(
    file: NewFile, companions: Sequence[NewFile] = (), last_check: Callable[[], None] | None = None
) -> None:
    """Writes a file beside its place, and renames it. The `companions` that it needs stay only if that came about.

    `last_check` is called once all is written, and may raise to keep the old file.
    """
    temporary = _temporary_beside(file.path)
    made: list[Path] = []
    try:
        file._replace(path=temporary).create()
        for companion in companions:
            made.append(companion.path)  # first, since an interrupt may come at any point
            try:
                companion.create()
            except FileExistsError:
                made.pop()
                raise
        if last_check is not None:
            last_check()
        os.replace(temporary, file.path)
    finally:
        if temporary.exists():  # an interrupt may also come after the rename, so only the folder can tell
            for path in (*made, temporary):
                path.unlink(missing_ok=True)


def replace_folder(folder: Path, files: Mapping[str, Chunks]) -> None:
    """Writes a folder beside its place, and renames it. `files` are by relative path."""
    new = _temporary_beside(folder)
    old = new.with_suffix(".old")
    try:
        new.mkdir(0o700 if folder.exists() else 0o777)
        for name, chunks in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            NewFile(new / name, chunks).create()
        if folder.exists():
            _copy_all_permissions(folder, new)
            folder.rename(old)  # no folder can be renamed over a full one
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.tmp")


def _copy_all_permissions(old: Path, new: Path) -> None:
    """Weights may move from one file to another, so a file is as private as any that it may have got them from."""
    former = [path for path in old.rglob("*") if path.exists()]
    vanished = [path for path in former if not (new / path.relative_to(old)).exists()]
    former_files = [path for path in former if path.is_file()]
    for path in [*new.rglob("*"), new]:
        namesake = old / path.relative_to(new)
        if namesake.exists():
            Permissions.of(namesake, vanished if path.is_file() else ()).give_to(path)
        elif path.is_dir():
            Permissions.of(old).give_to(path)
        elif former_files:
            Permissions.of(former_files[0], former).give_to(path)
