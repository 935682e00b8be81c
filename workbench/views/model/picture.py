"""The visible part of a diagram, as plain data: boxes, the frames of open groups, and edges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass, field, replace

from workbench.ops import Role
from workbench.views.model.boxes import Box, group_box, node_box, outside_box
from workbench.views.model.diagram import Diagram
from workbench.views.model.outline import Link, Outline
from workbench.views.protocol.words import EdgeKind
from workbench.views.text import clipped, text_width

MOST_BOXES = 400
_MOST_EDGES = 900
_ALL_OPEN = 20  # a graph of no more boxes starts with every scope open
FIRST_BOXES = 14
_FOCUSED_BOXES = 40
_MOST_CONTROL_EDGES = 3  # at one box; more are counted, and drawn on selection
_MOST_OUTSIDE = 12


@dataclass(frozen=True)
class View:
    """Which groups are open. With `root`, only that group and its neighbours are shown; with `only`, those nodes."""

    open: frozenset[int] = frozenset()
    root: int | None = None
    only: frozenset[int] | None = None


@dataclass(slots=True)
class GroupFrame:
    """The border around an open group. `frame` is the group that it lies in."""

    item: int
    title: str
    frame: int
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0


@dataclass(slots=True)
class Codes:
    """The mark on an edge whose tensor is quantized and dequantized on the way. `item` is the node that quantizes."""

    item: int
    text: str
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return text_width(self.text, 10) + 12


@dataclass(slots=True)
class Edge:
    """All the links of one kind between two boxes. A hidden edge takes no part in the layout.

    `points` are those of a cubic Bézier path, followed by the tip of the arrow.
    """

    source: int
    target: int
    kind: EdgeKind
    links: list[Link]
    hidden: bool = False
    points: list[tuple[float, float]] = field(default_factory=list)
    codes: Codes | None = None


@dataclass
class Picture:
    """What shows of a diagram in one view. Its parts have positions once it has been laid out."""

    diagram: Diagram
    view: View
    boxes: list[Box]
    frames: list[GroupFrame]  # outer ones first
    edges: list[Edge]
    width: float = 0
    height: float = 0


def first_view(outline: Outline, only: Collection[int] | None = None, *, budget: int = FIRST_BOXES) -> View:
    """Opens all of a small graph. In a large one it opens lone scopes, and then the largest ones that fit."""
    view = View(only=None if only is None else frozenset(only))
    shown = _shown_items(outline, view)

    def inside(group: int) -> list[int]:
        return [child for child in outline.children(group) if shown is None or child in shown]

    def can_open(item: int) -> bool:
        group = outline.group(item) if outline.is_group(item) else None
        return group is not None and (only is not None or not (group.is_aside or group.starts_closed))

    nodes = range(outline.root) if only is None else only
    main = [n for n in nodes if only is not None or n not in outline.aside]
    if sum(map(outline.has_a_box, main)) <= max(_ALL_OPEN, budget):
        budget = MOST_BOXES
    boxes = inside(outline.root)
    opened: set[int] = set()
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
    if len(items) > 1:
        return revealing(outline, view, items[:1])
    return replace(view, open=frozenset(around))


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
    return first_view(outline, shown, budget=_FOCUSED_BOXES)


def box_count(outline: Outline, opened: Collection[int]) -> int:
    return sum(len(outline.group(group).children) - 1 for group in (outline.root, *opened)) + 1


def _shown_items(outline: Outline, view: View) -> set[int] | None:
    """The nodes in focus and the groups around them, or None if the view shows everything."""
    if view.only is None:
        return None
    shown: set[int] = set()
    for item in view.only:
        while item >= 0 and item not in shown:
            shown.add(item)
            item = outline.parent[item]
    return shown


def build_picture(diagram: Diagram, view: View, made: dict[int, Box] | None = None) -> Picture:
    """The picture, not yet laid out. `made` keeps the boxes, for more pictures with the same `only`."""
    made = {} if made is None else made
    outline = diagram.outline
    shown = _shown_items(outline, view)
    top = outline.root if view.root is None else view.root
    picture = Picture(diagram, view, boxes=[], frames=[], edges=[])
    stack = [top]
    while stack:
        item = stack.pop()
        parent = outline.parent[item]
        is_group = outline.is_group(item)
        if not is_group or (item != top and item not in view.open):
            if item in made:
                picture.boxes.append(copy(made[item]))
                continue
            made[item] = group_box(diagram, item, parent, view.only) if is_group else node_box(diagram, item, parent)
            picture.boxes.append(made[item])
        else:
            if item != outline.root:
                picture.frames.append(GroupFrame(item, clipped(outline.group(item).label, 44), parent))
            stack += [child for child in reversed(outline.children(item)) if shown is None or child in shown]
    _connect(picture, top, shown)
    _hide_edges(picture)
    return picture


def _connect(picture: Picture, top: int, shown: set[int] | None) -> None:
    """Adds the edges, and a box for each neighbour of the group `top` that they lead to."""
    diagram, outline = picture.diagram, picture.diagram.outline
    visible, around_top = {box.item for box in picture.boxes}, set(outline.above(top))
    outside: dict[int, None] = {}

    def box_of(item: int) -> int:
        while item not in visible and outline.parent[item] not in around_top:
            item = outline.parent[item]
        return item

    edges: dict[tuple[int, int, str], Edge] = {}
    for link in dict.fromkeys(link for box in picture.boxes for link in outline.crossing(box.item)):
        if shown is not None and not (link.source in shown and link.target in shown):
            continue
        source, target = box_of(link.source), box_of(link.target)
        if strangers := [item for item in (source, target) if item not in visible]:
            if not link.tensor or (strangers[0] not in outside and len(outside) == _MOST_OUTSIDE):
                continue
            outside[strangers[0]] = None
        kind = _edge_kind(diagram, link)
        edges.setdefault((source, target, kind), Edge(source, target, kind, [])).links.append(link)
    picture.boxes += [outside_box(diagram, item) for item in outside]
    picture.edges = list(edges.values())
    for edge in picture.edges if outline.on_edges else ():
        edge.codes = _codes(diagram, edge)


def _codes(diagram: Diagram, edge: Edge) -> Codes | None:
    quantizers = list(filter(None, (diagram.outline.on_edges.get(link.source) for link in edge.links)))
    types = dict.fromkeys(str(diagram.op(number).output_dtype(0)) for number in quantizers)
    return Codes(max(quantizers), ", ".join(types)) if quantizers else None


def _edge_kind(diagram: Diagram, link: Link) -> EdgeKind:
    if not link.tensor:
        return "control"
    return "loop" if diagram.op(link.source).role is Role.NEXT else "data"


def _hide_edges(picture: Picture) -> None:
    """Keeps out of the layout what would tangle it: bundles of control edges, and edges to what is set aside."""
    outline = picture.diagram.outline
    controls = Counter(end for edge in picture.edges if edge.kind == "control" for end in (edge.source, edge.target))
    to_aside = [
        e for e in picture.edges if (e.links[0].source in outline.aside) != (e.links[0].target in outline.aside)
    ]
    for edge in picture.edges:
        if edge.kind == "control":
            of_weights = all(outline.is_weight[link.source] or outline.is_weight[link.target] for link in edge.links)
            edge.hidden = of_weights or max(controls[edge.source], controls[edge.target]) > _MOST_CONTROL_EDGES
    if len(to_aside) > _MOST_CONTROL_EDGES:
        for edge in to_aside:
            edge.hidden = True
    drawn = [edge for edge in picture.edges if not edge.hidden]
    drawn.sort(key=lambda edge: abs(edge.links[0].target - edge.links[0].source))  # the longest are left out
    for edge in drawn[_MOST_EDGES:]:
        edge.hidden = True
    hidden = Counter[int]()
    for edge in picture.edges:
        if edge.hidden:
            hidden[edge.target] += len(edge.links)
    for box in picture.boxes:
        box.hidden_edges = hidden[box.item]
