"""An ONNX model lists its inputs and outputs, so there is little to guess."""

import re

from workbench.analysis.conventions import Conventions
from workbench.dialects.onnx.metadata import media_metadata

CONVENTIONS = Conventions(
    reader_ops=re.compile(r"Argument$"),
    final_ops=frozenset({"Softmax", "Sigmoid", "LogSoftmax", "ArgMax", "TopK"}),
    metadata=media_metadata,
)
