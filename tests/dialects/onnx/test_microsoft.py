"""ONNX Runtime's own ops: their table, refusals, errors, costs, and what the drawn nodes do not reach."""

import gc
import json
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.drawn import computed, refused
from tests.dialects.onnx.drawn_microsoft import LayerDraw
from tests.dialects.onnx.oracle import agrees, assert_same, one_node, parsed, runtime
from workbench.dialects.onnx.registry import REGISTRY
from workbench.dialects.onnx.schemas import RUNTIME_TABLE
from workbench.errors import UnsupportedOpError
from workbench.kernels.quantized.budget import BUDGET

DOMAIN = ', "com.microsoft": 1'
N = wb.Dim.symbol("n")


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def model_of(text, opset=21, **weights):
    model = parsed(text, opset, 10, DOMAIN)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    return model


def test_the_table_is_what_its_generator_writes():
    onnxruntime = pytest.importorskip("onnxruntime")
    stored = RUNTIME_TABLE.read_text(encoding="utf-8")
    assert {name for name in REGISTRY.builtin if name.startswith("com.microsoft.")} < json.loads(stored)["ops"].keys()
    if json.loads(stored)["onnxruntime"] == onnxruntime.__version__:
        assert runpy.run_path(str(Path(__file__).parents[3] / "assets/make_runtime_schemas.py"))["table"]() == stored


GROUPED = [ones(1, 2, 16), ones(1, 2, 8), ones(1, 2, 8), None, None, np.int32([1]), np.int32(2)]
HEADS = {"num_heads": 2, "kv_num_heads": 1}
PROJECTED = [ones(1, 2, 4), ones(4, 12), ones(12)]
PACKED = [ones(1, 32), ones(2, 1, 16, dtype="uint8"), ones(2, 1)]
BLOCKS = {"K": 32, "N": 2, "block_size": 32}
ROTATED = [ones(1, 2, 4), np.int64([0]), ones(3, 2), ones(3, 2)]
EMBEDDED = [np.int32([[0, 1]]), None, ones(2, 4), ones(2, 4), None, ones(4), ones(4)]


@pytest.mark.parametrize(
    ("option", "op", "inputs", "attributes"),
    [
        ("k_quant_type", "GroupQueryAttention", GROUPED, HEADS | {"k_quant_type": "PER_TENSOR"}),
        ("sliding_window_cache=1", "GroupQueryAttention", GROUPED, HEADS | {"sliding_window_cache": 1}),
        ("the input v_scale", "GroupQueryAttention", [*GROUPED, *[None] * 6, ones(1)], HEADS),
        ("the input q_norm_weight", "GroupQueryAttention", [*GROUPED, *[None] * 7, ones(8)], HEADS),
        ("the input query_seqlens", "GroupQueryAttention", [*GROUPED, *[None] * 9, np.int32([1])], HEADS),
        ("do_rotary=1", "Attention", PROJECTED, {"num_heads": 1, "do_rotary": 1}),
        ("past_present_share_buffer=1", "Attention", PROJECTED, {"num_heads": 1, "past_present_share_buffer": 1}),
        (
            "cache_indirection",
            "MultiHeadAttention",
            [*[ones(1, 2, 4)] * 3, *[None] * 6, np.int32([0])],
            {"num_heads": 1},
        ),
        ("weight_prepacked=1", "MatMulNBits", PACKED, BLOCKS | {"weight_prepacked": 1}),
        ("bits=3", "MatMulNBits", PACKED, BLOCKS | {"bits": 3}),
        ("scale=2", "RotaryEmbedding", ROTATED, {"scale": 2.0}),
    ],
)
def test_an_option_that_is_left_out_is_refused_by_name(option, op, inputs, attributes):
    with pytest.raises(UnsupportedOpError, match=f"{op}, in 'y0'.*no support for .*{option}"):
        computed(f"com.microsoft.{op}", inputs, 1, **attributes)


