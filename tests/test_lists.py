"""`ragged` of lists, of arrays and of list columns."""

import collections

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same
from hypothesis import given
from hypothesis import strategies as st
from reference import BFLOAT16

LARGE = 2**53 + 1
ITEMS = [[LARGE, -2], [], [3], []]


def assert_holds(found, values, lengths):
    assert type(found) is gt.Ragged
    assert_same(found.values, values)
    assert_same(found.offsets, np.cumsum([0, *lengths], dtype=np.int64))


NUMBERS = [st.integers(-200, 300), st.integers(-(2**64), 2**64), st.floats(), st.booleans()]
LISTS = st.sets(st.sampled_from(range(len(NUMBERS))), min_size=1).flatmap(
    lambda kinds: st.lists(
        st.lists(st.one_of(NUMBERS[kind] for kind in sorted(kinds)), max_size=4), max_size=4
    )
)


@given(LISTS, st.sampled_from([None, "int64", "uint64", "int8", "uint8", "float32", "float64", "bool"]))
def test_values_are_those_of_asarray(lists, dtype):
    flat = [value for item in lists for value in item]
    try:
        expected = gt.asarray(flat, dtype if flat else dtype or "int64").to_numpy()
    except OverflowError:
        with pytest.raises(OverflowError):
            gt.ragged(lists, dtype)
    else:
        assert_holds(gt.ragged(lists, dtype), expected, map(len, lists))


FORMS = {
    "lists": lambda items: items,
    "tuples": lambda items: tuple(map(tuple, items)),
    "generator": iter,
    "deques": lambda items: collections.deque(map(collections.deque, items)),
    "arrays": lambda items: [np.int64(item) for item in items],
    "empty arrays of floats": lambda items: [np.array(item) for item in items],
    "strided": lambda items: [np.int64(item[::-1])[::-1] for item in items],
    "big-endian": lambda items: [np.array(item, ">i8") for item in items],
    "NumPy's scalars": lambda items: [list(np.int64(item)) for item in items],
    "tensors": lambda items: list(map(gt.asarray, items)),
    "mixed": lambda items: [items[0], np.float16([]), np.int8(items[2]), ()],
    "objects": lambda items: np.array(items, dtype=object),
    "a Ragged": gt.ragged,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same(form):
    assert_holds(gt.ragged(form(ITEMS)), np.int64([LARGE, -2, 3]), [2, 0, 1, 0])
    assert_holds(gt.ragged(form(ITEMS), "float32"), np.float32([LARGE, -2, 3]), [2, 0, 1, 0])


@pytest.mark.parametrize(
    ("items", "values", "lengths"),
    [
        ([], np.int64([]), []),
        ([[], []], np.int64([]), [0, 0]),
        ([np.float16([])], np.float16([]), [0]),
        ([[], np.int8([1])], np.int8([1]), [0, 1]),
        ([[True], []], np.bool_([True]), [1, 0]),
        ([[1], [2.5]], np.float64([1, 2.5]), [1, 1]),
        ([range(2), b"a"], np.int64([0, 1, 97]), [2, 1]),
        ([np.int8([-1]), np.uint8([255])], np.int16([-1, 255]), [1, 1]),
        ([np.ones(1, BFLOAT16), np.float16([2])], np.float32([1, 2]), [1, 1]),
        ([[(0, 2), (3, 5)], [], [(1, 4)]], np.int64([[0, 2], [3, 5], [1, 4]]), [2, 0, 1]),
        ([np.ones((2, 3)), [], np.ones((1, 3))], np.ones((3, 3)), [2, 0, 1]),
        (np.int8([[1, 2], [3, 4]]).T, np.int8([1, 3, 2, 4]), [2, 2]),
        (np.ones((2, 0, 3)), np.ones((0, 3)), [0, 0]),
    ],
    ids=range(13),
)
def test_dtypes_and_shapes(items, values, lengths):
    assert_holds(gt.ragged(items), values, lengths)


def test_strings():
    assert gt.ragged([["a", "é\0"], []]).tolist() == [["a", "é\0"], []]


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_arrays_stay_on_their_device(device, dtype):
    items = [gt.asarray([1, 2], "int8", device=device), [], gt.asarray([3], "int32", device=device)]
    found = gt.ragged(items, dtype)
    assert (found.values.device, found.offsets.device) == (device, device)
    assert_holds(found, np.array([1, 2, 3], dtype or "int32"), [2, 0, 1])


def test_torch_compile_goes_round_it():
    torch = pytest.importorskip("torch")
    gtt = pytest.importorskip("gotensor.torch")
    shifted = torch.compile(lambda x: gtt.ragged([x, [5]]).values + 1, backend="eager")
    assert shifted(torch.arange(2)).tolist() == [1, 2, 6]


def test_tensors_of_torch():
    torch = pytest.importorskip("torch")
    items = [torch.ones(2, dtype=torch.bfloat16), torch.tensor([])]
    assert_holds(gt.ragged(items), np.ones(2, BFLOAT16), [2, 0])
    assert_holds(gt.ragged(torch.ones(2, 1)), np.float32([1, 1]), [1, 1])


@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        ([1, 2], TypeError, "item 0 is of type int"),
        ([[1], None], TypeError, "item 1 is of type NoneType"),
        (["some text"], TypeError, "item 0 is of type str"),
        ([np.array(1)], TypeError, "item 0 .* with an axis"),
        ([[1, None]], TypeError, "NoneType"),
        ([[1, "2"]], TypeError, "all numbers or all strings"),
        ([[2**64]], OverflowError, "does not fit"),
        ("text", TypeError, "x is of type str"),
        (3, TypeError, "x is of type int"),
        (np.arange(3), TypeError, "two axes"),
        ({"input_ids": [[1]]}, TypeError, "the one column or entry"),
        ([np.ma.masked_equal([1, 2], 2)], TypeError, "masked array"),
        ([np.uint64([2**63 + 1]), np.int8([-1])], TypeError, "int8 and uint64.*name a dtype"),
        ([np.ones((1, 2)), np.ones((1, 3))], ValueError, r"shape \(1, 3\)"),
    ],
    ids=range(14),
)
def test_what_is_refused(items, error, message):
    with pytest.raises(error, match=message):
        gt.ragged(items)
