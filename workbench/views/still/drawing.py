"""`draw`: still pictures."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, get_args

from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import as_list
from workbench.errors import ArgumentError, FileError, UnknownNameError, did_you_mean
from workbench.formats.writing import write_file
from workbench.views.layout.engine import ENGINE
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Diagram
from workbench.views.model.picture import FIRST_BOXES, MOST_BOXES, View, build_picture, first_view, revealing
from workbench.views.parsing import one_of
from workbench.views.protocol import Side
from workbench.views.still.paint import DisplayList, paint
from workbench.views.still.render import to_png, to_svg
from workbench.views.still.snapshot import Snapshot, take_snapshot
from workbench.views.stories.base import Story
from workbench.views.stories.constant import ConstantStory
from workbench.views.theme import THEMES
from workbench.views.workspace.workspace import Workspace

SIDES: tuple[Side, ...] = get_args(Side)


class Drawing:
    """A still picture. It shows itself in a notebook, trusted or not, and needs no kernel afterwards."""

    def __init__(self, snapshot: Snapshot, theme: str = "light") -> None:
        self._snapshot = snapshot
        self._theme = one_of("theme", theme, THEMES)

    @cached_property
    def _display_list(self) -> DisplayList:
        return paint(self._snapshot, self._theme)

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return to_svg(self._display_list)

    def to_graphviz(self) -> Any:
        """The same boxes and edges as a `graphviz.Digraph`, which renders without a system Graphviz."""
        from workbench.views.still.dot import to_digraph

        return to_digraph(self._snapshot, self._theme)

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
        return f"<Drawing of {self._snapshot.title}>"


def draw(
    thing: object,
    *,
    step: int | None = None,
    expand: bool | str | Iterable[str] = (),
    show: str = "difference",
    heat: bool = False,
    input_shapes: InputShapes | None = None,
    theme: str = "light",
) -> Drawing:
    """A still picture of a graph, its shapes, a constant, a rewrite, a trace or a function's instantiation.

    `step` is the number of steps taken, as in the explorer; without it the picture shows the end. `expand` names scopes
    to open or nodes to reveal, or is True to open as much as can be read. For a rewrite, `show` is `"before"`,
    `"after"`, `"difference"` or `"result"` (the new graph, laid out afresh). `heat` colours a trace by time.
    """
    ENGINE.start()
    workspace = Workspace.of(thing, input_shapes=input_shapes)
    story = workspace.story(workspace.mode)
    if story.problem:
        raise ArgumentError(story.problem)
    step = None if step is None else story.checked(step)
    side = one_of("show", show, SIDES)
    diagram, view = default_view(story, step, side, budget=MOST_BOXES // 2 if expand is True else FIRST_BOXES)
    if not isinstance(expand, bool):
        for name in as_list(expand):
            view = _expanded(diagram, view, name)
    picture = lay_out(build_picture(diagram, view))
    return Drawing(take_snapshot(picture, story, step, side=side, heat=heat), theme)


def default_view(story: Story, step: int | None, side: Side, budget: int = FIRST_BOXES) -> tuple[Diagram, View]:
    """The diagram in which a step happens, opened far enough to see it. With no `step`, the notable one."""
    if step is None:
        step = story.notable
    diagram = story.home if step is None else story.diagrams[story.steps[step].diagram]
    if side == "result" and story.result is not None:
        diagram = story.result
    only = story.chain if isinstance(story, ConstantStory) else None
    view = first_view(diagram.outline, only, budget=budget)
    if step is not None:
        current, lit = story.seen_from(diagram, step)
        view = revealing(diagram.outline, view, [*current, *lit])
    return diagram, view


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
