"""Each layer class of Keras 3, exported as a SavedModel, gives what TensorFlow gives."""

import inspect

import pytest

import workbench as wb
from tests.dialects.tensorflow.ops.harness import assert_close
from tests.dialects.tensorflow.ops.keras_layers import GROUPS, INPUTS, LEFT_OUT


@pytest.fixture(scope="module")
def keras(tf):
    return pytest.importorskip("keras")


@pytest.fixture(scope="module")
def saved_model(keras, tmp_path_factory):
    """An export for TFSMLayer to load."""
    folder = str(tmp_path_factory.mktemp("inner"))
    keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)]).export(folder, verbose=False)
    return folder


def export(tf, keras, uses, folder):
    """Writes a model with an output for each result of each layer. The size of the batch is left open."""

    def serve(inputs):
        results = {}
        for layer, names, keywords in uses:
            outputs = layer(*tf.nest.map_structure(inputs.get, names), **keywords)
            for index, output in enumerate(tf.nest.flatten(outputs, expand_composites=True)):
                results[f"{layer.name}_output_{index}"] = output
        return results

    serve({name: tf.constant(value) for name, value in INPUTS.items()})  # builds the weights
    archive = keras.export.ExportArchive()
    for each in uses:
        archive.track(each.layer)
    specs = {name: tf.TensorSpec((None, *x.shape[1:]), tf.as_dtype(x.dtype), name) for name, x in INPUTS.items()}
    archive.add_endpoint("serve", serve, [specs])
    archive.write_out(folder, verbose=False)


def test_every_layer_class_is_exported_or_left_out_for_a_reason(keras, saved_model):
    classes = {item for item in vars(keras.layers).values() if inspect.isclass(item) and issubclass(item, keras.Layer)}
    covered = {type(each.layer) for group in GROUPS for each in group(keras.layers, saved_model)}
    assert {cls.__name__ for cls in classes - covered} == set(LEFT_OUT)


@pytest.mark.parametrize("group", GROUPS)
def test_exported_layers_agree_with_tensorflow(tf, keras, saved_model, group, tmp_path):
    keras.utils.set_random_seed(0)
    export(tf, keras, list(group(keras.layers, saved_model)), str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    session = wb.Session(wb.load(tmp_path))
    for _ in range(2):  # the second run starts from the seeds and statistics that the first left
        wanted = loaded.signatures["serving_default"](**{name: tf.constant(x) for name, x in INPUTS.items()})
        for name, got in zip(wanted, session.run(list(wanted), INPUTS), strict=True):
            try:
                assert_close(got, wanted[name].numpy())
            except AssertionError as error:
                error.add_note(name)
                raise
