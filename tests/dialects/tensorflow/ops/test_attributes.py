"""No kernel ignores an attribute that changes its result."""

import ast
import inspect
import textwrap
from fnmatch import fnmatchcase
from functools import cache

import pytest

from workbench.dialects.tensorflow.registry import REGISTRY
from workbench.ops import Op, signature_of
from workbench.ops.operands import OperandOp

# Each entry is a reason, the attributes, and the ops as shell patterns.
WITHOUT_EFFECT = [
    ("it only says how to compute the same result faster", "a_is_sparse b_is_sparse", "SparseMatMul"),
    ("it only says how to compute the same result faster", "use_cudnn_on_gpu", "*Conv2D*"),
    ("it only says how to compute the same result faster", "parallel_iterations", "*While"),
    ("it only says how to compute the same result faster", "swap_memory", "StackPushV2"),
    ("it sizes TensorFlow's own hash table", "initial_num_buckets max_load_factor", "MutableDenseHashTable*"),
    ("it sets up TensorFlow's executor", "config config_proto executor_type", "*PartitionedCall"),
    ("it tells a compiler that the op is part of a gradient", "grad_a grad_b grad_x grad_y", "*MatMul*"),
    ("it is read when the gradient is built", "sparse_gradient", "SparseSegment*"),
    ("it is read when the gradient is built", "message", "PreventGradient"),
    ("it places the variable on a device", "allowed_devices", "VarHandleOp"),
    ("it is a label for messages", "debug_name", "VarHandleOp"),
    ("the handle itself flows along the edge, so no name is looked up", "var_name", "*TemporaryVariable"),
    ("the handle itself flows along the edge, so no name is looked up", "stack_name", "StackV2"),
    ("the handle itself flows along the edge, so no name is looked up", "tensor_array_name", "TensorArrayV3"),
    ("each push and pop states the type again", "elem_type", "StackV2"),
    ("every update holds the variable's lock", "use_locking", "Assign* *Scatter* *Apply*"),
    ("indices are always checked, as in TensorFlow", "validate_indices", "Gather ResourceGather"),
    ("the result is always zeros, which is one of the allowed results", "init", "Empty"),
    ("the result is always sorted, which is one of the allowed orders", "sorted", "TopK TopKV2"),
    ("it shortens a message, which we format in our own way", "summarize", "Assert Print"),
    ("it is a hint for shape inference", "output_shapes", "*If *Case *While OptionalGetValue"),
    ("it is a hint for shape inference", "shape", "AccumulateNV2"),
    ("no op may read the value", "shape", "FakeParam"),
    ("data that is cut short is always refused", "try_recover_truncated acceptable_fraction", "Decode*Jpeg"),
    ("it only says how TensorFlow holds the values meanwhile", "internal_type", "SparseCross"),
    ("it repeats the length of TArgs", "num_args", "_FusedConv2D"),
    (
        "a run has one rendezvous, in which tensor_name is the key",
        "client_terminated recv_device send_device send_device_incarnation",
        "_Send _Recv _HostSend _HostRecv",
    ),
]
READ_BY_THE_EXECUTOR = [
    ("it says which argument or result this is", "index", "_Arg _Retval"),
]
EXEMPT = [
    (attribute, pattern)
    for _, attributes, patterns in WITHOUT_EFFECT + READ_BY_THE_EXECUTOR
    for attribute in attributes.split()
    for pattern in patterns.split()
]


@cache
def reads(definition):
    """What a class or a function reads: names after `self.`, constant keys of `attrs`, and the functions it names."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except (OSError, SyntaxError):  # a class that a factory made, or a lambda amid a statement
        return set(), set(), set()
    scope = vars(inspect.getmodule(definition))
    fields, keys, helpers = set(), set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Load()):
                fields.add(name)
            case ast.Subscript(ast.Name("attrs") | ast.Attribute(attr="attrs"), ast.Constant(key), ast.Load()):
                keys.add(key)
            case ast.Call(
                ast.Attribute(ast.Name("attrs") | ast.Attribute(attr="attrs"), "get"), [ast.Constant(key), *_]
            ):
                keys.add(key)
            case ast.Name(name) if inspect.isfunction(scope.get(name)):
                helpers.add(scope[name])
    return fields, keys, helpers


def unread(cls, signature):
    """The attributes that neither the op's code reads, nor the signature for an argument's type or count."""
    read = set()
    for argument in (*signature.inputs, *signature.outputs):
        read |= {argument.type_attr, argument.types_attr, argument.count_attr}
    read |= {*cls.attribute_settings, *getattr(cls, "attribute_operands", ())}
    for base in cls.__mro__:
        if base in OperandOp.__mro__:
            continue
        fields, keys, helpers = reads(base)
        read |= (fields & cls._fields) | keys
        given_by_a_factory = {value.__func__ for value in vars(base).values() if isinstance(value, staticmethod)}
        given_by_a_factory = set(filter(inspect.isfunction, given_by_a_factory))
        for function in helpers | given_by_a_factory:
            read |= reads(function)[1]
    return set(signature.attrs) - read


@pytest.fixture(scope="module")
def ignored():
    """Each op that runs with each attribute that it does not read."""
    pairs = []
    for name, cls in REGISTRY.builtin.items():
        if cls.defines_kernel() and signature_of(name):
            pairs += [(name, attribute) for attribute in sorted(unread(cls, signature_of(name)))]
    return pairs


def test_every_attribute_is_read_or_listed(ignored):
    unlisted = [
        (name, attribute)
        for name, attribute in ignored
        if not any(attribute == listed and fnmatchcase(name, pattern) for listed, pattern in EXEMPT)
    ]
    assert unlisted == []


def test_nothing_is_listed_without_need(ignored):
    needless = [
        (listed, pattern)
        for listed, pattern in EXEMPT
        if not any(attribute == listed and fnmatchcase(name, pattern) for name, attribute in ignored)
    ]
    assert needless == []


def test_a_field_that_is_only_declared_counts_as_ignored():
    class Careless(Op):
        exclusive: bool
        reverse: bool

        def run(self, x, axis):
            return x[::-1] if self.reverse else x

    assert unread(Careless, signature_of("Cumsum")) == {"exclusive"}
