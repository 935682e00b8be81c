"""The table of ONNX's ops. A class enters it with `@op("Name")`, and serves every opset."""

from __future__ import annotations

import dataclasses
from functools import cache

from workbench.dialects.onnx.options import PartlySupported
from workbench.dialects.onnx.schemas import Schema, schema_of, unknown_meaning
from workbench.graph import ArgSpec, Context, Function, Node, Signature
from workbench.ops.base import Op
from workbench.ops.registry import Registry, signature_by_ports

INPUT = "Input"
INPUT_WITH_DEFAULT = "InputWithDefault"
INITIALIZER = "Initializer"
MISSING_WEIGHT = "MissingWeight"
ARGUMENT = "Argument"
RETURN = "Return"
BUNDLE = "Bundle"
CALL = "Call"
OWN_OPS = frozenset({INPUT, INPUT_WITH_DEFAULT, INITIALIZER, MISSING_WEIGHT, ARGUMENT, RETURN, BUNDLE, CALL})
"""The ops that stand for parts of a model which are no nodes in its file."""

SUBGRAPH = "_subgraph"
"""Our own attribute of a library function that is a node's subgraph, and so no op."""


class OnnxRegistry(Registry):
    """An ONNX node has a signature of its own, which follows from its op's schema and its ports."""

    def resolve(self, node: Node, context: Context) -> tuple[type[Op] | None, Signature]:
        schema = schema_of(node.op, context.opsets)
        function = None if schema else local_function(node.op, context)
        if function is not None:
            return self.classes[CALL], _call_signature(node, function)
        signature = schema.signature_for(node) if schema else signature_by_ports(node, Signature(node.op))
        cls = self.classes.get(node.op)
        if cls is not None and cls is not self.builtin.get(node.op):
            return cls, self._with_stated_outputs(signature, schema)
        if node.op in OWN_OPS or (node.op == "Identity" and schema is None):  # passes make it, in any opset
            return cls, signature
        if schema is None:
            return None, dataclasses.replace(signature, stateful=True)
        if reason := unknown_meaning(node.op, context.opsets):
            return _refused(reason), signature
        if cls is not None and issubclass(cls, PartlySupported) and (reason := cls.refusal_of(node, schema)):
            return _refused(reason), signature
        return cls or Op, signature

    def _with_stated_outputs(self, signature: Signature, schema: Schema | None) -> Signature:
        """The signature of a user's op: a type that they state counts where the file declares none."""
        stated = self._stated_signatures.get(signature.name)
        if stated is None or schema is not None or len(stated.outputs) != len(signature.outputs):
            return signature
        pairs = zip(signature.outputs, stated.outputs, strict=True)
        outputs = tuple(ArgSpec(given.name, own.dtype or given.dtype) for own, given in pairs)
        return dataclasses.replace(signature, outputs=outputs)


def local_function(name: str, context: Context) -> Function | None:
    """The model's own definition of an op."""
    function = context.functions.get(name)
    return None if function is None or SUBGRAPH in function.attrs else function


def _call_signature(node: Node, function: Function) -> Signature:
    ports, defined = node.whole_ports, function.signature
    names = [arg.name for position, arg in enumerate(defined.inputs) if position not in ports.absent_inputs]
    names += ["input"] * len(node.inputs)  # too many are refused when the call is checked
    inputs = tuple(map(ArgSpec, names, ports.input_dtypes))
    return Signature(node.op, inputs, defined.outputs, defined.attrs)


@cache
def _refused(reason: str) -> type[Op]:
    return type("Refused", (Op,), {"refusal": reason})


REGISTRY = OnnxRegistry("workbench.dialects.onnx.ops", function_call=CALL)
op = REGISTRY.register
register_variant = REGISTRY.register_variant
builtin_name = REGISTRY.builtin_name
