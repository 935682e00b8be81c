"""The Compare mode: two graphs side by side, each pair at its nodes and with its own values."""

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace

PARTING = "wb.explore(graphs.parting())"


def box(panel, side, name):
    return panel.find(".wb-pane").nth(side).locator(f'.wb-box[data-name="{name}"]')


def at_work(panel):
    return [each.get_attribute("data-name") for each in panel.find(".wb-viewport .wb-box.current").all()]


def test_it_opens_at_the_first_difference(lab):
    panel = lab.show(PARTING)
    assert at_work(panel) == ["conv2/Relu", "/conv2/Relu"]
    assert "Elu in the first, Relu in the second" in panel.text(".wb-pair .wb-problem")
    assert panel.find(".wb-beside h3").all_text_contents()[:2] == ["First", "Second"]
    assert panel.find(".wb-beside .wb-thumbnail").count() == 3
    assert "tone-error" in box(panel, 1, "/conv2/Relu").get_attribute("class")
    assert "tone-added" in box(panel, 0, "conv2/Conv2D").get_attribute("class")


def test_a_node_of_either_graph_shows_its_counterpart(lab):
    panel = lab.show(f"explorer = {PARTING}; explorer")
    box(panel, 1, "/conv1/Conv").dispatch_event("click")
    assert at_work(panel.settle()) == ["conv1/Conv2D", "/conv1/Conv"]
    assert panel.text(".wb-pair").startswith(("They agree", "They are equal"))  # which, depends on the CPU
    assert at_work(panel.enter("Search", "dense/logits")) == ["dense/logits", "/dense/Add"]
    assert "They differ" in panel.text(".wb-pair")
    assert "NOT PAIRED" in panel.enter("Search", "/conv1/Pad").text(".wb-page")
    assert at_work(panel.press("First difference")) == ["conv2/Relu", "/conv2/Relu"]


def test_a_saved_model_is_compared_with_onnx_inside_its_call(lab):
    lab.python("saved, feeds = graphs.with_variables('served'), {'x': [[3, 1, 1.0], [1, 0, 2.0]]}")
    panel = lab.show("wb.explore(wb.compare(saved, graphs.converted('Elu'), feeds))")
    assert at_work(panel) == ["dense/Relu", "activation"]
    assert "Relu in the first, Elu in the second" in panel.text(".wb-pair")

    panel = lab.show("wb.explore(wb.compare(saved, graphs.converted(), feeds))")
    assert "agree on 1 output" in panel.text(".wb-pair .wb-good")
    assert panel.find(".wb-viewport .tone-error").count() == 0
    assert at_work(panel.click(box(panel, 1, "product"))) == ["dense/MatMul", "product"]


def test_other_feeds_are_compared_anew(lab):
    lab.python("g = graphs.with_a_skip(); other = wb.replace(g, 'skip', lambda a, b, axis: wb.op.ConcatV2([b, a], 3))")
    panel = lab.show("wb.explore(wb.compare(g, other, {'x': [[[[n]] for n in range(8)]]}))")
    assert "first part" in panel.text(".wb-pair")
    assert "agree" in panel.tab("Feeds").enter("Feed for x", str([[[[1]]] * 8])).tab("Pair").text(".wb-good")


def test_the_values_of_each_pair_are_its_own():
    comparison = graphs.parting()
    service = Service(Workspace.of(comparison))
    steps = service.story("compare")["steps"]
    assert len(steps) > 10
    for step in range(1, len(steps)):
        a, b = comparison.values(steps[step]["title"].split(" and ")[0])
        for preview, value in zip(service.pair(step)["values"], (a, b, b - a), strict=True):
            assert {"label": "max", "text": f"{value.max():.4g}"} in preview["statistics"]


def test_a_result_that_nothing_takes_does_not_colour_its_node():
    def halving(other_half):
        b = wb.Builder()
        x = b.placeholder("x", shape=[4])
        used, _ = wb.op.Split(0, wb.op.ConcatV2([x, other_half(x)], 0), num_split=2, name="halves")
        return b.graph(y=-used)

    comparison = wb.compare(halving(wb.op.Exp), halving(wb.op.Sin))
    assert comparison and "halves:1" not in comparison.errors
    service = Service(Workspace.of(comparison))
    node = service.diagram("graph")["names"].index("halves")
    assert service.picture("compare", "graph")["marks"]["heat"]["error"][node]["label"] == "equal"


def test_unlike_integers_are_shown_by_where_they_differ():
    def guessing(op):
        b = wb.Builder()
        return b.graph(y=op(b.placeholder("x", shape=[2, 2]), 1, name="guess"))

    explorer = wb.explore(
        wb.compare(guessing(wb.op.ArgMax), guessing(wb.op.ArgMin), {"x": np.float32([[1, 2], [3, 3]])})
    )
    unequal = explorer._service.pair(explorer.step)["values"][2]
    assert (unequal["title"], unequal["corner"]["rows"]) == ("Unequal", [["True", "False"]])


def test_the_still_picture_has_both_graphs():
    comparison = graphs.parting()
    for drawing in (wb.explore(comparison).picture(), wb.draw(comparison, expand="conv1")):
        for text in (drawing.svg, drawing.to_graphviz().source):
            assert "First: digits.pb" in text and "Second: digits.onnx" in text
            assert text.count("first difference") == 2


@pytest.mark.parametrize(
    ("thing", "options", "way_out"),
    [
        (wb.example, {"mode": "compare"}, "wb.compare"),
        (graphs.parting, {"mode": "shapes"}, ".graphs"),
        (graphs.parting, {"outputs": "conv1/Relu"}, "wb.compare"),
    ],
)
def test_what_does_not_go_together_is_refused(thing, options, way_out):
    with pytest.raises(wb.WorkbenchError, match=way_out):
        wb.explore(thing(), **options)


def test_a_check_of_empty_outputs_is_not_green():
    b = wb.Builder()
    service = Service(Workspace.of(b.graph(y=wb.op.Where(b.placeholder("x", shape=[3]) > 500.0))))
    service.choose("optimize")
    assert "'y' is empty" in service.check()["text"] and not service.check()["good"]
    service.feed("x", "600")
    assert service.check()["good"]
