"""Which sizes a graph takes, held to what happens when it runs."""

import json

import numpy as np
import pytest

import workbench as wb
from tests.random_graphs import random_graph
from workbench import op
from workbench.cli import main

TABLE = np.ones((512, 2), "f")


def shapes_of(function, shape=("n",)):
    b = wb.Builder()
    with b:
        y = function(b.placeholder("x", shape=[size if isinstance(size, int) else None for size in shape]))
    return wb.infer_shapes(b.graph(y=y), {"x": shape})


def runs(graph, feeds, outputs="y"):
    try:
        wb.Session(graph, optimize=False).run(outputs, feeds)
    except wb.ExecutionError:
        return False
    return True


def u_net(x, level=1):
    if level > 3:
        return x
    inner = u_net(op.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID"), level + 1)
    return op.ConcatV2([x, op.ResizeNearestNeighbor(inner, op.Shape(inner)[1:3] * 2)], 3, name=f"up{level}/concat")


def positions(x):
    return op.Range(0, op.Shape(x)[0], 1)


def in_pairs(x):
    return op.Sum(op.Reshape(x, [-1, 2], name="pairs"), 1)


def test_a_u_net_takes_multiples():
    shapes = shapes_of(u_net, ("batch", "h", "w", 1))
    assert list(map(str, shapes.requirements)) == [
        "h must be a multiple of 8, because of the ConcatV2 'up1/concat'",
        "w must be a multiple of 8, because of the ConcatV2 'up1/concat'",
    ]
    assert shapes.accepts({"h": 96, "w": 64}) is True
    assert shapes.accepts({"h": 96}) is None
    assert shapes.accepts({"h": 100}) is False


@pytest.mark.parametrize(
    ("function", "statements"),
    [
        (lambda x: x + 1.0, []),
        (in_pairs, ["n must be a multiple of 2"]),
        (lambda x: op.Split(0, x[1:], num_split=3)[0], ["n must leave a remainder of 1 when divided by 3"]),
        (lambda x: x + np.ones(5, "f"), ["n must be 1 or 5"]),
        (lambda x: op.Reshape(x, [2, 3]), ["n must be 6"]),
        (lambda x: x[4], ["n must be at least 5"]),
        (lambda x: op.GatherV2(x, [0, 6], 0), ["n must be at least 7"]),
        (lambda x: op.TopKV2(x, 3)[0], ["n must be at least 3"]),
        (lambda x: op.MirrorPad(x, [[3, 0]], mode="REFLECT"), ["n must be at least 4"]),
        (lambda x: op.GatherV2(TABLE[:9], positions(x) + 2, 0), ["n is at most 7"]),
        (lambda x: op.GatherV2(TABLE, 8 - positions(x), 0), ["n is at most 9"]),
        (lambda x: op.GatherV2(TABLE[:9], op.Tile(positions(x)[None], [3, 1]), 0), ["n is at most 9"]),
        (lambda x: op.Identity(TABLE[:9, 0])[: op.Shape(x)[0]] + x, ["n is at most 9"]),
        (lambda x: op.Slice(TABLE[:9], [0, 0], [op.Shape(x)[0], -1]), ["n is at most 9"]),
        (lambda x: op.Equal(x, np.ones(5, "f"), incompatible_shape_error=False), []),
    ],
)
def test_requirements_are_said_plainly_and_are_exact(function, statements):
    shapes = shapes_of(function)
    assert [each.statement for each in shapes.requirements] == statements
    for n in range(1, 12):
        assert shapes.accepts({"n": n}) is runs(shapes.graph, {"x": np.ones(n, "f")}), n


def test_a_demand_on_two_sizes():
    shapes = shapes_of(lambda x: op.GatherV2(TABLE, positions(x) + op.Shape(x)[1], 0), ("seq", "past"))
    assert [each.statement for each in shapes.requirements] == ["past + seq is at most 512"]
    assert [shapes.accepts({"seq": 12, "past": past}) for past in (500, 501)] == [True, False]


def test_indices_are_followed_into_a_call():
    lookup = wb.function(lambda indices: op.GatherV2(TABLE, indices, 0, name="pick"), name="lookup")
    (requirement,) = shapes_of(lambda x: lookup(positions(x))).requirements
    assert requirement.statement == "n is at most 512" and requirement.node.endswith("/pick")
    (error,) = shapes_of(lambda x: lookup(positions(x)), (600,)).errors
    assert "reach 599" in str(error) and "512" in str(error)


@pytest.mark.parametrize("lowered", [False, True])
def test_a_branch_on_sizes_demands_only_where_it_is_taken(lowered):
    shapes = shapes_of(lambda x: wb.cond(op.Shape(x)[0] > 4, in_pairs, op.Neg, x, lowered=lowered))
    assert [n for n in range(1, 10) if shapes.accepts({"n": n})] == [1, 2, 3, 4, 6, 8]
    assert shapes.accepts({"n": 5}) is False
    (requirement,) = shapes.requirements
    assert requirement.when and requirement.node.endswith("pairs")

    def guarded(x):
        return wb.cond(op.Equal(op.Shape(x)[0] % 2, 0), in_pairs, op.Neg, x, lowered=lowered)

    assert shapes_of(guarded).requirements == []


@pytest.mark.parametrize("lowered", [False, True])
def test_a_branch_on_data_decides_only_if_both_ways_agree(lowered):
    def in_threes(x):
        return op.Sum(op.Reshape(x, [-1, 3]), 1)

    shapes = shapes_of(lambda x: wb.cond(op.Sum(x, 0) > 0.0, in_pairs, in_threes, x, lowered=lowered))
    assert [shapes.accepts({"n": n}) for n in (6, 4, 5)] == [True, None, False]


@pytest.mark.parametrize("lowered", [False, True])
def test_a_loop_demands_only_if_it_runs(lowered):
    def looping(x):
        def step(i, total, x):
            return i + 1, total + op.Sum(in_pairs(x), 0), x

        return wb.while_loop(lambda i, total, x: i < op.Shape(x)[0], step, 3, 0.0, x, lowered=lowered)[1]

    assert [shapes_of(looping).accepts({"n": n}) for n in (3, 4, 5)] == [True, True, False]


@pytest.mark.parametrize(
    ("sizes", "complaint"),
    [({"m": 2}, "no size 'm'.*are n"), ({"n": -1}, "whole number"), ({"n": 2.5}, "whole number"), (4, "by name")],
)
def test_bad_sizes_are_refused(sizes, complaint):
    with pytest.raises(wb.WorkbenchError, match=complaint):
        shapes_of(in_pairs).accepts(sizes)


def test_inspect_and_the_notebook_show_them(tmp_path, capsys):
    shapes = shapes_of(in_pairs)
    sentence = "n must be a multiple of 2, because of the Reshape 'pairs'"
    wb.save(shapes.graph, tmp_path / "m.pb")
    assert main(["inspect", str(tmp_path / "m.pb"), "--shape", "x=n"]) == 0
    assert sentence in capsys.readouterr().out
    assert main(["inspect", str(tmp_path / "m.pb"), "--shape", "x=n", "--json"]) == 0
    assert [(r["text"], r["node"]) for r in json.loads(capsys.readouterr().out)["requirements"]] == [
        (sentence, "pairs")
    ]
    bundle = shapes._repr_mimebundle_()
    assert sentence in bundle["text/plain"] and "a multiple of 2" in bundle["text/html"] and "image/png" in bundle


def test_accepts_never_refuses_a_size_that_runs():
    refused = 0
    for seed in range(50):
        graph, outputs = random_graph(seed)
        shapes = wb.infer_shapes(graph, {"x": ("n", 4), "y": ("m", 4)})
        session, draws = wb.Session(graph, optimize=False), np.random.default_rng(seed)
        for n, m in ((0, 1), (2, 3), (3, 4), (5, 2)):
            verdicts = [shapes.accepts({"n": n, "m": m}), shapes.accepts({"n": n})]
            for flag in (False, True) if False in verdicts else ():
                feeds = {"x": draws.normal(size=(n, 4)), "y": draws.normal(size=(m, 4)), "flag": flag}
                with pytest.raises(wb.ExecutionError):
                    session.run(outputs, feeds)
                refused += 1
    assert refused >= 10, "the graphs must put it to the test"
