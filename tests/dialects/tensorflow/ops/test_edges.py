"""Kernels on odd inputs. The expected values are those of TensorFlow 2.21."""

import struct

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.drawing import text
from tests.dialects.tensorflow.ops.harness import FakeContext, bind, run
from workbench.graph import DType, Shape
from workbench.ops.values import Variable

NAN, INF = np.nan, np.inf


def listed(results):
    return [np.asarray(result).tolist() for result in results]


@pytest.mark.parametrize(
    ("pattern", "rewrite", "value", "every", "first"),
    [
        ("(?i)ü", "_", "Üü", "__", "_ü"),
        (r"\p{Greek}+", "_", "aβλ δ", "a_ _", "a_ δ"),
        (r"\s", "_", "\v ", "\v_", "\v_"),
        ("x*", "-", "é中", "-é-中-", "-é中"),
        ("b*", "-", "abc", "-a-c-", "-abc"),
        ("^a", "", "aaa", "aa", "aa"),
        ("(a)|(b)", r"[\2\\\0]", "ab", r"[\a][b\b]", r"[\a]b"),
        ("a", r"\1", "aa", "aa", "aa"),
        ("a", r"x\ny", "aba", "xbx", "aba"),
        ("(a+)+b", "_", "a" * 80, "a" * 80, "a" * 80),
    ],
)
def test_replacing(pattern, rewrite, value, every, first):
    x = text([value.encode()])
    assert run("StaticRegexReplace", x, pattern=pattern, rewrite=rewrite).tolist() == [every.encode()]
    given = text(pattern.encode()), text(rewrite.encode())
    assert run("RegexReplace", x, *given, replace_global=False).tolist() == [first.encode()]


def test_a_dot_matches_no_invalid_byte():
    assert run("StaticRegexFullMatch", text([b"\xff", "é".encode()]), pattern=".").tolist() == [False, True]


@pytest.mark.parametrize("pattern", ["(", "(?=a)", r"(a)\1"])
def test_a_bad_pattern_is_refused_without_a_log(pattern, capfd):
    with pytest.raises(ValueError, match="RE2"):
        run("StaticRegexFullMatch", text([b"a"]), pattern=pattern)
    assert capfd.readouterr().err == ""


def test_the_cost_of_a_pattern_grows_with_the_text():
    x = text([b"a" * 10**5])
    assert bind("StaticRegexFullMatch", [x], pattern="(a|b){500}").cost(x) > 10**7


@pytest.mark.parametrize(
    ("x", "attrs", "expected"),
    [
        (text(b"abcd"), {"width": 6, "fill": "-"}, b"abcd  "),
        (text(b"abcd"), {"width": 4, "precision": 2}, b"  ab"),
        (text(b"abcd"), {"precision": 2}, b"abcd"),
        (np.uint8(3), {"width": 3, "fill": "+"}, b"  3"),
    ],
)
def test_as_string(x, attrs, expected):
    assert run("AsString", x, **attrs).item() == expected


@pytest.mark.parametrize(
    ("x", "summarize", "expected"),
    [
        (text(b"'\t\0\xff"), 3, b'"\\\'\\t\\000\xff"'),
        (np.float16([1 / 3]), 3, b"[0.333251953]"),
        (np.float32([1 / 3, 1e6]), 3, b"[0.333333343 1e+06]"),
        (np.float32([1, 2, 3]), 1, b"[1 ... 3]"),
        (np.float32([1, 2, 3]), 0, b"[ ...]"),
        (np.zeros((2, 0)), 3, b"[\n ...]"),
        (np.complex64([1, 2]), 1, b"[?...]"),
    ],
)
def test_string_format(x, summarize, expected):
    assert run("StringFormat", [x], summarize=summarize).item() == expected


@pytest.mark.parametrize("separator", [b"", b" "])
def test_a_maxsplit_of_zero_does_not_split(separator):
    assert run("StringSplitV2", text([b" x y", b""]), text(separator), maxsplit=0)[1].tolist() == [b" x y", b""]


def test_a_change_of_case_in_utf8_ends_at_a_null():
    assert run("StringUpper", text(b"a\0b"), encoding="utf-8").item() == b"A"


@pytest.mark.parametrize(
    ("value", "attrs", "points", "offsets"),
    [
        (b"\xff\xfea\0b\0", {"input_encoding": "UTF-16"}, [97, 98], [0, 4]),
        (b"\0\0\0a", {"input_encoding": "utf-32"}, [97], [0]),
        (b"\xd8=\0a", {"input_encoding": "UTF-16BE"}, [0xFFFD, 97], [0, 2]),
        (b"\xfc", {"input_encoding": "Latin1"}, [252], [0]),
        (b"\vz", {"input_encoding": "utf8", "errors": "ignore", "replace_control_characters": True}, [122], [1]),
    ],
)
def test_unicode_decode(value, attrs, points, offsets):
    assert listed(run("UnicodeDecodeWithOffsets", text([value]), **attrs)[1:]) == [points, offsets]


