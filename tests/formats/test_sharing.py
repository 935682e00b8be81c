"""What is made to be shared names no folder of the user's."""

import base64
import gzip
import re

import pytest

import workbench as wb
from tests.formats.external import FEEDS, with_data
from workbench.cli import main
from workbench.views.explorer.report import write_report


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret client").mkdir()
    return tmp_path / "secret client"


def report_text(folder):
    page = (folder.parent / "report.html").read_text("utf-8")
    return page + gzip.decompress(base64.b64decode(re.search(r'id="report">([^<]*)', page)[1])).decode()


def test_a_report_opens_the_model_by_its_name(folder):
    assert main(["report", str(with_data(folder / "m.onnx"))]) == 0
    assert "wb.load('m.onnx')" in report_text(folder) and "secret" not in report_text(folder)


@pytest.mark.filterwarnings("ignore:.*No stored weights")
@pytest.mark.parametrize("options", [[], ["--checkpoint", "secret client/model/variables/variables"]])
def test_nor_do_the_problems_of_a_model_name_one(saved_model, folder, options):
    model = folder / "model"
    wb.save(wb.load(saved_model, signature="product"), model, format="saved_model")
    (model / "variables/variables.data-00000-of-00001").unlink()
    assert main(["report", str(model), "--lenient", "--signature", "product", *options]) == 0
    assert "variables.data-00000-of-00001 is missing" in report_text(folder) and "secret" not in report_text(folder)


@pytest.mark.parametrize(
    "as_feeds",
    [lambda path: {"image": path}, lambda path: {"image": wb.picture(path, "0..1")}, wb.picture, str],
    ids=["a path by name", "a picture by name", "a picture", "a path"],
)
def test_nor_does_the_error_of_a_feed(folder, as_feeds):
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    write_report(wb.example(), "report.html", feeds=as_feeds(folder / "photo.png"))
    assert "photo.png" in report_text(folder) and "secret" not in report_text(folder)


def test_nor_do_pictures_traces_and_saved_models(folder):
    graph = wb.load(with_data(folder / "m.onnx"))
    wb.draw(graph).save("m.svg")
    wb.draw(graph).save("m.dot")
    wb.Session(graph).trace("y", FEEDS).save_chrome("m.json")
    wb.save(graph, folder / "copy.onnx")
    for path in (*folder.parent.glob("m.*"), folder / "copy.onnx"):
        assert b"secret" not in path.read_bytes()
