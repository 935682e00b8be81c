"""What a comparison found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from itertools import dropwhile
from typing import Any, Literal, NamedTuple, TypeAlias

from workbench.analysis.shapes.inference import InputShapes
from workbench.comparison.measuring import arranged
from workbench.comparison.reproduction import Reproduction
from workbench.comparison.reruns import PairValues
from workbench.display import Displayable
from workbench.errors import ArgumentError, UnknownNameError, counted, did_you_mean, listing
from workbench.graph import Graph
from workbench.ops import Value
from workbench.table import Table

_PLAINLY_OFF = 10  # times the tolerance, which rounding seldom reaches
_FEWEST_LASTING = 3

CauseKind: TypeAlias = Literal[
    "weight", "attribute", "op", "input", "random", "state", "rounding", "quantization", "runtime"
]


class TensorPair(NamedTuple):
    """A tensor of the first graph, its counterpart in the second, and the error between them.

    `depth` counts the nodes on the longest way to it from an input of the first graph. `layout` is the order of the
    second's axes in which it was compared, or None if that is their own.

    Over several samples, `error` is that of the `worst_sample`. The rest is for real numbers, and over all samples:
    `sqnr` is 10 log10(sum a² / sum (a - b)²), in decibels, and `same_top_class` is the share of the rows along the
    last axis whose largest element has the same place in both.
    """

    first: str
    second: str
    first_op: str
    second_op: str
    first_type: str
    second_type: str
    depth: int
    error: float
    layout: tuple[int, ...] | None = None
    worst_sample: int = 0
    sqnr: float | None = None
    cosine: float | None = None
    same_top_class: float | None = None


class Cause(NamedTuple):
    """Why two results differ although their inputs agree: a kind, and what each graph has there.

    `subject` is the name of the attribute, if it is one that both have.
    """

    kind: CauseKind
    first: str = ""
    second: str = ""
    subject: str = ""

    def __str__(self) -> str:
        sides = f"{self.first} in the first, {self.second} in the second"
        match self.kind:
            case "weight" if self.first == self.second:
                return f"the weight {self.first} differs"
            case "weight":
                return f"a weight differs: {sides}"
            case "attribute" if self.subject:
                return f"the attribute {self.subject} differs: {sides}"
            case "attribute":
                return f"an attribute differs: {sides}"
            case "op":
                return f"the op differs: {sides}"
            case "input":
                return f"it takes other tensors: {sides}"
            case "random":
                return f"{self.first} draws random numbers, which the two cannot share"
            case "state":
                return f"{self.first} gives something else, because of a table, other state or a later iteration"
            case "quantization":
                return "of the quantized layers, this one adds most to the noise"
            case "runtime":
                return f"on the same inputs, {self.second} gives another result for {self.first}"
        return "no op, attribute or weight differs there, so it comes from rounding"


@dataclass(frozen=True, eq=False)
class Difference:
    """The first `pair` that differs although its inputs agree, and its `cause`.

    `values` has the two tensors, the second in the layout of the first. `first_nodes` and `second_nodes` name the
    tensors that each graph computes on the way there from those that agree.
    """

    pair: TensorPair
    cause: Cause
    first_nodes: tuple[str, ...]
    second_nodes: tuple[str, ...]
    values: tuple[Value, Value] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Comparison(Displayable):
    """The verdict on two graphs, which is true if their `outputs` agree, and none is `lost` or `unseen`.

    `first_difference` names the tensor of the first graph at which they part, or is None. `detail` says why, and
    `difference` has that as data. `pairs` has every tensor that has a counterpart, in running order, and `errors` has
    their errors by name. `left_out` names the outputs with no counterpart, and `lost` those of them that are the
    first graph's. `unseen` says why an output held nothing to compare. `made_up` names the feeds that were made up,
    and `note` says more of them. `graphs` has the two graphs, and `feeds` what each was fed: of several
    `samples`, the worst. `side` names the runtime or the recording, if one stood in place of the second graph.
    """

    first_difference: str | None
    errors: Mapping[str, float]
    detail: str = ""
    note: str = ""
    difference: Difference | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    outputs: tuple[TensorPair, ...] = ()
    pairs: tuple[TensorPair, ...] = ()
    left_out: tuple[str, ...] = ()
    tolerance: float = 0.0
    _: KW_ONLY
    lost: tuple[str, ...] = ()
    unseen: Mapping[str, str] = field(default_factory=dict)
    made_up: tuple[str, ...] = ()
    samples: int = 1
    side: str = ""
    input_shapes: InputShapes = field(default_factory=dict, compare=False)
    """As it was given."""
    graphs: tuple[Graph, Graph] = field(compare=False)
    feeds: tuple[Mapping[str, Any], Mapping[str, Any]] = field(compare=False)
    _reruns: PairValues = field(compare=False)
    _reproduction: Reproduction | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.first_difference is None and not self.lost and not self.unseen and bool(self.outputs)

    @property
    def headline(self) -> str:
        """The verdict, as a clause."""
        feeds = ", on made-up feeds" if self.made_up else ""
        if self.samples > 1:
            feeds = f", on {self.samples:,} samples"
        if self.difference is not None and self.difference.cause.kind == "quantization":
            place = f"the noise grows most at {self.first_difference}"
            return f"the graphs differ by quantization{feeds}: {self._noise}; {place}"
        both = f"the graph and {self.side}" if self.side else "the graphs"
        if self.side and self.difference is not None and self.difference.cause.kind == "rounding":
            return f"{both} differ by rounding alone{feeds}: {self._noise}, but {self.detail}"
        if self.first_difference is not None:
            return f"{both} first part at {self.first_difference}: {self.detail}{feeds}"
        if self.lost:
            rest = f"; the rest agree{feeds}" if not self.unseen else ""
            return f"the second graph has no counterpart of the output {listing(map(repr, self.lost), 3)}{rest}"
        if self.unseen:
            blank = listing((f"{name!r} is {reason}" for name, reason in self.unseen.items()), 3)
            return f"{'the made-up' if self.made_up else 'these'} feeds show nothing to compare: {blank}"
        if not self.outputs:
            return f"no output holds anything to compare: {listing(self.left_out, 3)}"
        verdict = f"{both} agree on {counted(len(self.outputs), 'output')}{feeds}"
        if not self.side and (hidden := self._hidden_difference):
            verdict += f", although most tensors differ from {hidden.first} on. Try other feeds, or compare at that one"
        return f"{verdict}; not compared: {listing(self.left_out, 3)}" if self.left_out else verdict

    @property
    def _noise(self) -> str:
        """How far off the worst output is."""
        real = [(pair.sqnr, pair) for pair in self.outputs if pair.sqnr is not None and pair.error > self.tolerance]
        if not real:
            return f"{max(self.outputs, key=lambda pair: pair.error).first} is not the same"
        sqnr, pair = min(real, key=lambda each: each[0])
        text = f"{pair.first} has {sqnr:.1f} dB of signal to noise and a cosine of {pair.cosine:.4f}"
        has_classes = pair.same_top_class is not None and pair.first_type.count(",") < 2
        return f"{text}, with the same top class in {pair.same_top_class:.1%}" if has_classes else text

    @property
    def _hidden_difference(self) -> TensorPair | None:
        """Where a difference begins that lasts, and that a saturated output may yet hide."""
        lasting = list(dropwhile(lambda pair: pair.error <= _PLAINLY_OFF * self.tolerance, self.pairs))
        differing = sum(pair.error > self.tolerance for pair in lasting)
        return lasting[0] if differing > max(_FEWEST_LASTING, 0.75 * len(lasting)) else None

    def values(self, pair: TensorPair | str) -> tuple[Value, Value]:
        """The two tensors of a pair, the second in the layout of the first. Both graphs run again for this.

        A pair may be given by its name in the first graph.
        """
        if not isinstance(pair, TensorPair):
            pair = self._pair_named(pair)
        if (pair.first, pair.second) not in self._reruns:
            raise UnknownNameError(f"This comparison does not pair {pair.first!r} with {pair.second!r}. See its pairs.")
        a, b = self._reruns.values((pair.first, pair.second))
        return a, arranged(b, pair.layout, a)

    def _pair_named(self, name: str) -> TensorPair:
        named = {pair.first: pair for pair in (*self.pairs, *self.outputs)}
        if self.difference:
            named[self.difference.pair.first] = self.difference.pair
        found = named.get(name) or named.get(f"{name}:0")
        if found is None:
            raise UnknownNameError(f"No pair has the tensor {name!r}{did_you_mean(str(name), named)}. See table().")
        return found

    def reproduction(self) -> Reproduction:
        """The smallest model and feeds on which a runtime still gives a wrong result, ready to `save`."""
        if self._reproduction is not None:
            return self._reproduction
        if self.difference is None or not self.side or self.difference.cause.kind != "runtime":
            raise ArgumentError(
                f"There is no fault of a runtime to reproduce: {self.headline}. "
                "A reproduction comes from compare(graph, run_by(runtime, graph)), where the cause is the runtime."
            )
        raise ArgumentError(
            f"No part of the model could be run alone in {self.side} with this fault. "
            f"Report the whole model with the comparison's feeds, and name {self.first_difference}."
        )

    def table(self) -> Table:
        """A row for each pair of tensors, in running order."""
        columns = ["name", "op", "type", "second_name", "second_op", "second_type", "depth", "error", "agrees"]
        columns += ["sqnr", "cosine"]
        return Table(columns, map(self._row, self.pairs))

    def _row(self, pair: TensorPair) -> tuple[object, ...]:
        first = pair.first, pair.first_op, pair.first_type
        second = pair.second, pair.second_op, pair.second_type
        return *first, *second, pair.depth, pair.error, pair.error <= self.tolerance, pair.sqnr, pair.cosine

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"
