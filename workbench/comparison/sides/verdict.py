"""The comparison of a graph with a side, made of the judgements on its nodes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from workbench.comparison.blame import as_pair
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import Measurement
from workbench.comparison.real_numbers import real
from workbench.comparison.result import Cause, Difference, TensorPair
from workbench.comparison.sides.judging import Judge, Judgement, stretch
from workbench.errors import listing
from workbench.execution.program import describe
from workbench.ops import Value
from workbench.ops.values import own_copy

_MOST_DOUBTED = 32


@dataclass
class Judged:
    """The judgements on the tensors that a side showed. `names` has the side's names for them, if it has its own."""

    flow: Flow
    judge: Judge
    side: str
    tolerance: float
    names: Mapping[Computed, str] = field(default_factory=dict)

    @cached_property
    def judgements(self) -> dict[Computed, Judgement]:
        return self.judge.judgements(self.tolerance)

    @property
    def wrong(self) -> list[Computed]:
        return [tensor for tensor, each in self.judgements.items() if each.is_wrong]

    def without_false_matches(self) -> Judged:
        """A wrong value of the side's is what its next tensors were made from. If those fit better without it, it is
        the value of a tensor that the graph lacks."""
        judged = self
        for suspect in self.wrong[:_MOST_DOUBTED]:
            takers = [each for each in judged.wrong if suspect in judged._taken_by(each)]
            if takers and suspect in judged.wrong:
                trial = judged._without(suspect)
                if trial._largest_error(takers) < judged._largest_error(takers) / 2:
                    judged = trial
        return judged

    def _taken_by(self, tensor: Computed) -> list[Computed]:
        return self.flow.before(tensor, self.judge.theirs.__contains__)[1:]

    def _without(self, tensor: Computed) -> Judged:
        names = {each: name for each, name in self.names.items() if each is not tensor}
        return Judged(self.flow, self.judge.without(tensor), self.side, self.tolerance, names)

    def _largest_error(self, tensors: Sequence[Computed]) -> float:
        return max(self.judgements[each].measurement.error if each in self.judgements else math.inf for each in tensors)

    def pair(self, tensor: Computed, measurement: Measurement) -> TensorPair:
        shown = describe(self.judge.theirs[tensor]) if tensor in self.judge.theirs else tensor.type
        return as_pair((tensor, tensor), measurement)._replace(
            second=self.names.get(tensor, tensor.name), second_type=shown
        )

    @property
    def pairs(self) -> tuple[TensorPair, ...]:
        return tuple(self.pair(tensor, each.measurement) for tensor, each in self.judgements.items())

    def difference(self) -> Difference:
        """At the first node that is wrong, or else at the first that draws at random, or that rounds most otherwise."""
        errors = {tensor: each.measurement.error for tensor, each in self.judgements.items()}
        differing = [tensor for tensor, error in errors.items() if error > self.tolerance]
        drawn = [each for each in differing if any(node.is_random for node in self._stretch(each))]
        tensor = next(iter([*self.wrong, *drawn, *differing]), None) or max(errors, key=errors.__getitem__)
        nodes = self._stretch(tensor)
        if self.wrong:
            cause = runtime_cause(nodes, self.side)
        else:
            cause = next((Cause("random", node.op_name) for node in nodes if node.is_random), Cause("rounding"))
        names = tuple(node.name for node in nodes)
        a, b = self.values_of(tensor)
        return Difference(self.pair(tensor, self.judgements[tensor].measurement), cause, names, names, (a, b))

    def _stretch(self, tensor: Computed) -> list[Computed]:
        return stretch(self.flow, tensor, self.judge.theirs)

    def values_of(self, tensor: Computed) -> list[Value]:
        """What our kernels make of the side's inputs, and what the side made of them."""
        both = self.judge.ours().get(tensor), self.judge.theirs[tensor]
        return [own_copy(real(value, tensor.kind)) for value in both]


def runtime_cause(nodes: Sequence[Computed], side: str) -> Cause:
    return Cause("runtime", listing({node.node: node.op_name for node in nodes}.values(), 5), side)


class SideValues:
    """Gives the values of a pair after the comparison is over. Of the side's, it holds all."""

    def __init__(self, judged: Judged, outputs: Mapping[tuple[str, str], Sequence[Value]]) -> None:
        self._judged = judged
        self._outputs = outputs
        self._tensors = {(each.name, judged.names.get(each, each.name)): each for each in judged.judgements}

    def __contains__(self, names: tuple[str, str]) -> bool:
        return names in self._outputs or names in self._tensors

    def values(self, names: tuple[str, str]) -> list[Value]:
        if names in self._outputs:
            return list(map(own_copy, self._outputs[names]))
        return self._judged.values_of(self._tensors[names])