def test_ragged_gather_of_one_row():
    splits, values = [np.int64([0, 1, 3]), np.int64([0, 1, 1, 4])], np.int32([6, 7, 8, 9])
    assert listed(run("RaggedGather", splits, values, np.int32(1), OUTPUT_RAGGED_RANK=1)) == [[0, 0, 3], [7, 8, 9]]
    assert listed(run("RaggedGather", splits[1:], values, np.int32(0), OUTPUT_RAGGED_RANK=0)) == [[6]]


def test_ragged_range_whose_distance_overflows():
    bounds = np.int32([2**30, -(2**31), -(2**30)])
    assert listed(run("RaggedRange", *bounds)) == [[0, 3], [2**30, 0, -(2**30)]]


def test_ragged_range_rounds_after_each_step():
    assert run("RaggedRange", *np.float32([0, 3000, 0.1]))[1][-1] == np.float32(3000.4763)


def wav(*chunks):
    header = b"fmt " + struct.pack("<IHHIIHH", 16, 1, 2, 8000, 32000, 4, 16)
    return text(b"RIFF\0\0\0\0WAVE" + header + b"".join(chunks))


def test_wav_with_no_size_and_an_odd_chunk():
    data = b"data" + struct.pack("<Ihh", 4, -32768, 8192)
    assert listed(run("DecodeWav", wav(b"note\1\0\0\0x", data))) == [[[-1, 0.25]], 8000]


def test_a_blank_feature_does_not_hide_an_earlier_one():
    record = text(b"\n\x0c\n\n\n\x01b\x12\x05\x1a\x03\n\x01\x03" + b"\n\x07\n\x05\n\x01b\x12\x00")
    attrs = {"num_sparse": 0, "sparse_keys": [], "sparse_types": [], "dense_keys": ["b"], "dense_shapes": [Shape((1,))]}
    assert listed(run("ParseSingleExample", record, [np.int64([1])], **attrs)) == [[3]]


def test_mfcc_of_bands_past_the_spectrogram():
    result = run("Mfcc", np.ones((1, 1, 9), "f"), np.int32(4000), dct_coefficient_count=2)
    assert result.tolist() == [[[0, 0]]]


def test_fake_quantization_halfway_between_two_steps():
    assert run("FakeQuantWithMinMaxVars", *np.float32([0.5, 0, 1])) == pytest.approx(127 / 255)
    assert run("FakeQuantWithMinMaxArgs", np.float32(0.5), min=0.0, max=1.0) == pytest.approx(128 / 255)


def test_histogram_of_a_value_on_an_edge():
    assert run("HistogramFixedWidth", np.float32([1]), np.float32([-1, 5]), np.int32(9)).argmax() == 2


def test_unsorted_segment_max_of_numbers_that_are_not_finite():
    result = run("UnsortedSegmentMax", np.float32([-INF, 2, NAN, 1, NAN]), np.int32([0, 1, 1, 1, 2]), np.int32(3))
    np.testing.assert_array_equal(result, [np.finfo("f").min, 1, NAN])


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        ("StringLower", [text(b"A")], {"encoding": "latin1"}, "encoding"),
        ("DecodeBase64", [text(b"A/")], {}, "web-safe"),
        ("DecodePaddedRaw", [text(b"a"), np.int32(-4)], {"out_type": "uint8"}, "fixed_length"),
        ("UnicodeDecode", [text(b"a")], {"input_encoding": "UTF-8", "replacement_char": -1}, "no code point"),
        ("RaggedRange", list(np.float32([0, INF, 1])), {}, "finite"),
        ("DecodeWav", [wav(b"data\x08\0\0\0abcd")], {}, "cut short"),
        ("DecodeWav", [wav()], {}, "one data chunk"),
    ],
)
def test_refusals(name, inputs, attrs, message):
    with pytest.raises(ValueError, match=message):
        run(name, *inputs, **attrs)


def test_a_fused_convolution_refuses_other_filter_layouts():
    x = np.ones((1, 1, 1, 1), "f")
    with pytest.raises(ValueError, match="filter_format"):
        run("_FusedConv2D", x, x, [], [], strides=[1] * 4, padding="SAME", filter_format="OIHW")


