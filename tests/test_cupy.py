"""from_cupy and to_cupy, with the real CuPy."""

import sys

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import LAYOUTS, as_laid_out, assert_same, each_dtype, place, random_values

KEYS = np.s_[..., 1:, ::2, ::-1, (slice(None), slice(None, None, -2)), (2, 3, ...), 0:0]


@each_dtype
def test_from_cupy_never_copies(cupy, dtype):
    values = random_values((5, 6), dtype)
    try:
        whole = cupy.asarray(values)
    except (TypeError, ValueError):
        if dtype != reference.BFLOAT16:
            raise
        pytest.skip("this CuPy has no bfloat16")
    views = [(whole[key], values[key]) for key in KEYS]
    for array, twin in [*views, (cupy.broadcast_to(whole[0], (3, 6)), np.broadcast_to(values[0], (3, 6)))]:
        for tensor in (
            gt.from_cupy(array),
            gt.Tensor.from_cupy(array),
            gt.asarray(array),
            gt.from_dlpack(array),
        ):
            assert_same(tensor, twin)
            assert tensor.device == "cuda:0"
            assert not twin.size or (tensor.data_ptr, tensor.strides) == (array.data.ptr, array.strides)


@each_dtype
def test_to_cupy_never_copies(cupy, dtype):
    for layout in LAYOUTS:
        values = as_laid_out(random_values((5, 6), dtype), layout)
        tensor = place(values, "cuda", layout)
        try:
            array = tensor.to_cupy()
        except NotImplementedError:
            pytest.skip("this CuPy has no bfloat16")
        assert (array.data.ptr, array.strides) == (tensor.data_ptr, tensor.strides)
        assert_same(array.get(), values)


@pytest.mark.parametrize("shape", [(), (0, 3)], ids=str)
def test_to_cupy_of_a_scalar_and_of_nothing(cupy, shape):
    assert_same(gt.full(shape, 2, device="cuda").to_cupy().get(), np.full(shape, 2, np.float32))


def test_each_side_sees_the_others_writes(cupy):
    array = cupy.asarray(np.zeros(3, np.int32))
    tensor = gt.from_cupy(array)
    tensor[1] = 4
    assert array.get().tolist() == [0, 4, 0]
    array.fill(6)
    assert tensor.tolist() == [6, 6, 6]


def test_the_tensor_keeps_the_array_alive_and_then_lets_go(cupy):
    array = cupy.asarray(np.arange(3))
    before = sys.getrefcount(array)
    view = gt.from_cupy(array)[1:]
    gt.synchronize()
    assert sys.getrefcount(array) > before
    del view
    gt.synchronize()
    assert sys.getrefcount(array) == before


@pytest.mark.parametrize("export", ["to_cupy", "from_dlpack", "asarray"])
def test_the_array_keeps_the_tensor_alive(cupy, export):
    array = getattr(cupy, export, gt.Tensor.to_cupy)(gt.full(1000, 7, device="cuda"))
    gt.empty_cache()
    gt.zeros(1000, device="cuda")
    assert set(array.get()) == {7}


def test_the_main_job_inside_a_non_blocking_stream(cupy):
    scores, ids = random_values((999, 10), "float32"), np.arange(999) // 3
    with cupy.cuda.Stream(non_blocking=True):
        probs = gt.sigmoid(gt.reduce_max(gt.from_cupy(cupy.asarray(scores)), cupy.asarray(ids)))
        hits = gt.copy_rows(probs, gt.row_ranges(gt.threshold(probs, 0.5, by_row=True))).to_cupy().get()
    highest = scores.reshape(333, 3, 10).max(axis=1)
    assert_same(hits, reference.sigmoid(highest[(highest > 0).any(axis=1)]))


def test_cupys_streams_and_devices_are_arguments(cupy):
    stream, array = cupy.cuda.Stream(non_blocking=True), cupy.asarray(np.zeros(2))
    result = gt.sigmoid(array, stream=stream)
    assert (result.stream, result.tolist()) == (stream.ptr, [0.5, 0.5])
    assert gt.zeros(1, device=array.device).device == "cuda:0"


def test_a_cupy_array_as_out(cupy):
    out = cupy.asarray(np.zeros((2, 2)))
    assert gt.transpose(cupy.asarray(np.array([[1.0], [2.0]])), out=out[1:, ::-1]).tolist() == [[1, 2]]
    assert out.get().tolist() == [[0, 0], [2, 1]]
