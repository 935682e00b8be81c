"""Finds a language model's cache: the keys and values that one run hands to the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.analysis.costs.tensors import result_of, sources_of
from workbench.families.joining import Concat
from workbench.ops import Role

_CACHE_RANK = 4  # batch, heads, positions and width


def cache_tensors(execution_order: ExecutionOrder) -> Iterator[tuple[NodeInstance, SiteTensor]]:
    """The results that make up the cache, each with its node. Only one that is handed out counts.

    An op names its own in `cache_results`. Where attention is spelt out, it is an input with new positions appended,
    which the model goes on to compute with.
    """
    handed_out = {SiteTensor(execution_order.top, tensor).source() for tensor in execution_order.outputs}
    readers = Counter[SiteTensor]()
    for instance in execution_order.instances:
        op = instance.op
        if op.role is Role.RETURN:
            handed_out.update(sources_of(instance))
        elif op.role is None and not (op.forwards or op.reads_shapes):
            readers.update(sources_of(instance))
    for instance in execution_order.instances:
        results = [result_of(instance, index) for index in instance.op.cache_results]
        if isinstance(instance.op, Concat) and readers[result_of(instance, 0)]:
            past = sources_of(instance)[0]
            if _is_fed(past) and past.fact.rank == _CACHE_RANK and readers[past] == 1:
                results.append(result_of(instance, 0))
        yield from ((instance, tensor) for tensor in results if tensor in handed_out)


def _is_fed(tensor: SiteTensor) -> bool:
    return tensor.op is None or tensor.op.role is Role.INPUT
