"""Feeding, checking and saving in the explorer, and the files that come of it."""

import base64
import gc
import io
import threading
import weakref
from queue import SimpleQueue

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.dialects.onnx.oracle import runtime
from tests.views import graphs
from tests.views.test_service import cut
from workbench.views.explorer.service import Service
from workbench.views.explorer.worker import Worker
from workbench.views.workspace.workspace import Workspace

X = np.float32([[1, 2, 3], [-1, 0, 2]])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved_model():
    return Service(Workspace.of(graphs.with_variables("model")))


def test_a_layer_inside_a_call_shows_its_weights(saved_model):
    opening = saved_model.state("graph")["opening"]
    diagram = opening["diagram"]
    assert diagram["title"] == "serve_17"
    (weight,) = saved_model.inspect("graph", diagram["key"], diagram["names"].index("dense/MatMul"), 0)["values"]
    assert weight["corner"]["rows"][0] == ["-5", "-4", "-3", "-2"]


def test_folding_starts_from_frozen_variables(saved_model):
    assert any(step["title"].endswith("head/exp") for step in saved_model.story("folding")["steps"])


@pytest.mark.parametrize("side", ["output", "input"])
def test_a_saved_model_is_cut_inside_its_call_and_serves(saved_model, side, tf):
    hidden, scores = wb.Session(saved_model.workspace.source).run(["dense/Relu", "scores"], {"x": X})
    cut(saved_model, "dense/Relu", side)
    saved_model.choose(passes="optimize")
    assert saved_model.check()["good"]
    assert saved_model.save(saved_model.state("graph")["choices"]["file_name"])["good"]
    exec(saved_model.code("copied"), {})
    for folder in ("edited_model", "copied"):
        model = tf.saved_model.load(folder)
        serve = model.signatures["serving_default"]
        (name,) = serve.structured_input_signature[1]
        (result,) = serve(**{name: tf.constant(X if side == "output" else hidden)}).values()
        np.testing.assert_allclose(result, hidden if side == "output" else scores, 1e-6)


def test_an_onnx_file_from_the_explorer_runs_in_onnx_runtime():
    graph, feeds = wb.example("digits.onnx"), wb.example_feeds("digits.onnx")
    service = Service(Workspace.of(graph, feeds=feeds))
    cut(service, "/dense/Add", "output")
    service.fix("image", shape="10, 1, 8, 8")
    service.choose(passes="optimize")
    assert service.check()["good"] and service.save("edited.onnx")["good"]
    wanted = wb.Session(graph).run("/dense/Add", feeds)
    np.testing.assert_allclose(runtime("edited.onnx").run(None, feeds)[0], wanted, 1e-4, 1e-4)


@pytest.mark.parametrize(("shape", "origin"), [("1, 8, 8, 1", "cut to"), ("16, 8, 8, 1", "repeated to")])
def test_the_check_passes_once_the_batch_is_fixed(shape, origin):
    service = Service(Workspace.of(wb.example(), feeds=wb.example_feeds()))
    service.fix("image", shape=shape)
    assert service.check()["good"]
    assert origin in service.feeds()["feeds"][0]["origin"]


def test_a_feed_that_no_longer_fits_is_set_aside():
    service = Service(Workspace.of(graphs.summing(), feeds={"x": np.ones((2, 2), "f")}))
    service.fix("x", shape="5")
    (feed,) = service.feeds()["feeds"]
    assert "does not fit" in feed["origin"] and feed["value"]["type"] == "float32[5]"


def test_a_picture_follows_the_shape_of_its_input():
    content = io.BytesIO()
    Image.new("L", (20, 20), 7).save(content, "PNG")
    service = Service(Workspace.of(wb.example()))
    service.feed("image", upload={"name": "grey.png", "base64": base64.b64encode(content.getvalue()).decode()})
    service.prepare("image", "0..255")
    service.fix("image", shape="2, 8, 8, 1")
    np.testing.assert_equal(service.workspace.all_feeds()[0], {"image:0": np.full((2, 8, 8, 1), 7, "f")})
    with pytest.raises(wb.WorkbenchError, match="takes float32"):
        service.feed("image", text="a word")
    service.feed("image")
    assert service.feeds()["feeds"][0]["origin"] == "Generated."


def test_a_shape_at_which_the_graph_cannot_run_is_not_saved(tmp_path):
    with pytest.raises(wb.ShapeError, match="'dense/MatMul' cannot run"):
        Service(Workspace.of(wb.example(), {"image": (1, 9, 9, 1)})).save("broken.pb", insists=True)
    assert not list(tmp_path.iterdir())


def with_a_contradiction():
    b = wb.Builder()
    x = b.placeholder("x", shape=(2, 3))
    return b.graph(y=wb.op.MatMul(x, x, name="product"))


@pytest.mark.parametrize(
    ("workspace", "flaw"),
    [
        (lambda: Workspace.of(with_a_contradiction()), "'product' cannot run"),
        (lambda: Workspace.of(graphs.training()), "no weights"),
    ],
)
def test_a_graph_that_cannot_work_is_saved_only_on_request(workspace, flaw, tmp_path):
    service = Service(workspace())
    refusal = service.save("broken.pb")
    assert flaw in refusal["text"] and not refusal["good"] and not list(tmp_path.iterdir())
    assert not service.save("broken.pb", insists=True)["good"]
    assert (tmp_path / "broken.pb").exists()


def test_made_up_feeds_cannot_blow_a_check_up():
    b = wb.Builder()
    side = (1e5 / b.placeholder("smallest", shape=[])).astype("int32")
    service = Service(Workspace.of(b.graph(y=wb.op.Cumsum(wb.op.Fill([side, side], 1.0), 0))))
    service.choose(passes="fold")
    verdict = service.check()
    assert not verdict["good"] and "past the limit" in verdict["text"] and "made up" in verdict["text"]
    service.feed("smallest", text="1e4")
    assert service.check()["good"]


def test_cancelling_stops_the_work_under_way_and_what_waits():
    worker, outcomes, has_begun = Worker(), SimpleQueue(), threading.Event()

    def endless():
        has_begun.set()
        wb.Session(graphs.endless()).run("y", {"x": 0.0})

    for work in (endless, endless):
        worker.submit(work, outcomes.put)
    has_begun.wait()
    worker.cancel()
    worker.submit(lambda: "next", outcomes.put)
    assert [type(outcomes.get(timeout=60)) for _ in range(3)] == [KeyboardInterrupt, KeyboardInterrupt, str]


def test_a_dropped_explorer_frees_its_graph():
    graph = graphs.layers(["a"])
    alive = weakref.ref(graph)
    wb.explore(graph, mode="execution")
    del graph
    gc.collect()
    assert alive() is None
