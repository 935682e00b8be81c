"""Files and folders, alike whether they are on disk, in an archive or in memory."""

from __future__ import annotations

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.errors import FileError
from workbench.formats.hub_cache import leads_to_own_blob
from workbench.formats.wire import Span
from workbench.graph import Array
from workbench.graph.arrays import read_only
from workbench.graph.mapped import MappedFile

_WORTH_MAPPING = 64 << 20


class Location(ABC):
    """A path that may hold a file or a folder. `str` gives it as a message should."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def __truediv__(self, relative: str) -> Location: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def children(self) -> list[Location]:
        """What a folder holds, by name; nothing for any other location."""

    @abstractmethod
    def open(self) -> AbstractContextManager[Span]: ...

    @abstractmethod
    def is_within(self, folder: Location) -> bool:
        """Whether it lies in the folder, once links are followed. A hub cache's link counts as the file itself."""

    def bytes_of(self, span: Span) -> Array:
        """All bytes of a span that was opened here, read-only, and without a second copy."""
        if isinstance(span.file, io.BytesIO):
            return np.frombuffer(span.file.getvalue(), np.uint8, span.size, span.start)
        return read_only(span.read_array())

    def confined_to(self, folder: Location) -> Location:
        """This location, if a model in `folder` may read it."""
        if not self.is_within(folder):
            raise FileError(
                f"{self} leads outside the model's folder, and a model may read only its own files. "
                "If it is a link that you trust, copy the model with its links followed (cp -rL)"
            )
        return self


@dataclass(frozen=True)
class OnDisk(Location):
    path: Path

    @property
    def name(self) -> str:
        return os.path.basename(os.path.abspath(self.path))

    @property
    def parent(self) -> Location:
        return OnDisk(self.path.parent)

    def __truediv__(self, relative: str) -> Location:
        return OnDisk(self.path / relative)

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def children(self) -> list[Location]:
        return [self / name for name in sorted(os.listdir(self.path))] if self.is_folder() else []

    @contextmanager
    def open(self) -> Iterator[Span]:
        with open(self.path, "rb") as file:
            yield Span.of(file)

    def bytes_of(self, span: Span) -> Array:
        is_the_file = getattr(span.file, "name", None) == str(self.path)  # and not what was unpacked from it
        if is_the_file and span.size >= _WORTH_MAPPING:
            return np.asarray(MappedFile(self.path))[span.start : span.start + span.size]
        return super().bytes_of(span)

    def is_within(self, folder: Location) -> bool:
        if not isinstance(folder, OnDisk) or "\0" in str(self.path):
            return False
        place = self.path.parent if leads_to_own_blob(self.path) and self.is_file() else self.path
        return Path(os.path.realpath(place)).is_relative_to(os.path.realpath(folder.path))

    def __str__(self) -> str:
        return str(self.path)


class Archive:
    """Files that exist only as spans. Their names never reach the file system."""

    def __init__(self, label: str, files: Mapping[tuple[str, ...], Span]) -> None:
        self.label = label
        self.files = files
        self.folders: dict[tuple[str, ...], set[str]] = {(): set()}
        for parts in files:
            for depth, name in enumerate(parts):
                self.folders.setdefault(parts[:depth], set()).add(name)


@dataclass(frozen=True)
class InArchive(Location):
    archive: Archive
    parts: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else self.archive.label

    @property
    def parent(self) -> Location:
        return InArchive(self.archive, self.parts[:-1])

    def __truediv__(self, relative: str) -> Location:
        return InArchive(self.archive, self.parts + split_path(relative))

    def is_file(self) -> bool:
        return self.parts in self.archive.files

    def is_folder(self) -> bool:
        return self.parts in self.archive.folders

    def children(self) -> list[Location]:
        return [self / name for name in sorted(self.archive.folders.get(self.parts, ()))]

    def open(self) -> AbstractContextManager[Span]:
        return nullcontext(self.archive.files[self.parts])

    def is_within(self, folder: Location) -> bool:
        if not isinstance(folder, InArchive) or self.parts[: len(folder.parts)] != folder.parts:
            return False
        return ".." not in self.parts[len(folder.parts) :]

    def __str__(self) -> str:
        return "/".join((self.archive.label, *self.parts))


def in_memory(data: bytes, label: str) -> Location:
    """A file with nothing beside it."""
    return InArchive(Archive(label, {(): Span.of(data)}))


def on_disk(path: str | os.PathLike[str]) -> OnDisk:
    return OnDisk(Path(os.path.expanduser(os.fsdecode(path))))


def split_path(path: str) -> tuple[str, ...]:
    """The names in a path that was written on any system."""
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))
