"""Cases for the ops on sets, crosses, counts and sequences, and for arithmetic on sparse tensors."""

import numpy as np

from tests.dialects.tensorflow.ops.drawing import INDICES, WIDE, case, int32, int64, text


def sparse(d, shape, dtypes="float32"):
    indices = np.argwhere(d.array(shape, "bool"))
    return [indices, d.array([len(indices)], dtypes), int64(shape)]


def ragged(d, rows, dtypes):
    splits = int64([0, *np.cumsum(d.ints(0, 3, rows))])
    return [d.array([splits[-1]], dtypes), splits]


def columns_of(tensors, width):
    """The first parts of all tensors, then the second parts, and so on."""
    return [[tensor[part] for tensor in tensors] for part in range(width)]


@case("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation SetSize")
def set_operation(d):
    leading, dtype = d.shape(d.pick(0, *[1] * 9), 2, False), d.pick("int8", "int32", "int64", "uint8", "object")

    def operand(kind):
        shape = [*d.pick(*[leading] * 15, [5]), d.int(1, 6)]
        return [d.array(shape, dtype)] if kind == "Dense" else sparse(d, shape, dtype)

    if d.op == "SetSize":
        return operand("Sparse"), {}
    first, second = d.op.removesuffix("SetOperation").split("To")
    return operand(first) + operand(second), {"set_operation": d.pick("a-b", "b-a", "intersection", "union")}


@case("SparseCross SparseCrossV2 SparseCrossHashed")
def sparse_cross(d):
    rows, strong = d.int(1, 3), d.flag()
    dtypes = ("object", "int64")
    dense_dtypes = "object" if strong else dtypes  # TensorFlow crashes on a strong hash of dense integers
    sparse_columns = [sparse(d, [rows, d.int(1, 4)], dtypes) for _ in range(d.int(0, 2))]
    dense = [d.array([rows, d.int(1, 2)], dense_dtypes) for _ in range(d.int(0 if sparse_columns else 1, 2))]
    inputs = [*columns_of(sparse_columns, 3), dense]
    if d.op == "SparseCrossV2":
        return [*inputs, text(d.pick(b"", b"_X_", b"-"))], {}
    if d.op == "SparseCrossHashed":
        return [*inputs, int64(d.pick(0, 1000)), np.array(strong), d.ints(-99, 99, 2, "int64")], {}
    hashed = d.flag()
    attrs = {"hashed_output": hashed, "num_buckets": d.pick(0, 1000), "hash_key": d.pick(956888297470, 3)}
    return inputs, attrs | {"out_type": "int64" if hashed else "string", "internal_type": "int64"}


@case("RaggedCross")
def ragged_cross(d):
    rows, hashed, dtypes = d.int(1, 3), d.flag(), ("object", "int64")
    order = "".join(d.pick(*"RSD") for _ in range(d.int(1, 3)))
    inputs = columns_of([ragged(d, rows, dtypes) for _ in range(order.count("R"))], 2)
    splits_type = d.pick(*INDICES)
    inputs[1] = [splits.astype(splits_type) for splits in inputs[1]]
    inputs += columns_of([sparse(d, [rows, 3], dtypes) for _ in range(order.count("S"))], 3)
    inputs.append([d.array([rows, 2], dtypes) for _ in range(order.count("D"))])
    attrs = {"input_order": order, "hashed_output": hashed, "num_buckets": d.pick(0, 1000), "hash_key": d.int(0, 99)}
    return inputs, attrs | {"out_values_type": "int64" if hashed else "string", "out_row_splits_type": splits_type}


