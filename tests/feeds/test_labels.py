"""The names of a model's classes, from its own file or from one beside it."""

import dataclasses
import json

import pytest

import workbench as wb
from workbench.analysis.conventions import conventions_of
from workbench.feeds.labels import labels_for

WORDS = ["zero", "one", "two"]


def labels_with(folder, files):
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    wb.save(wb.example("digits.onnx"), folder / "onnx/model.onnx")
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    graph = wb.load(folder / "onnx/model.onnx")
    return labels_for(graph, graph.outputs["probabilities"], 3)


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": json.dumps({"id2label": {"2": "two", "0": "zero", "1": "one"}})},
        {"onnx/labels.txt": "\ufeffzero\r\none\r\ntwo\r\n\r\n"},
        {"config.json": json.dumps({"id2label": {"0": "LABEL_0"}}), "labels.txt": "zero\none\ntwo"},
    ],
)
def test_labels_come_from_a_file_beside_the_model(tmp_path, files):
    assert labels_with(tmp_path, files) == WORDS


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"labels.txt": "background\nzero\none\ntwo"},
        {"config.json": "{"},
        {"config.json": "[1]"},
        {"config.json": json.dumps({"id2label": {"1": "one", "2": "two", "3": "three"}})},
    ],
)
def test_a_list_that_does_not_line_up_is_not_used(tmp_path, files):
    assert labels_with(tmp_path, files) is None


def test_a_link_that_leads_out_of_the_folder_is_not_followed(tmp_path):
    (tmp_path / "notes.txt").write_text("\n".join(WORDS))
    (tmp_path / "model").mkdir()
    (tmp_path / "model/labels.txt").symlink_to(tmp_path / "notes.txt")
    assert labels_with(tmp_path / "model", {}) is None


def test_the_models_own_labels_come_first(tmp_path, monkeypatch):
    habits = conventions_of(wb.example("digits.onnx").context)
    own = dataclasses.replace(habits, labels=lambda graph, tensor: [tensor, "b", "c"])
    monkeypatch.setattr("workbench.feeds.labels.conventions_of", lambda context: own)
    tensor = wb.example("digits.onnx").outputs["probabilities"]
    assert labels_with(tmp_path, {"labels.txt": "\n".join(WORDS)}) == [tensor, "b", "c"]
