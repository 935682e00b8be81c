"""The layers of neural networks, against ONNX Runtime, or against their definitions where it lacks them."""

import io

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.dialects.onnx.drawn_layers import LAYERS, Draw
from tests.dialects.onnx.oracle import agrees, assert_same, assert_sound, one_node
from workbench.errors import WorkbenchError
from workbench.kernels.images import pictures

MORE_DRAWS = {"resize": 80, "recurrent": 40, "conv": 30, "attention": 30}


def run(op, inputs, opset, outputs=1, **attributes):
    model, feeds = one_node(op, inputs, opset, outputs, **attributes)
    graph = wb.load(model)
    results = wb.Session(graph).run(list(graph.outputs), feeds)
    assert_sound(graph, feeds, results)
    return results


def inferred(op, dims, others, opset, **attributes):
    """The result's shape as text, for a first input with these dims and constant others."""
    inputs = [np.zeros([1] * len(dims), np.float32), *others]
    constant = [position for position, value in enumerate(inputs) if position and value is not None]
    model, _ = one_node(op, inputs, opset, constant=constant, **attributes)
    return list(map(str, wb.infer_shapes(wb.load(model), {"x0": dims}, strict=True)["y0"].dims))


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.fixture
def draw():
    return Draw(0)


@pytest.mark.parametrize("name", LAYERS)
def test_drawn_nodes_agree_with_onnx_runtime(name):
    for seed in range(MORE_DRAWS.get(name, 12)):
        op, inputs, opset, outputs, attributes = LAYERS[name](Draw(seed))
        agrees(op, inputs, opset, outputs, **attributes)


@pytest.mark.parametrize(
    ("x", "filters", "attributes"),
    [
        pytest.param((2, 16, 50, 60), (24, 16, 3, 3), {"pads": [1, 0, 2, 1]}, id="bands of rows"),
        pytest.param((70, 8, 12, 12), (8, 4, 3, 3), {"group": 2}, id="some images at a time"),
        pytest.param((1, 1, 1, 9000), (2, 1, 1, 128), {"strides": [1, 2]}, id="one long row"),
        pytest.param((2, 8, 30, 30), (2, 8, 3, 2), {"dilations": [2, 3], "pads": [1, 2, 0, 1]}, id="few filters"),
        pytest.param(
            (2, 40, 30, 30), (40, 1, 3, 3), {"group": 40, "dilations": [1, 2], "pads": [1] * 4}, id="depthwise"
        ),
        pytest.param((1, 3, 5, 6, 7), (3, 1, 2, 3, 2), {"group": 3}, id="depthwise volumes"),
        pytest.param((2, 6, 4, 4), (4, 3, 1, 1), {"group": 2}, id="pointwise"),
        pytest.param((1, 2, 8, 4), (2, 2, 1, 1), {"strides": [4, 4], "auto_pad": "SAME_UPPER"}, id="negative padding"),
        pytest.param((0, 2, 4), (2, 2, 3), {}, id="no images"),
    ],
)
def test_each_way_to_convolve(draw, x, filters, attributes):
    agrees("Conv", [draw.floats(*x), draw.floats(*filters), draw.floats(filters[0])], 17, **attributes)


def test_long_sums_of_bytes_are_exact():
    agrees("ConvInteger", [np.full((1, 301, 3, 3), 255, np.uint8), np.full((1, 301, 3, 3), 253, np.uint8)], 10)


def test_even_padding_allows_for_dilations(draw):
    x = draw.floats(1, 2, 8)
    wanted = agrees("MaxPool", [x], 17, kernel_shape=[2], dilations=[3], pads=[1, 1])[0]
    [found] = run("MaxPool", [x], 17, kernel_shape=[2], dilations=[3], auto_pad="SAME_UPPER")
    assert found.shape == x.shape
    assert_same(found[..., :-1], wanted)


@pytest.mark.parametrize(("dilation", "last"), [(1, 1), (2, 2 / 3)])
def test_what_hangs_over_the_padding_counts_only_in_a_dilated_average(dilation, last):
    attributes = {"kernel_shape": [3], "strides": [2], "dilations": [dilation], "ceil_mode": 1, "count_include_pad": 1}
    [means] = run("AveragePool", [ones(1, 1, 8)], 22, **attributes)
    assert means[0, 0, -1] == pytest.approx(last)


