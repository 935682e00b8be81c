"""The table of TensorFlow Lite's ops, and the choice of a node's class by its types and its fused activation."""

from __future__ import annotations

import dataclasses

from workbench.dialects.tflite.schema import signature_of
from workbench.graph import ArgSpec, Context, Node, Signature
from workbench.ops.base import Op
from workbench.ops.registry import PortsRegistry

INPUT = "Input"
CONSTANT = "Constant"
STATE = "State"
UNREAD = "UnreadWeight"
IDENTITY = "Identity"
BUNDLE = "Bundle"
ARGUMENT = "Argument"
RETURN = "Return"
OWN_OPS = frozenset({INPUT, CONSTANT, STATE, UNREAD, IDENTITY, BUNDLE, ARGUMENT, RETURN})
"""The ops that stand for parts of a model which are no operators in its file."""

ACTIVATION = "fused_activation_function"
# Our own attributes
VERSION = "_version"
CUSTOM_OPTIONS = "_custom_options"
INTERMEDIATES = "_intermediates"
SPARSE = "_sparse"
STORED_BYTES = "_stored_bytes"
READ_SHAPE = "_shape"
HAS_STATE = "_has_state"

_INPUT_NAMES = {  # the schema has none
    "CONV_2D": ("input", "filter", "bias"),
    "DEPTHWISE_CONV_2D": ("input", "filter", "bias"),
    "TRANSPOSE_CONV": ("shape", "filter", "input", "bias"),
    "FULLY_CONNECTED": ("input", "weights", "bias"),
    "STRIDED_SLICE": ("input", "begin", "end", "strides"),
    "RESHAPE": ("input", "shape"),
}


class LiteRegistry(PortsRegistry):
    """A registered class is the op on floats or plain integers. A node may need another `form` of it."""

    def __init__(self) -> None:
        super().__init__("workbench.dialects.tflite.ops", signature_of)
        self.on_codes: dict[str, type[Op]] = {}
        """For the ops that compute, the form that takes quantized operands."""
        self.activated: dict[str, type[Op]] = {}
        """For the ops that may have an activation fused, the form that has one."""
        self.with_one_input: dict[str, type[Op]] = {}
        self._mixtures: dict[tuple[type[Op], type[Op]], type[Op]] = {}

    def computes(self, op: str) -> bool:
        return op in self.builtin and op in self.activated

    def resolve(self, node: Node, context: Context) -> tuple[type[Op] | None, Signature]:
        cls, signature = super().resolve(node, context)
        signature = _with_named_inputs(signature) if node.op in _INPUT_NAMES else signature
        return (self._form(node, cls) if cls and cls is self.builtin.get(node.op) else cls), signature

    def _form(self, node: Node, cls: type[Op]) -> type[Op]:
        ports = node.whole_ports
        if node.op in self.on_codes and (ports.input_quantization or ports.output_quantization):
            return self._mixed(self.on_codes[node.op], cls)
        if node.op in self.activated and node.attrs.get(ACTIVATION, "NONE") != "NONE":
            return self._mixed(self.activated[node.op], cls)
        return self.with_one_input.get(node.op, cls) if len(node.inputs) == 1 else cls

    def _mixed(self, form: type[Op], cls: type[Op]) -> type[Op]:
        if (form, cls) not in self._mixtures:
            self._mixtures[form, cls] = type(cls.__name__, (form, cls), {})
        return self._mixtures[form, cls]


def _with_named_inputs(signature: Signature) -> Signature:
    pairs = zip(signature.inputs, _INPUT_NAMES[signature.name], strict=False)
    named = tuple(ArgSpec(name, arg.dtype) for arg, name in pairs)
    return dataclasses.replace(signature, inputs=(*named, *signature.inputs[len(named) :]))


REGISTRY = LiteRegistry()
op = REGISTRY.register
register_variant = REGISTRY.register_variant
register_families = REGISTRY.register_families
