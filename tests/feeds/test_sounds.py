"""A sound reaches a model at its rate, whole, and from any usual format."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import workbench as wb
from tests.feeds.models import fed

FORMATS = [("WAV", "PCM_16"), ("WAV", "FLOAT"), ("WAVEX", "PCM_24"), ("RF64", None), ("AIFF", None), ("FLAC", None)]


def tone(rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)


def written(samples, rate, format="WAV", subtype=None):
    soundfile.write("sound", samples, rate, subtype, format=format)
    return Path("sound")


def assert_is_the_tone(taken, rate):
    assert taken.shape == (1, rate)
    np.testing.assert_allclose(taken[0, 200:-200], tone(rate)[200:-200], atol=1e-4)


@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_a_sound_is_read_mixed_and_resampled(format, subtype):
    stereo = np.stack([1.5 * tone(48000), 0.5 * tone(48000)], 1)
    assert_is_the_tone(fed("float[n,t]", wb.sound(written(stereo, 48000, format, subtype), rate=16000)), 16000)


def test_the_model_gives_the_rate():
    path = written(tone(44100), 44100)
    assert_is_the_tone(fed("float[n,t]", path, {"sample_rate": "8000"}), 8000)
    Path("preprocessor_config.json").write_text(json.dumps({"sampling_rate": 16000}))
    assert_is_the_tone(fed("float[n,t]", path), 16000)
    assert_is_the_tone(fed("float[n,t]", wb.sound(path, rate=22050)), 22050)


def test_an_unknown_rate_is_asked_for():
    with pytest.raises(wb.WorkbenchError, match=r"wb.sound\(path, rate=...\): .* or 48000 for the file's own"):
        fed("float[n,t]", written(tone(48000), 48000))


def test_a_preprocessor_may_normalize_or_make_a_spectrogram():
    path = written(np.array([0.25, 0.75]), 16000)
    Path("preprocessor_config.json").write_text(json.dumps({"sampling_rate": 16000, "do_normalize": True}))
    assert fed("float[1,3]", path)[0].tolist() == pytest.approx([-1, 1, 0], abs=1e-5)
    Path("preprocessor_config.json").write_text(json.dumps({"sampling_rate": 16000, "feature_size": 80}))
    with pytest.raises(wb.WorkbenchError, match="takes a spectrogram"):
        fed("float[n,f,t]", path)


def test_loud_floats_are_clipped_for_integers():
    path = written(np.array([1.5, -1.5, 0.5]), 8000, subtype="FLOAT")
    assert fed("int16[t]", wb.sound(path, rate=8000)).tolist() == [32767, -32768, 16384]


@pytest.mark.parametrize(("format", "subtype"), [*FORMATS, ("OGG", None), ("MP3", None)])
def test_a_sound_that_is_cut_off_is_refused(format, subtype):
    path = written(tone(16000, 4) + np.random.default_rng(0).random(64000) / 10, 16000, format, subtype)
    assert fed("float[t]", wb.sound(path, rate=16000)).shape == (64000,)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(wb.WorkbenchError, match="cut off"):
        fed("float[t]", wb.sound(path, rate=16000))


def test_a_sound_that_was_written_to_a_pipe_is_whole():
    data = bytearray(written(tone(8000), 8000).read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    Path("sound").write_bytes(data)
    assert_is_the_tone(fed("float[n,t]", wb.sound("sound", rate=8000)), 8000)


@pytest.mark.parametrize(("samples", "cause"), [([], "has no samples"), ([0, np.nan], "NaN or Inf")])
def test_a_sound_without_numbers_is_refused(samples, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        fed("float[1,100]", wb.sound(written(np.array(samples), 8000, subtype="FLOAT"), rate=8000))


@pytest.mark.parametrize("rate", [0, -1, 16.5, True, "fast", 10**9])
def test_what_is_no_rate_is_refused(rate):
    with pytest.raises(wb.WorkbenchError, match="The rate must be a whole number"):
        wb.sound(written(tone(8000), 8000), rate=rate)
