"""External data: the weights that an ONNX model keeps in files beside it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from google.protobuf.message import Message
from onnx import TensorProto

from workbench.dialects.onnx.tensors import is_packed, read_array
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import FileError, listing
from workbench.formats.locations import InArchive, Location, OnDisk, split_path
from workbench.formats.occupants import note_weights
from workbench.formats.wire import Chunks
from workbench.graph import Array
from workbench.graph.mapped import MappedFile

M = TypeVar("M", bound=Message)

_PAGE = 4096
_LARGE = 1 << 20
_ALIGNMENT = 64
_WORTH_MAPPING = 1 << 14


class DataFiles:
    """The files beside one model. One on disk is mapped, so its pages are read when they are used and never held."""

    def __init__(self, model: Location) -> None:
        self._model = model
        self._locations: dict[str, Location] = {}
        self._mapped: dict[Path, Array] = {}
        self.was_used = False

    def array(self, tensor: TensorProto) -> Array:
        """The value of a tensor that has external data. Raises FileError if that cannot be had."""
        return read_array(tensor, self.raw_data(tensor))

    def raw_data(self, tensor: TensorProto) -> Array:
        """As `array`, but the bytes as the file has them."""
        self.was_used = True
        entries = {entry.key: entry.value for entry in tensor.external_data}
        name = entries.get("location", "")
        if not isinstance(name, str) or not name:
            raise ValueError("it has external data, but names no file")
        if name not in self._locations:
            self._locations[name] = self._find(name)
        location = self._locations[name]
        dtype = required_dtype(tensor.data_type)
        offset = int(entries.get("offset") or 0)
        with location.open() as span:
            needed = span.size - offset if is_packed(dtype) else math.prod(tensor.dims) * dtype.numpy.itemsize
            length = int(entries.get("length") or 0) or needed
            if offset < 0 or length < 0 or offset + length > span.size:
                raise FileError(
                    f"its external data {name!r} is cut off: it has {span.size:,} bytes, where "
                    f"{offset + length:,} are needed. Copy or download that file again"
                )
            if not isinstance(location, OnDisk) or length < _WORTH_MAPPING:
                return span.part(offset, length).read_array()
        if location.path not in self._mapped:
            self._mapped[location.path] = np.asarray(MappedFile(location.path))
        return self._mapped[location.path][offset : offset + length]

    def _find(self, name: str) -> Location:
        model = self._model
        if isinstance(model, InArchive) and not model.parts:
            raise FileError(f"its weights are in the file {name!r}, which bytes cannot lead to. Load it by its path")
        location = find_data(model, name)
        if isinstance(location, OnDisk):
            note_weights(location.path, f"the external data of {model.name}")
        return location


def find_data(model: Location, name: str) -> Location:
    """The file that a model names. For a model that is a link, it lies beside the link or beside the model itself."""
    parts = split_path(name)
    if ".." in parts or name.startswith(("/", "\\")) or ":" in name[:2]:
        raise FileError(
            f"its external data {name!r} lies outside the model's folder, and a model may read only its own files"
        )
    folders = [model.parent]
    if isinstance(model, OnDisk):
        folders.append(OnDisk(Path(os.path.realpath(model.path)).parent))
    candidates = (folder / "/".join(parts) for folder in folders)
    location = next((candidate for candidate in candidates if candidate.is_file()), None)
    if location is None:
        raise FileError(f"its external data {name!r} is missing. Put that file beside the model")
    return location if location.is_within(folders[-1]) else location.confined_to(model.parent)


def external_tensors(message: Message) -> Iterator[TensorProto]:
    """The tensors with external data anywhere in a message."""
    if isinstance(message, TensorProto):
        if message.data_location == TensorProto.EXTERNAL:
            yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from external_tensors(part)


def with_all_data(message: M) -> M:
    """A message that was kept as it is encoded, if its external data could be read into it."""
    if missing := [repr(tensor.name) for tensor in external_tensors(message)]:
        raise FileError(f"the tensor {listing(missing)} was missing when the model was loaded, and would be lost")
    return message


class NewDataFile:
    """Collects the content of a file of external data."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.chunks: Chunks = []
        self._size = 0

    def add(self, tensor: TensorProto, data: bytes | memoryview) -> None:
        """Takes a tensor's data, and makes the tensor refer to it."""
        padding = -self._size % (_PAGE if len(data) >= _LARGE else _ALIGNMENT)
        offset = self._size + padding
        self.chunks += [bytes(padding), data]
        self._size = offset + len(data)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in (("location", self.name), ("offset", offset), ("length", len(data))):
            tensor.external_data.add(key=key, value=str(value))
