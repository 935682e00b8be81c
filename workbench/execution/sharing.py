"""Kernels whose result stays the memory of a reference variable, where it does in TensorFlow."""

from __future__ import annotations

import numpy as np

from workbench.ops import Kernel, Op, Value
from workbench.ops.values import SharedMemory


def keeping_memory_shared(op: Op, kernel: Kernel) -> Kernel:
    """The kernel, made to take `SharedMemory`. A result that is an input's memory in the same order shares it too."""

    def run(*inputs: Value) -> Value:
        values = [value.read() if isinstance(value, SharedMemory) else value for value in inputs]
        results = list(op.each(kernel(*values)))
        for given, value in zip(inputs, values, strict=True):
            if isinstance(given, SharedMemory):
                results = [SharedMemory(given.memory, r.shape) if _is_reshaped(r, value) else r for r in results]
        return results[0] if op.signature.has_one_output else results

    return run


def _is_reshaped(result: Value, array: Value) -> bool:
    if result is array:
        return True
    if not isinstance(result, np.ndarray) or (result.size, result.dtype) != (array.size, array.dtype):
        return False
    return result.flags.c_contiguous and np.may_share_memory(result, array)
