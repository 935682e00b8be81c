"""TensorFlow's messages, in a descriptor pool of our own so that TensorFlow can be imported beside us.

A field is `number name type`; `*` marks a repeated one and `|` a member of the message's oneof. A map is declared as
what it is on the wire, a repeated entry, which keeps the order of the file. What is not declared is kept unread.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_GRAPH = {
    "GraphDef": "1 node NodeDef*, 2 library Library, 3 version int32, 4 versions Versions, 5 debug_info DebugInfo",
    "Versions": "1 producer int32, 2 min_consumer int32, 3 bad_consumers int32*",
    "NodeDef": "1 name string, 2 op string, 3 input string*, 4 device string, 5 attr Attr*,"
    "6 experimental_debug_info Origins, 7 experimental_type FullType",
    "Origins": "1 original_node_names string*, 2 original_func_names string*",
    "FullType": "1 type_id FullTypeId, 2 args FullType*, 3 s string|, 4 i int64|",
    "Attr": "1 key string, 2 value AttrValue",
    "AttrValue": "1 list ListValue|, 2 s bytes|, 3 i int64|, 4 f float|, 5 b bool|, 6 type DataType|, 7 shape Shape|,"
    "8 tensor Tensor|, 9 placeholder string|, 10 func NameAttrList|",
    "ListValue": "2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, 7 shape Shape*, 8 tensor Tensor*,"
    "9 func NameAttrList*",
    "NameAttrList": "1 name string, 2 attr Attr*",
    "Shape": "2 dim Dim*, 3 unknown_rank bool",
    "Dim": "1 size int64, 2 name string",
    "Tensor": "1 dtype DataType, 2 tensor_shape Shape, 3 version_number int32, 4 tensor_content bytes,"
    "5 float_val float*, 6 double_val double*, 7 int_val int32*, 8 string_val bytes*, 9 scomplex_val float*,"
    "10 int64_val int64*, 11 bool_val bool*, 12 dcomplex_val double*, 13 half_val int32*,"
    "14 resource_handle_val Handle*, 15 variant_val Variant*, 16 uint32_val uint32*, 17 uint64_val uint64*,"
    "18 float8_val bytes",
    "Handle": "1 device string, 2 container string, 3 name string, 4 hash_code uint64, 5 maybe_type_name string,"
    "6 dtypes_and_shapes DtypeAndShape*",
    "DtypeAndShape": "1 dtype DataType, 2 shape Shape",
    "Variant": "1 type_name string, 2 metadata bytes, 3 tensors Tensor*",
    "Library": "1 function FunctionDef*, 2 gradient Gradient*, 3 registered_gradients RegisteredGradient*",
    "Gradient": "1 function_name string, 2 gradient_func string",
    "RegisteredGradient": "1 gradient_func string, 2 registered_op_type string",
    "FunctionDef": "1 signature OpDef, 3 node_def NodeDef*, 4 ret Pair*, 5 attr Attr*, 6 control_ret Pair*,"
    "7 arg_attr ArgAttrsEntry*, 8 resource_arg_unique_id NumberPair*",
    "Pair": "1 key string, 2 value string",
    "NumberPair": "1 key uint32, 2 value uint32",
    "ArgAttrsEntry": "1 key uint32, 2 value ArgAttrs",
    "ArgAttrs": "1 attr Attr*",
    "OpDef": "1 name string, 2 input_arg ArgDef*, 3 output_arg ArgDef*, 4 attr AttrDef*, 5 summary string,"
    "6 description string, 8 deprecation Deprecation, 16 is_aggregate bool, 17 is_stateful bool,"
    "18 is_commutative bool, 19 allows_uninitialized_input bool, 20 control_output string*,"
    "21 is_distributed_communication bool",
    "ArgDef": "1 name string, 2 description string, 3 type DataType, 4 type_attr string, 5 number_attr string,"
    "6 type_list_attr string, 7 handle_data DtypeAndShape*, 16 is_ref bool, 17 experimental_full_type FullType",
    "AttrDef": "1 name string, 2 type string, 3 default_value AttrValue, 4 description string, 5 has_minimum bool,"
    "6 minimum int64, 7 allowed_values AttrValue",
    "Deprecation": "1 version int32, 2 explanation string",
    "DebugInfo": "1 files string*, 2 traces NamedStack*, 4 frames_by_id NumberedFrame*, 5 name_to_trace_id StackId*,"
    "6 traces_by_id NumberedStack*",
    "Frame": "1 file_index int32, 2 line int32, 3 col int32, 4 func string, 5 code string",
    "Stack": "1 file_line_cols Frame*, 2 frame_id fixed64*",
    "NamedStack": "1 key string, 2 value Stack",
    "NumberedFrame": "1 key fixed64, 2 value Frame",
    "NumberedStack": "1 key fixed64, 2 value Stack",
    "StackId": "1 key string, 2 value fixed64",
    # Runs of nodes with their attributes left encoded, so that equal ones are decoded once.
    "RawNode": "1 name string, 2 op string, 3 input string*, 4 device string, 5 attr bytes*,"
    "6 origins bytes, 7 type bytes",
    "RawGraphNodes": "1 node RawNode*",
    "RawFunctionNodes": "3 node RawNode*",
}
_MODEL = {
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs MetaGraphDef*",
    "MetaGraphDef": "1 meta_info_def MetaInfo, 2 graph_def GraphDef, 3 saver_def Saver, 4 collection_def Collection*,"
    "5 signature_def NamedSignature*, 6 asset_file_def AssetFile*, 7 object_graph_def SavedObjects",
    "MetaInfo": "1 meta_graph_version string, 2 stripped_op_list OpList, 4 tags string*",
    "OpList": "1 op OpDef*",
    "Saver": "1 filename_tensor_name string, 2 save_tensor_name string, 3 restore_op_name string",
    "Collection": "1 key string, 2 value Items",
    "Items": "1 node_list Names, 2 bytes_list Blobs, 5 any_list Anys",
    "Names": "1 value string*",
    "Blobs": "1 value bytes*",
    "Anys": "1 value Any*",
    "Any": "1 type_url string, 2 value bytes, 3 AssetFileDef AssetFile",  # the last is ours: see text.py
    "NamedSignature": "1 key string, 2 value SignatureDef",
    "SignatureDef": "1 inputs NamedTensor*, 2 outputs NamedTensor*, 3 method_name string, 4 defaults NamedValue*",
    "NamedValue": "1 key string, 2 value Tensor",
    "NamedTensor": "1 key string, 2 value TensorInfo",
    "TensorInfo": "1 name string|, 2 dtype DataType, 3 tensor_shape Shape, 4 coo_sparse Sparse|,"
    "5 composite_tensor Composite|",
    "Sparse": "1 values_tensor_name string, 2 indices_tensor_name string, 3 dense_shape_tensor_name string",
    "Composite": "2 components TensorInfo*",  # its type_spec is kept unread
    "AssetFile": "1 tensor_info TensorInfo, 2 filename string",
    "VariableDef": "1 variable_name string, 2 initializer_name string, 3 snapshot_name string,"
    "4 save_slice_info_def PartInfo, 5 is_resource bool",
    "PartInfo": "1 full_name string, 2 full_shape int64*, 3 var_offset int64*, 4 var_shape int64*",
    "SavedObjects": "1 nodes SavedObject*, 2 concrete_functions NamedCaptures*",
    "SavedObject": "1 children Child*, 3 slot_variables Slot*",
    "NamedCaptures": "1 key string, 2 value Captures",
    "Captures": "2 bound_inputs int32*",
    "StoredObjects": "1 nodes StoredObject*",
    "StoredObject": "1 children Child*, 2 attributes StoredValue*, 3 slot_variables Slot*",
    "StoredValue": "1 name string, 3 checkpoint_key string",
    "Child": "1 node_id int32, 2 local_name string",
    "Slot": "1 original_variable_node_id int32, 2 slot_name string, 3 slot_variable_node_id int32",
    "CheckpointState": "1 model_checkpoint_path bytes, 2 all_model_checkpoint_paths bytes*,"
    "3 all_model_checkpoint_timestamps double*, 4 last_preserved_timestamp double",
    "BundleHeader": "1 num_shards int32, 2 endianness int32, 3 version Versions",
    "BundleEntry": "1 dtype DataType, 2 shape Shape, 3 shard_id int32, 4 offset int64, 5 size int64, 6 crc32c fixed32,"
    "7 slices Slice*",
    "Slice": "1 extent Extent*",
    "Extent": "1 start int64, 2 length int64|",
    "SavedSlices": "1 meta SavedTensors, 2 data SavedSlice",
    "SavedTensors": "1 tensor SavedTensor*, 2 versions Versions",
    "SavedTensor": "1 name string, 2 shape Shape, 3 type DataType",
    "SavedSlice": "1 name string, 2 slice Slice, 3 data Tensor",
}
_EVENTS = {
    "Summary": "1 value SummaryValue*",
    "SummaryValue": "8 tensor Tensor, 9 metadata SummaryMetadata",
    "SummaryMetadata": "1 plugin_data PluginData",
    "PluginData": "1 plugin_name string",
    "RunMetadata": "4 function_graphs FunctionGraphs*",
    "FunctionGraphs": "2 pre_optimization_graph bytes",
}
_DATA_TYPES = (
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 "
    "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ "
    "FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"
)
_FULL_TYPES = {  # each run of names is numbered from its key on
    0: "UNSET VAR ANY PRODUCT NAMED",
    20: "FOR_EACH",
    100: "CALLABLE",
    200: "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE",
    212: "COMPLEX64 COMPLEX128 STRING BFLOAT16",
    1000: "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR",
    10102: "DATASET RAGGED ITERATOR",
    10202: "MUTEX_LOCK LEGACY_VARIANT",
}
_PACKAGE = "workbench"
_Field = descriptor_pb2.FieldDescriptorProto


def _enums() -> dict[str, dict[str, int]]:
    plain = {f"DT_{name}": code for code, name in enumerate(_DATA_TYPES.split())}
    references = {f"{name}_REF": code + 100 for name, code in plain.items() if code}
    full = {f"TFT_{name}": code for first, run in _FULL_TYPES.items() for code, name in enumerate(run.split(), first)}
    return {"DataType": plain | references, "FullTypeId": full}


def _declare(file: descriptor_pb2.FileDescriptorProto, messages: dict[str, str]) -> None:
    for message_name, fields in messages.items():
        declared = file.message_type.add(name=message_name)
        if "|" in fields:
            declared.oneof_decl.add(name="kind")
        for number, name, marked in map(str.split, fields.split(",")):
            kind = marked.rstrip("*|")
            label = _Field.LABEL_REPEATED if marked.endswith("*") else _Field.LABEL_OPTIONAL
            field = declared.field.add(name=name, number=int(number), label=label)
            if kind.islower():
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
            else:
                field.type = _Field.TYPE_ENUM if kind in ("DataType", "FullTypeId") else _Field.TYPE_MESSAGE
                field.type_name = f".{_PACKAGE}.{kind}"
            if marked.endswith("|"):
                field.oneof_index = 0


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="workbench.proto", package=_PACKAGE, syntax="proto3")
    for enum_name, values in _enums().items():
        enum = file.enum_type.add(name=enum_name)
        for name, number in values.items():
            enum.value.add(name=name, number=number)
    _declare(file, _GRAPH | _MODEL | _EVENTS)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _build_pool()


@cache
def message(name: str) -> Any:
    """The class of a message."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
