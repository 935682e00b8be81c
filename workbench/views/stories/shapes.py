"""The refiner's way through a graph, and into the functions that it calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from workbench.analysis.constants.evaluator import CACHE_LIMIT
from workbench.errors import counted
from workbench.graph import node_name
from workbench.graph.arrays import format_array
from workbench.ops import Fact
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.formulas import describe_fact, is_unknown, joined, type_text
from workbench.views.model.picture import Edge
from workbench.views.stories.base import (
    CONDITIONAL_FAULT,
    MOST_ROWS,
    Mark,
    Quantity,
    StepTable,
    Story,
    StoryStep,
    TableRow,
)
from workbench.views.text import clipped

_MOST_STEPS_IN_CALLS = 50_000
_MOST_LIT = 64
_MOST_LISTED = 4  # of a node's inputs, of its outputs, and of the values that its rule read


class _Cause(NamedTuple):
    """The node at which a symbol arose. With no symbol, it is where a rank became unknown."""

    diagram: str
    node: int
    symbol: str = ""


class ShapesStory(Story):
    """A step for each box, and one more wherever a rule has the constant evaluator work on a subgraph."""

    def __init__(self, diagrams: Diagrams) -> None:
        super().__init__(diagrams)
        opening = "The refiner visits each node after its inputs."
        self.steps = [StoryStep(self.home.key, "Nothing is known yet", opening)]
        self._visits: dict[str, dict[int, int]] = {}  # the step of each node, by diagram
        self._unknown: dict[str, set[int]] = {}  # the nodes whose shapes the inputs leave open, by diagram
        self._causes = Counter[_Cause]()  # with the number of tensors that each one reaches
        self._symbol_causes: dict[str, _Cause] = {}
        self._rank_causes: dict[tuple[str, str], _Cause] = {}  # by diagram and tensor
        self._symbols: dict[Fact, frozenset[str]] = {}  # many tensors share one fact
        self._evaluations: dict[int, Sequence[str | Quantity]] = {}  # the cells of a row, by step
        self._failures: dict[int, Sequence[str | Quantity]] = {}
        self._conditional_faults: dict[int, Sequence[str | Quantity]] = {}
        walks = [self._walk(diagrams.top)]  # a stack, since calls may nest deeper than Python can recurse
        while walks:
            body = next(walks[-1], None)
            if body is None:
                walks.pop()
            else:
                walks.append(self._walk(body))
        self._finish()

    def _walk(self, diagram: Diagram) -> Iterator[Diagram]:
        """Adds a diagram's steps, and pauses at each function body that has to be walked first."""
        outline = diagram.outline
        self._visits[diagram.key] = {}
        self._unknown[diagram.key] = set()
        for number in range(outline.root):
            if outline.is_weight[number] and not diagram.shapes.problem(outline.name(number)):
                continue
            if number not in outline.aside and len(self.steps) < _MOST_STEPS_IN_CALLS:
                for position, callee in enumerate(diagram.callees(number)):
                    if callee.function.name in diagram.shapes.inside(outline.name(number)):
                        yield self.diagrams.enter(diagram, number, position)
            self._visit(diagram, number)

    def _visit(self, diagram: Diagram, number: int) -> None:
        node = diagram.node(number)
        readings = [self._read(diagram, number, tensor) for tensor in diagram.shapes.asked(node.name)]
        outputs = diagram.outputs(number)
        for tensor, fact in outputs.items():
            self._count_causes(diagram, number, tensor, fact)
        step = len(self.steps)
        self._visits[diagram.key][number] = step
        if number in diagram.contradictions:
            text = diagram.contradictions[number]
            self._failures[step] = [node.name, diagram.shapes.problem(node.name) or "in a call"]
        elif number in diagram.conditional_faults:
            text = diagram.conditional_faults[number]
            self._conditional_faults[step] = [node.name, diagram.shapes.problem(node.name) or "in a call"]
        else:
            rule = _rule_text(diagram, number, list(outputs.values()))
            text = joined([rule, *filter(None, readings[:_MOST_LISTED])], " ")
        self.steps.append(StoryStep(diagram.key, node.name, text, (number,)))

    def _count_causes(self, diagram: Diagram, number: int, tensor: str, fact: Fact) -> None:
        """Counts a tensor towards the first node that had each of its symbols, or an unknown rank."""
        key = diagram.key
        if fact.dims is None:
            inherited = (self._rank_causes.get((key, source)) for source in diagram.node(number).inputs)
            cause = next(filter(None, inherited), _Cause(key, number))
            self._rank_causes[key, tensor] = cause
            self._causes[cause] += 1
        if fact not in self._symbols:
            self._symbols[fact] = fact.shape_only().symbols
        for symbol in self._symbols[fact]:
            cause = self._symbol_causes.setdefault(symbol, _Cause(key, number, symbol))
            self._causes[cause] += 1
        if is_unknown(fact):
            self._unknown[key].add(number)

    def _read(self, diagram: Diagram, number: int, tensor: str) -> str:
        """Tells what a rule learnt of an input's value. If that took more than reading a constant, it is a step."""
        outline = diagram.outline
        source = outline.index.get(node_name(tensor))
        if source is None or tensor not in diagram.facts:
            return ""
        answer, label = _value_text(diagram, tensor), diagram.graph.label(tensor)
        if not outline.is_weight[source]:
            lit = _value_sources(diagram, source)
            need = f"The rule of {outline.nodes[number].op} needs the value of {label}."
            text = joined([f"{need} From {counted(len(lit), 'node')}, outlined: ", answer, "."])
            self._evaluations[len(self.steps)] = [label, answer, Quantity.of_count(len(lit))]
            self.steps.append(StoryStep(diagram.key, "The refiner calls the constant evaluator", text, (number,), lit))
        return joined([f"It read {clipped(label.rpartition('/')[2], 40)} = ", answer, "."])

    def _finish(self) -> None:
        causes = []
        for cause, count in self._causes.most_common(MOST_ROWS):
            name = self.diagrams[cause.diagram].outline.name(cause.node)
            causes.append(TableRow(self._step_of(cause), [name, cause.symbol or "rank", Quantity.of_count(count)]))
        self.tables = [
            StepTable("Contradictions", ("Node", "Problem"), _rows(self._failures)),
            StepTable("Faults in branches that may not be taken", ("Node", "Problem"), _rows(self._conditional_faults)),
            StepTable("Unknown sizes, by root cause", ("Arises at", "Unknown", "Tensors"), causes),
            StepTable("Calls of the constant evaluator", ("Tensor", "Value", "Nodes"), _rows(self._evaluations)),
        ]
        self.jumps = {
            "unknown": sorted(set(map(self._step_of, self._causes))),
            "evaluation": list(self._evaluations),
            "contradiction": list(self._failures),
        }
        self.notable = min(self._failures, default=None)
        self.headline = self.diagrams.top.shapes.headline
        self.steps.append(StoryStep(self.home.key, "Done", f"{self.headline}."))

    def _step_of(self, cause: _Cause) -> int:
        return self._visits[cause.diagram][cause.node]

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        visits = self._visits.get(diagram.key, {})
        members = diagram.outline.members(item)
        steps = [visits[number] for number in members if number in visits]
        if not steps:
            return super().marks(diagram, item)
        marks = [Mark(0, "waiting"), Mark(min(steps), "active")]
        if failures := [visits[number] for number in members if number in diagram.contradictions]:
            return [*marks, Mark(min(failures), "error", "contradiction")]
        if faults := [visits[number] for number in members if number in diagram.conditional_faults]:
            return [*marks, Mark(min(faults), "warning", CONDITIONAL_FAULT)]
        unknown = len(self._unknown[diagram.key].intersection(members))
        note = f"{unknown:,} unknown" if unknown and diagram.outline.is_group(item) else ""
        return [*marks, Mark(max(steps), note=note)]

    def edge_marks(self, diagram: Diagram, edge: Edge) -> list[Mark]:
        visits = self._visits.get(diagram.key, {})
        return [Mark(0, "waiting"), Mark(min(visits.get(link.source, 0) for link in edge.links))]


