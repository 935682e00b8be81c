"""What is written in the box of a node or a closed group, and how large that makes it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.analysis.kinds import kind_of
from workbench.errors import counted
from workbench.graph import Array
from workbench.graph.arrays import format_array
from workbench.ops import Fact
from workbench.ops.fact import format_dims
from workbench.views.model.diagram import Sheet
from workbench.views.text import clipped, text_width

HEADER, ROW, PADDING, TITLE_SIZE, ROW_SIZE = 20, 15, 8, 12, 11
_MOST_WEIGHTS, _MOST_SHAPES, _LONGEST_NAME, _LONGEST_SHAPE = 5, 8, 38, 60
_RANK = {"missing": 0, "layer": 1, "reduce": 2, "state": 3, "math": 4, "control": 5}


class Row(NamedTuple):
    """A line in a box: `key` on the left and `text` on the right, or with no key, `text` on the left.

    `item` is the node of a weight, or the position of a function among those that the node calls.
    """

    kind: str  # name, weight, function, end, shape or unknown
    text: str
    key: str = ""
    item: int = -1


@dataclass(slots=True)
class Box:
    """`kind` is `group`, `outside` (a neighbour of the scope that is shown), or a key of `theme.KINDS`."""

    item: int
    kind: str
    title: str
    name: str
    rows: list[Row]
    frame: int
    stripes: list[str] = field(default_factory=list)  # for a group, the kinds of the nodes inside
    hidden_edges: int = 0
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    def __post_init__(self) -> None:
        title = text_width(self.title, TITLE_SIZE, bold=True) + (16 if self.kind == "group" else 0)
        rows = (text_width(row.key + row.text, ROW_SIZE) + 10 * bool(row.key) for row in self.rows)
        self.width = math.ceil((max(title, 72, *rows) + 2 * PADDING) / 12) * 12  # in steps, so an edit seldom moves it
        self.height = HEADER + ROW * len(self.rows) + 5 * bool(self.rows)


def describe_fact(fact: Fact) -> str:
    """A tensor's type; for a handle, also the shape of what it refers to."""
    return f"{fact.dtype} of {format_dims(fact.held.dims)}" if fact.held and fact.held.dims is not None else str(fact)


def is_unknown(fact: Fact) -> bool:
    """Whether the inputs' shapes leave this shape open."""
    return fact.dims is None or any("?" in str(size) for size in fact.dims if not isinstance(size, int))


def brief_value(value: Array) -> str:
    return clipped(format_array(value, 4).removesuffix("."), 34)


def node_box(sheet: Sheet, number: int, frame: int) -> Box:
    node, value = sheet.node(number), sheet.stored_value(number)
    scope = sheet.outline.group(frame).scope
    label = node.name.rpartition("/")[2] if f"{node.name}/" == scope else node.name.removeprefix(scope)
    longest = 24 if node.op in ("_Arg", "_Retval") else _LONGEST_NAME  # these stand side by side, often by the dozen
    rows = [Row("name", clipped(label, longest))] if label != node.op else []
    if node.name in sheet.end_names:
        end, name = sheet.end_names[node.name]
        rows.append(Row("end", end if name == node.name else clipped(f"{end} {name}", _LONGEST_NAME)))
    rows += _weight_rows(sheet, number)
    if value is not None and 0 < value.size <= 4:
        rows.append(Row("weight", brief_value(value), "value"))
    functions = list(enumerate(sheet.functions(number)))[:_MOST_WEIGHTS]
    rows += [
        Row("function", f"{clipped(f.name, 30)} →", clipped(key, 14), position) for position, (key, f) in functions
    ]
    rows += _output_rows(sheet, number)
    return Box(number, kind_of(sheet.op(number)), clipped(node.op, _LONGEST_NAME), clipped(node.name, 400), rows, frame)


