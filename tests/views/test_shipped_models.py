"""How quantized models and repeated blocks are drawn and inspected."""

from xml.etree import ElementTree

import numpy as np

import workbench as wb
from tests.shipping.test_relax import graph_of
from workbench.views.explorer.inspector import Inspector
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.picture import build_picture, first_view, revealing

QUANTIZED = """
    [first] a = Relu(x) [down] q = QuantizeLinear(a, s, z) [up] r = DequantizeLinear(q, s, z)
    [weight] w = DequantizeLinear(codes, s) [product] y = MatMul(r, w)"""


def diagram_of(graph):
    return Diagrams(wb.infer_shapes(graph)).top


def quantized(nodes=QUANTIZED):
    return graph_of("[1,2]", nodes, s=np.float32(0.5), z=np.uint8(10), codes=np.int8([[2, 4, 6], [8, 10, -12]]))


def titles(picture):
    return [box.title for box in picture.boxes]


def test_a_pair_is_a_mark_on_its_edge_and_a_dequantized_weight_a_row():
    diagram = diagram_of(quantized())
    picture = build_picture(diagram, first_view(diagram.outline))
    assert titles(picture) == ["Input", "Relu", "MatMul"]
    assert [edge.codes and edge.codes.text for edge in picture.edges] == [None, "uint8"]
    assert diagram.outline.name(picture.edges[1].codes.item) == "down"
    assert "int8[2, 3]" in [row.text for row in picture.boxes[2].rows]
    assert "uint8" in list(ElementTree.fromstring(wb.draw(quantized()).svg).itertext())


def test_codes_that_another_node_takes_keep_their_boxes():
    diagram = diagram_of(quantized(QUANTIZED.replace("y = MatMul(r, w)", "p = MatMul(r, w) y = Shape(q)")))
    assert "QuantizeLinear" in titles(build_picture(diagram, first_view(diagram.outline)))


def test_the_inspector_has_the_scale_and_the_real_values():
    diagram = diagram_of(quantized())
    first, product = (Inspector(diagram).describe(diagram.outline.index[name]) for name in ("first", "product"))
    assert first["outputs"][-1] == {"label": "quantized to", "type": "uint8 (scale 0.5, zero point 10)"}
    (weight,) = product["values"]
    assert weight["corner"]["rows"] == [["1", "2", "3"], ["4", "5", "-6"]]
    statistics = {each["label"]: each["text"] for each in weight["statistics"]}
    assert (statistics["codes"], statistics["with"]) == ("-12 to 10", "scale 0.5, zero point 0")


def test_a_run_shows_real_numbers_on_quantized_edges():
    graph, feeds = wb.example("digits_int8.tflite"), wb.example_feeds()
    words = list(ElementTree.fromstring(wb.draw(wb.Session(graph).trace("probabilities", feeds)).svg).itertext())
    assert "0 … 1" in words and "-128 … 127" not in words


def test_repeated_blocks_are_drawn_once_until_they_are_opened():
    with wb.Builder() as builder:
        x = builder.placeholder("x")
        for block in range(30):
            for step in range(6):
                x = wb.op.Tanh(x, name=f"block{block}/step{step}")
        diagram = diagram_of(builder.graph(y=wb.op.Neg(x, name="y")))
    view = first_view(diagram.outline)
    assert titles(build_picture(diagram, view)) == ["Placeholder", *["Tanh"] * 6, "29 more like block0", "Neg"]
    opened = revealing(diagram.outline, view, [diagram.outline.find("block7")])
    assert "block29" in titles(build_picture(diagram, opened))


def test_a_layer_that_is_spelt_out_is_one_box_that_opens():
    diagram = diagram_of(graph_of("[1,2]", "a = Neg(x) [gate] s = Sigmoid(a) m = Mul(a, s) y = Abs(m)"))
    view = first_view(diagram.outline)
    assert titles(build_picture(diagram, view)) == ["Input", "Neg", "silu", "Abs"]
    assert "Sigmoid" in titles(build_picture(diagram, revealing(diagram.outline, view, [diagram.outline.find("gate")])))


def test_a_diff_is_drawn_on_both_graphs():
    old, new = graph_of("[1,2]", "a = Neg(x) y = Abs(a)"), graph_of("[1,2]", "a = Neg(x) b = Exp(a) y = Abs(b)")
    words = list(ElementTree.fromstring(wb.draw(wb.diff(old, new)).svg).itertext())
    assert (words.count("Neg"), words.count("Exp")) == (2, 1) and "added" in words
