import re

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.model.picture import View, build_picture
from workbench.views.stories.base import mark_at
from workbench.views.workspace import running
from workbench.views.workspace.workspace import Workspace


def story_of(thing, mode, **options):
    story = Workspace.of(thing, **options).story(mode)
    assert not story.problem
    return story


def state(story, name, step):
    diagram = story.home
    return mark_at(story.marks(diagram, diagram.outline.find(name)), step).state


def steps_of(story, name):
    return [step for step, told in enumerate(story.steps) if told.title == name]


def test_the_refiner_shows_the_subgraph_that_it_has_evaluated():
    story = story_of(wb.example(), "shapes")
    (step,) = steps_of(story, "flatten/Reshape")
    assert step - 1 in story.jumps["evaluation"]
    outlined = {story.home.outline.name(number) for number in story.steps[step - 1].lit}
    assert {"flatten/Shape", "flatten/Prod", "flatten/stack"} <= outlined
    assert "conv2/Relu" not in outlined
    assert [state(story, "flatten/Reshape", at) for at in (step - 1, step)] == ["waiting", "plain"]


def test_unknown_sizes_are_listed_by_cause_and_contradictions_are_the_first_stop():
    b = wb.Builder()
    found = wb.op.Where(b.placeholder("x", "bool", [4]), name="where")
    story = story_of(b.graph(y=-found), "shapes")
    ((step, (cause, _, (_, count))),) = story.tables[2].rows
    assert (cause, count, story.jumps["unknown"]) == ("where", 3, [step])  # where, its negation, and y
    wrong = story_of(graphs.layers(["a"]), "shapes", input_shapes={"x": (1, 7)})
    assert state(wrong, wrong.steps[wrong.opening].title, wrong.opening) == "error"


@pytest.mark.parametrize("graph", [wb.example(), graphs.looping(), graphs.looping(True)], ids=repr)
def test_the_folding_diagram_shows_the_true_graph_at_every_step(graph):
    rewrite = wb.optimize(
        graph, input_shapes={name: (1, *wb.infer_shapes(graph)[name].dims[1:]) for name in graph.inputs}
    )
    story = story_of(rewrite, "folding")
    diagram, outline = story.home, story.home.outline
    edges = build_picture(diagram, View(frozenset(group.item for group in outline.groups))).edges
    for step in range(len(rewrite.steps) + 1):
        true = rewrite.graph_at(step)

        def exists(marks, step=step):
            return mark_at(marks, step).state not in ("absent", "removed")

        assert {outline.name(n) for n in range(outline.root) if exists(story.marks(diagram, n))} == set(true.nodes)
        drawn = {
            (outline.name(e.source), outline.name(e.target))
            for e in edges
            if e.kind != "control" and exists(story.edge_marks(diagram, e))
        }
        pairs = {(t.rpartition(":")[0], node.name) for node in true.nodes.values() for t in node.inputs}
        assert drawn == {pair for pair in pairs if not outline.is_weight[outline.index[pair[0]]]}
        if story.steps[step].diagram == diagram.key:
            assert re.search(rf"\b{len(true.nodes)} (\(.*\) )?nodes", story.steps[step].status)


def test_a_node_waits_is_ready_runs_and_is_done():
    b = wb.Builder()
    x = b.placeholder("x", shape=[])
    story = story_of(b.graph(y=wb.op.Sin(x, name="first") + wb.op.Cos(x, name="second")), "execution")
    (step,) = steps_of(story, "second")
    assert [state(story, "second", at) for at in range(step - 2, step + 2)] == ["waiting", "ready", "running", "plain"]


def test_a_branch_that_is_not_taken_is_dead():
    story = story_of(graphs.looping(True), "execution")
    names = {node.op: node.name for node in story.home.graph.nodes.values()}
    assert (state(story, names["Neg"], story.last), state(story, names["Sqrt"], story.last)) == ("dead", "plain")


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_events_in_a_loop_go_to_the_diagram_of_their_own_function(executor):
    trace = wb.Session(graphs.looping(), executor=executor).trace("y", {"x": [[1.0, 2.0]]})
    story = story_of(trace, "execution")
    places = {op: [m for m in story.steps if m.text.startswith(op)] for op in ("Less", "Mul")}
    assert [story.diagrams[told.diagram].title for told in places["Less"]] == ["loop_cond"] * 4
    assert [story.diagrams[told.diagram].title for told in places["Mul"]] == ["loop_body"] * 3
    assert "iteration 2" in places["Mul"][-1].status


def test_a_run_opens_at_its_failure_and_knows_its_first_nan():
    story = story_of(graphs.going_wrong(), "execution", feeds={"x": np.zeros(3, np.float32), "index": 9})
    assert story.steps[story.opening].title == "inner/pick"
    assert [story.steps[step].title for step in story.jumps["NaN"]] == ["inner/log"]
    assert state(story, "inner", story.last) == "error"


def test_a_loop_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(running, "_MOST_EVENTS", 200)
    b = wb.Builder()
    (y,) = wb.while_loop(lambda v: v >= 0.0, lambda v: v * 1.0, b.placeholder("x", shape=[]))
    story = story_of(b.graph(y=y), "execution")
    assert "was stopped" in story.steps[story.opening].text


def test_a_graph_that_cannot_run_gives_the_reason():
    graph = graphs.hostile(["y"])
    unknown = graph.with_nodes([graph.nodes["x"], wb.Node("y", "Mystery", ("x:0",))])
    assert "Mystery" in Workspace.of(unknown).story("execution").problem


def test_each_instantiation_has_its_stages_and_a_second_call_hits_the_cache():
    twice = wb.function(lambda v: v * (wb.op.Sqrt(4.0) + 0.0), name="twice")
    b = wb.Builder()
    story = story_of(b.graph(y=twice(twice(b.placeholder("x", shape=[2])))), "functions")
    assert [m.title for m in story.steps] == [f"twice, {s}" for s in ("defined", "pruned", "optimized", "placed")]
    assert story.tables[0].rows == [(0, ["twice", ("2", 2), ("1", 1)])]
    pruned = story.diagrams[story.steps[1].diagram]
    assert story.marks(pruned, pruned.outline.index["Sqrt"])[0].state == "leaving"