def _weight_rows(sheet: Sheet, number: int) -> list[Row]:
    outline = sheet.outline
    weights = [(place, s) for place, s in enumerate(outline.sources[number]) if s >= 0 and outline.is_weight[s]]
    names = dict(enumerate(sheet.input_names(number))) if weights else {}
    shown = weights if len(weights) <= _MOST_WEIGHTS else weights[: _MOST_WEIGHTS - 1]
    rows = []
    for place, source in shown:
        origin = outline.origin(source)
        value, fact = sheet.stored_value(origin), sheet.facts.get(outline.nodes[number].inputs[place])
        text = brief_value(value) if value is not None else clipped(describe_fact(fact), 34) if fact else "?"
        key = names.get(place, "new input" if sheet.is_overlay else f"input {place}")
        if " " in key and sheet.node(origin).op != "Const":
            key = "/".join(sheet.node(origin).name.split("/")[-2:])
        rows.append(Row("weight", text, clipped(key, 22), source))
    return rows + [Row("name", f"and {len(weights) - len(shown):,} more")] * (len(shown) < len(weights))


def _output_rows(sheet: Sheet, number: int) -> list[Row]:
    """Of several outputs, those that something takes. The inspector lists the rest."""
    outline, tensors = sheet.outline, list(sheet.outputs(number))
    if len(tensors) > 1:
        taken = {tensor for user in set(outline.users[number]) for tensor in outline.nodes[user].inputs}
        taken.update(sheet.graph.outputs.values())
        tensors = [tensor for tensor in tensors if tensor in taken] or tensors
    return _shape_rows(sheet, tensors)


def _shape_rows(sheet: Sheet, tensors: list[str], *, numbered: bool = True) -> list[Row]:
    """A row for each output. Outputs of one type share a row, so that even a wide Split shows all of its shapes."""
    alike: dict[tuple[str, bool], list[str]] = {}
    for tensor in tensors:
        if fact := sheet.facts.get(tensor):
            alike.setdefault((describe_fact(fact), is_unknown(fact)), []).append(tensor.rpartition(":")[2])
    most = _MOST_SHAPES if numbered else 2
    shown = list(alike.items())[: most + (len(alike) == most + 1)]
    rows = []
    for (text, unknown), outputs in shown:
        key = clipped(f":{','.join(outputs)}", 12) if numbered and (len(tensors) > 1 or outputs != ["0"]) else ""
        rows.append(Row("unknown" if unknown else "shape", clipped(text, _LONGEST_SHAPE), key))
    return rows + [Row("name", f"and {counted(len(alike) - len(shown), 'more shape')}")] * (len(shown) < len(alike))


def group_box(sheet: Sheet, item: int, frame: int, only: Collection[int] | None) -> Box:
    outline = sheet.outline
    members = [number for number in outline.members(item) if only is None or number in only]
    work = [number for number in members if not outline.is_weight[number]]
    counts = Counter(outline.nodes[number].op for number in work)
    kinds = {op: kind_of(sheet.op(number)) for op, number in {outline.nodes[n].op: n for n in work}.items()}
    main = sorted(counts, key=lambda op: (_RANK.get(kinds[op], len(_RANK)), -counts[op]))
    ops = ", ".join(f"{counts[op]:,} {op}" if counts[op] > 1 and not sheet.is_overlay else op for op in main[:1])
    count = "" if sheet.is_overlay else counted(len(members), "node")  # there it changes from step to step
    rows = [Row("name", clipped(" · ".join(filter(None, (count, ops))), _LONGEST_NAME + 4))]
    leaving = [link for link in outline.crossing(item) if link.tensor and outline.holds(item, link.source)]
    wanted = [link for link in leaving if link.target not in outline.aside] or leaving
    tensors = [link.tensor for link in sorted(wanted, reverse=True)]
    tensors += [f"{name}:0" for number in work if (name := outline.nodes[number].name) in sheet.end_names]
    rows += _shape_rows(sheet, list(dict.fromkeys(tensors)), numbered=False)
    group, stripes = outline.group(item), list(dict.fromkeys(kinds[op] for op in main))
    return Box(item, "group", clipped(group.label, _LONGEST_NAME + 6), clipped(group.name, 400), rows, frame, stripes)


def outside_box(sheet: Sheet, item: int) -> Box:
    name = sheet.outline.name(item)
    return Box(item, "outside", clipped(name, _LONGEST_NAME), clipped(name, 400), [], -1)
