"""Gives a run's kernels the threads of a pool, and keeps BLAS from starting threads of its own against them."""

from __future__ import annotations

import os
import threading
from functools import cached_property
from typing import Any

from workbench.execution.pools import ThreadPool, Work, default_pool
from workbench.kernels.threads import CREW


class _Blas:
    """BLAS's number of threads belongs to the whole process. It is 1 for as long as any crew is engaged."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._own_threads: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold(self) -> int | None:
        """Gives the number of threads that the user allows BLAS, if that is known."""
        with self._lock:
            if not self._runs:
                self._own_threads = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._runs += 1
            return min(self._own_threads, default=None)

    def release(self) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._restore()

    def _restore(self) -> None:
        for library, threads in zip(self._libraries, self._own_threads, strict=True):
            library.set_num_threads(threads)

    def after_fork(self) -> None:
        """The child has none of the threads whose runs were under way."""
        if self._runs:
            self._restore()
        self._lock, self._runs = threading.Lock(), 0


_BLAS = _Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.after_fork)


class RunCrew:
    """The `Crew` of the run in a `with` block. From the default pool it takes no more threads than BLAS may have."""

    __slots__ = ("_is_engaged", "_pool", "_token", "threads")

    def __init__(self, pool: ThreadPool) -> None:
        self.threads = 1
        self._pool = pool
        self._is_engaged = False

    def __enter__(self) -> RunCrew:
        self._token = CREW.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        CREW.reset(self._token)
        if self._is_engaged:
            _BLAS.release()

    def engage(self) -> None:
        if self._is_engaged:
            return
        allowed = _BLAS.hold()
        self._is_engaged = True
        self.threads = self._pool.threads
        if self._pool is default_pool() and allowed is not None:
            self.threads = min(self.threads, allowed)

    def schedule(self, work: Work) -> None:
        self._pool.schedule(work)
