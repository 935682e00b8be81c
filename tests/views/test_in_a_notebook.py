"""The explorer in everyday use in JupyterLab: edits that must not get lost, and a notebook that outlives its kernel."""

import wave

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.views.browser import Lab, Panel, jupyter_lab
from workbench.views.theme import THEMES

DIGITS = "wb.explore(wb.example(), feeds=wb.example_feeds())"


def page_of(panel):
    return panel.text('.wb-tabs [aria-selected="true"]')


def type_into(panel, label, text):
    """Without Enter."""
    panel.root.get_by_label(label, exact=True).fill(text)


def press_slowly(panel, name):
    """The edit that the press sets off comes back while the button is still down."""
    return panel.click(panel.root.get_by_role("button", name=name, exact=True), delay=700)


def test_a_shape_that_was_only_typed_is_checked_and_saved(lab, lab_folder):
    panel = lab.show(DIGITS).tab("Edit")
    type_into(panel, "File to save", "mine.pb")
    type_into(panel, "Shape of image", "1, 8, 8, 1")
    assert "agree" in press_slowly(panel, "Check against the original").text(".wb-good")
    type_into(panel, "Shape of image", "3, 8, 8, 1")
    assert "mine.pb" in panel.press("Save").text(".wb-good")
    assert wb.infer_shapes(wb.load(lab_folder / "mine.pb"))["image"].dims[0] == 3
    assert "'mine.pb'" in panel.text(".wb-code")

    type_into(panel, "Shape of image", "8.0, 8, 8, 1")
    assert "'8.0' is not a size" in panel.press("Save").text(".wb-page [role=status]")
    panel.enter("Shape of image", "4, 8, 8, 1")
    assert panel.find(".wb-problem:visible").count() == 0

    replace = panel.press("Save").root.get_by_role("button", name="Replace mine.pb")
    assert replace.count() == 1
    type_into(panel, "File to save", "other.pb")
    assert replace.count() == 0


def test_a_shape_at_which_the_model_cannot_run_is_not_saved(lab, lab_folder):
    panel = lab.show(DIGITS).tab("Edit").enter("File to save", "odd.pb").enter("Shape of image", "1, 9, 9, 1")
    assert "cannot run" in panel.press("Save").text(".wb-page [role=status] .wb-problem")
    assert not (lab_folder / "odd.pb").exists()


def test_pages_stay_and_keys_work_after_a_click(lab):
    panel = lab.show(DIGITS).enter("Search", "conv2/Relu")
    assert page_of(panel) == "Node"
    panel.tab("Edit").enter("Search", "conv1/Relu").press("as an input")
    assert (page_of(panel), page_of(panel.tab("Shapes"))) == ("Edit", "Edit")
    panel.tab("Steps").enter("Shape of conv1/Relu", "2, 8, 8, 16")
    assert page_of(panel) == "Steps"
    for click in (lambda: panel.press("First step"), lambda: panel.tab("Overview")):
        click()
        before = int(panel.text(".wb-counter").split()[0])
        lab.page.keyboard.press(".")
        assert int(panel.text(".wb-counter").split()[0]) == before + 1


def test_the_feeds_page_takes_a_picture_and_a_number(lab, tmp_path):
    Image.fromarray(np.eye(16, dtype=np.uint8) * 255).save(tmp_path / "slash.png")
    panel = lab.show("wb.explore(wb.example(), mode='execution')").tab("Feeds")
    assert "Generated" in panel.text(".wb-feed")
    panel.root.get_by_label("Upload for image").set_input_files(tmp_path / "slash.png")
    panel.find(".wb-feed").filter(has_text="From slash.png").wait_for()
    assert "range of its pixels is not known" in panel.settle().text("aside .wb-problem:visible")
    assert "grey as 0..1" in panel.enter("Pixels for image", "0..1").text(".wb-feed")
    assert "grey as -1..1" in panel.press("-1..1").text(".wb-feed")
    assert panel.root.get_by_label("Pixels for image").input_value() == "-1..1"
    assert "float32[1, 8, 8, 1]" in panel.text(".wb-feed")
    assert "all 0.5" in panel.enter("Feed for image", "0.5").find(".wb-value").all_text_contents()


