"""Turns one subgraph into nodes. Each is named after its first result, and the tensors keep the file's names."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.construct.dialect import HINTS
from workbench.construct.names import Namer
from workbench.dialects.tflite import registry
from workbench.dialects.tflite.dialect import DIALECT
from workbench.dialects.tflite.files.remainders import record
from workbench.dialects.tflite.files.tensors import shape_of, type_fields, type_of
from workbench.errors import FileError, listing
from workbench.formats.flat import Fields
from workbench.formats.wire import DamagedError
from workbench.graph import DType, Node, Opaque, Shape, TensorType
from workbench.graph.node import Ports
from workbench.ops import ends

if TYPE_CHECKING:
    from workbench.dialects.tflite.files.reading import ModelReader

SET_UP = "CALL_ONCE"
_KEPT_OF_A_TENSOR = ("shape", "has_rank", "variant_tensors")
_KEPT_OF_AN_OPERATOR = ("mutating_variable_inputs", "debug_metadata_index")


def indices(table: Fields, field: str) -> list[int]:
    return list(map(int, table.get(field, ())))


class SubgraphReader:
    """Has the subgraph's `nodes`, its `value_names`, and the tensors that are its `inputs` and `outputs`.

    A runtime runs the operators in order. Here those that touch one variable wait for each other, and each output of
    the graph is handed on by a node that waits for the last of them. `keys` has the names of the graph's inputs and
    outputs; a function has none.
    """

    def __init__(self, model: ModelReader, subgraph: Fields, keys: Mapping[int, list[str]] | None = None) -> None:
        self.nodes: list[Node] = []
        self.value_names: dict[str, str] = {}
        self.initializers: list[str] = []
        self._model = model
        self._keys = keys
        self._tables: Sequence[Fields] = subgraph.get("tensors", [])
        self._names = tensor_names(self._tables)
        self._indices = {name: index for index, name in enumerate(self._names)}
        self._namer = Namer(set())
        self._tensors: dict[int, str] = {}
        self._types: dict[int, TensorType] = {}
        self._variables: dict[int, Hashable] = {}  # by the tensor that is their handle
        self._last_effects: dict[Hashable, str] = {}
        self._wrapped = set(indices(subgraph, "outputs")) if keys is not None and model.has_effects(subgraph) else set()
        self._states: set[int] = set()
        self.inputs = [self._input(index) for index in indices(subgraph, "inputs")]
        for position, operator in enumerate(subgraph.get("operators", [])):
            with blaming(f"operator {position}"):
                self._operator(operator)
        self.outputs = list(map(self._output, indices(subgraph, "outputs")))

    def _table(self, index: int) -> Fields:
        if not 0 <= index < len(self._tables):
            raise DamagedError(f"there is no tensor {index}, of {len(self._tables)}")
        return self._tables[index]

    def _type(self, index: int) -> TensorType:
        if index not in self._types:
            table = self._table(index)
            with blaming(f"tensor {self._names[index]!r}"):
                self._types[index] = type_of(table)
        return self._types[index]

    def _node_name(self, wanted: str, results: Sequence[int]) -> str:
        """A name to which no other tensor answers, with or without an index. Fused ops join their names with `;`."""
        stem = wanted.partition(";")[0].removesuffix(":0").replace(":", "_") or "tensor"
        stem += "/computed" if self._wrapped.intersection(results) else ""
        name = self._namer(stem)
        while not self._is_free(name, results):
            name = self._namer(stem)
        return name

    def _is_free(self, name: str, results: Sequence[int]) -> bool:
        owners: dict[str, int | None] = {f"{name}:{port}": index for port, index in enumerate(results)}
        owners[name] = results[0] if results else None
        return all(self._indices.get(spelling, owner) == owner for spelling, owner in owners.items())

    def _add(self, node: Node, results: Sequence[int], operator: Fields | None = None) -> str:
        """Gives the node its results, and their names and records."""
        for port, index in enumerate(results):
            if index in self._tensors:
                raise DamagedError(f"the tensor {self._names[index]!r} has two sources")
            self._tensors[index] = f"{node.name}:{port}"
            if index not in self._wrapped:
                self.value_names[f"{node.name}:{port}"] = self._names[index]
        kept = {field: operator[field] for field in _KEPT_OF_AN_OPERATOR if field in operator} if operator else {}
        self.nodes.append(node._replace(extra=record({"tensors": list(map(self._record, results)), "operator": kept})))
        return node.name

    def _record(self, index: int) -> Fields:
        table = self._tables[index]
        kept: Fields = {"index": index, **{field: table[field] for field in _KEPT_OF_A_TENSOR if field in table}}
        if table.get("name", "") != self._names[index]:
            kept["names"] = self._names[index], table.get("name", "")
        if self._keys and index in self._keys:
            kept["ends"] = self._keys[index]
        given = {field: value for field, value in table.get("quantization", {}).items() if field != "details"}
        usual = type_fields(self._type(index)).get("quantization", {})
        is_usual = given.keys() == usual.keys() and all(np.array_equal(given[key], usual[key]) for key in usual)
        if "quantization" in table and not (usual and is_usual):
            kept["quantization"] = given
        return kept

    def _shape(self, index: int) -> Shape:
        with blaming(f"tensor {self._names[index]!r}"):
            return shape_of(self._tables[index], marks_ranks=self._model.marks_ranks)

    def _input(self, index: int) -> str:
        kind = self._type(index)
        node = DIALECT.input(self._node_name(self._names[index], [index]), kind, self._shape(index))
        if self._keys is None:
            node = node._replace(op=registry.ARGUMENT, attrs={HINTS: (self._shape(index),)})
        return f"{self._add(node, [index])}:0"

    def _operand(self, index: int) -> str:
        """The tensor for an index. A constant or a state gets its node when it is first taken."""
        table, kind = self._table(index), self._type(index)
        if index in self._states:
            raise FileError(f"the variable tensor {self._names[index]!r} has several users, which is not supported")
        if index in self._tensors:
            return self._tensors[index]
        name = self._node_name(self._names[index], [index])
        node = Node(name, registry.STATE, attrs={ends.SHAPE: self._shape(index)}, ports=Ports().giving([kind]))
        if table.get("is_variable"):
            self._states.add(index)
        elif self._model.is_unreadable(table):
            node = node._replace(op=registry.UNREAD)
        else:
            with blaming(f"tensor {self._names[index]!r}"):
                value, attrs = self._model.value(table, kind)
            node = DIALECT.constant(name, value, quantization=kind.quantization)
            node = node._replace(attrs={**node.attrs, **attrs})
        return f"{self._add(node, [index])}:0"

    def _operator(self, operator: Fields) -> None:
        op, attrs = self._model.op_and_attributes(operator)
        given, results = indices(operator, "inputs"), indices(operator, "outputs")
        taken = [index for index in given if index != -1]
        inputs = tuple(map(self._operand, taken))
        absent = tuple(position for position, index in enumerate(given) if index == -1)
        ports = Ports(absent_inputs=absent).taking(list(map(self._type, taken))).giving(list(map(self._type, results)))
        _check_types(op, list(map(self._type, taken)), list(map(self._type, results)))
        attrs[HINTS] = tuple(map(self._shape, results))
        if op == "READ_VARIABLE" and results:
            attrs[registry.READ_SHAPE] = attrs[HINTS][0]
        if intermediates := list(map(self._table, indices(operator, "intermediates"))):
            attrs[registry.INTERMEDIATES] = Opaque(record(intermediates))
        name = self._node_name(self._names[results[0]] if results else op.lower(), results)
        node = Node(name, op, inputs, attrs=attrs, ports=ports)
        if (state := DIALECT.shared_state(node)) and results:
            self._variables[results[0]] = state
        if op == SET_UP and self._keys is not None:
            self.initializers.append(name)
        elif self._model.has_effect(self._tables, operator):
            node = node._replace(control_inputs=self._after_effects(name, taken, attrs))
        self._add(node, results, operator)

    def _after_effects(self, name: str, taken: Sequence[int], attrs: Mapping[str, Any]) -> tuple[str, ...]:
        """What a node with an effect waits for: the last one on its variable, or all if it may touch any."""
        handles = [index for index in taken if self._type(index).dtype == "resource"]
        last = self._last_effects
        if len(handles) == 1 and handles[0] in self._variables and not attrs.get(registry.HAS_STATE):
            variable = self._variables[handles[0]]
            before = last.get(variable, last.get(None))
            last[variable] = name
            return () if before is None else (before,)
        waits = tuple(last.values())
        self._last_effects = {None: name}
        return waits

    def _output(self, index: int) -> str:
        tensor = self._operand(index)
        if index not in self._wrapped:
            return tensor
        self._wrapped.remove(index)
        del self._tensors[index]
        name = self._node_name(self._names[index], [index])
        self._add(DIALECT.identity(name, tensor, self._type(index), self._last_effects.values()), [index])
        return f"{name}:0"


def _check_types(op: str, operands: Sequence[TensorType], results: Sequence[TensorType]) -> None:
    """An op that computes with plain real numbers gives the type of one of them, or truth values."""
    if not results or any(each.quantization or DType.of(each.dtype).is_complex for each in (*operands, *results)):
        return
    if registry.REGISTRY.computes(op) and results[0].dtype not in ("bool", *(each.dtype for each in operands)):
        raise DamagedError(f"{op} cannot give {results[0]} for {listing(map(str, operands))}")


def tensor_names(tables: Sequence[Fields]) -> list[str]:
    """The file's names. One that is missing, or that an earlier tensor has, is made up."""
    given = [table.get("name", "") for table in tables]
    namer, seen, names = Namer(set(given)), {""}, []
    for index, name in enumerate(given):
        names.append(namer(name or f"tensor_{index}") if name in seen else name)
        seen.add(name)
    return names


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Says in which part of the file a fault lies."""
    try:
        yield
    except (DamagedError, FileError) as error:
        raise type(error)(f"in {part}, {error}") from None
