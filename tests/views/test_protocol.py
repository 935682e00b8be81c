"""The contract between Python and the browser."""

import gzip
import json

import pytest

import workbench as wb
from assets.make_protocol_types import TARGET, declarations


def test_the_javascript_is_checked_against_the_present_protocol():
    assert TARGET.read_text(encoding="utf-8") == declarations(), "run `make protocol`"


@pytest.fixture
def ask(monkeypatch):
    """Sends an explorer a request as the browser does, and gives the outcome."""
    explorer, sent = wb.explore(wb.example()), []
    monkeypatch.setattr(explorer, "send", lambda message, buffers=(): sent.extend(buffers))

    def ask(**request):
        explorer._receive(None, {"id": "1", "request": request}, [])
        return json.loads(gzip.decompress(sent.pop()))

    return ask


def test_an_edit_changes_what_later_requests_see(ask):
    assert "probabilities" in ask(method="diagram", key="graph")["reply"]["names"]
    assert ask(method="cut", node="conv1/Relu", side="output") == {"reply": None}
    assert "probabilities" not in ask(method="diagram", key="graph")["reply"]["names"]


@pytest.mark.parametrize("method", ["state", "_push", "__init__"])
def test_only_the_methods_of_the_protocol_are_answered(ask, method):
    assert method in ask(method=method)["error"]
