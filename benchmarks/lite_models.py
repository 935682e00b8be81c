"""Fetches or converts TensorFlow Lite models, and records the answer of LiteRT's reference kernels for each.

    python benchmarks/lite_models.py OUT [NAME...]

Writes OUT/<name>/model.tflite, case.json and case.npz. OUT must have mobilenet_v2 from models.py.
Without names, the models that OUT has already are left as they are.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx_models import in_a_wheel, noise, write_files


def pose_detection(_: Path) -> bytes:
    return in_a_wheel("mediapipe==0.10.14", "pose_detection.tflite")


def mobilenet_v2_int8(out: Path) -> bytes:
    import tensorflow as tf

    rng = np.random.default_rng(0)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(out / "mobilenet_v2" / "saved_model"))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([noise(rng, 1, 224, 224, 3)] for _ in range(8))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


MODELS = {make.__name__: make for make in (pose_detection, mobilenet_v2_int8)}


def interpreter_for(model: bytes) -> Interpreter:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return interpreter


def reference(model: bytes) -> Callable[..., list[np.ndarray]]:
    """The model as a function from its inputs to its outputs."""
    interpreter = interpreter_for(model)
    inputs = [each["index"] for each in interpreter.get_input_details()]
    outputs = [each["index"] for each in interpreter.get_output_details()]

    def call(*feeds: np.ndarray) -> list[np.ndarray]:
        for index, value in zip(inputs, feeds, strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return list(map(interpreter.get_tensor, outputs))

    return call


def write(folder: Path, model: bytes) -> None:
    interpreter, rng = interpreter_for(model), np.random.default_rng(0)
    inputs = interpreter.get_input_details()
    feeds = [noise(rng, *each["shape"]) for each in inputs]
    outputs = reference(model)(*feeds)
    write_files(folder / "model.tflite", model, feeds, outputs)
    is_quantized = any(each["quantization"][0] for each in interpreter.get_tensor_details())
    case = {
        "feeds": [each["name"] for each in inputs],
        "fetches": [each["name"] for each in interpreter.get_output_details()],
        "rtol": 0,
        "atol": 0 if is_quantized else 1e-3 * max(float(np.abs(value).max()) for value in outputs),
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes TensorFlow Lite models for the benchmarks.")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(MODELS)}")
    args = parser.parse_args()
    for name in args.names or [name for name in MODELS if not (args.out / name / "case.json").exists()]:
        write(args.out / name, MODELS[name](args.out))
        print(name, flush=True)


if __name__ == "__main__":
    main()
