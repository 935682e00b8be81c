import base64
import struct
from xml.etree import ElementTree

import graphviz
import numpy as np
import pytest

import workbench as wb
from tests.views import graphs


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("}text")]


def things():
    graph, looping = wb.example(), graphs.looping()
    runtime = wb.FunctionRuntime(looping)
    yield wb.infer_shapes(graph)
    yield wb.evaluate_constant(graph, "conv2/norm/sub")
    yield wb.evaluate_constant(graph, "flatten/stack")
    yield wb.optimize(graph)
    yield wb.Session(looping).trace("y", {"x": [[1.0, 2.0]]})
    yield runtime.instantiation(runtime.instantiate("loop_body"))


@pytest.mark.parametrize("thing", list(things()), ids=lambda thing: type(thing).__name__)
def test_every_result_has_a_picture_for_each_step_and_for_any_notebook(thing):
    assert len({wb.draw(thing, step=step).svg for step in (0, 1, 2, -1)}) == 4
    bundle = thing._repr_mimebundle_()
    assert bundle["text/plain"] == repr(thing)
    picture = ElementTree.fromstring(bundle["image/svg+xml"])
    size = struct.unpack(">II", base64.b64decode(bundle["image/png"])[16:24])
    assert size == pytest.approx((int(picture.get("width")), int(picture.get("height"))), abs=1)


def test_shapes_are_on_the_picture_and_scopes_can_be_opened():
    graph = wb.example()
    assert "Rsqrt" not in texts(wb.draw(graph).svg)
    assert "Rsqrt" in texts(wb.draw(graph, expand="conv2/norm").svg)
    assert "float32[n, 10]" in texts(wb.draw(graph, input_shapes={"image": ("n", 8, 8, 1)}, expand=True).svg)
    assert "float32[n, 10]" in texts(wb.draw(wb.infer_shapes(graph, {"image": ("n", 8, 8, 1)})).svg)


def test_a_rewrite_shows_before_after_or_both():
    rewrite = wb.optimize(wb.example())
    shown = {
        side: texts(wb.draw(rewrite, show=side, expand=True).svg)
        for side in ("before", "difference", "after", "result")
    }
    assert ["Rsqrt" in words for words in shown.values()] == [True, True, False, False]
    assert ["removed" in words for words in shown.values()] == [False, True, False, False]


def test_names_stay_text_in_svg_and_dot(tmp_path):
    drawing = wb.draw(graphs.hostile())
    assert set(graphs.HOSTILE) <= set(texts(drawing.svg))
    assert set(graphs.HOSTILE) <= set(texts(drawing.to_graphviz().pipe("svg")))
    odd = wb.draw(graphs.hostile(["a\nb", "nul\0", "lone\udcff", "ends\\"]))
    assert {"a\\nb", "nul\\x00", "lone\\udcff", "ends\\"} <= set(texts(odd.svg))
    odd.save(tmp_path / "odd.png")


def test_files_are_written_without_a_system_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    drawing = wb.draw(wb.example())
    for ending, start in {"svg": b"<svg", "png": b"\x89PNG", "dot": b"digraph"}.items():
        drawing.save(tmp_path / f"picture.{ending}")
        assert (tmp_path / f"picture.{ending}").read_bytes().startswith(start)
    digraph = drawing.to_graphviz()
    assert isinstance(digraph, graphviz.Digraph)
    digraph.render(outfile=tmp_path / "again.pdf", cleanup=True)
    assert (tmp_path / "again.pdf").read_bytes().startswith(b"%PDF")


def test_extreme_and_broken_graphs_draw():
    huge = graphs.hostile(["y"])
    attrs = {"dtype": huge.nodes["x"].attrs["dtype"], "value": np.broadcast_to(np.float32(1), (10**6, 10**6))}
    huge = huge.with_nodes([wb.Node("x", "Const", attrs=attrs), huge.nodes["y"]])
    assert "float32[1000000, 1000000]" in texts(wb.draw(huge).svg)
    assert "Neg" in texts(wb.draw(graphs.hostile(["a/" * 5000 + "n", "a/" * 5000 + "m"])).svg)
    broken = wb.Graph([wb.Node("a", "Neg", ("b:0",)), wb.Node("b", "Neg", ("a:0",)), wb.Node("c", "Odd", ("ghost:0",))])
    assert {"a", "b", "c"} <= set(texts(wb.draw(broken).svg))
    assert texts(wb.draw(wb.Graph()).svg) == ["graph"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda g: wb.draw("model.pb"), "wb.load"),
        (lambda g: wb.draw(wb.optimize(g), step=999), "from 0 to"),
        (lambda g: wb.draw(g, expand="conv3"), "did you mean"),
        (lambda g: wb.draw(g, theme="blue"), "'dark'"),
        (lambda g: wb.draw(g).save("picture.jpg"), ".svg"),
        (lambda g: wb.draw(g).save("nowhere/picture.svg"), "does not exist"),
    ],
)
def test_bad_arguments_are_explained(call, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        call(wb.example())
