"""The files beside a model that say how its inputs are prepared, and what its classes are called."""

from __future__ import annotations

from workbench.formats.locations import Location

PREPROCESSOR = "preprocessor_config.json"
CONFIG = "config.json"
LABELS = "labels.txt"
_MOST_BYTES = 1 << 20
_MOST_LABEL_BYTES = 8 << 20


def preprocessor_config(model: Location) -> bytes:
    """The contents of that file, for a model's file or folder; nothing if there is none that can be read."""
    file = _beside(model, PREPROCESSOR)
    return b"" if file is None else _contents(file, _MOST_BYTES)


def label_files(model: Location) -> dict[str, bytes]:
    """The contents of those that it has, by name. Reports show labels, so a link to elsewhere is not followed."""
    files = {name: _beside(model, name) for name in (CONFIG, LABELS)}
    return {
        name: _contents(file, _MOST_LABEL_BYTES) for name, file in files.items() if file and file.is_within(file.parent)
    }


def _beside(model: Location, name: str) -> Location | None:
    """Hugging Face's repositories keep their exports in a folder `onnx`, and such files above it."""
    folder = model if model.is_folder() else model.parent
    places = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    return next((place / name for place in places if (place / name).is_file()), None)


def _contents(file: Location, most: int) -> bytes:
    try:
        with file.open() as span:
            return span.peek(0, most)
    except OSError:
        return b""
