"""Hashes of strings, bit for bit TensorFlow's, since trained embeddings are indexed by them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.text import mapped
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import SameShape
from workbench.graph import Array
from workbench.kernels.text.hashing import farm_fingerprint, murmur_hash, sip_hash
from workbench.ops.base import Category, Value


class HashBucket(SameShape):
    """Each string's hash by `function`, modulo the number of buckets."""

    category = Category.TEXT
    allocates = True
    elementwise = True
    function: ClassVar[Callable[[bytes], int]]
    num_buckets: int

    def setup(self) -> None:
        if self.num_buckets < 1:
            raise ValueError("it needs at least one bucket")

    def hash_of(self, value: bytes) -> int:
        return type(self).function(value)

    def run(self, x: Array) -> Value:
        return mapped(lambda value: self.hash_of(value) % self.num_buckets, x, dtype=np.int64)


register_variant(HashBucket, "StringToHashBucket", function=partial(murmur_hash, seed=0xDECAFCAFFE))
register_variant(HashBucket, "StringToHashBucketFast", function=farm_fingerprint)


@op("StringToHashBucketStrong")
class KeyedHashBucket(HashBucket):
    key: tuple[int, ...]

    def setup(self) -> None:
        super().setup()
        if len(self.key) != 2:
            raise ValueError("its key must have two numbers")

    def hash_of(self, value: bytes) -> int:
        return sip_hash(value, self.key)
