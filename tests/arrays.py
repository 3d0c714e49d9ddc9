"""Makes awkward values, lays them out in awkward ways on any device, and compares results."""

import math
import types

import dlpack
import gotensor as gt
import ml_dtypes
import numpy as np
import pytest
from reference import DTYPES, FLOATS, Near, astype, wide

WRITABLE_LAYOUTS = ["compact", "misaligned", "padded", "sliced", "reversed", "column-major"]
LAYOUTS = [*WRITABLE_LAYOUTS, "broadcast"]
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def random_values(shape, dtype, style="plain", seed=0):
    """Styles: "plain" is moderate, "ties" a few values with NaN and infinities, and "bits" any pattern."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(seed)
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < rng.choice([0.05, 0.5, 0.95]))
    if style == "bits":
        return rng.integers(0, 256, math.prod(shape) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)
    if dtype not in FLOATS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = [low, low + 1, 0, 1, high - 1, high] if style == "ties" else range(max(low, -100), 100)
        return np.asarray(np.array(pool, dtype)[rng.integers(0, len(pool), shape)])
    if style == "ties":
        pool = [-2, -0.0, 0, 0.5, 1, 3] * rng.choice([1, 30]) + [np.nan, -np.nan, np.inf, -np.inf]
        return np.asarray(rng.choice(pool, shape)).astype(dtype)
    return np.asarray(rng.normal(0, rng.choice([1, 8, 40]), shape)).astype(dtype)


def edge_values(dtype):
    """Gives the values at which a cast from the dtype is most likely to be wrong."""
    if dtype == np.bool_:
        return np.array([False, True])
    # Each type's limits, and the halfway points of each float's rounding with their neighbours.
    marks = [2**power + step for power in range(65) for step in (-1, 0, 1)]
    marks += [2**top + odd * 2 ** (top - bits) + step for top in (12, 30, 62) for bits in (8, 11, 24, 53)
              for odd in (1, 3) for step in (-1, 0, 1) if top > bits]  # fmt: skip
    marks += [65504, 65519, 65520, 0]
    marks += [-mark for mark in marks]
    if dtype not in FLOATS:
        return np.array([mark for mark in marks if np.iinfo(dtype).min <= mark <= np.iinfo(dtype).max], dtype)
    marks += [0.5, -0.5, -0.99, 1.5, 127.9, -128.9, -0.0, np.nan, -np.nan, np.inf, -np.inf]
    for limits in map(ml_dtypes.finfo, FLOATS):
        halfway = 1 + float(limits.eps) / 2, float(limits.smallest_subnormal) / 2, float(limits.max)
        marks += [mark * scale for mark in halfway for scale in (1 - 2**-40, 1, 1 + 2**-40, 3)]
    with np.errstate(all="ignore"):
        return np.array(marks, np.float64).astype(dtype)


def _carve(shape, layout):
    """Gives a buffer's length, and how to view a NumPy array or Tensor of that length in the layout."""
    outer, key = shape, ()
    if layout == "padded" and shape:
        outer, key = (*shape[:-1], shape[-1] + 3), (*[slice(None)] * (len(shape) - 1), slice(1, -2))
    elif layout == "sliced":
        outer, key = tuple(2 * length + 1 for length in shape), (slice(1, None, 2),) * len(shape)
    elif layout == "reversed":
        key = (slice(None, None, -1),) * len(shape)
    start = 65 if layout == "misaligned" else 64
    stop = start + math.prod(outer)
    if layout == "column-major":
        return stop + 64, lambda flat: flat[start:stop].reshape(shape[::-1]).T
    return stop + 64, lambda flat: flat[start:stop].reshape(outer)[*key, ...]


class Guarded:
    """Values on a device, as `view`, amid guard values that nothing may touch."""

    def __init__(self, values, device, layout):
        length, self._carve = _carve(values.shape, layout)
        self._model = np.full(length, 77).astype(values.dtype)
        self._carve(self._model)[...] = values
        self._buffer = gt.asarray(self._model, device=device, copy=True)
        self.view = self._carve(self._buffer)

    def assert_holds(self, values):
        self._carve(self._model)[...] = values
        assert_same(self._buffer, self._model)


def place(values, device, layout="compact"):
    """Gives a Tensor of the values. The broadcast layout keeps only the first row: see as_laid_out."""
    if layout != "broadcast" or values.ndim == 0 or values.size == 0:
        return Guarded(values, device, layout).view
    # No view of gotensor's own has a zero stride, so stretch the record of an export.
    record = dlpack.peek(place(values[:1], device).__dlpack__(max_version=(1, 0)))
    record.shape[0], record.strides[0] = len(values), 0
    return gt.from_dlpack(record.capsule)


def as_laid_out(values, layout):
    return np.broadcast_to(values[:1], values.shape) if layout == "broadcast" and values.ndim else values


def with_interface(**entries):
    """Gives an object that offers nothing but a CUDA array interface."""
    return types.SimpleNamespace(__cuda_array_interface__={"version": 3} | entries)


def host(array):
    return array.to_numpy() if isinstance(array, gt.Tensor) else np.asarray(array)


@np.errstate(all="ignore")
def assert_same(actual, expected):
    """Compares shape, dtype and bits, except for NaN payloads, or within the tolerance of a Near."""
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    actual, near = host(actual), isinstance(expected, Near)
    expected = expected if near else host(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if near:
        wanted = expected.true
        right = np.isfinite(wanted) & (np.abs(wide(actual) - wanted) <= expected.tolerance)
        right |= wide(actual) == wide(astype(wanted, actual.dtype))
    else:
        bits = f"u{actual.itemsize}"
        wanted, right = expected, actual.view(bits) == expected.view(bits)
    if actual.dtype in FLOATS:
        right |= np.isnan(actual) & np.isnan(wanted)
    if not right.all():
        first = tuple(np.argwhere(~right)[0].tolist())
        raise AssertionError(
            f"{(~right).sum()} of {right.size} differ; at {first}: {actual[first]}, not {wanted[first]}"
        )
