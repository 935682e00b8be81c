"""Everything that the inspector shows of one node or group, as plain data."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable

from workbench.analysis import Explanation, evaluate_constant
from workbench.analysis.constants.evaluator import CACHE_LIMIT
from workbench.analysis.kinds import kind_of
from workbench.errors import WorkbenchError
from workbench.graph import node_name
from workbench.graph.arrays import format_bytes
from workbench.graph.attributes import format_attr
from workbench.ops import Fact, Op
from workbench.ops.roles import CallOp
from workbench.views.explorer.formulas import Worder
from workbench.views.model.boxes import node_count_text
from workbench.views.model.diagram import Diagram
from workbench.views.model.formulas import describe_fact, joined
from workbench.views.model.meanings import TensorValue, quantization_of, value_of
from workbench.views.model.values import previews
from workbench.views.protocol.pages import (
    CalleeData,
    Description,
    ItemSummary,
    LinkSection,
    NodeLink,
    OpCount,
    OutputData,
    Reason,
    StoryDetails,
)
from workbench.views.protocol.stories import Labelled
from workbench.views.protocol.words import Wording
from workbench.views.stories.base import Details
from workbench.views.text import clipped, printable

_MOST_LINKS = 40
_MOST_EXPLAINED = 4  # of a node's outputs
_MOST_WEIGHTS = 2
_LONGEST_CHAIN = 400
_LONGEST_NAME = 400
_LONGEST_LINK = 200


def details_data(details: Details) -> StoryDetails:
    return StoryDetails(
        notes=[Labelled(label=label, text=text) for label, text in details.notes.items()],
        values=previews(details.values),
        loops=details.loops,
    )


class Inspector:
    """Describes the items of one diagram, apart from what a story has to say of them."""

    def __init__(self, diagram: Diagram, word: Worder = str) -> None:
        self._diagram = diagram
        self._outline = diagram.outline
        self._word = word
        self._attributes: dict[tuple[Op, str], list[Labelled]] = {}  # by op and device, which many nodes share
        self._types: dict[Fact, Wording] = {}

    def describe(self, item: int) -> Description:
        return Description(**self.summary(item), notes=[], values=previews(self.values(item)), loops=0)

    def summary(self, item: int, *, explain: bool = True) -> ItemSummary:
        """Without `explain`, a node has no reasons for its shapes and its value, which take the longest."""
        if self._outline.is_group(item):
            return self._describe_group(item)
        return self._describe_node(item, explain)

    def _describe_node(self, number: int, explain: bool) -> ItemSummary:
        diagram = self._diagram
        node = diagram.node(number)
        tensors = list(diagram.outputs(number))
        reasons = []
        if explain and tensors:
            reasons = [*self._shape_reasons(tensors[:_MOST_EXPLAINED]), self._constant_reason(tensors[0])]
        return ItemSummary(
            name=clipped(node.name, _LONGEST_NAME),
            heading=printable(node.op),
            kind=kind_of(diagram.op(number)),
            problem=self._problem(number),
            outputs=self._outputs(number, tensors[:_MOST_LINKS]),
            reasons=reasons,
            callees=[
                CalleeData(
                    label="function" if isinstance(diagram.op(number), CallOp) else label, name=printable(function.name)
                )
                for label, function in diagram.callees(number)
            ],
            links=self._links(number),
            attributes=self._attribute_list(number),
            ops=[],
        )

    def _attribute_list(self, number: int) -> list[Labelled]:
        node = self._diagram.node(number)
        key = self._diagram.op(number), node.device
        if key not in self._attributes:
            texts = {name: format_attr(attribute) for name, attribute in sorted(node.attrs.items())}
            if node.device:
                texts["device"] = node.device
            self._attributes[key] = [Labelled(label=name, text=text) for name, text in texts.items()]
        return self._attributes[key]

    def _type(self, fact: Fact) -> Wording:
        if fact not in self._types:
            self._types[fact] = self._word(describe_fact(fact))
        return self._types[fact]

    def _problem(self, number: int) -> str:
        op = self._diagram.op(number)
        problem = self._diagram.contradictions.get(number) or self._diagram.conditional_faults.get(number, "")
        if kind_of(op) == "missing":
            problem += f"\nThis op cannot run: {op.refusal or getattr(op, 'problem', '') or 'it has no kernel'}."
        return problem.strip()

    def _outputs(self, number: int, tensors: list[str]) -> list[OutputData]:
        diagram = self._diagram
        hinted = diagram.shapes.hinted if tensors and not diagram.op(number).has_rule else frozenset()
        outputs = []
        for position, tensor in enumerate(tensors):
            index = f":{position}" if len(tensors) > 1 else ""
            label = clipped(diagram.graph.context.value_names.get(tensor, index), _LONGEST_LINK)
            text = describe_fact(diagram.facts[tensor])
            if tensor in hinted:
                text = joined([text, " (a hint)"])
            if quantization := quantization_of(diagram, tensor):
                text = joined([text, f", {quantization}"])
            outputs.append(OutputData(label=label, type=self._word(text)))
        for user in self._outline.users(number) if number not in self._outline.on_edges else ():
            if user in self._outline.on_edges and (codes := diagram.facts.get(f"{self._outline.name(user)}:0")):
                outputs.append(OutputData(label="quantized to", type=self._word(str(codes.type))))
        return outputs

    def values(self, number: int, *, evaluate: bool = True) -> dict[str, TensorValue]:
        """By title: a node's own value, or else its large weights, and with `evaluate` a constant result."""
        diagram, outline = self._diagram, self._outline
        if outline.is_group(number):
            return {}
        tensor = f"{outline.name(number)}:0"
        value = diagram.stored_value(outline.origin(number) if outline.is_weight[number] else number)
        values = self._large_weights(number) if value is None else {}
        if value is None and evaluate and tensor in diagram.facts and self._may_be_constant(tensor):
            with contextlib.suppress(WorkbenchError):  # the reason why it is not constant says so
                value = evaluate_constant(diagram.graph, tensor, shapes=diagram.shapes).value
        return values if value is None else {**values, "Value": value_of(diagram, tensor, value)}

    def _may_be_constant(self, tensor: str) -> bool:
        evaluator = self._diagram.shapes.evaluator(CACHE_LIMIT)
        return evaluator.is_constant(node_name(tensor)) or evaluator.is_answered_by_shapes(tensor)

    def _large_weights(self, number: int) -> dict[str, TensorValue]:
        """The first of a node's weights that are too large to be read in its box, by title."""
        found = {}
        for position, weight in self._outline.weights(number).items():
            store = self._outline.store(weight)
            value = self._diagram.stored_value(store)
            if value is not None and value.size > 4:
                names = self._diagram.input_names(number)
                title = f"Weight: {names[position].text if position in names else position}"
                if title in found:  # an op may have one name for all of its inputs
                    title += f" {position}"
                taken = self._outline.nodes[number].inputs[position]
                tensor = taken if store == self._outline.origin(weight) else f"{self._outline.name(store)}:0"
                found[title] = value_of(self._diagram, tensor, value)
            if len(found) == _MOST_WEIGHTS:
                break
        return found

    def _shape_reasons(self, tensors: list[str]) -> list[Reason]:
        reasons = []
        for position, tensor in enumerate(tensors):
            question = "Why this shape?" if len(tensors) == 1 else f"Why this shape? (:{position})"
            try:
                reasons.append(self._reason(question, self._diagram.shapes.why(tensor)))
            except WorkbenchError as error:
                reasons.append(_unanswered(error))
        return reasons

    def _constant_reason(self, tensor: str) -> Reason:
        """Why a tensor is constant or is not."""
        try:
            constant = evaluate_constant(self._diagram.graph, tensor, shapes=self._diagram.shapes)
            question = "Why is this not constant?" if constant.value is None else "Why is this constant?"
            return self._reason(question, constant.why)
        except WorkbenchError as error:
            return _unanswered(error)

    def _reason(self, question: str, why: Explanation) -> Reason:
        names = why.nodes
        if len(names) > _LONGEST_CHAIN:
            half = _LONGEST_CHAIN // 2
            names = (*names[:half], *names[-half:])
        index = self._outline.index
        return Reason(question=question, answer=why.text, chain=[index[name] for name in names if name in index])

    def _links(self, number: int) -> list[LinkSection]:
        outline = self._outline
        inputs = self._diagram.node(number).inputs
        names = self._diagram.input_names(number)
        links = [
            self._tensor_link(tensor, names[position].text if position in names else "")
            for position, tensor in enumerate(inputs[:_MOST_LINKS])
        ]
        neighbours = {
            "Waits for": outline.awaited(number),
            "Consumers": outline.users(number),
            "Awaited by": outline.waiters(number),
        }
        sections = [_section("Inputs", links, len(inputs))] if inputs else []
        return sections + [self._node_section(title, numbers) for title, numbers in neighbours.items() if numbers]

    def _node_section(self, title: str, numbers: list[int]) -> LinkSection:
        links = []
        for number in numbers[:_MOST_LINKS]:
            node = self._diagram.node(number)
            links.append(NodeLink(item=number, name=clipped(node.name, _LONGEST_LINK), role="", detail=node.op))
        return _section(title, links, len(numbers))

    def _tensor_section(self, title: str, tensors: Iterable[str]) -> LinkSection:
        distinct = list(dict.fromkeys(tensors))
        return LinkSection(title=title, links=[self._tensor_link(tensor, "") for tensor in distinct[:_MOST_LINKS]])

    def _tensor_link(self, tensor: str, role: str) -> NodeLink:
        number = self._outline.index.get(node_name(tensor))
        detail: Wording = "missing" if number is None else ""
        if fact := self._diagram.facts.get(tensor):
            detail = self._type(fact)
        name = clipped(self._diagram.graph.context.value_names.get(tensor) or tensor.removesuffix(":0"), _LONGEST_LINK)
        return NodeLink(item=number, name=name, role=role, detail=detail)

    def _describe_group(self, item: int) -> ItemSummary:
        diagram, outline = self._diagram, self._outline
        members = outline.members(item)
        size = diagram.weight_bytes(members)
        faults = {**diagram.contradictions, **diagram.conditional_faults}
        problems = [text for node, text in faults.items() if outline.holds(item, node)]
        crossing = [link for link in outline.crossing(item) if link.tensor]
        taken = [link.tensor for link in crossing if not outline.holds(item, link.source)]
        given = [link.tensor for link in crossing if outline.holds(item, link.source)]
        ops = Counter(outline.nodes[number].op for number in members)
        return ItemSummary(
            name=clipped(outline.name(item), _LONGEST_NAME),
            heading=f"{node_count_text(diagram, members)} · {format_bytes(size)} of weights",
            kind="group",
            problem="\n".join(problems[:3]),
            outputs=[],
            reasons=[],
            callees=[],
            links=[self._tensor_section("Takes", taken), self._tensor_section("Gives", given)],
            attributes=[],
            ops=[OpCount(op=op, count=count) for op, count in ops.most_common(_MOST_LINKS)],
        )


def _section(title: str, links: list[NodeLink], total: int) -> LinkSection:
    if total > len(links):
        title += f" ({len(links)} of {total:,})"
    return LinkSection(title=title, links=links)


def _unanswered(error: WorkbenchError) -> Reason:
    return Reason(question="Why is there no answer?", answer=str(error), chain=[])
