"""What a tensor's numbers stand for, as the ops around it tell: filters, feature maps in some layout, or scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from workbench.analysis.ends import ranked_ends
from workbench.families.convolution import Filtering
from workbench.families.reductions import Softmax
from workbench.families.windows import Windowed
from workbench.feeds.labels import labels_for
from workbench.graph import Array, DType, Quantization, node_name
from workbench.ops import Fact, Op, Role, dialect_of
from workbench.ops.codes import quantization_from
from workbench.ops.roles import CallOp
from workbench.views.model.diagram import Diagram

_FURTHEST = 32  # nodes that are looked at around a tensor
_FEWEST_CLASSES = 3  # of an output that nothing else marks as scores


class Meaning(NamedTuple):
    """How to read a value."""

    kind: Literal["plain", "filters", "scores"] = "plain"
    channels_first: bool = False
    """Whether the height and the width of feature maps are the last axes."""
    filter_axes: tuple[int, ...] = ()
    """Those of filters, in the order [*window, depth, count]."""
    labels: Sequence[str] | None = None


class Codes(NamedTuple):
    array: Array
    quantization: Quantization


class TensorValue(NamedTuple):
    """A value to show. `place` is the index of an element to show it at, in place of the first."""

    array: Array
    meaning: Meaning = Meaning()
    place: tuple[int, ...] | None = None
    codes: Codes | None = None
    """What is stored, if `array` has the real numbers that a quantized tensor stands for."""


class _Use(NamedTuple):
    """A node that takes a tensor, and at which input."""

    node: int
    position: int


def value_of(diagram: Diagram, tensor: str, array: Array) -> TensorValue:
    """The value of one of a diagram's tensors, in real numbers."""
    if node_name(tensor) not in diagram.outline.index:
        return TensorValue(array)
    quantization = quantization_of(diagram, tensor) if DType.of(array.dtype).is_integer else None
    codes = None if quantization is None else Codes(array, quantization)
    array = array if quantization is None else quantization.real(array)
    meaning = _as_filters(diagram, tensor, array) or _as_scores(diagram, tensor, array)
    if meaning is None and array.ndim == 4:
        meaning = Meaning(channels_first=_has_channels_first(diagram, tensor, array.shape))
    return TensorValue(array, meaning or Meaning(), codes=codes)


def quantization_of(diagram: Diagram, tensor: str) -> Quantization | None:
    """That of a tensor's type, or else the one by which all its users dequantize it."""
    fact = diagram.facts.get(tensor)
    if fact is None or fact.dtype is None or not fact.dtype.is_integer:
        return None
    if fact.quantization is not None:
        return fact.quantization
    if not diagram.dequantizes:
        return None
    found = {_dequantized_by(diagram, use) for use in _uses(diagram, tensor, lambda _: False)}
    return found.pop() if len(found) == 1 else None


def _dequantized_by(diagram: Diagram, use: _Use) -> Quantization | None:
    op, outline = diagram.op(use.node), diagram.outline
    if use.position or not op.dequantizes or not all(map(diagram.facts.get, diagram.node(use.node).inputs)):
        return None
    values = (diagram.stored_value(source) for source in outline.sources[use.node])
    pairs = zip(diagram.node(use.node).inputs, values, strict=True)
    facts = [diagram.facts[tensor] if value is None else Fact.of(value) for tensor, value in pairs]
    terms = op.scale_inputs(*facts)
    if terms is None or terms.block_size:
        return None
    scale, axis = facts[terms.scale], None if terms.axis is None or not facts[0].rank else terms.axis % facts[0].rank
    if axis is not None and facts[0].size_of(axis) != scale.size:
        return None
    return quantization_from(scale, None if terms.zero_point is None else facts[terms.zero_point], axis)


def _uses(diagram: Diagram, tensor: str, goes_on: Callable[[_Use], bool]) -> Iterator[_Use]:
    """The nearest uses of a tensor, and of what the nodes make of it for which `goes_on` holds."""
    outline = diagram.outline
    queue = [tensor]
    for taken in islice(queue, _FURTHEST):
        for user in outline.users(outline.index[node_name(taken)])[:_FURTHEST]:
            node = outline.nodes[user]
            if taken in node.inputs:
                use = _Use(user, node.inputs.index(taken))
                yield use
                if goes_on(use):
                    queue.append(f"{node.name}:{use.position if diagram.op(user).forwards else 0}")


