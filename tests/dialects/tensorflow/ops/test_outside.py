"""The shape rules of ops that have no kernel."""

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.drawing import int32, int64, text
from tests.dialects.tensorflow.ops.harness import bind, flat
from workbench.ops import Fact

FILE = text(b"file")
LOGITS = np.zeros((7, 2, 5), "float32")
STATE = np.zeros((2, 2, 3), "float32")


def plain(shape):
    """A shape with None for each size that is no number."""
    dims = shape.dims if isinstance(shape, Fact) else shape
    return None if dims is None else [size if isinstance(size, int) else None for size in dims]


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "expected"),
    [
        ("RestoreV2", [FILE, text([b"a", b"b"]), text([b"4 5 0,2:-", b""])], {"dtypes": ["int32"] * 2}, [[2, 5], None]),
        ("ImmutableConst", [], {"dtype": "int32", "shape": [2, 3]}, [[2, 3]]),
        ("DecodeCSV", [text([b"1", b"2"]), [int32([0])]], {}, [[2]]),
        ("FIFOQueue", [], {"component_types": ["int32"]}, [[2]]),
        ("IteratorGetNext", [None], {"output_types": ["int32"], "output_shapes": [[None, 3]]}, [[None, 3]]),
        ("CTCLossV2", [LOGITS, int64([[0, 0]]), int32([1]), int32([7, 7])], {}, [[2], [7, 2, 5]]),
        ("UniformCandidateSampler", [int64([[1], [2]])], {"num_true": 1, "num_sampled": 4}, [[4], [2, 1], [4]]),
        (
            "CudnnRNN",
            [LOGITS, STATE, STATE, np.float32([0])],
            {"direction": "bidirectional"},
            [[7, 2, 6], [2, 2, 3], [2, 2, 3], None],
        ),
    ],
)
def test_rule(name, inputs, attrs, expected):
    op = bind(name, inputs, **attrs)
    facts = [Fact(None, ()) if value is None else Fact.of(value) for value in flat(inputs)]
    assert [plain(shape) for shape in op.each(op.infer(*facts))] == expected


@pytest.mark.parametrize(
    ("name", "counts", "expected"),
    [
        ("QueueDequeueV2", [], [3]),
        ("QueueDequeueManyV2", [int32(8)], [8, 3]),
        ("QueueDequeueUpToV2", [int32(8)], [None, 3]),
    ],
)
def test_a_queue_hands_its_shapes_on(name, counts, expected):
    queue = bind("FIFOQueueV2", [], component_types=["int32"], shapes=[[3]]).infer()
    (shape,) = bind(name, [None, *counts], component_types=["int32"]).infer(queue, *map(Fact.of, counts))
    assert plain(shape) == expected