def _rows(cells: dict[int, Sequence[str | Quantity]]) -> list[TableRow]:
    return [TableRow(step, row) for step, row in islice(cells.items(), MOST_ROWS)]


def _rule_text(diagram: Diagram, number: int, outputs: list[Fact]) -> str:
    """`MatMul(float32[n, 4], float32[4, 2]) → float32[n, 2].`"""
    node = diagram.node(number)
    facts = [diagram.facts.get(tensor) for tensor in node.inputs[:_MOST_LISTED]]
    taken = [type_text(fact) if fact else "?" for fact in facts]
    if len(node.inputs) > _MOST_LISTED:
        taken.append("…")
    given = [describe_fact(fact) for fact in outputs[:_MOST_LISTED]] or ["no output"]
    return joined([f"{node.op}(", joined(taken, ", "), ") → ", joined(given, ", "), "."])


def _value_text(diagram: Diagram, tensor: str) -> str:
    """As much of a tensor's value as the refiner knows."""
    fact = diagram.facts[tensor]
    value = fact.known
    if value is None and fact.constant:
        value = diagram.shapes.evaluator(CACHE_LIMIT).value(tensor)
    if value is not None:
        return format_array(value)
    return "not constant" if fact.partial is None else _elements_text(fact.partial.tolist())


def _elements_text(elements: Any) -> str:
    """A size, or nested lists of sizes."""
    if isinstance(elements, list):
        return joined(["[", joined(map(_elements_text, elements), ", "), "]"])
    return joined([elements])


def _value_sources(diagram: Diagram, start: int) -> list[int]:
    """The nodes that decide a value: back to constants, and to nodes that only read a shape."""
    outline = diagram.outline

    def deciding_sources(name: str) -> list[str]:
        number = outline.index[name]
        return [] if diagram.op(number).reads_shapes else outline.nodes[number].data_sources()

    nearest = islice(outline.topology.upstream([outline.name(start)], deciding_sources), _MOST_LIT)
    return [outline.index[name] for name in nearest]
