"""Short programs over ops with state or handles, which no single call can check.

A program takes `op`, which runs an op by its name and gives its output, or a list of them. It yields the tensors that
are to be compared. The same program runs on TensorFlow and on our kernels.
"""

from functools import partial

import numpy as np

from tests.dialects.tensorflow.ops.drawing import int32, int64, text
from workbench.ops import registered_ops, signature_of

PROGRAMS = {}
FLOATS = {"element_dtype": "float32"}
ANY_SHAPE = int32(-1)


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def for_each(names, *variants):
    """Registers a program once for each op, and each variant if there are any. It gets these after `op`."""

    def register(function):
        for name in names:
            PROGRAMS[name] = partial(function, name=name)
            for variant in variants:
                PROGRAMS[f"{name}-{variant}"] = partial(function, name=name, **{variant: True})
        return function

    return register


def numbers(*shape, start=0):
    """Uneven numbers between 0.1 and 0.9."""
    steps = np.arange(start, start + np.prod(shape, dtype=int))
    return np.asarray(0.1 + steps * 37 % 81 / 100, "float32").reshape(shape)


def resource(op, value, name="v"):
    handle = op("VarHandleOp", dtype=value.dtype.name, shape=list(value.shape), shared_name=name)
    op("AssignVariableOp", handle, value)
    return handle


def reference(op, value, name="v"):
    return op("Assign", op("VariableV2", dtype=value.dtype.name, shape=list(value.shape), shared_name=name), value)


def variable_for(op, name, value, label="v"):
    """A variable of the sort that the op of this name takes, and a function that reads it."""
    if name.startswith("Resource"):
        handle = resource(op, value, label)
        return handle, lambda: op("ReadVariableOp", handle, dtype=value.dtype.name)
    handle = reference(op, value, label)
    return handle, lambda: op("DeepCopy", handle)


def registered(*prefixes):
    return sorted(name for name in registered_ops() if name.startswith(prefixes))


@for_each(registered("Apply", "SparseApply", "ResourceApply", "ResourceSparseApply"), "flags")
def optimizer_step(op, name, flags=False):
    signature, inputs, readers = signature_of(name), [], []
    for index, argument in enumerate(signature.inputs):
        is_variable = argument.is_ref or argument.dtype == "resource"
        shape = (4, 3) if is_variable or argument.name in ("grad", "delta") else ()
        value = numbers(*shape, start=5 * index)
        special = {"indices": int32([2, 0, 3, 1]), "lr_power": -value, "mg": value / 9}
        value = np.asarray(special.get(argument.name, value))
        if is_variable:
            value, read = variable_for(op, name, value, argument.name)
            readers.append(read)
        inputs.append(value)
    op(name, *inputs, **{key: flags for key, spec in signature.attrs.items() if spec.kind == "bool"})
    for read in readers:
        yield read()


SCATTERS = [f"Scatter{kind}" for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")]
SCATTERS += [f"ScatterNd{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")]


@for_each(SCATTERS + [f"Resource{name}" for name in SCATTERS], "integers")
def scatter(op, name, integers=False):
    start, updates = numbers(4, 2), numbers(3, 2, start=9)
    if integers:
        start, updates = int32(start * 90 - 40), int32([[2, -3], [-1, 4], [5, 2]])
    rows = int32([3, 0, 1] if name.endswith("Update") else [3, 0, 3])
    variable, read = variable_for(op, name, start)
    op(name, variable, rows[:, None] if "Nd" in name else rows, updates)
    yield read()


@program
def resource_variable(op):
    handle = op("VarHandleOp", dtype="float32", shape=[3, 2], shared_name="v")
    yield op("VarIsInitializedOp", handle)
    op("AssignVariableOp", handle, numbers(3, 2))
    op("DisableCopyOnRead", handle)
    op("AssignAddVariableOp", handle, numbers(3, 2, start=3))
    op("AssignSubVariableOp", handle, numbers(3, 2, start=7))
    yield op("VarIsInitializedOp", handle)
    yield op("VariableShape", handle)
    yield op("ResourceGather", handle, int32([2, 0]), dtype="float32")
    yield op("ResourceGather", handle, int32([[1], [0], [1]]), dtype="float32", batch_dims=1)
    yield op("ResourceGatherNd", handle, int32([[2, 1]]), dtype="float32")
    op("DestroyResourceOp", handle)
    yield op("VarIsInitializedOp", handle)


