"""What TensorFlow's own libraries write into an export runs, and gives what TensorFlow gives."""

import numpy as np
import pytest

import workbench as wb
from tests.dialects.tensorflow.ops.harness import assert_close

_rng = np.random.default_rng(0)
INPUTS = {
    "words": np.array([[b"cat", b"dog", b""], [b"emu", b"", b""]], object),
    "text": np.array([b"the cat sat", b"", b"a dog"], object),
    "ids": np.array([[1, 4, 4], [3, 2, -1]], "int64"),
    "x": _rng.uniform(0.1, 3, (2, 3)).astype("float32"),
    "logits": _rng.normal(0, 2, (6, 2, 5)).astype("float32"),
    "images": _rng.random((2, 6, 7, 3)).astype("float32"),
}


def generator(tf, module):
    module.generator = tf.random.Generator.from_seed(7, "philox")

    def draw(x, **_):
        rng, shape = module.generator, tf.shape(x)
        yield rng.normal(shape)
        yield rng.truncated_normal(shape)
        yield rng.uniform(shape)
        yield rng.uniform(shape, 2, 9, tf.int32)
        yield rng.uniform_full_int(shape)
        yield rng.binomial(shape, x * 30, 0.4)
        yield rng.make_seeds(2)
        yield rng.skip(5)
        yield rng.normal([2], dtype=tf.float64)

    return draw


def stateless_random(tf, module):
    def draw(ids, x, images, **_):
        seed = ids[0, :2]
        yield tf.random.stateless_gamma([4, 2, 3], seed, x)
        yield tf.random.stateless_poisson([4, 2, 3], seed, x * 8)
        yield tf.random.stateless_binomial([4, 2, 3], seed, 40.0, x / 3)
        yield tf.random.stateless_parameterized_truncated_normal([4, 2, 3], seed, x, 1.0, 1.0, 2.5)
        yield tf.random.experimental.stateless_split(seed, 3)
        yield tf.random.experimental.stateless_fold_in(seed, 3)
        yield tf.image.stateless_random_crop(images, [2, 3, 3, 3], seed)
        yield tf.image.stateless_random_flip_left_right(images, seed)
        yield tf.nn.experimental.stateless_dropout(x, 0.5, seed)

    return draw


def ragged(tf, module):
    def compute(text, ids, x, **_):
        words, numbers = tf.strings.split(text), tf.RaggedTensor.from_tensor(ids, padding=-1)
        letters, rows = tf.strings.bytes_split(words), tf.RaggedTensorSpec([None], tf.int64, 0)
        yield tf.map_fn(tf.reduce_sum, numbers, fn_output_signature=tf.int64)
        yield tf.map_fn(lambda row: tf.unique(row).y, numbers, fn_output_signature=rows)
        yield tf.map_fn(tf.range, ids[0], fn_output_signature=rows)
        yield tf.map_fn(tf.strings.upper, words)
        yield tf.map_fn(lambda row: row[:, :2], letters)
        yield tf.strings.reduce_join(letters, axis=-1, separator="-")
        yield tf.ragged.cross([words[:2], ids])
        yield tf.ragged.cross_hashed([words[:2], numbers], 50)
        yield tf.math.bincount(numbers, axis=-1)
        yield tf.sparse.bincount(numbers, axis=-1)
        yield tf.nn.safe_embedding_lookup_sparse(tf.tile(x, [3, 1]), numbers)
        yield tf.concat([words, words], 1)
        yield tf.ragged.stack_dynamic_partitions(x, ids[:, 0], 4)

    return compute


def sparse(tf, module):
    def compute(ids, x, words, **_):
        a, b = tf.sparse.from_dense(tf.nn.relu(x - 1)), tf.sparse.from_dense(tf.nn.relu(2 - x))
        numbers = tf.sparse.from_dense(tf.maximum(ids, 0))
        for operation in (tf.sets.intersection, tf.sets.union, tf.sets.difference):
            yield operation(ids, ids[::-1] + 1), operation(ids + 1, numbers), operation(numbers, numbers * 2)
        yield tf.sets.size(numbers)
        yield tf.sparse.cross([numbers, words]), tf.sparse.cross_hashed([numbers, words], 99)
        yield tf.sparse.add(a, b), tf.sparse.maximum(a, b), tf.sparse.softmax(a), a * x, a / x
        yield tf.sparse.reduce_sum(a, 1), tf.sparse.reduce_max(a, 0, output_is_sparse=True)
        yield tf.sparse.split(a, 2, 1), tf.sparse.transpose(a), tf.math.bincount(numbers, axis=-1)
        yield tf.map_fn(lambda row: row * 2.0, a)

    return compute


def sequence_examples(tf, module):
    record = tf.train.SequenceExample()
    record.context.feature["age"].int64_list.value.append(3)
    for step in ([1, 2], [], [3]):
        record.feature_lists.feature_list["ids"].feature.add().int64_list.value.extend(step)
    context = {"age": tf.io.RaggedFeature(tf.int64)}

    def parse(**_):
        for kind in (tf.io.RaggedFeature, tf.io.VarLenFeature):
            yield tf.io.parse_single_sequence_example(record.SerializeToString(), context, {"ids": kind(tf.int64)})

    return parse


def ctc(tf, module):
    def compute(logits, ids, **_):
        lengths, labels = [6, 4], tf.sparse.from_dense(tf.cast(tf.maximum(ids, 0) % 4, tf.int32))
        yield tf.nn.ctc_greedy_decoder(logits, lengths)
        paths, scores = tf.nn.ctc_beam_search_decoder(logits, lengths, 4, 2)
        yield paths, scores, tf.edit_distance(*paths)
        yield tf.nn.ctc_loss(labels, logits, None, lengths, blank_index=-1)
        yield tf.nn.ctc_loss(tf.abs(ids), logits, [2, 2], lengths)
        yield tf.keras.ops.ctc_decode(tf.transpose(logits, [1, 0, 2]), lengths, "beam_search", beam_width=3)

    return compute


