"""An ONNX model lists its inputs and outputs, so there is little to guess."""

import re

from workbench.analysis.conventions import Conventions
from workbench.dialects.onnx.metadata import media_metadata

_NEVER = re.compile(r"(?!)")

CONVENTIONS = Conventions(
    reader_ops=re.compile(r"Argument$"),
    upkeep_ops=_NEVER,
    everyday_ops=frozenset(),
    training_ops=_NEVER,
    final_ops=frozenset({"Softmax", "Sigmoid", "LogSoftmax", "ArgMax", "TopK"}),
    gradient_names=_NEVER,
    saver_names=_NEVER,
    control_flow_names=_NEVER,
    metadata=media_metadata,
)
