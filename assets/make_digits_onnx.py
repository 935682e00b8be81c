"""Writes workbench/data/digits.onnx: the bundled classifier, with the same weights, in ONNX.

It is written as PyTorch's TorchScript exporter writes a model, with nothing tidied: scoped names, Constant nodes, a Pad
and a batch norm beside each convolution, a flatten that works its target out at run time, and MatMul before Add.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import workbench as wb

DATA = Path(__file__).parents[1] / "workbench" / "data"
EPSILON = 1e-3


class Exporter:
    def __init__(self, source: wb.Graph) -> None:
        self.source = source
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, name: str, op: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"{name}_output_0"
        self.nodes.append(helper.make_node(op, inputs, [output], name, **attributes))
        return output

    def constant(self, name: str, value: object) -> str:
        return self.node(name, "Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    def stored(self, name: str) -> np.ndarray:
        return self.source.nodes[name].attrs["value"]

    def weight(self, name: str, value: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name

    def block(self, scope: str, x: str, stride: int, pads: list[int]) -> str:
        x = self.node(f"/{scope}/Pad", "Pad", x, self.constant(f"/{scope}/Constant", pads))
        kernel = self.weight(f"{scope}.weight", self.stored(f"{scope}/kernel").transpose(3, 2, 0, 1))
        x = self.node(f"/{scope}/Conv", "Conv", x, kernel, kernel_shape=[3, 3], strides=[stride, stride])
        parts = {"weight": "gamma", "bias": "beta", "running_mean": "mean", "running_var": "variance"}
        norm = [self.weight(f"{scope}.norm.{new}", self.stored(f"{scope}/norm/{old}")) for new, old in parts.items()]
        x = self.node(f"/{scope}/BatchNormalization", "BatchNormalization", x, *norm, epsilon=EPSILON)
        return self.node(f"/{scope}/Relu", "Relu", x)

    def flatten(self, x: str) -> str:
        shape = self.node("/flatten/Shape", "Shape", x)
        batch = self.node("/flatten/Gather", "Gather", shape, self.constant("/flatten/Constant", 0), axis=0)
        batch = self.node("/flatten/Unsqueeze", "Unsqueeze", batch, self.constant("/flatten/Constant_1", [0]))
        target = self.node("/flatten/Concat", "Concat", batch, self.constant("/flatten/Constant_2", [-1]), axis=0)
        return self.node("/flatten/Reshape", "Reshape", x, target)

    def dense(self, x: str) -> str:
        kernel = self.stored("dense/kernel").reshape(4, 4, 32, 10).transpose(2, 0, 1, 3).reshape(512, 10)
        x = self.node("/dense/MatMul", "MatMul", x, self.weight("dense.weight", kernel))
        return self.node("/dense/Add", "Add", x, self.weight("dense.bias", self.stored("dense/bias")))


def main() -> None:
    exporter = Exporter(wb.example())
    x = exporter.block("conv1", "image", 1, [0, 0, 1, 1, 0, 0, 1, 1])
    x = exporter.block("conv2", x, 2, [0, 0, 0, 0, 0, 0, 1, 1])
    exporter.node("/Softmax", "Softmax", exporter.dense(exporter.flatten(x)), output="probabilities", axis=-1)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])
    probabilities = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])
    graph = helper.make_graph(exporter.nodes, "digits", [image], [probabilities], exporter.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, DATA / "digits.onnx")


if __name__ == "__main__":
    main()
