"""Keeps one copy of each weight that optimizing makes, however many plans make it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from workbench.graph import Array, Graph
from workbench.graph.arrays import compact, fingerprint, memory_owner, stored_bytes
from workbench.ops.roles import constant_value
from workbench.passes.editor import Editor

_WORTH_SHARING = 4096  # bytes
_SAMPLE = 32  # elements


class FoldedWeights:
    """The large constants that a runtime's plans have computed. Each lives only as long as some plan uses it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._lock = threading.Lock()
        self._by_sample: dict[Hashable, list[weakref.ref[Array]]] = {}

    @cached_property
    def _stored(self) -> set[int]:
        """The ids of the arrays that own the memory of the graph's own weights."""
        parts = [self._graph.nodes, *(function.nodes for function in self._graph.functions.values())]
        values = (value for nodes in parts for node in nodes.values() for value in node.attrs.values())
        return {id(memory_owner(value)) for value in values if _is_large(value)}

    def share(self, editor: Editor) -> list[Array]:
        """Replaces each computed constant by an earlier plan's equal one, if any. Gives the computed constants."""
        computed = []
        for node in list(editor.nodes.values()):
            value = constant_value(editor.bind(node))
            if value is None or not _is_large(value) or id(memory_owner(value)) in self._stored:
                continue
            computed.append(self._first_like(value))
            if computed[-1] is not value:
                waits = editor.node(node.name).control_inputs
                editor.put(editor.constant_for(f"{node.name}:0", node.name, computed[-1], waits, node.device))
        editor.commit("share", "an earlier plan has the same weights")
        return computed

    def _first_like(self, value: Array) -> Array:
        stored = compact(value)
        key = value.shape, value.strides, fingerprint(stored.flat[:: max(stored.size // _SAMPLE, 1)])
        with self._lock:
            alive = [array for reference in self._by_sample.get(key, ()) if (array := reference()) is not None]
            first = next((array for array in alive if _same_bits(compact(array), stored)), None)
            if first is None:
                alive.append(value)
            self._by_sample[key] = [weakref.ref(array) for array in alive]
        return value if first is None else first


def _is_large(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.nbytes >= _WORTH_SHARING and stored_bytes(value) >= _WORTH_SHARING


def _same_bits(one: Array, other: Array) -> bool:
    if one.dtype == object:
        return np.array_equal(one, other)
    return one.tobytes() == other.tobytes()
