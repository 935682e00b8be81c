"""`sensitivity`: its steps in order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import reduce
from typing import Any

from workbench.analysis.shapes.inference import InputShapes
from workbench.comparison.draws import Draws
from workbench.comparison.driver import check_arguments
from workbench.comparison.flow import Flow
from workbench.comparison.noise import decibels, is_real
from workbench.comparison.precision import is_coarse
from workbench.comparison.sensitivity.exclusion import ExclusionSearch, worst_share
from workbench.comparison.sensitivity.reasons import reason_for, stretching_channels
from workbench.comparison.sensitivity.result import Layer, Sensitivity
from workbench.comparison.sensitivity.stages import Staging
from workbench.comparison.sensitivity.trials import Findings, Trial
from workbench.comparison.setup import Setup, Wording
from workbench.comparison.spreading import check_executor, naming, spread
from workbench.construct.extract import Names, as_list
from workbench.errors import ArgumentError, listing
from workbench.feeds.options import IN_PYTHON
from workbench.feeds.samples import Samples, SampleSource, as_samples
from workbench.graph import Graph


def sensitivity(
    float_model: Graph,
    quantized: Graph,
    samples: SampleSource,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    pairs: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Sensitivity:
    """Ranks the layers of a quantized model by what each alone costs at the outputs, and says why.

    The two models may have other names, layouts and formats. A layer owns its weights and the rounding of its result.
    `samples` is a list of real feeds, or a folder with a file for each. The options are those of `compare`.

        s = wb.sensitivity(wb.example("digits"), wb.example("digits_int8.tflite"), [wb.example_feeds()])
        print(s.layers[0].cause)  # why the worst layer loses
        print(s.exclude(sqnr=50))  # the nodes to leave in float
    """
    return sensitivity_for(
        Wording(IN_PYTHON),
        float_model,
        quantized,
        samples,
        outputs=outputs,
        input_shapes=input_shapes,
        pairs=pairs,
        executor=executor,
    )


def sensitivity_for(
    wording: Wording,
    float_model: Graph,
    quantized: Graph,
    feeds: Any,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    pairs: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Sensitivity:
    """`sensitivity` for a user who gives feeds and pairs by other options, which its messages then name."""
    wanted = None if outputs is None else as_list(outputs)
    check_arguments("sensitivity", [float_model, quantized], wanted, pairs)
    check_executor(executor)
    if feeds is None:
        raise ArgumentError(
            "sensitivity needs real samples, since scales suit only the data that they were chosen for. "
            "Give a list of feeds, or a folder with a file for each."
        )
    samples = as_samples(feeds) or Samples([feeds])
    setup = Setup(float_model, quantized, samples[0], wording, outputs=wanted, input_shapes=input_shapes, pairs=pairs)
    shared = setup.shared(setup.given)
    with naming(samples.label(0)):
        own, other = setup.flows(shared, Draws())
    _check_models(own, other)
    staging = Staging(own, other, setup.fed_pairs(own, other).values())
    trials = spread(Trial(setup.runners, staging.stages), setup.each(samples), len(samples), executor, "Sensitivity")
    findings = reduce(Findings.plus, trials)
    if not findings.signal.any():
        raise ArgumentError("On these samples the float model's outputs are all 0, NaN or Inf. Give other samples.")
    return Sensitivity(
        layers=tuple(sorted(_layers(staging, findings, other), key=lambda layer: layer.sqnr)),
        sqnr=decibels(1, worst_share(findings.signal, findings.noise)),
        samples=len(samples),
        graphs=(float_model, quantized),
        feeds=shared.first,
        _search=ExclusionSearch(setup, samples, staging.stages, staging.outputs, findings),
    )


def _check_models(own: Flow, other: Flow) -> None:
    ours, theirs = (sum(map(is_coarse, flow.tensors)) for flow in (own, other))
    if ours > theirs or any(tensor.kind.quantization for tensor in own.tensors if tensor.varies):
        name = own.graph.context.source or "The first graph"
        raise ArgumentError(f"{name} is quantized itself. Give the float model first, and then its quantized form.")
    if not any(map(is_real, own.results)):
        raise ArgumentError(
            f"No output holds real numbers ({listing(map(repr, own.runner.fetches), 3)}), so there is no noise to "
            "measure. Name a tensor before them as the output, such as the scores before the class is chosen."
        )


def _layers(staging: Staging, findings: Findings, quantized: Flow) -> Iterator[Layer]:
    reasons = {number: reason_for(staging.stages[number], loss) for number, loss in findings.losses.items()}
    weights = {number: staging.weights[number] for number, reason in reasons.items() if reason.kind == "weights"}
    channels = stretching_channels(quantized, weights)
    for number, loss in sorted(findings.losses.items()):
        stage = staging.stages[number]
        sqnr = decibels(1, worst_share(findings.signal, loss.at_outputs))
        values = reasons[number].values
        is_of_result = values is not None and values.tensor == stage.name
        cause = reasons[number]._replace(channel=channels.get(number), is_of_result=is_of_result)
        yield Layer(stage.nodes, stage.ops, stage.name, sqnr, loss.own.sqnr, cause)