def _hands_on(op: Op, position: int) -> bool:
    return op.forwards or (position == 0 and (op.reads_variable or op.unpacks))


def _as_filters(diagram: Diagram, tensor: str, array: Array) -> Meaning | None:
    if array.ndim < 3:
        return None
    for node, position in _uses(diagram, tensor, lambda use: _hands_on(diagram.op(use.node), use.position)):
        op = diagram.op(node)
        if isinstance(op, Filtering) and position == op.filters_at:
            return Meaning("filters", filter_axes=op.filter_axes(array.ndim))
    return None


def _has_channels_first(diagram: Diagram, tensor: str, shape: tuple[int, ...]) -> bool:
    """As the nearest convolution or pool has it. Without one, the shape and then the format's habit decide."""
    outline = diagram.outline
    fact = diagram.facts.get(tensor)

    def keeps_the_shape(node: int) -> bool:
        given = diagram.facts.get(f"{outline.name(node)}:0")
        return bool(fact and given and fact.dims is not None and given.dims == fact.dims)

    before = [outline.index[node_name(tensor)]]
    for node in islice(before, _FURTHEST):
        before += [source for source in outline.sources[node] if source >= 0 and keeps_the_shape(source)]
    after = [use.node for use in _uses(diagram, tensor, lambda use: keeps_the_shape(use.node)) if use.position == 0]
    for op in map(diagram.op, (*before, *after)):
        if isinstance(op, Windowed):
            return op.channels_first
    _, second, third, last = shape
    if (second == third) != (third == last):  # the height and the width are the two that are equal
        return third == last
    if (second in (1, 3)) != (last in (1, 3)):
        return second in (1, 3)
    return dialect_of(diagram.graph.context).has_channels_first


def _as_scores(diagram: Diagram, tensor: str, array: Array) -> Meaning | None:
    """A row of numbers for each entry of a batch, which a softmax gives or which the model does."""
    if not array.ndim or not array.size or array.dtype.kind in "bcOSU":
        return None
    classes = array.size if array.ndim == 1 else array.size // len(array)
    if classes < 2 or classes not in array.shape[-3:]:
        return None
    output = _output_reached(diagram, tensor)
    labels = output and labels_for(output[0].graph, output[1], classes)
    if labels:
        return Meaning("scores", labels=labels)
    is_softmax = isinstance(diagram.op(diagram.outline.index[node_name(tensor)]), Softmax)
    is_output = output is not None and array.ndim > 1 and classes >= _FEWEST_CLASSES
    return Meaning("scores") if array.dtype.kind not in "iu" and (is_softmax or is_output) else None


def _output_reached(diagram: Diagram, tensor: str) -> tuple[Diagram, str] | None:
    """The model's output that a tensor becomes with its classes in the same order, and that model's diagram."""

    def keeps_the_classes(use: _Use) -> bool:
        op = diagram.op(use.node)
        is_unary = op.elementwise and len(diagram.node(use.node).inputs) == 1
        return _hands_on(op, use.position) or (use.position == 0 and (op.view or is_unary or isinstance(op, Softmax)))

    uses = list(_uses(diagram, tensor, keeps_the_classes))
    if diagram.is_model:
        ends = ranked_ends(diagram.graph)
        outputs = [ends.outputs[name] for name in ends.likely]
        reached = [tensor, *(f"{diagram.outline.name(use.node)}:0" for use in uses if keeps_the_classes(use))]
        return next(((diagram, each) for each in reached if each in outputs), None)
    if diagram.caller is None or not isinstance(diagram.caller.diagram.op(diagram.caller.node), CallOp):
        return None
    outer, call = diagram.caller
    returned = [diagram.outline.name(use.node) for use in uses if diagram.op(use.node).role is Role.RETURN]
    if not returned:
        return None
    returns = [name for name in diagram.nodes if diagram.op(diagram.outline.index[name]).role is Role.RETURN]
    return _output_reached(outer, f"{outer.outline.name(call)}:{returns.index(returned[0])}")
