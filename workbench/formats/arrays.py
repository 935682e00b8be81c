"""Feeds and outputs as numpy's own files."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping

import numpy as np

from workbench.errors import ArgumentError, FileError, MissingFileError, listing
from workbench.formats.writing import write_file
from workbench.graph import Array, Graph

_UNNAMED = ("", "arr_0")  # the array of an .npy file, and the first that numpy.savez is given without a name


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an .npz file by name; that of an .npy file has the name "". Nothing is unpickled."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except FileNotFoundError:
        raise MissingFileError(f"There is no file {path}.") from None
    except Exception as error:  # numpy and zipfile refuse a file in many ways
        cause = getattr(error, "strerror", None) or "it is no .npy or .npz file of plain arrays"
        raise FileError(f"Cannot read {path}: {cause}. Write feeds with numpy.save or numpy.savez.") from None


def read_feeds(
    graph: Graph, path: str | os.PathLike[str], name: str = "", *, naming: str = "numpy.savez(path, NAME=array)"
) -> dict[str, Array]:
    """The feeds in an .npz or .npy file, by input.

    A file of one array is for the input `name`, or if the array has no name either, for the graph's only input.
    `naming` shows the user how to name an input, for when the graph has several.
    """
    arrays = read_arrays(path)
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
