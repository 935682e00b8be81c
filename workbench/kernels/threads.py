"""Lets a kernel share its work among threads. numpy releases the GIL, so pieces that are large enough run at once.

A cost is in multiply-adds of a matrix product, of which a core does about 50,000 in a microsecond. How work is cut
depends on its shape and the number of threads, and never on timing, so neither does any result.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from workbench.graph import Array
from workbench.kernels.types import Result

T = TypeVar("T")
Piece = TypeVar("Piece")
Index: TypeAlias = tuple[slice, ...]
Finish: TypeAlias = Callable[[Array, Index], None]
"""Further work, in place, on a block of whole rows of a result, while that is in the cache."""

PASS = 10
"""The cost of reading and writing one element."""
_ALL = slice(None)
_LARGE_RESULT = 1 << 18
_THREADED_BY_BLAS = 1 << 18  # multiply-adds, below which OpenBLAS starts no thread
_WORTH_A_THREAD = 4_000_000
_HEAD_START = 1_500_000  # what the caller gets done while another thread wakes


def as_it_is(result: Array, block: Index) -> None:
    """The `Finish` that does nothing."""


class KernelPool(Protocol):
    """The threads that may work on a run's kernels."""

    threads: int
    """With the caller's; 1 until the pool is engaged."""

    def engage(self) -> None:
        """Takes the cores over from BLAS, for the rest of the run."""

    def with_blas(self, work: Callable[..., T], *arguments: Any) -> T:
        """Does the work while BLAS has the threads that this run leaves it."""

    def schedule(self, work: Callable[[], None]) -> None:
        """Sets another thread to work."""


KERNEL_POOL: ContextVar[KernelPool | None] = ContextVar("kernel_pool", default=None)
"""That of the present run. Without one, and inside a piece, a kernel does all its work itself."""


def expect(elements: int) -> None:
    """Tells the pool of a result's size. Until a large one comes, BLAS keeps the cores: its threads start sooner."""
    if elements >= _LARGE_RESULT and (kernel_pool := KERNEL_POOL.get()):
        kernel_pool.engage()


def matmul(a: Array, b: Array, out: Array | None = None) -> Result:
    """`np.matmul`, with the same bits whatever other runs do to BLAS's threads."""
    is_large = a.ndim and a.size * b.size >= _THREADED_BY_BLAS * a.shape[-1]
    if is_large and (kernel_pool := KERNEL_POOL.get()):
        return kernel_pool.with_blas(np.matmul, a, b, out)
    return np.matmul(a, b, out)


def threads_for(cost: int) -> int:
    """How many threads would share work of this cost."""
    if cost < 2 * _WORTH_A_THREAD:
        return 1
    kernel_pool = KERNEL_POOL.get()
    return 1 if kernel_pool is None else min(kernel_pool.threads, cost // _WORTH_A_THREAD)


def slices(length: int, cost: int, longest: int | None = None, multiple: int = 1) -> Sequence[slice]:
    """Cuts a range into a slice for each thread that its cost is worth, or into more if they would be too long."""
    threads = threads_for(cost)
    rounds = 1 if longest is None else math.ceil(length / (threads * max(longest, 1)))
    head_start = _HEAD_START / cost if threads > 1 and rounds == 1 else 0
    return _slices(length, threads * max(rounds, 1), multiple, head_start)


@lru_cache(maxsize=4096)
def _slices(length: int, count: int, multiple: int, head_start: float) -> Sequence[slice]:
    shares = (head_start + (1 - head_start) * position / count for position in range(1, count))
    inner = {min(round(share * length / multiple) * multiple, length) for share in shares}
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *inner, length}))]


def blocks(shape: tuple[int, ...], cost: int, most_elements: int) -> Sequence[Index]:
    """Cuts an array into blocks of whole rows that lie together in memory. An index keeps every axis."""
    threads, size = threads_for(cost), math.prod(shape)
    if len(shape) < 2 or (threads == 1 and size <= most_elements):
        return [()]
    axis, before = 0, 1
    while axis < len(shape) - 2 and not _can_cut(before * shape[axis], size, threads, most_elements):
        before *= shape[axis]
        axis += 1
    row = size // (before * shape[axis])
    parts = slices(shape[axis], cost, most_elements // row)
    return [(*(slice(at, at + 1) for at in outer), part) for outer in np.ndindex(shape[:axis]) for part in parts]


def _can_cut(count: int, size: int, threads: int, most_elements: int) -> bool:
    """Whether so many equal blocks are small enough, and can be shared about evenly."""
    is_even = count % threads == 0 or count >= 3 * threads
    return is_even and size <= count * most_elements


def part_of(x: Array, index: Index, rank: int) -> Array:
    """What a block of a result of this rank needs of an operand that is broadcast."""
    own = index[rank - x.ndim :]
    return x[tuple([part if size > 1 else _ALL for part, size in zip(own, x.shape, strict=False)])] if own else x


def share(work: Callable[[Piece], object], pieces: Sequence[Piece], cost: int) -> None:
    """Does the work for each piece. The caller takes part, and waits only for pieces that another thread has begun."""
    threads, kernel_pool = min(threads_for(cost), len(pieces)), KERNEL_POOL.get()
    if threads < 2 or kernel_pool is None:
        for piece in pieces:
            work(piece)
    else:
        kernel_pool.with_blas(_share_among, threads, kernel_pool, work, pieces)


def _share_among(
    threads: int, kernel_pool: KernelPool, work: Callable[[Piece], object], pieces: Sequence[Piece]
) -> None:
    waiting = iter(pieces)
    first = next(waiting)
    errors: list[BaseException] = []
    busy = [threading.Lock() for _ in range(threads - 1)]
    free = iter(busy)
    job = [work]  # emptied at the end, so that a thread which wakes late holds no array

    @np.errstate(all="ignore")
    def help_out() -> None:
        with next(free):
            try:
                for piece in waiting:
                    job[0](piece)
            except BaseException as error:
                errors.append(error)

    token = KERNEL_POOL.set(None)
    try:
        for _ in busy:
            kernel_pool.schedule(help_out)
        work(first)
        for piece in waiting:
            work(piece)
    finally:
        KERNEL_POOL.reset(token)
        for _ in waiting:  # after a failure, no other piece is begun
            pass
        for lock in busy:
            with lock:
                pass
        job.clear()
    if errors:
        raise errors[0]


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`, for arrays of one shape."""
    cost = target.size * PASS * 2
    if threads_for(cost) == 1 or target.dtype.hasobject:
        target[...] = source
    else:
        share(lambda index: np.copyto(target[index], source[index]), blocks(target.shape, cost, target.size), cost)
