"""The graph, and the context that it carries through every pass."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from workbench.display import Displayable
from workbench.errors import GraphError, UnknownNameError, counted, did_you_mean, listing
from workbench.graph.bulk import bulk_work
from workbench.graph.dialects import DEFAULT_DIALECT, vocabulary_of
from workbench.graph.dtypes import Array
from workbench.graph.function import Function
from workbench.graph.mapped import MappedFile, files_behind
from workbench.graph.node import Node, node_name, split_tensor, tensor_name
from workbench.graph.signature import Signature

if TYPE_CHECKING:
    import networkx as nx

    from workbench.graph.topology import Topology

T = TypeVar("T")

PINNED = "_pinned_input"
"""Our own attribute for a constant that was an input. It stays so that feeds for it still work, but it is no output."""


@dataclass(frozen=True)
class ModelSignature:
    """One way to call a model: names for the tensors that go in and come out."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Context:
    """All that a graph has besides its nodes. Passes hand it on, and a part of a graph shares that of the whole."""

    functions: Mapping[str, Function] = field(default_factory=dict)
    producer: int = field(default_factory=lambda: vocabulary_of(DEFAULT_DIALECT).current_version)
    """The version of the format that the graph's writer followed; 0 if the file does not say."""
    signatures: Mapping[str, ModelSignature] = field(default_factory=dict)
    signature: str | None = None
    """The key in `signatures` that gives the graph's inputs and outputs."""
    signature_extras: Mapping[str, bytes] = field(default_factory=dict)
    """What else the file says of each signature. Only its format looks inside."""
    variables: Mapping[str, Array] = field(default_factory=dict)
    """Restored values, by the name of the variable's node."""
    initializers: tuple[str, ...] = ()
    """Nodes that a session runs once, after restoring the variables and before anything else."""
    asset_feeds: Mapping[str, bytes] = field(default_factory=dict)
    """For the initializers: the asset name to feed to each of these tensors."""
    assets: Mapping[bytes, bytes] = field(default_factory=dict)
    """The content of the model's own asset files, by asset name. Kernels can read nothing else."""
    declared_ops: Mapping[str, Signature] = field(default_factory=dict)
    """Signatures that the file brought along, consulted for ops that we do not know."""
    problems: tuple[str, ...] = ()
    """What was wrong with a file that was opened for viewing all the same."""
    source: str = ""
    """The name of the file that the graph came from."""
    preprocessor: bytes = field(default=b"", repr=False)
    """The file that lay beside it to say how its pictures or sounds are prepared, if there was one."""
    label_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The files that lay beside it and may name its classes, by their names."""
    extra: Any = None
    """Whatever else the file had. Only its format looks inside."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The names by which a caller asked for nodes inside calls, each with that node's name since they were opened."""
    dialect: str = DEFAULT_DIALECT
    """Whose ops the nodes are: the name of a folder under `workbench/dialects`."""
    opsets: Mapping[str, int] = field(default_factory=dict)
    """For each domain of ops, the version that gives them their meaning."""
    value_names: Mapping[str, str] = field(default_factory=dict)
    """The file's own name for each tensor (`"node:0"`), in a format that names values apart from nodes."""
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """What other layers have worked out from this context. It is not copied or pickled."""

    def without_node_names(self) -> Context:
        """The context for other nodes of the same model, such as a function's body: the fields that name none."""
        return dataclasses.replace(
            self,
            signatures={},
            signature=None,
            variables={},
            initializers=(),
            asset_feeds={},
            aliases={},
            value_names={},
            problems=(),
            source="",
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "memo": {}}


class _Nodes(dict[str, Node]):
    def __missing__(self, name: str) -> Node:
        raise UnknownNameError(f"The graph has no node {name!r}{did_you_mean(str(name), self)}.")


