"""The names of external data: those that a model on disk uses, and one for a new file."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.dialects.onnx.files import kinds
from workbench.dialects.onnx.files.external import find_data
from workbench.dialects.onnx.files.text import from_text
from workbench.errors import FileError
from workbench.formats.detection import decode
from workbench.formats.locations import OnDisk
from workbench.formats.wire import DamagedError, Span, delimited, read_varint

_LOCATION = delimited(1, b"location") + b"\x12"
"""An entry of a tensor's `external_data`, up to the length of the file's name."""


def data_files(model: Path) -> list[Path]:
    """The files of external data that a model names, as far as they exist."""
    found = []
    for name in data_names(model):
        with contextlib.suppress(FileError):
            found.append(Path(str(find_data(OnDisk(model), name))))
    return found


def new_data_name(model: Path, folders: Sequence[Path]) -> str:
    """`model.onnx.data`, or else `model.1.onnx.data` and so on, with a number past all that these folders have.

    A lower number may be free, but an older copy of the model may still name it, and would get the wrong weights.
    """
    pattern = re.compile(rf"{re.escape(model.stem)}(?:\.([0-9]+))?\.onnx\.data", re.IGNORECASE)
    names = [name for folder in folders for name in os.listdir(folder)]
    if model.is_file():
        names += data_names(model)
    numbers = [int(match[1] or 0) for match in map(pattern.fullmatch, names) if match]
    return f"{model.stem}.{max(numbers) + 1}.onnx.data" if numbers else f"{model.stem}.onnx.data"


def data_names(model: Path) -> list[str]:
    """The names that a model has for its data. It searches the bytes, as parsing would hold all weights."""
    with open(model, "rb") as file, contextlib.suppress(FileError, DamagedError):
        span = Span.of(file)
        if kinds.by_text(span):
            return list(dict.fromkeys(_locations(from_text(decode(span.read())))))
        if span.size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return list(dict.fromkeys(_locations(content)))
    return []


def _locations(content: bytes | mmap.mmap) -> Iterator[str]:
    position = 0
    while (position := content.find(_LOCATION, position)) >= 0:
        position += len(_LOCATION)
        length, used = read_varint(content[position : position + 10], 0)
        yield os.fsdecode(content[position + used : position + used + length])
