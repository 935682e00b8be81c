"""ONNX graphs through the analyses, the passes, the runtime and the views."""

import json
import pickle

import numpy as np
import onnx
import pytest
from onnx import helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed, survives
from workbench.cli import main
from workbench.views.model.meanings import Meaning, TensorValue
from workbench.views.model.outline import Outline
from workbench.views.model.values import preview

X = np.float32([[1, -2], [3, 4]])
BRANCHES = """g (float[2, 2] x, bool flag) => (float[2, 2] y) { a = Abs(x)
    y = If(flag) <then_branch = t () => (float[2, 2] r) <float one = {1}> { two = Add(one, one) r = Mul(a, two) },
                  else_branch = e () => (float[2, 2] r) { r = Identity(x) }> }"""
LOOP = """g (float[2] x, int64 n) => (float[2] y, float[?, 2] all) { step = Neg(x)
    y, all = Loop(n, , x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w, float[2] row) {
        d = Identity(c) w = Add(v, step) row = Log(w) }> }"""


def ops_in(graph):
    return [node.op_type for node in graph.node if node.op_type not in ("Constant", "Identity")]


def test_a_value_wins_over_a_node_of_its_name(tmp_path):
    model = parsed("g (float[2, 2] x) => (float[1, 2] s) { s = Identity(x) }")
    del model.graph.node[:]
    model.graph.node.append(helper.make_node("Split", ["x"], ["onnx::a", "b"], name="s", axis=0))
    model.graph.node.append(helper.make_node("Neg", ["b"], ["s:1"], name="b"))
    model.graph.node.append(helper.make_node("Add", ["onnx::a", "s:1"], ["s"], name="sum"))
    survives(model, tmp_path, x=X)
    got = wb.Session(wb.load(model)).run(["b", "s:1", "s", "sum"], {"x": X})
    assert [value.tolist() for value in got] == [[[3, 4]], [[-3, -4]], [[-2, -6]], [[-2, -6]]]


def test_messages_use_the_names_of_values():
    graph = wb.load(parsed("g (float[n, 2] x, float[3] z) => (float[n, 2] y) { wide = Abs(x) y = Add(wide, z) }"))
    assert "wide is float32[n, 2]" in str(wb.infer_shapes(graph).errors[0])
    with pytest.raises(wb.ExecutionError, match=r"wide is float32\[2, 2\], z is float32\[3\]"):
        wb.Session(graph).run("y", {"x": X, "z": np.ones(3, "f")})


def test_sizes_of_one_name_are_shown_as_one_and_prove_nothing():
    model = parsed(
        """g (float[n, n, "a + 1", ?, ?] x) => (bool y) {
        s = Shape<end = 1>(x) t = Shape<start = 1, end = 2>(x) y = Equal(s, t) }"""
    )
    graph = wb.load(model)
    assert str(wb.infer_shapes(graph)["x"]) == "float32[n, n, x.2, x.3, x.4]"
    assert wb.evaluate_constant(graph, "y").value is None
    assert wb.evaluate_constant(graph, "y", shapes=wb.infer_shapes(graph)).value is None
    stated = wb.infer_shapes(graph, {"x": ("n", "n", 1, 1, 1)})
    assert wb.evaluate_constant(graph, "y", shapes=stated).value.tolist() == [True]
    assert wb.Session(graph).run("y", {"x": np.ones((2, 3, 1, 1, 1), "f")}).tolist() == [False]


@pytest.mark.parametrize(
    ("node", "opset", "cause"),
    [
        ("y = Softmax<axes = 1>(x)", 17, "no attribute 'axes'"),
        ("s = Shape(x) y = Add(x, s)", 17, "must have one type"),
        ("y = Add(x)", 17, "1 input"),
        ("y = Gelu(x)", 17, "no kernel"),
        ("y = Add<broadcast = 1>(x, x)", 6, "older than 7"),
        ("y = Neg(x)", 500, "opset 500"),
        ("y = Input(x)", 17, r"ai\.onnx\.Input"),
    ],
)
def test_what_an_opset_does_not_mean_is_not_run(node, opset, cause):
    graph = wb.load(parsed(f"g (float[2, 2] x) => (float[2, 2] y) {{ {node} }}", opset))
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.Session(graph).run("y", {"x": X})


def test_an_unknown_op_has_hints_and_can_be_given_a_kernel(own_ops, tmp_path):
    text = "g (float[n, 2] x) => (float[n, 2] y) <float[n, 2] a> { a = acme.Scale<by = 3.0>(, x) y = Neg(a) }"
    graph = wb.load(parsed(text, domains=', "acme": 1'))
    assert str(wb.infer_shapes(graph)["y"]) == "float32[n, 2]"
    with pytest.raises(wb.UnsupportedOpError, match="dialect='onnx'"):
        wb.Session(graph).run("y", {"x": X})

    @wb.register_op("acme.Scale", dialect="onnx")
    def scale(offset, x, *, by):
        return x * by if offset is None else x * by + offset

    assert wb.Session(graph).run("y", {"x": X}).tolist() == (-3 * X).tolist()


def test_a_users_op_stays_in_its_dialect(own_ops):
    wb.register_op("Relu")(lambda x: x)
    graph = wb.load(parsed("g (float[2, 2] x) => (float[2, 2] y) { y = Relu(x) }"))
    assert wb.Session(graph).run("y", {"x": X}).min() == 0
    wb.register_op("Relu", dialect="onnx")(lambda x: -x)
    assert wb.Session(graph).run("y", {"x": X}).min() == -4


