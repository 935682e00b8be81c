"""ONNX's part in the passes. What they make has only standard ops, as the model's own opset defines them."""

from workbench.dialects.onnx.registry import REGISTRY
from workbench.dialects.onnx.rewrites import arithmetic, containers, layers, layout, sinking
from workbench.dialects.onnx.rewrites.channels import OnnxChannelOps
from workbench.dialects.onnx.rewrites.siblings import merge_products
from workbench.dialects.onnx.rewrites.sizes import merge_sizes
from workbench.passes.algebra import rules_by_class
from workbench.passes.dialect import Rewrites

_RULES = [*arithmetic.RULES, *layout.RULES, *sinking.RULES, *layers.RULES, *containers.RULES]

REWRITES = Rewrites(
    rules_by_class(REGISTRY, _RULES),
    OnnxChannelOps(),
    merging=[merge_sizes, merge_products],
    stays_as_small=True,
    runs_every_node=True,
)