@pytest.mark.parametrize(
    ("cause", "op", "inputs", "attributes"),
    [
        (
            "a cache of int8",
            "GroupQueryAttention",
            [*GROUPED[:3], *[ones(1, 1, 0, 8, dtype="int8")] * 2, *GROUPED[5:]],
            HEADS,
        ),
        (r"seqlens_k \[5\] do not fit", "GroupQueryAttention", [*GROUPED[:5], np.int32([5]), np.int32(2)], HEADS),
        ("more than 0 cached and 2 new", "GroupQueryAttention", [*GROUPED[:6], np.int32(3)], HEADS),
        ("needs cos_cache", "GroupQueryAttention", GROUPED, HEADS | {"do_rotary": 1}),
        ("no multiple of its kv_num_heads", "GroupQueryAttention", GROUPED, {"num_heads": 3, "kv_num_heads": 2}),
        ("packed QKV", "MultiHeadAttention", [ones(1, 2, 1, 3, 4)], {"num_heads": 1}),
        ("mask of rank 4", "Attention", [*PROJECTED, ones(1, 1, 2, 2, dtype="int32")], {"num_heads": 1}),
        ("has the size 3 where it needs 2", "Attention", [*PROJECTED, ones(1, 3, dtype="int32")], {"num_heads": 1}),
        ("do not split into 3", "Attention", PROJECTED, {"num_heads": 3}),
        ("no attribute 'heads'", "Attention", PROJECTED, {"num_heads": 1, "heads": 1}),
        ("width and K must be equal", "MatMulNBits", [ones(1, 31), *PACKED[1:]], BLOCKS),
        ("numbers of scales and of blocks", "MatMulNBits", [*PACKED[:2], ones(3)], BLOCKS),
        ("power of 2", "MatMulNBits", PACKED, BLOCKS | {"block_size": 24}),
        ("position 3 is not in", "RotaryEmbedding", [ROTATED[0], np.int64([2]), *ROTATED[2:]], {}),
        ("word_embedding index -1", "EmbedLayerNormalization", [np.int32([[0, -1]]), *EMBEDDED[1:]], {}),
        ("embeddings for 2 positions", "EmbedLayerNormalization", [np.int32([[0, 1, 1]]), *EMBEDDED[1:]], {}),
        ("activation must be one of", "FusedConv", [ones(1, 1, 2), ones(1, 1, 1)], {"activation": "Gelu"}),
        ("needs 2 items", "FusedConv", [ones(1, 1, 2), ones(1, 1, 1)], {"activation": "Clip"}),
        ("needs activation_alpha", "FusedGemm", [ones(1, 1), ones(1, 1)], {"activation": "Elu"}),
        ("has the size 3 where it needs 1", "SkipLayerNormalization", [ones(1, 2, 4), ones(3, 2, 4), ones(4)], {}),
        ("scale must be one number", "QLinearSigmoid", [ones(2, dtype="uint8"), ones(2), None, ones()], {}),
    ],
)
def test_bad_input_is_an_error_that_names_the_node_and_the_cause(cause, op, inputs, attributes):
    refused(f"(?s)'y0'.*{cause}", f"com.microsoft.{op}", inputs, 1, **attributes)


def test_a_later_version_of_the_domain_is_refused():
    refused("newest that is known here is 1", "com.microsoft.Gelu", [ones(2)], 2)


@pytest.mark.parametrize(("op", "outputs"), [("LayerNormalization", 3), ("SimplifiedLayerNormalization", 2)])
@pytest.mark.parametrize("axis", [-1, 1])
def test_the_norms_of_the_default_domain(op, outputs, axis):
    d = LayerDraw(0)
    x = d.normal(2, 3, 4)
    for count in (1, outputs):
        agrees(op, [x, d.normal(*x.shape[axis:])], 12, count, axis=axis, epsilon=0.01)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn])
@pytest.mark.parametrize(("along", "axis"), [(0, 1), (1, 0), (1, 1), (0, 0)])
def test_gathering_codes_that_have_a_type_of_their_own(dtype, along, axis):
    d = LayerDraw(0)
    blocks = [2 if position == axis else 20 for position in range(2)]
    choices = [(d.scale(*blocks), None)]
    if "int" in dtype.__name__:
        choices.append((d.scale(*blocks), d.integers(7, *blocks).astype(dtype)))
    else:
        choices.append((d.scale(*(2 if size == 2 else 1 for size in blocks)), None))
    for scales, zeros in choices:
        inputs = [d.integers(7, 20, 20).astype(dtype), np.int64([[19, -20], [3, 17]]), scales, zeros]
        attributes = {"gather_axis": along, "quantize_axis": axis, "block_size": 16}
        stored = (0, 2) if zeros is None else (0, 2, 3)
        model, feeds = one_node("com.microsoft.GatherBlockQuantized", inputs, 1, constant=stored, **attributes)
        assert_same(wb.Session(wb.load(model)).run(["y0"], feeds), runtime(model).run(None, feeds))


def test_the_scores_of_attention():
    d = LayerDraw(0)
    inputs = [d.normal(2, 3, 8), d.normal(2, 3, 8), d.normal(2, 3, 8), None, np.int32([3, 2]), d.normal(1, 2, 3, 3)]
    model, feeds = one_node("com.microsoft.MultiHeadAttention", inputs, 1, 4, num_heads=2, mask_filter_value=-5.0)
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    graph = wb.load(model)
    assert_same(wb.Session(graph).run(list(graph.outputs), feeds), runtime(model).run(None, feeds))


