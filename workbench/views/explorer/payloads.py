"""Turns diagrams, pictures and stories into the plain data of `protocol`. Names stay text, and no weight is sent."""

from __future__ import annotations

import gzip
import json

from workbench.graph import node_name
from workbench.ops.roles import CallOp
from workbench.views.explorer.formulas import Worder
from workbench.views.model.boxes import HEADER, LONGEST_SHAPE, PADDING, ROW, Box, Row
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import MODEL
from workbench.views.model.picture import Edge, GroupFrame, Picture, View
from workbench.views.model.places import NodePlace
from workbench.views.protocol.hosts import Failure, Success, WidgetState
from workbench.views.protocol.pictures import (
    BoxData,
    DiagramData,
    EdgeData,
    FrameData,
    HeatData,
    Look,
    MarkData,
    MarksData,
    PictureData,
    PointData,
    Route,
    RowData,
    ViewData,
)
from workbench.views.protocol.stories import CellData, PlaceData, StepData, StoryData, TableData, TableRowData
from workbench.views.stories.base import Heat, Mark, PictureMarks, Quantity, StepTable, Story, StoryStep, TableRow
from workbench.views.text import clipped
from workbench.views.theme import KINDS

LOOK = Look(
    header=HEADER,
    row=ROW,
    padding=PADDING,
    longest_shape=LONGEST_SHAPE,
    kinds={kind: style.meaning for kind, style in KINDS.items()},
)
_LONGEST_TITLE = 200


def as_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False)


def packed(data: WidgetState | Success | Failure) -> bytes:
    """Gzipped JSON."""
    return gzip.compress(as_json(data).encode(), 1, mtime=0)


def diagram_data(diagram: Diagram) -> DiagramData:
    outline = diagram.outline
    return {
        "key": diagram.key,
        "title": clipped(diagram.title, _LONGEST_TITLE),
        "trail": [
            {"diagram": call.diagram.key, "title": clipped(call.diagram.title, _LONGEST_TITLE), "node": call.node}
            for call in diagram.trail()
        ],
        "path": str(diagram.path),
        "can_cut": _can_cut(diagram),
        "root": outline.root,
        "names": [node.name for node in outline.nodes] + [group.name for group in outline.groups],
        "parent": outline.parent,
        "ops": [node.op for node in outline.nodes],
        "aliases": _aliases(diagram),
        "sources": outline.sources,
    }


def _can_cut(diagram: Diagram) -> bool:
    calls = diagram.trail()
    outermost = calls[0].diagram if calls else diagram
    return outermost.key == MODEL and all(isinstance(call.diagram.op(call.node), CallOp) for call in calls)


def _aliases(diagram: Diagram) -> list[list[str]]:
    graph, outline = diagram.graph, diagram.outline
    tensors = dict(graph.values)
    if diagram.is_model and graph.context.signature is not None:
        tensors |= {**graph.inputs, **graph.outputs}
    found = [(node_name(tensor), name) for name, tensor in tensors.items()]
    found += [(node.name, path) for node, path in zip(outline.nodes, outline.paths, strict=True) if path != node.name]
    for number in range(outline.root) if graph.functions else ():
        found += [
            (outline.name(number), diagram.function_title(each.function.name)) for each in diagram.callees(number)
        ]
    if not found:
        return []
    aliases: list[list[str]] = [[] for _ in outline.nodes]
    for node, alias in found:
        if node in outline.index:
            aliases[outline.index[node]].append(alias)
    return aliases


def view_data(view: View) -> ViewData:
    return {"open": sorted(view.open), "root": view.root, "only": None if view.only is None else sorted(view.only)}


def view_from(data: ViewData) -> View:
    return View(frozenset(data["open"]), data["root"], None if data["only"] is None else frozenset(data["only"]))


def picture_data(picture: Picture, word: Worder = str) -> PictureData:
    return {
        "view": view_data(picture.view),
        "width": picture.width,
        "height": picture.height,
        "frames": [_frame_data(frame) for frame in picture.frames],
        "boxes": [_box_data(box, word) for box in picture.boxes],
        "edges": [_edge_data(edge) for edge in picture.edges],
    }


