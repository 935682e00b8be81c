"""Where work runs: on a thread pool, or in the caller."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

Work = Callable[[], None]


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Workers:
    """Threads that each wait at a queue of their own, so that new work wakes only one: the one that worked last."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._inboxes: list[SimpleQueue[Work | None]] = []
        self._idle: list[SimpleQueue[Work | None]] = []
        self._backlog: deque[Work] = deque()

    def take(self, work: Work) -> None:
        with self._lock:
            if not self._idle and len(self._inboxes) < self._most:
                self._start_one()
            if self._idle:
                self._idle.pop().put(work)
            else:
                self._backlog.append(work)

    def _start_one(self) -> None:
        inbox = SimpleQueue[Work | None]()
        threading.Thread(target=self._serve, args=[inbox], name=f"workbench_{len(self._inboxes)}", daemon=True).start()
        self._inboxes.append(inbox)
        self._idle.append(inbox)

    def _serve(self, inbox: SimpleQueue[Work | None]) -> None:
        while work := inbox.get():
            with contextlib.suppress(BaseException):  # work reports its own failures to whoever waits for it
                work()
            del work  # it may hold large arrays
            with self._lock:
                if self._backlog:
                    inbox.put(self._backlog.popleft())
                else:
                    self._idle.append(inbox)

    def stop(self) -> None:
        for inbox in self._inboxes:
            inbox.put(None)


class ThreadPool:
    """Threads that start when first needed. Work that costs less than `inline_below` is not worth the hand-over."""

    def __init__(self, threads: int | None = None, inline_below: int = 100_000) -> None:
        self.threads = threads or _cores()
        self.inline_below = inline_below
        self._workers: dict[int, _Workers] = {}  # by process: a fork inherits no threads

    def schedule(self, work: Work) -> None:
        """Runs the work on one of the threads."""
        process = os.getpid()
        if process not in self._workers:
            weakref.finalize(self, self._workers.setdefault(process, _Workers(self.threads)).stop)
        self._workers[process].take(work)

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
