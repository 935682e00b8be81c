"""What the side panel says of the whole model: its summary, and the choices made so far."""

from __future__ import annotations

from workbench.analysis.requirements.finding import Requirement
from workbench.analysis.summary import ModelEnd, summarize
from workbench.formats.format import format_of
from workbench.graph import node_name
from workbench.graph.arrays import format_bytes
from workbench.runtime.trace import Trace
from workbench.views.example_call import example_call
from workbench.views.explorer.formulas import Worder
from workbench.views.explorer.payloads import place_data
from workbench.views.model.formulas import shape_text
from workbench.views.model.places import Places
from workbench.views.protocol.pages import (
    Choices,
    EndData,
    EndList,
    MisfitData,
    OpCount,
    Overview,
    Refusal,
    RequirementData,
    SizeRules,
)
from workbench.views.protocol.stories import Labelled
from workbench.views.workspace.saving import python_for
from workbench.views.workspace.sizes import named_sizes
from workbench.views.workspace.workspace import Workspace

_MOST_ENDS = 40


def overview(workspace: Workspace, word: Worder = str) -> Overview:
    top = workspace.diagrams.top
    summary = summarize(workspace.graph, top.shapes)
    refused: dict[str, list[str]] = {}
    for op, reason in summary.cannot_run.items():
        refused.setdefault(reason, []).append(op)
    return Overview(
        source=top.title,
        modes=[mode for mode in workspace.modes if mode != "functions" or summary.functions],
        nodes=summary.nodes,
        functions=summary.functions,
        parameters=summary.parameters,
        weights=format_bytes(summary.bytes),
        problems=summary.problems,
        inputs=_ends(workspace, summary.inputs, word),
        outputs=_ends(workspace, summary.outputs, word),
        signatures=list(summary.signatures),
        signature=summary.signature,
        call=example_call(workspace.graph, summary, top.shapes),
        ops=[OpCount(op=op, count=count) for op, count in summary.ops.items()],
        cannot_run=[Refusal(reason=reason, ops=ops) for reason, ops in refused.items()],
        blocking=summary.blocking,
    )


def _ends(workspace: Workspace, ends: list[ModelEnd], word: Worder) -> EndList:
    fixed = workspace.edits.input_values
    first = [
        EndData(
            name=end.name,
            node=workspace.diagrams.top.outline.index.get(node_name(end.tensor)),
            type=word(shape_text(end.dtype or "unknown", end.dims)),
            likely=end.likely,
            shape=None if end.dims is None else ", ".join(map(str, end.dims)),
            value=repr(fixed[end.name]) if end.name in fixed else "",
        )
        for end in ends[:_MOST_ENDS]
    ]
    return EndList(first=first, total=len(ends))


def size_rules(workspace: Workspace) -> SizeRules:
    """What the input sizes must meet. While some do not fit, that is all that matters."""
    diagrams = workspace.diagrams
    places = Places(diagrams, diagrams.top)

    def requirement_data(requirement: Requirement) -> RequirementData:
        reason = str(requirement).removeprefix(f"{requirement.statement}, ")
        place = place_data(places.of_node(requirement.node))
        return RequirementData(statement=requirement.statement, reason=reason, place=place)

    misfit = workspace.misfit
    if misfit is None:
        return SizeRules(requirements=list(map(requirement_data, diagrams.top.shapes.requirements)), misfit=None)
    broken = list(map(requirement_data, misfit.requirements))
    return SizeRules(requirements=broken, misfit=MisfitData(text=misfit.headline, offer=misfit.offer))


def choices(workspace: Workspace, edit_count: int, path: str) -> Choices:
    return Choices(
        passes=workspace.edits.passes,
        pipeline=workspace.edits.pipeline(workspace.source),
        has_given_passes="passes" in workspace.edits.options,
        sizes=[
            Labelled(label=name, text="" if size is None else str(size))
            for name, size in named_sizes(workspace).items()
        ],
        executor=workspace.executor,
        has_given_trace=isinstance(workspace.given, Trace),
        code=python_for(workspace, path),
        edit_count=edit_count,
        file_name=path,
        can_save_a_folder=format_of(workspace.source.context.dialect).folder_format is not None,
    )
