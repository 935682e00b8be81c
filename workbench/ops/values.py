"""The values, other than arrays, that flow along edges."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import read_only
from workbench.ops.tensor_list import TensorList


class _Dead:
    def __repr__(self) -> str:
        return "DEAD"

    def __reduce__(self) -> str:
        return "DEAD"


DEAD: Any = _Dead()
"""What the untaken output of a switch carries, and so everything downstream of it up to a merge."""


class Memory:
    """The place that holds a variable's array. Assigning as many elements again keeps the place, as in TensorFlow."""

    def __init__(self, value: Any) -> None:
        self.value = value


class SharedMemory:
    """A tensor that is the very memory of a reference variable, as `v/read` is. Whoever reads it sees later writes."""

    def __init__(self, memory: Memory, shape: tuple[int, ...]) -> None:
        self.memory = memory
        self.shape = shape

    def read(self) -> Array:
        value: Array = self.memory.value
        return value if value.shape == self.shape else value.reshape(self.shape)


class Variable:
    """A variable of either kind. A write replaces its array, so an array that was read before stays as it was."""

    def __init__(self, name: str, dtype: DType) -> None:
        self.name = name
        self.dtype = dtype
        self.memory = Memory(None)
        self.lock = threading.RLock()
        """Held from the read to the write of an update."""

    @property
    def value(self) -> Any:
        """The present value; None before the first write."""
        return self.memory.value

    def read(self) -> Array:
        value: Array | None = self.memory.value
        if value is None:
            raise ValueError(
                f"the variable {self.name!r} has no value. Run its initializer as a target first, "
                "or load the graph with its checkpoint"
            )
        return value

    def assign(self, value: Any) -> None:
        """Takes the array over: nobody may write to it afterwards."""
        if not self.dtype.is_handle:
            value = read_only(np.asarray(value, object if self.dtype == "string" else None))
            if value.dtype != self.dtype.numpy:
                raise ValueError(f"the variable {self.name!r} holds {self.dtype}, not {DType.of(value.dtype)}")
        if isinstance(self.value, np.ndarray) and self.value.size == value.size:
            self.memory.value = value
        else:
            self.memory = Memory(value)

    def clear(self) -> None:
        """Leaves the variable without a value."""
        self.memory = Memory(None)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


def dereferenced(value: Any) -> Any:
    """The present value of a reference, or of a tensor that shares one's memory. Any other value is itself."""
    return value.read() if isinstance(value, Variable | SharedMemory) else value


def shared(value: Any) -> Any:
    """A reference as the plain tensor that shares its memory. Any other value is itself."""
    if isinstance(value, Variable):
        return SharedMemory(value.memory, value.read().shape)
    return value


def own_copy(value: Any) -> Any:
    """A value that shares no array with this one. A resource stays the object that it is."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, TensorList):
        return TensorList(value.dtype, value.dims, [own_copy(item) for item in value.items()], value.most)
    if isinstance(value, tuple | list):
        return type(value)(map(own_copy, value))
    if isinstance(value, dict):
        return dict(value)
    return value


def as_array(value: Any) -> Any:
    """A string kernel's result, with a plain string made an array of rank 0."""
    return np.array(value, object) if isinstance(value, bytes | str) else value
