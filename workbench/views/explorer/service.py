"""Answers the requests of the explorer in the browser. It knows nothing of widgets."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from workbench.errors import ArgumentError, counted
from workbench.formats import save
from workbench.formats.writing import check_destination
from workbench.graph import node_name
from workbench.graph.bulk import bulk_work
from workbench.passes import Rewrite, freeze
from workbench.runtime.compare import compare
from workbench.views.explorer import payloads
from workbench.views.explorer.inspector import describe
from workbench.views.layout.placing import lay_out
from workbench.views.model.picture import build_scene, closing, first_view, focusing, revealing
from workbench.views.parsing import parse_shape, parse_value
from workbench.views.still.drawing import default_view, one_of
from workbench.views.workspace.edits import PASSES, Edits
from workbench.views.workspace.running import given_feeds, plain_sizes
from workbench.views.workspace.workspace import Workspace

QUERIES = ("story", "sheet", "scene", "inspect", "check", "save")
CHANGES = ("cut", "fix", "choose", "undo")


class Service:
    """The methods in `QUERIES` give plain data. Those in `CHANGES` put another workspace in place."""

    def __init__(self, workspace: Workspace) -> None:
        self.history = [workspace]

    @property
    def workspace(self) -> Workspace:
        return self.history[-1]

    def opening(self, mode: str, step: int | None = None) -> dict[str, Any]:
        """All that the first picture needs, so that it shows even while the kernel is busy."""
        story = self.workspace.story(mode)
        with bulk_work():
            shown = story.opening if step is None else step
            sheet, view = default_view(
                story, shown if story.moments[shown].nodes or mode == "functions" else None, "difference"
            )
            return {
                "overview": {**payloads.overview_data(self.workspace), "canUndo": len(self.history) > 1},
                "mode": mode,
                "story": self.story(mode),
                "sheet": self.sheet(sheet.key),
                "scene": self.scene(mode, sheet.key, payloads.view_data(view)),
            }

    def story(self, mode: str) -> dict[str, Any]:
        return payloads.story_data(self.workspace.story(mode))

    def sheet(self, key: str) -> dict[str, Any]:
        return payloads.sheet_data(self.workspace.atlas[key])

    def scene(
        self,
        mode: str,
        sheet: str,
        view: dict[str, Any] | None = None,
        reveal: list[int] | None = None,
        close: int | None = None,
        focus: list[int] | None = None,
    ) -> dict[str, Any]:
        """A view of a sheet, by default the first, after revealing some items, closing a group or focusing on nodes."""
        story = self.workspace.story(mode)
        shown = self.workspace.atlas[sheet]
        outline = shown.outline
        wanted = first_view(outline) if view is None else payloads.view_from(view)
        wanted = wanted if focus is None else focusing(outline, focus)
        wanted = wanted if close is None else closing(outline, wanted, close)
        scene = lay_out(build_scene(shown, revealing(outline, wanted, reveal) if reveal else wanted))
        return {**payloads.scene_data(scene), "tracks": story.tracks(scene)._asdict()}

    def inspect(self, mode: str, sheet: str, item: int, step: int) -> dict[str, Any]:
        return describe(self.workspace.story(mode), self.workspace.atlas[sheet], item, step)

    def check(self) -> dict[str, Any]:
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

    def save(self, path: str, overwrite: bool = False) -> dict[str, Any]:
        check_destination(path, is_graph=True)
        if os.path.lexists(os.path.expanduser(path)) and not overwrite:
            return {"good": False, "exists": True, "text": f"{path} exists already."}
        graph = self.workspace.result
        save(freeze(graph) if graph.context.variables else graph, path)
        return {"good": True, "text": f"Saved {os.path.abspath(os.path.expanduser(path))}."}

    def cut(self, node: str, side: str) -> None:
        """Makes a node the only output, or makes what it gives an input, with the shape that it had."""
        workspace, edits = self.workspace, self.workspace.edits
        graph, facts = workspace.graph, workspace.atlas.top.facts
        if one_of("side", side, ("output", "input")) == "output":
            return self._apply(replace(edits, outputs=(f"{node}:0" if graph.tensor(node) != f"{node}:0" else node,)))
        users = (graph.nodes[name] for name in graph.consumers()[graph.nodes[node].name])
        tensors = sorted({t for user in users for t in user.inputs if node_name(t) == node}) or [f"{node}:0"]
        shapes = {t: facts[t].dims for t in tensors if t in facts}
        sizes = {t: plain_sizes(dims) for t, dims in shapes.items()}
        names = {t: t.removesuffix(":0") if len(tensors) == 1 else t for t in tensors}
        input_shapes = {**edits.input_shapes, **{names[tensor]: dims for tensor, dims in sizes.items()}}
        feeds = tuple(dict.fromkeys([*edits.feeds, *names.values()]))
        return self._apply(replace(edits, feeds=feeds, input_shapes=input_shapes))

    def fix(self, name: str, shape: str | None = None, value: str | None = None) -> None:
        """Fixes an input's shape or its value. Empty text lets it go again."""
        edits, graph = self.workspace.edits, self.workspace.graph
        tensor = graph.tensor(name)
        if shape is not None:
            others = {key: dims for key, dims in edits.input_shapes.items() if graph.find_tensor(key) != tensor}
            edits = replace(edits, input_shapes=others | ({name: parse_shape(shape)} if shape.strip() else {}))
        if value is not None:
            values = {key: given for key, given in edits.input_values.items() if key != name}
            edits = replace(edits, input_values=values | ({name: parse_value(value)} if value.strip() else {}))
        self._apply(edits)

    def choose(self, passes: str | None = None, executor: str | None = None, feeds: str | None = None) -> None:
        """Chooses the passes, the executor, or the .npz file of feeds; with no path, feeds are generated."""
        workspace = self.workspace
        if passes is not None:
            return self._apply(replace(workspace.edits, passes=one_of("passes", passes, ("none", *PASSES))))
        chosen = workspace.feeds if feeds is None else given_feeds(workspace.graph, feeds.strip() or None)
        return self._push(replace(workspace, executor=executor or workspace.executor, feeds=chosen, given=None))

    def undo(self) -> None:
        del self.history[max(len(self.history) - 1, 1) :]

    def _apply(self, edits: Edits) -> None:
        self._push(self.workspace.edited(edits))

    def _push(self, workspace: Workspace) -> None:
        """What is kept for undoing is a copy without its traces and rewrites, which can be large."""
        self.history[-1:] = [replace(self.workspace), workspace]
