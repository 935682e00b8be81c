"""Lookup tables."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from workbench.graph import Array, DType
from workbench.ops.base import Inferred, Op, RunContext, Value
from workbench.ops.fact import Contents, Fact, declared
from workbench.ops.families.strings import encoded
from workbench.ops.registry import op
from workbench.ops.rules import fresh, same_dims

_WHOLE_LINE, _LINE_NUMBER = -2, -1


class Table:
    """A map from scalars to values of one shape, which are held as Python values."""

    def __init__(self, name: str, key_dtype: DType, value_dtype: DType, dims: tuple[int, ...], mutable: bool) -> None:
        self.name, self.key_dtype, self.value_dtype, self.dims = name, key_dtype, value_dtype, dims
        self.mutable = mutable
        self.ready = mutable
        self.entries: dict[Any, Any] = {}

    def keys_of(self, keys: Array) -> list[Any]:
        if DType.of(keys.dtype) != self.key_dtype:
            raise ValueError(f"{self} has keys of type {self.key_dtype}, not {DType.of(keys.dtype)}")
        return list(np.ravel(keys).tolist())

    def pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        if DType.of(values.dtype) != self.value_dtype:
            raise ValueError(f"{self} has values of type {self.value_dtype}, not {DType.of(values.dtype)}")
        same_dims(values.shape, (*keys.shape, *self.dims), what="values' shape and what the keys ask for")
        return list(zip(self.keys_of(keys), values.reshape((keys.size, *self.dims)).tolist(), strict=True))

    def load(self, pairs: list[tuple[Any, Any]]) -> None:
        """Replaces the entries. An immutable table may be given the same ones again, and no others."""
        entries = dict(pairs)
        if (
            not self.mutable
            and (clash := next((key for key, value in pairs if entries[key] != value), None)) is not None
        ):
            raise ValueError(f"{self} is given two values for the key {clash!r}")
        if not self.mutable and self.ready and entries != self.entries:
            raise ValueError(f"{self} is initialized already, with other entries")
        self.entries, self.ready = entries, True

    def array(self, values: list[Any], shape: tuple[int, ...]) -> Array:
        return np.array(values, self.value_dtype.numpy).reshape((*shape, *self.dims))

    def __repr__(self) -> str:
        return f"the table {self.name!r}"


_KINDS = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")


def _both(*names: str) -> list[str]:
    """Each op for the old string handles, and for resources."""
    return [name + version for name in names for version in ("", "V2")]


@op(*_both(*_KINDS))
class HashTable(Op):
    needs_context = True
    harmless = True
    key_dtype: DType
    value_dtype: DType

    @property
    def dims(self) -> tuple[int, ...]:
        return Fact(None, declared(self.attrs.get("value_shape"))).static or ()

    def infer(self, *markers: Fact) -> Inferred:
        scalar_keys = not markers or markers[0].dims == ()
        return Fact(
            None, () if self.node.op.endswith("V2") else (2,), held=Contents(self.dims) if scalar_keys else None
        )

    def run(self, context: RunContext, *markers: Array) -> Value:
        if markers and markers[0].ndim:
            raise ValueError("tables whose keys are not scalars are not supported")
        name = self.attrs["shared_name"] or self.node.name
        arguments = name, self.key_dtype, self.value_dtype, self.dims, self.node.op.startswith("Mutable")
        return context.resource(("table", self.attrs["container"], name), lambda: Table(*arguments))


@op(*_both("LookupTableFind"))
class Find(Op):
    fresh = True
    harmless = True

    def infer(self, table: Fact, keys: Fact, default: Fact) -> Inferred:
        dims = table.held.dims if table.held else () if default.dims == () else None
        return None if dims is None or keys.dims is None else keys.dims + dims

    def run(self, table: Table, keys: Array, default: Array) -> Value:
        if not table.ready:
            raise ValueError(f"{table} is not initialized. Run its initializer as a target first")
        defaults = np.broadcast_to(default, (*keys.shape, *table.dims))
        return table.array([table.entries.get(*pair) for pair in table.pairs(keys, defaults)], keys.shape)


@op(*_both("LookupTableSize"))
class TableSize(Op):
    harmless = True

    def infer(self, table: Fact) -> Inferred:
        return ()

    def run(self, table: Table) -> Value:
        return np.int64(len(table.entries))


@op(*_both("LookupTableExport"))
class Export(Op):
    fresh = True
    harmless = True

    def infer(self, table: Fact) -> Inferred:
        count = fresh()
        return (count,), None if table.held is None or table.held.dims is None else (count, *table.held.dims)

    def run(self, table: Table) -> Value:
        entries = dict(table.entries)
        return np.array(list(entries), table.key_dtype.numpy), table.array(list(entries.values()), (len(entries),))


class _Changes(Op):
    def infer(self, *inputs: Fact) -> Inferred:
        return ()


@op(*_both("LookupTableImport", "InitializeTable"))
class Import(_Changes):
    def run(self, table: Table, keys: Array, values: Array) -> Value:
        table.load(table.pairs(keys, values))
        return ()


@op(*_both("LookupTableInsert"), "LookupTableRemoveV2")
class InsertOrRemove(_Changes):
    def run(self, table: Table, keys: Array, *values: Array) -> Value:
        if not table.mutable:
            raise ValueError(f"{table} cannot be changed")
        if values:
            table.entries.update(table.pairs(keys, *values))
        else:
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

    def _column(self, lines: list[bytes], index: int, dtype: DType) -> list[Any]:
        if index == _LINE_NUMBER:
            return list(range(self.offset, self.offset + len(lines)))
        if index != _WHOLE_LINE:
            rows = [line.split(encoded(self.delimiter)[:1]) for line in lines]
            if min(map(len, rows), default=math.inf) <= index:
                raise ValueError(f"a line of its file has no column {index}")
            lines = [row[index] for row in rows]
        return lines if dtype == "string" else [float(v) if dtype.is_float else int(v) + self.offset for v in lines]

    def run(self, context: RunContext, table: Table, filename: Array) -> Value:
        name = filename.item()
        text = context.assets.get(name, context.assets.get(name.replace(b"\\", b"/").rpartition(b"/")[2]))
        if text is None:
            raise ValueError(f"{name!r} is not among the model's assets, and a graph may read no other file")
        lines = (
            text.replace(b"\r", b"")
            .removesuffix(b"\n")
            .split(b"\n")[: None if self.vocab_size < 0 else self.vocab_size]
        )
        if len(lines) < self.vocab_size or not all(lines):
            raise ValueError(f"{name!r} has an empty line, or fewer lines than its vocab_size")
        keys = self._column(lines, self.key_index, table.key_dtype)
        table.load(list(zip(keys, self._column(lines, self.value_index, table.value_dtype), strict=True)))
        return ()
