import json
import os

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer.service import Service
from workbench.views.model.meanings import TensorValue
from workbench.views.model.values import preview
from workbench.views.workspace.workspace import MODES, Workspace


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wb.save(wb.example(), "model.pb")
    return Service(Workspace.of(wb.load("model.pb")))


def cut(service, name, side):
    """Cuts at a node of any body."""
    (diagram,) = [each for each in service.bodies("graph") if name in each["names"][: each["root"]]]
    service.cut(diagram["key"], diagram["names"].index(name), side)


def test_the_python_that_is_offered_makes_the_graph_that_is_saved(service, tmp_path):
    cut(service, "dense/logits", "output")
    cut(service, "conv1/Relu", "input")
    service.fix("conv1/Relu", shape="[2, 8, 8, 16]")
    service.choose(passes="optimize")
    assert service.check()["good"]
    service.save("saved.pb")
    exec(service.code("edited.pb"), {})
    assert (tmp_path / "edited.pb").read_bytes() == (tmp_path / "saved.pb").read_bytes()
    saved = wb.load("saved.pb")
    assert (list(saved.inputs), list(saved.outputs)) == (["conv1/Relu"], ["dense/logits"])
    assert wb.infer_shapes(saved)["dense/logits"].dims == (2, 10)


def test_a_fixed_value_folds_and_undo_takes_it_back():
    service = Service(Workspace.of(graphs.going_wrong()))
    service.fix("index", value="1")
    assert list(service.workspace.result.inputs) == ["x"]
    assert service.check()["good"]
    service.undo()
    assert list(service.workspace.result.inputs) == ["x", "index"]


def test_the_check_can_fail():
    def sabotage(graph):
        return graph.with_nodes(node._replace(op="Sin") if node.op == "Tanh" else node for node in graph.nodes.values())

    outcome = Service(Workspace.of(wb.optimize(graphs.layers(["a"]), passes=[sabotage]))).check()
    assert not outcome["good"]
    assert "a/act" in outcome["text"]


@pytest.mark.parametrize("edit", [{"shape": "1, 2 + 2"}, {"value": "__import__('os')"}, {"value": "'text'"}])
def test_a_bad_edit_changes_nothing(service, edit):
    with pytest.raises(wb.WorkbenchError):
        service.fix("image", **edit)
    assert len(service.history) == 1


def test_saving_asks_before_it_replaces_a_file(service, tmp_path):
    before = (tmp_path / "model.pb").read_bytes()
    cut(service, "conv1/Relu", "output")
    assert service.save("model.pb")["way_on"] == "Replace model.pb"
    assert (tmp_path / "model.pb").read_bytes() == before
    assert service.save("model.pb", insists=True)["good"]
    assert list(wb.load("model.pb").outputs) == ["conv1/Relu"]


def test_saving_twice_is_no_conflict_unless_the_file_or_the_graph_has_changed(service, tmp_path):
    assert service.save("twice.pb") == service.save("twice.pb") == service.save("./twice.pb")
    assert service.save("twice.pb")["good"]
    os.utime(tmp_path / "twice.pb", (0, 0))
    assert "way_on" in service.save("twice.pb")
    assert service.save("twice.pb", insists=True)["good"]
    service.fix("image", shape="2, 8, 8, 1")
    assert "way_on" in service.save("twice.pb")


def test_feeds_come_from_an_npz_file_that_may_hold_no_pickles(service):
    np.savez("feeds.npz", image=np.zeros((5, 8, 8, 1), np.float32))
    service.feed("", path="feeds.npz")
    assert "float32[5, 10]" in service.story("execution")["steps"][-2]["text"]
    np.savez("pickled.npz", image=np.array([{}], object))
    with pytest.raises(wb.WorkbenchError, match="plain arrays"):
        service.feed("", path="pickled.npz")


def test_weights_are_never_sent_whole():
    service = Service(Workspace.of(graphs.layers(["a"], width=1000)))
    for mode in MODES:
        opening = service.state(mode)["opening"]
        diagram, last = opening["diagram"], len(opening["story"]["steps"]) - 1
        answers = [
            opening,
            *(service.inspect(mode, diagram["key"], item, last) for item in range(len(diagram["names"]))),
        ]
        assert len(json.dumps(answers, allow_nan=False)) < 40_000  # the weights take 4 MB


def test_the_inspector_gives_reasons_with_their_chains(service):
    names = service.diagram("graph")["names"]
    shape, constant = service.inspect("graph", "graph", names.index("flatten/stack"), 0)["reasons"]
    assert (shape["question"], constant["question"]) == ("Why this shape?", "Why is this not constant?")
    assert [names[number] for number in constant["chain"]][:: len(constant["chain"]) - 1] == ["image", "flatten/stack"]


@pytest.mark.parametrize(
    "value",
    [
        np.array(b"\xff text", object),
        np.zeros((0, 3)),
        np.array([np.nan, np.inf, 1, 2, 3, 4, 5, 6]),
        np.array([-1.7e308, 1.7e308] * 8),
        np.arange(64).reshape(8, 8) * 1j,
        np.eye(9, dtype=bool),
        np.random.default_rng(0).random((2, 90, 70, 40)),
        np.broadcast_to(np.arange(10, dtype=np.float32), (10**10, 10)),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}",
)
def test_any_value_has_a_small_preview(value):
    assert 20 < len(json.dumps(preview("Value", TensorValue(value)), allow_nan=False)) < 20_000


def test_a_preview_has_true_numbers_and_a_picture_of_an_image():
    shown = preview("Value", TensorValue(np.arange(2 * 12 * 10 * 3, dtype=np.float32).reshape(2, 12, 10, 3)))
    assert {"label": "max", "text": "719"} in shown["statistics"]
    assert sum(shown["histogram"]["counts"]) == 720
    assert (shown["corner"]["slice"], shown["corner"]["rows"][1]) == ("[0, 0, :6, :3]", ["3", "4", "5"])
    assert [shown["sheet"]["tiles"][0][key] for key in ("height", "width", "channels")] == [12, 10, 3]


def test_the_widget_checks_its_traits_and_pictures_them_without_a_browser():
    explorer = wb.explore(wb.example(), mode="shapes")
    explorer.mode, explorer.step, explorer.selection = "folding", 2, "conv2/norm/Rsqrt:0"
    assert "Step 2 of" in explorer.picture().svg
    assert "Rsqrt" in explorer.picture().svg
    assert (repr(explorer), explorer.selection) == ("<Explorer of digits.pb>", "conv2/norm/Rsqrt")
    for trait, value in {"mode": "other", "step": 10_000, "selection": "conv9"}.items():
        with pytest.raises(wb.WorkbenchError):
            setattr(explorer, trait, value)


def test_an_instantiation_opens_on_the_stage_of_its_step():
    runtime = wb.FunctionRuntime(wb.function(lambda x: -x, name="f")(wb.Builder().placeholder("x")).builder.graph())
    service = Service(Workspace.of(runtime.instantiation(runtime.instantiate("f"))))
    assert service.state("functions")["opening"]["diagram"]["title"] == "f, defined"
