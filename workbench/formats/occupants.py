"""Tells whether a file that is about to be replaced is a model, or a part of one."""

from __future__ import annotations

import os
import zipfile
from pathlib import Path

from workbench.errors import FileError
from workbench.formats import detection
from workbench.formats.places import OnDisk
from workbench.formats.search import LESSER_FILES, is_data_shard, latest_checkpoint, saved_model_in
from workbench.formats.wire import DamagedError, Span

PLAIN_GRAPH = "a model's graph"
_CHECKPOINT_PART = "a part of a model's checkpoint"
_MODELS = {
    detection.GRAPH: PLAIN_GRAPH,
    detection.META_GRAPH: "a model's MetaGraph",
    detection.SAVED_MODEL: "a SavedModel",
    detection.CHECKPOINT: _CHECKPOINT_PART,
}


def model_in(path: Path) -> str | None:
    """What of a model the file is, in words; None if it is nothing of the kind."""
    for name in (os.path.abspath(path), os.path.realpath(path)):
        if held := _by_place(OnDisk(Path(name))):
            return held
    with OnDisk(path).open() as span:
        return _by_content(span, path)


def _by_place(place: OnDisk) -> str | None:
    """Bare weights, assets and the like have no mark in their content."""
    if is_data_shard(place) or (place.name == "checkpoint" and latest_checkpoint(place.parent)):
        return _CHECKPOINT_PART
    if place.name in LESSER_FILES and saved_model_in(place.parent):
        return "a part of a SavedModel"
    for folder in place.path.parents:
        if folder.name in ("assets", "assets.extra") and saved_model_in(OnDisk(folder.parent)):
            return "an asset of a SavedModel"
    return None


def _by_content(span: Span, path: Path) -> str | None:
    try:
        kind = detection.identify(span)
    except detection.ForeignError as error:
        return "a model in another format" if error.may_be_model else None
    except DamagedError:  # it starts as a graph does, and may yet be mended
        return PLAIN_GRAPH
    except FileError:
        return None
    if kind in detection.ARCHIVES:
        return None if _is_npz(path) else "an archive that may hold a model"
    if kind == detection.TEXT:
        from workbench.formats.tensorflow.text import model_kind

        return _MODELS.get(model_kind(span) or kind)
    return _MODELS[kind]


def _is_npz(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError):
        return False
