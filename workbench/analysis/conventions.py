"""What the search for a model's inputs and outputs asks of a dialect."""

from __future__ import annotations

import re
from dataclasses import dataclass

from workbench.graph import Context
from workbench.graph.dialects import dialect_part


@dataclass(frozen=True)
class Conventions:
    """The habits of a format's users and tools, by which a file without a signature can be read."""

    reader_ops: re.Pattern[str]
    """The ops that bring data in without being inputs."""
    upkeep_ops: re.Pattern[str]
    """Those that train, save, initialize, log or check, and so are no part of what a model computes."""
    everyday_ops: frozenset[str]
    """Of those, the ones that a graph for serving has too."""
    training_ops: re.Pattern[str]
    final_ops: frozenset[str]
    """Those that often come last in a model."""
    gradient_names: re.Pattern[str]
    saver_names: re.Pattern[str]
    control_flow_names: re.Pattern[str]
    """The names of nodes inside a branch or a loop."""


def conventions_of(context: Context) -> Conventions:
    found: Conventions = dialect_part(context.dialect, "conventions")
    return found
