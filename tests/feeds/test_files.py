"""A feed means the same wherever it is taken."""

import base64
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from PIL import Image

import workbench as wb
from tests.feeds.models import fed, identity
from workbench.cli import main
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace

WAYS = {
    "run": lambda graph, feeds: wb.Session(graph).run("y", feeds),
    "trace": lambda graph, feeds: wb.Session(graph).trace("y", feeds).ends.feeds["x:0"],
    "compare": lambda graph, feeds: wb.compare(graph, graph, feeds).values("y")[1],
    "explore": lambda graph, feeds: Workspace.of(graph, feeds=feeds).trace.outputs[0],
}


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    Image.new("L", (2, 2), 51).save("grey.png")
    soundfile.write("four.flac", np.full(4, 0.25), 8000)
    np.save("half.npy", np.full((1, 2, 2, 1), 0.5))


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(
    ("takes", "feed", "value"),
    [
        ("float[1,2,2,1]", lambda: wb.picture("grey.png", pixels="0..1"), 0.2),
        ("uint8[1,2,2,1]", lambda: Path("grey.png"), 51),
        ("float[1,t]", lambda: wb.sound("four.flac", rate=8000), 0.25),
        ("float[1,2,2,1]", lambda: Path("half.npy"), 0.5),
    ],
)
def test_a_file_is_a_feed(way, takes, feed, value):
    graph = wb.load(identity(takes))
    for feeds in ({"x": feed()}, feed()):
        assert way(graph, feeds).ravel().tolist() == pytest.approx([value] * 4)


def test_a_callable_takes_files_also_after_pickling():
    call = pickle.loads(pickle.dumps(wb.Session(wb.load(identity("uint8[h,w]"))).callable("y", "x")))
    assert call(Path("grey.png")).tolist() == [[51, 51], [51, 51]]


def test_a_comparison_takes_the_range_from_either_graph_and_the_size_from_both():
    silent = wb.load(identity("float[n,1,h,w]"))
    telling = wb.load(identity("float[1,1,5,5]", {"Image.NominalPixelRange": "Normalized_0_1"}))
    for graphs in ((silent, telling), (telling, silent)):
        np.testing.assert_allclose(wb.compare(*graphs, Path("grey.png")).feeds[0]["x"], np.full((1, 1, 5, 5), 0.2))


@pytest.mark.parametrize("words", ["run", "overflow", "report", "fold --check", "compare model.onnx"])
def test_every_command_takes_pixels_rates_and_strings(words, capsys):
    np.save("texts.npy", np.array(["café"]))
    for takes, options, line in (
        ("float[1,2,2,1]", "--feed grey.png --pixels -1..1", "grey as -1..1"),
        ("float[1,t]", "--feed four.flac --rate 16000", "resampled to 16,000 Hz"),
        ("string[n]", "--feed texts.npy", ""),
    ):
        onnx.save(identity(takes), "model.onnx")
        assert main([*words.split(), "model.onnx", *options.split()]) == 0
        assert line in capsys.readouterr().out


def test_text_goes_in_and_out_as_utf_8():
    onnx.save(identity("string[n]"), "model.onnx")
    assert main(["run", "model.onnx", "--value", "x=café", "-o", "out.npz"]) == 0
    assert np.load("out.npz")["y"].tolist() == ["café".encode()]
    Path("note.txt").write_text("PK café", "utf-8-sig")
    assert fed("string[n]", Path("note.txt")).tolist() == ["PK café"]
    with pytest.raises(wb.WorkbenchError, match="not in UTF-8"):
        fed("string[n]", Path("grey.png"))


@pytest.mark.parametrize(
    ("takes", "name", "kind", "text", "value"),
    [("float[1,2,2,1]", "grey.png", "pixels", "0..1", 0.2), ("float[1,t]", "four.flac", "rate", "8000", 0.25)],
)
def test_the_explorer_asks_about_an_upload_and_keeps_it(takes, name, kind, text, value):
    service = Service(Workspace.of(wb.load(identity(takes))))
    service.feed("x", upload={"name": name, "base64": base64.b64encode(Path(name).read_bytes()).decode()})
    assert "on the Feeds page" in service.feeds()["problem"]
    assert "on the Feeds page" in service.workspace.story("execution").problem
    assert service.feeds()["feeds"][0]["setting"] == {"kind": kind, "text": ""}
    service.prepare("x", text)
    assert service.feeds()["feeds"][0]["setting"] == {"kind": kind, "text": text}
    assert service.workspace.trace.outputs[0].ravel().tolist() == pytest.approx([value] * 4)


def test_a_file_of_the_wrong_kind_is_refused_at_once():
    with pytest.raises(wb.WorkbenchError, match=r"four\.flac: it is no JPEG"):
        wb.picture("four.flac")
    with pytest.raises(wb.WorkbenchError, match=r"grey\.png: it is no sound"):
        wb.sound("grey.png")
    with pytest.raises(FileNotFoundError):
        wb.picture("missing.png")


def converted_to(dtype, value):
    b = wb.Builder()
    return wb.Session(b.graph(y=b.placeholder("x", dtype))).run("y", {"x": value})


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float16", np.float32([1, 65520])),
        ("float16", -70000),
        ("bfloat16", 1e39),
        ("float32", np.float64(1e39)),
        ("complex64", 1e39j),
        ("float8_e4m3fn", 500.0),
        ("float8_e4m3fn", np.inf),
        ("float4_e2m1fn", 100.0),
        ("float4_e2m1fn", np.nan),
    ],
)
def test_a_float_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(wb.WorkbenchError, match="which does not fit"):
        converted_to(dtype, value)


def test_a_float_may_be_rounded():
    taken = converted_to("float16", [65519, 1e-10, np.inf, np.nan, 0.1])
    np.testing.assert_array_equal(taken, np.float16([65504, 0, np.inf, np.nan, 0.1]))
