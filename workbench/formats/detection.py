"""Tells what a file is from its content."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from itertools import islice
from typing import AnyStr

from workbench.errors import FileError
from workbench.formats.format import TEXT, FileKind, Holds, any_kind, any_model, first_found
from workbench.formats.wire import Span

_ARCHIVES = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "tar": rb"(?s).{257}ustar(\x0000|  \0)",
}
HEAD = 1 << 16

KERAS_WAY_OUT = 'Load it with Keras, call model.export("folder"), and open that folder'
_CONVERTED = "Open the model that it was converted from"
_EXPORT = "Export the model to ONNX, and open that"
_ONNX_TENSOR = rb'(\x08[\x80-\xff]*[\0-\x7f])*\x10[\x01-\x1f]["*2:BJ]'  # sizes, a type, and then values or a name
_FOREIGN_MODELS = (
    (rb"\x89HDF\r\n", f"an HDF5 file, as Keras writes (.h5), which holds no graph. {KERAS_WAY_OUT}"),
    (rb"(?s).{4}ORTM", "a model in ONNX Runtime's own format (.ort). Open the .onnx file that it was made from"),
    (rb"(?s).{4}ET\d\d", f"an ExecuTorch program. {_EXPORT}"),
    (rb"(?s).\0{3}[A-Z][A-Z0-9]{3}", f"a FlatBuffers file of another runtime. {_CONVERTED}"),
    (rb"[fp]trt", f"a TensorRT engine. {_CONVERTED}"),
    (_ONNX_TENSOR, "a single tensor, as in ONNX's test data, not {model}. Open the model's own file"),
    (rb"lmgg|fmgg|tjgg", "a GGML model, not {model}"),
    (rb"\x80[\x02-\x05]", "a Python pickle, as PyTorch writes, not {model}. It was not run"),
    (rb'(?s).{4}\0{4}\{"', "a safetensors file of weights, not {model}"),
    (rb"GGUF", "a GGUF model, not {model}"),
    (rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd", "a 7z, RAR or Zstandard archive. Unpack it first"),
)
_FOREIGN_FILES = (
    (rb"\x93NUMPY", "a numpy array, not {model}"),
    (rb"\x89PNG|\xff\xd8\xff|%PDF", "a picture or a document, not {model}"),
)
_FOREIGN_TEXT_MODELS = (
    (
        r'(?s)\{.*"(modelTopology|weightsManifest)"\s*:',
        "a TensorFlow.js model. Open the SavedModel that it was converted from",
    ),
    (r'(?s)\{.*"class_name"\s*:', f"a Keras configuration, which holds no graph. {KERAS_WAY_OUT}"),
    (r"(<\?xml[^>]*>\s*)?<net\s", f"an OpenVINO model. {_CONVERTED}"),
    (r"7767517\s", f"an ncnn model. {_CONVERTED}"),
    (r"(name\s*:.*+\s++)?(input\w*\s*:.*+\s++)*+layers?\s*\{", f"a Caffe model. {_EXPORT}"),
)
_FOREIGN_TEXTS = (
    (r"version https://(git-lfs|hawser)", "a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`"),
    (r"(/annex/objects/|(\.\./)*\.git/annex/)", "a git-annex pointer. Fetch the file itself with `git annex get`"),
    (
        r"(?is)<(!doctype html|!--|html|head|body|meta|script|\?xml.*<html)",
        "an HTML page, not a model. Download the file again, by its raw or direct link",
    ),
    (r"<\?xml", "an XML document, not {model}. If it was downloaded, it may be the server's error message"),
    (r'[{\[]\s*["{\[]', "JSON. A graph must be in protobuf's binary or text format"),
)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GRAPH_TAGS = b"\x08\x0a\x12\x18\x22"
_CAFFE_LAYER = 100  # the number of a field
_CORE_ML_KINDS = 200  # after its version and description, such a model has one field from this number on


class ForeignError(FileError):
    """A file is recognised as something that we cannot read. `may_be_model` is false for a page or a picture, say."""

    def __init__(self, message: str, may_be_model: bool = True) -> None:
        super().__init__(message)
        self.may_be_model = may_be_model


def identify(span: Span) -> FileKind:
    """What a file is: a dialect's, an archive or a text. Anything else raises an error that names it for what it is."""
    head = span.peek(0, HEAD)
    if not head:
        raise FileError("it is empty. Copy or download it again")
    if kind := first_found(lambda each: each.by_sure_mark(span)):
        return kind
    for name, pattern in _ARCHIVES.items():
        if re.match(pattern, head):
            return FileKind(name, Holds.ARCHIVE, "an archive that may hold a model")
    _refuse_foreign(head, _FOREIGN_FILES, may_be_model=False)
    _refuse_foreign(head, _FOREIGN_MODELS, may_be_model=True)
    text = decode(head)
    if not re.search(r"[\x00-\x08\x0e-\x1f]", text):
        _refuse_foreign(text.lstrip(), _FOREIGN_TEXT_MODELS, may_be_model=True)
        _refuse_foreign(text.lstrip(), _FOREIGN_TEXTS, may_be_model=False)
        return TEXT
    if head[0] not in _GRAPH_TAGS:
        raise FileError(f"it is not {any_model()}, or its start is damaged. Give {any_kind()}")
    return _identify_message(span)


def decode(data: bytes) -> str:
    """Text in any Unicode encoding, with Unix line ends. A byte that is not UTF-8 does no harm in a comment."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) >= 8:
        encoding = "utf-16-le" if not any(data[1:8:2]) else "utf-16-be" if not any(data[0:8:2]) else None
    text = data.decode(encoding, "replace") if encoding else data.decode("utf-8", "surrogateescape")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_foreign(head: AnyStr, known: Iterable[tuple[AnyStr, str]], *, may_be_model: bool) -> None:
    for pattern, what in known:
        if re.match(pattern, head):
            raise ForeignError(f"it is {what.format(model=any_model())}", may_be_model)


def _identify_message(span: Span) -> FileKind:
    numbers = {field.number for field in islice(span.fields(), 64)}
    if {-1, 2} <= numbers and max(numbers) >= _CORE_ML_KINDS and numbers.isdisjoint(range(3, _CORE_ML_KINDS)):
        raise ForeignError(f"it is a Core ML model. {_CONVERTED}")
    if _CAFFE_LAYER in numbers:
        raise ForeignError(f"it is a Caffe model. {_EXPORT}")
    kind = first_found(lambda each: each.by_message(span))
    if kind is None:
        raise FileError(f"it is a protobuf message, but not {any_model()}. Give {any_kind()}")
    return kind
