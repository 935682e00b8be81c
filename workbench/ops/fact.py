"""What is known about a tensor before anything runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Dim, DType, Quantization, Shape, Size, TensorType
from workbench.graph.arrays import fingerprint
from workbench.graph.dim import product

Dims: TypeAlias = tuple[Size, ...]

SMALL = 64
"""Integer and boolean tensors of up to this many elements are followed element by element."""


class Contents(NamedTuple):
    """What a handle refers to: a variable's value, or each element of a list."""

    dims: Dims | None = None
    """The declared shape, to which every value is held."""
    length: Size = UNKNOWN
    open: bool = False
    """The declared shape is sure to be incomplete, so an element can get its shape only from those written."""
    written: tuple[Dims | None, ...] = ()
    """Empty while nothing can have been written; then one entry, the shape of all that has been."""

    def sizes(self) -> Dims:
        return (*(self.dims or ()), self.length, *(size for dims in self.written for size in dims or ()))


class Fact:
    """A tensor's dtype and shape, and its value as far as that is known.

    `dims` is a tuple of `int` and `Dim`, or None for an unknown rank. `held` describes what a handle refers to.
    `quantization` says which real numbers its integers stand for, if they do.
    """

    __slots__ = (
        "_symbols",
        "constant",
        "dims",
        "dtype",
        "held",
        "known",
        "partial",
        "quantization",
        "ratios",
        "signed",
    )

    def __init__(
        self,
        dtype: DType | None,
        dims: Iterable[Size] | None,
        *,
        quantization: Quantization | None = None,
        held: Contents | None = None,
        known: Array | None = None,
        partial: Array | None = None,
        ratios: Array | None = None,
        constant: bool = False,
        signed: bool = False,
    ) -> None:
        self.dtype = dtype
        self.dims: Dims | None = None if dims is None else tuple([d if isinstance(d, Dim) else int(d) for d in dims])
        self.quantization = quantization
        self.held = held
        self.known = known  # the value, where it is at hand
        self.partial = partial  # else an object array of int and Dim, where some elements are known
        self.ratios = ratios  # for a small tensor of floats that are scaled sizes, an object array of Ratio and None
        self.constant = constant or known is not None  # whether asking the constant evaluator may be worth it
        self.signed = signed  # whether a formula in `partial` may be negative
        self._symbols: frozenset[str] | None = None

    @staticmethod
    def of(value: Any) -> Fact:
        """All that there is to know about an array."""
        array = np.asarray(value)
        return Fact(DType.of(array.dtype), array.shape, known=array)

    def but(self, **changes: Any) -> Fact:
        """A copy with some fields changed."""
        fields: dict[str, Any] = {
            "dtype": self.dtype,
            "dims": self.dims,
            "quantization": self.quantization,
            "held": self.held,
            "known": self.known,
            "partial": self.partial,
            "ratios": self.ratios,
            "constant": self.constant,
            "signed": self.signed,
        }
        return Fact(**fields | changes)

    def shape_only(self) -> Fact:
        """The same without any claim about the value."""
        return Fact(self.dtype, self.dims, quantization=self.quantization, held=self.held)

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.quantization)

    @property
    def rank(self) -> int | None:
        """The number of axes, if it is known."""
        return None if self.dims is None else len(self.dims)

    @property
    def size(self) -> Size:
        """The number of elements."""
        return UNKNOWN if self.dims is None else product(self.dims)

    @property
    def static(self) -> tuple[int, ...] | None:
        """The shape, if every size is a number."""
        numbers = tuple([size for size in self.dims or () if isinstance(size, int)])
        return numbers if len(numbers) == self.rank else None

    @property
    def nbytes(self) -> int | None:
        """The bytes that the value takes, if the shape decides that. A string counts as a pointer."""
        shape = self.static
        return None if shape is None or self.dtype is None else math.prod(shape) * self.dtype.numpy.itemsize

    @property
    def is_small(self) -> bool:
        """Whether this is an integer or boolean tensor that is followed element by element."""
        if self.dtype is None or not (self.dtype.is_integer or self.dtype == "bool") or self.dtype.is_ref:
            return False
        shape = None if self.quantization else self.static
        return shape is not None and math.prod(shape) <= SMALL and max(shape, default=0) <= SMALL

    @property
    def value(self) -> Array | None:
        """The value, or None. In a shape rule this calls the constant evaluator, so ask only if you need it."""
        return self.known

    @property
    def elements(self) -> Array | None:
        """For a small tensor, an object array of `int`, `Dim` and `UNKNOWN`; else None."""
        if not self.is_small:
            return None
        value = self.value
        if value is not None:
            return np.asarray(value).astype(object)
        return np.full(self.static or (), UNKNOWN, object) if self.partial is None else self.partial

    @property
    def ints(self) -> tuple[int, ...] | None:
        """The value as a flat tuple, if all of it is known."""
        value = self.value
        return None if value is None else tuple(np.ravel(value).tolist())

    @property
    def sizes(self) -> Dims | None:
        """The value as a flat tuple with formulas and `UNKNOWN` in it; None if not even its length is known."""
        elements = self.elements
        return self.ints if elements is None else tuple(elements.flat)

    @property
    def scalar(self) -> Size:
        """The only element: a number, a formula or `UNKNOWN`."""
        sizes = self.sizes
        return sizes[0] if sizes is not None and len(sizes) == 1 else UNKNOWN

    def with_rank(self, rank: int) -> Dims:
        """The dims of an input that must have this rank; all `UNKNOWN` if its rank is not known."""
        if self.dims is None:
            return (UNKNOWN,) * rank
        if len(self.dims) != rank:
            raise ShapeError(f"it needs an input of rank {rank}, but {self} has rank {len(self.dims)}")
        return self.dims

    def with_min_rank(self, rank: int) -> Dims | None:
        """The dims of an input that must have at least this rank."""
        if self.dims is not None and len(self.dims) < rank:
            raise ShapeError(f"it needs an input of rank {rank} or more, but {self} has rank {len(self.dims)}")
        return self.dims

    @property
    def symbols(self) -> frozenset[str]:
        """The symbols in the shape and the value."""
        if self._symbols is None:
            self._symbols = self._find_symbols()
        return self._symbols

    def _find_symbols(self) -> frozenset[str]:
        sizes = (*(self.dims or ()), *(() if self.partial is None else self.partial.flat))
        sizes += self.held.sizes() if self.held else ()
        if self.ratios is not None:
            sizes += tuple(ratio.numerator for ratio in self.ratios.flat if ratio is not None)
        return frozenset[str]().union(*(s.symbols for s in sizes if isinstance(s, Dim) and s is not UNKNOWN))

    def key(self) -> Hashable:
        """Equal for facts that say the same."""
        value = fingerprint(self.known) if self.known is not None else None
        partial = None if self.partial is None else tuple(self.partial.flat)
        ratios = None if self.ratios is None else tuple(self.ratios.flat)
        return self.type, self.dims, self.held, value, partial, ratios, self.constant, self.signed

    def __repr__(self) -> str:
        return f"{self.dtype or 'unknown'}{format_dims(self.dims)}"

    def size_of(self, axis: int) -> Size:
        """The size along one axis; `UNKNOWN` if there is no such axis, or the rank is not known."""
        return self.dims[axis] if self.dims and -len(self.dims) <= axis < len(self.dims) else UNKNOWN

    def size_over(self, axes: slice) -> Size:
        """The product of the sizes along some axes."""
        return UNKNOWN if self.dims is None else product(self.dims[axes])


def format_dims(dims: Iterable[Size | None] | None) -> str:
    """`[batch, 3]`, or `[...]` for an unknown rank."""
    return "[...]" if dims is None else f"[{', '.join('?' if size is None else str(size) for size in dims)}]"


def fits(shape: tuple[int, ...], dims: Dims | None) -> bool:
    """Whether an array's shape has the rank and the numbers that these dims have."""
    if dims is None:
        return True
    return len(shape) == len(dims) and all(
        isinstance(size, Dim) or size == given for given, size in zip(shape, dims, strict=True)
    )


def declared(shape: Shape | None) -> Dims | None:
    """The dims that a shape attribute declares."""
    if shape is None or shape.dims is None:
        return None
    return tuple(UNKNOWN if size is None else size for size in shape.dims)
