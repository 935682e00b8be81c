"""The explorer's Python side: its traits, and the messages between the browser and the service."""

from __future__ import annotations

import base64
import contextlib
import uuid
from collections.abc import Iterator
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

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
    PollEndMessage,
    PollMessage,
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

_LONGEST_POLL = 0.2  # seconds for which the kernel waits for the worker, and so does not hear of a cancellation


class _NewState(NamedTuple):
    """What an edit makes of the traits."""

    state: bytes
    step: int
    lost_selection: str | None
    """The selection, if the graph no longer has it."""


class _Answer(NamedTuple):
    """A packed `Success` or `Failure`, and the state that must reach the browser before it."""

    outcome: bytes
    new_state: _NewState | None = None

    @staticmethod
    def of(reply: AnyReply, new_state: _NewState | None = None) -> _Answer:
        return _Answer(payloads.packed(Success(reply=reply)), new_state)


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
        self._worker = Worker[_Answer]()
        self._answers: SimpleQueue[tuple[str, _Answer]] = SimpleQueue()
        self._progress = ""
        self._unchecked_traits: tuple[str, ...] = ()
        self._service = Service(workspace)
        mode = workspace.checked_mode(mode)
        story = workspace.story(mode)
        step = story.opening if step is None else story.checked(step)
        state = payloads.packed(self._service.state(mode, step))
        super().__init__(mode=mode, step=step, _height=height, _key=uuid.uuid4().hex, _state=state)
        workspace.progress = self._note_progress
        self.observe(self._restart, "mode")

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
        other = (
            self._diagram_with(self.selection, self._shown)
            if pane.diagram.outline.find(self.selection) is None
            else None
        )
        return pane if other is None else Pane(other, first_view(other.outline))

    def _diagram_with(self, name: str, shown: Shown | None) -> Diagram | None:
        """Looks for a node or scope in the diagram in view, in the one that the mode starts on, and in the model."""
        diagrams = self._service.workspace.diagrams
        candidates = [diagrams[pane["diagram"]] for pane in shown["panes"]] if shown else []
        candidates += filter(None, [self._story.home, diagrams.top, self._story.second])
        return next((diagram for diagram in candidates if diagram.outline.find(name) is not None), None)

    # Traits

    @contextlib.contextmanager
    def _unchecked(self, *traits: str) -> Iterator[None]:
        """While these are set to what the browser shows, or is about to. Checking them could take a whole run."""
        self._unchecked_traits = traits
        try:
            yield
        finally:
            self._unchecked_traits = ()

    @traitlets.validate("mode")
    def _check_mode(self, proposal: Any) -> str:
        return self._service.workspace.checked_mode(proposal.value)

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> int:
        step: int = proposal.value
        return step if "step" in self._unchecked_traits else self._story.checked(step)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> str:
        name: str = proposal.value
        if not name or "selection" in self._unchecked_traits or self._diagram_with(name, self._shown):
            return name
        graph = self._service.workspace.graph
        tensor = graph.find_tensor(name)
        if tensor is None:
            raise UnknownNameError(f"The graph has no node or scope {graph.misspelt(name)}.")
        return node_name(tensor)

    def _restart(self, _: Any) -> None:
        if "mode" not in self._unchecked_traits:  # the browser sends its own step with its mode
            self.step = self._story.opening

    # Messages. All are sent from the kernel's own thread, in answer to one of the browser's: Colab may drop any other.

    def set_state(self, sync_data: Any) -> None:
        with self._unchecked(*sync_data):
            super().set_state(sync_data)

    def _receive(self, message: RequestMessage | PollMessage | NoticeMessage) -> None:
        if "request" in message:
            self._worker.submit(partial(self._work_on, message["request"]), partial(self._finish, message["id"]))
        elif "poll" in message:
            self._send_replies(_LONGEST_POLL)
            self.send(PollEndMessage(polled=message["poll"], progress=self._progress))
        elif message["notice"] == "shown":
            self._hold()
            self._send_replies(0)
        else:
            self._worker.cancel()
            if message["notice"] == "gone":
                self._service.forget_results()
                self._let_go()

    def _send_replies(self, patience: float) -> None:
        """Sends those that are ready, after waiting so many seconds for the first."""
        with contextlib.suppress(Empty):
            while True:
                request_id, answer = self._answers.get(timeout=patience)
                patience = 0
                if answer.new_state is not None:
                    self._adopt(answer.new_state)
                self.send(ReplyMessage(id=request_id), [answer.outcome])

    def _adopt(self, new: _NewState) -> None:
        with self._unchecked("step"), self.hold_sync():
            self._shown = None
            self._state = new.state
            self.step = new.step
            if self.selection == new.lost_selection:
                self.selection = ""

    # On the worker's thread

    def _work_on(self, request: KernelRequest) -> _Answer:
        match request["method"]:
            case "export":
                data = self.picture(request["theme"]).encoded(request["format"])
                return _Answer.of(ExportedFile(base64=base64.b64encode(data).decode()))
            case "cut" | "fix" | "size" | "fit" | "choose" | "feed" | "prepare" | "undo":
                return _Answer.of(None, self._edit(request))
            case _:
                return _Answer.of(requests.answer(self._service, request))

    def _edit(self, request: EditRequest) -> _NewState:
        """Makes an edit and works out the new state. If either fails, the graph stays as the browser shows it."""
        service = self._service
        history = list(service.history)
        try:
            requests.edit(service, request)
            state = payloads.packed(service.state(self._mode))
            selection = self.selection
            is_lost = self._diagram_with(selection, None) is None
            return _NewState(state, self._story.opening, selection if is_lost else None)
        except BaseException:
            service.history = history
            raise

    def _finish(self, request_id: str, answer: _Answer | BaseException) -> None:
        """Whatever went wrong is shown in the widget."""
        if isinstance(answer, BaseException):
            answer = _Answer(payloads.packed(Failure(error=_in_words(answer))))
        self._progress = ""
        self._answers.put((request_id, answer))

    def _note_progress(self, text: str) -> None:
        self._progress = text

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
