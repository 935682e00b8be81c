"""Saves a model with its external data, so that a failure at any point leaves the old model whole."""

from __future__ import annotations

import contextlib
import itertools
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from workbench.construct.validate import check_whole
from workbench.dialects.onnx.files.external import NewDataFile
from workbench.dialects.onnx.files.text import to_text
from workbench.dialects.onnx.files.writing import encode_model
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.occupants import occupant
from workbench.formats.wire import Chunks
from workbench.formats.writing import replace_file
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.ops.dialect import typed

_MOST_IN_THE_MODEL = limits.MESSAGE_BYTES - (256 << 20)
_WORTH_KEEPING_OUTSIDE = 1 << 20


@contextlib.contextmanager
def saving(graph: Graph, target: Path) -> Iterator[Chunks]:
    """Writes the external data under a new name, yields the model's content, and then removes the data it replaced."""
    check_whole(graph, "This graph is malformed, so it cannot be saved.")
    graph = typed(graph)
    is_text = target.suffix.lower() != ".onnx"
    data = NewDataFile(_new_data_name(target)) if _needs_external_data(graph, is_text) else None
    chunks = encode_model(graph, data)
    limit = limits.TEXT_BYTES if is_text else limits.MESSAGE_BYTES
    if is_text and sum(map(len, chunks)) <= limit:
        chunks = [to_text(b"".join(chunks))]
    if sum(map(len, chunks)) > limit:
        raise FileError(f"even without its weights it is past the limit of {format_bytes(limit)}")
    replaced = [path for path in _data_files(target) if _mentions(target, path.name)]
    if data is not None:
        replace_file(target.with_name(data.name), data.chunks)
    try:
        yield chunks
    except BaseException:
        if data is not None:
            target.with_name(data.name).unlink(missing_ok=True)
        raise
    for path in replaced:
        with contextlib.suppress(OSError):  # Windows keeps a file that is mapped
            if not any(_mentions(other, path.name) for other in _other_models(target)):
                path.unlink()


def _needs_external_data(graph: Graph, is_text: bool) -> bool:
    parts = [graph.nodes, *(function.nodes for function in graph.functions.values())]
    values = (value for nodes in parts for node in nodes.values() for value in node.attrs.values())
    size = sum(value.nbytes for value in values if isinstance(value, np.ndarray))
    if graph.context.extra.had_external_data:
        return size > _WORTH_KEEPING_OUTSIDE
    return size > (limits.TEXT_BYTES // 8 if is_text else _MOST_IN_THE_MODEL)


def _new_data_name(target: Path) -> str:
    """`model.onnx.data`, or if there is such a file `model.1.onnx.data` and so on."""
    numbered = (f"{target.stem}.{number}.onnx.data" for number in itertools.count(1))
    names = itertools.chain([f"{target.stem}.onnx.data"], numbered)
    return next(name for name in names if not os.path.lexists(target.with_name(name)))


def _data_files(target: Path) -> list[Path]:
    """The files that have a name which `_new_data_name` could have given."""
    pattern = re.compile(rf"{re.escape(target.stem)}(\.\d+)?\.onnx\.data")
    return [path for path in target.parent.iterdir() if pattern.fullmatch(path.name) and not path.is_symlink()]


def _other_models(target: Path) -> list[Path]:
    """The files beside the target that may be models. A backup may have any name."""
    return [path for path in target.parent.iterdir() if path.is_file() and path != target and _may_be_a_model(path)]


def _may_be_a_model(path: Path) -> bool:
    try:
        held = occupant(path)
    except OSError:
        return True
    return held is not None and held.dialect == "onnx"


def _mentions(model: Path, name: str) -> bool:
    if not model.is_file() or not model.stat().st_size:
        return False
    with open(model, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(os.fsencode(name)) >= 0
