"""What the passes ask of a dialect: the rules that depend on its ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.errors import ArgumentError
from workbench.graph import Context, DType, Graph
from workbench.graph.dialects import dialect_part
from workbench.ops import Op
from workbench.passes.editor import Pass

if TYPE_CHECKING:
    from workbench.passes.algebra import Rule
    from workbench.passes.channels import ChannelOps


class NotConstantError(ArgumentError):
    """A variable is used in a way that no constant can serve, as when it is written to."""


@dataclass(frozen=True)
class Rewrites:
    """A dialect's part in the passes. The engines, which record steps and keep effects in order, are shared."""

    algebra: Mapping[type[Op], Sequence[Rule]]
    """The rules for each op, by its exact class. So an op that a user has replaced has none."""
    channel_ops: ChannelOps
    """Tells the batch norm pass which ops are linear, and which scale or shift each channel."""
    for_sessions: Sequence[Pass] = ()
    """Further passes that make a graph faster to run, but no better to read or to save."""
    merging: Sequence[Pass] = ()
    """Further passes that find what is computed twice. They count as part of "common"."""
    stays_as_small: bool = False
    """Whether `optimize` by default folds nothing that makes the file noticeably larger."""
    runs_every_node: bool = False
    """Whether all nodes of a graph run in each run, so that a branch which would make one fail is never taken."""
    by_value: Callable[[Graph, Mapping[str, DType]], Graph] = lambda graph, _: graph
    """For freezing: makes all that took these tensors as variables take them as values of these types."""
    settled: Callable[[Graph], Graph] = lambda graph: graph
    """For freezing: runs the initializers, and leaves the variables' values and initializers that touch no variable."""


def rewrites_of(context: Context) -> Rewrites:
    found: Rewrites = dialect_part(context.dialect, "rewrites")
    return found
