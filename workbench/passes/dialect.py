"""What the passes ask of a dialect: the rules that depend on its ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.errors import ArgumentError
from workbench.graph import Array, Context, DType, Graph, Node, Signature, TensorType
from workbench.graph.dialects import dialect_part
from workbench.graph.node import Ports
from workbench.ops import Op
from workbench.passes.editor import Pass

if TYPE_CHECKING:
    from workbench.passes.channels import ChannelOps
    from workbench.passes.laws.matching import Law


class NotConstantError(ArgumentError):
    """A variable is used in a way that no constant can serve, as when it is written to."""


def with_ports(
    node: Node, _: Signature, inputs: Sequence[str | None], types: Sequence[TensorType], result: TensorType
) -> Node:
    absent = tuple(position for position, tensor in enumerate(inputs) if tensor is None)
    ports = Ports(absent_inputs=absent).taking(types).giving([result])
    return node._replace(inputs=tuple(filter(None, inputs)), ports=ports)


class Halving(NamedTuple):
    """What `to_float16` asks of a format."""

    inputs: Callable[[Op], Sequence[int]]
    """The inputs of float32 that an op can take in float16, all at once."""
    cast: Callable[[str, str, DType], Node]
    """A node of this name that converts a tensor to this type."""


@dataclass(frozen=True)
class Rewrites:
    """A dialect's part in the passes. The engines, which record steps and keep effects in order, are shared."""

    channel_ops: ChannelOps | None = None
    """Tells the batch norm pass which ops are linear, and which scale or shift each channel."""
    laws: Sequence[Law] = ()
    """The rules of algebra for its own ops. They are tried after the laws of the families."""
    chain_laws: Sequence[Law] = ()
    """Its rules that make one node of a whole chain, and so are to meet the last node first."""
    with_inputs: Callable[[Node, Signature, Sequence[str | None], Sequence[TensorType], TensorType], Node] = with_ports
    """Gives a node of this signature its inputs (None for one that is left out), their types and that of its result."""
    as_indices: Callable[[Sequence[int]], Array] = lambda numbers: np.array(numbers, np.int64)
    """Sizes or axes, in the type that its users expect."""
    for_sessions: Sequence[Pass] = ()
    """Further passes that make a graph faster to run, but no better to read or to save."""
    merging: Sequence[Pass] = ()
    """Further passes that find what is computed twice. They count as part of "common"."""
    storing: Sequence[Pass] = ()
    """Further passes that count as part of "common", but run once, at the end, since folding would undo them."""
    layers: Sequence[Pass] = ()
    """The passes that write a recognised layer as one of the format's standard ops."""
    targets: Mapping[str, Sequence[Pass]] = field(default_factory=dict)
    """For each runtime that has ops of its own, the passes that write them."""
    halving: Halving | None = None
    stays_as_small: bool = False
    """Whether `optimize` by default folds nothing that makes the file noticeably larger."""
    runs_every_node: bool = False
    """Whether all nodes of a graph run in each run, so that a branch which would make one fail is never taken."""
    by_value: Callable[[Graph, Mapping[str, DType]], Graph] = lambda graph, _: graph
    """For freezing: makes all that took these tensors as variables take them as values of these types."""
    settled: Callable[[Graph], Graph] = lambda graph: graph
    """For freezing: runs the initializers, and leaves the variables' values and initializers that touch no variable."""


def rewrites_of(context: Context) -> Rewrites:
    return dialect_part(context.dialect, "rewrites") or Rewrites()
