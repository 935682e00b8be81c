"""A sensitivity as a plot, in the explorer and in a report."""

import xml.etree.ElementTree as ET

import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.workspace.workspace import Workspace


@pytest.fixture(scope="module")
def ranked():
    return graphs.clipping()


def test_the_plot_lists_the_layers_with_their_names_as_text(ranked):
    plot = ET.fromstring(ranked._repr_mimebundle_()["image/svg+xml"])
    texts = [each.text for each in plot.iter() if each.tag.endswith("text")]
    assert [text for text in texts if text in ("<b>&", "fine")] == ["<b>&", "fine"]
    assert f"{ranked.layers[0].sqnr:.1f} dB" in texts and "clipping" in texts


def test_a_model_that_loses_nothing_can_be_shown(ranked):
    whole = wb.sensitivity(ranked.graphs[0], ranked.graphs[0], ranked.feeds)
    assert "no layer loses anything" in whole._repr_mimebundle_()["image/svg+xml"]
    assert Workspace.of(whole).story("sensitivity").last == 0


def test_the_story_has_a_step_and_a_chart_for_each_layer(ranked):
    workspace = Workspace.of(ranked)
    story = workspace.story(workspace.mode)
    assert [step.title for step in story.steps[1:]] == ["<b>&", "fine"] and story.opening == 1
    chart = story.steps[1].chart
    assert sum(chart["counts"]) == 256 and chart["needed"] == [-2, 2] and chart["held"] == pytest.approx([-1.28, 1.27])


def test_the_explorer_colours_the_layers_and_shows_their_ranges(show):
    panel = show("graphs.clipping()")
    assert "of its result is clipped" in panel.text(".wb-layer") and "<b>&" in panel.text(".wb-layer")
    assert panel.find(".wb-range .wb-held").count() == 1 and panel.find(".wb-range .wb-clipped").count() > 10
    assert f"{graphs.clipping().layers[1].sqnr:.1f} dB" in panel.box("fine").text_content()
    panel.click(panel.find(".wb-table tbody tr").nth(1))
    assert "too coarse" in panel.text(".wb-layer") and panel.find(".wb-range .wb-clipped").count() == 0
    panel.click(panel.box("fine").locator(".wb-title"))
    assert "With only this layer quantized" in panel.text(".wb-page") and panel.find(".wb-range").count() == 1
