"""A Tensor's operators: in place too, and beside the objects of other libraries."""

import enum
import fractions
import operator
import unittest.mock

import gotensor as gt
import numpy as np
import pytest
from arrays import WRITABLE_LAYOUTS, Guarded, assert_same, host
from calls import one_of
from elementwise import operands, placed
from hypothesis import given
from reference import BFLOAT16, astype

ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"},
    **{"mod": "remainder", "pow": "pow", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
}
COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
BINARY = ARITHMETIC | COMPARISONS
A, B = np.int32([7, 2, 3]), np.int32([2, 5, 3])


def applied(name):
    return getattr(operator, f"__{name}__")


@pytest.mark.parametrize("name", BINARY)
def test_each_operator_gives_a_tensor_of_numpys_values(device, name):
    t, apply = gt.asarray(A, device=device), applied(name)
    for other, values in [(gt.asarray(B), B), (3, 3), (True, True), (tuple(B.tolist()), B.astype(int))]:
        pairs = [(apply(t, other), apply(A, values))]
        if (name, type(other)) != ("add", tuple):
            pairs.append((apply(other, t), apply(values, A)))
        for result, wanted in pairs:
            assert (type(result), result.device) == (gt.Tensor, device)
            assert_same(result, wanted)


@pytest.mark.parametrize("name", ["neg", "pos", "abs", "invert"])
def test_unary_operators(device, name):
    assert_same(applied(name)(gt.asarray(A - 3, device=device)), applied(name)(A - 3))


@given(name=one_of([*ARITHMETIC]), given_=operands(2), layout=one_of(WRITABLE_LAYOUTS))
def test_in_place_writes_what_fits_and_nothing_else(device, name, given_, layout):
    before, other = given_[0].values, placed(given_[1:], device)[0]
    other = gt.asarray(other) if isinstance(other, np.ndarray) else other
    target = Guarded(before, device, layout)
    try:
        wanted = host(getattr(gt, ARITHMETIC[name])(target.view, other))
    except (TypeError, OverflowError):
        wanted = None
    kinds = [np.float32 if x.dtype == BFLOAT16 else x.dtype for x in (wanted, before) if x is not None]
    if wanted is not None and wanted.shape == before.shape and np.can_cast(*kinds, "same_kind"):
        assert applied(f"i{name}")(target.view, other) is target.view
        with np.errstate(all="ignore"):
            target.assert_holds(astype(wanted, before.dtype))
    else:
        with pytest.raises((TypeError, OverflowError, ValueError), match=f"^{ARITHMETIC[name]}: "):
            applied(f"i{name}")(target.view, other)
        target.assert_holds(before)


def test_in_place_through_an_index_and_on_read_only_memory(device):
    t = gt.zeros((2, 2), device=device)
    t[0] += 1
    t += t.T
    assert t.tolist() == [[2, 1], [1, 0]]
    frozen = gt.asarray(b"ab")
    with pytest.raises(ValueError, match="the tensor is read-only"):
        frozen += 1


@pytest.mark.parametrize("name", BINARY)
def test_numpy_computes_beside_a_cpu_tensor(name):
    t, apply = gt.asarray(A), applied(name)
    for other in (B, np.int64(2), np.array(2), np.ma.array(B, mask=[0, 1, 0])):
        for result, wanted in [(apply(t, other), apply(A, other)), (apply(other, t), apply(other, A))]:
            assert (type(result), result.dtype, result.tolist()) == (
                type(wanted),
                wanted.dtype,
                wanted.tolist(),
            )


@pytest.mark.parametrize("name", ["add", "truediv", "pow", "lt", "eq"])
def test_pandas_computes_beside_a_cpu_tensor(name):
    series = pytest.importorskip("pandas").Series(B, index=[5, 6, 7])
    assert applied(name)(gt.asarray(A), series).equals(applied(name)(A, series))
    assert applied(name)(series, gt.asarray(A)).equals(applied(name)(series, A))


