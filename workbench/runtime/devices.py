"""Devices, and the transfers that a device with a memory of its own needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.construct.names import Namer
from workbench.construct.order import topological
from workbench.execution import ThreadPool
from workbench.graph import ArgSpec, Graph, Node, split_tensor
from workbench.ops import Binder, Op, Role

_ALWAYS_ON_HOST = ("int32", "string", "resource")  # TensorFlow takes every int32 for shape arithmetic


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
    return [arg.name in op.host_memory or dtype in _ALWAYS_ON_HOST for arg in args for dtype in arg.dtypes(op.attrs)]


def place(graph: Graph, device: Device) -> Graph:
    """The graph with a send and a receive on each edge that crosses between host and device memory."""
    if not device.own_memory:
        return graph
    bind, namer = Binder.of(graph), Namer(graph.nodes)
    received: dict[str, str] = {}
    nodes: list[Node] = []
    for node in topological(graph):
        op, inputs = bind(node), list(node.inputs)
        for position, (tensor, to_host) in enumerate(zip(node.inputs, _on_host(op, op.signature.inputs), strict=False)):
            name, index = split_tensor(tensor)
            source = bind(graph.nodes[name])
            dtype = source.output_dtypes[index] if index < len(source.output_dtypes) else None
            if dtype is None or dtype.is_ref or source.role is Role.NEXT:
                continue
            if _on_host(source, source.signature.outputs)[index] != to_host:
                if tensor not in received:
                    send, received[tensor] = namer(f"{name}/send_{index}"), namer(f"{name}/receive_{index}")
                    ends = {"send_device": device.name, "recv_device": device.name, "send_device_incarnation": 0}
                    attrs = {"tensor_name": send, **ends}
                    kinds = ("_Send", "_HostRecv") if to_host else ("_HostSend", "_Recv")
                    nodes.append(Node(send, kinds[0], (tensor,), (), {"T": dtype, **attrs}, device.name))
                    nodes.append(
                        Node(received[tensor], kinds[1], (), (send,), {"tensor_type": dtype, **attrs}, device.name)
                    )
                inputs[position] = f"{received[tensor]}:0"
        nodes.append(node._replace(inputs=tuple(inputs), device=device.name))
    return graph.with_nodes(nodes)
