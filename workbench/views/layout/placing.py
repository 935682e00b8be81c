"""Gives a picture its coordinates. Graphviz sees only sizes and generated ids, never a name from the graph."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from workbench.views.layout.engine import ENGINE, LayoutError
from workbench.views.model.boxes import HEADER, TITLE_SIZE
from workbench.views.model.picture import Picture
from workbench.views.text import text_width

MARGIN = 16
_SETTINGS = "ranksep=.36 nodesep=.3 newrank=true"
_ATTEMPTS = (  # settings, and the seconds allowed
    ("nslimit=4 mclimit=.5", 4),
    ("nslimit=.2 nslimit1=.2 mclimit=.05 splines=line", 8),
    ("nslimit=.2 nslimit1=.2 mclimit=.05 splines=line newrank=false", 20),
)


def lay_out(picture: Picture) -> Picture:
    """Fills in the position of every box, frame and edge, in pixels from the top left corner."""
    result = _solve(_source(picture))
    left, bottom, right, top = map(float, result["bb"].split(","))
    picture.width, picture.height = right - left + 2 * MARGIN, top - bottom + 2 * MARGIN

    def point(text: str) -> tuple[float, float]:
        x, y = text.split(",")[-2:]
        return round(float(x) - left + MARGIN, 1), round(top - float(y) + MARGIN, 1)

    objects = {entry["name"]: entry for entry in result.get("objects", ())}
    for position, box in enumerate(picture.boxes):
        x, y = point(objects[f"b{position}"]["pos"])
        box.x, box.y = round(x - box.width / 2), round(y - box.height / 2)
    for position, frame in enumerate(picture.frames):
        x0, y0, x1, y1 = objects[f"cluster{position}"].get("bb", "0,0,0,0").split(",")
        frame.x, frame.y = map(round, point(f"{x0},{y1}"))
        frame.width, frame.height = round(float(x1) - float(x0)), round(float(y1) - float(y0))
    routes = {int(entry["id"]): entry for entry in result.get("edges", ())}
    for position, edge in enumerate(picture.edges):
        if route := routes.get(position, {}).get("pos"):
            tip, *curve = map(point, route.split(";")[0].split())
            edge.points = [*(curve[::-1] if edge.kind == "loop" else curve), tip]
            if edge.codes:
                edge.codes.x, edge.codes.y = point(routes[position].get("lp") or route.split()[-1])
        else:
            edge.hidden = True
    return picture


@contextmanager
def laid_out_meanwhile(pictures: Iterable[Picture]) -> Iterator[Iterator[Picture]]:
    """Has Graphviz work on the pictures while the caller does something else. It gives them in order, when asked."""
    pool = ThreadPoolExecutor(1, "workbench-layout")
    try:
        yield pool.map(lay_out, pictures)
    finally:
        pool.shutdown(cancel_futures=True)


def _source(picture: Picture) -> str:
    """The statements of a DOT graph with the picture's boxes, frames and edges."""
    ids = {box.item: f"b{position}" for position, box in enumerate(picture.boxes)}
    inside: defaultdict[int, list[str]] = defaultdict(list)
    for box in picture.boxes:
        inside[box.frame].append(f"{ids[box.item]} [width={box.width / 72:.3f} height={box.height / 72:.3f}]")
    for position, frame in reversed(list(enumerate(picture.frames))):
        room = _room(text_width(frame.title, TITLE_SIZE, bold=True) + 24)
        body = "\n".join(inside.pop(frame.item, ()))
        inside[frame.frame].append(f"subgraph cluster{position} {{ margin=12 labeljust=l label=<{room}>\n{body}\n}}")
    lines = [line for body in inside.values() for line in body]
    for position, edge in enumerate(picture.edges):
        if edge.hidden:
            continue
        source, target = ids[edge.source], ids[edge.target]
        if edge.kind == "loop":
            lines.append(f"{target} -> {source} [id={position} dir=back weight=0]")
        else:
            weight = 2 if edge.kind == "data" else 1
            label = f" label=<{_room(edge.codes.width + 6)}>" if edge.codes else ""
            lines.append(f"{source} -> {target} [id={position} weight={weight}{label}]")
    return "\n".join(['node [shape=box fixedsize=true label=""]', "edge [arrowsize=.6]", *lines])


def _room(width: float) -> str:
    """An empty label, for a line of text that is drawn later."""
    size = f'width="{round(width)}" height="{HEADER - 10}"'
    return f'<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>'


@lru_cache(maxsize=256)
def _solve(body: str) -> Any:
    """Scopes that look alike have the same source, so they are laid out once."""
    for settings, seconds in _ATTEMPTS:
        try:
            return json.loads(ENGINE.run(f"digraph {{ {_SETTINGS} {settings}\n{body}\n}}", "json0", timeout=seconds))
        except LayoutError as error:
            failure = error
    raise failure
