"""Builds the benchmark models and records TensorFlow's answer for each.

    python benchmarks/models.py OUT [NAME...]

Writes OUT/<name>/frozen.pb, case.json, case.npz and, for some, saved_model/.
Needs tensorflow-cpu, keras and numpy. Everything is seeded; nothing is downloaded.
Without names, the models that OUT has already are left as they are.
"""

from __future__ import annotations

import argparse
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

tf1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")
Rng = np.random.Generator
Sampler = Callable[[Rng, int], list[np.ndarray]]  # (rng, batch size) -> one array per feed
VOCABULARY = 8000


@dataclass
class Model:
    graph_def: tf1.GraphDef
    feeds: list[str]
    fetches: list[str]
    sample: Sampler
    batch: int = 1
    tolerance: float = 1e-4
    module: tf.Module | None = None  # also written as a SavedModel; `module.serve` is its signature


Builder = Callable[[Rng], Model]


def normal(*shape: int) -> Sampler:
    return lambda rng, batch: [rng.standard_normal((batch, *shape), np.float32)]


def images(size: int, low: float = -1.0, high: float = 1.0) -> Sampler:
    """Coloured patches at several scales: white noise looks the same after global pooling."""

    def sample(rng: Rng, batch: int) -> list[np.ndarray]:
        total = np.zeros((batch, size, size, 3))
        for cells in (1, 4, 16, size):
            index = np.arange(size) * cells // size
            total += rng.random((batch, cells, cells, 3))[:, index][:, :, index] / 4
        return [(low + (high - low) * total).astype(np.float32)]

    return sample


def tokens(length: int) -> Sampler:
    return lambda rng, batch: [rng.integers(1, VOCABULARY, (batch, length), np.int32)]


def randomise(net: keras.Model, rng: Rng, sample: Sampler) -> None:
    """Gives an untrained network outputs of order 1 that depend on its input."""
    for weight in net.trainable_weights:
        if weight.name in ("bias", "beta"):
            weight.assign(weight.numpy() + rng.normal(0, 0.1, weight.shape))
        elif len(weight.shape) == 1:  # a per-channel scale
            weight.assign(rng.uniform(0.5, 1.0, weight.shape))
    inputs = keras.tree.pack_sequence_as(net.input, sample(rng, 4))
    norms = [layer for layer in net.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0  # so that one training pass stores the statistics of that batch
        norm.beta.assign(norm.beta + 0.5)  # fewer clipped units: less chaotic
    if norms:
        net(inputs, training=True)
    scale = 1 / np.std(net(inputs))
    for weight in net.trainable_weights[-2:]:
        weight.assign(weight * scale)


def from_keras(net: keras.Model, rng: Rng, sample: Sampler, *, saved: bool = False, **options: Any) -> Model:
    """`net` has one output, and its last weights are a linear layer's kernel and bias."""
    randomise(net, rng, sample)
    names = ["x"] if len(net.inputs) == 1 else [t.name for t in net.inputs]
    specs = [tf.TensorSpec(t.shape, t.dtype, name) for t, name in zip(net.inputs, names, strict=True)]

    @tf.function(input_signature=specs, autograph=False)
    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"y": net(keras.tree.pack_sequence_as(net.input, inputs), training=False)}

    frozen = convert_variables_to_constants_v2(serve.get_concrete_function(), lower_control_flow=False)
    module = tf.Module()
    module.weights, module.serve = [v.value for v in net.variables], serve
    feeds, fetches = [t.name for t in frozen.inputs], [t.name for t in frozen.outputs]
    return Model(frozen.graph.as_graph_def(), feeds, fetches, sample, module=module if saved else None, **options)


def application(make: Callable[..., keras.Model], sample: Sampler, rng: Rng, **options: Any) -> Model:
    shape = sample(rng, 1)[0].shape[1:]
    net = make(weights=None, input_shape=shape, classifier_activation=None)
    return from_keras(net, rng, sample, **{"tolerance": 1e-3} | options)


def mlp_small(rng: Rng) -> Model:
    x = h = keras.Input((32,))
    for _ in range(4):
        h = layers.Dense(64, "relu")(h)
    return from_keras(keras.Model(x, layers.Dense(10)(h)), rng, normal(32), saved=True)


