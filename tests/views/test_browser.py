"""The explorer in a real JupyterLab, and as a report. Tests that take `show` run on both."""

import contextlib
import re

import workbench as wb
from tests.views import graphs

DIGITS = "wb.example()"
GOING_WRONG = "graphs.going_wrong()", "{'x': [0.0, 2.0, 3.0], 'index': 9}"


def flags(locator):
    return locator.get_attribute("class").split()


def place(panel):
    return panel.find(".wb-viewport > svg > g").get_attribute("transform")


def test_open_a_scope_search_and_inspect(show):
    panel = show(DIGITS)
    assert "wb.Session(g).run('probabilities', feeds)" in panel.text(".wb-page")
    panel.click(panel.box("conv1").locator("[data-toggle]"))
    panel.click(panel.box("conv1/Conv2D").locator(".wb-title"))
    assert "padding" in panel.text(".wb-pairs")
    assert panel.find(".wb-histogram").count() == panel.find(".wb-thumbnail").count() == 1
    panel.press("Why this shape?")
    assert "leaves that size open" in panel.text(".wb-reason p")
    assert "lit" in flags(panel.box("image"))
    panel.click(panel.find('.wb-link[title="conv1/norm/fused"]'))
    assert "selected" in flags(panel.box("conv1/norm/fused"))
    panel.key("f").click(panel.find('.wb-frame-title[data-name="conv1"]'))
    assert panel.box("conv1/Conv2D").count() == 0

    panel.enter("Search", "/^rsq.t$/")
    assert panel.text(".wb-subject h2") == "conv2/norm/Rsqrt"
    found, canvas = panel.box("conv2/norm/Rsqrt").bounding_box(), panel.find(".wb-viewport").bounding_box()
    assert canvas["y"] < found["y"] < canvas["y"] + canvas["height"] - found["height"]
    panel.press("ancestors")
    assert panel.find('.wb-viewport .wb-box[data-name="image"]:not(.is-faded)').count() == 0
    panel.click(panel.find(".wb-chip"))
    assert "is-plain" in flags(panel.box("image"))


def test_pan_zoom_and_fit(show):
    panel = show(DIGITS)
    fitted, corner = place(panel.key("f")), panel.find(".wb-viewport").bounding_box()
    places = {fitted, place(panel.key("+")), place(panel.key("ArrowDown"))}
    panel.page.mouse.move(corner["x"] + 20, corner["y"] + 100)
    panel.page.mouse.down()
    panel.page.mouse.move(corner["x"] + 60, corner["y"] + 150)
    panel.page.mouse.up()
    assert len({*places, place(panel)}) == 4
    assert place(panel.press("Fit")) == fitted


def test_the_shapes_stepper(show):
    panel = show(DIGITS).tab("Shapes").press("First step")
    assert "is-waiting" in flags(panel.box("image"))
    assert "current" in flags(panel.press("Next unknown").box("image"))
    assert "current" in flags(panel.press("Forward").box("conv1"))
    panel.click(panel.root.get_by_label("Follow"))
    assert "current" in flags(panel.box("conv1/Conv2D"))
    panel.click(
        panel.find(
            "tr[data-step]",
        ).filter(has_text="flatten/stack")
    )
    assert "constant evaluator" in panel.text(".wb-caption")
    assert "lit" in flags(panel.box("flatten/Shape"))
    panel.choose("Speed", "30").press("Play")
    panel.find(
        ".wb-caption b",
    ).filter(has_text="Done").wait_for()


def test_the_folding_stepper(show):
    panel = show(DIGITS).tab("Folding").press("Nodes")
    panel.click(panel.find("tr[data-step]").filter(has_text="conv2/norm/mul").first)
    assert re.search(r"\d+ → \d+ nodes", panel.text(".wb-status"))
    assert "is-removed" in flags(panel.box("conv2/norm/Rsqrt"))
    assert panel.box("conv2/norm/mul").locator(".wb-title").text_content() == "Const"
    assert {"is-plain", "lit"} <= set(flags(panel.tab("Before").box("conv2/norm/Rsqrt")))
    assert not panel.tab("After").box("conv2/norm/Rsqrt").is_visible()
    step = panel.text(".wb-counter")
    assert panel.press("Next fold").text(".wb-counter") != step
    assert "rewritten" in panel.tab("Result").text(".wb-crumbs")


def test_the_execution_stepper(show):
    panel = show(*GOING_WRONG).tab("Execution")
    assert "is-error" in flags(panel.box("inner/pick"))
    assert panel.press("First NaN").text(".wb-caption b") == "inner/log"
    assert "[nan, 0., 0.69315]" in panel.find(".wb-value").all_text_contents()
    panel.press("First step").click(panel.box("inner/log").locator(".wb-title"))
    assert "is-waiting" in flags(panel.box("inner/log"))
    assert panel.press("Run to this node").text(".wb-caption b") == "inner/log"
    panel.root.get_by_text("not finite", exact=True).first.wait_for()
    panel.click(panel.root.get_by_label("Heat"))
    assert panel.box("x").locator(".wb-note").text_content().endswith("s")
    assert panel.click(panel.find(".wb-timeline"), position={"x": 2, "y": 5}).text(".wb-counter").startswith("1 /")


def test_functions_can_be_entered_followed_and_staged(show):
    panel = show("graphs.looping()")
    panel.click(panel.box("loop").locator("[data-function]").filter(has_text="body"))
    assert panel.find(".wb-crumbs button").all_inner_texts() == ["graph", "loop_body"]
    assert panel.press("graph").box("total").count() == 1
    panel.tab("Execution").click(panel.find("tr[data-step]").filter(has_text="Mul"))
    assert "loop_body" in panel.text(".wb-crumbs")
    assert "iteration 0" in panel.text(".wb-status")
    panel.tab("Functions").press("Forward").press("Forward")
    assert panel.text(".wb-crumbs").endswith("optimized")
    assert "runtime" in panel.text(".wb-page")


