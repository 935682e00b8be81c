"""The refiner's way through a graph, and into the functions that it calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from workbench.analysis.evaluator import CACHE_LIMIT
from workbench.errors import counted
from workbench.graph import Array, node_name
from workbench.graph.arrays import format_array
from workbench.views.model.boxes import describe_fact, is_unknown
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.model.picture import Edge
from workbench.views.stories.base import MOST_ROWS, Mark, Moment, Story, Table, TableRow
from workbench.views.text import clipped

_MOST_STEPS_IN_CALLS = 50_000
_LARGEST_OUTLINE = 64

Cause = tuple[str, int, str]  # a sheet, a node, and the symbol that arose there, or nothing for an unknown rank


class ShapesStory(Story):
    """A step for each box, and one more wherever a rule has the constant evaluator work on a subgraph."""

    def __init__(self, atlas: Atlas) -> None:
        super().__init__(atlas)
        self.moments = [Moment(self.home.key, "Nothing is known yet", "The refiner visits each node after its inputs.")]
        self._steps: dict[str, dict[int, int]] = {}
        self._unknown: dict[str, set[int]] = {}
        self._causes = Counter[Cause]()
        self._origins: dict[str, Cause] = {}
        self._evaluations: list[TableRow] = []
        self._failures: list[TableRow] = []
        walks = [self._walk(atlas.top)]
        while walks:
            inner = next(walks[-1], None)
            walks.append(self._walk(inner)) if inner else walks.pop()
        self._finish()

    def _walk(self, sheet: Sheet) -> Iterator[Sheet]:
        """Adds a sheet's moments, and pauses at each function body that has to be walked first."""
        outline, symbols = sheet.outline, dict[int, frozenset[str]]()
        steps, unknown = self._steps.setdefault(sheet.key, {}), self._unknown.setdefault(sheet.key, set())
        unranked: dict[str, Cause] = {}
        for number, node in enumerate(outline.nodes):
            if outline.is_weight[number] and number not in sheet.contradictions:
                continue
            if sheet.graph.functions and number not in outline.aside and len(self.moments) < _MOST_STEPS_IN_CALLS:
                entered = sheet.shapes.inside(node.name)
                called = enumerate(sheet.functions(number))
                yield from (self.atlas.enter(sheet, number, place) for place, (_, f) in called if f.name in entered)
            read = [self._evaluate(sheet, number, tensor) for tensor in sheet.shapes.asked(node.name)]
            outputs = sheet.outputs(number)
            for tensor, fact in outputs.items():
                if fact.dims is None:
                    cause = next((unranked[t] for t in node.inputs if t in unranked), (sheet.key, number, ""))
                    self._causes[unranked.setdefault(tensor, cause)] += 1
                if id(fact) not in symbols:
                    symbols[id(fact)] = fact.shape_only().symbols
                for symbol in symbols[id(fact)]:
                    self._causes[self._origins.setdefault(symbol, (sheet.key, number, symbol))] += 1
                if (symbols[id(fact)] or fact.dims is None) and is_unknown(fact):
                    unknown.add(number)
            steps[number] = len(self.moments)
            taken = ", ".join(str(sheet.facts.get(tensor, "?")) for tensor in node.inputs[:4])
            given = ", ".join(map(describe_fact, list(outputs.values())[:4])) or "no output"
            text = f"{node.op}({taken}{', …' * (len(node.inputs) > 4)}) → {given}. {' '.join(read[:4])}".rstrip()
            if number in sheet.contradictions:
                text = sheet.contradictions[number]
                self._failures.append((len(self.moments), [node.name, sheet.shapes.problem(node.name) or "in a call"]))
            self.moments.append(Moment(sheet.key, node.name, text, (number,)))

    def _evaluate(self, sheet: Sheet, number: int, tensor: str) -> str:
        """Tells what a rule learnt of an input's value. If that took more than reading a constant, it is a moment."""
        outline, fact = sheet.outline, sheet.facts.get(tensor)
        source = outline.index.get(node_name(tensor))
        if fact is None or source is None:
            return ""
        value = fact.known if fact.known is not None or not fact.constant else self._value(sheet, tensor)
        partial = None if fact.partial is None else str(fact.partial.tolist())
        answer = format_array(value) if value is not None else partial or "not constant"
        if not outline.is_weight[source]:
            lit = _value_sources(sheet, source)
            text = f"The rule of {outline.nodes[number].op} needs the value of {tensor}. "
            text += f"From {counted(len(lit), 'node')}, outlined: {answer}."
            self._evaluations.append((len(self.moments), [tensor, answer, (str(len(lit)), len(lit))]))
            self.moments.append(Moment(sheet.key, "The refiner calls the constant evaluator", text, (number,), lit))
        return f"It read {clipped(tensor.rpartition('/')[2], 40)} = {answer}."

    @staticmethod
    def _value(sheet: Sheet, tensor: str) -> Array | None:
        return sheet.shapes.evaluator(CACHE_LIMIT).value(tensor)

    def _finish(self) -> None:
        causes: list[TableRow] = []
        for (key, number, symbol), count in self._causes.most_common(MOST_ROWS):
            name = self.atlas[key].outline.name(number)
            causes.append((self._steps[key][number], [name, symbol or "rank", (f"{count:,}", count)]))
        self.tables = [
            Table("Contradictions", ("Node", "Problem"), self._failures[:MOST_ROWS]),
            Table("Unknown sizes, by root cause", ("Arises at", "Unknown", "Tensors"), causes),
            Table("Calls of the constant evaluator", ("Tensor", "Value", "Nodes"), self._evaluations[:MOST_ROWS]),
        ]
        self.jumps = {
            "unknown": sorted({self._steps[key][number] for key, number, _ in self._causes}),
            "evaluation": [step for step, _ in self._evaluations],
            "contradiction": [step for step, _ in self._failures],
        }
        self.notable = self._failures[0][0] if self._failures else None
        self.headline = self.atlas.top.shapes.headline
        self.moments.append(Moment(self.home.key, "Done", f"{self.headline}."))

    def _span(self, sheet: Sheet, item: int) -> list[int]:
        steps = self._steps.get(sheet.key, {})
        return [steps[number] for number in sheet.outline.members(item) if number in steps]

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        if not (steps := self._span(sheet, item)):
            return super().marks(sheet, item)
        first, last, members = min(steps), max(steps), sheet.outline.members(item)
        unknown = len(self._unknown[sheet.key].intersection(members))
        marks = [Mark(0, "waiting"), Mark(first, "active")]
        if failed := [self._steps[sheet.key][number] for number in members if number in sheet.contradictions]:
            return [*marks, Mark(min(failed), "error", "contradiction")]
        return [*marks, Mark(last, "", f"{unknown:,} unknown" if unknown and sheet.outline.is_group(item) else "")]

    def edge_marks(self, sheet: Sheet, edge: Edge) -> list[Mark]:
        steps = self._steps.get(sheet.key, {})
        return [Mark(0, "waiting"), Mark(min(steps.get(link.source, 0) for link in edge.links), "")]


def _value_sources(sheet: Sheet, start: int) -> list[int]:
    """The nodes that decide a value: back to constants, and to nodes that only read a shape."""
    found, queue = {start: None}, [start]
    for number in queue:
        for source in () if sheet.op(number).reads_shapes else sheet.outline.sources[number]:
            if source >= 0 and source not in found and len(found) < _LARGEST_OUTLINE:
                found[source] = None
                queue.append(source)
    return list(found)
