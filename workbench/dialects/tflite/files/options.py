"""An operator's op and options as a node's op and attributes, and back."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.dialects.tflite.registry import CUSTOM_OPTIONS, OWN_OPS, VERSION
from workbench.dialects.tflite.schema import CODES, SCHEMA, UNIONS, names_subgraphs, option_fields, options_of
from workbench.formats.flat import Field, Fields
from workbench.graph import Attrs, FunctionRef, Node, Opaque

_CUSTOM = "custom."
"""Stands before the name of a custom op that would pass for another."""
_NEWER = "BUILTIN_"
"""Stands before the number of a builtin op that the schema lacks."""
_MOST_IN_A_BYTE = 127
_MOST_ITEMS = 256
_BY_STRUCT = "Convolution2DTransposeBias"  # MediaPipe writes three integers, and no map


def op_of(code: Fields) -> str:
    number = max(SCHEMA.number("BuiltinOperator", code.get("builtin_code", 0)), code.get("deprecated_builtin_code", 0))
    if number != CODES["CUSTOM"]:
        return SCHEMA.value_names["BuiltinOperator"].get(number, f"{_NEWER}{number}")
    name: str = code.get("custom_code", "")
    is_taken = not name or name in CODES or name in OWN_OPS or name.startswith((_CUSTOM, _NEWER))
    return _CUSTOM + name if is_taken else name


def code_of(node: Node) -> Fields:
    """The inverse of `op_of`."""
    code: Fields = {"version": node.attrs.get(VERSION, 1)}
    number = int(node.op.removeprefix(_NEWER)) if node.op.startswith(_NEWER) else CODES.get(node.op)
    if number is None:
        number = CODES["CUSTOM"]
        code["custom_code"] = node.op.removeprefix(_CUSTOM)
    return code | {"builtin_code": number, "deprecated_builtin_code": min(number, _MOST_IN_A_BYTE)}


def attributes_of(op: str, operator: Fields, function: Callable[[int], FunctionRef]) -> dict[str, Any]:
    """Without those that have their default. As for LiteRT, the options of another op count as none."""
    field, table = options_of(op) or ("", "")
    given_table, given = operator.get(field, ("", {}))
    options = given if given_table == table else {}
    attrs: dict[str, Any] = {}
    for each in option_fields(op):
        value: Any = options.get(each.name, each.default)
        if each.kind.startswith("[") and value is not None:
            attrs[each.name] = tuple(map(function, value.tolist()) if names_subgraphs(each) else value.tolist())
        elif names_subgraphs(each) and value is not None:
            attrs[each.name] = function(value)
        elif value != each.default:
            attrs[each.name] = value
    if len(operator.get("custom_options", ())):
        data = operator["custom_options"].tobytes()
        attrs |= {**_custom_attributes(op, data), CUSTOM_OPTIONS: Opaque(data)}
    return attrs


def _custom_attributes(op: str, data: bytes) -> dict[str, Any]:
    """What can be read of a custom op's options. Their form is the op's own, but most are a FlexBuffers map."""
    from flatbuffers import flexbuffers

    if op == _BY_STRUCT and len(data) >= 12:
        padding, across, down = struct.unpack_from("<3i", data)
        return {"padding": "SAME" if padding == 1 else "VALID", "stride_w": across, "stride_h": down}
    with contextlib.suppress(Exception):  # the library fails in many ways on bytes that are no map
        entries = flexbuffers.GetRoot(data).AsMap
        if len(entries) <= _MOST_ITEMS:
            found = {entries.Keys[index].AsKey: _plain(entries.Values[index]) for index in range(len(entries))}
            return {key: value for key, value in found.items() if value is not None and not key.startswith("_")}
    return {}


def _plain(entry: Any) -> Any:
    """A number, a text or a short vector of numbers; None for anything that may nest."""
    if entry.IsBool or entry.IsNumeric or entry.IsString:
        return entry.Value
    if not (entry.IsTypedVector or entry.IsVector) or len(entry) > _MOST_ITEMS:
        return None
    items = entry.AsTypedVector if entry.IsTypedVector else entry.AsVector
    numbers = [items[index] for index in range(len(items))]
    return tuple(number.Value for number in numbers) if all(number.IsNumeric for number in numbers) else None


def option_tables(node: Node, index_of: Callable[[FunctionRef], int]) -> Fields:
    """The inverse of `attributes_of`: the operator's fields for a node's options."""
    fields: Fields = {}
    if found := options_of(node.op):
        given = [each for each in option_fields(node.op) if each.name in node.attrs]
        fields[found[0]] = found[1], {each.name: _option(each, node.attrs[each.name], index_of) for each in given}
    if data := _custom_options(node):
        fields["custom_options"] = np.frombuffer(data, np.uint8)
    return fields


def _option(field: Field, value: Any, index_of: Callable[[FunctionRef], int]) -> Any:
    if not names_subgraphs(field):
        return value
    return list(map(index_of, value)) if isinstance(value, tuple) else index_of(value)


def _custom_options(node: Node) -> bytes:
    """As the file had them. Attributes that were read from them cannot be changed, unless they are given anew."""
    from flatbuffers import flexbuffers

    shown: Attrs = {name: value for name, value in node.attrs.items() if not name.startswith("_")}
    if CUSTOM_OPTIONS not in node.attrs:
        return bytes(flexbuffers.Dumps(shown)) if shown and node.op not in CODES else b""
    data: bytes = node.attrs[CUSTOM_OPTIONS].data
    if node.op not in CODES and repr(_custom_attributes(node.op, data)) != repr(shown):
        raise ValueError(f"its attributes differ from its {CUSTOM_OPTIONS!r}. Remove that one to write them as a map")
    return data


def has_unread_options(op: str, operator: Fields) -> bool:
    """Whether an op that the schema lacks has options, which could not be written again."""
    return op.startswith(_NEWER) and any(field in operator for field in UNIONS)
