"""The real runtimes, each imported only when it is asked for. No other module needs them."""

from __future__ import annotations

import importlib
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from workbench.errors import ArgumentError, WorkbenchError, did_you_mean, listing
from workbench.formats import load
from workbench.formats.format import format_of
from workbench.formats.saving import usual_file_name
from workbench.graph import Array, Graph

Opened: TypeAlias = Callable[[Mapping[str, Array]], Sequence[Any]]
"""A file in a runtime: from its feeds to its outputs, in order."""


def _in_onnxruntime(module: ModuleType, path: Path) -> Opened:
    options = module.SessionOptions()
    options.log_severity_level = 4  # a failure is raised all the same
    session = module.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, dict(feeds))


def _in_tensorflow(module: ModuleType, path: Path) -> Opened:
    file = load(path)
    graph = module.Graph()
    with graph.as_default():
        module.import_graph_def(module.compat.v1.GraphDef.FromString(path.read_bytes()), name="")

    def run(feeds: Mapping[str, Array]) -> Any:
        with module.compat.v1.Session(graph=graph) as session:
            return session.run(list(file.outputs.values()), {file.inputs[name]: feeds[name] for name in feeds})

    return run


def _in_litert(module: ModuleType, path: Path) -> Opened:
    file = load(path)

    def run(feeds: Mapping[str, Array]) -> Any:
        interpreter = module.Interpreter(model_content=path.read_bytes())  # anew, so that no state is left
        if file.context.signature in interpreter.get_signature_list():
            outputs = interpreter.get_signature_runner(file.context.signature)(**feeds)
            return [outputs[name] for name in file.outputs]
        inputs = list(zip(interpreter.get_input_details(), file.inputs, strict=True))
        for detail, name in inputs:
            interpreter.resize_tensor_input(detail["index"], feeds[name].shape)
        interpreter.allocate_tensors()
        for detail, name in inputs:
            interpreter.set_tensor(detail["index"], feeds[name])
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]

    return run


class _Runtime(NamedTuple):
    module: str
    package: str
    suffix: str
    open: Callable[[ModuleType, Path], Opened]


RUNTIMES = {
    "onnxruntime": _Runtime("onnxruntime", "onnxruntime", ".onnx", _in_onnxruntime),
    "tensorflow": _Runtime("tensorflow", "tensorflow", ".pb", _in_tensorflow),
    "litert": _Runtime("ai_edge_litert.interpreter", "ai-edge-litert", ".tflite", _in_litert),
}


@dataclass(frozen=True, repr=False, eq=False)
class RunBy:
    """A `graph` as another runtime runs it. `open` gives that runtime a file."""

    name: str
    graph: Graph
    open: Callable[[Path], Opened]
    versions: Mapping[str, str]

    def __repr__(self) -> str:
        return f"<{self.graph.context.source or 'A graph'} run by {self.name}>"


def run_by(runtime: str | Callable[[Path, dict[str, Array]], Sequence[Any]], graph: Graph) -> RunBy:
    """A graph as a real runtime runs it, for `compare` to hold against our kernels.

    `runtime` is "onnxruntime", "tensorflow" or "litert", with its usual settings on the CPU. It may also be your own
    `function(path, feeds)`, which runs the model in a file and gives that file's outputs in order. It is called with
    the whole model, with one that has more outputs, and with parts of it.

        g = wb.example("digits.onnx")
        assert wb.compare(g, wb.run_by("onnxruntime", g))
    """
    if not isinstance(graph, Graph):
        given = type(graph).__name__
        raise ArgumentError(f"run_by takes a runtime and then a graph, not a {given}. Open a file with wb.load first.")
    if callable(runtime):
        name = getattr(runtime, "__name__", "")
        shown = f"the function {name}" if name.isidentifier() else "the function"
        return RunBy(shown, graph, lambda path: lambda feeds: runtime(path, dict(feeds)), _versions())
    known = _runtime_for(runtime, graph)
    try:
        module = importlib.import_module(known.module)
    except ImportError as error:
        raise WorkbenchError(f"Cannot import {runtime}: {error}. Run `pip install {known.package}`.") from None
    version = getattr(importlib.import_module(known.module.partition(".")[0]), "__version__", "unknown")
    return RunBy(runtime, graph, partial(known.open, module), {runtime: version} | _versions())


def _runtime_for(name: object, graph: Graph) -> _Runtime:
    if not isinstance(name, str) or name not in RUNTIMES:
        raise ArgumentError(
            f"There is no runtime {name!r}{did_you_mean(str(name), RUNTIMES)}. "
            f"Give one of {listing(RUNTIMES)}, or a function(path, feeds)."
        )
    suffix = usual_file_name(graph, "")
    if RUNTIMES[name].suffix != suffix:
        fitting = next((other for other, each in RUNTIMES.items() if each.suffix == suffix), "a function(path, feeds)")
        model = graph.context.source or "the graph"
        raise ArgumentError(
            f"{name} cannot run {model}, which is {format_of(graph.context.dialect).noun}. Give {fitting}."
        )
    return RUNTIMES[name]


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in ("graph-workbench", "numpy"):
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = "unknown"
    return found
