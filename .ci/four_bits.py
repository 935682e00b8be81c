"""Writes an ONNX model with 4-bit weights, in ONNX Runtime's op and in the standard's, with a feed and its answer."""

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper, parser

MODEL = """
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
four_bits (float[batch, 32] x) => (float[batch, 4] y) {
    hidden = com.microsoft.MatMulNBits<K=32, N=8, bits=4, block_size=32>(x, packed, scales)
    weights = DequantizeLinear(codes, scale)
    y = MatMul(hidden, weights)
}
"""

random = np.random.default_rng(0)
first = random.integers(0, 16, (8, 32), np.uint8)
second = random.integers(-8, 8, (8, 4))
x = random.normal(size=(2, 32)).astype(np.float32)

weights = {
    "packed": (first[:, ::2] | first[:, 1::2] << 4).reshape(8, 1, 16),
    "scales": np.full(8, 0.25, np.float32),
    "codes": second.astype(ml_dtypes.int4),
    "scale": np.array(0.5, np.float32),
}
model = parser.parse_model(MODEL)
model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())

onnx.save(model, "four_bits.onnx")
np.save("x.npy", x)
np.save("y.npy", x @ ((first.T - 8.0) * 0.25) @ (second * 0.5))
