"""All the sheets of one explorer, by key."""

from __future__ import annotations

from workbench.analysis import Shapes, infer_shapes
from workbench.errors import UnknownNameError
from workbench.views.model.diagram import Caller, Sheet

_WRAPPERS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_PASSIVE = frozenset({"Identity", "IdentityN", "NoOp", "Placeholder", "PlaceholderWithDefault", "_Arg", "_Retval"})
_MOST_WRAPPERS = 8


class Atlas:
    """The model has the key `graph`. The second function of its node 12 has the key `graph/12.1`, and so on down."""

    def __init__(self, shapes: Shapes) -> None:
        self.top = Sheet("graph", shapes.graph.context.source or "graph", shapes)
        self._sheets = {self.top.key: self.top}

    def add(self, sheet: Sheet) -> Sheet:
        self._sheets[sheet.key] = sheet
        return sheet

    def __getitem__(self, key: str) -> Sheet:
        base, *calls = key.split("/")
        if base not in self._sheets:
            raise UnknownNameError(f"There is no sheet {key!r}. The graph may have been edited since it was drawn.")
        sheet = self._sheets[base]
        for call in calls:
            sheet = self.enter(sheet, *map(int, call.split(".")))
        return sheet

    def enter(self, sheet: Sheet, node: int, position: int) -> Sheet:
        """The body of a function that a node calls."""
        key = f"{sheet.key}/{node}.{position}"
        if key not in self._sheets:
            graph, shapes = sheet.body(node, position)
            title = sheet.functions(node)[position][1].name
            self.add(Sheet(key, title, infer_shapes(graph) if shapes is None else shapes, Caller(sheet, node)))
        return self._sheets[key]

    def opening(self) -> Sheet:
        """Where there is something to see: a SavedModel's signature is often one call, which only makes another."""
        sheet = self.top
        for _ in range(_MOST_WRAPPERS if sheet.graph.context.signature is not None else 0):
            outline = sheet.outline
            boxes = (n for n in range(outline.root) if not outline.is_weight[n] and n not in outline.aside)
            work = [number for number in boxes if outline.nodes[number].op not in _PASSIVE]
            if len(work) != 1 or outline.nodes[work[0]].op not in _WRAPPERS or not sheet.functions(work[0]):
                break
            try:
                sheet = self.enter(sheet, work[0], 0)
            except ValueError:  # a malformed function; the call can still be shown
                break
        return sheet
