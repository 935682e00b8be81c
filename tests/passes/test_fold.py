import numpy as np
import pytest

import workbench as wb
from workbench import op


def test_each_step_has_its_subgraph_value_and_reason_and_the_steps_replay(b):
    scale = op.Sqrt(op.AddV2(7.0, 9.0, name="sum"), name="scale", device="/cpu:1")
    done = wb.fold_constants(b.graph(y=b.placeholder("x") * scale))
    (step,) = done.steps
    assert (step.value, set(step.subgraph), step.nodes_saved) == (4, {"sum", "sum/x", "sum/y", "scale"}, 3)
    assert "scale" in step.reason
    assert (done.graph.nodes["scale"].op, done.graph.nodes["scale"].device) == ("Const", "/cpu:1")
    assert "step 1" in str(done.why("sum"))
    assert "'x', which is an input" in str(done.why("y"))


def test_every_graph_along_the_way_is_whole():
    done, feeds = wb.optimize(wb.example()), wb.example_feeds()
    count = len(done.original.nodes)
    for number, step in enumerate(done.steps, 1):
        count -= step.nodes_saved
        assert len(done.graph_at(number).nodes) == count
        assert wb.compare(done.original, done.graph_at(number), feeds)


def test_weights_are_shared_not_copied():
    graph = wb.example()
    folded = wb.fold_constants(graph).graph
    assert np.shares_memory(
        folded.nodes["dense/kernel/read"].attrs["value"], graph.nodes["dense/kernel"].attrs["value"]
    )


def test_an_input_stays_even_if_only_its_shape_was_needed(b):
    folded = wb.fold_constants(b.graph(y=op.Size(b.placeholder("x", shape=(2, 3))))).graph
    assert folded.nodes["y"].op == "Const"
    assert wb.Session(folded).run("y", {"x": np.zeros((2, 3))}) == 6


def test_an_assertion_still_guards_what_folded(b):
    x = b.placeholder("x", shape=(2,))
    checked = op.Identity(x, after=op.Assert(x[0] > 0, ["positive"]))
    session = wb.Session(wb.fold_constants(b.graph(y=op.Shape(checked) + 1)).graph, optimize=False)
    assert session.run("y", {"x": [1, 1]}) == [3]
    with pytest.raises(wb.ExecutionError, match="positive"):
        session.run("y", {"x": [-1, 1]})


def test_a_constant_from_a_shape_stays_in_its_branch(b):
    no, yes = op.Switch(b.placeholder("x", shape=(2, 3)), b.placeholder("p", "bool", ()))
    folded = wb.fold_constants(b.graph(y=op.Merge([op.Rank(no), op.Size(yes)])[0])).graph
    session = wb.Session(folded, optimize=False)
    assert [session.run("y", {"x": np.zeros((2, 3)), "p": p}) for p in (False, True)] == [2, 6]


def test_fetched_outputs_of_one_node_keep_their_names(b, tmp_path):
    op.Split(0, [1, 2], num_split=2, name="halves")
    wb.save(wb.fold_constants(b.graph(), ["halves:1"]).graph, tmp_path / "g.pb")
    assert wb.Session(wb.load(tmp_path / "g.pb")).run("halves:1") == [2]


def test_input_shapes_and_values_are_written_in(b, work):
    x, training = b.placeholder("x", shape=(None, 2)), b.placeholder("training", "bool", ())
    graph = b.graph(y=x * (op.Size(x).astype("float32") + training.astype("float32")))
    folded = wb.fold_constants(graph, input_shapes={"x": (3, 2)}, input_values={"training": True}).graph
    assert (work(folded), list(folded.inputs), wb.infer_shapes(folded)["x"].dims) == (["Mul"], ["x"], (3, 2))
    assert wb.compare(graph, folded)
    assert list(wb.Graph(folded.nodes.values()).outputs) == ["y"]  # as after saving: the pinned input is no output
    with pytest.raises(ValueError, match=r"takes bool\[\].*the shape \[2\]"):
        wb.fold_constants(graph, input_values={"training": [True, False]})
    with pytest.raises(ValueError, match="not an input"):
        wb.fold_constants(graph, input_shapes={"Size": ()})


def test_a_large_result_is_not_even_computed_but_a_small_one_after_it_folds(b, work):
    calls = []

    @wb.register_op("Inflate", shape=lambda x: (1000, 1000))
    def inflate(x):
        calls.append(1)
        return np.full((1000, 1000), x)

    large = op.Inflate(1.0, name="large")
    done = wb.fold_constants(b.graph(y=large + b.placeholder("x")), limit=1000)
    assert (work(done.graph), calls) == (["AddV2", "Inflate"], [])
    assert "the limit is 1000 B" in str(done.why("large"))
    assert work(wb.fold_constants(b.graph(z=op.Sum(large, [0, 1])), limit=1000).graph) == []


def test_a_large_result_folds_if_it_is_no_larger_than_what_it_replaces(b, work):
    weights = np.arange(10_000, dtype=np.float32).reshape(100, 100)
    graph = b.graph(y=b.placeholder("x") @ op.Transpose(weights, [1, 0]))
    assert work(wb.fold_constants(graph, limit=1000).graph) == ["MatMul"]


def test_a_reshape_gets_a_constant_target_only_where_that_is_the_same(b, work):
    x = b.placeholder("x", shape=(None, None, 6))
    n, m = op.Shape(x)[0], op.Shape(x)[1]
    graph = b.graph(one=op.Reshape(x, [n * m, 2, 3]), two=op.Reshape(x, [m, n, 6]))
    folded = wb.fold_constants(graph, "one").graph
    assert work(folded) == ["Reshape"]
    assert wb.Session(folded).run("one", {"x": np.zeros((0, 5, 6))}).shape == (0, 2, 3)
    assert "Pack" in work(wb.fold_constants(graph, "two").graph)


def test_random_and_failing_nodes_stay(b, work):
    graph = b.graph(y=op.RandomUniform([2], dtype="float32") + op.GatherV2([1.0], 4, 0))
    assert work(wb.fold_constants(graph).graph) == ["AddV2", "GatherV2", "RandomUniform"]
