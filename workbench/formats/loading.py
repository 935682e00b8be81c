"""Opening a GraphDef."""

from pathlib import Path

from workbench.formats.tensorflow.graph_def import read_graph
from workbench.formats.wire import Span


def load(source, *, signature=None, tags=None, checkpoint=None, strict=True):
    """Opens a binary GraphDef, or a text one whose name ends in .pbtxt."""
    if isinstance(source, bytes):
        return read_graph([Span.of(source)])
    if str(source).endswith(".pbtxt"):
        from workbench.formats.tensorflow.text import to_binary

        return load(to_binary(Path(source).read_text(), "GraphDef", str(source)))
    with open(source, "rb") as file:
        return read_graph([Span.of(file)])
