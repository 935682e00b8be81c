"""What an explorer or a picture is about: a graph, the user's edits, and the stories that can be told of it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

from workbench.analysis import Constant, Shapes, infer_shapes
from workbench.analysis.shapes import InputShapes, given_dims
from workbench.construct.extract import Names, as_list
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, WorkbenchError
from workbench.formats.saving import usual_file_name
from workbench.graph import UNKNOWN, Dim, Graph, Size
from workbench.graph.bulk import bulk_work
from workbench.passes import Rewrite
from workbench.runtime.instantiation import Instantiation
from workbench.runtime.samples import MadeUp
from workbench.runtime.trace import Trace
from workbench.views.model.diagrams import Diagrams
from workbench.views.protocol import Mode
from workbench.views.stories.base import Story
from workbench.views.stories.constant import ConstantStory
from workbench.views.stories.execution import ExecutionStory
from workbench.views.stories.folding import FoldingStory
from workbench.views.stories.functions import FunctionsStory, instantiate_calls
from workbench.views.stories.shapes import ShapesStory
from workbench.views.workspace.edits import Edits
from workbench.views.workspace.running import FeedSource, Progress, given_feeds, missing_feeds, trace_run

MODES: tuple[Mode, ...] = get_args(Mode)
_MODE_OF: dict[type, Mode] = {Shapes: "shapes", Rewrite: "folding", Trace: "execution", Instantiation: "functions"}


def _quiet(_: str) -> None:
    pass


@dataclass(eq=False)
class Workspace:
    """A graph with the user's edits and feeds. Its shapes, rewrite and stories are worked out when first asked for.

    An edit makes a new workspace. `given` is the user's own result, shown in place of one worked out here.
    """

    source: Graph
    edits: Edits = field(default_factory=Edits)
    feeds: Mapping[str, Any] = field(default_factory=dict)
    executor: str = "compiled"
    given: object = None
    progress: Progress = _quiet
    _stories: dict[Mode, Story] = field(default_factory=dict, init=False)

    @staticmethod
    def of(
        thing: object, input_shapes: InputShapes | None = None, feeds: FeedSource = None, outputs: Names | None = None
    ) -> Workspace:
        """The workspace for anything that `explore` takes."""
        graph = _graph_of(thing)
        if isinstance(thing, Shapes) and input_shapes is None:
            input_shapes = thing.input_shapes
        fed = given_feeds(graph, feeds)
        graph = opened(graph, [*fed, *(input_shapes if isinstance(input_shapes, Mapping) else ())])
        edits = Edits(outputs=tuple(as_list(outputs or ())), input_shapes=_as_written(graph, input_shapes))
        if isinstance(thing, Rewrite):
            only_folds = {step.rule for step in thing.steps} <= {"fold", "prune"}
            edits = replace(edits, passes="fold" if only_folds else "optimize")
        return Workspace(graph, edits, fed, given=thing)

    @property
    def mode(self) -> Mode:
        """The mode that shows what the user gave."""
        return _MODE_OF.get(type(self.given), "graph")

    @cached_property
    def graph(self) -> Graph:
        """The graph that is shown: the source, cut where the user asked."""
        return self.edits.cut(self.source)

    @cached_property
    def input_shapes(self) -> InputShapes:
        return self.edits.shapes_in(self.graph)

    @cached_property
    def diagrams(self) -> Diagrams:
        given = self.given
        if isinstance(given, Shapes) and given.graph is self.graph:
            given_shapes = _as_written(given.graph, given.input_shapes)
            if given_shapes == self.input_shapes:
                return Diagrams(given)
        return Diagrams(infer_shapes(self.graph, self.input_shapes))

    @cached_property
    def rewrite(self) -> Rewrite:
        if isinstance(self.given, Rewrite) and self.graph is self.source:
            return self.given
        self.progress("Rewriting the graph")
        return self.edits.rewrite(self.source, self.graph)

    def edited(self, edits: Edits) -> Workspace:
        """The workspace after an edit. It raises, and so changes nothing, if the edit does not fit the graph."""
        workspace = replace(self, edits=edits, given=None)
        workspace.diagrams  # noqa: B018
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
            return f"wb.save({graph}, {usual_file_name(self.source, 'edited')!r})"
        return self.edits.code(self.source, self.graph)

    def all_feeds(self) -> tuple[dict[str, Any], MadeUp]:
        """The user's feeds and fixed values with generated feeds for the rest, and which of them were generated."""
        kept = {name: value for name, value in self.feeds.items() if not self._is_cut_off(name)}
        fixed = self.edits.values_in(self.graph)
        given = {self.graph.tensor(name): value for name, value in (*kept.items(), *fixed.items())}
        made_up = missing_feeds(self.diagrams.top.shapes, given, self.input_shapes, self.edits.fetches(self.source))
        return {**made_up.feeds, **given}, made_up

    def _is_cut_off(self, name: str) -> bool:
        return self.graph.find_tensor(name) is None and self.source.find_tensor(name) is not None

    def story(self, mode: Mode) -> Story:
        """A story that cannot be told has no steps, and says why in `problem`."""
        if mode not in self._stories:
            try:
                story = self._tell(mode)
            except WorkbenchError as error:
                story = Story(self.diagrams)
                story.problem = str(error)
            self._stories[mode] = story
        return self._stories[mode]

    def _tell(self, mode: Mode) -> Story:
        diagrams, given = self.diagrams, self.given
        if mode == "execution":
            trace = given if isinstance(given, Trace) else self._run()  # with the collector on, for true memory figures
            with bulk_work():
                return ExecutionStory(diagrams, trace)
        with bulk_work():
            if mode == "shapes":
                return ShapesStory(diagrams)
            if mode == "folding":
                return FoldingStory(diagrams, self.rewrite, self.input_shapes)
            if mode == "functions" and isinstance(given, Instantiation):
                return FunctionsStory(diagrams, {given: {}})
            if mode == "functions":
                return FunctionsStory(diagrams, instantiate_calls(diagrams))
            if isinstance(given, Constant) and self.graph is self.source:
                return ConstantStory(diagrams, given)
            return Story(diagrams)

    def _run(self) -> Trace:
        self.progress("Running the graph")
        feeds, made_up = self.all_feeds()
        with made_up.explaining():
            trace = trace_run(self.graph, self.edits.fetches(self.source), feeds, self.executor, self.progress)
        if trace.error is not None:
            made_up.explain(trace.error)
        return trace


def _graph_of(thing: object) -> Graph:
    if isinstance(thing, Graph):
        return thing
    if isinstance(thing, Shapes | Constant | Trace):
        return thing.graph
    if isinstance(thing, Rewrite):
        return thing.original
    if isinstance(thing, Instantiation):
        return thing.stages["defined"]
    kinds = "a graph, its shapes, a constant, a rewrite, a trace or an instantiation"
    hint = " Open a file with wb.load first." if isinstance(thing, str | bytes | os.PathLike) else ""
    raise ArgumentError(f"Only {kinds} can be shown, not a {type(thing).__name__}.{hint}")


def _as_written(graph: Graph, input_shapes: InputShapes | None) -> InputShapes:
    """Input shapes, checked, and spelt as a user would write them."""
    names = {tensor: name for name, tensor in graph.inputs.items()}
    return {
        names.get(tensor, tensor): None if dims is None else tuple(map(_size_as_written, dims))
        for tensor, dims in given_dims(graph, input_shapes).items()
    }


def _size_as_written(size: Size) -> int | str | Dim | None:
    if size is UNKNOWN:
        return None
    if isinstance(size, Dim) and size.name and size.name.isidentifier():
        return size.name
    return size
