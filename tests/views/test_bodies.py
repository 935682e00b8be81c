"""What works at the top of a graph works inside its branches and loops."""

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer.service import Service
from workbench.views.stories.base import mark_at
from workbench.views.workspace.workspace import Workspace


def states(panel, name):
    return panel.box(name).get_attribute("class").split()


def test_an_open_branch_makes_a_fault_conditional_and_a_pinned_value_decides_it(lab):
    panel = lab.show("wb.explore(graphs.two_rates(), mode='shapes')").enter("Shape of x", "1, 6")
    assert "is-warning" in states(panel, "choice") and "contradiction" not in panel.text(".wb-caption")
    assert "is-warning" in states(panel.enter("Search", "narrow"), "narrow")
    assert "Only if this branch is taken" in panel.text(".wb-page .wb-problem")

    panel.tab("Steps").enter("Value of rate", "16000")
    for mode in ("Shapes", "Graph", "Costs"):
        assert "is-plain" in states(panel.tab(mode), "choice")
        assert "never taken" in panel.box("choice").text_content()
    assert panel.find("tbody td:first-child").all_inner_texts() == ["choice/then/wide"]
    assert "choice_else" not in panel.tab("Functions").text(".wb-page")
    assert "narrow" not in panel.tab("Execution").text(".wb-page")
    assert "If" not in panel.tab("Folding").tab("Result").find(".wb-viewport .wb-title").all_text_contents()
    assert "1 contradiction" in panel.tab("Shapes").enter("Value of rate", "8000").press("Last step").text(
        ".wb-caption"
    )


def test_an_unknown_size_gets_no_share_of_the_costs():
    b = wb.Builder()
    x = b.placeholder("x", shape=[4, 4])
    picked = wb.op.Cast(wb.op.Where(x > 0.0), DstT="float32")
    unknown = wb.op.MatMul(picked, np.ones((2, 100), "f"), name="unknown")
    service = Service(Workspace.of(b.graph(a=wb.op.MatMul(x, x, name="known"), b=unknown)))
    story = service.story("costs")
    rows = [[cell["text"] for cell in row["cells"]] for row in story["tables"][0]["rows"]]
    assert rows == [["known", "64", "100.0%"], ["unknown", "200*?1", "?"]]
    names = service.diagram("graph")["names"]
    heat = service.picture("costs", "graph")["marks"]["heat"]["multiply_adds"]
    assert {names[item]: each["share"] for item, each in heat.items()} == {"known": 1, "unknown": 0}
    assert "256" not in story["steps"][0]["text"]


def test_each_body_shows_its_true_nodes_at_every_step_of_a_rewrite():
    rewrite = wb.optimize(graphs.folding_inside())
    story = Workspace.of(rewrite).story("folding")
    bodies = {step.function: story.diagrams[story.steps[n].diagram] for n, step in enumerate(rewrite.steps, 1)}
    assert sorted(len(body.trail()) for function, body in bodies.items() if function) == [1, 2]
    for function, body in bodies.items():
        for step in range(len(rewrite.steps) + 1) if function else ():
            true = wb.FunctionRuntime(rewrite.graph_at(step))
            defined = true.instantiation(true.instantiate(function)).stages["defined"]
            marks = {body.outline.name(n): mark_at(story.marks(body, n), step) for n in range(body.outline.root)}
            drawn = [
                mark.title or body.nodes[name].op
                for name, mark in marks.items()
                if mark.state not in ("absent", "removed")
            ]
            assert sorted(drawn) == sorted(node.op for node in defined.nodes.values()), (function, step)


def test_folding_steps_into_a_body_and_search_finds_what_is_there(show):
    panel = show("graphs.folding_inside()").tab("Folding")
    panel.click(panel.find("tr[data-step]").filter(has_text="cube").first)
    assert panel.find(".wb-crumbs button").count() == 3 and "current" in states(panel, "cube")
    assert panel.box("cube").locator(".wb-title").text_content() == "Const"
    assert panel.press("First step").box("cube").locator(".wb-title").text_content() == "Pow"
    assert panel.enter("Search", "root").box("root").locator(".wb-title").text_content() == "Sqrt"
    assert panel.tab("Result").enter("Search", "scaled").text(".wb-subject h2") == "scaled"
    assert "rewritten" in panel.text(".wb-crumbs")


def test_search_finds_a_node_by_the_path_that_costs_and_traces_print(show):
    trace = wb.Session(graphs.folding_inside()).trace("y", {"x": [1.0, 2.0]})
    paths = {event.node: event.path for event in trace.events}
    assert paths["cube"] == "loop/body/choice/then/cube" and paths["cube"] in wb.costs(graphs.folding_inside()).by_node
    panel = show("graphs.folding_inside()")
    for mode in ("Graph", "Costs", "Execution", "Folding"):
        for name, query in (("cube", paths["cube"]), ("scaled", f"{paths['scaled']}:0"), ("Neg", "choice/else/Ne")):
            assert panel.tab(mode).enter("Search", query).text(".wb-subject h2") == name, (mode, query)


def test_search_finds_an_onnx_node_and_value_by_path(show):
    panel = show("graphs.scanning()")
    for query in ("loop/double", "loop/doubled"):
        assert panel.enter("Search", "turns").enter("Search", query).text(".wb-subject h2") == "double"


@pytest.mark.parametrize("lowered", [False, True])
def test_a_node_that_runs_only_in_the_middle_of_a_long_loop_has_its_row(lowered):
    service = Service(Workspace.of(graphs.with_a_rare_product(lowered), feeds={"x": np.eye(2, dtype="f")}))
    story = service.story("execution")
    assert all(event.dead for event in service.workspace.trace.events if event.op == "MatMul")
    (row,) = [row for row in story["tables"][0]["rows"] if row["cells"][1]["text"] == "MatMul"]
    assert row["cells"][2]["value"] == 1 and row["cells"][3]["value"] > 0
    assert "iteration 150" in story["steps"][row["target"]]["status"]


def test_a_loop_shows_its_result_only_once_it_has_ended():
    service = Service(Workspace.of(graphs.scanning(), feeds={"turns": 5, "x": [1.0, 2.0]}))
    steps = service.story("execution")["steps"]
    loop = service.diagram("graph")["names"].index("loop")
    during = next(number for number, step in enumerate(steps) if "iteration 2" in step["status"])
    assert service.inspect("execution", "graph", loop, during)["values"] == []
    assert [step["text"] for step in steps if step["title"] == "loop"] == ["Loop begins."]
    last, rows = service.inspect("execution", "graph", loop, len(steps) - 1)["values"]
    assert (last["corner"]["rows"], rows["type"]) == ([["32", "64"]], "float32[5, 2]")


def test_the_overview_counts_the_nodes_in_bodies(show):
    graph = graphs.looping()
    total = len(graph.nodes) + sum(len(function.nodes) for function in graph.functions.values())
    assert show("graphs.looping()").text(".wb-large").split()[:2] == [str(total), "nodes"]
