"""Finds the model in a folder or an archive."""

from __future__ import annotations

from enum import IntEnum

from workbench.errors import FileError, listing
from workbench.formats import detection, limits
from workbench.formats.detection import ForeignError, decode, identify
from workbench.formats.format import Holds, any_kind, first_found, format_of, formats
from workbench.formats.hub_cache import main_snapshot
from workbench.formats.locations import Location, OnDisk
from workbench.formats.wire import DamagedError
from workbench.graph.dialects import DEFAULT_DIALECT, dialect_names

_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".h5", ".hdf5", ".tflite", ".onnx", ".pkl", ".npz")


class _Promise(IntEnum):
    """How promising a file is, best first. The last two are opened only to be refused with a telling message."""

    MODEL = 0
    ARCHIVE = 1
    CONVERTED = 2  # a model of another dialect than the default one, which often lies beside its source
    LOG = 3
    RECOGNISED = 4
    NAMED_LIKE_A_MODEL = 5


def find_model(folder: Location) -> Location:
    """The file to read: the one model nearest to the top, or the latest of numbered versions or of checkpoints."""
    if isinstance(folder, OnDisk) and (snapshot := main_snapshot(folder.path)):
        folder = OnDisk(snapshot)
    if own := _model_in(folder):
        return own
    level, seen = [folder], 0
    candidates: dict[_Promise, list[Location]] = {}
    for _ in range(limits.FOLDER_DEPTH):
        children = [child for each in level for child in each.children() if not _is_litter(child, folder)]
        seen += len(children)
        if seen > limits.FOLDER_ENTRIES:
            raise FileError(
                f"it has more than the limit of {limits.FOLDER_ENTRIES:,} entries to search. Give the model's own path"
            )
        for child in children:
            if child.is_file() and (promise := _promise(child)) is not None:
                candidates.setdefault(promise, []).append(child)
        level = [child for child in children if child.is_folder()]
        if models := [*filter(None, map(_model_in, level)), *candidates.get(_Promise.MODEL, ())]:
            return _choose(models)
    if any(each.children() for each in level) and min(candidates, default=_Promise.RECOGNISED) > _Promise.LOG:
        raise FileError(
            f"it holds no model within the limit of {limits.FOLDER_DEPTH} levels of folders, and deeper ones are not "
            "searched. Give the model's own path, unpacked if need be"
        )
    if not candidates:
        raise FileError(f"it holds no model. Give {any_kind()}")
    best = candidates[min(candidates)]
    if (folder / "config.json").is_file() and any(location.name.startswith("model.weights.") for location in best):
        raise FileError(f"it is a Keras model (.keras), which holds no graph. {detection.KERAS_WAY_OUT}")
    return _choose(best) if min(candidates) <= _Promise.LOG else best[0]


def _model_in(folder: Location) -> Location | None:
    return first_found(lambda each: each.model_in(folder))


def _is_litter(location: Location, top: Location) -> bool:
    if location.name.startswith(".") or location.name == "__MACOSX":
        return True
    if any(each.is_litter(location) for each in formats()):
        return True
    return location.is_folder() and not location.is_within(top)


def _promise(location: Location) -> _Promise | None:
    if first_found(lambda each: each.unmarked(location)) is Holds.WEIGHTS:
        return _Promise.NAMED_LIKE_A_MODEL
    name = location.name.lower()
    by_name = _Promise.NAMED_LIKE_A_MODEL if name.endswith(_MODEL_SUFFIXES) else None
    try:
        with location.open() as span:
            _, holds, _, dialect = identify(span)
            if holds is Holds.TEXT:
                text = decode(span.peek(0, detection.HEAD))
                dialect = next((each for each in dialect_names() if format_of(each).mentions_a_model(text)), None)
                if dialect is None:
                    return by_name
    except ForeignError:
        return _Promise.RECOGNISED if by_name or name.startswith("model.") else None
    except (FileError, DamagedError, OSError):
        return by_name
    if holds is Holds.ARCHIVE:
        return _Promise.RECOGNISED if name.endswith(".npz") else _Promise.ARCHIVE
    if holds is Holds.LOG:
        return _Promise.LOG
    if holds is Holds.WEIGHTS:
        return _Promise.RECOGNISED
    return _Promise.MODEL if dialect == DEFAULT_DIALECT else _Promise.CONVERTED


def _choose(models: list[Location]) -> Location:
    chosen = models[0] if len(models) == 1 else first_found(lambda each: each.latest(models))
    if chosen is None:
        raise FileError(f"it holds several models: {listing(models)}. Give the path of one, unpacked if need be")
    return chosen
