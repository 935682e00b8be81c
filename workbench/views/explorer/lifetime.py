"""Lets a widget go once no output shows it and no variable holds it."""

from __future__ import annotations

import weakref
from typing import Any

import anywidget
from ipywidgets.widgets import widget as registry

_IN_AN_OUTPUT: set[CollectableWidget] = set()


class CollectableWidget(anywidget.AnyWidget):
    """ipywidgets holds each widget until it is closed, by its registry and its comm. This one it holds weakly."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        handle = weakref.WeakMethod(self._handle_msg)

        def handle_if_alive(message: Any) -> None:
            if handler := handle():
                handler(message)

        self.comm.on_msg(handle_if_alive)
        registry._instances[self.model_id] = weakref.proxy(self)

    def _hold(self) -> None:
        """Keeps it alive for an output. Without a kernel there are none."""
        if getattr(self.comm, "kernel", None) is not None:
            _IN_AN_OUTPUT.add(self)

    def _let_go(self) -> None:
        _IN_AN_OUTPUT.discard(self)

    def close(self) -> None:
        self._let_go()
        super().close()