def generation(tf, module):
    """The loop of Hugging Face's `generate()`, which writes each token into a buffer of a fixed size."""
    from tensorflow.compiler.tf2xla.python import xla

    @tf.function(jit_compile=True)
    def generate(logits):
        def step(at, tokens):
            best = tf.argmax(xla.dynamic_slice(logits, tf.stack([at, 0, 0]), [1, 2, 5]), -1)
            return at + 1, xla.dynamic_update_slice(tokens, tf.transpose(best), tf.stack([0, at]))

        return tf.while_loop(lambda at, _: at < 5, step, (0, tf.zeros([2, 6], tf.int64)))[1]

    return lambda logits, **_: [generate(logits)]


@pytest.mark.parametrize("library", [generator, stateless_random, ragged, sparse, sequence_examples, ctc, generation])
def test_a_saved_model_agrees_with_tensorflow(tf, library, tmp_path):
    module = tf.Module()
    compute = library(tf, module)

    @tf.function(autograph=False)
    def serve(**inputs):
        results = tf.nest.flatten(list(compute(**inputs)), expand_composites=True)
        return {f"result_{index}": result for index, result in enumerate(results)}

    specs = {name: tf.TensorSpec((None, *x.shape[1:]), tf.as_dtype(x.dtype), name) for name, x in INPUTS.items()}
    tf.saved_model.save(module, str(tmp_path), serve.get_concrete_function(**specs))
    session = wb.Session(wb.load(tmp_path))
    for _ in range(2):  # the second run starts from the state that the first left
        wanted = serve(**{name: tf.constant(x) for name, x in INPUTS.items()})
        for got, want in zip(session.run(list(wanted), INPUTS), wanted.values(), strict=True):
            assert_close(got, want.numpy())


def placeholders(tf):
    return {name: tf.compat.v1.placeholder(x.dtype, (None, *x.shape[1:]), name) for name, x in INPUTS.items()}


def test_feature_columns_agree_with_tensorflow(tf, tmp_path):
    v1, columns = tf.compat.v1, tf.feature_column
    listed = columns.categorical_column_with_vocabulary_list("words", ["cat", "dog"], num_oov_buckets=2)
    hashed = columns.categorical_column_with_hash_bucket("tokens", 7)
    ids = columns.categorical_column_with_identity("ids", 5)
    buckets = columns.bucketized_column(columns.numeric_column("x", (3,)), [1.0, 2.0])
    crossed = columns.crossed_column([listed, buckets, "ids"], 11)
    weighted = columns.weighted_categorical_column(columns.categorical_column_with_identity("positive", 5), "x")
    categorical = [listed, hashed, ids, crossed, weighted]
    dense = [buckets, *map(columns.indicator_column, categorical)]
    dense += [columns.embedding_column(column, 2, "sqrtn", max_norm=1.0) for column in (crossed, weighted)]
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = placeholders(tf)
        features = inputs | {"tokens": inputs["words"], "positive": tf.abs(inputs["ids"])}
        outputs = {
            "deep": v1.feature_column.input_layer(features, dense),
            "wide": v1.feature_column.linear_model(features, categorical, sparse_combiner="mean"),
        }
        session.run([v.assign(tf.random.normal(v.shape, seed=1)) for v in v1.global_variables()])
        session.run(v1.tables_initializer())
        wanted = session.run(outputs, {inputs[name]: x for name, x in INPUTS.items()})
        v1.saved_model.simple_save(session, str(tmp_path / "model"), inputs, outputs, v1.tables_initializer())
    for name, got in zip(wanted, wb.Session(wb.load(tmp_path / "model")).run(list(wanted), INPUTS), strict=True):
        assert_close(got, wanted[name])


def test_a_graph_optimized_for_inference_agrees_with_tensorflow(tf):
    from tensorflow.python.tools.optimize_for_inference_lib import optimize_for_inference

    filters, border = _rng.normal(size=(3, 3, 3, 3)).astype("float32"), [[0, 0], [1, 2], [2, 1], [0, 0]]
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        images = tf.compat.v1.placeholder("float32", (None, 6, 7, 3), "images")
        y = tf.nn.conv2d(tf.pad(images, border, "SYMMETRIC"), filters, 1, "VALID")
        y = tf.compat.v1.image.resize_bilinear(y, [9, 8], align_corners=True)
        y = tf.identity(tf.nn.conv2d(tf.pad(y, border, "REFLECT"), filters, 2, "SAME") + 1, "y")
        want = session.run(y, {images: INPUTS["images"]})
    optimized = optimize_for_inference(graph.as_graph_def(), ["images"], ["y"], tf.float32.as_datatype_enum)
    assert {"FusedPadConv2D", "FusedResizeAndPadConv2D"} <= {node.op for node in optimized.node}
    assert_close(wb.Session(wb.load(optimized.SerializeToString())).run("y", {"images": INPUTS["images"]}), want)


def test_a_compiled_module_is_refused_with_a_way_out():
    graph = wb.load(rb"""
        node { name: "y" op: "XlaCallModule"
               attr { key: "Tin" value { list { } } }
               attr { key: "Tout" value { list { type: DT_FLOAT } } }
               attr { key: "Sout" value { list { shape { dim { size: -1 } dim { size: 3 } } } } } }
    """)
    assert wb.infer_shapes(graph)["y"].dims[1] == 3
    with pytest.raises(wb.UnsupportedOpError, match=r"StableHLO.*KERAS_BACKEND=tensorflow"):
        wb.Session(graph).run("y")
