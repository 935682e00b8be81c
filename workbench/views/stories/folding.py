"""A rewrite, step by step, on one sheet that holds every node and edge that ever exists."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

from workbench.analysis import infer_shapes
from workbench.analysis.shapes import InputShapes
from workbench.graph import Graph, Node, node_name
from workbench.graph.arrays import format_array, format_bytes
from workbench.passes import Rewrite, Step
from workbench.passes.rewrite import constant_bytes
from workbench.views.model.boxes import brief_value
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.model.picture import Edge
from workbench.views.model.values import brief_statistics
from workbench.views.stories.base import MOST_ROWS, Details, Mark, Moment, Story, Table, TableRow

_LARGEST_OUTLINE = 200
_NEVER = 1 << 60


class _History:
    """Replays the steps. An edge is a tensor, or `node:^` for a control edge, together with the node that takes it."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.first = dict(rewrite.original.nodes)
        self.versions: defaultdict[str, list[tuple[int, Node | None]]] = defaultdict(list)
        self.spans: defaultdict[str, dict[str, tuple[int, int]]] = defaultdict(dict)  # by node, then by input
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        for node in self.first.values():
            self._connect(_edges(node), node.name, 0)
        for number, step in enumerate(rewrite.steps, 1):
            self._take(step, number)

    def _take(self, step: Step, number: int) -> None:
        added = {node.name: node for node in step.added}
        for name in dict.fromkeys([*(node.name for node in step.removed), *added]):
            self.versions[name].append((number, added.get(name)))
            kept = _edges(added[name]) if name in added else []
            for edge in self.spans[name].keys() - kept:
                self._disconnect(edge, name, number)
            self._connect(kept, name, number)
        for name, node in added.items():
            self.first.setdefault(name, node)
        moves = {old: [new] for old, new in step.rewired.items()}
        moves |= {f"{old}:^": [f"{name}:^" for name in new] for old, new in step.rewaited.items()}
        for old, new in moves.items():
            for user in sorted(self._users[old]):
                self._disconnect(old, user, number)
                self._connect(new, user, number)

    def _connect(self, edges: Iterable[str], user: str, number: int) -> None:
        spans = self.spans[user]
        for edge in edges:
            spans[edge] = spans.get(edge, (number,))[0], _NEVER
            self._users[edge].add(user)

    def _disconnect(self, edge: str, user: str, number: int) -> None:
        born, died = self.spans[user][edge]
        self.spans[user][edge] = born, min(died, number)
        self._users[edge].discard(user)

    def wired(self, node: Node) -> Node:
        """A node with every input that it ever has."""
        own = set(_edges(node))
        later = [edge for edge in self.spans[node.name] if edge not in own]
        if not later:
            return node
        inputs = (*node.inputs, *(edge for edge in later if not edge.endswith(":^")))
        waits = (*node.control_inputs, *(node_name(edge) for edge in later if edge.endswith(":^")))
        return node._replace(inputs=inputs, control_inputs=waits)


def _edges(node: Node) -> list[str]:
    return [*node.inputs, *(f"{name}:^" for name in node.control_inputs)]


