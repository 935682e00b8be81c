"""What is written in the box of a node or a closed group, and how large that makes it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.analysis.kinds import kind_of
from workbench.errors import counted
from workbench.ops import Role
from workbench.ops.roles import LoopOp
from workbench.views.model.diagram import Diagram, InputName
from workbench.views.model.formulas import clipped_with_formulas, describe_fact, is_unknown
from workbench.views.model.overlay import Lifetime
from workbench.views.model.values import brief_value
from workbench.views.protocol.words import RowKind
from workbench.views.text import clipped, text_width

# In pixels
HEADER = 20
ROW = 15
PADDING = 8
TITLE_SIZE = 12
ROW_SIZE = 11
_NARROWEST = 72
_WIDTH_STEP = 12  # so that an edit seldom moves a box

# In characters
LONGEST_SHAPE = 60
_LONGEST_NAME = 38
_LONGEST_TOOLTIP = 400

_ALWAYS = Lifetime()
_MOST_WEIGHTS = 5
_MOST_CALLEES = 5
_MOST_SHAPES = 8
_MOST_GROUP_SHAPES = 2
_TELLING_KINDS = {"missing": 0, "layer": 1, "reduce": 2, "state": 3, "math": 4, "control": 5}  # most telling first


class Row(NamedTuple):
    """A line in a box: `key` on the left and `text` on the right, or with no key, `text` on the left."""

    kind: RowKind
    text: str
    key: str = ""
    weight: int | None = None
    """The node of the weight that the row shows."""
    callee: int | None = None
    """The position, among the node's callees, of the function that the row leads to."""
    is_main: bool = False
    """Whether that function does the node's work, unlike a loop's condition or a branch that is never taken."""
    lifetime: Lifetime = _ALWAYS
    """When the node takes the weight, in a diagram that overlays several versions of a graph."""
    is_succeeded: bool = False
    """Whether another row shows the same weight from then on, so that this one is not struck out."""

    @property
    def width(self) -> float:
        gap = 10 if self.key else 0
        return text_width(self.key + self.text, ROW_SIZE) + gap


@dataclass(slots=True)
class Box:
    """A node or a closed group in a picture. It sizes itself to its text, and the layout gives it a position."""

    item: int
    kind: str
    """`group`, `outside` (a neighbour of the group that is shown alone), or a key of `theme.KINDS`."""
    title: str
    name: str
    rows: list[Row]
    frame: int
    """The group that it lies in."""
    stripes: list[str] = field(default_factory=list)
    """For a group, the kinds of the nodes inside."""
    hidden_edges: int = 0
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    def __post_init__(self) -> None:
        title = text_width(self.title, TITLE_SIZE, bold=True)
        if self.kind == "group":
            title += 16  # for the sign that opens it
        widest = max(title, _NARROWEST, *(row.width for row in self.rows))
        self.width = math.ceil((widest + 2 * PADDING) / _WIDTH_STEP) * _WIDTH_STEP
        self.height = HEADER
        if self.rows:
            self.height += ROW * len(self.rows) + 5

    @property
    def main_callee(self) -> int | None:
        """The function that a double-click enters: the first that does the work."""
        calls = [row for row in self.rows if row.callee is not None]
        bodies = [row for row in calls if row.is_main]
        return (bodies or calls)[0].callee if calls else None


def node_box(diagram: Diagram, number: int, frame: int) -> Box:
    node = diagram.node(number)
    rows = [*_name_rows(diagram, number, frame), *_weight_rows(diagram, number)]
    value = diagram.stored_value(number)
    if value is not None and 0 < value.size <= 4:
        rows.append(Row("weight", brief_value(value), "value"))
    rows += _function_rows(diagram, number)
    rows += _shape_rows(diagram, _outputs_in_use(diagram, number), _MOST_SHAPES, numbered=True)
    kind = kind_of(diagram.op(number))
    title = node.op if len(node.op) <= _LONGEST_NAME else node.op.rpartition(".")[2]  # without its domain
    return Box(number, kind, clipped(title, _LONGEST_NAME), clipped(node.name, _LONGEST_TOOLTIP), rows, frame)


