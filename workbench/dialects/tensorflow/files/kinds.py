"""Tells TensorFlow's kinds of file apart by their content."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from workbench.formats.format import FileKind, Holds
from workbench.formats.wire import DamagedError, Span

GRAPH = FileKind("GraphDef", Holds.GRAPH, "a model's graph", "tensorflow")
META_GRAPH = FileKind("MetaGraphDef", Holds.MODEL, "a model's MetaGraph", "tensorflow")
SAVED_MODEL = FileKind("SavedModel", Holds.MODEL, "a SavedModel", "tensorflow")
CHECKPOINT = FileKind("checkpoint", Holds.WEIGHTS, "a part of a model's checkpoint", "tensorflow")
EVENT_LOG = FileKind("event log", Holds.LOG, "a TensorBoard event log", "tensorflow")
MESSAGES = {kind.name: kind for kind in (GRAPH, META_GRAPH, SAVED_MODEL)}

TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
"""The last bytes of a checkpoint's index, and of a checkpoint in the old format."""
_FIRST_EVENT = (
    rb"(?s).{4}\0{4}.{4}\x09.{8}(\x1a.brain\.Event|\x22)"  # a record's header, a time, and a version or a graph
)


def by_sure_mark(span: Span) -> FileKind | None:
    if re.match(_FIRST_EVENT, span.peek(0, 64)):
        return EVENT_LOG
    if span.peek(0, 1) == b"\n" and _starts_with_node(span):
        return GRAPH
    if span.size >= 48 and span.peek(span.size - 8, 8) == TABLE_MAGIC:
        return CHECKPOINT
    return None


def by_message(span: Span) -> FileKind | None:
    numbers = {field.number for field in islice(span.fields(), 64)}
    if -1 in numbers and numbers & {7, 8}:  # of ours only a SavedModel starts with a number, and it has no such field
        return None
    for second in _contents(span, 2):
        if _starts_with_node(second):
            return META_GRAPH
        if -1 in numbers or (1 not in numbers and any(map(_starts_with_node, _contents(second, 2)))):
            return SAVED_MODEL
    return GRAPH if numbers & {1, 2, 4} and -1 not in numbers else None


def mentions_graph(text: str) -> bool:
    """Whether a text has a field that only a graph has."""
    return bool(re.search(r"\b(op\s*:\s*[\"']|meta_info_def\s*:?\s*[{<])", text))


def _contents(span: Span, number: int) -> Iterator[Span]:
    """The fields with a number among the first few, as far as the bytes make sense as a message."""
    try:
        yield from (field.content for field in islice(span.fields(), 64) if field.number == number)
    except DamagedError:
        return


def _starts_with_node(span: Span) -> bool:
    """Whether the first field 1 has a word as its field 2. Of the messages that could be here, only a node does."""
    for first in _contents(span, 1):
        return any(re.fullmatch(rb"[A-Za-z_][\w>./-]*", op.peek(0, 256)) for op in _contents(first, 2))
    return False
