"""Builds a TensorFlow graph from Python: `wb.Builder`, `wb.op`, `wb.function`, `wb.cond` and `wb.while_loop`."""