@program
def reference_variable(op):
    variable = reference(op, numbers(3))
    yield op("IsVariableInitialized", variable)
    yield op("DeepCopy", op("AssignAdd", variable, numbers(3, start=4)))
    yield op("DeepCopy", op("AssignSub", variable, numbers(3, start=9)))
    yield op("DeepCopy", op("Assign", variable, numbers(2, 2), validate_shape=False))
    temporary = op("Assign", op("TemporaryVariable", shape=[2], dtype="float32", var_name="t"), numbers(2))
    yield op("DestroyTemporaryVariable", temporary, var_name="t")


@program
def counters(op):
    old, new = reference(op, int32(3), "old"), resource(op, int32(5), "new")
    for _ in range(2):
        yield op("CountUpTo", old, limit=9)
        yield op("ResourceCountUpTo", new, limit=9, T="int32")


@program
def list_as_a_stack(op):
    items = op("EmptyTensorList", int32([-1]), int32(-1), **FLOATS)
    yield op("TensorListElementShape", items, shape_type="int64")
    for start in range(3):
        items = op("TensorListPushBack", items, numbers(2, start=start))
    items, last = op("TensorListPopBack", items, ANY_SHAPE, **FLOATS)
    yield last
    yield op("TensorListLength", items)
    yield op("TensorListStack", items, ANY_SHAPE, **FLOATS)


@program
def list_by_index(op):
    items = op("TensorListReserve", int32([2]), int32(3), **FLOATS)
    items = op("TensorListSetItem", items, int32(1), numbers(2))
    yield op("TensorListGetItem", items, int32(0), ANY_SHAPE, **FLOATS)
    yield op("TensorListStack", items, ANY_SHAPE, num_elements=3, **FLOATS)
    items = op("TensorListResize", items, int32(5))
    items = op("TensorListScatterIntoExistingList", items, numbers(2, 2), int32([4, 0]))
    yield op("TensorListGather", items, int32([4, 1, 2, 0]), ANY_SHAPE, **FLOATS)
    yield op("TensorListStack", op("AddN", [items, op("ZerosLike", items), items]), ANY_SHAPE, **FLOATS)


@program
def lists_of_a_tensor(op):
    x = numbers(3, 2)
    yield op("TensorListGetItem", op("TensorListFromTensor", x, int32([2])), int32(2), ANY_SHAPE, **FLOATS)
    yield op("TensorListStack", op("TensorListScatter", x, int32([2, 0, 1]), ANY_SHAPE), ANY_SHAPE, **FLOATS)
    yield op(
        "TensorListStack", op("TensorListScatterV2", x, int32([3, 0, 1]), int32([2]), int32(5)), ANY_SHAPE, **FLOATS
    )
    parts = op("TensorListSplit", x, int32([-1, 2]), int64([1, 0, 2]))
    yield from op("TensorListConcat", parts, **FLOATS)
    yield from op("TensorListConcatV2", parts, int32([-1, 2]), int64([]), **FLOATS)


@program
def tensor_array(op):
    array, flow = op("TensorArrayV3", int32(2), dtype="float32", dynamic_size=True, clear_after_read=False)
    flow = op("TensorArrayWriteV3", array, int32(1), numbers(2), flow)
    flow = op("TensorArrayScatterV3", array, int32([2, 0]), numbers(2, 2, start=5), flow)
    yield op("TensorArraySizeV3", array, flow)
    yield op("TensorArrayReadV3", array, int32(2), flow, dtype="float32")
    yield op("TensorArrayGatherV3", array, int32([1, 0]), flow, dtype="float32")
    gradient, flow = op("TensorArrayGradV3", array, flow, source="gradients")
    for start in range(2):
        flow = op("TensorArrayWriteV3", gradient, int32(0), numbers(2, start=start), flow)
    yield op("TensorArrayGatherV3", gradient, int32([0, 1]), flow, dtype="float32")
    op("TensorArrayCloseV3", array)


@program
def tensor_array_of_uneven_parts(op):
    array, flow = op("TensorArrayV3", int32(2), dtype="float32")
    flow = op("TensorArraySplitV3", array, numbers(3, 2), int64([1, 2]), flow)
    yield from op("TensorArrayConcatV3", array, flow, dtype="float32")


@program
def stack(op):
    handle = op("StackV2", int32(-1), elem_type="float32")
    for size in (1, 2):
        yield op("StackPushV2", handle, numbers(size))
    for _ in range(2):
        yield op("StackPopV2", handle, elem_type="float32")
    op("StackCloseV2", handle)


