"""The signature of every TensorFlow op, whether or not we have a kernel for it.

Knowing them all gives each node of a real file its output types, its defaults and whether it has state.
assets/make_catalogue.py writes the table; a line is parsed only when its op is met.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from workbench.graph import AttrSpec, DType, FunctionRef, Shape, Signature
from workbench.graph.signature import parse_argument


@cache
def _lines() -> Mapping[str, str]:
    text = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8")
    return {line.partition("\t")[0]: line for line in text.splitlines()}


def catalogued_ops() -> Iterable[str]:
    """The names of TensorFlow's ops."""
    return _lines().keys()


def catalogued(name: str) -> Signature | None:
    """TensorFlow's signature for an op, if it has one."""
    return _parse(_lines()[name]) if name in _lines() else None


@cache
def _parse(line: str) -> Signature:
    name, inputs, outputs, listed, state = line.split("\t")
    attrs = {
        attr: AttrSpec(kind, *(_default(kind, value) for value in default))
        for attr, (kind, *default) in json.loads(listed).items()
    }
    ins, outs = (tuple(parse_argument(a, attrs) for a in side.split(",") if a) for side in (inputs, outputs))
    return Signature(name, ins, outs, attrs, stateful=state == "stateful")


def _default(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return tuple(_default(kind[5:-1], item) for item in value)
    if kind == "shape":
        return Shape(None if value is None else tuple(None if size < 0 else size for size in value))
    if kind == "func":
        return FunctionRef(value)
    return DType.of(value) if kind == "type" else value
