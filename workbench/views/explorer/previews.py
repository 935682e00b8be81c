"""The previews of one report. A value shows in many places, as a node's result does at each of its users."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from workbench.graph import Array
from workbench.graph.arrays import fingerprint
from workbench.ops.fact import SMALL
from workbench.views.model.meanings import TensorValue
from workbench.views.model.values import preview
from workbench.views.protocol.hosts import StoredValue
from workbench.views.protocol.pages import Preview


class PreviewTable:
    """Makes and stores each preview once. Descriptions refer to it by its position."""

    def __init__(self) -> None:
        self.previews: list[Preview] = []
        self._positions: dict[Hashable, int] = {}
        self._arrays: list[Array] = []  # held, so that no other comes to lie at the same address

    def stored(self, values: Mapping[str, TensorValue]) -> list[StoredValue]:
        """For values that are given by title."""
        return [StoredValue(title=title, preview=self._position(value)) for title, value in values.items()]

    def _position(self, value: TensorValue) -> int:
        array, meaning, place, codes = value
        stored = array if codes is None else codes.array
        labels = tuple(meaning.labels or ())
        key = _identity(stored), meaning._replace(labels=labels), place, codes and codes.quantization
        if key not in self._positions:
            self._positions[key] = len(self.previews)
            self.previews.append(preview("", value))
            self._arrays.append(stored)
        return self._positions[key]


def _identity(array: Array) -> Hashable:
    """Equal for small arrays with the same content, and for the same view of the same memory."""
    if array.size <= SMALL:
        return fingerprint(array)
    return array.ctypes.data, array.shape, array.strides, array.dtype
