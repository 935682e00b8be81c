"""The rules that let a convolution, a pool or a product do the work of the node before it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.graph import Array, Attrs, Node
from workbench.graph.dim import at_least
from workbench.ops import Dims
from workbench.passes.channels import ChannelLayout
from workbench.passes.laws.matching import Law, Matcher, Simpler

_FLOATS = ("float16", "float32", "float64")
_LARGEST_SHIFT = 16
_LARGEST_EFFECT = 256  # of a shift on a result; rounding that in float32 costs 2e-5


def pad_before(matcher: Matcher, node: Node) -> Simpler | None:
    """A border of zeros becomes part of the padding of a Conv, or of an AveragePool that counts its padding."""
    pad, attrs = matcher.producer(node.inputs[0], "Pad"), dict(node.attrs)
    if pad is None or matcher.op(pad).attrs["mode"] != "constant" or attrs.pop("auto_pad", "NOTSET").startswith("SAME"):
        return None
    _, pads, value, axes = matcher.operand_facts(pad, 4)
    if pads.ints is None or axes is not None or (value is not None and (value.known is None or value.known.any())):
        return None
    rank = len(pads.ints) // 2
    before, after = pads.ints[:rank], pads.ints[rank:]
    own = attrs.get("pads", (0,) * (2 * rank - 4))
    if rank < 3 or any(before[:2] + after[:2]) or min(pads.ints) < 0 or len(own) != 2 * rank - 4:
        return None
    attrs["pads"] = tuple(a + b for a, b in zip(own, before[2:] + after[2:], strict=True))
    if node.op == "AveragePool":
        is_too_wide = any(
            size >= window for size, window in zip(attrs["pads"], attrs["kernel_shape"] * 2, strict=False)
        )
        if attrs.get("ceil_mode") or is_too_wide or (any(own) and not attrs.get("count_include_pad")):
            return None
        if not _has_a_whole_window(matcher.fact(pad.inputs[0]).dims, attrs):
            return None
        attrs["count_include_pad"] = 1
    operands = (pad.inputs[0], *node.inputs[1:])
    return matcher.instead(node, f"can pad in place of {pad.name}", [pad], node.op, *operands, **attrs)


def _has_a_whole_window(dims: Dims | None, pool: Attrs) -> bool:
    """Whether a pool is sure to meet no empty plane, which it refuses, and no window that hangs over its padding."""
    window, pads = pool["kernel_shape"], pool["pads"]
    if dims is None or len(dims) != len(window) + 2 or max(pool.get("dilations", ()), default=1) > 1:
        return False
    axes = zip(dims[2:], window, pads, pads[len(window) :], strict=False)
    return all(at_least(size, max(taps - before - after, 1)) for size, taps, before, after in axes)


def scale_before(matcher: Matcher, node: Node) -> Simpler | None:
    """A constant factor for each channel of a Conv's input goes into its weights, and without padding a shift too."""
    editor = matcher.editor
    step, weight = matcher.sole_producer(node.inputs[0], "Mul", "Div", "Add", "Sub"), editor.constant(node.inputs[1])
    if step is None or weight is None or weight.dtype != np.float32 or editor.uses(node.inputs[1]) > 1:
        return None
    x, other = (
        step.inputs if step.op in ("Div", "Sub") or editor.constant(step.inputs[0]) is None else step.inputs[::-1]
    )
    constant, groups = editor.constant(other), matcher.op(node).attrs["group"]
    if constant is None or not matcher.keeps_shape(step, x) or weight.ndim < 3 or groups < 1 or len(weight) % groups:
        return None
    channels = weight.shape[1] * groups
    if not ChannelLayout(weight.ndim, 1, channels).holds(constant) or not _is_moderate(constant, step.op):
        return None
    by_group = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    values = np.broadcast_to(constant.ravel(), channels).reshape(groups, 1, -1, 1)
    bias, reason = matcher.operands(node, 3)[2], f"can do the work of {step.name} with other weights"
    if step.op in ("Mul", "Div"):
        if _magnifies_a_shift(matcher, x, constant if step.op == "Mul" else 1 / constant):
            return None
        scaled = (by_group * values if step.op == "Mul" else by_group / values).reshape(weight.shape)
        return matcher.instead(node, reason, [step], "Conv", x, scaled, bias, **node.attrs)
    is_padded = any(node.attrs.get("pads", ())) or node.attrs.get("auto_pad", "").startswith("SAME")
    old_bias = np.zeros(len(weight)) if bias is None else editor.constant(bias)
    if is_padded or old_bias is None or old_bias.shape != (len(weight),):
        return None
    terms = by_group.astype(np.float64) * values
    if np.abs(terms).sum((2, 3)).max(initial=0) > _LARGEST_EFFECT:
        return None
    added = terms.sum((2, 3)).ravel()
    new_bias = (old_bias + added if step.op == "Add" else old_bias - added).astype(np.float32)
    return matcher.instead(node, reason, [step], "Conv", x, node.inputs[1], new_bias, **node.attrs)


