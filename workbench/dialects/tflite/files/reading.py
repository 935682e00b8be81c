"""Reads a model: one subgraph becomes the graph, and the others its functions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.construct.names import Namer
from workbench.dialects.tflite import registry
from workbench.dialects.tflite.files.appended import appended_files
from workbench.dialects.tflite.files.options import attributes_of, has_unread_options, op_of
from workbench.dialects.tflite.files.remainders import Remainder, record
from workbench.dialects.tflite.files.subgraphs import SET_UP, SubgraphReader, blaming, indices, tensor_names
from workbench.dialects.tflite.files.tensors import decoded, index_bytes, sizes_of, sparse_places
from workbench.dialects.tflite.schema import SCHEMA
from workbench.errors import FileError, listing
from workbench.formats import limits
from workbench.formats.flat import Fields, Reader
from workbench.formats.wire import DamagedError
from workbench.graph import (
    ArgSpec,
    Array,
    Context,
    DType,
    Function,
    FunctionRef,
    Graph,
    ModelSignature,
    Opaque,
    Signature,
    TensorType,
    node_name,
)
from workbench.graph.arrays import format_bytes, read_only

MAIN = "main"
"""The key of the graph's signature if the file has none."""
_DEFAULT_SIGNATURE = "serving_default"


def read_model(data: Array, signature: str | None) -> Graph:
    """The graph of a signature: by default the one for serving, else the first, else the first subgraph."""
    flat = Reader(SCHEMA, data)
    model = ModelReader(flat.root("Model"), data)
    model.unkept += [f"fields of {name} that are newer than the workbench" for name in sorted(flat.unknown)]
    return model.graph(signature, appended_files(data, max(flat.end, model.end)))


