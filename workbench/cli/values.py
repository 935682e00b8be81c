"""Turns the words of a command line into graphs, shapes and values."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from workbench.analysis import ends, infer_shapes
from workbench.errors import ArgumentError
from workbench.feeds.literals import parse_value
from workbench.formats import load
from workbench.formats.examples import example
from workbench.formats.format import SeveralSignaturesError
from workbench.graph import Graph
from workbench.views.parsing import parse_shape


def load_options(args: Namespace) -> dict[str, Any]:
    """The arguments for `load` that were given."""
    given = {"signature": args.signature, "tags": args.tags, "checkpoint": args.checkpoint}
    return {name: value for name, value in given.items() if value is not None}


def open_model(args: Namespace, *, any_signature: bool = False, flag: str = "--signature") -> Graph:
    """The model in FILE, or else the bundled one. `any_signature` takes the first if there is no default.

    Each --shape that gives a symbol its size becomes the shapes of the inputs which have that.
    """
    graph = _loaded(args, any_signature, flag)
    if getattr(args, "shape", None):
        args.shape = _with_symbols_spelt_out(graph, args.shape, keeps_names=args.command != "fold")
    return graph


def _with_symbols_spelt_out(graph: Graph, texts: list[str], *, keeps_names: bool) -> list[str]:
    """Without `keeps_names`, sizes to which only the file gives one name are not said to be equal."""
    given = shapes(texts)
    numbers = {name: dims[0] for name, dims in given.items() if len(dims) == 1 and graph.find_tensor(name) is None}
    if not numbers:
        return texts
    others = {name: dims for name, dims in given.items() if name not in numbers}
    inferred = infer_shapes(graph, {name: dims for name, dims in others.items() if graph.find_tensor(name)})
    numbers = {name: size for name, size in numbers.items() if name in inferred.open_sizes}
    named = {graph.find_tensor(name): name for name in others}
    uses = Counter(str(size) for tensor in graph.inputs.values() for size in inferred[tensor].dims or ())
    typed = {size for dims in others.values() for size in dims}

    def spelt(size: str) -> str:
        is_kept = size.isdecimal() or (size.isidentifier() and (keeps_names or uses[size] == 1 or size in typed))
        return str(numbers.get(size, size if is_kept else "?"))

    spelt_out = [text for text in texts if text.partition("=")[0] not in numbers]
    for name, tensor in graph.inputs.items():
        sizes = list(map(str, inferred[tensor].dims or ()))
        if numbers.keys() & sizes:
            spelt_out.append(f"{named.get(tensor, name)}={','.join(map(spelt, sizes))}")
    return spelt_out


def _loaded(args: Namespace, any_signature: bool, flag: str) -> Graph:
    if args.file is None:
        return example()
    options: dict[str, Any] = load_options(args) | {"strict": not getattr(args, "lenient", False)}
    try:
        return load(args.file, **options)
    except SeveralSignaturesError as error:
        if any_signature:
            return load(args.file, signature=error.keys[0], **options)
        raise SeveralSignaturesError.of(args.file, error.keys, flag) from None


def likely_outputs(graph: Graph, args: Namespace) -> list[str]:
    """Each --fetch, or else a guess."""
    return args.fetch or ends.likely_outputs(graph)


def _pairs(flag: str, sample: str, texts: Iterable[str]) -> Iterable[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ArgumentError(f"{flag} takes a name and a value, as in {flag} {sample}, not {text!r}.")
        yield name, value


def shapes(texts: Iterable[str]) -> dict[str, tuple[int | str | None, ...]]:
    """Each --shape, by input."""
    return {name: parse_shape(text) for name, text in _pairs("--shape", "x=batch,224,224,3", texts)}


def name_pairs(texts: Iterable[str]) -> dict[str, str]:
    """Each --pair: a name in the second model, by that in the first."""
    return dict(_pairs("--pair", "logits=output_0", texts))


def value_texts(texts: Iterable[str]) -> dict[str, str]:
    """Each --value as it was typed, by input."""
    return dict(_pairs("--value", "training=False", texts))


def values(texts: Iterable[str]) -> dict[str, Any]:
    """Each --value, by input."""
    return {name: parse_value(text) for name, text in value_texts(texts).items()}


def feed_source(text: str) -> tuple[str, str]:
    """The input's name, if any, and the path in a --feed."""
    if "=" not in text or Path(text).exists():
        return "", text
    name, _, path = text.partition("=")
    return name, path
