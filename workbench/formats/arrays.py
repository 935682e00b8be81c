"""Feeds and outputs as numpy's own files."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from workbench.errors import FileError, MissingFileError
from workbench.formats.writing import write_file
from workbench.graph import Array


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays of an .npz file by name; that of an .npy file has the name "". Nothing is unpickled."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except FileNotFoundError:
        raise MissingFileError(f"There is no file {path}.") from None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = (
            error.strerror
            if isinstance(error, OSError) and error.strerror
            else "it is no .npy or .npz file of plain arrays"
        )
        raise FileError(f"Cannot read {path}: {cause}. Write feeds with numpy.save or numpy.savez.") from None


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Writes an .npz file that opens without pickle: strings become numpy's bytes, and bfloat16 becomes float32."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            plain = array.astype({"O": "S", "V": "f4"}.get(array.dtype.kind, array.dtype.str))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, plain, allow_pickle=False)
    write_file(path, buffer.getvalue())
