"""The types in which the numeric cores are written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

Result: TypeAlias = Any
"""An array, or the scalar that numpy gives in place of an array of rank 0."""

ArrayFunction: TypeAlias = Callable[..., Result]
