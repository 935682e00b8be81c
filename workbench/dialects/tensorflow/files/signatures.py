"""Writes a signature, with what the file that it came from said of it, as far as that still holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from workbench.dialects.tensorflow.files.dtypes import code_of
from workbench.dialects.tensorflow.files.meta_graph import SPARSE_PARTS, tensors_of
from workbench.dialects.tensorflow.files.schema import message
from workbench.formats.wire import Span
from workbench.graph import ModelSignature
from workbench.ops import Fact

_PREDICT = "tensorflow/serving/predict"
_TYPE_SPEC = 1


def signature_def(signature: ModelSignature, encoded: bytes, facts: Mapping[str, Fact]) -> Any:
    """The message for a signature. `encoded` is the one that it was read from, if any."""
    old = message("SignatureDef").FromString(encoded)
    new = message("SignatureDef")(method_name=_PREDICT)
    _describe(new.inputs, signature.inputs, old.inputs, facts)
    _describe(new.outputs, signature.outputs, old.outputs, facts)
    has_same_inputs = tensors_of(old.inputs).keys() == signature.inputs.keys()
    has_same_outputs = tensors_of(old.outputs).keys() == signature.outputs.keys()
    if old.method_name and has_same_inputs and has_same_outputs:  # other methods prescribe the keys
        new.method_name = old.method_name
    new.defaults.extend(default for default in old.defaults if default.key in signature.inputs)
    return new


def _describe(entries: Any, tensors: Mapping[str, str], old_entries: Any, facts: Mapping[str, Fact]) -> None:
    """Fills a signature's inputs or outputs. The tensors of a sparse or composite value become one entry again."""
    left = dict(tensors)
    for old in old_entries:
        parts = tensors_of([old]).keys()
        if old.key not in parts and parts <= left.keys() and _is_whole(old.value):
            entries.add(key=old.key, value=_reassembled(old.key, old.value, left, facts))
    for key in dict.fromkeys(name.rpartition("/")[0] for name in left):
        if all(f"{key}/{part}" in left for part in SPARSE_PARTS):
            entries.add(key=key, value=_sparse(key, left, facts))
    for key, tensor in left.items():
        entries.add(key=key, value=_dense(tensor, facts))


def _is_whole(info: Any) -> bool:
    """A composite value that was read from text lacks its type."""
    if not info.HasField("composite_tensor"):
        return bool(info.name) or info.HasField("coo_sparse")
    types, _ = Span.of(info.composite_tensor.SerializeToString()).split(_TYPE_SPEC)
    return bool(types) and all(map(_is_whole, info.composite_tensor.components))


def _reassembled(key: str, old: Any, left: dict[str, str], facts: Mapping[str, Fact]) -> Any:
    """A value with the structure of an old one. Its tensors are taken out of `left`."""
    if old.HasField("name"):
        return _dense(left.pop(key), facts)
    new = message("TensorInfo")()
    new.CopyFrom(old)
    if old.HasField("coo_sparse"):
        new.MergeFrom(_sparse(key, left, facts))
        new.tensor_shape.CopyFrom(old.tensor_shape)
    for index, part in enumerate(old.composite_tensor.components):
        new.composite_tensor.components[index].CopyFrom(_reassembled(f"{key}/{index}", part, left, facts))
    return new


def _sparse(key: str, left: dict[str, str], facts: Mapping[str, Fact]) -> Any:
    parts = {f"{part}_tensor_name": left.pop(f"{key}/{part}") for part in SPARSE_PARTS}
    return _tensor_info(Fact(facts[parts["values_tensor_name"]].dtype, None), coo_sparse=parts)


def _dense(tensor: str, facts: Mapping[str, Fact]) -> Any:
    return _tensor_info(facts.get(tensor, Fact(None, None)), name=tensor)


def _tensor_info(fact: Fact, **encoding: Any) -> Any:
    dims = [{"size": size if isinstance(size, int) else -1} for size in fact.dims or ()]
    shape = {"dim": dims, "unknown_rank": fact.dims is None}
    return message("TensorInfo")(dtype=code_of(fact.dtype.base) if fact.dtype else 0, tensor_shape=shape, **encoding)
