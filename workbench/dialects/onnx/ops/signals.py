"""Fourier transforms, windows and mel filters. A signal's last axis has its real part, and perhaps an imaginary one."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, non_negative, reaches, replaced, same


def _positive(size: Size, what: str) -> Size:
    if not reaches(size, 1):
        raise ShapeError(f"{what} must be 1 or more, but is {size}")
    return size


def _check_parts(parts: Size) -> None:
    if isinstance(parts, int) and parts not in (1, 2):
        raise ShapeError(f"a signal's last axis must have the size 1 if it is real and 2 if it is complex, not {parts}")


def _joined(x: Array) -> Array:
    """The signal as real or complex numbers."""
    if x.shape[-1] == 2:
        x = np.ascontiguousarray(x).view(np.result_type(x, np.complex64))
    return x[..., 0]


def _parted(spectrum: Array) -> Array:
    return np.stack([spectrum.real, spectrum.imag], -1)


def _facts(*operands: Array | None) -> list[Fact | None]:
    return [None if operand is None else Fact.of(operand) for operand in operands]


class Fourier(OnnxOp):
    category = Category.LAYER
    allocates = True
    in_float32 = True
    onesided: int

    def spectrum(self, signal: Array, length: int, axis: int) -> Array:
        if not self.onesided:
            return _parted(np.fft.fft(signal, length, axis))
        if signal.dtype.kind == "c":
            raise ValueError("a complex signal has no one-sided spectrum; set onesided to 0")
        return _parted(np.fft.rfft(signal, length, axis))

    def cost(self, x: Array, *others: Array) -> int:
        return x.size * x.size.bit_length()


@op("DFT")
class DFT(Fourier):
    """With both `inverse` and `onesided` it takes half a spectrum, and gives a real signal."""

    attribute_operands: ClassVar = {"axis": 2}
    inverse: int

    def setup(self) -> None:
        self.gives_real = bool(self.inverse and self.onesided)

    @staticmethod
    def _axis(axis: Size, rank: int) -> int | None:
        if not isinstance(axis, int):
            return None
        if axis_of(axis, rank) == rank - 1:
            raise ShapeError("it cannot transform along the last axis, which holds real and imaginary parts")
        return axis_of(axis, rank)

    def _length(self, size: Size, given: Fact | None) -> Size:
        usual = 2 * (size - 1) if self.gives_real else size
        return _positive(usual if given is None else given.scalar, "the transform's length")

    def shapes(self, x: Fact, length: Fact | None = None, axis: Fact | None = None) -> Inferred:
        dims, parts = x.with_min_rank(2), 1 if self.gives_real else 2
        if dims is None:
            return None
        _check_parts(dims[-1])
        along = self._axis(-2 if axis is None else axis.scalar, len(dims))
        if along is None:
            keeps_sizes = length is None and not self.onesided
            return (*(size if keeps_sizes else UNKNOWN for size in dims[:-1]), parts)
        size = self._length(dims[along], length)
        return (*replaced(dims[:-1], along, [size // 2 + 1 if self.onesided and not self.inverse else size]), parts)

    def compute(self, x: Array, length: Array | None = None, axis: Array | None = None) -> Value:
        shape = self.shapes(Fact.of(x), *_facts(length, axis))
        along = axis_of(-2 if axis is None else axis.item(), x.ndim)
        if not self.inverse:
            return self.spectrum(_joined(x), x.shape[along] if length is None else length.item(), along)
        if not self.gives_real:
            return _parted(np.fft.ifft(_joined(x), shape[along], along))
        same(x.shape[-1], 2, "input's last size and that of complex numbers")
        return np.fft.irfft(_joined(x), shape[along], along)[..., None]


@op("STFT")
class STFT(Fourier):
    def shapes(self, x: Fact, step: Fact, window: Fact | None = None, length: Fact | None = None) -> Inferred:
        batch, samples, parts = (*x.with_rank(2), 1) if x.rank == 2 else x.with_rank(3)  # PyTorch writes two axes
        _check_parts(parts)
        frame = samples if window is None else window.with_rank(1)[0]
        if length is not None:
            frame = length.scalar if window is None else same(frame, length.scalar, "window's size and frame_length")
        spare = non_negative(samples - _positive(frame, "a frame's length"), "the signal's length less a frame's")
        frames = spare // _positive(step.scalar, "frame_step") + 1
        return batch, frames, frame // 2 + 1 if self.onesided else frame, 2

    def compute(self, x: Array, step: Array, window: Array | None = None, length: Array | None = None) -> Value:
        self.shapes(Fact.of(x), Fact.of(step), *_facts(window, length))
        frame = x.shape[1] if length is None else length.item()
        if window is not None:
            frame = len(window)
        frames = sliding_window_view(x if x.ndim == 2 else _joined(x), frame, 1)[:, :: step.item()]
        return self.spectrum(frames if window is None else frames * window, frame, -1)


class Table(OnnxOp):
    """Computes weights in float64 from a few numbers, and gives them in the type that is asked for."""

    allocates = True
    output_datatype: int

    def setup(self) -> None:
        self.target = required_dtype(self.output_datatype)
        if not (self.target.is_float or self.target.is_integer):
            raise ValueError(f"it cannot give {self.target}")
        self.gives(self.target)


class CosineWindow(Table):
    periodic: int

    def weights(self) -> tuple[float, ...]:
        """Of the cosines that have 0, 1 and 2 periods in the window."""
        raise NotImplementedError

    def shapes(self, size: Fact) -> Inferred:
        return [non_negative(size.scalar, "its size")]

    def compute(self, size: Array) -> Value:
        (count,) = self.shapes(Fact.of(size))
        angles = 2 * np.pi * np.arange(count) / (count if self.periodic else count - 1)
        terms = [weight * np.cos(periods * angles) for periods, weight in enumerate(self.weights())]
        return np.sum(terms, 0).astype(self.target.numpy)


@op("HannWindow")
class HannWindow(CosineWindow):
    def weights(self) -> tuple[float, ...]:
        return 0.5, -0.5


@op("HammingWindow")
class HammingWindow(CosineWindow):
    """Opset 29 made the weights attributes, whose defaults are not the earlier ones."""

    alpha: float = 25 / 46
    beta: float = 21 / 46

    def weights(self) -> tuple[float, ...]:
        return self.alpha, -self.beta


@op("BlackmanWindow")
class BlackmanWindow(CosineWindow):
    def weights(self) -> tuple[float, ...]:
        return 0.42, -0.5, 0.08


@op("MelWeightMatrix")
class MelWeightMatrix(Table):
    """Triangles whose corners lie on whole bins. The last ends one step short of the upper edge."""

    def shapes(self, bands: Fact, length: Fact, *hertz: Fact) -> Inferred:
        return non_negative(length.scalar, "dft_length") // 2 + 1, non_negative(bands.scalar, "num_mel_bins")

    def compute(self, bands: Array, length: Array, rate: Array, lowest: Array, highest: Array) -> Value:
        bin_count, band_count = self.shapes(Fact.of(bands), Fact.of(length))

        def bins_of(hertz: Array) -> Array:
            return np.asarray(np.floor((length.item() + 1) * hertz / rate.item()))

        edges = np.array([lowest.item(), highest.item()], np.float64)
        if not ((bins_of(edges) >= 0) & (bins_of(edges) < bin_count)).all():
            raise ValueError(f"the edges {edges.tolist()} must lie between 0 and half the sample rate of {rate.item()}")
        low, high = 2595 * np.log10(1 + edges / 700)
        mels = low + (high - low) / (band_count + 2) * np.arange(band_count + 2)
        corners = bins_of(700 * (10 ** (mels / 2595) - 1))
        left, peak, right = corners[:-2], corners[1:-1], corners[2:]
        bins = np.arange(bin_count)[:, None]
        slopes = np.where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
        return np.where(bins == peak, 1, np.maximum(slopes, 0)).astype(self.target.numpy)
