"""What TensorFlow's CPU kernels refuse, checked against an equivalent that they accept."""

import numpy as np
import pytest

from tests.dialects.tensorflow.ops import cases_networks
from tests.dialects.tensorflow.ops.drawing import Draw
from tests.dialects.tensorflow.ops.harness import assert_close, bind, run
from workbench.ops import Fact

IMAGES = {"input", "value", "out_backprop", "grad", "orig_input", "orig_output"}
PER_AXIS = {"input_sizes", "orig_input_shape", "ksize", "strides", "dilations", "explicit_paddings"}
CONVOLUTIONS = [
    f"{op}{end}" for op in ("Conv2D", "DepthwiseConv2dNative") for end in ("", "BackpropInput", "BackpropFilter")
]
POOLS = ["MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D", "AvgPoolGrad", "MaxPoolGrad"]


def channels_first(name, value, rank):
    order = [0, rank - 1, *range(1, rank - 1)]
    if name in PER_AXIS:
        moved = np.reshape(value, (rank, -1))[order].ravel()
        return moved.tolist() if isinstance(value, list) else moved
    return value.transpose(order) if name in IMAGES else value


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", [*CONVOLUTIONS, "Conv3D", *POOLS])
def test_channels_first_is_channels_last_transposed(name, seed):
    inputs, attrs = (cases_networks.pooling if name in POOLS else cases_networks.convolution)(Draw(name, seed))
    rank, arguments = 5 if "3D" in name else 4, bind(name, inputs, **attrs).signature.inputs
    want = channels_first("" if "Filter" in name else "input", run(name, *inputs, **attrs), rank)
    inputs = [channels_first(argument.name, x, rank) for argument, x in zip(arguments, inputs, strict=True)]
    attrs = {key: channels_first(key, value, rank) for key, value in attrs.items()}
    op = bind(name, inputs, **attrs, data_format="NCHW" if rank == 4 else "NCDHW")
    assert_close(op.run(*inputs), want)
    assert tuple(op.infer(*map(Fact.of, inputs))) == want.shape


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("name", "axes"), [("DepthwiseConv2dNative", 2), ("Conv2D", 2), ("Conv3D", 3)])
def test_dilation_is_a_filter_with_holes(name, axes, padding):
    d = Draw(name, 0)
    x, filters = d.array([2, *[8] * axes, 3]), d.array([*[3] * axes, 3, 2])
    holed = np.zeros([*[5] * axes, 3, 2], "float32")
    holed[(slice(None, None, 2),) * axes] = filters
    attrs = {"strides": [1] * (axes + 2), "padding": padding}
    assert_close(run(name, x, filters, dilations=[1, *[2] * axes, 1], **attrs), run(name, x, holed, **attrs))


@pytest.mark.parametrize("name", ["Conv2D", "DepthwiseConv2dNative"])
def test_dilated_and_grouped_gradients_are_the_transposes(name):
    d = Draw(name, 0)
    x, filters = d.array([2, 7, 8, 4], "float64"), d.array([2, 3, 2 if name == "Conv2D" else 4, 6], "float64")
    attrs = {"strides": [1, 2, 2, 1], "dilations": [1, 2, 2, 1], "padding": "SAME"}
    y = run(name, x, filters, **attrs)
    dy = d.like(y)
    dx = run(f"{name}BackpropInput", np.int32(x.shape), filters, dy, **attrs)
    d_filters = run(f"{name}BackpropFilter", x, np.int32(filters.shape), dy, **attrs)
    assert np.vdot(dx, x) == pytest.approx(np.vdot(dy, y))
    assert np.vdot(d_filters, filters) == pytest.approx(np.vdot(dy, y))


def test_fused_ops_equal_their_parts():
    d = Draw("fused", 0)
    x, filters, bias = d.array([1, 5, 5, 3]), d.array([2, 2, 3, 4]), d.array([4])
    attrs = {"strides": [1] * 4, "padding": "SAME"}
    fused = run("_FusedConv2D", x, filters, [bias], [], fused_ops=["BiasAdd", "Relu6"], num_args=1, **attrs)
    assert_close(fused, run("Relu6", run("Conv2D", x, filters, **attrs) + bias))
    a, b = x[0, 0], filters[0, 0]
    assert_close(run("_FusedMatMul", a, b, [bias], fused_ops=["BiasAdd", "LeakyRelu"]), run("LeakyRelu", a @ b + bias))


def test_a_fused_batch_norm_and_the_retired_one_equal_the_plain_one():
    d = Draw("fused", 0)
    x, filters, attrs = d.array([1, 5, 5, 3]), d.array([2, 2, 3, 4]), {"strides": [1] * 4, "padding": "SAME"}
    scale, offset, mean, variance = vectors = [d.unit(4) for _ in range(4)]
    y = run("Conv2D", x, filters, **attrs)
    want = run("FusedBatchNorm", y, *vectors, is_training=False, epsilon=0.01)[0]
    fusion = {"fused_ops": ["FusedBatchNorm"], "num_args": 4, "epsilon": 0.01}
    assert_close(run("_FusedConv2D", x, filters, vectors, [], **fusion, **attrs), want)
    retired = {"variance_epsilon": 0.01, "scale_after_normalization": True}
    assert_close(run("BatchNormWithGlobalNormalization", y, mean, variance, offset, scale, **retired), want)


def test_the_oldest_3d_gradients_take_a_tensor_in_place_of_its_shape():
    d = Draw("Conv3D", 0)
    x, filters, attrs = d.array([1, 4, 4, 4, 2]), d.array([2, 2, 2, 2, 3]), {"strides": [1] * 5, "padding": "SAME"}
    dy = d.array([1, 4, 4, 4, 3])
    dx = run("Conv3DBackpropInputV2", np.int32(x.shape), filters, dy, **attrs)
    d_filters = run("Conv3DBackpropFilterV2", x, np.int32(filters.shape), dy, **attrs)
    assert_close(run("Conv3DBackpropInput", x, filters, dy, **attrs), dx)
    assert_close(run("Conv3DBackpropFilter", x, filters, dy, **attrs), d_filters)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_a_counted_segment_op_equals_the_unsorted_one(kind):
    inputs = Draw(kind, 0).array([4, 2]), np.int32([0, 0, 2, 2]), np.int32(4)
    assert_close(run(f"Segment{kind}V2", *inputs), run(f"UnsortedSegment{kind}", *inputs))
