"""How graphs and results show themselves in a notebook."""

from __future__ import annotations

from typing import Any

from workbench.errors import WorkbenchError
from workbench.runtime.compare import Comparison
from workbench.views.still.drawing import draw
from workbench.views.still.error_plot import comparison_bundle


def mime_bundle(thing: object) -> dict[str, Any]:
    """Text, SVG, and a PNG for readers that show no SVG. The text is the object's own `repr`."""
    try:
        if isinstance(thing, Comparison):
            return comparison_bundle(thing)
        return {**draw(thing)._repr_mimebundle_(), "text/plain": repr(thing)}
    except WorkbenchError as error:
        return {"text/plain": f"{thing!r}\n(no picture: {error})"}
