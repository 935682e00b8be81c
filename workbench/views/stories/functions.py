"""The stages through which the function runtime takes each instantiation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from workbench.analysis.shapes import refine
from workbench.errors import WorkbenchError, counted, listing
from workbench.graph import Graph
from workbench.ops import Fact
from workbench.runtime.functions import FunctionRuntime
from workbench.runtime.instantiation import Instantiation
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.stories.base import Mark, Moment, Story, Table, TableRow

_MOST_INSTANTIATIONS = 40
_WHAT_HAPPENS = {
    "defined": "The body with its attributes put in, an _Arg for each argument and a _Retval for each result.",
    "pruned": "Without what reaches no result, control return or stateful node.",
    "optimized": "After the runtime's passes.",
    "placed": "On the device, with a send and a receive node wherever an edge crosses between memories.",
}

Arguments = Mapping[str, Fact]


def instantiate_calls(atlas: Atlas) -> dict[Instantiation, Arguments]:
    """Asks a runtime for each function at each call, as a run would, and keeps the first caller's argument shapes.

    Calls that the outputs need come first. A function that nothing calls is instantiated if it needs no attributes.
    """
    runtime, found = FunctionRuntime(atlas.top.graph), dict[Instantiation, Arguments]()
    queue = [atlas.top]
    for sheet in queue:
        numbers = [n for n in range(sheet.outline.root) if sheet.functions(n)]
        for number in [n for n in numbers if n not in sheet.outline.aside] or numbers:
            for position, (_, function) in enumerate(sheet.functions(number)):
                declared = sheet.graph.functions[function.name].signature.attrs
                attrs = {name: value for name, value in function.attrs.items() if name in declared}
                item = runtime.instantiation(runtime.instantiate(function.name, attrs))
                if item not in found and len(found) < _MOST_INSTANTIATIONS:
                    queue.append(body := atlas.enter(sheet, number, position))
                    found[item] = {f"{a}:0": body.facts[f"{a}:0"].shape_only() for a in item.argument_kinds}
    uncalled = [] if found else [name for name, f in runtime.graph.functions.items() if not f.signature.attrs]
    return found or {runtime.instantiation(runtime.instantiate(name)): {} for name in uncalled[:_MOST_INSTANTIATIONS]}


class FunctionsStory(Story):
    """Each stage is a step, on a sheet of its own. Its marks show what is new in it, and what the next one drops."""

    def __init__(self, atlas: Atlas, instantiations: Mapping[Instantiation, Arguments]) -> None:
        super().__init__(atlas)
        self._neighbours: dict[str, tuple[Graph, Graph]] = {}
        self.moments, starts = [], []
        cache: list[TableRow] = []
        arguments: list[TableRow] = []
        for item, shapes in instantiations.items():
            starts.append(step := len(self.moments))
            self._add_stages(item, shapes)
            cache.append(
                (step, [str(item.function)[1:], (str(item.references), item.references), (str(item.hits), item.hits)])
            )
            arguments += [(step, [name, item.function.name, kind]) for name, kind in item.argument_kinds.items()]
        if not self.moments:
            self.moments, self.problem = [Moment(self.home.key, "")], "This graph calls no function."
            return
        self.home = atlas[self.moments[0].sheet]
        self.jumps = {"function": starts if len(starts) > 1 else []}
        self.tables = [
            Table("The runtime's cache", ("Instantiation", "Handles", "Hits"), cache),
            Table("Arguments", ("Argument", "Function", "Kind"), arguments),
        ]
        self.notable = self.last if len(starts) == 1 else 0
        self.headline = counted(len(starts), "instantiation") if len(starts) > 1 else self.moments[0].status

    @property
    def opening(self) -> int:
        return 0

    def _add_stages(self, item: Instantiation, shapes: Arguments) -> None:
        kinds = listing(f"{count} {kind}" for kind, count in Counter(item.argument_kinds.values()).items())
        status = f"arguments: {kinds or 'none'} · {counted(item.hits, 'cache hit')}"
        try:
            stages = item.stages
        except WorkbenchError as error:
            self.moments.append(Moment(self.atlas.top.key, item.function.name, str(error), status=status))
            return
        graphs = list(stages.values())
        for position, (stage, graph) in enumerate(stages.items()):
            key, title = f"stage{len(self.moments)}", f"{item.function.name}, {stage}"
            before, after = graphs[max(position - 1, 0)], graphs[min(position + 1, len(graphs) - 1)]
            self._neighbours[key] = before, after
            self.atlas.add(Sheet(key, title, refine(graph, {t: f for t, f in shapes.items() if graph.find_tensor(t)})))
            sizes = f"{len(before.nodes):,} → " * bool(position) + counted(len(graph.nodes), "node")
            self.moments.append(Moment(key, title, f"{_WHAT_HAPPENS[stage]} {sizes}.", status=status))

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        if sheet.key not in self._neighbours:
            return []
        before, after = self._neighbours[sheet.key]
        nodes = [sheet.node(number) for number in sheet.outline.members(item)]
        nodes = nodes if sheet.outline.is_group(item) else nodes[:1]
        new = sum(node.name not in before.nodes or before.nodes[node.name].op != node.op for node in nodes)
        going = sum(node.name not in after.nodes for node in nodes)
        if len(nodes) == 1:
            return [Mark(0, "added", "new")] if new else [Mark(0, "leaving", "goes next")] if going else []
        note = ", ".join([f"{new:,} new"] * bool(new) + [f"{going:,} go next"] * bool(going))
        return [Mark(0, "changed" if new else "", note)]
