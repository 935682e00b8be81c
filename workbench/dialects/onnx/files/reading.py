"""Reads an ONNX model. Its initializers go straight into arrays, so there is never a second copy of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
from google.protobuf.message import DecodeError, EncodeError
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from workbench.construct.dialect import with_types
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.dialect import DIALECT
from workbench.dialects.onnx.files.external import DataFiles
from workbench.dialects.onnx.files.names import checked, domain_name, op_name
from workbench.dialects.onnx.files.remainders import graph_remainder, without
from workbench.dialects.onnx.files.scopes import ModelReader, Scope, Weight
from workbench.dialects.onnx.schemas import schema_of
from workbench.dialects.onnx.types import read_dtype, read_shape
from workbench.errors import FileError, listing
from workbench.formats import limits
from workbench.formats.locations import Location
from workbench.formats.wire import DamagedError, Span
from workbench.graph import AttrSpec, Context, FunctionRef, Graph, ModelSignature, Node, TensorType

SIGNATURE = "main"
FIRST_IR_WITH_DEFAULTS = 4
"""Before this IR version every initializer had to be listed as an input, so that being listed means nothing."""

_GRAPH, _NODE, _INITIALIZER, _RAW_DATA = 7, 1, 5, 9
_WORTH_READING_APART = 1 << 12


class ModelRemainder(NamedTuple):
    """A context's `extra`: the model and its graph without nodes, initializers and functions."""

    model: bytes
    graph: bytes
    had_external_data: bool
    declares_all_shapes: bool = False


def serialized(model: ModelProto) -> bytes:
    try:
        return model.SerializeToString()
    except (EncodeError, ValueError):
        raise FileError("The given ModelProto is too large to encode. Load the model by its path.") from None


def read_model(span: Span, location: Location, strict: bool) -> Graph:
    try:
        graphs, others = span.split(_GRAPH)
        model = ModelProto.FromString(others)
        if not graphs or not model.opset_import:
            raise DamagedError(f"it has no {'opset_import' if graphs else 'graph'}")
        graph, weights = _graph_and_weights(graphs)
    except DecodeError:
        raise DamagedError(f"a message in it is garbled, or nested past {limits.MESSAGE_NESTING} levels") from None
    reader = ModelReader(_opsets(model), DataFiles(location), map(op_name, model.functions), strict)
    for function in model.functions:
        _add_function(reader, function)
    _refuse_recursion(reader)
    for training in model.training_info:
        reader.take_in_data(training)
    stored = {weight.name for weight in weights}
    inputs = [v for v in graph.input if v.name not in stored or model.ir_version >= FIRST_IR_WITH_DEFAULTS]
    outputs = [value.name for value in graph.output]
    scope = Scope(reader, [v.name for v in inputs], weights, graph.node, outputs, [*graph.value_info, *graph.output])
    reader.problems += [f"No node gives the output {name!r}." for name in outputs if name in scope.free]
    required = {value.name: scope.tensors[value.name] for value in inputs if value.name and value.name not in stored}
    context = Context(
        functions=reader.functions,
        producer=model.ir_version,
        signatures={SIGNATURE: ModelSignature(required, dict(zip(outputs, scope.outputs, strict=True)))},
        signature=SIGNATURE,
        problems=tuple(reader.problems),
        extra=ModelRemainder(
            without(model, ["functions"]).SerializeToString(), graph_remainder(graph), reader.data.was_used
        ),
        dialect="onnx",
        opsets=reader.opsets,
        value_names=scope.value_names,
    )
    return with_types(Graph([*_input_nodes(scope, inputs), *scope.nodes], context))


def _graph_and_weights(parts: Sequence[Span]) -> tuple[GraphProto, list[Weight]]:
    weights: list[Weight] = []
    others: list[bytes] = []
    nodes = 0
    for part in parts:
        offset = 0
        while offset < part.size:
            field = part.field(offset)
            offset += field.whole.size
            nodes += field.number in (_NODE, _INITIALIZER)
            if max(nodes, len(others) - nodes) > limits.NODES:
                raise FileError(f"it has more than the limit of {limits.NODES:,} nodes")
            if field.number == _INITIALIZER:
                weights.append(_weight(field.content))
            else:
                others.append(field.whole.read())
    graph = GraphProto.FromString(b"".join(others))
    return graph, [*weights, *map(Weight, graph.sparse_initializer)]


