"""Arithmetic on tensors: elementwise functions, products, reductions, searches, linear algebra and quantization."""
