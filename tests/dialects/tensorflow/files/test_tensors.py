import numpy as np
import pytest

from workbench.dialects.tensorflow.files.dtypes import code_of, dtype_for
from workbench.errors import FileError
from workbench.formats import limits, load
from workbench.graph import DType, Graph, Node, Opaque

TYPES = [dtype for dtype in map(dtype_for, range(1, 34)) if not dtype.is_handle]


def constant(dtype, values, *sizes):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {shape} }} {values} }}"
    return load(f'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ {value} }} }} }}'.encode())


def graph_of(array):
    return Graph([Node("c", "Const", attrs={"dtype": DType.of(array.dtype), "value": array})])


def value_of(graph):
    return graph.nodes["c"].attrs["value"]


def sample(dtype, shape):
    numbers = np.random.default_rng(0).integers(0, 2, shape) * (1 - 2j if dtype.is_complex else 1)
    if dtype == "string":
        return np.array([b"\xff\0" * n for n in np.ravel(numbers)], object).reshape(shape)
    return np.asarray(numbers).astype(dtype.numpy)


@pytest.mark.parametrize(
    ("dtype", "values", "sizes", "expected"),
    [
        ("DT_INT8", "int_val: [-1, 2]", [4], [-1, 2, 2, 2]),
        ("DT_INT32", "", [2], [0, 0]),
        ("DT_INT32", "int_val: [1, 2, 3]", [2], [1, 2]),
        ("DT_UINT64", "uint64_val: 18446744073709551615", [], 2**64 - 1),
        ("DT_HALF", "half_val: [15360, 49152]", [2], [1, -2]),
        ("DT_BFLOAT16", "half_val: 16256", [2], [1, 1]),
        ("DT_COMPLEX64", "scomplex_val: [1, 2, 3, 4]", [3], [1 + 2j, 3 + 4j, 3 + 4j]),
        ("DT_BOOL", r'tensor_content: "\000\002"', [2], [False, True]),
        ("DT_STRING", "", [2], [b"", b""]),
        ("DT_STRING", r'string_val: ["a", "b\000"]', [3], [b"a", b"b\0", b"b\0"]),
        ("DT_STRING", r'tensor_content: "\001\002abc"', [2], [b"a", b"bc"]),
        ("DT_FLOAT", "float_val: 1", [0, 3], []),
    ],
)
def test_each_way_of_storing_a_tensor(dtype, values, sizes, expected):
    value = value_of(constant(dtype, values, *sizes))
    assert value.tolist() == expected
    assert value.shape == tuple(sizes)
    assert not value.flags.writeable


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_type_survives_both_formats(dtype, saved):
    for shape, suffix in [((), ".pb"), ((0, 2), ".pb"), ((2, 3), ".pbtxt"), ((150, 150), ".pb")]:
        array = sample(dtype, shape).T
        value = value_of(load(saved(graph_of(array), suffix)))
        assert (DType.of(value.dtype), value.shape, value.tolist()) == (dtype, array.shape, array.tolist())
        assert value.flags.aligned
        assert not value.flags.writeable


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_tensorflow_reads_what_we_write(tf, dtype, saved):
    for array in (sample(dtype, (2, 3)), np.broadcast_to(sample(dtype, (2, 3))[0, :1], (4,))):
        tensor = tf.compat.v1.GraphDef.FromString(saved(graph_of(array))).node[0].attr["value"].tensor
        parsed = tf.io.parse_tensor(tensor.SerializeToString(), tf.as_dtype(code_of(dtype))).numpy()
        assert parsed.tolist() == array.tolist()


def test_a_repeated_value_takes_no_room(saved):
    graph = constant("DT_FLOAT", "float_val: -0.0", 10**6, 10**6)
    data = saved(graph)
    assert len(data) < 100
    value = value_of(load(data))
    assert (value.shape, value.strides) == ((10**6, 10**6), (0, 0))
    assert np.signbit(value[5, 5])


def test_a_vocabulary_does_not_count_against_the_limit_on_fields(saved, monkeypatch):
    monkeypatch.setattr(limits, "FIELDS", 100)
    words = np.array([b"word%d" % number for number in range(5000)], object)
    assert value_of(load(saved(graph_of(words)))).tolist() == words.tolist()


def test_padding_past_the_limit_is_refused():
    with pytest.raises(FileError, match=r"'c'.*limit"):
        constant("DT_FLOAT", "float_val: [1, 2]", 10**6, 10**6)


@pytest.mark.parametrize(
    "arguments",
    [
        ("DT_VARIANT", 'variant_val { type_name: "x" }'),
        ("DT_FLOAT", 'tensor_content: "abc"', 1),
        ("DT_FLOAT", "float_val: 1", -1),
        ("DT_FLOAT", "float_val: 1", 2**62, 2**62),
        ("77", ""),
    ],
)
def test_what_cannot_be_decoded_is_kept(arguments, saved):
    graph = constant(*arguments)
    assert isinstance(value_of(graph), Opaque)
    assert value_of(load(saved(graph))) == value_of(graph)
