"""The tensors of a node as memory sees them: one that is only handed on is the tensor that it came from."""

from __future__ import annotations

from workbench.analysis.calls.execution_order import NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import UNKNOWN, DType, Size
from workbench.graph.dim import ceil_divide
from workbench.ops import Fact


def sources_of(instance: NodeInstance) -> list[SiteTensor]:
    """For each of a node's inputs, the tensor that holds its value."""
    return [SiteTensor(instance.site, tensor).source(stored=True) for tensor in instance.node.inputs]


def result_of(instance: NodeInstance, index: int) -> SiteTensor:
    return SiteTensor(instance.site, f"{instance.node.name}:{index}")


def packed_bytes(count: Size, dtype: DType) -> Size:
    """What so many elements take in a file or a runtime, where those of under 8 bits share bytes."""
    return ceil_divide(count * dtype.bits, 8) if dtype.bits < 8 else count * (dtype.bits // 8)


def bytes_of(fact: Fact) -> Size:
    if fact.dtype is None:
        return UNKNOWN
    return 0 if fact.dtype.is_handle else packed_bytes(fact.size, fact.dtype)
