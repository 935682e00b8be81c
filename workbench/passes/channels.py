"""What the batch norm pass asks of a dialect: which ops are linear, and which treat each channel on its own."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from workbench.graph import Array, Node
from workbench.graph.dim import product
from workbench.ops import Dims
from workbench.passes.editor import Editor


class Linear(NamedTuple):
    """How an op multiplies by the weight that is its second input."""

    rank: int  # of the result
    channel_axis: int  # of the result
    weight_shape: tuple[int, ...]  # a view of the weight, in which some axes run over the result's channels
    weight_axes: tuple[int, ...]  # those axes
    bias: Array | float = 0.0  # what the op itself adds to each channel


class ChannelLayout(NamedTuple):
    """Where a tensor has its channels, and how many."""

    rank: int
    axis: int
    channels: int

    def holds(self, constant: Array) -> bool:
        """Whether a constant broadcasts as one value, or as one for each channel."""
        shape = (1,) * (self.rank - constant.ndim) + constant.shape
        return len(shape) == self.rank and shape[self.axis] == constant.size and constant.size in (1, self.channels)

    def reshaped(self, before: Dims | None, after: Dims | None) -> ChannelLayout | None:
        """The layout after a reshape from one shape to another, if the channels keep an axis to themselves."""
        if before is None or after is None or len(before) != self.rank:
            return None
        stride = product(before[self.axis + 1 :])
        axes = [
            axis for axis, size in enumerate(after) if size == self.channels and product(after[axis + 1 :]) == stride
        ]
        return ChannelLayout(len(after), axes[-1], self.channels) if axes else None


class Affine(NamedTuple):
    """`x * scale + shift`, for each channel. An op that first subtracts a mean from `x` gives that as `centre`."""

    scale: Array | None = None
    shift: Array | float = 0.0
    centre: Array | None = None

    @staticmethod
    def normalizing(gamma: Array, beta: Array, mean: Array, variance: Array, epsilon: float) -> Affine:
        gamma, beta, mean, variance = (vector.astype(np.float64) for vector in (gamma, beta, mean, variance))
        scale = gamma / np.sqrt(variance + epsilon)
        return Affine(scale, beta - mean * scale, mean)

    @staticmethod
    def arithmetic(sign: str, constant: Array, *, is_on_the_right: bool) -> Affine | None:
        """`x + constant` and so on, for a sign out of `+-*/`."""
        values = constant.astype(np.float64).ravel()
        if sign in "+*":
            return Affine(shift=values) if sign == "+" else Affine(scale=values)
        if not is_on_the_right:
            return None
        return Affine(shift=-values) if sign == "-" else Affine(scale=1 / values)


def constants_beside(editor: Editor, node: Node, tensor: str) -> list[Array]:
    """A node's other inputs, if it takes `tensor` once and they are all constants; else none."""
    values = [editor.constant(other) for other in node.inputs if other != tensor]
    constants = [value for value in values if value is not None]
    takes_it_once = len(values) == len(node.inputs) - 1
    return constants if takes_it_once and len(constants) == len(values) else []


class ChannelOps(Protocol):
    """A dialect's ops, as the pass sees them."""

    def linear(self, editor: Editor, node: Node, weight: Array) -> Linear | None:
        """How a node with this constant second input is a convolution or a matrix product, if it is one."""

    def is_linear(self, editor: Editor, node: Node) -> bool:
        """Whether a node is of a kind that can take a batch norm, whatever its inputs."""

    def is_batch_norm(self, editor: Editor, node: Node) -> bool:
        """Whether a node is a fused batch norm."""

    def affine(self, editor: Editor, node: Node, tensor: str, layout: ChannelLayout) -> Affine | None:
        """What a node does to `tensor`, if that is to scale and shift each channel by constants."""

    def moved(self, editor: Editor, node: Node, layout: ChannelLayout) -> ChannelLayout | None:
        """The layout of a node's result, if it only moves the elements of its first input and keeps their channels."""

    def with_weights(self, node: Node, weight: Node, bias: Node | None) -> Node:
        """The linear node with the constant `weight`, and with `bias` in place of any that it had."""

    def takes_a_bias(self, editor: Editor, node: Node) -> bool:
        """Whether `with_weights` can give a linear node a bias."""

    def bias_shape(self, layout: ChannelLayout) -> tuple[int, ...]:
        """The shape that the constant for `bias` must have."""

    def bias(self, name: str, tensor: str, bias: Node, layout: ChannelLayout) -> Node:
        """A node that adds to each channel its element of the constant `bias`."""
