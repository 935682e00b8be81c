"""How a command prints its result."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from workbench.views.text import printable


def show(args: Namespace, data: dict[str, Any], lines: Iterable[str]) -> None:
    """Prints the data as JSON if --json was given, and otherwise the lines."""
    text = "\n".join(printable(line) for part in lines for line in part.split("\n"))
    print(json.dumps(data, indent=2) if args.json else text)
