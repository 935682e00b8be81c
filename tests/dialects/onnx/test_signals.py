import numpy as np
import pytest
from onnx import TensorProto

from tests.dialects.onnx.drawn import check_drawn, computed, node, refused


def dft(draw):
    shape, opset = [draw.int(1, 9) for _ in range(draw.int(1, 3))], draw.opset("DFT")
    inverse, onesided = draw.int(0, 1), draw.int(0, 1)
    parts = 1 + inverse if onesided else draw.int(1, 2)
    x, length = draw.array([*shape, parts], draw.pick("float32", "float64")), draw.maybe(np.int64(draw.int(1, 12)))
    axis = draw.int(0, len(shape) - 1) - draw.pick(0, len(shape) + 1)
    if opset >= 20 and draw.chance(0.3):
        axis = -2
    if inverse and onesided:  # ONNX Runtime is wrong for a length that the spectrum must be cut or padded to
        x = draw.array([size + 1 for size in shape] + [2])
        length = draw.maybe(np.int64(2 * x.shape[axis] - draw.int(1, 2)))
    if opset < 20:
        return node("DFT", [x, length], opset, axis=axis, inverse=inverse, onesided=onesided)
    return node("DFT", [x, length, None if axis == -2 else np.int64(axis)], opset, inverse=inverse, onesided=onesided)


def stft(draw):
    frame, parts, dtype = draw.int(1, 9), draw.pick([1], [1], []), draw.pick("float32", "float64")
    x = draw.array([draw.int(1, 3), frame + draw.int(0, 20), *parts], dtype)
    window, length = draw.maybe(draw.array([frame], dtype)), draw.maybe(np.int64(frame))
    return node("STFT", [x, np.int64(draw.int(1, 5)), window, length], 17, onesided=draw.maybe(0))


def window(draw):
    op, size = draw.pick("HannWindow", "HammingWindow", "BlackmanWindow"), draw.int(3, 20)
    dtype = draw.maybe(TensorProto.DOUBLE)
    return node(op, [draw.pick(np.int32, np.int64)(size)], 17, periodic=draw.maybe(0), output_datatype=dtype)


def mel(draw):
    rate = draw.pick(8000, 16000, 22050)
    sizes = map(np.int64, (draw.int(1, 40), draw.pick(16, 31, 400, 512), rate))
    edges = map(np.float32, (draw.pick(0, 20, 300), rate / draw.pick(2, 3)))
    return node("MelWeightMatrix", [*sizes, *edges], 17, output_datatype=draw.maybe(TensorProto.DOUBLE))


@pytest.mark.parametrize("draw_node", [dft, stft, window, mel])
def test_drawn(draw_node):
    check_drawn(draw_node)


def test_frames_of_a_complex_signal():
    x = np.random.default_rng(0).normal(size=(2, 7, 2))
    (frames,) = computed("STFT", [x, np.int64(3), None, np.int64(4)], 17, onesided=0)
    np.testing.assert_allclose(frames[:, 1] @ [1, 1j], np.fft.fft(x[:, 3:] @ [1, 1j]))


def test_half_a_spectrum_is_cut_or_padded_to_the_length():
    x = np.random.default_rng(0).normal(size=(5, 2))
    for length in (4, 12):
        (signal,) = computed("DFT", [x, np.int64(length)], 20, inverse=1, onesided=1)
        np.testing.assert_allclose(signal[:, 0], np.fft.irfft(x @ [1, 1j], length))


def test_hamming_has_other_weights_since_opset_29():
    np.testing.assert_allclose(computed("HammingWindow", [np.int64(5)], 29, periodic=0)[0], np.hamming(5), 1e-6)
    assert computed("HammingWindow", [np.int64(2)], 29, alpha=3.0, beta=1.0)[0].tolist() == [2, 4]


def test_refusals():
    x = np.ones((1, 4, 2), np.float32)
    refused("no one-sided", "DFT", [x], 20, onesided=1)
    refused("last axis", "DFT", [x], 17, axis=-1)
    refused("1 or more", "DFT", [x, np.int64(0)], 20)
    refused("less a frame's", "STFT", [x, np.int64(1), None, np.int64(5)], 17)
    refused("frame_step", "STFT", [x, np.int64(0), None, np.int64(2)], 17)
    refused("half the sample rate", "MelWeightMatrix", [*np.int64([4, 16, 8000]), *np.float32([0, 8000])], 17)
