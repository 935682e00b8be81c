import pytest

import workbench as wb


@pytest.fixture
def b():
    with wb.Builder() as builder:
        yield builder


@pytest.fixture
def work():
    """The ops of a graph that compute something, sorted."""
    free = ("Const", "Placeholder", "Identity", "IdentityN", "NoOp")
    return lambda graph: sorted(node.op for node in graph.nodes.values() if node.op not in free)
