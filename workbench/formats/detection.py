"""Tells what a file is from its content."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import AnyStr

from workbench.errors import FileError
from workbench.formats.wire import DamagedError, Span

GRAPH, META_GRAPH, SAVED_MODEL, TEXT, CHECKPOINT = "GraphDef", "MetaGraphDef", "SavedModel", "text", "checkpoint"
ARCHIVES = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "tar": rb"(?s).{257}ustar(\x0000|  \0)",
}
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
"""The last bytes of a checkpoint's index, and of a checkpoint in the old format."""
HEAD = 1 << 16

KERAS_WAY_OUT = 'Load it with Keras, call model.export("folder"), and open that folder'
_NO_GRAPH = "not a TensorFlow graph"
_FOREIGN_MODELS = (
    (rb"\x89HDF\r\n", f"an HDF5 file, as Keras writes (.h5), which holds no graph. {KERAS_WAY_OUT}"),
    (rb"(?s).{4}TFL3", "a TensorFlow Lite model. Open the SavedModel or frozen graph that it was converted from"),
    (
        rb"(?s).{12}\x09.{8}(\x1a.brain\.Event|\x22)",
        "a TensorBoard event log. Open the run's graph.pbtxt or .meta file",
    ),
    (rb"\x80[\x02-\x05]", f"a Python pickle, as PyTorch writes, {_NO_GRAPH}. It was not run"),
    (rb'(?s).{4}\0{4}\{"', f"a safetensors file of weights, {_NO_GRAPH}"),
    (rb"GGUF", f"a GGUF model, {_NO_GRAPH}"),
    (rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd", "a 7z, RAR or Zstandard archive. Unpack it first"),
)
_FOREIGN_FILES = (
    (rb"\x93NUMPY", f"a numpy array, {_NO_GRAPH}"),
    (rb"\x89PNG|\xff\xd8\xff|%PDF", f"a picture or a document, {_NO_GRAPH}"),
)
_FOREIGN_TEXT_MODELS = (
    (
        r'(?s)\{.*"(modelTopology|weightsManifest)"\s*:',
        "a TensorFlow.js model. Open the SavedModel that it was converted from",
    ),
    (r'(?s)\{.*"class_name"\s*:', f"a Keras configuration, which holds no graph. {KERAS_WAY_OUT}"),
    (r"ir_version\s*:", "an ONNX model in text. Open the TensorFlow model that it was converted from"),
)
_FOREIGN_TEXTS = (
    (r"version https://(git-lfs|hawser)", "a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`"),
    (r"(/annex/objects/|(\.\./)*\.git/annex/)", "a git-annex pointer. Fetch the file itself with `git annex get`"),
    (
        r"(?is)<(!doctype html|!--|html|head|body|meta|script|\?xml.*<html)",
        "an HTML page, not a model. Download the file again, by its raw or direct link",
    ),
    (r"<\?xml", f"an XML document, {_NO_GRAPH}. If it was downloaded, it may be the server's error message"),
    (r'[{\[]\s*["{\[]', "JSON. A graph must be in protobuf's binary or text format"),
)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GRAPH_TAGS = b"\x08\x0a\x12\x18\x22"


class ForeignError(FileError):
    """A file is recognised as something that we cannot read. `may_be_model` is false for a page or a picture, say."""

    def __init__(self, message: str, may_be_model: bool = True) -> None:
        super().__init__(message)
        self.may_be_model = may_be_model


def identify(span: Span) -> str:
    """One of the kinds above or a key of `ARCHIVES`. Anything else raises an error that names it for what it is."""
    head = span.peek(0, HEAD)
    if not head:
        raise FileError("it is empty. Copy or download it again")
    if head[0] == 10 and _starts_with_node(span):
        return GRAPH
    for kind, pattern in ARCHIVES.items():
        if re.match(pattern, head):
            return kind
    if span.size >= 48 and span.peek(span.size - 8, 8) == TABLE_MAGIC:
        return CHECKPOINT
    _refuse_foreign(head, _FOREIGN_FILES, may_be_model=False)
    _refuse_foreign(head, _FOREIGN_MODELS, may_be_model=True)
    if not re.search(r"[\x00-\x08\x0e-\x1f]", text := decode(head)):
        _refuse_foreign(text.lstrip(), _FOREIGN_TEXT_MODELS, may_be_model=True)
        _refuse_foreign(text.lstrip(), _FOREIGN_TEXTS, may_be_model=False)
        return TEXT
    if head[0] not in _GRAPH_TAGS:
        raise FileError(f"it is {_NO_GRAPH}, or its start is damaged. Give a GraphDef, a MetaGraph or a SavedModel")
    return _identify_message(span)


def decode(data: bytes) -> str:
    """Text in any Unicode encoding, with Unix line ends. A byte that is not UTF-8 does no harm in a comment."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) >= 8:
        encoding = "utf-16-le" if not any(data[1:8:2]) else "utf-16-be" if not any(data[0:8:2]) else None
    text = data.decode(encoding, "replace") if encoding else data.decode("utf-8", "surrogateescape")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def mentions_graph(text: str) -> bool:
    """Whether a text has a field that only a graph has."""
    return bool(re.search(r"\b(op\s*:\s*[\"']|meta_info_def\s*:?\s*[{<])", text))


def _refuse_foreign(head: AnyStr, known: Iterable[tuple[AnyStr, str]], *, may_be_model: bool) -> None:
    for pattern, what in known:
        if re.match(pattern, head):
            raise ForeignError(f"it is {what}", may_be_model)


def _identify_message(span: Span) -> str:
    numbers = {field.number for field in islice(span.fields(), 64)}
    if -1 in numbers and numbers & {7, 8}:
        raise ForeignError("it is an ONNX model. Open the TensorFlow model that it was converted from, or use Netron")
    for second in _contents(span, 2):
        if _starts_with_node(second):
            return META_GRAPH
        if -1 in numbers or (1 not in numbers and any(map(_starts_with_node, _contents(second, 2)))):
            return SAVED_MODEL
    if numbers & {1, 2, 4} and -1 not in numbers:
        return GRAPH
    raise FileError(f"it is a protobuf message, but {_NO_GRAPH}. Give a GraphDef, a MetaGraph or a SavedModel")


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
