"""Any value can be had, and is shown as people read it: as scores, feature maps, filters, or where a pair differs."""

import base64

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer.service import Service
from workbench.views.model.meanings import Meaning, TensorValue
from workbench.views.model.sheets import sheet
from workbench.views.workspace import running
from workbench.views.workspace.workspace import Workspace

RAMP = "{'x': __import__('numpy').arange(144, dtype='f').reshape(2, 6, 12, 1)}"
DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def at_the_end(service, name, iteration=""):
    """The inspector's page for a node of any body, after a run."""
    last = len(service.story("execution")["steps"]) - 1
    diagram, item = next(
        (each["key"], item)
        for each in service.bodies("graph")
        for item, own in enumerate(each["names"][: each["root"]])
        if own == name or own.endswith(f"/{name}")
    )
    return service.inspect("execution", diagram, item, last, iteration)


def levels(tile):
    return np.frombuffer(base64.b64decode(tile["pixels"]), np.uint8).reshape(tile["height"], tile["width"], -1)


@pytest.fixture
def no_budget(monkeypatch):
    monkeypatch.setattr(running, "VALUE_BUDGET", 0)


def test_a_value_past_the_budget_is_computed_when_it_is_asked_for(no_budget):
    feeds = wb.example_feeds()
    service = Service(Workspace.of(wb.example(), feeds=feeds))
    (event,) = [event for event in service.workspace.trace.events if event.node == "conv2/Relu"]
    assert event.outputs[0].value is None
    expected = wb.Session(wb.example()).run("conv2/Relu", feeds)[0, 0, :6, :6]
    (value,) = at_the_end(service, "conv2/Relu")["values"]
    np.testing.assert_allclose(np.float32(value["corner"]["rows"]), expected, 5e-3, 1e-5)


def test_a_trace_that_kept_no_values_has_them_on_demand():
    trace = wb.Session(graphs.summing()).trace("y", {"x": [3.0, 4.0]}, values=False)
    assert at_the_end(Service(Workspace.of(trace)), "square")["values"][0]["corner"]["rows"] == [["16"]]


def test_a_report_has_the_outputs_whatever_the_budget(report, no_budget):
    panel = report("wb.example('digits')", "wb.example_feeds()").tab("Execution").enter("Search", "probabilities")
    assert panel.find(".wb-ranking").count() == 4
    assert "only statistics" in panel.enter("Search", "conv2/Relu").text(".wb-page")


def test_a_value_that_a_second_run_does_not_repeat_is_not_shown(no_budget):
    b = wb.Builder()
    noise = wb.op.RandomUniform(b.constant([50]), dtype="float32", name="noise")
    page = at_the_end(Service(Workspace.of(b.graph(y=-noise))), "noise")
    assert page["values"] == [] and "A second run gave other values" in page["notes"][0]["text"]


def test_a_dropped_iteration_of_a_random_loop_is_not_shown():
    b = wb.Builder()

    def body(i, total):
        return i + 1, total + wb.op.RandomUniform([], dtype="float32", name="noise")

    _, y = wb.while_loop(lambda i, total: i < 2000, body, 0, b.constant(0.0))
    page = at_the_end(Service(Workspace.of(b.graph(y=y))), "noise", "1000")
    assert page["values"] == [] and "A second run gave other values" in page["notes"][0]["text"]


@pytest.mark.parametrize("lowered", [False, True])
def test_any_iteration_can_be_asked_for(lowered):
    service = Service(Workspace.of(graphs.summing(lowered), feeds={"x": np.arange(2000, dtype="f")}))
    assert not any(event.iteration == (900,) for event in service.workspace.trace.events)
    for iteration in (3, 900):
        (value,) = at_the_end(service, "element", str(iteration))["values"]
        assert (value["title"], value["corner"]["rows"]) == (f"Output 0, in iteration {iteration}", [[str(iteration)]])
    assert "does not run in that iteration" in at_the_end(service, "element", "2500")["notes"][0]["text"]
    with pytest.raises(wb.WorkbenchError, match="1 loop"):
        at_the_end(service, "element", "1, 2")


