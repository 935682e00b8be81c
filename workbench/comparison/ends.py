"""Matches the inputs and the outputs of two graphs: as the user says, else by name, else by type and shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

from workbench.analysis import infer_shapes
from workbench.analysis.ends import ranked_ends
from workbench.comparison.real_numbers import type_of_end
from workbench.construct.opening import opened
from workbench.construct.paths import misspelt
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.feeds.layouts import channel_orders, could_be_equal
from workbench.graph import Graph, node_name
from workbench.ops import Binder, Fact, Role
from workbench.ops.fact import format_dims


class OutputNames(NamedTuple):
    """The outputs to compare, as each graph names them, and those of each that have no counterpart."""

    pairs: list[tuple[str, str]]
    lost: Sequence[str] = ()
    added: Sequence[str] = ()


def name_in(graph: Graph, other: Graph, name: str, *, fetched: bool = False) -> str:
    """What a graph calls a tensor. A file without signatures knows those of its source by the tensors' own names."""
    if graph.is_signature_name(name) or not other.is_signature_name(name):
        return name
    tensor = other.label(other.find_tensor(name, fetched=fetched) or name)
    return tensor if graph.find_tensor(tensor) else name


def _has(graph: Graph, name: str) -> bool:
    """Whether a name stands for one tensor that can be fetched, be it inside a call."""
    try:
        return opened(graph, [name]).find_tensor(name) is not None
    except ArgumentError:
        return False


@dataclass(frozen=True)
class EndMatcher:
    """`given` has the user's own pairs, and `option` is how that user would give more."""

    first: Graph
    second: Graph
    given: Mapping[str, str]
    option: str

    def __post_init__(self) -> None:
        for which, graph, names in (("first", self.first, self.given), ("second", self.second, self.given.values())):
            for name in names:
                if not _has(graph, name):
                    raise UnknownNameError(f"The {which} graph has no tensor {misspelt(graph, name)}.")

    def _given(self, *, inputs: bool, fed: Iterable[str] = ()) -> list[tuple[str, str]]:
        fed = set(fed)

        def is_input(a: str, b: str) -> bool:
            return a in fed or b in fed or self.first.is_input(node_name(self.first.find_tensor(a) or ""))

        return [(a, b) for a, b in self.given.items() if is_input(a, b) == inputs]

    def _namesakes(self, name: str, *, fetched: bool = False) -> tuple[str, str]:
        first, second = self.first, self.second
        return name_in(first, second, name, fetched=fetched), name_in(second, first, name, fetched=fetched)

    def outputs(self, wanted: Sequence[str] | None, fed: Iterable[str]) -> OutputNames:
        """The pairs for these names, which may be either graph's; by default for all outputs."""
        if wanted is None:
            return self._all_outputs(fed)
        given = _by_name(self._given(inputs=False, fed=fed))
        matched = cache(lambda: _by_name(self._all_outputs(fed).pairs))
        return OutputNames([given.get(name) or self._output(name, matched) for name in wanted])

    def _output(self, name: str, matched: Callable[[], Mapping[str, tuple[str, str]]]) -> tuple[str, str]:
        a, b = self._namesakes(name, fetched=True)
        in_first, in_second = (opened(g, [n]).find_tensor(n) for g, n in ((self.first, a), (self.second, b)))
        if in_first and in_second:
            return a, b
        if not in_first and not in_second:
            raise UnknownNameError(f"Neither graph has the tensor {misspelt(self.first, name)}.")
        if name in matched():
            return matched()[name]
        which = "second" if in_first else "first"
        raise UnknownNameError(f"The {which} graph has no tensor {name!r}. Name its counterpart with {self.option}.")

    def _all_outputs(self, fed: Iterable[str]) -> OutputNames:
        pairs = self._given(inputs=False, fed=fed)
        taken = self._tensors(pairs, fetched=True)
        for a, b in (self._namesakes(name, fetched=True) for name in self._shared_outputs()):
            if not any(x & y for x, y in zip(taken, self._tensors([(a, b)], fetched=True), strict=True)):
                pairs.append((a, b))
        ours, theirs = self._other_outputs(pairs)
        if not pairs and len(ours) == len(theirs) == 1:
            return OutputNames([(ours[0], theirs[0])])
        pairs += self._by_type("outputs", ours, theirs)
        if not pairs:
            raise ArgumentError(
                f"No output of the first graph ({self._described(self.first, ours)}) has the name, or the type and "
                f"shape, of one of the second ({self._described(self.second, theirs)}). Pair them with {self.option}."
            )
        ours, theirs = self._other_outputs(pairs)
        return OutputNames(pairs, ours, theirs)

    def _tensors(self, pairs: Sequence[tuple[str, str]], *, fetched: bool = False) -> tuple[set[str], set[str]]:
        ours = {self.first.find_tensor(a, fetched=fetched) or a for a, _ in pairs}
        return ours, {self.second.find_tensor(b, fetched=fetched) or b for _, b in pairs}

    def _other_outputs(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[str], list[str]]:
        ours, theirs = (
            [name for name in ranked_ends(graph).likely if graph.find_tensor(name, fetched=True) not in taken]
            for graph, taken in zip((self.first, self.second), self._tensors(pairs, fetched=True), strict=True)
        )
        return ours, theirs

    def _shared_outputs(self) -> list[str]:
        """The second's outputs that the first has too. If only the first has a signature, that one's come first."""
        first, second = self.first, self.second
        names = [name for name in second.outputs if _has(first, name_in(first, second, name, fetched=True))]
        if first.context.signature is None or second.context.signature is not None:
            return names
        served = {name: tensor for name, tensor in first.outputs.items() if second.find_tensor(tensor)}
        if not served:
            return names
        ends = {*first.topology.sinks(), *map(node_name, served.values())}  # a saver, say, or another signature
        return [*served, *(name for name in names if name not in ends)]

    def inputs(self, outputs: Sequence[tuple[str, str]], fed: Iterable[str]) -> list[tuple[str, str]]:
        """The pairs among the inputs that these outputs need, and among the tensors that are fed."""
        first, second = self.first, self.second
        ours, theirs = _needed_inputs(first, [a for a, _ in outputs]), _needed_inputs(second, [b for _, b in outputs])
        pairs = self._given(inputs=True, fed=fed)
        in_first, in_second = self._tensors(pairs)
        for a, b in map(self._namesakes, [*fed, *ours, *theirs]):
            x, y = first.find_tensor(a), second.find_tensor(b)
            if x and y and x not in in_first and y not in in_second:
                pairs.append((a, b))
                in_first.add(x)
                in_second.add(y)
        ours = [name for name in ours if first.tensor(name) not in in_first]
        theirs = [name for name in theirs if second.tensor(name) not in in_second]
        return [*pairs, *self._by_type("inputs", ours, theirs)]

    def _by_type(self, what: str, ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[str, str]]:
        """Pairs those that fit only each other: first exactly, and then ever more loosely."""
        if not ours or not theirs:
            return []
        own, other = _by_fact(self.first, ours), _by_fact(self.second, theirs)
        tests: list[Callable[[Fact, Fact], bool]] = [_fit_exactly, _fit, _fit_in_kind]
        if self.first.context.dialect != self.second.context.dialect:
            tests.append(_fit_across_layouts)
        pairs = []
        for test in tests:
            fitting = [(a, b) for a in own for b in other if test(a, b)]
            fits = Counter(chain.from_iterable(fitting))
            for a, b in fitting:
                if fits[a] == fits[b] == len(own[a]) == len(other[b]) == 1:
                    pairs.append((own.pop(a)[0], other.pop(b)[0]))
        if fitting := [(a, b) for a in own for b in other if any(test(a, b) for test in tests)]:
            ours = [name for a in dict.fromkeys(a for a, _ in fitting) for name in own[a]]
            theirs = [name for b in dict.fromkeys(b for _, b in fitting) for name in other[b]]
            raise ArgumentError(
                f"Names, types and shapes do not tell which {what} belong together. The first graph has "
                f"{self._described(self.first, ours)}, and the second has {self._described(self.second, theirs)}. "
                f"Pair them with {self.option}."
            )
        return pairs

    @staticmethod
    def _described(graph: Graph, names: Sequence[str]) -> str:
        facts = _facts(graph, names)
        return listing((f"{name!r} {fact.dtype}{format_dims(fact.dims)}" for name, fact in facts.items()), 20) or "none"


