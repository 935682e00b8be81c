"""A graph as a tree of boxes: scopes and groups, the nodes in them, and the weights inside those nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.analysis.ends import ranked_ends
from workbench.graph import Graph, node_name
from workbench.ops import Binder, Op, Role, dialect_of
from workbench.ops.roles import VariableOp
from workbench.views.model.grouping import Child, Group, Recognised, group_nodes

_FEWEST_SET_ASIDE = 3


class Link(NamedTuple):
    """An edge between two nodes, by their numbers. A control edge has no tensor."""

    source: int
    target: int
    tensor: str


class Outline:
    """The tree of a graph's nodes and groups, with the edges between the nodes.

    Nodes and groups are *items*, numbered: first the nodes in topological order, then the groups from `root` on.
    `parent` leads from a weight to the node that shows it, from a node to its group, and on up to the root.
    Nodes that quantize a tensor and dequantize it again show as a mark on its edges, and lie in the node that gives it.
    """

    def __init__(self, graph: Graph, layers: Iterable[tuple[str, Sequence[str]]] = ()) -> None:
        self.topology = graph.topology
        self.nodes = self.topology.order
        self.index = self.topology.positions
        self._ops = Binder.of(graph).ops(graph)
        self.root = len(self.nodes)
        self.sources = [[self.index.get(t.rpartition(":")[0], -1) for t in node.inputs] for node in self.nodes]
        self._takes = {
            number: set(self.sources[number]) for number, node in enumerate(self.nodes) if node.control_inputs
        }
        self._awaits = {number: set(self.awaited(number)) for number in self._takes}
        self._users: dict[int, list[int]] = {}
        ends = set(map(node_name, [*graph.inputs.values(), *graph.outputs.values()]))
        self.is_weight = self._find_weights(ends)
        self.on_edges = dict(self._find_pairs(ends))
        """For each node that is part of a mark, the one that quantizes."""
        self.aside = self._find_aside(graph)
        boxes = list(filter(self.has_a_box, range(self.root)))
        self.groups: list[Group] = []
        self.parent = [self.root] * self.root
        self._hosted: dict[int, list[int]] = {}
        for number, quantizer in self.on_edges.items():
            self._host(number, self.sources[quantizer][0])
        self._host_weights()
        self._ordered: list[int] = []
        self.paths = list(map(dialect_of(graph.context).path_of, self.nodes))
        """Each node's name after its scopes."""
        ops = [node.op for node in self.nodes]
        numbered = ((kind, [self.index[name] for name in names]) for kind, names in layers)
        recognised = [Recognised(kind, list(filter(self.has_a_box, nodes))) for kind, nodes in numbered]
        self._number(group_nodes(self.paths, ops, self._sources_past_marks(), boxes, self.aside, recognised))
        self._position = [0] * self.root
        for position, number in enumerate(self._ordered):
            self._position[number] = position
        self._crossing: dict[int, list[Link]] = {}

    def _find_weights(self, ends: set[str]) -> list[bool]:
        """Constants and variables that some node uses, and the nodes that only read them out or dequantize them."""
        found = [False] * self.root
        for number, node in enumerate(self.nodes):
            sources = self.sources[number]
            if sources and all(0 <= source < number and found[source] for source in sources):
                op = self._ops[node.name]
                found[number] = (len(sources) == 1 and _reads_out(op)) or op.unpacks_codes or op.quantizes
            elif not sources:
                found[number] = _holds_a_value(self._ops[node.name])
            if found[number] and (node.name in ends or not self.users(number)):
                found[number] = False
        return found

    def _find_pairs(self, ends: set[str]) -> Iterator[tuple[int, int]]:
        def is_plain(number: int) -> bool:
            """Whether it takes one tensor with a stored scale, and matters only to the nodes that take its result."""
            source, *settings = self.sources[number]
            node = self.nodes[number]
            is_free = node.name not in ends and not node.control_inputs and not self.waiters(number)
            return is_free and source >= 0 and bool(self.users(number)) and all(map(self._is_a_weight, settings))

        marked: set[int] = set()
        for number, node in enumerate(self.nodes):
            if len(node.inputs) > 1 and self._ops[node.name].quantizes and is_plain(number):
                source, users = self.sources[number][0], self.users(number)
                are_plain = all(self._ops[self.name(user)].unpacks_codes and is_plain(user) for user in users)
                if are_plain and not self.is_weight[source] and source not in marked:
                    marked.update(users)
                    yield from ((member, number) for member in (number, *users))

    def _is_a_weight(self, number: int) -> bool:
        return number >= 0 and self.is_weight[number]

    def has_a_box(self, node: int) -> bool:
        return not self.is_weight[node] and node not in self.on_edges

    def _sources_past_marks(self) -> Sequence[Sequence[int]]:
        if not self.on_edges:
            return self.sources
        return [[self.parent[each] if each in self.on_edges else each for each in sources] for sources in self.sources]

    def _find_aside(self, graph: Graph) -> set[int]:
        """Nodes for training, saving and other signatures; in a function's body, the arguments that it ignores."""
        ends = ranked_ends(graph)
        if ends.has_upkeep:
            wanted = set(ends.needed)
            if graph.context.signature is not None:
                wanted.update(map(node_name, graph.inputs.values()))
            found = {number for number, node in enumerate(self.nodes) if node.name not in wanted}
        else:
            unused = (graph.nodes[name] for name in self.topology.sinks())
            found = {self.index[node.name] for node in unused if self._ops[node.name].role is Role.ARGUMENT}
        return found if _FEWEST_SET_ASIDE <= len(found) < self.root else set()

    def _host_weights(self) -> None:
        """Gives each weight to its first user, or if it can, to the first that is not set aside."""
        for number in reversed(range(self.root)):
            if self.is_weight[number]:
                users = self.users(number)
                user = next((user for user in users if user not in self.aside), users[0])
                self._host(number, user if self.has_a_box(user) else self.parent[user])

    def _host(self, number: int, host: int) -> None:
        self.parent[number] = host
        self._hosted.setdefault(host, []).append(number)

    def _number(self, top: Group) -> None:
        """Numbers the groups, and lists the nodes so that those of each group stand together."""
        stack: list[tuple[Child, int, bool]] = [(top, -1, False)]
        while stack:
            entry, parent, leaving = stack.pop()
            if isinstance(entry, int):
                self.parent[entry] = parent
                self._ordered += [entry, *self._hosted.get(entry, ())]
            elif leaving:
                entry.end = len(self._ordered)
            else:
                entry.item, entry.start = len(self.parent), len(self._ordered)
                self.parent.append(parent)
                self.groups.append(entry)
                stack += [(entry, parent, True), *((child, entry.item, False) for child in reversed(entry.children))]

    def group(self, item: int) -> Group:
        return self.groups[item - self.root]

    def is_group(self, item: int) -> bool:
        return item >= self.root

    def name(self, item: int) -> str:
        return self.group(item).name if self.is_group(item) else self.nodes[item].name

    def find(self, name: str) -> int | None:
        """The node, or else the scope, of this name."""
        return self.index[name] if name in self.index else self.find_group(name)

    def find_group(self, name: str) -> int | None:
        return next((group.item for group in self.groups[1:] if group.name in (name, name.lstrip("/"))), None)

    def children(self, item: int) -> list[int]:
        return [child if isinstance(child, int) else child.item for child in self.group(item).children]

    def members(self, item: int) -> list[int]:
        """Every node that an item stands for."""
        if self.is_group(item):
            return self._ordered[self.group(item).start : self.group(item).end]
        return [item, *self._hosted.get(item, ())]

    def size(self, item: int) -> int:
        return self.group(item).end - self.group(item).start if self.is_group(item) else len(self.members(item))

    def holds(self, item: int, node: int) -> bool:
        """Whether a node is one of an item's members."""
        if self.is_group(item):
            return self.group(item).start <= self._position[node] < self.group(item).end
        return item in (node, self.parent[node])

    def above(self, item: int) -> Iterator[int]:
        """What an item lies in, from the nearest up to the root."""
        while (item := self.parent[item]) >= 0:
            yield item

    def users(self, node: int) -> list[int]:
        """The nodes that take one of a node's tensors, in order."""
        if node not in self._users:
            takes = self._takes
            self._users[node] = [user for user in self._followers(node) if user not in takes or node in takes[user]]
        return self._users[node]

    def waiters(self, node: int) -> list[int]:
        """The targets of a node's control edges, in order."""
        return [user for user in self._followers(node) if node in self._awaits.get(user, ())] if self._awaits else []

    def _followers(self, node: int) -> list[int]:
        return sorted([self.index[name] for name in self.topology.users(self.nodes[node].name)])

    def awaited(self, node: int) -> list[int]:
        """The sources of a node's control edges."""
        return [self.index[name] for name in self.nodes[node].control_inputs if name in self.index]

    def weights(self, node: int) -> dict[int, int]:
        """The weights that a node takes, by the position of the input."""
        inputs = enumerate(self.sources[node])
        return {position: source for position, source in inputs if source >= 0 and self.is_weight[source]}

    def origin(self, weight: int) -> int:
        """The constant or variable that a weight reads, or else the node that converts it."""
        while self.sources[weight] and _reads_out(self._ops[self.name(weight)]):
            weight = self.sources[weight][0]
        return weight

    def store(self, weight: int) -> int:
        """The constant or variable that has a weight as it is stored."""
        while self.sources[weight]:
            weight = self.sources[weight][0]
        return weight

    def crossing(self, item: int) -> list[Link]:
        """The edges that enter or leave an item. A weight's data edges are not drawn, so they are left out."""
        if item not in self._crossing:
            members = self.members(item)
            inside = set(members)
            links: list[Link] = []
            for number in members:
                if not inside.issuperset(self.sources[number]):
                    links += self._entering(number, inside)
                if not self.is_weight[number]:
                    links += self._leaving(number, inside)
                if self.nodes[number].control_inputs:
                    links += [Link(source, number, "") for source in self.awaited(number) if source not in inside]
                links += [Link(number, target, "") for target in self.waiters(number) if target not in inside]
            self._crossing[item] = links
        return self._crossing[item]

    def _entering(self, node: int, inside: set[int]) -> Iterator[Link]:
        for source, tensor in zip(self.sources[node], self.nodes[node].inputs, strict=True):
            if source >= 0 and source not in inside and not self.is_weight[source]:
                yield Link(source, node, tensor)

    def _leaving(self, node: int, inside: set[int]) -> Iterator[Link]:
        for user in self.users(node):
            if user not in inside:
                inputs = self.nodes[user].inputs
                # A node with thousands of inputs is not searched once for each of them.
                tensors = inputs if len(inputs) <= 256 else [f"{self.nodes[node].name}:0"]
                yield from (Link(node, user, t) for t in tensors if node_name(t) == self.nodes[node].name)


def _holds_a_value(op: Op) -> bool:
    is_passed_variable = op.role is Role.ARGUMENT and op.output_dtypes == ["resource"]
    return op.role is Role.CONSTANT or isinstance(op, VariableOp) or is_passed_variable


def _reads_out(op: Op) -> bool:
    return op.reads_variable or op.role is Role.DEFAULT or (op.forwards and op.signature.has_one_output)
