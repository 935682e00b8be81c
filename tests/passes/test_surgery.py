"""`rename`, `replace` and `join`, in both formats."""

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed, runtime

X = np.float32([[1, -2], [3, 4]])


def run(graph, fetch="y", **feeds):
    return wb.Session(graph).run(fetch, feeds or {"x": X}).tolist()


def built(compute, dtype="float32", shape=(None, 2)):
    b = wb.Builder()
    return b.graph(y=compute(b.placeholder("x", dtype, shape)))


def onnx_graph(nodes, opset=17, ends="(float[n, 2] x) => (float[n, 2] y)", more="", domains=""):
    return wb.load(parsed(f"g {ends} {{ {nodes} }} {more}", opset, domains=domains))


def in_the_runtime(graph, folder, **feeds):
    wb.save(graph, folder / "saved.onnx")
    onnx.checker.check_model(folder / "saved.onnx", full_check=True)
    return runtime(folder / "saved.onnx").run(None, feeds or {"x": X})[0].tolist()


def saved_and_loaded(graph, path):
    wb.save(graph, path)
    return wb.load(path)


@wb.function
def layer(x):
    return wb.op.Relu(x, name="act")


def test_renamed_ends_reach_the_file(tmp_path):
    graph = saved_and_loaded(wb.rename(built(lambda x: -x), {"x": "y", "y": "x"}), tmp_path / "swapped.pb")
    assert run(graph, "x", y=X) == (-X).tolist()
    graph = onnx_graph("a = Sub(x, z) y = Neg(a)", ends="(float[n, 2] x, float z) => (float[n, 2] y)")
    graph = wb.rename(graph, {"x": "rows", "a": "gap", "y": "scores"})
    assert in_the_runtime(graph, tmp_path, rows=X, z=np.array(1, "f")) == (1 - X).tolist()
    saved = onnx.load(tmp_path / "saved.onnx").graph
    assert [value.name for value in (*saved.input, *saved.output)] == ["rows", "z", "scores"]
    assert saved.node[0].output == ["gap"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [({"y": "x"}, "named 'x'"), ({"x": "a", "y": "a"}, "named 'a'"), ({"y": "a b"}, "no name"), ({"z": "a"}, "'z'")],
)
def test_a_bad_renaming_is_refused(names, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.rename(built(lambda x: -x), names)


def test_a_node_inside_a_call_is_renamed_and_replaced():
    graph = wb.rename(built(layer), {"act": "activation"})
    assert run(graph, "activation") == np.maximum(X, 0).tolist()
    replaced = wb.replace(graph, "activation", lambda x: x * 2.0)
    assert run(replaced) == run(replaced, "activation") == (2 * X).tolist() and replaced.functions


def test_of_two_calls_only_the_named_one_changes():
    graph = built(lambda x: layer(x) + layer(-x))
    first = next(name for name, node in graph.nodes.items() if "Call" in node.op)
    assert run(wb.replace(graph, f"{first}/act", wb.op.Neg)) == (np.maximum(-X, 0) - X).tolist()


def test_a_node_in_a_loop_is_replaced(tmp_path):
    text = """n = Constant<value_int = 2>() y = Loop(n, , x) <body = b (int64 i, bool c, float[?, 2] v)
        => (bool d, float[?, 2] w) { d = Identity(c) step = Neg(v) w = Add(v, step) }>"""
    replaced = wb.replace(onnx_graph(text), "step", onnx_graph("y = Add(x, x)"))
    assert run(replaced) == in_the_runtime(replaced, tmp_path) == (9 * X).tolist()


def test_a_replacement_may_leave_out_the_weights(tmp_path):
    graph = wb.example("digits.onnx")
    ends = "(float[n, 512] x) => (float[n, 10] y) <int64[1] s = {0}, int64[1] e = {10}, int64[1] a = {1}>"
    replaced = wb.replace(graph, "/dense/MatMul", onnx_graph("y = Slice(x, s, e, a)", ends=ends))
    feeds = wb.example_feeds("digits.onnx")
    rows, product = wb.Session(replaced).run(["/flatten/Reshape", "/dense/MatMul_output_0"], feeds)
    assert product.tolist() == rows[:, :10].tolist()
    np.testing.assert_allclose(
        in_the_runtime(replaced, tmp_path, **feeds), run(replaced, "probabilities", **feeds), 1e-3
    )


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        (lambda x: x.astype("int32"), "takes float32, but .* is int32"),
        (lambda x: x[:, :, :, :3], "does not fit"),
        (lambda x, other: x, "must take the node's 1 input"),
        (built(lambda x: x), r"takes float32\[\?, 2\], but 'conv1/norm/fused:0' is float32\[image.0, 8, 8, 16\]"),
        (wb.example("digits.onnx"), "two formats"),
    ],
)
def test_a_replacement_that_does_not_fit_is_refused(by, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.replace(wb.example(), "conv1/Relu", by)


def test_a_graph_joins_itself_and_its_output_keeps_its_name(tmp_path):
    twice = wb.join(*[built(lambda x: layer(x) * 2.0)] * 2, {"x": "y"})
    assert (list(twice.inputs), list(twice.outputs)) == (["x"], ["y"])
    assert run(twice) == run(saved_and_loaded(twice, tmp_path / "twice.pb")) == (4 * np.maximum(X, 0)).tolist()


def test_variables_of_one_name_stay_two():
    def scaled(factor):
        def compute(x):
            handle = x.builder.add("VarHandleOp", name="w", dtype="float32", shape=(), shared_name="w")
            return x * wb.op.ReadVariableOp(handle, dtype="float32")

        graph = built(compute)
        return graph.with_nodes(graph.nodes.values(), variables={"w": np.array(factor, "f")})

    assert run(wb.join(scaled(2), scaled(5), {"x": "y"})) == (10 * X).tolist()


def test_functions_of_one_name_stay_two(tmp_path):
    def calling(op):
        more = f'<domain: "l", opset_import: ["": 17]> F (a) => (b) {{ b = {op}(a) }}'
        return onnx_graph("y = l.F(x)", more=more, domains=', "l": 1')

    joined = wb.join(calling("Abs"), calling("Neg"), {"x": "y"})
    assert run(joined) == in_the_runtime(joined, tmp_path) == (-np.abs(X)).tolist()


def test_an_input_that_is_not_connected_stays_an_input(tmp_path):
    second = onnx_graph("y = Sub(x, z)", ends="(float[n, 2] z, float[n, 2] x) => (float[n, 2] y)")
    joined = wb.join(onnx_graph("inner = Abs(x) y = Neg(inner)"), second, {"z": "inner"})
    assert list(joined.inputs) == ["x", "second/x"]
    assert in_the_runtime(joined, tmp_path, x=X, **{"second/x": 0 * X}) == (-np.abs(X)).tolist()


def test_opsets_are_joined_only_where_no_op_changes(tmp_path):
    joined = wb.join(onnx_graph("y = Neg(x)", 13), onnx_graph("y = Relu(x)", 17), {"x": "y"})
    assert in_the_runtime(joined, tmp_path) == np.maximum(-X, 0).tolist()
    with pytest.raises(wb.WorkbenchError, match="Softmax differs"):
        wb.join(onnx_graph("y = Softmax(x)", 11), onnx_graph("y = Softmax(x)", 17), {"x": "y"})


@pytest.mark.parametrize("second", [built(lambda x: x, "int32"), built(lambda x: x, shape=(None, 3))])
def test_a_join_that_does_not_fit_is_refused(second):
    with pytest.raises(wb.ShapeError, match="The input 'x' takes"):
        wb.join(built(lambda x: -x), second, {"x": "y"})


def test_the_replacement_takes_the_name_itself():
    assert wb.replace(wb.example(), "conv1/Relu", wb.op.Elu).nodes["conv1/Relu"].op == "Elu"
    assert wb.replace(onnx_graph("y = Neg(x)"), "y", onnx_graph("y = Abs(x)")).nodes["y"].op == "Abs"
