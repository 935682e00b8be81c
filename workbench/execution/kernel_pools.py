"""Gives a run's kernels the threads of a pool, and keeps BLAS from starting threads of its own.

Those would fight the pool's for the cores. BLAS also rounds otherwise with another number of threads, so if any run
used them, its results would depend on what else is running.
"""

from __future__ import annotations

import os
import threading
from functools import cached_property
from typing import Any
from weakref import WeakSet

from workbench.execution.pools import ThreadPool, Work, default_pool
from workbench.kernels.threads import KERNEL_POOL


def _set_threads(library: Any, threads: int) -> None:
    """threadpoolctl ignores all but the thread that last set OpenBLAS's number, until it is told to forget that."""
    forget_the_thread = getattr(library, "clear_controlling_thread", lambda force: None)
    forget_the_thread(force=True)
    library.set_num_threads(threads)
    forget_the_thread(force=True)


class _Blas:
    """BLAS's number of threads belongs to the whole process. It is 1 for as long as any pool is engaged.

    Ctrl-C may cut either method short at any point. So both may be repeated, and the next release finishes the job.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: WeakSet[RunPool] = WeakSet()
        self._own_threads: list[int] | None = None  # unless BLAS has them now

    @cached_property
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold(self, kernel_pool: RunPool) -> int | None:
        """Gives the number of threads that the user allows BLAS, if that is known."""
        with self._lock:
            if self._own_threads is None:
                self._own_threads = [library.num_threads for library in self._libraries]
            if not self._holders:
                for library in self._libraries:
                    _set_threads(library, 1)
            self._holders.add(kernel_pool)
            return min(self._own_threads, default=None)

    def release(self, kernel_pool: RunPool) -> None:
        with self._lock:
            self._holders.discard(kernel_pool)
            if not self._holders:
                self._restore()

    def _restore(self) -> None:
        for library, threads in zip(self._libraries, self._own_threads or (), strict=False):
            _set_threads(library, threads)
        self._own_threads = None

    def after_fork(self) -> None:
        """The child has none of the threads whose runs were under way."""
        if self._own_threads is not None:
            self._restore()
        self._lock = threading.Lock()
        self._holders = WeakSet()


def _threads_by_environment() -> int | None:
    """What OMP_NUM_THREADS allows. It may list a number for each level of nesting."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


_BLAS = _Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.after_fork)


class RunPool:
    """The `KernelPool` of the run in a `with` block. Of the default pool it takes as many threads as BLAS may have."""

    __slots__ = ("__weakref__", "_is_engaged", "_pool", "_token", "threads")

    def __init__(self, pool: ThreadPool | None) -> None:
        self.threads = 1
        self._pool = pool
        self._is_engaged = False

    def __enter__(self) -> RunPool:
        self._token = KERNEL_POOL.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            KERNEL_POOL.reset(self._token)
            if self._is_engaged:
                _BLAS.release(self)
        except KeyboardInterrupt:
            _BLAS.release(self)
            raise

    def engage(self) -> None:
        if self._is_engaged:
            return
        self._is_engaged = True
        allowed = _BLAS.hold(self) or _threads_by_environment()
        self.threads = self._pool.threads if self._pool else 1
        if self._pool is default_pool() and allowed:
            self.threads = min(self.threads, allowed)

    def schedule(self, work: Work) -> None:
        assert self._pool is not None
        self._pool.schedule(work)
