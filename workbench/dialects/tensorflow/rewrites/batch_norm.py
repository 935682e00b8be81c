"""TensorFlow's linear ops, and those that scale and shift each channel, for the batch norm pass."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import builtin_name
from workbench.graph import Array, Node
from workbench.ops import Op
from workbench.passes.channels import Affine, ChannelLayout, Linear, constants_beside
from workbench.passes.editor import Editor

_CONVOLUTIONS = {  # each with its weight's rank, and the axes of that which run over the result's channels
    "Conv2D": (4, (3,)),
    "Conv3D": (5, (4,)),
    "DepthwiseConv2dNative": (4, (2, 3)),
    "Conv2DBackpropInput": (4, (2,)),
    "Conv3DBackpropInputV2": (5, (3,)),
}
_PRODUCTS = ("MatMul", "BatchMatMulV2")
_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_SIGNS = {"Add": "+", "AddV2": "+", "Sub": "-", "Mul": "*", "RealDiv": "/"}


def _channel_axis(op: Op, rank: int) -> int:
    return 1 if op.attrs.get("data_format", "").startswith("NC") else rank - 1


class TensorFlowChannelOps:
    """The `ChannelOps` of TensorFlow. An op that a user has replaced is none of them."""

    def is_linear(self, editor: Editor, node: Node) -> bool:
        return (node.op in _CONVOLUTIONS or node.op in _PRODUCTS) and builtin_name(editor.bind(node)) is not None

    def is_batch_norm(self, editor: Editor, node: Node) -> bool:
        return node.op in _FUSED and builtin_name(editor.bind(node)) is not None

    def linear(self, editor: Editor, node: Node, weight: Array) -> Linear | None:
        op = editor.bind(node)
        if node.op in _CONVOLUTIONS:
            rank, axes = _CONVOLUTIONS[node.op]
            return Linear(rank, _channel_axis(op, rank), weight.shape, axes) if weight.ndim == rank else None
        result = editor.facts.get(f"{node.name}:0") if node.op != "MatMul" else None
        result_rank = 2 if node.op == "MatMul" else result and result.rank
        if weight.ndim != 2 or not isinstance(result_rank, int):
            return None
        is_transposed = op.attrs.get("transpose_b") or op.attrs.get("adj_y")
        return Linear(result_rank, result_rank - 1, weight.shape, (0,) if is_transposed else (1,))

    def affine(self, editor: Editor, node: Node, tensor: str, layout: ChannelLayout) -> Affine | None:
        op, constants = editor.bind(node), constants_beside(editor, node, tensor)
        if not constants:
            return None
        name, is_first = builtin_name(op), node.inputs[0] == tensor
        if name in _SIGNS and layout.holds(constants[0]):
            return Affine.arithmetic(_SIGNS[name], constants[0], is_on_the_right=is_first)
        are_vectors = all(value.shape == (layout.channels,) for value in constants)
        if name not in ("BiasAdd", *_FUSED) or not is_first or not are_vectors:
            return None
        if _channel_axis(op, layout.rank) != layout.axis:
            return None
        if name == "BiasAdd":
            return Affine(shift=constants[0].astype(np.float64))
        if op.attrs["is_training"] or editor.needs_later_outputs(node):
            return None
        gamma, beta, mean, variance = constants
        return Affine.normalizing(gamma, beta, mean, variance, op.attrs["epsilon"])

    def moved(self, editor: Editor, node: Node, layout: ChannelLayout) -> ChannelLayout | None:
        name = builtin_name(editor.bind(node))
        if name in ("Squeeze", "ExpandDims", "Reshape"):
            before, after = (editor.facts.get(tensor) for tensor in (node.inputs[0], f"{node.name}:0"))
            moved = layout.reshaped(before.dims, after.dims) if before and after else None
            return moved if moved and moved.rank > 1 and moved.axis in (1, moved.rank - 1) else None
        block = editor.constant(node.inputs[1]) if name == "BatchToSpaceND" else None
        return layout if block is not None and layout.axis > block.size else None

    def takes_a_bias(self, editor: Editor, node: Node) -> bool:
        return False

    def with_weights(self, node: Node, weight: Node, bias: Node | None) -> Node:
        return node._replace(inputs=(node.inputs[0], f"{weight.name}:0", *node.inputs[2:]))

    def bias_shape(self, layout: ChannelLayout) -> tuple[int, ...]:
        return (layout.channels,)

    def bias(self, name: str, tensor: str, bias: Node, layout: ChannelLayout) -> Node:
        attrs = {"T": bias.attrs["dtype"], "data_format": "NHWC" if layout.axis == layout.rank - 1 else "NCHW"}
        return Node(name, "BiasAdd", (tensor, f"{bias.name}:0"), (), attrs, bias.device)
