"""Puts a set of allowed sizes, or a demand on several, into plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.ops.demands import Demand, Relation

_MOST_RUNS = 6  # of sizes, that are listed in a sentence
_MOST_RUNS_IN_A_PERIOD = 64


class Clause(NamedTuple):
    """A statement about one size, and for each size from 1 on whether it is true."""

    text: str
    allowed: Array


def demand_text(demand: Demand) -> str:
    relation, left, right, elements = demand
    if relation in (Relation.EQUAL, Relation.BROADCAST) and isinstance(left, int):
        left, right = right, left
    if relation is Relation.AT_LEAST:
        text = f"{left} must be at least {right}" if isinstance(right, int) else f"{right} is at most {left}"
    elif relation is Relation.MULTIPLE:
        text = f"{left} must be a multiple of {right}"
    elif relation is Relation.EQUAL:
        text = f"{left} must equal {right}"
    elif isinstance(right, int):
        text = f"{left} must be {right} or 1"
    else:
        text = f"{left} must equal {right}, unless one of them is 1"
    return text if elements == 1 else f"{text}, unless {elements} is 0"


def clauses(name: str, allowed: Array) -> list[Clause] | None:
    """Statements that together allow exactly these sizes, counted from 1; None if there are no simple ones.

    If no size in the upper half is allowed, none beyond it is taken to be.
    """
    sizes = np.arange(1, len(allowed) + 1)
    runs = _runs(sizes[allowed])
    if not runs:
        return [Clause(f"no {name} above 0 fits", allowed)]
    highest = runs[-1][1]
    is_bounded = highest <= len(allowed) // 2
    if is_bounded and (1 < len(runs) <= 3 or runs[0][0] == highest):
        return [Clause(f"{name} must be {_listed(runs)}", allowed)]
    pattern = _pattern(name, allowed, highest)
    if pattern is None:
        return None
    gaps = sizes[pattern.allowed & ~allowed & (sizes < highest)]
    lowest = int(sizes[allowed & (sizes > gaps.max(initial=0))][0])
    bounds = [pattern]
    if gaps.size:
        bounds.append(Clause(f"{name} must be at least {lowest}", sizes >= lowest))
    if is_bounded:
        bounds.append(Clause(f"{name} is at most {highest}", sizes <= highest))
    found = []
    for text, regular in bounds:
        exceptions = _runs(sizes[allowed & ~regular])
        if len(exceptions) > _MOST_RUNS:
            return None
        if not regular.all():
            found.append(Clause(f"{text}, or else {_listed(exceptions)}" if exceptions else text, regular | allowed))
    return found


def _pattern(name: str, allowed: Array, highest: int) -> Clause | None:
    """The remainders that the larger of the allowed sizes have."""
    sizes = np.arange(1, len(allowed) + 1)
    start = (int(sizes[allowed][0]) + highest) // 2
    tail = allowed[start - 1 : highest]
    if tail.all():
        return Clause("", np.ones_like(allowed))
    for period in _candidate_periods(tail):
        if np.array_equal(tail[period:], tail[:-period]):
            remainders = np.sort((start + np.flatnonzero(tail[:period])) % period)
            text = _remainder_text(remainders, period)
            return None if text is None else Clause(f"{name} must {text}", np.isin(sizes % period, remainders))
    return None


def _candidate_periods(tail: Array) -> Iterator[int]:
    changes = np.flatnonzero(tail[1:] != tail[:-1])
    for change in changes[2::2][:_MOST_RUNS_IN_A_PERIOD]:
        yield int(change - changes[0])


def _remainder_text(remainders: Array, period: int) -> str | None:
    runs, multiple = _runs(remainders), f"be a multiple of {period}"
    if len(runs) == 1 and runs[0][0] == 0:
        return multiple if runs[0][1] == 0 else f"{multiple}, or {_up_to(runs[0][1])} more"
    if len(runs) == 2 and runs[0] == (0, 0) and runs[1][1] == period - 1:
        return f"{multiple}, or {_up_to(period - runs[1][0])} less"
    if len(runs) > _MOST_RUNS:
        return None
    return f"leave a remainder of {_listed(runs)} when divided by {period}"


def _up_to(count: int) -> str:
    return "1" if count == 1 else f"up to {count}"


def _runs(numbers: Array) -> list[tuple[int, int]]:
    """The first and the last of each run of consecutive numbers."""
    if not numbers.size:
        return []
    breaks = np.diff(numbers) > 1
    return list(zip(numbers[np.r_[True, breaks]].tolist(), numbers[np.r_[breaks, True]].tolist(), strict=True))


def _listed(runs: Sequence[tuple[int, int]]) -> str:
    *others, last = (str(low) if low == high else f"{low} to {high}" for low, high in runs)
    return f"{', '.join(others)} or {last}" if others else last
