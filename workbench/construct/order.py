"""The order in which nodes can be visited."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from workbench.construct.names import Namer
from workbench.graph import Graph, Node
from workbench.ops import Binder, Role, registered_ops

Frame = tuple[str, ...]


def ops_with_role(*roles: Role) -> frozenset[str]:
    """The names of the ops that have one of these roles."""
    return frozenset(name for name, cls in registered_ops().items() if cls.role in roles)


def topological(graph: Graph) -> Sequence[Node]:
    """Every node after those that it waits for, a loop's back edges aside, and otherwise as in the file.

    A dangling input is ignored, and an illegal cycle is cut somewhere; see `has_illegal_cycle`.
    """
    return graph.derived(_sorted)[0]


def has_illegal_cycle(graph: Graph) -> bool:
    """Whether some cycle is not closed by a loop's back edge."""
    return graph.derived(_sorted)[1]


def loop_by_loop(graph: Graph) -> Sequence[Node]:
    """A topological order in which all of a loop, with its back edges, comes before its exits, if there is one."""
    return graph.derived(_loop_by_loop)


def loops_around(graph: Graph) -> Mapping[str, Frame]:
    """For each node, the loops in which its results lie, outermost first."""
    return graph.derived(_loops_around)


def _loops_around(graph: Graph) -> Mapping[str, Frame]:
    bind = Binder.of(graph)
    frames: dict[str, Frame] = {}
    for node in topological(graph):
        op = bind(node)
        frame = next((frames[source] for source in node.sources() if source in frames), ())
        if op.role is Role.ENTER:
            frame = (*frame, op.attrs["frame_name"])
        elif op.role is Role.EXIT:
            frame = frame[:-1]
        frames[node.name] = frame
    return frames


def _loop_by_loop(graph: Graph) -> Sequence[Node]:
    order = topological(graph)
    if ops_with_role(Role.NEXT).isdisjoint(node.op for node in order):
        return order
    bind, frames, namer = Binder.of(graph), loops_around(graph), Namer(graph.nodes)
    back_edges: dict[Frame, list[str]] = {}
    exits: dict[Frame, list[Node]] = {}
    for node in order:
        if bind(node).role is Role.NEXT:
            back_edges.setdefault(frames[node.name], []).append(node.name)
        elif bind(node).role is Role.EXIT:
            exits.setdefault(frames.get(node.sources()[0], ()), []).append(node)
    nodes = dict(graph.nodes)
    for frame, leaving in exits.items():
        end = namer("end of loop")
        nodes[end] = Node(end, "", (), tuple(back_edges.get(frame, ())))
        nodes.update((node.name, node._replace(control_inputs=(end, *node.control_inputs))) for node in leaving)
    with_ends, tangled = _sorted(graph.with_nodes(nodes.values()))
    return order if tangled else [graph.nodes[node.name] for node in with_ends if node.name in graph.nodes]


def _sorted(graph: Graph) -> tuple[list[Node], bool]:
    nodes, order, cyclic = graph.nodes, [], False
    merges, nexts = ops_with_role(Role.MERGE), ops_with_role(Role.NEXT)
    done: set[str] = set()
    waiting: set[str] = set()
    for root in nodes.values():
        stack = [root]
        while stack:
            node = stack[-1]
            name = node.name
            if name not in done and name not in waiting:
                needed = [nodes[s] for s in node.sources() if s not in done and s in nodes]
                if needed and node.op in merges:
                    needed = [source for source in needed if source.op not in nexts]
                if needed:
                    waiting.add(name)
                    cyclic = cyclic or any(source.name in waiting for source in needed)
                    stack += [source for source in reversed(needed) if source.name not in waiting]
                    continue
            stack.pop()
            if name not in done:
                done.add(name)
                waiting.discard(name)
                order.append(node)
    return order, cyclic
