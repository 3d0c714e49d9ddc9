"""Any integers at all as ids, ranges, indices and offsets: the right answer, or the stated error."""

import itertools

import numpy as np
import pytest
import reference
from arrays import assert_same, random_values
from calls import Call, Operand, one_of
from hypothesis import given, settings
from hypothesis import strategies as st

ROWS = 6
X = Operand(random_values((ROWS, 3), "int32"))
more_examples = settings(max_examples=settings().max_examples * 2)


@st.composite
def integers(draw, shape):
    dtype = draw(one_of(reference.INTEGERS))
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.random.default_rng(draw(st.integers(0, 999))).integers(0, ROWS + 1, shape).astype(dtype)
    values = np.sort(values) if draw(one_of([True, True, False])) else values
    odd = [
        low,
        low + 1,
        high - 1,
        high,
        high // 2 + 1,
        -ROWS - 1,
        -ROWS,
        -1,
        ROWS,
        ROWS + 1,
        2**32,
        2**32 + 1,
    ]
    for _ in range(draw(st.integers(0, 2))):
        values.flat[draw(one_of([0, -1, 1]))] = draw(one_of([value for value in odd if low <= value <= high]))
    return Operand(values, form=draw(one_of(["device", "host"])))


def check(device, call, errors):
    """errors maps each exception to whether the call deserves it."""
    deserved = tuple(error for error, applies in errors.items() if applies)
    if deserved:
        with pytest.raises(deserved):
            call.run(call.on(device))
    else:
        assert_same(call.run(call.on(device)), call.expected())


def decreases(values):
    return any(after < before for before, after in itertools.pairwise(values))


@more_examples
@given(
    ids=integers(ROWS),
    first_id=one_of([None, 0, 1, -1, -(2**63), 2**63, 2**64 - 1]),
    rows=one_of([7, 9, 1, 0]),
)
def test_ids(device, ids, first_id, rows):
    values = ids.values.tolist()
    start = values[0] if first_id is None else first_id
    errors = {ValueError: decreases(values), IndexError: min(values) < start or max(values) >= start + rows}
    check(device, Call("reduce_max", [X, ids], {"rows": rows, "first_id": first_id}), errors)


@more_examples
@given(ranges=integers((2, 2)))
def test_ranges(device, ranges):
    outside = any(not 0 <= start <= stop <= ROWS for start, stop in ranges.values.tolist())
    check(device, Call("copy_rows", [X, ranges]), {IndexError: outside})


@more_examples
@given(indices=integers(3))
def test_indices(device, indices):
    outside = any(not -ROWS <= index < ROWS for index in indices.values.tolist())
    check(device, Call("take_rows", [X, indices]), {IndexError: outside})


@more_examples
@given(offsets=integers(4))
def test_offsets(device, offsets):
    values = offsets.values.tolist()
    errors = {ValueError: decreases(values), IndexError: min(values) < 0 or max(values) > ROWS}
    check(device, Call("windows", [Operand(X.values[:, 0]), offsets, 2]), errors)
