"""Cases for ops that move, pick, search or make elements, and for strings, sparse and ragged tensors."""

import numpy as np

from tests.dialects.tensorflow.ops.drawing import ANYTHING, INDICES, NUMBERS, REALS, WIDE, case, int32, int64, text


def moved(d, least=0, most=3, empty=True):
    return d.array(d.shape(least, most, empty), (*ANYTHING, "int32", "int32", "int64"))


case("ZerosLike OnesLike Where")(lambda d: ([d.array(dtypes=("float32", "int32", "bool"))], {}))
case("Fill")(lambda d: ([int32(d.shape()), moved(d, 0, 0)], {}))
case("InvertPermutation")(lambda d: ([int32(d.rng.permutation(5)[: d.int(4, 5)])], {}))
case("Range")(lambda d: (list(d.array([3], (*WIDE, *INDICES))), {}))
case("LinSpace")(lambda d: ([d.array(()), d.array(()), d.ints(0, 6)], {}))
case("Unique UniqueWithCounts")(lambda d: ([d.array([d.int(0, 9)], (*REALS, "object"))], {}))
case("UniqueV2 UniqueWithCountsV2")(lambda d: ([d.ints(0, 1, d.shape(2, 3, False)), d.ints(-2, 1, 1)], {}))
case("ListDiff")(lambda d: ([d.ints(0, 5, d.int(0, 6)), d.ints(0, 5, d.int(0, 3))], {}))
case("TopKV2")(lambda d: ([d.ints(0, 3, d.shape(1), d.pick(*REALS, "uint8")), d.ints(0, 3)], {}))
case("NthElement")(lambda d: ([d.array(d.shape(1)), d.ints(0, 2)], {"reverse": d.flag()}))
case("InTopKV2")(lambda d: ([d.ints(0, 3, [4, 5], "float32"), d.ints(-1, 5, 4), d.ints(0, 4)], {}))
case("LowerBound UpperBound")(lambda d: ([np.sort(d.ints(0, 5, [2, d.int(1, 7)])), d.ints(-1, 6, [2, 4])], {}))
case("HistogramFixedWidth")(lambda d: ([d.array(), np.float32([-2, 3]), d.ints(1, 5)], {}))
case("UnravelIndex")(lambda d: ([d.ints(0, 24, d.shape(0, 1, False)), int32([2, 3, 4])], {}))
case("BroadcastArgs BroadcastGradientArgs")(lambda d: ([int32(d.narrower([2, 1, 0, 3])) for _ in range(2)], {}))
case("OneHot")(lambda d: ([d.ints(-1, 4, d.shape(1)), d.ints(0, 4), d.array(()), d.array(())], {"axis": d.int(-1, 1)}))


@case("Bincount DenseBincount")
def bincount(d):
    x = d.ints(0, 5, d.shape(1, 2, False))
    attrs = {"binary_output": d.flag()} if "Dense" in d.op else {}
    return [x, d.ints(0, 6), d.array([0] if any(attrs.values()) else d.pick(x.shape, [0]), (*WIDE, "int32"))], attrs


@case("Transpose ConjugateTranspose")
def transpose(d):
    x = moved(d, 0, 4)
    return [x, int32(d.rng.permutation(x.ndim))], {}


@case("Tile")
def tile(d):
    x = moved(d)
    return [x, d.ints(0, 3, x.ndim)], {}


@case("BroadcastTo")
def broadcast_to(d):
    shape = d.shape()
    return [d.array(d.narrower(shape), NUMBERS), int32(shape)], {}


@case("ConcatV2 Concat ConcatOffset")
def concat(d):
    x = moved(d, 1)
    axis = d.axis(x.ndim)
    parts = [x, *[d.like(x, np.where(np.arange(x.ndim) == axis % x.ndim, d.int(0, 3), x.shape)) for _ in range(2)]]
    inputs = {
        "ConcatV2": [parts, axis],
        "Concat": [axis, parts],
        "ConcatOffset": [axis, [int32(p.shape) for p in parts]],
    }
    return inputs[d.op], {}


