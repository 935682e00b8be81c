"""The memory that a process may spend on keeping packed weights as floats."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence

from workbench.graph import Array


class FloatBudget:
    """Keeps unpacked weights for as long as a kernel holds them, up to `limit` bytes in all.

    Kernels that ask for the same stored arrays share one copy, as the plans of a session do.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._kept: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    @property
    def spent(self) -> int:
        return sum(array.nbytes for array in self._kept.values())

    def keep(
        self, stored: Sequence[Array | None], reading: Hashable, size: int, unpack: Callable[[], Array]
    ) -> Array | None:
        """What `unpack` makes of constant arrays that are read in this way; None if `size` more bytes are too many."""
        key = (reading, *map(id, stored))
        with self._lock:
            floats = self._kept.get(key)
            if floats is None and self.spent + size <= self.limit:
                floats = unpack()
                if self.spent + floats.nbytes > self.limit:  # `size` is the least that it takes
                    return None
                self._kept[key] = floats
                weakref.finalize(floats, list(stored).clear)  # holds the arrays, so that no other gets their ids
            return floats


BUDGET = FloatBudget(1 << 30)