def test_columns_go_to_dilated_places():
    [image] = run("Col2Im", [np.float32([[[1, 2], [10, 20]]]), np.array([5]), np.array([2])], 18, dilations=[3])
    assert image.tolist() == [[[1, 2, 0, 10, 20]]]


def test_old_batch_normalization_trains_if_it_is_asked_for_statistics(draw):
    agrees("BatchNormalization", [draw.floats(3, 2, 4), *draw.between(0.5, 2, 4, 2)], 9, 5)


def test_old_group_normalization_has_parameters_by_group(draw):
    agrees("GroupNormalization", [draw.floats(2, 4, 3), draw.floats(2), draw.floats(2)], 18, num_groups=2)


@pytest.mark.parametrize(
    ("scale", "size"), [(2, "2*h"), (0.5, "h//2"), (1, "h"), (1.5, "(3*h)//2"), (1 / 3, "h//3"), (0.7, "(7*h)//10")]
)
def test_a_simple_scale_gives_a_formula(scale, size):
    scales = np.float32([1, scale])
    assert inferred("Resize", ("n", "h"), [None, scales], 13) == ["n", size]
    for height in (10, 30, 31):
        agrees("Resize", [ones(1, height), None, scales], 13)


def test_windows_give_formulas():
    image, filters = ("n", 3, "h"), ones(3, 3, 4)
    assert inferred("Conv", image, [filters], 17, strides=[2], pads=[1, 1]) == ["n", "3", "h//2"]
    assert inferred("ConvTranspose", image, [filters], 17, strides=[2], auto_pad="SAME_UPPER") == ["n", "3", "2*h"]
    assert inferred("MaxPool", image, [], 17, kernel_shape=[2], strides=[2], ceil_mode=1) == ["n", "3", "(h + 1)//2"]