@case("Pack")
def pack(d):
    x = moved(d)
    return [[x, *[d.like(x) for _ in range(d.int(0, 2))]]], {"axis": int(d.axis(x.ndim + 1))}


@case("Unpack Split SplitV")
def split(d):
    x = moved(d, 1, empty=False)
    axis = d.axis(x.ndim)
    if d.op == "Unpack":
        return [x], {"num": x.shape[axis], "axis": int(axis)}
    if d.op == "Split":
        return [axis, x], {"num_split": d.pick(1, 2, x.shape[axis])}
    first = d.int(0, x.shape[axis])
    return [x, int32([first, d.pick(-1, x.shape[axis] - first), d.pick(0, 0, 1)]), axis], {"num_split": 3}


@case("Pad PadV2 MirrorPad")
def pad(d):
    x = d.array(d.shape(empty=d.op != "MirrorPad"), NUMBERS)
    attrs = {"mode": d.pick("REFLECT", "SYMMETRIC")} if d.op == "MirrorPad" else {}
    return [x, d.ints(0, d.int(1, 2), [x.ndim, 2]), *[d.like(x, ())] * (d.op == "PadV2")], attrs


@case("ReverseV2 Reverse Roll")
def reverse(d):
    x = moved(d, 1, empty=d.op != "Reverse")
    axes = d.ints(-x.ndim, x.ndim - 1, d.int(1, 2))
    return [x, *{"ReverseV2": [axes], "Reverse": [d.array([x.ndim], "bool")], "Roll": [d.like(axes), axes]}[d.op]], {}


@case("ReverseSequence")
def reverse_sequence(d):
    x = d.array(d.shape(2, empty=False), REALS)
    batch, steps = d.rng.permutation(x.ndim)[:2].tolist()
    return [x, d.ints(0, x.shape[steps], x.shape[batch])], {"seq_dim": steps, "batch_dim": batch}


@case("SpaceToBatchND BatchToSpaceND SpaceToBatch BatchToSpace")
def batch_blocks(d):
    block = d.ints(1, 3, d.int(1, 2)) if "ND" in d.op else int32([2, 2])
    margins, rest = d.ints(0, 1, [len(block), 2]), d.shape(0, 2, False) if "ND" in d.op else [2]
    shape = [2, *(3 * block - margins.sum(1))] if d.op[0] == "S" else [2 * block.prod(), *d.ints(2, 3, len(block))]
    x = d.array([*shape, *rest], REALS)
    return ([x, block, margins], {}) if "ND" in d.op else ([x, margins], {"block_size": 2})


case("DepthToSpace")(lambda d: ([d.array([*d.shape(3, 3), d.pick(4, 8, 6)], REALS)], {"block_size": 2}))
case("SpaceToDepth")(lambda d: ([d.array([2, d.pick(3, 6, 4), 6, 2], REALS)], {"block_size": 3}))


@case("StridedSlice StridedSliceGrad TensorStridedSliceUpdate")
def strided_slice(d):
    x = moved(d, 1, 4) if d.op == "StridedSlice" else d.array([5, 4, 3])
    count = d.int(1, x.ndim)
    bounds = [d.ints(-5, 5, count), d.ints(-5, 5, count), int32([d.pick(1, 1, 2, -1, -2, 3) for _ in range(count)])]
    masks = {name: d.int(0, 2**count - 1) for name in ("begin_mask", "end_mask")}
    if d.op == "StridedSlice":
        masks |= {
            name: d.pick(0, 0, 1 << d.int(0, count - 1))
            for name in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
        }
        return [x, *bounds], masks
    part = d.like(x[tuple(map(slice, *bounds))])
    return [int32(x.shape) if "Grad" in d.op else x, *bounds, part], {}


