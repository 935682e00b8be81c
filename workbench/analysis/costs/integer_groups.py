"""Finds the nodes that a runtime runs in integers: those between dequantizing and quantizing nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from workbench.analysis.calls.execution_order import NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.analysis.costs.tensors import result_of, sources_of


class IntegerGroup(NamedTuple):
    """A node whose floats are all dequantized for it, and whose result is only quantized. It reads and writes codes."""

    node: NodeInstance
    quantizers: Sequence[NodeInstance]


def integer_groups(instances: Sequence[NodeInstance], outputs: Collection[SiteTensor]) -> Iterator[IntegerGroup]:
    if not any(instance.op.quantizes for instance in instances):
        return
    takers: dict[SiteTensor, list[NodeInstance]] = defaultdict(list)
    for instance in instances:
        if not (instance.op.forwards or instance.op.reads_shapes):
            for source in sources_of(instance):
                takers[source].append(instance)
    for instance in instances:
        result = result_of(instance, 0)
        quantizers = takers.get(result, [])
        is_only_quantized = quantizers and result not in outputs and all(each.op.quantizes for each in quantizers)
        if is_only_quantized and _takes_only_dequantized_floats(instance):
            yield IntegerGroup(instance, quantizers)


def is_dequantized(tensor: SiteTensor) -> bool:
    """Whether it holds the real numbers for a tensor of codes."""
    op = tensor.op
    return op is not None and op.unpacks_codes


def _takes_only_dequantized_floats(instance: NodeInstance) -> bool:
    """Constant scalars and vectors, such as limits and biases, may be stored as floats."""
    op = instance.op
    if op.role is not None or op.functions or not op.has_rule:
        return False
    floats = [source for source in sources_of(instance) if source.fact.dtype and source.fact.dtype.is_float]
    large = [source for source in floats if not (source.fact.constant and source.fact.rank in (0, 1))]
    return bool(large) and all(map(is_dequantized, large))
