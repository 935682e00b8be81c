"""Reads the nodes of a graph, a subgraph or a local function."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from google.protobuf.message import Message
from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto, ValueInfoProto

from workbench.construct.dialect import HINTS
from workbench.construct.names import Namer
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.attributes import plain_value
from workbench.dialects.onnx.files.external import DataFiles, external_tensors
from workbench.dialects.onnx.files.names import NodeNamer, checked, op_name
from workbench.dialects.onnx.files.remainders import graph_remainder, node_remainder, tensor_remainder
from workbench.dialects.onnx.schemas import schema_of
from workbench.dialects.onnx.tensors import read_array
from workbench.dialects.onnx.types import dtype_numbered, read_dtype, read_shape
from workbench.errors import FileError
from workbench.formats import limits
from workbench.graph import ArgSpec, Array, AttrRef, Attrs, AttrSpec, Function, FunctionRef, Node, Shape, Signature
from workbench.graph.arrays import format_bytes
from workbench.graph.attributes import ARGUMENT_TYPES, Opaque
from workbench.graph.node import Ports, shared

_SHARED_UP_TO = 512  # bytes of an attribute
_HOLDING_TENSORS = (
    *(AttributeProto.TENSORS, AttributeProto.SPARSE_TENSOR, AttributeProto.SPARSE_TENSORS),
    *(AttributeProto.GRAPH, AttributeProto.GRAPHS),
)


class Weight(NamedTuple):
    """An initializer. `raw` is its `raw_data`, if that was read apart."""

    tensor: TensorProto | SparseTensorProto
    raw: Array | None = None

    @property
    def name(self) -> str:
        return self.tensor.name if isinstance(self.tensor, TensorProto) else self.tensor.values.name


class ModelReader:
    """What the scopes of one model have in common while it is read."""

    def __init__(self, opsets: Mapping[str, int], data: DataFiles, op_names: Iterable[str], strict: bool) -> None:
        self.opsets = opsets
        self.data = data
        self.strict = strict
        self.functions: dict[str, Function] = {}
        self.function_namer = Namer(set(op_names))
        self.problems: list[str] = []
        self.attrs: dict[tuple[bytes, ...], Attrs] = {}
        """Small attributes by their encoding, so that nodes share equal ones."""
        self._taken_in = 0  # bytes

    def array(self, name: str, tensor: TensorProto, raw: Array | None = None) -> Array | None:
        """A tensor's value; None, and a problem, if it cannot be read."""
        with self._reading(name):
            return self.data.array(tensor) if tensor.data_location == TensorProto.EXTERNAL else read_array(tensor, raw)
        return None

    def take_in_data(self, message: Message) -> None:
        """Reads external data into a message that is kept as it is encoded, so that it needs no other file."""
        for tensor in external_tensors(message):
            with self._reading(tensor.name):
                raw = self.data.raw_data(tensor)
                self._taken_in += raw.size
                if self._taken_in > limits.UNMAPPED_BYTES:
                    limit = format_bytes(limits.UNMAPPED_BYTES)
                    raise FileError(f"its external data that cannot be mapped is past the limit of {limit}")
                tensor.raw_data = raw.tobytes()
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """Turns a failure to read this tensor into a problem."""
        try:
            yield
            return
        except FileError as error:
            if self.strict:
                raise FileError(
                    f"{error}. To see its graph and shapes all the same, load it with strict=False"
                ) from None
            problem = f"The weights cannot be read: {str(error).partition(':')[0].partition('. ')[0]}."
        except (ValueError, TypeError, OverflowError) as error:
            problem = f"The tensor {name!r} is damaged: {str(error).rstrip('.')}."
        if problem not in self.problems:
            self.problems.append(problem)