def test_an_iteration_is_typed_into_the_inspector(lab):
    panel = lab.show("wb.explore(graphs.summing(), feeds={'x': [float(n) for n in range(2000)]}, mode='execution')")
    assert panel.enter("Search", "element").enter("Iteration", "900").text(".wb-numbers").strip() == "900"
    assert "not a whole number" in panel.enter("Iteration", "last").text(".wb-page [role=alert]")
    assert panel.enter("Search", "square").root.get_by_label("Iteration").input_value() == ""


@pytest.mark.parametrize(("example", "logits"), [("digits", "dense/logits"), ("digits.onnx", "/dense/Add")])
def test_scores_are_shown_as_their_top_five_with_labels(tmp_path, example, logits):
    path = tmp_path / ("model.onnx" if "onnx" in example else "model.pb")
    wb.save(wb.example(example), path)
    (tmp_path / "labels.txt").write_text("\n".join(DIGIT_NAMES))
    graph = wb.load(path)
    feeds = wb.example_feeds(example)
    expected = np.argsort(-wb.Session(graph).run(logits, feeds))[:4, :5].tolist()
    service = Service(Workspace.of(graph, feeds=feeds))
    for name in (logits, graph.outputs["probabilities"].removesuffix(":0")):
        rankings = at_the_end(service, name)["values"][0]["rankings"]
        assert [[score["index"] for score in ranking["scores"]] for ranking in rankings] == expected
        assert rankings[0]["scores"][0]["label"] == DIGIT_NAMES[expected[0][0]]
    assert at_the_end(service, "flatten/Reshape")["values"][0]["rankings"] == []


def test_scores_inside_a_saved_models_call_have_their_labels(tmp_path):
    graphs.with_variables(tmp_path / "served")
    (tmp_path / "served/labels.txt").write_text("a\nb\nc\nd")
    service = Service(Workspace.of(wb.load(tmp_path / "served"), feeds={"x": [[0, 0, 1.0]]}))
    (ranking,) = at_the_end(service, "head/mul")["values"][0]["rankings"]
    assert [score["label"] for score in ranking["scores"]] == ["d", "c", "b", "a"]


def test_labels_are_drawn_as_text(lab, lab_folder):
    (lab_folder / "labelled").mkdir()
    wb.save(wb.example(), lab_folder / "labelled/model.pb")
    (lab_folder / "labelled/labels.txt").write_text("\n".join([graphs.HOSTILE[4]] * 10))
    panel = lab.show("wb.explore(wb.load('labelled/model.pb'), mode='execution')").enter("Search", "probabilities")
    assert graphs.HOSTILE[4] in panel.text(".wb-ranking >> nth=0") and panel.find("img").count() == 0


def test_each_map_has_its_own_scale_and_is_averaged_down_in_proportion():
    stripes = np.zeros((1, 2, 56, 112), "f")
    stripes[..., 1::4] = 1  # which taking every fourth pixel would miss
    stripes[:, :, 28:] *= 3
    stripes[:, 1] *= 1e-6
    for tile in sheet(TensorValue(stripes, Meaning(channels_first=True)))["tiles"]:
        assert levels(tile).shape == (14, 28, 1)
        assert (np.unique(levels(tile)[:7]).tolist(), np.unique(levels(tile)[7:]).tolist()) == ([0], [255])


def test_the_op_and_not_the_shape_tells_filters_from_maps():
    b = wb.Builder()
    x = b.placeholder("x", shape=[5, 5, 5, 8])
    filters = b.constant(np.random.default_rng(0).random((5, 5, 8, 20), "f"), name="kernel")
    y = wb.op.Relu(wb.op.Conv2D(x, filters, strides=[1, 1, 1, 1], padding="SAME", name="conv"), name="act")
    service = Service(Workspace.of(b.graph(y=y)))
    maps, weights = (value["sheet"]["caption"] for value in at_the_end(service, "conv")["values"])
    assert "channels 0 to 15 of 20" in maps and "filters 0 to 15 of 20" in weights
    assert at_the_end(service, "act")["values"][0]["sheet"]["caption"] == maps
    assert at_the_end(service, "kernel")["values"][0]["sheet"]["caption"] == weights


