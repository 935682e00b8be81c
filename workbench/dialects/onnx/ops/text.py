"""Ops on strings, and the counting of n-grams."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from workbench.dialects.onnx.attributes import as_bytes
from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import equal
from workbench.kernels.text.lookup import Grams, Index
from workbench.kernels.text.patterns import compiled
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims

_SPACES = re.compile(" +")


def _mapped(function: Callable[[str], Any], texts: Array, dtype: type) -> Array:
    return np.array([function(text) for text in texts.flat], dtype).reshape(texts.shape)


class TextOp(OnnxOp):
    category = Category.TEXT
    allocates = True


@op("StringConcat")
class StringConcat(TextOp):
    def shapes(self, a: Fact, b: Fact) -> Inferred:
        return broadcast_dims(a.dims, b.dims)

    def compute(self, a: Array, b: Array) -> Value:
        return np.asarray(np.add(a, b), object)


@op("RegexFullMatch")
class RegexFullMatch(TextOp):
    pattern: str

    def setup(self) -> None:
        self.expression = compiled(as_bytes(self.pattern))

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, x: Array) -> Value:
        return _mapped(lambda text: self.expression.fullmatch(as_bytes(text)) is not None, x, bool)


@op("StringSplit")
class StringSplit(TextOp):
    """As in ONNX Runtime, an empty string has no pieces, and without a delimiter only spaces part them."""

    data_dependent = True
    delimiter: str = ""
    maxsplit: int = -1

    def shapes(self, x: Fact) -> Inferred:
        return None if x.dims is None else (*x.dims, UNKNOWN), x.dims

    def _pieces(self, text: str) -> list[str]:
        if not self.delimiter:
            text = text.strip(" ")
        if not text:
            return []
        if self.delimiter or self.maxsplit == 0:
            return text.split(self.delimiter or " ", self.maxsplit)
        return _SPACES.split(text, max(self.maxsplit, 0))

    def compute(self, x: Array) -> Value:
        rows = [self._pieces(text) for text in x.flat]
        counts = np.array([len(row) for row in rows], np.int64).reshape(x.shape)
        width = int(counts.max(initial=0))
        pieces = np.array([row + [""] * (width - len(row)) for row in rows], object)
        return pieces.reshape(*x.shape, width), counts


@op("StringNormalizer")
class StringNormalizer(TextOp):
    """Drops stop words and changes case. If no word is left it gives one empty string."""

    data_dependent = True
    case_change_action: str
    is_case_sensitive: int
    locale: str = "en_US"
    stopwords: tuple[str, ...] = ()

    def setup(self) -> None:
        if self.case_change_action not in ("LOWER", "UPPER", "NONE"):
            raise ValueError(f"case_change_action must be LOWER, UPPER or NONE, not {self.case_change_action!r}")
        if re.match(r"(tr|az)(?![a-z])", self.locale):
            raise ValueError(f"the locale {self.locale!r} has its own rules of case, which are not supported")
        self.dropped = frozenset(map(self._compared, self.stopwords))

    def _in_case(self, change: Callable[[str], str], text: str) -> str:
        """Changes letter for letter, as C's library does: no ß becomes SS. The locale C knows only ASCII."""
        if text.isascii():
            return change(text)
        is_ascii_only = self.locale in ("C", "POSIX")

        def changed(letter: str) -> str:
            if is_ascii_only and not letter.isascii():
                return letter
            other = change(letter)
            return other[0] if len(other) == 1 or change is str.lower else letter

        return "".join(map(changed, text))

    def _compared(self, text: str) -> str:
        return text if self.is_case_sensitive else self._in_case(str.lower, text)

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is None:
            return None
        if x.rank not in (1, 2) or (x.rank == 2 and equal(x.dims[0], 1) is False) or x.dims[-1] == 0:
            raise ShapeError(f"it needs a vector or a single row of one string or more, not {x}")
        count = UNKNOWN if self.stopwords else x.dims[-1]
        return [count] if x.rank == 1 else [1, count]

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        kept = [text for text in x.flat if self._compared(text) not in self.dropped] or [""]
        if self.case_change_action != "NONE":
            change = str.lower if self.case_change_action == "LOWER" else str.upper
            kept = [self._in_case(change, text) for text in kept]
        return np.array(kept, object, ndmin=x.ndim)


@op("TfIdfVectorizer")
class TfIdfVectorizer(TextOp):
    """Counts n-grams in each row. The mode TF has no weights, and IDF counts each n-gram at most once."""

    mode: str
    min_gram_length: int
    max_gram_length: int
    max_skip_count: int
    ngram_counts: tuple[int, ...]
    ngram_indexes: tuple[int, ...]
    pool_strings: tuple[str, ...] = ()
    pool_int64s: tuple[int, ...] = ()
    weights: tuple[float, ...] = ()

    def setup(self) -> None:
        if self.mode not in ("TF", "IDF", "TFIDF"):
            raise ValueError(f"its mode must be TF, IDF or TFIDF, not {self.mode!r}")
        if not 1 <= self.min_gram_length <= self.max_gram_length or self.max_skip_count < 0:
            raise ValueError("it needs 1 <= min_gram_length <= max_gram_length, and 0 <= max_skip_count")
        if bool(self.pool_strings) == bool(self.pool_int64s):
            raise ValueError("it needs either pool_strings or pool_int64s")
        if min(self.ngram_indexes, default=-1) < 0:
            raise ValueError("it needs ngram_indexes, of which none may be negative")
        self.width = max(self.ngram_indexes) + 1
        if self.weights and len(self.weights) != len(self.ngram_indexes):
            raise ValueError(f"it has {len(self.weights)} weights for {len(self.ngram_indexes)} n-grams")
        pool = np.array(self.pool_strings, object) if self.pool_strings else np.array(self.pool_int64s, np.int64)
        self.vocabulary = Index(pool)
        self.grams = self._counted_grams(self.vocabulary.positions(pool))

    def _counted_grams(self, pool: Array) -> list[Grams]:
        grams, columns = [], np.array(self.ngram_indexes)
        weights = np.array(self.weights if self.weights and self.mode != "TF" else np.ones(len(columns)), np.float32)
        for length, (start, end) in enumerate(pairwise([*self.ngram_counts, len(pool)]), 1):
            count, spare = divmod(end - start, length)
            if not 0 <= start <= end <= len(pool) or spare or count > len(columns):
                raise ValueError(f"its ngram_counts, ngram_indexes and pool disagree about the {length}-grams")
            if count and self.min_gram_length <= length <= self.max_gram_length:
                grams.append(Grams(pool[start:end].reshape(count, length), columns[:count], weights[:count]))
            columns, weights = columns[count:], weights[count:]
        return grams

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is None:
            return None
        if len(x.dims) > 2:
            raise ShapeError(f"it needs a vector or a matrix of tokens, not {x}")
        return (*x.dims[:-1], self.width)

    def compute(self, x: Array) -> Value:
        shape = self.shapes(Fact.of(x))
        texts = self.vocabulary.positions(np.atleast_2d(x))
        counts = np.zeros((len(texts), self.width), np.float32)
        for grams in self.grams:
            for rows, columns, weights in grams.found_in(texts, self.max_skip_count):
                if self.mode == "IDF":
                    counts[rows, columns] = weights
                else:
                    np.add.at(counts, (rows, columns), weights)
        return counts.reshape(shape)
