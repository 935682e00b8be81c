"""`workbench costs`."""

from __future__ import annotations

import json
from argparse import Namespace

from workbench.analysis.costs.counting import costs as count_costs
from workbench.cli import values
from workbench.cli.outputs import check_outputs
from workbench.views.costs import costs_json, costs_text


def costs(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output})
    counted = count_costs(values.open_model(args), values.shapes(args.shape))
    if args.by is None and args.depth is None:
        table = counted.table() if args.json or args.output else counted.outline()
    else:
        table = counted.table(args.by or "scope", depth=1 if args.depth is None else args.depth)
    if args.output is not None:
        table.to_csv(args.output)
    if args.json:
        print(json.dumps(costs_json(counted, table) | {"saved": args.output}, indent=2))
    elif args.output is not None:
        print(f"{counted.headline}\nSaved {args.output}")
    else:
        print(costs_text(counted, table, "--shape NAME=SIZES"))
    return 0
