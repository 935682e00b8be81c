"""Rewrites the tables at the end of docs/reference/tensorflow.md from the registries."""

from collections import defaultdict
from pathlib import Path

from workbench.dialects.onnx.registry import REGISTRY as ONNX_REGISTRY
from workbench.dialects.onnx.schemas import RUNTIME_DOMAIN, domain_and_type
from workbench.dialects.tensorflow.registry import REGISTRY
from workbench.dialects.tflite import registry as lite
from workbench.ops import Category, Op

MARK = "<!-- assets/make_op_table.py writes everything below. -->\n"


def updated(page: str) -> str:
    running, ruled, refused = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, cls in sorted(REGISTRY.builtin.items()):
        if name == "_DirectCall":
            continue
        category = (Category.CONTROL if cls.role else cls.category).value
        if cls.refusal:
            refused[cls.refusal].append(name)
        else:
            (running if cls.run is not Op.run or cls.role else ruled)[category].append(name)
    runtime_ops = defaultdict(list)
    for name, cls in sorted(ONNX_REGISTRY.builtin.items()):
        domain, op_type = domain_and_type(name)
        if domain == RUNTIME_DOMAIN:
            runtime_ops[cls.category.value].append(op_type)
    lite_ops = defaultdict(list)
    for name, cls in sorted(lite.REGISTRY.builtin.items()):
        if name not in lite.OWN_OPS:
            lite_ops[(Category.CONTROL if cls.role else cls.category).value].append(name)
    sections = [
        ("TensorFlow Lite's ops that run", "sort", lite_ops),
        (f"The ops of {RUNTIME_DOMAIN} that run", "sort", runtime_ops),
        ("TensorFlow's ops that run", "sort", running),
        ("Shape rule only", "sort", ruled),
        ("Refused", "why", refused),
    ]
    return page.partition(MARK)[0] + MARK + "".join(_section(*section) for section in sections)


def _section(title: str, heading: str, groups: dict[str, list[str]]) -> str:
    rows = "".join(f"| {key} | {', '.join(f'`{name}`' for name in groups[key])} |\n" for key in sorted(groups))
    return f"\n## {title}\n\n{sum(map(len, groups.values()))} ops.\n\n| {heading} | ops |\n|---|---|\n{rows}"


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "docs/reference/tensorflow.md"
    path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
