"""A scene, frozen at one step of a story."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from workbench.views.model.picture import Scene
from workbench.views.stories.base import Mark, Story, mark_at, seen_from

_PLAIN = Mark(0, "")
_AFTERWARDS = {"removed": "absent", "added": "", "changed": ""}


@dataclass(frozen=True)
class Still:
    """`current` and `lit` are boxes; `marks` are by item, and `edge_marks` by the position of the edge."""

    scene: Scene
    title: str
    caption: str
    marks: dict[int, Mark]
    edge_marks: dict[int, Mark]
    heat: dict[int, tuple[float, str]]
    current: frozenset[int]
    lit: frozenset[int]

    def mark(self, item: int) -> Mark:
        return self.marks.get(item, _PLAIN)

    def edge_mark(self, position: int) -> Mark:
        return self.edge_marks.get(position, _PLAIN)


def freeze_scene(
    scene: Scene,
    story: Story,
    step: int | None,
    *,
    side: str = "difference",
    heat: bool = False,
    selection: int | None = None,
) -> Still:
    """With no `step`, the end of the story, under its headline. `side` is `before`, `after` or `difference`."""
    sheet, tracks = scene.sheet, story.tracks(scene)
    moment = story.moments[(story.notable or 0) if step is None else step]
    current, lit = seen_from(sheet, moment)
    at = story.last if step is None else step
    if side == "before":
        at = 0 if step is None else max(step - 1, 0)

    def settled(marks: list[Mark]) -> Mark:
        mark = mark_at(marks, at)
        return mark if side == "difference" else mark._replace(state=_AFTERWARDS.get(mark.state, mark.state))

    def boxes(items: Iterable[int]) -> frozenset[int]:
        visible = {box.item for box in scene.boxes}
        return frozenset(visible & {box for item in items for box in (item, *sheet.outline.above(item))})

    title = " › ".join([*(call.sheet.title for call in sheet.trail()), sheet.title])  # noqa: RUF001
    caption = story.problem or story.headline
    if step is not None and story.last:
        caption = f"Step {step:,} of {story.last:,}: {moment.title}\n{moment.text}\n{moment.status}"
    elif story.notable and moment.text:
        caption += f"\n{moment.title}: {moment.text}"
    return Still(
        scene,
        title,
        caption,
        {item: settled(marks) for item, marks in tracks.items.items()},
        {position: settled(marks) for position, marks in tracks.edges.items()},
        tracks.heat if heat else {},
        boxes([*current, *([] if selection is None else [selection])]),
        boxes(lit),
    )
