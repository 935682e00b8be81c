"""The fixed words of the protocol, and text with formulas in it."""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

Mode: TypeAlias = Literal[
    "graph",
    "shapes",
    "costs",
    "folding",
    "execution",
    "functions",
    "compare",
    "diff",
    "sensitivity",
]
Measure: TypeAlias = Literal["time", "multiply_adds", "parameters", "memory", "error"]
Tone: TypeAlias = Literal["lit", "added", "error"]
Side: TypeAlias = Literal["before", "difference", "after", "result"]
RowKind: TypeAlias = Literal["name", "weight", "function", "end", "shape", "unknown"]
EdgeKind: TypeAlias = Literal["data", "control", "loop"]
JumpKind: TypeAlias = Literal[
    "unknown", "evaluation", "contradiction", "fold", "failure", "NaN", "dead", "function", "difference", "largest"
]
Operation: TypeAlias = Literal["//", "int", "min", "max", "broadcast", "if"]
State: TypeAlias = Literal[
    "plain", "faded", "absent", "error", "warning",
    "waiting", "active", "ready", "started", "running", "dead",
    "added", "changed", "removed", "leaving",
]  # fmt: skip


class Formula(TypedDict):
    """A size, as a sum of terms."""

    terms: list[Term]


class Term(TypedDict):
    coefficient: str
    """In decimal digits, since it may be more than a JavaScript number holds."""
    factors: list[Factor]


class SymbolFactor(TypedDict):
    kind: Literal["symbol"]
    name: str


class OperationFactor(TypedDict):
    kind: Operation
    operands: list[Formula]
    """For `if`: the usual size, the test, and the size for when the test is 0."""


Factor: TypeAlias = SymbolFactor | OperationFactor


class TextWithFormulas(TypedDict):
    """Only a report has these, since only there does the browser put numbers into formulas."""

    plain: str
    parts: list[str | int]
    """Words, and the positions of formulas in `Report.formulas`."""


Wording: TypeAlias = str | int
"""Text, or a position in `Report.texts`."""
