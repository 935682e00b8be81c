"""Answers the requests of the explorer in the browser. It knows nothing of widgets."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import NamedTuple

from workbench.errors import ArgumentError
from workbench.graph.bulk import bulk_work
from workbench.passes.rewrite import node_count
from workbench.views.explorer import payloads
from workbench.views.explorer.cutting import cut_after, cut_before
from workbench.views.explorer.editing import fed, fitted, with_named_size, with_setting, with_shape, with_value
from workbench.views.explorer.feed_list import feed_list, feed_value
from workbench.views.explorer.inspector import Inspector, details_data
from workbench.views.explorer.overview import choices, overview, size_rules
from workbench.views.layout.placing import lay_out
from workbench.views.model.meanings import TensorValue
from workbench.views.model.picture import build_picture, closing, first_view, focusing, revealing
from workbench.views.model.sheets import sheet
from workbench.views.parsing import one_of, parse_counts
from workbench.views.protocol.hosts import WidgetState
from workbench.views.protocol.pages import Description, FeedList, Opening, PaneData, Sheet, SizeRules, StoryDetails
from workbench.views.protocol.pictures import DiagramData, MarkedPicture, ViewData
from workbench.views.protocol.requests import FeedsRequest, InspectRequest, PairRequest, Upload, Verdict
from workbench.views.protocol.stories import StoryData
from workbench.views.protocol.words import Mode
from workbench.views.still.drawing import default_panes
from workbench.views.stories.base import Details
from workbench.views.stories.comparing import ComparisonStory
from workbench.views.workspace.edits import PASSES, Edits
from workbench.views.workspace.saving import check_path, flaws, python_for, save_result, usual_path
from workbench.views.workspace.workspace import Workspace


class _Saving(NamedTuple):
    """A save that was made: of which edits, to which file, and what the user was told."""

    edits: Edits
    path: str
    modified: int
    verdict: Verdict

    def holds_for(self, edits: Edits, path: str) -> bool:
        """Whether saving these edits there would only write the same again."""
        is_the_same = edits is self.edits and path == self.path
        return is_the_same and os.path.exists(path) and os.stat(path).st_mtime_ns == self.modified


class Service:
    """The workspaces of one explorer, of which the last is shown, with a method for each request in `protocol`.

    A query gives plain data. An edit gives nothing, and puts another workspace in place.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.history = [workspace]
        self._path = usual_path(workspace.source)
        self._last_saving: _Saving | None = None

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
            panes = default_panes(story, step if has_a_place else None, "difference")
            first, *others = (self._pane(mode, diagram.key, payloads.view_data(view)) for diagram, view in panes)
            opening = Opening(
                look=payloads.LOOK,
                overview=overview(self.workspace),
                mode=mode,
                story=self.story(mode),
                diagram=first["diagram"],
                picture=first["picture"],
                second=others[0] if others else None,
            )
            return WidgetState(opening=opening, choices=choices(self.workspace, len(self.history) - 1, self._path))

    def _pane(self, mode: Mode, key: str, view: ViewData) -> PaneData:
        return PaneData(diagram=self.diagram(key), picture=self.picture(mode, key, view))

    def forget_results(self) -> None:
        """Frees the traces and rewrites, which are worked out again when they are asked for."""
        self.history[-1] = replace(self.workspace)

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

    def inspect(self, mode: Mode, key: str, item: int, step: int, iteration: str = "") -> Description:
        details = details_data(self._details(mode, key, item, step, iteration))
        description = Inspector(self.workspace.diagrams[key]).describe(item)
        description["notes"] = details["notes"]
        description["loops"] = details["loops"]
        description["values"] = details["values"] + description["values"]
        return description

    def _details(self, mode: Mode, key: str, item: int, step: int, iteration: str) -> Details:
        story = self.workspace.story(mode)
        diagram = self.workspace.diagrams[key]
        if diagram.outline.is_group(item):
            return story.group_details(diagram, item)
        return story.computed_details(
            diagram, item, step, parse_counts(iteration, "150") if iteration.strip() else None
        )

    def sheet(
        self, source: InspectRequest | FeedsRequest | PairRequest, title: str, entry: int, first: int, enlarged: bool
    ) -> Sheet:
        """Other tiles of a value that another request has shown."""
        value = self._value(source, title)
        found = value and sheet(value, entry, first, enlarged=enlarged)
        if not found:
            raise ArgumentError(f"There is no picture of {title!r} any more.")
        return found

    def _value(self, source: InspectRequest | FeedsRequest | PairRequest, title: str) -> TensorValue | None:
        if source["method"] == "feeds":
            return feed_value(self.workspace, title)
        if source["method"] == "pair":
            return self._pair_details(source["step"]).values.get(title)
        key, item = source["diagram"], source["item"]
        details = self._details(source["mode"], key, item, source["step"], source.get("iteration", ""))
        return details.values.get(title) or Inspector(self.workspace.diagrams[key]).values(item).get(title)

    def bodies(self, key: str) -> list[DiagramData]:
        diagrams = self.workspace.diagrams
        with bulk_work():
            return list(map(payloads.diagram_data, diagrams.with_bodies(diagrams[key])))

    def feeds(self) -> FeedList:
        return feed_list(self.workspace)

    def requirements(self) -> SizeRules:
        return size_rules(self.workspace)

    def pair(self, step: int) -> StoryDetails:
        return details_data(self._pair_details(step))

    def _pair_details(self, step: int) -> Details:
        story = self.workspace.story("compare")
        if not isinstance(story, ComparisonStory):
            raise ArgumentError(story.problem)
        self.workspace.progress("Running both graphs")
        return story.pair_details(step)

    def code(self, path: str) -> str:
        self._path = path
        return python_for(self.workspace, path)

    def check(self) -> Verdict:
        """Compares the edited graph with the original."""
        workspace = self.workspace
        if workspace.result is workspace.source:
            raise ArgumentError("Nothing is changed yet. Cut the graph, fix an input, or choose passes.")
        # That run is held to a budget, and a comparison's first is not.
        if workspace.made_up.feeds and workspace.trace.error is not None:
            return {"good": False, "text": f"Nothing could be checked. {workspace.trace.error}"}
        workspace.progress("Running both graphs")
        outcome = workspace.compare(
            workspace.source, workspace.result, outputs=workspace.edits.fetches(workspace.source)
        )
        verdict = outcome.headline[0].upper() + outcome.headline[1:]
        if outcome.unseen and outcome.first_difference is None:
            return {"good": False, "text": f"Nothing could be checked. {verdict}. Give others on the Feeds page."}
        sizes = f"{node_count(workspace.source)} → {node_count(workspace.result)} nodes"
        return {"good": bool(outcome), "text": f"{verdict}. {sizes}."}

    def save(self, path: str, insists: bool = False) -> Verdict:
        """Saves the edited graph. Unless the user insists, it replaces nothing, and saves nothing that cannot work."""
        check_path(self.workspace.source, path)
        self._path = path
        full_path = os.path.abspath(os.path.expanduser(path))
        if self._last_saving and self._last_saving.holds_for(
            self.workspace.edits, full_path
        ):  # as after a double click
            return self._last_saving.verdict
        faults = flaws(self.workspace.result)
        exists = os.path.lexists(full_path)
        if (exists or faults) and not insists:
            objections = [*faults, f"{path} exists already."] if exists else faults
            way_on = f"Replace {os.path.basename(os.path.normpath(path))}" if exists else "Save it anyway"
            return {"good": False, "text": "\n".join(["Nothing was saved.", *objections]), "way_on": way_on}
        saved = str(save_result(self.workspace, full_path))
        verdict = Verdict(good=not faults, text="\n".join([saved, "It will not run.", *faults]) if faults else saved)
        self._last_saving = _Saving(self.workspace.edits, full_path, os.stat(full_path).st_mtime_ns, verdict)
        return verdict

    # Edits

    def cut(self, key: str, node: int, side: str) -> None:
        """Makes what a node of a diagram gives the only outputs, or inputs."""
        cut = cut_after if one_of("side", side, ("output", "input")) == "output" else cut_before
        self._push(cut(self.workspace, self.workspace.diagrams[key], node))

    def fix(self, name: str, shape: str | None = None, value: str | None = None) -> None:
        """Fixes an input's shape or its value. Empty text lets it go again."""
        workspace = self.workspace
        if shape is not None:
            workspace = with_shape(workspace, name, shape)
        if value is not None:
            workspace = with_value(workspace, name, value)
        self._push(workspace)

    def size(self, name: str, text: str) -> None:
        """Gives a named size a number in all inputs. Empty text opens it again."""
        self._push(with_named_size(self.workspace, name, text))

    def fit(self) -> None:
        """Fixes the inputs' shapes to the nearest that the model takes."""
        self._push(fitted(self.workspace))

    def choose(self, passes: str | None = None, executor: str | None = None) -> None:
        """Chooses the passes or the executor."""
        workspace = self.workspace
        if passes is not None:
            passes = one_of("passes", passes, ("none", *PASSES))
            self._push(workspace.edited(replace(workspace.edits, passes=passes, freezes=passes != "given")))
        else:
            self._push(workspace.with_run(workspace.feeds, executor or workspace.executor))

    def feed(self, name: str, text: str = "", path: str = "", upload: Upload | None = None) -> None:
        """Feeds a tensor what was typed or is in a file. With none of these it is generated again, or all are."""
        self._push(fed(self.workspace, name, text, path, upload))

    def prepare(self, name: str, text: str) -> None:
        """Gives the range of the picture that a tensor is fed, or the rate of its sound."""
        self._push(with_setting(self.workspace, name, text))

    def undo(self) -> None:
        if len(self.history) > 1:
            self.history.pop()

    def _push(self, workspace: Workspace) -> None:
        self.forget_results()
        self.history.append(workspace)
