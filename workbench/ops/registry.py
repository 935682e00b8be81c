"""A dialect's ops by name: its own, and those that the user has registered."""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TypeVar, cast

from workbench.errors import ArgumentError
from workbench.graph import ArgSpec, AttrSpec, Context, Node, Signature
from workbench.ops.base import Op, Role

OpClass = TypeVar("OpClass", bound=type[Op])

_RESULT_TYPES = "_result_types"
_revision = 0


def revision() -> int:
    """Changes whenever a user registers an op, so that what was worked out before can be dropped."""
    return _revision


def variant(base: OpClass, **attributes: object) -> OpClass:
    """A subclass with these class attributes. A function becomes a static method, and so gets no `self`."""
    members = {name: staticmethod(value) if callable(value) else value for name, value in attributes.items()}
    return cast(OpClass, type(base.__name__, (base,), members))


class Registry:
    """The class and the signature for each op name of one dialect. No name is ever looked up in another dialect.

    The classes register themselves when the modules of `package` are imported, which happens on first use.
    `catalogue` gives the format's own signature for a name, and `function_call` names the op that stands in for a
    node whose op is a library function.
    """

    def __init__(
        self, package: str, catalogue: Callable[[str], Signature | None] = lambda name: None, function_call: str = ""
    ) -> None:
        self.catalogue = catalogue
        self._package = package
        self._function_call = function_call
        self._builtin: dict[str, type[Op]] = {}
        self._stated_signatures: dict[str, Signature] = {}
        self._guessed_signatures: dict[str, Signature] = {}
        self._by_family: dict[type[Op], str | None] = {}
        self._by_roles: dict[tuple[Role, ...], frozenset[str]] = {}

    def register(self, *names: str) -> Callable[[OpClass], OpClass]:
        """Decorates a class to make it these ops of the dialect, whose signatures are in the catalogue."""

        def register(cls: OpClass) -> OpClass:
            for name in names:
                if name in self._builtin:
                    raise ArgumentError(f"The op {name} is registered twice.")
                self._builtin[name] = cls
            return cls

        return register

    def register_variant(self, base: type[Op], names: str, **attributes: object) -> None:
        """Registers a `variant` of a class, such as a family, as the ops named with spaces between them."""
        self.register(*names.split())(variant(base, **attributes))

    def register_families(self, families: Mapping[str, type[Op]], **attributes: object) -> None:
        """Registers a variant of each family, under its key."""
        for names, family in families.items():
            self.register_variant(family, names, **attributes)

    def register_custom(self, name: str, cls: type[Op], signature: Signature, *, guessed: bool) -> None:
        """Registers a user's op, in place of any earlier one. A `guessed` signature yields to any other."""
        global _revision
        self.classes[name] = cls
        self._stated_signatures.pop(name, None)
        signatures = self._guessed_signatures if guessed else self._stated_signatures
        signatures[name] = signature
        _revision += 1

    @cached_property
    def builtin(self) -> Mapping[str, type[Op]]:
        """The dialect's own classes, whatever a user has registered over them."""
        package = importlib.import_module(self._package)
        for module in pkgutil.walk_packages(getattr(package, "__path__", ()), f"{self._package}."):
            importlib.import_module(module.name)
        return self._builtin

    @cached_property
    def classes(self) -> dict[str, type[Op]]:
        """Every op that has a shape rule or a kernel."""
        return dict(self.builtin)

    def builtin_name(self, bound: Op) -> str | None:
        """The name of a bound op, if it is the dialect's op of that name: not a user's, a function or a faulty node."""
        return bound.node.op if type(bound) is self.builtin.get(bound.node.op) else None

    def name_in(self, family: type[Op]) -> str | None:
        """The first of the dialect's own ops that belongs to a family."""
        if family not in self._by_family:
            members = (name for name, cls in self.builtin.items() if issubclass(cls, family))
            self._by_family[family] = next(members, None)
        return self._by_family[family]

    def with_role(self, *roles: Role) -> frozenset[str]:
        """The names of the dialect's own ops that have one of these roles."""
        if roles not in self._by_roles:
            self._by_roles[roles] = frozenset(name for name, cls in self.builtin.items() if cls.role in roles)
        return self._by_roles[roles]

    def resolve(self, node: Node, context: Context) -> tuple[type[Op] | None, Signature]:
        """A node's class and signature. There is no class for an op that nobody has described."""
        signature = self.signature(node.op, context)
        if signature is None:
            return None, Signature(node.op, stateful=True)
        return self.class_for(node.op, context), signature

    def class_for(self, name: str, context: Context) -> type[Op]:
        """The class for a node's op; the bare `Op` for one that has neither a rule nor a kernel."""
        return self.classes.get(self._function_call if name in context.functions else name, Op)

    def signature(self, name: str, context: Context | None = None) -> Signature | None:
        """The signature of a library function, a user's op, one of the format's ops, or one that the file declares."""
        if context and name in context.functions:
            return context.functions[name].signature
        declared = context.declared_ops.get(name) if context else None
        stated, guessed = self._stated_signatures.get(name), self._guessed_signatures.get(name)
        return stated or self.catalogue(name) or declared or guessed


class PortsRegistry(Registry):
    """For a format whose nodes have their types in their ports. The catalogue gives attributes and state."""

    def resolve(self, node: Node, context: Context) -> tuple[type[Op] | None, Signature]:
        known = self.catalogue(node.op)
        cls = self.classes.get(node.op, None if known is None else Op)
        signature = signature_by_ports(node, known or Signature(node.op, stateful=cls is None))
        return cls, _with_a_list_of_outputs(signature) if cls and cls.gives_several else signature


def _with_a_list_of_outputs(signature: Signature) -> Signature:
    types = AttrSpec("list(type)", tuple(arg.dtype for arg in signature.outputs))
    outputs = (ArgSpec("outputs", types_attr=_RESULT_TYPES),)
    return dataclasses.replace(signature, outputs=outputs, attrs={**signature.attrs, _RESULT_TYPES: types})


def signature_by_ports(node: Node, signature: Signature) -> Signature:
    """A signature with an argument for each of a node's own inputs and outputs."""
    ports = node.whole_ports
    inputs = tuple(ArgSpec("input", dtype) for dtype in ports.input_dtypes)
    outputs = tuple(ArgSpec("output", dtype) for dtype in ports.declared_outputs)
    return dataclasses.replace(signature, inputs=inputs, outputs=outputs)