def test_a_mean_of_codes_without_zero_points():
    inputs = [np.uint8([[2, 4], [10, 30]]), np.float32(0.5), None, np.float32(0.25)]
    (mean,) = computed("com.microsoft.QLinearReduceMean", inputs, 1, axes=[1], keepdims=0)
    assert_same(mean, np.uint8([6, 40]))


def four_bit_layer(dtype="float32"):
    d = LayerDraw(0)
    inputs = [d.normal(2, 1000).astype(dtype), d.coded("uint8", 600, 32, 16), d.scale(600, 32).astype(dtype)]
    return one_node("com.microsoft.MatMulNBits", inputs, 1, constant=(1, 2), K=1000, N=600, block_size=32)


@pytest.mark.parametrize(("room", "kept"), [(4_800_000, 4_800_000), (4_799_999, 0)])
def test_codes_are_multiplied_exactly_within_the_budget_and_past_it(monkeypatch, room, kept):
    gc.collect()
    before = BUDGET.spent
    monkeypatch.setattr(BUDGET, "limit", before + room)
    d = LayerDraw(0)
    a, b, zeros = d.coded("uint8", 3, 2000) | 192, d.coded("uint8", 2000, 600) | 128, d.coded("uint8", 600) // 8
    model, feeds = one_node("MatMulInteger", [a, b, None, zeros], 17, constant=(1, 3))
    session = wb.Session(wb.load(model))
    np.testing.assert_array_equal(session.run("y0", feeds), a.astype(int) @ (b.astype(int) - zeros))
    assert BUDGET.spent == before + kept


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("room", "kept"), [(2_400_000, 2_400_000), (2_399_999, 0)])
def test_unpacked_weights_are_kept_within_a_budget(monkeypatch, dtype, room, kept):
    gc.collect()
    before = BUDGET.spent
    monkeypatch.setattr(BUDGET, "limit", before + room)
    model, feeds = four_bit_layer(dtype)
    graph = wb.load(model)
    sessions = [wb.Session(graph), wb.Session(graph)]
    assert_same([session.run("y0", feeds) for session in sessions], runtime(model).run(None, feeds) * 2)
    assert BUDGET.spent == before + kept
    del sessions, graph
    gc.collect()
    assert BUDGET.spent == before


def test_packed_weights_count_without_their_padding():
    costs = wb.costs(wb.load(four_bit_layer()[0]), {"x0": ("n", 1000)})
    assert (costs.parameters, costs.weight_bytes, costs.scale_bytes) == (600_000, 600 * 32 * 16, 600 * 32 * 4)
    assert costs.multiply_adds == 600_000 * N
    assert [row["bits"] for row in costs.table()] == [None, 4]


def decoder():
    """One layer as onnxruntime-genai writes it, whose embedding shares the weights of its last product."""
    d = LayerDraw(0)
    angles = d.normal(12, 8)
    return model_of(
        """g (int64[1, n] ids, int64[b, total] mask, float[1, 1, past, 16] k, float[1, 1, past, 16] v)
        => (float[1, n, 50] y, float[1, 1, ?, 16] keys, float[1, 1, ?, 16] values)
        <int64[1] ones = {1}, int64 one = {1}, int64[2] flat = {50, 16}> {
            lengths = ReduceSum<keepdims=0>(mask, ones)
            last = Sub(lengths, ones)
            last32 = Cast<to=6>(last)
            shape = Shape(mask)
            count = Gather(shape, one)
            count32 = Cast<to=6>(count)
            table = Reshape(head, flat)
            x = com.microsoft.GatherBlockQuantized<block_size=32>(table, ids, head_scales)
            qkv = com.microsoft.MatMulNBits<K=32, N=64, block_size=32>(x, w, scales)
            a, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1>(
                qkv, , , k, v, last32, count32, cos, sin)
            h = com.microsoft.SkipSimplifiedLayerNormalization(a, x, gamma)
            y = com.microsoft.MatMulNBits<K=32, N=50, block_size=32>(h, head, head_scales)
        }""",
        head=d.coded("uint8", 50, 1, 16),
        head_scales=d.scale(50, 1),
        w=d.coded("uint8", 64, 1, 16),
        scales=d.scale(64, 1),
        gamma=d.normal(32),
        cos=np.cos(angles),
        sin=np.sin(angles),
    )


