"""TensorFlow's recorded answers, as compressed JSON in `recorded/`. `make record` writes them.

A file maps a name to nested lists and dicts. JSON lacks arrays and bytes, so each is a dict with a key that marks it.
"""

import json
import lzma
from functools import cache
from pathlib import Path

import numpy as np

from tests.dialects.tensorflow.ops.harness import dtype_of
from workbench.graph import DType

FOLDER = Path(__file__).parent / "recorded"


def write(file, entries):
    FOLDER.mkdir(exist_ok=True)
    text = json.dumps(entries, default=_encoded, sort_keys=True, separators=(",", ":"))
    (FOLDER / f"{file}.json.xz").write_bytes(lzma.compress(text.encode()))


def read(file, name):
    entries = _entries(file)
    assert name in entries, f"nothing is recorded for {name}; run: make record"
    return entries[name]


@cache
def _entries(file):
    return json.loads(lzma.decompress((FOLDER / f"{file}.json.xz").read_bytes()), object_hook=_decoded)


def _encoded(value):
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        return DType.of(value).name
    data = value.ravel().tolist() if value.dtype == object else value.tobytes()
    return {"$array": data, "dtype": dtype_of(value).name, "shape": value.shape}


def _decoded(fields):
    if "$bytes" in fields:
        return bytes.fromhex(fields["$bytes"])
    if "$array" not in fields:
        return fields
    name, data = fields["dtype"], fields["$array"]
    if name == "string":
        return np.array(data, object).reshape(fields["shape"])
    dtype = DType.of(name).numpy
    if name.startswith("q"):  # as in TensorFlow, a quantized type is a record with one field of its name
        dtype = np.dtype([(name, dtype)])
    return np.frombuffer(data, dtype).reshape(fields["shape"])
