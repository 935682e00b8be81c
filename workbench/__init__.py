"""Open a TensorFlow, ONNX or TFLite model with no framework installed, and see what a runtime makes of it and why."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.analysis import Constant, Explanation, Shapes, evaluate_constant, infer_shapes
    from workbench.analysis.costs.counting import costs
    from workbench.comparison import compare
    from workbench.comparison.sensitivity import sensitivity
    from workbench.comparison.sides import recorded, run_by
    from workbench.construct.extract import extract
    from workbench.dialects.tensorflow.builder.builder import Builder, op
    from workbench.dialects.tensorflow.builder.tracing import cond, function, while_loop
    from workbench.errors import ExecutionError, ShapeError, UnsupportedOpError, WorkbenchError
    from workbench.execution import ThreadPool
    from workbench.feeds.files import picture, sound
    from workbench.formats import load, save
    from workbench.formats.examples import example, example_feeds
    from workbench.graph import Dim, Function, Graph, Node
    from workbench.ops.custom import register_op
    from workbench.passes import Rewrite, fold_constants, freeze, optimize
    from workbench.passes.shrink import shrink
    from workbench.passes.surgery.joining import join
    from workbench.passes.surgery.renaming import rename
    from workbench.passes.surgery.replacing import replace
    from workbench.runtime.devices import Device
    from workbench.runtime.functions import FunctionRuntime, ProcessRuntime
    from workbench.runtime.options import RuntimeOptions
    from workbench.runtime.session import Session
    from workbench.runtime.trace import Trace
    from workbench.shipping.diff import diff
    from workbench.shipping.float16 import to_float16
    from workbench.shipping.relax import relax
    from workbench.views.explorer.opening import explore
    from workbench.views.still.drawing import draw

__version__ = "0.2.0"

_MODULES = {  # each is imported when one of its names is first used
    "analysis": ("Constant", "Explanation", "Shapes", "evaluate_constant", "infer_shapes"),
    "analysis.costs.counting": ("costs",),
    "dialects.tensorflow.builder.builder": ("Builder", "op"),
    "construct.extract": ("extract",),
    "dialects.tensorflow.builder.tracing": ("cond", "function", "while_loop"),
    "errors": ("ExecutionError", "ShapeError", "UnsupportedOpError", "WorkbenchError"),
    "execution": ("ThreadPool",),
    "feeds.files": ("picture", "sound"),
    "formats": ("load", "save"),
    "formats.examples": ("example", "example_feeds"),
    "graph": ("Dim", "Function", "Graph", "Node"),
    "ops.custom": ("register_op",),
    "passes": ("Rewrite", "fold_constants", "freeze", "optimize"),
    "passes.shrink": ("shrink",),
    "passes.surgery.joining": ("join",),
    "passes.surgery.renaming": ("rename",),
    "passes.surgery.replacing": ("replace",),
    "comparison": ("compare",),
    "comparison.sensitivity": ("sensitivity",),
    "comparison.sides": ("recorded", "run_by"),
    "runtime.devices": ("Device",),
    "runtime.functions": ("FunctionRuntime", "ProcessRuntime"),
    "runtime.options": ("RuntimeOptions",),
    "runtime.session": ("Session",),
    "runtime.trace": ("Trace",),
    "shipping.diff": ("diff",),
    "shipping.float16": ("to_float16",),
    "shipping.relax": ("relax",),
    "views.still.drawing": ("draw",),
    "views.explorer.opening": ("explore",),
}

__all__ = [
    "Builder", "Constant", "Device", "Dim", "ExecutionError", "Explanation", "Function", "FunctionRuntime", "Graph",
    "Node", "ProcessRuntime", "Rewrite", "RuntimeOptions", "Session", "ShapeError", "Shapes", "ThreadPool", "Trace",
    "UnsupportedOpError", "WorkbenchError", "compare", "cond", "costs", "diff", "draw", "evaluate_constant", "example",
    "example_feeds", "explore", "extract", "fold_constants", "freeze", "function", "infer_shapes", "join", "load", "op",
    "optimize", "picture", "recorded", "register_op", "relax", "rename", "replace", "run_by", "save", "sensitivity",
    "shrink", "sound", "to_float16", "while_loop",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"workbench.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
