"""The visible part of a sheet, as plain data: boxes, the frames of open groups, and edges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from workbench.ops import Role
from workbench.views.model.boxes import Box, group_box, node_box, outside_box
from workbench.views.model.diagram import Sheet
from workbench.views.model.outline import Link, Outline
from workbench.views.text import clipped

MOST_BOXES = 400
_MOST_EDGES = 900
_ALL_OPEN = 20  # a graph of no more boxes starts with every scope open
_FIRST_VIEW = 14
_FOCUSED_VIEW = 40
_MOST_CONTROL_EDGES = 3  # at one box; more are counted, and drawn on selection
_MOST_OUTSIDE = 12


@dataclass(frozen=True)
class View:
    """Which groups are open. With `root`, only that group and its neighbours are shown; with `only`, those nodes."""

    open: frozenset[int] = frozenset()
    root: int | None = None
    only: frozenset[int] | None = None


@dataclass(slots=True)
class Frame:
    item: int
    title: str
    frame: int
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


@dataclass(slots=True)
class Edge:
    """All the links of one kind (data, control or loop) between two boxes. A hidden edge takes no part in the layout.

    `points` are those of a cubic Bézier path, followed by the tip of the arrow.
    """

    source: int
    target: int
    kind: str
    links: list[Link]
    hidden: bool = False
    points: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class Scene:
    sheet: Sheet
    view: View
    boxes: list[Box]
    frames: list[Frame]  # outer ones first
    edges: list[Edge]
    width: float = 0
    height: float = 0


def first_view(outline: Outline, only: Collection[int] | None = None, *, budget: int = _FIRST_VIEW) -> View:
    """Opens all of a small graph. In a large one it opens lone scopes, and then the largest ones that fit."""
    view = View(only=None if only is None else frozenset(only))
    shown = _shown_items(outline, view)

    def inside(group: int) -> list[int]:
        return [child for child in outline.children(group) if shown is None or child in shown]

    def can_open(item: int) -> bool:
        return outline.is_group(item) and (only is not None or not outline.group(item).is_aside)

    nodes = range(outline.root) if only is None else only
    main = [n for n in nodes if only is not None or n not in outline.aside]
    if sum(not outline.is_weight[number] for number in main) <= max(_ALL_OPEN, budget):
        budget = MOST_BOXES
    boxes, opened = inside(outline.root), set()
    closed = list(filter(can_open, boxes))
    count = len(boxes)
    while closed:
        largest = max(map(outline.size, closed))
        alike = [group for group in closed if outline.size(group) >= 0.6 * largest]  # these open together or not at all
        children = [child for group in alike for child in inside(group)]
        is_lone = len(alike) == 1 and (largest > 0.6 * len(main) or len(children) == 1)
        if not is_lone and count + len(children) - len(alike) > budget:
            break
        opened.update(alike)
        count += len(children) - len(alike)
        closed = [group for group in closed if group not in opened] + list(filter(can_open, children))
    return replace(view, open=frozenset(opened))


def revealing(outline: Outline, view: View, items: Iterable[int]) -> View:
    """The view with the groups around these items open. If that would show too much, all other groups close."""
    items = list(items)
    around = {group for item in items for group in outline.above(item) if group > outline.root}
    if view.root is not None and not all(view.root in outline.above(item) for item in items):
        view = replace(view, root=None)
    if view.only is not None and not (_shown_items(outline, view) or set()).issuperset(items):
        view = replace(view, only=None)
    for opened in (view.open | around, around):
        if box_count(outline, opened) <= MOST_BOXES:
            return replace(view, open=frozenset(opened))
    return revealing(outline, view, items[:1]) if len(items) > 1 else replace(view, open=frozenset(around))


def closing(outline: Outline, view: View, group: int) -> View:
    """The view with a group closed, and so all that lies in it."""
    opened = frozenset(other for other in view.open if other != group and group not in outline.above(other))
    if view.root == group:
        return revealing(outline, replace(view, open=opened, root=None), [group])
    return replace(view, open=opened)


def focusing(outline: Outline, nodes: Collection[int]) -> View:
    """Only these nodes. A weight brings the nodes that show it, since it has no box of its own."""
    hosts = {outline.parent[node] for node in nodes if outline.is_weight[node]}
    shown = {*nodes, *hosts} if all(outline.is_weight[node] for node in nodes) else nodes
    return first_view(outline, shown, budget=_FOCUSED_VIEW)


def box_count(outline: Outline, opened: Collection[int]) -> int:
    return sum(len(outline.group(group).children) - 1 for group in (outline.root, *opened)) + 1


def _shown_items(outline: Outline, view: View) -> set[int] | None:
    if view.only is None:
        return None
    shown: set[int] = set()
    for item in view.only:
        while item >= 0 and item not in shown:
            shown.add(item)
            item = outline.parent[item]
    return shown


def build_scene(sheet: Sheet, view: View) -> Scene:
    """The scene, not yet laid out."""
    outline = sheet.outline
    shown = _shown_items(outline, view)
    top = outline.root if view.root is None else view.root
    scene, stack = Scene(sheet, view, [], [], []), [top]
    while stack:
        item = stack.pop()
        parent = outline.parent[item]
        if not outline.is_group(item):
            scene.boxes.append(node_box(sheet, item, parent))
        elif item != top and item not in view.open:
            scene.boxes.append(group_box(sheet, item, parent, view.only))
        else:
            if item != outline.root:
                scene.frames.append(Frame(item, clipped(outline.group(item).label, 44), parent))
            stack += [child for child in reversed(outline.children(item)) if shown is None or child in shown]
    _connect(scene, top, shown)
    _hide_edges(scene)
    return scene


def _connect(scene: Scene, top: int, shown: set[int] | None) -> None:
    sheet, outline = scene.sheet, scene.sheet.outline
    visible, around_top = {box.item for box in scene.boxes}, set(outline.above(top))
    outside: dict[int, None] = {}

    def box_of(item: int) -> int:
        while item not in visible and outline.parent[item] not in around_top:
            item = outline.parent[item]
        return item

    edges: dict[tuple[int, int, str], Edge] = {}
    for link in dict.fromkeys(link for box in scene.boxes for link in outline.crossing(box.item)):
        if shown is not None and not (link.source in shown and link.target in shown):
            continue
        source, target = box_of(link.source), box_of(link.target)
        if strangers := [item for item in (source, target) if item not in visible]:
            if not link.tensor or (strangers[0] not in outside and len(outside) == _MOST_OUTSIDE):
                continue
            outside[strangers[0]] = None
        kind = "control" if not link.tensor else "loop" if sheet.op(link.source).role is Role.NEXT else "data"
        edges.setdefault((source, target, kind), Edge(source, target, kind, [])).links.append(link)
    scene.boxes += [outside_box(sheet, item) for item in outside]
    scene.edges = list(edges.values())


def _hide_edges(scene: Scene) -> None:
    """Keeps out of the layout what would tangle it: bundles of control edges, and edges to what is set aside."""
    outline = scene.sheet.outline
    controls = Counter(end for edge in scene.edges if edge.kind == "control" for end in (edge.source, edge.target))
    to_aside = [e for e in scene.edges if (e.links[0].source in outline.aside) != (e.links[0].target in outline.aside)]
    for edge in scene.edges:
        if edge.kind == "control":
            of_weights = all(outline.is_weight[link.source] or outline.is_weight[link.target] for link in edge.links)
            edge.hidden = of_weights or max(controls[edge.source], controls[edge.target]) > _MOST_CONTROL_EDGES
    for edge in to_aside if len(to_aside) > _MOST_CONTROL_EDGES else ():
        edge.hidden = True
    drawn = [edge for edge in scene.edges if not edge.hidden]
    for edge in sorted(drawn, key=lambda edge: abs(edge.links[0].target - edge.links[0].source))[_MOST_EDGES:]:
        edge.hidden = True
    hidden = Counter[int]()
    for edge in scene.edges:
        hidden[edge.target] += len(edge.links) * edge.hidden
    for box in scene.boxes:
        box.hidden_edges = hidden[box.item]
