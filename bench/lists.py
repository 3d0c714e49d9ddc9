"""`ragged` of Python lists, beside `np.fromiter`."""

import functools
import itertools

import gotensor as gt
import numpy as np

from .races import Race, Races

VALUES = 1_000_000


def packing(mean_length: int, kind: type, dtype: str | None) -> Race:
    random = np.random.default_rng(0)
    lengths = random.integers(0, 2 * mean_length + 1, VALUES // mean_length)
    lists = [random.integers(0, 30_000, length).astype(kind).tolist() for length in lengths]

    def from_iterator() -> tuple[np.ndarray, np.ndarray]:
        offsets = np.zeros(len(lists) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, lists), np.int64, len(lists)), out=offsets[1:])
        return np.fromiter(itertools.chain.from_iterable(lists), dtype or kind, offsets[-1]), offsets

    return Race(lambda: tuple(gt.ragged(lists, dtype)), {"fromiter": from_iterator})


RACES: Races = {
    "ragged": {
        "integers, 8 a list": functools.partial(packing, 8, int, None),
        "integers, 200 a list": functools.partial(packing, 200, int, None),
        "integers to int32, 200 a list": functools.partial(packing, 200, int, "int32"),
        "floats, 200 a list": functools.partial(packing, 200, float, None),
    }
}
