"""TensorFlow's part in the passes."""

from workbench.dialects.tensorflow.rewrites.algebra import LAWS
from workbench.dialects.tensorflow.rewrites.batch_norm import TensorFlowChannelOps
from workbench.dialects.tensorflow.rewrites.freezing import by_value
from workbench.dialects.tensorflow.rewrites.loops import lower_loops
from workbench.dialects.tensorflow.rewrites.nodes import as_indices, with_inputs
from workbench.dialects.tensorflow.rewrites.settling import settled
from workbench.passes.dialect import Rewrites

REWRITES = Rewrites(
    TensorFlowChannelOps(),
    laws=LAWS,
    with_inputs=with_inputs,
    as_indices=as_indices,
    for_sessions=[lower_loops],
    by_value=by_value,
    settled=settled,
)
