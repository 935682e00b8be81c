"""Lookup tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.text import encoded, parsed_number
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.graph import Array, DType
from workbench.ops.base import Category, Inferred, Op, RunContext, Value
from workbench.ops.fact import Contents, Dims, Fact, declared
from workbench.ops.rules import fresh, same_dims

_WHOLE_LINE, _LINE_NUMBER = -2, -1


def _same_value(a: Any, b: Any) -> bool:
    """Equality, under which NaN is itself."""
    return bool(a == b or (a != a and b != b))


class LookupTable:
    """A map from scalars to values of one shape, which are held as Python values."""

    def __init__(
        self,
        name: str,
        key_dtype: DType,
        value_dtype: DType,
        dims: tuple[int, ...],
        mutable: bool,
        markers: Sequence[Array] = (),
    ) -> None:
        self.name, self.key_dtype, self.value_dtype, self.dims = name, key_dtype, value_dtype, dims
        self.mutable = mutable
        self.ready = mutable
        self.entries: dict[Any, Any] = {}
        self.markers = [marker.item() for marker in markers]
        """The keys with which a dense table marks its empty and its deleted buckets."""

    def keys_of(self, keys: Array) -> list[Any]:
        if DType.of(keys.dtype) != self.key_dtype:
            raise ValueError(f"{self} has keys of type {self.key_dtype}, not {DType.of(keys.dtype)}")
        listed = list(np.ravel(keys).tolist())
        for marker in self.markers:
            if marker in listed:
                raise ValueError(f"{self} keeps {marker!r} as its empty_key or deleted_key, so it cannot be a key")
        return listed

    def pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        if DType.of(values.dtype) != self.value_dtype:
            raise ValueError(f"{self} has values of type {self.value_dtype}, not {DType.of(values.dtype)}")
        same_dims(values.shape, (*keys.shape, *self.dims), what="values' shape and what the keys ask for")
        return list(zip(self.keys_of(keys), values.reshape((keys.size, *self.dims)).tolist(), strict=True))

    def load(self, pairs: list[tuple[Any, Any]]) -> None:
        """Replaces the entries. An immutable table may be given the same ones again, and no others."""
        entries = dict(pairs)
        if not self.mutable:
            for key, value in pairs:
                if not _same_value(entries[key], value):
                    raise ValueError(f"{self} is given two values for the key {key!r}")
            if self.ready and not self._holds(entries):
                raise ValueError(f"{self} is initialized already, with other entries")
        self.entries, self.ready = entries, True

    def _holds(self, entries: dict[Any, Any]) -> bool:
        same_keys = entries.keys() == self.entries.keys()
        return same_keys and all(_same_value(value, self.entries[key]) for key, value in entries.items())

    def array(self, values: list[Any], shape: tuple[int, ...]) -> Array:
        return np.array(values, self.value_dtype.numpy).reshape((*shape, *self.dims))

    def __repr__(self) -> str:
        return f"the table {self.name!r}"


def _both(*names: str) -> list[str]:
    """Each op for the old string handles, and for resources."""
    return [name + version for name in names for version in ("", "V2")]


class HashTable(Op):
    """Gives the session's table of its shared name, or else one of its own."""

    category = Category.STATE
    needs_context = True
    skippable = True
    mutable: ClassVar[bool]
    handle_dims: ClassVar[Dims]
    """The shape of the handle, which in the old ops is two strings."""
    key_dtype: DType
    value_dtype: DType

    @property
    def dims(self) -> tuple[int, ...]:
        return Fact(None, declared(self.attrs.get("value_shape"))).static or ()

    @property
    def owns_state(self) -> bool:
        return not self.attrs["shared_name"] and not self.attrs["use_node_name_sharing"]

    @property
    def shares_state_by_name(self) -> bool:
        return not self.attrs["shared_name"] and self.attrs["use_node_name_sharing"]

    def infer(self, *markers: Fact) -> Inferred:
        scalar_keys = not markers or markers[0].dims == ()
        return Fact(None, self.handle_dims, held=Contents(self.dims) if scalar_keys else None)

    def run(self, context: RunContext, *markers: Array) -> Value:
        if markers and markers[0].ndim:
            raise ValueError("tables whose keys are not scalars are not supported")
        name = self.attrs["shared_name"] or self.node.name
        create = partial(LookupTable, name, self.key_dtype, self.value_dtype, self.dims, self.mutable, markers)
        if self.owns_state:
            return context.own_state(self.node, create)
        return context.resource(("table", self.attrs["container"], name), create)


def _table(name: str, *, mutable: bool) -> None:
    register_variant(HashTable, name, mutable=mutable, handle_dims=(2,))
    register_variant(HashTable, f"{name}V2", mutable=mutable, handle_dims=())


_table("HashTable", mutable=False)
_table("MutableHashTable", mutable=True)
_table("MutableHashTableOfTensors", mutable=True)
_table("MutableDenseHashTable", mutable=True)


