"""ONNX's notations in text. A text is turned into the binary form, so that there is one reader and one writer."""

from __future__ import annotations

import re
import warnings
from itertools import accumulate

from google.protobuf import json_format, text_format
from onnx import ModelProto, parser, serialization

from workbench.dialects.onnx.files import kinds
from workbench.errors import FileError
from workbench.formats import limits

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#.*")
_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"|([({\[])|([)}\]])""")
_NOT_UTF_8 = re.compile(r"[\udc80-\udcff]")
_LONGEST_CAUSE = 300


def from_text(text: str) -> bytes:
    notation = kinds.text_format(text) or "textproto"
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text)  # so that a comment may be in any encoding
    if found := _NOT_UTF_8.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise FileError(f"it is an ONNX model in text, and line {line} is not in UTF-8. Save it in that encoding")
    steps = (bool(opening) - bool(closing) for opening, closing in _BRACKET.findall(text))
    if max(accumulate(steps), default=0) > limits.MESSAGE_NESTING:  # the parser in C++ would overflow its stack
        raise FileError(f"its messages are nested past the limit of {limits.MESSAGE_NESTING} levels")
    try:
        with warnings.catch_warnings(action="ignore"):  # that a notation is experimental
            model = serialization.registry.get(notation).deserialize_proto(text, ModelProto())
    except (text_format.Error, json_format.Error, parser.ParseError, ValueError, IndexError, RuntimeError) as error:
        detail = error.args[0] if error.args else error
        cause = " ".join((detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)).split())
        raise FileError(f"it is an ONNX model in text that is cut off or malformed: {cause[:_LONGEST_CAUSE]}") from None
    return model.SerializeToString()


def to_text(binary: bytes) -> bytes:
    return text_format.MessageToString(ModelProto.FromString(binary)).encode()
