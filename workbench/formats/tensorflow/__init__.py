"""TensorFlow's formats: GraphDef, MetaGraph, SavedModel and checkpoints."""
