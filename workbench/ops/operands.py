"""The base of ops that are written once for their operands, however a format passes those."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import Array, Context, DType, Node, Signature
from workbench.graph.arrays import read_only
from workbench.graph.node import Ports
from workbench.kernels.arrays import is_half
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact

_FEW_ELEMENTS = 32
_WHOLE = "whole"


class OperandOp(Op):
    """An op that takes operands in one fixed order, which a node may give as inputs or as attributes, or leave out.

    A subclass defines `shapes` and `compute`, and may define `compute_sizes` and `prepared`. These stand for `infer`,
    `run`, `symbolic` and `specialize`. An operand that is left out is None, or is not passed if it comes last.

        class Clip(OperandOp):
            attribute_operands = {"min": 1, "max": 2}

            def shapes(self, x, low=None, high=None): ...
            def compute(self, x, low=None, high=None): ...

    The class attributes below say how a format's inputs and attributes become operands and settings.
    """

    attribute_operands: ClassVar[Mapping[str, int]] = {}
    """The attributes that are operands, each with its position, in that order."""
    moved_input: ClassVar[tuple[int, int] | None] = None
    """The position of an input that is an operand at another position, and that position."""
    scalar_operands: ClassVar[tuple[int, ...]] = ()
    """The operands for which a format takes only a scalar, and no vector of one element."""
    in_float32: ClassVar[bool] = False
    """Narrow floats are widened to float32 before `compute`, and its results are given the outputs' types."""

    def __init__(self, node: Node, signature: Signature, context: Context) -> None:
        self.ports = node.ports or Ports()
        super().__init__(node, signature, context)
        self._widens = self.in_float32 and any(map(is_half, [*self.input_dtypes, *self.output_dtypes]))
        self._drops_results = self.gives_several and not any(arg.is_list for arg in signature.outputs)
        is_rearranged = self.ports.absent_inputs or self.moved_input or self._attribute_values
        self.is_plain = not (is_rearranged or self._widens or self._drops_results)
        """Whether the node's inputs and outputs are the operands and results as they are."""

    def shapes(self, *operands: Any, **_: Any) -> Inferred:
        """The shape rule."""
        raise NotImplementedError

    def compute(self, *operands: Any, **_: Any) -> Value:
        """The kernel. With `needs_context` it takes the run's context first."""
        raise NotImplementedError

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        """The elements of small integer results as formulas; None if nothing is known. Not for an op that `moves`."""
        return None

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        """A kernel in place of `compute`, for operands of which these facts hold."""
        return self.compute

    @classmethod
    def can_take(cls, *operands: Any) -> bool:
        """Whether a pass may make a node of these operands: tensors' names, arrays and sequences of integers."""
        return True

    def checked(self, *operands: Array | None) -> Inferred:
        """What the shape rule gives for these arrays. A kernel calls this to refuse all that the rule refuses."""
        seen = tuple(map(_as_a_rule_sees, operands))
        if _WHOLE in seen or self.data_dependent:
            return self.shapes(*[None if operand is None else Fact.of(operand) for operand in operands])
        return self._shapes_for(seen)

    @cached_property
    def _shapes_for(self) -> Callable[[tuple[Any, ...]], Inferred]:
        """The shape rule, worked out once for operands that look alike to it."""
        return lru_cache(maxsize=64)(lambda seen: self.shapes(*[each and _as_fact(*each) for each in seen]))

    @property
    def output_count(self) -> int:
        return len(self.output_dtypes)

    def operands(self, inputs: Sequence[Any], as_given: Callable[[Array], Any] = np.asarray) -> list[Any]:
        """An item for each operand, from one for each of the node's inputs. `as_given` makes one of an array."""
        operands = self.ports.in_position(inputs)
        if self.moved_input is not None:
            old, new = self.moved_input
            _insert(operands, new, operands.pop(old))
        for position, value in self._attribute_values.items():
            _insert(operands, position, as_given(value))
        return operands

    @cached_property
    def _attribute_values(self) -> Mapping[int, Array]:
        given = {position: name for name, position in self.attribute_operands.items() if name in self.attrs}
        return {position: read_only(_as_operand(self.checked_attribute(name))) for position, name in given.items()}

    def is_setting(self, position: int) -> bool:
        return bool(self.settings) and self._operand_at(position) in self.settings

    def takes_codes_at(self, position: int) -> bool:
        return bool(self.code_operands) and self._operand_at(position) in self.code_operands

    def _operand_at(self, position: int) -> int:
        """Which operand one of the node's inputs is."""
        return self.operands(range(len(self.input_dtypes)), lambda _: None).index(position)

    def infer(self, *inputs: Fact) -> Inferred:
        return self._for_the_node(self.shapes(*self.operands(inputs, Fact.of)))

    def symbolic(self, *inputs: Fact) -> Value:
        if self.moves is not None:
            return super().symbolic(*inputs)
        results = self.compute_sizes(*self.operands(inputs, Fact.of))
        return None if results is None else self._for_the_node(results)

    def run(self, *inputs: Value) -> Value:
        if self.is_plain and not self.scalar_operands:
            return self.compute(*inputs)
        return self._run_with(self.compute, inputs)

    def specialize(self, *inputs: Fact) -> Kernel:
        operands = self.operands(inputs, Fact.of)
        if self._widens or any(operand.dims != () for operand in self._scalars(operands)):
            return self.run
        kernel = self.prepared(*operands)
        if self.is_plain:
            return kernel
        if self._drops_results or self.needs_context or len(operands) < 2:
            return lambda *values: self._run_with(kernel, values)
        return self._taking_inputs(kernel)

    def _taking_inputs(self, kernel: Kernel) -> Kernel:
        """A kernel of the operands as one of the inputs, at the least cost for each call."""
        count = len(self.input_dtypes)
        slots = self.operands(range(count))
        fixed = tuple(slot for slot in slots if not isinstance(slot, int))
        after_the_inputs = iter(range(count, count + len(fixed)))
        pick = itemgetter(*[slot if isinstance(slot, int) else next(after_the_inputs) for slot in slots])
        return lambda *values: kernel(*pick(values + fixed))

    def _scalars(self, operands: Sequence[Any]) -> list[Any]:
        return [operands[position] for position in self.scalar_operands if position < len(operands)]

    def _run_with(self, kernel: Kernel, inputs: Sequence[Value]) -> Value:
        operands = [inputs[0], *self.operands(inputs[1:])] if self.needs_context else self.operands(inputs)
        for operand in self._scalars(operands):
            if operand.ndim:
                raise ShapeError(f"it needs a scalar, but is given {Fact.of(operand)}")
        if not self._widens:
            return self._for_the_node(kernel(*operands))
        results = self.each(self._for_the_node(kernel(*map(_widened, operands))))
        narrow = [_narrowed(result, dtype) for result, dtype in zip(results, self.output_dtypes, strict=True)]
        return narrow[0] if self.signature.has_one_output else narrow

    def _for_the_node(self, results: Any) -> Any:
        if not self._drops_results:
            return results
        return results[0] if self.output_count == 1 else results[: self.output_count]


