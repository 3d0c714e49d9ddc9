"""Indexing, assignment and the other views, against NumPy."""

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import WRITABLE_LAYOUTS, Guarded, assert_same, place, random_values
from calls import data, one_of, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from reference import DTYPES

more_examples = settings(max_examples=settings().max_examples * 2)


def keys(shape):
    return basic_indices(shape, allow_newaxis=True)


def assert_is_view(view, parent, twin_view, twin_parent):
    assert_same(view, twin_view)
    assert view.readonly or not parent.readonly
    if view.size:
        assert view.data_ptr - parent.data_ptr == twin_view.ctypes.data - twin_parent.ctypes.data


def index(array, key):
    """Indexes a NumPy array without ever getting a scalar."""
    key = key if isinstance(key, tuple) else (key,)
    return array[key] if ... in key else array[*key, ...]


@more_examples
@given(drawn=st.data(), x=data(DTYPES, shapes()))
def test_indexing_twice_over(device, drawn, x):
    tensor, twin = x.on(device), x.on("cpu").to_numpy()
    view, twin_view = tensor, twin
    for _ in range(2):
        key = drawn.draw(keys(view.shape))
        view, twin_view = view[key], index(twin_view, key)
        assert_is_view(view, tensor, twin_view, twin)


@pytest.mark.parametrize("far", [10, 2**31, 2**62, 2**63 - 1, 2**63, 10**30])
def test_slices_are_clamped_however_far_they_reach(device, far):
    values = np.arange(12.0).reshape(4, 3)
    tensor = place(values, device)
    for key in np.s_[:far, -far:, far:, ::far, ::-far, far:-far:-1, np.int8(1) : np.uint64(3), np.int16(-1)]:
        assert_same(tensor[key], values[key])


@given(drawn=st.data(), x=data(DTYPES, shapes()))
def test_slice_and_permute(device, drawn, x):
    tensor, twin = x.on(device), x.on("cpu").to_numpy()
    bounds = [sorted(drawn.draw(st.tuples(st.integers(0, n), st.integers(0, n)))) for n in twin.shape]
    start, stop = ([pair[side] for pair in bounds] for side in (0, 1))
    assert_is_view(tensor.slice(start, stop), tensor, twin[*map(slice, start, stop), ...], twin)
    axes = [
        axis - twin.ndim * drawn.draw(st.booleans()) for axis in drawn.draw(st.permutations(range(twin.ndim)))
    ]
    assert_is_view(tensor.permute(axes), tensor, twin.transpose(axes), twin)
    assert_is_view(tensor.T, tensor, twin.T, twin)


@st.composite
def shapes_of_size(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(one_of([n for n in range(1, 131) if size % n == 0])))
        size //= shape[-1]
    return draw(st.permutations([*shape, draw(one_of([size, -1]))]))


@more_examples
@given(drawn=st.data(), x=data(DTYPES, shapes()))
def test_reshape_copies_exactly_when_numpy_does(device, drawn, x):
    tensor, twin = x.on(device), x.on("cpu").to_numpy()
    shape = drawn.draw(shapes_of_size(twin.size))
    expected, result, copied = twin.reshape(shape), tensor.reshape(shape), tensor.reshape(shape, copy=True)
    assert_same((result, copied), (expected, expected))
    if twin.size == 0:
        return
    assert copied.data_ptr != tensor.data_ptr
    if np.shares_memory(expected, twin):
        assert result.data_ptr == tensor.reshape(shape, copy=False).data_ptr == tensor.data_ptr
    else:
        with pytest.raises(ValueError, match="allow no view"):
            tensor.reshape(shape, copy=False)


def test_a_view_keeps_its_parent_alive(device):
    view = gt.full((64, 64), 7, device=device)[3, :2]
    gt.zeros((64, 64), device=device)
    assert view.tolist() == [7, 7]


@more_examples
@given(drawn=st.data(), shape=shapes(), dtype=one_of(DTYPES), layout=one_of(WRITABLE_LAYOUTS))
def test_assignment_broadcasts_and_casts(device, drawn, shape, dtype, layout):
    model = random_values(shape, dtype)
    target, key = Guarded(model, device, layout), drawn.draw(keys(shape))
    wanted = index(model, key).shape
    kept = [drawn.draw(one_of([length, length, 1])) for length in wanted]
    value = drawn.draw(data([dtype] * 13 + DTYPES, tuple(kept[drawn.draw(st.integers(0, len(kept))) :])))
    value.form = drawn.draw(one_of(["device", "host", "numpy"]))
    target.view[key] = value.on(device)
    with np.errstate(all="ignore"):
        index(model, key)[...] = reference.astype(value.values, dtype)
    target.assert_holds(model)


@given(drawn=st.data(), length=one_of([9, 300, 70_000]))
def test_assignment_from_an_overlapping_view(device, drawn, length):
    count = drawn.draw(st.integers(length // 4, length // 2))

    def window():
        step = drawn.draw(one_of([1, 1, 2]))
        start = drawn.draw(st.integers(0, min(length - count * step, 20)))
        return slice(start, start + count * step, step)

    model, source, target, direction = (
        np.arange(length, dtype=np.int32),
        window(),
        window(),
        drawn.draw(one_of([1, -1])),
    )
    tensor = place(model, device)
    tensor[target] = tensor[source][::direction]
    model[target] = model[source][::direction].copy()
    assert_same(tensor, model)


def test_assignment_of_python_values(device):
    tensor = gt.zeros((3, 2), "int8", device)
    tensor[0], tensor[1], tensor[2, 0], tensor[2, 1:] = -128, (1, 2), 3.9, [[[True]]]
    assert tensor.tolist() == [[-128, -128], [1, 2], [3, 1]]


def test_a_host_tensor_takes_gpu_values(cuda):
    tensor = gt.zeros((2, 2))
    tensor[:, ::-1] = gt.asarray([1, 2], device=cuda)
    assert tensor.tolist() == [[2, 1], [2, 1]]


def test_a_host_value_may_change_once_the_call_returns(cuda):
    values, tensor = np.ones(1000, np.float32), gt.zeros(1000, device=cuda)
    tensor[...] = values
    moved = gt.asarray(values, device=cuda)
    values[:] = 2
    assert tensor.tolist() == moved.tolist() == [1] * 1000


@pytest.mark.parametrize("rank", [3, 4, 5, 8, 9])
def test_an_operation_with_several_temporaries_works_at_any_rank(rank):
    x = np.random.default_rng(rank).normal(size=(2, 3) + (2,) * (rank - 2)).T
    out = np.empty(x.shape[::-1]).T
    gt.softmax(x, out=out)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(-1, keepdims=True), rtol=1e-12)
