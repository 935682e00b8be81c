"""The loops of a graph whose control flow is made of switches and merges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from workbench.construct.names import Namer
from workbench.graph import Graph, Node
from workbench.ops import Binder, Role, dialect_of
from workbench.ops.roles import EnterOp

Frame = tuple[str, ...]
"""The names of the loops around a node, outermost first."""


def has_loops(graph: Graph) -> bool:
    """Whether any node enters, leaves or repeats a loop."""
    kinds = dialect_of(graph.context).ops.with_role(Role.ENTER, Role.EXIT, Role.NEXT)
    return not kinds.isdisjoint([node.op for node in graph.nodes.values()])


def loops_around(graph: Graph) -> Mapping[str, Frame]:
    """For each node, the loops in which its results lie."""
    return graph.derived(_loops_around)


def frame_of(graph: Graph, name: str) -> Frame:
    """The loops in which a node runs. They differ from those of its results if it enters or leaves one."""
    frames, positions = loops_around(graph), graph.topology.positions
    earlier = (source for source in graph.topology.sources(name) if positions[source] < positions[name])
    return next(map(frames.__getitem__, earlier), ())


def _loops_around(graph: Graph) -> Mapping[str, Frame]:
    bind, topology = Binder.of(graph), graph.topology
    frames: dict[str, Frame] = {}
    for node in topology.order:
        op = bind(node)
        frame = next((frames[source] for source in topology.sources(node.name) if source in frames), ())
        if isinstance(op, EnterOp):
            frame = (*frame, op.loop)
        elif op.role is Role.EXIT:
            frame = frame[:-1]
        frames[node.name] = frame
    return frames


def loop_by_loop(graph: Graph) -> Sequence[Node]:
    """A topological order in which all of a loop, with its back edges, comes before its exits, if there is one."""
    return graph.derived(_loop_by_loop)


def _loop_by_loop(graph: Graph) -> Sequence[Node]:
    if not has_loops(graph):
        return graph.topology.order
    bind, namer = Binder.of(graph), Namer(graph.nodes)
    back_edges: dict[Frame, list[str]] = {}
    exits: dict[Frame, list[Node]] = {}
    for node in graph.topology.order:
        if bind(node).role is Role.NEXT:
            back_edges.setdefault(frame_of(graph, node.name), []).append(node.name)
        elif bind(node).role is Role.EXIT:
            exits.setdefault(frame_of(graph, node.name), []).append(node)
    nodes = dict(graph.nodes)
    for frame, leaving in exits.items():
        end = namer("end of loop")
        nodes[end] = Node(end, "", (), tuple(back_edges.get(frame, ())))
        nodes.update((node.name, node._replace(control_inputs=(end, *node.control_inputs))) for node in leaving)
    with_ends = graph.with_nodes(nodes.values()).topology
    if with_ends.cycle:  # a loop's result feeds that same loop
        return graph.topology.order
    return [graph.nodes[node.name] for node in with_ends.order if node.name in graph.nodes]