@pytest.mark.parametrize(("op", "gates", "outputs"), [("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)])
def test_the_batch_may_come_first(draw, op, gates, outputs):
    x, state, attributes = draw.floats(5, 3, 2), draw.floats(2, 3, 4), {"hidden_size": 4, "direction": "bidirectional"}
    others = [draw.floats(2, 4 * gates, 2), draw.floats(2, 4 * gates, 4), None, np.int32([5, 2, 3])]
    steps, *finals = agrees(op, [x, *others, state], 14, outputs, **attributes)
    found = run(op, [x.swapaxes(0, 1), *others, state.swapaxes(0, 1)], 14, outputs, layout=1, **attributes)
    assert_same(found, [steps.transpose(2, 0, 1, 3), *(final.swapaxes(0, 1) for final in finals)])


def test_a_window_of_attention_is_a_band_in_the_mask(draw):
    inputs, distances = list(draw.floats(3, 1, 2, 6, 4)), np.arange(6) - np.arange(6)[:, None]
    wanted = agrees("Attention", [*inputs, (distances >= -2) & (distances <= 1)], 23)
    assert_same(run("Attention", inputs, 25, left_window_size=2, right_window_size=1), wanted)


def test_a_query_that_sees_no_key_gives_zeros(draw):
    [result] = run("Attention", [*draw.floats(3, 1, 1, 2, 4), np.array([[False, False], [True, False]])], 24)
    assert not result[0, 0, 0].any() and result[0, 0, 1].all()


def test_a_stream_is_convolved_in_pieces_as_in_one(draw):
    x, filters, bias = draw.floats(2, 3, 9), draw.floats(3, 1, 3), draw.floats(3)
    [sums] = agrees("Conv", [x, filters, bias], 17, group=3, dilations=[2], pads=[4, 0])
    state, pieces = None, []
    for piece in np.split(x, [2, 2, 7], 2):
        result, state = run("CausalConvWithState", [piece, filters, bias, state], 29, 2, dilation=2, activation="silu")
        pieces.append(result)
    assert_same(np.concatenate(pieces, 2), sums / (1 + np.exp(-sums)))


def test_plain_linear_attention_is_causal_attention_without_a_softmax(draw):
    query, key, value = draw.floats(2, 5, 6), draw.floats(2, 5, 3), draw.floats(2, 5, 4)
    heads = {"q_num_heads": 2, "kv_num_heads": 1}
    result, state = run("LinearAttention", [query, key, value], 27, 2, update_rule="linear", scale=1.0, **heads)
    wanted = [np.tril(head @ key.swapaxes(1, 2)) @ value for head in np.split(query, 2, 2)]
    assert_same([result, state[:, 0]], [np.concatenate(wanted, 2), key.swapaxes(1, 2) @ value])


def test_the_delta_rule_recalls_the_last_value_of_a_key(draw):
    keys, value, decay = np.float32([[[1, 0], [0, 1], [1, 0]]]), draw.floats(1, 3, 4), np.log(ones(1, 3, 1) / 2)
    inputs = [keys, keys, value, None, decay, ones(1, 3, 1)]
    result, state, states = run("LinearAttention", inputs, 29, 3, q_num_heads=1, kv_num_heads=1, scale=1.0)
    assert_same([result, state[0, 0], states[:, -1]], [value, np.stack([value[0, 2], value[0, 1] / 2]), state])


def test_gated_units(draw):
    gate, value = draw.floats(2, 3, 4)
    for approximate in ("none", "tanh"):
        [activated] = run("GeGLU", [gate, value], 29, approximate=approximate)
        assert_same(activated, agrees("Gelu", [gate], 20, approximate=approximate)[0] * value)
    assert_same(run("SwiGLU", [gate, value], 28, alpha=2.0), [gate / (1 + np.exp(-2 * gate)) * value])


def test_each_row_meets_the_matrices_that_it_chose(draw):
    x, weights, bias, choices = (
        draw.floats(5, 3),
        draw.floats(4, 3, 2),
        draw.floats(4, 2),
        draw.random.integers(0, 4, (5, 2)),
    )
    wanted = [np.einsum("mk,mskn->msn", x, weights[choices]) + bias[choices]]
    assert_same(run("GroupedMatMul", [x, weights, choices, bias], 29), wanted)
    assert_same(run("GroupedMatMul", [x, weights.swapaxes(1, 2), choices, bias], 29, transB=1), wanted)


def test_a_tiny_loss_keeps_its_digits():
    [loss] = run("SoftmaxCrossEntropyLoss", [np.float32([[20, 0]]), np.array([0])], 13)
    [logarithms] = run("LogSoftmax", [np.float32([20, 0])], 13)
    np.testing.assert_allclose([loss, -logarithms[0]], np.exp(-20), 1e-5)


def encoded(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return np.frombuffer(file.getvalue(), np.uint8)


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM"])
def test_pictures_are_decoded(draw, kind):
    pixels = draw.bytes("u1", 4, 5, 3)
    assert_same(run("ImageDecoder", [encoded(pixels, kind)], 20), [pixels])
    assert_same(run("ImageDecoder", [encoded(pixels, kind)], 20, pixel_format="BGR"), [pixels[..., ::-1]])
    assert_same(run("ImageDecoder", [encoded(pixels[..., 0], kind)], 20, pixel_format="Grayscale"), [pixels[..., :1]])


def test_a_damaged_picture_is_empty_and_a_huge_one_is_refused(draw, monkeypatch):
    data = encoded(draw.bytes("u1", 9, 9, 3), "PNG")
    assert run("ImageDecoder", [data[:99]], 20)[0].shape == (0, 0, 3)
    monkeypatch.setattr(pictures, "MOST_PIXELS", 80)
    with pytest.raises(WorkbenchError, match="9 x 9 pixels, past the limit"):
        run("ImageDecoder", [data], 20)


def test_dropout_in_training_draws_anew_from_its_seed():
    model, feeds = one_node("Dropout", [ones(4000), np.float32(0.75), np.array(True)], 13, 2, seed=-3)
    session, other = (wb.Session(wb.load(model)) for _ in range(2))
    result, mask = session.run(["y0", "y1"], feeds)
    assert_same(result, mask * np.float32(4))
    assert mask.mean() == pytest.approx(0.25, abs=0.03)
    assert (other.run("y1", feeds) == mask).all() and (session.run("y1", feeds) != mask).any()


@pytest.mark.parametrize(
    ("others", "folds"),
    [
        ([], True),
        ([0.5, False], True),
        ([None, False], True),
        ([0.0, True], True),
        ([0.5, True], False),
        ([None, True], False),
    ],
)
def test_dropout_folds_unless_it_draws(others, folds):
    inputs = [ones(3), *others]
    model, _ = one_node("Dropout", inputs, 13, constant=[i for i, value in enumerate(inputs) if value is not None])
    left = {node.op for node in wb.fold_constants(wb.load(model)).graph.nodes.values()}
    assert ("Dropout" not in left) == folds


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Conv", [ones(1, 3, 5), ones(2, 2, 3)], {}, "channel counts must be equal"),
        ("Conv", [ones(1, 2, 5), ones(3, 1, 3)], {"group": 2}, "3 filters do not split"),
        ("Conv", [ones(1, 1, 2), ones(1, 1, 3)], {}, "does not fit"),
        ("Conv", [ones(1, 1, 5), ones(2, 1, 3), ones(1)], {}, "shapes of the bias"),
        ("Conv", [ones(1, 1, 5), ones(1, 1, 3)], {"strides": [0]}, "strides must be at least 1"),
        ("Conv", [ones(1, 1, 5), ones(1, 1, 3)], {"kernel_shape": [2]}, "kernel_shape must be equal"),
        ("Conv", [ones(1, 1, 5), ones(1, 1, 3)], {"pads": [1, 1], "auto_pad": "VALID"}, "both pads and auto_pad"),
        ("MaxPool", [ones(1, 1, 2)], {"kernel_shape": [6], "strides": [2]}, "does not fit in an axis of size 2"),
        ("MaxPool", [ones(1, 1, 5)], {"kernel_shape": [2], "pads": [2, 0]}, "smaller than its window"),
        ("MaxUnpool", [ones(1, 1, 1), np.array([[[2]]])], {"kernel_shape": [2]}, "index 2 is not in"),
        ("BatchNormalization", [ones(2, 3), *ones(4, 1)], {}, "parameters' shapes must be equal"),
        ("LayerNormalization", [ones(2, 3), ones(2)], {}, "does not broadcast"),
        ("Resize", [ones(2), None, ones(1), np.array([3])], {}, "either scales or sizes"),
        ("Resize", [ones(2), None, -ones(1)], {}, "scale must be above 0"),
        ("Resize", [ones(2), None, ones(1)], {"mode": "area"}, "mode must be one of"),
        ("RNN", [*ones(3, 1, 1, 1), None, np.int32([2])], {}, "sequence length 2 is not in"),
        ("RNN", list(ones(3, 1, 1, 1)), {"activations": ["Affine"]}, "needs an activation_alpha"),
        ("Attention", [ones(1, 3, 2, 2), *ones(2, 1, 2, 2, 2)], {}, "3 query heads do not split"),
        ("RotaryEmbedding", [ones(1, 1, 1, 2), ones(3, 1), ones(3, 1), np.array([[-1]])], {}, "index -1 is not in"),
        ("TensorScatter", [ones(1, 3, 1), ones(1, 2, 1), np.array([2])], {}, "write index 3 is not in"),
        ("RoiAlign", [ones(1, 1, 2, 2), ones(1, 4), np.array([1])], {}, "batch index 1 is not in"),
        ("NegativeLogLikelihoodLoss", [ones(1, 2), np.array([2])], {}, "label 2 is not in"),
        ("Dropout", [ones(2), np.float32(1), np.array(True)], {}, "ratio must be at least 0 and below 1"),
    ],
)
def test_what_has_no_meaning_is_refused(op, inputs, attributes, message):
    model, feeds = one_node(op, inputs, 24, **attributes)
    with pytest.raises(WorkbenchError, match=message):
        wb.Session(wb.load(model), optimize=False).run("y0", feeds)
