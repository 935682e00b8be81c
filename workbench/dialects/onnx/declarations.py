"""Inferred shapes, in the form in which a file declares them."""

from __future__ import annotations

from workbench.analysis.shapes.inference import Shapes
from workbench.graph import Dim, Shape, Size

HINTS = "_declared_shapes"
"""Our own attribute of a node whose op has no schema: the shapes that the file declares for its outputs."""


def as_declared(shapes: Shapes, tensor: str, *, formulas: bool = False) -> Shape:
    """A tensor's shape. A size has the name that the model's inputs declare for it; with `formulas`, else its own."""

    def name_of(size: Size) -> str:
        if not isinstance(size, Dim):
            return ""
        return shapes.declared_name(size) or (str(size) if formulas else "")

    fact = shapes.facts.get(tensor)
    if fact is None or fact.dims is None:
        return Shape(None)
    names = tuple(map(name_of, fact.dims))
    return Shape(tuple(size if isinstance(size, int) else None for size in fact.dims), names if any(names) else ())
