#!/usr/bin/env python3
"""Times the installed `workbench` against TensorFlow, LiteRT and ONNX's tools, in turns, each in a process of its own.

    python benchmarks/race.py DIR [ROW...] [--peer PYTHON] [--rounds N]

DIR is a folder that models.py, onnx_models.py and lite_models.py filled. A row is TASK:MODEL; the default is TARGETS.
Tasks: cold (new process to first answer), memory (its peak), warm (one call), pair and batch (one of 2 and 16 copies),
infer (load and shapes), fold (against Grappler) and simplify (load and optimize, against onnxslim).
Prints our figure over the peer's, and exits 1 if a row misses its target or gives a wrong answer.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

TARGETS = {
    "cold:mlp_small": 0.15,
    **{f"cold:{m}": 0.2 for m in ("resnet50", "mobilenet_v2", "bert_small", "lstm")},
    "warm:mlp_small": 0.15,
    **{f"warm:{m}": 0.5 for m in ("while_v1", "deep_10k")},
    "warm:lstm": 0.7,
    "warm:bert_small": 0.85,
    **{f"warm:{m}": 1.0 for m in ("resnet50", "mobilenet_v2", "efficientnet_b0")},
    **{f"warm:{m}": 1.2 for m in ("bigru", "inception_v3", "unet")},
    "pair:bigru": 1.2,
    **{f"batch:{m}": math.inf for m in ("resnet50", "mobilenet_v2", "bert_small", "minilm")},
    "infer:deep_10k": 0.25,
    "fold:deep_100k": 0.7,
    "memory:resnet50": 0.2,
    "warm:minilm": 1.25,
    "warm:minilm_int8": 1.7,
    "warm:piper": 1.7,
    "warm:basic_pitch": 1.3,
    "warm:ppocr_det": 1.8,
    "warm:pose_detection": 0.2,
    "warm:mobilenet_v2_int8": 1.0,
    "infer:minilm": 1.0,
    "infer:piper": 0.33,
    **{f"simplify:{m}": 0.5 for m in ("minilm", "piper")},
}
COPIES = {"pair": 2, "batch": 16}
UNPINNED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")  # they slow BLAS and imports
Case = dict[str, Any]


class Ours:
    def __init__(self) -> None:
        import workbench

        self.wb = workbench

    def load(self, path: Path) -> Any:
        return self.wb.load(path)

    def infer(self, path: Path, case: Case) -> Any:
        dims = self.wb.infer_shapes(self.load(path))[case["fetches"][0]].dims
        assert dims is not None, "the output's rank is unknown"

    def folder(self, path: Path, case: Case) -> Callable[[], Any]:
        graph = self.load(path)

        def fold() -> None:
            folded = self.wb.fold_constants(graph, outputs=case["fetches"]).graph
            assert len(folded.nodes) < len(graph.nodes), "nothing was folded"

        return fold

    def simplify(self, path: Path) -> Any:
        return self.wb.optimize(self.load(path))

    def callable(self, path: Path, case: Case) -> Any:
        return self.wb.Session(self.load(path)).callable(case["fetches"], feeds=case["feeds"])


class TensorFlow:
    def __init__(self) -> None:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        import tensorflow

        self.tf = tensorflow.compat.v1

    def load(self, path: Path) -> Any:
        with self.tf.Graph().as_default() as graph:
            self.tf.import_graph_def(self.tf.GraphDef.FromString(path.read_bytes()), name="")
        return graph

    def infer(self, path: Path, case: Case) -> Any:
        return self.load(path).get_tensor_by_name(case["fetches"][0]).shape

    def folder(self, path: Path, case: Case) -> Callable[[], Any]:
        from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

        meta = self.tf.MetaGraphDef(graph_def=self.tf.GraphDef.FromString(path.read_bytes()))
        meta.collection_def["train_op"].node_list.value.extend(t.split(":")[0] for t in case["fetches"])
        config = self.tf.ConfigProto()
        options = config.graph_options.rewrite_options
        options.optimizers.append("constfold")
        options.meta_optimizer_iterations = options.ONE
        return lambda: OptimizeGraph(config, meta)

    def callable(self, path: Path, case: Case) -> Any:
        return self.tf.Session(graph=self.load(path)).make_callable(case["fetches"], case["feeds"])


class OnnxTools:
    """ONNX Runtime, its symbolic shape inference, and onnxslim."""

    def __init__(self) -> None:
        import onnxruntime
        import onnxslim
        from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

        self.runtime, self.slim, self.inference = onnxruntime, onnxslim.slim, SymbolicShapeInference

    def infer(self, path: Path, case: Case) -> Any:
        return self.inference.infer_shapes(self.load(path), auto_merge=True)

    def load(self, path: Path) -> Any:
        import onnx

        return onnx.load(path)

    def simplify(self, path: Path) -> Any:
        return self.slim(self.load(path))

    def callable(self, path: Path, case: Case) -> Any:
        session = self.runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda *feeds: session.run(case["fetches"], dict(zip(case["feeds"], feeds, strict=True)))


class LiteRT:
    """Its reference kernels, which do the same integer arithmetic as we do."""

    def callable(self, path: Path, case: Case) -> Any:
        from lite_models import reference

        return reference(path.read_bytes())


PEERS = {"frozen.pb": TensorFlow, "model.onnx": OnnxTools, "model.tflite": LiteRT}


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(is_ours: bool, task: str, folder: Path, started: float) -> float:
    case = json.loads((folder / "case.json").read_text())
    path = next(folder / name for name in PEERS if (folder / name).exists())
    if path.suffix == ".onnx":
        import onnx  # noqa: F401 (neither side is timed for importing it)
    side: Any = Ours() if is_ours else PEERS[path.name]()
    if task == "simplify":
        return seconds(lambda: side.simplify(path))
    if task == "infer":
        return seconds(lambda: side.infer(path, case))
    if task == "fold":
        return seconds(side.folder(path, case))
    arrays = dict(np.load(folder / "case.npz"))
    if task in COPIES:
        arrays = {name: np.concatenate([array] * COPIES[task]) for name, array in arrays.items()}
    feeds = [arrays[f"feed_{i}"] for i in range(len(case["feeds"]))]
    call = side.callable(path, case)
    outputs = call(*feeds)
    figure = time.time() - started
    if task == "memory":
        figure = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    elif task in ("warm", *COPIES):
        times: list[float] = []
        while len(times) < 7 or sum(times) < 1.5:
            copies = [array.copy() for array in feeds]
            times.append(seconds(lambda copies=copies: call(*copies)))
        figure, outputs = float(np.median(times)), call(*feeds)
    for i, output in enumerate(outputs):
        np.testing.assert_allclose(output, arrays[f"output_{i}"], case["rtol"], case["atol"])
    return figure


def in_new_process(python: str, side: str, task: str, folder: Path) -> float:
    command = [python, __file__, "--child", side, task, str(folder), str(time.time())]
    environment = {k: v for k, v in os.environ.items() if k not in UNPINNED}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\n{side} failed on {task}:{folder.name}")
    return float(done.stdout.split()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("rows", nargs="*", help="TASK:MODEL or TASK:MODEL=TARGET")
    parser.add_argument("--peer", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--rounds", type=int, default=3, help="each side's best round counts")
    args = parser.parse_args()
    missed = []
    print(f"{'row':28}{'ours':>12}{'peer':>12}{'ratio':>8}{'target':>8}   (ms; memory in MiB)")
    for text in args.rows or TARGETS:
        row, _, given = text.partition("=")
        task, model = row.split(":")
        sides = ((sys.executable, "ours"), (args.peer, "peer"))
        rounds = [[in_new_process(*side, task, args.models / model) for side in sides] for _ in range(args.rounds)]
        ours, theirs = np.min(rounds, axis=0) * (1 if task == "memory" else 1000)
        target = float(given or TARGETS.get(row, "inf"))
        print(f"{row:28}{ours:12.3f}{theirs:12.3f}{ours / theirs:8.2f}{target:8.2f}", flush=True)
        if ours / theirs > target:
            missed.append(f"{row} {ours / theirs:.2f}>{target}")
    print("missed: " + ", ".join(missed) if missed else "every row meets its target")
    return bool(missed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        side, task, folder, started = sys.argv[2:]
        print(measure(side == "ours", task, Path(folder), float(started)))
    else:
        sys.exit(main())
