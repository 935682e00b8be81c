"""Guesses which tensors a user wants to feed and to fetch, where the file does not say."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from workbench.analysis.conventions import conventions_of
from workbench.analysis.kinds import kind_of
from workbench.graph import Graph, Node, node_name
from workbench.ops import Binder, Role, dialect_of

_GOOD_NAME = re.compile(r"out|pred|prob|logit|softmax|score|result|class|detect|embedding|^y(_|$)", re.IGNORECASE)
_BAD_NAME = re.compile(r"loss|cost|accura|correct|entropy|xent|metric|summar|regulari|psnr|error|assert|moment", re.I)
_MOST_LIKELY = 6


class RankedEnds(NamedTuple):
    """Inputs and outputs as name -> tensor, likeliest first. `likely` names the outputs that are worth a first call."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    likely: tuple[str, ...]
    needed: Collection[str]
    """The nodes that the likely outputs need."""
    has_upkeep: bool
    """Whether the graph also holds nodes for training, saving or logging, or for other signatures."""


def ranked_ends(graph: Graph) -> RankedEnds:
    """The inputs and outputs of a graph: those of its signature, or else a guess from its names and structure."""
    return graph.derived(_rank)


def _rank(graph: Graph) -> RankedEnds:
    if graph.context.signature is not None:
        needed = _needed(graph, graph.outputs.values())
        return RankedEnds(graph.inputs, graph.outputs, tuple(graph.outputs), needed, bool(graph.outputs))
    habits, with_role = conventions_of(graph.context), dialect_of(graph.context).ops.with_role
    ops = {node.op for node in graph.nodes.values()}
    readers, upkeep_ops = set(filter(habits.reader_ops.match, ops)), set(filter(habits.upkeep_ops.match, ops))
    sources = [node for node in graph.nodes.values() if graph.is_input(node.name) or node.op in readers]
    is_function = not ops.isdisjoint(with_role(Role.ARGUMENT, Role.RETURN))
    has_upkeep = bool(upkeep_ops - habits.everyday_ops) and not is_function
    if (has_upkeep or len(graph.outputs) > 1) and not is_function:
        scores = _ForwardPart(graph, sources, upkeep_ops).scores()
    else:
        scores = dict.fromkeys(graph.outputs, 0.0)
    ranked = sorted(scores, key=lambda name: -scores[name])
    if has_upkeep and ranked:
        likely = [name for name in ranked if scores[name] > scores[ranked[0]] - 1][:_MOST_LIKELY]
    else:
        likely = (
            [name for name in ranked if not habits.control_flow_names.search(name)] or ranked or list(graph.outputs)
        )
    outputs = {name: f"{name}:0" for name in (*ranked, *graph.outputs)}
    stop = {node.name for node in sources} if readers else ()
    needed = _needed(graph, [outputs[name] for name in likely], stop)

    def unlikeliness(node: Node) -> tuple[bool, bool, bool]:
        return node.name not in needed, bool(habits.saver_names.search(node.name)), node.op in with_role(Role.DEFAULT)

    inputs = {node.name: f"{node.name}:0" for node in sorted(sources, key=unlikeliness)}
    return RankedEnds(inputs, outputs, tuple(likely), needed, has_upkeep and bool(ranked))


def likely_outputs(graph: Graph) -> list[str]:
    """The names of the outputs that a user means. A training graph's sinks include its saver, which nobody does."""
    return list(ranked_ends(graph).likely or graph.outputs)


def _needed(graph: Graph, tensors: Collection[str], stop: Collection[str] = ()) -> set[str]:
    """The nodes that these tensors need, without looking behind those in `stop`."""
    roots = [name for name in map(node_name, tensors) if name in graph.nodes]
    return graph.topology.ancestors(roots, lambda name: () if name in stop else graph.nodes)