def _function_rows(diagram: Diagram, number: int) -> list[Row]:
    op = diagram.op(number)
    rows = []
    for position, (label, function) in enumerate(diagram.callees(number)[:_MOST_CALLEES]):
        is_never_taken = diagram.is_never_taken(number, function)
        title = "never taken" if is_never_taken else clipped(diagram.function_title(function.name), 30)
        is_main = function == op.repeated if isinstance(op, LoopOp) else not is_never_taken
        rows.append(Row("function", f"{title} →", clipped(label, 14), callee=position, is_main=is_main))
    return rows


def _name_rows(diagram: Diagram, number: int, frame: int) -> list[Row]:
    """The node's name within its scope, and its name as an end of the model."""
    node = diagram.node(number)
    scope = diagram.outline.group(frame).scope
    path = diagram.outline.paths[number]
    label = path.rpartition("/")[2] if f"{path}/" == scope else path.removeprefix(scope)
    stands_in_a_row = diagram.op(number).role in (Role.ARGUMENT, Role.RETURN)  # often by the dozen
    longest = 24 if stands_in_a_row else _LONGEST_NAME
    rows = []
    if label != node.op:
        rows.append(Row("name", clipped(label, longest)))
    if end := diagram.end_names.get(node.name):
        text = end.side if end.name == node.name else f"{end.side} {end.name}"
        rows.append(Row("end", clipped(text, _LONGEST_NAME)))
    return rows


def _weight_rows(diagram: Diagram, number: int) -> list[Row]:
    weights = diagram.outline.weights(number)
    if not weights:
        return []
    names = diagram.input_names(number)
    shows_all = len(weights) <= _MOST_WEIGHTS * (4 if diagram.is_overlay else 1)  # there few show at any one step
    shown = list(weights) if shows_all else list(weights)[: _MOST_WEIGHTS - 1]
    rows: list[Row] = []
    for position in shown:
        weight = weights[position]
        key = _weight_key(diagram, weight, position, names.get(position))
        node = diagram.outline.nodes[number]
        tensor = node.inputs[position]
        lifetime = diagram.overlay.lifetimes[node.name].get(tensor, _ALWAYS) if diagram.overlay else _ALWAYS
        text = _weight_text(diagram, weight, tensor)
        _add_weight_row(diagram, rows, Row("weight", text, clipped(key, 22), weight=weight, lifetime=lifetime))
    if len(shown) < len(weights):
        rows.append(Row("name", f"and {len(weights) - len(shown):,} more"))
    return rows


def _add_weight_row(diagram: Diagram, rows: list[Row], row: Row) -> None:
    """A weight that a rewrite only reaches by a shorter way takes over the place and the key of its earlier row."""
    origin = diagram.outline.origin
    for position, earlier in enumerate(rows):
        assert earlier.weight is not None and row.weight is not None
        if earlier.lifetime.died == row.lifetime.born and origin(earlier.weight) == origin(row.weight):
            rows[position : position + 1] = [earlier._replace(is_succeeded=True), row._replace(key=earlier.key)]
            return
    rows.append(row)


def _weight_key(diagram: Diagram, weight: int, position: int, name: InputName | None) -> str:
    """What the op calls the input. Where that says little, a variable goes by its own name."""
    if name is not None and not name.is_in_list:
        return name.text
    origin = diagram.outline.origin(weight)
    if diagram.op(origin).role is not Role.CONSTANT:
        return "/".join(diagram.node(origin).name.split("/")[-2:])
    if name is not None:
        return name.text
    return diagram.node(origin).name.rpartition("/")[2] if diagram.is_overlay else f"input {position}"


def _weight_text(diagram: Diagram, weight: int, tensor: str) -> str:
    value = diagram.stored_value(diagram.outline.store(weight))
    if value is not None:
        return brief_value(value)
    fact = diagram.facts.get(tensor)
    return clipped(describe_fact(fact), 34) if fact else "?"


