"""TensorFlow Lite: its flatbuffer, and its ops with the arithmetic of LiteRT's reference kernels."""
