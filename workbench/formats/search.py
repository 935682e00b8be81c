"""Finds the model in a folder or an archive."""

from __future__ import annotations

import posixpath
import re
import warnings

from workbench.errors import FileError, listing
from workbench.formats import detection, limits
from workbench.formats.detection import ForeignError, decode, identify
from workbench.formats.places import Place, split_path
from workbench.formats.wire import DamagedError

NO_GRAPH_IN_CHECKPOINT = (
    "a checkpoint, which holds weights but no graph. Open the model's .meta file or SavedModel, "
    "or its GraphDef with checkpoint= naming this one"
)
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
LESSER_FILES = ("keras_metadata.pb", "fingerprint.pb", "tfhub_module.pb")
_CHECKPOINT_PART = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$|-[\d?]{5}-of-\d{5}$")


def is_data_shard(place: Place) -> bool:
    """Whether a file is named as a checkpoint's data, which is bare numbers that no content tells from others."""
    return bool(re.search(r"\.data-\d{5}-of-\d{5}$", place.name))


def checkpoint_prefix(place: Place) -> Place:
    """The path that the files of a checkpoint share, given that or one of them."""
    return place.parent / _CHECKPOINT_PART.sub("", place.name)


def latest_checkpoint(folder: Place) -> Place | None:
    """The prefix that a folder's `checkpoint` file names. A path that leads elsewhere is looked for in the folder."""
    state = folder / "checkpoint"
    if not (state.is_file() and state.is_within(folder)):
        return None
    named = _named_in(state)
    parts = split_path(named)
    if not parts or parts[-1] == "..":
        return None
    name = _CHECKPOINT_PART.sub("", parts[-1])
    home = folder / posixpath.dirname(named.replace("\\", "/"))
    if home.is_within(folder) and any(checkpoint_prefix(child).name == name for child in home.children()):
        return home / name
    return folder / name


def _named_in(state: Place) -> str:
    """The path in a `checkpoint` file. As in TensorFlow, one that cannot be read is ignored with a warning."""
    from workbench.formats.tensorflow.text import read_checkpoint_path

    try:
        with state.open() as span:
            is_text = 0 < span.size <= limits.TEXT_BYTES and identify(span) == detection.TEXT
            return read_checkpoint_path(span) if is_text else ""
    except (FileError, DamagedError) as error:
        warnings.warn(f"{state} is ignored: {error}.", stacklevel=2)
        return ""


def graph_beside(place: Place) -> Place | None:
    """The graph that belongs to a checkpoint's file or prefix, or to a SavedModel's lesser file."""
    prefix = latest_checkpoint(place.parent) if place.name == "checkpoint" else checkpoint_prefix(place)
    if prefix and (meta := prefix.parent / f"{prefix.name}.meta").is_file():
        return meta
    if place.name in LESSER_FILES:
        return saved_model_in(place.parent)
    return saved_model_in(place.parent.parent) if prefix and prefix.name == place.parent.name == "variables" else None


def find_model(folder: Place) -> Place:
    """The file to read: the one model nearest to the top, or the latest of numbered versions or of checkpoints."""
    if own := saved_model_in(folder):
        return own
    level, others, seen = [folder], list[tuple[int, Place]](), 0
    for _ in range(limits.FOLDER_DEPTH):
        children = [child for each in level for child in each.children() if not _is_litter(child, folder)]
        if (seen := seen + len(children)) > limits.FOLDER_ENTRIES:
            raise FileError(
                f"it has more than the limit of {limits.FOLDER_ENTRIES:,} entries to search. Give the model's own path"
            )
        ranked = [(_rank(child), child) for child in children if child.is_file()]
        level = [child for child in children if child.is_folder()]
        if models := [*filter(None, map(saved_model_in, level)), *(place for rank, place in ranked if rank == 0)]:
            return _choose(models)
        others += [(rank, place) for rank, place in ranked if rank is not None]
    if any(each.children() for each in level) and not any(rank == 1 for rank, _ in others):
        raise FileError(
            f"it holds no model within the limit of {limits.FOLDER_DEPTH} levels of folders, and deeper ones are not "
            "searched. Give the model's own path, unpacked if need be"
        )
    if not others:
        raise FileError("it holds no SavedModel, MetaGraph or GraphDef")
    best = min(rank for rank, _ in others)
    nearest = [place for rank, place in others if rank == best]
    if (folder / "config.json").is_file() and any(place.name.startswith("model.weights.") for place in nearest):
        raise FileError(f"it is a Keras model (.keras), which holds no graph. {detection.KERAS_WAY_OUT}")
    return _choose(nearest) if best == 1 else nearest[0]


def saved_model_in(folder: Place) -> Place | None:
    """The file that makes a folder a SavedModel."""
    return next((folder / name for name in _SAVED_MODEL_FILES if (folder / name).is_file()), None)


def _is_litter(place: Place, top: Place) -> bool:
    if place.name.startswith(".") or place.name in ("__MACOSX", *LESSER_FILES):
        return True
    return place.is_folder() and not place.is_within(top)


def _rank(place: Place) -> int | None:
    """0 for a graph and 1 for an archive. Higher ranks are files that will be refused with a telling message."""
    if is_data_shard(place):
        return 3
    name = place.name.lower()
    named_as_model = name.endswith((".pb", ".pbtxt", ".meta", ".h5", ".hdf5", ".tflite", ".onnx", ".pkl", ".npz"))
    try:
        with place.open() as span:
            kind = identify(span)
            if kind == detection.TEXT:
                is_graph = detection.mentions_graph(decode(span.peek(0, detection.HEAD)))
                return 0 if is_graph else 3 if named_as_model else None
    except ForeignError:
        return 2 if named_as_model or name.startswith("model.") else None
    except (FileError, DamagedError, OSError):
        return 3 if named_as_model else None
    if kind in detection.ARCHIVES:
        return 2 if name.endswith(".npz") else 1
    return 2 if kind == detection.CHECKPOINT else 0


def _choose(models: list[Place]) -> Place:
    if len(models) == 1:
        return models[0]
    versions = [model.parent for model in models if model.name in _SAVED_MODEL_FILES and model.parent.name.isdecimal()]
    if len(versions) == len(models) and len({version.parent for version in versions}) == 1:
        return max(models, key=lambda model: int(model.parent.name))
    if len({model.parent for model in models if model.name not in _SAVED_MODEL_FILES}) == 1:
        folder = next(model.parent for model in models if model.name not in _SAVED_MODEL_FILES)
        if (latest := latest_checkpoint(folder)) and (meta := latest.parent / f"{latest.name}.meta") in models:
            return meta
    raise FileError(f"it holds several models: {listing(models)}. Give the path of one, unpacked if need be")
