"""What every dialect must do, a toy one included."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import workbench as wb
from tests.dialects import toy
from tests.dialects.kits import KITS, WITH_QUANTIZED_TYPES
from workbench.errors import GraphError
from workbench.families import functions, layout, reshaping
from workbench.graph import Quantization, dialects
from workbench.passes.editor import Editor

X = np.float32([[1, -2, 3], [-0.5, 0.25, 0]])
W = np.float32([[1, 2], [3, -4], [5, 6]])

each_kit = pytest.mark.parametrize("kit", KITS, ids=repr)
each_quantizing_kit = pytest.mark.parametrize("kit", WITH_QUANTIZED_TYPES, ids=repr)


@pytest.fixture(autouse=True)
def with_the_toy(monkeypatch):
    monkeypatch.setattr(dialects, "_REGISTERED", {})
    dialects.register_dialect("toy", dialect=toy.DIALECT, files=toy.FILES)


def layer(x):
    return x.then("matmul", x.constant(-W).then("neg")).then("add", [1, -1]).relu()


def answer(graph, **options):
    return wb.Session(graph, **options).run("y", {"x": X})


def test_every_dialect_has_a_kit():
    assert {kit.graph(layer).context.dialect for kit in KITS} == set(dialects.dialect_names())


def test_the_toy_is_small():
    assert len(Path(toy.__file__).read_text("utf-8").splitlines()) < 300


@each_kit
@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"executor": "dataflow"}], ids=str)
def test_it_runs(kit, options):
    np.testing.assert_array_equal(answer(kit.graph(layer), **options), np.maximum(X @ W + [1, -1], 0))


@each_kit
def test_its_shapes_are_formulas_that_a_run_bears_out(kit):
    graph = kit.graph(layer)
    shapes = wb.infer_shapes(graph, {"x": ("n", 3)})
    assert str(shapes["y"]) == "float32[n, 2]"
    fixed = wb.infer_shapes(graph, {"x": X.shape})
    events = wb.Session(graph).trace("y", {"x": X}).events
    assert [fixed[event.path].dims for event in events] == [event.outputs[0].shape for event in events]


@each_kit
def test_a_contradiction_names_its_node(kit):
    (error,) = wb.infer_shapes(kit.graph(layer, (2, 4))).errors
    assert error.node.startswith("matmul")


@each_kit
def test_it_is_counted(kit):
    costs = wb.costs(kit.graph(layer), {"x": (5, 3)})
    assert (costs.multiply_adds, costs.parameters) == (30, 8)


@each_kit
def test_constants_fold(kit):
    graph = kit.graph(layer)
    folded = wb.fold_constants(graph).graph
    assert (kit.count(graph, functions.NEGATE), kit.count(folded, functions.NEGATE)) == (1, 0)
    assert wb.compare(graph, folded, tolerance=0)


@each_kit
@pytest.mark.parametrize(
    "change",
    [
        lambda graph: graph,
        lambda graph: wb.optimize(graph).graph,
        lambda graph: wb.optimize(graph, input_shapes={"x": X.shape}).graph,
        lambda graph: wb.rename(wb.rename(graph, {"y": "z"}), {"z": "y"}),
    ],
    ids=["as it is", "optimized", "fixed", "renamed"],
)
def test_it_is_saved_and_loaded(kit, change, tmp_path):
    graph = kit.graph(layer)
    wb.save(change(graph), tmp_path / f"model{kit.suffix}")
    again = wb.load(tmp_path / f"model{kit.suffix}")
    assert again.context.dialect == graph.context.dialect
    np.testing.assert_array_equal(answer(again), answer(graph))


@each_kit
def test_a_part_is_cut_out_and_saved(kit, tmp_path):
    graph = kit.graph(layer)
    (product,) = (name for name in graph.nodes if name.startswith("matmul"))
    wb.save(wb.extract(graph, "y", feeds=[product]), tmp_path / f"part{kit.suffix}")
    part = wb.load(tmp_path / f"part{kit.suffix}")
    np.testing.assert_array_equal(wb.Session(part).run("y", {product: X @ W}), answer(graph))


@each_kit
def test_it_is_drawn(kit):
    graph = kit.graph(layer)
    labels = " ".join(ElementTree.fromstring(wb.draw(graph).svg).itertext())
    assert graph.nodes["y"].op in labels and "matmul" in labels


@each_kit
def test_a_name_from_any_table_works_everywhere(kit):
    graph = kit.graph(layer)
    shapes = wb.infer_shapes(graph, {"x": X.shape})
    session = wb.Session(graph)
    tables = [shapes.table(), wb.costs(graph).table(by="node"), session.trace("y", {"x": X}).table()]
    for name in {row["name"] for table in tables for row in table}:
        assert session.run(name, {"x": X}).shape == shapes[name].dims


@each_kit
@pytest.mark.parametrize(
    ("size", "formula"),
    [
        (lambda n: n.cast("float32").then("mul", 0.5).then("floor").cast("int64"), "n//2"),
        (lambda n: n.then("mul", n.then("sign")), "min(n, 1)*n"),
    ],
    ids=["floor(float(n) * .5)", "n * sign(n)"],
)
def test_a_computed_size_has_one_formula(kit, size, formula):
    graph = kit.graph(lambda x: size(x.sizes()).as_zeros(), (None,))
    assert str(wb.infer_shapes(graph, {"x": ("n",)})["y"]) == f"float32[{formula}]"


@each_kit
@pytest.mark.parametrize(
    "program",
    [lambda x: x.relu().relu(), lambda x: x.transposed(1, 0).relu().transposed(1, 0)],
    ids=["relu of relu", "transpose, relu, transpose"],
)
def test_a_law_leaves_one_relu(kit, program):
    graph = kit.graph(program)
    small = wb.optimize(graph).graph
    assert (kit.count(small, functions.RELU), kit.count(small, layout.Transpose)) == (1, 0)
    assert wb.compare(graph, small, tolerance=0)


def plus_code(x, code):
    """Adds a constant whose code 0 stands for 8, and whose code -128 stands for 0."""
    codes = x.quantized(1 / 8)
    constant = codes.constant(code, quantization=Quantization((1 / 16,), (-128,)))
    return codes.then("add", constant, quantization=codes.quantization).real()


def in_two_scales(x):
    return x.quantized(1.5).real().then("add", x.quantized(0.25).real())


def with_a_computed_weight(x):
    codes = x.quantized(0.25)
    weight = x.constant([1, 2, 3]).quantized(0.5, 10)
    return codes.then("add", weight, quantization=codes.quantization).real()


def with_equal_codes(x):
    codes = x.quantized(0.25)
    for scale in (1.0, 0.5):
        constant = codes.constant([1, 2, 3], quantization=Quantization((scale,), (0,)))
        codes = codes.then("add", constant, quantization=codes.quantization)
    return codes.real()


@each_quantizing_kit
@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (lambda x: plus_code(x, 0), X + 8),
        (lambda x: plus_code(x, -128), X),
        (in_two_scales, X + np.float32([[1.5, -1.5, 3], [0, 0, 0]])),
        (with_a_computed_weight, X + np.float32([1, 2, 3])),
        (with_equal_codes, X + np.float32([1.5, 3, 4.5])),
    ],
)
def test_the_passes_keep_scales(kit, program, expected, tmp_path):
    wb.save(wb.optimize(kit.graph(program)).graph, tmp_path / f"model{kit.suffix}")
    np.testing.assert_array_equal(answer(wb.load(tmp_path / f"model{kit.suffix}")), expected)


@each_quantizing_kit
def test_a_law_holds_for_ops_that_only_move_codes(kit):
    graph = kit.graph(lambda x: x.quantized(0.25, 3).reshaped(6).reshaped(3, 2).real(), X.shape)
    small = wb.optimize(graph).graph
    assert kit.count(small, reshaping.Reshape) == 1
    np.testing.assert_array_equal(answer(small), X.reshape(3, 2))


@each_quantizing_kit
def test_a_shape_has_its_quantization_and_a_cut_keeps_it(kit):
    graph = kit.graph(lambda x: x.quantized(0.25, 3).real())
    for each in (graph, wb.extract(graph, "y", feeds=["quantize1"])):
        assert wb.infer_shapes(each)["quantize1"].quantization == Quantization((0.25,), (3,))
    assert wb.infer_shapes(graph)["y"].quantization is None


@each_quantizing_kit
def test_the_editor_refuses_a_tensor_of_another_type(kit):
    graph = kit.graph(in_two_scales)
    editor = Editor(graph, ["y:0"], [], record=True)
    with pytest.raises(GraphError, match=r"int8 \(scale 0.25, zero point 0\) cannot take the place of 'quantize1:0'"):
        editor.redirect("quantize1:0", "quantize3:0")
    with pytest.raises(GraphError, match="int8 cannot take the place"):
        editor.put(editor.dialect.constant("quantize1", np.int8(1)))
    with pytest.raises(GraphError, match="float64 cannot take the place"):
        editor.put(editor.dialect.constant("y", np.float64(1)))
