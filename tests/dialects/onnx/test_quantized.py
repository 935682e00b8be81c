import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import workbench as wb
from tests.dialects.onnx.drawn import Draw, check_drawn, computed, node, refused
from tests.dialects.onnx.oracle import agrees, assert_sound, one_node

BYTES = ("int8", "uint8")
BLOCKS = {
    "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34),
    "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176),
    "q6_k": (256, 210), "q8_k": (256, 292), "iq2_xxs": (256, 66), "iq2_xs": (256, 74), "iq3_xxs": (256, 98),
    "iq1_s": (256, 50), "iq4_nl": (32, 18), "iq3_s": (256, 110), "iq2_s": (256, 82), "iq4_xs": (256, 136),
    "iq1_m": (256, 56), "tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36),
    "q1_0": (128, 18), "q2_0": (64, 18),
}  # fmt: skip


def scales(draw, shape, dtype="float32"):
    return np.asarray(draw.pick(0.25, 0.03) * draw.ints(1, 4, shape), dtype)


def scaling(draw, op):
    opset, shape = draw.opset(op), draw.shape()
    floats, codes = draw.pick("float32", "float32", "float16"), draw.pick(*BYTES, "int16", "uint16", "int32")
    spread, attributes = draw.pick([], [1]), {}
    if shape and opset >= 13 and draw.chance(0.7):
        axis = attributes["axis"] = draw.axis(len(shape))
        spread = [shape[axis]]
        if opset >= 21 and draw.chance():
            block = attributes["block_size"] = draw.int(1, 3)
            spread = list(shape)
            spread[axis] = -(-shape[axis] // block)
    x = draw.array(shape, floats) if op == "QuantizeLinear" else draw.codes(shape, codes)
    zero = None if codes == "int32" else draw.maybe(draw.codes(spread, codes))
    return node(op, [x, scales(draw, spread, floats), zero], opset, **attributes)


def dynamic(draw):
    x = draw.array(draw.shape())
    return node("DynamicQuantizeLinear", [np.asarray(draw.pick(x, abs(x), -abs(x), x * 0))], 11, 3)


def factors(draw):
    """Codes of `b` have seven bits, since ONNX Runtime's sums of pairs saturate on some processors."""
    batch, rows, inner, columns = draw.shape(0, 2), draw.int(1, 4), draw.pick(1, 5, 700), draw.int(1, 4)
    a = draw.codes(draw.pick([*batch, rows, inner], [*batch, rows, inner], [inner]), draw.pick(*BYTES))
    b = draw.codes(draw.pick([inner, columns], [*batch, inner, columns], [inner]), draw.pick(*BYTES)) // 2
    by_column = [columns] if b.ndim == 2 else [*b.shape[:-2], 1, columns]
    return a, b, [] if b.ndim == 1 else draw.pick([], [1], by_column)


def integer_product(draw):
    a, b, spread = factors(draw)
    zeros = [draw.maybe(draw.codes([], a.dtype)), draw.maybe(draw.codes(spread, b.dtype))]
    return node("MatMulInteger", [a, b, *zeros], 10)


def scaled_product(draw):
    a, b, spread = factors(draw)
    left = [a, scales(draw, []), draw.codes([], a.dtype)]
    right = [b, scales(draw, spread), draw.codes(spread, b.dtype)]
    result = [scales(draw, []) * np.float32(20 * a.shape[-1]), draw.codes([], a.dtype)]
    return node("QLinearMatMul", [*left, *right, *result], draw.opset("QLinearMatMul"))


@pytest.mark.parametrize("op", ["QuantizeLinear", "DequantizeLinear"])
def test_scaling(op):
    check_drawn(scaling, op)


@pytest.mark.parametrize("draw_node", [dynamic, integer_product, scaled_product])
def test_drawn(draw_node):
    check_drawn(draw_node)


def test_what_is_not_finite_saturates():
    agrees("QuantizeLinear", [np.float32([np.nan, np.inf, -np.inf, 1e30]), np.float32(1), np.int8(3)], 13)


def test_precision_decides_the_division():
    inputs = [np.float32([2.5004]), np.float32(1)]
    assert computed("QuantizeLinear", inputs, 23)[0] == 3
    assert computed("QuantizeLinear", inputs, 23, precision=TensorProto.FLOAT16)[0] == 2


def test_small_types():
    x = np.float32([-100, -1.5, 0.5, 2.5, 1000])
    (codes,) = computed("QuantizeLinear", [x, np.float32(1)], 21, output_dtype=TensorProto.INT4)
    assert codes.dtype == ml_dtypes.int4 and codes.tolist() == [-8, -2, 0, 2, 7]
    assert computed("DequantizeLinear", [codes, np.float32(2)], 21)[0].tolist() == [-16, -4, 0, 4, 14]
    (codes,) = computed("QuantizeLinear", [x, np.float32(1)], 21, output_dtype=TensorProto.FLOAT8E4M3FN)
    assert codes.tolist() == [-96, -1.5, 0.5, 2.5, 448]


def test_long_sums_are_exact():
    draw = Draw(0)
    a, b = draw.ints(250, 255, (3, 5001)).astype(np.uint8), draw.ints(250, 255, (5001, 2)).astype(np.uint8)
    by_row = np.uint8([0, 1, 2])
    wanted = (a.astype(np.int32) - by_row[:, None]) @ b.astype(np.int32)
    np.testing.assert_array_equal(computed("MatMulInteger", [a, b, by_row], 10)[0], wanted, strict=True)


def test_a_quantized_weight_stays_small():
    model, _ = one_node("DequantizeLinear", [np.ones((512, 512), np.int8), np.float32(2)], 13, constant=(0, 1))
    model.graph.input.add(name="x").type.tensor_type.elem_type = TensorProto.FLOAT
    model.graph.node.add(op_type="MatMul", input=["x", "y0"], output=["z"])
    model.graph.output[0].name = "z"
    assert "DequantizeLinear" in {each.op for each in wb.optimize(wb.load(model)).graph.nodes.values()}


@pytest.mark.parametrize("seed", range(12))
def test_packing_is_the_standards_and_is_undone(seed):
    draw = Draw(seed)
    bits, (radix, group) = draw.int(1, 8), draw.pick((3, 5), (256, 7), (2, 62), (10, 3), (256, 1))
    attributes = draw.pick({"bits": bits}, {"radix": radix, "group_size": group})
    shape = [size * draw.pick(1, 7) for size in draw.shape(1, 3)]
    attributes["axis"] = draw.axis(len(shape))
    codes = draw.ints(0, attributes.get("radix", 2**bits) - 1, shape).astype(np.uint8)
    word = draw.pick(TensorProto.UINT8, TensorProto.UINT32)
    model, feeds = one_node("Pack", [codes], 29, output_type=word, **attributes)
    (words,) = computed("Pack", [codes], 29, output_type=word, **attributes)
    np.testing.assert_array_equal(words, ReferenceEvaluator(model).run(None, feeds)[0], strict=True)
    assert_sound(wb.load(model), feeds, [words])
    (unpacked,) = computed("Unpack", [words, np.int64(shape[attributes["axis"]])], 29, **attributes)
    np.testing.assert_array_equal(unpacked, codes, strict=True)


@pytest.mark.parametrize("name", BLOCKS)
def test_gguf_blocks(name):
    elements, size = BLOCKS[name]
    data, attributes = Draw(0).codes([60 * size], "uint8"), {"format": f"gguf:{name}", "shape": [30, 2 * elements]}
    model, feeds = one_node("DequantizePacked", [data], 29, **attributes)
    with np.errstate(all="ignore"):
        (wanted,) = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(computed("DequantizePacked", [data], 29, **attributes)[0], wanted, strict=True)


def test_without_gguf_only_a_run_fails_and_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    model, feeds = one_node("DequantizePacked", [np.zeros(36, np.uint8)], 29, format="gguf:q4_0", shape=[2, 32])
    graph = wb.load(model)
    (output,) = graph.outputs
    assert wb.infer_shapes(graph, strict=True)[output].dims == (2, 32)
    with pytest.raises(wb.ExecutionError, match=r'pip install "\.\[gguf\]"'):
        wb.Session(graph).run(output, feeds)


def test_refusals():
    x, codes = np.ones((2, 3), np.float32), np.ones((2, 3), np.uint8)
    refused("size on axis 1", "QuantizeLinear", [x, np.ones(2, np.float32)], 13)
    refused("counts of blocks", "DequantizeLinear", [codes, x], 21, block_size=2)
    refused("inner sizes", "MatMulInteger", [codes, codes], 10)
    refused("do not fit", "MatMulInteger", [codes, codes.T, codes], 10)
    refused("below 2", "Pack", [codes * 2], 29, bits=1)
    refused("either bits", "Pack", [codes], 29, bits=1, radix=2)
    refused("count needs", "Unpack", [codes, np.int64(99)], 29, bits=1)
    refused("no format", "DequantizePacked", [codes[0]], 29, format="gguf:f32", shape=[32])
    refused("its shape needs", "DequantizePacked", [codes[0]], 29, format="gguf:q4_0", shape=[32])