def _entry(entries: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(entries):
        raise DamagedError(f"there is no {what} {index}, of {len(entries)}")
    return entries[index]


class ModelReader:
    """What the subgraphs of one file share. `end` is where the last of the weights that lie after the tables ends."""

    def __init__(self, model: Fields, data: Array) -> None:
        self.unkept: list[str] = []
        self.end = 0
        self._model = model
        self._data = data
        self._subgraphs: Sequence[Fields] = model.get("subgraphs", [])
        self._buffers = [self._bytes(each, "data", "offset", "size") for each in model.get("buffers", [])]
        self._ops = [(op_of(code), code.get("version", 1)) for code in model.get("operator_codes", [])]
        self.marks_ranks = any(tensor.get("has_rank") for each in self._subgraphs for tensor in each.get("tensors", []))
        namer = Namer(set())
        self._names = [namer(each.get("name") or f"subgraph_{index}") for index, each in enumerate(self._subgraphs)]
        self._functions: dict[int, Function] = {}
        self._open: list[int] = []
        self._depths: dict[int, int] = {}
        self._called: set[int] = set()
        self._with_state: set[str] = set()
        self._values: dict[tuple[object, ...], tuple[Array, Mapping[str, Any]]] = {}
        self._unpacked_bytes = 0

    def _bytes(self, table: Fields, inside: str, offset: str, size: str) -> Array:
        """Bytes that a table holds, or that lie after all tables, as in a file of over 2 GiB."""
        if table.get(offset, 0) <= 1:
            found: Array = table.get(inside, self._data[:0])
            return found
        self.end = max(self.end, table[offset] + table.get(size, 0))
        if self.end > len(self._data):
            raise DamagedError(f"it has {len(self._data):,} bytes, but refers to byte {self.end:,}")
        return self._data[table[offset] : table[offset] + table.get(size, 0)]

    def _buffer(self, index: int) -> Array:
        found: Array = _entry(self._buffers, index, "buffer") if index or self._buffers else self._data[:0]
        return found

    def graph(self, key: str | None, appended: Mapping[str, bytes]) -> Graph:
        signatures = self._model.get("signature_defs", [])
        chosen = _chosen(signatures, key)
        index = chosen.get("subgraph_index", 0)
        subgraph = _entry(self._subgraphs, index, "subgraph")
        inputs, outputs = (_keys(subgraph, chosen, side) for side in ("inputs", "outputs"))
        keys: dict[int, list[str]] = {}
        for name, tensor in (*inputs, *outputs):
            keys.setdefault(tensor, []).append(name)
        read = self._read(index, keys)
        others = [other for other in range(len(self._subgraphs)) if other != index]
        functions = {function.name: function for function in map(self._function, others)}
        if index in self._called:
            raise FileError(f"its subgraph {self._names[index]!r} is both an entry and called, which is not supported")
        tensors = dict(zip(indices(subgraph, "outputs"), read.outputs, strict=True))
        ends = ModelSignature(
            {name: read.inputs[indices(subgraph, "inputs").index(tensor)] for name, tensor in inputs},
            {name: tensors[tensor] for name, tensor in outputs},
        )
        metadata = self._model.get("metadata", [])
        remainder = Remainder(
            model={field: self._model[field] for field in ("version", "description") if field in self._model},
            subgraph=self._record(index),
            signatures=[self._kept_signature(each, index) for each in signatures],
            library=functions,
            entries=[self._names[other] for other in others if other not in self._called],
            ends=(list(ends.inputs), list(ends.outputs)),
            metadata=[(each.get("name", ""), self._buffer(each.get("buffer", 0))) for each in metadata],
            unnamed_metadata=list(map(self._buffer, indices(self._model, "metadata_buffer"))),
            appended=appended,
            unkept=list(dict.fromkeys(self.unkept)),
        )
        key = chosen.get("signature_key", MAIN)
        context = Context(
            functions=functions,
            producer=self._model.get("version", 0),
            signatures={key: ends},
            signature=key,
            initializers=tuple(read.initializers),
            extra=remainder,
            dialect="tflite",
            value_names=read.value_names,
        )
        return Graph(read.nodes, context)

    def _kept_signature(self, signature: Fields, own: int) -> Fields:
        """With the function in place of another subgraph's index, and each end's position in place of its tensor."""
        index = signature.get("subgraph_index", 0)
        subgraph = _entry(self._subgraphs, index, "subgraph")
        kept: Fields = {"signature_key": signature.get("signature_key", MAIN)}
        kept["function"] = None if index == own else self._names[index]
        for side in ("inputs", "outputs"):
            ends = indices(subgraph, side)
            named = dict(_keys(subgraph, signature, side))
            listed = [end.get("name", "") for end in signature.get(side, [])]
            kept[side] = {name: ends.index(named[name]) for name in listed}
        return kept

    def _record(self, index: int) -> bytes:
        subgraph = self._subgraphs[index]
        kept = {field: subgraph[field] for field in ("name", "debug_metadata_index") if field in subgraph}
        return record({"index": index, "fields": kept})

    def _read(self, index: int, keys: Mapping[int, list[str]] | None = None) -> SubgraphReader:
        if index in self._open:
            raise FileError(f"its subgraph {self._names[index]!r} calls itself")
        self._open.append(index)
        self._check_depth(0)
        with blaming(f"subgraph {self._names[index]!r}"):
            read = SubgraphReader(self, self._subgraphs[index], keys)
        self._open.pop()
        return read

    def _check_depth(self, below: int) -> None:
        """Notes that calls go so deep below the subgraph that is being read."""
        self._depths[self._open[-1]] = max(self._depths.get(self._open[-1], 0), below)
        if len(self._open) + below > limits.FUNCTION_NESTING:
            raise FileError(f"its subgraphs are nested deeper than the limit of {limits.FUNCTION_NESTING}")

    def _function(self, index: int) -> Function:
        if index not in self._functions:
            subgraph = _entry(self._subgraphs, index, "subgraph")
            read = self._read(index)
            nodes = {node.name: node for node in read.nodes}
            namer = Namer({*nodes, *read.value_names.values()})
            returns = {namer(f"output_{position}"): tensor for position, tensor in enumerate(read.outputs)}
            arguments = tuple(ArgSpec(node_name(tensor)) for tensor in read.inputs)
            has_state = self.has_effects(subgraph) or any(node.op == registry.STATE for node in read.nodes)
            if has_state:
                self._with_state.add(self._names[index])
            signature = Signature(self._names[index], arguments, tuple(map(ArgSpec, returns)), stateful=has_state)
            extra = self._record(index)
            self._functions[index] = Function(signature, nodes, returns, extra=extra, value_names=read.value_names)
        return self._functions[index]

    def _callee(self, index: int) -> FunctionRef:
        name = self._function(index).name
        self._called.add(index)
        if self._open:
            self._check_depth(self._depths[index] + 1)
        return FunctionRef(name)

    def op_and_attributes(self, operator: Fields) -> tuple[str, dict[str, Any]]:
        op, version = _entry(self._ops, operator.get("opcode_index", 0), "op")
        custom = self._bytes(operator, "custom_options", "large_custom_options_offset", "large_custom_options_size")
        attrs = attributes_of(op, {**operator, "custom_options": custom}, self._callee)
        if version != 1:
            attrs[registry.VERSION] = version
        if any(isinstance(value, FunctionRef) and value.name in self._with_state for value in attrs.values()):
            attrs[registry.HAS_STATE] = True
        if has_unread_options(op, operator):
            self.unkept.append(f"the options of {op}")
        return op, attrs

    def has_effect(self, tensors: Sequence[Fields], operator: Fields) -> bool:
        """Whether it matters when an operator runs: it takes a resource, gives nothing, or calls one that does."""
        op, attrs = self.op_and_attributes(operator)
        operands = [_entry(tensors, index, "tensor") for index in indices(operator, "inputs") if index != -1]
        takes_a_resource = any(tensor.get("type") == "RESOURCE" for tensor in operands)
        return op != SET_UP and (takes_a_resource or not indices(operator, "outputs") or registry.HAS_STATE in attrs)

    def has_effects(self, subgraph: Fields) -> bool:
        return any(self.has_effect(subgraph.get("tensors", []), each) for each in subgraph.get("operators", []))

    def is_unreadable(self, tensor: Fields) -> bool:
        """Whether a constant is stored in a way that the workbench does not know."""
        details = tensor.get("quantization", {}).get("details")
        kind = f"weights with {details[0]}" if details else "external weights" if tensor.get("external_buffer") else ""
        self.unkept += [kind] if kind else []
        return bool(kind)

    def value(self, tensor: Fields, kind: TensorType) -> tuple[Array, Mapping[str, Any]]:
        """A constant's value, and the attributes with which a sparse one can be written again."""
        dtype, sizes, data = DType.of(kind.dtype), sizes_of(tensor), self._buffer(tensor.get("buffer", 0))
        count = math.prod(sizes)
        if min(sizes, default=0) < 0 or (count and not len(data) and "sparsity" not in tensor):
            raise DamagedError("it has no value, and no earlier operator gives it one")
        if math.prod(filter(None, sizes)) >= 2**48:
            raise DamagedError(f"it has the shape {list(sizes)}")
        if "sparsity" in tensor:
            return self._sparse(tensor["sparsity"], data, kind, sizes)
        key = tensor.get("buffer", 0), dtype, sizes
        if key not in self._values:
            if dtype == "string" or dtype.bits < 8:
                self._allow(max(count, len(data)))
            self._values[key] = decoded(data, dtype, count).reshape(sizes), {}
        return self._values[key]

    def _sparse(
        self, sparsity: Fields, data: Array, kind: TensorType, sizes: tuple[int, ...]
    ) -> tuple[Array, Mapping[str, Any]]:
        dtype = DType.of(kind.dtype)
        self._allow(math.prod(sizes) * dtype.numpy.itemsize)
        places = sparse_places(sparsity, sizes)
        dense = np.zeros(sizes, dtype.numpy)
        dense.reshape(-1)[places] = decoded(data, dtype, len(places))
        stored = len(data) + index_bytes(sparsity)
        return read_only(dense), {registry.SPARSE: Opaque(record(sparsity)), registry.STORED_BYTES: stored}

    def _allow(self, size: int) -> None:
        self._unpacked_bytes += size
        most = max(limits.PADDED_BYTES, 4 * len(self._data))
        if self._unpacked_bytes > most:
            raise FileError(f"its sparse and packed weights unpack to more than the limit of {format_bytes(most)}")


def _chosen(signatures: Sequence[Fields], key: str | None) -> Fields:
    by_key = {each.get("signature_key", MAIN): each for each in signatures}
    if key is None:
        return by_key.get(_DEFAULT_SIGNATURE) or next(iter(signatures), {})
    if key not in by_key:
        raise FileError(f"it has no signature {key!r}. It has {listing(map(repr, by_key), 50) or 'none'}")
    return by_key[key]


def _keys(subgraph: Fields, signature: Fields, side: str) -> list[tuple[str, int]]:
    """The name of each input or output, with its tensor: the signature's name, or else the tensor's own."""
    ends, names = indices(subgraph, side), tensor_names(subgraph.get("tensors", []))
    given = {end.get("name", ""): end.get("tensor_index", 0) for end in signature.get(side, [])}
    if stray := [name for name, tensor in given.items() if tensor not in ends]:
        raise DamagedError(f"its signature names {stray[0]!r}, which is none of its subgraph's {side}")
    namer = Namer(set(given))
    found = []
    for tensor in ends:
        key = next((name for name, index in given.items() if index == tensor), None)
        given.pop(key, None)
        found.append((namer(_entry(names, tensor, "tensor")) if key is None else key, tensor))
    return [*found, *given.items()]
