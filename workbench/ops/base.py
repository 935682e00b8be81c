"""The op protocol."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias, TypeVar

from workbench.errors import GraphError
from workbench.graph import (
    Array,
    Attrs,
    Context,
    DType,
    FunctionRef,
    Node,
    Quantization,
    Shape,
    Signature,
    Size,
    TensorType,
)
from workbench.graph.attributes import format_attr
from workbench.ops.codes import PackedCodes, ScaleInputs, shared_quantization
from workbench.ops.demands import Lookup
from workbench.ops.fact import Fact
from workbench.ops.ratios import ratios_of

T = TypeVar("T")

Value: TypeAlias = Any
"""What flows along an edge: an array, a numpy scalar in place of an array of rank 0, or the object behind a handle."""

Kernel: TypeAlias = Callable[..., Value]

Inferred: TypeAlias = Any
"""What a shape rule gives for an output: a sequence of sizes, None for an unknown rank, or a `Fact`."""

_ATTRIBUTE_TYPES: Mapping[str, type] = {"string": str, "int": int, "type": DType, "shape": Shape, "func": FunctionRef}


class Role(Enum):
    """What the executors and analyses must know about the few ops that are more than a kernel."""

    CONSTANT = auto()
    INPUT = auto()
    DEFAULT = auto()  # an input that has a value when it is not fed
    ARGUMENT = auto()
    RETURN = auto()
    CALL = auto()
    SWITCH = auto()
    MERGE = auto()
    ENTER = auto()
    EXIT = auto()
    NEXT = auto()
    CONDITION = auto()  # marks a loop's predicate
    TRIGGER = auto()  # runs even if its inputs are dead
    SEND = auto()
    RECEIVE = auto()


class Category(Enum):
    """The broad sorts of work that ops do. The value is the manual's name for it."""

    LAYER = "products and convolutions"
    MATH = "elementwise arithmetic"
    REDUCE = "reductions and searches"
    CONTROL = "control flow"
    STATE = "state and containers"
    TEXT = "text"
    GENERAL = "general"


class Expectation(NamedTuple):
    """The types that a node passes to a function, and those that it wants back. None stands for any type."""

    function: FunctionRef
    arguments: Sequence[DType | None]
    results: Sequence[DType | None]


class Sharing(Enum):
    """Whether the nodes that call one function share the state that its nodes own, such as a seeded random stream."""

    NEVER = auto()  # each has its own, as if the body stood in its place
    OUTERMOST = auto()  # they do, unless they lie in a function that is shared itself
    ALWAYS = auto()


class RunContext(Protocol):
    """What a kernel with `needs_context` can reach while it runs."""

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The session's metadata."""

    @property
    def assets(self) -> Mapping[bytes, bytes]:
        """The model's own asset files. A kernel never opens a file."""

    @property
    def rendezvous(self) -> Any:
        """This run's channel between memories, with `send(key, value)` and `receive(key)`."""

    @property
    def in_function(self) -> bool:
        """Whether the node lies in a function's body, and not in the graph itself."""

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        """The session's object with this key, made on first use."""

    def own_state(self, node: Node, create: Callable[[], T]) -> T:
        """The object that this node alone has, made on first use. `Sharing` says which calls share a body's."""

    def function(
        self, function: FunctionRef, caller: Node, label: str, *, loop: bool = False, sharing: Sharing = Sharing.NEVER
    ) -> Callable[..., Sequence[Value]]:
        """A library function, ready to be called with its arguments. With `loop`, each call is an iteration."""


