"""`wb.relax` frees a batch, or names the node at which rows mix."""

import numpy as np
import onnx
import onnxruntime
import pytest

import workbench as wb
from tests.dialects.kits import KITS
from tests.dialects.tflite import oracle
from tests.dialects.tflite.cases import drawn
from tests.dialects.tflite.models import FLOAT, Kind, Model
from workbench.errors import ArgumentError, GraphError

RANDOM = np.random.default_rng(0)


def graph_of(shape, nodes, **constants):
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float{shape} x) => (y) {{ {nodes} }}'
    model = onnx.parser.parse_model(text)
    for name, value in constants.items():
        array = RANDOM.normal(size=value).astype(np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return wb.load(onnx.shape_inference.infer_shapes(model))


def attention(batch):
    """As PyTorch's MultiheadAttention is traced: steps first, and the batch merged with steps and heads."""
    heads = "".join(
        f"{n}1 = MatMul(flat, w{n}) {n}2 = Reshape({n}1, split) {n}3 = Transpose<perm=[1,0,2]>({n}2) " for n in "qkv"
    )
    nodes = f"""
        all = Concat<axis=1>(token, x) t = Transpose<perm=[1,0,2]>(all) flat = Reshape(t, rows) {heads}
        k4 = Transpose<perm=[0,2,1]>(k3) s = MatMul(q3, k4) p = Softmax(s) o = MatMul(p, v3)
        o2 = Transpose<perm=[1,0,2]>(o) o3 = Reshape(o2, steps) y = Transpose<perm=[1,0,2]>(o3)"""
    token = np.float32([[[1, 2, 3, 4, 5, 6]]] * batch)
    sizes = {"rows": [2 * batch, 6], "split": [2, 3 * batch, 2], "steps": [2, batch, 6]}
    return graph_of(f"[{batch},1,6]", nodes, token=token, wq=(6, 6), wk=(6, 6), wv=(6, 6), **sizes)


BRANCHES = """
    c = Greater(one, zero)
    y = If<then_branch = a () => (float[] p) { p = Neg(r) }, else_branch = b () => (float[] q) { q = Abs(r) }>(c)"""
FREED = {
    "attention": lambda: attention(1),
    "attention of two": lambda: attention(2),
    "as many heads as rows": lambda: attention(3),
    "flatten": lambda: graph_of("[1,2,3]", "f = Reshape(x, s) y = MatMul(f, w)", s=[1, -1], w=(6, 2)),
    "squeeze": lambda: graph_of("[1,3]", "f = Squeeze(x) g = Relu(f) y = Unsqueeze(g, a)", a=[0]),
    "expand": lambda: graph_of("[2,1,3]", "y = Expand(x, s)", s=[2, 2, 3]),
    "slice": lambda: graph_of("[1,4]", "y = Slice(x, a, b)", a=[0, 1], b=[1, 3]),
    "resize": lambda: graph_of("[1,1,2,2]", 'y = Resize(x, "", "", s)', s=[1, 1, 4, 4]),
    "equal rows": lambda: graph_of("[2,2]", "y = Add(x, c)", c=np.float32([[1, 2], [1, 2]])),
    "first state": lambda: graph_of(
        "[1,2,3]",
        't = Transpose<perm=[1,0,2]>(x) a, h = LSTM<hidden_size=1>(t, w, r, "", "", z, z) y = Squeeze(h, first)',
        w=(1, 4, 3), r=(1, 4, 1), z=(1, 1, 1), first=[0],
    ),
    "branches": lambda: graph_of("[1,2,3]", "r = Reshape(x, s)" + BRANCHES, s=[1, 6], one=1, zero=0),
}  # fmt: skip


def singly(graph, x, size):
    session = wb.Session(graph)
    rows = [session.run("y", {"x": np.repeat(row[None], size, 0)})[:1] for row in x]
    return np.concatenate(rows)


@pytest.mark.parametrize("name", FREED)
def test_any_batch_gives_the_single_runs_stacked(name, tmp_path):
    graph = FREED[name]()
    size, *others = wb.infer_shapes(graph)["x"].dims
    wb.save(wb.relax(graph, {"x": ("batch", *others)}), path := tmp_path / "free.onnx")
    assert str(wb.infer_shapes(wb.load(path))["y"].dims[0]) == "batch"
    for count in (1, 5):
        x = RANDOM.normal(size=(count, *others)).astype(np.float32)
        (found,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
        np.testing.assert_allclose(found, singly(graph, x, size), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("size", [1, 2])
def test_another_size_may_be_open_and_the_target_computed(size):
    nodes = "n = Shape<start=1, end=2>(x) s = Concat<axis=0>(b, n, h) y = Reshape(x, s)"
    free = wb.relax(graph_of(f"[{size},seq,4]", nodes, b=[size], h=[2, 2]), {"x": ("batch", "seq", 4)})
    x = RANDOM.normal(size=(3, 7, 4)).astype(np.float32)
    np.testing.assert_array_equal(wb.Session(free).run("y", {"x": x}), x.reshape(3, 7, 2, 2))


def test_a_batch_that_was_opened_only_at_the_input_is_freed_inside():
    free = wb.relax(graph_of("[n,2,3]", "y = Reshape(x, s)", s=[2, 6]), {"x": ("batch", 2, 3)})
    assert str(wb.infer_shapes(free)["y"]) == "float32[batch, 6]"


@pytest.mark.parametrize(
    ("size", "nodes", "constants"),
    [
        (2, "[mix] y = MatMul(w, x)", {"w": (2, 2)}),
        (1, "[mix] y = Softmax<axis=0>(x)", {}),
        (1, "[mix] m = ReduceMean(x) y = Sub(x, m)", {}),
        (1, "[mix] y = CumSum(x, a)", {"a": 0}),
        (1, "[mix] y = Gather(x, a)", {"a": 0}),
        (2, "[mix] y = Add(x, c)", {"c": (2, 3)}),
        (1, "[mix] y = Slice(x, a, b)", {"a": [-100], "b": [2**40]}),
        (1, "n = Shape<end=1>(x) f = Cast<to=1>(n) [mix] y = Div(x, f)", {}),
        (1, "[mix] r = RandomNormalLike(x) y = Add(x, r)", {}),
    ],
)
def test_rows_that_mix_are_refused_with_the_node(size, nodes, constants):
    with pytest.raises(GraphError, match=r"cannot be freed: the \w+ node 'mix'"):
        wb.relax(graph_of(f"[{size},3]", nodes, **constants), {"x": ("batch", 3)})


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1, 3), "have none"), (("a", "b"), "a for 1, b for 3"), (("batch", 4), r"is float32\[1, 3\]")],
)
def test_the_shapes_must_name_one_size(shape, message):
    with pytest.raises(ArgumentError, match=message):
        wb.relax(graph_of("[1,3]", "y = Neg(x)"), {"x": shape})


