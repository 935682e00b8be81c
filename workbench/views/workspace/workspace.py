"""What an explorer or a picture is about: a graph, the user's edits, and the stories that can be told of it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from workbench.analysis import Constant, Shapes, infer_shapes
from workbench.analysis.costs.counting import Costs
from workbench.analysis.shapes.inference import InputShapes
from workbench.analysis.shapes.misfit import Misfit, find_misfit
from workbench.comparison import Comparison, compare_for
from workbench.comparison.sensitivity import Sensitivity
from workbench.construct.extract import Names, as_list
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, WorkbenchError
from workbench.execution import Observer
from workbench.feeds.files import FeedSource, with_files_read
from workbench.feeds.made_up import FeedMaker, MadeUp
from workbench.feeds.options import MissingSettingError
from workbench.graph import Graph
from workbench.graph.bulk import bulk_work
from workbench.ops import Fact
from workbench.passes import Rewrite, optimize
from workbench.passes.shrink import Shrunk, shrink
from workbench.runtime.instantiation import Instantiation
from workbench.runtime.trace import Trace
from workbench.shipping.diff import Diff
from workbench.views.example_call import opening_line
from workbench.views.model.diagrams import Diagrams
from workbench.views.parsing import one_of
from workbench.views.protocol.words import Mode
from workbench.views.stories.base import Story
from workbench.views.stories.changes import DiffStory
from workbench.views.stories.comparing import ComparisonStory, pane_titles
from workbench.views.stories.constant import ConstantStory
from workbench.views.stories.costs import CostsStory
from workbench.views.stories.execution import ExecutionStory
from workbench.views.stories.folding import FoldingStory
from workbench.views.stories.functions import FunctionsStory, instantiate_calls
from workbench.views.stories.sensitivity import SensitivityStory
from workbench.views.stories.shapes import ShapesStory
from workbench.views.workspace.edits import PASSES, Edits
from workbench.views.workspace.feeding import IN_VIEWS, Feed, inner_shapes, prepared
from workbench.views.workspace.given import MODE_OF, as_written, edits_behind, feeds_behind, graph_of, made_up_behind
from workbench.views.workspace.replaying import Replayer
from workbench.views.workspace.running import Progress, run_watched, trace_run

MODES: tuple[Mode, ...] = tuple(mode for mode in get_args(Mode) if mode not in ("compare", "diff", "sensitivity"))
"""Those of a single graph."""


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
    compared: Comparison | None = None
    """The comparison that the user gave, which outlasts a change of feeds."""
    ranked: Sensitivity | None = None
    """The sensitivity that the user gave, which is shown as it was measured."""
    progress: Progress = _quiet
    _stories: dict[Mode, Story] = field(default_factory=dict, init=False)

    @staticmethod
    def of(
        thing: object, input_shapes: InputShapes | None = None, feeds: FeedSource = None, outputs: Names | None = None
    ) -> Workspace:
        """The workspace for anything that `explore` takes."""
        own, edits = graph_of(thing), edits_behind(thing)
        compared = thing if isinstance(thing, Comparison) else None
        if compared is not None and (input_shapes or outputs):
            raise ArgumentError("A comparison is shown as it was made. Give input_shapes= and outputs= to wb.compare.")
        if isinstance(thing, Diff) and outputs:
            raise ArgumentError("A diff is shown whole. To leave a part out, give wb.diff what wb.extract makes.")
        fed = {**feeds_behind(thing), **with_files_read(own, feeds)}
        if input_shapes is None:
            input_shapes = edits.input_shapes
        graph = opened(own, [*fed, *(input_shapes if isinstance(input_shapes, Mapping) else ())])
        edits = replace(edits, outputs=tuple(as_list(outputs or ())), input_shapes=as_written(graph, input_shapes))
        given = None if compared is not None and feeds is not None else thing
        ranked = thing if isinstance(thing, Sensitivity) else None
        return Workspace(graph, opening_line(own), edits, fed, given=given, compared=compared, ranked=ranked)

    @property
    def mode(self) -> Mode:
        """The mode that shows what the user gave."""
        return MODE_OF.get(type(self.given), self.modes[0])

    @property
    def modes(self) -> tuple[Mode, ...]:
        if self.ranked is not None:
            return ("sensitivity", *MODES)
        if isinstance(self.given, Diff):
            return ("diff",)
        return MODES if self.compared is None else ("compare",)

    def checked_mode(self, mode: str) -> Mode:
        if mode == "compare" and self.compared is None:
            raise ArgumentError("This mode needs two graphs: wb.explore(wb.compare(first, second)).")
        if mode in MODES and self.compared is not None:
            raise ArgumentError(f"A comparison has no mode {mode!r}. For that, explore one of its .graphs.")
        return one_of("mode", mode, self.modes)

    @cached_property
    def graph(self) -> Graph:
        """The graph that is shown: the source, cut where the user asked."""
        return self.edits.cut(self.source)

    @cached_property
    def input_shapes(self) -> InputShapes:
        return self.edits.shapes_in(self.graph)

    @cached_property
    def diagrams(self) -> Diagrams:
        given = self.given.shapes if isinstance(self.given, Costs) else self.given
        if isinstance(given, Shapes) and given.graph is self.graph:
            given_shapes = as_written(given.graph, given.input_shapes)
            if given_shapes == self.input_shapes:
                return Diagrams(given)
        shapes = infer_shapes(self.graph, self.input_shapes, input_values=self.edits.values_in(self.graph))
        both = given if isinstance(given, Diff) else self.compared
        return Diagrams(shapes, "" if both is None else pane_titles(*both.graphs)[0])

    @cached_property
    def misfit(self) -> Misfit | None:
        """The requirements that the fixed shapes or the user's feeds break, if they do."""
        shapes = self.diagrams.top.shapes
        fed = {}
        with contextlib.suppress(WorkbenchError):  # the Feeds page says what is wrong with a feed
            fed = {tensor: value.shape for tensor, value in self.given_values.items() if isinstance(value, np.ndarray)}
        if not fed and not shapes.errors:
            return None
        return find_misfit(self.graph, {**shapes.input_shapes, **fed}, shapes.input_values)

    @property
    def freezes(self) -> bool:
        """Whether variables become constants before the passes."""
        return self.edits.freezes and bool(self.graph.context.variables)

    @cached_property
    def shrunk(self) -> Shrunk:
        """What the passes make of the graph. Variables do not fold, so they are frozen unless a run writes to them."""
        if isinstance(self.given, Rewrite) and self.graph is self.source:
            return Shrunk(self.given.graph, self.graph, self.given, self.given.steps)
        self.progress("Rewriting the graph")
        passes = PASSES[self.edits.pipeline(self.source)]
        fetches = self.edits.fetches(self.source) or None
        arguments = self.edits.arguments(self.graph)
        if self.edits.freezes:
            return shrink(self.graph, fetches, by=passes, keep_state=True, **arguments)
        rewrite = passes(self.graph, fetches, **arguments)
        return Shrunk(rewrite.graph, self.graph, rewrite, rewrite.steps)

    def edited(self, edits: Edits) -> Workspace:
        """The workspace after an edit. It raises, and so changes nothing, if the edit does not fit the graph."""
        workspace = replace(self, edits=edits, given=None)
        workspace.diagrams  # noqa: B018
        return workspace

    @cached_property
    def result(self) -> Graph:
        """The graph with every edit made. Without passes, fixed inputs are written into it, and nothing is folded."""
        if self.edits.passes != "none":
            return self.shrunk.graph
        pins = self.edits.pins(self.graph)
        return (
            optimize(self.graph, self.edits.fetches(self.source) or None, passes=[], **pins).graph
            if pins
            else self.graph
        )

    def with_run(self, feeds: Mapping[str, Any], executor: str) -> Workspace:
        """The workspace with other feeds or another executor. It raises if a feed cannot be used."""
        source = opened(self.source, [name for name in feeds if not self.graph.find_tensor(name)])
        given = None if isinstance(self.given, Trace | Comparison) or source is not self.source else self.given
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
                found[tensor] = prepared(graph, name, given, wanted, is_shape_fixed=tensor in fixed)
        for name, value in self.edits.values_in(graph).items():
            found[graph.tensor(name)] = Feed(value, "Fixed on the Edit page.")
        return found

    @property
    def given_values(self) -> dict[str, Any]:
        """The values of `own_feeds`. It raises while a file waits for its range or its rate."""
        for feed in self.own_feeds.values():
            if feed.question:
                raise MissingSettingError(feed.question)
        return {tensor: feed.value for tensor, feed in self.own_feeds.items() if feed.value is not None}

    @cached_property
    def made_up(self) -> MadeUp:
        """Generated feeds for the inputs that the user's leave out. A comparison chooses its own."""
        return self._generated if self.compared is None else MadeUp(made_up_behind(self._comparison), IN_VIEWS)

    @cached_property
    def _generated(self) -> MadeUp:
        shapes = inner_shapes(self.diagrams.top.shapes, self.input_shapes)
        fetches = self.edits.fetches(self.source)
        with bulk_work():
            return FeedMaker(self.graph, fetches, given=self.given_values, input_shapes=shapes, options=IN_VIEWS).make()

    def all_feeds(self) -> tuple[dict[str, Any], MadeUp]:
        """The user's feeds with generated ones for the rest, and which of them were generated."""
        return {**self.made_up.feeds, **self.given_values}, self.made_up

    def compare(self, first: Graph, second: Graph, **options: Any) -> Comparison:
        """Compares two graphs on the user's feeds, and on several sets of generated ones for the rest."""
        given = {self.name_in_source(tensor): value for tensor, value in self.given_values.items()}
        shapes: dict[str, Any] = {self.name_in_source(name): None for name in self._generated.feeds}
        for tensor, shape in inner_shapes(self.diagrams.top.shapes, self.input_shapes).items():
            shapes[self.name_in_source(tensor)] = shape
        if self.compared is not None:
            shapes |= self.compared.input_shapes
        return compare_for(IN_VIEWS, first, second, given, input_shapes=shapes, makes_up_the_rest=True, **options)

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
            made_up = () if trace is given else list(self.made_up.feeds)
            with bulk_work():
                return ExecutionStory(diagrams, trace, Replayer(trace, self._run_again).outputs, made_up)
        if mode == "compare":
            comparison = self._comparison
            with bulk_work():
                return ComparisonStory(diagrams, comparison, pane_titles(*comparison.graphs)[1])
        with bulk_work():
            if mode == "sensitivity" and self.ranked is not None:
                return SensitivityStory(diagrams, self.ranked)
            if isinstance(given, Diff):
                return DiffStory(diagrams, given, pane_titles(*given.graphs)[1])
            if mode == "costs":
                return CostsStory(diagrams, Costs(diagrams.top.shapes))
            if mode == "shapes":
                return ShapesStory(diagrams)
            if mode == "folding":
                preparation = " ".join(self.shrunk.notes) if self.freezes else ""
                return FoldingStory(diagrams, self.shrunk.rewrite, self.input_shapes, preparation)
            if mode == "functions" and isinstance(given, Instantiation):
                return FunctionsStory(diagrams, {given: {}})
            if mode == "functions":
                return FunctionsStory(diagrams, instantiate_calls(diagrams))
            if isinstance(given, Constant) and self.graph is self.source:
                return ConstantStory(diagrams, given)
            return Story(diagrams)

    @cached_property
    def _comparison(self) -> Comparison:
        """The user's own, or the same again on the present feeds."""
        if isinstance(self.given, Comparison):
            return self.given
        assert self.compared is not None
        if self.compared.side:
            raise ArgumentError(f"{self.compared.side} cannot be run from here. Give the new feeds to wb.compare.")
        self.progress("Running both graphs")
        outputs = {pair.first: pair.second for pair in self.compared.outputs}
        pairs = {**self.compared.inputs, **outputs}
        again = self.compare(
            *self.compared.graphs, outputs=list(outputs), pairs=pairs, tolerance=self.compared.tolerance
        )
        return replace(again, lost=self.compared.lost, left_out=self.compared.left_out)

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
        if trace.error is not None and self.misfit is not None:
            trace.error.args = (f"{self.misfit}\n{trace.error.args[0]}", *trace.error.args[1:])
        elif trace.error is not None:
            made_up.explain(trace.error)
        return trace

    def _run_again(self, observer: Observer) -> None:
        self.progress("Running the graph again, for a value that was not kept")
        run_watched(self.graph, self.edits.fetches(self.source), self.all_feeds()[0], observer)
