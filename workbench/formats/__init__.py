"""Reading and writing files. Protobuf messages never leave this package."""

from workbench.formats.loading import load
from workbench.formats.saving import save

__all__ = ["load", "save"]
