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
                self._raise_in_the_thread(KeyboardInterrupt)
        for job in dropped:
            job.finish(KeyboardInterrupt())

    def _raise_in_the_thread(self, error: type[BaseException] | None) -> None:
        """None takes back one that has not arrived yet."""
        assert self._thread is not None and self._thread.ident is not None
        exception = None if error is None else ctypes.py_object(error)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread.ident), exception)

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
                self._is_working = False
                self._raise_in_the_thread(None)
        self._is_working = False
        return outcome
