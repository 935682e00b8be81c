"""The stages through which the function runtime takes each instantiation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

from workbench.analysis.shapes.inference import refine
from workbench.errors import WorkbenchError, counted, listing
from workbench.graph import Graph
from workbench.ops import Fact, Role, dialect_of
from workbench.runtime.functions import FunctionRuntime
from workbench.runtime.instantiation import Instantiation
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.stories.base import Mark, Quantity, StepTable, Story, StoryStep, TableRow

_MOST_INSTANTIATIONS = 40
_WHAT_HAPPENS = {
    "defined": "The body with its attributes put in, an {argument} for each argument and a {result} for each result.",
    "pruned": "Without what reaches no result, control return or stateful node.",
    "optimized": "After the runtime's passes.",
    "placed": "On the device, with a send and a receive node wherever an edge crosses between memories.",
}

Arguments: TypeAlias = Mapping[str, Fact]
"""The shapes of a function's arguments, by tensor."""


def instantiate_calls(diagrams: Diagrams) -> dict[Instantiation, Arguments]:
    """Asks a runtime for each function at each call, as a run would, and keeps the first caller's argument shapes.

    Calls that the outputs need come first. A function that nothing calls is instantiated if it needs no attributes.
    """
    runtime = FunctionRuntime(diagrams.top.graph)
    found: dict[Instantiation, Arguments] = {}
    queue = [diagrams.top]
    for diagram in queue:
        for number in _calls(diagram):
            for position, (_, function) in enumerate(diagram.callees(number)):
                if diagram.is_never_taken(number, function):
                    continue
                declared = diagram.graph.functions[function.name].signature.attrs
                attrs = {name: value for name, value in function.attrs.items() if name in declared}
                instantiation = runtime.instantiation(runtime.instantiate(function.name, attrs))
                if instantiation in found or len(found) == _MOST_INSTANTIATIONS:
                    continue
                body = diagrams.enter(diagram, number, position)
                queue.append(body)
                arguments = [f"{name}:0" for name in instantiation.argument_kinds]
                found[instantiation] = {tensor: body.facts[tensor].shape_only() for tensor in arguments}
    if found:
        return found
    plain = [name for name, function in runtime.graph.functions.items() if not function.signature.attrs]
    return {runtime.instantiation(runtime.instantiate(name)): {} for name in plain[:_MOST_INSTANTIATIONS]}


def _calls(diagram: Diagram) -> list[int]:
    """The nodes that call a function: those that the outputs need, or else all."""
    calls = [number for number in range(diagram.outline.root) if diagram.callees(number)]
    return [number for number in calls if number not in diagram.outline.aside] or calls


class FunctionsStory(Story):
    """Each stage is a step, in a diagram of its own. Its marks show what is new in it, and what the next one drops."""

    def __init__(self, diagrams: Diagrams, instantiations: Mapping[Instantiation, Arguments]) -> None:
        super().__init__(diagrams)
        self._neighbours: dict[str, tuple[Graph, Graph]] = {}  # the stages before and after, by diagram
        self.steps = []
        starts, cache, arguments = [], [], []
        for instantiation, shapes in instantiations.items():
            start = len(self.steps)
            starts.append(start)
            self._add_stages(instantiation, shapes)
            function = instantiation.function
            counts = [Quantity.of_count(instantiation.references), Quantity.of_count(instantiation.hits)]
            cache.append(TableRow(start, [diagrams.top.function_title(function.label), *counts]))
            for name, kind in instantiation.argument_kinds.items():
                arguments.append(TableRow(start, [name, diagrams.top.function_title(function.name), kind]))
        if not self.steps:
            self.steps = [StoryStep(self.home.key, "")]
            self.problem = "This graph calls no function."
            return
        self.home = diagrams[self.steps[0].diagram]
        self.jumps = {"function": starts if len(starts) > 1 else []}
        self.tables = [
            StepTable("The runtime's cache", ("Instantiation", "Handles", "Hits"), cache),
            StepTable("Arguments", ("Argument", "Function", "Kind"), arguments),
        ]
        self.notable = self.last if len(starts) == 1 else 0
        self.headline = counted(len(starts), "instantiation") if len(starts) > 1 else self.steps[0].status

    @property
    def opening(self) -> int:
        return 0

    def _add_stages(self, instantiation: Instantiation, shapes: Arguments) -> None:
        name = self.diagrams.top.function_title(instantiation.function.name)
        kinds = listing(f"{count} {kind}" for kind, count in Counter(instantiation.argument_kinds.values()).items())
        status = f"arguments: {kinds or 'none'} · {counted(instantiation.hits, 'cache hit')}"
        try:
            stages = instantiation.stages
        except WorkbenchError as error:
            self.steps.append(StoryStep(self.diagrams.top.key, name, str(error), status=status))
            return
        graphs = list(stages.values())
        for position, (stage, graph) in enumerate(stages.items()):
            given = {tensor: fact for tensor, fact in shapes.items() if graph.find_tensor(tensor)}
            diagram = self.diagrams.add(Diagram(f"stage{len(self.steps)}", f"{name}, {stage}", refine(graph, given)))
            before = graphs[max(position - 1, 0)]
            after = graphs[min(position + 1, len(graphs) - 1)]
            self._neighbours[diagram.key] = before, after
            sizes = counted(len(graph.nodes), "node")
            if position:
                sizes = f"{len(before.nodes):,} → {sizes}"
            word_for = dialect_of(graph.context).word_for
            happens = _WHAT_HAPPENS[stage].format(argument=word_for(Role.ARGUMENT), result=word_for(Role.RETURN))
            self.steps.append(StoryStep(diagram.key, diagram.title, f"{happens} {sizes}.", status=status))

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        if diagram.key not in self._neighbours:
            return []
        before, after = self._neighbours[diagram.key]
        members = diagram.outline.members(item) if diagram.outline.is_group(item) else [item]
        nodes = [diagram.node(number) for number in members]
        new = sum(node.name not in before.nodes or before.nodes[node.name].op != node.op for node in nodes)
        going = sum(node.name not in after.nodes for node in nodes)
        if len(nodes) == 1:
            if new:
                return [Mark(0, "added", "new")]
            return [Mark(0, "leaving", "goes next")] if going else []
        notes = []
        if new:
            notes.append(f"{new:,} new")
        if going:
            notes.append(f"{going:,} go next")
        return [Mark(0, "changed" if new else "plain", ", ".join(notes))]
