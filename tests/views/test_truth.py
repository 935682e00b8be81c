"""What the explorer sends to the browser is the run's own, and a result that was given keeps what it was made with."""

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.analysis.ends import ranked_ends
from workbench.views.explorer.service import Service
from workbench.views.model.meanings import TensorValue
from workbench.views.model.values import brief_value, preview
from workbench.views.workspace.workspace import Workspace

LENGTH = 2000
NUMBERS = np.arange(LENGTH, dtype="f")


def mark_at(marks, step):
    return [mark for mark in marks if mark["step"] <= step][-1]


def with_all_open(service, mode, key):
    return service.picture(mode, key, reveal=list(range(service.diagram(key)["root"])))


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_each_value_in_a_long_loop_is_that_of_the_present_iteration(lowered, executor):
    x = NUMBERS.copy()
    x[1000] = 3e38
    service = Service(Workspace.of(graphs.summing(lowered), feeds={"x": x}))
    service.choose(executor=executor)
    story = service.story("execution")
    (origin,) = next(jump["steps"] for jump in story["jumps"] if jump["kind"] == "NaN")
    assert "iteration 1000" in story["steps"][origin]["status"]
    assert sum("left out" in step["title"] for step in story["steps"]) == 2

    key = story["steps"][origin]["diagram"]
    names, picture = service.diagram(key)["names"], with_all_open(service, "execution", key)
    element = next(item for item, name in enumerate(names) if name.endswith("element"))
    edge = next(place for place, each in enumerate(picture["edges"]) if each["source"] == element)
    shown = 0
    for step in [*range(origin - 60, origin + 60), *range(1, len(story["steps"]) - 1, 97)]:
        if "iteration" not in story["steps"][step]["status"]:
            continue
        own = np.array(x[min(int(story["steps"][step]["status"].split()[2]), LENGTH - 1)])
        note = mark_at(picture["marks"]["edges"][edge], step)["note"]
        assert note in ("", brief_value(own)), step
        values = service.inspect("execution", key, element, step)["values"]
        assert [value for value in values if value["title"] == "Output 0"] in (
            [],
            [preview("Output 0", TensorValue(own))],
        )
        shown += bool(note)
    assert shown > 20

    rows = {row["cells"][0]["text"]: row["cells"][2]["value"] for row in story["tables"][0]["rows"]}
    assert rows[names[element]] == LENGTH


def test_a_fed_weight_shows_its_fed_value_and_no_stored_one():
    graph = wb.example()
    variance = wb.Session(graph).run("conv2/norm/variance")
    variance[5] = -1
    service = Service(Workspace.of(graph, feeds={**wb.example_feeds(), "conv2/norm/variance": variance}))
    story = service.story("execution")
    key, last = story["home"], len(story["steps"]) - 1
    names, trace = service.diagram(key)["names"], service.workspace.trace
    for event in trace.events:
        for value in service.inspect("execution", key, names.index(event.node), last)["values"]:
            title = value["title"]
            if not title.startswith(("Weight", "Input")):
                output = event.outputs[int(title[-1]) if title.startswith("Output") else 0]
                expected = preview(title, TensorValue(output.value))
                assert (value["statistics"], value["corner"]) == (expected["statistics"], expected["corner"]), (
                    event.node
                )
    fed = names.index("conv2/norm/variance")
    assert service.inspect("execution", key, fed, last)["values"] == [preview("Fed value", TensorValue(variance))]
    assert mark_at(with_all_open(service, "execution", key)["marks"]["items"][fed], last)["note"] == "fed"


def test_each_step_of_a_rewrite_has_the_weights_that_the_graph_then_has():
    rewrite = wb.optimize(wb.example())
    service = Service(Workspace.of(rewrite))
    key = service.story("folding")["home"]
    picture, names = with_all_open(service, "folding", key), service.diagram(key)["names"]
    for step in range(len(rewrite.steps) + 1):
        nodes = rewrite.graph_at(step).nodes
        for box in (box for box in picture["boxes"] if names[box["item"]] in nodes):
            rows = [row for row in box["rows"] if row["weight"] is not None]
            present = [row for row in rows if row["born"] <= step and (row["died"] is None or step < row["died"])]
            assert {names[row["weight"]] for row in present} <= set(nodes[names[box["item"]]].sources()), step


def soften(graph):
    return graph.with_nodes(node._replace(op="Elu") if node.op == "Relu" else node for node in graph.nodes.values())


@pytest.mark.parametrize(
    ("make", "passes"),
    [
        (wb.fold_constants, "fold"),
        (wb.optimize, "optimize"),
        (lambda graph: wb.optimize(graph, passes=["fold", soften]), "given"),
    ],
)
def test_a_given_rewrite_goes_by_its_own_passes(make, passes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rewrite = make(wb.example())
    service = Service(Workspace.of(rewrite))
    assert service.state("folding")["choices"]["pipeline"] == passes
    exec(service.code("made.pb"), {"soften": soften})
    assert list(wb.load("made.pb").nodes) == list(rewrite.graph.nodes)


def test_a_given_rewrite_keeps_its_outputs_shapes_and_values():
    fixed = {"input_shapes": {"x": (3,)}, "input_values": {"index": np.int32(1)}}
    service = Service(Workspace.of(wb.fold_constants(graphs.going_wrong(), ["inner/pick"], **fixed)))
    service.choose(passes="optimize")
    result = service.workspace.result
    assert (list(result.inputs), list(result.outputs)) == (["x"], ["inner/pick"])
    assert "input_values={'index': 1}" in service.code("a.pb")


def test_a_given_trace_keeps_its_feeds_and_fetches():
    graph, images = wb.example(), wb.example_feeds()["image"]
    service = Service(Workspace.of(wb.Session(graph).trace("dense/logits", {"image": images})))
    wanted = wb.Session(graph).run("dense/logits", {"image": images})
    service.choose(executor="dataflow")
    np.testing.assert_allclose(service.workspace.trace.outputs[0], wanted, 1e-4)
    service.fix("image", shape="3, 8, 8, 1")
    np.testing.assert_allclose(service.workspace.trace.outputs[0], wanted[:3], 1e-4)
    assert "cut to the fixed batch of 3" in service.feeds()["feeds"][0]["origin"]


def test_what_feeds_a_loss_is_a_likely_output():
    with wb.Builder() as b:
        x, labels = b.placeholder("x", shape=[None, 4]), b.placeholder("labels", shape=[None, 3])
        weight = wb.op.VariableV2(dtype="float32", shape=(4, 3), name="w")
        scores = wb.op.Reshape(x @ weight, [-1, 3], name="proj/Reshape")
        normalizer = wb.op.Log(wb.op.Sum(wb.op.Exp(scores), 1), name="normalizer")
        loss = wb.op.Mean(normalizer - wb.op.Sum(scores * labels, 1), 0, name="Mean")
        wb.op.ApplyGradientDescent(weight, 0.1, wb.op.Fill([4, 3], loss, name="gradients/Fill"))
    assert ranked_ends(b.graph()).likely == ("proj/Reshape",)
