"""The smallest model and feeds that still show a runtime's fault, as files for a bug report."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import FileError, counted, listing
from workbench.formats.arrays import write_arrays
from workbench.formats.saving import save, usual_file_name
from workbench.formats.writing import Saved, failure_reported, path_to_write, write_file
from workbench.graph import Array, Graph

_REPORT = "report.json"
_MARK = "workbench_reproduction"


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction:
    """On these `feeds`, our kernels make `expected` of the `graph`, and the runtime makes `got` of it.

    `nodes` names those that the fault needs, and `versions` has those of the packages and the platform.
    """

    graph: Graph
    nodes: tuple[str, ...]
    feeds: Mapping[str, Array]
    expected: Mapping[str, Array]
    got: Mapping[str, Array]
    runtime: str
    versions: Mapping[str, str]

    def save(self, folder: str | os.PathLike[str]) -> Saved:
        """Writes the model, feeds.npz, expected.npz, got.npz and report.json, which has the versions.

        The folder is made if need be. Files of these names are replaced only if they are an earlier reproduction.
        """
        target = path_to_write(folder)
        model = target / usual_file_name(self.graph, "model")
        arrays = {
            target / "feeds.npz": self.feeds,
            target / "expected.npz": self.expected,
            target / "got.npz": self.got,
        }
        taken = [path.name for path in (model, *arrays, target / _REPORT) if path.exists()]
        if not set(taken) <= _files_of_earlier(target):
            raise FileError(f"Cannot save {target}: its {listing(taken)} would be lost. Choose another folder.")
        with failure_reported(target):
            target.mkdir(exist_ok=True)
        written = save(self.graph, model).written
        for path, values in arrays.items():
            write_arrays(path, values)
        files = [*written, *arrays, target / _REPORT]
        report = {_MARK: [path.name for path in files], "runtime": self.runtime, "nodes": self.nodes}
        write_file(target / _REPORT, json.dumps(report | {"versions": dict(self.versions)}, indent=2).encode())
        return Saved(tuple(files))

    def __repr__(self) -> str:
        return f"<Reproduction for {self.runtime}: {counted(len(self.nodes), 'node')}, {listing(self.nodes, 4)}>"


def _files_of_earlier(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / _REPORT).read_bytes())[_MARK])
    except (OSError, ValueError, LookupError, TypeError):
        return set()
