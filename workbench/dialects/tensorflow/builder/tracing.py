"""Library functions, branches and loops from Python functions."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from workbench.construct.names import Namer
from workbench.dialects.tensorflow.builder.builder import Builder, builder_for
from workbench.dialects.tensorflow.builder.tensor import Tensor
from workbench.dialects.tensorflow.define import define_function
from workbench.dialects.tensorflow.lowering import Lowerer
from workbench.errors import ArgumentError, counted
from workbench.graph import Context, DType, Function, FunctionRef, Graph
from workbench.ops import Binder


class TracedFunction:
    """A Python function that becomes a library function for each set of dtypes with which it is called."""

    def __init__(self, python: Callable[..., Any], name: str = "", returns: Any = None) -> None:
        functools.update_wrapper(self, python)
        self._python = python
        self._name = name or re.sub(r"\W", "", getattr(python, "__name__", "function"))
        self._returns = returns

    def __call__(self, *arguments: Any, name: str = "") -> Any:
        """Adds a call to the graph of the arguments."""
        builder = builder_for(self._name, arguments)
        tensors = [builder.tensor(value, name=f"{self._name}/argument") for value in arguments]
        traced = self.traced(builder, [tensor.dtype for tensor in tensors])
        op = "StatefulPartitionedCall" if traced.stateful else "PartitionedCall"
        return traced.shaped(builder.add(op, tensors, name=name or self._name, f=traced.name, Tout=traced.results))

    def define(self, *dtypes: Any) -> Function:
        """The library function for arguments of these dtypes, such as for a runtime's overlay."""
        builder = Builder()
        return builder.functions[self.traced(builder, [DType.of(dtype) for dtype in dtypes]).name]

    def traced(self, outer: Builder, dtypes: Sequence[DType | None]) -> _Traced:
        known: dict[Any, _Traced] = outer.context.memo.setdefault(_Traced, {})
        key = self._python, tuple(dtype and dtype.base for dtype in dtypes)
        if key not in known:
            traced = known[key] = _Traced(Namer({other.name for other in known.values()})(self._name), self._returns)
            try:
                self._trace(outer, key[1], traced)
            except BaseException:
                del known[key]
                raise
        if known[key].results is None:
            raise ArgumentError(f"{self._name} calls itself, so say what it returns: @wb.function(returns='float32').")
        return known[key]

    def _trace(self, outer: Builder, dtypes: Sequence[DType | None], traced: _Traced) -> None:
        try:
            bound = inspect.signature(self._python).bind(*dtypes).arguments
        except TypeError as error:
            raise ArgumentError(f"{self._name} cannot be called with {len(dtypes)} arguments: {error}.") from None
        names = [name for name, given in bound.items() for _ in (given if isinstance(given, tuple) else [given])]
        with Builder() as inner:
            inner.functions, inner.context = outer.functions, outer.context
            pairs = enumerate(zip(names, dtypes, strict=True))
            returned = self._python(*(inner.add("_Arg", name=name.lower(), T=t, index=i) for i, (name, t) in pairs))
            traced.single = not isinstance(returned, tuple | list | None)
            values = [returned] if traced.single else returned or []
            tensors = [
                inner.add("Identity", value, name="output") if not isinstance(value, Tensor) else inner.tensor(value)
                for value in values
            ]
        results = [(tensor.name, tensor.dtype.base) for tensor in tensors if tensor.dtype]
        returned_dtypes = [dtype for _, dtype in results]
        if traced.results not in (None, returned_dtypes):
            raise ArgumentError(f"{self._name} is said to return {traced.results}, but returns {returned_dtypes}.")
        bind = Binder(outer.context)
        effects = [node.name for node in inner.nodes.values() if bind(node).has_effect]
        function = define_function(traced.name, outer.context, inner.nodes.values(), results, effects)
        outer.functions[traced.name] = function
        traced.results, traced.stateful = returned_dtypes, function.signature.stateful

    def __repr__(self) -> str:
        return f"<wb.function {self._name}>"


