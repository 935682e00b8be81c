"""The domain ai.onnx.ml: the classical models, and the steps that prepare their features."""
