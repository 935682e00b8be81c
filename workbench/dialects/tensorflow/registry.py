"""The table of TensorFlow's ops. A class enters it with `@op("Name")`."""

from __future__ import annotations

from workbench.dialects.tensorflow.catalogue import catalogued
from workbench.graph import Context, Node, Signature
from workbench.ops.base import Op
from workbench.ops.registry import Registry

REGISTRY = Registry("workbench.dialects.tensorflow.ops", catalogued, function_call="_DirectCall")
op = REGISTRY.register
register_variant = REGISTRY.register_variant
register_families = REGISTRY.register_families
builtin_name = REGISTRY.builtin_name


def standalone(name: str, **attrs: object) -> Op:
    """A registered op outside any graph, for an op that is built on another."""
    return REGISTRY.classes[name](Node(name, name, attrs=attrs), REGISTRY.signature(name) or Signature(name), Context())


NO_SHARED_NAME = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared name for a variable that has none
