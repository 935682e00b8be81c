"""What a message has besides that which the graph holds. It is kept encoded, to be written back."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeVar

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto

from workbench.dialects.onnx.schemas import domain_and_type
from workbench.formats.wire import delimited

M = TypeVar("M", bound=Message)

_TENSOR_DATA = (
    *("dims", "data_type", "raw_data", "external_data", "data_location", "string_data"),
    *("float_data", "double_data", "int32_data", "int64_data", "uint64_data"),
)
_LISTS = ("ints", "floats", "strings")
_KEPT_ENCODED = ("tensors", "graphs", "sparse_tensor", "sparse_tensors")


def without(message: M, fields: Collection[str]) -> M:
    """A copy that lacks these fields, and so does not copy them."""
    if len(UnknownFieldSet(message)):  # from a later version of the format, and only a whole copy has those
        whole = type(message)()
        whole.CopyFrom(message)
        for name in fields:
            whole.ClearField(name)
        return whole
    kept = {field: value for field, value in message.ListFields() if field.name not in fields}
    copy = type(message)(**{field.name: value for field, value in kept.items() if not isinstance(value, bytes)})
    for field, value in kept.items():
        if isinstance(value, bytes):  # as a text that is not UTF-8 is, which protobuf can read but not set
            copy.MergeFromString(delimited(field.number, value))
    return copy


def tensor_remainder(tensor: TensorProto) -> bytes:
    return without(tensor, ("name", *_TENSOR_DATA)).SerializeToString()


def graph_remainder(graph: GraphProto) -> bytes:
    return without(graph, ("node", "initializer", "sparse_initializer")).SerializeToString()


def node_remainder(proto: NodeProto, name: str, op: str) -> bytes:
    """It has the node's name and op only where ours do not give them back."""
    held = ["input", "output", "attribute", "name"]
    if not proto.overload and domain_and_type(op) == (proto.domain, proto.op_type):
        held += ["domain", "op_type"]
    rest = without(proto, held)
    if proto.name != name:
        rest.name = proto.name
    rest.attribute.extend(filter(None, map(_attribute_remainder, proto.attribute)))
    return rest.SerializeToString()


def _attribute_remainder(attribute: AttributeProto) -> AttributeProto | None:
    """None if the value says it all. An empty list and a reference do not say their type."""
    is_empty = attribute.type in (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS)
    is_empty = is_empty and not any(getattr(attribute, field) for field in _LISTS)
    has_notes = attribute.doc_string or attribute.t.name or attribute.t.doc_string or attribute.t.metadata_props
    if not (is_empty or attribute.ref_attr_name or has_notes):
        return None
    rest = without(attribute, ("ref_attr_name", "i", "f", "s", "t", "g", *_LISTS, *_KEPT_ENCODED))
    if attribute.HasField("t"):
        rest.t.CopyFrom(without(attribute.t, _TENSOR_DATA))
    return rest
