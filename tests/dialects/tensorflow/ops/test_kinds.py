"""An op's kind gives a node its colour, and tells layers from the rest."""

import pytest

from workbench.analysis.kinds import kind_of
from workbench.ops import registered_ops, signature_of

KINDS = {
    "end": "Placeholder PlaceholderWithDefault _Arg _Retval",
    "constant": "Const HostConst",
    "control": "Switch While PartitionedCall _Send ToBool OptionalHasValue",
    "missing": "PyFunc EncodeJpeg Igamma",
    "layer": "Conv2D Conv2DBackpropInput Dilation2D MatMul Einsum _FusedMatMul Cholesky RFFT",
    "math": "AddV2 Relu Cast Erf Select Dequantize RGBToHSV",
    "reduce": "Sum Softmax ArgMax MaxPool BiasAdd FusedBatchNormV3 SegmentSum TopKV2 NonMaxSuppressionV3",
    "state": "AssignVariableOp ResourceApplyAdam HashTableV2 TensorListStack StatelessRandomUniform Assert PrintV2",
    "array": "Identity Reshape ConcatV2 GatherV2 ResizeBilinear BlockLSTM StringJoin ParseExampleV2",
}


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for kind, names in KINDS.items() for name in names.split()])
def test_the_kind_of_an_op(name, kind):
    op = object.__new__(registered_ops()[name])  # a kind depends on no attribute
    signature = signature_of(name)
    op.stateful = signature is not None and signature.stateful
    assert kind_of(op) == kind
