"""A snapshot as a `graphviz.Digraph`, for users who want to restyle it or lay it out another way."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import graphviz

from workbench.formats.writing import write_file
from workbench.views.layout.engine import ENGINE
from workbench.views.model.boxes import ROW_SIZE, TITLE_SIZE, Box
from workbench.views.still.beside import titled
from workbench.views.still.paint import STATE_COLOURS
from workbench.views.still.snapshot import Snapshot
from workbench.views.stories.base import Heat
from workbench.views.text import clipped
from workbench.views.theme import KINDS, THEMES


class BundledDigraph(graphviz.Digraph):  # type: ignore[misc]
    """A `Digraph` that renders with the Graphviz inside pygraphviz, so that no `dot` has to be installed."""

    def pipe(self, format: str | None = None, *_: Any, engine: str | None = None, **options: Any) -> bytes | str:
        data = ENGINE.run(self.source, format or self.format, engine=engine or self.engine)
        return data.decode(options["encoding"]) if options.get("encoding") else data

    def save(self, filename: Any = None, directory: Any = None, *, skip_existing: bool | None = False) -> str:
        if filename is not None:
            self.filename = os.fspath(filename)
        if directory is not None:
            self.directory = os.fspath(directory)
        path = Path(self.filepath)
        if not (skip_existing and path.exists()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, self.source.encode(self.encoding))
        return str(self.filepath)

    def render(self, filename: Any = None, directory: Any = None, view: bool = False, **options: Any) -> str:
        outfile = options.get("outfile")
        format = options.get("format") or (Path(outfile).suffix[1:] if outfile else self.format)
        source = self.save(filename or (outfile and Path(outfile).with_suffix(".gv")), directory=directory)
        target = Path(outfile or f"{source}.{format}")
        write_file(target, ENGINE.run(self.source, format, engine=options.get("engine") or self.engine))
        if options.get("cleanup"):
            os.remove(source)
        if view:
            graphviz.view(target)
        return str(target)


def to_digraph(snapshots: Sequence[Snapshot], theme: str) -> BundledDigraph:
    """The two snapshots of a comparison become a cluster each."""
    first, colours = snapshots[0], THEMES[theme]
    font = {"fontname": "Arial", "fontsize": str(ROW_SIZE), "fontcolor": colours["ink"]}
    caption = "<br/>".join(_text(clipped(line, 160)) for line in (first.title, *first.caption.split("\n")[:8]))
    settings = {"label": f"<{caption}>", "labelloc": "t", "bgcolor": colours["canvas"], "ranksep": ".36", **font}
    top = BundledDigraph(graph_attr=settings, node_attr={"shape": "plain", **font}, edge_attr={"arrowsize": ".6"})
    if len(snapshots) == 1:
        _fill(top, first, colours, "")
        return top
    for side, snapshot in zip("ab", titled(snapshots), strict=True):
        half = graphviz.Digraph(f"cluster_{side}", graph_attr={"label": f"<{_text(snapshot.title)}>"})
        _fill(half, snapshot, colours, side)
        top.subgraph(half)
    return top


def _fill(top: Any, snapshot: Snapshot, colours: dict[str, str], side: str) -> None:
    """Adds a snapshot's boxes and edges to a graph. `side` keeps their ids apart from another snapshot's."""
    picture = snapshot.picture
    graphs: defaultdict[int, Any] = defaultdict(lambda: top)
    for frame in picture.frames:
        style = {"label": f"<{_text(frame.title)}>", "labeljust": "l", "style": "rounded", "color": colours["border"]}
        graphs[frame.item] = graphviz.Digraph(f"cluster{side}{frame.item}", graph_attr=style)
    absent = {box.item for box in picture.boxes if snapshot.mark(box.item).state == "absent"}
    for box in picture.boxes:
        if box.item not in absent:
            graphs[box.frame].node(f"n{side}{box.item}", _table(snapshot, box, colours))
    for frame in reversed(picture.frames):
        graphs[frame.frame].subgraph(graphs[frame.item])
    for position, edge in enumerate(picture.edges):
        mark = snapshot.edge_mark(position)
        if not edge.hidden and mark.state != "absent" and absent.isdisjoint((edge.source, edge.target)):
            colour = colours[STATE_COLOURS.get(mark.state, "loop" if edge.kind == "loop" else "edge")]
            style = {"color": colour}
            if edge.kind != "data":
                style["style"] = "dashed"
            words = ": ".join(filter(None, [edge.codes.text if edge.codes else "", mark.note]))
            label = f"<{_text(words)}>" if words else None
            top.edge(f"n{side}{edge.source}", f"n{side}{edge.target}", label, **style)


def _text(text: str) -> str:
    """Even in an HTML label, Graphviz gives a backslash a meaning, and it refuses an empty element."""
    return escape(text).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _table(snapshot: Snapshot, box: Box, colours: dict[str, str]) -> str:
    mark = snapshot.mark(box.item)
    ring = snapshot.ring(box.item) or STATE_COLOURS.get(mark.state)
    fill, ink = colours["scope"], colours["ink"]
    if box.kind in KINDS:
        fill, ink = KINDS[box.kind].fill, KINDS[box.kind].ink
    title = f'<font color="{ink}" point-size="{TITLE_SIZE}"><b>{_text(mark.title or box.title)}</b></font>'
    lines = [f"{row.key}  {row.text}" if row.key else row.text for row in snapshot.rows(box)]
    if note := snapshot.heat.get(box.item, Heat(0, mark.note)).label:
        lines += note.split("\n")
    cells = [f'<td bgcolor="{fill}">{title}</td>', *(f'<td align="left">{_text(line)}</td>' for line in lines)]
    style = f'border="{2 if ring else 1}" color="{colours[ring or "border"]}" bgcolor="{colours["card"]}"'
    rows = "".join(f"<tr>{cell}</tr>" for cell in cells)
    return f'<<table {style} cellborder="0" cellspacing="0">{rows}</table>>'
