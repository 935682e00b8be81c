"""Two graphs made ready to run side by side: their ends matched, and a way to give both the same feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from workbench.analysis.shapes.inference import InputShapes
from workbench.comparison.draws import Draws
from workbench.comparison.ends import EndMatcher
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.real_numbers import with_same_numbers
from workbench.comparison.spreading import naming
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, listing
from workbench.feeds.files import FeedSource, with_files_read
from workbench.feeds.made_up import MadeUp
from workbench.feeds.options import FeedOptions
from workbench.feeds.samples import Samples
from workbench.feeds.sharing import Feeder, SharedFeeds
from workbench.graph import Graph
from workbench.ops.dialect import typed
from workbench.runtime.trials import Rerunner

PAIRS_IN_PYTHON = "pairs={name in the first: name in the second}"


class Wording(NamedTuple):
    """How a user gives feeds and pairs, for messages to name. `tell` hears what was made of each file."""

    feeds: FeedOptions
    pairs: str = PAIRS_IN_PYTHON
    tell: Callable[[str], None] = lambda sentence: None


class Sample(NamedTuple):
    """One set of feeds, as each graph takes it."""

    number: int
    label: str
    first: dict[str, Any]
    second: dict[str, Any]


class Runners:
    """A runner for each graph. In another process they plan again."""

    def __init__(self, first: Rerunner, second: Rerunner) -> None:
        self.first = first
        self.second = second

    def __reduce__(self) -> tuple[Any, ...]:
        return Runners, tuple(Rerunner(runner.graph, runner.fetches) for runner in (self.first, self.second))


class _RealFeeder(Feeder):
    """Gives a float input and its quantized counterpart the same real numbers."""

    def shared(self, given: Mapping[str, Any], made_up: MadeUp) -> SharedFeeds:
        return with_same_numbers(super().shared(given, made_up), self.first, self.second, dict(self._inputs))


class Setup:
    """`feeds` is one set of them, which may be empty. With `makes_up`, the inputs that it lacks will be made up."""

    def __init__(
        self,
        first: Graph,
        second: Graph,
        feeds: FeedSource,
        wording: Wording,
        *,
        outputs: Sequence[str] | None,
        input_shapes: InputShapes | None,
        pairs: Mapping[str, str] | None,
        makes_up: bool = False,
    ) -> None:
        self.graphs = first, second
        self._wording = wording
        first = typed(first)
        second = typed(second)
        pairs = pairs or {}
        given = with_files_read(first, feeds)
        fed = [*given, *(input_shapes or ())] if makes_up else list(given)
        self.outputs = EndMatcher(first, second, pairs, wording.pairs).outputs(outputs, fed)
        ours, theirs = zip(*self.outputs.pairs, strict=True)
        self.first = opened(first, [*ours, *fed, *pairs, *(input_shapes or ())])
        self.second = opened(second, [*theirs, *fed, *pairs.values()])
        self.runners = Runners(Rerunner(self.first, ours), Rerunner(self.second, theirs))
        self.inputs = EndMatcher(self.first, self.second, pairs, wording.pairs).inputs(self.outputs.pairs, fed)
        self.feeder: Feeder = _RealFeeder(self.first, self.second, self.inputs, input_shapes or {}, wording.feeds)
        self.given = self.feeder.prepared(given, wording.tell)

    def shared(self, given: Mapping[str, Any]) -> SharedFeeds:
        return self.feeder.shared(given, MadeUp({}, self._wording.feeds))

    def feeds_of(self, samples: Samples, number: int) -> SharedFeeds:
        """The feeds of one sample. It must have the inputs of the one that this was made with."""
        with naming(samples.label(number)):
            feeds = with_files_read(self.first, samples[number])
            if feeds.keys() != self.given.keys():
                raise ArgumentError(
                    f"It feeds {listing(map(repr, feeds)) or 'nothing'}, but the first sample feeds "
                    f"{listing(map(repr, self.given))}. Give every sample the same inputs."
                )
            return self.shared(self.feeder.prepared({name: feeds[name] for name in self.given}, lambda _: None))

    def each(self, samples: Samples) -> Iterator[Sample]:
        for number in range(len(samples)):
            feeds = self.feeds_of(samples, number)
            yield Sample(number, samples.label(number), feeds.first, feeds.second)

    def flows(self, feeds: SharedFeeds, draws: Draws) -> tuple[Flow, Flow]:
        with feeds.made_up.explaining():
            own = Flow(self.first, self.runners.first.fetches, feeds.first, feeds.pinned, draws)
            return own, Flow(self.second, self.runners.second.fetches, feeds.second, (), draws)

    def fed_pairs(self, own: Flow, other: Flow) -> dict[tuple[str, str], tuple[Computed, Computed]]:
        """The tensors of each pair of inputs that both runs took."""
        taken = [(a, b) for a, b in self.inputs if a in own.inputs and b in other.inputs]
        return {(a, b): (own.inputs[a], other.inputs[b]) for a, b in taken}
