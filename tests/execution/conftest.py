import pytest

import workbench as wb


@pytest.fixture(params=["compiled", "dataflow", "optimized", "traced"])
def run(request):
    """Runs a graph in each of the ways that there are."""

    def run(graph, fetches, feeds=None):
        session = wb.Session(
            graph, request.param == "optimized", "dataflow" if request.param == "dataflow" else "compiled"
        )
        return session.trace(fetches, feeds).outputs if request.param == "traced" else session.run(fetches, feeds)

    return run