class _Traced:
    """What a call needs to know of a Python function that was traced for one set of dtypes."""

    def __init__(self, name: str, returns: Any) -> None:
        self.name = name
        self.single = not isinstance(returns, tuple | list)
        self.results = None if returns is None else [DType.of(t) for t in ([returns] if self.single else returns)]
        self.stateful = False

    def shaped(self, outputs: Any) -> Any:
        """A call's tensors, one or several as the Python function returned them."""
        return outputs[0] if self.single else outputs


def function(python: Callable[..., Any] | None = None, *, name: str = "", returns: Any = None) -> Any:
    """Decorates a Python function of tensors, so that calling it adds a library function and a call to the graph.

    It gets all its tensors as arguments. One that calls itself must say what it `returns`: a dtype, or a list of them.
    """
    if python is None:
        return functools.partial(function, name=name, returns=returns)
    return TracedFunction(python, name, returns)


def _traced(python: Callable[..., Any], name: str, builder: Builder, tensors: Sequence[Tensor]) -> _Traced:
    wrapped = python if isinstance(python, TracedFunction) else TracedFunction(python, re.sub(r"\W", "_", name))
    return wrapped.traced(builder, [tensor.dtype for tensor in tensors])


def cond(
    pred: Any,
    then: Callable[..., Any],
    otherwise: Callable[..., Any],
    *operands: Any,
    name: str = "cond",
    lowered: bool = False,
) -> Any:
    """`then(*operands) if pred else otherwise(*operands)`, as an If node or, if `lowered`, as Switch and Merge."""
    builder = builder_for("cond", [pred, *operands])
    tensors = [builder.tensor(value, name=f"{name}/operand") for value in operands]
    first = _traced(then, f"{name}_then", builder, tensors)
    second = _traced(otherwise, f"{name}_else", builder, tensors)
    if first.results != second.results:
        raise ArgumentError(f"The branches of {name!r} must agree, but return {first.results} and {second.results}.")
    op = "If" if first.stateful or second.stateful else "StatelessIf"
    outputs = builder.add(
        op, pred, tensors, name=name, then_branch=first.name, else_branch=second.name, Tout=first.results
    )
    if lowered:
        _lower(builder, Lowerer.branch, first, second)
    return first.shaped(outputs)


def while_loop(
    test: Callable[..., Any], body: Callable[..., Any], *values: Any, name: str = "while", lowered: bool = False
) -> list[Tensor]:
    """`while test(*values): values = body(*values)`, as a While node or, if `lowered`, as a frame."""
    builder = builder_for("while_loop", values)
    tensors = [builder.tensor(value, name=f"{name}/initial") for value in values]
    first = _traced(test, f"{name}_cond", builder, tensors)
    second = _traced(body, f"{name}_body", builder, tensors)
    dtypes = [tensor.dtype and tensor.dtype.base for tensor in tensors]
    if second.results != dtypes:
        raise ArgumentError(f"The body of {name!r} must return what it takes, {dtypes}, but returns {second.results}.")
    op = "While" if first.stateful or second.stateful else "StatelessWhile"
    outputs: list[Tensor] = builder.add(op, tensors, name=name, cond=first.name, body=second.name)
    if lowered:
        _lower(builder, Lowerer.loop, first, second)
    return outputs


def _lower(builder: Builder, how: Callable[..., Any], *parts: _Traced) -> None:
    """Replaces the node that was added last."""
    _, node = builder.nodes.popitem()
    lowerer = Lowerer(node, Context(dict(builder.functions)), builder.namer, scalar_predicate=True)
    builder.nodes.update((new.name, new) for new in how(lowerer, *(FunctionRef(part.name) for part in parts)))


def graph_of(python: Callable[..., Any], dtypes: Sequence[DType | None]) -> Graph:
    """The graph that a function builds from placeholders of these types, with its results as the outputs."""
    with Builder() as builder:
        inputs = [builder.placeholder(f"input_{index}", dtype and dtype.base) for index, dtype in enumerate(dtypes)]
        try:
            results = python(*inputs)
        except TypeError as error:
            raise ArgumentError(
                f"The function must take the node's {counted(len(inputs), 'input')}: {error}."
            ) from error
        listed = results if isinstance(results, list | tuple) else [results]
        return builder.graph(**{f"output_{index}": builder.tensor(result) for index, result in enumerate(listed)})