def test_the_same_filters_look_the_same_in_every_format():
    def first_filters(example):
        service = Service(Workspace.of(wb.example(example)))
        diagram = service.diagram("graph")
        convolution = next(item for item, op in enumerate(diagram["ops"]) if op.lower().startswith("conv"))
        return service.inspect("graph", "graph", convolution, 0)["values"][0]["sheet"]

    sheets = list(map(first_filters, ("digits", "digits.onnx", "digits.tflite")))
    assert {each["caption"] for each in sheets} == {"filters 0 to 15 of 16, each on its own scale"}
    pictures = [np.array([levels(tile) for tile in each["tiles"]], int) for each in sheets]
    assert max(np.abs(each - pictures[0]).max() for each in pictures) <= 1  # a folded batch norm only scales a filter


def test_the_layout_of_maps_is_that_of_the_op_beside_them():
    b = wb.Builder()
    x = b.placeholder("x", shape=[1, 5, 6, 7])
    pooled = wb.op.MaxPool(x, ksize=[1, 1, 1, 1], strides=[1, 1, 1, 1], padding="SAME", data_format="NCHW")
    service = Service(Workspace.of(b.graph(y=wb.op.Relu(pooled, name="act"))))
    for name in ("x", "act"):
        maps = at_the_end(service, name)["values"][0]["sheet"]
        assert (maps["total"], levels(maps["tiles"][0]).shape) == (5, (6, 7, 1))


def test_every_channel_can_be_reached_and_one_enlarged(lab):
    panel = lab.show(f"wb.explore(graphs.feature_maps(), feeds={RAMP}, mode='execution')").enter("Search", "maps")
    output = panel.find("section").filter(has_text="Output 0")
    tiles = output.locator(".wb-thumbnail button")
    assert (tiles.count(), tiles.nth(1).get_attribute("title")) == (16, "channel 1: 0 to 142")
    small = tiles.first.locator("canvas").bounding_box()
    assert small["width"] == pytest.approx(2 * small["height"], abs=1)
    output.locator('[aria-label="channel"]').press("End")
    assert (panel.settle() and tiles.count(), tiles.last.get_attribute("title")[:11]) == (8, "channel 39:")
    output.locator('[aria-label="channel"]').press("Home")
    output.locator('[aria-label="batch entry"]').press("End")
    panel.settle().click(tiles.nth(1))
    assert (tiles.count(), tiles.first.get_attribute("title")) == (1, "channel 1: 144 to 286")
    assert tiles.first.locator("canvas").bounding_box()["width"] > 3 * small["width"]
    assert panel.click(tiles.first) and tiles.count() == 16


def test_a_report_enlarges_the_maps_that_it_has(report):
    panel = report("graphs.feature_maps()", RAMP).tab("Execution").enter("Search", "maps")
    tiles = panel.find(".wb-thumbnail").first.locator("button")
    panel.click(tiles.nth(2))
    assert (tiles.count(), tiles.first.get_attribute("title")) == (1, "channel 2: 0 to 284")
    assert panel.find(".wb-page [type=range]").count() == 0


@pytest.mark.parametrize(("change", "shown"), [(5.0, "5"), (np.nan, "nan")])
def test_a_pair_is_shown_where_it_differs_most(change, shown):
    def adding(bias):
        b = wb.Builder()
        return b.graph(y=wb.op.AddV2(b.placeholder("x", shape=bias.shape), bias, name="sum"))

    bias = np.zeros((3, 20, 20, 40), "f")
    other = bias + np.float32(0.5)
    other[2, 13, 17, 29] = change
    x = np.arange(bias.size, dtype="f").reshape(bias.shape) % 7
    service = Service(Workspace.of(wb.compare(adding(bias), adding(other), {"x": x})))
    pair = service.pair(service.story("compare")["opening"])
    first, _, difference = pair["values"]
    assert "at [2, 13, 17, 29]" in pair["notes"][2]["text"]
    assert first["corner"]["slice"] == difference["corner"]["slice"] == "[2, 13, 14:20, 27:33]"
    assert np.ravel(difference["corner"]["rows"])[difference["corner"]["marked"]] == shown
    assert first["sheet"]["caption"].startswith("batch entry 2, channel 29 of 40")