def ints_of(operand: Fact | Array | None) -> tuple[int, ...] | None:
    """The elements of an optional operand, or of its fact; None if it is left out, or if they are not known."""
    if operand is None:
        return None
    return operand.ints if isinstance(operand, Fact) else tuple(operand.ravel().tolist())


def _as_a_rule_sees(operand: Array | None) -> Any:
    """An operand's dtype and shape, with its bytes if they are few. Rules read no large array but one of indices."""
    if operand is None:
        return None
    dtype = getattr(operand, "dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        return _WHOLE
    if operand.size <= _FEW_ELEMENTS:
        return dtype, operand.shape, operand.tobytes()
    is_data = dtype.kind == "f" or dtype.char in "bB?"
    return (dtype, operand.shape) if is_data else _WHOLE


def _as_fact(dtype: np.dtype[Any], shape: tuple[int, ...], content: bytes | None = None) -> Fact:
    return Fact(DType.of(dtype), shape) if content is None else Fact.of(np.frombuffer(content, dtype).reshape(shape))


def _insert(operands: list[Any], position: int, operand: Any) -> None:
    """Puts an operand at a position. Those before it that are missing count as left out."""
    operands += [None] * (position - len(operands))
    operands.insert(position, operand)


def _as_operand(attribute: Any) -> Array:
    if isinstance(attribute, np.ndarray):
        return attribute
    array = np.asarray(attribute)
    return array.astype(np.float32 if array.size and array.dtype.kind != "i" else np.int64)


def _narrowed(result: Value, dtype: DType | None) -> Value:
    return result if dtype is None or result is None else np.asarray(result, dtype.numpy)


def _widened(value: Value) -> Value:
    is_array = isinstance(value, np.ndarray | np.generic)
    return value.astype(np.float32) if is_array and is_half(DType.of(value.dtype)) else value
