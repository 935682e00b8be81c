"""A tensor of a graph that is being built, with Python's operators."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from workbench.errors import ArgumentError
from workbench.graph import DType

if TYPE_CHECKING:
    from workbench.dialects.tensorflow.builder.builder import Builder


def _binary(op: str, *, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        return self._apply(op, other, self) if reflected else self._apply(op, self, other)

    return method


class Tensor:
    """One output of a node in a `Builder`. Arithmetic, comparisons, `@`, `&`, `|`, `~` and indexing add nodes."""

    __array_ufunc__ = None  # so that `array + tensor` comes here

    def __init__(self, builder: Builder, name: str, dtype: DType | None) -> None:
        self.builder = builder
        self.name = name
        self.dtype = dtype

    def _apply(self, op: str, *inputs: Any, **attrs: Any) -> Tensor:
        result: Tensor = self.builder.add(op, *inputs, **attrs)
        return result

    __add__, __radd__ = _binary("AddV2"), _binary("AddV2", reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("FloorDiv"), _binary("FloorDiv", reflected=True)
    __mod__, __rmod__ = _binary("FloorMod"), _binary("FloorMod", reflected=True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", reflected=True)
    __and__, __rand__ = _binary("LogicalAnd"), _binary("LogicalAnd", reflected=True)
    __or__, __ror__ = _binary("LogicalOr"), _binary("LogicalOr", reflected=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_binary, ("Less", "LessEqual", "Greater", "GreaterEqual"))

    def __truediv__(self, other: Any) -> Tensor:
        return self._apply("RealDiv", self._divisible(), other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return self._apply("RealDiv", other, self._divisible())

    def _divisible(self) -> Tensor:
        if self.dtype is not None and self.dtype.is_integer:
            raise ArgumentError(f"{self.name} is {self.dtype}. Divide it with //, or use .astype('float32') first.")
        return self

    def __neg__(self) -> Tensor:
        return self._apply("Neg", self)

    def __abs__(self) -> Tensor:
        return self._apply("Abs", self)

    def __invert__(self) -> Tensor:
        return self._apply("LogicalNot" if self.dtype == "bool" else "Invert", self)

    def astype(self, dtype: Any) -> Tensor:
        """A Cast."""
        return self._apply("Cast", self, DstT=dtype)

    def __getitem__(self, index: Any) -> Tensor:
        masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
        bounds = []
        bound: tuple[Any, Any, Any]
        for position, item in enumerate(index if isinstance(index, tuple) else (index,)):
            if item is Ellipsis or item is None:
                flags, bound = ["new_axis_mask" if item is None else "ellipsis_mask"], (0, 0, 1)
            elif isinstance(item, slice):
                flags = [mask for mask, end in (("begin_mask", item.start), ("end_mask", item.stop)) if end is None]
                bound = _or(item.start, 0), _or(item.stop, 0), _or(item.step, 1)
            else:
                item = item if isinstance(item, Tensor) else operator.index(item)
                flags, bound = ["shrink_axis_mask"], (item, item + 1, 1)
            masks |= {mask: masks[mask] | 1 << position for mask in flags}
            bounds.append(bound)
        return self._apply("StridedSlice", self, *map(list, zip(*bounds, strict=True)), **masks)

    def __bool__(self) -> bool:
        raise ArgumentError(f"{self.name} has no value while the graph is built. Branch on it with wb.cond.")

    def __iter__(self) -> Any:
        raise ArgumentError(f"{self.name} cannot be iterated over while the graph is built. Use wb.op.Unpack.")

    def __repr__(self) -> str:
        return f"<Tensor {self.name}: {self.dtype}>"


def _or(value: Any, default: int) -> Any:
    return default if value is None else value
