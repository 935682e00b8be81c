"""Encodes a graph as an ONNX model."""

from __future__ import annotations

import warnings
from collections.abc import Container, Iterator, Mapping
from functools import cached_property

from onnx import FunctionProto, GraphProto, ModelProto, ValueInfoProto, helper

from workbench.analysis.shapes.declarations import as_declared
from workbench.analysis.shapes.inference import Shapes, infer_shapes
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.files.external import NewDataFile, with_all_data
from workbench.dialects.onnx.files.names import domain_name
from workbench.dialects.onnx.files.nodes import (
    ModelWriter,
    ScopeWriter,
    definition,
    forget_shape,
    in_order,
    renamed,
    replace,
)
from workbench.dialects.onnx.files.reading import FIRST_IR_WITH_DEFAULTS, ModelRemainder
from workbench.dialects.onnx.schemas import OLDEST_OPSET, RUNTIME_DOMAIN
from workbench.dialects.onnx.types import read_dtype, read_shape, write_type
from workbench.formats.wire import Chunks, nested
from workbench.graph import DType, Function, Graph, Node, Shape, node_name
from workbench.graph.graph import PINNED
from workbench.ops import Binder
from workbench.ops.roles import constant_value

_GRAPH = 7


def encode_model(graph: Graph, data: NewDataFile | None) -> Chunks:
    """The content of a model's file. Large tensors go to `data`, if that is given."""
    remainder: ModelRemainder = graph.context.extra
    ends = _Ends(graph, GraphProto.FromString(remainder.graph))
    writer = ModelWriter(graph, data, keeps_sizes=ends.inputs_are_unchanged)
    encoded = _encode_graph(graph, ends, writer)
    model = with_all_data(ModelProto.FromString(remainder.model))
    local = [function for function in graph.functions.values() if registry.SUBGRAPH not in function.attrs]
    model.functions.extend(_function(writer, function) for function in local)
    if not graph.is_as_loaded:
        model.ir_version = graph.context.producer
        for each in model.opset_import:
            each.version = graph.context.opsets[domain_name(each.domain)]
    imported = {domain_name(each.domain) for each in model.opset_import}
    opsets = {"": OLDEST_OPSET, RUNTIME_DOMAIN: 1, **graph.context.opsets}
    for domain in sorted(set(map(domain_name, writer.domains)) - imported):
        if domain in opsets and not graph.is_as_loaded:  # for a function that was inlined, or a new Identity
            model.opset_import.append(helper.make_opsetid(domain, opsets[domain]))
    later = ModelProto(opset_import=model.opset_import)
    model.ClearField("opset_import")
    return [model.SerializeToString(), *nested(_GRAPH, encoded), later.SerializeToString()]


def _encode_graph(graph: Graph, ends: _Ends, writer: ModelWriter) -> Chunks:
    scope = ScopeWriter(writer, list(_nodes_to_write(graph)), graph.context.value_names, {})
    inputs = {}
    for name, node in ends.inputs.items():
        scope.add_input(f"{node.name}:0", name)
        inputs[name] = ends.input(name, node)
        if node.inputs:
            scope.weights[name] = _as_initializer(graph, graph.nodes[node_name(node.inputs[0])])
    scope.write([(tensor, name) for name, tensor in graph.outputs.items()])
    if graph.context.producer < FIRST_IR_WITH_DEFAULTS:
        inputs |= {name: ends.weight(name, node) for name, node in scope.weights.items() if name not in inputs}
    message = ends.message
    order = {value.name: position for position, value in enumerate(message.input)}
    outputs = [ends.output(name, tensor) for name, tensor in graph.outputs.items()]
    if not graph.is_as_loaded:
        replace(message.output, outputs)
        tensors = {name: tensor for tensor, name in scope.names.items()}
        declared = [value for value in scope.still_declared(message.value_info) if value.name not in graph.outputs]
        replace(message.value_info, [value for value in declared if ends.holds(value, tensors[value.name])])
    if graph.context.extra.declares_all_shapes:
        ends.declare_all(scope.names, {*inputs, *scope.weights})
    keeps_order = inputs.keys() <= order.keys()
    replace(
        message.input, [inputs[name] for name in (sorted(inputs, key=order.__getitem__) if keeps_order else inputs)]
    )
    message.node.extend(scope.messages)
    return [message.SerializeToString(), *scope.encoded_weights()]


def _nodes_to_write(graph: Graph) -> Iterator[Node]:
    """All but the constants that are only an input's default, and the pinned inputs that nothing takes any more."""
    results = set(map(node_name, graph.outputs.values()))
    for node in graph.topology.order:
        if node.op == registry.INITIALIZER and node.name not in results:
            users = graph.topology.users(node.name)
            if (users or PINNED in node.attrs) and all(map(graph.is_input, users)):
                continue
        yield node


def _as_initializer(graph: Graph, node: Node) -> Node:
    """An input's default, which a pass may have merged with a Constant node."""
    if node.op == registry.INITIALIZER:
        return node
    return Node(node.name, registry.INITIALIZER, attrs={"value": constant_value(Binder.of(graph)(node))})


def _function(writer: ModelWriter, function: Function) -> FunctionProto:
    message = with_all_data(definition(function))
    scope = ScopeWriter(writer, in_order(function, writer.context), function.value_names, {})
    for arg, name in zip(function.signature.inputs, message.input, strict=True):
        scope.add_input(f"{arg.name}:0", name)
    scope.write(list(zip(function.returns.values(), message.output, strict=True)), may_hold_weights=False)
    message.node.extend(scope.messages)
    has_fused_ops = any(node.domain == RUNTIME_DOMAIN for node in message.node)
    if has_fused_ops and all(each.domain != RUNTIME_DOMAIN for each in message.opset_import):
        message.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
    replace(message.value_info, scope.still_declared(message.value_info))
    return message


