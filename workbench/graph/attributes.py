"""The values that an attribute can have.

An attribute is an `int`, `float`, `bool`, `str`, `DType`, `Shape`, read-only array, `FunctionRef`, `AttrRef` or
`Opaque`, or a tuple of one of those. Text that is not UTF-8 is held with surrogate escapes, so it loses nothing.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from workbench.graph.arrays import fingerprint, format_array

Attrs: TypeAlias = Mapping[str, Any]

ARGUMENT_TYPES = "_argument_types"
"""Our own attribute of a function whose arguments declare no types: those of what one caller passes."""


@dataclass(frozen=True, slots=True)
class Shape:
    """A shape as a file declares it: `dims` is None for an unknown rank, and holds None for an unknown size.

    `names` is empty, or has for each axis the name that the file gives its unknown size, or "".
    """

    dims: tuple[int | None, ...] | None
    names: tuple[str, ...] = ()

    def name_of(self, axis: int) -> str:
        return self.names[axis] if axis < len(self.names) else ""

    def __repr__(self) -> str:
        if self.dims is None:
            return "[...]"
        sizes = (self.name_of(axis) or "?" if size is None else str(size) for axis, size in enumerate(self.dims))
        return f"[{', '.join(sizes)}]"


@dataclass(frozen=True, slots=True, eq=False)
class FunctionRef:
    """Names a library function, with values for its attributes."""

    name: str
    attrs: Attrs = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionRef) and attr_key(self) == attr_key(other)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def label(self) -> str:
        """The name with the attributes, as in `scale<T=float32>`."""
        shown = {name: value for name, value in self.attrs.items() if name != ARGUMENT_TYPES}
        given = ", ".join(f"{name}={format_attr(value)}" for name, value in shown.items())
        return f"{self.name}<{given}>" if given else self.name

    def __repr__(self) -> str:
        return f"@{self.label}"


@dataclass(frozen=True, slots=True)
class AttrRef:
    """In a function's body: stands for the value of one of the function's own attributes."""

    name: str

    def __repr__(self) -> str:
        return f"${self.name}"


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value that we do not understand, as the file had it, so that it can be written back."""

    data: bytes

    def __repr__(self) -> str:
        return f"<{len(self.data)} opaque bytes>"


def attr_key(value: Any) -> Hashable:
    """A key that is equal only for attributes, or mappings of them, that are the same."""
    if isinstance(value, np.ndarray):
        return fingerprint(value)
    if isinstance(value, tuple):
        return tuple(map(attr_key, value))
    if isinstance(value, FunctionRef):
        return value.name, attr_key(value.attrs)
    if isinstance(value, Mapping):
        return frozenset((name, attr_key(item)) for name, item in value.items())
    return type(value).__name__, value.hex() if isinstance(value, float) else value


def format_attr(value: Any) -> str:
    """An attribute in a few characters."""
    if isinstance(value, np.ndarray):
        return format_array(value)
    if isinstance(value, tuple):
        items = [format_attr(item) for item in value[:8]]
        if len(value) > 8:
            items.append("...")
        return f"[{', '.join(items)}]"
    if isinstance(value, float):
        return f"{value:.7g}"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
