"""Keeps the events of a run within bounds, and counts them all."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from workbench.runtime.trace import Event, NodeInCalls, Tally

_MOST_EXCERPTS = 3


class EventLog:
    """Of a long run it keeps the start, the end, and excerpts around a few events in between."""

    def __init__(self, max_events: int) -> None:
        self.tallies: dict[NodeInCalls, Tally] = {}
        self.peak_memory = 0
        self._most = max_events
        self._room = max_events - max_events // 2
        self._reach = max_events // 16  # of an excerpt, to either side
        self._first: list[Event] = []
        self._last: deque[Event] = deque(maxlen=max_events // 2)
        self._excerpts: list[Event] = []
        self._excerpted: set[NodeInCalls] = set()
        self._excerpt_end = 0

    def add(self, event: Event) -> None:
        """Takes an event as it begins."""
        if event.index < self._room:
            self._first.append(event)
        elif event.index < self._excerpt_end:
            self._excerpts.append(event)
        else:
            self._last.append(event)

    def count(self, event: Event) -> None:
        """Takes note of an event that has ended."""
        key = event.stack, event.functions, event.node
        tally = self.tallies.get(key)
        if tally is None:
            tally = self.tallies[key] = Tally(event.op, first=event)
        tally.runs += 1
        tally.seconds += event.duration
        if event.memory > self.peak_memory:
            self.peak_memory = event.memory

    def keep_around(self, event: Event) -> None:
        """Makes an excerpt, unless this node has one already."""
        key = event.stack, event.functions, event.node
        end = event.index + self._reach
        if end <= self._room or key in self._excerpted or len(self._excerpted) == _MOST_EXCERPTS:
            return
        self._excerpted.add(key)
        self._excerpt_end = end
        for _ in range(min(self._reach, len(self._last))):
            self._excerpts.append(self._last.pop())

    def events(self, also: Iterable[Event]) -> list[Event]:
        """In order: those that were kept, and these."""
        surplus = max(len(self._first) + len(self._excerpts) + len(self._last) - self._most, 0)
        kept = {*self._first, *self._excerpts, *list(self._last)[surplus:], *also}
        return sorted(kept, key=lambda event: event.index)
