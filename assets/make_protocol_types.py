"""Writes workbench/views/static/protocol.d.ts from workbench/views/protocol.

python assets/make_protocol_types.py
"""

import ast
import json
from pathlib import Path

VIEWS = Path(__file__).parents[1] / "workbench/views"
TARGET = VIEWS / "static/protocol.d.ts"
PRIMITIVES = {"str": "string", "int": "number", "float": "number", "bool": "boolean"}


def type_of(annotation: ast.expr) -> str:
    """The TypeScript for a Python annotation."""
    match annotation:
        case ast.Constant(value):
            return json.dumps(value)
        case ast.Name(name):
            return PRIMITIVES.get(name, name)
        case ast.BinOp(left, ast.BitOr(), right):
            return f"{type_of(left)} | {type_of(right)}"
        case ast.Subscript(ast.Name("list" | "Sequence"), element):
            return f"Array<{type_of(element)}>"
        case ast.Subscript(ast.Name("dict"), ast.Tuple([key, value])):
            return f"Record<{type_of(key)}, {type_of(value)}>"
        case ast.Subscript(ast.Name("Literal"), ast.Tuple(values)):
            return " | ".join(map(type_of, values))
        case ast.Subscript(ast.Name("Literal"), value):
            return type_of(value)
    raise ValueError(f"Line {annotation.lineno}: no TypeScript is known for {ast.unparse(annotation)}.")


def interface(definition: ast.ClassDef) -> str:
    """The TypeScript for a TypedDict, with its docstrings."""
    bases = [type_of(base) for base in definition.bases if type_of(base) != "TypedDict"]
    extends = f" extends {', '.join(bases)}" if bases else ""
    lines = [f"export interface {definition.name}{extends} {{"]
    for statement in definition.body:
        match statement:
            case ast.AnnAssign(ast.Name(name), ast.Subscript(ast.Name("NotRequired"), annotation)):
                lines.append(f"  {name}?: {type_of(annotation)};")
            case ast.AnnAssign(ast.Name(name), annotation):
                lines.append(f"  {name}: {type_of(annotation)};")
            case ast.Expr(ast.Constant(docstring)):  # it follows what it describes, and a comment comes before
                indent = "  " if len(lines) > 1 else ""
                lines.insert(-1, f"{indent}/** {docstring} */")
    return "\n".join([*lines, "}"])


def declarations() -> str:
    """The whole file."""
    parts = ["// Written from ../protocol by `make protocol`. Do not edit."]
    modules = [ast.parse(path.read_text(encoding="utf-8")) for path in sorted(VIEWS.glob("protocol/*.py"))]
    for statement in (statement for module in modules for statement in module.body):
        match statement:
            case ast.ClassDef():
                parts.append(interface(statement))
            case ast.AnnAssign(ast.Name(name), ast.Name("TypeAlias"), value):
                parts.append(f"export type {name} = {type_of(value)};")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    TARGET.write_text(declarations(), encoding="utf-8")
