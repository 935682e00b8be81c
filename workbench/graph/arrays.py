"""Small helpers for the arrays that a graph holds."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable

import numpy as np

from workbench.graph.dtypes import Array, DType
from workbench.graph.mapped import check_file_behind


def read_only(array: Array) -> Array:
    """A view that refuses writes. Constants are shared between graphs, so all of them are held like this."""
    view = array.view()
    view.flags.writeable = False
    return view


def compact(array: Array) -> Array:
    """The array without its repeats: every broadcast axis is cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in array.strides)]


def read_only_copy(array: Array) -> Array:
    """A copy that refuses writes, and is as compact as the array: one repeated value stays that."""
    return np.broadcast_to(compact(array).copy(), array.shape)


def memory_owner(array: Array) -> Array:
    """The array of which this one is a view, or else itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def stored_bytes(array: Array) -> int:
    """The memory that the values take, counting a repeated value once."""
    values = compact(array)
    return sum(map(len, values.flat)) + values.nbytes if values.dtype == object else values.nbytes


def fingerprint(array: Array) -> Hashable:
    """A key that is equal only for arrays with the same dtype, shape and bits."""
    check_file_behind(array)
    values = compact(array)
    content: Hashable
    if values.dtype == object:
        content = tuple(values.flat)
    elif values.nbytes <= 256:
        content = values.tobytes()
    else:
        content = hashlib.sha256(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data).digest()
    return DType.of(array.dtype), array.shape, values.shape, content


def format_array(array: Array, most: int = 8) -> str:
    """The values if there are few, else the type and shape."""
    if 0 < array.size <= most:
        is_exact = array.dtype.kind in "biu"  # so that Python's lists print the same as numpy, and much faster
        text = str(array.tolist()) if is_exact else _printed(array)
        if len(text) <= 12 * most:
            return " ".join(text.split()).replace("[ ", "[").replace(" ,", ",").replace(" ]", "]")
    return f"{DType.of(array.dtype)}[{', '.join(map(str, array.shape))}]"


def _printed(array: Array) -> str:
    return np.array2string(array, separator=", ", precision=5, max_line_width=1000).replace("\n", "")


def format_bytes(count: float) -> str:
    """A size such as `97.5 MiB`."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"
