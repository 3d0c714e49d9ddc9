"""Numbers and arrays in lists and other sequences arrive whole, or are refused."""

import collections

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays


class Indexable:
    """A sequence that is registered as nothing."""

    def __init__(self, values):
        self._values = list(values)

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return self._values[index]


class OffersArray:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


SEQUENCES = {
    "list": list,
    "range": lambda numbers: numbers,
    "deque": collections.deque,
    "UserList": collections.UserList,
    "indexable": Indexable,
    "objects": lambda numbers: np.array(list(numbers), object),
    "beside a float": lambda numbers: [float(numbers[0]), *numbers[1:]],
}
MASKED = np.ma.array([1.0, 2.0], mask=[False, True])


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=SEQUENCES)
def test_an_integer_that_does_not_fit_is_refused_from_any_sequence(sequence):
    target = gt.zeros(10, "uint8")
    for store in (
        lambda values: gt.asarray(values, "uint8"),
        lambda values: gt.asarray([values], "uint8")[0],
        lambda values: gt.full(10, values, "uint8"),
        lambda values: (target.__setitem__(..., values), target)[1],
    ):
        assert store(sequence(range(246, 256))).tolist() == list(range(246, 256))
        with pytest.raises(OverflowError, match=r"259 does not fit uint8|256 out of bounds for uint8"):
            store(sequence(range(250, 260)))
    assert target.tolist() == list(range(246, 256))


@pytest.mark.parametrize("sequence", SEQUENCES.values(), ids=SEQUENCES)
def test_large_integers_are_exact_from_any_sequence(sequence):
    numbers = range(2**63, 2**63 + 3)
    assert gt.asarray(sequence(numbers), "uint64").tolist() == list(numbers)


@pytest.mark.parametrize(
    "values",
    [
        [[1.0, 2.0], MASKED],
        [np.ones(2), MASKED],
        [[np.ones(2)], [MASKED]],
        [np.ones((1, 2)), [MASKED]],
        [1.0, np.ma.masked],
        collections.deque([np.ones(2), MASKED]),
        [[np.ones(2)], collections.deque([MASKED])],
        OffersArray(MASKED),
        [np.ones(2), OffersArray(MASKED)],
        [["a", "b"], np.ma.array(["c", "d"], mask=[False, True])],
    ],
    ids=range(10),
)
def test_a_mask_is_never_lost(values):
    with pytest.raises(TypeError, match="lose its mask"):
        gt.asarray(values)


@given(values=arrays(st.sampled_from(["float64", "int64", "bool"]), array_shapes(min_dims=0, max_side=3)))
def test_nested_lists_are_read_as_numpy_reads_them(values):
    assert_same(gt.asarray(values.tolist()), values)
    if values.ndim:
        assert_same(gt.asarray(list(values)), values)
        assert_same(gt.asarray([values[0].tolist(), *map(gt.asarray, values[1:])]), values)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0, -np.inf], None, np.float64([0, -np.inf])),
        ([True, 2], None, np.int64([1, 2])),
        ([[], []], None, np.zeros((2, 0))),
        ([np.float32(1), np.float32(-np.inf)], None, np.float32([1, -np.inf])),
        ([np.uint64([2**63 + 1]), [1]], None, np.uint64([[2**63 + 1], [1]])),
        ([2**64, 1], "float32", np.float32([2**64, 1])),
        (
            [-np.inf, np.nan, 1e30, -1.9, 2**53 + 1],
            "int64",
            np.int64([-(2**63), 0, 2**63 - 1, -1, 2**53 + 1]),
        ),
        ([300.0, 7], "uint8", np.uint8([255, 7])),
    ],
)
def test_mixed_numbers(values, dtype, expected):
    assert_same(gt.asarray(values, dtype), expected)


def test_a_list_that_contains_itself():
    for start in ([], [1], [np.ones(2)]):
        endless = list(start)
        endless += [endless, endless]
        with pytest.raises(ValueError, match="at most 32 axes"):
            gt.asarray(endless)


def test_a_list_of_gpu_arrays_is_not_fetched_unasked(cuda):
    with pytest.raises(TypeError, match=r"GPU arrays.*concat"):
        gt.asarray([gt.zeros(2, device=cuda)])


def test_an_empty_list_joins_anything(device):
    assert_same(gt.concat([[1, 2], [], [3]]), np.int64([1, 2, 3]))
    assert gt.concat([[], ["a"], ()]).tolist() == ["a"]
    assert_same(gt.concat([[], gt.full((1, 2), 7, "int8", device)]), np.int8([[7, 7]]))


def test_a_0_d_array_serves_as_an_integer(device):
    def number(value):
        return gt.asarray([value], device=device)[0]

    x = gt.asarray([[1.0], [2.0]], device=device)
    assert gt.reduce_sum(x, [1, 1], rows=number(2), first_id=number(0)).tolist() == [[0], [3]]
    assert gt.detect(x, [1, 1], 0.5, rows=number(2), first_id=number(0))[1].tolist() == [False, True]
    assert gt.topk(x.T, number(1))[1].tolist() == [[1]]
    ids = gt.create_seq_ids(number(1), number(5), start=number(2))
    gt.offset_seq_ids(ids, number(10))
    assert ids.tolist() == [[12, 0, 4]]
    assert gt.windows([5], [0, 1], number(2), overlap=number(1), pad=number(9))[0].tolist() == [[5, 9]]
    with pytest.raises(TypeError, match="rows is a tensor, and must be an integer"):
        gt.reduce_sum(x, [1, 1], rows=number(2.0))
