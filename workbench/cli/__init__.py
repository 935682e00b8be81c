"""The command line."""

from workbench.cli.dispatch import main

__all__ = ["main"]
