"""All that is ONNX's: its ops, its files and its rewrite rules.

An ONNX graph is held as it was written. A graph input, an initializer and the ends of a subgraph become nodes with ops
of our own (`ops/ends.py`). A subgraph becomes a library function, and what it reads from outside its last arguments.
"""
