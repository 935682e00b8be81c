"""How an object of any layer shows itself: the one hook for notebooks, and text that is safe to print."""

from __future__ import annotations

from typing import Any


class Displayable:
    """Gives a class a picture in Jupyter. The views are imported only when one is shown."""

    __slots__ = ()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        from workbench.views.still.notebook import mime_bundle

        return mime_bundle(self)


def printable(text: str) -> str:
    """The text with each control character, and whatever else XML cannot hold, spelt as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
