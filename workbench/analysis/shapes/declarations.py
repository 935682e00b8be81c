"""Inferred shapes, in the form in which a file declares them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from workbench.analysis.shapes.inference import Shapes, infer_shapes
from workbench.graph import Dim, Graph, Shape, Size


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


def declared_shapes(graph: Graph, tensors: Collection[str]) -> Mapping[str, Shape]:
    """The shape that a file would declare for each of these tensors."""
    shapes = infer_shapes(graph)
    return {tensor: as_declared(shapes, tensor) for tensor in tensors}
