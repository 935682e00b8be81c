"""External data: the weights that an ONNX model keeps in files beside it."""

from __future__ import annotations

import math
import mmap
import os
from pathlib import Path

import numpy as np
from onnx import TensorProto

from workbench.dialects.onnx.tensors import is_packed, read_array
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import FileError
from workbench.formats.locations import InArchive, Location, OnDisk, split_path
from workbench.formats.wire import Chunks
from workbench.graph import Array

_PAGE = 4096
_LARGE = 1 << 20
_ALIGNMENT = 64


class DataFiles:
    """The files beside one model. One on disk is mapped, so its pages are read when they are used and never held."""

    def __init__(self, model: Location) -> None:
        self._model = model
        self._contents: dict[str, Array] = {}
        self.was_used = False

    def array(self, tensor: TensorProto) -> Array:
        """The value of a tensor that has external data. Raises FileError if that cannot be had."""
        self.was_used = True
        entries = {entry.key: entry.value for entry in tensor.external_data}
        name = entries.get("location", "")
        if not isinstance(name, str) or not name:
            raise ValueError("it has external data, but names no file")
        if name not in self._contents:
            self._contents[name] = _content(self._find(name))
        content, dtype = self._contents[name], required_dtype(tensor.data_type)
        offset = int(entries.get("offset") or 0)
        needed = content.size - offset if is_packed(dtype) else math.prod(tensor.dims) * dtype.numpy.itemsize
        length = int(entries.get("length") or 0) or needed
        if offset < 0 or length < 0 or offset + length > content.size:
            raise FileError(
                f"its external data {name!r} is cut off: it has {content.size:,} bytes, where "
                f"{offset + length:,} are needed. Copy or download that file again"
            )
        return read_array(tensor, content[offset : offset + length])

    def _find(self, name: str) -> Location:
        model, parts = self._model, split_path(name)
        if isinstance(model, InArchive) and not model.parts:
            raise FileError(f"its weights are in the file {name!r}, which bytes cannot lead to. Load it by its path")
        if ".." in parts or name.startswith(("/", "\\")) or ":" in name[:2]:
            raise FileError(
                f"its external data {name!r} lies outside the model's folder, and a model may read only its own files"
            )
        location = model.parent / "/".join(parts)
        if not location.is_file():
            raise FileError(f"its external data {name!r} is missing. Put that file beside the model")
        if isinstance(model, OnDisk) and location.is_within(OnDisk(Path(os.path.realpath(model.path)).parent)):
            return location  # as in a hub's cache, where the model and its data are links into one folder
        return location.confined_to(model.parent)


def _content(location: Location) -> Array:
    with location.open() as span:
        if not isinstance(location, OnDisk) or not span.size:
            return span.read_array()
        return np.frombuffer(mmap.mmap(span.file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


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
