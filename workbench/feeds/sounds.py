"""A sound file as a feed, brought to the rate, length, layout and dtype of an input."""

from __future__ import annotations

import io
import re
from numbers import Integral

import numpy as np

from workbench.construct.conversion import converted
from workbench.errors import ArgumentError, counted
from workbench.feeds.layouts import Adapted, layout_for
from workbench.feeds.options import MissingSettingError
from workbench.feeds.preparation import SoundPreparation
from workbench.graph import Array, DType
from workbench.ops.fact import Dims

_LAYOUTS = ("NT", "TC", "T", "NTC", "NCT")
_MOST_SAMPLES = 1 << 28
_HIGHEST_RATE = 1_000_000
_UNRECOGNISED = 1  # libsndfile's number for that error
# libsndfile reads what there is of a file that is cut off, and tells only its log.
_WRONG_LENGTH = re.compile(r"(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")
_NO_END = "lacks an end-of-stream bit"
_STREAMED = 0x7FFF0000  # a program that writes to a pipe cannot know the length, and declares at least this


def as_rate(given: object) -> int:
    """Checks a rate, which may be given as text."""
    rate = int(given) if isinstance(given, str) and re.fullmatch(r"\s*\d{1,9}\s*", given) else given
    if not isinstance(rate, Integral) or not 1 < int(rate) <= _HIGHEST_RATE:
        raise ArgumentError(f"The rate must be a whole number of samples a second, such as 16000, not {given!r}.")
    return int(rate)


def is_sound(contents: bytes) -> bool:
    """Whether the data is in one of the formats of sound, be it whole or not."""
    import soundfile

    try:
        soundfile.info(io.BytesIO(contents))
    except soundfile.LibsndfileError as error:
        return bool(error.code != _UNRECOGNISED)
    return True


def adapted_sound(
    contents: bytes, dtype: DType, dims: Dims | None, model: SoundPreparation, given: int | None, option: str
) -> Adapted:
    """Raises ValueError with a clause. `given` is the user's rate, and `option` the way to give one."""
    if not dtype.is_float and dtype not in ("int16", "int32", "int64"):
        raise ValueError(f"{dtype} cannot hold samples of sound")
    layout = layout_for(dims, _LAYOUTS, (1, 2))
    samples, own_rate = _read(contents)
    own_channels = samples.shape[1]
    steps = [f"{counted(len(samples), 'sample')} at {own_rate:,} Hz in {counted(own_channels, 'channel')}"]
    channels = layout.fixed.get("C", own_channels if "C" in layout.axes else 1)
    if channels != own_channels:
        samples = samples.mean(1, keepdims=True).repeat(channels, 1)
        steps.append(f"mixed to {counted(channels, 'channel')}")

    rate = given or model.rate
    if rate is None:
        raise MissingSettingError(
            f"the rate at which it takes sound is not known, since {model.source}. Give it with {option}: often 16000, "
            f"22050 or 44100, or {own_rate} for the file's own"
        )
    if rate != own_rate:
        samples = _resampled(samples, own_rate, rate)
        steps.append(f"resampled to {rate:,} Hz" + ("" if given else f" by {model.source}"))

    count = len(samples)
    length = layout.fixed.get("T", count)
    samples = samples[:length]
    if dtype.is_float and model.normalizes:
        samples = (samples - samples.mean(0)) / np.sqrt(samples.var(0) + 1e-7)
        scale = "with a mean of 0 and a deviation of 1"
    else:
        scale = "from -1 to 1" if dtype.is_float else "from -32768 to 32767"
    if length != count:
        samples = np.pad(samples, [(0, length - len(samples)), (0, 0)])
        steps.append(f"{'cut' if length < count else 'padded with silence'} to {length:,}")
    if not dtype.is_float:
        samples = np.floor(samples * 32768).clip(-32768, 32767).astype(np.int16)
    return layout.arranged(converted(samples, dtype), "TC", [*steps, scale])


def _read(contents: bytes) -> tuple[Array, int]:
    """The samples as float64[time, channels], at which full scale is 1, and their rate."""
    import soundfile

    try:
        with soundfile.SoundFile(io.BytesIO(contents)) as file:
            _check_count(file.frames * file.channels)
            samples = file.read(file.frames, always_2d=True)
            log = file.extra_info
    except soundfile.LibsndfileError as error:
        raise ValueError(f"the sound is damaged or cut off ({error.error_string.rstrip('.')})") from None
    slack = file.frames // 100 if file.format == "MP3" else 0  # whose length may be an estimate
    lacks_bytes = any(int(there) < int(declared) < _STREAMED for declared, there in _WRONG_LENGTH.findall(log))
    if lacks_bytes or _NO_END in log or len(samples) < file.frames - slack:
        raise ValueError(f"the sound is cut off after {counted(len(samples), 'sample')}")
    if not len(samples):
        raise ValueError("the sound has no samples")
    if not np.isfinite(samples).all():
        raise ValueError("the sound has samples that are NaN or Inf")
    return samples, file.samplerate


def _resampled(samples: Array, own_rate: int, rate: int) -> Array:
    import soxr

    _check_count(samples.size * rate // own_rate)
    result: Array = soxr.resample(samples, own_rate, rate)
    if not len(result):
        raise ValueError(f"the sound is shorter than one sample at {rate:,} Hz")
    return result


def _check_count(samples: int) -> None:
    if samples > _MOST_SAMPLES:
        raise ValueError(f"the sound is past the limit of {_MOST_SAMPLES:,} samples")