@case("Slice")
def plain_slice(d):
    x = moved(d)
    begin = d.ints(0, int32(x.shape), x.ndim)
    return [x, begin, d.ints(-1, int32(x.shape) - begin + d.pick(0, 0, 1), x.ndim)], {}


@case("Gather GatherV2")
def gather(d):
    x = moved(d, 1, empty=False)
    axis = d.int(0, x.ndim - 1) * (d.op == "GatherV2")
    batch = d.int(0, axis)
    indices = d.ints(d.pick(0, 0, 0, -1), x.shape[axis] - 1, [*x.shape[:batch], *d.shape(0, 2)], d.pick(*INDICES))
    return ([x, indices], {}) if d.op == "Gather" else ([x, indices, int32(axis)], {"batch_dims": batch})


@case("GatherNd ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin")
@case("ScatterNdNonAliasingAdd")
def by_coordinates(d):
    x = d.array(d.shape(1, empty=False), (*WIDE, *INDICES))
    depth, outer = d.int(1, x.ndim), d.shape(1, 2)
    indices = d.ints(0, int32(x.shape[:depth]) - d.pick(1, 1, 1, 0), [*outer, depth])
    updates = d.like(x, [*outer, *x.shape[depth:]])
    return {"GatherNd": [x, indices], "ScatterNd": [indices, updates, int32(x.shape)]}.get(
        d.op, [x, indices, updates]
    ), {}


@case("DynamicPartition")
def partition(d):
    x = moved(d, 1, empty=False)
    return [x, d.ints(0, 2, x.shape[: d.int(0, x.ndim)])], {"num_partitions": d.int(2, 4)}


@case("DynamicStitch")
def stitch(d):
    order, tail = int32(d.rng.permutation(5)), d.shape(0, 2)
    indices = [order[:4].reshape(2, 2), order[4, ...], d.ints(0, 4, 2)]
    return [indices, [d.array([*part.shape, *tail], "int32") for part in indices]], {}


def words(d, least=0, most=2):
    return d.array(d.shape(least, most), "object")


PATTERNS = (rb"a+", rb"[[:alpha:]]*", rb"(\w)(\s|$)", rb"[^a-c.]", rb"\p{L}+", rb"(?i)AB.*", rb"x*", rb"[[:punct:]]")
case("StringStrip EncodeBase64")(lambda d: ([words(d)], {}))
case("DecodeBase64")(lambda d: ([text([d.pick(b"YQ", b"YWI=", b"-_8", b"a")])], {}))
case("StringLower StringUpper")(lambda d: ([words(d)], {"encoding": d.pick("", "utf-8")}))
case("StringLength")(lambda d: ([words(d)], {"unit": d.pick("BYTE", "UTF8_CHAR")}))
case("StringJoin")(lambda d: ([[words(d), words(d, 0, 0)]], {"separator": d.pick("", ", ")}))
case("Substr")(lambda d: ([words(d), d.ints(-1, 1), d.ints(-1, 4)], {"unit": d.pick("BYTE", "UTF8_CHAR")}))
case("StringSplit")(lambda d: ([words(d, 1, 1), text(d.pick(b"", b" ", b", "))], {"skip_empty": d.flag()}))
case("StringSplitV2")(lambda d: ([words(d, 1, 1), text(d.pick(b"", b" ", b",,"))], {"maxsplit": d.pick(-1, 1, 2)}))
case("RegexFullMatch")(lambda d: ([words(d), text(d.pick(*PATTERNS, b"("))], {}))
case("StaticRegexFullMatch")(lambda d: ([words(d)], {"pattern": d.pick(*PATTERNS)}))
case("RegexReplace")(lambda d: ([words(d), text(d.pick(*PATTERNS)), text(rb"<\0>")], {"replace_global": d.flag()}))
case("StaticRegexReplace")(lambda d: ([words(d)], {"pattern": d.pick(*PATTERNS), "rewrite": "_"}))
case("ReduceJoin")(lambda d: ([words(d, 2, 3), d.ints(-2, 1, d.int(0, 2))], {"keep_dims": d.flag(), "separator": "|"}))
case("DecodeRaw")(lambda d: ([text([d.rng.bytes(4) for _ in range(2)])], {"out_type": d.pick("int16", *INDICES)}))
case("DecodePaddedRaw")(lambda d: ([words(d), int32(4)], {"out_type": "int16", "little_endian": d.flag()}))
case("ShardedFilename")(lambda d: ([words(d, 0, 0), d.ints(0, 9), d.ints(0, 9)], {}))
case("StringFormat")(
    lambda d: ([[d.array(d.shape(empty=False), (*WIDE, "int32"))]], {"template": "<%s>", "summarize": d.pick(-1, 1, 3)})
)
case("UnicodeEncode")(lambda d: ([d.ints(-99, 999, 5), int64([0, 2, 2, 5])], {"output_encoding": "UTF-8"}))


