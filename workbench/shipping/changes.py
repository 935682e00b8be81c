"""What differs between two graphs whose nodes are paired."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from workbench.comparison.noise import energy
from workbench.construct.body import Body, function_body
from workbench.graph import Array, DType, FunctionRef, Node, NodePath, Quantization, node_name, split_tensor
from workbench.graph.arrays import fingerprint, format_array
from workbench.graph.attributes import attr_key, format_attr
from workbench.ops import Fact, Role
from workbench.ops.roles import CallerOp
from workbench.shipping.matching import Matching, Pairs, Side

Kind = Literal["weight", "attribute", "op", "added", "removed", "signature"]
_AT_THE_TOP = NodePath(), NodePath()
_SHOWN = 8  # elements of a constant


class Change(NamedTuple):
    """One difference. `first` and `second` are the paths of a node in each graph, or None where there is none."""

    kind: Kind
    first: str | None
    second: str | None
    text: str
    moved: float | None = None
    """For a weight, the length of the difference over that of the first."""

    def __str__(self) -> str:
        names = " -> ".join(dict.fromkeys(filter(None, (self.first, self.second))))
        return f"{self.kind} {names}: {self.text}" if names else f"{self.kind}: {self.text}"


class Differ:
    """For two graphs or two bodies, which lie at `paths`. `visited` has the pairs of functions that are done."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        seeds: Pairs,
        ends: Pairs,
        paths: tuple[NodePath, NodePath] = _AT_THE_TOP,
        visited: set[tuple[FunctionRef, FunctionRef]] | None = None,
    ) -> None:
        self._first, self._second = sides
        self._matching = Matching(*sides, seeds, ends)
        self._paths = paths
        self._visited = set() if visited is None else visited
        self._weights: set[tuple[str, str]] = set()

    def changes(self) -> Iterator[Change]:
        """In running order. An added node comes before the first of its users that both graphs have."""
        pairs = self._matching.pairs
        added = {name: None for name in self._second.nodes if name not in self._matching.taken}
        for name in self._first.nodes:
            if name not in pairs:
                yield self._change("removed", name, None, f"the {self._first.graph.nodes[name].op} is gone")
                continue
            before = self._second.graph.topology.ancestors([pairs[name]], lambda _: added) & added.keys()
            for new in sorted(before, key=self._second.nodes.__getitem__):
                del added[new]
                yield self._added(new)
            yield from self._of_a_pair(name, pairs[name])
        yield from map(self._added, added)

    def _added(self, name: str) -> Change:
        return self._change("added", None, name, f"the {self._second.graph.nodes[name].op} is new")

    def _change(self, kind: Kind, a: str | None, b: str | None, text: str, moved: float | None = None) -> Change:
        first, second = (name and str(path.at(name)) for path, name in zip(self._paths, (a, b), strict=True))
        return Change(kind, first, second, text, moved)

    def _of_a_pair(self, a: str, b: str) -> Iterator[Change]:
        ours, theirs = self._first.graph.nodes[a], self._second.graph.nodes[b]
        yield from self.of_values(a, b)
        inputs = [(ours.inputs[here], theirs.inputs[there]) for here, there in self._positions(ours, theirs)]
        for sources in ((node_name(old), node_name(new)) for old, new in inputs):
            are_constants = sources[0] not in self._first.nodes and sources[1] not in self._second.nodes
            if are_constants and (ours.op == theirs.op or self._have_one_shape(*sources)):
                yield from self.of_values(*sources)
        if ours.op != theirs.op:
            yield self._change("op", a, b, f"{ours.op} became {theirs.op}")
            return
        for text in _between_attributes(self._first.attributes(a), self._second.attributes(b)):
            yield self._change("attribute", a, b, text)
        types = zip(self._first.op(a).types_of_outputs, self._second.op(b).types_of_outputs, strict=False)
        for old, new in () if self._first.op(a).role in (Role.INPUT, Role.ARGUMENT) else types:
            if old.quantization != new.quantization:
                yield self._change("attribute", a, b, f"its result was {old}, and is {new}")
        if (took := _own_count(ours)) != (takes := _own_count(theirs)):
            yield self._change("op", a, b, f"it took {took} inputs, and takes {takes}")
        elif rewired := [pair for pair in inputs if self.is_rewired(*pair)]:
            labels = (f"{self._second.graph.label(new)} for {self._first.graph.label(old)}" for old, new in rewired)
            yield self._change("op", a, b, f"it takes {', and '.join(labels)}")
        yield from self._inside(a, b)

    def _positions(self, ours: Node, theirs: Node) -> list[tuple[int, int]]:
        """The inputs that belong together. Those which a body reads from outside come last, in any order."""
        own = [(position, position) for position in range(min(_own_count(ours), _own_count(theirs)))]
        old, new = _captured(ours), _captured(theirs)
        for tensor in list(old):
            name, index = split_tensor(tensor)
            partner = f"{self._matching.pairs.get(name, name)}:{index}"
            if partner in new:
                own.append((old.pop(tensor), new.pop(partner)))
        return own + list(zip(old.values(), new.values(), strict=True) if len(old) == len(new) else ())

    def _have_one_shape(self, a: str, b: str) -> bool:
        old, new = self._first.value(a), self._second.value(b)
        return old is not None and new is not None and old.shape == new.shape

    def is_rewired(self, old: str, new: str) -> bool:
        """Whether two tensors differ by more than the nodes that were added or removed before them."""
        (a, index), (b, other_index) = split_tensor(old), split_tensor(new)
        pairs, taken = self._matching.pairs, self._matching.taken
        if a in pairs and b in taken:
            return pairs[a] != b or index != other_index
        ours = {pairs[name] for name in _first_paired(self._first, a, pairs)}
        theirs = set(_first_paired(self._second, b, taken))
        return bool(ours or theirs) and not ours & theirs

    def of_values(self, a: str, b: str) -> Iterator[Change]:
        """For two constants or variables."""
        old, new = self._first.value(a), self._second.value(b)
        if old is None or new is None or (a, b) in self._weights:
            return
        self._weights.add((a, b))
        scales = [side.op(name).type_of_output(0).quantization for side, name in ((self._first, a), (self._second, b))]
        if scales[0] != scales[1] or not _are_the_same(old, new):
            text, moved = _movement(*map(_real, (old, new), scales))
            if moved is not None and old.dtype != new.dtype:
                text = f"{DType.of(old.dtype)} became {DType.of(new.dtype)}, and {text}"
            yield self._change("weight", a, b, text, moved)

    def _inside(self, a: str, b: str) -> Iterator[Change]:
        ours, theirs = self._first.op(a), self._second.op(b)
        if not (isinstance(ours, CallerOp) and isinstance(theirs, CallerOp)):
            return
        if (had := len(ours.functions)) != (has := len(theirs.functions)):
            yield self._change("attribute", a, b, f"it had {had} bodies, and has {has}")
        for functions in zip(ours.functions, theirs.functions, strict=False):
            if functions not in self._visited:
                self._visited.add(functions)
                old, new = function_body(ours.context, functions[0]), function_body(theirs.context, functions[1])
                here = self._paths[0].at(a).into(ours.path_label(functions[0]))
                there = self._paths[1].at(b).into(theirs.path_label(functions[1]))
                seeds = self._ends_of_bodies((ours.node, theirs.node), old, new)
                yield from Differ((_side(old), _side(new)), seeds, (), (here, there), self._visited).changes()

    def _ends_of_bodies(self, callers: tuple[Node, Node], old: Body, new: Body) -> Iterator[tuple[str, str]]:
        ours, theirs = callers
        counts = len(old.arguments) - len(_captured(ours)), len(new.arguments) - len(_captured(theirs))
        if counts[0] == counts[1]:
            yield from zip(old.arguments[: counts[0]], new.arguments, strict=False)
        for here, there in self._positions(ours, theirs):
            if here >= _own_count(ours):
                yield old.arguments[here - len(ours.inputs)], new.arguments[there - len(theirs.inputs)]
        if len(old.returns) == len(new.returns):
            yield from zip(old.returns, new.returns, strict=True)


