"""An optimized file works wherever the original did, and a runtime can serve it in the same way."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed, runtime, survives

AXES = "int64[1] first = {0}, int64[1] second = {1}, int64[1] four = {4}, int64[1] rest = {-1}"
SIZES = "s = Shape(x) n = Gather(s, first) h = Gather(s, second)"


def with_weights(model, **weights):
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return model


def ops(graph):
    return [node.op for node in graph.topology.order if node.inputs and node.op != "Identity"]


def two_lengths(name):
    program = "a = Shape(x) b = Shape(z) y = Sub(a, b)"
    return parsed(f"g (float[{name}] x, float[{name}] z) => (int64[1] y) {{ {program} }}")


@pytest.mark.parametrize("name", ["seq", "None"])
def test_sizes_of_one_name_may_differ(name, tmp_path):
    survives(two_lengths(name), tmp_path, x=np.ones(5, "f"), z=np.ones(2, "f"))


def test_sizes_that_the_caller_gives_one_name_are_equal():
    graph = wb.load(two_lengths("seq"))
    assert ops(wb.optimize(graph, input_shapes={"x": ["k"], "z": ["k"]}).graph) == []
    assert ops(wb.optimize(graph, input_shapes={"x": ["seq"]}).graph) == ["Shape", "Shape", "Sub"]


def test_none_is_no_name():
    shapes = wb.infer_shapes(wb.load(two_lengths("None")))
    assert (str(shapes["x"]), str(shapes["z"])) == ("float32[x.0]", "float32[z.0]")


def test_joined_models_keep_their_sizes_apart():
    first = wb.load(parsed("g (float[n] source) => (float[n] y) { y = Relu(source) }"))
    shapes = wb.infer_shapes(wb.join(first, wb.load(two_lengths("n")), {"x": "y"}))
    assert (str(shapes["source"]), str(shapes["z"])) == ("float32[n]", "float32[n_1]")


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4), (0, 0, 4), (2, 3, 4)])
@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        ("k = Mul(h, four) t = Concat<axis = 0>(n, k) y = Reshape(x, t)", ["Flatten"]),
        ("k = Mul(n, h) t = Concat<axis = 0>(k, four) y = Reshape(x, t)", ["Reshape"]),
    ],
)
def test_a_reshape_still_takes_empty_tensors(nodes, left, shape, tmp_path):
    model = parsed(f"g (float[n, h, 4] x) => (float[?, ?] y) <{AXES}> {{ {SIZES} {nodes} }}")
    assert ops(wb.optimize(wb.load(model)).graph) == left
    if left == ["Flatten"] or shape != (2, 0, 4):  # for which the computed 0 copies the 2, and the original fails
        survives(model, tmp_path, x=np.ones(shape, "f"))


def test_a_computed_zero_copies_a_size(tmp_path):
    nodes = "t = Concat<axis = 0>(h, rest) r = Reshape(x, t) y = Shape(r)"
    model = parsed(f"g (float[n, h, 4] x) => (int64[2] y) <{AXES}> {{ {SIZES} {nodes} }}")
    assert wb.Session(wb.load(model)).run("y", {"x": np.ones((2, 0, 4), "f")}).tolist() == [2, 0]
    survives(model, tmp_path, x=np.ones((2, 0, 4), "f"))


@pytest.mark.parametrize(
    ("weight", "left"),
    [
        ("b = DequantizeLinear(codes, scale, zero)", []),
        ("q = QuantizeLinear(floats, scale, zero) b = DequantizeLinear(q, scale, zero)", []),
        ("d = DequantizeLinear(codes, scale, zero) b = Transpose<perm = [1, 0]>(d)", ["Transpose"]),
    ],
)
def test_a_quantized_group_stays_whole(weight, left, tmp_path):
    program = f"a = DequantizeLinear(x, scale, zero) {weight} c = MatMul(a, b) y = QuantizeLinear(c, scale, zero)"
    model = parsed(f"g (uint8[n, 2] x) => (uint8[n, 2] y) <float scale = {{0.5}}, uint8 zero = {{3}}> {{ {program} }}")
    with_weights(model, codes=np.uint8([[1, 2], [5, 9]]), floats=np.float32([[1, 2], [0, -1]]))
    saved = survives(model, tmp_path, x=np.uint8([[4, 7]]))
    wanted = ["DequantizeLinear", "DequantizeLinear", "MatMul", "QuantizeLinear", *left]
    assert sorted(node.op_type for node in saved.graph.node) == wanted
    assert "quantized weight" in str(wb.optimize(wb.load(model)).why("b"))


def test_no_shape_is_read_from_inside_a_quantized_group():
    program = """a = DequantizeLinear(x, scale) t = Transpose(a) y = QuantizeLinear(t, scale)
        s = Shape(x) n = Gather(s, first) h = Gather(s, second) sizes = Concat<axis = 0>(h, n)"""
    model = parsed(
        f"g (uint8[n, h] x) => (uint8[h, n] y, int64[2] sizes) <{AXES}, float scale = {{2}}> {{ {program} }}"
    )
    small = wb.optimize(wb.load(model)).graph
    assert [small.nodes[name].op for name in small.topology.users("t")] == ["QuantizeLinear"]


@pytest.mark.parametrize("deviation", [1e-4, 1e-2])
@pytest.mark.parametrize("weight", [1, 1e-4])
def test_a_mean_that_dwarfs_the_deviation_is_subtracted_first(deviation, weight):
    model = parsed(
        "g (float[1, 1, 4] x) => (float[1, 1, 1] y) { a = Sub(x, mean) b = Div(a, deviation) y = Conv(b, w) }"
    )
    w = np.float32([[[0.3, -0.7, 1.1, 0.9]]]) * np.float32(weight)
    graph = wb.load(with_weights(model, mean=np.float32(15), deviation=np.float32(deviation), w=w))
    feeds = {"x": np.float32(15 + deviation * np.array([[[1, 2, -1, 1]]]))}
    exact = wb.Session(graph, optimize=False).run("y", feeds)
    np.testing.assert_allclose(wb.Session(wb.optimize(graph).graph).run("y", feeds), exact, 1e-5)


@pytest.mark.parametrize("opset", [11, 14])
def test_two_equal_sequences_are_saved_as_the_opset_allows(opset, tmp_path):
    program = "a = SequenceConstruct(x, x) b = SequenceConstruct(x, x)"
    model = parsed(f"g (float[2] x) => (seq(float[2]) a, seq(float[2]) b) {{ {program} }}", opset)
    saved = survives(model, tmp_path, x=np.float32([1, 2]))
    assert [node.op_type for node in saved.graph.node][1] == ("Identity" if opset == 14 else "SequenceConstruct")


def test_joining_at_a_sequence_in_an_opset_without_an_identity_for_it(tmp_path):
    first = parsed("g (float[2] x) => (seq(float[2]) s) { s = SequenceConstruct(x, x) }", 11)
    second = parsed("g (seq(float[2]) t) => (float[4] y) { y = ConcatFromSequence<axis = 0>(t) }", 11)
    wb.save(wb.join(wb.load(first), wb.load(second), {"t": "s"}), tmp_path / "joined.onnx")
    assert runtime(tmp_path / "joined.onnx").run(None, {"x": np.float32([1, 2])})[0].tolist() == [1, 2, 1, 2]


def test_a_model_without_the_default_opset(tmp_path):
    scaler = "ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x)"
    header = '<ir_version: 7, opset_import: ["ai.onnx.ml": 1]> g (float[1, 1] x) => (float[1, 1] y, float[1, 1] z)'
    model = onnx.parser.parse_model(f"{header} {{ y = {scaler} z = {scaler} }}")
    survives(model, tmp_path, x=np.float32([[3]]))
    joined = wb.join(wb.load(model), wb.load(model), {"x": "y"})
    wb.save(joined, tmp_path / "joined.onnx")
    onnx.checker.check_model(tmp_path / "joined.onnx", full_check=True)
    for run in (wb.Session(joined).run, runtime(tmp_path / "joined.onnx").run):
        assert run(["z"], {"x": np.float32([[3]])})[0].tolist() == [[6]]


BATCH_OF_ONE = "g (float[1, 4] x) => (float[1, 4] y) <int64[2] t = {1, 4}> { a = Relu(x) y = Reshape(a, t) }"


@pytest.mark.parametrize("rewrite", [wb.optimize, wb.fold_constants])
@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 4), "could not run at all. The Reshape node 'y'"), (("batch", 4), "batch must be 1"), ((None, 4), "be 1")],
)
def test_sizes_at_which_the_model_cannot_run_are_refused(rewrite, shape, message):
    with pytest.raises(wb.ShapeError, match=message):
        rewrite(wb.load(parsed(BATCH_OF_ONE)), input_shapes={"x": shape})


def test_a_size_that_fails_in_one_branch_only_is_taken():
    model = parsed("""g (float[n] x, bool flag) => (float[?] y) <int64[1] t = {4}> { y = If(flag) <
        then_branch = a () => (float[?] r) { r = Reshape(x, t) },
        else_branch = b () => (float[?] r) { r = Neg(x) }> }""")
    small = wb.optimize(wb.load(model), input_shapes={"x": (1,)}).graph
    assert wb.Session(small).run("y", {"x": np.float32([2]), "flag": False}).tolist() == [-2]
    with pytest.raises(wb.ShapeError, match="could not run at all"):
        wb.optimize(wb.load(model), input_shapes={"x": (1,)}, input_values={"flag": True})


def test_a_stored_shape_counts_only_for_the_input_shape_that_it_was_stored_for():
    text = "g (float[1, 4] x, float[1] z) => (float[1, 4] y, float[1] b) <float[1, 4] a> "
    graph = wb.load(parsed(text + "{ a = acme.Gelu(x) y = Relu(a) b = Neg(z) }", domains=', "acme": 1'))
    assert wb.infer_shapes(graph, {"x": (1, 4), "z": (8,)})["y"].dims == (1, 4)
    assert wb.infer_shapes(graph, {"x": (8, 4)})["y"].dims is None
    assert wb.infer_shapes(graph, {"x": ("batch", 4)})["y"].dims is None


@pytest.mark.parametrize(
    "layer", ["m{0} = MatMul(y{0}, w{0}) s{0} = Mul(m{0}, half)", "k{0} = Mul(w{0}, half) s{0} = MatMul(y{0}, k{0})"]
)
def test_weights_that_are_made_of_mapped_ones_stay_out_of_memory(layer, tmp_path):
    side, layers = 512, 16  # 1 MiB each
    program = " ".join(f"{layer.format(index)} y{index + 1} = Abs(s{index})" for index in range(layers))
    model = parsed(f"g (float[1, {side}] y0) => (float[1, {side}] y{layers}) <float half = {{0.5}}> {{ {program} }}")
    with_weights(model, **{f"w{index}": np.eye(side, dtype="f") * (index + 1) for index in range(layers)})
    onnx.save(model, tmp_path / "large.onnx", save_as_external_data=True, location="large.onnx.data")
    graph = wb.load(tmp_path / "large.onnx")
    wb.optimize(wb.load(parsed(BATCH_OF_ONE)))  # so that no import is counted
    tracemalloc.start()
    try:
        small = wb.optimize(graph).graph
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Mul" not in ops(small)
    assert peak < 6 << 20
    wb.save(small, tmp_path / "small.onnx")
    y = wb.Session(wb.load(tmp_path / "small.onnx")).run(f"y{layers}", {"y0": np.ones((1, side), "f")})
    np.testing.assert_allclose(y, np.prod(np.arange(1, layers + 1) / 2), 1e-5)
