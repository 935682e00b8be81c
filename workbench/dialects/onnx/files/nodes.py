"""Writes the nodes of a graph, a subgraph or a local function."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from workbench.construct.dialect import HINTS
from workbench.construct.names import Namer
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.attributes import as_bytes, decoded
from workbench.dialects.onnx.bodies import substituted
from workbench.dialects.onnx.files.external import NewDataFile, with_all_data
from workbench.dialects.onnx.files.names import op_name
from workbench.dialects.onnx.files.reading import FIRST_IR_WITH_DEFAULTS
from workbench.dialects.onnx.schemas import domain_and_type, identity_takes, schema_of
from workbench.dialects.onnx.tensors import split_array
from workbench.errors import FileError
from workbench.formats.wire import Chunks, nested
from workbench.graph import Array, AttrRef, Context, Function, FunctionRef, Graph, Node, split_tensor
from workbench.graph.attributes import Opaque
from workbench.graph.graph import PINNED

_INITIALIZER, _RAW_DATA = 5, 9
OWN_ATTRIBUTES = (HINTS, PINNED)
_STAYS_IN_THE_MODEL = 1024  # bytes
_MOST_BYTES_OF_SIZES = 1 << 26
_TYPES = {"float": AttributeProto.FLOAT, "floats": AttributeProto.FLOATS}
_TYPES |= {"list(int)": AttributeProto.INTS, "list(string)": AttributeProto.STRINGS}


class ModelWriter:
    """What the scopes of one model have in common while it is written."""

    def __init__(self, graph: Graph, data: NewDataFile | None, *, keeps_sizes: bool) -> None:
        self.context: Context = graph.context
        self.data = data
        self.keeps_sizes = keeps_sizes
        """Whether the sizes that the file declared for computed tensors still hold."""
        self.domains: set[str] = set()
        tables = [graph.context.value_names, *(function.value_names for function in graph.functions.values())]
        self.made_up = Namer({*graph.inputs, *graph.outputs, *(name for table in tables for name in table.values())})

    def tensor(self, array: Array, remainder: bytes, *, is_weight: bool = True) -> Chunks:
        """An encoded tensor. Runtimes look for the external data of weights only, not for that of an op's attribute."""
        tensor, raw = split_array(array)
        tensor.MergeFromString(remainder)
        if raw is None:
            return [tensor.SerializeToString()]
        if self.data is None or not is_weight or len(raw) <= _STAYS_IN_THE_MODEL or _may_be_sizes(array):
            return [tensor.SerializeToString(), *nested(_RAW_DATA, [raw])]
        self.data.add(tensor, raw)
        return [tensor.SerializeToString()]


