"""Random programs with state, run by TensorFlow, by us, and by TensorFlow again once we have optimized and saved them.

WORKBENCH_PROGRAMS=3000 draws more of them.
"""

import os

import pytest

import workbench as wb
from tests.stateful_programs import Program

COUNT = int(os.environ.get("WORKBENCH_PROGRAMS", "60"))
RUNS = 4
SESSIONS = {"as written": {"optimize": False}, "optimized": {}, "dataflow": {"executor": "dataflow"}}


def history(run, failure, requests):
    """What each request gives, and the variables after it. How far a failing run gets is open, so all starts anew."""
    seen = []
    run([], {}, ["init"])
    for fetch, feeds in requests:
        try:
            seen.append([run([fetch], feeds, [])[0].tolist(), run(["state:0"], {}, [])[0].tolist()])
        except failure as error:
            assert "assertion failed" in str(error)
            seen.append("failed")
            run([], {}, ["init"])
    return seen


def in_tensorflow(tf, graph_def, requests):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        return history(
            lambda fetches, feeds, targets: session.run(fetches + targets, feeds),
            tf.errors.InvalidArgumentError,
            requests,
        )


@pytest.mark.parametrize("seed", range(COUNT))
def test_every_way_to_run_a_program_agrees_with_tensorflow(tf, seed, tmp_path):
    program = Program(tf, seed)
    # TensorFlow starts a random stream anew for each list of fetches.
    fetches = ["out:0"] if program.draws_numbers else ["out:0", "midway:0"]
    requests = [(fetches[run % len(fetches)], program.feeds()) for run in range(RUNS)]
    original = program.graph.as_graph_def()
    expected = in_tensorflow(tf, original, requests)

    graph = wb.load(original)
    for name, options in SESSIONS.items():
        assert history(wb.Session(graph, **options).run, wb.ExecutionError, requests) == expected, name

    wb.save(wb.optimize(graph, ["out", "midway", "state", "init"]).graph, tmp_path / "optimized.pb")
    saved = tf.compat.v1.GraphDef.FromString((tmp_path / "optimized.pb").read_bytes())
    requests = [(fetch, {t: v for t, v in feeds.items() if _has(saved, t)}) for fetch, feeds in requests]
    assert in_tensorflow(tf, saved, requests) == expected, "optimized and saved"


def _has(graph_def, tensor):
    return any(f"{node.name}:0" == tensor for node in graph_def.node)
