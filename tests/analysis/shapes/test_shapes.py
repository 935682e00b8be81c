import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.graph import Node, Shape


def inferred(build, **shapes):
    b = wb.Builder()
    graph = b.graph(out=build(*(b.placeholder(name) for name in shapes)))
    return wb.infer_shapes(graph, shapes)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("build", "shape", "expected"),
    [
        (lambda x: op.Reshape(x, [-1, 8]), ("batch", "seq", 8), "[batch*seq, 8]"),
        (lambda x: op.Reshape(x, [op.Shape(x)[0], -1]), ("batch", "seq", 8), "[batch, 8*seq]"),
        (lambda x: x[:, :512], (2, "seq"), "[2, min(seq, 512)]"),
        (
            lambda x: op.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME"),
            (1, "h", 7, 3),
            "[1, (h + 1)//2, 4, 3]",
        ),
        (lambda x: op.ZerosLike(op.Fill(op.Shape(x)[::-1], 0.0)), ("a", "b"), "[b, a]"),
        (lambda x: op.Reshape(x, x.builder.add("Sqrt", [4.0, 9.0]).astype("int32")), ("n",), "[2, 3]"),
    ],
)
def test_sizes_are_formulas(build, shape, expected):
    assert str(inferred(build, x=shape)["out"]) == f"float32{expected}"


def test_what_an_op_demands_holds_downstream_of_it_only():
    shapes = inferred(lambda x: op.ConcatV2([x @ ones(5, 2), op.Relu(x, name="beside")], 1), x=("n", "k"))
    assert str(shapes["out"]) == "float32[n, 7]"
    assert str(shapes["beside"]) == "float32[n, k]"


def test_what_a_branch_demands_does_not_hold_after_the_merge():
    def build(x):
        return wb.cond(op.Size(x) > 3, lambda x: op.EnsureShape(x, shape=[5]), lambda x: -x, x, lowered=True) + x

    assert inferred(build, x=("n",))["out"].dims[0] != 5


def test_a_formula_that_may_be_minus_one_is_not_taken_for_a_size():
    size = inferred(lambda x, y: op.Reshape(x, [op.Shape(y)[0] - 1, 2]), x=(6,), y=("m",))["out"].dims[0]
    assert size == 3


def test_the_free_size_beside_an_empty_axis_is_tensorflows():
    size = inferred(lambda x: op.Reshape(x, [op.Shape(x)[0] * 2, -1]), x=("n", 4))["out"].dims[1]
    assert (str(size), size.evaluate({"n": 3}), size.evaluate({"n": 0})) == ("(2 if 2*n else ...)", 2, 4)


def test_too_many_channels_are_not_laid_at_the_filters():
    (error,) = wb.infer_shapes(wb.example(), {"image": (1, 8, 8, 3)}).errors
    assert "3 channels, but the filter takes 1" in str(error)


def test_a_contradiction_names_both_shapes_and_their_origins_and_inference_goes_on():
    b = wb.Builder()
    x = b.placeholder("x", shape=(None, 3))
    op.Relu(op.MatMul(op.Tanh(x), b.constant(ones(4, 5), name="w"), name="product"), name="after")
    op.Relu(x, name="beside")
    shapes = wb.infer_shapes(b.graph())
    (error,) = shapes.errors
    assert error.node == "product"
    assert all(part in str(error) for part in ("[x.0, 3]", "[4, 5]", "Placeholder node 'x'", "Const node 'w'"))
    assert (shapes["after"].dims, shapes["beside"].dims[1]) == (None, 3)
    assert shapes.why("after").nodes == ("product", "after")
    with pytest.raises(wb.ShapeError, match="product"):
        wb.infer_shapes(b.graph(), strict=True)