class _Ends:
    """Declares a graph's inputs and outputs: as its file did where that still holds, and else as they are inferred."""

    def __init__(self, graph: Graph, message: GraphProto) -> None:
        self.graph = graph
        self.message = message
        self._bind = Binder.of(graph)
        self._inputs = {value.name: renamed(value, value.name) for value in message.input}
        self._outputs = {value.name: renamed(value, value.name) for value in message.output}
        inner = {value.name: renamed(value, value.name) for value in message.value_info}
        self._declared = inner | self._inputs | self._outputs
        keys = {tensor: name for name, tensor in graph.inputs.items()}
        self.inputs: Mapping[str, Node] = {
            keys.get(f"{name}:0") or graph.context.value_names.get(f"{name}:0", name): node
            for name, node in graph.nodes.items()
            if graph.is_input(name)
        }
        self.inputs_are_unchanged = all(self._is_as_declared(name, node) for name, node in self.inputs.items())

    @cached_property
    def _shapes(self) -> Shapes:
        return infer_shapes(self.graph)

    def _is_as_declared(self, name: str, node: Node) -> bool:
        if name not in self._inputs:
            return False
        declared = self._inputs[name].type
        return (read_dtype(declared), read_shape(declared)) == (self._bind(node).output_dtypes[0], node.attrs["shape"])

    def input(self, name: str, node: Node) -> ValueInfoProto:
        if self._is_as_declared(name, node):
            return self._inputs[name]
        return _declaration(name, self._bind(node).output_dtypes[0], node.attrs["shape"], self._declared.get(name))

    def weight(self, name: str, node: Node) -> ValueInfoProto:
        value = self._bind(node).run()
        if self.graph.is_as_loaded and name in self._inputs:
            return self._inputs[name]
        return _declaration(name, DType.of(value.dtype), Shape(value.shape), self._declared.get(name))

    def output(self, name: str, tensor: str) -> ValueInfoProto:
        old = self._outputs.get(name)
        if old is not None and (self.graph.is_as_loaded or (self.inputs_are_unchanged and self.holds(old, tensor))):
            return old
        dtype, shape = self._shapes.facts[tensor].dtype, as_declared(self._shapes, tensor)
        if old is not None:
            dtype, before = dtype or read_dtype(old.type), read_shape(old.type).dims
            if dtype is not None and dtype.container and dtype is read_dtype(old.type):
                return old
            if shape.dims is None and before is not None:
                shape = Shape((None,) * len(before))
        return _declaration(name, dtype, shape, self._declared.get(name))

    def declare_all(self, names: Mapping[str, str], skipped: Container[str]) -> None:
        """Declares what is inferred of the values with these names, in place of what the file said."""
        outputs = {value.name: value for value in self.message.output}
        declared = {value.name: renamed(value, value.name) for value in self.message.value_info}
        for tensor, name in {**names, **{tensor: name for name, tensor in self.graph.outputs.items()}}.items():
            dtype, shape = self._shapes.facts[tensor].dtype, as_declared(self._shapes, tensor, formulas=True)
            if name not in skipped and dtype is not None and not dtype.container and shape.dims is not None:
                value = outputs[name] if name in outputs else declared.setdefault(name, ValueInfoProto(name=name))
                _set_type(value, dtype, shape)
        replace(self.message.value_info, list(declared.values()))

    def holds(self, declared: ValueInfoProto, tensor: str) -> bool:
        """Whether nothing that is inferred of a tensor contradicts a declaration."""
        fact, dtype, dims = self._shapes.facts[tensor], read_dtype(declared.type), read_shape(declared.type).dims
        if fact.dtype and dtype and fact.dtype is not dtype:
            return False
        if fact.dims is None or dims is None:
            return True
        if len(dims) != len(fact.dims):
            return False
        return all(
            size in (None, found) or not isinstance(found, int) for size, found in zip(dims, fact.dims, strict=True)
        )


def _declaration(name: str, dtype: DType | None, shape: Shape, old: ValueInfoProto | None) -> ValueInfoProto:
    """An input or output of this type, with whatever else the file said of the value."""
    value = ValueInfoProto(name=name) if old is None else renamed(old, name)
    if dtype is None and value.HasField("type"):  # one that we do not model, such as a sparse tensor
        return forget_shape(value)
    if dtype is None or (shape.dims is None and not dtype.container):
        lacking = "type" if dtype is None else "rank"
        way_out = "give the op that makes it a rule with wb.register_op"
        if dtype is not None:
            way_out = f"give the inputs' shapes with wb.optimize(graph, input_shapes=...), or {way_out}"
        warnings.warn(
            f"The {lacking} of {name!r} is not known, and onnx.checker asks that of every input and output. "
            f"To settle it, {way_out}.",
            stacklevel=2,
        )
    if dtype is not None:
        _set_type(value, dtype, shape)
    return value


def _set_type(value: ValueInfoProto, dtype: DType, shape: Shape) -> None:
    """Declares a value's type anew. It keeps its denotation, and so do its axes if they are as many as before."""
    new = write_type(dtype, shape)
    if value.type.denotation:
        new.denotation = value.type.denotation
    old_axes = value.type.tensor_type.shape.dim
    new_axes = new.tensor_type.shape.dim
    if len(old_axes) == len(new_axes):
        for old_axis, new_axis in zip(old_axes, new_axes, strict=True):
            if old_axis.denotation:
                new_axis.denotation = old_axis.denotation
    value.type.CopyFrom(new)
