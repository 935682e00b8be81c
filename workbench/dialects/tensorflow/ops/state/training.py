"""Optimizer steps, each for references and resources, dense and by rows.

A step is a function of the variables' values and the other inputs, in the order of the dense op's signature. It returns
the variables' new values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.catalogue import catalogued
from workbench.dialects.tensorflow.ops.state.variables import variable_dims
from workbench.dialects.tensorflow.registry import register_variant
from workbench.graph import Array, Attrs
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same_dims

OptimizerStep = Callable[..., Sequence[Any]]


class Apply(Op):
    """Takes one `step` on its leading inputs, which are variables, while it holds their locks."""

    category = Category.STATE
    step: ClassVar[OptimizerStep]
    sparse: ClassVar[bool]
    """Whether the gradient is for some rows only, whose indices follow it."""

    def setup(self) -> None:
        arguments = self.signature.inputs
        self.count = sum(argument.is_ref or argument.dtype == "resource" for argument in arguments)
        self.gradient = next(index for index, argument in enumerate(arguments) if argument.name in ("grad", "delta"))

    def infer(self, *inputs: Fact) -> Inferred:
        shapes = [*map(variable_dims, inputs[: self.count]), None if self.sparse else inputs[self.gradient].dims]
        dims = same_dims(*shapes, what="variables' and gradient's shapes")
        return dims if self.output_dtypes else ()

    def run(self, *inputs: Value) -> Value:
        variables, rest = inputs[: self.count], list(inputs[self.count :])
        at = self.gradient - self.count
        indices = rest.pop(at + 1) if self.sparse else None
        if any(value.ndim for index, value in enumerate(rest) if index != at):
            raise ValueError("its rates and other settings must be scalars")
        with ExitStack() as held:
            for variable in sorted(variables, key=id):
                held.enter_context(variable.lock)
            values = [variable.read() for variable in variables]
            same_dims(*[value.shape for value in values], what="variables' shapes")
            new = self._dense(values, rest, at) if indices is None else self._by_rows(values, rest, at, indices)
            for variable, value in zip(variables, new, strict=True):
                variable.assign(value)
        return variables[0] if self.output_dtypes else ()

    def _dense(self, values: list[Array], rest: list[Array], at: int) -> list[Array]:
        same_dims(values[0].shape, rest[at].shape, what="variable's and gradient's shapes")
        results = type(self).step(self.attrs, *map(widened, values + rest))
        return [narrowed(result, value) for result, value in zip(results, values, strict=True)]

    def _by_rows(self, values: list[Array], rest: list[Array], at: int, indices: Array) -> list[Array]:
        """A row that is named several times takes one step for each, in order."""
        values, gradient = [value.copy() for value in values], rest[at]
        same_dims(gradient.shape[:1], indices.shape, what="counts of gradient rows and indices")
        check_indices(indices, len(values[0]))
        while len(indices):
            rows, first = np.unique(indices, return_index=True)
            rest[at] = gradient[first]
            for value, new in zip(values, self._dense([value[rows] for value in values], rest, at), strict=True):
                value[rows] = new
            indices, gradient = np.delete(indices, first), np.delete(gradient, first, 0)
        return values


def _optimizer(name: str) -> Callable[[OptimizerStep], OptimizerStep]:
    """Registers a step as each form of the op that TensorFlow has."""

    def register(step: OptimizerStep) -> OptimizerStep:
        for prefix, sparse in (("", False), ("Resource", False), ("Sparse", True), ("ResourceSparse", True)):
            if catalogued(f"{prefix}Apply{name}"):
                register_variant(Apply, f"{prefix}Apply{name}", step=step, sparse=sparse)
        return step

    return register


@_optimizer("GradientDescent")
def _descent(_: Attrs, var: Array, rate: Array, grad: Array) -> Sequence[Value]:
    return (var - grad * rate,)


@_optimizer("ProximalGradientDescent")
def _proximal(_: Attrs, var: Array, rate: Array, l1: Array, l2: Array, grad: Array) -> Sequence[Value]:
    moved = var - grad * rate
    return (np.sign(moved) * np.maximum(np.abs(moved) - rate * l1, 0) / (1 + l2 * rate),)


@_optimizer("Momentum")
def _momentum(attrs: Attrs, var: Array, accum: Array, rate: Array, grad: Array, momentum: Array) -> Sequence[Value]:
    accum = accum * momentum + grad
    return var - rate * (grad + accum * momentum if attrs["use_nesterov"] else accum), accum


@_optimizer("KerasMomentum")
def _velocity(attrs: Attrs, var: Array, accum: Array, rate: Array, grad: Array, momentum: Array) -> Sequence[Value]:
    accum = accum * momentum - grad * rate
    return var + (accum * momentum - grad * rate if attrs["use_nesterov"] else accum), accum


@_optimizer("Adagrad")
@_optimizer("AdagradV2")
def _adagrad(attrs: Attrs, var: Array, accum: Array, rate: Array, *rest: Array) -> Sequence[Value]:
    *epsilon, grad = rest
    accum = accum + grad * grad if attrs["update_slots"] else accum
    return var - grad * rate / (np.sqrt(accum) + sum(epsilon)), accum


@_optimizer("ProximalAdagrad")
def _proximal_adagrad(attrs: Attrs, var: Array, accum: Array, rate: Array, *rest: Array) -> Sequence[Value]:
    accum = accum + np.square(rest[-1])
    return *_proximal(attrs, var, rate / np.sqrt(accum), *rest), accum


@_optimizer("Adadelta")
def _adadelta(_: Attrs, var: Array, accum: Array, updates: Array, *rest: Array) -> Sequence[Value]:
    rate, rho, epsilon, grad = rest
    accum = accum * rho + grad * grad * (1 - rho)
    update = np.sqrt(updates + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - update * rate, accum, updates * rho + update * update * (1 - rho)


@_optimizer("RMSProp")
def _rms_prop(_: Attrs, var: Array, squares: Array, velocity: Array, *rest: Array) -> Sequence[Value]:
    rate, rho, momentum, epsilon, grad = rest
    squares = squares + (grad * grad - squares) * (1 - rho)
    velocity = velocity * momentum + grad * rate / np.sqrt(squares + epsilon)
    return var - velocity, squares, velocity


@_optimizer("CenteredRMSProp")
def _centered(_: Attrs, var: Array, mean: Array, squares: Array, velocity: Array, *rest: Array) -> Sequence[Value]:
    rate, rho, momentum, epsilon, grad = rest
    squares, mean = squares + (grad * grad - squares) * (1 - rho), mean + (grad - mean) * (1 - rho)
    velocity = velocity * momentum + grad * rate / np.sqrt(squares - mean * mean + epsilon)
    return var - velocity, mean, squares, velocity


@_optimizer("Adam")
@_optimizer("AdamWithAmsgrad")
def _adam(attrs: Attrs, var: Array, m: Array, v: Array, *rest: Array) -> Sequence[Value]:
    *peak, power1, power2, rate, beta1, beta2, epsilon, grad = rest
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    peak = [np.maximum(value, v) for value in peak]
    direction = grad * (1 - beta1) + beta1 * m if attrs.get("use_nesterov") else m
    rate = rate * np.sqrt(1 - power2) / (1 - power1)
    return var - direction * rate / (np.sqrt(peak[0] if peak else v) + epsilon), m, v, *peak


@_optimizer("AdaMax")
def _adamax(_: Attrs, var: Array, m: Array, v: Array, *rest: Array) -> Sequence[Value]:
    power1, rate, beta1, beta2, epsilon, grad = rest
    m, v = m + (grad - m) * (1 - beta1), np.maximum(beta2 * v, np.abs(grad))
    return var - rate / (1 - power1) * m / (v + epsilon), m, v


@_optimizer("Ftrl")
@_optimizer("FtrlV2")
def _ftrl(attrs: Attrs, var: Array, accum: Array, linear: Array, *rest: Array) -> Sequence[Value]:
    grad, rate, l1, l2, *shrinkage, power = rest
    grown = accum + grad * grad
    scale = rate if attrs["multiply_linear_by_lr"] else 1
    linear = linear + scale * (grad + 2 * sum(shrinkage) * var - (grown**-power - accum**-power) / rate * var)
    quadratic = scale * (grown**-power / rate + 2 * l2)
    return (np.clip(linear, -l1 * scale, l1 * scale) - linear) / quadratic, grown, linear
