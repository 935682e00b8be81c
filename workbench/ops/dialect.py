"""What the middle asks of a dialect: its ops, its function bodies, and the few nodes that passes make."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from workbench.errors import ArgumentError
from workbench.graph import (
    Context,
    DType,
    Function,
    FunctionRef,
    Graph,
    Node,
    Quantization,
    Shape,
    Signature,
    TensorType,
)
from workbench.graph.dialects import DEFAULT_DIALECT, dialect_part
from workbench.ops.base import Op, Role
from workbench.ops.registry import Registry


class FunctionGraph(NamedTuple):
    """A function's body as a graph, with the names of its argument nodes, its return nodes, and what must run."""

    graph: Graph
    arguments: tuple[str, ...]
    returns: tuple[str, ...]
    control_returns: tuple[str, ...]


class Dialect(ABC):
    """The ops of one format, as the code outside `dialects` sees them: `dialect_of(graph.context)`.

    That code names no op and no attribute. It asks a bound op for its role and traits, and asks here for a new node.
    `after` lists the nodes that a new node waits for. `construct.dialect.PortsDialect` has all of this ready, for any
    format whose nodes can keep their types in their ports.
    """

    ops: Registry
    current_version = 0
    inert_attributes: frozenset[str] = frozenset()
    """The attributes that change no result, so that two nodes which differ only in them compute the same."""
    hints_attribute = ""
    """The attribute in which a node may have the shapes that the file recorded for its outputs."""
    text_type: type = bytes
    """What the elements of a string tensor are."""
    keeps_unused_inputs = False
    """Whether the format's runtimes refuse a feed that a model does not list, so that a rewrite must keep them all."""
    has_checkpoints = False
    """Whether the values of its variables are stored beside the graph, and not assigned by the graph itself."""
    runs_initializers = False
    """Whether the format's runtimes run a graph's initializers unasked."""
    has_channels_first = False
    """Whether a picture, and a convolution's weight, usually has its channels before its height and width."""

    @property
    def input_ops(self) -> frozenset[str]:
        return self.ops.with_role(Role.INPUT, Role.DEFAULT)

    def back_edges(self, nodes: Mapping[str, Node]) -> list[tuple[str, str]]:
        merges, nexts = self.ops.with_role(Role.MERGE), self.ops.with_role(Role.NEXT)
        edges = [(node.name, source) for node in nodes.values() if node.op in merges for source in node.sources()]
        return [(merge, source) for merge, source in edges if source in nodes and nodes[source].op in nexts]

    def typed(self, graph: Graph) -> Graph:
        """The graph with each node's `ports` brought up to date, as a user's edit needs. Itself if they all are."""
        return graph

    def can_forward(self, dtype: DType | None, context: Context) -> bool:
        """Whether a file may have an `identity` node for this type."""
        return True

    def allows_name(self, name: str) -> bool:
        """Whether a file can have a node or a value of this name."""
        return bool(name)

    def traced(self, function: Callable[..., Any], dtypes: Sequence[DType | None]) -> Graph:
        """The graph that a Python function builds from inputs of these types."""
        raise ArgumentError("wb.op builds only TensorFlow's ops, so give a graph here: wb.load takes a ModelProto.")

    def with_state_apart_from(self, host: Graph) -> Callable[[Node], Node]:
        """What to do to each node that joins a graph, so that the two share no variable, table or loop by name."""
        return lambda node: node

    def for_both(self, host: Graph, guest: Graph) -> Context:
        """The host's context, with versions in which the guest's ops too keep their meaning."""
        return host.context

    def path_of(self, node: Node) -> str:
        """A node's name after the scopes by which a picture groups it, with `/` between them."""
        return node.name

    def shapes_at_a_cut(self, graph: Graph, tensors: Collection[str]) -> Mapping[str, Shape]:
        """The shapes to declare when these tensors become inputs, in a format whose inputs must declare one."""
        return {}

    def shared_state(self, node: Node) -> Hashable | None:
        """A key that is equal for all nodes, in functions too, that reach one variable or table by its name."""
        return None

    def can_be_output(self, node: Node) -> bool:
        """Whether a node that nothing uses counts among the graph's outputs."""
        return node.op not in self.ops.with_role(Role.RETURN)

    def is_implied(self, attribute: str) -> bool:
        """Whether an attribute says nothing that a reader could not tell from the node's inputs."""
        return False

    def function_title(self, name: str) -> str:
        """A function's name without what its exporter puts before every such name."""
        return name

    def word_for(self, role: Role) -> str:
        """What users of this format call the usual op with a role, for messages."""
        return min(self.ops.with_role(role), default=role.name.lower())

    @abstractmethod
    def function_graph(self, context: Context, function: FunctionRef) -> FunctionGraph:
        """The body of a library function, with its attributes substituted. Raises GraphError if it is malformed."""

    @abstractmethod
    def with_body(self, function: Function, body: FunctionGraph) -> Function:
        """A function that takes no attributes, with this body in place of its own. All else about it stays."""

    def shape_hints(self, node: Node) -> Sequence[Shape] | None:
        """The shapes that the file recorded for a node's outputs."""
        hints = node.attrs.get(self.hints_attribute)
        return hints if isinstance(hints, tuple) and all(isinstance(hint, Shape) for hint in hints) else None

    def without_hints(self, node: Node) -> Node:
        """The node without those shapes."""
        if self.hints_attribute not in node.attrs:
            return node
        return node._replace(attrs={name: value for name, value in node.attrs.items() if name != self.hints_attribute})

    @abstractmethod
    def constant(
        self,
        name: str,
        value: Any,
        after: Iterable[str] = (),
        device: str = "",
        quantization: Quantization | None = None,
    ) -> Node:
        """A node that gives this array."""

    @abstractmethod
    def input(self, name: str, kind: TensorType, shape: Shape, device: str = "") -> Node:
        """A node that has to be fed."""

    @abstractmethod
    def identity(self, name: str, tensor: str, kind: TensorType, after: Iterable[str] = (), device: str = "") -> Node:
        """A node that hands one tensor on."""

    @abstractmethod
    def bundle(
        self,
        name: str,
        tensors: Sequence[str],
        types: Sequence[TensorType],
        after: Iterable[str] = (),
        device: str = "",
    ) -> Node:
        """A node that hands any number of tensors on, once all are there. With none, it only waits."""

    def stays_on_host(self, dtype: DType | None) -> bool:
        """Whether tensors of this type lie in host memory even on a device that has its own."""
        return True

    def transfer(self, names: tuple[str, str], tensor: str, dtype: DType, device: str, *, to_host: bool) -> list[Node]:
        """A node that sends a tensor to or from the host, and one that receives it there. Not if all stay there."""
        raise NotImplementedError

    def identity_in_place_of(self, node: Node, tensor: str, kind: TensorType, after: Iterable[str] = ()) -> Node:
        """A node that hands `tensor` on under the name of `node`, and waits for all that it did."""
        return self.identity(node.name, tensor, kind, dict.fromkeys([*node.control_inputs, *after]), node.device)


def dialect_named(name: str) -> Dialect:
    found: Dialect = dialect_part(name, "dialect")
    return found


def dialect_of(context: Context) -> Dialect:
    """The dialect of a graph with this context."""
    return dialect_named(context.dialect)


def typed(graph: Graph) -> Graph:
    """A graph that a user may have edited, as the analyses and executors need it."""
    return graph if graph.is_as_loaded else graph.derived(dialect_of(graph.context).typed)


def registered_ops(dialect: str = DEFAULT_DIALECT) -> Mapping[str, type[Op]]:
    """Every op of a dialect that has a shape rule or a kernel."""
    return dialect_named(dialect).ops.classes


def signature_of(name: str, context: Context | None = None) -> Signature | None:
    """What an op or a library function takes and gives, in this context or else in the default dialect."""
    return dialect_named(context.dialect if context else DEFAULT_DIALECT).ops.signature(name, context)
