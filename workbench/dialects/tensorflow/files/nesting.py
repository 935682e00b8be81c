"""Tells a message that is nested too deeply from a garbled one, for which protobuf raises the same error."""

from __future__ import annotations

from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.wire import DamagedError, Span

TOO_DEEP = f"its messages are nested past the limit of {limits.MESSAGE_NESTING} levels, which is protobuf's own"
_LEAST_BYTES_OF_A_LEVEL = 2


def is_too_deep(span: Span, kind: str) -> bool:
    """Whether a binary message of some kind has more levels than protobuf reads."""
    work = [(span, message(kind).DESCRIPTOR, limits.MESSAGE_NESTING)]
    while work:
        content, descriptor, levels_left = work.pop()
        if levels_left < 0:
            return True
        if content.size < _LEAST_BYTES_OF_A_LEVEL * levels_left:
            continue
        try:
            for field in content.fields():
                declared = descriptor.fields_by_number.get(field.number)
                if declared is not None and declared.message_type is not None:
                    work.append((field.content, declared.message_type, levels_left - 1))
        except (DamagedError, FileError):
            continue
    return False
