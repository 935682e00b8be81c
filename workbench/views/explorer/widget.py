"""The explorer's Python side: its traits, and the messages between the browser and the service."""

from __future__ import annotations

import base64
import contextlib
import threading
import uuid
from functools import partial
from typing import Any

import traitlets

from workbench.errors import UnknownNameError, WorkbenchError
from workbench.graph import Graph, node_name
from workbench.views.explorer import assets, payloads, requests
from workbench.views.explorer.lifetime import CollectableWidget
from workbench.views.explorer.service import Service
from workbench.views.explorer.stand_in import stand_in
from workbench.views.explorer.worker import Worker
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Diagram
from workbench.views.model.picture import build_picture, first_view, revealing
from workbench.views.parsing import one_of
from workbench.views.protocol.hosts import (
    Failure,
    NoticeMessage,
    ProgressMessage,
    ReplyMessage,
    RequestMessage,
    Shown,
    Success,
)
from workbench.views.protocol.requests import AnyReply, EditRequest, ExportedFile, KernelRequest
from workbench.views.protocol.words import Mode, Side
from workbench.views.still.drawing import SIDES, Drawing, Pane, default_panes
from workbench.views.still.snapshot import take_snapshot
from workbench.views.stories.base import Story
from workbench.views.workspace.workspace import Workspace


