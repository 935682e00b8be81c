"""What holds of a loop's variable in every iteration."""

from __future__ import annotations

from workbench.graph import UNKNOWN, Dim, Size
from workbench.ops.fact import Fact
from workbench.ops.rules import INFERENCE, either_fact, fresh


class LoopVariable:
    """Starts from what enters the loop, and gives up whatever an iteration does not keep.

    A size that changes becomes a symbol of its own, which then covers any size, so this ends after a few rounds.
    """

    def __init__(self, entering: Fact) -> None:
        self.fact = entering.but(constant=False)
        self._changing: set[Size] = set()

    def widen(self, following: Fact) -> bool:
        """Takes in what one more iteration gives. Returns whether anything had to be given up."""
        before = self.fact
        if following.but(constant=False).key() == before.key():
            return False
        after = _across_iterations(either_fact(before, following))
        if after.dims is not None and before.dims is not None:
            dims = [
                self._changed(old) if new is UNKNOWN else new for old, new in zip(before.dims, after.dims, strict=True)
            ]
            after = after.but(dims=dims)
        self.fact = after
        return after.key() != before.key()

    def _changed(self, size: Size) -> Size:
        if size not in self._changing:
            size = fresh()
            self._changing.add(size)
        return size


def _across_iterations(fact: Fact) -> Fact:
    """A list keeps what every iteration wrote, and a size that arises inside the loop may differ among those."""
    held, inference = fact.held, INFERENCE.get()
    if held is None or not held.written or not held.written[0] or inference is None:
        return fact
    lasting = inference.entering_symbols()
    dims = [
        UNKNOWN if isinstance(size, Dim) and not lasting.issuperset(size.symbols) else size for size in held.written[0]
    ]
    return fact.but(held=held._replace(written=(tuple(dims),)))
