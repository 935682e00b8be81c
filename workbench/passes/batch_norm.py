"""Folds inference batch norm, fused or spelt out, into the convolution or matrix product before it.

Either form is a chain of steps that scale and shift each channel by a constant. The dialect tells which ops those are.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from workbench.graph import Array, Graph, Node
from workbench.ops import Op
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor

_WORTH_SHARING = 1 << 20  # bytes: a larger weight is not copied if something else uses it too
_SWAMPED = 1e-3
_LARGEST_SCALED_SHIFT = 1e3  # rounding this in float32 costs 6e-5 of a normalized result
_LARGEST_CANCELLED_INPUT = 1e4


class Linear(NamedTuple):
    """How an op multiplies its first input by the weight that is its second."""

    rank: int  # of the weight, and of the result
    channel_axis: int  # of the result
    weight_axes: tuple[int, ...]  # those that run over the result's channels


class ChannelLayout(NamedTuple):
    """Where a tensor has its channels, and how many."""

    rank: int
    axis: int
    channels: int


class Affine(NamedTuple):
    """`x * scale + shift`, for each channel. An op that first subtracts a mean from `x` gives that as `centre`."""

    scale: Array | None = None
    shift: Array | float = 0.0
    centre: Array | None = None


class ChannelOps(Protocol):
    """A dialect's ops, as this pass sees them."""

    def linear(self, op: Op) -> Linear | None:
        """How an op is a convolution or a matrix product, if it is one."""

    def affine(self, editor: Editor, node: Node, tensor: str, layout: ChannelLayout) -> Affine | None:
        """What a node does to `tensor`, if that is to scale and shift each channel by constants."""

    def bias(self, name: str, tensor: str, bias: Node, layout: ChannelLayout) -> Node:
        """A node that adds to each channel its element of the constant `bias`."""


class _Chain:
    """A linear node and the steps after it, with what those do to each channel together."""

    def __init__(self, node: Node, linear: Linear, weight: Array) -> None:
        self.nodes = [node]
        self.weight = weight
        self.axes = linear.weight_axes
        self.layout = ChannelLayout(linear.rank, linear.channel_axis, math.prod(weight.shape[i] for i in self.axes))
        self.scale: Array | float = 1.0
        self.shift: Array | float = 0.0
        self.is_scaled = False

    def take(self, node: Node, step: Affine) -> None:
        self.nodes.append(node)
        if step.scale is not None:
            self.scale, self.shift, self.is_scaled = self.scale * step.scale, self.shift * step.scale, True
        self.shift = self.shift + step.shift

    def loses_an_epsilon(self, step: Affine) -> bool:
        """Whether adding a step's constant to the shift so far would round the smaller away."""
        if step.centre is not None:
            return False
        lost = np.not_equal(step.shift, 0) & (np.abs(step.shift) < _SWAMPED * np.abs(self.shift))
        return bool(np.mean(lost) > 0.5 or (np.any(lost) and np.ptp(step.shift) == 0))

    def cancels(self, step: Affine) -> bool:
        """Whether a step follows a shift so large that the product must be near it, as with `(x @ w - mean) / std`.

        That subtraction is exact, and would not be once both sides are scaled or shifted.
        """
        offset = np.abs(self.shift if step.centre is None else self.shift - step.centre)
        if not np.any(offset):
            return False
        if step.scale is not None and np.any(offset * np.abs(step.scale) > _LARGEST_SCALED_SHIFT):
            return True
        others = tuple(axis for axis in range(self.weight.ndim) if axis not in self.axes)
        gain = np.abs(self.weight).sum(others).ravel() * np.abs(self.scale)  # the most that inputs within ±1 give
        in_use = gain > _SWAMPED * gain.max(initial=0)
        return bool(np.any(in_use & (offset > _LARGEST_CANCELLED_INPUT * gain)))

    def is_worth_folding(self) -> bool:
        limit = np.sqrt(np.finfo(self.weight.dtype).max)
        is_finite = np.all(np.abs(self.scale) < limit) and np.all(np.abs(self.shift) < limit)
        return bool(self.is_scaled and is_finite and np.any(self.scale))

    def scaled_weight(self) -> Array:
        shape = [size if axis in self.axes else 1 for axis, size in enumerate(self.weight.shape)]
        scale = np.broadcast_to(self.scale, self.layout.channels).reshape(shape).astype(self.weight.dtype)
        scaled: Array = self.weight * scale
        return scaled


def fold_batch_norm(editor: Editor) -> None:
    ops, graph = rewrites_of(editor.context).channel_ops, editor.graph
    if ops is None:
        return
    for node, op in editor.sweep():
        linear = ops.linear(op)
        weight = None if linear is None else _foldable_weight(editor, node, linear)
        if linear is None or weight is None:
            continue
        chain = _Chain(node, linear, weight)
        for user in _only_users(editor, graph, node):
            step = ops.affine(editor, user, f"{chain.nodes[-1].name}:0", chain.layout)
            if step is None or chain.loses_an_epsilon(step) or chain.cancels(step):
                break
            chain.take(user, step)
        if chain.is_worth_folding():
            _replace(editor, ops, chain)


def _foldable_weight(editor: Editor, node: Node, linear: Linear) -> Array | None:
    weight = editor.constant(node.inputs[1])
    if weight is None or weight.ndim != linear.rank or weight.dtype not in (np.float32, np.float64):
        return None
    if weight.nbytes > _WORTH_SHARING and (0 in weight.strides or editor.uses(node.inputs[1]) > 1):
        return None
    return weight


def _only_users(editor: Editor, graph: Graph, node: Node) -> Iterator[Node]:
    """A node's one user, that user's one user, and so on. `graph` is the graph as it was before this pass."""
    while editor.has_one_user(node.name):
        users = graph.topology.users(node.name)
        if len(users) != 1 or users[0] not in editor.nodes:
            return
        node = editor.node(users[0])
        yield node


def _replace(editor: Editor, ops: ChannelOps, chain: _Chain) -> None:
    linear, last = chain.nodes[0], chain.nodes[-1]
    constants = [editor.source(t) for node in chain.nodes for t in node.inputs if editor.constant(t) is not None]
    waits = tuple(dict.fromkeys(name for node in (*chain.nodes, *constants) for name in node.control_inputs))
    shift = np.broadcast_to(chain.shift, chain.layout.channels)
    scaled = editor.dialect.constant(
        editor.namer(f"{linear.name}/scaled_weights"), chain.scaled_weight(), waits, linear.device
    )
    name = editor.namer(f"{linear.name}/scaled") if shift.any() else last.name
    editor.put(scaled)
    editor.put(linear._replace(name=name, inputs=(linear.inputs[0], f"{scaled.name}:0")))
    if shift.any():
        bias = editor.dialect.constant(
            editor.namer(f"{last.name}/bias"), shift.astype(chain.weight.dtype), waits, last.device
        )
        editor.put(bias)
        editor.put(ops.bias(last.name, f"{name}:0", bias, chain.layout))
    reason = f"{last.name} only scales and shifts the channels of {linear.name}, so its weights can do that"
    editor.commit("batch norm", reason, [node.name for node in chain.nodes])
