"""Answers the requests of the explorer in the browser. It knows nothing of widgets."""

from __future__ import annotations

import os
from dataclasses import replace

from workbench.errors import ArgumentError, counted
from workbench.formats import save
from workbench.formats.writing import check_destination
from workbench.graph import node_name
from workbench.graph.bulk import bulk_work
from workbench.passes import Rewrite, freeze
from workbench.runtime.compare import compare
from workbench.views.explorer import payloads
from workbench.views.explorer.inspector import Inspector, story_details
from workbench.views.explorer.overview import choices, overview
from workbench.views.layout.placing import lay_out
from workbench.views.model.picture import build_picture, closing, first_view, focusing, revealing
from workbench.views.parsing import one_of, parse_shape, parse_value
from workbench.views.protocol import (
    Description,
    DiagramData,
    MarkedPicture,
    Mode,
    Opening,
    StoryData,
    Verdict,
    ViewData,
    WidgetState,
)
from workbench.views.still.drawing import default_view
from workbench.views.workspace.edits import PASSES, Edits
from workbench.views.workspace.running import given_feeds, plain_sizes
from workbench.views.workspace.workspace import Workspace


class Service:
    """The workspaces of one explorer, of which the last is shown, with a method for each request in `protocol`.

    A query gives plain data. An edit gives nothing, and puts another workspace in place.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.history = [workspace]

    @property
    def workspace(self) -> Workspace:
        return self.history[-1]

    def state(self, mode: Mode, step: int | None = None) -> WidgetState:
        """What the browser starts from, at first and after each edit."""
        story = self.workspace.story(mode)
        if step is None:
            step = story.opening
        has_a_place = bool(story.steps[step].nodes) or mode == "functions"
        with bulk_work():
            diagram, view = default_view(story, step if has_a_place else None, "difference")
            opening = Opening(
                look=payloads.LOOK,
                overview=overview(self.workspace),
                mode=mode,
                story=self.story(mode),
                diagram=self.diagram(diagram.key),
                picture=self.picture(mode, diagram.key, payloads.view_data(view)),
            )
            return WidgetState(opening=opening, choices=choices(self.workspace, edit_count=len(self.history) - 1))

    # Queries

    def story(self, mode: Mode) -> StoryData:
        story = self.workspace.story(mode)
        with bulk_work():
            return payloads.story_data(story)

    def diagram(self, key: str) -> DiagramData:
        return payloads.diagram_data(self.workspace.diagrams[key])

    def picture(
        self,
        mode: Mode,
        key: str,
        view: ViewData | None = None,
        *,
        focus: list[int] | None = None,
        close: int | None = None,
        reveal: list[int] | None = None,
    ) -> MarkedPicture:
        story = self.workspace.story(mode)  # first, since a story may add diagrams
        diagram = self.workspace.diagrams[key]
        outline = diagram.outline
        wanted = first_view(outline) if view is None else payloads.view_from(view)
        if focus is not None:
            wanted = focusing(outline, focus)
        if close is not None:
            wanted = closing(outline, wanted, close)
        if reveal:
            wanted = revealing(outline, wanted, reveal)
        picture = lay_out(build_picture(diagram, wanted))
        return {**payloads.picture_data(picture), "marks": payloads.marks_data(story.picture_marks(picture))}

    def inspect(self, mode: Mode, key: str, item: int, step: int) -> Description:
        story = self.workspace.story(mode)
        diagram = self.workspace.diagrams[key]
        description = Inspector(diagram).describe(item)
        if not diagram.outline.is_group(item):
            details = story_details(story, diagram, item, step)
            description["notes"] = details["notes"]
            description["values"] = details["values"] + description["values"]
        return description

    def check(self) -> Verdict:
        """Compares the edited graph with the original."""
        workspace = self.workspace
        if workspace.result is workspace.source:
            raise ArgumentError("Nothing is changed yet. Cut the graph, fix an input, or choose passes.")
        workspace.progress("Running both graphs")
        if isinstance(workspace.given, Rewrite):  # it has outputs and input shapes of its own
            outcome = compare(workspace.source, workspace.result, workspace.feeds or None)
        else:
            outputs = workspace.edits.fetches(workspace.source)
            feeds, made_up = workspace.all_feeds()
            with made_up.explaining():
                outcome = compare(workspace.source, workspace.result, feeds, outputs=outputs)
        sizes = f"{len(workspace.source.nodes):,} → {counted(len(workspace.result.nodes), 'node')}"
        verdict = outcome.headline[0].upper() + outcome.headline[1:]
        return {"good": bool(outcome), "text": f"{verdict} ({sizes})."}

    def save(self, path: str, overwrite: bool = False) -> Verdict:
        """Saves the edited graph. It replaces a file only with `overwrite`."""
        check_destination(path, is_graph=True, dialect=self.workspace.source.context.dialect)
        if os.path.lexists(os.path.expanduser(path)) and not overwrite:
            return {"good": False, "exists": True, "text": f"{path} exists already."}
        graph = self.workspace.result
        save(freeze(graph) if graph.context.variables else graph, path)
        return {"good": True, "text": f"Saved {os.path.abspath(os.path.expanduser(path))}."}

    # Edits

    def cut(self, node: str, side: str) -> None:
        """Makes a node the only output, or makes what it gives an input."""
        if one_of("side", side, ("output", "input")) == "output":
            self._cut_after(node)
        else:
            self._cut_before(node)

    def _cut_after(self, node: str) -> None:
        tensor = f"{node}:0"
        name = node if self.workspace.graph.tensor(node) == tensor else tensor  # a signature may use the name too
        name = self.workspace.graph.context.value_names.get(tensor, name)
        self._apply(replace(self.workspace.edits, outputs=(name,)))

    def _cut_before(self, node: str) -> None:
        """Each of the node's outputs that is in use becomes an input, with the shape that it had."""
        graph, edits = self.workspace.graph, self.workspace.edits
        facts = self.workspace.diagrams.top.facts
        users = [graph.nodes[name] for name in graph.topology.users(graph.nodes[node].name)]
        in_use = {tensor for user in users for tensor in user.inputs if node_name(tensor) == node}
        tensors = sorted(in_use) or [f"{node}:0"]
        feeds = list(edits.feeds)
        shapes = dict(edits.input_shapes)
        for tensor in tensors:
            name = tensor.removesuffix(":0") if len(tensors) == 1 else tensor
            name = graph.context.value_names.get(tensor, name)
            if name not in feeds:
                feeds.append(name)
            if tensor in facts:
                shapes[name] = plain_sizes(facts[tensor].dims)
        self._apply(replace(edits, feeds=tuple(feeds), input_shapes=shapes))

    def fix(self, name: str, shape: str | None = None, value: str | None = None) -> None:
        """Fixes an input's shape or its value. Empty text lets it go again."""
        graph, edits = self.workspace.graph, self.workspace.edits
        tensor = graph.tensor(name)
        if shape is not None:
            shapes = {key: dims for key, dims in edits.input_shapes.items() if graph.find_tensor(key) != tensor}
            if shape.strip():
                shapes[name] = parse_shape(shape)
            edits = replace(edits, input_shapes=shapes)
        if value is not None:
            values = {key: given for key, given in edits.input_values.items() if key != name}
            if value.strip():
                values[name] = parse_value(value)
            edits = replace(edits, input_values=values)
        self._apply(edits)

    def choose(self, passes: str | None = None, executor: str | None = None, feeds: str | None = None) -> None:
        """Chooses the passes, the executor, or the file of feeds; with an empty path, feeds are generated."""
        workspace = self.workspace
        if passes is not None:
            self._apply(replace(workspace.edits, passes=one_of("passes", passes, ("none", *PASSES))))
            return
        chosen = workspace.feeds if feeds is None else given_feeds(workspace.graph, feeds.strip() or None)
        self._push(replace(workspace, executor=executor or workspace.executor, feeds=chosen, given=None))

    def undo(self) -> None:
        if len(self.history) > 1:
            self.history.pop()

    def _apply(self, edits: Edits) -> None:
        self._push(self.workspace.edited(edits))

    def _push(self, workspace: Workspace) -> None:
        """What is kept for undoing is a copy without its traces and rewrites, which can be large."""
        self.history[-1] = replace(self.workspace)
        self.history.append(workspace)