def _outputs_in_use(diagram: Diagram, number: int) -> list[str]:
    """Of several outputs, those that something takes. The inspector lists the rest."""
    outline = diagram.outline
    tensors = list(diagram.outputs(number))
    if len(tensors) <= 1:
        return tensors
    taken = {tensor for user in outline.users(number) for tensor in outline.nodes[user].inputs}
    taken.update(diagram.graph.outputs.values())
    return [tensor for tensor in tensors if tensor in taken] or tensors


def _shape_rows(diagram: Diagram, tensors: list[str], most: int, *, numbered: bool) -> list[Row]:
    """A row for each tensor. Those of one type share a row, so that even a wide Split shows all of its shapes."""
    alike: dict[Row, list[str]] = {}
    for tensor in tensors:
        if fact := diagram.facts.get(tensor):
            row = Row("unknown" if is_unknown(fact) else "shape", describe_fact(fact))
            alike.setdefault(row, []).append(tensor.rpartition(":")[2])
    if len(alike) == most + 1:  # "and 1 more" would take the same room
        most += 1
    rows = []
    for row, outputs in list(alike.items())[:most]:
        needs_key = numbered and (len(tensors) > 1 or outputs != ["0"])
        key = clipped(f":{','.join(outputs)}", 12) if needs_key else ""
        rows.append(Row(row.kind, clipped_with_formulas(row.text, LONGEST_SHAPE), key))
    if len(alike) > most:
        rows.append(Row("name", f"and {counted(len(alike) - most, 'more shape')}"))
    return rows


def group_box(diagram: Diagram, item: int, frame: int, only: Collection[int] | None) -> Box:
    """A closed group: its size, its most telling op, and the shapes that leave it. `only` limits what is counted."""
    outline = diagram.outline
    members = [number for number in outline.members(item) if only is None or number in only]
    work = list(filter(outline.has_a_box, members))
    counts = Counter(outline.nodes[number].op for number in work)
    examples = {outline.nodes[number].op: number for number in work}
    kinds = {op: kind_of(diagram.op(number)) for op, number in examples.items()}
    ops = sorted(counts, key=lambda op: (_TELLING_KINDS.get(kinds[op], len(_TELLING_KINDS)), -counts[op]))

    has_counts = not diagram.is_overlay  # there they change from step to step
    contents = [node_count_text(diagram, members)] if has_counts else []
    if ops:
        op = ops[0]
        contents.append(f"{counts[op]:,} {op}" if has_counts and counts[op] > 1 else op)
    rows = [Row("name", clipped(" · ".join(contents), _LONGEST_NAME + 4))]
    rows += _shape_rows(diagram, _group_outputs(diagram, item, work), _MOST_GROUP_SHAPES, numbered=False)

    group = outline.group(item)
    title = clipped(group.label, _LONGEST_NAME + 6)
    stripes = list(dict.fromkeys(kinds[op] for op in ops))
    return Box(item, "group", title, clipped(group.name, _LONGEST_TOOLTIP), rows, frame, stripes)


def node_count_text(diagram: Diagram, members: Collection[int]) -> str:
    """`5 nodes`, or with the functions that they call, `5 + 120 nodes`."""
    inside = diagram.nodes_in_calls(members)
    return f"{len(members):,} + {inside:,} nodes" if inside else counted(len(members), "node")


def _group_outputs(diagram: Diagram, item: int, work: list[int]) -> list[str]:
    """The tensors that leave a group, latest first, and then the model's ends that lie in it."""
    outline = diagram.outline
    leaving = [link for link in outline.crossing(item) if link.tensor and outline.holds(item, link.source)]
    wanted = [link for link in leaving if link.target not in outline.aside] or leaving
    tensors = [link.tensor for link in sorted(wanted, reverse=True)]
    names = [outline.nodes[number].name for number in work]
    tensors += [f"{name}:0" for name in names if name in diagram.end_names]
    return list(dict.fromkeys(tensors))


def outside_box(diagram: Diagram, item: int) -> Box:
    """A neighbour of the group that is shown alone."""
    name = diagram.outline.name(item)
    return Box(item, "outside", clipped(name, _LONGEST_NAME), clipped(name, _LONGEST_TOOLTIP), [], -1)
