"""Writes a model: its graph, the functions that it calls, and all else that its file had."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from workbench.analysis.shapes.inference import Shapes, infer_shapes
from workbench.construct.body import function_body, functions_in_use
from workbench.construct.validate import check_whole
from workbench.dialects.tflite.dialect import DIALECT
from workbench.dialects.tflite.files import IDENTIFIER
from workbench.dialects.tflite.files.appended import archive_after
from workbench.dialects.tflite.files.laying_out import SubgraphWriter
from workbench.dialects.tflite.files.options import code_of
from workbench.dialects.tflite.files.remainders import has_original_ends, recorded, remainder_of, tensor_record
from workbench.dialects.tflite.metadata import DESCRIPTION
from workbench.dialects.tflite.schema import SCHEMA
from workbench.errors import FileError, listing
from workbench.formats.flat import ALIGNMENT, Fields, encoded
from workbench.formats.wire import Chunks
from workbench.graph import Array, Function, FunctionRef, Graph, Node, node_name
from workbench.ops import Fact, ends
from workbench.ops.dialect import typed

_MOST_INSIDE = 3 << 29
"""With more bytes of weights than this, they lie after the tables, whose offsets have 31 bits."""
_PLANNED_OFFLINE = "OfflineMemoryAllocation"  # metadata that gives an address for each tensor's index


def encode(graph: Graph) -> Chunks:
    check_whole(graph)
    if unkept := remainder_of(graph).unkept:
        raise FileError(f"that would lose {listing(unkept)}. Use the model's own file")
    return ModelWriter(typed(graph)).chunks()


class ModelWriter:
    """What the subgraphs of one file share."""

    def __init__(self, graph: Graph) -> None:
        self._remainder = remainder_of(graph)
        self._is_the_same_model = has_original_ends(graph)
        self._buffers: list[Array] = []
        self._buffer_indices: dict[Hashable, int] = {}
        self._codes: dict[Hashable, tuple[int, Fields]] = {}
        self._entries = self._remainder.entries if self._is_the_same_model else ()
        self._graph = graph
        self._library = graph.with_nodes((), functions={**self._remainder.library, **graph.functions})
        records: dict[str | None, Fields] = {None: recorded(self._remainder.subgraph)}
        records |= {name: recorded(function.extra) for name, function in self._functions().items()}
        order = sorted(records, key=lambda name: records[name].get("index", len(records)))
        if order[0] is not None and order[0] not in self._entries:
            order.sort(key=lambda name: name is not None)
        self._records = {name: records[name] for name in order}
        self._subgraph_indices = {name: index for index, name in enumerate(order)}
        tensors = (each for node in graph.nodes.values() for each in recorded(node.extra).get("tensors", ()))
        self.marks_ranks = any(each.get("has_rank") for each in tensors)

    def _functions(self) -> dict[str, Function]:
        calls = [Node(name, "", attrs={name: FunctionRef(name)}) for name in self._entries]
        callers = [node._replace(name=str(index)) for index, node in enumerate([*self._graph.nodes.values(), *calls])]
        return functions_in_use(self._library.with_nodes(callers))

    def buffer(self, data: Array) -> int:
        """The index of a buffer with these bytes. Tensors that shared one still do. Buffer 0 is empty."""
        key = data.ctypes.data, len(data)
        if key not in self._buffer_indices:
            self._buffers.append(data)
            self._buffer_indices[key] = len(self._buffers)
        return self._buffer_indices[key]

    def opcode(self, node: Node) -> int:
        code = code_of(node)
        return self._codes.setdefault(tuple(code.items()), (len(self._codes), code))[0]

    def index_of(self, function: FunctionRef) -> int:
        return self._subgraph_indices[function.name]

    def chunks(self) -> Chunks:
        subgraphs = dict(self._subgraphs())
        model: Fields = {"version": DIALECT.current_version, **self._remainder.model}
        model["subgraphs"] = list(subgraphs.values())
        model["operator_codes"] = [code for _, code in self._codes.values()]
        model["signature_defs"] = list(self._signatures(subgraphs))
        model["metadata"] = [{"name": name, "buffer": self.buffer(data)} for name, data in self._metadata()]
        model["metadata_buffer"] = list(map(self.buffer, self._remainder.unnamed_metadata))
        chunks = self._with_buffers(model)
        if self._remainder.appended:
            chunks.append(archive_after(sum(map(len, chunks)), self._remainder.appended))
        return chunks

    def _metadata(self) -> Iterator[tuple[str, Array]]:
        """Without what describes inputs, outputs or tensors that the graph no longer has."""
        for name, data in self._remainder.metadata:
            is_stale = name == DESCRIPTION and not self._is_the_same_model
            if not is_stale and not (name == _PLANNED_OFFLINE and not self._graph.is_as_loaded):
                yield name, data

    def _with_buffers(self, model: Fields) -> Chunks:
        size = sum(len(data) + 2 * ALIGNMENT for data in self._buffers)
        if size <= _MOST_INSIDE:
            buffers = [{}, *({"data": data} for data in self._buffers)]
            return [encoded(SCHEMA, "Model", model | {"buffers": buffers}, IDENTIFIER, size + size // 16)]

        def tables(start: int) -> tuple[memoryview, Chunks]:
            buffers: list[Fields] = [{}]
            tail: Chunks = []
            for data in self._buffers:
                buffers.append({"offset": start, "size": len(data)})
                tail += [data.data, bytes(-len(data) % ALIGNMENT)]
                start += len(data) + len(tail[-1])
            return encoded(SCHEMA, "Model", model | {"buffers": buffers}, IDENTIFIER), tail

        length = len(tables(ALIGNMENT)[0])  # which is the same for any offsets
        head, tail = tables(length + -length % ALIGNMENT)
        return [head, bytes(-length % ALIGNMENT), *tail]

    def _subgraphs(self) -> Iterator[tuple[str | None, Fields]]:
        graph = self._graph
        inferred, planned = ({}, {}) if graph.is_as_loaded else map(_by_function, _inferred(graph))
        for name, kept in self._records.items():
            if name is None:
                part = graph
                inputs = list(dict.fromkeys(graph.inputs.values()))
                outputs = list(graph.outputs.values())
            else:
                body = function_body(self._library.context, FunctionRef(name))
                part = body.graph
                inputs = [f"{argument}:0" for argument in body.arguments]
                outputs = body.results
            table = SubgraphWriter(self, part, inputs, outputs, (inferred.get(name, {}), planned.get(name, {}))).table
            yield name, table | kept.get("fields", {"name": name or "main"})

    def _signatures(self, subgraphs: Mapping[str | None, Fields]) -> Iterator[Fields]:
        """A file that had none gets one only if its tensors' names cannot be those of the inputs and outputs."""
        graph, own = self._graph, subgraphs[None]
        inputs = list(dict.fromkeys(graph.inputs.values()))
        positions = {
            "inputs": {key: inputs.index(tensor) for key, tensor in graph.inputs.items()},
            "outputs": {key: position for position, key in enumerate(graph.outputs)},
        }
        key = graph.context.signature or "serving_default"
        signatures = list(self._remainder.signatures)
        if not signatures and not graph.is_as_loaded and not _are_named_so(own, positions):
            signatures = [{"signature_key": key, "function": None}]
        for each in signatures:
            if each["signature_key"] == key or len(signatures) == 1:
                each = each | {side: _in_order_of(each.get(side, {}), positions[side]) for side in positions}
            elif not self._is_the_same_model:
                continue
            table = subgraphs[each["function"]]
            written: Fields = {"signature_key": each["signature_key"]}
            for side in positions:
                written[side] = [{"name": name, "tensor_index": table[side][at]} for name, at in each[side].items()]
            yield written | {"subgraph_index": self._subgraph_indices[each["function"]]}


