"""`write_report`: the explorer as one page that needs no kernel. Every answer that it can ask for is put in ahead."""

from __future__ import annotations

import base64
import gzip
import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from typing import Any

from workbench.analysis.shapes.inference import InputShapes
from workbench.comparison.sensitivity import Sensitivity
from workbench.construct.extract import Names
from workbench.feeds.files import FeedFile
from workbench.formats.writing import check_apart, check_destination, write_file
from workbench.graph import Graph
from workbench.graph.bulk import bulk_work
from workbench.views.explorer import assets, payloads
from workbench.views.explorer.feed_list import feed_list
from workbench.views.explorer.formulas import FormulaTable, Worder
from workbench.views.explorer.inspector import Inspector, details_data
from workbench.views.explorer.overview import overview, size_rules
from workbench.views.layout.placing import laid_out_meanwhile
from workbench.views.model.diagram import Diagram
from workbench.views.model.outline import Outline
from workbench.views.model.picture import Picture, View, box_count, build_picture, closing, first_view, revealing
from workbench.views.model.values import Previewer, PreviewMemory
from workbench.views.protocol.hosts import ReportOfTheModel, StoredDiagram, StoredPicture
from workbench.views.protocol.pages import Description, StoryDetails
from workbench.views.protocol.words import Mode
from workbench.views.stories.base import Story
from workbench.views.text import printable
from workbench.views.workspace.feeding import FeedSource
from workbench.views.workspace.workspace import MODES, Workspace

_MOST_OPENED_IN_PLACE = 2500  # boxes, in all the pictures of one diagram that have a group opened in place
_MOST_EXPLAINED = 3000  # nodes in a diagram; with more, only contradictions and the model's ends get their reasons
_COMPRESSION = 4  # higher levels take twice as long, and save little
_BAR: dict[str, Any] = {"delay": 2, "disable": None, "leave": False}

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'sha256-{digest}' blob:; style-src 'unsafe-inline'; img-src data:">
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
    graph: Graph | Sensitivity,
    path: str | os.PathLike[str],
    *,
    feeds: FeedSource = None,
    input_shapes: InputShapes | None = None,
    outputs: Names | None = None,
) -> None:
    """Writes one self-contained HTML page with the explorer's picture, inspector and steppers.

    The graph is run once, on `feeds` or on generated ones. The page holds statistics and small previews of weights
    and of the values in that run, never a large tensor whole. It names files without their folders.
    Of a sensitivity, it is the float model's page with that as its first mode.
    """
    check_destination(path)
    feed_files = _feed_files(feeds)
    check_apart([("the path", path)], [("feeds=", file) for file in feed_files])
    workspace = Workspace.of(graph, input_shapes, feeds, outputs)
    short_forms = {file: os.path.basename(file) for file in feed_files}
    if workspace.source.opened_by_name:
        short_forms[workspace.source.opened_by] = workspace.source.opened_by_name
    write_file(path, lambda _: [_page(workspace, _packed(workspace, short_forms)).encode()])


def _feed_files(feeds: FeedSource) -> list[str]:
    if isinstance(feeds, str):
        return [feeds]
    values = feeds.values() if isinstance(feeds, Mapping) else [feeds]
    files = [value for value in values if isinstance(value, FeedFile | os.PathLike)]
    return [file.path if isinstance(file, FeedFile) else os.fspath(file) for file in files]


def _shortened(data: Any, short_forms: Mapping[str, str]) -> Any:
    """The data with each of these texts in its short form, wherever it stands: an error may quote a path."""
    if isinstance(data, str):
        for text, short in short_forms.items():
            data = data.replace(text, short)
        return data
    if isinstance(data, dict):
        return {key: _shortened(value, short_forms) for key, value in data.items()}
    return [_shortened(item, short_forms) for item in data] if isinstance(data, list | tuple) else data


def _page(workspace: Workspace, packed: bytes) -> str:
    script = assets.script("report.js")
    return _PAGE.format(
        title=escape(printable(workspace.diagrams.top.title)),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=assets.stylesheet(),
        data=base64.b64encode(packed).decode(),
        script=script,
    )


def _packed(workspace: Workspace, short_forms: Mapping[str, str]) -> bytes:
    """The `Report` as gzipped JSON. Each diagram is packed as soon as it is ready, so that only one is in memory."""
    from tqdm.auto import tqdm

    def encoded(data: Any) -> bytes:
        text = payloads.as_json(data)
        if any(payloads.as_json(long)[1:-1] in text for long in short_forms):
            text = payloads.as_json(_shortened(data, short_forms))
        return text.encode()

    formulas = FormulaTable()
    previewer = PreviewMemory().preview
    modes = MODES if workspace.ranked is None else workspace.modes
    stories = {mode: workspace.story(mode) for mode in tqdm(modes, desc="Analysing", unit=" modes", **_BAR)}
    buffer = io.BytesIO()
    with bulk_work(), gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=_COMPRESSION, mtime=0) as packing:
        told = _stories_by_diagram(workspace, stories)
        total = sum(len(diagram.outline.parent) for diagram in told)
        packing.write(b'{"diagrams":{')
        with tqdm(total=total, desc="Report", unit=" nodes", **_BAR) as bar:
            for position, (diagram, its_stories) in enumerate(told.items()):
                stored = _stored_diagram(diagram, its_stories, formulas.word, previewer, bar.update)
                entry = encoded({diagram.key: stored})[1:-1]
                del stored
                packing.write(b"," + entry if position else entry)
        packing.write(b"}," + encoded(_all_but_diagrams(workspace, stories, formulas))[1:])
    return buffer.getvalue()


