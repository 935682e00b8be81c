"""Devices, and the transfers that a device with a memory of its own needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.construct.names import Namer
from workbench.execution import ThreadPool
from workbench.graph import ArgSpec, Graph, Node, split_tensor
from workbench.ops import Binder, Op, Role, dialect_of


@dataclass(frozen=True)
class Device:
    """Where a runtime runs. All of them compute on the CPU; a simulated one pretends to have its own memory."""

    name: str = "/device:CPU:0"
    pool: ThreadPool | None = None
    own_memory: bool = False

    @staticmethod
    def simulated(index: int = 0, pool: ThreadPool | None = None) -> Device:
        """A stand-in for an accelerator, on which one can see where values would be copied."""
        return Device(f"/device:SIMULATED:{index}", pool, own_memory=True)


def _on_host(op: Op, args: Sequence[ArgSpec]) -> list[bool]:
    """For each tensor of these arguments, whether it lies in host memory."""
    stays_on_host = dialect_of(op.context).stays_on_host
    return [arg.name in op.host_memory or stays_on_host(dtype) for arg in args for dtype in arg.dtypes(op.attrs)]


def place(graph: Graph, device: Device) -> Graph:
    """The graph with a send and a receive on each edge that crosses between host and device memory."""
    if not device.own_memory:
        return graph
    bind, dialect, namer = Binder.of(graph), dialect_of(graph.context), Namer(graph.nodes)
    received: dict[str, str] = {}
    nodes: list[Node] = []
    for node in graph.topology.order:
        op, inputs = bind(node), list(node.inputs)
        for position, (tensor, to_host) in enumerate(zip(node.inputs, _on_host(op, op.signature.inputs), strict=False)):
            name, index = split_tensor(tensor)
            source = bind(graph.nodes[name])
            dtype = source.output_dtype(index)
            if dtype is None or dtype.is_ref or source.role is Role.NEXT:
                continue
            if _on_host(source, source.signature.outputs)[index] == to_host:
                continue
            if tensor not in received:
                send, received[tensor] = namer(f"{name}/send_{index}"), namer(f"{name}/receive_{index}")
                nodes += dialect.transfer((send, received[tensor]), tensor, dtype, device.name, to_host=to_host)
            inputs[position] = f"{received[tensor]}:0"
        nodes.append(node._replace(inputs=tuple(inputs), device=device.name))
    return graph.with_nodes(nodes)
