import itertools

import numpy as np
import pytest

from tests.dialects.onnx.drawn import check_drawn, node, refused


def sentences(draw, shape, letters="ab  ,\té"):
    texts = ["".join(draw.pick(*letters) for _ in range(draw.int(0, 7))) for _ in range(int(np.prod(shape)))]
    return np.array(texts, object).reshape(shape)


def concat(draw):
    shape = draw.shape()
    return node("StringConcat", [draw.array(draw.broadcasting_to(shape), "str") for _ in range(2)], 20)


def split(draw):
    delimiter, most = draw.pick(None, "", " ", ",", "ab"), draw.maybe(draw.int(0, 3))
    return node("StringSplit", [sentences(draw, draw.shape(0, 2))], 20, 2, delimiter=delimiter, maxsplit=most)


def match(draw):
    pattern = draw.pick("a*", r"\pL+", ".{2}", r"[[:alpha:]]+\s?.*", "(?i)A|B", "")
    return node("RegexFullMatch", [sentences(draw, draw.shape(), "abé ")], 20, pattern=pattern)


def normalizer(draw):
    x = sentences(draw, [*draw.pick([], [1]), draw.int(1, 5)], "aAßÉΣ")
    attributes = {
        "case_change_action": draw.pick(None, "LOWER", "UPPER"),
        "is_case_sensitive": draw.maybe(1),
        "stopwords": draw.maybe(list({x.flat[0].lower(), "a"})),
        "locale": draw.pick("C", "C.UTF-8"),
    }
    return node("StringNormalizer", [x], 10, **attributes)


def ngrams(draw):
    longest, pool, starts, count = draw.int(1, 3), [], [], 0
    for length in range(1, longest + 1):
        grams = [gram for gram in itertools.product(range(3), repeat=length) if draw.chance(0.6)]
        starts.append(len(pool))
        pool += itertools.chain(*grams)
        count += len(grams)
    x, shortest = draw.ints(0, 3, draw.pick([], [draw.int(0, 9)], [3, draw.int(0, 9)])), draw.int(1, longest)
    attributes = {
        "mode": draw.pick("TF", "IDF", "TFIDF"),
        "min_gram_length": shortest,
        "max_gram_length": draw.int(shortest, longest),
        "max_skip_count": draw.int(0, 3),
        "ngram_counts": starts,
        "ngram_indexes": draw.rng.permutation(count).tolist(),
        "weights": draw.maybe(draw.floats(count)),
    }
    if not pool:
        return ngrams(draw)
    if draw.chance():
        return node("TfIdfVectorizer", [x.astype(draw.pick("int32", "int64"))], 9, pool_int64s=pool, **attributes)
    return node("TfIdfVectorizer", [x.astype(str).astype(object)], 9, pool_strings=list(map(str, pool)), **attributes)


@pytest.mark.parametrize("draw_node", [concat, split, match, normalizer, ngrams])
def test_drawn(draw_node):
    check_drawn(draw_node)


def test_refusals():
    x = np.array([["a"], ["b"]], object)
    refused("RE2", "RegexFullMatch", [x], 20, pattern="(?=a)")
    refused("single row", "StringNormalizer", [x], 10)
    refused("rules of case", "StringNormalizer", [x[0]], 10, locale="tr_TR")
    sizes = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "ngram_indexes": [0], "mode": "TF"}
    refused("2-grams", "TfIdfVectorizer", [x], 9, pool_strings=["a"], ngram_counts=[0, 0], **sizes)
    refused("among numbers", "TfIdfVectorizer", [x], 9, pool_int64s=[1], ngram_counts=[0], **sizes)
