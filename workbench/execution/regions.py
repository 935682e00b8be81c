"""Sorts a program into nested regions: straight runs of tasks, and loops that contain them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import networkx as nx

from workbench.construct.loops import Frame
from workbench.execution.program import Program, Task
from workbench.ops import Role

MOST_NESTED_LOOPS = 16  # Python compiles at most 20 nested blocks


@dataclass(eq=False)
class Region:
    """The tasks of one frame in an order in which they can run, with each inner loop as one item."""

    frame: Frame
    items: list[Task | Region] = field(default_factory=list)
    enters: list[Task] = field(default_factory=list)

    @property
    def first_iteration_enters(self) -> list[Task]:
        return [task for task in self.enters if task.enters_once]

    def with_role(self, role: Role) -> list[Task]:
        return [item for item in self.items if isinstance(item, Task) and item.role is role]


def regions(program: Program) -> Region | None:
    """The outermost region; None if a loop's result feeds that same loop, so that it cannot run as one item."""
    if not program.has_frames:
        return Region((), list(program.tasks.values()))
    tasks = program.tasks
    by_frame: dict[Frame, Region] = {(): Region(())}
    for task in tasks.values():
        if task.role is Role.ENTER:
            if task.output_frame not in by_frame:
                by_frame[task.output_frame] = Region(task.output_frame)
                by_frame[task.frame].items.append(by_frame[task.output_frame])
            by_frame[task.output_frame].enters.append(task)
        by_frame[task.frame].items.append(task)
    if max(map(len, by_frame)) > MOST_NESTED_LOOPS:
        return None

    def needs(item: Task | Region) -> Iterator[Task | Region]:
        if isinstance(item, Region):
            yield from item.enters
            return
        for source in (tasks[name] for name in item.node.sources()):
            if source.role is Role.EXIT:
                yield by_frame[source.frame]
            elif source.frame == item.frame and source.role is not Role.NEXT:
                yield source

    for region in by_frame.values():
        waiting: nx.DiGraph[Task | Region] = nx.DiGraph()
        waiting.add_nodes_from(region.items)
        waiting.add_edges_from((item, needed) for item in region.items for needed in needs(item))
        if not nx.is_directed_acyclic_graph(waiting):
            return None
        region.items = list(nx.dfs_postorder_nodes(waiting))
    return by_frame[()]