class Positions(layers.Layer):
    """Adds a learned vector for each position of a sequence of any length up to 512."""

    def build(self, shape: tuple[int | None, ...]) -> None:
        self.table = self.add_weight((512, shape[-1]), "uniform", name="table")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return x + self.table[: tf.shape(x)[1]]


def bert_small(rng: Rng) -> Model:
    def sample(rng: Rng, batch: int) -> list[np.ndarray]:
        mask = np.arange(128) < rng.integers(96, 128, (batch, 1))
        return [*tokens(128)(rng, batch), mask.astype(np.int32)]

    ids, mask = (keras.Input((None,), dtype="int32", name=name) for name in ("ids", "mask"))
    h = layers.LayerNormalization()(Positions()(layers.Embedding(VOCABULARY, 256)(ids)))
    visible = keras.ops.expand_dims(keras.ops.cast(mask, "bool"), 1)
    for _ in range(4):
        attended = layers.MultiHeadAttention(4, 64)(h, h, attention_mask=visible)
        h = layers.LayerNormalization()(h + attended)
        h = layers.LayerNormalization()(h + layers.Dense(256)(layers.Dense(1024, "gelu")(h)))
    return from_keras(keras.Model([ids, mask], layers.Dense(16)(h)), rng, sample, saved=True)


def lstm(rng: Rng) -> Model:
    x = keras.Input((None, 64))
    y = layers.Dense(10)(layers.LSTM(128, return_sequences=True)(x))
    return from_keras(keras.Model(x, y), rng, normal(100, 64), saved=True)


def bigru(rng: Rng) -> Model:
    x = h = keras.Input((None, 64))
    for _ in range(2):
        h = layers.Bidirectional(layers.GRU(128, return_sequences=True))(h)
    return from_keras(keras.Model(x, layers.Dense(10)(h)), rng, normal(100, 64))


def unet(rng: Rng) -> Model:
    """On the way up, transposed convolutions and bilinear resizing take turns."""

    def block(h: Any, channels: int) -> Any:
        for _ in range(2):
            h = layers.Conv2D(channels, 3, padding="same", activation="relu")(h)
        return h

    x = h = keras.Input((128, 128, 3))
    skips = []
    for channels in (16, 32, 64, 128):
        skips.append(block(h, channels))
        h = layers.MaxPool2D()(skips[-1])
    h = block(h, 256)
    for level, skip in enumerate(reversed(skips)):
        channels = skip.shape[-1]
        transposed = layers.Conv2DTranspose(channels, 3, 2, "same")
        up = layers.UpSampling2D(interpolation="bilinear") if level % 2 else transposed
        h = block(layers.Concatenate()([up(h), skip]), channels)
    return from_keras(keras.Model(x, layers.Conv2D(2, 1)(h)), rng, images(128), tolerance=1e-3)


def while_v1(rng: Rng) -> Model:
    """10,000 iterations in Switch/Merge form. The count is fed, so the loop cannot be folded."""

    def sample(rng: Rng, batch: int) -> list[np.ndarray]:
        return [np.array(rng.uniform(1, 2), np.float32), np.array(10_000, np.int32)]

    tf1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        x, n = tf1.placeholder(tf.float32, (), "x"), tf1.placeholder(tf.int32, (), "n")
        _, total = tf1.while_loop(lambda i, _: i < n, lambda i, t: (i + 1, t * 0.999 + x * 0.002), (0, x))
        tf.identity(total, "y")
    tf1.enable_control_flow_v2()
    return Model(graph.as_graph_def(), ["x:0", "n:0"], ["y:0"], sample)