class _ForwardPart:
    """The forward part of a graph: what depends on an input, and is no gradient, update, saver or summary."""

    def __init__(self, graph: Graph, sources: list[Node], upkeep_ops: Collection[str]) -> None:
        self.graph = graph
        self.bind = Binder.of(graph)
        self.habits = conventions_of(graph.context)
        self.trains = False
        self.reached: dict[str, int] = {}  # a bit for each input that the node depends on
        self.layers: dict[str, int] = {}  # the most convolutions and products on a path from an input
        self.features = 0  # the inputs that reach a layer; in a training graph the others are labels
        bits = {node.name: 1 << position % 64 for position, node in enumerate(sources)}
        upkeep: set[str] = set()
        for node in graph.topology.order:
            name, inputs = node.name, [node_name(tensor) for tensor in node.inputs]
            is_gradient = bool(self.habits.gradient_names.search(name))
            self.trains |= is_gradient or bool(self.habits.training_ops.match(node.op))
            if (
                is_gradient
                or node.op in upkeep_ops
                or self.habits.saver_names.search(name)
                or not upkeep.isdisjoint(inputs)
            ):
                upkeep.add(name)
                continue
            reached = bits.get(name, 0)
            for source in inputs:
                reached |= self.reached.get(source, 0)
            if reached:
                self.reached[name] = reached
                self.layers[name] = max((self.layers.get(source, 0) for source in inputs), default=0)
                if kind_of(self.bind(node)) == "layer":
                    self.features |= reached
                    self.layers[name] += 1

    def scores(self) -> dict[str, float]:
        """A score for each node at which the forward part ends, or meets the labels."""
        labels = ~(self.features or 1) if self.trains else 0
        deepest = max(self.layers.values(), default=0) or 1
        predictions = self._predictions(labels, deepest)
        loss_terms = self._loss_terms(predictions, labels)
        scores = {}
        for name, reached in self.reached.items():
            node = self.graph.nodes[name]
            consumers = self.graph.topology.users(name)
            users = [user for user in consumers if user in self.reached]
            is_named = bool(_GOOD_NAME.search(name.rpartition("/")[2].replace("dropout", "")))
            meets_labels = not reached & labels and any(self.reached[user] & labels for user in users)
            stands_out = self.trains and is_named and (node.op in self.habits.final_ops or "/" not in name)
            is_candidate = not users or meets_labels or stands_out or name in predictions
            if not is_candidate or not node.inputs or self.graph.is_input(name):
                continue
            op = self.bind(node)
            if (not op.output_dtypes and op.has_rule) or op.role is Role.NEXT:
                continue
            is_aside = (
                op.reads_shapes or bool(self.habits.control_flow_names.search(name)) or bool(consumers and not users)
            )
            signs = [  # each with the points that it earns
                (is_named, 2),
                (node.op in self.habits.final_ops, 1),
                (not consumers, 1),
                (name in predictions and not is_named, 1),
                (name in loss_terms and not is_named, -2),
                (bool(_BAD_NAME.search(name)), -4),
                (bool(reached & labels), -3),
                (is_aside, -3),
            ]
            scores[name] = 4 * self.layers[name] / deepest + sum(points for holds, points in signs if holds)
        return scores

    def _users(self, name: str) -> list[str]:
        """Those in the forward part that take a node's values."""
        users = (user for user in self.graph.topology.users(name) if user in self.reached)
        return [user for user in users if not self.bind(self.graph.nodes[user]).reads_shapes]

    def _predictions(self, labels: int, deepest: int) -> set[str]:
        """What feeds a loss: from the last layer on, the node at which the way forks or the loss begins."""
        found: set[str] = set()
        for name, depth in self.layers.items() if labels else ():
            is_last_layer = depth == deepest and kind_of(self.bind(self.graph.nodes[name])) == "layer"
            if not is_last_layer or self.reached[name] & labels:
                continue
            while self.graph.nodes[name].op not in self.habits.final_ops:
                users = self._users(name)
                if len(users) != 1 or self.reached[users[0]] & labels or _BAD_NAME.search(users[0]):
                    break
                if self.bind(self.graph.nodes[users[0]]).role is not None:
                    break
                name = users[0]
            if any(self.reached.get(later, 0) & labels for later in self.graph.topology.descendants([name])):
                found.add(name)
        return found

    def _loss_terms(self, predictions: set[str], labels: int) -> set[str]:
        """What is computed from the predictions without the labels, but then meets them."""
        later = self.graph.topology.descendants(predictions) - predictions
        candidates = (name for name in later if name in self.reached and not self.reached[name] & labels)
        return {
            name
            for name in candidates
            if self.graph.nodes[name].op not in self.habits.final_ops
            and any(self.reached[user] & labels for user in self._users(name))
        }
