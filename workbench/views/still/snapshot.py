"""A picture at one step of a story."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from workbench.views.model.boxes import Box, Row
from workbench.views.model.picture import GroupFrame, Picture
from workbench.views.protocol.words import Measure, Side, State
from workbench.views.stories.base import Heat, Mark, Story, mark_at

_PLAIN = Mark(0)
_WITHOUT_DIFFERENCE: dict[State, State] = {"removed": "absent", "added": "plain", "changed": "plain"}


@dataclass(frozen=True)
class Snapshot:
    """A picture with its caption, and the one mark that each box and edge has at a step."""

    picture: Picture
    title: str
    caption: str
    marks: dict[int, Mark]
    edge_marks: dict[int, Mark]
    heat: dict[int, Heat]
    measure: Measure | None
    """What the heat shows."""
    current: frozenset[int]
    """The boxes at work, and the selected one."""
    lit: frozenset[int]
    marked_step: int
    side: Side

    def mark(self, item: int) -> Mark:
        return self.marks.get(item, _PLAIN)

    def row_state(self, row: Row) -> State:
        """That of the row's weight, for as long as the node takes it."""
        born, died = row.lifetime
        if self.marked_step < born:
            return "absent"
        if died is not None and died <= self.marked_step:
            return "removed" if self.side == "difference" and born < died and not row.is_succeeded else "absent"
        return "plain" if row.weight is None else self.mark(row.weight).state

    def rows(self, box: Box) -> list[Row]:
        """Those that the box has at this step."""
        return [row for row in box.rows if self.row_state(row) != "absent"]

    def shrunk(self, box: Box) -> Box:
        """The box without the room for rows that it lacks at this step. Its top stays where it is."""
        rows = self.rows(box)
        if len(rows) == len(box.rows):
            return box
        smaller = replace(box, rows=rows)
        smaller.width = box.width
        return smaller

    def frames(self) -> list[GroupFrame]:
        """Those that have something in them at this step."""
        outline = self.picture.diagram.outline
        present = (box for box in self.picture.boxes if self.mark(box.item).state != "absent")
        filled = {group for box in present for group in outline.above(box.item)}
        return [frame for frame in self.picture.frames if frame.item in filled]

    def edge_mark(self, position: int) -> Mark:
        return self.edge_marks.get(position, _PLAIN)

    def ring(self, item: int) -> str | None:
        """The name of the colour that outlines a box, if any does."""
        if item in self.current:
            return "accent"
        return "lit" if item in self.lit else None


def take_snapshot(
    picture: Picture,
    story: Story,
    step: int | None,
    *,
    side: Side = "difference",
    heat: Measure | None = None,
    selection: int | None = None,
) -> Snapshot:
    """With no `step`, the end of the story, under its headline and with its notable step outlined."""
    diagram = picture.diagram
    marks = story.picture_marks(picture)
    if step is None:
        current, lit = story.seen_from(diagram, story.notable or 0)
        marked_step = 0 if side == "before" else story.last
    else:
        current, lit = story.seen_from(diagram, step)
        marked_step = max(step - 1, 0) if side == "before" else step
    if selection is not None:
        current = [*current, selection]
    titles = [*(call.diagram.title for call in diagram.trail()), diagram.title]
    return Snapshot(
        picture=picture,
        title=" › ".join(titles),  # noqa: RUF001
        caption=_caption(story, step),
        marks={item: _mark(listed, marked_step, side) for item, listed in marks.items.items()},
        edge_marks={position: _mark(listed, marked_step, side) for position, listed in marks.edges.items()},
        heat=marks.heat.get(heat, {}) if heat else {},
        measure=heat,
        current=_boxes_of(picture, current),
        lit=_boxes_of(picture, lit),
        marked_step=marked_step,
        side=side,
    )


def _caption(story: Story, step: int | None) -> str:
    if step is not None and story.last and (step or story.second is None):
        told = story.steps[step]
        return f"Step {step:,} of {story.last:,}: {told.title}\n{told.text}\n{told.status}"
    caption = story.problem or story.headline
    if story.second is None and story.notable and story.steps[story.notable].text:
        told = story.steps[story.notable]
        caption += f"\n{told.title}: {told.text}"
    return caption


def _mark(marks: list[Mark], step: int, side: Side) -> Mark:
    mark = mark_at(marks, step)
    if side == "difference":
        return mark
    return mark._replace(state=_WITHOUT_DIFFERENCE.get(mark.state, mark.state))


def _boxes_of(picture: Picture, items: Iterable[int]) -> frozenset[int]:
    """The boxes in which these items lie."""
    around = {outer for item in items for outer in (item, *picture.diagram.outline.above(item))}
    return frozenset(box.item for box in picture.boxes if box.item in around)
