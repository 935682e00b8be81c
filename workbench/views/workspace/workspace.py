"""What an explorer or a picture is about: a graph, the user's edits, and the stories that can be told of it."""

from __future__ import annotations

import contextlib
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
from workbench.graph import UNKNOWN, Dim, Graph, Size
from workbench.graph.bulk import bulk_work
from workbench.ops import Fact
from workbench.passes import Rewrite, freeze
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
from workbench.views.summary import opening_line
from workbench.views.workspace.edits import PASSES, Edits
from workbench.views.workspace.feeding import Feed, FeedSource, given_feeds, missing_feeds, prepared
from workbench.views.workspace.running import Progress, trace_run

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
    opening_line: str
    """The Python that makes `g` the source."""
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
        own, edits = _graph_of(thing), _edits_behind(thing)
        fed = given_feeds(own, feeds)
        if isinstance(thing, Trace):
            fed = {tensor: value for tensor, value in thing.ends.feeds.items() if own.find_tensor(tensor)} | fed
        if input_shapes is None:
            input_shapes = edits.input_shapes
        graph = opened(own, [*fed, *(input_shapes if isinstance(input_shapes, Mapping) else ())])
        edits = replace(edits, outputs=tuple(as_list(outputs or ())), input_shapes=_as_written(graph, input_shapes))
        return Workspace(graph, opening_line(own), edits, fed, given=thing)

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
    def frozen(self) -> Graph:
        """What the passes start from. Variables do not fold, so they are frozen unless a run writes to them."""
        if self.edits.freezes and self.graph.context.variables:
            with contextlib.suppress(WorkbenchError):
                return freeze(self.graph, self.edits.fetches(self.source))
        return self.graph

    @cached_property
    def rewrite(self) -> Rewrite:
        if isinstance(self.given, Rewrite) and self.graph is self.source:
            return self.given
        self.progress("Rewriting the graph")
        passes = PASSES[self.edits.pipeline(self.source)]
        return passes(self.frozen, self.edits.fetches(self.source) or None, **self.edits.arguments(self.frozen))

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

    def with_run(self, feeds: Mapping[str, Any], executor: str) -> Workspace:
        """The workspace with other feeds or another executor. It raises if a feed cannot be used."""
        source = opened(self.source, [name for name in feeds if not self.graph.find_tensor(name)])
        given = None if isinstance(self.given, Trace) or source is not self.source else self.given
        workspace = replace(self, source=source, feeds=feeds, executor=executor, given=given)
        workspace.own_feeds  # noqa: B018
        return workspace

    @cached_property
    def own_feeds(self) -> dict[str, Feed]:
        """By tensor: the user's feeds that the cut has left, and the fixed values."""
        graph, facts = self.graph, self.diagrams.top.facts
        fixed = set(map(graph.tensor, self.input_shapes))
        found = {}
        for name, given in self.feeds.items():
            if not self._is_cut_off(name):
                tensor = graph.tensor(name)
                wanted = facts.get(tensor, Fact(None, None))
                found[tensor] = prepared(name, given, wanted, is_shape_fixed=tensor in fixed)
        for name, value in self.edits.values_in(graph).items():
            found[graph.tensor(name)] = Feed(value, "Fixed on the Edit page.")
        return found

    def all_feeds(self) -> tuple[dict[str, Any], MadeUp]:
        """The user's feeds with generated ones for the rest, and which of them were generated."""
        given = {tensor: feed.value for tensor, feed in self.own_feeds.items() if feed.value is not None}
        made_up = missing_feeds(self.diagrams.top.shapes, given, self.input_shapes, self.edits.fetches(self.source))
        return {**made_up.feeds, **given}, made_up

    def name_in_source(self, name: str) -> str:
        """For a tensor of the graph: the name of the input that it is, which a cut has left as the user gave it."""
        tensor = self.graph.tensor(name)
        return next((key for key, each in self.graph.inputs.items() if each == tensor), name)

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
            trace = self.trace  # with the collector on, for true memory figures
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

    @cached_property
    def trace(self) -> Trace:
        """One run of the graph as written."""
        if isinstance(self.given, Trace):
            return self.given
        self.progress("Running the graph")
        feeds, made_up = self.all_feeds()
        fetches, is_made_up = self.edits.fetches(self.source), bool(made_up.feeds)
        with made_up.explaining():
            trace = trace_run(self.graph, fetches, feeds, self.executor, self.progress, is_made_up=is_made_up)
        if trace.error is not None:
            made_up.explain(trace.error)
        return trace


def _edits_behind(thing: object) -> Edits:
    """The choices that led to a result of the user's, so that they outlast an edit."""
    if isinstance(thing, Shapes):
        return Edits(input_shapes=thing.input_shapes or {})
    if isinstance(thing, Trace):
        return Edits(asked_for=tuple(dict.fromkeys(thing.ends.fetches.values())))
    if not isinstance(thing, Rewrite):
        return Edits()
    request = thing.request
    passes = "given" if "passes" in request.options else "optimize"
    return Edits(
        input_shapes=request.input_shapes,
        input_values=request.input_values,
        passes="fold" if request.only_folds else passes,
        asked_for=tuple(request.outputs or thing.graph.outputs),
        options=request.options,
        freezes=False,
    )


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
