"""What a MetaGraph adds to its graph: tags, signatures, declared ops, initializers and the names of assets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from workbench.dialects.tensorflow.files.attributes import AttrReader
from workbench.dialects.tensorflow.files.functions import read_signature
from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import ArgumentError, FileError, UnknownNameError, did_you_mean, listing
from workbench.formats.format import SeveralSignaturesError
from workbench.formats.wire import Span
from workbench.graph import ModelSignature, Signature, split_tensor, tensor_name

META_GRAPHS_FIELD = GRAPH_FIELD = 2
_INIT_SIGNATURE = "__saved_model_init_op"
SERVING_SIGNATURE = "serving_default"
SPARSE_PARTS = ("indices", "values", "dense_shape")
_DEFAULT_SIGNATURES = (SERVING_SIGNATURE, "default")
MAIN_OP = "saved_model_main_op"
_INIT_COLLECTIONS = (MAIN_OP, "legacy_init_op", "table_initializer")


class MetaGraph:
    """A MetaGraphDef, whose graph is left unread in `graph_parts`."""

    def __init__(self, span: Span) -> None:
        fields = list(span.fields())
        self.graph_parts = [field.content for field in fields if field.number == GRAPH_FIELD]
        rest = b"".join(field.whole.read() for field in fields if field.number != GRAPH_FIELD)
        self._meta = message("MetaGraphDef").FromString(rest)
        self._collections = {entry.key: entry.value for entry in self._meta.collection_def}
        self.tags = frozenset(self._meta.meta_info_def.tags)
        self.object_graph: Any = self._meta.object_graph_def
        self.restore_op: str = self._meta.saver_def.restore_op_name

    def signatures(self) -> dict[str, ModelSignature]:
        entries = sorted(self._meta.signature_def, key=lambda entry: entry.key)
        return {
            entry.key: ModelSignature(tensors_of(entry.value.inputs), tensors_of(entry.value.outputs))
            for entry in entries
            if entry.key not in (_INIT_SIGNATURE, "__saved_model_train_op")
        }

    def encoded_signatures(self) -> dict[str, bytes]:
        return {entry.key: entry.value.SerializeToString() for entry in self._meta.signature_def}

    def declared_ops(self) -> dict[str, Signature]:
        reader = AttrReader()
        return {op.name: read_signature(op, reader) for op in self._meta.meta_info_def.stripped_op_list.op}

    def initializers(self) -> tuple[str, ...]:
        """The init op, in whichever way the model's version of TensorFlow named it; else the table initializers."""
        ways = [
            [output.value.name for output in entry.value.outputs]
            for entry in self._meta.signature_def
            if entry.key == _INIT_SIGNATURE
        ]
        ways += [self._collections[key].node_list.value for key in _INIT_COLLECTIONS if key in self._collections]
        return tuple(split_tensor(name)[0] for name in next(filter(None, ways), ()))

    def asset_files(self) -> dict[str, str]:
        """The file name to feed to each asset tensor."""
        files = list(self._meta.asset_file_def)
        if not files and (collection := self._collections.get("saved_model_assets")):
            files = [
                message("AssetFile").FromString(item.value) if item.value else item.AssetFileDef
                for item in collection.any_list.value
            ]
        return {tensor_name(file.tensor_info.name): file.filename for file in files}

    def variable_defs(self) -> list[bytes]:
        collection = self._collections.get("variables")
        return list(collection.bytes_list.value) if collection else []


def tensors_of(entries: Iterable[Any]) -> dict[str, str]:
    """Tensors by key. A sparse or composite value gives one for each of its components."""
    work = sorted(((entry.key, entry.value) for entry in entries), key=lambda pair: pair[0])
    found = {}
    for key, info in work:
        if info.HasField("coo_sparse"):
            for part in SPARSE_PARTS:
                found[f"{key}/{part}"] = tensor_name(getattr(info.coo_sparse, f"{part}_tensor_name"))
        elif info.HasField("composite_tensor"):
            work += [(f"{key}/{index}", part) for index, part in enumerate(info.composite_tensor.components)]
        elif info.name:
            found[key] = tensor_name(info.name)
    return found


def meta_graphs_of(saved_model: Span) -> list[MetaGraph]:
    metas = [MetaGraph(span) for span in saved_model.split(META_GRAPHS_FIELD)[0]]
    if not metas:
        raise FileError("it is a SavedModel with no graph, so it may be cut off. Copy or download it again")
    return metas


def choose_meta_graph(metas: list[MetaGraph], tags: frozenset[str] | None, label: str) -> MetaGraph:
    """The one with exactly these tags; by default the only one, or that for serving."""
    if tags is None and len(metas) == 1:
        return metas[0]
    for meta in metas:
        if meta.tags == ({"serve"} if tags is None else tags):
            return meta
    offered = " or ".join(f"tags={sorted(meta.tags)}" for meta in metas)
    if tags is None:
        raise ArgumentError(f"{label} holds several graphs. Choose one with {offered}.")
    raise UnknownNameError(f"{label} has no graph with the tags {sorted(tags)}. Use {offered}.")


def choose_signature(keys: list[str], asked: str | None, label: str, *, required: bool) -> str | None:
    """The one asked for; by default the only one, or that for serving."""
    offered = listing(map(repr, keys), 50)
    if asked is not None:
        if asked not in keys:
            has = f"It has {offered}." if keys else "It has none: leave signature= out."
            raise UnknownNameError(f"{label} has no signature {asked!r}{did_you_mean(asked, keys)}. {has}")
        return asked
    default = keys[0] if len(keys) == 1 else next((key for key in _DEFAULT_SIGNATURES if key in keys), None)
    if default is None and keys and required:
        raise SeveralSignaturesError.of(label, keys)
    return default