def _by_name(pairs: Sequence[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    """For each name, the first pair that has it."""
    return {name: pair for pair in reversed(pairs) for name in pair}


def _needed_inputs(graph: Graph, outputs: Iterable[str]) -> list[str]:
    """The inputs that have no default, and that these outputs need."""
    tensors = filter(None, (graph.find_tensor(name, fetched=True) for name in outputs))
    needed, bind = graph.topology.ancestors(list(map(node_name, tensors))), Binder.of(graph)
    nodes = {name: graph.nodes[node_name(t)] for name, t in graph.inputs.items() if node_name(t) in needed}
    return [name for name, node in nodes.items() if bind(node).role is not Role.DEFAULT]


def _facts(graph: Graph, names: Iterable[str]) -> dict[str, Fact]:
    facts = infer_shapes(graph).facts
    found = {name: facts.get(graph.tensor(name), Fact(None, None)) for name in names}
    return {name: fact.but(quantization=type_of_end(graph, name).quantization) for name, fact in found.items()}


def _by_fact(graph: Graph, names: Iterable[str]) -> dict[Fact, list[str]]:
    """The names in groups that no test of fit can tell apart, each under the fact of its first."""
    first: dict[Hashable, Fact] = {}
    groups: dict[Fact, list[str]] = {}
    for name, fact in _facts(graph, names).items():
        key = fact.dtype, _numbers_in(fact), fact.quantization is None
        groups.setdefault(first.setdefault(key, fact), []).append(name)
    return groups


def _numbers_in(fact: Fact) -> tuple[int | None, ...] | None:
    return None if fact.dims is None else tuple(size if isinstance(size, int) else None for size in fact.dims)


def _fit(a: Fact, b: Fact) -> bool:
    return a.dtype is b.dtype and could_be_equal(a.dims, b.dims)


def _fit_exactly(a: Fact, b: Fact) -> bool:
    return a.dtype is b.dtype and _numbers_in(a) == _numbers_in(b)


def _are_of_one_kind(a: Fact, b: Fact) -> bool:
    if a.dtype is None or b.dtype is None or a.dtype is b.dtype:
        return True
    are_real = all(dtype.is_float or fact.quantization for dtype, fact in ((a.dtype, a), (b.dtype, b)))
    return are_real or (a.dtype.is_integer and b.dtype.is_integer)


def _fit_in_kind(a: Fact, b: Fact) -> bool:
    return _are_of_one_kind(a, b) and could_be_equal(a.dims, b.dims)


def _fit_across_layouts(a: Fact, b: Fact) -> bool:
    dims = a.dims or ()
    moved = (tuple(dims[axis] for axis in order) for order in channel_orders(len(dims)))
    return _are_of_one_kind(a, b) and any(could_be_equal(each, b.dims) for each in moved)