@case("UnicodeDecode UnicodeDecodeWithOffsets")
def unicode_decode(d):
    x = text([*words(d, 1, 1), d.pick(b"", b"a\xffb")])
    return [x], {"input_encoding": "UTF-8", "errors": d.pick("replace", "ignore", "strict")}


@case("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong")
def hash_bucket(d):
    attrs = {"num_buckets": 2**62 - 57} | ({"key": [d.int(0, 2**60), 7]} if "Strong" in d.op else {})
    data = d.rng.bytes(200)
    return [text([data[:size] for size in range(200)])], attrs


@case("StringToNumber")
def to_number(d):
    x = text([d.pick(b"12", b" -7 ", b"+3", b"1e3", b"0.25", b"x", b"", b"1_0", b"99999999999", b"inf")])
    return [x], {"out_type": d.pick(*WIDE, *INDICES)}


@case("AsString")
def as_string(d):
    x = d.array(dtypes=(*WIDE, *INDICES, "bool", "complex64"))
    attrs = {"width": d.pick(-1, 8), "fill": d.pick("", "0", " ", "-")}
    if x.dtype.kind in "fc":
        attrs |= {"precision": d.pick(-1, 0, 3), "scientific": d.pick(False, False, True), "shortest": d.flag()}
    return [x], attrs


@case("StringNGrams")
def ngrams(d):
    attrs = {"separator": " ", "left_pad": "<", "right_pad": ">", "pad_width": d.pick(0, 1, -1)}
    attrs |= {"ngram_widths": d.pick([2], [1, 3], [5]), "preserve_short_sequences": d.flag()}
    return [d.array([6], "object"), int64([0, 1, 1, 6])], attrs


def sparse(d, shape):
    indices = np.argwhere(d.array(shape, "bool") & d.array(shape, "bool"))
    return [indices, d.array([len(indices)]), int64(shape)]


@case("SparseToDense SparseReorder")
def shuffled_sparse(d):
    indices, values, shape = sparse(d, d.shape(1, empty=False))
    indices = d.pick(indices, d.rng.permutation(indices))
    return [indices, values, shape] if "Reorder" in d.op else [indices, shape, values, d.array(())], {}


case("SparseReshape")(lambda d: ([*sparse(d, [3, 4])[::2], int64(d.pick([2, -1], [12], [2, 3, 2], [5, -1]))], {}))
case("SparseFillEmptyRows")(lambda d: ([*sparse(d, d.shape(2, 2, False)), d.array(())], {}))
case("SparseFillEmptyRowsGrad")(lambda d: ([int64(d.rng.permutation(5)[:3]), d.array([5])], {}))
case("SparseSlice")(lambda d: ([*sparse(d, [4, 5]), d.ints(0, 4, 2, "int64"), d.ints(0, 4, 2, "int64")], {}))
case("SparseTensorDenseAdd")(lambda d: ([*sparse(d, [3, 4]), d.array([3, 4])], {}))
case("SparseTensorDenseMatMul")(
    lambda d: ([*sparse(d, [4, 4]), d.array([4, d.pick(4, 2)])], {"adjoint_a": d.flag(), "adjoint_b": d.flag()})
)