class Scope:
    """The nodes of one graph, subgraph or local function.

    A value that it uses and does not define is `free`. A subgraph takes those as its last arguments, and its node
    passes them, so that every edge is one that the passes can see.
    """

    def __init__(
        self,
        model: ModelReader,
        inputs: Sequence[str],
        weights: Sequence[Weight],
        nodes: Sequence[NodeProto],
        outputs: Sequence[str],
        declarations: Iterable[ValueInfoProto],
    ) -> None:
        self.model = model
        self.nodes: list[Node] = []
        self.tensors: dict[str, str] = {}
        """The tensor for each value."""
        self.free: dict[str, str] = {}
        """The tensor for each value that is used and not defined, whose node does not exist."""
        self.defaults: dict[str, str] = {}
        """For each input that has an initializer, the tensor of that."""
        self.attribute_refs: dict[str, None] = {}
        self._declared = {declaration.name: declaration.type for declaration in declarations}
        values = {*inputs, *outputs, *(weight.name for weight in weights)}
        values.update(value for node in nodes for value in (*node.input, *node.output))
        checked(*values, *(node.name for node in nodes))
        self.namer = NodeNamer(values)
        self.inputs = [self._define(self.namer.after_value([value]), [value]) for value in inputs]
        for weight in weights:
            self._add_weight(weight, is_default=weight.name in self.tensors and weight.name in inputs)
        names = self._name_nodes(nodes)
        self.nodes += map(self._node, names, nodes)
        self.outputs = [self.tensor(value) for value in outputs]
        self._output_values = outputs

    @staticmethod
    def of_subgraph(model: ModelReader, graph: GraphProto) -> Scope:
        weights = [*map(Weight, graph.initializer), *map(Weight, graph.sparse_initializer)]
        stored = {weight.name for weight in weights}
        inputs = [value.name for value in graph.input if value.name not in stored]
        outputs = [value.name for value in graph.output]
        return Scope(model, inputs, weights, graph.node, outputs, [*graph.value_info, *graph.output])

    @property
    def value_names(self) -> dict[str, str]:
        return {tensor: value for value, tensor in (self.free | self.tensors).items()}

    def tensor(self, value: str) -> str:
        if value not in self.tensors and value not in self.free:
            self.free[value] = f"{self.namer.after_value([value])}:0"
        return self.tensors.get(value) or self.free[value]

    def as_function(self, name: str, captured: Iterable[str], attrs: Mapping[str, AttrSpec], extra: bytes) -> Function:
        """The scope as a function, which takes the values `captured` after its own inputs."""
        arguments = list(self.inputs)
        for value in captured:  # one that only another subgraph of its node reads may be defined here too
            arguments.append(self.namer(value) if value in self.tensors else self.tensor(value).removesuffix(":0"))
        returns = {
            self.namer(f"{v}/return"): tensor for v, tensor in zip(self._output_values, self.outputs, strict=True)
        }
        specs = {**attrs, ARGUMENT_TYPES: AttrSpec("any", ())}
        signature = Signature(name, tuple(map(ArgSpec, arguments)), tuple(map(ArgSpec, returns)), specs)
        nodes = {node.name: node for node in self.nodes}
        return Function(signature, nodes, returns, extra=extra, value_names=self.value_names)

    def _define(self, node: str, values: Sequence[str]) -> str:
        for index, value in enumerate(values):
            if value in self.tensors:
                self.model.problems.append(f"More than one node or input defines the value {value!r}.")
            elif value:
                self.tensors[value] = f"{node}:{index}"
        return node

    def _name_nodes(self, nodes: Sequence[NodeProto]) -> list[str]:
        """Those that have a name in the file come first, so that no made-up one takes it."""
        names = [self.namer(node.name, node.output) if node.name else "" for node in nodes]
        for position, node in enumerate(nodes):
            names[position] = self._define(names[position] or self.namer.after_value(node.output), node.output)
        return names

    def _add_weight(self, weight: Weight, *, is_default: bool) -> None:
        if is_default:
            name = self.namer(f"{weight.name}/default")
            self.defaults[weight.name] = f"{name}:0"
        else:
            name = self._define(self.namer.after_value([weight.name]), [weight.name])
        if isinstance(weight.tensor, SparseTensorProto):
            sparse = AttributeProto(type=AttributeProto.SPARSE_TENSOR, sparse_tensor=weight.tensor)
            self.model.take_in_data(sparse)
            attrs: Attrs = {"sparse_value": Opaque(sparse.SerializeToString())}
            self.nodes.append(Node(name, registry.INITIALIZER, attrs=attrs, ports=shared(Ports())))
            return
        value = self.model.array(weight.name, weight.tensor, weight.raw)
        if value is None:
            self.nodes.append(_missing_weight(name, weight.tensor))
            return
        extra = tensor_remainder(weight.tensor)
        self.nodes.append(Node(name, registry.INITIALIZER, (), (), {"value": value}, "", extra, shared(Ports())))

    def _node(self, name: str, proto: NodeProto) -> Node:
        op = op_name(proto)
        attrs, captured = self._attributes(name, proto.attribute)
        if op == "Constant" and "value" in attrs and attrs["value"] is None:
            return _missing_weight(name, next(each.t for each in proto.attribute if each.name == "value"))
        declared = [self._declared.get(value) for value in proto.output]
        if any(declared) and schema_of(op, self.model.opsets) is None:
            attrs = {**attrs, HINTS: tuple(read_shape(each) if each else Shape(None) for each in declared)}
        ports = Ports(
            declared_outputs=tuple(read_dtype(each) if each else None for each in declared),
            absent_inputs=tuple(position for position, value in enumerate(proto.input) if not value),
            absent_outputs=tuple(position for position, value in enumerate(proto.output) if not value),
            captured=len(captured),
        )
        inputs = tuple([self.tensor(value) for value in (*proto.input, *captured) if value])
        return Node(name, op, inputs, (), attrs, "", node_remainder(proto, name, op), shared(ports))

    def _attributes(self, node: str, attributes: Sequence[AttributeProto]) -> tuple[Attrs, list[str]]:
        """A node's attributes, and the values that its subgraphs read from outside."""
        checked(*(text for each in attributes for text in (each.name, each.ref_attr_name)))
        self.attribute_refs.update(dict.fromkeys(each.ref_attr_name for each in attributes if each.ref_attr_name))
        graphs = {each.name: each.g for each in attributes if each.HasField("g") and not each.ref_attr_name}
        if not graphs and all(each.ByteSize() <= _SHARED_UP_TO for each in attributes):
            key = tuple([each.SerializeToString() for each in attributes])
            if key not in self.model.attrs:
                self.model.attrs[key] = {each.name: self.value_of(node, each) for each in attributes}
            return self.model.attrs[key], []
        scopes = {name: Scope.of_subgraph(self.model, graph) for name, graph in graphs.items()}
        captured = list(dict.fromkeys(value for scope in scopes.values() for value in scope.free))
        refs = {name: self._add_subgraph(f"{node}/{name}", graphs[name], s, captured) for name, s in scopes.items()}
        return {each.name: refs.get(each.name) or self.value_of(node, each) for each in attributes}, captured

    def _add_subgraph(self, wanted: str, graph: GraphProto, scope: Scope, captured: Sequence[str]) -> FunctionRef:
        name = self.model.function_namer(wanted)
        specs = dict.fromkeys(scope.attribute_refs, AttrSpec("any"))
        function = scope.as_function(name, captured, specs, graph_remainder(graph))
        self.model.functions[name] = dataclasses.replace(function, attrs={registry.SUBGRAPH: True})
        self.attribute_refs |= scope.attribute_refs
        return FunctionRef(name, {ref: AttrRef(ref) for ref in scope.attribute_refs})

    def value_of(self, node: str, attribute: AttributeProto) -> Any:
        if attribute.ref_attr_name:
            return AttrRef(attribute.ref_attr_name)
        if attribute.type == AttributeProto.TENSOR:
            return self.model.array(f"{node}/{attribute.name}", attribute.t)
        if attribute.type in _HOLDING_TENSORS:
            self.model.take_in_data(attribute)
        return plain_value(attribute)


def _missing_weight(name: str, tensor: TensorProto) -> Node:
    shape = Shape(tuple(size if size >= 0 else None for size in tensor.dims))
    ports = Ports((), (dtype_numbered(tensor.data_type),))
    return Node(name, registry.MISSING_WEIGHT, attrs={"shape": shape}, ports=ports)
