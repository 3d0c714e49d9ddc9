"""The one call from Python into Go: its checks, and its shortcuts for numbers and NumPy arrays."""

import sys

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, each_dtype
from gotensor._core import run


@pytest.mark.parametrize(
    ("operation", "arrays", "others", "message"),
    [
        ("sigmoid", 0, (), "sigmoid: it takes 1 positional arguments, and got 0"),
        ("sigmoid", 1, (7,), "sigmoid: it takes 1 positional arguments, and got 2"),
        ("topk", 1, (), "topk: it takes 2 positional arguments, and got 1"),
        ("offset_seq_ids", 1, (1, 2), "takes 2 positional arguments, and got 3"),
        ("from_buffers", 1, (), "takes at least 2 positional arguments, and got 1"),
        ("concat", 2, (0,), "concat: a tensor is an integer"),
    ],
)
def test_a_wrong_number_of_arguments_is_refused_before_any_work(operation, arrays, others, message):
    table = gt.zeros((2, 3), "int32")
    with pytest.raises(TypeError, match=message):
        run(operation, (table,) * arrays, *others)
    assert not table.to_numpy().any()


NUMBERS = [
    0,
    1,
    True,
    -1,
    127,
    128,
    255,
    256,
    -129,
    65519,
    65520,
    2**24 + 1,
    2**53 + 1,
    2**63 - 1,
    -(2**63),
    2**63,
]
NUMBERS += [2**60 + 2**36 + 1, 0.1, -0.0, -1.9, 1 + 2**-11 + 2**-40, 1e39, 1e-46, -np.inf, np.nan]


@each_dtype
@pytest.mark.parametrize("key", [(1, 2), (-2, -3), 1, np.s_[:, ::-2], np.s_[:0]], ids=str)
def test_a_number_is_assigned_as_a_list_of_it_is(dtype, key):
    def outcome(key, value):
        t = gt.full((2, 3), 1, dtype)[::-1]
        try:
            t[key] = value
        except OverflowError:
            assert (t.to_numpy() == 1).all()
            return None
        return t.to_numpy().tobytes()

    with_axis = (*np.index_exp[key], None)
    assert [number for number in NUMBERS if outcome(key, number) != outcome(with_axis, [number])] == []


def test_a_number_is_refused_where_a_list_is():
    frozen = np.zeros(3)
    frozen.flags.writeable = False
    stretched = np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,))
    for target, error, cause in (
        (frozen, ValueError, "is read-only"),
        (stretched, ValueError, "is broadcast"),
        (["a"], TypeError, "all numbers or all strings"),
    ):
        with pytest.raises(error, match=cause):
            gt.asarray(target)[:] = 2
    with pytest.raises(ValueError, match="read-only"):
        gt.asarray(frozen)[0] = 2.0
    for key in (3, -4, 2**64, (0, 0), True):
        with pytest.raises(IndexError, match=r"out of bounds|cannot fit|too many indices|got a bool"):
            gt.zeros(3)[key] = 2.0
    with pytest.raises(TypeError, match="deleted"):
        del gt.zeros(3)[0]


def test_many_numpy_arrays_of_every_form():
    plain = np.arange(6, dtype=np.int32).reshape(2, 3)
    frozen = plain + 10
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), np.int32, offset=1).reshape(2, 3)
    shared = [plain, frozen, plain[::-1], plain[:0], np.broadcast_to(plain[0], (2, 3))] * 8
    for last in (plain, unaligned, plain.astype(">i4"), gt.asarray(plain)):
        counts = [sys.getrefcount(array) for array in shared]
        assert_same(gt.concat([*shared, last]), np.concatenate([*shared, plain]))
        with pytest.raises(TypeError, match="tensor 41 is float32"):
            gt.concat([*shared, last, plain.astype(np.float32)])
        assert [sys.getrefcount(array) for array in shared] == counts


def test_a_view_of_a_numpy_argument_keeps_it_alive():
    source = np.arange(6.0).reshape(2, 3)
    count, view = sys.getrefcount(source), run("permute", (source,), (1, 0))
    assert (view.data_ptr, sys.getrefcount(source)) == (source.ctypes.data, count + 1)
