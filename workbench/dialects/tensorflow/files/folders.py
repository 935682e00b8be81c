"""How TensorFlow lays a model out in a folder: SavedModels, and checkpoints with the graphs beside them."""

from __future__ import annotations

import posixpath
import re
import warnings
from collections.abc import Sequence

from workbench.dialects.tensorflow.files.kinds import CHECKPOINT
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.detection import identify
from workbench.formats.format import TEXT
from workbench.formats.locations import Location, OnDisk, split_path
from workbench.formats.wire import DamagedError

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
LESSER_FILES = ("keras_metadata.pb", "fingerprint.pb", "tfhub_module.pb")
OWN_FILES = (*_SAVED_MODEL_FILES, *LESSER_FILES)
OWN_FOLDERS = ("variables", "assets", "debug")
_CHECKPOINT_PART = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$|-[\d?]{5}-of-\d{5}$")


def is_data_shard(location: Location) -> bool:
    """Whether a file is named as a checkpoint's data, which is bare numbers that no content tells from others."""
    return bool(re.search(r"\.data-\d{5}-of-\d{5}$", location.name))


def checkpoint_prefix(location: Location) -> Location:
    """The path that the files of a checkpoint share, given that or one of them."""
    return location.parent / _CHECKPOINT_PART.sub("", location.name)


def latest_checkpoint(folder: Location) -> Location | None:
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


def _named_in(state: Location) -> str:
    """The path in a `checkpoint` file. As in TensorFlow, one that cannot be read is ignored with a warning."""
    from workbench.dialects.tensorflow.files.text import read_checkpoint_path

    try:
        with state.open() as span:
            is_text = 0 < span.size <= limits.TEXT_BYTES and identify(span) == TEXT
            return read_checkpoint_path(span) if is_text else ""
    except (FileError, DamagedError) as error:
        warnings.warn(f"{state} is ignored: {error}.", stacklevel=2)
        return ""


def graph_beside(location: Location) -> Location | None:
    """The graph that belongs to a checkpoint's file or prefix, or to a SavedModel's lesser file."""
    prefix = latest_checkpoint(location.parent) if location.name == "checkpoint" else checkpoint_prefix(location)
    if prefix and (meta := prefix.parent / f"{prefix.name}.meta").is_file():
        return meta
    if location.name in LESSER_FILES:
        return saved_model_in(location.parent)
    return (
        saved_model_in(location.parent.parent)
        if prefix and prefix.name == location.parent.name == "variables"
        else None
    )


def saved_model_in(folder: Location) -> Location | None:
    """The file that makes a folder a SavedModel."""
    return next((folder / name for name in _SAVED_MODEL_FILES if (folder / name).is_file()), None)


def latest_version(models: Sequence[Location]) -> Location | None:
    """Of SavedModels in numbered folders the highest, and of a folder's MetaGraphs that of its latest checkpoint."""
    versions = [model.parent for model in models if model.name in _SAVED_MODEL_FILES and model.parent.name.isdecimal()]
    if len(versions) == len(models) and len({version.parent for version in versions}) == 1:
        return max(models, key=lambda model: int(model.parent.name))
    folders = {model.parent for model in models if model.name not in _SAVED_MODEL_FILES}
    latest = latest_checkpoint(folders.pop()) if len(folders) == 1 else None
    meta = None if latest is None else latest.parent / f"{latest.name}.meta"
    return meta if meta in models else None


def part_of_a_model(location: OnDisk) -> str | None:
    """Bare weights, assets and the like have no mark in their content."""
    if is_data_shard(location) or (location.name == "checkpoint" and latest_checkpoint(location.parent)):
        return CHECKPOINT.description
    if location.name in (*LESSER_FILES, *OWN_FOLDERS) and saved_model_in(location.parent):
        return "a part of a SavedModel"
    for folder in location.path.parents:
        if folder.name in ("assets", "assets.extra") and saved_model_in(OnDisk(folder.parent)):
            return "an asset of a SavedModel"
    return None
