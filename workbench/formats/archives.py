"""Unpacks gzip, bzip2, xz, zip and tar within limits, into one nameless temporary file."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, cast

from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.locations import Archive, InArchive, Location, split_path
from workbench.formats.wire import DamagedError, Span
from workbench.graph.arrays import format_bytes

_STREAMS: dict[str, Callable[[Any], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_IN_MEMORY = 1 << 24
_STEP = 1 << 20
_MOST_PARTS = 64


class _SpanFile(io.RawIOBase):
    """A span as the file object that the standard library's readers want."""

    def __init__(self, span: Span) -> None:
        self._span, self._at = span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._span.size)[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        data = self._span.peek(self._at, self._span.size if size < 0 else size) if self._at < self._span.size else b""
        self._at += len(data)
        return data


class Unpacker:
    """Unpacks an archive and those inside it, against one allowance. Close it when its spans have been read."""

    def __init__(self, packed_size: int) -> None:
        self._allowed = min(limits.UNPACKED_BYTES, max(limits.UNPACKED_FREELY, limits.UNPACKED_RATIO * packed_size))
        self._store = cast(BinaryIO, tempfile.SpooledTemporaryFile(_IN_MEMORY))  # noqa: SIM115
        self._size = self._depth = 0

    def close(self) -> None:
        self._store.close()

    def unpack(self, span: Span, kind: str, label: str) -> Span | Location:
        """The content of a compressed file, or the top folder of an archive."""
        self._depth += 1
        if self._depth > limits.ARCHIVE_NESTING:
            raise FileError(
                f"its archives are nested past the limit of {limits.ARCHIVE_NESTING} levels. Unpack it yourself"
            )
        with _damage_reported(kind):
            if kind in _STREAMS:
                with _STREAMS[kind](_SpanFile(span)) as stream:
                    return self._keep(stream)
            files = {}
            for name, content in self._unzip(span) if kind == "zip" else _untar(span):
                parts = split_path(name)
                if len(parts) <= _MOST_PARTS:
                    files[parts] = content
                else:  # its folders stay, so that a search can tell that it stopped short
                    files.setdefault((*parts[:_MOST_PARTS], ""), content)
        files.pop((), None)
        return InArchive(Archive(label, files))

    def _unzip(self, span: Span) -> Iterator[tuple[str, Span]]:
        with zipfile.ZipFile(_SpanFile(span)) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
            _check_count(len(members))
            self._check_room(sum(member.file_size for member in members))
            for member in members:
                if member.flag_bits & 1:
                    raise FileError("it is a zip with a password. Unpack it yourself")
                with archive.open(member) as stream:
                    yield member.filename, self._keep(stream)

    def _keep(self, stream: IO[bytes]) -> Span:
        start = self._size
        while chunk := stream.read(_STEP):
            self._check_room(len(chunk))
            self._store.seek(self._size)
            self._size += self._store.write(chunk)
        return Span(self._store, start, self._size - start)

    def _check_room(self, size: int) -> None:
        if self._size + size > self._allowed:
            raise FileError(
                f"it unpacks to more than {format_bytes(self._allowed)}, the limit for an archive of its size "
                f"({limits.UNPACKED_RATIO} times that, at least {format_bytes(limits.UNPACKED_FREELY)} and at most "
                f"{format_bytes(limits.UNPACKED_BYTES)}). If you trust it, unpack it yourself"
            )


def _untar(span: Span) -> Iterator[tuple[str, Span]]:
    with tarfile.open(fileobj=_SpanFile(span), mode="r:") as archive:
        files: dict[str, Span] = {}
        for count, member in enumerate(archive, 1):
            _check_count(count)
            if member.size < 0:
                raise DamagedError("an entry of the tar has a negative size")
            if member.isfile() and not member.issparse():
                files[member.name] = span.part(member.offset_data, member.size)
            elif member.islnk() and member.linkname in files:
                files[member.name] = files[member.linkname]
        yield from files.items()


def _check_count(count: int) -> None:
    if count > limits.FOLDER_ENTRIES:
        raise FileError(f"it has more than the limit of {limits.FOLDER_ENTRIES:,} entries. Unpack it yourself")


@contextmanager
def _damage_reported(kind: str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
        if getattr(error, "errno", None):  # the disk is at fault, not the archive
            raise
        raise DamagedError(f"{kind}: {error}") from None
    except RuntimeError as error:
        raise FileError(f"this kind of {kind} is not supported ({error}). Unpack it yourself") from None
