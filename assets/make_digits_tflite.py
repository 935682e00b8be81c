"""Writes the bundled classifier as TensorFlow's converter ships it: in float, and in int8 between floats."""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

from assets.make_digits import DATA, HELD_OUT


def converter() -> tf.compat.v1.lite.TFLiteConverter:
    return tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(str(DATA / "digits.pb"), ["image"], ["probabilities"])


def main() -> None:
    (DATA / "digits.tflite").write_bytes(converter().convert())
    images = (load_digits().images[..., None] / 16).astype(np.float32)
    trained_on = np.random.default_rng(0).permutation(len(images))[HELD_OUT:]
    quantizing = converter()
    quantizing.optimizations = [tf.lite.Optimize.DEFAULT]
    quantizing.representative_dataset = lambda: ([images[None, index]] for index in trained_on[:200])
    quantizing.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    (DATA / "digits_int8.tflite").write_bytes(quantizing.convert())


if __name__ == "__main__":
    main()