class Graph(Displayable):
    """A dataflow graph. It never changes: a pass makes a new one, which shares nodes and weights with the old.

    `nodes` maps names to nodes, in the order of the file. `print(graph)` gives the graph as a program.
    """

    def __init__(self, nodes: Iterable[Node] = (), context: Context | None = None) -> None:
        listed = nodes if isinstance(nodes, list) else list(nodes)
        by_name = _Nodes({node.name: node for node in listed})
        if len(by_name) < len(listed):
            twice = dict.fromkeys(repr(node.name) for node in listed if by_name[node.name] is not node)
            raise GraphError(f"More than one node is named {listing(twice) or 'the same'}. Give each its own name.")
        self.nodes: Mapping[str, Node] = MappingProxyType(by_name)
        self.context = context or Context()
        self.opened_by = ""
        """The Python that opens this very graph again; empty if it did not come straight from a path."""
        self.opened_by_name = ""
        """The same call without the folders of its paths, for what other people get to see."""
        self.opened_from = ""
        """The full path that it came straight from, if any."""
        self.is_as_loaded = False
        self._derived: dict[Callable[[Graph], Any], Any] = {}

    @property
    def functions(self) -> Mapping[str, Function]:
        """The function library, by name."""
        return MappingProxyType(self.context.functions)

    @property
    def inputs(self) -> Mapping[str, str]:
        """Names for the input tensors: those of the signature, or else the placeholders."""
        return self.derived(_inputs)

    @property
    def outputs(self) -> Mapping[str, str]:
        """Names for the output tensors: those of the signature, or else the nodes that nothing uses."""
        return self.derived(_outputs)

    @property
    def topology(self) -> Topology:
        """Which node waits for which: the networkx structure that the analyses, passes and views traverse."""
        return self.derived(_topology)

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """The graph as a read-only networkx graph for your own use, with an edge for each input.

        Each node has `op` and `node`. Each edge has `control`, and a data edge also its `output` and `input` index.
        """
        return self.derived(_exported)

    def tensor(self, name: str) -> str:
        """The full name (`"node:0"`) of a tensor, given that, its value's name, its node's, or a key of `inputs` or
        `outputs`."""
        found = self.find_tensor(name)
        if found is None:
            raise UnknownNameError(f"The graph has no tensor {self.misspelt(name)}.")
        return found

    def find_tensor(self, name: str, *, fetched: bool = False) -> str | None:
        """As `tensor`, but None for an unknown name. A name that is both an input and an output follows `fetched`."""
        if not isinstance(name, str):
            return None
        tables = [self.values]
        signature = self.context.signatures.get(self.context.signature) if self.context.signature is not None else None
        if signature:
            tables[:0] = (signature.outputs, signature.inputs) if fetched else (signature.inputs, signature.outputs)
        name = next((table[key] for key in (name, tensor_name(name)) for table in tables if key in table), name)
        node, index = split_tensor(name)
        if node in self.nodes:
            return f"{node}:{index}"
        if self.context.aliases.get(node) in self.nodes:
            return f"{self.context.aliases[node]}:{index}"
        return f"{name}:0" if name in self.nodes else None

    @property
    def values(self) -> Mapping[str, str]:
        """The tensor for each name that the file gives a value. Empty in a format that names only nodes."""
        return self.derived(_values)

    def label(self, tensor: str) -> str:
        """What the user calls a tensor: its value's name if it has one."""
        return self.context.value_names.get(tensor, tensor)

    def is_signature_name(self, name: str) -> bool:
        """Whether the signature gives this name to a tensor, so that it does not mean the node."""
        return self.context.signature is not None and (name in self.inputs or name in self.outputs)

    def misspelt(self, name: str) -> str:
        """An unknown name in quotes, with the nearest known ones."""
        if not isinstance(name, str):
            return f"{name!r} (a name must be a string)"
        return f"{name!r}{did_you_mean(split_tensor(name)[0], self.names())}"

    def names(self) -> set[str]:
        """All that answers to a name: nodes, values, inputs and outputs."""
        return {*self.nodes, *self.values, *self.inputs, *self.outputs}

    def is_input(self, name: str) -> bool:
        """Whether a node stands for a value that the caller gives."""
        return name in self.derived(_input_nodes)

    @property
    def mapped_files(self) -> frozenset[MappedFile]:
        """The files from which its weights are read as they are used."""
        return self.derived(_mapped_files)

    def check_mapped_files(self) -> None:
        """Raises if one of the `mapped_files` has changed."""
        for file in self.mapped_files:
            file.check()

    def derived(self, compute: Callable[[Graph], T]) -> T:
        """`compute(self)`, worked out once. A graph never changes, so nothing goes stale."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        result: T = self._derived[compute]
        return result

    def take_derived(self, compute: Callable[[Graph], T], result: T) -> None:
        """Takes the result of `compute(self)` from a caller that has it already."""
        self._derived[compute] = result

    def with_nodes(self, nodes: Iterable[Node], **context: Any) -> Graph:
        """A graph of other nodes in the same context, or in one with these fields changed."""
        return Graph(nodes, dataclasses.replace(self.context, **context) if context else self.context)

    def __reduce__(self) -> tuple[Any, ...]:
        self.check_mapped_files()
        return Graph, (list(self.nodes.values()), self.context)

    def __repr__(self) -> str:
        name = f" {self.context.source}" if self.context.source else ""
        functions = f", {counted(len(self.functions), 'function')}" if self.functions else ""
        ends = f"({listing(self.inputs, 4)}) -> ({listing(self.outputs, 4)})"
        return f"<Graph{name}: {counted(len(self.nodes), 'node')}{functions}, {ends}>"

    def __str__(self) -> str:
        lines = [f"graph({listing(self.inputs)}):", *map(repr, self.nodes.values()), f"return {listing(self.outputs)}"]
        return "\n\n".join(["\n    ".join(lines), *map(str, self.functions.values())])


def _input_nodes(graph: Graph) -> Mapping[str, str]:
    """The nodes that stand for a value which the caller gives, each with its tensor."""
    ops = vocabulary_of(graph.context.dialect).input_ops
    return {name: f"{name}:0" for name, node in graph.nodes.items() if node.op in ops}


def _mapped_files(graph: Graph) -> frozenset[MappedFile]:
    memo = graph.context.memo
    if MappedFile not in memo:  # every body of a function has the same library
        in_functions = (node for function in graph.functions.values() for node in function.nodes.values())
        memo[MappedFile] = _files_of(in_functions)
    return _files_of(graph.nodes.values()).union(memo[MappedFile])


def _files_of(nodes: Iterable[Node]) -> frozenset[MappedFile]:
    return files_behind(value for node in nodes for value in node.attrs.values())


def _values(graph: Graph) -> Mapping[str, str]:
    return {name: tensor for tensor, name in graph.context.value_names.items() if node_name(tensor) in graph.nodes}


def _inputs(graph: Graph) -> Mapping[str, str]:
    if graph.context.signature is not None:
        return MappingProxyType(graph.context.signatures[graph.context.signature].inputs)
    return MappingProxyType(graph.derived(_input_nodes))


def _outputs(graph: Graph) -> Mapping[str, str]:
    if graph.context.signature is not None:
        return MappingProxyType(graph.context.signatures[graph.context.signature].outputs)
    vocabulary = vocabulary_of(graph.context.dialect)
    unused = [graph.nodes[name] for name in graph.topology.sinks() if name not in graph.context.initializers]
    results = [node for node in unused if vocabulary.can_be_output(node) and PINNED not in node.attrs]
    computed = [node for node in results if not graph.is_input(node.name)]
    return MappingProxyType({node.name: f"{node.name}:0" for node in computed or results})


def _topology(graph: Graph) -> Topology:
    from workbench.graph.topology import Topology  # which imports networkx

    with bulk_work():
        return Topology(graph.nodes, vocabulary_of(graph.context.dialect).back_edges(graph.nodes))


def _exported(graph: Graph) -> nx.MultiDiGraph[str]:
    import networkx as nx

    structure: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    structure.add_nodes_from((name, {"op": node.op, "node": node}) for name, node in graph.nodes.items())
    for name, node in graph.nodes.items():
        for index, tensor in enumerate(node.inputs):
            if node_name(tensor) in graph.nodes:
                structure.add_edge(node_name(tensor), name, control=False, output=split_tensor(tensor)[1], input=index)
        structure.add_edges_from(((s, name) for s in node.control_inputs if s in graph.nodes), control=True)
    nx.freeze(structure)
    return structure