def test_the_feeds_page_offers_rates_for_a_sound(lab, tmp_path):
    with wave.open(str(tmp_path / "hum.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((np.sin(np.arange(800)) * 9000).astype("<i2").tobytes())
    panel = lab.show("wb.explore(graphs.summing())").tab("Feeds").enter("File for x", str(tmp_path / "hum.wav"))
    assert "not yet fed" in panel.text(".wb-feed")
    assert "float32[1600]" in panel.press("16000").text(".wb-feed")


def test_the_notebooks_own_keys_work_after_a_click_in_the_explorer(browser, tmp_path):
    pytest.importorskip("jupyterlab", reason="needs JupyterLab: pip install -e '.[browser]'")
    with jupyter_lab(tmp_path) as address:
        lab = Lab(browser, address)
        panel = lab.show("import workbench as wb; runs = globals().get('runs', 0) + 1; wb.explore(wb.example())")
        is_saved = "!jupyterapp.shell.currentWidget.context.model.dirty"
        for place in (panel.box("image"), panel.root.get_by_label("Search", exact=True)):
            panel.click(place)
            lab.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty = true")
            lab.page.keyboard.press("Control+s")
            lab.page.wait_for_function(is_saved)
        assert "wb.explore" in (tmp_path / "notebook.ipynb").read_text()
        panel.click(panel.box("image"))
        lab.page.keyboard.press("Shift+Enter")
        lab.page.locator(".jp-Cell").nth(1).wait_for()
        assert lab.python("", "runs") == "2"
        lab.page.close()


def test_a_double_click_on_save_saves_and_says_so(lab, lab_folder):
    panel = lab.show(DIGITS).tab("Edit")
    save = panel.root.get_by_role("button", name="Save", exact=True)
    for name, pause in (("quick.pb", 0), ("slow.pb", 150)):
        panel.enter("File to save", name)
        save.dblclick(delay=pause)
        assert name in panel.settle().text(".wb-page [role=status] .wb-good")
        assert (lab_folder / name).exists()


@pytest.mark.parametrize("width", [1150, 900, 600])
def test_every_tab_can_be_read_in_a_narrow_window(lab, width):
    panel = lab.show("wb.explore(graphs.looping(), mode='shapes')")
    lab.page.set_viewport_size({"width": width, "height": 900})
    try:
        lab.page.wait_for_function(f"document.querySelector('.wb').clientWidth < {width}")
        edge = panel.root.bounding_box()
        for control in panel.find(".wb-tabs button, .wb-toolbar button:visible").all():
            area = control.bounding_box()
            assert area["x"] + area["width"] <= edge["x"] + edge["width"]
            assert control.evaluate("button => button.scrollWidth <= button.clientWidth")
    finally:
        lab.page.set_viewport_size({"width": 1200, "height": 900})


def test_search_finds_a_label_that_only_the_canvas_has(show):
    panel = show("graphs.with_a_namespace()")
    assert "pooler" in panel.box("node_mean").text_content()
    assert panel.enter("Search", "pooler").text(".wb-subject h2") == "node_mean"


def test_an_explorer_comes_back_when_the_page_is_loaded_again(browser, tmp_path):
    pytest.importorskip("jupyterlab", reason="needs JupyterLab: pip install -e '.[browser]'")
    with jupyter_lab(tmp_path) as address:
        lab = Lab(browser, address)
        lab.show("import workbench as wb; explorer = wb.explore(wb.example(), mode='costs'); explorer")
        lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        lab.page.close()
        again = Lab(browser, address)
        assert "Multiply-adds" in Panel(again.page).text(".wb-totals")
        assert Panel(again.page).tab("Shapes").find(".wb-counter").is_visible()
        again.page.close()


def test_a_report_shows_its_feeds(report):
    assert "Given" in report("wb.example()", "wb.example_feeds()").tab("Feeds").text(".wb-feed")


def test_a_fed_weight_is_marked(lab):
    feeds = "{'conv2/norm/variance': [-1.0] * 32}"
    panel = lab.show(f"wb.explore(wb.example(), feeds={feeds}, mode='execution')")
    panel.enter("Search", "conv2/norm/variance:0")
    assert panel.box("conv2/norm/variance").locator(".wb-note").text_content() == "fed"
    assert "It is fed float32[32] from -1 to -1" in panel.text(".wb-page")


def test_a_rewrite_starts_with_the_graph_as_written(lab):
    panel = lab.show("wb.explore(wb.optimize(wb.example()), step=0)").enter("Search", "conv1/Conv2D").slide(0)
    assert panel.box("conv1/Conv2D").locator(".row-weight:visible").count() == 1
    assert panel.root.get_by_text("new input").locator("visible=true").count() == 0


def test_a_rewritten_box_has_no_room_for_rows_that_it_lacks(lab):
    panel = lab.show("wb.explore(wb.optimize(wb.example()))").enter("Search", "conv1/norm/fused").tab("After")
    box = panel.box("conv1/norm/fused")
    for step, keys in ((0, ["scale", "offset", "mean", "variance"]), (17, ["bias"])):
        panel.slide(step)
        assert box.locator(".row-weight:visible text:first-of-type").all_text_contents() == keys
        assert int(box.locator(".wb-outline").get_attribute("height")) == 25 + 15 * (len(keys) + 2)
        assert box.locator(".wb-row:visible").last.bounding_box()["y"] < _bottom(box.locator(".wb-outline"))
    assert "output" not in panel.box("conv1/Conv2D/scaled").text_content()


def _bottom(locator):
    area = locator.bounding_box()
    return area["y"] + area["height"]


def test_an_infinity_that_heals_can_still_be_found(lab):
    lab.python("b = wb.Builder(); g = b.graph(y=wb.op.Tanh(wb.op.Exp(b.placeholder('x', shape=[]), name='grow')))")
    panel = lab.show("wb.explore(g, feeds={'x': 1e3}, mode='execution')")
    assert panel.text(".wb-caption b") == "Done"
    assert panel.press("First NaN").text(".wb-caption b") == "grow"
    assert "does not reach the outputs" in panel.text(".wb-caption p")


def test_search_goes_into_functions(show):
    panel = show("graphs.looping()").enter("Search", "root:0")
    assert (panel.text(".wb-subject h2"), panel.find(".wb-crumbs button").count()) == ("root", 2)
    assert panel.enter("Search", "total").find(".wb-crumbs button").count() == 1


def test_a_saved_model_is_cut_inside_its_call(lab, lab_folder):
    panel = lab.show("wb.explore(graphs.with_variables('served'))")
    assert panel.find(".wb-crumbs button").last.inner_text() == "serve_17"
    panel.enter("Search", "dense/Relu").press("as the output").press("Save")
    assert wb.Session(wb.load(lab_folder / "edited_model")).run("call/dense/Relu", {"x": [[0, 0, 1.0]]}).max() == 6


def test_long_work_can_be_cancelled(lab):
    panel = lab.show("wb.explore(graphs.endless(), feeds={'x': 0.0})").tab("Edit").choose("Passes", "fold")
    panel.root.get_by_role("button", name="Check against the original").click()
    assert panel.press("Cancel").text(".wb-page [role=status]") == "Nothing was checked. Cancelled."
    assert panel.tab("Shapes").find(".wb-counter").is_visible()


def test_a_contradiction_can_be_read_whole(lab):
    panel = lab.show("wb.explore(wb.example(), input_shapes={'image': (1, 9, 9, 1)}, mode='shapes')")
    is_whole = "(element) => element.scrollHeight <= element.clientHeight && element.scrollWidth <= element.clientWidth"
    assert panel.find(".wb-caption p").evaluate(is_whole)
    assert panel.find("td").filter(has_text="must be equal").evaluate(is_whole)


def test_the_timeline_outlasts_a_change_of_theme(lab):
    panel = lab.show("wb.explore(wb.example(), mode='execution')")
    lane = "(c) => [...c.getContext('2d').getImageData(100, 5, c.width - 110, 1).data]"
    for theme in ("dark", "light"):
        lab.set_theme(theme)
        pixels = np.reshape(panel.settle().find(".wb-timeline canvas").evaluate(lane), (-1, 4))
        assert THEMES[theme]["accent"] in {"#{:02x}{:02x}{:02x}".format(*pixel) for pixel in pixels}


def test_an_explorer_lives_as_long_as_its_output(lab):
    lab.python("import gc, weakref")
    panel = lab.show("g = wb.example(); alive = weakref.ref(g); display(wb.explore(g)); del g")
    lab.python("gc.collect()")
    assert panel.tab("Shapes").find(".wb-counter").is_visible()
    lab.start_cell("pass")
    for _ in range(100):
        if lab.python("gc.collect()", "alive() is None") == "True":
            return
        lab.page.wait_for_timeout(200)
    pytest.fail("the graph is still held")


def test_a_notebook_outlives_its_kernel_in_a_low_window(browser, tmp_path):
    pytest.importorskip("jupyterlab", reason="needs JupyterLab: pip install -e '.[browser]'")
    with jupyter_lab(tmp_path) as address:
        lab = Lab(browser, address, viewport={"width": 1280, "height": 720})
        panel = lab.show("import workbench as wb; wb.explore(wb.example(), mode='execution')")
        room = lab.page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
        assert panel.root.bounding_box()["height"] <= room
        assert not lab.page.locator(".wb-still").is_visible()

        lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        assert "Run the cell" in Panel(lab.page).tab("Shapes").text(".wb-banner")
        lab.page.close()

        reopened = Lab(browser, address).page
        reopened.locator(".wb-still img").wait_for()
        shown = reopened.locator(".jp-Cell").first.inner_text()
        assert "Run the cell" in shown and "widget" not in shown
        reopened.close()