def ragged(d):
    splits = int64([0, *np.sort(d.ints(0, 5, 2)), 5])
    return splits, d.array([5, *d.shape(0, 1, False)])


case("RaggedRange")(lambda d: ([d.ints(-3, 3, d.pick((), 3)), d.ints(-3, 6, d.pick((), 3)), d.ints(-1, 3)], {}))


@case("RaggedGather RaggedTensorToSparse RaggedTensorToTensor")
def ragged_ops(d):
    splits, values = ragged(d)
    if d.op == "RaggedGather":
        indices = d.ints(0, 2, d.shape(1, 2, False))
        return [[splits], values, indices], {"OUTPUT_RAGGED_RANK": indices.ndim}
    if d.op == "RaggedTensorToSparse":
        return [[splits], values], {}
    shape = int64(d.pick(-1, [d.pick(-1, 2, 4), d.pick(-1, 1, 6), *values.shape[1:]]))
    by_ids = [int64(3), np.repeat(np.arange(3), np.diff(splits))], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    partitions, kinds = d.pick(([splits], ["ROW_SPLITS"]), by_ids)
    return [shape, values, d.array(()), partitions], {"row_partition_types": kinds}


@case("SparseConcat")
def sparse_concat(d):
    parts = [sparse(d, [3, d.pick(4, 4, 2)]) for _ in range(3)]
    return [list(column) for column in zip(*parts, strict=True)], {"concat_dim": d.int(-2, 1)}


case("DataFormatDimMap")(lambda d: ([d.ints(-4, 3, d.shape(0, 1))], {"dst_format": d.pick("NCHW", "WHCN")}))
case("DataFormatVecPermute")(lambda d: ([d.ints(0, 9, d.pick(4, 2, (4, 2)))], {"dst_format": d.pick("NCHW", "NCWH")}))


case("Shape Size")(lambda d: ([moved(d)], {"out_type": d.pick(*INDICES)}))
case("Rank Identity Snapshot StopGradient ToBool")(lambda d: ([d.array(dtypes=REALS)], {}))
case("ShapeN")(lambda d: ([[d.array(), d.array()]], {}))
case("IdentityN")(lambda d: ([[d.array(), moved(d)]], {}))
case("CheckNumerics")(lambda d: ([d.array(special=d.flag())], {"message": "odd"}))
case("EnsureShape")(lambda d: ([d.array([2, d.int(2, 3)])], {"shape": d.pick([None, 3], [2, None], None)}))
case("Empty")(lambda d: ([int32(d.shape())], {"dtype": d.pick(*WIDE), "init": True}))
case("ShardedFilespec")(lambda d: ([words(d, 0, 0), d.ints(0, 9)], {}))
case("InTopK")(lambda d: ([d.ints(0, 3, [4, 5], "float32"), d.ints(-1, 5, 4)], {"k": d.int(0, 4)}))


@case("Reshape")
def reshape(d):
    x = moved(d, 1, 4, empty=False)
    cut = d.int(0, x.ndim)
    target = [*x.shape[:cut], np.prod(x.shape[cut:], dtype=int) + d.pick(0, 0, 0, 1)]
    if d.flag():
        target[d.int(0, cut)] = -1
    return d.pick(*[[x, int32(target)]] * 5, [d.array([0, 4]), int32(d.pick([0, -1], [-1, 2]))]), {}


@case("ExpandDims")
def expand_dims(d):
    x = moved(d)
    return [x, d.axis(x.ndim + d.pick(1, 1, 2))], {}


@case("Squeeze")
def squeeze(d):
    return [d.array([1, d.int(1, 3), 1, 2], REALS)], {"axis": d.pick([], [0], [-2, 0], [1])}
