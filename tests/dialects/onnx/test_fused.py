"""Layers that are written as one op give the original's answers in ONNX Runtime, at every size."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import assert_same, parsed, runtime
from workbench.cli import main

CONSTANTS = """float zero = {0}, float half = {0.5}, float one = {1}, float two = {2}, float root = {1.4142135},
    float three = {3}, float cubic = {0.044715}, float slope = {0.7978846}, float[1, 1, 1, 1] deep = {0.5},
    float eps = {1e-3}, float low = {-3.4028234e38}, float mild = {-5}, int64[1] last = {-1}, int64[2] middle = {1, 2},
    int64[4] split = {0, 0, 2, 4}, int64[3] joined = {0, 0, 8}, int64[1] rest = {-1}, int64[1] four = {4}"""
WEIGHTS = {"wq": (8, 8), "wk": (8, 8), "wv": (8, 8), "wo": (8, 8), "bq": 8, "bk": 8, "bv": 8, "w": 8, "b": 8}
INPUTS = "float[n, s, 8] x, float[n, t, 8] z, int64[n, s] mask"

GELU = "d = Div(x, root) e = Erf(d) p = Add(e, one) m = Mul(x, p) y = Mul(m, half)"
BY_TANH = """c = Pow(x, three) d = Mul(c, cubic) t = Add(x, d) u = Mul(t, slope) e = Tanh(u) p = Add(e, one)
    h = Mul(half, x) y = Mul(h, p)"""
SPREAD = "sq = Pow(d, two) v = ReduceMean(sq, last) e = Add(v, eps) r = Sqrt(e) n = Div(d, r) "
LAYER_NORM = "m = ReduceMean(x, last) d = Sub(x, m) " + SPREAD + "g = Mul(n, w) y = Add(g, b)"
RMS_NORM = "d = Neg(x) " + SPREAD + "y = Mul(n, w)"
DENSE = "o = MatMul(x, wo) a = Add(bq, o) "
RESIDUAL = DENSE + "f = Add(x, a) "

ADDED = "c = Cast<to = 1>(wide) hidden = Sub(one, c) bias = Mul(hidden, low) masked = Add(scaled, bias) "
SELECTED = "c = Cast<to = 9>(wide) masked = Where(c, scaled, low) "
INFINITE = "c = Cast<to = 9>(wide) bottom = Log(zero) bias = Where(c, zero, bottom) masked = Add(scaled, bias) "
SOFTMAX = "p = Softmax(masked) "
GUARDED = "raw = Softmax(masked) nan = IsNaN(raw) p = Where(nan, zero, raw) "
INTERLEAVED = """other = Constant<value_ints = [0, 0, 4, 2]>() q3 = Reshape(q1, other)
    q2 = Transpose<perm = [0, 1, 3, 2]>(q3)"""


def attention(masking=ADDED, softmax=SOFTMAX, memory="x"):
    projected = "".join(
        f"{k}0 = MatMul({source}, w{k}) {k}1 = Add({k}0, b{k}) {k}2 = Reshape({k}1, split) "
        for k, source in zip("qkv", ("x", memory, memory), strict=True)
    )
    return f"""wide = Unsqueeze(mask, middle) {projected} q = Transpose<perm = [0, 2, 1, 3]>(q2)
        k = Transpose<perm = [0, 2, 3, 1]>(k2) v = Transpose<perm = [0, 2, 1, 3]>(v2)
        scores = MatMul(q, k) scaled = Div(scores, three) {masking} {softmax} o = MatMul(p, v)
        back = Transpose<perm = [0, 2, 1, 3]>(o) all = Reshape(back, joined) y = MatMul(all, wo)"""


def after(first, layer):
    """A layer that takes the last result of some nodes, in place of x."""
    source = first.split(" = ")[-2].split()[-1]
    return first + layer.replace("(x", f"({source}").replace("x)", f"{source})")


def model_of(nodes, opset=18, rank=3, weights=WEIGHTS):
    model = parsed(f"g ({INPUTS}) => (float[{', '.join('?' * rank)}] y) <{CONSTANTS}> {{ {nodes} }}", opset, ir=10)
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(random.normal(size=shape).astype("f") / 2, name))
    return model


def feeds(batch=3, length=5, masks=None, memory=None):
    """Masks with holes, of which the third hides all."""
    random = np.random.default_rng(1)
    memory = length if memory is None else memory
    mask = random.integers(0, 2, (batch if masks is None else masks, memory))
    mask[2:] = 0
    x, z = (random.normal(size=(batch, size, 8)).astype("f") for size in (length, memory))
    return {"x": x, "z": z, "mask": mask}


SIZES = [feeds(), feeds(1, 1), feeds(masks=1), feeds(batch=1, masks=3), feeds(batch=0), feeds(length=0)]


def written(model, folder, samples=SIZES[:2], **options):
    """The ops that are left, of a result that agrees with the original."""
    path = folder / "fused.onnx"
    wb.save(wb.optimize(wb.load(model), **options).graph, path)
    onnx.checker.check_model(path, full_check=True)
    for sample in samples:
        wanted = runtime(model).run(None, sample)
        assert_same(runtime(path).run(None, sample), wanted)
        assert_same([wb.Session(wb.load(path)).run("y", sample)], wanted)
    return [node.op_type for node in onnx.load(path).graph.node if node.op_type not in ("Constant", "Identity")]


@pytest.mark.parametrize(
    ("nodes", "opset", "left"),
    [
        (GELU, 20, ["Gelu"]),
        (BY_TANH, 20, ["Gelu"]),
        (LAYER_NORM, 18, ["LayerNormalization"]),
        ("m = ReduceMean(x, last) d = Sub(x, m) " + SPREAD + "y = Abs(n)", 18, ["LayerNormalization", "Abs"]),
        (RMS_NORM, 23, ["Neg", "RMSNormalization"]),
    ],
)
def test_the_standard_op(nodes, opset, left, tmp_path):
    assert written(model_of(nodes, opset), tmp_path, SIZES) == left


@pytest.mark.parametrize(
    ("model", "stays"),
    [
        (model_of(GELU, 19), "Erf"),
        (model_of(RMS_NORM, 22), "Sqrt"),
        (model_of(GELU.replace("half", "deep"), 20, rank=4), "Erf"),
        (model_of(LAYER_NORM.replace("last", "one_axis").replace("m =", "one_axis = Neg(last) m =", 1)), "Sqrt"),
        (model_of(LAYER_NORM, weights={"w": (3, 1, 8), "b": 8}), "Sqrt"),
        (model_of(after(RESIDUAL, LAYER_NORM.replace("Pow(d, two)", "Mul(d, d)"))), "Sqrt"),
        (model_of(after("i = QuantizeLinear(x, half) f = DequantizeLinear(i, half) ", GELU), 21), "Erf"),
    ],
)
def test_a_layer_that_stays(model, stays, tmp_path):
    assert stays in written(model, tmp_path)


@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        (GELU, ["Gelu"]),
        (after(DENSE, GELU), ["MatMul", "BiasGelu"]),
        (after(DENSE, BY_TANH), ["MatMul", "FastGelu"]),
        ("s = Sigmoid(x) y = Mul(x, s)", ["QuickGelu"]),
        (after(RESIDUAL, LAYER_NORM), ["MatMul", "SkipLayerNormalization"]),
        (DENSE + "f = Add(a, z) y = LayerNormalization(f, w)", ["MatMul", "Add", "Add", "LayerNormalization"]),
    ],
)
@pytest.mark.parametrize("opset", [18, 20])
def test_the_runtimes_op(nodes, left, opset, tmp_path):
    assert written(model_of(nodes, opset), tmp_path, SIZES, target="onnxruntime") == left


@pytest.mark.parametrize(
    "nodes",
    [
        attention(),
        attention("masked = Identity(scaled)"),
        attention(SELECTED),
        attention(INFINITE, GUARDED),
        attention(ADDED, GUARDED),
        attention(ADDED.replace("masked", "first") + "keep = Cast<to = 9>(hidden) masked = Where(keep, low, first)"),
    ],
)
def test_self_attention(nodes, tmp_path):
    left = written(model_of(nodes), tmp_path, SIZES, target="onnxruntime")
    assert left.count("Attention") == 1
    assert not {"Softmax", "Transpose", "Reshape"} & set(left)


def test_attention_to_another_sequence(tmp_path):
    model = model_of(attention(memory="z"))
    samples = [*SIZES, feeds(memory=7), feeds(length=1, memory=4), feeds(memory=0), feeds(length=0, memory=2)]
    assert "Softmax" in written(model, tmp_path, target="onnxruntime")  # either batch may be 1
    shapes = {"x": ("n", "s", 8), "z": ("n", "t", 8)}
    assert "MultiHeadAttention" in written(model, tmp_path, samples, target="onnxruntime", input_shapes=shapes)


def test_heads_that_only_the_next_layer_settles(tmp_path):
    sizes = """n = Shape<end = 1>(x) s = Shape<start = 1>(mask)
        split2 = Concat<axis = 0>(n, s, rest, four) joined2 = Concat<axis = 0>(n, s, rest) """
    nodes = sizes + attention("masked = Identity(scaled)").replace("split", "split2").replace("joined", "joined2")
    assert "Attention" in written(model_of(nodes), tmp_path, target="onnxruntime")
    regrouped = model_of(nodes.replace("<end = 1>(x)", "<end = 1>(mask)"))
    samples = [feeds(batch=2, length=3) | {"mask": np.ones((3, 2), np.int64)}]
    assert "Softmax" in written(regrouped, tmp_path, samples, target="onnxruntime")


@pytest.mark.parametrize(
    "nodes",
    [
        attention(SELECTED.replace("low", "mild")),
        attention(ADDED.replace("masked", "first") + "masked = Mul(first, half)"),
        attention(ADDED, GUARDED.replace("zero", "one")),
        attention(ADDED, "p = Softmax<axis = 2>(masked)"),
        attention().replace("Div(scores, three)", "Mul(scores, zero)"),
        attention().replace("v2 = Reshape(v1, split)", "v3 = Reshape(v1, split) v2 = Relu(v3)"),
        attention().replace("q2 = Reshape(q1, split)", INTERLEAVED),
    ],
)
def test_attention_that_stays(nodes, tmp_path):
    assert "Softmax" in written(model_of(nodes), tmp_path, target="onnxruntime")


def test_inside_a_branch(tmp_path):
    nodes = f"""total = ReduceSum<keepdims = 0>(x) go = Less(total, zero) y = If(go) <
        then_branch = a () => (float[?, ?, ?] r) {{ {GELU.replace("y =", "r =")} }},
        else_branch = b () => (float[?, ?, ?] r) {{ r = Neg(x) }}>"""
    written(model_of(nodes), tmp_path, [feeds(), feeds() | {"x": -feeds()["x"]}], target="onnxruntime")
    branches = onnx.load(tmp_path / "fused.onnx").graph.node[-1].attribute
    assert {node.op_type for branch in branches for node in branch.g.node} == {"Gelu", "Neg"}


def test_inside_a_function_that_stays(tmp_path):
    function = '<domain: "own", opset_import: ["": 18]> Gate (x) => (y) { s = Sigmoid(x) y = Mul(x, s) }'
    model = parsed(f"g ({INPUTS}) => (float[?, ?, ?] y) {{ y = own.Gate(x) }} {function}", 18, domains=', "own": 1')
    assert written(model, tmp_path, passes="prune", target="onnxruntime") == ["Gate"]


@pytest.mark.parametrize(("change", "stored"), [(0, 1), (1, 2)])
def test_a_transposed_weight_is_stored_once(change, stored, tmp_path):
    model = model_of("e = Gather(table, mask) y = MatMul(e, head)", weights={"table": (200, 16)})
    head = numpy_helper.to_array(model.graph.initializer[-1]).T.copy()
    head[3, 7] += change
    model.graph.initializer.append(numpy_helper.from_array(head, "head"))
    for _ in range(2):
        assert written(model, tmp_path).count("Transpose") == 2 - stored
        model = onnx.load(tmp_path / "fused.onnx")
        assert model.ByteSize() // head.nbytes == stored


def test_a_target_that_there_is_not():
    with pytest.raises(wb.WorkbenchError, match=r"no target 'tensorrt'\. Choose from 'onnxruntime'"):
        wb.optimize(wb.example("digits.onnx"), target="tensorrt")
    with pytest.raises(wb.WorkbenchError, match="no target for a tensorflow model"):
        wb.optimize(wb.example("digits"), target="onnxruntime")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(model_of(attention()), "model.onnx")
    assert main(["fold", "model.onnx", "--optimize", "--target", "onnxruntime", "--check", "-o", "fused.onnx"]) == 0
    assert "Attention" in [node.op_type for node in onnx.load("fused.onnx").graph.node]
    assert main(["fold", "model.onnx", "--target", "onnxruntime"]) != 0
    assert "--target needs --optimize" in capsys.readouterr().err
