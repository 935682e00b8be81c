"""Each rule of algebra fires, leaves what it should, and changes no value."""

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.dialects.tensorflow.rewrites.algebra import LAWS as OWN_LAWS
from workbench.passes.laws import CHAIN_LAWS, LAWS

EMPTY = np.zeros((0, 1, 3), np.float32)


def draw():
    return op.RandomUniform([2, 1, 3], dtype="float32", name="draw")


def reshaped_by_its_own_rows(x):
    points = op.Where(x)
    return op.Reshape(points, op.Pack([op.Shape(points)[0], 3, 1]))


CASES = [  # the rule, a graph of x[2, 1, 3] on which it fires, its reason, and the work that is left
    ("neutral_operand", lambda x: 1.0 * x, "its other operand is all 1", []),
    ("no_bias", lambda x: op.BiasAdd(x, [0.0, 0.0, 0.0]), "its other operand is all 0", []),
    ("same_shape", lambda x: op.BroadcastTo(x, [2, 1, 3]), "leaves the shape as it is", []),
    ("proved_shape", lambda x: op.EnsureShape(x, shape=(2, None, 3)), "leaves the shape as it is", []),
    ("slice_from_the_start", lambda x: op.Slice(x, [0, 0, 0], [-1, 1, 3]), "leaves the shape as it is", []),
    ("whole_slice", lambda x: x[:2, :, 0:], "takes all of its input", []),
    ("same_shape", lambda x: op.Tile(x, [1, 1, 1]), "leaves the shape as it is", []),
    ("no_padding", lambda x: op.Pad(x, [[0, 0]] * 3), "adds no elements", []),
    ("one_part", lambda x: op.Split(2, x, num_split=1)[0], "has only one part", []),
    ("one_part", lambda x: op.SplitV(x, [3], 2, num_split=1)[0], "has only one part", []),
    ("one_input", lambda x: op.AddN([x]), "has only one input", []),
    ("parts_of_a_concat", lambda x: op.ConcatV2([EMPTY, x], 0), "only one part that is not empty", []),
    ("parts_of_a_concat", lambda x: op.ConcatV2([x, EMPTY, -x], 0), "has empty parts", ["ConcatV2", "Neg"]),
    (
        "nested_concats",
        lambda x: op.ConcatV2([op.ConcatV2([x, op.ConcatV2([-x, x], 0)], -3), x], 0),
        "can join the parts of",
        ["ConcatV2", "Neg"],
    ),
    ("needless_cast", lambda x: x.astype("float32"), "casts to the type that it has", []),
    ("cast_of_a_fill", lambda x: op.Fill(op.Shape(x), 2.5).astype("int32"), "in place of Fill", ["Fill", "Shape"]),
    (
        "keeps_all_by_comparing",
        lambda x: op.SelectV2(draw() >= 0.0, x, -x),
        "draw is never below 0",
        [],
    ),
    (
        "keeps_all_by_rounding",
        lambda x: x + op.Floor(1.0 + draw()),
        "draw is at least 0 and below 1",
        ["AddV2"],
    ),
    ("applied_twice", lambda x: op.Neg(op.Neg(x, name="first")), "undoes first", []),
    ("applied_twice", lambda x: ~~(x > 0.5), "undoes LogicalNot", ["Greater"]),
    ("nothing_to_reverse", lambda x: op.ReverseV2(x, [-2]), "reverses only axes of size 1", []),
    ("nothing_to_reduce", lambda x: op.Max(x, [1], keep_dims=True), "reduces only axes of size 1", []),
    ("nothing_to_reduce", lambda x: op.Mean(x, np.zeros(0, np.int32)), "reduces only axes of size 1", []),
    ("decided_selection", lambda x: op.SelectV2(True, x, -x), "a condition that is all True", []),
    ("decided_selection", lambda x: op.Select([False, False], x, -x), "a condition that is all False", ["Neg"]),
    ("transposes", lambda x: op.Transpose(x, [0, 1, 2]), "keeps the axes in their order", []),
    ("transposes", lambda x: op.Transpose(op.Transpose(x, [1, 2, 0]), [2, 0, 1]), "undoes Transpose", []),
    ("transposes", lambda x: op.Transpose(op.Transpose(x, [1, 2, 0]), [1, 0, 2]), "are one transpose", ["Transpose"]),
    ("reshapes_in_a_row", lambda x: op.Reshape(op.Squeeze(x), [2, 1, 3]), "undoes Squeeze", []),
    ("reshapes_in_a_row", lambda x: op.Reshape(op.ExpandDims(x, 0), [3, 2]), "not need ExpandDims", ["Reshape"]),
    ("needless_broadcast", lambda x: op.Fill([2, 1, 3], 2.0) - x, "broadcasts by itself, without Fill", ["Sub"]),
    ("needless_broadcast", lambda x: x / op.BroadcastTo([1.0, 2, 4], [2, 1, 3]), "without BroadcastTo", ["RealDiv"]),
    ("applied_twice", lambda x: op.Relu(op.Relu(x, name="first")), "does what first has done", ["Relu"]),
    ("needless_cast", lambda x: x.astype("float64").astype("int32"), "does not need Cast", ["Cast"]),
    (
        "decided_selection",
        lambda x: op.SelectV2(~(x > 0.5), x, -x),
        "swaps its",
        ["Greater", "Neg", "SelectV2"],
    ),
    ("whole_gather", lambda x: op.GatherV2(x, [0, 1, 2], 2), "takes all in order", []),
    ("computed_target", reshaped_by_its_own_rows, "needs no computed target", ["Reshape", "Where"]),
    ("unsqueeze_of_a_reduction", lambda x: op.ExpandDims(op.Sum(x, [2]), 2), "is Sum keeping its axes", ["Sum"]),
    (
        "elementwise_between",
        lambda x: op.Transpose(op.Relu(op.Transpose(x, [2, 1, 0])), [2, 1, 0]),
        "the work between them is elementwise",
        ["Relu"],
    ),
    (
        "transposes_around_ones",
        lambda x: op.Transpose(op.Squeeze(op.Transpose(x, [2, 1, 0])), [1, 0]),
        "and so only reshapes",
        ["Reshape"],
    ),
]


