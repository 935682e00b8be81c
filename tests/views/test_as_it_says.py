"""The explorer does what it says, and no more: in cuts, passes, made-up feeds, and sizes that do not fit."""

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.views import graphs
from tests.views.test_service import cut
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_cut_at_a_loop_gives_what_the_model_goes_on_with_and_not_the_counter():
    service = Service(Workspace.of(graphs.summing()))
    cut(service, "loop", "output")
    result = service.workspace.result
    assert wb.Session(result).run(list(result.outputs), {"x": [3.0, 4.0]}) == [25]


def test_a_cut_gives_every_result_that_is_in_use():
    b = wb.Builder()
    _, second, third = wb.op.Split(0, b.placeholder("x", shape=[3]), num_split=3, name="parts")
    service = Service(Workspace.of(b.graph(y=second * third)))
    cut(service, "parts", "output")
    assert list(service.workspace.result.outputs.values()) == ["parts:1", "parts:2"]


def test_a_cut_at_a_list_is_refused_and_names_its_reader():
    b = wb.Builder()
    listed = wb.op.TensorListFromTensor(b.placeholder("x", shape=[3, 2]), [2], name="list")
    service = Service(
        Workspace.of(b.graph(y=wb.op.TensorListStack(listed, [2], element_dtype="float32", name="stack")))
    )
    with pytest.raises(wb.WorkbenchError, match="Cut at 'stack' instead"):
        cut(service, "list", "output")


@pytest.mark.parametrize("side", ["output", "input"])
def test_a_cut_inside_a_loop_of_switches_is_refused(side):
    graph = graphs.summing(lowered=True)
    square = next(name for name, node in graph.nodes.items() if node.op == "Square")
    service = Service(Workspace.of(graph))
    with pytest.raises(wb.WorkbenchError, match="inside the loop"):
        cut(service, square, side)
    assert "inside a loop" in Service(Workspace.of(graph, outputs=square)).save("inner.pb")["text"]


def test_a_refused_cut_says_why_and_leaves_the_page(lab):
    panel = lab.show("wb.explore(graphs.summing(lowered=True))").enter("Search", "Square").press("as the output")
    assert "inside the loop" in panel.text(".wb-banner")
    assert panel.text('.wb-tabs [aria-selected="true"]') == "Node"


@pytest.mark.parametrize(
    ("graph", "name", "shape"),
    [(wb.example, "image", (2, 8, 8, 1)), (graphs.embedding, "tokens", (4, 128)), (graphs.scanning, "x", (2,))],
)
def test_no_passes_means_that_nothing_is_folded(graph, name, shape, tmp_path):
    wb.save(graph(), path := "model.pb" if graph is wb.example else "model.onnx")
    source = wb.load(path)
    service = Service(Workspace.of(source))
    service.fix(name, shape=str(shape))
    assert service.state("graph")["choices"]["passes"] == "none"
    assert service.save(f"saved_{path}")["good"]
    saved = wb.load(f"saved_{path}")
    assert sorted(node.op for node in saved.nodes.values()) == sorted(node.op for node in source.nodes.values())
    assert wb.infer_shapes(saved)[name].dims == shape
    exec(service.code(f"coded_{path}"), {})
    assert (tmp_path / f"coded_{path}").read_bytes() == (tmp_path / f"saved_{path}").read_bytes()


def test_no_passes_leaves_variables_variables_and_folding_says_that_it_froze_them():
    service = Service(Workspace.of(graphs.with_variables("served")))
    service.fix("x", shape="2, 3")
    assert set(service.workspace.result.context.variables) == {"kernel", "scale"}
    start = service.story("folding")["steps"][0]
    assert start["title"] == "The graph with its variables frozen" and "Froze" in start["text"]
    assert Service(Workspace.of(wb.example())).story("folding")["steps"][0]["title"] == "The graph as written"


