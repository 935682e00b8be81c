"""Writes the layers that `passes.layers` recognises as standard ops, or as those of ONNX Runtime."""
