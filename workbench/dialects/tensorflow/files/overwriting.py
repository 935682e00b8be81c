"""What would be lost if a SavedModel's folder were replaced."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from google.protobuf.message import DecodeError

from workbench.dialects.tensorflow.files.folders import OWN_FILES, OWN_FOLDERS, checkpoint_prefix, saved_model_in
from workbench.dialects.tensorflow.files.kinds import SAVED_MODEL
from workbench.dialects.tensorflow.files.meta_graph import MetaGraph, meta_graphs_of
from workbench.dialects.tensorflow.files.text import model_kind, read_text
from workbench.errors import FileError, listing
from workbench.formats.detection import identify
from workbench.formats.format import TEXT
from workbench.formats.locations import Location, OnDisk
from workbench.formats.wire import DamagedError

_WAY_OUT = "Choose another name, or delete the folder first"


def strangers_in(folder: OnDisk) -> list[Location]:
    """What a folder holds besides a SavedModel's graph, its checkpoint and the assets that it names."""
    metas = _meta_graphs_in(folder)
    if not metas:
        return folder.children()
    assets = {folder / "assets" / name for meta in metas for name in meta.asset_files().values()}
    others = [child for child in folder.children() if child.name not in (*OWN_FILES, *OWN_FOLDERS)]
    others += [child for child in (folder / "variables").children() if checkpoint_prefix(child).name != "variables"]
    others += [child for child in (folder / "debug").children() if child.name != "saved_model_debug_info.pb"]
    others += _unnamed_files(folder / "assets", assets)
    return [other for other in others if other.name != ".DS_Store"]


def check_signatures_kept(folder: OnDisk, keys: Collection[str]) -> None:
    """Refuses to replace a SavedModel that serves in several ways with one that has only these signatures."""
    metas = _meta_graphs_in(folder)
    if len(metas) > 1:
        tags = " and ".join(str(sorted(meta.tags)) for meta in metas)
        raise FileError(f"it has graphs with the tags {tags}, and all but one would be lost. {_WAY_OUT}")
    old_keys = [key for meta in metas for key in meta.signatures()]
    lost = [key for key in old_keys if key not in keys]
    if lost and len(old_keys) > 1:
        raise FileError(f"its signature {listing(map(repr, lost))} would be lost. {_WAY_OUT}")


def _meta_graphs_in(folder: OnDisk) -> list[MetaGraph]:
    """Those of the folder's SavedModel; none if it has no such thing."""
    model = saved_model_in(folder)
    if model is None:
        return []
    try:
        with model.open() as span:
            kind = identify(span)
            if kind == TEXT and model_kind(span) == SAVED_MODEL.name:
                return meta_graphs_of(read_text(span, str(model))[0])
            return meta_graphs_of(span) if kind == SAVED_MODEL else []
    except (FileError, DamagedError, DecodeError):
        return []


def _unnamed_files(folder: Location, named: Collection[Location]) -> Iterator[Location]:
    for child in folder.children():
        if child in named:
            continue
        if child.is_folder() and child.is_within(folder):
            yield from _unnamed_files(child, named)
        else:
            yield child
