"""Builds a graph from Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from workbench.construct.attributes import attributes_for
from workbench.construct.body import functions_in_use
from workbench.construct.conversion import converted
from workbench.construct.extract import BUILT
from workbench.construct.names import Namer
from workbench.dialects.tensorflow.builder.tensor import Tensor
from workbench.dialects.tensorflow.catalogue import catalogued_ops
from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.errors import ArgumentError, UnknownNameError, counted, did_you_mean, listing
from workbench.graph import ArgSpec, Context, DType, Function, Graph, ModelSignature, Node, Signature, node_name
from workbench.graph.dtypes import FLOAT32, INT32
from workbench.ops import Binder, BrokenOp, registered_ops, signature_of

_ACTIVE: ContextVar[tuple[Builder, ...]] = ContextVar("builders", default=())


class Builder:
    """Collects nodes. Make inputs with `placeholder`, combine them with operators and `wb.op`, then call `graph`.

    Ops find their builder from their inputs. Inside `with builder:`, so do ops that have only plain values as inputs.
    """

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.functions: dict[str, Function] = {}
        self.context = Context(self.functions)
        self.namer = Namer(self.nodes)
        self._scope = ""

    def __enter__(self) -> Builder:
        _ACTIVE.set((*_ACTIVE.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ACTIVE.set(_ACTIVE.get()[:-1])

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Puts `name/` before the names of the nodes that are added inside."""
        outer, self._scope = self._scope, f"{self._scope}{name}/"
        try:
            with self:
                yield
        finally:
            self._scope = outer

    def placeholder(self, name: str, dtype: Any = "float32", shape: Sequence[int | None] | None = None) -> Tensor:
        """An input. None stands for an unknown size, or for an unknown rank."""
        tensor: Tensor = self.add("Placeholder", name=name, dtype=dtype, shape=shape)
        return tensor

    def constant(self, value: Any, dtype: Any = None, *, name: str = "Const") -> Tensor:
        """A Const. Python's floats become float32, and its integers int32."""
        try:
            array = converted(value, _natural_dtype(value) if dtype is None else DType.of(dtype))
        except ValueError as error:
            raise ArgumentError(f"A constant{f' of {dtype}' if dtype else ''} cannot be made from {error}.") from None
        tensor: Tensor = self.add("Const", name=name, value=array, dtype=array.dtype)
        return tensor

    def graph(self, **outputs: Tensor) -> Graph:
        """The graph so far. `graph(y=tensor)` makes that tensor the output `y`; otherwise what nothing uses is."""
        nodes, functions = dict(self.nodes), functions_in_use(Graph(self.nodes.values(), self.context))
        for name, tensor in outputs.items():
            if self.tensor(tensor).name != f"{name}:0":
                if name in nodes:
                    raise ArgumentError(f"Another node is named {name!r} already. Give the output another name.")
                nodes[name] = Node(name, "Identity", (tensor.name,), (), {"T": tensor.dtype and tensor.dtype.base})
        if not outputs:
            return Graph(nodes.values(), Context(functions))
        inputs = {node.name: f"{node.name}:0" for node in nodes.values() if node.op in DIALECT.input_ops}
        signature = ModelSignature(inputs, {name: f"{name}:0" for name in outputs})
        return Graph(nodes.values(), Context(functions, signatures={BUILT: signature}, signature=BUILT))

    def add(
        self, op: str, /, *inputs: Any, name: str = "", after: Iterable[Any] = (), device: str = "", **attrs: Any
    ) -> Any:
        """Adds a node. Gives its tensor, a list of them, or its name if it has no output. `wb.op` calls this."""
        signature = signature_of(op, self.context)
        if signature is None:
            raise UnknownNameError(f"There is no op {op!r}{did_you_mean(op, dir(Ops()))}. Add one with wb.register_op.")
        if len(inputs) != len(signature.inputs):
            raise ArgumentError(
                f"{signature} takes {counted(len(signature.inputs), 'input')}, but was given {len(inputs)}."
            )
        name = self.namer(self._scope + (name or op))
        given = attributes_for(signature, attrs)
        tensors = self._inputs(name, signature, inputs, given)
        if missing := [attr for attr in signature.attrs if attr not in given and attr not in signature.defaults]:
            raise ArgumentError(f"{signature} needs a value for {listing(missing)}.")
        waits = tuple(map(self._waited_for, [after] if isinstance(after, str | Tensor) else after))
        node = Node(name, op, tuple(tensor.name for tensor in tensors), waits, given, device)
        bound = Binder.of_context(self.context)(node)
        if isinstance(bound, BrokenOp):
            raise ArgumentError(f"The {op} node {name!r} cannot be made: {bound.problem}.")
        self.nodes[name] = node
        outputs = [Tensor(self, f"{name}:{index}", dtype) for index, dtype in enumerate(bound.output_dtypes)]
        return outputs[0] if signature.has_one_output else outputs or name

    def tensor(self, value: Any, dtype: DType | None = None, name: str = "Const") -> Tensor:
        """A tensor of this builder for a tensor, a plain value, or a list that mixes them."""
        if isinstance(value, Tensor):
            if value.builder is not self:
                raise ArgumentError(f"{value.name} belongs to another graph. A function must take it as an argument.")
            return value
        outer, self._scope = self._scope, ""
        try:
            if list(_tensors_in(value)):
                packed: Tensor = self.add("Pack", value, name=name)
                return packed
            return self.constant(value, dtype, name=name)
        finally:
            self._scope = outer

    def _waited_for(self, source: Any) -> str:
        name = node_name(self.tensor(source).name) if isinstance(source, Tensor) else source
        if name not in self.nodes:
            raise UnknownNameError(f"There is no node {name!r} to wait for.")
        return str(name)

    def _inputs(self, node: str, signature: Signature, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Tensor]:
        """Makes tensors of the inputs, and adds to `attrs` the types and counts that they imply."""
        groups = [
            (arg, list(given) if arg.is_list else [given]) for arg, given in zip(signature.inputs, inputs, strict=True)
        ]
        for arg, values in groups:
            first = next((tensor for value in values for tensor in _tensors_in(value)), None)
            if arg.type_attr and first is not None and first.dtype is not None:
                attrs.setdefault(arg.type_attr, first.dtype.base)
        tensors = []
        for arg, values in groups:
            made = [self._input(node, signature, arg, value, attrs) for value in values]
            if arg.types_attr:
                attrs[arg.types_attr] = tuple(tensor.dtype and tensor.dtype.base for tensor in made)
            elif arg.count_attr:
                attrs[arg.count_attr] = len(made)
            tensors += made
        return tensors

    def _input(self, node: str, signature: Signature, arg: ArgSpec, value: Any, attrs: dict[str, Any]) -> Tensor:
        wanted = arg.dtype or attrs.get(arg.type_attr)
        tensor = self.tensor(value, wanted, f"{node}/{arg.name}")
        if tensor.dtype is not None and wanted is not None and tensor.dtype.base is not wanted:
            raise ArgumentError(
                f"{signature.name} takes {wanted} for {arg.name!r}, but {tensor.name} is {tensor.dtype}. "
                f"Convert it with .astype({str(wanted)!r})."
            )
        if arg.type_attr and tensor.dtype is not None:
            attrs.setdefault(arg.type_attr, tensor.dtype.base)
        return tensor

    def __repr__(self) -> str:
        return f"<Builder: {counted(len(self.nodes), 'node')}>"