class Op:
    """An op with its attributes given: its shape rule, its kernel and its traits.

    Each annotated field of a subclass is set from the attribute of that name, or from the signature's default.
    The methods take the inputs flat, one argument for each tensor. They return one result if the signature has
    exactly one output that is not a list, and otherwise a sequence. Nodes with equal attributes share an instance.
    """

    category: ClassVar[Category] = Category.GENERAL
    """What sort of work it does. This decides its colour, its row in the manual, and whether it counts as a layer."""
    allocates: ClassVar[bool] = False
    """Every result is newly allocated, and the kernel keeps no input. Such a result may later be overwritten."""
    view: ClassVar[bool] = False
    """The result is input 0 seen another way, each element once, or else a copy."""
    forwards: ClassVar[bool] = False
    """Output i is input i, and nothing is checked, so the node can be bypassed."""
    copies: ClassVar[bool] = False
    """It forwards, but into memory of its own, so a later write to a variable does not reach the result."""
    reads_variable: ClassVar[bool] = False
    """Its result is the whole value of the variable that it takes."""
    reads_item: ClassVar[bool] = False
    """It takes a `TensorList` and an index first, and gives that item if it was ever written."""
    is_initial_state: ClassVar[bool] = False
    """Its result is what a state is before the first run. The op that takes it keeps what it becomes."""
    only_waits: ClassVar[bool] = False
    """It takes and gives nothing, so waiting for it is waiting for all that it waits for."""
    elementwise: bool = False
    """Each result element depends only on the same element of the broadcast inputs."""
    effort = 1
    """If it `works_by_rows`, about how many times as long as an addition it takes."""
    commutative: ClassVar[bool] = False
    moves: slice | None = None
    """The inputs whose elements are only rearranged. The kernel must then work on object arrays too."""
    repeats: ClassVar[bool] = False
    """The result is input 0 with its elements repeated."""
    operator: ClassVar[str] = ""
    """Python's operator for what it does to two numbers or truths: +, -, *, / (of floats), "and" or a comparison."""
    settings: ClassVar[tuple[int, ...]] = ()
    """The operands that are no weights even if they are constant floats: scales, zero points and factors for sizes."""
    code_operands: ClassVar[tuple[int, ...]] = ()
    """The operands whose integers stand for real numbers, so that a constant there is a weight."""
    cache_results: ClassVar[tuple[int, ...]] = ()
    """The results that hold an attention's keys and values, for the next run to be fed."""
    gives_scale_at: ClassVar[int | None] = None
    """The result that is a scale, so that a constant which it is multiplied by is a scale too."""
    stored_bytes: int | None = None
    """What a constant takes in its file, if it is compressed there."""
    stands_for_constant: ClassVar[bool] = False
    """It takes the place of a constant whose values could not be read."""
    keeps_sign: bool = False
    """No result is negative unless an input is."""
    reads_shapes: ClassVar[bool] = False
    """The results depend on the shapes of the inputs, not on their values."""
    data_dependent: ClassVar[bool] = False
    """A result's size depends on the values in an input, as when elements are picked by a mask."""
    needs_context: bool = False
    """`run` takes a `RunContext` first. Each node gets its own instance, so `self.node` is that node."""
    skippable: bool = False
    """Stateful, yet nothing is lost if it is skipped: it only reads, or draws random numbers."""
    unpacks: ClassVar[bool] = False
    """It gives the values of its first input in another type, as is done to a weight that was stored small."""
    quantizes: ClassVar[bool] = False
    """Its only result is the codes for the real numbers in its first input. `scale_inputs` says by what rule."""
    gives_codes: ClassVar[bool] = False
    """Its inputs have the scale of its first result, which `result_quantization` reads from them."""
    dequantizes: ClassVar[bool] = False
    """It gives the real numbers that quantized values stand for. A runtime fuses it with the nodes that take them."""
    refusal: ClassVar[str] = ""
    """Why this op will never get a kernel, such as "it would run Python code from the file"."""
    host_memory: ClassVar[tuple[str, ...]] = ()
    """Inputs and outputs, by name, that stay in host memory on a device that has its own."""
    attribute_settings: ClassVar[Mapping[str, str]] = {}
    """The attributes that set a field of another name, each with that name."""
    gives_several = False
    """The methods return a sequence even for one output. For an `OperandOp` it may be longer than the outputs."""
    role: ClassVar[Role | None] = None
    _fields: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        annotations = cls.__annotations__.items()
        own = [name for name, kind in annotations if "ClassVar" not in str(kind)]  # a file may set no class attribute
        cls._fields = frozenset(own).union(*(getattr(base, "_fields", ()) for base in cls.__bases__))

    def __init__(self, node: Node, signature: Signature, context: Context) -> None:
        self.node = node
        self.signature = signature
        self.attrs: Attrs = {**signature.defaults, **node.attrs}
        self.context = context
        writes_a_reference = self.role is None and any(arg.is_ref for arg in signature.inputs)
        self.stateful = signature.stateful or writes_a_reference
        self.input_dtypes = [dtype for arg in signature.inputs for dtype in arg.dtypes(self.attrs)]
        self.output_dtypes: list[DType | None] = [d for arg in signature.outputs for d in arg.dtypes(self.attrs)]
        self.read_attributes()
        self.setup()

    def read_attributes(self) -> None:
        """Sets the annotated fields, and the `attribute_settings`."""
        for name, setting in self.attribute_settings.items():
            if name in self.attrs:
                setattr(self, setting, self.checked_attribute(name))
        for name in self._fields:
            if name in self.attrs:
                setattr(self, name, self.checked_attribute(name))
            elif not hasattr(self, name):
                self.require_attribute(name)

    def require_attribute(self, name: str) -> None:
        """Refuses a node that lacks one of its signature's attributes."""
        if name in self.signature.attrs and name not in self.attrs:
            raise GraphError(f"it lacks the attribute {name!r}, which has no default")

    def checked_attribute(self, name: str) -> Any:
        """An attribute's value, unless it is of another kind than the signature says."""
        value, kind = self.attrs[name], self.signature.attrs[name].kind if name in self.signature.attrs else ""
        is_list = kind.startswith("list(")
        wanted = _ATTRIBUTE_TYPES.get(kind[5:-1] if is_list else kind, object)
        items = value if is_list else (value,)
        if not isinstance(items, tuple) or not all(isinstance(item, wanted) for item in items):
            raise GraphError(f"its attribute {name!r} must be of the kind {kind}, but is {format_attr(value)}")
        return value

    def setup(self) -> None:
        """Checks the attributes and works out whatever depends only on them. Raises ValueError if they are wrong."""

    def infer(self, *inputs: Any, **_: Any) -> Inferred:
        """The shape rule, from the inputs' `Fact`s. It raises ShapeError for a contradiction.

        A size that cannot be known is `UNKNOWN`. The rule must hold in every run in which the kernel succeeds.
        """
        raise NotImplementedError

    def run(self, *inputs: Any, **_: Any) -> Value:
        """The kernel. It never writes to an input, and raises ValueError or IndexError for inputs that it refuses.

        Floating-point warnings are off. A string result of rank 0 may be plain `bytes`.
        """
        raise NotImplementedError

    def symbolic(self, *inputs: Any, **_: Any) -> Value:
        """The elements of small integer results, as object arrays of `int` and `Dim`, or None if nothing is known.

        It is asked only when some input is not a known constant.
        """
        return self._moved(inputs, lambda fact: fact.elements)

    def ratios(self, *inputs: Any, **_: Any) -> Value:
        """The elements of small float results that are scaled sizes, as object arrays of `Ratio`; or None."""
        return self._moved(inputs, ratios_of)

    def _moved(self, inputs: Sequence[Fact], elements_of: Callable[[Fact], Array | None]) -> Value:
        """What the kernel makes of symbolic elements, if it `moves` them."""
        if self.moves is None:
            return None
        moved = range(len(inputs))[self.moves]
        values = [elements_of(fact) if index in moved else fact.value for index, fact in enumerate(inputs)]
        return None if any(value is None for value in values) else self.run(*values)

    def specialize(self, *inputs: Any, **_: Any) -> Kernel:
        """A kernel for inputs of which these `Fact`s hold. It takes the same arguments as `run`."""
        return self.run

    def overwriting(self, *inputs: Any, **_: Any) -> Kernel | None:
        """A kernel that takes one more argument, writes the result there and returns it; None if there is none.

        That argument is one of the inputs: writable, of the result's dtype and shape, not of rank 0, and not always
        contiguous.
        """
        return None

    def finishing(self, *inputs: Any, **_: Any) -> Kernel | None:
        """A kernel that takes one more argument, a `Finish`, and calls that once for each block of its new result."""
        return None

    def works_by_rows(self, rank: int, inputs: Sequence[Fact]) -> bool:
        """Whether its kernel gives any rows of a result of this rank from the same rows of the broadcast inputs."""
        return self.elementwise

    def cost(self, *inputs: Any, **_: Any) -> int:
        """Roughly how many arithmetic steps `run` takes on these values. Heavy ops say more than their input size."""
        return sum(getattr(value, "size", 1) for value in inputs)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        """The exact count for its products and convolutions, if it `is_countable`; UNKNOWN if a shape is missing."""
        return 0

    @property
    def is_countable(self) -> bool:
        """Whether `multiply_adds` is right for it. A layer must say what it takes, even if that is 0."""
        return self.category is not Category.LAYER or type(self).multiply_adds is not Op.multiply_adds

    @property
    def own_weights(self) -> Sequence[Array]:
        """The parameters that it holds in its attributes."""
        return ()

    def is_setting(self, position: int) -> bool:
        """Whether one of the node's inputs is among the `settings`."""
        return position in self.settings

    def takes_codes_at(self, position: int) -> bool:
        """Whether one of the node's inputs is among the `code_operands`."""
        return position in self.code_operands

    def packed_codes(self, position: int, inputs: Sequence[Fact]) -> PackedCodes | None:
        """What one of the node's inputs holds, if each of its elements has several codes."""
        return None

    def scale_inputs(self, *inputs: Any) -> ScaleInputs | None:
        """If it `quantizes` or `dequantizes` by a scale and a zero point that are inputs: which, from their `Fact`s."""
        return None

    def round_trip(self, inputs: Sequence[Fact]) -> Kernel | None:
        """If it `quantizes`: one kernel for that and for dequantizing by the same terms, from floats and an `out`."""
        return None

    def result_quantization(self, *inputs: Fact) -> Quantization | None:
        """What the codes of its first result stand for, where the inputs decide that and not the node's types."""
        return None if self.moves is None else shared_quantization(inputs[self.moves])

    def lookup(self, *inputs: Any) -> Lookup | None:
        """Which input holds indices that must lie within an axis, given the inputs' `Fact`s."""
        return None

    def selection(self, *inputs: Any) -> Lookup | None:
        """As `lookup`, but also for an op that lets an index outside the axis pass, and selects nothing for it."""
        return self.lookup(*inputs)

    def progression(self, *inputs: Any) -> tuple[Size, Size] | None:
        """The first element and the step, if the result is a vector that counts evenly."""
        return None

    def is_repeatable(self, *inputs: Any) -> bool:
        """Whether every run on inputs of which these `Fact`s hold gives the same, so that the node may be folded."""
        return not (self.stateful or self.needs_context)

    @property
    def has_effect(self) -> bool:
        """Whether something is lost if the node is skipped: it writes, prints or asserts."""
        return self.stateful and not self.skippable and self.role is not Role.ARGUMENT

    @property
    def unpacks_codes(self) -> bool:
        """Whether it takes codes and gives their real numbers. One that only simulates quantization takes floats."""
        return self.dequantizes and self.unpacks

    @property
    def writes_reference(self) -> bool:
        """Whether it changes a reference variable."""
        return self.role is None and self.has_effect and any(dtype and dtype.is_ref for dtype in self.input_dtypes)

    @property
    def may_reshape_variable(self) -> bool:
        """Whether it may give a resource variable another shape than the one declared."""
        return False

    @property
    def owns_state(self) -> bool:
        """Whether results depend on state that belongs to this very node, which a copy of the node would not share."""
        return False

    @property
    def shares_state_by_name(self) -> bool:
        """Whether it shares its state with every node of the same name, in whichever function."""
        return False

    @property
    def has_rule(self) -> bool:
        return type(self).infer is not Op.infer

    @classmethod
    def defines_kernel(cls) -> bool:
        """Whether nodes of this class can run: it has a kernel, or a role that the executors play."""
        return cls.run is not Op.run or cls.role is not None

    @property
    def has_kernel(self) -> bool:
        return self.defines_kernel()

    @property
    def functions(self) -> list[FunctionRef]:
        """The library functions that this op may call."""
        return [function for _, function in self.function_attrs]

    @property
    def function_attrs(self) -> list[tuple[str, FunctionRef]]:
        """Each function that the attributes name, after the name of its attribute."""
        found = []
        for name, value in self.attrs.items():
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, FunctionRef) and item.name:
                    found.append((name, item))
        return found

    def expectations(self) -> list[Expectation]:
        """What the op demands of each function that it calls."""
        return []

    def type_of_output(self, index: int) -> TensorType:
        """The dtype of one output, with its quantization."""
        ports = self.node.ports
        return TensorType(self.output_dtype(index), _entry(ports.output_quantization, index) if ports else None)

    @property
    def types_of_outputs(self) -> list[TensorType]:
        return [self.type_of_output(index) for index in range(len(self.output_dtypes))]

    @property
    def types_of_inputs(self) -> list[TensorType]:
        quantization = self.node.ports.input_quantization if self.node.ports else ()
        return [TensorType(dtype, _entry(quantization, index)) for index, dtype in enumerate(self.input_dtypes)]

    @cached_property
    def zero(self) -> int:
        """What stands for 0 in its first output."""
        quantization = self.type_of_output(0).quantization
        return 0 if quantization is None else quantization.zero_points[0]

    @property
    def obeys_laws(self) -> bool:
        """Whether the laws of its family hold for it. With quantized types they do only if it just moves the codes."""
        ports = self.node.ports
        if ports is None or not (ports.input_quantization or ports.output_quantization):
            return True
        if self.moves is None:
            return False
        first, *others = {each.quantization for each in (*self.types_of_inputs[self.moves], *self.types_of_outputs)}
        return not others and first is not None and first.axis is None

    def output_dtype(self, index: int) -> DType | None:
        """The dtype of one output; None if it is not known, or if there is no such output."""
        return self.output_dtypes[index] if index < len(self.output_dtypes) else None

    def each(self, result: Any) -> Sequence[Any]:
        """What a method returned, as one item for each output."""
        return (result,) if self.signature.has_one_output else result or ()

    def unknown_outputs(self) -> list[Fact]:
        return [Fact(each.dtype, None, quantization=each.quantization) for each in self.types_of_outputs]


def _entry(quantization: Sequence[Quantization | None], index: int) -> Quantization | None:
    return quantization[index] if index < len(quantization) else None
