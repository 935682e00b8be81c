"""How graphs and results show themselves in a notebook."""

from __future__ import annotations

from typing import Any

from workbench.errors import WorkbenchError
from workbench.views.still.drawing import draw


def mime_bundle(thing: object) -> dict[str, Any]:
    """Text, SVG, and a PNG for readers that show no SVG. The text is the object's own `repr`."""
    try:
        return {**draw(thing)._repr_mimebundle_(), "text/plain": repr(thing)}
    except WorkbenchError as error:
        return {"text/plain": f"{thing!r}\n(no picture: {error})"}
