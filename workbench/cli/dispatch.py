"""Runs the command that was asked for, and turns every failure into one message and an exit status."""

from __future__ import annotations

import argparse
import json
import os
import sys
import traceback
from collections.abc import Sequence

from workbench.cli.arguments import parsed
from workbench.errors import WorkbenchError

_VERDICTS = ("compare", "diff", "shapes", "overflow")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and gives the exit status: 0, 1 for a failure, or 2 for a mistake in the arguments.

    A command that gives a verdict exits as diff(1) does: with 1 for "no", and with 2 for any trouble.
    """
    args = parsed(argv)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a node's name may hold anything
            stream.reconfigure(errors="backslashreplace")
    trouble = 2 if args.command in _VERDICTS or getattr(args, "max", None) else 1
    try:
        status = _run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return trouble
    except (WorkbenchError, OSError, MemoryError) as error:
        _report(args, str(error) or "there is not enough memory")
        return trouble
    except Exception as error:  # Python's own status for this would read as "no"
        traceback.print_exc()
        _report(args, f"the workbench has failed, which is a fault of its own: {error!r}")
        return trouble
    except KeyboardInterrupt:
        return 130


def _report(args: argparse.Namespace, message: str) -> None:
    print(f"workbench: {message}", file=sys.stderr)
    if getattr(args, "json", False):
        print(json.dumps({"error": message}, indent=2))


def _run(args: argparse.Namespace) -> int:
    # Imported only now, so that --help is quick.
    from workbench.cli import commands, comparing, costs, folding, lab, overflow, sensitivity, shapes, shipping

    functions = {
        "inspect": commands.inspect,
        "costs": costs.costs,
        "shapes": shapes.shapes,
        "fold": folding.fold,
        "run": commands.run,
        "compare": comparing.compare,
        "sensitivity": sensitivity.sensitivity,
        "overflow": overflow.overflow,
        "relax": shipping.relax,
        "float16": shipping.float16,
        "diff": shipping.diff,
        "report": commands.report,
        "lab": lab.lab,
    }
    return functions[args.command](args)
