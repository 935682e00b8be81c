"""What a report holds, read back from its file."""

import base64
import gzip
import json
import re

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.explorer import report
from workbench.views.explorer.packing import Packer


def contents(graph, tmp_path):
    path = tmp_path / "report.html"
    report.write_report(graph, path)
    return json.loads(gzip.decompress(base64.b64decode(re.search(r'id="report">([^<]*)', path.read_text())[1])))


@pytest.mark.parametrize(("boxes", "kinds"), [(0, {"alone"}), (150, {"in place", "alone"}), (10_000, {"in place"})])
def test_every_group_opens_and_the_outer_ones_in_place(boxes, kinds, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_MOST_OPENED_IN_PLACE", boxes)
    names = [f"{outer}/{inner}" for outer in "abcdefgh" for inner in "pqr"]
    diagram = contents(graphs.layers(names), tmp_path)["diagrams"]["graph"]
    groups = range(diagram["root"] + 1, len(diagram["parent"]))
    assert sorted(map(int, [*diagram["opened"], *diagram["closed"]])) == list(groups)
    found = {}
    for group, position in diagram["opened"].items():
        picture = diagram["pictures"][position]
        assert int(group) in [frame["item"] for frame in picture["frames"]]
        assert len({(box["x"], box["y"]) for box in picture["boxes"]}) == len(picture["boxes"])
        found[int(group)] = "in place" if picture["view"]["root"] is None else "alone"
    assert set(found.values()) == kinds
    assert all(kind == "alone" for group, kind in found.items() if found.get(diagram["parent"][group]) == "alone")


def test_each_value_has_one_preview_and_it_is_its_own(tmp_path):
    b = wb.Builder()
    x = b.placeholder("x", shape=(10, 10))
    square = np.arange(100, dtype=np.float32).reshape(10, 10)
    weight = b.constant(square, name="weight")
    found = contents(b.graph(y=x @ weight @ weight @ b.constant(square.T, name="turned")), tmp_path)
    diagram = found["diagrams"]["graph"]
    shown = {
        name: [value["preview"] for value in description["values"]]
        for name, description in zip(diagram["names"], diagram["descriptions"], strict=True)
    }
    assert shown["weight"] == shown["MatMul"] == shown["MatMul_1"]
    first_rows = [found["previews"][shown[name][0]]["corner"]["rows"][0][:2] for name in ("weight", "turned")]
    assert first_rows == [["0", "1"], ["0", "10"]]


def test_a_packer_writes_one_object_with_its_paths_cut_short():
    with Packer({"n/é.npy": "é.npy"}) as packer:
        with packer.entry("none"):
            pass
        with packer.entry("some"):
            packer.add({"a": ["see n/é.npy"]})
            packer.add({"b": "\n/é.npy"})
        packer.add({"c": 1})
        unpacked = json.loads(gzip.decompress(packer.finished()))
    assert unpacked == {"none": {}, "some": {"a": ["see é.npy"], "b": "\n/é.npy"}, "c": 1}