def test_a_decoder_runs_in_a_loop_with_its_cache(tmp_path):
    model = decoder()
    graph = wb.load(model)
    wb.save(wb.optimize(graph).graph, tmp_path / "small.onnx")
    assert len(onnx.load(tmp_path / "small.onnx").graph.node) < len(model.graph.node)
    assert "Gather" not in [node.op_type for node in onnx.load(tmp_path / "small.onnx").graph.node]
    session = wb.Session(graph)
    feeds = {"ids": np.int64([[3, 41, 7]]), "k": ones(1, 1, 0, 16), "v": ones(1, 1, 0, 16)}
    for total in range(3, 7):
        feeds["mask"] = ones(1, total, dtype="int64")
        results = session.run(["y", "keys", "values"], feeds)
        assert_same(results, runtime(model).run(None, feeds))
        assert_same(results, runtime(tmp_path / "small.onnx").run(None, feeds))
        feeds = {"ids": results[0][:, -1:].argmax(-1), "k": results[1], "v": results[2]}


def test_the_costs_and_the_requirements_of_a_decoder():
    costs = wb.costs(wb.load(decoder()))
    sizes = {"b": 1, "n": 2, "past": 5, "total": 7}
    assert costs.parameters == 50 * 32 + 64 * 32 + 32
    assert costs.weight_bytes == (50 * 32 + 64 * 32) // 2 + 32 * 4
    assert costs.multiply_adds.evaluate(sizes) == 2 * (50 * 32 + 64 * 32 + 2 * 32 * 7)
    assert costs.cache_bytes.evaluate(sizes) == 2 * 7 * 16 * 4
    assert costs.by_node["table"].activation_bytes == 0
    assert costs.shapes.accepts(sizes)
    assert costs.shapes.accepts(sizes | {"past": 11, "total": 13}) is False
    assert costs.shapes.accepts(sizes | {"total": 8}) is False


CODES = {"w": ones(4, 12, dtype="int8"), "s": np.float32(1), "z": np.int8(0)}


@pytest.mark.parametrize(
    ("x", "node", "weights", "parameters", "multiply_adds"),
    [
        ("float[1,n,4]", "Attention<num_heads=2>(x, w, b)", {"w": ones(4, 12), "b": ones(12)}, 60, 48 * N + 8 * N * N),
        ("float[1,n,4]", "MultiHeadAttention<num_heads=2>(x, x, x)", {}, 0, 8 * N * N),
        ("int8[1,n,4]", "QAttention<num_heads=2>(x, w, b, s, s)", CODES | {"b": ones(12)}, 60, 48 * N + 8 * N * N),
        ("int8[4,n]", "QGemm<transA=1>(x, s, z, w, s, z, c)", CODES | {"c": ones(12, dtype="int32")}, 60, 48 * N),
        ("float[n,4]", "DynamicQuantizeMatMul(x, w, v)", CODES | {"v": ones(12)}, 48, 48 * N),
        ("int8[n,1,1]", "QLinearAdd(x, s, z, w, s, z, s, z)", CODES, 48, 0),
        ("int8[n,12]", "QLinearConcat<axis=0>(s, z, x, s, z, w, s, z)", CODES, 48, 0),
        ("float[n,2,3]", "FusedMatMul<transBatchB=1>(x, w)", {"w": ones(3, 1, 5)}, 15, 30 * N),
        ("float[n,2,3]", 'FusedConv<activation="Relu">(x, w)', {"w": ones(5, 2, 3)}, 30, 30 * N),
    ],
)
def test_costs(x, node, weights, parameters, multiply_adds):
    costs = wb.costs(wb.load(model_of(f"g ({x} x) => (y) {{ y = com.microsoft.{node} }}", **weights)))
    assert (costs.parameters, costs.multiply_adds, costs.uncounted) == (parameters, multiply_adds, [])


def test_a_sum_of_codes_breaks_ties_as_onnx_runtime_does():
    """Each sum lies halfway between two codes, and the zero point is odd."""
    x = [np.arange(32, dtype="uint8"), np.float32(0.5), np.uint8(0)]
    half_a_step = [np.uint8(1), np.float32(0.25), np.uint8(0)]
    (total,) = computed("com.microsoft.QLinearAdd", [*x, *half_a_step, np.float32(0.5), np.uint8(3)], 1)
    assert_same(total, np.rint(np.arange(32) + 3.5).astype("uint8"))


def test_packed_zero_points_count_with_a_g_idx_too():
    """ONNX Runtime takes them all as 8 then. So it is asked with the blocks in the order that the g_idx gives."""
    d = LayerDraw(0)
    a, packed, scales = d.normal(3, 32), d.coded("uint8", 2, 2, 8), d.scale(2, 2)
    attributes = {"K": 32, "N": 2, "block_size": 16}
    swapped = [a, packed, scales[:, ::-1].copy(), np.uint8([[0x12], [0x56]])]
    wanted = agrees("com.microsoft.MatMulNBits", swapped, 1, **attributes)
    inputs = [a, packed, scales, np.uint8([[0x21], [0x65]]), np.int32([1, 0]).repeat(16)]
    assert_same(computed("com.microsoft.MatMulNBits", inputs, 1, **attributes), wanted)
