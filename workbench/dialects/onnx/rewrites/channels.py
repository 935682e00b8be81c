"""ONNX's linear ops, and those that scale and shift each channel, for the batch norm pass."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.registry import builtin_name
from workbench.graph import Array, DType, Node
from workbench.graph.node import Ports, shared
from workbench.passes.channels import Affine, ChannelLayout, Linear, constants_beside
from workbench.passes.editor import Editor

_SIGNS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}


class OnnxChannelOps:
    """The `ChannelOps` of ONNX. An op that a user has replaced is none of them."""

    def is_linear(self, editor: Editor, node: Node) -> bool:
        return node.op in ("Conv", "ConvTranspose", "Gemm", "MatMul") and builtin_name(editor.bind(node)) is not None

    def is_batch_norm(self, editor: Editor, node: Node) -> bool:
        return node.op == "BatchNormalization" and builtin_name(editor.bind(node)) is not None

    def linear(self, editor: Editor, node: Node, weight: Array) -> Linear | None:
        attrs = editor.bind(node).attrs
        if node.op == "Conv" and weight.ndim > 2:
            linear = Linear(weight.ndim, 1, weight.shape, (0,))
        elif node.op == "ConvTranspose" and weight.ndim > 2 and len(weight) % attrs["group"] == 0:
            by_group = (attrs["group"], len(weight) // attrs["group"], *weight.shape[1:])
            linear = Linear(weight.ndim, 1, by_group, (0, 2))
        elif weight.ndim == 2 and (rank := _rank(editor, f"{node.name}:0")) and node.op in ("Gemm", "MatMul"):
            linear = Linear(rank, rank - 1, weight.shape, (0,) if attrs.get("transB") else (1,))
        else:
            return None
        if len(node.inputs) < 3:
            return linear
        bias, channels = editor.constant(node.inputs[2]), np.prod([linear.weight_shape[a] for a in linear.weight_axes])
        if bias is None or not ChannelLayout(2, 1, int(channels)).holds(bias):
            return None
        return linear._replace(bias=bias.astype(np.float64).ravel() * attrs.get("beta", 1))

    def affine(self, editor: Editor, node: Node, tensor: str, layout: ChannelLayout) -> Affine | None:
        op, constants = editor.bind(node), constants_beside(editor, node, tensor)
        if not constants:
            return None
        name, is_first = builtin_name(op), node.inputs[0] == tensor
        if name in _SIGNS and layout.holds(constants[0]):
            return Affine.arithmetic(_SIGNS[name], constants[0], is_on_the_right=is_first)
        if name != "BatchNormalization" or not is_first or layout.axis != 1 or getattr(op, "is_training", True):
            return None
        if any(value.shape != (layout.channels,) for value in constants):
            return None
        gamma, beta, mean, variance = constants
        return Affine.normalizing(gamma, beta, mean, variance, op.attrs["epsilon"])

    def moved(self, editor: Editor, node: Node, layout: ChannelLayout) -> ChannelLayout | None:
        name = builtin_name(editor.bind(node))
        if name == "Transpose" and len(node.attrs.get("perm", ())) == layout.rank:
            return layout._replace(axis=node.attrs["perm"].index(layout.axis))
        before, after = (editor.facts.get(tensor) for tensor in (node.inputs[0], f"{node.name}:0"))
        if name not in ("Reshape", "Squeeze", "Unsqueeze", "Flatten") or before is None or after is None:
            return None
        return layout.reshaped(before.dims, after.dims)

    def takes_a_bias(self, editor: Editor, node: Node) -> bool:
        return node.op != "MatMul"

    def with_weights(self, node: Node, weight: Node, bias: Node | None) -> Node:
        inputs = (
            (node.inputs[0], f"{weight.name}:0")
            if bias is None
            else (node.inputs[0], f"{weight.name}:0", f"{bias.name}:0")
        )
        dtype = node.ports and node.ports.input_dtypes[1]
        attrs = {name: value for name, value in node.attrs.items() if name != "beta"}
        return node._replace(inputs=inputs, attrs=attrs, ports=shared(Ports((dtype,) * len(inputs))))

    def bias_shape(self, layout: ChannelLayout) -> tuple[int, ...]:
        return (layout.channels, *[1] * (layout.rank - 1 - layout.axis))

    def bias(self, name: str, tensor: str, bias: Node, layout: ChannelLayout) -> Node:
        dtype = DType.of(bias.attrs["value"].dtype)
        return Node(name, "Add", (tensor, f"{bias.name}:0"), ports=shared(Ports((dtype, dtype))))


def _rank(editor: Editor, tensor: str) -> int | None:
    fact = editor.facts.get(tensor)
    return None if fact is None else fact.rank
