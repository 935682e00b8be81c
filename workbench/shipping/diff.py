"""`diff`: lists the changes between two versions of a model, without a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from workbench.construct.validate import check_whole
from workbench.display import Displayable, printable
from workbench.errors import ArgumentError, counted
from workbench.graph import Graph, node_name, split_tensor
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder
from workbench.ops.dialect import typed
from workbench.ops.roles import InputOp
from workbench.shipping.changes import Change, Differ
from workbench.shipping.matching import Side
from workbench.table import Table


class Diff(Displayable):
    """The changes from the first of two `graphs` to the second: those of the signature, and then in running order."""

    def __init__(self, graphs: tuple[Graph, Graph], changes: Sequence[Change]) -> None:
        self.graphs = graphs
        self._changes = changes

    def __iter__(self) -> Iterator[Change]:
        return iter(self._changes)

    def __len__(self) -> int:
        return len(self._changes)

    def __getitem__(self, index: int) -> Change:
        return self._changes[index]

    def table(self) -> Table:
        return Table(list(Change._fields), self._changes)

    @property
    def headline(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in self).items())
        return f"Diff: {counted(len(self), 'change')} ({kinds})" if self._changes else "Diff: no change"

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def __str__(self) -> str:
        return "\n".join([self.headline, *(printable(str(change)) for change in self)])


def diff(first: Graph, second: Graph) -> Diff:
    """Every change to the signatures, ops, attributes and weights, inside branches and loops too. Nothing is run.

    Nodes are paired by their weights and their neighbours, so a new name for an inner one is no change.
    """
    for graph in (first, second):
        if not isinstance(graph, Graph):
            raise ArgumentError(f"diff takes two graphs, not a {type(graph).__name__}. Open a file with wb.load first.")
        check_whole(graph)
    if first.context.dialect != second.context.dialect:
        raise ArgumentError("The two models are of different formats, so no op is the same. Compare them by a run.")
    with bulk_work():
        return Diff((first, second), list(_changes(typed(first), typed(second))))


def _changes(first: Graph, second: Graph) -> Iterator[Change]:
    inputs, outputs = (_paired(_ends(first, side), _ends(second, side)) for side in ("inputs", "outputs"))
    seeds, ends = (
        [(node_name(old), node_name(new)) for (_, old), (_, new) in pairs if old and new] for pairs in (inputs, outputs)
    )
    differ = Differ((_side(first), _side(second)), seeds, ends)
    yield from _of_versions(first.context.opsets, second.context.opsets)
    for word, pairs in (("input", inputs), ("output", outputs)):
        for (old_key, old), (new_key, new) in pairs:
            a, b = old and node_name(old), new and node_name(new)
            if old is None or new is None:
                yield Change("signature", a, b, f"the {word} {old_key or new_key} is {'gone' if old else 'new'}")
                continue
            if old_key != new_key:
                yield Change("signature", a, b, f"the {word} {old_key} is now called {new_key}")
            if (was := _type_of(first, old)) != (now := _type_of(second, new)):
                yield Change("signature", a, b, f"the {word} {new_key} was {was}, and is {now}")
            if word == "output" and differ.is_rewired(old, new):
                yield Change("signature", a, b, f"the output {new_key} comes from another node")
    for nodes in ends:
        yield from differ.of_values(*nodes)
    yield from differ.changes()


End = tuple[str, str | None]
"""What an input or an output is called, and its tensor. None stands for one that a graph lacks."""


def _ends(graph: Graph, side: str) -> dict[str, str]:
    """Those of the graph, and of its other signatures."""
    found = {repr(name): tensor for name, tensor in getattr(graph, side).items()}
    for key, signature in graph.context.signatures.items():
        if key != graph.context.signature:
            own = {f"{name!r} of {key!r}": tensor for name, tensor in getattr(signature, side).items()}
            found |= {name: tensor for name, tensor in own.items() if node_name(tensor) in graph.nodes}
    return found


def _paired(old: Mapping[str, str], new: Mapping[str, str]) -> list[tuple[End, End]]:
    """By name, and the rest in their order if there are as many on both sides."""
    pairs: list[tuple[End, End]] = [((key, old[key]), (key, new[key])) for key in old if key in new]
    gone = [(key, tensor) for key, tensor in old.items() if key not in new]
    come = [(key, tensor) for key, tensor in new.items() if key not in old]
    if len(gone) == len(come):
        return [*pairs, *zip(gone, come, strict=True)]
    return [*pairs, *((each, ("", None)) for each in gone), *((("", None), each) for each in come)]


def _side(graph: Graph) -> Side:
    tensors = [*_ends(graph, "inputs").values(), *_ends(graph, "outputs").values()]
    return Side(graph, [*map(node_name, tensors), *graph.context.initializers])


def _type_of(graph: Graph, tensor: str) -> str:
    """An output's shape follows from other changes, which are listed, and so only an input's counts."""
    op = Binder.of(graph)(graph.nodes[node_name(tensor)])
    kind = op.type_of_output(split_tensor(tensor)[1])
    return f"{kind} of shape {op.declared_shape}" if isinstance(op, InputOp) else str(kind)


def _of_versions(old: Mapping[str, int], new: Mapping[str, int]) -> Iterator[Change]:
    for domain in sorted(old.keys() & new.keys()):
        if old[domain] != new[domain]:
            name = f"opset of {domain}" if domain else "opset"
            yield Change("signature", None, None, f"the {name} was {old[domain]}, and is {new[domain]}")
