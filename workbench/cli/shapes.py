"""`workbench shapes`."""

from __future__ import annotations

import json
from argparse import Namespace

from workbench.analysis import Shapes, infer_shapes
from workbench.cli import values
from workbench.cli.outputs import check_outputs
from workbench.views.costs import requirement_json
from workbench.views.text import printable


def shapes(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output})
    inferred = infer_shapes(values.open_model(args), values.shapes(args.shape))
    table = inferred.table()
    if args.output is not None:
        table.to_csv(args.output)
    if args.json:
        data = {
            "requirements": list(map(requirement_json, inferred.requirements)),
            "errors": [{"node": error.node, "text": str(error)} for error in inferred.errors],
            "rows": list(table),
            "saved": args.output,
        }
        print(json.dumps(data, indent=2))
    else:
        print(table if args.output is None else f"Saved {args.output}")
        print("", *map(printable, _findings(inferred)), sep="\n")
    return 1 if inferred.errors else 0


def _findings(inferred: Shapes) -> list[str]:
    """They come after the table, where a terminal still shows them."""
    sections = {
        "Input sizes": list(map(str, inferred.requirements)),
        "Contradictions": [line for error in inferred.errors for line in str(error).split("\n")],
    }
    lines = [inferred.headline]
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}" for line in body)]
    return lines
