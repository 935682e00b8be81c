"""`register_op`: a user's own kernel and shape rule."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, TypeVar

import numpy as np

from workbench.errors import ArgumentError, listing
from workbench.graph import UNKNOWN, AttrSpec, DType, Signature
from workbench.graph.arrays import read_only
from workbench.graph.dialects import DEFAULT_DIALECT, dialect_names
from workbench.graph.signature import parse_argument
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.dialect import dialect_named
from workbench.ops.fact import Fact

Python = TypeVar("Python", bound=Callable[..., Any])

_KINDS = {bool: "bool", int: "int", float: "float", str: "string"}


def register_op(
    name: str,
    *,
    shape: Callable[..., Any] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    stateful: bool = False,
    host_memory: Sequence[str] = (),
    dialect: str = DEFAULT_DIALECT,
) -> Callable[[Python], Python]:
    """Decorates a function of arrays to make it the kernel of an op, in place of any that it had.

    Its keyword-only parameters are attributes, and one named `context` gets the run's context. `shape` is the shape
    rule: it takes the inputs' facts (`.dims`, `.value`) and the attributes that it names, and gives the dims.
    An op that neither TensorFlow nor the file declares takes and gives one type `T`, unless `inputs` and `outputs`
    say otherwise, as in `["x: T", "count: int32"]`. One that is not `stateful` may be folded.

    With `dialect="onnx"` the name has the op's domain before it, as in "acme.Scale". The types are then the file's,
    and an optional input that a node leaves out is None.
    """
    if not isinstance(name, str):
        raise ArgumentError("register_op takes the op's name first, as in @wb.register_op('MyOp').")
    if dialect not in dialect_names():
        raise ArgumentError(f"There is no dialect {dialect!r}. Choose from {listing(map(repr, dialect_names()))}.")

    def register(kernel: Python) -> Python:
        guessed = inputs is None and outputs is None
        signature = _signature(name, kernel, inputs, outputs or ["output: T"])
        registry = dialect_named(dialect).ops
        traits = {
            "kernel": staticmethod(kernel),
            "rule": staticmethod(shape) if shape else None,
            "builtin": registry.builtin.get(name) if guessed else None,
            "has_state": stateful,
            "needs_context": "context" in _keywords(kernel),
            "host_memory": tuple(host_memory),
        }
        registry.register_custom(name, type(name, (CustomOp,), traits), signature, guessed=guessed)
        return kernel

    return register


def _keywords(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return {n: p for n, p in inspect.signature(function).parameters.items() if p.kind is p.KEYWORD_ONLY}


def _signature(
    name: str, kernel: Callable[..., Any], inputs: Sequence[str] | None, outputs: Sequence[str]
) -> Signature:
    attrs = {
        attr: AttrSpec("any") if p.default is p.empty else AttrSpec(_KINDS.get(type(p.default), "any"), p.default)
        for attr, p in _keywords(kernel).items()
        if attr != "context"
    }
    if inputs is None:
        positional = [p for p in inspect.signature(kernel).parameters.values() if p.kind <= p.VAR_POSITIONAL]
        inputs = [f"{p.name}: {'N * T' if p.kind is p.VAR_POSITIONAL else 'T'}" for p in positional]
    sides = [[text if ":" in text else f"{text}: T" for text in side] for side in (inputs, outputs)]
    for text in chain(*sides):
        count, _, kind = text.replace(" ", "").partition(":")[2].rpartition("*")
        if count:
            attrs[count] = AttrSpec("int")
        if kind[:1].isupper():
            attrs[kind] = AttrSpec("type")
    ins, outs = (tuple(parse_argument(text, attrs) for text in side) for side in sides)
    return Signature(name, ins, outs, attrs)


class CustomOp(Op):
    """Holds a user's kernel to the protocol: it cannot write to its inputs, and must give the declared types."""

    kernel: ClassVar[Callable[..., Any]]
    rule: ClassVar[Callable[..., Any] | None]
    builtin: ClassVar[type[Op] | None]
    has_state: ClassVar[bool]

    def setup(self) -> None:
        cls = type(self)
        self.stateful |= self.has_state
        self._keywords = self._attributes(cls.kernel)
        self._inherited = cls.builtin(self.node, self.signature, self.context) if cls.builtin else None

    def _attributes(self, function: Callable[..., Any]) -> dict[str, Any]:
        return {name: self.attrs[name] for name in _keywords(function) if name in self.attrs}

    def _in_position(self, inputs: Iterable[Any]) -> Iterable[Any]:
        return self.node.ports.in_position(inputs) if self.node.ports else inputs

    @property
    def has_rule(self) -> bool:
        return type(self).rule is not None or bool(self._inherited and self._inherited.has_rule)

    @property
    def is_countable(self) -> bool:
        """What a user's kernel does is not known."""
        return False

    def infer(self, *inputs: Fact) -> Inferred:
        rule = type(self).rule
        if rule is None:
            results = self.each(self._inherited.infer(*inputs)) if self._inherited else self.unknown_outputs()
        else:
            results = self.each(rule(*self._in_position(inputs), **self._attributes(rule)))
        shapes = (result.dims if isinstance(result, Fact) else result for result in results)
        dims = [None if shape is None else [UNKNOWN if size is None else size for size in shape] for shape in shapes]
        return dims[0] if self.signature.has_one_output else dims

    def run(self, *inputs: Value) -> Value:
        keywords = self._keywords
        if self.needs_context:
            keywords, inputs = {**keywords, "context": inputs[0]}, inputs[1:]
        arrays = (read_only(np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else x for x in inputs)
        results = self.each(type(self).kernel(*self._in_position(arrays), **keywords))
        if len(results) != len(self.output_dtypes):
            raise ValueError(f"its kernel gave {len(results)} results, not {len(self.output_dtypes)}")
        checked = list(map(_as_declared, results, self.output_dtypes))
        return checked[0] if self.signature.has_one_output else checked


def _as_declared(value: Value, dtype: DType | None) -> Value:
    if dtype is not None and (dtype.is_handle or dtype.is_ref):
        return value
    if value is None:
        raise ValueError("its kernel returned None")
    array = np.asarray(value, object if dtype == "string" else None)
    if dtype is not None and not np.can_cast(array.dtype, dtype.numpy, "same_kind"):
        raise ValueError(f"its kernel gave {DType.of(array.dtype)}, not {dtype}")
    return array if dtype is None else array.astype(dtype.numpy, copy=False)
