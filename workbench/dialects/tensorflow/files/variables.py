"""Restores a graph's variables and mutable tables from a checkpoint."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.files.checkpoint import Checkpoint
from workbench.dialects.tensorflow.files.saver import VARIABLE_OPS, RestorePlan, StoredTensor
from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import FileError
from workbench.graph import Array, DType, Graph, Node, Shape, split_tensor
from workbench.graph.arrays import read_only

_INSERTS = {"MutableDenseHashTable": "LookupTableInsert", "MutableDenseHashTableV2": "LookupTableInsertV2"}
_EXTENT = r"(-|\d{1,18},\d{1,18})"


def plan_by_name(graph: Graph, checkpoint: Checkpoint, collected: Iterable[bytes]) -> RestorePlan:
    """For a graph with no saver: a variable's key is its name, unless its VariableDef says that it is a part."""
    entries = {name: StoredTensor(name) for name, node in graph.nodes.items() if node.op in VARIABLE_OPS}
    for variable in map(message("VariableDef").FromString, collected):
        name, part = split_tensor(variable.variable_name)[0], variable.save_slice_info_def
        if name in entries and part.full_name:
            extents = ":".join(f"{start},{size}" for start, size in zip(part.var_offset, part.var_shape, strict=False))
            entries[name] = StoredTensor(part.full_name, " ".join([*map(str, part.full_shape), extents]))
    return RestorePlan({name: entry for name, entry in entries.items() if entry.key in checkpoint.entries})


def restore(graph: Graph, plan: RestorePlan, checkpoint: Checkpoint) -> Graph:
    """The graph with values for its variables. A table's content becomes two constants and an initializer."""
    values = {name: _value_for(graph.nodes[name], entry, checkpoint) for name, entry in plan.variables.items()}
    nodes, imports = dict(graph.nodes), []

    def add(name: str, op: str, inputs: tuple[str, ...] = (), **attrs: Any) -> str:
        while name in nodes:
            name += "_"
        nodes[name] = Node(name, op, inputs, attrs=attrs)
        return name

    for table, (op, *entries) in plan.tables.items():
        arrays = [_read(checkpoint, entry) for entry in entries if isinstance(entry, StoredTensor)]
        if used := _used_buckets(graph, graph.nodes[table], *arrays):
            op, arrays = _INSERTS[graph.nodes[table].op], used
        types = [DType.of(array.dtype) for array in arrays]
        constants = [
            add(f"{table}/restored_{role}", "Const", dtype=dtype, value=array)
            for role, dtype, array in zip(("keys", "values"), types, arrays, strict=True)
        ]
        inputs = tuple(f"{name}:0" for name in (table, *constants))
        imports.append(add(f"{table}/restore", op, inputs, Tin=types[0], Tout=types[1]))
    return graph.with_nodes(nodes.values(), variables=values, initializers=(*imports, *graph.context.initializers))


def _used_buckets(graph: Graph, table: Node, keys: Array, values: Array) -> list[Array] | None:
    """The keys and values of a dense table, which is stored as one row for each bucket, used or not."""
    if table.op not in _INSERTS or keys.shape[1:] != (1,) or values.shape[:1] != keys.shape[:1]:
        return None
    sources = [graph.nodes.get(name) for name in table.data_sources()]
    markers = [source.attrs.get("value") if source else None for source in sources]
    if not all(isinstance(marker, np.ndarray) and marker.shape == () for marker in markers):
        return None
    keys, shape = keys.ravel(), table.attrs.get("value_shape")
    is_used = np.all([keys != marker for marker in markers], axis=0)
    is_scalar = values.shape[1:] == (1,) and not (isinstance(shape, Shape) and shape.dims)
    return [read_only(keys[is_used]), read_only(values[is_used, 0] if is_scalar else values[is_used])]


def _read(checkpoint: Checkpoint, entry: StoredTensor) -> Array:
    if not entry.part:
        return checkpoint.read(entry.key)
    *sizes, extents = entry.part.split(" ")
    whole = checkpoint.read(entry.key).shape
    if sizes != list(map(str, whole)) or not re.fullmatch(f"{_EXTENT}(:{_EXTENT})*", extents):
        raise FileError(
            f"its saver asks for the part {entry.part!r} of {entry.key!r}, which has the shape {list(whole)} in the "
            f"checkpoint {checkpoint.prefix}. That may belong to another model"
        )
    pairs = (extent.split(",") for extent in extents.replace("-", "0,-1").split(":"))
    return checkpoint.read(entry.key, tuple((int(start), int(length)) for start, length in pairs))


def _value_for(variable: Node, entry: StoredTensor, checkpoint: Checkpoint) -> Array:
    dtype, shape = variable.attrs.get("dtype"), variable.attrs.get("shape")
    value = _read(checkpoint, entry)
    dims = shape.dims if isinstance(shape, Shape) else None
    if variable.op == "Variable" and not dims:  # this old op cannot tell a scalar from an unknown shape
        dims = None
    known = [size for size in dims or () if size is not None]
    if entry.reshaped and dims is not None and len(known) == len(dims) and math.prod(known) == value.size:
        value = value.reshape(known)
    fits = dims is None or (
        len(dims) == value.ndim and all(size in (None, found) for size, found in zip(dims, value.shape, strict=True))
    )
    if not fits or (isinstance(dtype, DType) and dtype.base != DType.of(value.dtype)):
        raise FileError(
            f"the variable {variable.name!r} is {dtype}{shape}, but the checkpoint {checkpoint.prefix} has "
            f"{DType.of(value.dtype)}{list(value.shape)} for it. That may belong to another model"
        )
    return value
