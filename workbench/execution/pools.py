"""Where work runs: on a thread pool, or in the caller."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Work = Callable[[], None]


class ThreadPool:
    """Threads that start when first needed. Work that costs less than `inline_below` is not worth the hand-over."""

    def __init__(self, threads: int | None = None, inline_below: int = 100_000) -> None:
        self.threads = threads or os.cpu_count() or 1
        self.inline_below = inline_below
        self._executors: dict[int, ThreadPoolExecutor] = {}  # by process: a fork inherits no threads

    def schedule(self, work: Work) -> None:
        """Runs the work on one of the threads."""
        from concurrent.futures import ThreadPoolExecutor

        process = os.getpid()
        if process not in self._executors:
            self._executors.setdefault(process, ThreadPoolExecutor(self.threads, "workbench"))
        self._executors[process].submit(work)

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
