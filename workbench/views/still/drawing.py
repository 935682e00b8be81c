"""`draw`: still pictures."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, get_args

from workbench.analysis.shapes.inference import InputShapes
from workbench.construct.extract import as_list
from workbench.errors import ArgumentError, FileError, UnknownNameError, did_you_mean
from workbench.formats.writing import write_file
from workbench.views.layout.engine import ENGINE
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Diagram
from workbench.views.model.picture import FIRST_BOXES, MOST_BOXES, View, build_picture, first_view, revealing
from workbench.views.parsing import one_of
from workbench.views.protocol.words import Measure, Side
from workbench.views.still.beside import paint_beside
from workbench.views.still.figures import DisplayList
from workbench.views.still.paint import paint
from workbench.views.still.render import to_png, to_svg
from workbench.views.still.snapshot import Snapshot, take_snapshot
from workbench.views.stories.base import Story
from workbench.views.stories.constant import ConstantStory
from workbench.views.theme import THEMES
from workbench.views.workspace.workspace import Workspace

SIDES: tuple[Side, ...] = get_args(Side)


class Pane(NamedTuple):
    """A diagram, and what shows of it."""

    diagram: Diagram
    view: View


class Drawing:
    """A still picture. It shows itself in a notebook, trusted or not, and needs no kernel afterwards."""

    def __init__(self, snapshots: Sequence[Snapshot], theme: str = "light") -> None:
        self._snapshots = snapshots  # two for a comparison
        self._theme = one_of("theme", theme, THEMES)

    @cached_property
    def _display_list(self) -> DisplayList:
        if len(self._snapshots) > 1:
            return paint_beside(self._snapshots, self._theme)
        return paint(self._snapshots[0], self._theme)

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return to_svg(self._display_list)

    def to_graphviz(self) -> Any:
        """The same boxes and edges as a `graphviz.Digraph`, which renders without a system Graphviz."""
        from workbench.views.still.dot import to_digraph

        return to_digraph(self._snapshots, self._theme)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes SVG, PNG or DOT, by the ending of `path`."""
        write_file(path, lambda target: [self.encoded(target.suffix.lower()[1:])])

    def encoded(self, format: str) -> bytes:
        """The contents of an `svg`, `png` or `dot` file."""
        if format == "png":
            return to_png(self._display_list, scale=2, most_pixels=40_000_000)
        if format not in ("svg", "dot", "gv"):
            raise FileError("a picture's name must end in .svg, .png or .dot")
        return (self.svg if format == "svg" else str(self.to_graphviz().source)).encode()

    def notebook_png(self) -> str:
        """A PNG that is small enough to be stored in a notebook, in base64."""
        return base64.b64encode(to_png(self._display_list, scale=1, most_pixels=3_000_000)).decode()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        return {"text/plain": repr(self), "image/svg+xml": self.svg, "image/png": self.notebook_png()}

    def __repr__(self) -> str:
        return f"<Drawing of {' and '.join(snapshot.title for snapshot in self._snapshots)}>"


def draw(
    thing: object,
    *,
    step: int | None = None,
    expand: bool | str | Iterable[str] = (),
    show: str = "difference",
    heat: bool | str = False,
    input_shapes: InputShapes | None = None,
    theme: str = "light",
) -> Drawing:
    """A still picture of anything that `explore` takes.

    `step` is the number of steps taken, as in the explorer; a negative one counts from the end, which is the default.
    `expand` names scopes to open or nodes to reveal, or is True to open as much as can be read. For a rewrite, `show`
    is `"before"`, `"after"`, `"difference"` or `"result"` (the new graph, laid out afresh). `heat=True` colours a trace
    by time; for costs it is `"multiply_adds"` (the default), `"parameters"` or `"memory"`. `theme` is `"light"` or
    `"dark"`.
    """
    ENGINE.start()
    workspace = Workspace.of(thing, input_shapes=input_shapes)
    story = workspace.story(workspace.mode)
    if story.problem:
        raise ArgumentError(story.problem)
    step = None if step is None else story.checked(step)
    side = one_of("show", show, SIDES)
    measure = _measure(story, heat)
    panes = default_panes(story, step, side, budget=MOST_BOXES // 2 if expand is True else FIRST_BOXES)
    for name in () if isinstance(expand, bool) else as_list(expand):
        panes = _expanded_in_any(panes, name)
    pictures = [lay_out(build_picture(diagram, view)) for diagram, view in panes]
    return Drawing([take_snapshot(picture, story, step, side=side, heat=measure) for picture in pictures], theme)


def _measure(story: Story, heat: bool | str) -> Measure | None:
    if isinstance(heat, str):
        if not story.measures:
            raise ArgumentError(f"heat={heat!r} needs something that has heat, such as wb.costs(graph) or a trace.")
        return one_of("heat", heat, story.measures)
    return story.measures[0] if heat and story.measures else story.usual_heat


def default_panes(story: Story, step: int | None, side: Side, budget: int = FIRST_BOXES) -> list[Pane]:
    """The diagrams in which a step happens, opened far enough to see it. With no `step`, the notable one."""
    if step is None:
        step = story.notable
    diagrams = [story.home] if story.second is None else [story.home, story.second]
    if step is not None:
        diagrams = [story.diagrams[scene.diagram] for scene in story.steps[step].scenes]
    if side == "result" and story.result is not None:
        diagrams = [story.result]
    only = story.chain if isinstance(story, ConstantStory) else None
    panes = []
    for diagram in diagrams:
        view = first_view(diagram.outline, only, budget=budget)
        if step is not None:
            current, lit = story.seen_from(diagram, step)
            view = revealing(diagram.outline, view, [*current, *lit])
        panes.append(Pane(diagram, view))
    return panes


def _expanded_in_any(panes: list[Pane], name: str) -> list[Pane]:
    """Of two graphs, only one need have the name."""
    errors, expanded = [], []
    for diagram, view in panes:
        try:
            expanded.append(Pane(diagram, _expanded(diagram, view, name)))
        except UnknownNameError as error:
            errors.append(error)
            expanded.append(Pane(diagram, view))
    if len(errors) == len(panes):
        raise errors[0]
    return expanded


def _expanded(diagram: Diagram, view: View, name: str) -> View:
    """The view with a scope open, or a node revealed."""
    outline = diagram.outline
    group = outline.find_group(name)
    if group is not None:
        return revealing(outline, view, outline.children(group)[:1])
    if name in outline.index:
        return revealing(outline, view, [outline.index[name]])
    inside = [number for node, number in outline.index.items() if node.startswith(f"{name}/")]
    if not inside:
        known = [*outline.index, *(group.name for group in outline.groups)]
        raise UnknownNameError(f"{diagram.title} has no scope or node {name!r}{did_you_mean(str(name), known)}.")
    return revealing(outline, view, inside)
