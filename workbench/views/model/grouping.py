"""Sorts nodes into nested groups that can be read: by scope, layer, name and repetition, and else in runs."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

DEEPEST_SCOPE = 16
_COMFORTABLE = 14  # a level with more boxes is searched for common names and for repeats
_MOST_GROUPS = 24  # past these, a level is cut into runs
_MOST_BOXES = 60
_LONGEST_PERIOD = 64
_FEWEST_REPEATS = 4  # of a block, for it to be drawn once
_SMALLEST_BLOCK = 6  # boxes
_FEWEST_NUMBERED = 8
_WORD = re.compile(r"[^_]+(?:_\d+(?=_|$))?_?")


@dataclass(eq=False, slots=True)
class Recognised:
    """The nodes that spell out one layer, such as a layer norm."""

    kind: str
    nodes: Sequence[int]


@dataclass(eq=False, slots=True)
class Group:
    """Nodes and groups that open and close as one box.

    `scope` is the prefix that the names inside share, and `name` is how the group can be selected.
    """

    label: str
    name: str
    scope: str
    children: list[Child] = field(default_factory=list)
    is_aside: bool = False
    starts_closed: bool = False
    boxes: int = 0  # inside, at any depth
    layer: Recognised | None = None  # of which all inside is a part
    last: int = 0  # the latest node inside, which gives the group its place among its siblings
    pattern: int = 0  # equal for groups of the same ops
    item: int = 0  # the outline fills in this, and the stretch of its list of nodes that the group holds
    start: int = 0
    end: int = 0


Child: TypeAlias = Group | int
Key = TypeVar("Key")


def group_nodes(
    paths: Sequence[str],
    ops: Sequence[str],
    sources: Sequence[Sequence[int]],
    boxes: Sequence[int],
    aside: Collection[int],
    layers: Sequence[Recognised] = (),
) -> Group:
    """The tree over the nodes numbered in `boxes`. Those in `aside` get a group of their own."""
    grouper = _Grouper(paths, ops, sources, layers)
    top = grouper.tree([number for number in boxes if number not in aside])
    if rest := [number for number in boxes if number in aside]:
        group = grouper.tree(rest)
        group.label = group.name = "not needed for the outputs"
        group.is_aside = True
        top.children.append(group)
    return top


class _Grouper:
    """Builds the tree of scopes, and then divides each level that is too crowded to read."""

    def __init__(
        self, paths: Sequence[str], ops: Sequence[str], sources: Sequence[Sequence[int]], layers: Sequence[Recognised]
    ) -> None:
        self.layers = {number: layer for layer in layers for number in layer.nodes}
        self.paths = paths
        self.sources = sources
        codes = {op: code for code, op in enumerate(dict.fromkeys(ops))}
        self.codes = [codes[op] for op in ops]

    def tree(self, boxes: Sequence[int]) -> Group:
        scopes = {"": Group("", "", "")}
        paths = [_scope_of(self.paths[number]) for number in boxes]
        for path in dict.fromkeys(paths):
            _add_scopes(scopes, path)
        for number, path in zip(boxes, paths, strict=True):
            namesake = scopes.get(f"{self.paths[number]}/")  # the node `a` lies in the scope `a/`
            (namesake or scopes[path]).children.append(number)
        for group in reversed(scopes.values()):  # inner scopes first
            group.children = sorted((e for child in group.children for e in self._dissolved(child)), key=_last)
            self._measure(group)
            if group.layer and group.scope and group.boxes == len(group.layer.nodes) > 1:
                group.label, group.starts_closed, group.layer = f"{group.label}: {group.layer.kind}", True, None
            else:
                group.children = self._arranged(self._by_layer(group.children, group.scope), group.scope)
        return scopes[""]

    def _dissolved(self, entry: Child) -> list[Child]:
        """A scope gives way to what it holds if that is one thing, or just one node and its few helpers."""
        if isinstance(entry, int):
            return [entry]
        children = entry.children
        if len(children) == 1 and isinstance(children[0], Group):
            children[0].label = f"{entry.label}/{children[0].label}"
        names = [self.paths[child] for child in children if isinstance(child, int)]
        is_node_with_helpers = len(names) == len(children) <= 3 and entry.name in names
        return children if len(children) == 1 or is_node_with_helpers else [entry]

    def _measure(self, group: Group) -> Group:
        group.last = max(map(_last, group.children), default=0)
        group.pattern = hash(tuple(sorted(map(self._pattern, group.children))))
        group.boxes = sum(1 if isinstance(child, int) else child.boxes for child in group.children)
        layers = set(map(self._layer, group.children))
        group.layer = layers.pop() if len(layers) == 1 else None
        return group

    def _layer(self, entry: Child) -> Recognised | None:
        return self.layers.get(entry) if isinstance(entry, int) else entry.layer

    def _pattern(self, entry: Child) -> int:
        return self.codes[entry] if isinstance(entry, int) else entry.pattern

    def _label(self, entry: Child, scope: str) -> str:
        return self.paths[entry].removeprefix(scope) if isinstance(entry, int) else entry.label

    def _new(self, label: str, scope: str, children: list[Child]) -> Group:
        return self._measure(Group(label, scope + label, scope, children))

    def _arranged(self, entries: list[Child], scope: str) -> list[Child]:
        if len(entries) > _COMFORTABLE:
            entries = self._by_name(self._by_number(entries, scope), scope, 0)
        if _is_crowded(entries, _COMFORTABLE):
            entries = self._by_repetition(entries, scope)
        return self._in_runs(self._drawn_once(entries, scope), scope)

    def _by_layer(self, entries: list[Child], scope: str) -> list[Child]:
        """Joins the parts of each layer that lies wholly at this level."""
        parts = _sorted_by(entries, self._layer) if self.layers else {}
        groups = []
        for layer, members in parts.items():
            group = self._new(f"{self._label(members[-1], scope)}: {layer.kind}", scope, members)
            if group.boxes == len(layer.nodes) > 1:
                group.label, group.starts_closed, group.layer = layer.kind, True, None
                groups.append(group)
        return _with_groups(entries, groups)

    def _by_number(self, entries: list[Child], scope: str) -> list[Child]:
        """Joins the nodes without inputs whose names differ only in a number, such as those of a decoder's cache."""

        def pattern(entry: Child) -> str | None:
            is_a_source = isinstance(entry, int) and not self.sources[entry]
            return re.sub(r"\d+", "*", self._label(entry, scope)) if is_a_source else None

        alike = [each for each in _sorted_by(entries, pattern).items() if len(each[1]) >= _FEWEST_NUMBERED]
        return _with_groups(entries, [self._closed(label, scope, members) for label, members in alike])

    def _drawn_once(self, entries: list[Child], scope: str) -> list[Child]:
        """Of neighbouring blocks with the same ops the first stays, and the others become one box with their count."""
        result: list[Child] = []
        for _, run in itertools.groupby(entries, self._pattern):
            first, *others = run
            if isinstance(first, Group) and first.boxes >= _SMALLEST_BLOCK and len(others) + 1 >= _FEWEST_REPEATS:
                group = self._closed(self._span(others, scope), scope, others)
                group.label = f"{len(others):,} more like {first.label}"
                others = [group]
            result += [first, *others]
        return result

    def _closed(self, label: str, scope: str, children: list[Child]) -> Group:
        group = self._new(label, scope, children if len(children) <= _MOST_BOXES else self._in_runs(children, scope))
        group.starts_closed = True
        return group

    def _by_name(self, entries: list[Child], scope: str, depth: int) -> list[Child]:
        """Joins neighbours such as `conv2_block1_conv` and `conv2_block1_bn`, a word at a time."""

        def prefix(entry: Child) -> str:
            words = _WORD.findall(self._label(entry, scope).partition("/")[0])
            return "".join(words[: depth + 1]).rstrip("_") if len(words) > depth else ""

        runs = [(word, list(run)) for word, run in itertools.groupby(entries, prefix)]
        if len(runs) == 1:
            return self._by_name(entries, scope, depth + 1) if runs[0][0] and depth < 8 else entries
        first = dict(reversed(runs))
        scattered = {word for word, run in runs if first[word] is not run}
        result: list[Child] = []
        for word, run in runs:
            if word and len(run) > 1 and word not in scattered and any(isinstance(entry, Group) for entry in run):
                inner = self._by_name(run, scope, depth + 1) if len(run) > _COMFORTABLE and depth < 8 else run
                result.append(self._new(word, scope, self._in_runs(inner, scope)))
            else:
                result += run
        return result

    def _by_repetition(self, entries: list[Child], scope: str) -> list[Child]:
        """Makes a block of each repeat in the longest stretch that repeats itself."""
        patterns = list(map(self._pattern, entries))
        covered, start, period = 0, 0, 1
        for step in range(1, min(_LONGEST_PERIOD, len(entries) // 2) + 1):
            position = 0
            for same, run in itertools.groupby(map(int.__eq__, patterns, patterns[step:])):
                length = len(list(run))
                whole = (length + step) // step * step
                if same and whole >= 2 * step and whole > covered:
                    covered, start, period = whole, position + length + step - whole, step
                position += length
        if period < 3 or covered < len(entries) / 2:
            return entries
        repeats = covered // period
        blocks = []
        for count, first in enumerate(range(start, start + covered, period), 1):
            blocks.append(self._new(f"repeat {count} of {repeats}", scope, entries[first : first + period]))
        return [*entries[:start], *blocks, *entries[start + covered :]]

    def _in_runs(self, entries: list[Child], scope: str) -> list[Child]:
        while _is_crowded(entries, _MOST_GROUPS):
            length = min(max(math.isqrt(len(entries)) + 1, 10), _MOST_GROUPS - 4)
            if all(isinstance(entry, int) for entry in entries):
                length = _MOST_GROUPS
            cuts = self._cuts(entries, length)
            runs = [entries[start:end] for start, end in itertools.pairwise(cuts)]
            entries = [run[0] if len(run) == 1 else self._new(self._span(run, scope), scope, run) for run in runs]
        return entries

    def _span(self, run: list[Child], scope: str) -> str:
        first, last = self._label(run[0], scope), self._label(run[-1], scope)
        return f"{first.partition(' … ')[0]} … {last.rpartition(' … ')[2]}"

    def _cuts(self, entries: list[Child], length: int) -> list[int]:
        """Where to cut a level into runs of about this length, so that few edges between its nodes are cut."""
        places = {entry: place for place, entry in enumerate(entries) if isinstance(entry, int)}
        change = [0] * (len(entries) + 1)
        for number, place in places.items():
            for source in self.sources[number]:
                if places.get(source, place) < place:
                    change[places[source] + 1] += 1
                    change[place + 1] -= 1
        severed = list(itertools.accumulate(change))
        slack = length // 3
        cuts = [0]
        while cuts[-1] + length + slack < len(entries):
            aim = cuts[-1] + length
            _, _, best = min((severed[cut], abs(cut - aim), cut) for cut in range(aim - slack, aim + slack + 1))
            cuts.append(best)
        return [*cuts, len(entries)]


def _sorted_by(entries: Sequence[Child], key: Callable[[Child], Key | None]) -> dict[Key, list[Child]]:
    """Without those that have no key."""
    found: dict[Key, list[Child]] = {}
    for entry in entries:
        if (own := key(entry)) is not None:
            found.setdefault(own, []).append(entry)
    return found


def _with_groups(entries: list[Child], groups: Sequence[Group]) -> list[Child]:
    """The entries with these groups in place of all that lies in them."""
    inside: set[Child] = set()
    waiting = list(groups)
    for group in waiting:
        inside.update(group.children)
        waiting += [child for child in group.children if isinstance(child, Group)]
    return sorted([*(entry for entry in entries if entry not in inside), *groups], key=_last) if groups else entries


def _add_scopes(scopes: dict[str, Group], path: str) -> None:
    """Makes a group for the scope `path` and for each around it, unless it has one."""
    outer = ""
    while path not in scopes:
        scope = path[: path.index("/", len(outer)) + 1]
        if scope not in scopes:
            scopes[scope] = Group(scope[len(outer) : -1], scope[:-1], scope)
            scopes[outer].children.append(scopes[scope])
        outer = scope


def _scope_of(name: str) -> str:
    if name.count("/") > DEEPEST_SCOPE:
        return "/".join(name.split("/", DEEPEST_SCOPE)[:-1]) + "/"
    return name[: name.rfind("/") + 1]


def _last(entry: Child) -> int:
    return entry if isinstance(entry, int) else entry.last


def _is_crowded(entries: Sequence[Child], most_groups: int) -> bool:
    return len(entries) > _MOST_BOXES or sum(isinstance(entry, Group) for entry in entries) > most_groups
