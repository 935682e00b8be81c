"""TensorFlow's part in the passes."""

from workbench.dialects.tensorflow.registry import REGISTRY
from workbench.dialects.tensorflow.rewrites.algebra import RULES
from workbench.dialects.tensorflow.rewrites.batch_norm import TensorFlowChannelOps
from workbench.dialects.tensorflow.rewrites.freezing import by_value
from workbench.dialects.tensorflow.rewrites.loops import lower_loops
from workbench.dialects.tensorflow.rewrites.settling import settled
from workbench.passes.algebra import rules_by_class
from workbench.passes.dialect import Rewrites

REWRITES = Rewrites(
    rules_by_class(REGISTRY, RULES),
    TensorFlowChannelOps(),
    for_sessions=[lower_loops],
    by_value=by_value,
    settled=settled,
)