@case("RaggedBincount SparseBincount DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput")
def counts(d):
    dtype, binary = d.pick(*INDICES), d.flag()
    if d.op.startswith("Ragged"):
        values, splits = ragged(d, d.int(1, 3), dtype)
        tensor = [splits, np.abs(values)]
    elif d.op.startswith("Sparse"):
        indices, values, shape = sparse(d, [*d.shape(0, 1, False), 6], dtype)
        tensor = [indices, np.abs(values), shape]
    else:
        values = d.array(d.shape(1, 2, False), dtype)
        tensor = [np.abs(values)]
    weights = d.array([0] if binary else d.pick([0], values.shape), ("float32", "int64"))
    if "Bincount" in d.op:
        return [*tensor, d.ints(1, 8, (), dtype), weights], {"binary_output": binary}
    return [*tensor, weights], {"binary_output": binary, "minlength": d.pick(-1, 9), "maxlength": d.pick(-1, -1, 4)}


@case("SparseAdd SparseSparseMaximum SparseSparseMinimum")
def sparse_pair(d):
    shape, dtype = d.shape(1, 3, False), d.pick("float32", "int32")
    inputs = sparse(d, shape, dtype) + sparse(d, d.pick(*[shape] * 9, [5]), dtype)
    return [*inputs, d.ints(0, 2, (), dtype)] if d.op == "SparseAdd" else inputs, {}


@case("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv")
def sparse_with_dense(d):
    shape, dtype = d.shape(1, 3, False), d.pick(*WIDE, "int32")
    dense = d.array(d.narrower(shape), dtype)
    return [*sparse(d, shape, dtype), np.where(dense == 0, 1, dense)], {}


@case("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse")
def sparse_reduction(d):
    shape = d.shape(1, 3, False)
    axes = d.rng.permutation(len(shape))[: d.int(1, len(shape))] - d.pick(0, len(shape))
    return [*sparse(d, shape, ("float32", "int32")), int32(axes)], {"keep_dims": d.flag()}


case("SparseSoftmax")(lambda d: (sparse(d, d.shape(2, 3, False), WIDE), {}))
case("SparseSplit")(lambda d: ([d.ints(-2, 1, (), "int64"), *sparse(d, [3, 5])], {"num_split": d.int(1, 4)}))
case("RaggedFillEmptyRowsGrad")(lambda d: ([int64(d.rng.permutation(5)[:3]), d.array([5])], {}))


@case("RaggedFillEmptyRows")
def fill_empty_rows(d):
    owners = np.sort(d.ints(0, 4, d.int(0, 5), "int64"))
    return [owners, d.array(owners.shape), d.ints(4, 6, (), "int64"), d.array(())], {}


@case("UnsortedSegmentJoin")
def segment_join(d):
    x = d.array(d.shape(1, 3, False), "object")
    return [x, d.ints(0, 2, x.shape[: d.int(1, x.ndim)]), d.ints(2, 4)], {"separator": d.pick("", ", ")}


@case("CTCBeamSearchDecoder")
def beam_search(d):
    steps, batch = d.int(2, 12), d.int(1, 2)
    attrs = {"beam_width": d.pick(1, 2, 3, 5, 20), "top_paths": d.int(1, 3), "merge_repeated": d.flag()}
    return [d.array([steps, batch, d.int(2, 6)], WIDE), d.ints(d.pick(0, steps), steps, batch)], attrs


@case("CTCLoss")
def ctc_loss(d):
    indices, labels, _ = sparse(d, [2, 5], "int32")
    is_first = np.diff(indices[:, 0], prepend=-1) > 0  # TensorFlow crashes on an item with only blanks
    labels = np.where(is_first, labels % 3, labels % d.pick(3, 3, 4))
    flags = ("preprocess_collapse_repeated", "ctc_merge_repeated", "ignore_longer_outputs_than_inputs")
    inputs = [d.array([7, 2, 4], WIDE), indices, labels, d.ints(d.pick(0, 5), 7, 2)]
    return inputs, {flag: d.flag() for flag in flags}


@case("EditDistance")
def edit_distance(d):
    leading, dtype = d.shape(1, 2, False), d.pick("uint8", "object")
    hypothesis, truth = (sparse(d, [*leading, d.int(1, 8)], dtype) for _ in range(2))
    return hypothesis + truth, {"normalize": d.flag()}