def _all_but_diagrams(workspace: Workspace, stories: dict[Mode, Story], formulas: FormulaTable) -> ReportOfTheModel:
    facts = workspace.diagrams.top.facts
    inputs = [facts[tensor] for tensor in workspace.graph.inputs.values() if tensor in facts]
    return ReportOfTheModel(
        look=payloads.LOOK,
        overview=overview(workspace, formulas.word),
        symbols=sorted({symbol for fact in inputs for symbol in fact.symbols}),
        feeds=feed_list(workspace),
        requirements=size_rules(workspace),
        stories={mode: payloads.story_data(story, formulas.word) for mode, story in stories.items()},
        formulas=formulas.trees(),  # last, when all text has been worded
    )


def _stories_by_diagram(workspace: Workspace, stories: dict[Mode, Story]) -> dict[Diagram, dict[Mode, Story]]:
    """Each diagram that a reader can reach, with the stories that have something to say in it."""
    told: dict[Diagram, dict[Mode, Story]] = {}
    for diagram in workspace.diagrams.with_bodies(workspace.diagrams.top):
        told[diagram] = {mode: story for mode, story in stories.items() if mode in ("graph", "costs", "sensitivity")}
    for mode, story in stories.items():
        keys = dict.fromkeys(step.diagram for step in story.steps)
        for diagram in (story.home, *(workspace.diagrams[key] for key in keys)):
            told.setdefault(diagram, {})[mode] = story
        for root in (story.home, story.result) if story.result else ():
            for diagram in workspace.diagrams.with_bodies(root):
                told.setdefault(diagram, {})[mode] = story
    return told


def _stored_diagram(
    diagram: Diagram, stories: dict[Mode, Story], word: Worder, previewer: Previewer, advance: Callable[[], object]
) -> StoredDiagram:
    """`advance` is called once for each item."""
    outline = diagram.outline
    first, toggled = _views(outline)
    pictures = [build_picture(diagram, view) for view in (first, *toggled.values())]
    with laid_out_meanwhile(pictures) as laid_out:
        stored: StoredDiagram = {
            **payloads.diagram_data(diagram),
            "pictures": [],
            "opened": {group: position for position, group in enumerate(toggled, 1) if group not in first.open},
            "closed": {group: position for position, group in enumerate(toggled, 1) if group in first.open},
            "item_marks": {mode: {} for mode in stories},
            "descriptions": list(_descriptions(Inspector(diagram, word, previewer), diagram, advance)),
            "story_details": {mode: _details_at_the_end(story, diagram, previewer) for mode, story in stories.items()},
        }
        for picture in laid_out:
            _store_picture(stored, picture, stories, word)
            advance()
    return stored


def _views(outline: Outline) -> tuple[View, dict[int, View]]:
    """The first view, and for each group the one in which it is opened or closed.

    Groups open in place, level by level, as long as those pictures stay few and small. Deeper ones are shown alone.
    """
    first = first_view(outline)
    toggled = {group: closing(outline, first, group) for group in sorted(first.open)}

    def groups_in(groups: Iterable[int]) -> list[int]:
        return [child for group in groups for child in outline.children(group) if outline.is_group(child)]

    level = [group for group in groups_in([outline.root, *toggled]) if group not in first.open]
    boxes = 0
    while level and boxes <= _MOST_OPENED_IN_PLACE:
        in_place = {group: revealing(outline, first, outline.children(group)[:1]) for group in level}
        boxes += sum(box_count(outline, view.open) for view in in_place.values())
        if boxes <= _MOST_OPENED_IN_PLACE:
            toggled |= in_place
        level = groups_in(level)
    alone = {group.item: View(root=group.item) for group in outline.groups[1:] if group.item not in toggled}
    return first, toggled | alone


def _store_picture(stored: StoredDiagram, picture: Picture, stories: dict[Mode, Story], word: Worder) -> None:
    data: StoredPicture = {**payloads.picture_data(picture, word), "edge_marks": {}, "heat": {}}
    for mode, story in stories.items():
        marks = payloads.marks_data(story.picture_marks(picture))
        stored["item_marks"][mode] |= marks["items"]
        data["edge_marks"][mode] = marks["edges"]
        data["heat"][mode] = marks["heat"]
    data["view"]["stored"] = len(stored["pictures"])
    stored["pictures"].append(data)


def _descriptions(inspector: Inspector, diagram: Diagram, advance: Callable[[], object]) -> Iterator[Description]:
    outline = diagram.outline
    calls = diagram.trail()
    outermost = calls[0].diagram if calls else diagram
    has_reasons = outermost.is_model and not outermost.is_overlay
    for item in range(len(outline.parent)):
        matters = item in diagram.contradictions or outline.name(item) in diagram.end_names
        yield inspector.describe(item, explain=has_reasons and (matters or outline.root <= _MOST_EXPLAINED))
        if not outline.is_group(item):  # a group counts when its picture is laid out
            advance()


def _details_at_the_end(story: Story, diagram: Diagram, previewer: Previewer) -> dict[int, StoryDetails]:
    outline = diagram.outline
    found = {}
    for item in range(len(outline.parent)):
        details = (
            story.group_details(diagram, item) if outline.is_group(item) else story.details(diagram, item, story.last)
        )
        if details.notes:
            found[item] = details_data(details, previewer)
    return found
