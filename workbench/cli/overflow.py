"""The command `overflow`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from workbench.cli.commands import prepared_run
from workbench.cli.printing import show
from workbench.errors import counted
from workbench.runtime.trace import Event
from workbench.table import Table

_MOST_ROWS = 50


def overflow(args: Namespace) -> int:
    """Lists the nodes whose results a type cannot hold. The exit status is 1 if there are any."""
    with prepared_run(args) as (session, fetches, feeds):
        trace = session.trace(fetches, feeds, value_budget=0)
    events = trace.out_of_range(args.type)
    table = Table(["name", "op", "iteration", "minimum", "maximum"], map(_row, events))
    on_feeds = "on made-up feeds" if args.random else "on these feeds"
    if events:
        reason = f" {on_feeds}" if args.random else ""
        lines = [f"{counted(len(events), 'result')} would overflow in {args.type}{reason}:", table.text(_MOST_ROWS)]
    else:
        lines = [f"Nothing would overflow in {args.type} {on_feeds}."]
    if trace.dropped:
        lines.append(f"{counted(trace.dropped, 'event')} from the middle of this long run went unchecked.")
    show(args, {"type": args.type, "events": list(table), "dropped": trace.dropped, "made_up": args.random}, lines)
    return 1 if events else 0


def _row(event: Event) -> tuple[Any, ...]:
    minimum = min(output.minimum for output in event.outputs if output.minimum is not None)
    maximum = max(output.maximum for output in event.outputs if output.maximum is not None)
    return event.path, event.op, " > ".join(map(str, event.iteration)), minimum, maximum
