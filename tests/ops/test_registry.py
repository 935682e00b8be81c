"""What holds for the registry as a whole."""

import runpy
from pathlib import Path

import pytest

from workbench.dialects.tensorflow.registry import REGISTRY
from workbench.ops import Op, registered_ops, signature_of

ROOT = Path(__file__).parents[2]


def test_every_op_has_a_signature_and_a_rule():
    ops = REGISTRY.builtin
    assert len(ops) > 600
    assert [name for name, cls in ops.items() if cls.role is None and not signature_of(name)] == []
    assert [name for name, cls in ops.items() if cls.role is None and cls.infer is Op.infer] == []


@pytest.mark.parametrize("name", ["PyFunc", "EagerPyFunc", "ReadFile", "WriteFile", "SaveV2", "RestoreV2"])
def test_ops_that_reach_outside_have_a_reason_and_no_kernel(name):
    assert registered_ops()[name].refusal
    assert registered_ops()[name].run is Op.run


def test_the_manual_lists_the_registry():
    page = (ROOT / "docs/ops.md").read_text(encoding="utf-8")
    updated = runpy.run_path(str(ROOT / "assets/make_op_table.py"))["updated"]
    assert updated(page) == page, "run: python assets/make_op_table.py"
