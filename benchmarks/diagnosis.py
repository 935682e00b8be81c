"""Times `wb.sensitivity` on models with a planted scale, and holds `exclude` to its promise.

    python benchmarks/diagnosis.py DIR [planted] [promise]

DIR is a folder that onnx_models.py filled. It also needs resnet50/model.onnx: microsoft/resnet-50 as torch.onnx.export
writes it, with the input `image`. The pictures are cut from scikit-learn's two photos, and the texts from Python's own
help. Prints tables in Markdown, and exits 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import logging
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization import qdq_loss_debug
from PIL import Image
from sklearn.datasets import load_sample_images

import workbench as wb

Feeds = dict[str, np.ndarray]

SAMPLES = 8
OTHERS = 16
MOST_RUNS = 60


def pictures() -> list[Feeds]:
    random = np.random.default_rng(0)
    photos = load_sample_images().images
    found = []
    for number in range(SAMPLES + OTHERS):
        photo = photos[number % 2]
        side = random.integers(224, len(photo))
        top, left = (random.integers(size - side + 1) for size in photo.shape[:2])
        pixels = np.asarray(Image.fromarray(photo[top : top + side, left : left + side]).resize((224, 224))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        found.append({"image": pixels.transpose(2, 0, 1)[None].astype(np.float32)})
    return found


def texts() -> list[Feeds]:
    """Of 128 tokens each. A word that the vocabulary lacks is left out."""
    words = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt")).read_text("utf-8").splitlines()
    ids = {word: number for number, word in enumerate(words)}
    known = [[ids[word] for word in re.findall(r"\w+|[.,]", text.lower()) if word in ids] for text in topics.values()]
    rows = [np.array([[ids["[CLS]"], *row[:126], ids["[SEP]"]]]) for row in known if len(row) >= 126]
    feeds = [{"input_ids": row, "attention_mask": row * 0 + 1, "token_type_ids": row * 0} for row in rows]
    return feeds[: SAMPLES + OTHERS]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def quantized(source: Path, target: Path, samples: list[Feeds], **options: object) -> Path:
    """Weights get seven bits, since on some processors ONNX Runtime's products of eight saturate."""
    quantization.quantize_static(source, target, Reader(samples[:SAMPLES]), reduce_range=True, **options)
    return target


def with_scale_planted(source: Path, target: Path, scale: str) -> Path:
    model = onnx.load(source)
    (stored,) = (each for each in model.graph.initializer if each.name == scale)
    stored.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(stored) / np.float32(10), scale))
    onnx.save(model, target)
    return target


def seconds(action: Callable[[], object]) -> float:
    """Of the processor, so that other work on the machine counts little."""
    start = time.process_time()
    action()
    return time.process_time() - start


def planted(name: str, source: Path, small: Path, tensor: str, samples: list[Feeds]) -> bool:
    """`tensor` is the result of the layer whose scale is ten times too small."""
    graph = wb.load(source)
    session = wb.Session(graph)
    samples = samples[:SAMPLES]

    def plain_runs() -> float:
        return seconds(lambda: [session.run(list(graph.outputs), feeds) for feeds in samples])

    plain_runs()
    before = plain_runs()
    found = []
    taken = seconds(lambda: found.append(wb.sensitivity(graph, wb.load(small), samples)))
    runs = taken / np.mean([before, plain_runs()])
    worst, second, *_ = found[0].layers
    cells = name, len(found[0].layers), worst.name, f"{worst.sqnr:.1f}", worst.cause.kind, f"{second.sqnr:.1f}"
    print("|", " | ".join(map(str, cells)), f"| {taken:.0f} | {runs:.0f} |", flush=True)
    return worst.tensor == tensor and runs <= MOST_RUNS


def decibels(first: Path, second: Path, samples: list[Feeds]) -> float:
    """As ONNX Runtime runs the two."""
    sessions = (onnxruntime.InferenceSession(path) for path in (first, second))
    a, b = (np.float64([session.run(None, feeds)[0] for feeds in samples]) for session in sessions)
    return float(10 * np.log10(np.sum(a**2) / np.sum((a - b) ** 2)))


def ranked_by_qdq_loss_debug(source: Path, small: Path, samples: list[Feeds]) -> list[str]:
    """The nodes that make or take its worst tensors, by the error of each activation's and each weight's rounding."""
    exposed = small.with_name("exposed.onnx")
    activations = []
    for path in (small, source):
        qdq_loss_debug.modify_model_output_intermediate_tensors(path, exposed)
        activations.append(qdq_loss_debug.collect_activations(str(exposed), Reader(samples[:SAMPLES])))
    errors = qdq_loss_debug.compute_activation_error(qdq_loss_debug.create_activation_matching(*activations))
    levels = {name: each["qdq_err"] for name, each in errors.items()}
    levels |= qdq_loss_debug.compute_weight_error(qdq_loss_debug.create_weight_matching(str(source), str(small)))
    nodes = onnx.load(source).graph.node
    worst = sorted(levels, key=levels.__getitem__)
    return list(dict.fromkeys(node.name for name in worst for node in nodes if name in (*node.input, *node.output)))


def promise(name: str, source: Path, samples: list[Feeds], goal: float, **options: object) -> bool:
    def without(nodes: list[str]) -> Path:
        return quantized(source, source.with_name("small.onnx"), samples, nodes_to_exclude=list(nodes), **options)

    own, others = samples[:SAMPLES], samples[SAMPLES:]
    small = without([])
    before = decibels(source, small, others)
    theirs = ranked_by_qdq_loss_debug(source, small, samples)
    found = wb.sensitivity(wb.load(source), wb.load(small), own)
    nodes = found.exclude(sqnr=goal)
    better = without(nodes)
    reached = decibels(source, better, own), decibels(source, better, others)
    peer = decibels(source, without(theirs[: len(nodes)]), others)
    figures = " | ".join(f"{each:.1f}" for each in (before, goal, nodes.sqnr, *reached, peer))
    print(f"| {name} | {len(nodes)} | {figures} |", flush=True)
    print(f"\nOur worst: {', '.join(layer.name for layer in found.layers[:5])}\nIts worst: {', '.join(theirs[:5])}\n")
    return min(reached) >= goal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, metavar="DIR")
    parser.add_argument("parts", nargs="*", default=["planted", "promise"])
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    photos, sentences = pictures(), texts()
    met = []
    with tempfile.TemporaryDirectory() as folder:
        resnet, minilm, small = (Path(folder, f"{name}.onnx") for name in ("resnet50", "minilm", "planted"))
        for path in (resnet, minilm):
            onnx.save(onnx.load(args.models / path.stem / "model.onnx"), path)
        if "planted" in args.parts:
            print(
                "| model | layers | worst | its dB | cause | the next's dB | seconds | plain runs |",
                "|---" * 8 + "|",
                sep="\n",
            )
            with_scale_planted(quantized(resnet, small, photos, per_channel=True), small, "relu_20_scale")
            met.append(planted("ResNet-50", resnet, small, "relu_20", photos))
            with_scale_planted(args.models / "minilm_int8/model.onnx", small, "onnx::MatMul_824_scale")
            met.append(
                planted("MiniLM", minilm, small, "/encoder/layer.2/intermediate/dense/MatMul_output_0", sentences)
            )
        if "promise" in args.parts:
            print(
                "\n| model | nodes | before | asked | promised | same samples | others | qdq_loss_debug's |",
                "|---" * 8 + "|",
                sep="\n",
            )
            met.append(promise("MiniLM", minilm, sentences, 12, op_types_to_quantize=["MatMul"]))
            met.append(promise("ResNet-50", resnet, photos, 20))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
