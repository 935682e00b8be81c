"""Writes the generated parts of docs/reference from the docstrings, the parser and the registries of ops.

A page asks for a part with `<!-- generated: KIND ARGUMENT... -->`, and `<!-- end -->` closes it.
"""

import argparse
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import workbench as wb
from workbench.cli.arguments import _parser
from workbench.dialects.onnx.registry import REGISTRY as ONNX
from workbench.dialects.onnx.schemas import RUNTIME_DOMAIN, domain_and_type
from workbench.dialects.tensorflow.registry import REGISTRY as TENSORFLOW
from workbench.dialects.tflite import registry as lite
from workbench.ops import Category, Op

PAGES = sorted((Path(__file__).parents[1] / "docs/reference").glob("*.md"))
PART = re.compile(r"^(<!-- generated: (.*?) -->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)
EXAMPLE = re.compile(r"(?:^    .*\n?)+", re.MULTILINE)

MEMBERS = {
    "Builder": "placeholder constant scope graph",
    "Constant": "subgraph",
    "Device": "simulated",
    "Dim": "evaluate",
    "Function": "name",
    "FunctionRuntime": "instantiate run release instantiation instantiations required_constants",
    "Graph": "inputs outputs functions to_networkx with_nodes",
    "ProcessRuntime": "runtime owner run",
    "Rewrite": "graph_at why table",
    "Session": "run callable trace stepper variables",
    "Shapes": "why errors conditional_errors requirements accepts table hinted inside",
    "Trace": "first_nonfinite out_of_range table time_by_op save_chrome to_chrome",
}
"""The methods and properties that are public. The classes have others, for the package's own use."""
MADE_BY_USERS = {"Builder", "Device", "FunctionRuntime", "ProcessRuntime", "RuntimeOptions", "Session", "ThreadPool"}
SHARED_BY = 4
"""An option that so many commands have is described once for all."""


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    lines.insert(1, "|---" * len(heading) + "|")
    return "\n".join(lines)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


# The API


def parameters(function: Callable[..., object]) -> str:
    """A signature without annotations. A default that is no literal reads `...`."""
    plain = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, int | float | str | None) and default != ():
            default = ...
        if parameter.name != "self":
            plain.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(plain)).replace("Ellipsis", "...").replace("'", '"')


def member_row(owner: type, name: str) -> tuple[str, str]:
    member = getattr(owner, name)
    usage = name + parameters(member) if inspect.isfunction(member) else name
    return f"`{usage}`", " ".join(member.__doc__.split())


def entry(name: str) -> str:
    thing = getattr(wb, name)
    parts = [f"### wb.{name}"]
    if inspect.isfunction(thing) or name in MADE_BY_USERS:
        parts.append(f"`wb.{name}{parameters(thing)}`")
    docstring = inspect.cleandoc(thing.__doc__)
    parts.append(EXAMPLE.sub(lambda code: f"```python\n{textwrap.dedent(code[0]).rstrip()}\n```\n", docstring).rstrip())
    if name in MEMBERS:
        parts.append(table(("member", "meaning"), [member_row(thing, member) for member in MEMBERS[name].split()]))
    return "\n\n".join(parts)


def api(*names: str) -> str:
    return "\n\n".join(map(entry, names))


# The commands


@cache
def commands() -> Mapping[str, argparse.ArgumentParser]:
    (action,) = (action for action in _parser()._actions if action.dest == "command")
    return action.choices


def with_code(text: str) -> str:
    """Help text with its options and its examples, such as x=1, set as code."""
    return re.sub(r"(?:--[\w-]+|\b\w+(?==))(?:=(?:'.*'|[\w,]+))?", r"`\g<0>`", text)


def option_rows(name: str) -> list[tuple[str, str]]:
    rows = []
    for action in commands()[name]._actions:
        if action.option_strings and action.dest != "help":
            value = action.metavar or ",".join(action.choices or ()) or action.dest.upper()
            usage = action.option_strings[0] if action.nargs == 0 else f"{action.option_strings[0]} {value}"
            rows.append((f"`{usage}`", with_code(action.help)))
    return rows


@cache
def shared_rows() -> list[tuple[str, str]]:
    every = [row for name in commands() for row in option_rows(name)]
    return [row for row in dict.fromkeys(every) if every.count(row) >= SHARED_BY]


def shared_options() -> str:
    return table(("option", "meaning"), shared_rows())


def command(name: str) -> str:
    parser = commands()[name]
    files = [f"[{each.metavar}]" if each.nargs else each.metavar for each in parser._actions if not each.option_strings]
    own = [row for row in option_rows(name) if row not in shared_rows()]
    shared = [usage.strip("`").split()[0] for usage, text in option_rows(name) if (usage, text) in shared_rows()]
    parts = [f"`workbench {name} {' '.join(files)}`: {parser.description}"]
    if own:
        parts.append(table(("option", "meaning"), own))
    parts.append(f"[Shared options](#shared-options): {quoted(shared)}. {with_code(parser.epilog or '')}".rstrip())
    return "\n\n".join(parts)


# The ops


def sort_of(cls: type[Op]) -> str:
    return (Category.CONTROL if cls.role else cls.category).value


def op_table(heading: str, groups: Mapping[str, str]) -> str:
    """A row for each group, from the group of each op."""
    names = defaultdict(list)
    for name in sorted(groups):
        names[groups[name]].append(name)
    rows = [(group, quoted(names[group])) for group in sorted(names)]
    return f"{len(groups)} ops.\n\n{table((heading, 'ops'), rows)}"


def tensorflow_ops(which: str) -> str:
    ops = {name: cls for name, cls in TENSORFLOW.builtin.items() if name != "_DirectCall"}
    if which == "refused":
        return op_table("why", {name: cls.refusal for name, cls in ops.items() if cls.refusal})
    allowed = {name: cls for name, cls in ops.items() if not cls.refusal}
    running = {name for name, cls in allowed.items() if cls.run is not Op.run or cls.role}
    chosen = {"running": running, "ruled": allowed.keys() - running}[which]
    return op_table("sort", {name: sort_of(ops[name]) for name in chosen})


def runtime_ops() -> str:
    ops = {domain_and_type(name): cls for name, cls in ONNX.builtin.items()}
    return op_table("sort", {name: sort_of(cls) for (domain, name), cls in ops.items() if domain == RUNTIME_DOMAIN})


def tflite_ops() -> str:
    ops = lite.REGISTRY.builtin
    return op_table("sort", {name: sort_of(ops[name]) for name in ops.keys() - lite.OWN_OPS})


KINDS = {kind.__name__: kind for kind in (api, shared_options, command, tensorflow_ops, runtime_ops, tflite_ops)}


def updated(page: str) -> str:
    def written(part: re.Match[str]) -> str:
        kind, *arguments = part[2].split()
        return f"{part[1]}\n{KINDS[kind](*arguments)}\n\n{part[3]}"

    return PART.sub(written, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(updated(path.read_text("utf-8")), "utf-8")
