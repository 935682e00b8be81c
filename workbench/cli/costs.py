"""`workbench costs`."""

from __future__ import annotations

import json
from argparse import Namespace

from workbench.analysis.costs.counting import costs as count_costs
from workbench.cli import gates, values
from workbench.cli.outputs import check_outputs
from workbench.views.costs import costs_json, costs_text


def costs(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output})
    limits = gates.limits(args.max)
    counted = count_costs(values.open_model(args), values.shapes(args.shape))
    verdicts = gates.judged(counted, limits) if limits else []
    if args.by is None and args.depth is None:
        table = counted.table() if args.json or args.output else counted.outline()
    else:
        table = counted.table(args.by or "scope", depth=1 if args.depth is None else args.depth)
    if args.output is not None:
        table.to_csv(args.output)
    if args.json:
        judged = [gate._asdict() | {"passes": gate.passes} for gate in verdicts]
        print(json.dumps(costs_json(counted, table) | {"gates": judged, "saved": args.output}, indent=2))
    elif args.output is not None:
        print(f"{counted.headline}\nSaved {args.output}")
    else:
        print(costs_text(counted, table, "--shape NAME=SIZES"))
    if verdicts and not args.json:
        print("", *verdicts, sep="\n")
    return 0 if all(gate.passes for gate in verdicts) else 1
