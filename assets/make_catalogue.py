"""Writes the dialect's catalogue.tsv, the signature of each op in TensorFlow's registry. Needs TensorFlow.

A line is: name, inputs, outputs, attributes as JSON ({name: [kind] or [kind, default]}), and "stateful" if it is.
"""

import json
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import op_def_registry

CATALOGUE = Path(__file__).parents[1] / "workbench" / "dialects" / "tensorflow" / "catalogue.tsv"
INTERNAL = ("_Arg", "_Retval", "_Send", "_Recv", "_HostSend", "_HostRecv", "_SwitchN", "_FusedConv2D", "_FusedMatMul")
FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b"}


def argument(arg: op_def_pb2.OpDef.ArgDef) -> str:
    kind = arg.type_attr or arg.type_list_attr or tf.as_dtype(arg.type).name
    kind = f"{arg.number_attr}*{kind}" if arg.number_attr else kind
    return f"{arg.name}:Ref({kind})" if arg.is_ref else f"{arg.name}:{kind}"


def plain(kind: str, value: object) -> object:
    if kind == "type":
        return tf.as_dtype(value).name
    if kind == "shape":
        return None if value.unknown_rank else [d.size for d in value.dim]
    if kind == "func":
        return value.name
    return value.decode() if kind == "string" else value


def attribute(attr: op_def_pb2.OpDef.AttrDef) -> list[object]:
    kind = attr.type.removeprefix("list(").removesuffix(")")
    if not attr.HasField("default_value") or kind == "tensor":
        return [attr.type]
    if kind == attr.type:
        return [attr.type, plain(kind, getattr(attr.default_value, FIELDS.get(kind, kind)))]
    return [attr.type, [plain(kind, item) for item in getattr(attr.default_value.list, FIELDS.get(kind, kind))]]


def catalogue() -> str:
    listed = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op
    lines = []
    for name in sorted({op.name for op in listed if not op.name.startswith("_")} | set(INTERNAL)):
        op = op_def_registry.get(name)
        attrs = json.dumps({attr.name: attribute(attr) for attr in op.attr}, separators=(",", ":"))
        arguments = (",".join(map(argument, side)) for side in (op.input_arg, op.output_arg))
        lines.append("\t".join([name, *arguments, attrs, "stateful" if op.is_stateful else "pure"]) + "\n")
    return "".join(lines)


if __name__ == "__main__":
    CATALOGUE.write_text(catalogue())
