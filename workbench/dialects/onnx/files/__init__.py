"""ONNX's files. The `onnx` package is imported only once a file is known to be one of them."""

from workbench.dialects.onnx.files.format import OnnxFormat

FILES = OnnxFormat()