@pytest.mark.parametrize("other", [B, np.float64(2), np.int32(2), [1, 2, 3]], ids=repr)
def test_in_place_with_anything_else_rebinds_and_writes_nothing(device, other):
    t = name = gt.asarray(A, device=device, copy=True)
    name += other
    assert type(name) is (np.ndarray if device == "cpu" and type(other) is not list else gt.Tensor)
    assert_same(name, A + other)
    assert_same(t, A)


def test_numpy_writes_to_its_own_array():
    a = name = A.copy()
    name += gt.asarray(B)
    assert name is a
    assert_same(a, A + B)
    assert (A[None].view(np.matrix) * gt.asarray(B)).tolist() == [[A @ B]]
    assert type(np.exp(gt.asarray(B))) is type(np.round(gt.asarray(B))) is np.ndarray


def test_numpy_beside_a_gpu_tensor(cuda):
    t = gt.asarray(A, device=cuda)
    for result, wanted in [
        (t - B, A - B),
        (np.float64(2) - t, 2.0 - A),
        (t * np.float32(2), A * np.float32(2)),
        (np.int8(3) < t, A > 3),
        (operator.lt(B, t), A > B),
    ]:
        assert result.device == cuda
        assert_same(result, wanted)
    with pytest.raises(TypeError, match=r"gotensor\.add"):
        operator.iadd(B.copy(), t)


def test_cupy_computes_beside_a_gpu_tensor(cupy):
    t, theirs = gt.asarray(A, device="cuda", copy=True), cupy.asarray(B)
    for result, wanted in [
        (t - theirs, A - B),
        (theirs - t, B - A),
        (t < theirs, A < B),
        (operator.isub(t, theirs), A - B),
    ]:
        assert type(result) is cupy.ndarray
        assert_same(result.get(), wanted)
    assert operator.isub(theirs, t) is theirs
    assert (t.tolist(), theirs.tolist()) == (A.tolist(), (B - A).tolist())


def test_torch_on_either_side():
    theirs = pytest.importorskip("torch").from_numpy(B)
    for name in BINARY:
        assert_same(applied(name)(gt.asarray(A), theirs), applied(name)(A, B))
    with pytest.raises(TypeError, match="unsupported operand"):
        theirs += gt.asarray(A)


def test_pythons_sequences_keep_their_operators():
    two, items = gt.asarray(2), []
    items += gt.asarray(A)
    assert [item.item() for item in items] == A.tolist()
    assert (two * [0], [0] * two, two * "a", "a" * two, "%d" % two) == ([0, 0], [0, 0], "aa", "aa", "2")  # noqa: UP031


def test_equality_never_falls_back_on_identity():
    t, texts = gt.asarray(A), gt.asarray(["a"])
    assert (
        operator.eq(t, None).tolist()
        == (t == "a").tolist()
        == (~operator.ne(t, None)).tolist()
        == [False] * 3
    )
    assert (t == unittest.mock.ANY) is True
    assert (t == enum.IntEnum("Label", "ONE TWO").TWO).tolist() == [False, True, False]
    for pair in [
        (t, fractions.Fraction(2)),
        (t, 2j),
        (object(), t),
        (texts, "a"),
        (texts, np.str_("a")),
        (texts, texts),
    ]:
        for name in COMPARISONS:
            with pytest.raises(TypeError, match=r"cannot be compared|not supported|is string"):
                applied(name)(*pair)
    with pytest.raises(TypeError, match="unhashable"):
        hash(t)
    with pytest.raises(ValueError, match="only a tensor of one element"):
        bool(t == t)
    with pytest.raises(TypeError, match="unsupported operand"):
        pow(t, 2, 5)


def test_in(device):
    t = gt.asarray([A, B], device=device)
    assert [value in t for value in (5, 4, np.float32(7), t[0, 0], None, "a")] == [
        True,
        False,
        True,
        True,
        False,
        False,
    ]
    assert 0 not in t[:0]
