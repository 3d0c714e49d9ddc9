"""Keys that hold an array, ranges, and the reductions as methods. test_operations.py has the rest along axes."""

import inspect
import itertools

import gotensor as gt
import numpy as np
import pytest
from arrays import WRITABLE_LAYOUTS, Guarded, assert_same, each_dtype, place, random_values
from calls import data, guides, one_of, seeds, shapes, short_lengths
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import ALONG_AXES, BFLOAT16, DTYPES, FLOATS, astype

X = np.float32([[3, 0, 4], [-2, 7, 4]])
each_reduction = pytest.mark.parametrize("name", ALONG_AXES)


@st.composite
def keys(draw, shape):
    """Gives the items before an array, the array, and those after it."""

    def basic(length):
        return draw(st.slices(length) | st.integers(-length, length - 1) if length else st.just(slice(None)))

    first, rng = draw(st.integers(0, len(shape) - 1)), np.random.default_rng(draw(seeds))
    if draw(st.booleans()):
        stop = draw(st.integers(first, len(shape)))
        picks = random_values(shape[first:stop], bool, seed=draw(seeds))
    else:
        stop, length = first + 1, shape[first]
        picks = rng.integers(-length, length or 1, draw(st.lists(short_lengths, max_size=2)) if length else 0)
    before, after = [*map(basic, shape[:first])], [*map(basic, shape[stop:])]
    side = draw(one_of([before, after]))
    start, end = sorted(draw(st.integers(0, len(side))) for _ in range(2))
    if draw(st.booleans()):
        side[start:end] = [...]
    for _ in range(draw(one_of([0, 0, 1, 2]))):
        side = draw(one_of([before, after]))
        side.insert(draw(st.integers(0, len(side))), None)
    operand = draw(guides(picks))
    if picks.ndim == 0 and operand.form == "list":  # which would be a plain number
        operand.form = "numpy"
    return before, operand, after


@settings(max_examples=settings().max_examples * 3)
@given(drawn=st.data())
def test_a_key_with_an_array_picks_as_in_numpy(device, drawn):
    x = drawn.draw(data(DTYPES, shapes(1)))
    before, picks, after = drawn.draw(keys(x.values.shape))
    result = x.on(device)[*before, picks.on(device), *after]
    assert_same(result, x.values[*before, picks.values, *after])
    assert (result.device, result.is_compact, result.readonly) == (device, True, False)


def test_picking_copies_and_takes_any_array(device):
    t = place(X, device)
    for key in ([1, 0], range(1, -1, -1), ((1, 0),), gt.argsort(t[:, 0]), np.uint8([1, 0])):
        picked = t[key]
        assert_same(picked, X[::-1])
        picked[...] = 0
    assert_same(t[t[:, 1].argmax()], X[1])
    assert_same(t[[]], X[:0])
    assert gt.asarray(["a", "b", "c"])[place(X[0] > 0, device)].tolist() == ["a", "c"]


@given(drawn=st.data(), layout=one_of(WRITABLE_LAYOUTS), dtype=one_of(DTYPES), shape=shapes())
def test_a_number_is_assigned_through_a_mask(device, drawn, layout, dtype, shape):
    values = random_values(shape, dtype, "bits")
    covered = shape[: drawn.draw(st.integers(0, len(shape)))]
    mask = drawn.draw(guides(random_values(covered, bool, seed=drawn.draw(seeds))))
    if not covered and mask.form == "list":
        mask.form = "numpy"
    number = drawn.draw(one_of([0, 100, True, -0.0, 2.75, np.nan, np.int8(-3), np.float32(1e30)]))
    target = Guarded(values, device, layout)
    target.view[mask.on(device)] = drawn.draw(one_of([number, gt.asarray(number, device=device)]))
    expected = values.copy()
    with np.errstate(all="ignore"):
        expected[mask.values] = astype(np.asarray(number), dtype)
    target.assert_holds(expected)


def test_the_mask_and_the_number_may_lie_in_the_target(device):
    flags = place(X > 0, device)
    flags[flags[::-1]] = flags[0, 1]
    assert flags.tolist() == [[True, False, False], [False, True, False]]


def test_a_read_only_tensor_refuses_a_mask():
    with pytest.raises(ValueError, match="read-only"):
        gt.asarray(np.frombuffer(bytes(2), np.int8))[[True, False]] = 1


bounds = st.integers(-120, 120) | st.floats(-120, 120, width=32)
steps = one_of([1, 2, 7, -1, -3, 1000, 0.1, 0.25, -0.3, 1.5, 1 / 3])