def test_an_edit_gets_its_types(tmp_path):
    graph = wb.load(parsed("g (float[2, 2] x) => (float[2, 2] y) { a = Abs(x) y = Neg(a) }"))

    def in_integers(graph):
        cast = wb.Node("whole", "Cast", ("x:0",), attrs={"to": onnx.TensorProto.INT32})
        return graph.with_nodes(
            [graph.nodes["x"], cast, graph.nodes["a"]._replace(inputs=("whole:0",)), graph.nodes["y"]]
        )

    edited = in_integers(graph)
    assert wb.Session(edited).run("y", {"x": X}).dtype == "int32"
    wb.save(edited, tmp_path / "edited.onnx")
    onnx.checker.check_model(tmp_path / "edited.onnx", full_check=True)


@pytest.mark.parametrize("flag", [True, False])
def test_passes_go_inside_branches(flag, tmp_path):
    (branching,) = [n for n in survives(parsed(BRANCHES), tmp_path, x=X, flag=np.array(flag)).graph.node if n.attribute]
    assert {each.name: ops_in(each.g) for each in branching.attribute} == {"then_branch": ["Mul"], "else_branch": []}


def test_a_pinned_flag_decides_a_branch(tmp_path):
    wb.save(wb.optimize(wb.load(parsed(BRANCHES)), input_values={"flag": True}).graph, tmp_path / "pinned.onnx")
    graph = onnx.load(tmp_path / "pinned.onnx").graph
    assert ops_in(graph) == ["Abs", "Mul"] and [value.name for value in graph.input] == ["x"]


def test_a_local_function_takes_each_type_attribute_and_optional_input(tmp_path):
    text = """g (float[2, 2] x) => (float[2, 2] y, int64[2] z) <float top = {2}> {
            s = Shape(x) y = l.Capped<axis = 0>(x, top) z = l.Capped(s) }
        <domain: "l", opset_import: ["": 17]> Capped <axis: int = -1> (a, most) => (b) {
            inner = Clip(a, , most) along = Constant<value_int: int = @axis>() b = CumSum(inner, along) }"""
    model = parsed(text, domains=', "l": 1')
    assert not survives(model, tmp_path, x=X).functions
    assert wb.Session(wb.load(model)).run("y/inner", {"x": X}).tolist() == [[1, -2], [2, 2]]


@pytest.mark.parametrize("executor", ["compiled", "dataflow"])
def test_a_loop_traces_its_iterations(executor):
    graph = wb.load(parsed(LOOP))
    assert str(wb.infer_shapes(graph)["row"]) == "float32[2]"
    trace = wb.Session(graph, executor=executor).trace("all", {"x": np.float32([1, 2]), "n": 3})
    assert [event.iteration for event in trace.events if event.op == "Log"] == [(0,), (1,), (2,)]
    assert (trace.first_nonfinite().op, trace.first_nonfinite().iteration) == ("Log", (0,))


def test_strings_sequences_and_optionals_are_pythons():
    text = """g (seq(string) words, optional(float[2]) maybe) => (seq(string) more, bool given) {
        word = Constant<value_string = "é">() more = SequenceInsert(words, word) given = OptionalHasElement(maybe) }"""
    session = pickle.loads(pickle.dumps(wb.Session(wb.load(parsed(text)))))
    more, given = session.run(["more", "given"], {"words": [b"a", "b"], "maybe": None})
    assert [word.item() for word in more] == ["a", "b", "é"] and not given
    with pytest.raises(wb.WorkbenchError, match="takes sequence<string>, but was given a str, not a list"):
        session.run("more", {"words": "a"})


def test_compare_looks_into_sequences():
    def graph(op):
        return wb.load(
            parsed(f"g (float[2] x) => (seq(float[2]) y) {{ {op}_ = {op}(x) y = SequenceConstruct({op}_) }}")
        )

    assert wb.compare(graph("Abs"), graph("Relu"), {"x": [1, 2]})
    assert wb.compare(graph("Abs"), graph("Neg")).first_difference == "Abs_"


def test_scopes_come_from_names_and_from_namespaces():
    assert {"conv1", "conv2", "flatten", "dense"} <= {group.name for group in Outline(wb.example("digits.onnx")).groups}
    model = parsed("g (float x) => (float y) { a = Abs(x) b = Neg(a) c = Abs(b) y = Neg(c) }")
    for position, node in enumerate(model.graph.node):
        namespace = f": Net/net: Stack/net.layers.{position // 2}: Layer/{node.output[0]}: aten.op"
        node.metadata_props.add(key="namespace", value=namespace)
    assert {"net/layers.0", "net/layers.1"} <= {group.name for group in Outline(wb.load(model)).groups}


def test_a_picture_with_its_channels_first_is_shown_as_one():
    picture = np.random.default_rng(0).random((1, 20, 30, 3))
    first = preview("", TensorValue(picture.transpose(0, 3, 1, 2), Meaning(channels_first=True)))["sheet"]
    last = preview("", TensorValue(picture))["sheet"]
    assert [tile["pixels"] for tile in first["tiles"]] == [tile["pixels"] for tile in last["tiles"]] != []


def test_the_commands(tmp_path, capsys):
    source, small = str(tmp_path / "model.onnx"), str(tmp_path / "small.onnx")
    wb.save(wb.example("digits.onnx"), source)
    assert main(["inspect", source]) == 0
    assert "float32[batch, 1, 8, 8]\n" in capsys.readouterr().out
    assert main(["fold", source, "--optimize", "--check", "-o", small]) == 0
    assert main(["report", small, "-o", str(tmp_path / "report.html")]) == 0
    capsys.readouterr()
    assert main(["run", small, "--random", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["probabilities"]["shape"] == [2, 10]
