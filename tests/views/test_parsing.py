"""The explorer and the command line read shapes, values and feed files alike."""

from argparse import Namespace

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.cli import feeding, values
from workbench.feeds.literals import parse_value
from workbench.views.parsing import parse_shape
from workbench.views.workspace.workspace import Workspace


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1, 224,224 3", (1, 224, 224, 3)),
        (" [batch, ?, None, -1] ", ("batch", None, None, None)),
        ("(x.0, ?12, 2nd_input.1,)", (None, None, None)),
        ("", ()),
    ],
)
def test_shapes(text, shape):
    assert parse_shape(text) == shape
    assert values.shapes([f"x={text}"]) == {"x": shape}


@pytest.mark.parametrize("text", ["8.0", "2 + 2", "-2", pytest.param("9" * 5000, id="huge")])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(wb.WorkbenchError, match="is not a size"):
        parse_shape(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [(" true", True), ("False", False), ("[1, 2.5]", [1, 2.5]), ("'1'", "1"), ("abc", "abc"), ("{[]: 1}", "{[]: 1}")],
)
def test_values(text, value):
    assert parse_value(text) == value
    assert values.values([f"x={text}"]) == {"x": value}


@pytest.mark.parametrize("name", ["plain.npy", "unnamed.npz", "named.npz"])
def test_feed_files(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    graph, array = graphs.layers(["a"]), np.ones((3, 4), np.float32)
    np.save(tmp_path / "plain.npy", array)
    np.savez(tmp_path / "unnamed.npz", array)
    np.savez(tmp_path / "named.npz", x=array)
    np.testing.assert_equal(feeding.feeds(graph, Namespace(feed=[f"~/{name}"], pixels=None, rate=None)), {"x": array})
    np.testing.assert_equal(Workspace.of(graph, feeds=f"~/{name}").feeds, {"x": array})


def test_an_array_without_a_name_cannot_choose_between_inputs(tmp_path):
    path = tmp_path / "plain.npy"
    np.save(path, np.ones(3))
    with pytest.raises(wb.WorkbenchError, match=r"--feed NAME=.*x, index"):
        feeding.feeds(graphs.going_wrong(), Namespace(feed=[str(path)], pixels=None, rate=None))
    with pytest.raises(wb.WorkbenchError, match=r"numpy.savez.*x, index"):
        Workspace.of(graphs.going_wrong(), feeds=path)
