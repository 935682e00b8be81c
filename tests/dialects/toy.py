"""A dialect of a dozen ops, with quantized tensors and JSON files: the least that a new format has to supply."""

import json

import numpy as np

from workbench.construct.dialect import PortsDialect, with_types
from workbench.families import casts, filling, functions, layout, products, reshaping, shapes
from workbench.formats.format import Encoded, FileKind, Format, Holds
from workbench.graph import Context, DType, Graph, ModelSignature, Node, Quantization, Shape, TensorType
from workbench.graph.node import Ports
from workbench.ops import Binder, ends
from workbench.ops.operands import OperandOp
from workbench.ops.registry import PortsRegistry

MARK = b"TOY1"
OPS = PortsRegistry(__name__)
OPS.register_families(
    {
        "input": ends.Input,
        "constant": ends.Constant,
        "copy": ends.Identity,
        "bundle": ends.Bundle,
        "relu": functions.RELU,
        "neg": functions.NEGATE,
        "sign": functions.SIGN,
        "floor": functions.FLOOR,
        "mul": functions.MULTIPLY,
        "shape": shapes.Shape,
        "fill": filling.Fill,
        "transpose": layout.Transpose,
        "reshape": reshaping.Reshape,
        "matmul": products.MatMul,
        "dequantize": casts.Dequantize,
    }
)


@OPS.register("cast")
class Cast(casts.Cast):
    def converted(self, x, dtype):
        return x.astype(dtype.numpy)


@OPS.register("add")
class Add(functions.ADD):
    """Quantized operands are added as the real numbers that they stand for."""

    def compute(self, a, b):
        dtype, quantization = self.type_of_output(0)
        if quantization is None:
            return a + b
        left, right = (each.quantization for each in self.types_of_inputs)
        return quantization.codes(left.real(a) + right.real(b), dtype)

    def prepared(self, a, b):
        return self.compute

    def overwriting(self, a, b):
        return None


@OPS.register("quantize")
class Quantize(OperandOp):
    def shapes(self, x):
        return x.dims

    def compute(self, x):
        dtype, quantization = self.type_of_output(0)
        return quantization.codes(x, dtype)


class ToyDialect(PortsDialect):
    ops = OPS


DIALECT = ToyDialect()


def read_node(entry):
    scales = entry.get("scale")
    kind = TensorType(DType.of(entry["dtype"]), scales and Quantization((scales,), (entry["zero"],)))
    if entry["op"] == "input":
        return DIALECT.input(entry["name"], kind, Shape(entry["shape"] and tuple(entry["shape"])))
    if entry["op"] == "constant":
        value = np.array(entry["value"], kind.dtype.numpy)
        return DIALECT.constant(entry["name"], value, quantization=kind.quantization)
    inputs = tuple(f"{name}:0" for name in entry["inputs"])
    return Node(entry["name"], entry["op"], inputs, ports=Ports().giving([kind]))


def written_node(node, op):
    dtype, quantization = op.type_of_output(0)
    entry = {"name": node.name, "op": node.op, "dtype": dtype.name, "inputs": node.data_sources()}
    if quantization:
        entry |= {"scale": quantization.scales[0], "zero": quantization.zero_points[0]}
    if isinstance(op, ends.Input):
        entry["shape"] = op.shape.dims
    if isinstance(op, ends.Constant):
        entry["value"] = op.value.tolist()
    return entry


class ToyFormat(Format):
    noun = "a toy model"
    kinds = ("a toy model",)
    suffixes = ((".toy", "a toy model"),)

    def by_sure_mark(self, span):
        return FileKind("toy", Holds.GRAPH, self.noun, "toy") if span.peek(0, len(MARK)) == MARK else None

    def read(self, span, kind, location, request):
        model = json.loads(bytes(span.read())[len(MARK) :])
        signatures = {"main": ModelSignature(model["inputs"], model["outputs"])}
        context = Context(dialect="toy", producer=1, signatures=signatures, signature="main")
        return with_types(Graph(map(read_node, model["nodes"]), context))

    def encode(self, graph, target):
        bind = Binder.of(graph)
        nodes = [written_node(node, bind(node)) for node in graph.topology.order]
        model = {"nodes": nodes, "inputs": dict(graph.inputs), "outputs": dict(graph.outputs)}
        return Encoded([MARK, json.dumps(model).encode()], {})


FILES = ToyFormat()
