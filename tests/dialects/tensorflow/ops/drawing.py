"""Random inputs, and the table of ways to draw a case for each op."""

import ml_dtypes
import numpy as np

CASES = {}
"""For each op, a function from a `Draw` to the arguments of its `tf.raw_ops` function. Arrays are its inputs."""

FLOATS = ("float32", "float32", "float64", "float16")
ALL_FLOATS = (*FLOATS, ml_dtypes.bfloat16)
WIDE = ("float32", "float64")
INDICES = ("int32", "int64")
REALS = (*FLOATS, *INDICES)
NUMBERS = (*REALS, "complex64")
ANYTHING = (*NUMBERS, "uint8", "bool", "object")
WORDS = [b"", b"a", b"Ab c", b" x,y ,,z ", b"12", b"na\xc3\xafve \xe2\x82\xac", b"a.b-c", b"aaa\n"]


def case(names):
    def register(draw):
        for name in names.split():
            assert name not in CASES
            CASES[name] = draw
        return draw

    return register


class Draw:
    def __init__(self, op, seed):
        self.op = op
        self.rng = np.random.default_rng([seed, *op.encode()])

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.pick(False, True)

    def int(self, low, high):
        """Both ends included."""
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, shape=(), dtype="int32"):
        return np.asarray(self.rng.integers(low, np.add(high, 1), shape), dtype)

    def shape(self, least=0, most=3, empty=True):
        return [0 if empty and not self.int(0, 14) else self.int(1, 4) for _ in range(self.int(least, most))]

    def axis(self, rank):
        return np.array(self.int(-rank, rank - 1), "int32")

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(size, size, 1) for size in shape][self.pick(0, self.int(0, len(shape))) :]

    def array(self, shape=None, dtypes=("float32",), special=False):
        shape = self.shape() if shape is None else shape
        dtype = np.dtype(self.pick(*dtypes) if isinstance(dtypes, tuple) else dtypes)
        if dtype.kind == "O":
            return np.array(WORDS, object)[self.ints(0, len(WORDS) - 1, shape), ...]
        if dtype.kind in "iub":
            return self.ints(-6 if dtype.kind == "i" else 0, 1 if dtype.kind == "b" else 6, shape, dtype)
        values = self.rng.normal(0, 2, shape) + (self.rng.normal(0, 1, shape) * 1j if dtype.kind == "c" else 0)
        if np.size(values) > 256:  # coarse values keep the record small
            values = np.round(values)
        if special and dtype.kind != "c":
            odd = self.rng.choice([0, 1, -1, 0.5, 2.5, -1.5, np.inf, -np.inf, np.nan], shape)
            values = np.where(self.rng.random(shape) < 0.3, odd, values)
        return np.asarray(values).astype(dtype)

    def like(self, other, shape=None, special=False):
        return self.array(other.shape if shape is None else shape, other.dtype, special)

    def unit(self, shape=(), dtype="float32"):
        return np.asarray(self.rng.uniform(0.05, 0.95, shape), dtype)


def int32(values):
    return np.array(values, "int32")


def int64(values):
    return np.array(values, "int64")


def text(value):
    return np.array(value, object)