def test_samples_take_the_place_of_made_up_feeds():
    graph = graph_of("[1,3]", "y = Reshape(x, s)", s=[1, 3, 1])
    samples = [{"x": [[1, 2, 3]]}, {"x": [[4, 5, 6]]}]
    assert str(wb.infer_shapes(wb.relax(graph, {"x": ("n", 3)}, samples))["y"]) == "float32[n, 3, 1]"
    with pytest.raises(ArgumentError, match="two samples or more"):
        wb.relax(graph, {"x": ("n", 3)}, samples[:1])


@pytest.mark.parametrize("kit", KITS[:3], ids=repr)
def test_each_format_is_relaxed_and_saved(kit, tmp_path):
    graph = kit.graph(lambda x: x.reshaped(2, 3, 2).relu().then("add", [[[1, 2]]] * 2), (2, 6))
    wb.save(wb.relax(graph, {"x": ("batch", 6)}), path := tmp_path / f"free{kit.suffix}")
    x = RANDOM.normal(size=(5, 6)).astype(np.float32)
    expected = np.maximum(x, 0).reshape(5, 3, 2) + np.float32([1, 2])
    np.testing.assert_array_equal(wb.Session(wb.load(path)).run("y", {"x": x}), expected)


def test_litert_runs_a_relaxed_quantized_model(tmp_path):
    model, kind = Model(), Kind("int8", 0.5, 3)
    codes = model.op("QUANTIZE", [model.input(np.zeros((1, 2), np.float32))], kind)
    joined = model.op("CONCATENATION", [model.constant(np.int8([[5]]), kind), codes], kind, axis=1)
    model.gives(model.op("DEQUANTIZE", [model.op("RESHAPE", [joined], kind, new_shape=[1, 3, 1])], FLOAT))
    wb.save(wb.relax(wb.load(model.bytes()), {"t0": ("batch", 2)}), path := tmp_path / "free.tflite")
    litert = oracle.interpreter(path.read_bytes())
    litert.resize_tensor_input(litert.get_input_details()[0]["index"], (2, 2), strict=True)
    litert.allocate_tensors()
    litert.set_tensor(litert.get_input_details()[0]["index"], np.float32([[2, 3], [4, 5]]))
    litert.invoke()
    assert litert.get_tensor(litert.get_output_details()[0]["index"]).tolist() == [[[1], [2], [3]], [[1], [4], [5]]]


def test_tensorflow_runs_a_relaxed_saved_model_with_a_loop(tf, tmp_path):
    module = tf.Module()
    module.token = tf.Variable([[7.0]])

    @tf.function(input_signature=[tf.TensorSpec((1, 2, 2), name="x")])
    def serve(x):
        joined = tf.concat([module.token, tf.reshape(x, (1, 4))], 1)
        return {"y": tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, 2 * y), (0, joined))[1]}

    tf.saved_model.save(module, tmp_path / "fixed", serve)
    free = wb.relax(wb.load(tmp_path / "fixed"), {"x": ("batch", 2, 2)})
    wb.save(free, tmp_path / "free", format="saved_model")
    loaded = tf.saved_model.load(tmp_path / "free")
    found = loaded.signatures["serving_default"](x=tf.ones((3, 2, 2)))["y"]
    assert found.numpy().tolist() == [[56, 8, 8, 8, 8]] * 3


def test_a_state_that_a_run_writes_is_refused():
    with pytest.raises(GraphError, match="ASSIGN_VARIABLE node 'assign_variable' carries a state"):
        wb.relax(wb.load(drawn("VARIABLE/float32", 0).bytes()), {"t0": ("batch",)})
