"""The command `compare`."""

from __future__ import annotations

import math
from argparse import Namespace
from functools import partial
from typing import Any

from workbench.cli import feeding, values
from workbench.cli.feeding import FLAGS
from workbench.cli.printing import show
from workbench.comparison import Comparison, TensorPair, compare_for
from workbench.errors import MissingFeedError, UnknownNameError, counted, listing
from workbench.feeds.files import FeedFile
from workbench.graph import Array, Graph
from workbench.table import Table


def compare(args: Namespace) -> int:
    """Prints the verdict. The exit status is 1 unless the outputs agree."""
    second_options = {
        "signature": args.second_signature,
        "tags": args.second_tags,
        "checkpoint": args.second_checkpoint,
    }
    first = values.open_model(args)
    second = values.open_model(Namespace(file=args.second, **second_options), flag="--second-signature")
    try:
        comparison = compare_for(
            FLAGS,
            first,
            second,
            _feeds(first, second, args) or None,
            outputs=args.fetch or None,
            input_shapes=values.shapes(args.shape),
            tolerance=args.tolerance,
            pairs=values.name_pairs(args.pair),
            pairs_option="--pair NAME_IN_A=NAME_IN_B",
            tell=partial(feeding.tell, args),
        )
    except MissingFeedError as error:
        raise MissingFeedError.of(error.inputs, "Give --feed or --value for every input, or for none.") from None
    show(args, _as_json(comparison), _lines(comparison, with_table=args.table))
    return 0 if comparison else 1


def _feeds(first: Graph, second: Graph, args: Namespace) -> dict[str, Array | FeedFile]:
    """The feeds, which go by the names of either model."""
    found = feeding.files(first, args)
    for name, text in values.value_texts(args.value).items():
        try:
            found[name] = feeding.literal(first, args, name, text)
        except UnknownNameError:
            found[name] = feeding.literal(second, args, name, text)
    return found


def _lines(comparison: Comparison, *, with_table: bool) -> list[str]:
    def agrees(pair: TensorPair) -> bool:
        return pair.error <= comparison.tolerance and pair.first not in comparison.unseen

    outputs = [(pair.first, pair.second, pair.error, agrees(pair)) for pair in comparison.outputs]
    agreeing = sum(pair.error <= comparison.tolerance for pair in comparison.pairs)
    lines = [f"{comparison.headline[0].upper()}{comparison.headline[1:]}.", ""]
    lines += [str(Table(["output of A", "output of B", "error", "agrees"], outputs)), ""]
    if comparison.difference is not None:
        pair = comparison.difference.pair
        lines.append(f"In A:     {pair.first} ({pair.first_op}), {pair.first_type}")
        lines.append(f"In B:     {pair.second} ({pair.second_op}), {pair.second_type}")
    lines.append(f"Inputs:   {listing(a if a == b else f'{a} = {b}' for a, b in comparison.inputs.items()) or 'none'}")
    lines.append(f"Tensors:  {counted(len(comparison.pairs), 'pair')}, {agreeing:,} within {comparison.tolerance:g}")
    if comparison.lost:
        lines.append("Name a counterpart with --pair NAME_IN_A=NAME_IN_B, or choose the outputs with --fetch.")
    elif comparison.unseen:
        lines.append("Give other feeds with --feed, or choose the outputs with --fetch.")
    if comparison.note:
        lines.append(comparison.note)
    if with_table:
        lines += ["", str(comparison.table())]
    return lines


def _pair_json(pair: TensorPair) -> dict[str, Any]:
    """JSON has no infinity, so such an error is null."""
    return pair._asdict() | {"error": pair.error if math.isfinite(pair.error) else None}


def _as_json(comparison: Comparison) -> dict[str, Any]:
    difference = comparison.difference
    return {
        "agree": bool(comparison),
        "verdict": comparison.headline,
        "first_difference": comparison.first_difference,
        "detail": comparison.detail,
        "cause": difference.cause._asdict() if difference else None,
        "pair": _pair_json(difference.pair) if difference else None,
        "tolerance": comparison.tolerance,
        "inputs": dict(comparison.inputs),
        "outputs": list(map(_pair_json, comparison.outputs)),
        "left_out": comparison.left_out,
        "lost": comparison.lost,
        "unseen": dict(comparison.unseen),
        "made_up": comparison.made_up,
        "note": comparison.note,
        "pairs": list(map(_pair_json, comparison.pairs)),
    }
