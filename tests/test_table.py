import csv
import sys

import numpy as np
import pytest

import workbench as wb
from workbench.table import Table

TABLE = Table(["name", "count", "error"], [("first", 1200, 0.123456), ("b", wb.Dim.symbol("n") * 2, None)])


def read(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_text_is_aligned_left_and_numbers_right():
    assert str(TABLE).splitlines() == ["name   count   error", "first  1,200  0.1235", "b        2*n"]


def test_a_long_table_prints_whole_and_displays_its_start():
    table = Table(["n"], [(n,) for n in range(100)])
    assert len(str(table).splitlines()) == 101
    assert repr(table).endswith("and 40 more rows")
    assert table._repr_html_().count("<td") == 60


def test_names_stay_text_on_a_screen():
    table = Table(["name"], [("<img src=x>\x1b[2J",)])
    assert "&lt;img src=x&gt;" in table._repr_html_()
    assert "\x1b" not in str(table) + table._repr_html_()


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "\tx", "  =x"])
def test_names_stay_text_in_a_spreadsheet(name, tmp_path):
    Table(["name", "count"], [(name, -3), ('a,"b"\nc', np.float32(-0.5))]).to_csv(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv") == [["name", "count"], [f"'{name}", "-3"], ['a,"b"\nc', "-0.5"]]


def test_a_table_does_not_replace_a_model(tmp_path):
    wb.save(wb.example("digits"), tmp_path / "model.pb")
    with pytest.raises(wb.WorkbenchError, match="would be lost"):
        TABLE.to_csv(tmp_path / "model.pb")


def test_pandas_gets_the_cells():
    frame = Table(["name", "count"], [("=a", 1), ("b", 2)]).to_pandas()
    assert (list(frame["name"]), frame["count"].sum()) == (["=a", "b"], 3)


def test_pandas_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(wb.WorkbenchError, match="pip install pandas"):
        TABLE.to_pandas()


@pytest.mark.parametrize("name", ["digits", "digits.onnx"])
def test_shapes_and_rewrites_have_tables(name):
    graph = wb.example(name)
    shapes = wb.infer_shapes(graph)
    assert len(shapes.table()) == len(shapes)
    assert all(row["dtype"] == shapes[row["name"]].dtype.name for row in shapes.table())
    rewrite = wb.optimize(graph)
    assert sum(row["nodes_saved"] for row in rewrite.table()) == len(graph.nodes) - len(rewrite.graph.nodes)
