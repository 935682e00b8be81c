"""`workbench shapes`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence

from workbench.analysis import Shapes, infer_shapes
from workbench.analysis.shapes.misfit import Misfit, find_misfit
from workbench.cli import values
from workbench.cli.outputs import check_outputs
from workbench.errors import ShapeError
from workbench.views.costs import requirement_json
from workbench.views.text import printable


def shapes(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output})
    inferred = infer_shapes(values.open_model(args), values.shapes(args.shape), input_values=values.values(args.value))
    misfit = find_misfit(inferred.graph, inferred.input_shapes, inferred.input_values) if inferred.errors else None
    table = inferred.table()
    if args.output is not None:
        table.to_csv(args.output)
    if args.json:
        data = {
            "requirements": list(map(requirement_json, inferred.requirements)),
            "misfit": misfit and _misfit_json(misfit),
            "errors": list(map(_error_json, inferred.errors)),
            "conditional_errors": list(map(_error_json, inferred.conditional_errors)),
            "rows": list(table),
            "saved": args.output,
        }
        print(json.dumps(data, indent=2))
    else:
        print(table if args.output is None else f"Saved {args.output}")
        print("", *map(printable, _findings(inferred, misfit)), sep="\n")
    return 1 if inferred.errors else 0


def _error_json(error: ShapeError) -> dict[str, str]:
    return {"node": error.node, "text": str(error)}


def _misfit_json(misfit: Misfit) -> dict[str, object]:
    requirements = list(map(requirement_json, misfit.requirements))
    return {"sizes": misfit.sizes, "requirements": requirements, "nearest": misfit.nearest}


def _findings(inferred: Shapes, misfit: Misfit | None) -> list[str]:
    """They come after the table, where a terminal still shows them."""
    sections: dict[str, Sequence[object]] = {
        "Input sizes": [misfit, *inferred.requirements] if misfit else inferred.requirements,
        "Contradictions": inferred.errors,
        "Faults in branches that may not be taken (--value decides a branch)": inferred.conditional_errors,
    }
    lines = [inferred.headline]
    for title, findings in sections.items():
        if findings:
            lines += ["", title, *(f"  {line}" for finding in findings for line in str(finding).split("\n"))]
    return lines
