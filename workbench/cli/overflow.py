"""The command `overflow`."""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from typing import Any

from workbench.cli.commands import run_as_asked
from workbench.cli.printing import show
from workbench.errors import counted
from workbench.runtime.session import Session
from workbench.runtime.trace import Event
from workbench.table import Table

_MOST_ROWS = 50


def overflow(args: Namespace) -> int:
    """Lists the nodes whose results a type cannot hold. The exit status is 1 if there are any."""
    trace, made_up = run_as_asked(args, partial(Session.trace, value_budget=0))
    events = trace.out_of_range(args.type)
    table = Table(["name", "op", "iteration", "minimum", "maximum"], map(_row, events))
    on_feeds = "on made-up feeds" if made_up.feeds else "on these feeds"
    if events:
        lines = [f"{counted(len(events), 'result')} would overflow in {args.type}:", table.text(_MOST_ROWS)]
        lines += filter(None, [made_up.note])
    else:
        lines = [f"Nothing would overflow in {args.type} {on_feeds}."]
    if trace.dropped:
        lines.append(f"{counted(trace.dropped, 'event')} from the middle of this long run went unchecked.")
    data = {"type": args.type, "events": list(table), "dropped": trace.dropped, "made_up": list(made_up.feeds)}
    show(args, data, lines)
    return 1 if events else 0


def _row(event: Event) -> tuple[Any, ...]:
    minimum = min(output.minimum for output in event.outputs if output.minimum is not None)
    maximum = max(output.maximum for output in event.outputs if output.maximum is not None)
    return event.path, event.op, " > ".join(map(str, event.iteration)), minimum, maximum
