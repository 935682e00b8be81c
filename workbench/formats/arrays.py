"""Feeds and outputs as numpy's own files."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping

import numpy as np

from workbench.errors import ArgumentError, FileError, listing
from workbench.formats.writing import write_file
from workbench.graph import Array, Graph

_UNNAMED = ("", "arr_0")  # the array of an .npy file, and the first that numpy.savez is given without a name


def _read_arrays(path: str, contents: bytes) -> dict[str, Array]:
    """The arrays of an .npz file by name; that of an .npy file has the name "". Nothing is unpickled."""
    try:
        loaded = np.load(io.BytesIO(contents), allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception:  # numpy and zipfile refuse a file in many ways
        raise FileError(
            f"Cannot read {path}: it is no .npy or .npz file of plain arrays. "
            "Write feeds with numpy.save or numpy.savez."
        ) from None


def read_feeds(graph: Graph, path: str, name: str, *, naming: str, contents: bytes) -> dict[str, Array]:
    """The feeds in the contents of an .npz or .npy file, by input.

    A file of one array is for the input `name`, or if the array has no name either, for the graph's only input.
    `naming` shows the user how to name an input, for when the graph has several.
    """
    arrays = _read_arrays(path, contents)
    if len(arrays) != 1:
        if name:
            raise ArgumentError(
                f"{path} holds {len(arrays)} arrays, so it cannot be the one input {name!r}. Leave the name out."
            )
        return arrays
    [(stored_name, array)] = arrays.items()
    if name:
        return {name: array}
    if stored_name not in _UNNAMED or stored_name in graph.inputs:
        return arrays
    return {only_input(graph, path, naming): array}


def only_input(graph: Graph, path: str | os.PathLike[str], naming: str) -> str:
    """The input for a file that names none."""
    if len(graph.inputs) != 1:
        raise ArgumentError(f"Say which input {path} is for, as in {naming}. There are {listing(graph.inputs)}.")
    return next(iter(graph.inputs))


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Writes an .npz file that opens without pickle: strings become numpy's bytes, and bfloat16 becomes float32."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            plain = array.astype({"O": "S", "V": "f4"}.get(array.dtype.kind, array.dtype.str))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, plain, allow_pickle=False)
    write_file(path, buffer.getvalue())
