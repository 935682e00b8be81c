"""Tells ONNX's files by their content."""

from __future__ import annotations

import re
from itertools import islice

from workbench.formats.detection import decode
from workbench.formats.format import FileKind, Holds
from workbench.formats.wire import Span

MODEL = FileKind("ModelProto", Holds.GRAPH, "an ONNX model", "onnx")
_HEAD = 1 << 12
_LONG_HEAD = 1 << 20
_IR_VERSION, _GRAPH, _OPSET = -1, 7, 8

_COMMENTS = r"\s*+(?:#.*+\s*+)*+"
_MODEL_FIELD = (  # as protobuf's text spells it, or JSON
    "(?i:ir_?version|opset_?import|producer_?name|producer_?version|domain|model_?version|doc_?string|graph"
    "|metadata_?props|training_?info|functions|configuration)"
)
_TELLING_FIELD = "(?i:ir_?version|opset_?import|op_?type|elem_?type|data_?type)"
_NOTATIONS = {  # by the names that `onnx.serialization` has for them: how a text starts, and what it then has
    "textproto": (rf"{_COMMENTS}{_MODEL_FIELD}\s*[:{{<]", rf"\b{_TELLING_FIELD}\s*[:{{<]"),
    "onnxtxt": (rf"{_COMMENTS}<{_COMMENTS}{_MODEL_FIELD}\s*:", ""),
    "json": (rf'\s*\{{\s*"{_MODEL_FIELD}"\s*:', rf'"{_TELLING_FIELD}"\s*:'),
}


def text_format(text: str) -> str | None:
    """The notation of a text that is an ONNX model. Its fields may come in any order."""
    found = (name for name, (start, mark) in _NOTATIONS.items() if re.match(start, text) and re.search(mark, text))
    return next(found, None)


def by_text(span: Span) -> FileKind | None:
    if not re.match(rf"\s*(?:[#<{{]|{_MODEL_FIELD}|$)", decode(span.peek(0, _HEAD))):
        return None
    name = text_format(decode(span.peek(0, _LONG_HEAD)))
    return None if name is None else MODEL._replace(name=name)


def by_message(span: Span) -> FileKind | None:
    numbers = {field.number for field in islice(span.fields(), 64)}
    return MODEL if len(numbers & {_IR_VERSION, _GRAPH, _OPSET}) > 1 else None
