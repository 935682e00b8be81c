"""A TensorFlow Lite model lists its inputs and outputs, and its metadata may describe them."""

from workbench.analysis.conventions import Conventions
from workbench.dialects.tflite.metadata import labels, media_metadata

CONVENTIONS = Conventions(metadata=media_metadata, labels=labels)