@program
def optional(op):
    full = op("OptionalFromValue", [numbers(2), int32(3)])
    yield op("OptionalHasValue", full)
    yield op("OptionalHasValue", op("OptionalNone"))
    yield from op("OptionalGetValue", full, output_types=["float32", "int32"], output_shapes=[[2], []])


@program
def immutable_table(op):
    table = op("HashTableV2", key_dtype="string", value_dtype="int64", shared_name="words")
    op("InitializeTableV2", table, text([b"a", b"b"]), int64([5, 6]))
    yield op("LookupTableFindV2", table, text([[b"b", b"?"]]), int64(-1))
    yield op("LookupTableSizeV2", table)


@program
def mutable_table(op):
    table = op("MutableHashTableOfTensorsV2", key_dtype="int64", value_dtype="float32", value_shape=[2])
    op("LookupTableInsertV2", table, int64([1, 2]), numbers(2, 2))
    op("LookupTableRemoveV2", table, int64([1, 9]))
    yield op("LookupTableFindV2", table, int64([1, 2]), numbers(2, start=7))
    yield from op("LookupTableExportV2", table, Tkeys="int64", Tvalues="float32")


@for_each(["RandomUniform", "RandomStandardNormal", "TruncatedNormal"], "doubles")
def seeded_samples(op, name, doubles=False):
    yield op(name, int32([3, 5]), dtype="float64" if doubles else "float32", seed=7, seed2=11)


@program
def seeded_integers(op):
    yield op("RandomUniformInt", int32([3, 5]), int32(-4), int32(90), seed=7, seed2=11)


@for_each(["StridedSliceAssign", "ResourceStridedSliceAssign"])
def assign_to_slice(op, name):
    handle, read = variable_for(op, name, numbers(3, 4))
    op(
        name,
        handle,
        int32([1, 0]),
        int32([2, 0]),
        int32([1, -2]),
        numbers(2),
        shrink_axis_mask=1,
        begin_mask=2,
        end_mask=2,
    )
    yield read()


@program
def parallel_concat(op):
    yield op("ParallelConcat", [op("Neg", numbers(1, 3)), op("Neg", numbers(1, 3, start=5))], shape=[2, 3])


@program
def generator(op):
    handle, philox, shape = resource(op, int64([-300, 7, -9])), int64(1), int32([3, 2])  # the low word overflows
    yield op("RngReadAndSkip", handle, int32(1), np.array(5, "uint64"))
    op("RngSkip", handle, philox, int64(2))
    for name in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"):
        yield op(name, handle, philox, shape, dtype="float32")
    yield op("StatefulUniformFullInt", handle, philox, shape, dtype="uint32")
    yield op("StatefulUniformInt", handle, philox, shape, int64(-3), int64(40))
    yield op("StatefulRandomBinomial", handle, philox, shape, np.float32([8, 90]), numbers(2, start=1), dtype="int32")
    yield op("ReadVariableOp", handle, dtype="int64")


@for_each(["RaggedTensorToVariant"], "whole")
def packed_ragged(op, name, whole=False):
    splits, values = [int64([0, 2, 2, 3]), int64([0, 1, 4, 5])], numbers(5, 2)
    types = {"Tvalues": "float32", "Tsplits": "int64"}
    for rank in (2, 1, 0):
        packed = op(name, splits[2 - rank :], values, batched_input=not whole)
        ranks = {"input_ragged_rank": -1, "output_ragged_rank": rank}
        yield from leaves(op("RaggedTensorFromVariant", packed, **ranks, **types))
    if not whole:
        packed = op(name, splits, values, batched_input=True)
        picked = op("GatherV2", packed, int32([[2, 0], [1, 0]]), int32(0))
        yield from leaves(op("RaggedTensorFromVariant", picked, input_ragged_rank=1, output_ragged_rank=3, **types))


def leaves(outputs):
    """TensorFlow gives a list for an output that is one, and our kernels give all outputs flat."""
    return [leaf for output in outputs for leaf in (output if isinstance(output, list) else [output])]


@for_each(["SerializeSparse", "SerializeManySparse"])
def packed_sparse(op, name):
    packed = op(name, int64([[0, 1], [2, 0], [2, 3]]), numbers(3), int64([4, 5]), out_type="variant")
    yield from op("DeserializeSparse", packed, dtype="float32")
