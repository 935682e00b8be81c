import json

import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.analysis.summary import summarize
from workbench.views.example_call import example_call
from workbench.views.summary import summary_json, summary_text


def text_of(graph):
    return summary_text(graph, summarize(graph))


def call_of(graph):
    return example_call(graph, summarize(graph))


def test_a_summary_is_plain_data_with_the_sizes_of_the_model():
    graph = graphs.layers(["a", "b"], width=5)
    data = json.loads(json.dumps(summary_json(graph, summarize(graph))))
    assert data["inputs"] == [{"name": "x", "tensor": "x:0", "dtype": "float32", "shape": ["x.0", 5], "likely": True}]
    assert (data["parameters"], data["bytes"], data["ops"]["MatMul"]) == (50, 4 * 50, 2)


def test_the_prediction_and_its_input_come_first_in_a_training_graph():
    summary = summarize(graphs.training())
    assert len(summary.outputs) > 20
    assert [end.name for end in summary.outputs if end.likely] == [summary.outputs[0].name] == ["head/Softmax"]
    assert [end.name for end in summary.inputs if end.likely] == [summary.inputs[0].name] == ["features"]


def test_ops_that_cannot_run_say_whether_the_outputs_need_them():
    graph = graphs.hostile(["y"])
    unknown = graph.with_nodes([graph.nodes["x"], wb.Node("y", "Mystery", ("x:0",))])
    assert (summarize(unknown).cannot_run, summarize(unknown).blocking) == ({"Mystery": "no kernel"}, ["Mystery"])
    assert "ScalarSummary" in summarize(graphs.training()).cannot_run
    assert "The outputs need none of these." in text_of(graphs.training())


def test_ops_inside_functions_are_counted():
    assert summarize(graphs.looping()).ops["Sqrt"] == 1


def test_the_call_to_paste_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wb.save(wb.example(), "it's.pb")
    names = {}
    exec(call_of(wb.load("it's.pb")), names)
    assert np.sum(names["result"], axis=1) == pytest.approx([1, 1])


def test_the_call_to_paste_opens_no_file_for_a_graph_that_is_in_none():
    assert "wb.load" not in call_of(wb.extract(wb.example(), "conv1/Relu"))


def test_names_cannot_steer_the_terminal():
    assert "\x1b" not in text_of(graphs.hostile(["\x1b[2J"]))
