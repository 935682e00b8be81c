"""Builds one small program in any dialect. A program is a function of a kit's `Tensor`s, such as `x.relu()`."""

import json

import numpy as np
from onnx import helper, numpy_helper

import workbench as wb
from tests.dialects import toy
from tests.dialects.tflite.models import Kind, Model
from workbench.graph import Quantization
from workbench.ops import Binder


class Tensor:
    """A step of a program. Each method adds one op, which all dialects have."""

    def __init__(self, steps, op, dtype, operands=(), value=None, quantization=None):
        self.name = "x" if op == "input" else f"{op}{len(steps)}"
        self.steps = steps
        self.op = op
        self.dtype = dtype
        self.operands = operands
        self.value = value
        self.quantization = quantization
        steps.append(self)

    def constant(self, value, dtype=None, quantization=None):
        array = np.array(value, dtype or self.dtype)
        return Tensor(self.steps, "constant", array.dtype.name, (), array, quantization)

    def then(self, op, *others, dtype=None, quantization=None):
        operands = [other if isinstance(other, Tensor) else self.constant(other) for other in others]
        return Tensor(self.steps, op, dtype or self.dtype, [self, *operands], quantization=quantization)

    def relu(self):
        return self.then("relu")

    def cast(self, dtype):
        return self.then("cast", dtype=dtype)

    def sizes(self):
        return self.then("shape", dtype="int64")

    def transposed(self, *order):
        return self.then("transpose", self.constant(order, "int32"), quantization=self.quantization)

    def reshaped(self, *sizes):
        return self.then("reshape", self.constant(sizes, "int64"), quantization=self.quantization)

    def as_zeros(self):
        """Zeros of the shape that this tensor holds."""
        return self.then("fill", self.constant(0, "float32"), dtype="float32")

    def quantized(self, scale, zero=0):
        return self.then("quantize", dtype="int8", quantization=Quantization((scale,), (zero,)))

    def real(self):
        return self.then("dequantize", dtype="float32")


class Kit:
    def graph(self, program, shape=(None, 3)):
        """The graph from the float input `x` to the output `y`."""
        steps = []
        program(Tensor(steps, "input", "float32", value=shape)).name = "y"
        return self.built(steps)

    def count(self, graph, family):
        bind = Binder.of(graph)
        return sum(isinstance(bind(node), family) for node in graph.nodes.values())

    def __repr__(self):
        return type(self).__name__


class TensorFlow(Kit):
    suffix = ".pb"

    def built(self, steps):
        made = {}
        with wb.Builder() as builder:
            for step in steps:
                made[step] = self.tensor(builder, step, [made[operand] for operand in step.operands])
            return builder.graph(y=made[steps[-1]])

    def tensor(self, builder, step, operands):
        if step.op == "input":
            return builder.placeholder(step.name, shape=step.value)
        if step.op == "constant":
            return builder.constant(step.value, name=step.name)
        name = {"add": "AddV2", "matmul": "MatMul"}.get(step.op, step.op.title())
        attrs = {"cast": {"DstT": step.dtype}, "shape": {"out_type": step.dtype}}.get(step.op, {})
        return getattr(wb.op, name)(*operands, name=step.name, **attrs)


class Onnx(Kit):
    suffix = ".onnx"

    def built(self, steps):
        x, *others = steps
        weights = [numpy_helper.from_array(step.value, step.name) for step in others if step.op == "constant"]
        nodes = [self.node(step) for step in others if step.op != "constant"]
        given = helper.make_tensor_value_info("x", self.code(x), x.value)
        result = helper.make_tensor_value_info("y", self.code(steps[-1]), None)
        graph = helper.make_graph(nodes, "program", [given], [result], weights)
        return wb.load(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]))

    def code(self, step):
        return helper.np_dtype_to_tensor_dtype(np.dtype(step.dtype))

    def node(self, step):
        name = {"matmul": "MatMul", "fill": "ConstantOfShape"}.get(step.op, step.op.title())
        inputs = [operand.name for operand in step.operands]
        attrs = {"to": self.code(step)} if step.op == "cast" else {}
        if step.op == "transpose":
            attrs["perm"] = step.operands[1].value.tolist()
        if step.op in ("transpose", "fill"):
            inputs.pop()
        return helper.make_node(name, inputs, [step.name], step.name, **attrs)


class Lite(Kit):
    suffix = ".tflite"

    def built(self, steps):
        model, made = Model(), {}
        for step in steps:
            made[step] = self.tensor(model, step, [made[operand] for operand in step.operands])
            model.subgraph["tensors"][made[step]] |= {"name": step.name}
        return wb.load(model.gives(made[steps[-1]]).bytes())

    def tensor(self, model, step, operands):
        scaled = step.quantization
        kind = Kind(step.dtype, scaled.scales[0], scaled.zero_points[0]) if scaled else Kind(step.dtype)
        if step.op == "input":
            return model.input(None, kind, [size or -1 for size in step.value], has_rank=True)
        if step.op == "constant":
            return model.constant(step.value, kind, has_rank=True)
        return model.op({"matmul": "BATCH_MATMUL"}.get(step.op, step.op.upper()), operands, kind)


class Toy(Kit):
    suffix = ".toy"

    def built(self, steps):
        model = {"nodes": list(map(self.entry, steps)), "inputs": {"x": "x:0"}, "outputs": {"y": "y:0"}}
        return wb.load(toy.MARK + json.dumps(model).encode())

    def entry(self, step):
        entry = {"name": step.name, "op": step.op, "dtype": step.dtype, "inputs": [each.name for each in step.operands]}
        if step.quantization:
            entry |= {"scale": step.quantization.scales[0], "zero": step.quantization.zero_points[0]}
        return entry | {"shape": step.value} if step.op == "input" else entry | {"value": np.array(step.value).tolist()}


KITS = [TensorFlow(), Onnx(), Lite(), Toy()]
WITH_QUANTIZED_TYPES = KITS[2:]
