"""Draws single nodes at random, and holds them to ONNX Runtime. `WORKBENCH_NODES=300` draws more of each kind."""

import os

import numpy as np
import pytest
from onnx import defs

import workbench as wb
from tests.dialects.onnx.oracle import agrees, one_node, runtime

COUNT = int(os.environ.get("WORKBENCH_NODES", "8"))
NEWEST_IN_THE_RUNTIME = 28
FLOATS = ("float32", "float32", "float64", "float16")
INTEGERS = ("int32", "int64", "int64", "int8", "uint8", "int16", "uint16", "uint32", "uint64")
NUMBERS = (*FLOATS, *FLOATS, *INTEGERS)
ANY = (*NUMBERS, "bool", "bool", "str", "str")
_WORDS = ["", "a", "b", "ab", "The", "the", "né"]


class Draw:
    """A seeded source of the parts of a node."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, shape):
        return np.asarray(self.rng.integers(low, np.asarray(high) + 1, shape))

    def floats(self, count):
        return self.rng.normal(size=count).tolist()

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def maybe(self, value):
        return value if self.chance() else None

    def opset(self, op):
        """One in which the op changed."""
        versions = {max(version, 7) for version in _VERSIONS[op] if version <= NEWEST_IN_THE_RUNTIME}
        return self.pick(*sorted(versions))

    def shape(self, least=0, most=4, empty=0.08):
        return [0 if self.chance(empty) else self.int(1, 4) for _ in range(self.int(least, most))]

    def broadcasting_to(self, shape):
        return [1 if self.chance(0.3) else size for size in shape[self.int(0, len(shape)) :]]

    def axis(self, rank, negative=True):
        return self.int(-rank if negative else 0, rank - 1)

    def axes(self, rank, negative=True, least=1):
        axes = self.rng.permutation(rank)[: self.int(min(least, rank), rank)].tolist()
        return [axis - rank if negative and self.chance() else axis for axis in axes]

    def array(self, shape, dtype="float32"):
        """Small numbers, with ties among them."""
        if dtype == "str":
            return np.array(self.rng.choice(_WORDS, shape).tolist(), object).reshape(shape)
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.startswith("float"):
            values = self.rng.normal(0, 2, shape)
            return np.asarray(np.round(values * 2) / 2 if self.chance(0.3) else values, dtype)
        return self.ints(0 if dtype.startswith("u") else -6, 6, shape).astype(dtype)

    def codes(self, shape, dtype):
        """Integers from the whole of their type."""
        return self.ints(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype)


_VERSIONS = {}
for _schema in defs.get_all_schemas_with_history():
    _VERSIONS.setdefault(_schema.name, []).append(_schema.since_version)


def node(op, inputs, opset, outputs=1, **attributes):
    """What a function that draws a node returns. An attribute that is None is left out."""
    while inputs and inputs[-1] is None:
        inputs = inputs[:-1]
    return op, inputs, opset, outputs, {name: value for name, value in attributes.items() if value is not None}


def check_drawn(draw_node, *arguments, count=COUNT):
    """Compares `count` nodes that ONNX Runtime takes. It lacks some types of most ops, so more are drawn."""
    compared = 0
    for seed in range(20 * count):
        op, inputs, opset, outputs, attributes = draw_node(Draw(seed), *arguments)
        if not _is_taken(op, inputs, opset, outputs, attributes):
            continue
        try:
            agrees(op, inputs, opset, outputs, **attributes)
        except Exception as error:
            error.add_note(f"seed {seed}: {op} of opset {opset} with {attributes} on {inputs}")
            raise
        compared += 1
        if compared == count:
            return
    pytest.fail(f"ONNX Runtime took only {compared} of the nodes")


def _is_taken(op, inputs, opset, outputs, attributes):
    attributes = {name: value for name, value in attributes.items() if name != "tolerance"}
    model, feeds = one_node(op, inputs, opset, outputs, **attributes)
    try:
        runtime(model).run(None, feeds)
    except Exception:  # its errors have no common class
        return False
    return True


def computed(op, inputs, opset, outputs=1, **attributes):
    """Our results for one node."""
    model, feeds = one_node(op, inputs, opset, outputs, **attributes)
    graph = wb.load(model)
    return wb.Session(graph).run(list(graph.outputs), feeds)


def refused(match, op, inputs, opset, outputs=1, **attributes):
    with pytest.raises(wb.WorkbenchError, match=match):
        computed(op, inputs, opset, outputs, **attributes)
