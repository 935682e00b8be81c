"""The front end of speech models: WAV data, spectrograms and cepstral coefficients."""

from __future__ import annotations

import io
import math

import numpy as np

from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import maximum
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.families.common import checked, scalar
from workbench.ops.registry import op

_MOST_BANDS = 4096


@op("DecodeWav")
class DecodeWav(Op):
    fresh = True
    data_dependent = True
    desired_channels: int
    desired_samples: int

    def infer(self, contents: Fact) -> Inferred:
        return [UNKNOWN if size == -1 else size for size in (self.desired_samples, self.desired_channels)], ()

    def run(self, contents: Array) -> Value:
        import wave  # few graphs need it

        try:
            with wave.open(io.BytesIO(scalar(contents, "its input"))) as reader:
                channels, width, rate, count = reader.getparams()[:4]
                data = reader.readframes(count)
        except (wave.Error, EOFError, RuntimeError) as error:
            raise ValueError(f"its input is not WAV data: {error}") from None
        if width != 2:
            raise ValueError(f"it reads samples of 16 bits, not of {8 * width}")
        samples = np.frombuffer(data, np.int16).reshape(count, channels)
        asked = zip((self.desired_samples, self.desired_channels), samples.shape, strict=True)
        result = np.zeros([found if size == -1 else size for size, found in asked], np.float32)
        result[:count] = samples[: len(result)].take(np.arange(result.shape[1]), 1, mode="clip") / 32768
        return result, np.int32(rate)


@op("AudioSpectrogram")
class AudioSpectrogram(Op):
    fresh = True
    window_size: int
    stride: int
    magnitude_squared: bool

    def setup(self) -> None:
        if self.window_size < 2 or self.stride < 1:
            raise ValueError("its window must be at least 2 samples, and its stride at least 1")
        self.fft_length = 1 << (self.window_size - 1).bit_length()

    def infer(self, audio: Fact) -> Inferred:
        samples, channels = audio.with_rank(2)
        return channels, maximum((samples - self.window_size) // self.stride + 1, 0), self.fft_length // 2 + 1

    def run(self, audio: Array) -> Value:
        shape = checked(self, audio)
        if 0 in shape:
            return np.zeros(shape, np.float32)
        frames = np.lib.stride_tricks.sliding_window_view(audio.T, self.window_size, 1)[:, :: self.stride]
        magnitudes = np.abs(np.fft.rfft(frames * np.hanning(self.window_size + 1)[:-1], self.fft_length))
        return (magnitudes**2 if self.magnitude_squared else magnitudes).astype(np.float32)


def _mel(hertz: Value) -> Value:
    return 1127 * np.log1p(hertz / 700)


@op("Mfcc")
class Mfcc(Op):
    fresh = True
    upper_frequency_limit: float
    lower_frequency_limit: float
    filterbank_channel_count: int
    dct_coefficient_count: int

    def setup(self) -> None:
        if not 0 < self.dct_coefficient_count <= self.filterbank_channel_count <= _MOST_BANDS:
            raise ValueError(f"it needs from 1 to {_MOST_BANDS} bands, and no more coefficients than bands")

    def infer(self, spectrogram: Fact, rate: Fact) -> Inferred:
        return (*spectrogram.with_rank(3)[:2], self.dct_coefficient_count)

    def run(self, spectrogram: Array, rate: Array) -> Value:
        checked(self, spectrogram, rate)
        low, high, bands = self.lower_frequency_limit, self.upper_frequency_limit, self.filterbank_channel_count
        bins = np.arange(spectrogram.shape[2])
        if len(bins) < 2 or scalar(rate, "its sample rate") <= 0 or not 0 <= low < high:
            raise ValueError("it needs two or more bins, a positive sample rate and a range of frequencies")
        width = int(rate) / 2 / (len(bins) - 1)
        places = (_mel(bins * width) - _mel(low)) / (_mel(high) - _mel(low)) * (bands + 1)
        used = (bins >= int(1.5 + low / width)) & (bins <= int(high / width))
        triangles = np.maximum(1 - np.abs(places[:, None] - np.arange(1, bands + 1)), 0) * used[:, None]
        cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(self.dct_coefficient_count)) * math.pi / bands)
        logs = np.log(np.maximum(np.sqrt(spectrogram) @ triangles, 1e-12))
        return (logs @ cosines * math.sqrt(2 / bands)).astype(np.float32)
