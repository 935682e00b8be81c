"""Reference variables and resource variables. Both flow as a `Variable`, so most ops serve the two."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import NO_SHARED_NAME, op, register_variant, standalone
from workbench.graph import UNKNOWN, Array, DType, Node, Shape
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Contents, Dims, Fact, declared, format_dims
from workbench.ops.roles import HandleOp, VariableOp
from workbench.ops.rules import same_dims
from workbench.ops.values import Variable, own_copy


def variable_dims(handle: Fact) -> Dims | None:
    """The shape of the variable behind a reference or a resource."""
    if handle.dtype is not None and handle.dtype.is_ref:
        return handle.dims
    return handle.held.dims if handle.held else None


class _NamedVariable(VariableOp):
    """Gives the session's variable of its shared name, or else of its node's name."""

    category = Category.STATE
    dtype: DType
    shape: Shape

    @property
    def value_dtype(self) -> DType:
        return self.dtype

    @property
    def dims(self) -> Dims | None:
        return declared(self.shape)

    @property
    def owns_state(self) -> bool:
        return self.attrs.get("shared_name", "") in ("", NO_SHARED_NAME)

    @property
    def name(self) -> str:
        return self.node.name if self.owns_state else str(self.attrs["shared_name"])

    @property
    def key(self) -> Hashable:
        return "variable", self.attrs.get("container", ""), self.name

    def create(self) -> Variable:
        return Variable(self.name, self.dtype)


@op("VariableV2")
class ReferenceVariable(_NamedVariable):
    def infer(self) -> Inferred:
        return self.dims


@op("Variable")
class OldVariable(ReferenceVariable):
    @property
    def dims(self) -> Dims | None:
        return declared(self.shape) or None  # it could not tell a scalar from an unknown shape


@op("VarHandleOp")
class ResourceVariable(_NamedVariable, HandleOp):
    def without_shape(self) -> Node:
        return self.node._replace(attrs={**self.node.attrs, "shape": Shape(None)})

    def infer(self) -> Inferred:
        return Fact(None, (), held=Contents(self.dims))


@op("TemporaryVariable")
class TemporaryVariable(Op):
    category = Category.STATE
    skippable = True
    dtype: DType
    shape: Shape

    def infer(self) -> Inferred:
        return declared(self.shape)

    def run(self) -> Value:
        variable = Variable("temporary", self.dtype)
        variable.assign(np.zeros([size or 0 for size in self.shape.dims or ()], self.dtype.numpy))
        return variable


@op("ReadVariableOp", "DestroyTemporaryVariable")
class ReadVariable(Op):
    category = Category.STATE
    reads_variable = True
    skippable = True
    host_memory = ("resource",)

    def infer(self, handle: Fact) -> Inferred:
        return variable_dims(handle)

    def run(self, variable: Variable) -> Value:
        if variable.dtype != self.output_dtypes[0]:
            raise ValueError(f"it reads {self.output_dtypes[0]}, but {variable} holds {variable.dtype}")
        return variable.read()


@op("ResourceGather")
class ResourceGather(Op):
    """GatherV2 on a variable's value, along the first axis after the batch."""

    category = Category.STATE
    allocates = True
    skippable = True
    batch_dims: int

    def setup(self) -> None:
        self.gather = standalone("GatherV2", batch_dims=self.batch_dims)
        self.axis = np.array(self.batch_dims)

    def infer(self, handle: Fact, indices: Fact) -> Inferred:
        return self.gather.infer(Fact(None, variable_dims(handle)), indices, Fact.of(self.axis))

    def run(self, variable: Variable, indices: Array) -> Value:
        return self.gather.run(variable.read(), indices, self.axis)

    def lookup(self, handle: Fact, indices: Fact) -> Lookup | None:
        return Lookup(1, Fact(None, variable_dims(handle)).size_of(self.batch_dims))


@op("ResourceGatherNd")
class ResourceGatherNd(Op):
    """GatherNd on a variable's value."""

    category = Category.STATE
    allocates = True
    skippable = True

    def setup(self) -> None:
        self.gather = standalone("GatherNd")

    def infer(self, handle: Fact, indices: Fact) -> Inferred:
        return self.gather.infer(Fact(None, variable_dims(handle)), indices)

    def run(self, variable: Variable, indices: Array) -> Value:
        return self.gather.run(variable.read(), indices)


@op("VarIsInitializedOp", "IsVariableInitialized")
class IsInitialized(Op):
    category = Category.STATE
    skippable = True

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def run(self, variable: Variable) -> Value:
        return np.bool_(variable.value is not None)


@op("VariableShape")
class VariableShape(Op):
    category = Category.STATE
    skippable = True
    out_type: DType

    def infer(self, handle: Fact) -> Inferred:
        dims = variable_dims(handle)
        return (UNKNOWN if dims is None else len(dims),)

    def symbolic(self, handle: Fact) -> Value:
        dims = variable_dims(handle)
        return None if dims is None else np.array(dims, object)

    def run(self, variable: Variable) -> Value:
        return np.array(variable.read().shape, self.out_type.numpy)


class _Writes(Op):
    """An op that changes a variable. The one for a reference gives it back; the one for a resource gives nothing."""

    category = Category.STATE

    def gives(self, result: Value) -> Value:
        return result if self.output_dtypes else ()


