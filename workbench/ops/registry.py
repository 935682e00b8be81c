"""Finds the op for a node."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

from workbench.errors import ArgumentError
from workbench.graph import Context, Graph, Node, Signature
from workbench.ops.base import Op, Role
from workbench.ops.catalogue import catalogued
from workbench.ops.fact import SMALL

OpClass = TypeVar("OpClass", bound=type[Op])

_classes: dict[str, type[Op]] = {}
_stated_signatures: dict[str, Signature] = {}
_guessed_signatures: dict[str, Signature] = {}
_revision = 0


def op(*names: str) -> Callable[[OpClass], OpClass]:
    """Registers a class as these TensorFlow ops, whose signatures are in the catalogue."""

    def register(cls: OpClass) -> OpClass:
        for name in names:
            if name in _classes:
                raise ArgumentError(f"The op {name} is registered twice.")
            _classes[name] = cls
        return cls

    return register


def register_custom(name: str, cls: type[Op], signature: Signature, *, guessed: bool) -> None:
    """Registers a user's op, in place of any earlier one of that name. A `guessed` signature yields to any other."""
    global _revision
    _load_families()
    _classes[name] = cls
    _stated_signatures.pop(name, None)
    (_guessed_signatures if guessed else _stated_signatures)[name] = signature
    _revision += 1


def revision() -> int:
    """Changes whenever a user registers an op, so that what was worked out before can be dropped."""
    return _revision


@cache
def _load_families() -> None:
    package = importlib.import_module("workbench.dialects.tensorflow.ops")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)


def registered_ops() -> Mapping[str, type[Op]]:
    """Every op that has a shape rule or a kernel."""
    _load_families()
    return _classes


def custom_ops() -> set[str]:
    """The names of the ops that a user has registered."""
    return {*_stated_signatures, *_guessed_signatures}


def signature_of(name: str, context: Context | None = None) -> Signature | None:
    """The signature of a library function, a user's op, a TensorFlow op, or an op that the file declares."""
    if context and name in context.functions:
        return context.functions[name].signature
    declared = context.declared_ops.get(name) if context else None
    return _stated_signatures.get(name) or catalogued(name) or declared or _guessed_signatures.get(name)


def standalone(name: str, **attrs: object) -> Op:
    """A registered op outside any graph, for an op that is built on another."""
    return registered_ops()[name](Node(name, name, attrs=attrs), signature_of(name) or Signature(name), Context())


class UnknownOp(Op):
    """An op whose signature nobody gave. It may have any number of outputs, and it may have state."""


class BrokenOp(Op):
    """Stands for a node whose attributes or inputs its op refuses."""

    problem = ""


class Binder:
    """Gives each node its `Op`, sharing one between nodes that share their attributes. It never raises."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._revision = _revision
        self._classes = registered_ops()
        self._bound: dict[tuple[str, int, int], Op] = {}  # an Op holds its node, so no id is ever reused
        self._by_node: dict[Node, Op] = {}

    @staticmethod
    def of(graph: Graph) -> Binder:
        """The binder that all graphs with this graph's context share."""
        return Binder.of_context(graph.context)

    @staticmethod
    def of_context(context: Context) -> Binder:
        binder: Binder | None = context.memo.get(Binder)
        if binder is None or binder._revision != _revision:
            binder = context.memo[Binder] = Binder(context)
        return binder

    def __call__(self, node: Node) -> Op:
        key = node.op, id(node.attrs), len(node.inputs)
        bound = self._bound.get(key) or self._by_node.get(node)
        if bound is None:
            bound = self._bind(node)
            if bound.needs_context:
                self._by_node[node] = bound
            elif not (bound.role is Role.CONSTANT and node.attrs["value"].size > SMALL):  # that would pin a weight
                self._bound[key] = bound
        return bound

    def _bind(self, node: Node) -> Op:
        signature = signature_of(node.op, self.context)
        if signature is None:
            return UnknownOp(node, Signature(node.op, stateful=True), self.context)
        cls = self._classes.get("_DirectCall" if node.op in self.context.functions else node.op, Op)
        try:
            bound = cls(node, signature, self.context)
            if len(bound.input_dtypes) != len(node.inputs) and self._counts_are_given(bound):
                raise ValueError(f"it has {len(node.inputs)} inputs, but {node.op} takes {len(bound.input_dtypes)}")
            return bound
        except Exception as error:  # attributes come from a file, so they can be wrong in any way
            return self._broken(node, signature, str(error))

    @staticmethod
    def _counts_are_given(bound: Op) -> bool:
        return all((arg.count_attr or arg.types_attr) in bound.attrs for arg in bound.signature.inputs if arg.is_list)

    def _broken(self, node: Node, signature: Signature, problem: str) -> Op:
        try:
            broken = BrokenOp(node, signature, self.context)
        except ValueError:
            broken = BrokenOp(node, Signature(node.op, stateful=signature.stateful), self.context)
        broken.problem = problem
        return broken
