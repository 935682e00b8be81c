"""ONNX's ops, by group. Each class has the shape rule and the kernel for all versions of its op."""
