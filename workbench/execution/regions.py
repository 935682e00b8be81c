"""Sorts a program into nested regions: straight runs of steps, and loops that contain them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from workbench.execution.program import Program, Step
from workbench.ops import Role

MOST_NESTED_LOOPS = 16  # Python compiles at most 20 nested blocks

Frame = tuple[str, ...]


@dataclass(eq=False)
class Region:
    """The steps of one frame in an order in which they can run, with each inner loop as one item."""

    frame: Frame
    items: list[Step | Region] = field(default_factory=list)
    enters: list[Step] = field(default_factory=list)

    def with_role(self, role: Role) -> list[Step]:
        return [item for item in self.items if isinstance(item, Step) and item.role is role]


def regions(program: Program) -> Region | None:
    """The outermost region; None if a loop's result feeds that same loop, so that it cannot run as one item."""
    if not program.has_frames:
        return Region((), list(program.steps.values()))
    steps = program.steps
    by_frame: dict[Frame, Region] = {(): Region(())}
    for step in steps.values():
        if step.role is Role.ENTER:
            if step.output_frame not in by_frame:
                by_frame[step.output_frame] = Region(step.output_frame)
                by_frame[step.frame].items.append(by_frame[step.output_frame])
            by_frame[step.output_frame].enters.append(step)
        by_frame[step.frame].items.append(step)
    if max(map(len, by_frame)) > MOST_NESTED_LOOPS:
        return None

    def needs(item: Step | Region) -> Iterator[Step | Region]:
        if isinstance(item, Region):
            yield from item.enters
            return
        for source in (steps[name] for name in item.node.sources()):
            if source.role is Role.EXIT:
                yield by_frame[source.frame]
            elif source.frame == item.frame and source.role is not Role.NEXT:
                yield source

    for region in by_frame.values():
        placed: dict[Step | Region, None] = {}
        for root in region.items:
            path = {} if root in placed else {root: needs(root)}
            while path:
                item = next(reversed(path))
                needed = next((other for other in path[item] if other not in placed), None)
                if needed is None:
                    placed[path.popitem()[0]] = None
                elif needed in path:
                    return None
                else:
                    path[needed] = needs(needed)
        region.items = list(placed)
    return by_frame[()]
