"""Why a layer loses: values are clipped, steps are too coarse, or its weights are off."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import is_array
from workbench.comparison.sensitivity.ranges import Values
from workbench.comparison.sensitivity.stages import Stage
from workbench.comparison.sensitivity.trials import Loss
from workbench.graph import Array
from workbench.ops import Op, Value

_PLAINLY_STRETCHED = 3  # times the usual channel
_PLAINLY_SCALED = 1.25
_SAME_DIRECTION = 0.9  # as a cosine


class Channel(NamedTuple):
    """The slice of a quantized `weight` whose largest magnitude is `ratio` times that of the median slice."""

    weight: str
    axis: int
    number: int
    ratio: float


class Reason(NamedTuple):
    """Why a layer loses. `values` is of the tensor whose rounding matters most, if the layer has one.

    For weights, `channel` is one that stretches their scale, and `gain` a factor by which the whole result is off.
    """

    kind: Literal["clipping", "steps", "weights"]
    values: Values | None = None
    channel: Channel | None = None
    gain: float | None = None
    is_of_result: bool = False
    """Whether the `values` are those of the layer's own result."""

    @property
    def clipped(self) -> float:
        """The share of the values that are clipped."""
        return self.values.clipped / self.values.size if self.values else 0.0

    def __str__(self) -> str:
        values = self.values
        if self.kind == "weights":
            return self._of_weights()
        if values is None:
            return "its values are rounded too coarsely"
        needed = _from_to(values.needed)
        tensor = "its result" if self.is_of_result else values.tensor
        if self.kind == "clipping" and values.held:
            share = f"{100 * self.clipped:.3g}%"
            return f"{share} of {tensor} is clipped: it needs {needed}, and has {_from_to(values.held)}"
        usual = f"{tensor} lies from {needed}, with a root mean square of {_rms(values):.3g}"
        return (
            f"steps of {values.step:.3g} are too coarse: {usual}" if values.step else f"steps are too coarse: {usual}"
        )

    def _of_weights(self) -> str:
        if self.gain is not None:
            return f"its weights make the result {self.gain:.3g} times what it should be, as a wrong scale does"
        if self.channel is None:
            return "its weights are rounded too coarsely"
        weight, axis, number, ratio = self.channel
        return f"channel {number} on axis {axis} of {weight} is {ratio:.0f} times the usual, and stretches the scale"


def _from_to(ends: tuple[float, float]) -> str:
    return f"{ends[0] + 0.0:.3g} to {ends[1]:.3g}"


def _rms(values: Values) -> float:
    return math.sqrt(values.signal / values.size)


def own_share(loss: Loss) -> float:
    """A stage's own error, as a share of its signal."""
    return loss.own.noise / loss.own.signal if loss.own.signal else math.inf


def reason_for(stage: Stage, loss: Loss) -> Reason:
    """Rounding accounts for as much of a stage's error as it makes by itself. The rest is the weights'."""
    total = own_share(loss)
    rounded = loss.values.values()
    clipping = sum(each.clipping_share for each in rounded)
    steps = sum(each.step_share for each in rounded)
    if clipping > steps and (clipping >= total / 3 or not stage.has_weights or math.isinf(total)):
        return Reason("clipping", max(rounded, key=lambda each: each.clipping_share))
    values = max(rounded, key=lambda each: each.step_share, default=None)
    is_rounded_anew = loss.lasting is not None and loss.lasting < 0.5
    if not stage.has_weights or steps >= total / 2 or is_rounded_anew:
        return Reason("steps", values)
    gain = math.sqrt(loss.own.other / loss.own.signal) if loss.own.signal else 1.0
    is_scaled = loss.own.cosine > _SAME_DIRECTION and not 1 / _PLAINLY_SCALED < gain < _PLAINLY_SCALED
    return Reason("weights", values, gain=gain if is_scaled else None)


def stretching_channels(flow: Flow, weights: Mapping[int, Sequence[Computed]]) -> dict[int, Channel]:
    """For each of these stages of a quantized model, the channel that stretches a scale most, if one plainly does."""
    found: dict[Computed, Channel] = {}

    def look_at(weight: Computed, value: Value) -> None:
        if is_array(value) and value.ndim > 1 and value.size and (channel := _largest_channel(weight, value)):
            found[weight] = channel

    if wanted := {weight for each in weights.values() for weight in _plain_codes(flow, each)}:
        flow.replay(wanted, look_at)
    channels = {number: [found[weight] for weight in each if weight in found] for number, each in weights.items()}
    return {number: max(each, key=lambda channel: channel.ratio) for number, each in channels.items() if each}


def _plain_codes(flow: Flow, constants: Iterable[Computed]) -> Iterable[Computed]:
    """Those that are stored with one code to an element."""
    for constant in constants:
        dtype = constant.kind.dtype
        users = flow.structure.successors(constant)
        is_packed = any(type(user.op).packed_codes is not Op.packed_codes for user in users)
        if dtype is not None and dtype.is_integer and dtype.bits <= 16 and not constant.parents and not is_packed:
            yield constant


def _largest_channel(weight: Computed, value: Array) -> Channel | None:
    quantization = weight.kind.quantization
    if quantization is None:
        steps = np.abs(value.astype(np.float32) - np.median(value.astype(np.float32)))
    else:
        steps = np.abs(value / quantization.along(value.ndim)[0].astype(np.float32))
    channels = []
    for axis in range(value.ndim):
        peaks = steps.max(tuple(other for other in range(value.ndim) if other != axis))
        ratio = float(peaks.max() / max(np.median(peaks), 1))
        channels.append(Channel(weight.name.removesuffix(":0"), axis, int(peaks.argmax()), ratio))
    largest = max(channels, key=lambda channel: channel.ratio)
    return largest if largest.ratio >= _PLAINLY_STRETCHED else None
