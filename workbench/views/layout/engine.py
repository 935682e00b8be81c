"""Runs Graphviz in a child process: there it holds no lock of ours, prints nothing, and can be timed out."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

from workbench.errors import WorkbenchError


class LayoutError(WorkbenchError, RuntimeError):
    """Graphviz failed, or took too long."""


class _Engine:
    """The child process, which is started when first needed and again after it has died."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        """Starts the process unless it is running. Calling this early lets it load while a picture is being built."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", str(Path(__file__).with_name("graphviz_worker.py"))],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
            return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError), process:
                process.kill()

    def run(
        self,
        source: str,
        format: str,
        *,
        engine: str = "dot",
        attributes: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> bytes:
        """Graphviz's output for DOT text. `attributes` are set on the graph as they are, with no quoting."""
        request = {"source": source, "format": format, "engine": engine, "attributes": dict(attributes or {})}
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            timer = threading.Timer(timeout, process.kill)
            timer.start()
            try:
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
                status, length = process.stdout.readline().split()
                data = process.stdout.read(int(length))
            except (OSError, ValueError):
                self.stop()
                raise LayoutError(
                    f"Graphviz stopped, or gave no answer in {timeout:g} s. "
                    "Check that pygraphviz 2 is installed, or close some scopes to make the picture smaller."
                ) from None
            except BaseException:  # after Ctrl-C, its late reply must not be taken for the next one
                self.stop()
                raise
            finally:
                timer.cancel()
        if status != b"ok":
            raise LayoutError(f"Graphviz could not draw this: {data.decode(errors='replace')}")
        return data


ENGINE = _Engine()
atexit.register(ENGINE.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ENGINE._forget)
