"""A small network, its quantized forms as ONNX Runtime's quantizer makes them, and what that runtime measures."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

from tests.dialects.onnx.oracle import runtime

LAYERS = 4
FORMS = list(quantization.QuantFormat)
SAMPLES = [{"x": x} for x in np.random.default_rng(0).normal(size=(6, 1, 6, 10, 10)).astype(np.float32)]
OTHERS = [{"x": x} for x in np.random.default_rng(1).normal(size=(6, 1, 6, 10, 10)).astype(np.float32)]


def saved(nodes, weights, takes, gives, path):
    ends = [helper.make_tensor_value_info("x", 1, takes)], [helper.make_tensor_value_info("y", 1, gives)]
    stored = [numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "network", *ends, stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def network(path="float.onnx", lopsided=None, slope=0.2):
    """Convolutions with a skip. In a `lopsided` one, channel 3 is far too large, and the next makes up for that."""
    random = np.random.default_rng(2)
    nodes = []
    weights = {}
    for i in range(LAYERS):
        weights[f"w{i}"] = random.normal(0, 0.19, (6, 6, 3, 3))
        weights[f"b{i}"] = random.normal(0, 0.1, 6)
        taken = [f"a{i - 1}" if i else "x", f"w{i}", f"b{i}"]
        nodes.append(helper.make_node("Conv", taken, [f"c{i}"], f"conv{i}", pads=[1] * 4))
        nodes.append(helper.make_node("LeakyRelu", [f"c{i}"], [f"a{i}"], f"act{i}", alpha=slope if i == 2 else 0.2))
    nodes.append(helper.make_node("Add", [f"a{LAYERS - 1}", "a0"], ["y"], "skip"))
    if lopsided is not None:
        weights[f"w{lopsided}"][3] *= 50
        weights[f"b{lopsided}"][3] *= 50
        weights[f"w{lopsided + 1}"][:, 3] /= 50
    return saved(nodes, weights, ["n", 6, 10, 10], ["n", 6, 10, 10], path)


def perceptron(path="float.onnx", large_column=False, large_bias=False):
    """Three products. The second may have a huge column of weights, or take one huge value that it ignores."""
    random = np.random.default_rng(3)
    weights = {f"w{i}": random.normal(0, 0.25, (32, 32)) for i in range(3)} | {"b": np.zeros(32)}
    if large_column:
        weights["w1"][:, 5] *= 80
        weights["w2"][5] = 0
    if large_bias:
        weights["b"][7] = 200
        weights["w1"][7] = 0
    nodes = [
        helper.make_node("MatMul", ["x", "w0"], ["h0"], "first"),
        helper.make_node("Add", ["h0", "b"], ["shifted"], "shift"),
        helper.make_node("MatMul", ["shifted", "w1"], ["h1"], "second"),
        helper.make_node("Tanh", ["h1"], ["squashed"], "squash"),
        helper.make_node("MatMul", ["squashed", "w2"], ["y"], "third"),
    ]
    return saved(nodes, weights, ["n", 32], ["n", 32], path)


ROWS = [{"x": x} for x in np.random.default_rng(4).normal(size=(4, 8, 32)).astype(np.float32)]


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = iter(SAMPLES)

    def get_next(self):
        return next(self.samples, None)


def quantized(source, path="small.onnx", **options):
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(source, path, Reader(), activation_type=unsigned, weight_type=unsigned, **options)
    return path


def dynamic(source, path="small.onnx", **options):
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8, **options)
    return path


def with_scale(source, tensor, factor, path="planted.onnx"):
    model = onnx.load(source)
    (scale,) = (each for each in model.graph.initializer if each.name == f"{tensor}_scale")
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(factor), scale.name))
    onnx.save(model, path)
    return path


def decibels(a, b):
    a, b = np.float64(a), np.float64(b)
    return 10 * np.log10(np.sum(a**2) / np.sum((a - b) ** 2))


def answers(path, samples=SAMPLES):
    session = runtime(path)
    return np.array([session.run(None, feeds)[0] for feeds in samples])


def measured(first, second, samples=SAMPLES):
    return decibels(answers(first, samples), answers(second, samples))
