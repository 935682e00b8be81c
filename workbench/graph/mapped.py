"""Files that are mapped into memory, and the check that they still hold what they did."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.errors import WorkbenchError

_MOST_DESCRIPTORS = 64
"""A process may be allowed as few as 256 open files, and a model may have a file for each tensor."""


class ChangedFileError(WorkbenchError):
    """A file that holds a graph's weights has changed since the graph was loaded."""


class FileStamp(NamedTuple):
    """Tells a file from any other, and from itself after a write."""

    device: int
    inode: int
    size: int
    modified: int

    @staticmethod
    def of(file: str | os.PathLike[str] | int) -> FileStamp:
        status = os.stat(file)
        return FileStamp(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)


class MappedFile:
    """A file whose pages are read when they are used. `np.asarray` gives its bytes, and keeps it mapped.

    A write to the file shows in those bytes, and reading past a new end kills the process. So whatever is about to read
    them calls `check` first.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self._watched: str | int = self.path
        with open(path, "rb") as file:
            self._stamp = FileStamp.of(file.fileno())
            address = self._map(file.fileno(), self._stamp.size)
            if len(_ALIVE) < _MOST_DESCRIPTORS:  # a descriptor follows the file when that is renamed or deleted
                self._watched = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._watched)
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "shape": (self._stamp.size,),
            "typestr": "|u1",
        }
        _ALIVE.add(self)

    def _map(self, descriptor: int, size: int) -> int:
        """Maps the file for the life of this object, and gives the address."""
        if sys.platform == "win32":
            self._bytes = np.frombuffer(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ), np.uint8)
            return self._bytes.ctypes.data
        # Python's own mmap would keep a descriptor open for each file.
        address: int = _c_library().mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), self.path)
        weakref.finalize(self, _c_library().munmap, address, size).atexit = False
        return address

    def check(self) -> None:
        """Raises if the file may no longer hold what it did."""
        try:
            is_unchanged = FileStamp.of(self._watched) == self._stamp
        except OSError:
            is_unchanged = False
        if not is_unchanged:
            raise ChangedFileError(
                f"{self.path} has changed since the model was loaded, and the graph reads its weights from that file. "
                "Load the model again."
            )


_ALIVE: weakref.WeakSet[MappedFile] = weakref.WeakSet()


@cache
def _c_library() -> ctypes.CDLL:
    library = ctypes.CDLL(None, use_errno=True)
    library.mmap.restype = ctypes.c_void_p
    library.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long
    library.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
    return library


def file_behind(value: object) -> MappedFile | None:
    """The mapped file of which a value is a view; None if it is no array, or lies in memory."""
    while isinstance(value, np.ndarray):
        value = value.base
    return value if isinstance(value, MappedFile) else None


def files_behind(values: Iterable[object]) -> frozenset[MappedFile]:
    """The mapped files of which these values are views. While no file is mapped, none of them is looked at."""
    return frozenset(filter(None, map(file_behind, values))) if _ALIVE else frozenset()


def check_file_behind(value: object) -> None:
    """Raises if a value is a view of a mapped file that has changed."""
    if file := file_behind(value):
        file.check()
