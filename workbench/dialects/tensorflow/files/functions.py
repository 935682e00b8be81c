"""Functions from and to FunctionDef, and signatures from and to OpDef."""

from __future__ import annotations

from typing import Any

from workbench.dialects.tensorflow.files.attributes import ATTR_FIELD, AttrReader, write_attr, write_value
from workbench.dialects.tensorflow.files.dtypes import code_of, dtype_for
from workbench.dialects.tensorflow.files.nodes import FUNCTION_NODES, NodeReader, write_nodes
from workbench.dialects.tensorflow.files.schema import message
from workbench.formats.wire import Chunks, Span
from workbench.graph import NO_DEFAULT, ArgSpec, AttrSpec, Function, Node, Signature


def read_signature(op: Any, reader: AttrReader) -> Signature:
    """The signature in an OpDef."""
    attrs = {
        attr.name: AttrSpec(
            attr.type, reader.value(attr.default_value) if attr.HasField("default_value") else NO_DEFAULT
        )
        for attr in op.attr
    }
    inputs, outputs = tuple(map(_read_arg, op.input_arg)), tuple(map(_read_arg, op.output_arg))
    return Signature(op.name, inputs, outputs, attrs, op.is_stateful)


def _read_arg(arg: Any) -> ArgSpec:
    dtype = dtype_for(arg.type) if arg.type else None
    return ArgSpec(arg.name, dtype, arg.type_attr, arg.number_attr, arg.type_list_attr, arg.is_ref)


def _write_arg(arg: ArgSpec) -> Any:
    return message("ArgDef")(
        name=arg.name,
        type=code_of(arg.dtype) if arg.dtype else 0,
        type_attr=arg.type_attr,
        number_attr=arg.count_attr,
        type_list_attr=arg.types_attr,
        is_ref=arg.is_ref,
    )


def read_function(span: Span, reader: NodeReader) -> tuple[Function, list[Node]]:
    """A function, and its nodes as the file lists them, among which a name may occur twice."""
    nodes, others = reader.read(span, FUNCTION_NODES)
    rest = message("FunctionDef").FromString(b"".join(field.whole.read() for field in others))
    signature, attrs = read_signature(rest.signature, reader.attrs), reader.attrs.mapping(rest.attr)
    returns, control_returns = ({pair.key: pair.value for pair in pairs} for pairs in (rest.ret, rest.control_ret))
    for name in ("ret", "control_ret", "attr"):
        rest.ClearField(name)
    by_name = {node.name: node for node in nodes}
    return Function(signature, by_name, returns, control_returns, attrs, rest.SerializeToString()), nodes


def write_function(function: Function) -> Chunks:
    """A FunctionDef. What the file said of the arguments besides is kept for as long as those are the same."""
    rest = message("FunctionDef").FromString(function.extra)
    if tuple(map(_read_arg, rest.signature.input_arg)) != function.signature.inputs:
        rest.ClearField("arg_attr")
        rest.ClearField("resource_arg_unique_id")
    _update_signature(rest.signature, function.signature)
    if set(rest.signature.control_output) != set(function.control_returns):
        rest.signature.control_output[:] = list(function.control_returns)
    for pairs, mapping in ((rest.ret, function.returns), (rest.control_ret, function.control_returns)):
        for key, value in mapping.items():
            pairs.add(key=key, value=value)
    names = {*function.nodes, *(arg.name for arg in function.signature.inputs)}
    attrs = [chunk for name, value in function.attrs.items() for chunk in write_attr(ATTR_FIELD, name, value)]
    return [rest.SerializeToString(), *write_nodes(function.nodes.values(), FUNCTION_NODES, names), *attrs]


def _update_signature(op: Any, signature: Signature) -> None:
    op.name, op.is_stateful = signature.name, signature.stateful
    for written, args in ((op.input_arg, signature.inputs), (op.output_arg, signature.outputs)):
        if tuple(map(_read_arg, written)) != args:
            del written[:]
            written.extend(map(_write_arg, args))
    before = {attr.name: attr.SerializeToString() for attr in op.attr}
    del op.attr[:]
    for name, spec in signature.attrs.items():
        attr = op.attr.add()
        attr.MergeFromString(before.get(name, b""))
        attr.name, attr.type = name, spec.kind
        attr.ClearField("default_value")
        if spec.default is not NO_DEFAULT:
            attr.default_value.MergeFromString(b"".join(write_value(spec.default)))
