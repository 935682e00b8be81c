"""Feeds in numpy's own files."""

from __future__ import annotations

import io

import numpy as np

from workbench.errors import FileError
from workbench.graph import Array

_SUFFIXES = (".npy", ".npz")
_STARTS = (b"\x93NUMPY", b"PK\x03\x04")


def is_numpy_file(path: str, contents: bytes) -> bool:
    """Whether a file is named like an .npy or .npz file, or starts like one."""
    return path.endswith(_SUFFIXES) or contents.startswith(_STARTS)


def read_arrays(path: str, contents: bytes) -> dict[str, Array]:
    """The arrays of an .npz file by name; that of an .npy file has the name "". Nothing is unpickled."""
    try:
        loaded = np.load(io.BytesIO(contents), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception:  # numpy and zipfile refuse a file in many ways
        arrays = {}
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise FileError(
            f"Cannot read {path}: it is no .npy or .npz file of plain arrays. "
            "Write feeds with numpy.save or numpy.savez."
        )
    return arrays
