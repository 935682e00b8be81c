"""The Costs mode: its figures are those of `wb.costs`, on the picture, in the table and in a still picture."""

import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace


def labels(thing, measure, key=None):
    """By the name of the box, in the first picture of a diagram."""
    service = Service(Workspace.of(thing))
    key = key or service.story("costs")["home"]
    names = service.diagram(key)["names"]
    return {
        names[item]: heat["label"] for item, heat in service.picture("costs", key)["marks"]["heat"][measure].items()
    }


def note_on(panel, name):
    return panel.box(name).locator(".wb-note").text_content()


def test_a_group_has_the_figures_of_its_scope():
    costs = wb.costs(graphs.layers([f"layer{n}" for n in range(8)]), {"x": (1000, 4)})
    assert labels(costs, "multiply_adds") == {f"layer{n}": "16,000" for n in range(8)}
    assert set(labels(costs, "parameters").values()) == {"16"}
    assert labels(costs, "memory")["layer3"] == "46.9 KiB"


def test_a_call_has_the_figures_of_its_body(tmp_path):
    costs = wb.costs(graphs.with_variables(tmp_path / "served"), {"x": ("n", 3)})
    assert labels(costs, "multiply_adds") == {"dense/MatMul": "12*n"}
    assert labels(costs, "multiply_adds", "graph") == {"call": "12*n"}
    assert labels(costs, "parameters", "graph") == {"call": "16"}


def test_of_two_branches_in_a_group_the_dearer_one_counts():
    b = wb.Builder()
    x, flag = b.placeholder("x", shape=[4, 4]), b.placeholder("flag", "bool", [])
    with b.scope("choice"):
        y = wb.cond(flag, lambda v: v @ v, lambda v: v @ v @ v, x, lowered=True)
        y = wb.op.Neg(y)
    costs = wb.costs(b.graph(y=y))
    service = Service(Workspace.of(costs))
    group = service.diagram("graph")["names"].index("choice")
    assert costs.multiply_adds == 128
    assert "Multiply-adds: 128\n" in service.inspect("costs", "graph", group, 0)["notes"][0]["text"]


def test_a_loop_body_counts_each_trip():
    b = wb.Builder()
    x = b.placeholder("x", shape=[2, 2])
    _, y = wb.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, wb.op.MatMul(v, v, name="square")), 0, x, name="loop")
    costs = wb.costs(b.graph(y=y))
    (row,) = Service(Workspace.of(costs)).story("costs")["tables"][0]["rows"]
    assert labels(costs, "multiply_adds") == {"loop": "24"}
    assert labels(costs, "multiply_adds", row["target"]["diagram"]) == {"square": "24"}


def test_what_is_not_counted_is_never_shown_as_nothing(show):
    panel = show("graphs.spectral()").tab("Costs")
    assert (note_on(panel, "front/product"), note_on(panel, "front/spectrum")) == ("64", "not counted")
    assert "64, and what is not counted" in panel.text(".wb-totals")
    assert "RFFT: there is no count" in panel.text(".wb-page")
    assert note_on(panel.click(panel.find('.wb-frame-title[data-name="front"]')), "front") == "64 + not counted"


def test_the_heat_and_the_table_follow_the_chosen_measure(show):
    panel = show("wb.example()").tab("Costs")
    assert "scaled at image.0 = 1" in panel.text(".wb-stepper")
    panel.click(panel.find("tbody tr").first)
    assert "selected" in panel.box("conv2/Conv2D").get_attribute("class")
    assert note_on(panel, "conv2/Conv2D") == "73728*image.0"
    assert panel.box("conv2/Conv2D").evaluate("box => box.style.getPropertyValue('--heat')") == "1"

    assert note_on(panel.tab("Parameters"), "conv2/Conv2D") == "4,608"
    assert panel.find("tbody tr").first.inner_text().split() == ["dense/MatMul", "5,120", "50.8%"]
    assert panel.press("Node").find("tbody td").first.inner_text() == "conv1/Conv2D"


def test_a_typed_shape_turns_formulas_into_numbers(lab):
    panel = lab.show("explorer = wb.explore(wb.costs(wb.example())); explorer").tab("Memory")
    assert "not known" in panel.text(".wb-totals")
    totals = panel.enter("Shape of image", "32, 8, 8, 1").text(".wb-totals")
    assert "2,818,048" in totals and "256.0 KiB" in totals
    assert panel.text('.wb-segments [aria-selected="true"]') == "Memory"


def test_requirements_stand_beside_the_shapes(lab):
    panel = lab.show("wb.explore(graphs.with_a_skip(), input_shapes={'x': ('n', 'h', 1, 1)})")
    for tab in ("Shapes", "Costs", "Edit"):
        assert "h must be a multiple of 8" in panel.tab(tab).text(".wb-requirements")
    assert "selected" in panel.click(panel.find(".wb-requirements button")).box("skip").get_attribute("class")
    assert panel.enter("Shape of x", "n, 16, 1, 1").text(".wb-requirements") == ""


def test_a_report_has_the_requirements(report):
    assert "must be a multiple of 8" in report("graphs.with_a_skip()").tab("Costs").text(".wb-requirements")


def test_costs_are_drawn():
    costs = wb.costs(wb.example(), {"image": ("batch", 8, 8, 1)})
    assert ">73728*batch<" in wb.draw(costs).svg and "batch = 1" in wb.draw(costs).svg
    assert ">5,120<" in wb.draw(costs, heat="parameters", expand="dense").svg
    with pytest.raises(wb.WorkbenchError, match="multiply_adds"):
        wb.draw(costs, heat="flops")
