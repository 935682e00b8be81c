"""Builds small TensorFlow Lite files, table by table."""

from typing import NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from workbench.dialects.tflite.files.tensors import as_bytes
from workbench.dialects.tflite.schema import CODES, SCHEMA, options_of
from workbench.formats.flat import encoded


class Kind(NamedTuple):
    """A tensor's type. With a list of scales it is quantized along `axis`."""

    dtype: str = "float32"
    scale: object = None
    zero: int = 0
    axis: int = 0


FLOAT = Kind()


class Model:
    """Its methods add to the last subgraph that was begun, and tensors are their indices there."""

    def __init__(self):
        self.table = {"version": 3, "buffers": [{}], "subgraphs": [], "operator_codes": []}
        self.feeds = {}
        self.begin("main")

    def begin(self, name):
        self.subgraph = {"name": name, "tensors": [], "inputs": [], "outputs": [], "operators": []}
        self.table["subgraphs"].append(self.subgraph)

    def tensor(self, kind=FLOAT, shape=(), **fields):
        tensors = self.subgraph["tensors"]
        table = {"name": f"t{len(tensors)}", "type": kind.dtype.upper(), "shape": [abs(size) for size in shape]}
        if -1 in shape:
            table["shape_signature"] = shape
        if kind.scale is not None:
            scales = np.ravel(kind.scale)
            zeros = [kind.zero] * len(scales)
            table["quantization"] = {"scale": scales, "zero_point": zeros, "quantized_dimension": kind.axis}
        tensors.append(table | fields)
        return len(tensors) - 1

    def like(self, *indices):
        """New tensors with the types and shapes of some that are there."""
        tables = [self.subgraph["tensors"][index] for index in indices]
        return [self.tensor(Kind(table["type"].lower()), table["shape"]) for table in tables]

    def input(self, value, kind=None, shape=None, **fields):
        index = self.tensor(kind or Kind(value.dtype.name), shape or value.shape, **fields)
        self.subgraph["inputs"].append(index)
        if self.subgraph is self.table["subgraphs"][0]:
            self.feeds[self.subgraph["tensors"][index]["name"]] = value
        return index

    def buffer(self, data):
        self.table["buffers"].append({"data": np.frombuffer(data, np.uint8)})
        return len(self.table["buffers"]) - 1

    def constant(self, value, kind=None, **fields):
        value = np.asarray(value, np.int32 if isinstance(value, list | int) else None)
        fields = {"shape": value.shape, "buffer": self.buffer(as_bytes(value))} | fields
        return self.tensor(kind or Kind(value.dtype.name), **fields)

    def op(self, name, inputs, *results, custom=None, intermediates=(), **options):
        """Each result is a kind or a tensor. Gives the tensor of the only result, or a list."""
        outputs = [self.tensor(each) if isinstance(each, Kind) else each for each in results]
        number = CODES.get(name, CODES["CUSTOM"])
        code = {"builtin_code": number, "deprecated_builtin_code": min(number, 127)}
        self.table["operator_codes"].append(code if name in CODES else code | {"custom_code": name})
        operator = {"opcode_index": len(self.table["operator_codes"]) - 1, "inputs": inputs, "outputs": outputs}
        if options_of(name):
            field, table = options_of(name)
            operator[field] = table, options
        elif options or custom:
            operator["custom_options"] = np.frombuffer(custom or flexbuffers.Dumps(options), np.uint8)
        self.subgraph["operators"].append(operator | {"intermediates": intermediates})
        return outputs[0] if len(outputs) == 1 else outputs

    def gives(self, *outputs):
        self.subgraph["outputs"] = list(outputs)
        return self

    def bytes(self):
        return bytes(encoded(SCHEMA, "Model", self.table, b"TFL3"))
