"""What holds for the registry as a whole."""

import re
from pathlib import Path

import pytest

from workbench.dialects.tensorflow.registry import REGISTRY
from workbench.graph import Context, DType, Node
from workbench.ops import Binder, Op, registered_ops, signature_of

ROOT = Path(__file__).parents[4]


def test_every_op_has_a_signature_and_a_rule():
    ops = REGISTRY.builtin
    assert len(ops) > 600
    assert [name for name, cls in ops.items() if cls.role is None and not signature_of(name)] == []
    assert [name for name, cls in ops.items() if cls.role is None and cls.infer is Op.infer] == []


@pytest.mark.parametrize("name", ["PyFunc", "EagerPyFunc", "ReadFile", "WriteFile", "SaveV2", "RestoreV2"])
def test_ops_that_reach_outside_have_a_reason_and_no_kernel(name):
    assert registered_ops()[name].refusal
    assert registered_ops()[name].run is Op.run


def test_no_op_class_reads_its_name():
    """A variant is a class attribute. Only a node that is named after a function needs its op's name."""
    package = ROOT / "workbench/dialects/tensorflow/ops"
    readers = [path.name for path in package.rglob("*.py") if re.search(r"\bnode\.op\b", path.read_text("utf-8"))]
    assert readers == ["calls.py"]


def test_a_file_cannot_set_a_class_attribute():
    attrs = {"T": DType.of("float32"), "strides": (1, 1, 1, 1), "padding": "SAME", "rank": 5, "depthwise": True}
    op = Binder(Context())(Node("node", "Conv2D", ("x:0", "y:0"), attrs=attrs))
    assert (op.rank, op.depthwise) == (4, False)
