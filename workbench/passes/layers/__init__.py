"""Recognises the layers that exporters spell out in small ops, by their structure and in any format."""

from workbench.passes.layers.finding import find_layers
from workbench.passes.layers.layer import Kind, Layer

__all__ = ["Kind", "Layer", "find_layers"]
