"""What all of ONNX's ops have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.scaled_sizes import WIDE_FLOATS, ratios_after, ratios_moved
from workbench.dialects.onnx.schemas import ports_of, schema_of
from workbench.graph import Array, Context, DType, Node, Signature
from workbench.graph.arrays import read_only
from workbench.kernels.arrays import is_half
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.fact import SMALL, Fact


class OnnxOp(Op):
    """An op of ONNX's, written once for the newest form of its schema.

    A subclass defines `shapes` and `compute`, and may define `compute_sizes` and `prepared`. These stand for `infer`,
    `run`, `symbolic` and `specialize`, and take the op's operands: an argument for each of the schema's inputs, which
    is None, or not passed if it comes last, where the node leaves that input out. If the schema allows several outputs
    they return a sequence, which may have more items than the node's `output_count`.

        @op("Clip")
        class Clip(OnnxOp):
            became_inputs = {"min": 1, "max": 2}

            def shapes(self, x, low=None, high=None): ...
            def compute(self, x, low=None, high=None): ...

    `version` is the opset in which the op last changed, as the model sees it. An output's type follows from the schema;
    where it depends on an attribute, `setup` says so with `gives`.
    """

    became_inputs: ClassVar[Mapping[str, int]] = {}
    """The attributes of old versions that are inputs now, each with its position. They are passed as such."""
    in_float32: ClassVar[bool] = False
    """Narrow floats are widened to float32 before `compute`, and its results are given the outputs' types."""

    def __init__(self, node: Node, signature: Signature, context: Context) -> None:
        schema = schema_of(node.op, context.opsets)
        assert schema is not None
        schema.check(node)
        self.version = schema.version
        self.ports = ports_of(node)
        self.output_count = len(signature.outputs)
        self._has_several_results = schema.output_counts.stop > 2
        self._former_attributes = {
            position: read_only(_as_operand(node.attrs.get(name, signature.defaults.get(name))))
            for name, position in self.became_inputs.items()
            if name in node.attrs or name in signature.defaults
        }
        super().__init__(node, signature, context)
        self._widens = self.in_float32 and any(map(is_half, [*self.input_dtypes, *self.output_dtypes]))
        is_rearranged = self.ports.absent_inputs or self._former_attributes or self._has_several_results
        self.is_plain = not (is_rearranged or self._widens)
        """Whether the node's inputs and outputs are the operands and results as they are."""

    def shapes(self, *operands: Any, **_: Any) -> Inferred:
        """The shape rule."""
        raise NotImplementedError

    def compute(self, *operands: Any, **_: Any) -> Value:
        """The kernel. With `needs_context` it takes the run's context first."""
        raise NotImplementedError

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        """The elements of small integer results as formulas; None if nothing is known. See `Op.symbolic`."""
        if self.moves is None:
            return None
        moved, values = range(len(operands))[self.moves], []
        for position, fact in enumerate(operands):
            value = None if fact is None else fact.elements if position in moved else fact.value
            if value is None and fact is not None:
                return None
            values.append(value)
        return self.compute(*values)

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        """A kernel in place of `compute`, for operands of which these facts hold."""
        return self.compute

    def gives(self, *dtypes: DType | None) -> None:
        """Sets the types of the first outputs. None leaves one as the schema or the file has it."""
        for index, dtype in enumerate(dtypes[: self.output_count]):
            self.output_dtypes[index] = dtype or self.output_dtypes[index]

    def has_output(self, position: int) -> bool:
        """Whether the node asks for an optional output."""
        return position < self.output_count and position not in self.ports.absent_outputs

    def operands(self, inputs: Sequence[Any], as_given: Callable[[Array], Any] = np.asarray) -> list[Any]:
        """An item for each operand, from one for each of the node's inputs. `as_given` makes one of an array."""
        operands = self.ports.in_position(inputs)
        for position, value in self._former_attributes.items():
            operands += [None] * (position + 1 - len(operands))
            operands[position] = as_given(value)
        return operands

    def is_setting(self, position: int) -> bool:
        if not self.settings:
            return False
        return self.ports.in_position(range(len(self.input_dtypes))).index(position) in self.settings

    def infer(self, *inputs: Fact) -> Inferred:
        operands = self.operands(inputs, Fact.of)
        result = self._for_the_node(self.shapes(*operands))
        if self.output_dtypes[0] not in WIDE_FLOATS or self._has_several_results or not _is_small(result):
            return result
        if self.moves is None:
            ratios = ratios_after(self.node.op, operands)
        else:
            ratios = ratios_moved(self.compute, self.moves, operands)
        return result if ratios is None else Fact(self.output_dtypes[0], result, ratios=ratios)

    def symbolic(self, *inputs: Fact) -> Value:
        results = self.compute_sizes(*self.operands(inputs, Fact.of))
        return None if results is None else self._for_the_node(results)

    def run(self, *inputs: Value) -> Value:
        return self.compute(*inputs) if self.is_plain else self._run_with(self.compute, inputs)

    def specialize(self, *inputs: Fact) -> Kernel:
        kernel = self.compute if self._widens else self.prepared(*self.operands(inputs, Fact.of))
        return kernel if self.is_plain else lambda *values: self._run_with(kernel, values)

    def _run_with(self, kernel: Kernel, inputs: Sequence[Value]) -> Value:
        operands = [inputs[0], *self.operands(inputs[1:])] if self.needs_context else self.operands(inputs)
        if not self._widens:
            return self._for_the_node(kernel(*operands))
        results = self.each(self._for_the_node(kernel(*map(_widened, operands))))
        narrow = [_narrowed(result, dtype) for result, dtype in zip(results, self.output_dtypes, strict=True)]
        return narrow[0] if self.output_count == 1 else narrow

    def _for_the_node(self, results: Any) -> Any:
        if not self._has_several_results:
            return results
        return results[0] if self.output_count == 1 else results[: self.output_count]


def ints_of(operand: Fact | Array | None) -> tuple[int, ...] | None:
    """The elements of an optional operand, or of its fact; None if it is left out, or if they are not known."""
    if operand is None:
        return None
    return operand.ints if isinstance(operand, Fact) else tuple(operand.ravel().tolist())


def _is_small(dims: Inferred) -> bool:
    is_static = isinstance(dims, tuple | list) and all(isinstance(size, int) for size in dims)
    return is_static and math.prod(dims) <= SMALL


def _as_operand(attribute: Any) -> Array:
    array = np.asarray(attribute)
    if not array.size or array.dtype.kind == "i":
        return array.astype(np.int64)
    return array.astype(np.float32)


def _narrowed(result: Value, dtype: DType | None) -> Value:
    return result if dtype is None or result is None else np.asarray(result, dtype.numpy)


def _widened(value: Value) -> Value:
    is_array = isinstance(value, np.ndarray | np.generic)
    return value.astype(np.float32) if is_array and is_half(DType.of(value.dtype)) else value
