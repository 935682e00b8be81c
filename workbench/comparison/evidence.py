"""Runs two graphs on one set of feeds after another, until they differ or have shown enough."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from workbench.comparison.draws import Draws, is_draw
from workbench.comparison.measuring import between_outputs, error_between, is_array, is_handle, is_inexact
from workbench.comparison.real_numbers import real_outputs
from workbench.comparison.steadiness import rounding_error
from workbench.errors import ExecutionError, ShapeError
from workbench.execution import CallStack, Observer, Task
from workbench.feeds.made_up import FIRST_TRIES, FeedMaker, MadeUp, Recipe
from workbench.feeds.sharing import Feeder, SharedFeeds
from workbench.feeds.values import Spread
from workbench.ops import Value
from workbench.ops.tensor_list import TensorList
from workbench.runtime.trials import Limits, Rerunner, new_feeds

_STEADIER = 4  # times. The second graph's own rounding counts too, unless the first is steadier than this
_MOST_ALONE = 4  # inputs that get bolder numbers one by one


def blankness(value: Value) -> str:
    """Why an output holds nothing to compare; empty if it does hold something."""
    if isinstance(value, TensorList):
        value = value.items()
    if isinstance(value, dict):
        value = list(map(np.asarray, value.values()))
    if isinstance(value, list | tuple):
        reasons = list(map(blankness, value))
        return max(reasons, default="empty") if all(reasons) else ""
    if value is None or (is_array(value) and not value.size):
        return "empty"
    if is_array(value) and is_inexact(value) and not np.isfinite(value).any():
        return "all NaN" if np.isnan(value).all() else "all NaN or Inf"
    return ""


@dataclass
class Evidence:
    """What the sets of feeds showed. `feeds` and `draws` are those of the set that is to be looked into."""

    feeds: SharedFeeds
    draws: Draws = field(default_factory=Draws)
    shown: set[int] = field(default_factory=set)
    """The positions of the outputs that held something to compare in some set."""
    compared: int = 0
    set_aside: int = 0


class _Follower:
    """The observer of a run that records nothing. It shares random numbers, and keeps to any limits."""

    def __init__(self, draws: Draws, limits: Observer | None) -> None:
        self._draws = draws
        self._limits = limits
        draws.begin_run()

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        outputs = compute() if self._limits is None else self._limits.visit(task, inputs, call_stack, compute)
        return (
            self._draws.shared(task, call_stack, inputs, outputs)[0] if is_draw(task.op, inputs, outputs) else outputs
        )

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass


class _Differs(Exception):
    """Ends the search at the first set of feeds on which the outputs differ."""


class EvidenceSearch:
    """Varies made-up feeds, one thing at a time, from a set on which the first graph runs.

    A set on which the first graph fails, or shows nothing, is set aside, and so is one on which its own rounding
    accounts for the difference, or a later one on which both overflow. If only the second fails, that is an error.
    If rounding parts the graphs on every set, the first of those is the evidence.
    """

    def __init__(
        self,
        first: Rerunner,
        second: Rerunner,
        feeder: Feeder,
        maker: FeedMaker,
        given: Mapping[str, Any],
        tolerance: float,
    ) -> None:
        self._first = first
        self._second = second
        self._feeder = feeder
        self._maker = maker
        self._given = given
        self._tolerance = tolerance
        self._seen: set[Hashable] = set()
        self._evidence = Evidence(feeder.shared(given, maker.make()))
        self._most_shown = -1
        self._unsteady: Evidence | None = None

    def run(self) -> Evidence:
        with suppress(_Differs):
            for setting in range(len(self._maker.settings)):
                self._vary(self._start(setting))
        return self._unsteady if self._unsteady and not self._evidence.compared else self._evidence

    def _start(self, setting: int) -> Recipe:
        """The first recipe on which the graph shows something, or else the first of all."""
        recipes = [recipe._replace(setting=setting) for recipe in FIRST_TRIES]
        tried = new_feeds(self._maker, recipes, self._seen)
        return next((recipe for recipe, made_up in tried if self._shows(made_up)), recipes[0])

    def _vary(self, start: Recipe) -> None:
        for spread in (Spread.SIGNED, Spread.WIDE):
            bolder = start._replace(spread=spread)
            if not self._all_show([bolder]) and len(self._maker.names) > 1:
                feeds = self._maker.make(start).feeds
                largest = sorted(feeds, key=lambda name: -feeds[name].size)[:_MOST_ALONE]
                self._all_show(bolder._replace(only=name) for name in largest)
        if len(self._evidence.shown) < len(self._first.fetches):
            self._all_show([start._replace(spread=Spread.LARGE)])
        sizing = start.sizing._replace(batch=start.sizing.batch + 1, other=start.sizing.other + 1, differ=True)
        unequal = start._replace(sizing=sizing)
        if not self._all_show([unequal]):  # perhaps for a batch that must be 1, or a size that must be even
            unequal = start._replace(sizing=start.sizing._replace(differ=True))
            self._all_show([unequal])
        unnamed = unequal._replace(trusts_names=False)
        self._all_show([unnamed, unnamed._replace(sizing=unnamed.sizing._replace(broadcasts=True))])

    def _all_show(self, recipes: Iterable[Recipe]) -> bool:
        shown = [self._shows(made_up) for _, made_up in new_feeds(self._maker, recipes, self._seen)]
        return all(shown)

    def _shows(self, made_up: MadeUp) -> bool:
        """Compares the outputs on one set of feeds, and says whether they held anything."""
        evidence = self._evidence
        feeds = self._feeder.shared(self._given, made_up)
        draws = Draws()
        is_limited = len(self._seen) > 1  # a large model must get through the plainest feeds
        run_first = partial(outputs_of, self._first, draws, is_limited=is_limited)
        try:
            ours = run_first(feeds.first)
        except (ExecutionError, ShapeError):
            evidence.set_aside += 1
            return False
        shown = {position for position, value in enumerate(ours) if not (is_handle(value) or blankness(value))}
        with made_up.explaining():
            theirs = outputs_of(self._second, draws, feeds.second, is_limited=is_limited, lenient=True)
        errors = self._errors(ours, theirs)
        differs = bool(errors)
        if differs:
            both_broke_down = all(_break_down_apart(ours[position], theirs[position]) for position in errors)
            if both_broke_down and evidence.compared:
                evidence.set_aside += 1
                return False
            run_second = partial(outputs_of, self._second, draws, is_limited=is_limited, lenient=True)
            if rounding_error(run_first, feeds.first, ours, errors) or (
                rounding_error(run_second, feeds.second, theirs, errors)
                and rounding_error(run_first, feeds.first, ours, {at: each / _STEADIER for at, each in errors.items()})
            ):
                self._unsteady = self._unsteady or Evidence(feeds, draws, shown, compared=1)
                evidence.set_aside += 1
                return False
        if differs or len(shown) > self._most_shown:
            self._most_shown = len(shown)
            evidence.feeds = feeds
            evidence.draws = draws
        evidence.shown |= shown
        if shown or differs:
            evidence.compared += 1
        else:
            evidence.set_aside += 1
        if differs:
            raise _Differs
        return bool(shown)

    def _errors(self, ours: Sequence[Value], theirs: Sequence[Value]) -> dict[int, float]:
        """The error of each output that differs, by its position."""
        is_one_format = self._first.graph.context.dialect == self._second.graph.context.dialect
        errors = {
            position: between_outputs(a, b, is_one_format=is_one_format).error
            for position, (a, b) in enumerate(zip(ours, theirs, strict=True))
            if not (is_handle(a) and is_handle(b))
        }
        return {position: error for position, error in errors.items() if error > self._tolerance}


def _break_down_apart(a: Value, b: Value) -> bool:
    """Whether both outputs have a NaN or an Inf, though not the same ones, as after an overflow."""
    if not (is_array(a) and is_array(b) and is_inexact(a) and is_inexact(b)) or a.shape != b.shape:
        return False
    return not np.isfinite(a).all() and not np.isfinite(b).all() and math.isinf(error_between(a, b))


def outputs_of(
    runner: Rerunner, draws: Draws, feeds: Mapping[str, Any], *, is_limited: bool = False, lenient: bool = False
) -> list[Value]:
    """The results of one run that shares its random numbers, as real numbers."""
    follower = _Follower(draws, Limits(runner.graph, lenient=lenient) if is_limited else None)
    return real_outputs(runner.graph, runner.fetches, runner.run(feeds, follower))
