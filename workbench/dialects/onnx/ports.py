"""Gives each node the types of its inputs. ONNX's nodes do not state them, so they follow from the graph's inputs."""

from __future__ import annotations

from functools import lru_cache

from workbench.dialects.onnx.schemas import ports_of
from workbench.graph import DType, Graph, Node
from workbench.graph.node import Ports
from workbench.ops import Binder


@lru_cache(maxsize=4096)
def shared(ports: Ports) -> Ports:
    """One object for all equal ports, so that nodes which are alike share their op."""
    return ports


def with_types(graph: Graph) -> Graph:
    """The graph with the right input types in each node's ports; itself if it has them."""
    bind = Binder.of(graph)
    dtypes: dict[str, DType | None] = {}
    changed: dict[str, Node] = {}
    for node in graph.topology.order:
        given = tuple([dtypes.get(tensor) for tensor in node.inputs])
        if node.ports is None or node.ports.input_dtypes != given:
            node = changed[node.name] = node._replace(ports=shared(ports_of(node)._replace(input_dtypes=given)))
        for index, dtype in enumerate(bind(node).output_dtypes):
            dtypes[f"{node.name}:{index}"] = dtype
    return graph.with_nodes({**graph.nodes, **changed}.values()) if changed else graph
