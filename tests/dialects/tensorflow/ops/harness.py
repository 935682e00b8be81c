"""Calls one op's methods directly, with no executor or refiner in between."""

import numpy as np

from workbench.graph import Context, Dim, DType, Node, Shape
from workbench.ops import Binder, Fact, signature_of


class FakeContext:
    def __init__(self, assets=()):
        self.assets = dict(assets)
        self.resources = {}

    in_function = False

    def own_state(self, node, create):
        return self.resource(node.name, create)

    def resource(self, key, create):
        return self.resources.setdefault(key, create())


def bind(name, inputs, **attrs):
    """The op for these inputs, whose dtypes and counts fill in the attributes that they decide."""
    if name == "Squeeze" and "axis" in attrs:  # `tf.raw_ops` renames this one
        attrs["squeeze_dims"] = attrs.pop("axis")
    attrs = {key: converted(name, key, value) for key, value in attrs.items()}
    for argument, value in zip(signature_of(name).inputs, inputs, strict=True):
        items = value if argument.is_list else [value]
        dtypes = tuple(dtype_of(item) for item in items)
        if argument.type_attr and dtypes:
            attrs.setdefault(argument.type_attr, dtypes[0])
        if argument.is_list:
            attrs[argument.count_attr or argument.types_attr] = len(items) if argument.count_attr else dtypes
    return Binder(Context())(Node("node", name, ("x:0",) * len(flat(inputs)), attrs=attrs))


def converted(name, key, value):
    kind = signature_of(name).attrs[key].kind
    if kind.startswith("list("):
        return tuple(converted_item(kind[5:-1], item) for item in value)
    return converted_item(kind, value)


def converted_item(kind, value):
    if kind == "type":
        return DType.of(value)
    if kind == "shape" and not isinstance(value, Shape):
        return Shape(None if value is None else tuple(value))
    return value.decode() if isinstance(value, bytes) else value


def dtype_of(value):
    dtype = getattr(value, "dtype", "resource")
    return DType.of(dtype.names[0] if getattr(dtype, "names", None) else dtype)


def flat(inputs):
    return [item for value in inputs for item in (value if isinstance(value, list) else [value])]


def run(name, *inputs, context=None, **attrs):
    op = bind(name, inputs, **attrs)
    if hasattr(op, "problem"):
        raise ValueError(op.problem)
    with np.errstate(all="ignore"):
        if op.needs_context:
            return op.run(context or FakeContext(), *flat(inputs))
        return op.run(*flat(inputs))


def as_fact(dtype, inferred):
    """What a shape rule gave for one output, as a fact."""
    return inferred.but(dtype=dtype) if isinstance(inferred, Fact) else Fact(dtype, inferred)


def assert_close(got, want, tolerance=None):
    got = np.asarray(got, object if isinstance(got, bytes) else None)
    want = np.asarray(want, object if isinstance(want, bytes) else None)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got!r} against {want!r}"
    if want.dtype.kind in "biuO":
        np.testing.assert_array_equal(got, want)
        return
    tolerances = {"bfloat16": 3e-2, "float16": 1e-2, "float32": 1e-4, "complex64": 1e-4}
    tolerance = tolerance or tolerances.get(want.dtype.name, 1e-7)
    np.testing.assert_allclose(got.astype(complex), want.astype(complex), tolerance, tolerance)


def assert_true_of(claims, actual, sizes):
    """Each claim is the actual number, or is open. `sizes` has the values of the symbols."""
    found = [claim.evaluate(sizes) if isinstance(claim, Dim) else claim for claim in claims]
    message = f"{claims} against {actual} for {sizes}"
    assert len(found) == len(actual), message
    assert all(a is None or a == b for a, b in zip(found, actual, strict=True)), message
