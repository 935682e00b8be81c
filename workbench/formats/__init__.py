"""Finds, unpacks and tells apart files, and writes them safely. Reading and encoding a model is its dialect's job."""

from workbench.formats.loading import load
from workbench.formats.saving import save

__all__ = ["load", "save"]
