"""`workbench lab`: starts JupyterLab on the tutorials, or on a new notebook for the user's own model."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import os
import re
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.analysis.ends import ranked_ends
from workbench.cli.values import load_options, open_model
from workbench.errors import WorkbenchError

_PACKAGE = Path(__file__).parents[1]


def lab(args: Namespace) -> int:
    if args.file is not None:
        graph = open_model(args)  # so that a file which cannot be opened is reported here, not in the first cell
    if importlib.util.find_spec("jupyterlab") is None:
        raise WorkbenchError(f"JupyterLab is not installed. Run: {sys.executable} -m pip install jupyterlab")
    if args.file is None:
        notebook = copy_tutorials(Path(args.dir or "workbench-tutorials"))
    else:
        notebook = start_notebook(Path(args.dir or "."), Path(args.file), load_options(args), ranked_ends(graph).likely)
    print(f"Opening {notebook}", flush=True)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []  # as in a container
    command = [sys.executable, "-m", "jupyterlab", *as_root, *args.rest, str(notebook.resolve())]
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that Ctrl-C and signals go straight to the server
    return subprocess.call(command)


def copy_tutorials(folder: Path) -> Path:
    """Copies those that are not there yet, and gives the first."""
    shipped = next(place for place in (_PACKAGE / "notebooks", _PACKAGE.parent / "notebooks") if place.is_dir())
    tutorials = sorted(shipped.glob("*.ipynb"))
    folder.mkdir(parents=True, exist_ok=True)
    for tutorial in tutorials:
        with contextlib.suppress(FileExistsError), open(folder / tutorial.name, "xb") as copy:
            copy.write(tutorial.read_bytes())
    return folder / tutorials[0].name


def start_notebook(folder: Path, model: Path, options: dict[str, Any], outputs: Sequence[str]) -> Path:
    """Writes a notebook for a model and its likely outputs, under a name that is not taken."""
    import nbformat

    if "checkpoint" in options:
        options = {**options, "checkpoint": str(Path(options["checkpoint"]).resolve())}
    arguments = ", ".join([repr(str(model.resolve())), *(f"{name}={value!r}" for name, value in options.items())])
    sources = [
        f"import workbench as wb\n\ng = wb.load({arguments})\nwb.explore(g)",
        "shapes = wb.infer_shapes(g)\n" + (f"shapes.why({outputs[0]!r})" if outputs else "shapes"),
        "wb.costs(g)",
        f"wb.optimize(g, outputs={list(outputs)!r})" if outputs else "wb.optimize(g)",
    ]
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in sources],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
    )
    stem = re.sub(r"[^\w-]+", "-", model.resolve().stem)
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        ending = f"-{number}" if number > 1 else ""
        path = folder / f"explore-{stem}{ending}.ipynb"
        with contextlib.suppress(FileExistsError), open(path, "x", encoding="utf-8") as file:
            nbformat.write(notebook, file)
            break
    return path
