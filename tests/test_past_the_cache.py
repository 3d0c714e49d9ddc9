"""Tables of up to 50 MB in any layout, since results that large are streamed and tiled by their alignment."""

import functools
import math

import gotensor as gt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytestmark = [pytest.mark.slow, pytest.mark.simd]
MOST_BYTES, GUARD = 50 << 20, 0x5A
DTYPES = ["int8", "int16", "float16", "float32", "float32", "float64"]
FLOATS = DTYPES[2:]


@functools.cache
def small_integers(dtype):
    """Every dtype holds them, and sums them in any order, exactly."""
    count = 3 * MOST_BYTES // np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(-60, 60, count, np.int8).astype(dtype)


def draw_shape(rng, dtype, rank):
    halvings = rng.choice([rng.uniform(0, 3), rng.uniform(0, 12)])
    elements = int(MOST_BYTES / np.dtype(dtype).itemsize / 2**halvings)
    shape = []
    for _ in range(rank - 1):
        near_a_line = 16 * int(2 ** rng.uniform(0, 7)) + rng.choice([-1, 0, 0, 1, 8])
        extent = rng.choice([rng.integers(1, 18), near_a_line, 2 ** rng.uniform(0, 13)])
        shape.append(min(int(extent), elements))
        elements //= shape[-1]
    return rng.permutation([elements, *shape]).tolist()


def draw_view(rng, shape, dtype):
    order = rng.permutation(len(shape))
    stored = [shape[axis] for axis in order]
    padded = [*stored[:-1], stored[-1] + rng.choice([0, 0, 1])]
    flat = small_integers(dtype)[rng.choice([0, rng.integers(200)]) :][: math.prod(padded)]
    view = flat.reshape(padded)[..., : stored[-1]].transpose(np.argsort(order))
    return view[::-1] if rng.random() < 0.1 else view


def assert_writes(rng, operation, expected):
    start = 64 + rng.choice([0, rng.integers(64)]) * expected.itemsize
    memory = gt.full(start + expected.nbytes + 64, GUARD, "uint8").to_numpy()
    out = memory[start:-64].view(expected.dtype).reshape(expected.shape)
    operation(out=out)
    assert np.array_equal(out, expected)
    assert (memory[:start] == GUARD).all() and (memory[-64:] == GUARD).all()


def cast(rng, x):
    dtype = rng.choice(DTYPES)
    return functools.partial(gt.asarray(x).astype, dtype), x.astype(dtype)


def binary(rng, x):
    name, other = rng.choice(["subtract", "less"]), draw_view(rng, x.shape, x.dtype.name)
    other = [other, other[0], other[..., :1], 3][rng.integers(4)]
    return functools.partial(getattr(gt, name), x, other), getattr(np, name)(x, other)


def sigmoid(rng, x):
    of_each = gt.sigmoid(np.arange(-60, 60).astype(x.dtype)).to_numpy()
    return functools.partial(gt.sigmoid, x), of_each[x.astype(np.int8) + 60]


def threshold(rng, x):
    limits, by_row = rng.choice([0, 50, 59], x.shape[-1]) if rng.random() < 0.5 else 57, rng.random() < 0.5
    above = x.astype(np.int8) > limits
    expected = above.any(1) if by_row else above
    return functools.partial(gt.threshold, x, limits, by_row=by_row), expected


def concat(rng, x):
    axis = int(rng.integers(x.ndim))
    pieces = np.split(x, np.sort(rng.integers(0, x.shape[axis] + 1, 2)), axis)[::-1]
    return functools.partial(gt.concat, pieces, axis), np.concatenate(pieces, axis)


def take_rows(rng, x):
    rows = rng.integers(0, len(x), len(x))
    return functools.partial(gt.take_rows, x, rows), x[rows]


def filter_rows(rng, x):
    mask = rng.random(len(x)) < rng.choice([0.1, 0.9])
    return functools.partial(gt.filter_rows, x, mask), x[mask]


def along_an_axis(rng, x):
    name, axis = rng.choice(["max", "argmin"]), int(rng.integers(x.ndim))
    expected = getattr(x.astype(np.int8), name)(axis).astype(x.dtype if name == "max" else np.int64)
    return functools.partial(getattr(gt, name), x, axis), expected


def draw_segments(rng, rows):
    begins = rng.random(rows) < rng.choice([1, 0.4, 0.05, 0.002, 4 / rows])
    begins[0] = True
    return (np.cumsum(begins) - 1).astype(rng.choice(["int32", "int64"])), np.flatnonzero(begins)


def by_segment(rng, x):
    (ids, starts), exact = draw_segments(rng, len(x)), np.ascontiguousarray(x, np.int8)
    segments = ids if rng.random() < 0.7 else gt.segments(offsets=np.append(starts, len(x)))
    most = np.maximum.reduceat(exact, starts)
    match rng.integers(3):
        case 0:
            return functools.partial(gt.reduce_max, x, segments), most.astype(x.dtype)
        case 1:
            rows = np.where(exact == most[ids], np.arange(len(x), dtype=np.int32)[:, None], len(x))
            first = np.minimum.reduceat(rows, starts).astype(np.int64)
            return functools.partial(gt.reduce_argmax, x, segments), first
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(exact, starts, dtype=np.int64).astype(x.dtype)
    return functools.partial(gt.reduce_sum, x, segments), sums


def detect(rng, x):
    ids, starts = draw_segments(rng, len(x))
    _, scores = sigmoid(rng, np.maximum.reduceat(np.ascontiguousarray(x, np.int8), starts).astype(x.dtype))
    found, flags = gt.detect(x, ids, 0.9)
    assert np.array_equal(flags, (scores.astype(np.float64) > 0.9).any(1))
    return found.copy, scores


@pytest.mark.parametrize(
    ("case", "dtypes", "ranks"),
    [
        *((case, DTYPES, [2, 3]) for case in (cast, binary, concat, take_rows, filter_rows, along_an_axis)),
        (sigmoid, FLOATS, [2, 3]),
        *((case, FLOATS, [2]) for case in (threshold, by_segment, detect)),
    ],
)
@given(seed=st.integers(0, 2**32))
def test_any_layout_and_alignment(case, dtypes, ranks, seed):
    rng = np.random.default_rng(seed)
    dtype = rng.choice(dtypes)
    x = draw_view(rng, draw_shape(rng, dtype, rng.choice(ranks)), dtype)
    assert_writes(rng, *case(rng, x))
