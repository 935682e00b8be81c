"""Real keys at five a second, while a slow kernel's replies come in between them."""

import pytest

import workbench as wb

EMBEDDING = "explorer = wb.explore(graphs.embedding()); explorer"
SLOW_EDITS = """
import time
from workbench.views.explorer import requests
quick_edit = requests.edit
requests.edit = lambda service, request: (time.sleep(0.5), quick_edit(service, request))
"""


@pytest.fixture
def slow_lab(lab):
    lab.python(SLOW_EDITS)
    yield lab
    lab.python("requests.edit = quick_edit")


def field(panel, label):
    return panel.root.get_by_label(label, exact=True)


def type_keys(panel, text):
    """Wherever the focus is. A tab and a new line stand for their keys."""
    for character in text:
        panel.page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(character, character))
        panel.page.wait_for_timeout(200)
    return panel


def type_over(panel, label, text):
    field(panel, label).click()
    panel.page.keyboard.press("Control+a")
    return type_keys(panel, text)


def input_shapes(lab):
    return lab.python("shapes = wb.infer_shapes(explorer.graph)", "shapes['tokens'].dims, shapes['mask'].dims")


@pytest.mark.parametrize("page", ["Edit", "Costs", "Shapes"])
def test_two_shapes_are_typed_one_after_the_other(slow_lab, page):
    panel = slow_lab.show(EMBEDDING).tab(page)
    type_over(panel, "Shape of tokens", "4, 128\t4, 128\n").settle()
    assert input_shapes(slow_lab) == "((4, 128), (4, 128))"
    assert [field(panel, label).input_value() for label in ("Shape of tokens", "Shape of mask")] == ["4, 128"] * 2


def test_two_feeds_are_typed_one_after_the_other(slow_lab):
    panel = slow_lab.show(EMBEDDING).tab("Feeds")
    type_over(panel, "Feed for tokens", "[[4, 128]]")
    type_over(panel, "Feed for mask", "[[1, 0.5]]\n").settle()
    assert panel.find(".wb-feed .wb-numbers td").all_inner_texts() == ["4", "128", "1", "0.5"]


def test_unsent_text_and_its_caret_outlast_a_reply(slow_lab):
    panel = slow_lab.show(EMBEDDING).tab("Edit")
    type_over(panel, "Shape of tokens", "4, 128\t4, 18")
    slow_lab.page.keyboard.press("ArrowLeft")
    slow_lab.python("explorer.mode = 'costs'")
    panel.find(".wb-measures").wait_for()
    type_keys(panel.settle(), "2\n").settle()
    assert input_shapes(slow_lab) == "((4, 128), (4, 128))"


def test_save_does_nothing_while_a_field_shows_what_was_refused(slow_lab, lab_folder):
    panel = slow_lab.show(EMBEDDING).tab("Edit").enter("File to save", "typed.onnx")
    type_over(panel, "Shape of tokens", "4x128")
    for _ in range(2):
        assert "Nothing was saved. '4x128' is not a size" in panel.press("Save").text(".wb-page [role=status]")
        assert field(panel, "Shape of tokens").input_value() == "4x128"
    assert not (lab_folder / "typed.onnx").exists()
    assert "Saved" in type_over(panel, "Shape of tokens", "4, 128").press("Save").text(".wb-good")
    assert wb.infer_shapes(wb.load(lab_folder / "typed.onnx"))["tokens"].dims == (4, 128)


def test_a_wrong_rank_is_refused_at_its_field_and_escape_takes_it_back(slow_lab):
    panel = slow_lab.show(EMBEDDING).tab("Costs")
    type_over(panel, "Shape of mask", "4\n").settle()
    assert panel.text(".wb-inputs [role=alert]:visible") == "'mask' takes 2 sizes, as in batch, length, but this has 1."
    assert field(panel, "Shape of mask").get_attribute("aria-invalid") == "true"
    assert input_shapes(slow_lab) == "((batch, length), (batch, length))"
    slow_lab.page.keyboard.press("Escape")
    assert field(panel, "Shape of mask").input_value() == "batch, length"
    assert panel.find(".wb-problem:visible").count() == 0


def test_a_named_size_is_set_in_all_inputs_and_opened_again(slow_lab):
    panel = slow_lab.show(EMBEDDING).tab("Edit")
    type_over(panel, "Size batch", "4\t128\n").settle()
    assert input_shapes(slow_lab) == "((4, 128), (4, 128))"
    assert field(panel, "Shape of mask").input_value() == "4, 128"
    panel.enter("Size batch", "")
    assert input_shapes(slow_lab) == "((batch, 128), (batch, 128))"
    assert "not a whole number" in panel.enter("Size batch", "many").text(".wb-inputs [role=alert]:visible")