class ScopeWriter:
    """Gives each tensor of one scope a value's name, and turns its nodes into messages.

    A tensor keeps the name that it had, unless that would hide a value in `outer`, the names of the scopes around.
    """

    def __init__(
        self, model: ModelWriter, nodes: Sequence[Node], own_names: Mapping[str, str], outer: Mapping[str, None]
    ) -> None:
        self.model = model
        self.names: dict[str, str] = {}
        self.messages: list[NodeProto] = []
        self.weights: dict[str, Node] = {}
        """The initializers, by their values' names."""
        self._own_names = own_names
        self._taken: ChainMap[str, None] = ChainMap({}, outer)  # type: ignore[arg-type]
        self._visible: ChainMap[str, None] = ChainMap({}, outer)  # type: ignore[arg-type]
        self._nodes = {node.name: node for node in nodes}
        self._used = {self.source(tensor) for node in nodes for tensor in node.inputs}

    def source(self, tensor: str) -> str:
        """The tensor itself, or the one that is handed on as it by nodes which the file cannot have."""
        name, index = split_tensor(tensor)
        while name in self._nodes and self._is_unwritable(self._nodes[name]):
            tensor = self._nodes[name].inputs[index]
            name, index = split_tensor(tensor)
        return tensor

    def _is_unwritable(self, node: Node) -> bool:
        """Whether a node is a bundle, or an Identity that a pass made for a type which the opset's does not take."""
        if node.op == "Identity" and len(node.inputs) == 1 and not node.extra:
            return not identity_takes(node.whole_ports.input_dtypes[0], self.model.context.opsets)
        return node.op == registry.BUNDLE

    def claim(self, tensor: str, name: str) -> None:
        """Gives a tensor a name that is not ours to choose."""
        self.names[tensor] = name
        self._taken[name] = None
        self._used.add(tensor)

    def add_input(self, tensor: str, name: str) -> None:
        self.claim(tensor, name)
        self._visible[name] = None

    def free_name(self, wanted: str) -> str:
        return self.model.made_up(wanted) if wanted in self._taken else wanted

    def name_of(self, tensor: str) -> str:
        tensor = self.source(tensor)
        if tensor not in self.names:
            own = self._own_names.get(tensor)
            if own is None:
                name, index = split_tensor(tensor)
                self.claim(tensor, self.model.made_up(f"{name}_{index}" if index else name))
            else:
                self.claim(tensor, self.free_name(own))
        return self.names[tensor]

    def write(self, results: Sequence[tuple[str, str]], *, may_hold_weights: bool = True) -> None:
        """Writes the nodes, so that each of `results`, a tensor and a free name, is a value of that name."""
        copies = []
        for tensor, name in results:
            source = self.source(tensor)
            if source not in self.names:
                self.claim(source, name)
            elif self.names[source] != name:
                self._taken[name] = None
                copies.append((source, name))
        for node in self._nodes.values():
            self._write_node(node, may_hold_weights)
        if copies:
            self.model.domains.add("")
        self.messages += [helper.make_node("Identity", [self.names[source]], [name]) for source, name in copies]

    def _write_node(self, node: Node, may_hold_weights: bool) -> None:
        if node.op == registry.MISSING_WEIGHT:
            raise FileError(f"the weight {node.name!r} was missing when the model was loaded, and would be lost")
        if node.op == registry.INITIALIZER and may_hold_weights:
            self.weights[self.name_of(f"{node.name}:0")] = node
            self._visible[self.name_of(f"{node.name}:0")] = None
        elif node.op == registry.INITIALIZER:
            self.messages.append(self._message(node._replace(op="Constant", extra=b"")))
        elif node.op not in registry.OWN_OPS and not self._is_unwritable(node):
            self.messages.append(self._message(node))

    def _message(self, node: Node) -> NodeProto:
        message = NodeProto.FromString(node.extra)
        if not message.HasField("name"):
            message.name = node.name
        if not message.op_type or op_name(message) != node.op:
            self._set_op(message, node.op)
        self.model.domains.add(message.domain)
        ports = node.whole_ports
        inputs = [self.name_of(tensor) if tensor else "" for tensor in ports.in_position(node.inputs)]
        own = len(inputs) - ports.captured
        message.input.extend(inputs[:own])
        remainders = {attribute.name: attribute for attribute in message.attribute}
        attributes = [
            self._attribute(node, name, value, remainders.get(name, AttributeProto()), inputs[own:])
            for name, value in node.attrs.items()
            if name not in OWN_ATTRIBUTES
        ]
        message.ClearField("attribute")
        message.attribute.extend(attributes)
        message.output.extend(self._outputs(node))
        self._visible.update(dict.fromkeys(filter(None, message.output)))
        return message

    def _set_op(self, message: NodeProto, op: str) -> None:
        function = registry.local_function(op, self.model.context)
        defined = definition(function) if function else FunctionProto()
        domain, message.op_type = (defined.domain, defined.name) if function else domain_and_type(op)
        for field, text in (("domain", domain), ("overload", defined.overload)):
            message.ClearField(field)
            if text:
                setattr(message, field, text)

    def _outputs(self, node: Node) -> list[str]:
        ports = node.whole_ports
        function = registry.local_function(node.op, self.model.context)
        count = max(len(ports.declared_outputs), len(function.returns) if function else 0)
        names = []
        for index in range(count):
            tensor = f"{node.name}:{index}"
            is_optional = index in ports.absent_outputs or index >= len(ports.declared_outputs)
            names.append("" if is_optional and tensor not in self._used else self.name_of(tensor))
        while len(names) > len(ports.declared_outputs) and not names[-1]:
            names.pop()
        return names

    def _attribute(
        self, node: Node, name: str, value: Any, remainder: AttributeProto, captured: Sequence[str]
    ) -> AttributeProto:
        if isinstance(value, Opaque):
            attribute = with_all_data(decoded(value))
        elif isinstance(value, AttrRef):
            attribute = AttributeProto(ref_attr_name=value.name, type=remainder.type)
        elif isinstance(value, FunctionRef):
            attribute = AttributeProto(type=AttributeProto.GRAPH, g=self._subgraph(node, value, captured))
        elif isinstance(value, np.ndarray):
            chunks = self.model.tensor(value, remainder.t.SerializeToString(), is_weight=node.op == "Constant")
            attribute = AttributeProto(type=AttributeProto.TENSOR, t=TensorProto.FromString(b"".join(chunks)))
        else:
            attribute = self._plain_attribute(node, name, value, remainder)
        attribute.name = name
        if remainder.doc_string:
            attribute.doc_string = remainder.doc_string
        return attribute

    def _plain_attribute(self, node: Node, name: str, value: Any, remainder: AttributeProto) -> AttributeProto:
        schema = schema_of(node.op, self.model.context.opsets)
        kind = _TYPES.get(schema.attrs[name].kind) if schema and name in schema.attrs else None
        is_list = isinstance(value, tuple | list)
        items = [as_bytes(item) if isinstance(item, str) else item for item in (value if is_list else [value])]
        if kind in (AttributeProto.FLOAT, AttributeProto.FLOATS):  # a user may have written 1 for 1.0
            items = [float(item) if isinstance(item, int) else item for item in items]
        try:
            if not items:
                return AttributeProto(type=kind or remainder.type or AttributeProto.INTS)
            return helper.make_attribute(name, items if is_list else items[0])
        except (TypeError, ValueError):
            raise FileError(
                f"the attribute {name!r} of the node {node.name!r} is {value!r}, which ONNX cannot hold"
            ) from None

    def _subgraph(self, node: Node, called: FunctionRef, captured: Sequence[str]) -> GraphProto:
        function = self.model.context.functions[called.name]
        graph = GraphProto.FromString(function.extra)
        nodes = [substituted(node, called.attrs) for node in in_order(function, self.model.context)]
        inner = ScopeWriter(self.model, nodes, function.value_names, self._visible)
        arguments = [f"{arg.name}:0" for arg in function.signature.inputs]
        own = len(arguments) - len(captured)
        for tensor, name in zip(arguments[own:], captured, strict=True):
            inner.claim(tensor, name)
        declared = {value.name: value for value in graph.input}
        inputs = []
        for tensor in arguments[:own]:
            name = function.value_names.get(tensor, "")
            inner.add_input(tensor, inner.free_name(name))
            inputs.append(renamed(declared[name], inner.names[tensor]))
        outputs = inner.name_results(function.returns.values(), graph.output)
        is_old = self.model.context.producer < FIRST_IR_WITH_DEFAULTS
        inner.write(outputs, may_hold_weights=not is_old or declared.keys() >= inner.weight_names())
        inputs += [declared[name] for name in inner.weights if name in declared]
        replace(graph.input, inputs)
        replace(graph.output, [renamed(value, name) for value, (_, name) in zip(graph.output, outputs, strict=True)])
        replace(graph.value_info, inner.still_declared(graph.value_info))
        graph.node.extend(inner.messages)
        graph.MergeFromString(b"".join(inner.encoded_weights()))
        if not self.model.keeps_sizes:
            counters = 2 if node.op == "Loop" else 0  # a runtime must be told the shapes of the count and the condition
            for value in (*graph.input[counters:], *graph.output):
                forget_shape(value)
        return graph

    def name_results(self, tensors: Iterable[str], declared: Sequence[ValueInfoProto]) -> list[tuple[str, str]]:
        """A subgraph's results, each with the name that it declared if that is free."""
        results: list[tuple[str, str]] = []
        for tensor, value in zip(tensors, declared, strict=True):
            is_so_named = self.names.get(self.source(tensor)) == value.name
            name = value.name if is_so_named else self.free_name(value.name)
            results.append((tensor, name))
        return results

    def weight_names(self) -> set[str]:
        stored = [node for node in self._nodes.values() if node.op == registry.INITIALIZER]
        return {self._own_names.get(f"{node.name}:0", "") for node in stored}

    def still_declared(self, declarations: Iterable[ValueInfoProto]) -> list[ValueInfoProto]:
        """Those of the file's declarations that are about a value which is still there, and still hold."""
        kept = {name for tensor, name in self.names.items() if self._own_names.get(tensor) == name}
        present = [value for value in declarations if value.name in kept]
        if self.model.keeps_sizes:
            return present
        foreign = {name for message in self.messages if message.domain for name in message.output}
        # Nothing else tells the types of what a foreign op gives.
        return [forget_shape(value) for value in present if value.name in foreign or _has_notes(value)]

    def encoded_weights(self) -> Chunks:
        """The initializers as fields of a graph."""
        chunks: Chunks = []
        for name, node in self.weights.items():
            if "value" in node.attrs:
                remainder = node.extra + TensorProto(name=name).SerializeToString()
                chunks += nested(_INITIALIZER, self.model.tensor(node.attrs["value"], remainder))
            else:
                sparse = with_all_data(decoded(node.attrs["sparse_value"])).sparse_tensor
                sparse.values.name = name
                chunks.append(GraphProto(sparse_initializer=[sparse]).SerializeToString())
        return chunks


