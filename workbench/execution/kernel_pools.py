"""Gives a run's kernels the threads of a pool, and keeps BLAS from starting threads of its own against them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakSet

from workbench.execution.pools import ThreadPool, Work, default_pool
from workbench.kernels.threads import KERNEL_POOL

T = TypeVar("T")


def _set_threads(library: Any, threads: int) -> None:
    """threadpoolctl ignores all but the thread that last set OpenBLAS's number, until it is told to forget that."""
    forget_the_thread = getattr(library, "clear_controlling_thread", lambda force: None)
    forget_the_thread(force=True)
    library.set_num_threads(threads)
    forget_the_thread(force=True)


class _Blas:
    """BLAS's number of threads, which belongs to the whole process.

    A run whose pool is engaged wants it to be 1, and any other run wants it as it was. BLAS rounds otherwise with
    another number, so the two sorts take turns, one product at a time.

    Ctrl-C may cut any method short at any point. So all may be repeated, and the next release finishes the job.
    """

    def __init__(self) -> None:
        self._own_threads: list[int] | None = None  # unless BLAS has them now
        self._forget_runs()

    def _forget_runs(self) -> None:
        self._queue = threading.Lock()  # held by whoever waits for its turn, so that no later one gets ahead
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._holders: WeakSet[RunPool] = WeakSet()
        self._users: set[tuple[RunPool, int]] = set()  # each with its thread

    @cached_property
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold(self, kernel_pool: RunPool) -> int | None:
        """Gives the number of threads that the user allows BLAS, if that is known."""
        with self._lock:
            self._holders.add(kernel_pool)
        self.begin(kernel_pool)
        allowed = min(self._own_threads or (), default=None)
        self.end(kernel_pool)
        return allowed

    def begin(self, kernel_pool: RunPool) -> None:
        """Waits until BLAS can have the threads that a run wants. It keeps them until `end`."""
        with self._queue, self._lock:
            wants_one = kernel_pool in self._holders
            while self._users and wants_one == (self._own_threads is None):
                self._changed.wait()
            self._users.add((kernel_pool, threading.get_ident()))
            if wants_one:
                self._take_threads()
            else:
                self._restore()

    def end(self, kernel_pool: RunPool) -> None:
        with self._lock:
            self._users.discard((kernel_pool, threading.get_ident()))
            if self._queue.locked():
                self._changed.notify()

    def release(self, kernel_pool: RunPool) -> None:
        with self._lock:
            self._users.discard((kernel_pool, threading.get_ident()))
            self._holders.discard(kernel_pool)
            if not self._holders:
                self._restore()
            self._changed.notify()

    def _take_threads(self) -> None:
        if self._own_threads is None:
            self._own_threads = [library.num_threads for library in self._libraries]
            for library in self._libraries:
                _set_threads(library, 1)

    def _restore(self) -> None:
        if self._own_threads is not None:
            for library, threads in zip(self._libraries, self._own_threads, strict=True):
                _set_threads(library, threads)
            self._own_threads = None

    def after_fork(self) -> None:
        """The child has none of the threads whose runs were under way."""
        self._restore()
        self._forget_runs()


def _threads_by_environment() -> int | None:
    """What OMP_NUM_THREADS allows. It may list a number for each level of nesting."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


_BLAS = _Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.after_fork)


class RunPool:
    """The `KernelPool` of the run in a `with` block. Of the default pool it takes as many threads as BLAS may have.

    Without a pool it is never engaged.
    """

    __slots__ = ("__weakref__", "_has_used_blas", "_is_engaged", "_pool", "_token", "threads")

    def __init__(self, pool: ThreadPool | None) -> None:
        self.threads = 1
        self._pool = pool
        self._is_engaged = False
        self._has_used_blas = False

    def __enter__(self) -> RunPool:
        self._token = KERNEL_POOL.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            KERNEL_POOL.reset(self._token)
            if self._has_used_blas:
                _BLAS.release(self)
        except KeyboardInterrupt:
            _BLAS.release(self)
            raise

    def engage(self) -> None:
        if self._is_engaged or self._pool is None:
            return
        self._is_engaged = self._has_used_blas = True
        allowed = _BLAS.hold(self) or _threads_by_environment()
        self.threads = self._pool.threads
        if self._pool is default_pool() and allowed:
            self.threads = min(self.threads, allowed)

    def with_blas(self, work: Callable[..., T], *arguments: Any) -> T:
        self._has_used_blas = True
        try:
            _BLAS.begin(self)
            return work(*arguments)
        finally:
            _BLAS.end(self)

    def schedule(self, work: Work) -> None:
        assert self._pool is not None
        self._pool.schedule(work)