@op("DisableCopyOnRead")
class DisableCopyOnRead(Op):
    category = Category.STATE
    skippable = True

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def run(self, variable: Variable) -> Value:
        return ()


@op("DestroyResourceOp")
class DestroyVariable(Op):
    category = Category.STATE
    ignore_lookup_error: bool

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def run(self, resource: Value) -> Value:
        if isinstance(resource, Variable):
            if resource.value is None and not self.ignore_lookup_error:
                raise ValueError(f"the variable {resource.name!r} has no value, so there is nothing to destroy")
            resource.clear()
        return ()


@op("Assign", "AssignVariableOp")
class Assign(_Writes):
    validate_shape: bool

    @property
    def may_reshape_variable(self) -> bool:
        return not self.validate_shape and not self.output_dtypes

    def infer(self, handle: Fact, value: Fact) -> Inferred:
        if self.output_dtypes and not self.validate_shape:
            return value.dims
        return self.gives(same_dims(variable_dims(handle), value.dims, what="variable's shape and the new value's"))

    def run(self, variable: Variable, value: Value) -> Value:
        with variable.lock:
            if self.validate_shape and variable.value is not None:
                same_dims(variable.value.shape, value.shape, what="variable's shape and the new value's")
            variable.assign(own_copy(value))  # it may be the caller's feed
        return self.gives(variable)


class _Update(_Writes):
    """Combines a variable with a value of the same shape."""

    combine: ClassVar[np.ufunc]

    def infer(self, handle: Fact, value: Fact) -> Inferred:
        return self.gives(same_dims(variable_dims(handle), value.dims, what="variable's shape and the update's"))

    def run(self, variable: Variable, value: Array) -> Value:
        with variable.lock:
            same_dims(variable.read().shape, value.shape, what="variable's shape and the update's")
            variable.assign(self.combine(variable.read(), value))
        return self.gives(variable)


@op("AssignAdd", "AssignAddVariableOp")
class AssignAdd(_Update):
    combine = np.add


@op("AssignSub", "AssignSubVariableOp")
class AssignSub(_Update):
    combine = np.subtract


@op("CountUpTo", "ResourceCountUpTo")
class CountUpTo(Op):
    category = Category.STATE
    limit: int

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def run(self, variable: Variable) -> Value:
        with variable.lock:
            before = variable.read()
            if before >= self.limit:
                raise ValueError(f"the count has reached its limit of {self.limit}")
            variable.assign(before + 1)
        return before


def _check_range(indices: Array, sizes: Value) -> None:
    outside = (indices < 0) | (indices >= sizes)
    if outside.any():
        raise IndexError(f"the index {np.asarray(indices)[outside].flat[0]} is outside the variable's {sizes} rows")


class _Scatter(_Writes):
    """Applies updates to the rows of a variable, or to the parts at given coordinates."""

    apply: ClassVar[Callable[[Array, Value, Array], object]]
    by_coordinates: ClassVar[bool]
    bad_indices_policy: str = ""

    def infer(self, handle: Fact, indices: Fact, updates: Fact) -> Inferred:
        return self.gives(variable_dims(handle))

    def run(self, variable: Variable, indices: Array, updates: Array) -> Value:
        coordinates = np.asarray(indices) if self.by_coordinates else np.asarray(indices)[..., None]
        depth = coordinates.shape[-1]
        with variable.lock:
            value = variable.read().copy()
            expected = (*coordinates.shape[:-1], *value.shape[depth:])
            if updates.shape != expected and (updates.shape or self.by_coordinates):
                raise ValueError(
                    f"the updates have the shape {format_dims(updates.shape)}, not {format_dims(expected)}"
                )
            if self.bad_indices_policy == "IGNORE":
                inside = ((coordinates >= 0) & (coordinates < value.shape[:depth])).all(-1)
                coordinates, updates = coordinates[inside], updates[inside]
            _check_range(coordinates, value.shape[:depth])
            type(self).apply(value, tuple(np.moveaxis(coordinates, -1, 0)), updates)
            variable.assign(value)
        return self.gives(variable)


def _divide_at(value: Array, where: Value, by: Array) -> None:
    if value.dtype.kind not in "iu":
        return np.divide.at(value, where, by)
    if not np.all(by):
        raise ValueError("integer division by zero")
    signs = np.sign(value)  # TensorFlow rounds towards zero
    np.multiply.at(signs, where, np.sign(by))
    np.floor_divide.at(np.abs(value, out=value), where, np.abs(by))
    value *= signs
    return None


def _scatter(name: str, apply: Callable[..., object], *, by_coordinates: bool = False) -> None:
    register_variant(_Scatter, f"{name} Resource{name}", apply=apply, by_coordinates=by_coordinates)


_scatter("ScatterUpdate", operator.setitem)
_scatter("ScatterAdd", np.add.at)
_scatter("ScatterSub", np.subtract.at)
_scatter("ScatterMul", np.multiply.at)
_scatter("ScatterDiv", _divide_at)
_scatter("ScatterMin", np.minimum.at)
_scatter("ScatterMax", np.maximum.at)
_scatter("ScatterNdUpdate", operator.setitem, by_coordinates=True)
_scatter("ScatterNdAdd", np.add.at, by_coordinates=True)
_scatter("ScatterNdSub", np.subtract.at, by_coordinates=True)
_scatter("ScatterNdMin", np.minimum.at, by_coordinates=True)
_scatter("ScatterNdMax", np.maximum.at, by_coordinates=True)