@op(*_both("LookupTableFind"))
class Find(Op):
    category = Category.STATE
    allocates = True
    skippable = True

    def infer(self, table: Fact, keys: Fact, default: Fact) -> Inferred:
        dims_of_default = () if default.dims == () else None  # a larger default may be for all keys at once
        dims = table.held.dims if table.held else dims_of_default
        return None if dims is None or keys.dims is None else keys.dims + dims

    def run(self, table: LookupTable, keys: Array, default: Array) -> Value:
        if not table.ready:
            raise ValueError(f"{table} is not initialized. Run its initializer as a target first")
        if default.size and default.ndim > len(table.dims) and (table.markers or not table.mutable):
            default = default.reshape(-1, *table.dims)[0, ...]  # these kinds of table take one default for all keys
        defaults = np.broadcast_to(default, (*keys.shape, *table.dims))
        return table.array([table.entries.get(*pair) for pair in table.pairs(keys, defaults)], keys.shape)


@op(*_both("LookupTableSize"))
class TableSize(Op):
    category = Category.STATE
    skippable = True

    def infer(self, table: Fact) -> Inferred:
        return ()

    def run(self, table: LookupTable) -> Value:
        return np.int64(len(table.entries))


@op(*_both("LookupTableExport"))
class Export(Op):
    category = Category.STATE
    allocates = True
    skippable = True

    def infer(self, table: Fact) -> Inferred:
        count = fresh()
        return (count,), None if table.held is None or table.held.dims is None else (count, *table.held.dims)

    def run(self, table: LookupTable) -> Value:
        entries = dict(table.entries)
        return np.array(list(entries), table.key_dtype.numpy), table.array(list(entries.values()), (len(entries),))


class _Changes(Op):
    """An op that changes a table and gives nothing."""

    category = Category.STATE

    def infer(self, *inputs: Fact) -> Inferred:
        return ()


@op(*_both("LookupTableImport", "InitializeTable"))
class Import(_Changes):
    def run(self, table: LookupTable, keys: Array, values: Array) -> Value:
        if table.markers:  # a dense table is saved as one row for each bucket, used or not
            is_used = np.array([key not in table.markers for key in keys.ravel().tolist()], bool)
            keys, values = keys.ravel()[is_used], values.reshape(keys.size, *table.dims)[is_used]
        table.load(table.pairs(keys, values))
        return ()


def _check_mutable(table: LookupTable) -> None:
    if not table.mutable:
        raise ValueError(f"{table} cannot be changed")


@op(*_both("LookupTableInsert"))
class Insert(_Changes):
    def run(self, table: LookupTable, keys: Array, values: Array) -> Value:
        _check_mutable(table)
        table.entries.update(table.pairs(keys, values))
        return ()


@op("LookupTableRemoveV2")
class Remove(_Changes):
    def run(self, table: LookupTable, keys: Array) -> Value:
        _check_mutable(table)
        for key in table.keys_of(keys):
            table.entries.pop(key, None)
        return ()


@op(*_both("InitializeTableFromTextFile"))
class InitializeFromText(_Changes):
    needs_context = True
    key_index: int
    value_index: int
    vocab_size: int
    delimiter: str
    offset: int

    def setup(self) -> None:
        if len(encoded(self.delimiter)) != 1:
            raise ValueError(f"its delimiter must be one byte, but is {self.delimiter!r}")
        if self.vocab_size == 0 or min(self.key_index, self.value_index) < _WHOLE_LINE:
            raise ValueError("its vocab_size cannot be 0, nor its key_index or value_index less than -2")

    def _column(self, lines: list[bytes], index: int, dtype: DType) -> list[Any]:
        if index == _LINE_NUMBER:
            if dtype != "int64":
                raise ValueError(f"line numbers are int64, but its table takes {dtype}")
            return list(range(self.offset, self.offset + len(lines)))
        if index != _WHOLE_LINE:
            rows = [line.split(encoded(self.delimiter)) for line in lines]
            if any(len(row) <= index for row in rows):
                raise ValueError(f"a line of its file has no column {index}")
            lines = [row[index] for row in rows]
        if dtype == "string":
            return lines
        offset = self.offset if dtype == "int32" else 0  # TensorFlow shifts no other numbers that it reads
        return [parsed_number(line, dtype) + offset for line in lines]

    def run(self, context: RunContext, table: LookupTable, filename: Array) -> Value:
        name = filename.item()
        text = context.assets.get(name, context.assets.get(name.replace(b"\\", b"/").rpartition(b"/")[2]))
        if text is None:
            raise ValueError(f"{name!r} is not among the model's assets, and a graph may read no other file")
        lines = [line.removesuffix(b"\r") for line in text.split(b"\n")]
        if len(lines) > 1 and not lines[-1]:
            lines.pop()
        if self.vocab_size > 0:
            lines = lines[: self.vocab_size]
        if len(lines) < self.vocab_size or not all(lines):
            raise ValueError(f"{name!r} has an empty line, or fewer lines than its vocab_size")
        keys = self._column(lines, self.key_index, table.key_dtype)
        table.load(list(zip(keys, self._column(lines, self.value_index, table.value_dtype), strict=True)))
        return ()
