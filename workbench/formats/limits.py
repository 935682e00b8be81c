"""The most that a file may ask of us. The manual's page on files states each of these."""

MESSAGE_BYTES = (1 << 31) - 1
"""A binary graph. This is protobuf's own limit, so TensorFlow can neither write nor read a larger one."""
TEXT_BYTES = 1 << 29
"""A text graph."""
NODES = 2_000_000
"""Nodes of a graph and its functions."""
FIELDS = 500_000
"""Fields of one message, nodes aside: a node's inputs, say, or a library's functions."""
MESSAGE_NESTING = 100
"""Messages inside one another. This too is protobuf's own limit."""
FUNCTION_NESTING = 48
"""An ONNX model's functions and subgraphs inside one another."""
UNPACKED_BYTES = 1 << 34
"""All that comes out of an archive, nested ones included."""
UNPACKED_RATIO = 100
"""Unpacked bytes for each byte of an archive, once past `UNPACKED_FREELY`."""
UNPACKED_FREELY = 1 << 28
ARCHIVE_NESTING = 4
FOLDER_ENTRIES = 100_000
"""Entries of an archive, or of a folder that is searched for a model."""
FOLDER_DEPTH = 6
PADDED_BYTES = 1 << 30
"""All tensors of a graph that list several values and repeat the last. A single repeated value takes no room."""
UNMAPPED_BYTES = 1 << 30
"""All external data that is read into the model: that of sparse tensors, lists of tensors and training graphs."""
ASSET_BYTES = 1 << 31
"""All assets of a model."""
