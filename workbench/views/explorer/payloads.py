"""What the browser is sent: plain data with names as text, and never a weight."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any

from workbench.analysis.summary import summarize
from workbench.graph.arrays import format_bytes
from workbench.ops.fact import format_dims
from workbench.runtime.trace import Trace
from workbench.views.model.boxes import HEADER, PADDING, ROW
from workbench.views.model.diagram import Sheet
from workbench.views.model.picture import Scene, View
from workbench.views.stories.base import Story
from workbench.views.summary import example_call
from workbench.views.text import clipped
from workbench.views.theme import FONT, KINDS, THEMES
from workbench.views.workspace.workspace import Workspace

_STATIC = Path(__file__).parents[1] / "static"
_SHARED_SCRIPTS = ("dom", "camera", "canvas", "toolbar", "timeline", "stepper", "values", "inspector", "panels", "app")
_MOST_ENDS = 40


def script(*own: str) -> str:
    """The shared JavaScript files and these, as one module."""
    constants = {"header": HEADER, "row": ROW, "padding": PADDING, "kinds": {k: v.meaning for k, v in KINDS.items()}}
    parts = [(_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in (*_SHARED_SCRIPTS, *own)]
    return "\n".join([f"const LOOK = {json.dumps(constants)};", *parts])


def stylesheet() -> str:
    """The style sheet, after the colours that it shares with the still pictures."""
    light, dark = ("".join(f"--{name}:{value};" for name, value in THEMES[t].items()) for t in ("light", "dark"))
    rules = [f".wb{{{light}--font:{FONT};color-scheme:light}}", f'.wb[data-theme="dark"]{{{dark}color-scheme:dark}}']
    rules += [f".wb .kind-{key}{{--kind:{kind.fill};--kind-ink:{kind.ink}}}" for key, kind in KINDS.items()]
    return "\n".join([*rules, *((_STATIC / name).read_text(encoding="utf-8") for name in ("chrome.css", "canvas.css"))])


def packed(data: object, level: int = 1) -> bytes:
    return gzip.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode(), level, mtime=0)


def overview_data(workspace: Workspace) -> dict[str, Any]:
    summary, edits = summarize(workspace.graph, workspace.atlas.top.shapes), workspace.edits
    index = workspace.atlas.top.outline.index
    ends = {
        side: [
            {
                "name": end.name,
                "node": index.get(end.tensor.rpartition(":")[0], -1),
                "type": f"{end.dtype or 'unknown'}{format_dims(end.dims)}",
                "shape": None if end.dims is None else ", ".join(map(str, end.dims)),
                "likely": end.likely,
                "value": repr(edits.input_values[end.name]) if end.name in edits.input_values else "",
            }
            for end in listed[:_MOST_ENDS]
        ]
        for side, listed in (("inputs", summary.inputs), ("outputs", summary.outputs))
    }
    return {
        **{key: getattr(summary, key) for key in ("nodes", "functions", "parameters", "ops", "problems", "blocking")},
        "call": example_call(workspace.graph, summary),
        **ends,
        "source": workspace.atlas.top.title,
        "totals": {"inputs": len(summary.inputs), "outputs": len(summary.outputs)},
        "signatures": list(summary.signatures),
        "signature": summary.signature,
        "bytes": format_bytes(summary.bytes),
        "cannotRun": summary.cannot_run,
        "passes": edits.passes,
        "pipeline": edits.pipeline(workspace.source),
        "executor": workspace.executor,
        "feeds": list(workspace.feeds),
        "givenTrace": isinstance(workspace.given, Trace),
        "code": workspace.code,
    }


def sheet_data(sheet: Sheet) -> dict[str, Any]:
    """What the browser needs to search a sheet, to walk its edges, and to find the box in which a node lies."""
    outline = sheet.outline
    return {
        "key": sheet.key,
        "title": clipped(sheet.title, 200),
        "trail": [(call.sheet.key, clipped(call.sheet.title, 200), call.node) for call in sheet.trail()],
        "root": outline.root,
        "names": [*(node.name for node in outline.nodes), *(group.name for group in outline.groups)],
        "ops": [node.op for node in outline.nodes],
        "parent": outline.parent,
        "sources": outline.sources,
    }


def story_data(story: Story) -> dict[str, Any]:
    return {
        "home": story.home.key,
        "opening": story.opening,
        "problem": story.problem,
        "moments": story.moments,
        "jumps": {name: steps for name, steps in story.jumps.items() if steps},
        "tables": [table._asdict() for table in story.tables if table.rows],
        **story.extras,
    }


def view_data(view: View) -> dict[str, Any]:
    return {"open": sorted(view.open), "root": view.root, "only": None if view.only is None else sorted(view.only)}


def view_from(data: dict[str, Any]) -> View:
    return View(frozenset(data["open"]), data["root"], None if data["only"] is None else frozenset(data["only"]))


def scene_data(scene: Scene) -> dict[str, Any]:
    def place(thing: Any) -> dict[str, Any]:
        return {key: getattr(thing, key) for key in ("item", "title", "x", "y", "width", "height")}

    return {
        "view": view_data(scene.view),
        "width": scene.width,
        "height": scene.height,
        "frames": list(map(place, scene.frames)),
        "boxes": [
            {**place(box), "kind": box.kind, "rows": box.rows, "stripes": box.stripes, "hiddenEdges": box.hidden_edges}
            for box in scene.boxes
        ],
        "edges": [{"source": e.source, "target": e.target, "kind": e.kind, "points": e.points} for e in scene.edges],
    }
