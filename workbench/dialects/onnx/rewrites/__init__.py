"""ONNX's part in the passes. Without a target they make only standard ops, as the model's own opset defines them."""

from workbench.dialects.onnx.rewrites import arithmetic, containers, layers, slices
from workbench.dialects.onnx.rewrites.channels import OnnxChannelOps
from workbench.dialects.onnx.rewrites.fused import activations, attention, norms
from workbench.dialects.onnx.rewrites.halving import HALVING
from workbench.dialects.onnx.rewrites.siblings import merge_products
from workbench.dialects.onnx.rewrites.sizes import merge_sizes
from workbench.dialects.onnx.rewrites.totals import shorten_totals
from workbench.dialects.onnx.rewrites.transposed import store_once
from workbench.passes.dialect import Rewrites

REWRITES = Rewrites(
    OnnxChannelOps(),
    laws=[*arithmetic.LAWS, *slices.LAWS, *layers.LAWS, *containers.LAWS],
    chain_laws=containers.CHAIN_LAWS,
    merging=[merge_sizes, merge_products, shorten_totals],
    storing=[store_once],
    layers=[norms.write_standard, activations.write_standard],
    targets={"onnxruntime": [attention.write_for_runtime, norms.write_for_runtime, activations.write_for_runtime]},
    halving=HALVING,
    stays_as_small=True,
    runs_every_node=True,
)
