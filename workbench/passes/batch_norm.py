"""Folds inference batch norm, fused or spelt out, into the convolution or matrix product before it.

Either form is a chain of steps that scale and shift each channel by a constant.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from workbench.construct.nodes import constant_node
from workbench.graph import Array, Node
from workbench.ops import Op
from workbench.passes.editor import Editor

_LINEAR = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "Conv3D": 5, "MatMul": 2}  # each with the rank of its result
_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_WORTH_SHARING = 1 << 20  # bytes: a larger weight is not copied if something else uses it too
_SWAMPED = 1e-3
_LARGEST_SCALED_SHIFT = 1e3  # rounding this in float32 costs 6e-5 of a normalized result
_LARGEST_CANCELLED_INPUT = 1e4


class Layout(NamedTuple):
    rank: int
    axis: int
    channels: int


class Affine(NamedTuple):
    """`x * scale + shift`, for each channel. `centre` is what is subtracted from `x` before it is scaled."""

    scale: Array | float = 1.0
    shift: Array | float = 0.0
    centre: Array | float = 0.0


def fold_batch_norm(editor: Editor) -> None:
    consumers = editor.graph.consumers() if any(node.op in _LINEAR for node in editor.nodes.values()) else None
    for node, op in editor.sweep() if consumers else ():
        weight = editor.constant(node.inputs[1]) if node.op in _LINEAR and op.has_kernel else None
        if weight is None or weight.ndim != _LINEAR[node.op] or weight.dtype not in (np.float32, np.float64):
            continue
        if weight.nbytes > _WORTH_SHARING and (0 in weight.strides or editor.uses(node.inputs[1]) > 1):
            continue
        axes = _channel_axes(node, op, weight)
        first = op.attrs.get("data_format", "").startswith("NC")
        layout = Layout(weight.ndim, 1 if first else weight.ndim - 1, int(np.prod(np.take(weight.shape, axes))))
        chain, total, scaled = [node], Affine(), False
        while (
            editor.has_one_user(chain[-1].name) and consumers and len(users := consumers.get(chain[-1].name, [])) == 1
        ):
            user = editor.node(users[0]) if users[0] in editor.nodes else None
            step = _affine(editor, user, f"{chain[-1].name}:0", layout) if user else None
            if user is None or step is None or (user.op not in _FUSED and _is_an_epsilon(step.shift, total.shift)):
                break
            if _cancels(total, step, weight, axes):
                break
            chain.append(user)
            total = Affine(total.scale * step.scale, total.shift * step.scale + step.shift)
            scaled |= user.op in ("Mul", "RealDiv", *_FUSED)
        if scaled and _is_safe(total, weight):
            shape = [size if axis in axes else 1 for axis, size in enumerate(weight.shape)]
            scale = np.broadcast_to(total.scale, layout.channels).reshape(shape).astype(weight.dtype)
            _replace(editor, chain, weight * scale, np.broadcast_to(total.shift, layout.channels), layout)


def _channel_axes(node: Node, op: Op, weight: Array) -> tuple[int, ...]:
    if node.op == "DepthwiseConv2dNative":
        return 2, 3
    return (0,) if op.attrs.get("transpose_b") else (weight.ndim - 1,)


def _is_an_epsilon(addend: Array | float, so_far: Array | float) -> bool:
    """Whether adding the two constants first would round the smaller away."""
    lost = (np.not_equal(addend, 0)) & (np.abs(addend) < _SWAMPED * np.abs(so_far))
    return bool(np.mean(lost) > 0.5 or (np.any(lost) and np.ptp(addend) == 0))


def _cancels(so_far: Affine, step: Affine, weight: Array, axes: tuple[int, ...]) -> bool:
    """Whether a step follows a shift so large that the product must be near it, as with `(x @ w - mean) / std`.

    That subtraction is exact, and would not be once both sides are scaled or shifted.
    """
    offset = np.abs(so_far.shift - step.centre)
    if not np.any(offset):
        return False
    if np.any(step.scale != 1.0) and np.any(offset * np.abs(step.scale) > _LARGEST_SCALED_SHIFT):
        return True
    others = tuple(axis for axis in range(weight.ndim) if axis not in axes)
    gain = np.abs(weight).sum(others).ravel() * np.abs(so_far.scale)  # the most that inputs within ±1 give
    in_use = gain > _SWAMPED * gain.max(initial=0)
    return bool(np.any(in_use & (offset > _LARGEST_CANCELLED_INPUT * gain)))


def _is_safe(total: Affine, weight: Array) -> bool:
    limit = np.sqrt(np.finfo(weight.dtype).max)
    return bool(np.all(np.abs(total.scale) < limit) and np.all(np.abs(total.shift) < limit) and np.any(total.scale))


def _affine(editor: Editor, node: Node, tensor: str, layout: Layout) -> Affine | None:
    """What a node does to `tensor`, if that is to scale and shift each channel by constants."""
    op = editor.bind(node)
    values = [editor.constant(other) for other in node.inputs if other != tensor]
    constants = [value for value in values if value is not None and value.size in (1, layout.channels)]
    if not op.has_kernel or tensor not in node.inputs or not constants or len(constants) != len(node.inputs) - 1:
        return None
    flat, leads = [value.astype(np.float64).ravel() for value in constants], node.inputs[0] == tensor
    if node.op in ("BiasAdd", *_FUSED):
        axis = 1 if op.attrs["data_format"].startswith("NC") else layout.rank - 1
        if not leads or axis != layout.axis or any(value.shape != (layout.channels,) for value in constants):
            return None
        if node.op == "BiasAdd":
            return Affine(shift=flat[0])
        others_used = any(editor.uses(f"{node.name}:{index}") for index in range(1, len(op.output_dtypes)))
        if op.attrs["is_training"] or others_used or editor.fetched.get(node.name, set()) - {0}:
            return None
        gamma, beta, mean, variance = flat
        scale = gamma / np.sqrt(variance + op.attrs["epsilon"])
        return Affine(scale, beta - mean * scale, mean)
    shape = (1,) * (layout.rank - constants[0].ndim) + constants[0].shape
    if len(shape) > layout.rank or shape[layout.axis] != constants[0].size:
        return None
    if node.op in ("Add", "AddV2") or (node.op == "Sub" and leads):
        return Affine(shift=-flat[0] if node.op == "Sub" else flat[0])
    if node.op == "Mul" or (node.op == "RealDiv" and leads):
        return Affine(scale=flat[0] if node.op == "Mul" else 1 / flat[0])
    return None


def _replace(editor: Editor, chain: list[Node], weight: Array, shift: Array, layout: Layout) -> None:
    linear, last = chain[0], chain[-1]
    constants = [editor.source(t) for node in chain for t in node.inputs if editor.constant(t) is not None]
    waits = tuple(dict.fromkeys(name for node in (*chain, *constants) for name in node.control_inputs))
    scaled = constant_node(editor.namer(f"{linear.name}/scaled_weights"), weight, waits, linear.device)
    name = editor.namer(f"{linear.name}/scaled") if shift.any() else last.name
    editor.put(scaled)
    editor.put(linear._replace(name=name, inputs=(linear.inputs[0], f"{scaled.name}:0")))
    if shift.any():
        bias = constant_node(editor.namer(f"{last.name}/bias"), shift.astype(weight.dtype), waits, last.device)
        attrs = {"T": bias.attrs["dtype"], "data_format": "NHWC" if layout.axis == layout.rank - 1 else "NCHW"}
        editor.put(bias)
        editor.put(Node(last.name, "BiasAdd", (f"{name}:0", f"{bias.name}:0"), (), attrs, last.device))
    reason = f"{last.name} only scales and shifts the channels of {linear.name}, so its weights can do that"
    editor.commit("batch norm", reason, [node.name for node in chain])
