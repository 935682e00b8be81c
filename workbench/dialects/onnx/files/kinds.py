"""Tells ONNX's files by their content."""

from __future__ import annotations

import re
from itertools import islice

from workbench.formats.detection import decode
from workbench.formats.format import FileKind, Holds
from workbench.formats.wire import Span

MODEL = FileKind("ModelProto", Holds.GRAPH, "an ONNX model", "onnx")
_HEAD = 1 << 12
_TEXT_STARTS = {  # by the names that `onnx.serialization` has for them
    "textproto": r"(#[^\n]*\n\s*)*ir_version\s*:",
    "onnxtxt": r"(#[^\n]*\n\s*)*<\s*(ir_version|opset_import)\s*:",
    "json": r'\{\s*"ir_?[vV]ersion"\s*:',
}
_IR_VERSION, _GRAPH, _OPSET = -1, 7, 8


def text_format(text: str) -> str | None:
    """The notation of a text that is an ONNX model."""
    return next((name for name, start in _TEXT_STARTS.items() if re.match(start, text.lstrip())), None)


def by_text(span: Span) -> FileKind | None:
    name = text_format(decode(span.peek(0, _HEAD)))
    return None if name is None else MODEL._replace(name=name)


def by_message(span: Span) -> FileKind | None:
    numbers = {field.number for field in islice(span.fields(), 64)}
    return MODEL if len(numbers & {_IR_VERSION, _GRAPH, _OPSET}) > 1 else None
