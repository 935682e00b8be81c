"""Writes the table of ONNX Runtime's own ops from its registry. Needs onnxruntime.

The table has the ops that have a class and no schema in the standard. Any other stays unknown, so that the shapes and
types that a file declares for it count.
"""

import json

import onnxruntime
from onnx import AttributeProto, defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from workbench.dialects.onnx.attributes import plain_value
from workbench.dialects.onnx.registry import REGISTRY
from workbench.dialects.onnx.schemas import RUNTIME_DOMAIN, RUNTIME_TABLE

DEFAULT_DOMAIN_OPS = ("LayerNormalization", "SimplifiedLayerNormalization")


def formal(parameter) -> dict:
    variable = parameter.typeStr if parameter.isHomogeneous else None
    types = sorted(text.removeprefix("tensor(").removesuffix(")") for text in parameter.types)
    return {
        "name": parameter.name,
        "variable": variable,
        "types": types,
        "required": parameter.option.name != "Optional",
    }


def attribute(described) -> dict:
    entry = {"type": described.type.name, "required": described.required}
    default = AttributeProto.FromString(described._default_value)
    return entry | {"default": plain_value(default)} if default.type else entry


def entry(schema) -> dict:
    return {
        "inputs": [formal(parameter) for parameter in schema.inputs],
        "outputs": [formal(parameter) for parameter in schema.outputs],
        "input_counts": [schema.min_input, schema.max_input],
        "output_counts": [schema.min_output, schema.max_output],
        "attributes": {name: attribute(schema.attributes[name]) for name in sorted(schema.attributes)},
    }


def table() -> str:
    """JSON with a line for each op."""
    entries = {}
    for schema in get_all_operator_schema():
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        is_own = schema.domain == RUNTIME_DOMAIN or name in DEFAULT_DOMAIN_OPS
        if is_own and name in REGISTRY.builtin and not defs.has(schema.name, schema.since_version, schema.domain):
            assert schema.since_version == 1, f"{name} has a second version"
            entries[name] = entry(schema)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    return f'{{"onnxruntime": "{onnxruntime.__version__}", "ops": {{\n{lines}\n}}}}\n'


if __name__ == "__main__":
    RUNTIME_TABLE.write_text(table(), encoding="utf-8")
