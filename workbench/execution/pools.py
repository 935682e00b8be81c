"""Where work runs: on a thread pool, or in the caller."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

Work = Callable[[], None]


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(queue: SimpleQueue[Work | None]) -> None:
    while work := queue.get():
        with contextlib.suppress(BaseException):  # work reports its own failures to whoever waits for it
            work()
        del work  # it may hold large arrays


class ThreadPool:
    """Threads that start when first needed. Work that costs less than `inline_below` is not worth the hand-over."""

    def __init__(self, threads: int | None = None, inline_below: int = 100_000) -> None:
        self.threads = threads or _cores()
        self.inline_below = inline_below
        self._queues: dict[int, SimpleQueue[Work | None]] = {}  # by process: a fork inherits no threads

    def schedule(self, work: Work) -> None:
        """Runs the work on one of the threads."""
        queue = self._queues.get(os.getpid()) or self._start()
        queue.put(work)

    def _start(self) -> SimpleQueue[Work | None]:
        """A bare queue hands work over in a fraction of the time that an executor with its futures takes."""
        new = SimpleQueue[Work | None]()
        queue = self._queues.setdefault(os.getpid(), new)
        if queue is new:
            for number in range(self.threads):
                threading.Thread(target=_serve, args=[queue], name=f"workbench_{number}", daemon=True).start()
                weakref.finalize(self, queue.put, None)
        return queue

    def schedule_with_cost(self, work: Work, cost: int) -> None:
        """Runs cheap work at once, and other work on one of the threads."""
        if cost < self.inline_below:
            work()
        else:
            self.schedule(work)

    def __reduce__(self) -> tuple[Any, ...]:
        return ThreadPool, (self.threads, self.inline_below)

    def __repr__(self) -> str:
        return f"ThreadPool({self.threads}, inline_below={self.inline_below})"


@cache
def default_pool() -> ThreadPool:
    """The pool that the process shares."""
    return ThreadPool()


class Runner:
    """Hands work to a pool; without one it runs in the caller."""

    def __init__(self, pool: ThreadPool | None = None) -> None:
        self.pool = pool

    def run(self, work: Work) -> None:
        if self.pool is None:
            work()
        else:
            self.pool.schedule(work)

    def run_with_cost(self, work: Work, cost: int) -> None:
        """A cost below 1 means that it is not known, so the work is scheduled plainly."""
        if self.pool is None or cost < 1:
            self.run(work)
        else:
            self.pool.schedule_with_cost(work, cost)
