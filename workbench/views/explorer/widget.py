"""The explorer's Python side: its traits, and the messages between the browser and the service."""

from __future__ import annotations

import base64
import contextlib
from typing import Any

import anywidget
import traitlets

from workbench.errors import ArgumentError, UnknownNameError, WorkbenchError
from workbench.graph import Graph
from workbench.views.explorer import payloads
from workbench.views.explorer.service import CHANGES, QUERIES, Service
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Sheet
from workbench.views.model.picture import build_scene, first_view, revealing
from workbench.views.still.drawing import SIDES, Drawing, default_view, one_of
from workbench.views.still.snapshot import freeze_scene
from workbench.views.workspace.workspace import MODES, Workspace


class Explorer(anywidget.AnyWidget):
    """An interactive view of a graph. `selection`, `mode` and `step` are traits: read, set, link and observe them."""

    _esm = payloads.script("editor", "widget")
    _css = payloads.stylesheet()

    selection = traitlets.Unicode("", help="The selected node or scope; empty for none.").tag(sync=True)
    mode = traitlets.Unicode("graph", help="graph, shapes, folding, execution or functions.").tag(sync=True)
    step = traitlets.Int(0, help="The number of steps taken in the present mode.").tag(sync=True)
    _height = traitlets.Int(640).tag(sync=True)
    _opening = traitlets.Bytes().tag(sync=True)
    _shown: Any = traitlets.Dict().tag(sync=True)  # the browser's sheet, view and switches, for `picture`

    def __init__(self, workspace: Workspace, mode: str, step: int | None, height: int) -> None:
        self._service = Service(workspace)
        story = workspace.story(one_of("mode", mode, MODES))
        step = story.opening if step is None else story.checked(step)
        opening = payloads.packed(self._service.opening(mode, step))
        super().__init__(mode=mode, step=step, _height=height, _opening=opening)
        workspace.progress = self._report_progress
        self.observe(self._restart, "mode")
        self.on_msg(self._receive)

    @property
    def graph(self) -> Graph:
        """The graph with the cuts, fixed inputs and passes that were chosen in the explorer."""
        return self._service.workspace.result

    def picture(self, theme: str = "light") -> Drawing:
        """A still picture of the present view, which stays in a saved notebook."""
        workspace, shown = self._service.workspace, self._shown if self._shown.get("mode") == self.mode else {}
        story, side = workspace.story(self.mode), one_of("side", shown.get("side", "difference"), SIDES)
        step = min(self.step, story.last) if story.last else None
        if shown:
            sheet, view = workspace.atlas[shown["sheet"]], payloads.view_from(shown["view"])
        else:
            sheet, view = default_view(story, step, side)
        if sheet.outline.find(self.selection) is None and self.selection:
            sheet = next((other for other in self._sheets() if other.outline.find(self.selection) is not None), sheet)
            view = view if shown.get("sheet") == sheet.key else first_view(sheet.outline)
        selected = sheet.outline.find(self.selection) if self.selection else None
        if selected is not None and shown.get("selection") != self.selection:
            view = revealing(sheet.outline, view, [selected])
        scene = lay_out(build_scene(sheet, view))
        return Drawing(
            freeze_scene(scene, story, step, side=side, heat=bool(shown.get("heat")), selection=selected), theme
        )

    def _sheets(self) -> list[Sheet]:
        """Where a selection is looked for: the sheet in view, the one that the mode starts on, and the graph."""
        workspace = self._service.workspace
        in_view = [workspace.atlas[self._shown["sheet"]]] if self._shown else []
        return [*in_view, workspace.story(self.mode).home, workspace.atlas.top]

    @traitlets.validate("mode")
    def _check_mode(self, proposal: Any) -> str:
        return one_of("mode", proposal.value, MODES)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        story = self._service.workspace.story(self.mode)
        return min(proposal.value, story.last) if "step" in self._property_lock else story.checked(proposal.value)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> str:
        name: str = proposal.value
        if (
            not name
            or "selection" in self._property_lock
            or any(s.outline.find(name) is not None for s in self._sheets())
        ):
            return name
        graph = self._service.workspace.graph
        if (tensor := graph.find_tensor(name)) is None:
            raise UnknownNameError(f"The graph has no node or scope {graph.misspelt(name)}.")
        return tensor.rpartition(":")[0]

    def _restart(self, _: Any) -> None:
        if "mode" not in self._property_lock:  # the browser sends its own step with its mode
            self.step = self._service.workspace.story(self.mode).opening

    def _receive(self, _: Any, request: dict[str, Any], buffers: Any) -> None:
        try:
            reply = payloads.packed({"result": self._answer(request["method"], request["arguments"])})
        except (Exception, KeyboardInterrupt) as error:  # whatever goes wrong is shown in the widget
            message = str(error) if isinstance(error, WorkbenchError) else f"{type(error).__name__}: {error}"
            reply = payloads.packed({"error": message})
        self.send({"id": request.get("id")}, [reply])

    def _answer(self, method: str, arguments: dict[str, Any]) -> Any:
        if method == "export":
            return base64.b64encode(self.picture(arguments["theme"])._encoded(arguments["format"])).decode()
        if method not in (*QUERIES, *CHANGES):
            raise ArgumentError(f"The explorer has no request {method!r}.")
        history = list(self._service.history)
        result = getattr(self._service, method)(**arguments)
        try:
            if method in CHANGES:
                self._reopen()
        except BaseException:
            self._service.history = history  # the browser still shows the graph as it was
            raise
        return result

    def _reopen(self) -> None:
        opening = self._service.opening(self.mode)
        opening["edit"] = len(self._service.history)  # so that the trait changes even if the picture does not
        with self.hold_sync():
            self._shown, self._opening = {}, payloads.packed(opening)
            self.step = opening["story"]["opening"]
            if self.selection and all(sheet.outline.find(self.selection) is None for sheet in self._sheets()):
                self.selection = ""

    def _report_progress(self, text: str) -> None:
        self.send({"progress": text})

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        with contextlib.suppress(WorkbenchError):  # readers with no widgets, such as GitHub, show this instead
            data["image/png"] = self.picture()._compact_png()
        return {**data, "text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return f"<Explorer of {self._service.workspace.atlas.top.title}>"
