"""Finds opsets for the ops of two models together."""

from __future__ import annotations

from workbench.dialects.onnx.schemas import Schema, domain_and_type, schema_of
from workbench.errors import ArgumentError, listing
from workbench.graph import Graph


def common_opsets(host: Graph, guest: Graph) -> dict[str, int]:
    """For each domain, a version of either model's in which every op of both means what it did."""
    ours, theirs = host.context.opsets, guest.context.opsets
    common = {**theirs, **ours}
    for domain in ours.keys() & theirs.keys():
        changed = _changed_ops(guest, domain, ours[domain])
        if changed and not _changed_ops(host, domain, theirs[domain]):
            common[domain] = theirs[domain]
        elif changed:
            raise ArgumentError(
                f"One model has opset {ours[domain]} and the other {theirs[domain]}, and {listing(changed)} differs "
                "between the two. Bring them to one opset with onnx.version_converter first."
            )
    return common


def _changed_ops(graph: Graph, domain: str, version: int) -> list[str]:
    parts = [graph.nodes, *(function.nodes for function in graph.functions.values())]
    ops = {node.op for nodes in parts for node in nodes.values() if domain_and_type(node.op)[0] == domain}
    ops -= {"Constant", "Identity"}  # which have only ever taken more types
    return sorted(
        op for op in ops if _version(schema_of(op, {domain: version})) != _version(schema_of(op, graph.context.opsets))
    )


def _version(schema: Schema | None) -> int | None:
    return None if schema is None else schema.version
