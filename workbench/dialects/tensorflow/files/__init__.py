"""TensorFlow's files: GraphDef, MetaGraph, SavedModel and checkpoints. No protobuf message leaves this package."""

from workbench.dialects.tensorflow.files.format import TensorFlowFormat

FILES = TensorFlowFormat()