def _natural_dtype(value: Any) -> DType | None:
    if hasattr(value, "dtype"):
        return None
    array = np.asarray(value)
    if array.dtype.kind == "i":
        return INT32 if np.array_equal(array, array.astype(np.int32)) else None
    return FLOAT32 if array.dtype.kind == "f" else None


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


def builder_for(what: str, inputs: Sequence[Any]) -> Builder:
    """The builder of the first tensor among the inputs, or else the innermost one in a `with`."""
    builder = next((tensor.builder for tensor in _tensors_in(inputs)), None) or next(reversed(_ACTIVE.get()), None)
    if builder is None:
        raise ArgumentError(
            f"No input of {what} is a tensor, so it has no graph to go to. Call it inside `with builder:`."
        )
    return builder


class Ops:
    """Every op as a function: `wb.op.Conv2D(x, w, strides=[1, 1, 1, 1], padding="SAME", name="conv")`.

    Inputs come in TensorFlow's order, as tensors or plain values; attributes are keywords, and those that follow from
    the inputs can be left out. `after=` adds control edges, and `device=` a device.
    """

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def add(*inputs: Any, **attrs: Any) -> Any:
            return builder_for(name, inputs).add(name, *inputs, **attrs)

        add.__name__, add.__doc__ = name, repr(signature_of(name))
        return add

    def __dir__(self) -> list[str]:
        return sorted({*catalogued_ops(), *registered_ops()})

    def __repr__(self) -> str:
        return f"<{len(dir(self)):,} ops, such as wb.op.Relu>"


op = Ops()
