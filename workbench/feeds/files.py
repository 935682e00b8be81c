"""Files as feeds: `picture`, `sound` and plain paths, and the arrays that they become for an input."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from workbench.analysis.shapes.inference import InputShapes, given_dims, infer_shapes
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, FileError, MissingFileError, listing
from workbench.feeds.arrays import is_numpy_file, read_arrays
from workbench.feeds.layouts import Adapted
from workbench.feeds.options import IN_PYTHON, FeedOptions, MissingSettingError
from workbench.feeds.pictures import adapted_picture
from workbench.feeds.pixels import Pixels, PixelsLike, as_pixels
from workbench.feeds.preparation import picture_preparation, sound_preparation
from workbench.feeds.sounds import adapted_sound, as_rate, is_sound
from workbench.graph import Array, DType, Graph, node_name
from workbench.kernels.images.pictures import picture_format
from workbench.ops import Binder, Dims, Fact, Role, dialect_of
from workbench.ops.fact import format_dims
from workbench.ops.roles import InputOp

_MOST_ELEMENTS = 1 << 28
_UNNAMED = ("", "arr_0")  # the array of an .npy file, and the first that numpy.savez is given without a name
_PICTURES = "JPEG, PNG, GIF or BMP picture"
_SOUNDS = "sound such as WAV, FLAC, Ogg or MP3"
NAMING = "feeds={NAME: path}, or numpy.savez(path, NAME=array)"


@dataclass(frozen=True)
class FeedFile:
    """A picture, a sound or any other file, with what the user says of it. An input makes an array of it."""

    path: str
    contents: bytes = field(repr=False)
    pixels: Pixels | None = None
    rate: int | None = None

    @staticmethod
    def read(path: str | os.PathLike[str]) -> FeedFile:
        if not isinstance(path, str | os.PathLike):
            raise ArgumentError(f"Give the path of a file, not a {type(path).__name__}.")
        try:
            return FeedFile(os.fspath(path), Path(path).expanduser().read_bytes())
        except FileNotFoundError:
            raise MissingFileError(f"There is no file {path}.") from None
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}.") from None

    @property
    def is_picture(self) -> bool:
        return picture_format(self.contents) is not None

    def feeds(self, graph: Graph, name: str, naming: str = NAMING) -> Mapping[str, Array | FeedFile]:
        """The arrays in one of numpy's files, or else this file, by input.

        A file of one value is for the input `name`, or if the value has no name either, for the graph's only input.
        `naming` shows the user how to name an input, for when the graph has several.
        """
        if not is_numpy_file(self.path, self.contents):
            return {name or self._only_input(graph, naming): self}
        arrays = read_arrays(self.path, self.contents)
        if len(arrays) > 1 and name:
            raise ArgumentError(
                f"{self.path} holds {len(arrays)} arrays, so it cannot be the one input {name!r}. Leave the name out."
            )
        stored_name, array = next(iter(arrays.items()))
        if name or (len(arrays) == 1 and stored_name in _UNNAMED and stored_name not in graph.inputs):
            return {name or self._only_input(graph, naming): array}
        return arrays

    def _only_input(self, graph: Graph, naming: str) -> str:
        if len(graph.inputs) != 1:
            raise ArgumentError(
                f"Say which input {self.path} is for, as in {naming}. There are {listing(graph.inputs)}."
            )
        return next(iter(graph.inputs))

    def adapted_to(self, graph: Graph, name: str, wanted: Fact, options: FeedOptions) -> Adapted:
        """The array for a tensor that takes this dtype and shape, with the steps that led to it."""
        dtype = (wanted.dtype or DType.of("float32")).base
        if dtype != "string" and not (self.is_picture or is_sound(self.contents)):
            raise FileError(
                f"Cannot read {self.path}: it is no .npy or .npz file, no {_PICTURES}, and no {_SOUNDS}. "
                "Write feeds with numpy.save or numpy.savez."
            )
        try:
            takes_bytes = dtype == "uint8" and self.is_picture and self.pixels is None
            if wanted.quantization is None or takes_bytes:
                return self._adapted(graph, graph.tensor(name), dtype, wanted.dims, options)
            real = self._adapted(graph, graph.tensor(name), DType.of("float32"), wanted.dims, options)
            codes = wanted.quantization.codes(real.array, dtype)
            return Adapted(codes, [*real.steps, f"quantized with {wanted.quantization}"])
        except MissingSettingError as error:
            raise MissingSettingError(f"Cannot feed {self.path} to {name!r}: {error}.") from None
        except ValueError as error:
            raise ArgumentError(
                f"Cannot feed {self.path} to {name!r}: {error}. "
                "Give another file, or an .npy file that numpy.save wrote."
            ) from None

    def _adapted(self, graph: Graph, tensor: str, dtype: DType, dims: Dims | None, options: FeedOptions) -> Adapted:
        least_shape = [size if isinstance(size, int) else 1 for size in dims or ()]
        if math.prod(least_shape) > _MOST_ELEMENTS:
            raise ValueError(f"the shape {format_dims(dims)} is past the limit of {_MOST_ELEMENTS:,} elements")
        if dtype == "string":
            is_text = dialect_of(graph.context).text_type is str
            whole = np.array(self._text() if is_text else self.contents, object)  # numpy's strings lose final zeros
            return Adapted(np.full(least_shape, whole, object), [f"its {len(self.contents):,} bytes as they are"])
        if self.is_picture:
            model = picture_preparation(graph, tensor)
            return adapted_picture(self.contents, dtype, dims, model, self.pixels, options.pixels)
        return adapted_sound(self.contents, dtype, dims, sound_preparation(graph, tensor), self.rate, options.rate)

    def _text(self) -> str:
        try:
            return self.contents.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("the model's strings are text, and the file is not in UTF-8") from None

    def account(self, name: str, adapted: Adapted) -> str:
        """A sentence on what was made of the file."""
        array = f"{DType.of(adapted.array.dtype)}{format_dims(adapted.array.shape)}"
        return f"Fed {self.path} to {name} as {array}: {', '.join(adapted.steps)}."


FeedSource: TypeAlias = Mapping[str, Any] | FeedFile | str | os.PathLike[str] | None
"""Values by name, or one file: for the only input, or with arrays by name."""


def picture(path: str | os.PathLike[str], pixels: PixelsLike | None = None) -> FeedFile:
    """A JPEG, PNG, GIF or BMP file as a feed. It gets the size, layout and dtype of the input that it is given to.

    `pixels` is the range that the model takes: "0..255", "0..1", "-1..1", "imagenet", or a `(mean, deviation)` of
    pixels from 0 to 1, each one number or one for each channel. Leave it out if the model says it.
    """
    file = FeedFile.read(path)
    if not file.is_picture:
        raise FileError(f"Cannot read {file.path}: it is no {_PICTURES}. Save it as one of those.")
    return replace(file, pixels=None if pixels is None else as_pixels(pixels))


def sound(path: str | os.PathLike[str], rate: int | None = None) -> FeedFile:
    """A WAV, FLAC, Ogg or MP3 file as a feed. It gets the channels, length and dtype of the input that it is given to.

    `rate` is the number of samples a second that the model takes, to which the sound is resampled. Leave it out if
    the model says it.
    """
    file = FeedFile.read(path)
    if not is_sound(file.contents):
        raise FileError(f"Cannot read {file.path}: it is no {_SOUNDS}. Save it as one of those.")
    return replace(file, rate=None if rate is None else as_rate(rate))


def by_name(graph: Graph, feeds: FeedSource) -> Mapping[str, Any]:
    """Feeds as values by name, also if they were given as one file."""
    if isinstance(feeds, Mapping):
        return feeds
    if feeds is None:
        return {}
    if isinstance(feeds, FeedFile | str | os.PathLike):
        return (feeds if isinstance(feeds, FeedFile) else FeedFile.read(feeds)).feeds(graph, "")
    raise ArgumentError(
        f"feeds must map names to arrays, as in {{'x': array}}, or be one file, but is a {type(feeds).__name__}."
    )


def with_files_read(graph: Graph, feeds: FeedSource) -> dict[str, Any]:
    """Feeds by name, with the array or the `FeedFile` in place of each path."""
    return {
        name: FeedFile.read(value).feeds(graph, name)[name] if isinstance(value, os.PathLike) else value
        for name, value in by_name(graph, feeds).items()
    }


def wanted_by(graph: Graph, name: str, input_shapes: InputShapes | None = None) -> tuple[Graph, Fact]:
    """A graph in which a tensor that is to be fed lies inside no call, and the dtype and shape that it takes."""
    graph = opened(graph, [name, *(input_shapes or ())])
    [tensor] = resolve(graph, (), [name]).feeds
    op = Binder.of(graph)(graph.nodes[node_name(tensor)])
    if isinstance(op, InputOp) and op.role is Role.INPUT:
        dtype, quantization = op.type_of_output(0)
        return graph, Fact(dtype, given_dims(graph, input_shapes).get(tensor, op.dims), quantization=quantization)
    return graph, infer_shapes(graph, input_shapes).facts.get(tensor, Fact(None, None))


def array_in(graph: Graph, name: str, file: FeedFile | os.PathLike[str]) -> Array:
    """The array that a file is for a tensor."""
    value = with_files_read(graph, {name: file})[name]
    if not isinstance(value, FeedFile):
        return np.asarray(value)
    graph, wanted = wanted_by(graph, name)
    return value.adapted_to(graph, name, wanted, IN_PYTHON).array