def test_a_name_that_the_user_gave_a_size_outlasts_its_number():
    service = Service(Workspace.of(wb.example(), {"image": ("n", 8, 8, 1)}))
    for text in ("4", "7", ""):
        service.size("n", text)
        assert service.state("graph")["choices"]["sizes"] == [{"label": "n", "text": text}]
        assert str(service.workspace.diagrams.top.facts["image:0"].dims[0]) == (text or "n")


@pytest.mark.parametrize("name", ["image", "image:0"])
def test_a_comparison_calls_made_up_feeds_generated_and_keeps_their_shapes(name):
    unnamed = wb.example().with_nodes(wb.example().nodes.values(), signatures={}, signature=None)
    service = Service(Workspace.of(wb.compare(unnamed, wb.example("digits.onnx"), input_shapes={name: (5, 8, 8, 1)})))
    for _ in range(2):
        (feed,) = service.feeds()["feeds"]
        assert (feed["origin"], feed["is_given"], feed["value"]["type"]) == ("Generated.", False, "float32[5, 8, 8, 1]")
        assert "made-up" in service.story("compare")["steps"][0]["title"]
        service.feed("image", text="0.5")
        service.feed("image")


@pytest.mark.parametrize("feeds", [None, {"x": [0.5, 0.5, 0.5], "index": 0}])
def test_a_nan_says_if_the_feeds_were_made_up(feeds):
    service = Service(Workspace.of(graphs.going_wrong(), feeds=feeds))
    story = service.story("execution")
    origin = story["steps"][story["opening"]]
    marks = service.picture("execution", "graph")["marks"]["items"][origin["nodes"][0]]
    assert "The NaN or Inf begins here" in origin["text"]
    said = ["made up" in origin["text"], "made-up" in marks[-1]["note"], "made-up" in story["steps"][-1]["text"]]
    assert said == [feeds is None] * 3


def test_a_size_that_breaks_a_rule_shows_the_rule_and_the_nearest_that_fits(lab):
    panel = (
        lab.show("wb.explore(graphs.embedding(), mode='costs')").enter("Size batch", "1").enter("Size length", "600")
    )
    assert "length is at most 512" in panel.text(".wb-requirements")
    assert "?" not in panel.text(".wb-totals")
    panel.press("Use length = 512")
    assert panel.root.get_by_label("Shape of mask").input_value() == "1, 512"
    assert "512" in panel.text(".wb-totals") and panel.find(".wb-problem:visible").count() == 0


def test_a_photo_that_breaks_a_rule_is_resized_on_request(lab, tmp_path):
    Image.new("L", (1, 27), 9).save(tmp_path / "tall.png")
    feeds = f"wb.picture({str(tmp_path / 'tall.png')!r}, pixels='0..1')"
    panel = lab.show(f"wb.explore(graphs.with_a_skip(), feeds={feeds}, mode='execution')")
    assert panel.text(".wb-caption p").startswith("The model cannot run with x.1 = 27.\nx.1 must be a multiple of 8")
    assert "resized to 1 x 24" in panel.tab("Feeds").press("Use x.1 = 24").text(".wb-feed")
    assert panel.text(".wb-caption b") == "Done"


def test_a_failing_node_has_the_memory_that_is_alive():
    trace = Workspace.of(graphs.going_wrong(), feeds={"x": np.float32([2, 3, 4]), "index": 9}).trace
    assert trace.events[-1].failed and trace.events[-1].memory >= 12


def test_the_panes_of_two_files_of_one_name_are_told_apart(tmp_path):
    def titles(first, second):
        opening = Service(Workspace.of(wb.compare(first, second))).state("compare")["opening"]
        return opening["diagram"]["title"], opening["second"]["diagram"]["title"]

    for folder in ("float/onnx", "small/onnx"):
        (tmp_path / folder).mkdir(parents=True)
        wb.save(wb.example("digits.onnx"), f"{folder}/model.onnx")
    first = wb.load("float/onnx/model.onnx")
    assert titles(first, wb.load("small/onnx/model.onnx")) == ("float/onnx/model.onnx", "small/onnx/model.onnx")
    assert titles(first, wb.optimize(first).graph) == ("model.onnx", "model.onnx, changed")
