"""`write_report`: the explorer as one page that needs no kernel. Every answer that it can ask for is put in ahead."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
from collections.abc import Iterator
from html import escape
from typing import Any

from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import Names
from workbench.errors import WorkbenchError
from workbench.formats.writing import check_apart, check_destination, write_file
from workbench.graph import Graph
from workbench.views.explorer import payloads
from workbench.views.explorer.inspector import describe, story_details
from workbench.views.layout.placing import lay_out
from workbench.views.model.diagram import Sheet
from workbench.views.model.picture import View, build_scene, closing, first_view, revealing
from workbench.views.stories.base import Story
from workbench.views.text import printable
from workbench.views.workspace.running import Feeds
from workbench.views.workspace.workspace import MODES, Workspace

_MOST_FUNCTION_SHEETS = 200
_MOST_OPENED_IN_PLACE = 400  # groups on a sheet; with more, an opened scope is shown alone, so the page stays linear
_MOST_EXPLAINED = 3000  # nodes on a sheet; with more, only contradictions and the model's ends get their reasons

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}
body {{ margin: 0 }} body > .wb {{ height: 100vh; border: 0; border-radius: 0 }}</style>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/gzip" id="report">{data}</script>
<script type="module">{script}</script>
</html>
"""


def write_report(
    graph: Graph,
    path: str | os.PathLike[str],
    *,
    feeds: Feeds = None,
    input_shapes: InputShapes | None = None,
    outputs: Names | None = None,
) -> None:
    """Writes one self-contained HTML page with the explorer's picture, inspector and steppers.

    The graph is run once, on `feeds` or on generated ones. The page holds statistics and small previews of weights
    and of the values in that run, never a large tensor whole.
    """
    check_destination(path)
    if isinstance(feeds, str | os.PathLike):
        check_apart([("the path", path)], [("feeds=", feeds)])
    workspace = Workspace.of(graph, input_shapes, feeds, outputs)
    write_file(path, lambda _: [_page(workspace).encode()])


def _page(workspace: Workspace) -> str:
    script = payloads.script("formulas", "report")
    return _PAGE.format(
        title=escape(printable(workspace.atlas.top.title)),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=payloads.stylesheet(),
        data=base64.b64encode(payloads.packed(_contents(workspace), level=6)).decode(),
        script=script,
    )


def _contents(workspace: Workspace) -> dict[str, Any]:
    from tqdm.auto import tqdm

    stories = {mode: workspace.story(mode) for mode in MODES}
    told = list(_sheets(workspace, stories))
    with tqdm(
        total=sum(len(sheet.outline.parent) for sheet, _ in told), desc="Report", unit=" nodes", delay=2, disable=None
    ) as bar:
        sheets = {sheet.key: _sheet_contents(sheet, {m: stories[m] for m in modes}, bar) for sheet, modes in told}
    shapes = workspace.atlas.top.shapes
    inputs = (shapes.facts[tensor] for tensor in workspace.graph.inputs.values() if tensor in shapes.facts)
    return {
        "overview": payloads.overview_data(workspace),
        "symbols": sorted({symbol for fact in inputs for symbol in fact.symbols}),
        "stories": {mode: payloads.story_data(story) for mode, story in stories.items()},
        "sheets": sheets,
    }


def _sheets(workspace: Workspace, stories: dict[str, Story]) -> Iterator[tuple[Sheet, list[str]]]:
    """Each sheet, with the modes that have something to say on it."""
    atlas = workspace.atlas
    queue = [atlas.top]
    for sheet in queue:
        for number in range(sheet.outline.root):
            for position in range(len(sheet.functions(number)) if len(queue) < _MOST_FUNCTION_SHEETS else 0):
                with contextlib.suppress(WorkbenchError):
                    queue.append(atlas.enter(sheet, number, position))
    modes = {sheet.key: ["graph"] for sheet in queue}
    for mode, story in stories.items():
        for key in {story.home.key, story.extras.get("result", story.home.key), *(m.sheet for m in story.moments)}:
            modes[key] = [*dict.fromkeys([*modes.get(key, ()), mode])]
    return ((atlas[key], listed) for key, listed in modes.items())


def _views(sheet: Sheet) -> Iterator[tuple[str, View]]:
    """The first view, and a view for opening or closing each group."""
    outline = sheet.outline
    first = first_view(outline)
    yield "first", first
    for group in outline.groups[1:]:
        if group.item in first.open:
            yield f"close {group.item}", closing(outline, first, group.item)
        elif len(outline.groups) <= _MOST_OPENED_IN_PLACE:
            yield f"open {group.item}", revealing(outline, first, outline.children(group.item)[:1])
        else:
            yield f"open {group.item}", View(root=group.item)


def _sheet_contents(sheet: Sheet, stories: dict[str, Story], bar: Any) -> dict[str, Any]:
    outline, scenes = sheet.outline, {}
    marks: dict[str, dict[int, Any]] = {mode: {} for mode in stories}
    for name, view in _views(sheet):
        scene = lay_out(build_scene(sheet, view))
        tracks = {mode: story.tracks(scene) for mode, story in stories.items()}
        for mode, found in tracks.items():
            marks[mode] |= found.items
        own = {mode: {"edges": found.edges, "heat": found.heat} for mode, found in tracks.items()}
        scenes[name] = {**payloads.scene_data(scene), "tracks": own}
        bar.update()
    plain, is_small = Story(next(iter(stories.values())).atlas), outline.root <= _MOST_EXPLAINED
    details: list[dict[str, Any]] = []
    for item in range(len(outline.parent)):
        explain = is_small or item in sheet.contradictions or outline.name(item) in sheet.end_names
        details.append(describe(plain, sheet, item, 0, explain=explain and sheet.key.startswith(("graph", "result"))))
        bar.update(not outline.is_group(item))
    additions = {
        mode: {n: told for n in range(outline.root) if (told := story_details(story, sheet, n, story.last))["notes"]}
        for mode, story in stories.items()
    }
    return {**payloads.sheet_data(sheet), "scenes": scenes, "marks": marks, "details": details, "additions": additions}
