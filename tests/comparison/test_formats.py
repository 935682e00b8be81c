"""Comparing across formats: ops are known by their families, and state is no random draw."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.tflite.cases import CASES, drawn
from tests.feeds.models import model
from workbench.comparison.draws import Draws
from workbench.comparison.flow import Flow
from workbench.comparison.pairing import resemble


def flow_of(graph, feeds):
    return Flow(graph, list(graph.outputs), feeds, (), Draws())


@pytest.mark.parametrize("name", ["digits", "digits.onnx"])
def test_the_classifier_agrees_with_its_lite_file_tensor_by_tensor(name):
    comparison = wb.compare(wb.example("digits.tflite"), wb.example(name))
    assert comparison
    assert {"CONV_2D", "FULLY_CONNECTED"} <= {pair.first_op for pair in comparison.pairs}
    assert max(pair.error for pair in comparison.pairs if pair.first_op != "RESHAPE") < 1e-4


def test_ops_of_one_family_resemble_each_other_however_they_are_spelt():
    def last_tensor(graph):
        feeds = wb.compare(graph, graph).feeds[0]
        return flow_of(graph, feeds).tensors[-1]

    text = "g (float[1,1,4,4] x) => (float[1,1,3,3] y) { y = %s<kernel_shape=[2,2]>(x) }"
    lite = last_tensor(wb.load(drawn("MAX_POOL_2D/float32", 0).bytes()))
    assert resemble(lite, last_tensor(model(text % "MaxPool")))
    assert not resemble(lite, last_tensor(model(text % "AveragePool")))


@pytest.mark.parametrize("name", [name for name in CASES if "LSTM" in name or "VARIABLE" in name or "SVDF" in name])
def test_state_is_no_random_draw(name):
    graph = wb.load(drawn(name, 0).bytes())
    comparison = wb.compare(graph, graph)
    assert comparison
    assert not any(tensor.is_random for tensor in flow_of(graph, comparison.feeds[0]).tensors)


def test_feeds_on_which_a_graph_is_unsteady_are_put_aside_even_if_they_come_first():
    text = """g (float[64] x) => (float[64] y) {
        %s low = ReduceMin(x) s = Sign(low) p = Relu(s) b = Mul(a, huge) c = Mul(b, p) d = Sin(c) y = Add(d, x)
    }"""
    weights = {"k": np.float32(3.3), "huge": np.float32(1e6)}
    comparison = wb.compare(
        model(text % "t = Mul(x, k) a = Div(t, k)", **weights), model(text % "a = Identity(x)", **weights)
    )
    assert comparison and "did not suit the first graph" in comparison.note
