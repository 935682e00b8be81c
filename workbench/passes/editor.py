"""The working copy on which passes make their changes. It drops what dies, and does all the recording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from workbench.analysis import Shapes
from workbench.analysis.shapes.inference import refine
from workbench.construct.names import Namer
from workbench.errors import GraphError
from workbench.graph import Array, Context, DType, Graph, Node, TensorType, node_name, split_tensor
from workbench.ops import Binder, Fact, Op, dialect_of
from workbench.ops.roles import constant_value
from workbench.passes.rewrite import Step, Wiring, without_repeated_waits
from workbench.passes.scratch import Scratch

FOLD_LIMIT = 10 << 20
SIZE_OF_A_NODE = 96
"""Roughly the bytes that a node takes in a file, and that are won back when it goes."""

Pass: TypeAlias = Callable[["Editor"], None]


class Surroundings(NamedTuple):
    """What the rest of a model does, for a body that TensorFlow may inline into it."""

    has_effects: bool = False
    writes_state: bool = False


class Allowance:
    """The bytes by which a rewrite may still make a model's weights larger; None for no limit."""

    def __init__(self, left: int | None = None) -> None:
        self.left = left
        self._granted: set[str] = set()

    def grants(self, node: str, growth: int) -> bool:
        """Whether rewriting a node may add this much. It is charged only once for each node."""
        if self.left is None or growth <= SIZE_OF_A_NODE or node in self._granted:
            return True
        if growth > self.left:
            return False
        self.left -= growth
        self._granted.add(node)
        return True


