"""`draw`: still pictures."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import as_list
from workbench.errors import ArgumentError, FileError, UnknownNameError, did_you_mean, listing
from workbench.formats.writing import write_file
from workbench.views.layout.engine import ENGINE
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Sheet
from workbench.views.model.picture import MOST_BOXES, View, build_scene, first_view, revealing
from workbench.views.still.paint import Painting, paint
from workbench.views.still.render import to_png, to_svg
from workbench.views.still.snapshot import Still, freeze_scene
from workbench.views.stories.base import Story, seen_from
from workbench.views.stories.constant import ConstantStory
from workbench.views.theme import THEMES
from workbench.views.workspace.workspace import Workspace

SIDES = ("before", "difference", "after", "result")


class Drawing:
    """A still picture. It shows itself in a notebook, trusted or not, and needs no kernel afterwards."""

    def __init__(self, still: Still, theme: str = "light") -> None:
        self._still = still
        self._theme = one_of("theme", theme, THEMES)

    @cached_property
    def _painting(self) -> Painting:
        return paint(self._still, self._theme)

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return to_svg(self._painting)

    def to_graphviz(self) -> Any:
        """The same boxes and edges as a `graphviz.Digraph`, which renders without a system Graphviz."""
        from workbench.views.still.dot import to_digraph

        return to_digraph(self._still, self._theme)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes SVG, PNG or DOT, by the ending of `path`."""
        write_file(path, lambda target: [self._encoded(target.suffix.lower()[1:])])

    def _encoded(self, format: str) -> bytes:
        if format == "png":
            return to_png(self._painting, scale=2, most_pixels=40_000_000)
        if format not in ("svg", "dot", "gv"):
            raise FileError("a picture's name must end in .svg, .png or .dot")
        return (self.svg if format == "svg" else str(self.to_graphviz().source)).encode()

    def _compact_png(self) -> str:
        return base64.b64encode(to_png(self._painting, scale=1, most_pixels=3_000_000)).decode()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        return {"text/plain": repr(self), "image/svg+xml": self.svg, "image/png": self._compact_png()}

    def __repr__(self) -> str:
        return f"<Drawing of {self._still.title}>"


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
    sheet, view = default_view(story, step, side, budget=MOST_BOXES // 2 if expand is True else None)
    for name in () if isinstance(expand, bool) else as_list(expand):
        view = _expanded(sheet, view, name)
    return Drawing(freeze_scene(lay_out(build_scene(sheet, view)), story, step, side=side, heat=heat), theme)


def default_view(story: Story, step: int | None, side: str, budget: int | None = None) -> tuple[Sheet, View]:
    """The sheet on which a step happens, opened far enough to see it."""
    shown = story.notable if step is None else step
    sheet = story.home if shown is None else story.atlas[story.moments[shown].sheet]
    if side == "result":
        sheet = story.atlas[story.extras.get("result", sheet.key)]
    only = story.chain if isinstance(story, ConstantStory) else None
    view = first_view(sheet.outline, only) if budget is None else first_view(sheet.outline, only, budget=budget)
    if shown is not None:
        current, lit = seen_from(sheet, story.moments[shown])
        view = revealing(sheet.outline, view, [*current, *lit])
    return sheet, view


def _expanded(sheet: Sheet, view: View, name: str) -> View:
    outline = sheet.outline
    item = next((g.item for g in outline.groups[1:] if g.name == name), outline.index.get(name))
    if item is None:
        inside = [number for node, number in outline.index.items() if node.startswith(f"{name}/")]
        if not inside:
            known = [*outline.index, *(group.name for group in outline.groups)]
            raise UnknownNameError(f"{sheet.title} has no scope or node {name!r}{did_you_mean(str(name), known)}.")
        return revealing(outline, view, inside)
    return revealing(outline, view, outline.children(item)[:1] if outline.is_group(item) else [item])


def one_of(what: str, given: str, allowed: Iterable[str]) -> str:
    if not isinstance(given, str) or given not in allowed:
        raise ArgumentError(f"{what} must be one of {listing(map(repr, allowed))}, not {given!r}.")
    return given
