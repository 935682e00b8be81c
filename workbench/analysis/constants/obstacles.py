"""Why a node is not constant: as data, and in words."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Obstacle(Enum):
    """What keeps a node from being constant. Each value is a clause about that node, with room for a subject."""

    UPSTREAM = "depends on {}"
    FED = "is fed"
    INPUT = "is an input"
    DEFAULT = "has a default, but may be fed another value"
    ARGUMENT = "is an argument of the function"
    SWITCH = "is a {}"
    MERGE = "is a {}, whose value depends on the branch or the iteration"
    ENTER = "enters a loop"
    EXIT = "leaves a loop"
    NEXT = "carries a value to the next iteration of a loop"
    CONDITION = "steers a loop"
    UNKNOWN_OP = "has the unknown op {}"
    MALFORMED = "is malformed: {}"
    STATEFUL_CALL = "calls a function that has state"
    STATE = "has state: {} may give another value in each run"
    SOURCE = "is a source other than {}"
    MISSING_INPUT = "has an input that is missing or part of a cycle, {}"
    DEAD_INPUT = "takes {}, which never has a value"
    NO_KERNEL = "was not evaluated: there is no kernel for {}"
    FAILED = "was not evaluated: {}"


class Blocked(NamedTuple):
    """Why one node is not constant. For `Obstacle.UPSTREAM`, the subject is the node that blocks it."""

    kind: Obstacle
    subject: str = ""

    @property
    def may_be_constant(self) -> bool:
        """Whether the node may well be the same in every run, and only its value is out of our reach."""
        return self.kind in (Obstacle.NO_KERNEL, Obstacle.FAILED)

    @property
    def clause(self) -> str:
        return self.kind.value.format(self.subject)
