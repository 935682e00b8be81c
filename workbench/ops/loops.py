"""What holds of a loop's variable in every iteration."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import UNKNOWN, Dim, Size
from workbench.ops.fact import Fact
from workbench.ops.rules import INFERENCE, either_fact, fresh


class LoopVariable:
    """Starts from what enters the loop, and gives up whatever an iteration does not keep.

    A size that changes becomes a symbol of its own, which then covers any size, so this ends after a few rounds.
    """

    def __init__(self, entering: Fact) -> None:
        self.fact = entering.but(constant=False)
        self._entering = entering.key()
        self._following: Fact | None = None
        self._changing: set[Size] = set()

    def enter_again(self, entering: Fact) -> None:
        """Starts from another fact, in a later round of an outer loop. A size that was seen to change stays given up.

        Finding that out anew would double the work with each level of nesting.
        """
        if entering.key() == self._entering:
            return
        before, dims = self.fact.dims, entering.dims
        if before is not None and dims is not None and len(before) == len(dims):
            dims = tuple(old if old in self._changing else new for old, new in zip(before, dims, strict=True))
        self.fact = entering.but(constant=False) if dims == entering.dims else entering.shape_only().but(dims=dims)
        self._entering, self._following = entering.key(), None

    def widen(self, following: Fact) -> bool:
        """Takes in what one more iteration gives. Returns whether anything had to be given up."""
        if following is self._following:
            return False
        self._following = following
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


def loop_variables(entering: Sequence[Fact]) -> list[LoopVariable]:
    """The variables of the loop whose rule is running. They last from one visit of its node to the next."""

    def create() -> list[LoopVariable]:
        return [LoopVariable(fact) for fact in entering]

    inference = INFERENCE.get()
    variables = inference.remembered(LoopVariable, create) if inference else create()
    for variable, fact in zip(variables, entering, strict=True):
        variable.enter_again(fact)
    return variables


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