class Explorer(CollectableWidget):
    """An interactive view of a graph. `selection`, `mode` and `step` are traits: read, set, link and observe them."""

    _esm = assets.script("widget.js")
    _css = assets.stylesheet()

    selection = traitlets.Unicode("", help="The selected node or scope; empty for none.").tag(sync=True)
    mode = traitlets.Unicode("graph", help="The mode, as `explore` takes it.").tag(sync=True)
    step = traitlets.Int(0, help="The number of steps taken in the present mode.").tag(sync=True)
    _height = traitlets.Int(None, allow_none=True).tag(sync=True)
    _key = traitlets.Unicode().tag(sync=True)  # by which its stand-in knows it on the page
    _state = traitlets.Bytes().tag(sync=True)  # a packed `WidgetState`
    _shown: Any = traitlets.Any(None).tag(sync=True)  # a `Shown`, once a browser has said

    def __init__(self, workspace: Workspace, mode: str, step: int | None, height: int | None) -> None:
        self._worker = Worker[bytes]()
        self._traits_lock = threading.RLock()  # the worker and the kernel both set traits
        self._service = Service(workspace)
        mode = workspace.checked_mode(mode)
        story = workspace.story(mode)
        step = story.opening if step is None else story.checked(step)
        state = payloads.packed(self._service.state(mode, step))
        super().__init__(mode=mode, step=step, _height=height, _key=uuid.uuid4().hex, _state=state)
        workspace.progress = self._report_progress
        self.observe(self._restart, "mode")
        self.on_msg(self._receive)

    @property
    def graph(self) -> Graph:
        """The graph with the cuts, fixed inputs and passes that were chosen in the explorer."""
        return self._service.workspace.result

    def picture(self, theme: str = "light") -> Drawing:
        """A still picture of the present view, which stays in a saved notebook."""
        story = self._story
        shown: Shown | None = self._shown
        if shown is not None and shown["mode"] != self.mode:
            shown = None
        side = one_of("side", shown["side"], SIDES) if shown else "difference"
        heat = shown["heat"] if shown else story.usual_heat
        step = min(self.step, story.last) if story.last else None
        panes = self._present_panes(shown, step, side)
        selected = None
        if self.selection and len(panes) == 1:  # in a comparison, the step shows what is selected
            diagram, view = self._pane_with_selection(panes[0])
            selected = diagram.outline.find(self.selection)
            if selected is not None and (shown is None or shown["selection"] != self.selection):
                view = revealing(diagram.outline, view, [selected])
            panes = [Pane(diagram, view)]
        pictures = [lay_out(build_picture(diagram, view)) for diagram, view in panes]
        snapshots = [take_snapshot(each, story, step, side=side, heat=heat, selection=selected) for each in pictures]
        return Drawing(snapshots, theme)

    @property
    def _mode(self) -> Mode:
        return self._service.workspace.checked_mode(self.mode)

    @property
    def _story(self) -> Story:
        return self._service.workspace.story(self._mode)

    def _present_panes(self, shown: Shown | None, step: int | None, side: Side) -> list[Pane]:
        """What the browser shows, or would show."""
        if shown is None:
            return default_panes(self._story, step, side)
        diagrams = self._service.workspace.diagrams
        return [Pane(diagrams[pane["diagram"]], payloads.view_from(pane["view"])) for pane in shown["panes"]]

    def _pane_with_selection(self, pane: Pane) -> Pane:
        """This one, unless the selection lies in another diagram."""
        other = self._diagram_with(self.selection) if pane.diagram.outline.find(self.selection) is None else None
        return pane if other is None else Pane(other, first_view(other.outline))

    def _diagram_with(self, name: str) -> Diagram | None:
        """Looks for a node or scope in the diagram in view, in the one that the mode starts on, and in the model."""
        diagrams = self._service.workspace.diagrams
        candidates = [diagrams[pane["diagram"]] for pane in self._shown["panes"]] if self._shown else []
        candidates += filter(None, [self._story.home, diagrams.top, self._story.second])
        return next((diagram for diagram in candidates if diagram.outline.find(name) is not None), None)

    # Traits

    def _is_from_browser(self, trait: str) -> bool:
        """Whether the change under way to a trait was made in the browser."""
        return trait in self._property_lock

    @traitlets.validate("mode")
    def _check_mode(self, proposal: Any) -> str:
        return self._service.workspace.checked_mode(proposal.value)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        step: int = proposal.value
        return min(step, self._story.last) if self._is_from_browser("step") else self._story.checked(step)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> str:
        name: str = proposal.value
        if not name or self._is_from_browser("selection") or self._diagram_with(name):
            return name
        graph = self._service.workspace.graph
        tensor = graph.find_tensor(name)
        if tensor is None:
            raise UnknownNameError(f"The graph has no node or scope {graph.misspelt(name)}.")
        return node_name(tensor)

    def _restart(self, _: Any) -> None:
        if not self._is_from_browser("mode"):  # the browser sends its own step with its mode
            self.step = self._story.opening

    # Messages

    def set_state(self, sync_data: Any) -> None:
        with self._traits_lock:
            super().set_state(sync_data)

    def _receive(self, _: Any, message: RequestMessage | NoticeMessage, buffers: Any) -> None:
        if "request" in message:
            self._worker.submit(partial(self._packed_answer, message["request"]), partial(self._reply, message["id"]))
        elif message["notice"] == "shown":
            self._hold()
        else:
            self._worker.cancel()
            if message["notice"] == "gone":
                self._service.forget_results()
                self._let_go()

    def _packed_answer(self, request: KernelRequest) -> bytes:
        return payloads.packed(Success(reply=self._answer(request)))

    def _reply(self, request_id: str, outcome: bytes | BaseException) -> None:
        """Whatever went wrong is shown in the widget."""
        if isinstance(outcome, BaseException):
            outcome = payloads.packed(Failure(error=_in_words(outcome)))
        self.send(ReplyMessage(id=request_id), [outcome])

    def _answer(self, request: KernelRequest) -> AnyReply:
        match request["method"]:
            case "export":
                data = self.picture(request["theme"]).encoded(request["format"])
                return ExportedFile(base64=base64.b64encode(data).decode())
            case "cut" | "fix" | "choose" | "feed" | "prepare" | "undo":
                self._edit(request)
                return None
            case _:
                return requests.answer(self._service, request)

    def _edit(self, request: EditRequest) -> None:
        """Makes an edit and sends the new state. If either fails, the graph stays as the browser shows it."""
        service = self._service
        history = list(service.history)
        try:
            requests.edit(service, request)
            self._send_state()
        except BaseException:
            service.history = history
            raise

    def _send_state(self) -> None:
        state = payloads.packed(self._service.state(self._mode))
        with self._traits_lock, self.hold_sync():
            self._shown = None
            self._state = state
            self.step = self._story.opening
            if self.selection and self._diagram_with(self.selection) is None:
                self.selection = ""

    def _report_progress(self, text: str) -> None:
        self.send(ProgressMessage(progress=text))

    # Display

    def _repr_mimebundle_(self, **options: Any) -> Any:
        self._hold()
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return {**data, "text/plain": repr(self)}, metadata

    def _ipython_display_(self) -> None:
        """Two outputs, since JupyterLab falls back to no picture when a saved widget has lost its kernel."""
        from IPython.display import display

        data, metadata = self._repr_mimebundle_()
        display(data, metadata=metadata, raw=True)
        with contextlib.suppress(WorkbenchError):
            display(stand_in(self._key, self.picture().notebook_png()), raw=True)

    def __repr__(self) -> str:
        return f"<Explorer of {self._service.workspace.diagrams.top.title}>"


def _in_words(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Cancelled."
    return str(error) if isinstance(error, WorkbenchError) else f"{type(error).__name__}: {error}"
