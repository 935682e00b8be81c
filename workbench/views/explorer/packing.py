"""Packs a large JSON object with gzip, a few entries at a time."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Self

from workbench.views.explorer.payloads import as_json

_LEVEL = 4  # the usual 6 takes twice as long, and saves little
_GZIP = 16 + zlib.MAX_WBITS


class Packer:
    """Compresses on a thread, while the caller makes the next entries.

    Each text in `short_forms` gives way to its short form, wherever it stands in a value: an error may quote a path.
    """

    def __init__(self, short_forms: Mapping[str, str]) -> None:
        self._short_forms = short_forms
        self._compressor = zlib.compressobj(_LEVEL, wbits=_GZIP)
        self._thread = ThreadPoolExecutor(1, "workbench-packer")
        self._pieces: list[Future[bytes]] = []
        self._separator = ""
        self._write("{")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def add(self, entries: Mapping[str, object]) -> None:
        for key, value in entries.items():
            text = as_json(value)
            if any(as_json(long)[1:-1] in text for long in self._short_forms):
                text = as_json(self._shortened(value))
            self._write(f"{self._separator}{as_json(key)}:")
            self._write(text)
            self._separator = ","

    @contextmanager
    def entry(self, key: str) -> Iterator[None]:
        """An entry that is itself an object, of all that is added meanwhile."""
        self._write(f"{self._separator}{as_json(key)}:{{")
        self._separator = ""
        yield
        self._write("}")
        self._separator = ","

    def finished(self) -> bytes:
        self._write("}")
        return b"".join([piece.result() for piece in self._pieces]) + self._compressor.flush()

    def _write(self, text: str) -> None:
        self._pieces.append(self._thread.submit(self._compressor.compress, text.encode()))

    def _shortened(self, data: Any) -> Any:
        if isinstance(data, str):
            for text, short in self._short_forms.items():
                data = data.replace(text, short)
            return data
        if isinstance(data, dict):
            return {key: self._shortened(value) for key, value in data.items()}
        return list(map(self._shortened, data)) if isinstance(data, list | tuple) else data
