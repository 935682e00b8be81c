"""TensorFlow's linear ops, and those that scale and shift each channel, for the batch norm pass."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import builtin_name
from workbench.graph import Array, Node
from workbench.ops import Op
from workbench.passes.batch_norm import Affine, ChannelLayout, Linear
from workbench.passes.editor import Editor

_RANKS = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5, "MatMul": 2}
_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")


def _channel_axis(op: Op, rank: int) -> int:
    return 1 if op.attrs.get("data_format", "").startswith("NC") else rank - 1


class TensorFlowChannelOps:
    """The `ChannelOps` of TensorFlow. An op that a user has replaced is none of them."""

    def linear(self, op: Op) -> Linear | None:
        name = builtin_name(op) if op.node.op in _RANKS else None
        if name is None:
            return None
        rank = _RANKS[name]
        if name == "DepthwiseConv2dNative":
            return Linear(rank, _channel_axis(op, rank), (2, 3))
        return Linear(rank, _channel_axis(op, rank), (0,) if op.attrs.get("transpose_b") else (rank - 1,))

    def affine(self, editor: Editor, node: Node, tensor: str, layout: ChannelLayout) -> Affine | None:
        op = editor.bind(node)
        values = [editor.constant(other) for other in node.inputs if other != tensor]
        constants = [value for value in values if value is not None and value.size in (1, layout.channels)]
        if tensor not in node.inputs or not constants or len(constants) != len(node.inputs) - 1:
            return None
        name, is_first = builtin_name(op), node.inputs[0] == tensor
        if name != "BiasAdd" and name not in _FUSED:
            return _arithmetic(name, constants[0], layout, is_first=is_first)
        are_vectors = all(value.shape == (layout.channels,) for value in constants)
        if not is_first or not are_vectors or _channel_axis(op, layout.rank) != layout.axis:
            return None
        vectors = [value.astype(np.float64) for value in constants]
        return Affine(shift=vectors[0]) if name == "BiasAdd" else _fused(editor, node, vectors)

    def bias(self, name: str, tensor: str, bias: Node, layout: ChannelLayout) -> Node:
        attrs = {"T": bias.attrs["dtype"], "data_format": "NHWC" if layout.axis == layout.rank - 1 else "NCHW"}
        return Node(name, "BiasAdd", (tensor, f"{bias.name}:0"), (), attrs, bias.device)


def _fused(editor: Editor, node: Node, vectors: list[Array]) -> Affine | None:
    op = editor.bind(node)
    statistics_used = any(editor.uses(f"{node.name}:{index}") for index in range(1, len(op.output_dtypes)))
    if op.attrs["is_training"] or statistics_used or editor.fetched.get(node.name, set()) - {0}:
        return None
    gamma, beta, mean, variance = vectors
    scale = gamma / np.sqrt(variance + op.attrs["epsilon"])
    return Affine(scale, beta - mean * scale, mean)


def _arithmetic(name: str | None, constant: Array, layout: ChannelLayout, *, is_first: bool) -> Affine | None:
    """`is_first` says that the constant is the second operand."""
    shape = (1,) * (layout.rank - constant.ndim) + constant.shape
    if len(shape) > layout.rank or shape[layout.axis] != constant.size:
        return None
    if name in ("Add", "AddV2"):
        return Affine(shift=_flat(constant))
    if name == "Mul":
        return Affine(scale=_flat(constant))
    if name == "Sub" and is_first:
        return Affine(shift=-_flat(constant))
    if name == "RealDiv" and is_first:
        return Affine(scale=1 / _flat(constant))
    return None


def _flat(constant: Array) -> Array:
    return constant.astype(np.float64).ravel()
