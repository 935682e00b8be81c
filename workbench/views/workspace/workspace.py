"""What an explorer or a picture is about: a graph, the user's edits, and the stories that can be told of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from workbench.analysis import Constant, Shapes, infer_shapes
from workbench.analysis.shapes import InputShapes, given_dims
from workbench.construct.extract import Names, as_list
from workbench.errors import ArgumentError, WorkbenchError
from workbench.graph import Dim, Graph, Size
from workbench.graph.bulk import bulk_work
from workbench.passes import Rewrite
from workbench.runtime.instantiation import Instantiation
from workbench.runtime.samples import MadeUp
from workbench.runtime.trace import Trace
from workbench.views.model.diagrams import Atlas
from workbench.views.stories.base import Story
from workbench.views.stories.constant import ConstantStory
from workbench.views.stories.execution import ExecutionStory
from workbench.views.stories.folding import FoldingStory
from workbench.views.stories.functions import FunctionsStory, instantiate_calls
from workbench.views.stories.shapes import ShapesStory
from workbench.views.workspace.edits import Edits
from workbench.views.workspace.running import Feeds, Progress, given_feeds, missing_feeds, trace_run

MODES = ("graph", "shapes", "folding", "execution", "functions")
_MODE_OF = {Shapes: "shapes", Rewrite: "folding", Trace: "execution", Instantiation: "functions"}


def _quiet(_: str) -> None:
    pass


@dataclass(eq=False)
class Workspace:
    """An edit makes a new workspace. `given` is the user's own result, shown in place of one worked out here."""

    source: Graph
    edits: Edits = field(default_factory=Edits)
    feeds: Mapping[str, Any] = field(default_factory=dict)
    executor: str = "compiled"
    given: object = None
    progress: Progress = _quiet
    _stories: dict[str, Story] = field(default_factory=dict, init=False)

    @staticmethod
    def of(
        thing: object, input_shapes: InputShapes | None = None, feeds: Feeds = None, outputs: Names | None = None
    ) -> Workspace:
        if isinstance(thing, Shapes | Constant | Trace):
            graph = thing.graph
        elif isinstance(thing, Rewrite | Instantiation):
            graph = thing.original if isinstance(thing, Rewrite) else thing.stages["defined"]
        elif isinstance(thing, Graph):
            graph = thing
        else:
            hint = (
                " Open a file with wb.load first." if isinstance(thing, str | bytes) or hasattr(thing, "suffix") else ""
            )
            kinds = "a graph, its shapes, a constant, a rewrite, a trace or an instantiation"
            raise ArgumentError(f"Only {kinds} can be shown, not a {type(thing).__name__}.{hint}")
        if isinstance(thing, Shapes) and input_shapes is None:
            input_shapes = thing.input_shapes
        edits = Edits(outputs=tuple(as_list(outputs or ())), input_shapes=_as_written(graph, input_shapes))
        if isinstance(thing, Rewrite):
            edits = replace(
                edits, passes="fold" if {step.rule for step in thing.steps} <= {"fold", "prune"} else "optimize"
            )
        return Workspace(graph, edits, given_feeds(graph, feeds), given=thing)

    @property
    def mode(self) -> str:
        """The mode that shows what the user gave."""
        return _MODE_OF.get(type(self.given), "graph")

    @cached_property
    def graph(self) -> Graph:
        """The graph that is shown: the source, cut where the user asked."""
        return self.edits.cut(self.source)

    @cached_property
    def input_shapes(self) -> InputShapes:
        shapes: InputShapes = self.edits.options(self.graph)["input_shapes"]
        return shapes

    @cached_property
    def atlas(self) -> Atlas:
        given = self.given
        if (
            isinstance(given, Shapes)
            and given.graph is self.graph
            and self.input_shapes == _as_written(given.graph, given.input_shapes)
        ):
            return Atlas(given)
        return Atlas(infer_shapes(self.graph, self.input_shapes))

    @cached_property
    def rewrite(self) -> Rewrite:
        if isinstance(self.given, Rewrite) and self.graph is self.source:
            return self.given
        self.progress("Rewriting the graph")
        return self.edits.rewrite(self.source, self.graph)

    def edited(self, edits: Edits) -> Workspace:
        """The workspace after an edit. It raises, and so changes nothing, if the edit does not fit the graph."""
        workspace = replace(self, edits=edits, given=None)
        workspace.atlas  # noqa: B018
        if edits.input_values != self.edits.input_values:
            workspace.rewrite  # noqa: B018
        return workspace

    @property
    def result(self) -> Graph:
        """The graph with every edit made."""
        return self.rewrite.graph if self.edits.rewrites else self.graph

    @property
    def code(self) -> str:
        """The Python that saves `result`. How a rewrite that was given came about is not known here."""
        if isinstance(self.given, Rewrite) and self.graph is self.source:
            graph = "wb.freeze(rewrite.graph)" if self.given.graph.context.variables else "rewrite.graph"
            return f"wb.save({graph}, 'edited.pb')"
        return self.edits.code(self.source, self.graph)

    def all_feeds(self) -> tuple[dict[str, Any], MadeUp]:
        """The user's feeds and fixed values with generated feeds for the rest, and which of them were generated."""
        kept = {n: v for n, v in self.feeds.items() if self.graph.find_tensor(n) or not self.source.find_tensor(n)}
        fixed = self.edits.options(self.graph)["input_values"]
        given = {self.graph.tensor(name): value for name, value in (*kept.items(), *fixed.items())}
        made_up = missing_feeds(self.atlas.top.shapes, given, self.input_shapes, self.edits.fetches(self.source))
        return {**made_up.feeds, **given}, made_up

    def story(self, mode: str) -> Story:
        """A story that cannot be told has no steps, and says why in `problem`."""
        if mode not in self._stories:
            try:
                story = self._tell(mode)
            except WorkbenchError as error:
                story = Story(self.atlas)
                story.problem = str(error)
            self._stories[mode] = story
        return self._stories[mode]

    def _tell(self, mode: str) -> Story:
        atlas, given = self.atlas, self.given
        if mode == "execution":
            trace = given if isinstance(given, Trace) else self._run()  # with the collector on, for true memory figures
        with bulk_work():
            if mode == "execution":
                return ExecutionStory(atlas, trace)
            if mode == "shapes":
                return ShapesStory(atlas)
            if mode == "folding":
                return FoldingStory(atlas, self.rewrite, self.input_shapes)
            if mode == "functions":
                return FunctionsStory(
                    atlas, {given: {}} if isinstance(given, Instantiation) else instantiate_calls(atlas)
                )
            return (
                ConstantStory(atlas, given)
                if isinstance(given, Constant) and self.graph is self.source
                else Story(atlas)
            )

    def _run(self) -> Trace:
        self.progress("Running the graph")
        feeds, made_up = self.all_feeds()
        with made_up.explaining():
            trace = trace_run(self.graph, self.edits.fetches(self.source), feeds, self.executor, self.progress)
        if trace.error is not None:
            made_up.explain(trace.error)
        return trace


def _as_written(graph: Graph, input_shapes: InputShapes | None) -> InputShapes:
    """Input shapes, checked, and spelt as a user would write them."""

    def size(given: Size) -> int | str | Dim | None:
        text = str(given)
        return given if isinstance(given, int) else None if text == "?" else text if text.isidentifier() else given

    names = {tensor: name for name, tensor in graph.inputs.items()}
    shapes = given_dims(graph, input_shapes).items()
    return {names.get(tensor, tensor): None if dims is None else tuple(map(size, dims)) for tensor, dims in shapes}
