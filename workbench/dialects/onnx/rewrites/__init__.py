"""ONNX's part in the passes."""

from workbench.passes.dialect import Rewrites

REWRITES = Rewrites({}, None)
