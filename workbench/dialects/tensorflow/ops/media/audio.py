"""The front end of speech models: WAV data, spectrograms and cepstral coefficients."""

from __future__ import annotations

import math
import struct

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import maximum
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact

_MOST_BANDS = 4096
_CHUNK_HEADER = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_PCM = 1


def _wav_chunks(contents: bytes) -> tuple[bytes, bytes, int]:
    """The format chunk, the data chunk, and the size that the data chunk claims.

    Like TensorFlow, and unlike the `wave` module, this ignores the size in the RIFF header, which programs that
    stream leave wrong, and expects no padding after a chunk of odd size.
    """
    if contents[:4] != b"RIFF" or contents[8:12] != b"WAVE":
        raise ValueError("its input is not WAV data: it does not start with RIFF and WAVE")
    formats: list[bytes] = []
    data: list[tuple[bytes, int]] = []
    start = 12
    while start + _CHUNK_HEADER.size <= len(contents):
        name, size = _CHUNK_HEADER.unpack_from(contents, start)
        start += _CHUNK_HEADER.size
        if name == b"fmt ":
            formats.append(contents[start : start + size])
        elif name == b"data":
            data.append((contents[start : start + size], size))
        start += size
    if not formats or len(formats[0]) < _FORMAT.size or len(data) != 1:
        raise ValueError("its WAV data must have a whole format chunk and one data chunk")
    return formats[0], *data[0]


@op("DecodeWav")
class DecodeWav(Op):
    allocates = True
    data_dependent = True
    desired_channels: int
    desired_samples: int

    def infer(self, contents: Fact) -> Inferred:
        return [UNKNOWN if size == -1 else size for size in (self.desired_samples, self.desired_channels)], ()

    def run(self, contents: Array) -> Value:
        header, data, size = _wav_chunks(scalar(contents, "its input"))
        encoding, channels, rate, _, frame_size, bits = _FORMAT.unpack_from(header)
        if encoding != _PCM or bits != 16:
            raise ValueError(f"it reads PCM samples of 16 bits, not samples of {bits} bits in the format {encoding}")
        if not channels or frame_size != 2 * channels:
            raise ValueError(f"its WAV header gives {channels} channels, but {frame_size} bytes for each frame")
        count = size // frame_size
        if len(data) < count * frame_size:
            raise ValueError(f"its WAV data is cut short: {len(data)} of {size} bytes are there")
        samples = np.frombuffer(data, "<i2", count * channels).reshape(count, channels)
        asked = zip((self.desired_samples, self.desired_channels), samples.shape, strict=True)
        result = np.zeros([found if size == -1 else size for size, found in asked], np.float32)
        result[:count] = samples[: len(result)].take(np.arange(result.shape[1]), 1, mode="clip") / 32768
        return result, np.int32(rate)


@op("AudioSpectrogram")
class AudioSpectrogram(Op):
    allocates = True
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
    """Mel-frequency cepstral coefficients: the cosine transform of the logarithms of triangular bands."""

    allocates = True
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
        if int(high / width) >= len(bins):  # TensorFlow gives zeros if the bands reach past the spectrogram
            return np.zeros((*spectrogram.shape[:2], self.dct_coefficient_count), np.float32)
        places = (_mel(bins * width) - _mel(low)) / (_mel(high) - _mel(low)) * (bands + 1)
        used = (bins >= int(1.5 + low / width)) & (bins <= int(high / width))
        triangles = np.maximum(1 - np.abs(places[:, None] - np.arange(1, bands + 1)), 0) * used[:, None]
        cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(self.dct_coefficient_count)) * math.pi / bands)
        logs = np.log(np.maximum(np.sqrt(spectrogram) @ triangles, 1e-12))
        return (logs @ cosines * math.sqrt(2 / bands)).astype(np.float32)