def test_names_are_drawn_as_text(show):
    panel = show("graphs.hostile()").key("f")
    for name in graphs.HOSTILE:
        assert panel.box(name).locator(".row-name").text_content() == name
        assert panel.enter("Search", name).text(".wb-subject h2") == name
    assert panel.find("script, img").count() == 0
    assert panel.page.evaluate("window.hacked") is None


def test_a_size_goes_into_the_formulas_of_a_report(report):
    panel = report("graphs.slicing()").tab("Shapes")
    for size, expected in (("7", 24), ("100", 30), ("0", 0)):
        assert f"float32[{expected}]" in panel.enter("Size x.0", size).box("flat").text_content()
    assert "whole number" in panel.enter("Size x.0", "many").text(".wb-page .wb-problem")


def test_a_report_works_out_a_broadcast_wherever_it_shows(report):
    panel = report("graphs.broadcasting()").tab("Shapes")
    assert "float32[broadcast(a.0, b.0)]" in panel.box("sum").text_content()
    assert "float32[b.0]" in panel.enter("Size a.0", "1").box("sum").text_content()
    assert "float32[4]" in panel.enter("Size a.0", "4").enter("Size b.0", "4").box("sum").text_content()
    panel.enter("Search", "sum").press("Run to this node")
    assert panel.text(".wb-caption p") == "AddV2(float32[4], float32[4]) → float32[4]."
    assert panel.text(".wb-type") == "float32[4]"
    assert "broadcast" not in panel.tab("Overview").text(".wb-page")


def test_a_report_of_many_scopes_shows_each_alone(report, monkeypatch):
    monkeypatch.setattr("workbench.views.explorer.report._MOST_OPENED_IN_PLACE", 0)
    panel = report("graphs.layers(list('abcdefgh'))").enter("Search", "c/act")
    assert panel.find(".wb-viewport .kind-outside").all_text_contents() == ["bb", "dd"]  # a tooltip and a title each
    assert panel.press("c").box("h").count() == 1


def test_editing_a_shape_updates_everything_and_errors_show_in_the_widget(lab):
    panel = lab.show(f"wb.explore({DIGITS}, mode='shapes')")
    assert "float32[5, 10]" in panel.enter("Shape of image", "5, 8, 8, 1").box("probabilities").text_content()
    assert "is-error" in flags(panel.enter("Shape of image", "5, 8, 8, 3").find(".wb-viewport .current"))
    assert "is not a size" in panel.enter("Shape of image", "5, 8 +").text(".wb-inputs [role=alert]:visible")


def downloaded_svg(lab, folder):
    """The folder is watched, since Playwright hears of no such download from Firefox."""
    for _ in range(100):
        with contextlib.suppress(FileNotFoundError):  # a file is renamed once it is whole
            for text in (path.read_text() for path in folder.iterdir()):
                if text.rstrip().endswith("</svg>"):
                    return text
        lab.page.wait_for_timeout(200)
    raise AssertionError("nothing was downloaded")


def test_cut_check_save_and_export(lab, lab_folder, downloads):
    panel = lab.show(f"w = wb.explore({DIGITS}); w").enter("Search", "conv2/Relu").press("as the output")
    assert panel.box("probabilities").count() == 0
    panel.choose("Passes", "optimize").press("Check against the original")
    assert "agree" in panel.text(".wb-good")
    assert "wb.optimize(g, ['conv2/Relu'])" in panel.press("Save").text(".wb-code")
    assert list(wb.load(lab_folder / "edited.pb").outputs) == ["conv2/Relu"]
    assert lab.python("", "list(w.graph.outputs)") == "['conv2/Relu']"
    panel.choose("Export", "svg")
    exported = downloaded_svg(lab, downloads)
    assert (">conv2<" in exported, "Softmax" in exported) == (True, False)
    assert panel.press("Undo").press("Undo").box("probabilities").count() == 1


def test_traits_work_both_ways_and_link_to_other_widgets(lab):
    panel = lab.show(
        f"import ipywidgets; w = wb.explore({DIGITS}); slider = ipywidgets.IntSlider(); seen = []\n"
        "ipywidgets.link((w, 'step'), (slider, 'value'))\n"
        "w.observe(lambda change: seen.append(change.new), 'selection')\n"
        "ipywidgets.VBox([slider, w])"
    )
    lab.python("w.mode = 'shapes'; slider.value = 3; w.selection = 'flatten/Prod'")
    panel.find(".wb-subject h2").filter(has_text="flatten/Prod").wait_for()
    assert panel.settle().text(".wb-counter").startswith("3 /")
    panel.enter("Search", "Rsqrt").tab("Execution").slide(5)
    lab.page.locator(".widget-readout").filter(has_text=re.compile("^5$")).wait_for()
    assert lab.python("", "w.mode, w.step, seen") == "('execution', 5, ['flatten/Prod', 'conv2/norm/Rsqrt'])"
    assert lab.python("svg = w.picture().svg", "'Step 5 of' in svg, '>Rsqrt<' in svg") == "(True, True)"


def test_the_theme_is_followed_and_keys_stay_in_the_widget(lab):
    panel = lab.show(f"wb.explore({DIGITS})")
    for key in "abdd":
        panel.key(key)
        panel.root.get_by_label("Fit").press(key)
    assert lab.page.locator(".jp-Cell").count() == 1
    for theme in ("dark", "light"):
        lab.set_theme(theme)
        assert panel.root.get_attribute("data-theme") == theme