def test_why_follows_a_size_through_a_value_to_the_data():
    def build(x):
        count = op.Shape(op.Where(x > 0, name="where"), name="shape")[0]
        return op.Fill([count, 64], 0.0, name="fill")

    why = inferred(build, x=(10,)).why("fill")
    assert str(why).splitlines() == [
        "fill:0 is float32[?1, 64].",
        "Axis 0 is unknown because it comes from the value of fill/dims:0,",
        "  which comes from axis 0 of where:0,",
        "  and the size of what Where gives depends on the data.",
    ]
    assert (why.nodes[:2], why.nodes[-1]) == (("where", "shape"), "fill")


def test_why_says_which_input_shape_would_settle_it():
    assert "input_shapes={'image': (<size>, 8, 8, 1)}" in str(wb.infer_shapes(wb.example()).why("probabilities"))
    assert "declares no shape" in str(inferred(op.Relu, x=None).why("out"))


def test_a_recorded_shape_is_only_a_hint_for_an_op_without_a_rule():
    hint = {"_output_shapes": (Shape((7, 7)),)}
    graph = wb.Graph(
        [
            Node("mystery", "Mystery", attrs=hint),
            Node("shape", "Shape", ("mystery:0",), attrs={"T": wb.Builder().constant(1.0).dtype}),
            wb.example().nodes["image"]._replace(attrs={**wb.example().nodes["image"].attrs, **hint}),
        ]
    )
    shapes = wb.infer_shapes(graph)
    assert (shapes["mystery"].dims, shapes.hinted, shapes["image"].rank) == ((7, 7), {"mystery:0"}, 4)
    assert "hint" in str(shapes.why("mystery"))
    assert wb.evaluate_constant(graph, "shape", shapes=shapes).value is None


@pytest.mark.parametrize("lowered", [False, True])
def test_a_loop_keeps_the_sizes_that_do_not_change(lowered):
    def build(x):
        return wb.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, op.ConcatV2([x, x], 1)), 0, x, lowered=lowered)[1]

    shapes = inferred(build, x=("n", 2))
    assert str(shapes["out"].dims[0]) == "n"
    assert not isinstance(shapes["out"].dims[1], int)
    assert "iteration" in str(shapes.why("out"))


def test_shapes_flow_through_calls_and_lists():
    @wb.function
    def collect(x):
        items = op.TensorListReserve(-1, op.Shape(x)[0], element_dtype="float32")

        def step(i, items, x):
            return i + 1, op.TensorListSetItem(items, i, x[i][:2]), x

        items = wb.while_loop(lambda i, items, x: i < op.Shape(x)[0], step, 0, items, x)[1]
        return op.TensorListStack(items, -1, element_dtype="float32")

    shapes = inferred(collect, x=("n", 5))
    assert str(shapes["out"]) == "float32[n, 2]"
    assert str(shapes.inside("collect")["collect"]["x"]) == "float32[n, 5]"


@pytest.mark.parametrize("shape", ["batch", (1.5,), (-2,), ("a b",), 3])
def test_a_bad_input_shape_is_refused(shape):
    with pytest.raises(ValueError, match="shape given for 'image'"):
        wb.infer_shapes(wb.example(), {"image": shape})


@pytest.mark.parametrize("lowered", [False, True])
def test_what_a_loop_puts_in_a_list_shares_only_the_sizes_from_outside(lowered):
    def append(i, items, x):
        return i + 1, op.TensorListPushBack(items, op.Slice(x, [0, 0], [i + 1, op.Shape(x)[1]])), x

    with wb.Builder() as b:
        empty = op.EmptyTensorList([-1, -1], -1, element_dtype="float32")
        items = wb.while_loop(lambda i, items, x: i < 3, append, 0, empty, b.placeholder("x"), lowered=lowered)[1]
        first, last = (op.TensorListGetItem(items, index, [-1, -1], element_dtype="float32") for index in (0, 2))
    shapes = wb.infer_shapes(b.graph(first=first, last=last), {"x": ("n", "m")})
    assert shapes["first"].dims[0] != shapes["last"].dims[0]
    assert str(shapes["first"].dims[1]) == str(shapes["last"].dims[1]) == "m"