def _side(body: Body) -> Side:
    return Side(body.graph, [*body.arguments, *body.returns, *body.effects])


def _own_count(node: Node) -> int:
    return len(node.inputs) - node.whole_ports.captured


def _captured(node: Node) -> dict[str, int]:
    """The tensors that a node's bodies read from outside, with their positions among its inputs."""
    return {node.inputs[position]: position for position in range(_own_count(node), len(node.inputs))}


def _first_paired(side: Side, name: str, paired: Container[str]) -> list[str]:
    """A node, or else the nearest before it, that the other graph has too."""
    reached = side.graph.topology.upstream([name], lambda each: () if each in paired else side.nodes)
    return [each for each in reached if each in paired]


def _between_attributes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name in {**old, **new}:
        if attr_key(old.get(name)) != attr_key(new.get(name)):
            was, now = ("not set" if each is None else format_attr(each) for each in (old.get(name), new.get(name)))
            yield f"its {name} was {was}, and is {now}" if was != now else f"its {name} has other values"


def _real(value: Array, quantization: Quantization | None) -> Array:
    return value if quantization is None else quantization.real(value)


def _are_the_same(old: Array, new: Array) -> bool:
    if old.strides == new.strides:
        return fingerprint(old) == fingerprint(new)
    return fingerprint(np.array(old)) == fingerprint(np.array(new))


@np.errstate(all="ignore")
def _movement(old: Array, new: Array) -> tuple[str, float | None]:
    are_unlike = old.shape != new.shape or DType.of(old.dtype).is_integer != DType.of(new.dtype).is_integer
    if are_unlike and (old.shape == new.shape or max(old.size, new.size) > _SHOWN):
        return f"it was {Fact.of(old)}, and is {Fact.of(new)}", None
    spelt = f"it was {format_array(old)}, and is {format_array(new)}"
    if old.shape != new.shape or object in (old.dtype, new.dtype):
        return spelt, None
    wide = np.complex128 if DType.of(old.dtype).is_complex or DType.of(new.dtype).is_complex else np.float64
    before, after = old.astype(wide), new.astype(wide)
    distances = np.abs(np.where(before == after, 0, after - before))
    moved = float(np.sqrt(np.divide(energy(distances), energy(np.abs(before[np.isfinite(before)])))))
    if old.size <= _SHOWN and format_array(old) != format_array(new):
        return spelt, moved
    count = np.count_nonzero(distances)
    most = distances.max(initial=0)
    return f"{count:,} of {old.size:,} values moved, by {moved:.3%} in all and {most:.3g} at most", moved
