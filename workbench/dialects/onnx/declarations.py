"""Inferred shapes, in the form in which a file declares them."""

from __future__ import annotations

from workbench.analysis.shapes import Shapes
from workbench.graph import Dim, Shape

HINTS = "_declared_shapes"
"""Our own attribute of a node whose op has no schema: the shapes that the file declares for its outputs."""


def as_declared(shapes: Shapes, tensor: str) -> Shape:
    """A tensor's shape. A size keeps a name only if it is one that the model's inputs declare."""
    fact = shapes.facts.get(tensor)
    if fact is None or fact.dims is None:
        return Shape(None)
    names = tuple(shapes.declared_name(size) if isinstance(size, Dim) else "" for size in fact.dims)
    return Shape(tuple(size if isinstance(size, int) else None for size in fact.dims), names if any(names) else ())