def deep_block(step: float) -> tf1.GraphDef:
    """One residual block from `x` to `out`, with shape arithmetic and a constant subgraph."""
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, (None, 16), "x")
        with tf.name_scope("weights"):
            angles = tf.square(tf.range(256.0) * 0.01) + tf.constant(0.0, name="phase")
            kernel = tf.reshape(tf.sin(angles * 7.0) * 0.25, (16, 16))
        with tf.name_scope("shuffle"):
            shape = tf.shape(x)
            grid = tf.reshape(x, tf.stack([shape[0], 4, shape[1] // 4]))
            mixed = tf.reshape(tf.transpose(grid, (0, 2, 1)), shape)
        with tf.name_scope("dense"):
            update = tf.tanh(tf.matmul(mixed, kernel)) * step
        tf.add(x, update, "out")
    return graph.as_graph_def()


def deep(nodes: int, rng: Rng) -> Model:
    """A chain of about `nodes` nodes, stamped from one block, in scopes stage_i/block_j/."""
    blocks = nodes // (len(deep_block(1.0).node) - 1)
    placeholder, *template = deep_block(blocks**-0.5).node
    graph_def = tf1.GraphDef(node=[placeholder], versions={"producer": tf.version.GRAPH_DEF_VERSION})
    previous = "x"
    for index in range(blocks):
        scope = f"stage_{index // 50}/block_{index % 50}/"
        for source in template:
            node = graph_def.node.add()
            node.CopyFrom(source)
            node.name = scope + source.name
            node.input[:] = [previous if name == "x" else scope + name for name in source.input]
            if source.name == "weights/phase":
                node.attr["value"].tensor.float_val[0] = rng.uniform(0, 2 * np.pi)
        previous = scope + "out"
    graph_def.node.add(name="y", op="Identity", input=[previous], attr={"T": placeholder.attr["dtype"]})
    return Model(graph_def, ["x:0"], ["y:0"], normal(16), tolerance=1e-3)


def answers(model: Model, *input_sets: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Runs with Grappler off, so that the outputs are those of the graph as written."""
    config = tf1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default():
        tf.graph_util.import_graph_def(model.graph_def, name="")
        with tf1.Session(config=config) as session:
            return [session.run(model.fetches, dict(zip(model.feeds, i, strict=True))) for i in input_sets]


def write(folder: Path, model: Model, rng: Rng) -> str:
    """Writes one model's files and returns a line that describes it."""
    nodes = [*model.graph_def.node, *(n for f in model.graph_def.library.function for n in f.node_def)]
    for node in nodes:
        node.attr.pop("_output_shapes", None)
    inputs = model.sample(rng, model.batch)
    outputs, others = answers(model, inputs, model.sample(rng, model.batch))
    size, change = np.abs(outputs[0]).mean(), np.abs(outputs[0] - others[0]).mean()
    if not (0.1 < size < 10 and change > 50 * model.tolerance):
        raise ValueError(f"{folder.name}: outputs of size {size} move by {change} with the input")

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "frozen.pb").write_bytes(model.graph_def.SerializeToString(deterministic=True))
    arrays = {f"feed_{i}": a for i, a in enumerate(inputs)} | {f"output_{i}": a for i, a in enumerate(outputs)}
    np.savez(folder / "case.npz", **arrays)
    saved = None
    if model.module is not None:
        tf.saved_model.save(model.module, str(folder / "saved_model"), signatures=model.module.serve)
        keys = [spec.name for spec in model.module.serve.input_signature]
        saved = {"signature": "serving_default", "inputs": keys, "outputs": ["y"]}
    case = {"feeds": model.feeds, "fetches": model.fetches, "rtol": model.tolerance, "atol": model.tolerance}
    (folder / "case.json").write_text(json.dumps(case | {"saved_model": saved}, indent=1) + "\n")
    ops = " ".join(f"{op}:{count}" for op, count in Counter(n.op for n in nodes).most_common())
    return f"{folder.name}: {len(nodes)} nodes, mean |y| {size:.2f}, moves {change:.2f} with the input\n  {ops}"


def main(builders: Mapping[str, Builder]) -> None:
    parser = argparse.ArgumentParser(description="Builds benchmark models.")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(builders)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in builders]:
        parser.error(f"no such model: {' '.join(unknown)}")
    for name in args.names or [name for name in builders if not (args.out / name / "case.json").exists()]:
        keras.backend.clear_session()
        keras.utils.set_random_seed(0)
        rng = np.random.default_rng(0)
        print(write(args.out / name, builders[name](rng), rng), flush=True)


MODELS: dict[str, Builder] = {
    "mlp_small": mlp_small,
    "resnet50": partial(application, keras.applications.ResNet50, images(224)),
    "mobilenet_v2": partial(application, keras.applications.MobileNetV2, images(224), saved=True),
    "efficientnet_b0": partial(application, keras.applications.EfficientNetB0, images(224, 0, 255)),
    "inception_v3": partial(application, keras.applications.InceptionV3, images(299)),
    "unet": unet,
    "bert_small": bert_small,
    "lstm": lstm,
    "bigru": bigru,
    "while_v1": while_v1,
    "deep_10k": partial(deep, 10_000),
    "deep_100k": partial(deep, 100_000),
}

if __name__ == "__main__":
    main(MODELS)
