"""The zip archive after a model, in which its metadata's files lie: labels, say, or a vocabulary."""

from __future__ import annotations

import io
import tempfile
import zipfile
import zlib
from collections.abc import Mapping

from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.wire import DamagedError
from workbench.graph import Array
from workbench.graph.arrays import format_bytes

_START = b"PK\x03\x04"
_SLACK = 64  # of padding between the model and the archive


def appended_files(data: Array, end: int) -> dict[str, bytes]:
    """The files after a model that ends at `end`."""
    if _START not in data[end : end + _SLACK].tobytes():
        return {}
    tail = data[end:].tobytes()
    try:
        with zipfile.ZipFile(io.BytesIO(tail)) as archive:
            most = max(limits.UNPACKED_FREELY, len(tail))
            if sum(entry.file_size for entry in archive.infolist()) > most:
                raise FileError(f"its appended files unpack to more than the limit of {format_bytes(most)}")
            return {entry.filename: archive.read(entry) for entry in archive.infolist()}
    except FileError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError) as error:
        raise DamagedError(f"its appended files cannot be read: {error}") from None


def archive_after(size: int, files: Mapping[str, bytes]) -> bytes:
    """The archive to put after a model of this size. Its offsets count from the start of the model."""
    with tempfile.TemporaryFile() as file:
        file.seek(size)
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        file.seek(size)
        return file.read()
