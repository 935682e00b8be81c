"""The commands and `compare` take the names of nodes inside calls."""

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.cli import main

X = np.float32([[1, -2]])


@wb.function
def serve(x, weight):
    read = op.ReadVariableOp(weight, dtype="float32", name="read")
    hidden = op.Relu(x @ read, name="hidden/act")
    doubled = wb.while_loop(lambda i, x: i < 1, lambda i, x: (i + 1, op.Mul(x, 2.0, name="double")), 0, hidden)[1]
    return op.Identity(doubled, after=[read])


@wb.function
def wrapper(x, weight):
    inner = serve(x, weight, name="PartitionedCall")
    return op.Identity(inner, after=[inner])


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """Saved and loaded again, so that it has a saver, which writes to the variable."""
    monkeypatch.chdir(tmp_path)
    with wb.Builder() as b:
        weight = op.VarHandleOp(dtype="float32", shape=(2, 3), name="weight", shared_name="weight")
        graph = b.graph(y=wrapper(b.placeholder("x", shape=(None, 2)), weight, name="PartitionedCall_1"))
    graph = graph.with_nodes(graph.nodes.values(), variables={"weight": np.float32([[3, 1, 0], [1, 1, -1]])})
    wb.save(graph, "model", format="saved_model")
    np.save("x.npy", X)
    np.save("hidden.npy", np.float32([[1, 2, 3]]))
    return wb.load("model")


def result(path, *words):
    assert main(["run", path, *words, "-o", "out.npz"]) == 0
    return {name: array.tolist() for name, array in np.load("out.npz").items()}


def test_run_fetches_and_feeds():
    assert result("model", "--feed", "x.npy", "--fetch", "hidden/act") == {"hidden/act": [[1, 0, 2]]}
    assert result("model", "--feed", "hidden/act=hidden.npy") == {"y": [[2, 4, 6]]}
    assert result("model", "--value", "hidden/act=[1, 2, 3]", "--random") == {"y": [[2, 4, 6]]}


def test_fold_cuts_at_an_output():
    assert main(["fold", "model", "--fetch", "hidden/act", "--optimize", "--check", "-o", "front.pb"]) == 0
    assert result("front.pb", "--feed", "x.npy", "--fetch", "hidden/act") == {"hidden/act": [[1, 0, 2]]}


def test_fold_cuts_at_a_shape_or_a_value():
    saving = ["--optimize", "--check", "--format", "saved_model", "-o", "back"]
    assert main(["fold", "model", "--shape", "hidden/act=1,3", *saving]) == 0
    assert result("back", "--feed", "hidden.npy") == {"y": [[2, 4, 6]]}
    assert main(["fold", "model", "--value", "hidden/act=[[4, 5, 6]]", *saving]) == 0
    assert result("back") == {"y": [[8, 10, 12]]}


def test_inspect_explains_a_tensor_in_a_loop(capsys):
    assert main(["inspect", "model", "--shape", "x=5,2", "--why", "hidden/act", "--why", "double"]) == 0
    printed = capsys.readouterr().out
    assert "hidden/act:0 is float32[5, 3]" in printed
    assert "double:0 is float32[5, 3]" in printed and "inside a loop" in printed


def test_report_takes_an_inner_shape():
    assert main(["report", "model", "--shape", "hidden/act=1,3"]) == 0


def test_a_name_outlives_the_inlining_of_its_call(model):
    small = wb.optimize(wb.freeze(model)).graph
    assert wb.Session(small).run("hidden/act", {"x": X}).tolist() == [[1, 0, 2]]
    assert wb.infer_shapes(small, {"x": (5, 2)})["hidden/act"].dims == (5, 3)
    assert "/hidden/act" in str(wb.optimize(small).why("hidden/act"))
    with pytest.raises(KeyError):
        wb.Session(small).run("act", {"x": X})


def test_compare_takes_inner_names(model):
    def smooth(graph):
        return graph.with_nodes(n._replace(op="Softplus") if n.op == "Relu" else n for n in graph.nodes.values())

    small, other = wb.optimize(wb.freeze(model)).graph, wb.optimize(model, passes=[smooth]).graph
    assert wb.compare(model, small, outputs="hidden/act") and wb.compare(small, model, outputs="hidden/act")
    assert wb.compare(model, wb.extract(model, "hidden/act"), outputs="hidden/act")
    assert wb.compare(model, other, outputs="hidden/act").first_difference.endswith("/hidden/act:0")
    assert wb.compare(model, other, {"hidden/act": [[1.0, 2, 3]]})
