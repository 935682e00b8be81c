"""Does an explorer's work beside the kernel, so that the kernel can hear a request to cancel it."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

Result = TypeVar("Result")


class _Job(NamedTuple, Generic[Result]):
    work: Callable[[], Result]
    finish: Callable[[Result | BaseException], None]


class Worker(Generic[Result]):
    """Runs jobs in order, on a thread that lives only while there are some.

    Cancelling raises KeyboardInterrupt in that thread, which the workbench survives as it does Ctrl-C.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: deque[_Job[Result]] = deque()
        self._thread: threading.Thread | None = None
        self._is_working = False

    def submit(self, work: Callable[[], Result], finish: Callable[[Result | BaseException], None]) -> None:
        """`finish` is called once, with what `work` gave or raised."""
        with self._lock:
            self._jobs.append(_Job(work, finish))
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="explorer", daemon=True)
                self._thread.start()

    def cancel(self) -> None:
        """Stops the job under way, and drops those that wait."""
        with self._lock:
            dropped = list(self._jobs)
            self._jobs.clear()
            if self._is_working:
                self._is_working = False
                self._interrupt()
        for job in dropped:
            job.finish(KeyboardInterrupt())

    def _interrupt(self) -> None:
        """This is never taken back: Python 3.11 would go on looking for it, and hang under a profiler or debugger."""
        assert self._thread is not None and self._thread.ident is not None
        thread = ctypes.c_ulong(self._thread.ident)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(KeyboardInterrupt))

    def _serve(self) -> None:
        while job := self._next_job():
            job.finish(self._outcome(job))

    def _next_job(self) -> _Job[Result] | None:
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._thread = None
            return None

    def _outcome(self, job: _Job[Result]) -> Result | BaseException:
        outcome: Result | BaseException = KeyboardInterrupt()
        with contextlib.suppress(KeyboardInterrupt):
            self._is_working = True
            try:
                outcome = job.work()
            except Exception as error:
                outcome = error
            with self._lock:
                if not self._is_working:
                    self._interrupt()  # so that a cancellation on its way arrives here, and in no later job
                self._is_working = False
        self._is_working = False
        return outcome
