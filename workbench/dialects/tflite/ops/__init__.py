"""TensorFlow Lite's ops. Most are a family's; `forms` has what a fused activation and quantized types add."""
