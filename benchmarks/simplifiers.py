"""Counts the shapes that we and the ONNX tools prove, and the nodes that each leaves.

    python benchmarks/simplifiers.py DIR [NAME...]

DIR is a folder that onnx_models.py filled. Every tool has its default settings. Prints two tables in Markdown, and
exits 1 if a tool beats us on a model.
"""

from __future__ import annotations

import argparse
import json
import logging
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import onnxsim
import onnxslim
from onnx_models import MODELS, run
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

import workbench as wb

Case = dict[str, Any]
Shapes = dict[str, list[str]]
"""The sizes of each tensor whose rank is known, as text."""


def our_shapes(model: onnx.ModelProto) -> Shapes:
    shapes = wb.infer_shapes(wb.load(model))
    facts = {name: shapes[name] for name in computed_values(model)}
    return {name: list(map(str, fact.dims)) for name, fact in facts.items() if fact.dims is not None}


def declared_shapes(model: onnx.ModelProto) -> Shapes:
    types = {value.name: value.type.tensor_type for value in (*model.graph.value_info, *model.graph.output)}
    return {name: list(map(size_text, each.shape.dim)) for name, each in types.items() if each.HasField("shape")}


def size_text(size: Any) -> str:
    return str(size.dim_value) if size.HasField("dim_value") else size.dim_param or "?"


def our_simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        wb.save(wb.optimize(wb.load(model)).graph, Path(folder, "small.onnx"))
        return onnx.load(Path(folder, "small.onnx"))


INFERRERS: dict[str, Callable[[onnx.ModelProto], Shapes]] = {
    "ours": our_shapes,
    "onnx": lambda model: declared_shapes(onnx.shape_inference.infer_shapes(model, data_prop=True)),
    "ONNX Runtime": lambda model: declared_shapes(SymbolicShapeInference.infer_shapes(model, auto_merge=True)),
}
SIMPLIFIERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "ours": our_simplified,
    "onnxsim": lambda model: onnxsim.simplify(model)[0],
    "onnxslim": onnxslim.slim,
    "onnxscript": onnxscript.optimizer.optimize,
}


def computed_values(model: onnx.ModelProto) -> list[str]:
    return [name for node in model.graph.node if node.op_type != "Constant" for name in node.output if name]


def with_named_inputs(model: onnx.ModelProto, case: Case) -> onnx.ModelProto:
    """The model with the case's shapes for its inputs, and none stored for any other tensor."""
    model.graph.ClearField("value_info")
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    for value in model.graph.input:
        dtype = value.type.tensor_type.elem_type
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, case["shapes"][value.name]))
    return model


def is_a_formula(size: str, symbols: set[str]) -> bool:
    """Whether a size is made of numbers, functions and these symbols alone."""
    variables = re.findall(r"\b[A-Za-z_]\w*\b(?!\()", size)
    return "?" not in size and set(variables) <= {*symbols, "if", "else"}


def count_formulas(infer: Callable[[onnx.ModelProto], Shapes], folder: Path, case: Case) -> int | None:
    model = with_named_inputs(onnx.load(folder / "model.onnx"), case)
    symbols = {size for shape in case["shapes"].values() for size in shape if isinstance(size, str)}
    try:
        shapes = infer(model)
    except Exception:  # each tool fails in a way of its own
        return None
    ranked = [shapes[name] for name in computed_values(model) if name in shapes]
    return sum(all(is_a_formula(size, symbols) for size in sizes) for sizes in ranked)


def working_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        if node.op_type not in ("Constant", "Identity"):
            yield node
        for attribute in node.attribute:
            yield from working_nodes(attribute.g)


def count_nodes(simplify: Callable[[onnx.ModelProto], onnx.ModelProto], folder: Path, case: Case) -> int | None:
    """None if the tool fails, or if ONNX Runtime gives other answers for what it made."""
    arrays = np.load(folder / "case.npz")
    feeds = {name: arrays[f"feed_{position}"] for position, name in enumerate(case["feeds"])}
    try:
        small = simplify(onnx.load(folder / "model.onnx"))
        outputs = run(small.SerializeToString(), feeds)
        for position, name in enumerate(case["fetches"]):
            np.testing.assert_allclose(outputs[name], arrays[f"output_{position}"], case["rtol"], case["atol"])
    except Exception:
        return None
    return len(list(working_nodes(small.graph)))


def print_table(heading: list[str], rows: dict[str, list[int | None]]) -> None:
    print(f"| model | {' | '.join(heading)} |\n{'|---' * (len(heading) + 1)}|")
    for name, counts in rows.items():
        print(f"| {name} | {' | '.join('fails' if count is None else f'{count:,}' for count in counts)} |")
    print()


def is_beaten(counts: list[int | None], best: Callable[..., int]) -> bool:
    _, ours, *theirs = counts
    return ours is None or ours != best([ours, *(count for count in theirs if count is not None)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    logging.disable()
    formulas, nodes = {}, {}
    for name in args.names or MODELS:
        folder = args.models / name
        case, model = json.loads((folder / "case.json").read_text()), onnx.load(folder / "model.onnx")
        formulas[name] = [len(computed_values(model))]
        formulas[name] += [count_formulas(tool, folder, case) for tool in INFERRERS.values()]
        nodes[name] = [len(list(working_nodes(model.graph)))]
        nodes[name] += [count_nodes(tool, folder, case) for tool in SIMPLIFIERS.values()]
    print_table(["tensors", *INFERRERS], formulas)
    print_table(["nodes", *SIMPLIFIERS], nodes)
    lost = [name for name in nodes if is_beaten(formulas[name], max) or is_beaten(nodes[name], min)]
    print(f"beaten on: {', '.join(lost)}" if lost else "no tool beats us on any model")
    return bool(lost)


if __name__ == "__main__":
    sys.exit(main())
