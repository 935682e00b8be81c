"""Does one piece of work for each sample: here or on an executor, a few at a time, with a progress bar."""

from __future__ import annotations

import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

from workbench.errors import ArgumentError, WorkbenchError

Sample = TypeVar("Sample")
Result = TypeVar("Result")

_LARGEST_BATCH = 8  # samples. The graphs travel to another process once for each batch
_FEWEST_WAITING = 8  # batches


def check_executor(executor: object) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise ArgumentError(
            f"executor= takes one of concurrent.futures, not a {type(executor).__name__}. "
            "For Dask, give client.get_executor()."
        )


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Adds to an error which sample caused it."""
    try:
        yield
    except WorkbenchError as error:
        error.args = (f"In {label}: {error.args[0]}", *error.args[1:])
        raise


def spread(
    work: Callable[[Sample], Result], samples: Iterable[Sample], count: int, executor: Executor | None, title: str
) -> Iterator[Result]:
    """The result for each of `count` samples, in their order. `work` must pickle if the executor has processes."""
    from tqdm.auto import tqdm

    results = map(work, samples) if executor is None else _on_executor(work, iter(samples), count, executor)
    yield from tqdm(results, total=count, desc=title, unit=" samples", delay=2, disable=None, leave=False)


def _on_executor(
    work: Callable[[Sample], Result], samples: Iterator[Sample], count: int, executor: Executor
) -> Iterator[Result]:
    most_waiting = max(2 * (os.cpu_count() or 1), _FEWEST_WAITING)
    size = min(math.ceil(count / most_waiting), _LARGEST_BATCH)
    waiting: deque[Future[list[Result]]] = deque()
    try:
        while batch := list(itertools.islice(samples, size)):
            waiting.append(executor.submit(_for_each, work, batch))
            if len(waiting) == most_waiting:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def _for_each(work: Callable[[Sample], Result], batch: Sequence[Sample]) -> list[Result]:
    return [work(sample) for sample in batch]
