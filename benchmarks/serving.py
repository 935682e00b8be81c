"""Times ONNX models in ONNX Runtime: as they were, after `optimize`, and after `optimize(target="onnxruntime")`.

    python benchmarks/serving.py DIR [NAME...]

DIR has a folder for each model, with `model.onnx`, a `case.json` whose "inputs" names the inputs in order, and a
`case.npz` with their values as `0_feed_0`, `0_feed_1` and so on. If there is a folder `NAME_fused`, that model is timed
beside NAME. All versions of a model take turns on one thread, and the least time of each counts. The original is
loaded twice, and the ratio of those two shows the noise. Prints a table in Markdown.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import workbench as wb

Feeds = dict[str, Any]
COLUMNS = ("the same again", "`optimize`", "with `target=`", "ONNX Runtime's optimizer")
FEWEST_ROUNDS = 10


def session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def feeds_of(folder: Path) -> Feeds:
    names = json.loads((folder / "case.json").read_text())["inputs"]
    arrays = np.load(folder / "case.npz")
    return {name: arrays[f"0_feed_{position}"] for position, name in enumerate(names)}


def versions(folder: Path, scratch: Path) -> list[Path]:
    """The original, and then a file for each column that the model has."""
    original = folder / "model.onnx"
    paths = [original, original]
    for target in (None, "onnxruntime"):
        paths.append(scratch / f"{target}.onnx")
        wb.save(wb.optimize(wb.load(original), target=target).graph, paths[-1])
    fused = folder.with_name(f"{folder.name}_fused") / "model.onnx"
    return [*paths, fused] if fused.exists() else paths


def least_times(paths: list[Path], feeds: Feeds, seconds: float) -> list[float]:
    sessions = list(map(session, paths))
    least = [math.inf] * len(sessions)
    random = np.random.default_rng(0)
    end = time.perf_counter() + seconds
    rounds = 0
    while rounds < FEWEST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for index in random.permutation(len(sessions)):
            start = time.thread_time()
            sessions[index].run(None, feeds)
            least[index] = min(least[index], time.thread_time() - start)
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=5, help="how long to time each model")
    args = parser.parse_args()
    print(f"| model | as it was, ms | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name in args.names or sorted(path.parent.name for path in args.folder.glob("*/case.json")):
        folder = args.folder / name
        with tempfile.TemporaryDirectory() as scratch:
            original, *others = least_times(versions(folder, Path(scratch)), feeds_of(folder), args.seconds)
        ratios = [f"{other / original:.2f}" for other in others] + [""] * (len(COLUMNS) - len(others))
        print(f"| {name} | {original * 1000:.3g} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