def _are_named_so(subgraph: Fields, positions: Mapping[str, Mapping[str, int]]) -> bool:
    ends = [(key, subgraph[side][position]) for side, named in positions.items() for key, position in named.items()]
    return all(subgraph["tensors"][index]["name"] == key for key, index in ends)


def _in_order_of(old: Mapping[str, int], new: Mapping[str, int]) -> Mapping[str, int]:
    return {key: new[key] for key in old} if old.keys() == new.keys() else new


def _inferred(graph: Graph) -> tuple[Shapes, Shapes]:
    """The shapes with open sizes, and with those that a runtime first plans with: the file's, or else 1."""
    planned = {}
    for key, tensor in graph.inputs.items():
        dims = graph.nodes[node_name(tensor)].attrs[ends.SHAPE].dims
        kept = tensor_record(graph, tensor).get("shape", ())
        if dims is not None:
            sizes = kept if len(kept) == len(dims) else [1] * len(dims)
            planned[key] = tuple(max(old, 0) if size is None else size for size, old in zip(dims, sizes, strict=True))
    return infer_shapes(graph), infer_shapes(graph, planned)


def _by_function(shapes: Shapes) -> dict[str | None, Mapping[str, Fact]]:
    """The facts of the graph, and of each function in its first call."""
    found: dict[str | None, Mapping[str, Fact]] = {None: shapes.facts}
    waiting = [shapes]
    for outer in waiting:
        for node in outer.graph.nodes:
            for name, inner in outer.inside(node).items() if outer.graph.functions else ():
                if name not in found:
                    found[name] = inner.facts
                    waiting.append(inner)
    return found
