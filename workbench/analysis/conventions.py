"""What the search for a model's inputs and outputs, and the making of its feeds, ask of a dialect."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from workbench.graph import Array, Context, Graph
from workbench.graph.dialects import dialect_part
from workbench.ops import Op

_NEVER = re.compile(r"(?!)")


class Parser(Protocol):
    """A node that takes a string for which a value is to be made up, and what is known around it."""

    @property
    def op(self) -> Op:
        """The node's op."""

    def constant(self, position: int) -> Array | None:
        """The value of one of its inputs, if that is constant."""

    def text_for(self, output: int) -> bytes:
        """A string that suits whatever takes one of its outputs."""

    def elements_for(self, output: int) -> int | None:
        """How many elements the next reshape of one of its outputs asks for, if that is known."""


class MediaMetadata(NamedTuple):
    """What a model's file says of the pictures and sounds that it takes."""

    pixel_range: tuple[float, float] | None = None
    """The numbers for black and for white."""
    normalization: tuple[Sequence[float], Sequence[float]] | None = None
    """Or else the mean and the deviation of the bytes, each for all channels or for every one."""
    is_bgr: bool = False
    is_linear: bool = False
    """Whether pixels are in proportion to the light, unlike those of sRGB."""
    rate: int | None = None


@dataclass(frozen=True)
class Conventions:
    """The habits of a format's users and tools, by which a file without a signature can be read."""

    reader_ops: re.Pattern[str] = _NEVER
    """The ops that bring data in without being inputs."""
    upkeep_ops: re.Pattern[str] = _NEVER
    """Those that train, save, initialize, log or check, and so are no part of what a model computes."""
    everyday_ops: frozenset[str] = frozenset()
    """Of those, the ones that a graph for serving has too."""
    training_ops: re.Pattern[str] = _NEVER
    final_ops: frozenset[str] = frozenset()
    """Those that often come last in a model."""
    gradient_names: re.Pattern[str] = _NEVER
    saver_names: re.Pattern[str] = _NEVER
    control_flow_names: re.Pattern[str] = _NEVER
    """The names of nodes inside a branch or a loop."""
    sample_for: Callable[[Parser], bytes | None] = lambda parser: None
    """A string that a node accepts, if it decodes or parses its first input."""
    metadata: Callable[[Graph, str], MediaMetadata] = lambda graph, tensor: MediaMetadata()
    """What the file says of an input."""
    labels: Callable[[Graph, str], Sequence[str] | None] = lambda graph, tensor: None
    """The names that the file itself gives to the classes of an output tensor."""


def conventions_of(context: Context) -> Conventions:
    return dialect_part(context.dialect, "conventions") or Conventions()
