"""Finds what makes a graph malformed."""

from __future__ import annotations

from workbench.construct.references import misdirected_write, misdirected_writes
from workbench.errors import GraphError, did_you_mean, listing
from workbench.graph import Graph, Node
from workbench.ops import Role, dialect_of, signature_of

_MOST_REPORTED = 10


def problems(graph: Graph) -> list[str]:
    """A sentence for each dangling input, illegal cycle and absurd count of tensors."""
    nodes = graph.nodes
    dangling = [(node, source) for node in nodes.values() for source in node.sources() if source not in nodes]
    found = [
        f"The node {node.name!r} has the input {source!r}, but no node has that name{did_you_mean(source, nodes)}."
        for node, source in dangling[:_MOST_REPORTED]
    ]
    if len(dangling) > _MOST_REPORTED:
        found.append(f"{len(dangling) - _MOST_REPORTED} more inputs name nodes that do not exist.")
    distinct = {(node.op, id(node.attrs)): node for node in nodes.values()}
    found += filter(None, (_absurd_count(graph, node) for node in distinct.values()))
    cycle = [] if _is_in_order(graph) else graph.topology.cycle
    if cycle:
        closer = dialect_of(graph.context).word_for(Role.NEXT)
        found.append(f"The nodes {listing(map(repr, cycle))} form a cycle that no {closer} node closes.")
    return found


def _is_in_order(graph: Graph) -> bool:
    """Whether each node comes after its sources. Most files are so, and then open without importing networkx."""
    earlier: set[str] = set()
    for node in graph.nodes.values():
        if not earlier.issuperset(node.sources()):
            return False
        earlier.add(node.name)
    return True


def hazards(graph: Graph) -> list[str]:
    """A sentence for each node that is sure to fail. The rest of such a graph works."""
    writes = list(misdirected_writes(graph).items())
    found = [
        f"The {graph.nodes[name].op} node {name!r} cannot run: {misdirected_write(source)}."
        for name, source in writes[:_MOST_REPORTED]
    ]
    if len(writes) > _MOST_REPORTED:
        found.append(f"{len(writes) - _MOST_REPORTED} more nodes write to something that is no variable.")
    return found


def check_whole(graph: Graph, opening: str = "This graph is malformed, so it can only be looked at.") -> None:
    """Raises unless the graph is well formed, and still has its weights."""
    graph.check_mapped_files()
    if found := graph.derived(problems):
        raise GraphError(" ".join([opening, *found]))


def _absurd_count(graph: Graph, node: Node) -> str | None:
    signature = signature_of(node.op, graph.context)
    try:
        for arg in (*signature.inputs, *signature.outputs) if signature else ():
            if arg.count_attr:
                arg.dtypes(node.attrs)
    except GraphError as error:
        return f"In the node {node.name!r}, {error}."
    return None
