"""Lets a widget go once no output shows it and no variable holds it."""

from __future__ import annotations

import weakref
from typing import Any

import anywidget

_IN_AN_OUTPUT: set[CollectableWidget] = set()


class CollectableWidget(anywidget.AnyWidget):
    """ipywidgets holds each widget until it is closed, by its registry and its comm. Here those hold a relay."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        _Relay(self)

    def _receive(self, message: Any) -> None:
        """Takes a message of the widget's own from the browser."""
        raise NotImplementedError

    def _hold(self) -> None:
        """Keeps it alive for an output. Without a kernel there are none."""
        if getattr(self.comm, "kernel", None) is not None:
            _IN_AN_OUTPUT.add(self)

    def _let_go(self) -> None:
        _IN_AN_OUTPUT.discard(self)

    def close(self) -> None:
        self._let_go()
        super().close()


class _Relay(anywidget.AnyWidget):
    """Takes over a widget's comm, and with it the widget's place in ipywidgets. It hands on all that comes."""

    _owner: weakref.ref[CollectableWidget] | None = None

    def __init__(self, owner: CollectableWidget) -> None:
        super().__init__(comm=owner.comm)
        self._owner = weakref.ref(owner)
        self.on_msg(_Relay._hand_on)

    def _living_owner(self) -> CollectableWidget | None:
        return None if self._owner is None else self._owner()

    def _hand_on(self, message: Any, buffers: Any) -> None:
        if owner := self._living_owner():
            owner._receive(message)

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> Any:
        owner = self._living_owner()
        return owner.get_state(key, drop_defaults) if owner else {}

    def set_state(self, sync_data: Any) -> None:
        if owner := self._living_owner():
            owner.set_state(sync_data)

    def send_state(self, key: Any = None) -> None:
        if owner := self._living_owner():
            owner.send_state(key)
