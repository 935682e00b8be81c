"""Folds inference batch norm, fused or spelt out, into the convolution or matrix product before it.

Either form is a chain of steps that scale and shift each channel by a constant. The dialect tells which ops those are.
Between them may lie reshapes and the like, as around a dilated or a 1-D convolution.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from workbench.graph import Array, Graph, Node, node_name
from workbench.ops import Role
from workbench.passes.channels import Affine, ChannelLayout, ChannelOps, Linear
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor

_WORTH_SHARING = 1 << 20  # bytes: a larger weight is not copied if something else uses it too
_SWAMPED = 1e-3
_LARGEST_SCALED_SHIFT = 1e3  # rounding this in float32 costs 6e-5 of a normalized result
_LARGEST_CANCELLED_INPUT = 1e4


class _Chain:
    """A linear node and the steps after it, with what those do to each channel together."""

    def __init__(self, node: Node, linear: Linear, weight: Array) -> None:
        self.nodes = [node]
        self.moves: list[Node] = []
        """Those of the steps that only move elements."""
        self.stored_shape = weight.shape
        self.weight = weight.reshape(linear.weight_shape)
        self.axes = linear.weight_axes
        channels = math.prod(self.weight.shape[axis] for axis in self.axes)
        self.layout = ChannelLayout(linear.rank, linear.channel_axis, channels)
        self.scale: Array | float = 1.0
        self.shift = self.own_bias = linear.bias
        self.is_scaled = False

    def take(self, node: Node, step: Affine, moves: Sequence[Node], layout: ChannelLayout) -> None:
        """Adds a step, and the nodes before it that have moved the elements to `layout`."""
        self.nodes += [*moves, node]
        self.moves += moves
        self.layout = layout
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

    def is_finite(self) -> bool:
        limit = np.sqrt(np.finfo(self.weight.dtype).max)
        is_finite = np.all(np.abs(self.scale) < limit) and np.all(np.abs(self.shift) < limit)
        return bool(is_finite and np.any(self.scale))

    def scaled_weight(self) -> Array:
        shape = [size if axis in self.axes else 1 for axis, size in enumerate(self.weight.shape)]
        scale = np.broadcast_to(self.scale, self.layout.channels).reshape(shape).astype(self.weight.dtype)
        scaled: Array = self.weight * scale
        return scaled.reshape(self.stored_shape)


def fold_batch_norm(editor: Editor) -> None:
    ops, graph = rewrites_of(editor.context).channel_ops, editor.graph
    editor.remarks.clear()
    if ops is None:
        return
    for node, _ in editor.sweep(lambda op: op.node.inputs and op.obeys_laws):
        if ops.is_linear(editor, node):
            _fold_into(editor, ops, graph, node)
        elif ops.is_batch_norm(editor, node) and node.name not in editor.remarks:
            source = editor.source(node.inputs[0])
            _remark(editor, node.name, f"it follows the {source.op} node {source.name!r}, which has no weights for it")


def _fold_into(editor: Editor, ops: ChannelOps, graph: Graph, node: Node) -> None:
    weight = editor.constant(node.inputs[1])
    obstacle = _obstacle_in_weight(editor, node, weight)
    linear = None if weight is None or obstacle else ops.linear(editor, node, weight)
    if weight is None or linear is None:
        _remark_on_users(
            editor, ops, graph, node, obstacle or f"the bias of {node.name!r} is no constant for each channel"
        )
        return
    chain = _Chain(node, linear, weight)
    _follow(editor, ops, graph, chain)
    takes_the_bias = ops.takes_a_bias(editor, node)
    steps = len(chain.nodes) - len(chain.moves) - 1
    if not (chain.is_scaled or steps > 1 or (steps and takes_the_bias)):
        return
    growth = weight.nbytes if chain.is_scaled and editor.uses(node.inputs[1]) > 1 else 0
    if not chain.is_finite():
        _remark(editor, chain.nodes[-1].name, "its scale is zero or not finite")
    elif not editor.allowance.grants(node.name, growth):
        _remark(editor, chain.nodes[-1].name, f"other nodes use the weights of {node.name!r} too")
    else:
        _replace(editor, ops, chain, takes_the_bias)


def _obstacle_in_weight(editor: Editor, node: Node, weight: Array | None) -> str:
    if weight is None and editor.bind(editor.source(node.inputs[1])).role is Role.DEFAULT:
        return f"the weights of {node.name!r} are an input too, and may be fed. To pin them, give pin_defaults=True"
    if weight is None:
        return f"the weights of {node.name!r} are not one constant"
    if weight.dtype not in (np.float32, np.float64):
        return f"the weights of {node.name!r} are {weight.dtype}, in which scaling them would round too much"
    if weight.nbytes > _WORTH_SHARING and (0 in weight.strides or editor.uses(node.inputs[1]) > 1):
        return f"the weights of {node.name!r} are shared or stored compactly, and would have to be copied"
    return ""


def _follow(editor: Editor, ops: ChannelOps, graph: Graph, chain: _Chain) -> None:
    """Extends a chain as far as it goes, and notes what ends it."""
    last, layout = chain.nodes[0], chain.layout
    moves: list[Node] = []
    for user in _only_users(editor, graph, last):
        tensor, last = f"{last.name}:0", user
        moved = ops.moved(editor, user, layout) if user.inputs[:1] == (tensor,) else None
        if moved is not None:
            moves.append(user)
            layout = moved
            continue
        step = ops.affine(editor, user, tensor, layout)
        if step is None:
            if ops.is_batch_norm(editor, user):
                _remark(editor, user.name, "it is training, or has no constants for the channels of what is before it")
            return
        if chain.loses_an_epsilon(step) or chain.cancels(step):
            _remark(editor, user.name, "that would round away what it computes exactly")
            return
        chain.take(user, step, moves, layout)
        moves = []
    _remark_on_users(editor, ops, graph, last, f"the result of {last.name!r} is needed elsewhere too")


def _remark(editor: Editor, name: str, obstacle: str) -> None:
    editor.remarks[name] = f"{name} was not folded into the weights before it: {obstacle}."


def _remark_on_users(editor: Editor, ops: ChannelOps, graph: Graph, node: Node, obstacle: str) -> None:
    """Gives the reason to each user of a node that looks like a step of a batch norm."""
    if editor.steps is None or node.name not in graph.nodes:
        return
    for user in (editor.node(name) for name in graph.topology.users(node.name) if name in editor.nodes):
        others = [tensor for tensor in user.inputs if node_name(tensor) != node.name]
        is_a_step = editor.bind(user).elementwise and len(others) == 1 and editor.constant(others[0]) is not None
        if is_a_step or ops.is_batch_norm(editor, user):
            _remark(editor, user.name, obstacle)


def _only_users(editor: Editor, graph: Graph, node: Node) -> Iterator[Node]:
    """A node's one user, that user's one user, and so on. `graph` is the graph as it was before this pass."""
    while editor.has_one_user(node.name):
        users = graph.topology.users(node.name)
        if len(users) != 1 or users[0] not in editor.nodes:
            return
        node = editor.node(users[0])
        yield node


def _replace(editor: Editor, ops: ChannelOps, chain: _Chain, takes_the_bias: bool) -> None:
    """A node whose value changes gets a new name. The last new node has the name of the chain's last."""
    linear, last = chain.nodes[0], chain.nodes[-1]
    constants = [editor.source(t) for node in chain.nodes for t in node.inputs if editor.constant(t) is not None]
    waits = tuple(dict.fromkeys(name for node in (*chain.nodes, *constants) for name in node.control_inputs))
    weight, bias = editor.source(linear.inputs[1]), None
    if chain.is_scaled:
        name = editor.namer(f"{linear.name}/scaled_weights")
        weight = editor.dialect.constant(name, editor.scratch.kept(chain.scaled_weight()), waits, linear.device)
        editor.put(weight)
    shift = np.broadcast_to(chain.shift, chain.layout.channels).astype(chain.weight.dtype)
    if shift.any() or (takes_the_bias and np.ndim(chain.own_bias)):
        shape = shift.shape if takes_the_bias else ops.bias_shape(chain.layout)
        bias = editor.dialect.constant(editor.namer(f"{last.name}/bias"), shift.reshape(shape), waits, last.device)
        editor.put(bias)
    nodes = [ops.with_weights(linear, weight, bias if takes_the_bias else None), *chain.moves]
    if bias is not None and not takes_the_bias:
        nodes.append(ops.bias(last.name, "", bias, chain.layout))
    tensor = linear.inputs[0]
    for node in nodes:
        name = last.name if node is nodes[-1] else editor.namer(f"{node.name}/scaled")
        controls = node.control_inputs if chain.is_scaled else waits
        editor.put(node._replace(name=name, inputs=(tensor, *node.inputs[1:]), control_inputs=controls))
        tensor = f"{name}:0"
    reason = f"{last.name} only scales and shifts the channels of {linear.name}, so its weights can do that"
    editor.commit("batch norm", reason, [node.name for node in chain.nodes])
