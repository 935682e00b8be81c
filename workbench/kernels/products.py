"""Products of matrices and of stacks of them."""

from __future__ import annotations

import numpy as np

from workbench.graph import Array
from workbench.kernels.types import Result


def stacked_product(a: Array, b: Array) -> Result:
    """`a @ b`, as one large product where every matrix of `a` meets the same `b`."""
    if b.ndim == 2 and a.ndim > 2 and a.size:
        return np.matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(a, b)


def adjoint(x: Array) -> Array:
    """Each matrix's conjugate transpose."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)
