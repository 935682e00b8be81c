"""On random graphs: inferred shapes and constants hold at run time, and no rewrite or executor changes an output."""

import numpy as np
import pytest

import workbench as wb
from tests.random_graphs import random_feeds, random_graph

SEEDS = range(40)
INPUT_SHAPES = {"x": ("n", 4), "y": ("m", 4)}


def successful_runs(graph, outputs):
    session, runs = wb.Session(graph, optimize=False), []
    for feeds, sizes in map(random_feeds, range(6)):
        try:
            runs.append((feeds, sizes, session.trace(outputs, feeds)))
        except wb.ExecutionError:
            continue
    assert runs, "the graph was built to run on the first feeds"
    return runs


@pytest.mark.parametrize("seed", SEEDS)
def test_shapes_and_constants_hold_in_every_run(seed):
    graph, outputs = random_graph(seed)
    shapes = wb.infer_shapes(graph, INPUT_SHAPES)
    for _, sizes, trace in successful_runs(graph, outputs):
        for event in (event for event in trace.events if not event.stack):
            for index, seen in enumerate(event.outputs):
                tensor = f"{event.node}:{index}"
                dims = shapes[tensor].dims
                if dims is not None and not seen.dead:
                    claimed = [size if isinstance(size, int) else size.evaluate(sizes) for size in dims]
                    assert len(claimed) == len(seen.shape), tensor
                    assert all(c in (None, s) for c, s in zip(claimed, seen.shape, strict=True)), (tensor, dims, sizes)
                constant = wb.evaluate_constant(graph, tensor, shapes=shapes).value
                if constant is not None and not seen.dead:
                    np.testing.assert_array_equal(constant, seen.value, tensor)
    assert all(shapes.why(tensor).nodes for tensor in shapes)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_rewrite_and_no_executor_changes_an_output(seed, tmp_path):
    graph, outputs = random_graph(seed)
    optimized = wb.optimize(graph, outputs)
    wb.save(optimized.graph, tmp_path / "optimized.pb")
    rewritten = [
        wb.load(tmp_path / "optimized.pb"),
        optimized.graph_at(len(optimized.steps) // 2),
        wb.fold_constants(graph, outputs).graph,
    ]
    sessions = [wb.Session(g, optimize=False) for g in (graph, *rewritten)]
    sessions += [wb.Session(graph, optimize, "dataflow") for optimize in (False, True)]
    sessions += [wb.Session(graph), wb.Session(graph, device=wb.Device.simulated())]
    for feeds, _, trace in successful_runs(graph, outputs):
        untouched = {name: value.copy() for name, value in feeds.items()}
        for session in sessions:
            own = {name: value for name, value in feeds.items() if name in session.graph.nodes}
            for got, expected in zip(session.run(outputs, own), trace.outputs, strict=True):
                np.testing.assert_allclose(got, expected, 1e-4, 1e-4, strict=True)
        assert all(np.array_equal(feeds[name], value) for name, value in untouched.items())


@pytest.mark.parametrize("seed", range(12))
def test_tensorflow_agrees_with_us_and_runs_what_we_optimized(seed, tf, tmp_path):
    graph, outputs = random_graph(seed)
    for candidate in (graph, wb.fold_constants(graph, outputs).graph, wb.optimize(graph, outputs).graph):
        wb.save(candidate, tmp_path / "g.pb")
        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "g.pb").read_bytes()), name="")
            with tf.compat.v1.Session(config=config) as session:
                for feeds, _, trace in successful_runs(graph, outputs):
                    own = {f"{name}:0": value for name, value in feeds.items() if name in candidate.nodes}
                    for got, ours in zip(session.run([f"{n}:0" for n in outputs], own), trace.outputs, strict=True):
                        np.testing.assert_allclose(ours, got, 1e-4, 1e-4, strict=True)
