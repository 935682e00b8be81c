"""Recognises attention: a product of queries and keys, scales and masks, a softmax, and a product with values."""

from __future__ import annotations

from workbench.families import functions
from workbench.families.casts import Cast
from workbench.families.einsum import Einsum
from workbench.families.products import MatMul
from workbench.families.reductions import Softmax
from workbench.families.reshaping import Reshaping
from workbench.graph import node_name
from workbench.passes.layers.layer import Kind, Layer
from workbench.passes.layers.reading import REACH, Reader

FUNCTIONS = (Softmax,)
_SELECTIONS = (functions.SELECT, functions.SelectRows)


def attention_around(reader: Reader, weights: str) -> Layer | None:
    """The attention whose weights are this result of a softmax."""
    if type(reader.op(weights)).function is not Softmax.function:
        return None
    scores = _from_a_product(reader, reader.node(weights).inputs[0], REACH)
    weighing = _to_a_product(reader, weights)
    if scores is None or weighing is None or not _is_by_rows(reader, weights):
        return None
    inner = [*scores, weights, *weighing]
    nodes = reader.enclosed(set(map(node_name, inner)))
    values = [tensor for tensor in reader.node(weighing[-1]).inputs if tensor not in inner]
    if nodes is None or len(values) != 1:
        return None
    others = [tensor for step in scores[1:] if reader.op(step).elementwise for tensor in reader.node(step).inputs]
    masks = [tensor for tensor in others if tensor not in inner and reader.number(tensor) is None]
    return Layer(Kind.ATTENTION, nodes, (*reader.node(scores[0]).inputs, *values, *masks))


def _is_by_rows(reader: Reader, weights: str) -> bool:
    op = reader.op(weights)
    if op.axis < 0:
        return bool(op.axis == -1)
    rank = reader.rank(weights)
    return rank is None or op.works_by_rows(rank)


def _is_product(reader: Reader, tensor: str) -> bool:
    """Whether it is a product of two tensors, and no dense layer."""
    if not reader.is_from(tensor, MatMul, Einsum):
        return False
    factors = reader.node(tensor).inputs
    return len(factors) == 2 and not any(map(reader.is_weight, factors))


def _only_hands_on(reader: Reader, tensor: str) -> bool:
    op = reader.op(tensor)
    return op is not None and (op.forwards or isinstance(op, Cast | Reshaping))


def _from_a_product(reader: Reader, scores: str, reach: int) -> list[str] | None:
    """The tensors on the way from a product to these scores."""
    if not reach or reader.op(scores) is None:
        return None
    if _is_product(reader, scores):
        return [scores]
    inputs = reader.node(scores).inputs
    if reader.is_from(scores, functions.ADD, functions.MULTIPLY):
        sources = inputs
    elif reader.is_from(scores, *_SELECTIONS):
        sources = inputs[1:]
    elif reader.is_from(scores, functions.Divide, functions.SUBTRACT) or _only_hands_on(reader, scores):
        sources = inputs[:1]
    else:
        return None
    for source in sources:
        if way := _from_a_product(reader, source, reach - 1):
            return [*way, scores]
    return None


def _to_a_product(reader: Reader, weights: str) -> list[str] | None:
    """The tensors on the way from the weights to a product. A selection may put zeros in the place of NaN."""
    way: list[str] = []
    for _ in range(REACH):
        users = reader.users(weights)
        tests = [user for user in users if reader.is_from(user, functions.IS_NAN)]
        if len(users) - len(tests) != 1:
            return None
        [weights] = [user for user in users if user not in tests]
        way += [*tests, weights]
        if _is_product(reader, weights):
            return way
        if not (_only_hands_on(reader, weights) or (tests and reader.is_from(weights, *_SELECTIONS))):
            return None
    return None
