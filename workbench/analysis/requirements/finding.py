"""What the ops of a graph demand of its input sizes, and whether given sizes meet that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.analysis.calls.conditions import SizeTest
from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance, PathCondition, unavoidable
from workbench.analysis.requirements.indices import index_demands
from workbench.analysis.requirements.solving import horizon, met, proved, simplified
from workbench.analysis.requirements.wording import clauses, demand_text
from workbench.graph import UNKNOWN, Array, Dim
from workbench.ops import Fact
from workbench.ops.demands import Demand, Relation

_FURTHEST = 1 << 21  # the largest size that is tried
_MOST_TRIALS = 1 << 27  # sizes times demands, for one symbol
_SAMPLES = 512  # the combinations that are tried for a demand on several symbols


@dataclass(frozen=True)
class Requirement:
    """Something that the input sizes must meet. It prints as a sentence.

    `node` is the path of the node that fails otherwise, `sizes` names the sizes that it is about, and `when` lists the
    branches that must be taken for it to count. `demands` has the formulas from which `statement` was made.
    """

    statement: str
    node: str
    op: str
    sizes: tuple[str, ...]
    when: tuple[str, ...]
    demands: tuple[Demand, ...]

    def __str__(self) -> str:
        where = f", where {' and '.join(self.when)}" if self.when else ""
        return f"{self.statement}, because of the {self.op} {self.node!r}{where}"

    def __repr__(self) -> str:
        return f"<{self}>"


class _Finding(NamedTuple):
    """A requirement, with the node that makes it and whether any size meets it."""

    requirement: Requirement
    instance: NodeInstance
    can_be_met: bool


class Requirements:
    """Gathers the demands in execution order, and boils them down to a few statements about each input size.

    Sizes that are left open are taken to be at least 1. A demand on a size that depends on the data is left out.
    """

    def __init__(self, execution_order: ExecutionOrder, symbols: Iterable[str]) -> None:
        self._execution_order = execution_order
        self._symbols = frozenset(symbols)
        self._failing: list[NodeInstance] = []
        self._open: dict[tuple[PathCondition, Demand], NodeInstance] = {}
        self._allowed: dict[tuple[PathCondition, str], Array] = {}
        seen: set[tuple[PathCondition, Demand | Fact]] = set()
        for instance in execution_order.instances:
            if instance.node.name in instance.site.refiner.problems:
                self._failing.append(instance)
                continue
            for demand in _demands(instance, seen):
                if (instance.condition, demand) not in seen:
                    seen.add((instance.condition, demand))
                    self._take(instance, demand)

    def _take(self, instance: NodeInstance, demand: Demand) -> None:
        if not demand.symbols <= self._symbols:
            return
        demand = simplified(demand)
        truth = True if UNKNOWN in demand.sizes else proved(demand)
        if truth is False and not demand.symbols:
            self._failing.append(instance)
        elif not truth:
            self._open.setdefault((instance.condition, demand), instance)

    @property
    def listed(self) -> list[Requirement]:
        return [finding.requirement for finding in self._findings]

    @property
    def verdict(self) -> bool | None:
        """True if nothing is demanded any more, False if every run fails, and else None."""
        failing = [*self._failing, *(finding.instance for finding in self._findings if not finding.can_be_met)]
        if unavoidable((instance.condition, instance) for instance in failing):
            return False
        return None if failing or self._findings else True

    def fixing(self, symbol: str) -> Requirement | None:
        """The requirement by which every run needs one particular number for a size; None if several fit."""
        about_it = [each for each in self.listed if each.sizes == (symbol,) and not each.when]
        allowed = self._allowed_on((), symbol)
        return about_it[0] if about_it and allowed is not None and allowed.sum() == 1 else None

    @cached_property
    def _findings(self) -> list[_Finding]:
        by_symbol: dict[str, list[tuple[Demand, NodeInstance]]] = {}
        mixed = []
        for (_, demand), instance in self._open.items():
            if len(demand.symbols) == 1:
                by_symbol.setdefault(min(demand.symbols), []).append((demand, instance))
            else:
                mixed.append((demand, instance))
        found = [finding for name in sorted(by_symbol) for finding in self._about_one(name, by_symbol[name])]
        found += [
            self._as_it_stands(demand, instance) for demand, instance in mixed if not self._is_implied(demand, instance)
        ]
        return sorted(found, key=lambda finding: len(finding.instance.condition))

    def _about_one(self, name: str, demands: list[tuple[Demand, NodeInstance]]) -> Iterator[_Finding]:
        """Tries each size against the demands on one symbol, first those of every run and then those of branches."""
        reach = min(_FURTHEST, _MOST_TRIALS // len(demands))
        by_condition: dict[PathCondition, list[tuple[Demand, NodeInstance]]] = {}
        for demand, instance in demands:
            if horizon(demand) > reach:
                yield self._as_it_stands(demand, instance)
            else:
                by_condition.setdefault(instance.condition, []).append((demand, instance))
        tests = {condition: self._tests(condition, name, reach) for condition in by_condition}
        tried = [demand for condition, group in by_condition.items() for demand, _ in (*group, *tests[condition])]
        furthest = max(map(horizon, tried), default=0)
        sizes = np.arange(1, furthest + 1)
        for condition in sorted(by_condition, key=len):
            before = self._allowed_on(condition, name)
            allowed = before = np.ones(furthest, bool) if before is None else before
            elsewhere = np.zeros(furthest, bool)
            for test in tests[condition]:
                elsewhere |= met(test.demand, {name: sizes}) != test.wanted
            steps = []
            for demand, instance in by_condition[condition]:
                narrower = allowed & (met(demand, {name: sizes}) | elsewhere)
                if not np.array_equal(narrower, allowed):
                    allowed = narrower
                    steps.append((demand, instance, allowed))
            self._allowed[condition, name] = allowed
            if steps:
                yield from self._worded(name, before, steps)

    def _tests(self, condition: PathCondition, name: str, reach: int) -> list[SizeTest]:
        """The tests of one symbol that decide whether a path condition holds."""
        tests = filter(None, map(self._execution_order.size_tests.get, condition))
        return [test for test in tests if test.demand.symbols == {name} and horizon(test.demand) <= reach]

    def _allowed_on(self, condition: PathCondition, name: str) -> Array | None:
        """For each size from 1 on, whether it meets what is known to be demanded under a path condition."""
        known = (self._allowed.get((condition[:depth], name)) for depth in reversed(range(len(condition) + 1)))
        return next((allowed for allowed in known if allowed is not None), None)

    def _worded(self, name: str, before: Array, steps: list[tuple[Demand, NodeInstance, Array]]) -> Iterator[_Finding]:
        """A finding for each new clause, laid at the first node after which it holds."""
        final = steps[-1][2]
        worded = clauses(name, final)
        if worded is None:
            yield from (self._as_it_stands(demand, instance) for demand, instance, _ in steps)
            return
        for clause in worded:
            if (before & ~clause.allowed).any():
                last = next(i for i, (_, _, allowed) in enumerate(steps) if not (allowed & ~clause.allowed).any())
                demands = tuple(demand for demand, _, _ in steps[: last + 1])
                yield self._finding(clause.text, steps[last][1], demands, bool(final.any()))

    def _is_implied(self, demand: Demand, instance: NodeInstance) -> bool:
        """Whether a demand on several sizes holds for a wide sample of those that are allowed one by one."""
        draws, samples = np.random.default_rng(0), {}
        for name in sorted(demand.symbols):
            sizes = np.exp(draws.uniform(0, np.log(min(horizon(demand), 2.0**60)), _SAMPLES)).astype(np.int64)
            allowed = self._allowed_on(instance.condition, name)
            if allowed is not None and allowed.any() and not allowed.all():
                choices = np.flatnonzero(allowed) + 1
                sizes = choices[np.minimum(np.searchsorted(choices, sizes), len(choices) - 1)]
            samples[name] = sizes
        return bool(met(demand, samples).all())

    def _as_it_stands(self, demand: Demand, instance: NodeInstance) -> _Finding:
        return self._finding(demand_text(demand), instance, (demand,), proved(demand) is not False)

    def _finding(
        self, statement: str, instance: NodeInstance, demands: tuple[Demand, ...], can_be_met: bool
    ) -> _Finding:
        when = tuple(self._execution_order.descriptions[branch] for branch in instance.condition)
        sizes = tuple(sorted(demands[-1].symbols))
        return _Finding(
            Requirement(statement, instance.path, instance.node.op, sizes, when, demands), instance, can_be_met
        )


def _demands(instance: NodeInstance, seen: set[tuple[PathCondition, Demand | Fact]]) -> Iterator[Demand]:
    """What the node's rule noted, what its indices need, and that no size of a new shape is negative."""
    yield from instance.site.refiner.required.get(instance.node.name, ())
    yield from index_demands(instance)
    for fact in instance.outputs if instance.op.role is None else ():
        if (instance.condition, fact) not in seen:
            seen.add((instance.condition, fact))
            yield from (Demand(Relation.AT_LEAST, size, 0) for size in fact.dims or () if isinstance(size, Dim))