def _weight(span: Span) -> Weight:
    if span.size < _WORTH_READING_APART or span.peek(0, 1) not in (b"\x08", b"\x10"):
        return Weight(TensorProto.FromString(span.read()))
    offset = 0
    for _ in range(128):  # a tensor that lists its values one by one has far more fields, and no raw data
        field = span.field(offset)
        end = offset + field.whole.size
        if field.number == _RAW_DATA:
            rest = span.peek(0, offset) + span.peek(end, span.size - end)
            return Weight(TensorProto.FromString(rest), field.content.read_array())
        if end == span.size:
            break
        offset = end
    return Weight(TensorProto.FromString(span.read()))


def _opsets(model: ModelProto) -> dict[str, int]:
    """The model's own imports, and those that only its functions have."""
    imports = [*(each for function in model.functions for each in function.opset_import), *model.opset_import]
    checked(*(each.domain for each in imports))
    return {domain_name(each.domain): each.version for each in imports}


def _input_nodes(scope: Scope, inputs: Sequence[ValueInfoProto]) -> Iterator[Node]:
    for name, value in zip(scope.inputs, inputs, strict=True):
        node = DIALECT.input(name, TensorType(read_dtype(value.type)), read_shape(value.type))
        if value.name in scope.defaults:
            node = node._replace(op=registry.INPUT_WITH_DEFAULT, inputs=(scope.defaults[value.name],))
        yield node


def _add_function(reader: ModelReader, proto: FunctionProto) -> None:
    name = op_name(proto)
    checked(*proto.attribute, *(default.name for default in proto.attribute_proto))
    scope = Scope(reader, proto.input, [], proto.node, proto.output, proto.value_info)
    for default in proto.attribute_proto:
        reader.take_in_data(default)
    specs = dict.fromkeys(proto.attribute, AttrSpec("any"))
    specs |= {default.name: AttrSpec("any", scope.value_of(name, default)) for default in proto.attribute_proto}
    reader.functions[name] = scope.as_function(name, (), specs, without(proto, ["node"]).SerializeToString())
    own_opsets = {domain_name(each.domain): each.version for each in proto.opset_import}
    if changed := sorted(set(_changed_ops(proto.node, {**reader.opsets, **own_opsets}, reader.opsets))):
        reader.problems.append(
            f"The function {name!r} imports another opset than the model, in which {listing(changed)} means something "
            "else. Convert both to one opset."
        )


def _changed_ops(nodes: Sequence[NodeProto], one: Mapping[str, int], other: Mapping[str, int]) -> Iterator[str]:
    for node in nodes:
        schemas = [schema_of(op_name(node), opsets) for opsets in (one, other)]
        if len({schema and schema.version for schema in schemas}) > 1 and node.op_type not in ("Constant", "Identity"):
            yield node.op_type
        for attribute in node.attribute:
            yield from _changed_ops(attribute.g.node, one, other)


def _refuse_recursion(reader: ModelReader) -> None:
    calls: nx.DiGraph[str] = nx.DiGraph()
    for name, function in reader.functions.items():
        for node in function.nodes.values():
            called = [value.name for value in node.attrs.values() if isinstance(value, FunctionRef)]
            if node.op in reader.functions and schema_of(node.op, reader.opsets) is None:
                called.append(node.op)
            calls.add_edges_from((name, other) for other in called)
    if not nx.is_directed_acyclic_graph(calls):
        raise FileError(f"its function {nx.find_cycle(calls)[0][0]!r} calls itself, which ONNX does not allow")
    if nx.dag_longest_path_length(calls) > limits.FUNCTION_NESTING:
        raise FileError(f"its functions are nested past the limit of {limits.FUNCTION_NESTING} levels")
