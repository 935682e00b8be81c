"""Trains the bundled classifier, and writes workbench/data/digits.pb and digits.npz.

Needs TensorFlow and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits"
(E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0): 1,797 labelled images of 8 by 8 pixels.

The graph is frozen as it comes, with nothing tidied, so that there is something to fold: variable reads, batch norm
both fused and spelt out, and a flatten that works its target shape out at run time.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf1 = tf.compat.v1
DATA = Path(__file__).parents[1] / "workbench" / "data"
EPSILON, MOMENTUM = 1e-3, 0.9
HELD_OUT = 360


def batch_norm(x: tf.Tensor, training: bool, *, fused: bool) -> tf.Tensor:
    with tf1.variable_scope("norm"):
        gamma, beta, mean, variance = (
            tf1.get_variable(name, initializer=np.full(x.shape[-1], start, np.float32), trainable=learned)
            for name, start, learned in (
                ("gamma", 1, True),
                ("beta", 0, True),
                ("mean", 0, False),
                ("variance", 1, False),
            )
        )
        if training:
            seen = tf.nn.moments(x, list(range(x.shape.rank - 1)))
            for kept, now in zip((mean, variance), seen, strict=True):
                tf1.add_to_collection("updates", kept.assign(MOMENTUM * kept + (1 - MOMENTUM) * now))
            return tf.nn.batch_normalization(x, *seen, beta, gamma, EPSILON)
        if fused:
            return tf1.nn.fused_batch_norm(x, gamma, beta, mean, variance, EPSILON, is_training=False, name="fused")[0]
        scale = gamma * tf.math.rsqrt(variance + EPSILON)
        return x * scale + (beta - mean * scale)


def network(image: tf.Tensor, training: bool) -> tf.Tensor:
    with tf1.variable_scope("conv1"):
        x = tf.nn.conv2d(image, tf1.get_variable("kernel", (3, 3, 1, 16)), 1, "SAME")
        x = tf.nn.relu(batch_norm(x, training, fused=True))
    with tf1.variable_scope("conv2"):
        x = tf.nn.conv2d(x, tf1.get_variable("kernel", (3, 3, 16, 32)), 2, "SAME")
        x = tf.nn.relu(batch_norm(x, training, fused=False))
    with tf1.variable_scope("flatten"):
        shape = tf.shape(x)
        x = tf.reshape(x, tf.stack([shape[0], tf.reduce_prod(shape[1:])]))
    with tf1.variable_scope("dense"):
        kernel, bias = tf1.get_variable("kernel", (4 * 4 * 32, 10)), tf1.get_variable("bias", (10,))
        return tf.nn.bias_add(tf.matmul(x, kernel), bias, name="logits")


def train(images: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.set_random_seed(0)
        x, y = tf1.placeholder(tf.float32, (None, 8, 8, 1)), tf1.placeholder(tf.int64, (None,))
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, network(x, training=True)))
        step = [tf1.train.AdamOptimizer(2e-3).minimize(loss), *tf1.get_collection("updates")]
        session.run(tf1.global_variables_initializer())
        for _ in range(1500):
            batch = random.choice(len(images), 64)
            session.run(step, {x: images[batch], y: labels[batch]})
        return session.run({variable.name: variable for variable in tf1.global_variables()})


def main() -> None:
    tf1.disable_resource_variables()
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order, ..., None] / 16).astype(np.float32), digits.target[order]
    weights = train(images[HELD_OUT:], labels[HELD_OUT:])
    images, labels = images[:HELD_OUT], labels[:HELD_OUT]
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        image = tf1.placeholder(tf.float32, (None, 8, 8, 1), "image")
        probabilities = tf.nn.softmax(network(image, training=False), name="probabilities")
        for variable in tf1.global_variables():
            session.run(variable.initializer, {variable.initializer.inputs[1]: weights[variable.name]})
        accuracy = np.mean(session.run(probabilities, {image: images}).argmax(1) == labels)
        frozen = tf1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["probabilities"])
    frozen.versions.CopyFrom(graph.graph_def_versions)
    (DATA / "digits.pb").write_bytes(frozen.SerializeToString(deterministic=True))
    np.savez_compressed(DATA / "digits.npz", image=images[[np.argmax(labels == digit) for digit in range(10)]])
    print(f"{len(frozen.node)} nodes; right on {accuracy:.1%} of the {HELD_OUT} images held out")


if __name__ == "__main__":
    main()