def _may_be_sizes(array: Array) -> bool:
    """Whether ONNX's shape inference may read the values, which it cannot in external data.

    It follows any list of integers through the graph. The floats that it reads are too few to go outside.
    """
    return array.ndim <= 1 and array.dtype in (np.int32, np.int64) and array.nbytes <= _MOST_BYTES_OF_SIZES


def definition(function: Function) -> FunctionProto:
    """A local function's message without its nodes, under the name that it has now."""
    message = FunctionProto.FromString(function.extra)
    if op_name(message) != function.name:  # it was numbered, to tell it from another
        field = "overload" if message.overload else "name"
        setattr(message, field, getattr(message, field) + function.name.removeprefix(op_name(message)))
    return message


def in_order(function: Function, context: Context) -> Sequence[Node]:
    return Graph(function.nodes.values(), context).topology.order


def renamed(value: ValueInfoProto, name: str) -> ValueInfoProto:
    copy = ValueInfoProto.FromString(value.SerializeToString())
    copy.name = name
    return copy


def _has_notes(value: ValueInfoProto) -> bool:
    return bool(value.doc_string or value.metadata_props or value.type.denotation)


def forget_shape(value: ValueInfoProto) -> ValueInfoProto:
    axes = value.type.tensor_type.shape.dim
    if any(axis.denotation for axis in axes):
        for axis in axes:
            axis.ClearField("value")
    elif value.type.HasField("tensor_type"):
        value.type.tensor_type.ClearField("shape")
    return value


def replace(field: Any, messages: Collection[Any]) -> None:
    """Gives a repeated field other messages, which may be among its own."""
    copies = [type(message).FromString(message.SerializeToString()) for message in messages]
    del field[:]
    field.extend(copies)
