"""Protobuf's text format. A text file is turned into a binary one, so that there is one reader and one writer."""

from __future__ import annotations

import os
import re
import warnings

from google.protobuf import text_format

from workbench.dialects.tensorflow.files.kinds import mentions_graph
from workbench.dialects.tensorflow.files.nesting import TOO_DEEP
from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import FileError
from workbench.formats.detection import decode
from workbench.formats.wire import Span

_MESSAGES = {  # told apart by their top-level fields
    "GraphDef": ("node", "library", "versions", "version", "debug_info"),
    "MetaGraphDef": ("meta_info_def", "graph_def", "saver_def", "collection_def", "signature_def"),
    "SavedModel": ("saved_model_schema_version", "meta_graphs"),
}
_KIND_OF_FIELD = {field: kind for kind, fields in _MESSAGES.items() for field in fields}
_ANY_TYPE = re.compile(r"^[ \t]*\[type\.googleapis\.com/[\w.]*\.(\w+)\]", re.MULTILINE)
_SEARCHED = 1 << 20
_TOKEN = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\w+|[{}<>]""")


def read_text(span: Span, name: str) -> tuple[Span, str]:
    """The binary form of the text file `name`, and the kind of message that it is."""
    head = decode(span.peek(0, _SEARCHED))
    if kind := _kind_of_text(head):
        return Span.of(_to_binary(decode(span.read()), kind, name)), kind
    if re.match(r"\s*model_checkpoint_path\s*:", head):
        raise FileError(
            "it is a list of checkpoints, and the latest has no graph beside it. Open the model's .meta file"
        )
    first = re.search(r"^[ \t]*[^#\s].{0,40}", head, re.MULTILINE)
    if first is None:
        raise FileError("it is empty but for white space and comments")
    raise FileError(
        f"it is cut off, or is text but no graph: it starts with {first[0].strip()!r}, where a graph has 'node {{'"
    )


def model_kind(span: Span) -> str | None:
    """The message that a text file holds, if any. A drawing is none, whatever the names in it."""
    head = decode(span.peek(0, _SEARCHED))
    tokens = (match.group() for match in _TOKEN.finditer(head))
    first = next((token for token in tokens if not token.startswith("#")), "")
    return _kind_of_text(head) if first in _KIND_OF_FIELD or mentions_graph(head) else None


def read_checkpoint_path(span: Span) -> str:
    """The path of the latest checkpoint, as a `checkpoint` file gives it."""
    state = message("CheckpointState")()
    try:
        text_format.Merge(decode(span.read()), state, allow_unknown_field=True)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise FileError(f"its text is wrong or cut off ({str(error)[:200]})") from None
    return os.fsdecode(state.model_checkpoint_path)


def _kind_of_text(text: str) -> str | None:
    """The message that a text holds, going by the first top-level field that we know."""
    depth = 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        if token in ("{", "<"):
            depth += 1
        elif token in ("}", ">"):
            depth -= 1
        if depth == 0 and token in _KIND_OF_FIELD and text[match.end() : match.end() + 200].lstrip()[:1] in ":{<":
            return _KIND_OF_FIELD[token]
    return None


def _to_binary(text: str, kind: str, name: str) -> bytes:
    if kind != "GraphDef":
        # We declare only a part of what surrounds the graph in a MetaGraph, so unknown fields are no news there.
        # The content of an Any is spelt out under its type's address, which we read as a field of the type's name.
        return _parse(_ANY_TYPE.sub(r"\1", text), kind, skip_unknown=True)
    try:
        return _parse(text, kind, skip_unknown=False)
    except FileError as error:
        unknown = re.search(r'(line \d+).* has no field named ("\w+")', str(error))
        if not unknown:
            raise
    binary = _parse(text, kind, skip_unknown=True)
    warnings.warn(
        f"{name}, {unknown[1]}: the field {unknown[2]} is unknown. It is skipped, as is any other unknown field.",
        stacklevel=2,
    )
    return binary


def _parse(text: str, kind: str, *, skip_unknown: bool) -> bytes:
    parsed = message(kind)()
    try:
        text_format.Parse(text, parsed, allow_unknown_field=skip_unknown)
    except RecursionError:
        raise FileError(TOO_DEEP) from None
    except text_format.ParseError as error:
        cause = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error), flags=re.DOTALL).replace("workbench.", "")
        place = f"line {error.GetLine()}, column {error.GetColumn()}" if error.GetLine() else "its end"
        raise FileError(f"the text is wrong or cut off at {place}: {cause[:200].rstrip('.')}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise FileError(f"the text holds a value that its field cannot take: {str(error)[:200]}") from None
    return bytes(parsed.SerializeToString())


def to_text(binary: bytes, name: str) -> bytes:
    """The text form of a binary GraphDef, for the file `name`."""
    graph = message("GraphDef").FromString(binary)
    size = graph.ByteSize()
    graph.DiscardUnknownFields()
    if graph.ByteSize() < size:
        warnings.warn(
            f"{name} lacks some fields of the graph: their names are unknown, and text needs them. "
            "Save as .pb to keep them.",
            stacklevel=2,
        )
    return text_format.MessageToString(graph, as_utf8=False).encode()
