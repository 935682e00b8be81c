"""Turns a graph or a function's body into the tables of one subgraph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from workbench.dialects.tflite import registry
from workbench.dialects.tflite.dialect import DIALECT
from workbench.dialects.tflite.files.options import option_tables
from workbench.dialects.tflite.files.remainders import recorded, tensor_record
from workbench.dialects.tflite.files.tensors import as_bytes, sparse_places, type_fields, type_of
from workbench.errors import GraphError
from workbench.formats.flat import Fields
from workbench.graph import Array, Graph, Node, Shape, split_tensor
from workbench.ops import Binder, Dims, Fact, ends
from workbench.ops.roles import constant_value

if TYPE_CHECKING:
    from workbench.dialects.tflite.files.writing import ModelWriter


class SubgraphWriter:
    """Has the `table` of a subgraph. A node that only hands a tensor on is none of its operators.

    `facts` is what inference says of the tensors: with open sizes, and at the sizes that a runtime first plans with.
    """

    def __init__(
        self,
        model: ModelWriter,
        graph: Graph,
        inputs: Sequence[str],
        outputs: Sequence[str],
        facts: tuple[Mapping[str, Fact], Mapping[str, Fact]],
    ) -> None:
        self._model = model
        self._graph = graph
        self._bind = Binder.of(graph)
        self._facts, self._planned = facts
        first = graph.topology.ancestors(graph.context.initializers)
        order = sorted(graph.topology.order, key=lambda node: node.name not in first)
        nodes = [node for node in order if not self._bind(node).forwards and node.op != registry.RETURN]
        made = [f"{node.name}:{port}" for node in nodes for port in range(len(self._bind(node).output_dtypes))]
        self._named_by = {self._source(tensor): tensor for tensor in (*reversed(outputs), *inputs)}
        made.sort(key=lambda tensor: tensor_record(graph, tensor).get("index", len(made)))
        self._indices = {tensor: index for index, tensor in enumerate(made)}
        self._tensors = list(map(self._tensor, made))
        self.table: Fields = {
            "operators": [self._operator(node) for node in nodes if node.op not in registry.OWN_OPS],
            "tensors": self._tensors,
            "inputs": list(map(self._index, inputs)),
            "outputs": list(map(self._index, outputs)),
        }

    def _source(self, tensor: str) -> str:
        name, port = split_tensor(tensor)
        while self._bind(self._graph.nodes[name]).forwards:
            tensor = self._graph.nodes[name].inputs[port]
            name, port = split_tensor(tensor)
        return tensor

    def _index(self, tensor: str | None) -> int:
        return -1 if tensor is None else self._indices[self._source(tensor)]

    def _tensor(self, tensor: str) -> Fields:
        name, port = split_tensor(tensor)
        node = self._graph.nodes[name]
        kind, kept = self._bind(node).type_of_output(port), tensor_record(self._graph, tensor)
        try:
            table = {"name": self._name(tensor), **type_fields(kind)}
        except ValueError as error:
            raise GraphError(f"The tensor {self._graph.label(tensor)!r} cannot be saved: {error}.") from None
        table |= self._shape_fields(node, tensor, kept)
        table |= {field: kept[field] for field in ("variant_tensors",) if field in kept}
        if "quantization" in kept and type_of(table | {"quantization": kept["quantization"]}) == kind:
            table["quantization"] = kept["quantization"]
        value = constant_value(self._bind(node))
        if value is not None:
            table |= self._stored(node, value)
        return table | {"is_variable": node.op == registry.STATE}

    def _name(self, tensor: str) -> str:
        """That of the output which it is, else its own. A name that was made up on reading is not written."""
        shown = self._named_by.get(tensor, tensor)
        value_names = self._graph.context.value_names
        name = value_names.get(shown) or value_names.get(tensor) or shown.removesuffix(":0")
        made_up, original = tensor_record(self._graph, shown).get("names", (name, name))
        return str(original) if name == made_up else name

    def _shape_fields(self, node: Node, tensor: str, kept: Fields) -> Fields:
        value = constant_value(self._bind(node))
        declared = self._declared(node, tensor) if value is None else Shape(value.shape)
        if declared.dims is None:
            return {"shape": []}
        planned = self._planned[tensor].static if tensor in self._planned else None
        candidates = (kept.get("shape"), planned, [1 if size is None else size for size in declared.dims])
        sizes = next(each for each in candidates if each is not None and _agree(declared, tuple(each)))
        fields: Fields = {"shape": list(sizes), "has_rank": kept.get("has_rank", self._model.marks_ranks)}
        if None in declared.dims:
            fields["shape_signature"] = [-1 if size is None else size for size in declared.dims]
        return fields

    def _declared(self, node: Node, tensor: str) -> Shape:
        """The shape that the file had, unless inference now says otherwise."""
        if ends.SHAPE in node.attrs and node.op in registry.OWN_OPS:
            shape: Shape = node.attrs[ends.SHAPE]
            return shape
        hints, port = DIALECT.shape_hints(node) or (), split_tensor(tensor)[1]
        dims = self._facts[tensor].dims if tensor in self._facts else None
        if port < len(hints) and (dims is None or _agree(hints[port], dims)):
            return hints[port]
        return Shape(None if dims is None else tuple(size if isinstance(size, int) else None for size in dims))

    def _stored(self, node: Node, value: Array) -> Fields:
        if registry.SPARSE not in node.attrs:
            return {"buffer": self._model.buffer(as_bytes(value)) if value.size else 0}
        sparsity = recorded(node.attrs[registry.SPARSE].data)
        stored = value.reshape(-1)[sparse_places(sparsity, value.shape)]
        if np.count_nonzero(stored) != np.count_nonzero(value):
            raise GraphError(f"The sparse weight {node.name!r} cannot be saved: it has values where it stores none.")
        return {"buffer": self._model.buffer(as_bytes(stored)), "sparsity": sparsity}

    def _operator(self, node: Node) -> Fields:
        op = self._bind(node)
        table: Fields = {
            **recorded(node.extra).get("operator", {}),
            "opcode_index": self._model.opcode(node),
            "inputs": list(map(self._index, node.whole_ports.in_position(node.inputs))),
            "outputs": [self._indices[f"{node.name}:{port}"] for port in range(len(op.output_dtypes))],
        }
        try:
            table |= option_tables(node, self._model.index_of)
        except ValueError as error:
            raise GraphError(f"The {node.op} node {node.name!r} cannot be saved: {error}.") from None
        if registry.INTERMEDIATES in node.attrs:
            intermediates = recorded(node.attrs[registry.INTERMEDIATES].data)
            table["intermediates"] = range(len(self._tensors), len(self._tensors) + len(intermediates))
            self._tensors += [each | {"buffer": 0} for each in intermediates]
        return table


def _agree(declared: Shape, dims: Dims) -> bool:
    """Whether each number that is declared is there. An open size may be any."""
    if declared.dims is None or len(declared.dims) != len(dims):
        return declared.dims is None
    return all(size is None or size == other for size, other in zip(declared.dims, dims, strict=True))
