"""A small use of each layer class of Keras 3, in groups that are exported together."""

from typing import Any, NamedTuple

import numpy as np

_rng = np.random.default_rng(0)
INPUTS = {
    "vector": _rng.normal(size=(2, 4)).astype("float32"),
    "other": _rng.normal(size=(2, 4)).astype("float32"),
    "sequence": _rng.normal(size=(2, 6, 4)).astype("float32"),
    "image": _rng.uniform(0, 255, (4, 8, 8, 3)).astype("float32"),
    "plane": _rng.normal(size=(2, 6, 6, 4)).astype("float32"),
    "volume": _rng.normal(size=(2, 4, 4, 4, 2)).astype("float32"),
    "film": _rng.normal(size=(2, 2, 3, 3, 3, 2)).astype("float32"),
    "sound": _rng.normal(size=(2, 128)).astype("float32"),
    "track": _rng.normal(size=(2, 128, 1)).astype("float32"),
    "ids": np.array([[1, 4, 4], [3, 2, 0]], "int64"),
    "labels": _rng.integers(0, 3, (2, 6)).astype("float32"),
    "id": np.array([[7], [2]], "int64"),
    "word": np.array([[b"cat"], [b"emu"]], object),
    "words": np.array([[b"cat", b"dog", b"cat"], [b"emu", b"", b"dog"]], object),
    "text": np.array([[b"The cat, the dog."], [b"An emu"]], object),
}
BY_RANK = {1: "sequence", 2: "plane", 3: "volume"}

LEFT_OUT = {
    "FlaxLayer": "it needs JAX, and is exported as an XlaCallModule",
    "JaxLayer": "it needs JAX, and is exported as an XlaCallModule",
    "TorchModuleWrapper": "it needs the PyTorch backend",
    "InputLayer": "it computes nothing",
    "Layer": "it is a base class",
    "Wrapper": "it is a base class",
}


class Use(NamedTuple):
    """A layer, the names of its inputs in the structure that it takes, and the keywords of the call."""

    layer: Any
    inputs: tuple
    keywords: dict


def use(layer, *inputs, **keywords):
    return Use(layer, inputs, keywords)


def core(layers, saved_model):
    for activation in ("gelu", "mish", "hard_silu", "sparsemax", "log_softmax", "selu", "glu", "soft_shrink"):
        yield use(layers.Activation(activation), "vector")
    for name in ("ActivityRegularization", "ELU", "Identity", "LeakyReLU", "PReLU", "ReLU", "Softmax", "Masking"):
        yield use(getattr(layers, name)(), "sequence")
    for name in ("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract"):
        yield use(getattr(layers, name)(), ["vector", "other"])
    for name in ("Batch", "Layer", "RMS", "Unit"):
        yield use(getattr(layers, f"{name}Normalization")(), "plane")
    yield use(layers.BatchNormalization(), "plane", training=True)
    yield use(layers.GroupNormalization(2), "plane")
    yield use(layers.SpectralNormalization(layers.Dense(3)), "vector", training=True)
    yield use(layers.Dot(1, normalize=True), ["vector", "other"])
    yield use(layers.Dense(3), "sequence")
    yield use(layers.TernaryDense(3), "vector")
    yield use(layers.EinsumDense("abc,cd->abd", (6, 3), bias_axes="d"), "sequence")
    yield use(layers.Embedding(5, 3), "ids")
    yield use(layers.ReversibleEmbedding(5, 3), "ids")
    yield use(layers.Lambda(lambda x: x * 2), "vector")
    yield use(layers.TFSMLayer(saved_model), "vector")
    yield use(layers.Flatten(), "plane")
    yield use(layers.Permute((2, 1)), "sequence")
    yield use(layers.RepeatVector(2), "vector")
    yield use(layers.Reshape((-1, 3)), "sequence")
    yield use(layers.Attention(use_scale=True), ["sequence", "sequence"], use_causal_mask=True)
    yield use(layers.AdditiveAttention(), ["sequence", "sequence"])
    yield use(layers.MultiHeadAttention(2, 3), "sequence", "sequence", use_causal_mask=True)
    yield use(layers.GroupQueryAttention(3, 4, 2), "sequence", "sequence")
    for name in ("AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise"):
        yield use(getattr(layers, name)(0.3, seed=1), "sequence", training=True)


def spatial(layers, saved_model):
    for rank, x in BY_RANK.items():
        yield use(getattr(layers, f"Conv{rank}D")(2, 3, padding="same"), x)
        yield use(getattr(layers, f"Conv{rank}DTranspose")(2, 3, strides=2), x)
        yield use(getattr(layers, f"SpatialDropout{rank}D")(0.5, seed=1), x, training=True)
        for kind in ("Average", "Max"):
            yield use(getattr(layers, f"{kind}Pooling{rank}D")(2), x)
            yield use(getattr(layers, f"Adaptive{kind}Pooling{rank}D")(3), x)
            yield use(getattr(layers, f"Global{kind}Pooling{rank}D")(), x)
        for kind in ("Cropping", "UpSampling", "ZeroPadding"):
            yield use(getattr(layers, f"{kind}{rank}D")(1 if kind == "Cropping" else 2), x)
    for rank in (1, 2):
        yield use(getattr(layers, f"DepthwiseConv{rank}D")(3, depth_multiplier=2), BY_RANK[rank])
        yield use(getattr(layers, f"SeparableConv{rank}D")(2, 3), BY_RANK[rank])
    yield use(layers.Conv1D(2, 2, padding="causal", dilation_rate=2), "sequence")
    yield use(layers.Conv2D(2, 3, groups=2), "plane")
    for interpolation in ("bilinear", "bicubic", "lanczos3"):
        yield use(layers.UpSampling2D(interpolation=interpolation), "plane")


