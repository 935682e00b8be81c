"""Registers an op that differs from a class only in the values of class attributes."""

from workbench.dialects.tensorflow.registry import REGISTRY

register_variant = REGISTRY.register_variant
