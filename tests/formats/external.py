"""ONNX models with external data, and hub caches to put them in."""

import hashlib
import os

import numpy as np
import onnx
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed

SIDE = 600  # so that the weights pass 1 MiB
FEEDS = {"x": np.ones((1, SIDE), "f")}


def scaling(factor):
    model = parsed(f"g (float[n, {SIDE}] x) => (float[n, {SIDE}] y) {{ a = Identity(x) y = MatMul(a, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(factor * np.eye(SIDE, dtype="f"), "w"))
    return model


def with_data(path, factor=2, location=None):
    """Writes a model that multiplies by `factor`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(scaling(factor), path, save_as_external_data=True, location=location or f"{path.name}.data")
    return path


def factor_of(source):
    graph = source if isinstance(source, wb.Graph) else wb.load(source)
    (factor,) = np.unique(wb.Session(graph).run("y", FEEDS))
    return factor


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cached(source, cache, name="tiny", *, shared=False):
    """Puts a folder's files into a cache as huggingface_hub does, and gives the snapshot."""
    repository = cache / f"models--example--{name}"
    snapshot = repository / "snapshots" / ("c" * 40)
    for folder in (cache / "blobs", repository / "blobs", repository / "refs"):
        folder.mkdir(parents=True, exist_ok=True)
    (cache / "blobs" / ".huggingface-shared-blobs").write_text("1\n")
    (repository / "refs" / "main").write_text(snapshot.name)
    for relative, content in contents(source).items():
        digest = hashlib.sha256(content).hexdigest()
        blob = repository / "blobs" / digest
        stored = cache / "blobs" / digest[:2] / digest if shared else blob
        stored.parent.mkdir(exist_ok=True)
        stored.write_bytes(content)
        if shared:
            link(blob, stored)
        link(snapshot / relative, blob)
    return snapshot


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