def test_a_table_holds_nan_and_takes_one_default():
    table = run("HashTableV2", key_dtype="int64", value_dtype="float32")
    for _ in range(2):
        run("LookupTableImportV2", table, np.int64([4]), np.float32([NAN]))
    found = run("LookupTableFindV2", table, np.int64([4, 5, 6]), np.float32([7, 8, 9]))
    np.testing.assert_array_equal(found, [NAN, 7, 7])


def test_a_dense_table_imports_its_buckets():
    table = run("MutableDenseHashTableV2", np.int64(-1), np.int64(-2), value_dtype="float32")
    run("LookupTableImportV2", table, np.int64([[-1], [-2], [-1], [3]]), np.float32([[0], [5], [0], [1]]))
    assert run("LookupTableSizeV2", table) == 1
    assert run("LookupTableFindV2", table, np.int64([3, 4]), np.float32(9)).tolist() == [1, 9]
    with pytest.raises(ValueError, match="empty_key"):
        run("LookupTableFindV2", table, np.int64([-1]), np.float32(9))


def vocabulary(contents, dtype, **attrs):
    table = run("HashTableV2", key_dtype="string", value_dtype=dtype)
    context = FakeContext({b"words": contents})
    run("InitializeTableFromTextFileV2", table, text(b"words"), context=context, key_index=0, **attrs)
    return listed(run("LookupTableExportV2", table))


def test_a_vocabulary_file():
    assert vocabulary(b"a\rb\t1\r\n", "int64", value_index=1, offset=5) == [[b"a\rb"], [1]]
    assert vocabulary(b"a\t1", "int32", value_index=1, offset=5) == [[b"a"], [6]]
    assert vocabulary(b"a\t1", "int64", value_index=-1, offset=5) == [[b"a"], [5]]
    assert vocabulary(b"a\t0x10", "float32", value_index=1) == [[b"a"], [16]]
    with pytest.raises(ValueError, match="is no int64"):
        vocabulary(b"a\t1_0", "int64", value_index=1)


def test_concat_of_a_list_with_unwritten_elements():
    floats = {"element_dtype": "float32"}
    items = run("TensorListReserve", np.int32(-1), np.int32(2), **floats)
    assert listed(run("TensorListConcat", items, element_shape=Shape((1,)), **floats)) == [[0, 0], [1, 1]]
    items = run("TensorListSetItem", items, np.int32(1), np.float32([8, 7]))
    assert listed(run("TensorListConcat", items, **floats)) == [[0, 0, 8, 7], [2, 2]]


def test_max_num_elements_limits_only_pushes():
    items = run("EmptyTensorList", np.int32(-1), np.int32(1), element_dtype="float32")
    items = run("TensorListSetItem", items, np.int32(1), np.float32(7), resize_if_index_out_of_bounds=True)
    assert run("TensorListLength", items) == 2
    with pytest.raises(IndexError, match="full"):
        run("TensorListPushBack", items, np.float32(7))


def test_a_scatter_into_a_variable_may_ignore_bad_indices():
    variable = Variable("v", DType.of("float32"))
    variable.assign(np.zeros(3, "f"))
    inputs = [np.int32([[5], [1], [-1]]), np.float32([1, 2, 3])]
    bind("ResourceScatterNdAdd", [None, *inputs], bad_indices_policy="IGNORE").run(variable, *inputs)
    assert variable.read().tolist() == [0, 2, 0]


def test_destroying_a_variable_twice():
    variable = Variable("v", DType.of("float32"))
    variable.assign(np.float32(1))
    destroy = bind("DestroyResourceOp", [None], ignore_lookup_error=False)
    destroy.run(variable)
    with pytest.raises(ValueError, match="nothing to destroy"):
        destroy.run(variable)


def test_shapes_that_do_not_broadcast_may_just_be_unequal():
    x, y = np.int32([1, 2]), np.int32([1, 2, 3])
    assert run("Equal", x, y, incompatible_shape_error=False).tolist() is False
    assert run("NotEqual", x, y, incompatible_shape_error=False).tolist() is True
    assert run("NotEqual", x, y[:1], incompatible_shape_error=False).tolist() == [False, True]


def test_print_stops_after_first_n(capsys):
    context = FakeContext()
    for number in range(3):
        run("Print", np.int32(0), [np.int32(number)], message="n=", first_n=2, context=context)
    assert capsys.readouterr().err == "n=0\nn=1\n"


def test_an_assertion_shows_its_data():
    assert run("Assert", np.array(True), [text(b"never")]) == ()
    with pytest.raises(ValueError, match="assertion failed: too big 7"):
        run("Assert", np.array(False), [text(b"too big"), np.int32(7)])
