"""Keeps the weights that a rewrite computes out of memory, for a model whose own weights are not in it."""

from __future__ import annotations

import mmap
import tempfile
import weakref
from typing import IO

import numpy as np

from workbench.graph import Array
from workbench.graph.arrays import memory_owner, stored_bytes

_WORTH_WRITING = 64 << 10
_FIRST_FILE = 64 << 20
_ALIGNMENT = 64


class Scratch:
    """Temporary files without a name, which are mapped, and vanish with the last array that lies in them.

    Each mapping keeps a file open, so each file is twice as large as the one before.
    """

    def __init__(self, *, is_used: bool) -> None:
        self._is_used = is_used
        self._file: IO[bytes] | None = None
        self._content: Array = np.empty(0, np.uint8)
        self._end = 0

    def takes(self, size: int) -> bool:
        """Whether a new array of so many bytes would go to a file."""
        return self._is_used and size >= _WORTH_WRITING

    def kept(self, array: Array) -> Array:
        """An equal array that takes little memory: this one, or a copy in a file."""
        is_new = self.takes(array.nbytes) and array.dtype != object and memory_owner(array).flags.owndata
        if not is_new or stored_bytes(array) < array.nbytes:
            return array
        try:
            return self._written(np.ascontiguousarray(array))
        except OSError:  # with no room for temporary files, memory must do
            return array

    def _written(self, array: Array) -> Array:
        if self._file is None or self._end + array.nbytes > self._content.size:
            self._file = self._new_file(max(_FIRST_FILE, 2 * self._content.size, array.nbytes))
        start = self._end
        self._file.seek(start)
        self._file.write(array.reshape(-1).view(np.uint8).data)
        self._file.flush()
        self._end += array.nbytes + -array.nbytes % _ALIGNMENT
        return self._content[start : start + array.nbytes].view(array.dtype).reshape(array.shape)

    def _new_file(self, size: int) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        file.truncate(size)
        self._content = np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), np.uint8)
        self._end = 0
        return file
