"""The values, other than arrays, that flow along edges."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import read_only
from workbench.ops.fact import Dims
from workbench.ops.rules import same_dims


class _Dead:
    def __repr__(self) -> str:
        return "DEAD"

    def __reduce__(self) -> str:
        return "DEAD"


DEAD: Any = _Dead()
"""What the untaken output of a Switch carries, and so everything downstream of it up to a Merge."""


class Variable:
    """A variable of either kind. A write replaces its array, so whatever was read before stays as it was."""

    def __init__(self, name: str, dtype: DType, dims: Dims | None = None) -> None:
        self.name = name
        self.dtype = dtype
        self.dims = dims
        self.value: Any = None
        self.lock = threading.RLock()
        """Held from the read to the write of an update."""

    def read(self) -> Array:
        if self.value is None:
            raise ValueError(
                f"the variable {self.name!r} has no value. Run its initializer as a target first, "
                "or load the graph with its checkpoint"
            )
        value: Array = self.value
        return value

    def assign(self, value: Any) -> None:
        """Takes the array over: nobody may write to it afterwards."""
        if not self.dtype.is_handle:
            value = read_only(np.asarray(value, object if self.dtype == "string" else None))
            if value.dtype != self.dtype.numpy:
                raise ValueError(f"the variable {self.name!r} holds {self.dtype}, not {DType.of(value.dtype)}")
            same_dims(self.dims, value.shape, what="variable's shape and the new value's")
        self.value = value

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


def dereferenced(value: Any) -> Any:
    """The present value of a reference. A fed reference is a value already."""
    return value.read() if isinstance(value, Variable) else value


def as_array(value: Any) -> Any:
    """A string kernel's result, with plain bytes made an array of rank 0."""
    return np.array(value, object) if isinstance(value, bytes) else value
