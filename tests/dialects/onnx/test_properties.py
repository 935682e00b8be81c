"""On random models, what is inferred holds in ONNX Runtime, and what is optimized gives the same there."""

import os

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import runtime
from tests.dialects.onnx.random_models import FEEDS, SIZES, RandomModel, odd_feeds

SEEDS = range(int(os.environ.get("WORKBENCH_MODELS", "60")))


@pytest.fixture(scope="module", params=SEEDS)
def drawn(request):
    return RandomModel(request.param)


def test_inferred_shapes_hold(drawn):
    values = [name for node in drawn.nodes for name in node.output]
    model = drawn.model(values)
    shapes, session = wb.infer_shapes(wb.load(model)), runtime(model)
    for sizes, feeds in zip(SIZES, FEEDS, strict=True):
        found = dict(sizes)
        for name, value in zip(values, session.run(values, feeds), strict=True):
            fact = shapes[name]
            if isinstance(value, list) or fact.dims is None:
                continue
            claims = list(zip(fact.dims, value.shape, strict=True))
            if fact.is_small:
                claims += zip(fact.elements.flat, value.flat, strict=True)
            for size, real in claims:
                if isinstance(size, wb.Dim) and size.name not in (None, "?"):
                    found.setdefault(size.name, int(real))  # a symbol stands for one size throughout a run
                assert (size.evaluate(found) if isinstance(size, wb.Dim) else size) in (None, real), (name, fact)


def test_optimizing_changes_no_output(drawn, tmp_path):
    model, path = drawn.model(drawn.outputs), tmp_path / "small.onnx"
    graph = wb.load(model)
    rewrite = wb.optimize(graph)
    wb.save(rewrite.graph, path, shapes=len(drawn.nodes) % 2 == 0)
    onnx.checker.check_model(path, full_check=True)
    halfway = rewrite.graph_at(len(rewrite.steps) // 2)
    runs = [runtime(path).run, *(wb.Session(each).run for each in (graph, halfway))]
    for feeds in FEEDS:
        wanted = runtime(model).run(None, feeds)
        for run in runs:
            for got, expected in zip(run(drawn.outputs, feeds), wanted, strict=True):
                np.testing.assert_allclose(got, expected, 1e-4, 1e-4 * max(np.abs(expected).max(), 1), strict=True)


def test_fixing_the_sizes_changes_no_output(drawn, tmp_path):
    model, path = drawn.model(drawn.outputs), tmp_path / "fixed.onnx"
    sizes = {name: feed.shape for name, feed in FEEDS[0].items()}
    wb.save(wb.optimize(wb.load(model), input_shapes=sizes).graph, path)
    for got, expected in zip(runtime(path).run(None, FEEDS[0]), runtime(model).run(None, FEEDS[0]), strict=True):
        np.testing.assert_allclose(got, expected, 1e-4, 1e-4 * max(np.abs(expected).max(), 1), strict=True)


def test_optimizing_holds_for_empty_tensors_and_unequal_sizes_of_one_name(drawn, tmp_path):
    model, path = drawn.model(drawn.outputs), tmp_path / "small.onnx"
    graph = wb.load(model)
    wb.save(wb.optimize(graph).graph, path)
    pairs = [(runtime(model), runtime(path)), (wb.Session(graph, optimize=False), wb.Session(graph))]
    has_a_loop = any(node.op_type == "Loop" for node in drawn.nodes)
    compared = 0
    for feeds in (*FEEDS[:1], *odd_feeds(len(drawn.nodes), 16)):
        if has_a_loop and not len(feeds["flat"]):
            continue  # after no trips, what a loop stacks has only those sizes that the runtime itself can infer
        for original, optimized in pairs:
            try:
                wanted = original.run(drawn.outputs, feeds)
            except Exception:
                continue
            for got, expected in zip(optimized.run(drawn.outputs, feeds), wanted, strict=True):
                largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
                np.testing.assert_allclose(got, expected, 1e-4, 1e-4 * largest, strict=True)
            compared += 1
    assert compared
