"""The runs of nodes among the steps of a story, and how long their values are the present ones."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from workbench.runtime.trace import Event


@dataclass(slots=True)
class NodeRun:
    """One event of a node, and the steps at which it is ready, starts and ends. Only a call spans several."""

    event: Event
    ready: int
    start: int
    end: int
    is_step: bool = True
    outdated: int | None = None
    """The step from which on its values are those of an earlier iteration."""

    @property
    def done(self) -> int:
        """The last step that its users must wait for."""
        return self.end if self.is_step else self.end - 1

    @property
    def is_timed(self) -> bool:
        """A call's time belongs to the nodes inside it."""
        return self.is_step and self.start == self.end


class Iterations:
    """Tells the runs inside loops when their iteration is no longer the present one."""

    def __init__(self) -> None:
        self._present: defaultdict[tuple[str, ...], dict[tuple[int, ...], list[NodeRun]]] = defaultdict(dict)

    def add(self, run: NodeRun) -> None:
        for loops, counts in _loops_around(run.event):
            self._present[loops].setdefault(counts, []).append(run)

    def reach(self, event: Event, step: int) -> None:
        """A step shows this event, and so no other iteration of its loops."""
        for loops, counts in _loops_around(event):
            by_iteration = self._present[loops]
            for other in [each for each in by_iteration if each != counts]:
                _outdate(by_iteration.pop(other), step)

    def lose_track(self, step: int) -> None:
        """Events are missing here, so any loop may have gone on."""
        for by_iteration in self._present.values():
            for runs in by_iteration.values():
                _outdate(runs, step)
        self._present.clear()


def _loops_around(event: Event) -> list[tuple[tuple[str, ...], tuple[int, ...]]]:
    return [(event.frame[:depth], event.iteration[:depth]) for depth in range(1, len(event.iteration) + 1)]


def _outdate(runs: list[NodeRun], step: int) -> None:
    for run in runs:
        if run.outdated is None:
            run.outdated = step