@settings(max_examples=settings().max_examples * 2)
@given(
    start=bounds,
    stop=bounds,
    step=steps,
    dtype=one_of([None, "float32", "float64", "float16", "int16", "int64"]),
)
def test_arange_gives_numpys_values(device, start, stop, step, dtype):
    assert_same(gt.arange(start, stop, step, dtype, device=device), np.arange(start, stop, step, dtype))


def test_other_ranges(device):
    assert_same(gt.arange(gt.asarray(10000, device=device), device=device), np.arange(10000))
    assert_same(gt.arange(np.float32(2.5), device=device), np.float64([0, 1, 2]))
    assert_same(gt.arange(300, dtype=BFLOAT16, device=device), np.arange(300).astype(BFLOAT16))
    assert gt.arange(2**64 - 3, 2**64 - 1, dtype="uint64", device=device).tolist() == [2**64 - 3, 2**64 - 2]
    assert gt.arange(-(2**63), 2**63 - 1, 2**63 - 1, device=device).tolist() == [-(2**63), -1, 2**63 - 2]
    out = gt.zeros(4, "int64", device)
    gt.arange(2, out=out[::-2], device=device)
    assert out.tolist() == [0, 1, 0, 0]


def test_stack_promotes_as_numpy_does(device):
    for dtypes in [*itertools.combinations(DTYPES, 2), ("int8", "uint8", "float16")]:
        if BFLOAT16 not in dtypes:
            pieces = [random_values((2,), dtype) for dtype in dtypes]
            assert_same(gt.stack([place(piece, device) for piece in pieces]), np.stack(pieces))
    assert gt.stack([["a", "b"], ["c", "d"]], 1).tolist() == [["a", "c"], ["b", "d"]]


@each_dtype
def test_any_and_all_look_for_anything_but_a_zero(device, dtype):
    rare = [np.nan, -np.inf, 2.0**-24] if dtype in FLOATS else [1, 1 << 8 * dtype.itemsize - 1]
    for value in rare:
        values = np.full((3, 300), -0.0).astype(dtype)
        values[1, 277] = values[2] = np.asarray(value).astype(dtype)
        t = place(values, device)
        assert (t.any(1).tolist(), t.all(1).tolist()) == ([False, True, True], [False, False, True])
        assert t[:2].any(0).tolist() == [col == 277 for col in range(300)]


@each_reduction
def test_a_method_is_its_function(device, name):
    t = place(X, device)
    method, function = getattr(t, name), getattr(gt, name)
    assert [*inspect.signature(method).parameters] == [*inspect.signature(function).parameters][1:]
    for result, expected in [(method(), function(t)), (method(1, True, out=None), function(t, 1, True))]:
        assert type(result) is gt.Tensor
        assert_same(result, expected)
    assert method(axis=1, keepdims=True, out=expected) is expected


@each_reduction
def test_numpys_function_gives_numpys_result(name):
    function, t = getattr(np, name), gt.asarray(X)
    for options in ({}, {"axis": 0}, {"axis": -1, "keepdims": True}):
        result, expected = function(t, **options), function(X, **options)
        assert type(result) is type(expected)
        assert_same(result, expected)
    out = np.zeros_like(function(X, 0))
    assert function(t, 0, out=out) is out
    assert_same(out, function(X, 0))


def test_numpys_own_options_still_work():
    t = gt.asarray(X)
    assert (
        repr((np.sum(t, dtype="int8", where=X > 3), np.max(t[:0], initial=5)))
        == "(np.int8(15), np.float32(5.0))"
    )
    assert np.max(gt.asarray(["a", "b"])) == "b"


@each_reduction
def test_numpy_still_refuses_a_gpu_tensor(cuda, name):
    with pytest.raises(TypeError, match="to_numpy"):
        getattr(np, name)(place(X, cuda))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "argmin"])
def test_cupys_function_gives_cupys_result(cupy, name):
    result = getattr(cupy, name)(place(X, "cuda:0"), axis=0)
    assert type(result) is cupy.ndarray
    assert_same(result.get(), getattr(np, name)(X, axis=0))


def test_a_reduction_copies_nothing(device):
    x = gt.zeros((120, 101, 90), "float64", device)[::2, 1:, ::-1].permute(2, 0, 1)

    def cached_after(*steps):
        for step in steps:
            step()
        gt.synchronize()
        return gt.memory_stats(device)["cached_bytes"]

    before = cached_after(gt.empty_cache, x[0, 0].sum)
    assert cached_after(x.sum, x.argmax, lambda: x.max(1)) - before < x.nbytes / 4