def recurrent(layers, saved_model):
    for name in ("SimpleRNN", "GRU", "LSTM"):
        yield use(getattr(layers, name)(3, return_sequences=True), "sequence")
    yield use(layers.SimpleRNNCell(4), "vector", ["other"])
    yield use(layers.GRUCell(4), "vector", ["other"])
    yield use(layers.LSTMCell(4), "vector", ["other", "vector"])
    yield use(layers.StackedRNNCells([layers.GRUCell(4), layers.SimpleRNNCell(4)]), "vector", ["other", "vector"])
    yield use(layers.RNN(layers.GRUCell(3), go_backwards=True), "sequence")
    yield use(layers.Bidirectional(layers.SimpleRNN(3)), "sequence")
    yield use(layers.TimeDistributed(layers.Dense(2)), "sequence")
    yield use(layers.ConvLSTM1D(2, 2), "plane")
    yield use(layers.ConvLSTM2D(2, 2), "volume")
    yield use(layers.ConvLSTM3D(2, 2), "film")


def preprocessing(layers, saved_model):
    animals = ["cat", "dog", "the"]
    for mode in ("one_hot", "multi_hot", "count"):
        yield use(layers.CategoryEncoding(5, mode), "ids")
    for mode in ("int", "one_hot", "multi_hot", "count"):
        yield use(layers.Discretization([-1.0, 0.0, 1.0], output_mode=mode), "vector")
        yield use(layers.Hashing(5, output_mode=mode), "word")
        yield use(layers.IntegerLookup(vocabulary=[4, 2], num_oov_indices=2, output_mode=mode), "id")
        yield use(layers.StringLookup(vocabulary=animals, num_oov_indices=2, output_mode=mode), "word")
    for mode in ("int", "one_hot"):
        yield use(layers.HashedCrossing(7, output_mode=mode), ("word", "id"))
    yield use(layers.Hashing(5, salt=[1, 2], mask_value=0), "ids")
    yield use(layers.StringLookup(vocabulary=animals, invert=True), "ids")
    yield use(layers.StringLookup(vocabulary=animals, output_mode="count", sparse=True), "words")
    yield use(layers.StringLookup(vocabulary=animals, output_mode="tf_idf", idf_weights=[0.5, 1.0, 2.0]), "words")
    yield use(layers.TextVectorization(vocabulary=animals, output_sequence_length=5), "text")
    yield use(layers.TextVectorization(vocabulary=["a", "t"], split="character"), "text")
    for mode in ("multi_hot", "count"):
        yield use(layers.TextVectorization(vocabulary=[*animals, "the cat"], ngrams=2, output_mode=mode), "text")
    yield use(layers.Normalization(mean=1.0, variance=2.0), "vector")
    yield use(layers.MelSpectrogram(32, 16, num_mel_bins=4), "sound")
    yield use(layers.STFTSpectrogram(frame_length=32, frame_step=16), "track")
    yield use(layers.Rescaling(0.5, 1), "image")
    yield use(layers.Resizing(5, 6, crop_to_aspect_ratio=True), "image")
    yield use(layers.Resizing(5, 6, "bicubic", pad_to_aspect_ratio=True), "image")
    yield use(layers.CenterCrop(4, 6), "image")
    yield use(layers.AutoContrast(), "image")
    yield use(layers.Equalization(), "image")
    yield use(layers.ContrastLimitedAdaptiveHistogramEqualization(tile_grid_size=(2, 2)), "image")
    yield use(layers.Pipeline([layers.Rescaling(2), layers.CenterCrop(4, 4)]), "image")
    boxes = {"images": "plane", "bounding_boxes": {"boxes": "sequence", "labels": "labels"}}
    yield use(layers.MaxNumBoundingBoxes(8, bounding_box_format="xyxy"), boxes)


def augmentation(layers, saved_model):
    """These do nothing unless they are training."""
    with_factor = "Brightness ColorDegeneration Contrast Grayscale Hue Invert Rotation Saturation Sharpness Zoom"
    made = [getattr(layers, f"Random{name}")(0.5, seed=1) for name in with_factor.split()]
    without = "CutMix MixUp Mosaic RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomPerspective"
    made += [getattr(layers, name)(seed=1) for name in without.split()]
    made += [
        layers.AugMix(num_chains=1, chain_depth=1, seed=1),
        layers.RandAugment(num_ops=1, seed=1),
        layers.RandomColorJitter(brightness_factor=0.2, contrast_factor=0.2, hue_factor=0.2, seed=1),
        layers.RandomCrop(4, 5, seed=1),
        layers.RandomPosterization(4, seed=1),
        layers.RandomShear(0.3, 0.2, fill_mode="wrap", seed=1),
        layers.RandomTranslation(0.3, 0.3, fill_mode="constant", interpolation="nearest", seed=1),
        layers.Solarization(0.2, 0.5, seed=1),
    ]
    return [use(layer, "image", training=True) for layer in made]


GROUPS = [core, spatial, recurrent, preprocessing, augmentation]
