"""The attributes that hold numbers and text."""

from __future__ import annotations

from typing import Any

from onnx import AttributeProto

from workbench.graph.attributes import Opaque


def plain_value(attribute: AttributeProto) -> Any:
    """A number, a text or a tuple of those. An attribute of any other kind is kept as it is encoded."""
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.FLOAT:
            return attribute.f
        case AttributeProto.STRING:
            return as_text(attribute.s)
        case AttributeProto.INTS:
            return tuple(attribute.ints)
        case AttributeProto.FLOATS:
            return tuple(attribute.floats)
        case AttributeProto.STRINGS:
            return tuple(map(as_text, attribute.strings))
    return Opaque(attribute.SerializeToString())


def decoded(value: object) -> AttributeProto:
    """The message of an attribute that was kept as it is encoded."""
    if not isinstance(value, Opaque):
        raise ValueError("one of its attributes is of the wrong kind")
    return AttributeProto.FromString(value.data)


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
