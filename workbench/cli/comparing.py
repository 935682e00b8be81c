"""The command `compare`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from workbench.cli import two_models, values
from workbench.cli.outputs import saved_json
from workbench.cli.printing import show
from workbench.comparison import Comparison, TensorPair, compare_for
from workbench.comparison.sides import Side, recorded, run_by
from workbench.errors import ArgumentError, counted, listing
from workbench.graph import Graph
from workbench.table import Table


def compare(args: Namespace) -> int:
    """Prints the verdict. The exit status is 1 unless the outputs agree."""
    if sum(each is not None for each in (args.second, args.runtime, args.recorded)) != 1:
        raise ArgumentError("Give one thing to compare FILE_A with: FILE_B, --runtime NAME or --recorded PATH.")
    if args.reproduction is not None and args.runtime is None:
        raise ArgumentError("A reproduction is of a runtime's fault. Give --runtime too, or leave --reproduction out.")
    first = values.open_model(args)
    second = _second(first, args)
    wording = two_models.wording(args)
    with two_models.asking_for_feeds("Give --feed or --value for every input, or for none."):
        comparison = compare_for(
            wording.feeds,
            first,
            second,
            two_models.feeds(first, second if isinstance(second, Graph) else first, args),
            outputs=args.fetch or None,
            input_shapes=values.shapes(args.shape),
            tolerance=args.tolerance,
            pairs=values.name_pairs(args.pair),
            pairs_option=wording.pairs,
            tell=wording.tell,
        )
    data = _as_json(comparison)
    lines = _lines(comparison, with_table=args.table)
    if args.reproduction is not None and comparison.difference and comparison.difference.cause.kind == "runtime":
        saved = comparison.reproduction().save(args.reproduction)
        data |= saved_json(saved)
        lines.append(str(saved))
    elif args.reproduction is not None:
        lines.append("No node is wrong, so no reproduction was saved.")
    show(args, data, lines)
    return 0 if comparison else 1


def _second(first: Graph, args: Namespace) -> Graph | Side:
    if args.runtime is not None:
        return run_by(args.runtime, first)
    return two_models.open_second(args) if args.recorded is None else recorded(args.recorded)


def _lines(comparison: Comparison, *, with_table: bool) -> list[str]:
    def agrees(pair: TensorPair) -> bool:
        return pair.error <= comparison.tolerance and pair.first not in comparison.unseen

    outputs = [
        (pair.first, pair.second, pair.error, agrees(pair), pair.sqnr, pair.cosine) for pair in comparison.outputs
    ]
    agreeing = sum(pair.error <= comparison.tolerance for pair in comparison.pairs)
    lines = [f"{comparison.headline[0].upper()}{comparison.headline[1:]}.", ""]
    lines += [str(Table(["output of A", "output of B", "error", "agrees", "sqnr", "cosine"], outputs)), ""]
    if comparison.difference is not None:
        pair = comparison.difference.pair
        lines.append(f"In A:     {pair.first} ({pair.first_op}), {pair.first_type}")
        lines.append(f"In B:     {pair.second} ({pair.second_op}), {pair.second_type}")
    lines.append(f"Inputs:   {listing(a if a == b else f'{a} = {b}' for a, b in comparison.inputs.items()) or 'none'}")
    lines.append(f"Tensors:  {counted(len(comparison.pairs), 'pair')}, {agreeing:,} within {comparison.tolerance:g}")
    if comparison.samples > 1 and comparison.outputs:
        worst = max(comparison.outputs, key=lambda pair: pair.error).worst_sample
        lines.append(f"Samples:  {comparison.samples:,}; the worst is number {worst}, counted from 0")
    if comparison.difference is not None and comparison.difference.cause.kind == "quantization":
        lines.append("`workbench sensitivity` ranks the layers by what each costs, and says why.")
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
    return two_models.finite(pair._asdict())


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
        "samples": comparison.samples,
        "note": comparison.note,
        "pairs": list(map(_pair_json, comparison.pairs)),
    }
