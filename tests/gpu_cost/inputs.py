"""Seeded inputs, which describe themselves and are made only when a case runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import gotensor as gt
import numpy as np

BYTES = 1 << 21  # in the large operand of most cases
SIZES = {"bool": 1, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}
SIZES |= {f"{kind}{bits}": bits // 8 for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
SHORT_NAMES = {"float": "f", "uint": "u", "int": "i"}


@dataclass(frozen=True)
class Input:
    label: str
    make: Callable[[], Any]

    def __repr__(self):
        return self.label

    def view(self, label, function):
        return Input(self.label + label, lambda: function(self.make()))

    def permute(self, *axes):
        return self.view(f".permute({','.join(map(str, axes))})", lambda x: x.permute(axes))

    @property
    def T(self):
        return self.view(".T", lambda x: x.permute(1, 0))


def short(dtype):
    for name, letter in SHORT_NAMES.items():
        dtype = dtype.replace(name, letter)
    return dtype


def random():
    return np.random.default_rng(0)


def upload(array, dtype=None):
    return gt.from_dlpack(np.ascontiguousarray(array)).astype(dtype or array.dtype).to("cuda:0")


@lru_cache(maxsize=4)
def normal(shape):
    return random().standard_normal(shape, np.float32)


def noise(dtype, *shape):
    """Normally distributed floats, integers from 0 to 99, or bools of which half are true."""

    def make():
        if "float" in dtype:
            return upload(normal(shape), dtype)
        return upload(random().integers(0, 2 if dtype == "bool" else 100, shape, np.uint8), dtype)

    return Input(f"{short(dtype)}[{','.join(map(str, shape))}]", make)


def flat(dtype):
    return noise(dtype, BYTES // SIZES[dtype])


def rows_of(dtype, *shape):
    return -(-BYTES // (SIZES[dtype] * int(np.prod(shape))))


def table(dtype, *shape):
    return noise(dtype, rows_of(dtype, *shape), *shape)


def positive(dtype, *shape):
    return noise(dtype, *shape).view("+", lambda x: abs(x) + 0.5)


def given(label, function):
    return Input(label, lambda: upload(function()))


def cuts(rows, longest):
    """Offsets that cut rows into pieces of 1 to `longest`, or leave them whole."""
    if longest >= rows:
        return np.array([0, rows])
    ends = np.cumsum(random().integers(1, longest + 1, 3 * rows // longest + 64))
    return np.concatenate([[0], ends[ends < rows], [rows]])


def offsets(rows, longest):
    return given(f"offsets<={longest}", lambda: cuts(rows, longest))


def segments(rows, longest):
    return Input(f"segments<={longest}", lambda: gt.segments(offsets=upload(cuts(rows, longest))))


def sorted_ids(rows, longest):
    """Gives the ids, and the options that save a reduction from finding their range."""
    lengths = np.diff(cuts(rows, longest))
    ids = given(f"ids<={longest}", lambda: np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
    return ids, {"rows": len(lengths), "first_id": 0}


def ranges(rows, longest):
    """Covers every row once, in a shuffled order."""

    def make():
        ends = cuts(rows, longest)
        return random().permutation(np.stack([ends[:-1], ends[1:]], axis=1))

    return given(f"ranges<={longest}", make)


def shuffled(rows):
    return given("shuffled", lambda: random().permutation(rows))


def attention(count, tokens):
    """A mask whose rows have from half of their tokens to all."""

    def make():
        return (np.arange(tokens) < random().integers(tokens // 2, tokens + 1, (count, 1))).astype(np.int64)

    return given("mask", make)
