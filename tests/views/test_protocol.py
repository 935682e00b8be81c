"""The contract between Python and the browser."""

import gzip
import json
from queue import SimpleQueue

import pytest

import workbench as wb
from assets.make_protocol_types import TARGET, declarations


def test_the_javascript_is_checked_against_the_present_protocol():
    assert TARGET.read_text(encoding="utf-8") == declarations(), "run `make protocol`"


@pytest.fixture
def ask(monkeypatch):
    """Sends an explorer a request as the browser does, and gives the outcome."""
    explorer, sent = wb.explore(wb.example()), SimpleQueue()
    monkeypatch.setattr(explorer, "send", lambda message, buffers=(): list(map(sent.put, buffers)))

    def ask(**request):
        explorer._receive(None, {"id": "1", "request": request}, [])
        return json.loads(gzip.decompress(sent.get(timeout=60)))

    return ask


def test_an_edit_changes_what_later_requests_see(ask):
    names = ask(method="diagram", key="graph")["reply"]["names"]
    assert "probabilities" in names
    assert ask(method="cut", diagram="graph", node=names.index("conv1/Relu"), side="output") == {"reply": None}
    assert "probabilities" not in ask(method="diagram", key="graph")["reply"]["names"]


@pytest.mark.parametrize("method", ["state", "_push", "__init__"])
def test_only_the_methods_of_the_protocol_are_answered(ask, method):
    assert method in ask(method=method)["error"]