def _frame_data(part: GroupFrame | Box) -> FrameData:
    return {
        "item": part.item,
        "title": part.title,
        "x": part.x,
        "y": part.y,
        "width": part.width,
        "height": part.height,
    }


def _box_data(box: Box, word: Worder) -> BoxData:
    return {
        **_frame_data(box),
        "kind": box.kind,
        "rows": [_row_data(row, word) for row in box.rows],
        "stripes": box.stripes,
        "hidden_edges": box.hidden_edges,
        "main_callee": box.main_callee,
    }


def _row_data(row: Row, word: Worder) -> RowData:
    return {
        "kind": row.kind,
        "text": word(row.text),
        "key": row.key,
        "weight": row.weight,
        "callee": row.callee,
        "born": row.lifetime.born,
        "died": row.lifetime.died,
        "is_succeeded": row.is_succeeded,
    }


def _edge_data(edge: Edge) -> EdgeData:
    route: Route | None = None
    if edge.points:
        *curve, tip = (PointData(x=x, y=y) for x, y in edge.points)
        route = {"curve": curve, "tip": tip}
    data: EdgeData = {"source": edge.source, "target": edge.target, "kind": edge.kind, "route": route}
    if route and (codes := edge.codes):
        data["codes"] = {"item": codes.item, "text": codes.text, "x": codes.x, "y": codes.y, "width": codes.width}
    return data


def marks_data(marks: PictureMarks) -> MarksData:
    heat = {measure: _heat_data(by_item) for measure, by_item in marks.heat.items()}
    return {"items": mark_lists(marks.items), "edges": mark_lists(marks.edges), "heat": heat}


def mark_lists(marks: dict[int, list[Mark]]) -> dict[int, list[MarkData]]:
    return {key: list(map(_mark_data, listed)) for key, listed in marks.items()}


def _mark_data(mark: Mark) -> MarkData:
    return {"step": mark.step, "state": mark.state, "note": mark.note, "title": mark.title, "kind": mark.kind}


def _heat_data(heat: dict[int, Heat]) -> dict[int, HeatData]:
    return {item: {"share": share, "label": label, "tone": tone} for item, (share, label, tone) in heat.items()}


def story_data(story: Story, word: Worder = str) -> StoryData:
    return {
        "home": story.home.key,
        "result": None if story.result is None else story.result.key,
        "second": None if story.second is None else story.second.key,
        "opening": story.opening,
        "measures": story.measures,
        "heat": story.usual_heat,
        "totals": [{"label": label, "text": text} for label, text in story.totals.items()],
        "problem": story.problem,
        "steps": [_step_data(step, word) for step in story.steps],
        "jumps": [{"kind": kind, "steps": steps} for kind, steps in story.jumps.items() if steps],
        "tables": [_table_data(table) for table in story.tables if table.rows],
        "timeline": story.timeline,
    }


def _step_data(step: StoryStep, word: Worder) -> StepData:
    data: StepData = {
        "diagram": step.diagram,
        "title": step.title,
        "text": word(step.text),
        "nodes": step.nodes,
        "lit": step.lit,
        "status": step.status,
    }
    if step.chart:
        data["chart"] = step.chart
    if other := step.counterpart:
        data["counterpart"] = {"diagram": other.diagram, "nodes": other.nodes, "lit": other.lit}
    return data


def place_data(place: NodePlace | None) -> PlaceData | None:
    return None if place is None else {"diagram": place.diagram.key, "node": place.node}


def _table_data(table: StepTable) -> TableData:
    return {
        "title": table.title,
        "columns": table.columns,
        "rows": list(map(_table_row_data, table.rows)),
        "measure": table.measure,
    }


def _table_row_data(row: TableRow) -> TableRowData:
    target = row.target if isinstance(row.target, int) else place_data(row.target)
    return {"target": target, "cells": list(map(_cell_data, row.cells))}


def _cell_data(cell: str | Quantity) -> CellData:
    if isinstance(cell, Quantity):
        return {"text": cell.text, "value": cell.value}
    return {"text": cell, "value": None}
