"""The commands `relax`, `float16` and `diff`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from workbench.analysis import infer_shapes
from workbench.cli import two_models, values
from workbench.cli.outputs import check_outputs, save_model, saved_json
from workbench.cli.printing import show
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.passes.rewrite import all_constant_bytes
from workbench.shipping.diff import diff as find_changes
from workbench.shipping.float16 import KEPT, to_float16
from workbench.shipping.relax import relax as free_the_batch


def relax(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output}, is_graph=True)
    model = values.open_model(args)
    relaxed = free_the_batch(model, values.shapes(args.shape), two_models.feeds(model, model, args))
    shapes = infer_shapes(relaxed, values.shapes(args.shape))
    inputs, outputs = ({name: str(shapes[name]) for name in ends} for ends in (relaxed.inputs, relaxed.outputs))
    lines = [f"Input:   {name} is {shape}" for name, shape in inputs.items()]
    lines += [f"Output:  {name} is {shape}" for name, shape in outputs.items()]
    lines.append("Checked: each node gives for a batch what it gives for its rows alone")
    return _saving(relaxed, args, {"inputs": inputs, "outputs": outputs}, lines)


def float16(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output}, is_graph=True)
    model = values.open_model(args)
    rewrite = to_float16(model, two_models.feeds(model, model, args), sqnr=args.sqnr)
    before, after = map(all_constant_bytes, (model, rewrite.graph))
    kept = [step for step in rewrite.steps if step.rule == KEPT]
    lines = [f"Constants: {format_bytes(before)} -> {format_bytes(after)}"]
    lines.append(f"Outputs:   {rewrite.sqnr:.1f} dB on the samples")
    lines += [f"Float32:   {step.reason}" for step in kept]
    data = {
        "before": {"bytes": before},
        "after": {"bytes": after},
        "sqnr": rewrite.sqnr,
        "kept": [{"nodes": step.subgraph, "function": step.function, "reason": step.reason} for step in kept],
    }
    return _saving(rewrite.graph, args, two_models.finite(data), lines)


def diff(args: Namespace) -> int:
    """Prints the changes. The exit status is 1 if there are any."""
    changes = find_changes(values.open_model(args), two_models.open_second(args))
    rows = [two_models.finite(change._asdict()) for change in changes]
    show(args, {"same": not changes, "changes": rows}, [str(changes)])
    return 1 if changes else 0


def _saving(graph: Graph, args: Namespace, data: dict[str, Any], lines: Iterable[str]) -> int:
    saved = save_model(graph, args) if args.output else None
    last = "Nothing was saved; give -o PATH for that." if saved is None else str(saved)
    show(args, data | {"saved": args.output} | (saved_json(saved) if saved else {}), [*lines, last])
    return 0