@pytest.mark.parametrize(("rule", "build", "reason", "left"), CASES)
def test_a_rule_fires(b, work, rule, build, reason, left):
    with b:
        graph = b.graph(y=build(b.placeholder("x", shape=(2, 1, 3))))
    done = wb.optimize(graph, passes=["algebra"])
    assert any(reason in step.reason for step in done.steps if step.rule == "algebra")
    assert work(done.graph) == left
    assert wb.compare(graph, done.graph, tolerance=0)


def test_every_rule_has_a_case():
    for_other_formats = {"one_of_any_number", "computed_broadcast"}
    rules = {rule.__name__ for rule, _ in (*LAWS, *CHAIN_LAWS, *OWN_LAWS)}
    assert rules - for_other_formats == {case[0] for case in CASES}


def test_an_op_that_a_user_has_replaced_has_no_rules(b, own_ops):
    wb.register_op("Max", inputs=["x: T", "y: T"], outputs=["z: T"])(lambda x, y: np.maximum(x, y))
    graph = b.graph(y=op.Max(b.placeholder("x", "int32", (2,)), 0))
    assert wb.Session(graph).run("y", {"x": [-1, 2]}).tolist() == [0, 2]


def test_a_replaced_product_is_not_taken_for_linear(b, own_ops):
    wb.register_op("MatMul")(lambda a, b: np.square(a @ b))
    graph = b.graph(y=(b.placeholder("x", shape=(1, 1)) @ np.float32([[1]])) * 3.0)
    assert wb.Session(graph).run("y", {"x": [[2]]}) == 12


@pytest.mark.parametrize(
    "build",
    [
        lambda x: op.ReverseV2(x, [0]),
        lambda x: op.Max(x, [1]),
        lambda x: op.Tile(x, [1, 2, 1]),
        lambda x: op.Select([True, False], x, x * x),
        lambda x: 0.0 - x,
        lambda x: x[::-1],
    ],
)
def test_no_rule_fires_on_a_near_miss(b, build):
    assert not wb.optimize(b.graph(y=build(b.placeholder("x", shape=(2, 1, 3)))), passes=["algebra"]).steps
