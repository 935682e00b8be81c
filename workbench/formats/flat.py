"""FlatBuffers, read and written as dicts by a schema that is data.

The library's own Python readers check no offset, so a faulty file could give wrong values or never end.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.wire import DamagedError
from workbench.graph import Array

if TYPE_CHECKING:
    from flatbuffers import Builder

Fields: TypeAlias = dict[str, Any]
"""A table's fields, without those that the file leaves out. A vector of numbers is a view of the file, an enum's value
is its name if it has one, and a union is the name of a table with that table."""

ALIGNMENT = 16
"""Of each vector of bytes that is written."""
_CODES = {"bool": "?", "byte": "b", "ubyte": "B", "short": "h", "ushort": "H", "int": "i", "int32": "i", "uint": "I"}
_CODES |= {"long": "q", "ulong": "Q", "float": "f", "double": "d"}
_REREADING = 8
"""Parts may be shared, but a file is read at most about this many times over."""


class Field(NamedTuple):
    name: str
    kind: str
    default: Any
    slot: int


class Schema:
    """`enums` has a type and the values by name, `unions` their tables, and `tables` each field's name, type and any
    default. All is as the schema's own language spells it."""

    def __init__(
        self, enums: Mapping[str, Any], unions: Mapping[str, Sequence[str]], tables: Mapping[str, Any]
    ) -> None:
        self.enums = enums
        self.unions = unions
        self._tables = tables

    @cached_property
    def value_names(self) -> Mapping[str, Mapping[int, str]]:
        return {enum: {number: name for name, number in values.items()} for enum, (_, values) in self.enums.items()}

    @cached_property
    def tables(self) -> Mapping[str, Sequence[Field]]:
        return {name: self._fields(listed) for name, listed in self._tables.items()}

    def _fields(self, listed: Sequence[Sequence[Any]]) -> list[Field]:
        fields: list[Field] = []
        slot = 0
        for name, kind, *default in listed:
            slot += kind in self.unions  # the slot before says which table it is
            fields.append(Field(name, kind, default[0] if default else self._zero(kind), slot))
            slot += 1
        return fields

    def _zero(self, kind: str) -> Any:
        if kind in self.enums:
            return self.value_names[kind].get(0, 0)
        return np.zeros((), _CODES[kind]).item() if kind in _CODES else None

    def code(self, kind: str) -> str | None:
        """What `struct` and numpy call the type of a number or an enum; None for any other."""
        return _CODES.get(self.enums[kind][0] if kind in self.enums else kind)

    def number(self, kind: str, value: Any) -> Any:
        """What a file has for a number or for an enum's value."""
        return self.enums[kind][1][value] if isinstance(value, str) else value


class Reader:
    """Reads one buffer. Afterwards `end` is how far that reached, and `unknown` names the tables that had more."""

    def __init__(self, schema: Schema, data: Array) -> None:
        self.end = 0
        self.unknown: set[str] = set()
        self._schema = schema
        self._data = data
        self._bytes_left = _REREADING * len(data) + 4096
        self._tables_left = 4 * limits.NODES

    def root(self, table: str) -> Fields:
        return self._table(table, self._number("I", 0))

    def _visit(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self._data):
            raise DamagedError(f"it has {len(self._data):,} bytes, but refers to byte {start + size:,}")
        self.end = max(self.end, start + size)
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise DamagedError("its parts overlap")

    def _number(self, code: str, start: int) -> Any:
        self._visit(start, struct.calcsize(f"<{code}"))
        return struct.unpack_from(f"<{code}", self._data.data, start)[0]

    def _vector(self, code: str, start: int) -> Array:
        size = self._number("I", start) * np.dtype(code).itemsize
        self._visit(start + 4, size)
        return self._data[start + 4 : start + 4 + size].view(f"<{code}")

    def _table(self, name: str, start: int) -> Fields:
        self._tables_left -= 1
        if self._tables_left < 0:
            raise FileError(f"it has more parts than the limit of {limits.NODES:,} nodes allows")
        layout = start - self._number("i", start)
        count = max(self._number("H", layout) // 2 - 2, 0)
        self._visit(layout, 4 + 2 * count)
        offsets = struct.unpack_from(f"<{count}H", self._data.data, layout + 4)
        fields = self._schema.tables[name]
        if any(offsets[fields[-1].slot + 1 if fields else 0 :]):
            self.unknown.add(name)
        found = {}
        for field in fields:
            if field.slot < count and offsets[field.slot]:
                place = start + offsets[field.slot]
                if field.kind not in self._schema.unions:
                    found[field.name] = self._value(field.kind, place)
                elif offsets[field.slot - 1] and (member := self._member(field.kind, start + offsets[field.slot - 1])):
                    found[field.name] = member, self._value(member, place)
        return found

    def _member(self, union: str, start: int) -> str | None:
        members, number = self._schema.unions[union], self._number("B", start)
        if number > len(members):
            self.unknown.add(union)
        return members[number - 1] if 0 < number <= len(members) else None

    def _value(self, kind: str, place: int) -> Any:
        if code := self._schema.code(kind):
            number = self._number(code, place)
            return self._schema.value_names[kind].get(number, number) if kind in self._schema.enums else number
        start = place + self._number("I", place)
        if kind == "string":
            return self._vector("B", start).tobytes().decode("utf-8", "surrogateescape")
        if not kind.startswith("["):
            return self._table(kind, start)
        if code := self._schema.code(kind[1:-1]):
            return self._vector(code, start)
        return [self._value(kind[1:-1], start + 4 + 4 * index) for index in range(len(self._vector("I", start)))]


def encoded(schema: Schema, table: str, fields: Fields, identifier: bytes | None = None, size: int = 0) -> memoryview:
    """A buffer with one table as its root. `size` is a guess of its length, which spares copies."""
    from flatbuffers import Builder

    builder = Builder(size + 1024)
    builder.Finish(_written(builder, schema, table, fields), identifier)
    return memoryview(builder.Bytes)[builder.Head() :]


def _written(builder: Builder, schema: Schema, kind: str, value: Any) -> Any:
    """Adds a string, a table or a vector, and gives its offset."""
    if kind == "string":
        return builder.CreateSharedString(value.encode("utf-8", "surrogateescape"))
    if not kind.startswith("["):
        return _written_table(builder, schema, kind, value)
    if code := schema.code(kind[1:-1]):
        numbers = np.asarray(value, code)
        builder.Prep(ALIGNMENT if code == "B" else numbers.itemsize, numbers.nbytes)
        return builder.CreateNumpyVector(numbers)
    offsets = [_written(builder, schema, kind[1:-1], item) for item in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _written_table(builder: Builder, schema: Schema, name: str, values: Fields) -> Any:
    from flatbuffers import number_types

    fields = schema.tables[name]
    numbers: dict[int, tuple[str, Any]] = {}
    offsets: dict[int, int] = {}
    for field in (field for field in fields if field.name in values):
        value = values[field.name]
        if code := schema.code(field.kind):
            if value != field.default:
                numbers[field.slot] = code, schema.number(field.kind, value)
        elif field.kind in schema.unions:
            member, table = value
            numbers[field.slot - 1] = "B", schema.unions[field.kind].index(member) + 1
            offsets[field.slot] = _written(builder, schema, member, table)
        else:
            offsets[field.slot] = _written(builder, schema, field.kind, value)
    builder.StartObject(fields[-1].slot + 1 if fields else 0)
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, (code, number) in numbers.items():
        builder.Prepend(getattr(number_types, f"{np.dtype(code).name.title()}Flags"), number)
        builder.Slot(slot)
    return builder.EndObject()
