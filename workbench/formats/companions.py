"""The file beside a model that says how its inputs are prepared."""

from __future__ import annotations

from workbench.formats.locations import Location

PREPROCESSOR = "preprocessor_config.json"
_MOST_BYTES = 1 << 20


def preprocessor_config(model: Location) -> bytes:
    """The contents of that file, for a model's file or folder; nothing if there is none that can be read.

    Hugging Face's repositories keep their exports in a folder `onnx`, and that file above it.
    """
    folder = model if model.is_folder() else model.parent
    for place in (folder, folder.parent) if folder.name == "onnx" else (folder,):
        file = place / PREPROCESSOR
        if file.is_file():
            try:
                with file.open() as span:
                    return span.peek(0, _MOST_BYTES)
            except OSError:
                break
    return b""
