"""The contract between Python and the browser."""

import ast
import gzip
import json
import shutil
import subprocess
import threading

import ipywidgets
import pytest

import workbench as wb
from assets.make_protocol_types import TARGET, declarations


def test_the_javascript_is_checked_against_the_present_protocol():
    assert TARGET.read_text(encoding="utf-8") == declarations(), "run `make protocol`"


@pytest.fixture
def sent():
    """What the explorer sends to the browser, each with its buffers and the thread that sent it."""
    return []


@pytest.fixture
def ask(monkeypatch, sent):
    """Sends an explorer a request as the browser does, and polls until the outcome is there."""
    explorer = wb.explore(wb.example())
    monkeypatch.setattr(explorer.comm, "kernel", object(), raising=False)
    monkeypatch.setattr(
        explorer.comm, "send", lambda data, buffers: sent.append((data, buffers, threading.get_ident()))
    )

    def send(content):
        explorer.comm.handle_msg({"content": {"data": {"method": "custom", "content": content}}, "buffers": []})

    def ask(**request):
        name = str(len(sent))
        send({"id": name, "request": request})
        for _ in range(300):
            send({"poll": "view"})
            for data, buffers, _ in sent:
                if data.get("content") == {"id": name}:
                    return json.loads(gzip.decompress(buffers[0]))
        pytest.fail("no reply came")

    return ask


def test_all_is_sent_from_the_kernels_own_thread_and_the_state_before_its_reply(ask, sent):
    assert ask(method="fix", name="image", shape="2, 8, 8, 1") == {"reply": None}
    messages = [data for data, _, _ in sent if "polled" not in data.get("content", ())]
    assert [data["method"] for data in messages] == ["update", "custom"]
    assert "reply" in ask(method="story", mode="execution")
    assert {thread for _, _, thread in sent} == {threading.get_ident()}


def test_no_private_name_of_ipywidgets_is_used():
    known = {*dir(ipywidgets.DOMWidget), *dir(ipywidgets.widgets.widget)}
    private = {name for name in known if name.startswith("_") and not name.endswith("_")}
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in TARGET.parents[1].glob("explorer/*.py")]
    used = {node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    assert {"_instances", "_handle_msg", "_property_lock"} <= private
    assert not used & private


@pytest.mark.skipif(shutil.which("node") is None, reason="needs Node.js")
def test_jupyterlabs_own_scripts_still_run_in_a_venv_inside_the_project(tmp_path):
    shutil.copy(TARGET.parents[3] / "package.json", tmp_path)
    script = tmp_path / ".venv/jupyterlab/node-version-check.js"
    script.parent.mkdir(parents=True)
    script.write_text("console.log(typeof require('path'));")
    assert subprocess.run(["node", script], capture_output=True, text=True, timeout=60).stdout == "object\n"


def test_an_edit_changes_what_later_requests_see(ask):
    names = ask(method="diagram", key="graph")["reply"]["names"]
    assert "probabilities" in names
    assert ask(method="cut", diagram="graph", node=names.index("conv1/Relu"), side="output") == {"reply": None}
    assert "probabilities" not in ask(method="diagram", key="graph")["reply"]["names"]


@pytest.mark.parametrize("method", ["state", "_push", "__init__"])
def test_only_the_methods_of_the_protocol_are_answered(ask, method):
    assert method in ask(method=method)["error"]