def _magnifies_a_shift(matcher: Matcher, x: str, factor: Array) -> bool:
    """Whether `x * factor` is `(input - mean) / deviation` with a mean that is many deviations large."""
    shift = matcher.producer(x, "Add", "Sub")
    means = [value for value in map(matcher.editor.constant, shift.inputs if shift else ()) if value is not None]
    return any(np.abs(mean).max(initial=0) * np.abs(factor).max() > _LARGEST_SHIFT for mean in means)


def _is_moderate(constant: Array, op: str) -> bool:
    """Whether moving a constant keeps the rounding small. A large shift may cancel the input exactly."""
    sizes = np.abs(constant)
    return bool((sizes <= _LARGEST_SHIFT).all() if op in ("Add", "Sub") else ((sizes > 1e-6) & (sizes < 1e6)).all())


def product_and_sum(matcher: Matcher, node: Node) -> Simpler | None:
    """An Add after a MatMul of two matrices."""
    for tensor, addend in (node.inputs, node.inputs[::-1]):
        product = matcher.sole_producer(tensor, "MatMul")
        if product is None or matcher.fact(tensor).dtype not in _FLOATS or not matcher.keeps_shape(node, tensor):
            continue
        rows, columns = matcher.fact(tensor).dims if matcher.fact(tensor).rank == 2 else (None, None)  # type: ignore[misc]
        fits = matcher.fact(addend).dims in ((), (1,), (columns,), (1, columns), (rows, columns), (rows, 1))
        if fits and all(matcher.fact(factor).rank == 2 for factor in product.inputs):
            return matcher.instead(node, f"and {product.name} are one Gemm", [product], "Gemm", *product.inputs, addend)
    return None


def transpose_before(matcher: Matcher, node: Node) -> Simpler | None:
    """A product of two matrices transposes them itself."""
    if matcher.fact(node.inputs[0]).dtype not in _FLOATS or any(matcher.fact(t).rank != 2 for t in node.inputs[:2]):
        return None
    for position, flag in enumerate(("transA", "transB")):
        transpose = matcher.sole_producer(node.inputs[position], "Transpose")
        if transpose is not None and transpose.attrs.get("perm", (1, 0)) == (1, 0):
            operands = list(node.inputs)
            operands[position] = transpose.inputs[0]
            attrs = {**node.attrs, flag: int(not node.attrs.get(flag))}
            return matcher.instead(node, f"can transpose for {transpose.name}", [transpose], "Gemm", *operands, **attrs)
    return None


LAWS: Sequence[Law] = (
    (pad_before, ["Conv", "AveragePool"]),
    (scale_before, ["Conv"]),
    (product_and_sum, ["Add"]),
    (transpose_before, ["Gemm", "MatMul"]),
)
