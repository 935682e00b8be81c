"""Writes a run's outputs as one of numpy's files."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping

import numpy as np

from workbench.construct.conversion import converted
from workbench.formats.writing import write_file
from workbench.graph import Array


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Writes an .npz file that opens without pickle: strings become bytes in UTF-8, and bfloat16 float32."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _plain(array), allow_pickle=False)
    write_file(path, buffer.getvalue())


def _plain(array: Array) -> Array:
    if array.dtype == object:
        return converted(array, None, bytes).astype("S")
    return array.astype("f4" if array.dtype.kind == "V" else array.dtype.str)
