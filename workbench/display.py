"""The one hook through which an object of any layer shows itself in a notebook."""

from __future__ import annotations

from typing import Any


class Displayable:
    """Gives a class a picture in Jupyter. The views are imported only when one is shown."""

    __slots__ = ()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        from workbench.views.still.notebook import mime_bundle

        return mime_bundle(self)
