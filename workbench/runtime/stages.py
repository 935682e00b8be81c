"""From a pruned graph to an executor: optimize, place, check, create. Sessions and functions take the same way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.analysis import Shapes
from workbench.construct.body import reachable_bodies
from workbench.execution import Executor, Program, create_executor
from workbench.execution.kernel_pools import RunPool
from workbench.execution.program import unsupported_ops_error
from workbench.graph import Array, Graph
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, BrokenOp, Op
from workbench.passes.editor import Editor
from workbench.passes.fusing import write_layers
from workbench.passes.pipeline import run_passes
from workbench.runtime.layers import fused_layers
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.weights import FoldedWeights


class Optimized(NamedTuple):
    """A graph after the passes, with the shapes on which its kernels may rely."""

    graph: Graph
    shapes: Shapes | None = None
    weights: Sequence[Array] = ()  # the large constants that were computed


def optimized(
    graph: Graph, fetches: Sequence[str], kept: Iterable[str], options: RuntimeOptions, weights: FoldedWeights
) -> Optimized:
    passes = options.passes(graph.context)
    if not passes:
        return Optimized(graph)
    editor = Editor(graph, fetches, kept, record=False, is_partial=True)
    with RunPool(None):  # so that a folded product is the same whatever else runs
        run_passes(editor, passes)
    computed = weights.share(editor)
    return Optimized(editor.graph, None if options.create_kernel else editor.shapes, computed)


def executor_for(
    graph: Graph, arguments: Sequence[str], results: Sequence[str], shapes: Shapes | None, options: RuntimeOptions
) -> Executor:
    if options.create_kernel is None and graph.functions:
        _check_kernels(graph)
    with bulk_work():
        facts = None if shapes is None else shapes.for_kernels()
        has_layers = write_layers in options.passes(graph.context)
        layers = list(fused_layers(graph, results, facts)) if facts and has_layers else []
    return create_executor(options.executor, Program(graph, arguments, results, facts, options.create_kernel, layers))


def _check_kernels(graph: Graph) -> None:
    """Looks into the functions too, so that all that is missing is reported at once, before anything runs."""
    users: dict[str, list[str]] = {}
    ops: dict[str, Op] = {}
    parts = [("", graph), *((f"{function.name}/", body.graph) for function, body in reachable_bodies(graph).items())]
    for prefix, part in parts:
        bind = Binder.of(part)
        for node in part.nodes.values():
            op = bind(node)
            if not op.has_kernel and not isinstance(op, BrokenOp):
                users.setdefault(node.op, []).append(prefix + node.name)
                ops[node.op] = op
    if users:
        raise unsupported_ops_error(users, ops)