class FoldingStory(Story):
    def __init__(self, atlas: Atlas, rewrite: Rewrite, input_shapes: InputShapes | None = None) -> None:
        super().__init__(atlas)
        self.rewrite = rewrite
        self._history = history = _History(rewrite)
        original, title = rewrite.original, atlas.top.title
        functions = {**original.functions, **rewrite.graph.functions}
        union = original.with_nodes(history.first.values(), functions=functions)
        wiring = Graph(map(history.wired, history.first.values()), union.context)
        given = {name: shape for name, shape in (input_shapes or {}).items() if union.find_tensor(name)}
        self.home = atlas.add(Sheet("folding", title, infer_shapes(union, given), wiring=wiring))
        atlas.add(Sheet("result", f"{title}, rewritten", infer_shapes(rewrite.graph)))
        self.extras = {"result": "result"}
        self.headline = rewrite.headline.replace("->", "→")
        self._tell()

    @property
    def opening(self) -> int:
        return next(iter(self.jumps["fold"]), min(1, self.last))

    def _tell(self) -> None:
        index, steps = self.home.outline.index, self.rewrite.steps
        nodes, size = len(self.rewrite.original.nodes), constant_bytes(self.rewrite.original.nodes.values())
        status = f"{nodes:,} nodes · {format_bytes(size)}"
        self.moments = [Moment("folding", "The graph as written", f"{self.headline}.", status=status)]
        rows: list[TableRow] = []
        for number, step in enumerate(steps, 1):
            names = [node.name for node in step.added[-1:] or step.removed[:1]] or [*map(node_name, step.rewired)][:1]
            outlined = itertools.chain(step.subgraph, (node.name for node in step.removed))
            lit = [index[name] for name in itertools.islice(outlined, _LARGEST_OUTLINE) if name in index]
            text = f"{step.reason}."
            if step.value is not None:
                value = format_array(step.value)
                text += f" It becomes {value}." * (value not in text) + brief_statistics(step.value)
            others = len(step.removed) - 1 if step.removed and not step.added else 0
            saved, subject = step.bytes_saved, "".join(names) + f" and {others:,} more" * bool(others)
            status = (
                f"{nodes:,} → {nodes - step.nodes_saved:,} nodes · {format_bytes(size)} → {format_bytes(size - saved)}"
            )
            nodes, size = nodes - step.nodes_saved, size - saved
            current = [index[name] for name in names if name in index]
            self.moments.append(
                Moment("folding", f"{step.rule}: {subject}", text, current, [*dict.fromkeys(lit)], status)
            )
            rows.append(
                (
                    number,
                    [subject, step.rule, (f"{step.nodes_saved:,}", step.nodes_saved), (format_bytes(saved), saved)],
                )
            )
        rows.sort(key=lambda row: -steps[row[0] - 1].nodes_saved)
        self.tables = [Table("Steps, by what they save", ("Node", "Rule", "Nodes", "Bytes"), rows[:MOST_ROWS])]
        self.jumps = {"fold": [number for number, step in enumerate(steps, 1) if step.value is not None]}

    def _is_new(self, name: str) -> bool:
        return name not in self.rewrite.original.nodes

    def _settling(self, step: int) -> list[Mark]:
        """A whole function body, once inlined, stops looking new. Later changes would be lost in it otherwise."""
        return [Mark(step + 1, "")] if self.rewrite.steps[step - 1].rule == "inline" else []

    def weight_marks(self, sheet: Sheet, node: int) -> list[Mark]:
        if sheet is not self.home:
            return []
        name = sheet.outline.name(node)
        marks = [Mark(0, "absent")] if self._is_new(name) else []
        for step, version in self._history.versions.get(name, ()):
            if version is None:
                marks.append(Mark(step, "removed", "removed"))
                continue
            note = f"= {brief_value(version.attrs['value'])}" if version.op == "Const" else "changed"
            is_new = self._is_new(name)
            marks.append(Mark(step, "added" if is_new else "changed", "new" if is_new else note, version.op))
            if is_new and step == self._history.versions[name][0][0]:
                marks += self._settling(step)
            elif is_new:
                marks[-1] = Mark(step, "changed", note, version.op)
        return marks

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        if sheet is not self.home or not sheet.outline.is_group(item):
            return self.weight_marks(sheet, item)
        names = [sheet.outline.name(number) for number in sheet.outline.members(item)]
        changes: defaultdict[int, int] = defaultdict(int)
        for name in names:
            exists = not self._is_new(name)
            for step, version in self._history.versions.get(name, ()):
                changes[step] += (version is not None) - exists
                exists = version is not None
        count = start = sum(not self._is_new(name) for name in names)
        marks = [] if start else [Mark(0, "absent")]
        for step in sorted(changes):
            count += changes[step]
            start = start or count  # a group that is new counts from its first size
            marks.append(Mark(step, "changed" if count else "removed", f"{start:,} → {count:,} nodes"))
        return marks

    def edge_marks(self, sheet: Sheet, edge: Edge) -> list[Mark]:
        if sheet is not self.home:
            return []
        name, spans = sheet.outline.name, self._history.spans
        found = [
            spans[name(link.target)].get(link.tensor or f"{name(link.source)}:^", (0, _NEVER)) for link in edge.links
        ]
        born, died = min(born for born, _ in found), max(died for _, died in found)
        marks = [Mark(0, "absent"), Mark(born, "added"), *self._settling(born)] if born else []
        return [mark for mark in marks if mark.step < died] + [Mark(died, "removed" if born < died else "absent")] * (
            died < _NEVER
        )

    def details(self, sheet: Sheet, node: int, step: int) -> Details:
        name = sheet.outline.name(node)
        versions = self._history.versions.get(name) if sheet is self.home else None
        if not versions:
            return Details()
        steps = self.rewrite.steps
        told = [f"Step {number} ({steps[number - 1].rule}): {steps[number - 1].reason}." for number, _ in versions]
        values = {f"Value after step {n}": v.attrs["value"] for n, v in versions if v is not None and v.op == "Const"}
        return Details({"What became of it": "\n".join(told)}, values)
