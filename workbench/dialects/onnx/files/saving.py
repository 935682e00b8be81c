"""Decides which files a model is saved to. Its external data always goes to a new one, so no old model loses any."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from workbench.construct.validate import check_whole
from workbench.dialects.onnx.files.data_names import data_names, new_data_name
from workbench.dialects.onnx.files.external import NewDataFile
from workbench.dialects.onnx.files.text import to_text
from workbench.dialects.onnx.files.writing import encode_model
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.format import Encoded
from workbench.formats.wire import Chunks
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.ops.dialect import typed

_MOST_IN_THE_MODEL = limits.MESSAGE_BYTES - (256 << 20)
_WORTH_KEEPING_OUTSIDE = 1 << 20


def encode(graph: Graph, target: Path) -> Encoded:
    check_whole(graph, "This graph is malformed, so it cannot be saved.")
    graph = typed(graph)
    is_text = target.suffix.lower() != ".onnx"
    if not _needs_external_data(graph, is_text):
        return Encoded(_content(graph, None, is_text), {})
    model = Path(os.path.realpath(target)) if target.is_symlink() else target
    data = NewDataFile(new_data_name(model, [model.parent, target.parent]))
    chunks = _content(graph, data, is_text)
    if not data.chunks:
        return Encoded(chunks, {})
    files: dict[Path, Chunks | Path] = {model.with_name(data.name): data.chunks}
    if _has_data_beside_link(target):  # other runtimes look only there, when they are given the link
        relative = os.path.relpath(model.with_name(data.name), os.path.realpath(target.parent))
        files[target.with_name(data.name)] = Path(relative)
    return Encoded(chunks, files)


def _has_data_beside_link(target: Path) -> bool:
    if not target.exists() or target.parent.samefile(target.resolve().parent):
        return False
    return any((target.parent / name).is_file() for name in data_names(target))


def _content(graph: Graph, data: NewDataFile | None, is_text: bool) -> Chunks:
    chunks = encode_model(graph, data)
    limit = limits.TEXT_BYTES if is_text else limits.MESSAGE_BYTES
    if is_text and sum(map(len, chunks)) <= limit:
        chunks = [to_text(b"".join(chunks))]
    if sum(map(len, chunks)) > limit:
        raise FileError(f"even without its weights it is past the limit of {format_bytes(limit)}")
    return chunks


def _needs_external_data(graph: Graph, is_text: bool) -> bool:
    parts = [graph.nodes, *(function.nodes for function in graph.functions.values())]
    values = (value for nodes in parts for node in nodes.values() for value in node.attrs.values())
    size = sum(value.nbytes for value in values if isinstance(value, np.ndarray))
    if graph.context.extra.had_external_data:
        return size > _WORTH_KEEPING_OUTSIDE
    return size > (limits.TEXT_BYTES // 8 if is_text else _MOST_IN_THE_MODEL)
