"""The command `fold`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from typing import Any

from workbench.analysis import infer_shapes
from workbench.cli import values
from workbench.cli.checking import checked
from workbench.cli.outputs import check_outputs, save_model, saved_json
from workbench.cli.printing import show
from workbench.errors import ArgumentError, listing
from workbench.formats.saving import check_saving
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.ops import dialect_of
from workbench.passes import fold_constants, optimize
from workbench.passes.rewrite import constant_bytes, node_count
from workbench.passes.shrink import Shrunk, shrink


def fold(args: Namespace) -> int:
    if args.target is not None and not args.optimize:
        raise ArgumentError("--target needs --optimize.")
    options = {} if args.target is None else {"target": args.target}
    check_outputs(args, {"-o": args.output}, is_graph=True)
    all_signatures = bool(args.format) and not (args.signature or args.fetch or args.shape or args.value)
    model = values.open_model(args, any_signature=all_signatures)
    if args.output:
        check_saving(args.output, args.format, model.context.dialect)
    shrunk = shrink(
        model,
        args.fetch,
        input_shapes=values.shapes(args.shape),
        input_values=values.values(args.value),
        by=optimize if args.optimize else fold_constants,
        keep_state=bool(args.format),
        all_signatures=all_signatures,
        pin_defaults=args.pin_defaults,
        **options,
    )
    data = _shrunk_json(shrunk)
    lines = [*shrunk.notes, *_shrunk_lines(shrunk)]
    if args.shape:
        lines += [f"Needs:     {requirement}" for requirement in infer_shapes(shrunk.graph).requirements]
    if args.format is None:
        lines += _single_file_lines(shrunk.graph)

    if args.check:
        check = checked(shrunk.original, shrunk.graph, args)
        data |= {"first_difference": check.first_difference, "tensors_compared": len(check.errors)}
        data |= {"agree": bool(check), "verdict": check.headline, "made_up": check.made_up}
        if not check:
            show(args, data | {"saved": None}, lines)
            failure = f"{check.headline}. Nothing was saved. {check.note}"
            print(f"workbench: {failure.rstrip()}", file=sys.stderr)
            return 1
        lines.append(f"Checked:   {check.headline}")

    if args.output:
        saved = save_model(shrunk.graph, args)
        data |= saved_json(saved)
        lines.append(str(saved))
    else:
        lines.append("Nothing was saved; give -o PATH for that.")
    show(args, data | {"saved": args.output}, lines)
    return 0


def _shrunk_json(shrunk: Shrunk) -> dict[str, Any]:
    before = shrunk.rewrite.original
    after = shrunk.graph
    return {
        "before": {"nodes": len(before.nodes), "bytes": constant_bytes(before.nodes.values())},
        "after": {"nodes": len(after.nodes), "bytes": constant_bytes(after.nodes.values())},
        "steps": dict(Counter(step.rule for step in shrunk.steps)),
        "inputs": dict(after.inputs),
        "outputs": dict(after.outputs),
        "initializers": after.context.initializers,
    }


def _shrunk_lines(shrunk: Shrunk) -> list[str]:
    before = shrunk.rewrite.original
    after = shrunk.graph
    sizes = [format_bytes(constant_bytes(graph.nodes.values())) for graph in (before, after)]
    rules = Counter(step.rule for step in shrunk.steps)
    steps = ", ".join(f"{count:,} {rule}" for rule, count in rules.most_common())
    return [
        f"Nodes:     {node_count(before)} -> {node_count(after)}",
        f"Constants: {' -> '.join(sizes)}",
        f"Steps:     {steps or 'none'}",
    ]


def _single_file_lines(graph: Graph) -> list[str]:
    """What whoever serves the file must know, since only a SavedModel can say it."""
    lines = []
    for name, tensor in {**graph.inputs, **graph.outputs}.items():
        if tensor not in (name, f"{name}:0") and not graph.context.value_names:  # else the file names its values
            lines.append(f"In the file, {name} is the tensor {tensor}.")
    defaults = [name for name, node in graph.nodes.items() if graph.is_input(name) and node.inputs]
    if defaults:
        lines.append(f"{listing(defaults, 3)} may be fed, so nothing after it folds. --pin-defaults pins them all.")
    if not dialect_of(graph.context).runs_initializers:
        lines += [f"In TensorFlow, its tables are empty until {name} has run." for name in graph.context.initializers]
    return lines