class Editor:
    """The working copy of a graph on which the passes make their changes, one recorded `Step` at a time.

    A pass calls `put` and `redirect`, and then `commit` to close a step. The editor counts the uses of each node, and
    drops one that has none left; fetched and kept nodes never go.

        editor.redirect("identity:0", "x:0")
        editor.commit("identity", "it only hands its input on", ["identity"])

    Every pass keeps this promise: a tensor that still has its name still has its value. So facts that were worked
    out before a change hold after it, and `compare` can match two graphs by name.
    """

    def __init__(
        self,
        graph: Graph,
        fetches: Iterable[str],
        kept: Iterable[str],
        *,
        record: bool,
        is_partial: bool = False,
        limit: int = FOLD_LIMIT,
        surroundings: Surroundings | None = None,
        given: Mapping[str, Fact] | None = None,
        allowance: Allowance | None = None,
        scratch: Scratch | None = None,
    ) -> None:
        self.fetched: dict[str, set[int]] = {}
        for name, index in map(split_tensor, fetches):
            self.fetched.setdefault(name, set()).add(index)
        self.kept = {*kept, *self.fetched}
        self.limit = limit
        self.given = dict(given or {})
        """What the caller says of the inputs; in a function's body, what holds of the arguments in every call."""
        self.allowance = allowance or Allowance()
        self.scratch = scratch or Scratch(is_used=False)
        self.surroundings = surroundings or Surroundings()
        self.is_partial = is_partial or surroundings is not None
        """Whether other graphs will share this one's functions and their state, as other plans or bodies do."""
        self.is_for_a_run = not record
        """Whether the result only runs here, and is never saved."""
        self.steps: list[Step] | None = [] if record else None
        self.stayed: dict[str, str] = {}
        """Why each of these nodes stayed although it is constant."""
        self.remarks: dict[str, str] = {}
        """For other nodes that stayed, a sentence on what was in the way of a rewrite."""
        self.function = ""
        """The name of the function whose body this is, if it is one."""
        self.changes = 0
        self.namer = Namer(set(graph.nodes))
        self._shapes: Shapes | None = None
        self._removed: dict[str, Node] = {}
        self._added: dict[str, Node] = {}
        self._redirects = Wiring()
        self._unused: list[str] = []
        self._graph: Graph | None = graph
        self.context = graph.context
        self.dialect = dialect_of(graph.context)
        self.bind = Binder.of(graph)
        self.nodes = dict(graph.nodes)
        self.ops = dict(self.bind.ops(graph))
        """The op of each of the `nodes`."""
        self._wiring = Wiring()
        self._edge_uses = Counter([tensor for node in self.nodes.values() for tensor in node.inputs])
        self._edge_uses.update([f"{name}:^" for node in self.nodes.values() for name in node.control_inputs])
        self._node_uses = Counter(map(node_name, self._edge_uses.elements()))

    def forget_facts(self, context: Context) -> None:
        """After a user's pass, which may have changed what a name stands for, or the library."""
        self._shapes = None
        if context is not self.context:
            self.context, self.bind, self._graph = context, Binder.of_context(context), None
            self.ops.update((name, self.bind(node)) for name, node in self.nodes.items())

    @property
    def graph(self) -> Graph:
        """The graph as it is now."""
        if self._graph is None:
            for name, listed in self.nodes.items():
                node = self.node(name) if listed.inputs or listed.control_inputs else listed
                if len(node.control_inputs) > 1:
                    self._count(node, -1)
                    self._rewire(without_repeated_waits(node))
                    self._count(self.nodes[name], 1)
            self._graph, self._wiring = Graph(list(self.nodes.values()), self.context), Wiring()
            self.bind.take_ops(self._graph, dict(self.ops))
        return self._graph

    @property
    def shapes(self) -> Shapes:
        """The shapes of the graph as it is now."""
        if self._shapes is None or self._shapes.graph is not self.graph:
            self._shapes = refine(self.graph, self.given, earlier=self._shapes)
        return self._shapes

    @property
    def facts(self) -> Mapping[str, Fact]:
        """The latest facts. They still hold, but tensors that are newer have none."""
        return (self.shapes if self._shapes is None else self._shapes).facts

    def node(self, name: str) -> Node:
        """A node as it is now, with every redirect applied."""
        node = self.nodes[name]
        if self._wiring.tensors or self._wiring.controls:
            rewired = self._wiring.applied(node)
            if rewired is not node:
                self._rewire(rewired)
            return rewired
        return node

    def _rewire(self, node: Node) -> None:
        self.nodes[node.name] = node
        if self.ops[node.name].needs_context:  # such an op belongs to one very node
            self.ops[node.name] = self.bind(node)

    def source(self, tensor: str) -> Node:
        """The node that makes a tensor."""
        return self.node(node_name(tensor))

    def source_op(self, tensor: str) -> Op:
        """The op that makes a tensor. Unlike `source`, it costs the same however many inputs that node has."""
        return self.ops[node_name(tensor)]

    def dtype(self, tensor: str) -> DType | None:
        """The type of a tensor, as the op that makes it says."""
        return self.source_op(tensor).output_dtype(split_tensor(tensor)[1])

    def type(self, tensor: str) -> TensorType:
        """A tensor's dtype, with its quantization."""
        return self.source_op(tensor).type_of_output(split_tensor(tensor)[1])

    def constant_for(self, tensor: str, name: str, value: Array, after: Iterable[str] = (), device: str = "") -> Node:
        """A new constant node that can take the place of a tensor, whose value it has."""
        return self.dialect.constant(name, value, after, device, self.type(tensor).quantization)

    def constant(self, tensor: str) -> Array | None:
        """The value of a tensor that comes straight from a constant node."""
        return constant_value(self.source_op(tensor))

    def has_op(self, wanted: Callable[[Op], object]) -> bool:
        """Whether any node has such an op."""
        return any(map(wanted, set(self.ops.values())))

    def sweep(self, wanted: Callable[[Op], object] | None = None) -> Iterator[tuple[Node, Op]]:
        """The nodes in order, or only those whose op is `wanted`, each as it is when its turn comes."""
        if wanted is not None and not self.has_op(wanted):
            return
        ops = self.ops
        for listed in self.graph.topology.order:
            name = listed.name
            if name in ops and (wanted is None or wanted(ops[name])):
                yield self.node(name), ops[name]

    def uses(self, tensor: str) -> int:
        """How many inputs take this tensor."""
        return self._edge_uses[tensor]

    def needs_later_outputs(self, node: Node) -> bool:
        """Whether any output of a node but its first is taken or fetched."""
        later = range(1, len(self.bind(node).output_dtypes))
        return any(self.uses(f"{node.name}:{index}") or index in self.fetched.get(node.name, ()) for index in later)

    def waiters(self, name: str) -> int:
        """How many control edges leave this node."""
        return self._edge_uses[f"{name}:^"]

    def has_one_user(self, name: str) -> bool:
        """Whether a single edge is all that keeps the node."""
        return self._node_uses[name] == 1 and name not in self.kept

    def has_an_unused_node(self) -> bool:
        """Whether some node is neither kept nor used. None is, once the graph has been pruned."""
        return any(not self._node_uses[name] and name not in self.kept for name in self.nodes)

    def put(self, node: Node) -> None:
        """Adds a node, in place of any with its name. That changes the type of no tensor which is in use."""
        if node.name in self.nodes:
            new = self.bind(node)
            for index in range(len(new.output_dtypes)):
                tensor = f"{node.name}:{index}"
                if self._edge_uses[tensor] or index in self.fetched.get(node.name, ()):
                    self._check_type(tensor, new.type_of_output(index))
        self.overwrite(node)

    def overwrite(self, node: Node) -> None:
        """As `put`, for a caller that makes all users of the node fit it."""
        node = self._wiring.applied(node)
        self._count(node, 1)
        if node.name in self.nodes:
            self._retire(node.name)
        self.nodes[node.name] = self._added[node.name] = node
        self.ops[node.name] = self.bind(node)
        self._unused.append(node.name)

    def remove(self, name: str) -> None:
        """Takes a node out. The pass sees to it that nothing is left which refers to it."""
        self._retire(name)
        del self.nodes[name], self.ops[name]

    def redirect(self, tensor: str, to: str) -> None:
        """Whatever takes one tensor now takes the other, which has the same type."""
        if self._edge_uses[tensor]:
            self._check_type(tensor, self.type(to))
            self._wiring.tensors[tensor] = self._redirects.tensors[tensor] = to
            self._move(tensor, [to])

    def redirect_waiters(self, name: str, to: Sequence[str]) -> None:
        """Whatever waits for one node now waits for these."""
        if self.waiters(name):
            self._wiring.controls[name] = self._redirects.controls[name] = tuple(to)
            self._move(f"{name}:^", [f"{other}:^" for other in to])

    def commit(self, rule: str, reason: str, subgraph: Iterable[str] = (), value: Array | None = None) -> None:
        """Drops the nodes that are no longer used, and records all changes since the last commit as one step."""
        while self._unused:
            name = self._unused.pop()
            if not self._node_uses[name] and name not in self.kept and name in self.nodes:
                self.remove(name)
        redirects = self._redirects
        if not (self._removed or self._added or redirects.tensors or redirects.controls):
            return
        if self.steps is not None:
            removed, added = tuple(self._removed.values()), tuple(self._added.values())
            self.steps.append(
                Step(rule, reason, tuple(subgraph), removed, added, redirects.tensors, redirects.controls, value)
            )
        self._removed, self._added, self._redirects, self._graph = {}, {}, Wiring(), None
        self.changes += 1

    def _check_type(self, tensor: str, new: TensorType) -> None:
        if self.type(tensor).conflicts_with(new):
            raise GraphError(f"A tensor of the type {new} cannot take the place of {tensor!r}, of {self.type(tensor)}.")

    def _retire(self, name: str) -> None:
        old = self.node(name)
        self._count(old, -1)
        if self._added.pop(name, None) is None:
            self._removed[name] = old

    def _count(self, node: Node, change: int) -> None:
        for tensor in node.inputs:
            self._change(tensor, change)
        for name in node.control_inputs:
            self._change(f"{name}:^", change)

    def _change(self, edge: str, change: int) -> None:
        name = edge.rpartition(":")[0]
        self._edge_uses[edge] += change
        uses = self._node_uses[name] = self._node_uses[name] + change
        if not uses:
            self._unused.append(name)

    def _move(self, edge: str, to: Sequence[str]) -> None:
        count = self._edge_uses[edge]
        for other in to:
            self._change(other, count)
        self._change(edge, -count)
