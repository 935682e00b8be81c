"""Registers an op that differs from a class only in the values of class attributes."""

from __future__ import annotations

from workbench.dialects.tensorflow.registry import op
from workbench.ops.base import Op


def register_variant(base: type[Op], names: str, **attributes: object) -> None:
    """Registers a subclass of `base` with these class attributes, as the ops named with spaces between them.

    A function is set as a static method, so `self.function(x)` passes only `x`.
    """
    members = {name: staticmethod(value) if callable(value) else value for name, value in attributes.items()}
    op(*names.split())(type(names.split()[0], (base,), members))
