"""`write_report`: the explorer as one page that needs no kernel. Every answer that it can ask for is put in ahead."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from typing import Any, NamedTuple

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
from workbench.views.explorer.inspector import Inspector
from workbench.views.explorer.overview import overview, size_rules
from workbench.views.explorer.packing import Packer
from workbench.views.explorer.previews import PreviewTable
from workbench.views.layout.placing import laid_out_meanwhile
from workbench.views.model.boxes import Box
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import MODEL
from workbench.views.model.picture import Picture, View, box_count, build_picture, closing, first_view, revealing
from workbench.views.protocol.hosts import (
    ReportOfTheModel,
    StoredDescription,
    StoredDetails,
    StoredDiagram,
    StoredPicture,
)
from workbench.views.protocol.stories import Labelled
from workbench.views.protocol.words import Mode
from workbench.views.stories.base import Story
from workbench.views.text import printable
from workbench.views.workspace.feeding import FeedSource
from workbench.views.workspace.workspace import MODES, Workspace

_MOST_OPENED_IN_PLACE = 2500  # boxes, in all the pictures of one diagram that have a group opened in place
_MOST_EXPLAINED = 3000  # nodes in a diagram; with more, only contradictions and the model's ends get their reasons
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


class _Tables(NamedTuple):
    """What all the diagrams of a report share."""

    formulas: FormulaTable
    previews: PreviewTable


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
    """The `Report`, packed. Each diagram is packed as soon as it is ready, so that only one is in memory."""
    from tqdm.auto import tqdm

    modes = MODES if workspace.ranked is None else workspace.modes
    stories = {mode: workspace.story(mode) for mode in tqdm(modes, desc="Analysing", unit=" modes", **_BAR)}
    tables = _Tables(FormulaTable(), PreviewTable())
    with bulk_work(), Packer(short_forms) as packer:
        told = _stories_by_diagram(workspace, stories)
        total = sum(len(diagram.outline.parent) for diagram in told)
        with tqdm(total=total, desc="Report", unit=" nodes", **_BAR) as bar, packer.entry("diagrams"):
            for diagram, its_stories in told.items():
                packer.add({diagram.key: _stored_diagram(diagram, its_stories, tables, bar.update)})
        packer.add(_all_but_diagrams(workspace, stories, tables))
        return packer.finished()


def _all_but_diagrams(workspace: Workspace, stories: dict[Mode, Story], tables: _Tables) -> ReportOfTheModel:
    facts = workspace.diagrams.top.facts
    inputs = [facts[tensor] for tensor in workspace.graph.inputs.values() if tensor in facts]
    formulas = tables.formulas
    return ReportOfTheModel(
        look=payloads.LOOK,
        overview=overview(workspace, formulas.word),
        symbols=sorted({symbol for fact in inputs for symbol in fact.symbols}),
        feeds=feed_list(workspace),
        requirements=size_rules(workspace),
        stories={mode: payloads.story_data(story, formulas.word) for mode, story in stories.items()},
        previews=tables.previews.previews,
        texts=formulas.texts,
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
    diagram: Diagram, stories: dict[Mode, Story], tables: _Tables, advance: Callable[[], object]
) -> StoredDiagram:
    """`advance` is called once for each item."""
    first, toggled = _views(diagram)
    boxes: dict[int, Box] = {}
    pictures = [build_picture(diagram, view, boxes) for view in (first, *toggled.values())]
    with laid_out_meanwhile(pictures) as laid_out:
        stored: StoredDiagram = {
            **payloads.diagram_data(diagram),
            "pictures": [],
            "opened": {group: position for position, group in enumerate(toggled, 1) if group not in first.open},
            "closed": {group: position for position, group in enumerate(toggled, 1) if group in first.open},
            "item_marks": {mode: {} for mode in stories},
            "descriptions": list(_descriptions(diagram, tables, advance)),
            "story_details": {
                mode: _details_at_the_end(story, diagram, tables.previews) for mode, story in stories.items()
            },
        }
        for picture in laid_out:
            _store_picture(stored, picture, stories, tables.formulas.word)
            advance()
    return stored


def _views(diagram: Diagram) -> tuple[View, dict[int, View]]:
    """The first view, and for each group the one in which it is opened or closed.

    Groups open in place, level by level, as long as those pictures stay few and small. Deeper ones are shown alone.
    The model as written gets more such pictures than its rewritten forms.
    """
    outline = diagram.outline
    first = first_view(outline)
    most_boxes = _MOST_OPENED_IN_PLACE if diagram.key.startswith(MODEL) else _MOST_OPENED_IN_PLACE // 3
    toggled = {group: closing(outline, first, group) for group in sorted(first.open)}

    def groups_in(groups: Iterable[int]) -> list[int]:
        return [child for group in groups for child in outline.children(group) if outline.is_group(child)]

    level = [group for group in groups_in([outline.root, *toggled]) if group not in first.open]
    boxes = 0
    while level and boxes <= most_boxes:
        in_place = {group: revealing(outline, first, outline.children(group)[:1]) for group in level}
        boxes += sum(box_count(outline, view.open) for view in in_place.values())
        if boxes <= most_boxes:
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


def _descriptions(diagram: Diagram, tables: _Tables, advance: Callable[[], object]) -> Iterator[StoredDescription]:
    outline = diagram.outline
    inspector = Inspector(diagram, tables.formulas.word)
    calls = diagram.trail()
    outermost = calls[0].diagram if calls else diagram
    has_reasons = outermost.is_model and not outermost.is_overlay
    for item in range(len(outline.parent)):
        matters = item in diagram.contradictions or outline.name(item) in diagram.end_names
        explain = has_reasons and (matters or outline.root <= _MOST_EXPLAINED)
        summary = inspector.summary(item, explain=explain)
        yield StoredDescription(**summary, values=tables.previews.stored(inspector.values(item, evaluate=explain)))
        if not outline.is_group(item):  # a group counts when its picture is laid out
            advance()


def _details_at_the_end(story: Story, diagram: Diagram, previews: PreviewTable) -> dict[int, StoredDetails]:
    outline = diagram.outline
    last = story.last
    found = {}
    for item in range(len(outline.parent)):
        details = story.group_details(diagram, item) if outline.is_group(item) else story.details(diagram, item, last)
        if details.notes:
            notes = [Labelled(label=label, text=text) for label, text in details.notes.items()]
            found[item] = StoredDetails(notes=notes, values=previews.stored(details.values))
    return found
