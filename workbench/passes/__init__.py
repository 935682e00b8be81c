"""Passes from a graph to a graph, and the record of what they did."""

from workbench.passes.freeze import freeze
from workbench.passes.pipeline import fold_constants, optimize
from workbench.passes.rewrite import Rewrite, Step

__all__ = ["Rewrite", "Step", "fold_constants", "freeze", "optimize"]
