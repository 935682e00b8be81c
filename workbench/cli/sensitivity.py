"""The command `sensitivity`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from workbench.cli import two_models, values
from workbench.cli.outputs import check_outputs
from workbench.cli.printing import show
from workbench.comparison.sensitivity import Layer, sensitivity_for
from workbench.errors import ArgumentError, counted

_ROWS = 10


def sensitivity(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output, "--report": args.report})
    first = values.open_model(args)
    second = two_models.open_second(args)
    samples = two_models.feeds(first, second, args)
    if samples is None:
        raise ArgumentError("sensitivity needs real samples. Give --feed FOLDER, with a file for each.")
    with two_models.asking_for_feeds("Give --feed or --value for every input."):
        found = sensitivity_for(
            two_models.wording(args),
            first,
            second,
            samples,
            outputs=args.fetch or None,
            input_shapes=values.shapes(args.shape),
            pairs=values.name_pairs(args.pair),
        )
    data = two_models.finite({"verdict": found.headline, "sqnr": found.sqnr, "samples": found.samples})
    data["layers"] = list(map(_layer_json, found.layers))
    lines = [f"{found.headline[0].upper()}{found.headline[1:]}."]
    if found.layers:
        lines += ["", found.table().text(None if args.table else _ROWS)]
    if args.exclude is not None:
        nodes = found.exclude(args.exclude)
        data["exclude"] = two_models.finite({"nodes": nodes, "sqnr": nodes.sqnr})
        lines += ["", f"With {counted(len(nodes), 'node')} left in float, the outputs reach {nodes.sqnr:.1f} dB."]
        lines += [f"  {name}" for name in nodes]
    if args.output:
        found.table().to_csv(args.output)
        lines.append(f"Saved {args.output}")
    if args.report:
        from workbench.views.explorer.report import write_report

        write_report(found, args.report)
        lines.append(f"Saved {args.report}")
    show(args, data, lines)
    return 0


def _layer_json(layer: Layer) -> dict[str, Any]:
    cause = layer.cause
    reason: dict[str, Any] = {"kind": cause.kind, "detail": str(cause), "clipped": cause.clipped, "gain": cause.gain}
    reason["channel"] = cause.channel._asdict() if cause.channel else None
    for field in ("tensor", "needed", "held", "step"):
        reason[field] = getattr(cause.values, field, None)
    return two_models.finite(layer._asdict() | {"cause": reason})
