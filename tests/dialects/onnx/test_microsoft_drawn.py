"""Holds drawn nodes of ONNX Runtime's own ops to its results. `WORKBENCH_NODES=300` draws more."""

import pytest

import workbench as wb
from tests.dialects.onnx.drawn import COUNT
from tests.dialects.onnx.drawn_microsoft import DRAWERS, LayerDraw
from tests.dialects.onnx.oracle import agrees, one_node
from workbench.dialects.onnx.registry import REGISTRY


@pytest.mark.parametrize("op", DRAWERS)
def test_drawn_nodes_agree_with_onnx_runtime(op):
    steps = 1 if op.startswith(("QLinear", "QGemm")) else 0
    for seed in range(2 * COUNT):
        drawn = DRAWERS[op](LayerDraw(seed), op)
        arguments = f"com.microsoft.{op}", drawn.inputs, 1, drawn.outputs
        try:
            wanted = agrees(*arguments, steps=steps, **drawn.attributes)
        except Exception as error:
            error.add_note(f"seed {seed}: {drawn.attributes}")
            raise
        model, feeds = one_node(*arguments, **drawn.attributes)
        costs = wb.costs(wb.load(model), {name: array.shape for name, array in feeds.items()})
        assert not costs.uncounted
        if op != "GroupQueryAttention":  # the size of its cache is in a feed
            assert [costs.shapes[f"y{index}"].dims for index in range(drawn.outputs)] == [y.shape for y in wanted]


def test_every_op_is_drawn():
    ops = {name.removeprefix("com.microsoft.") for name in REGISTRY.builtin if name.startswith("com.microsoft.")}
    assert ops - DRAWERS.keys() == {"QLinearReduceMean"}  # for which ONNX Runtime has no kernel
