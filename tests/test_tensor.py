"""Making tensors, their attributes, and Python's protocols."""

import copy
import operator
import weakref

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, each_dtype, place, random_values
from calls import data, shapes
from hypothesis import given
from reference import BFLOAT16, DTYPES

TRITON_NAMES = "FP32 FP64 FP16 BF16 INT64 UINT64 INT32 UINT32 INT16 UINT16 INT8 UINT8 BOOL".split()  # noqa: SIM905


@given(x=data(DTYPES, shapes()))
def test_attributes_are_numpys(device, x):
    tensor, twin = x.on(device), x.on("cpu").to_numpy()
    assert_same(tensor, x.values)
    for name in ("shape", "ndim", "size", "itemsize", "nbytes", "dtype"):
        assert getattr(tensor, name) == getattr(x.values, name)
    assert isinstance(tensor.dtype, np.dtype)
    assert tensor.is_compact == twin.flags.c_contiguous
    assert (tensor.device, tensor.stream) == (device, None if device == "cpu" else 1)
    if twin.size:
        assert all(n == 1 or a == b for n, a, b in zip(twin.shape, tensor.strides, twin.strides, strict=True))


@each_dtype
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 67)], ids=str)
def test_empty_zeros_and_full(device, dtype, shape):
    blank = gt.empty(shape, dtype, device)
    assert (blank.shape, blank.dtype, blank.device, blank.is_compact) == (shape, dtype, device, True)
    assert_same(gt.full(shape, 3, dtype, device), np.full(shape, 3).astype(dtype))
    assert_same(gt.zeros(shape, dtype, device), np.zeros(shape, dtype))  # in the block that full has left


@pytest.mark.parametrize("make", [gt.empty, gt.zeros, lambda shape: gt.full(shape, 1)])
def test_defaults(make):
    tensor = make(3)
    assert (tensor.shape, tensor.dtype, tensor.device) == ((3,), np.float32, "cpu")
    assert tensor.data_ptr % 64 == 0


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2**64 - 1, "uint64"), (-(2**63), "int64"), (2**53 + 1, "int64"), (0.1, "float64"), (-0.0, "float32")],
)
def test_scalars_are_stored_exactly(device, value, dtype):
    assert_same(gt.full(2, value, dtype, device), np.array([value] * 2, dtype))
    assert_same(gt.asarray([0, value], dtype, device=device), np.array([0, value], dtype))
    assert_same(gt.asarray([False, value], dtype, device=device), np.array([0, value], dtype))


def test_integers_of_mixed_magnitude_are_never_rounded():
    assert gt.asarray([1, 2**63 + 1]).tolist() == [1, 2**63 + 1]
    assert gt.asarray([np.int64(1), 2**63 + 1], "uint64").tolist() == [1, 2**63 + 1]
    assert gt.asarray([1.0, 2**53 + 1], "int64").tolist() == [1, 2**53 + 1]


@pytest.mark.parametrize(("dtype", "triton"), list(zip(DTYPES, TRITON_NAMES, strict=True)), ids=TRITON_NAMES)
def test_spellings_of_a_dtype(dtype, triton):
    for spelling in (dtype, dtype.name, dtype.type, triton):
        assert gt.zeros(1, spelling).dtype == dtype


def test_python_types_as_dtypes():
    assert [gt.zeros(1, kind).dtype for kind in (float, int, bool, "<f2")] == ["f8", "i8", "?", "f2"]


def test_to_copies_only_between_devices(cuda):
    on_host = place(random_values((5, 7), "int16"), "cpu", "reversed")
    on_gpu = on_host.to("cuda")
    assert on_gpu.device == cuda
    assert on_host.to("cpu") is on_host
    assert on_gpu.to(cuda) is on_gpu
    assert_same(on_gpu.T.to("cpu"), on_host.T)


def test_a_second_gpu(all_devices):
    if "cuda:1" not in all_devices:
        pytest.skip("needs two GPUs")
    first = gt.asarray([[1, 5], [2, 3], [0, 0]], device="cuda:0")
    second = first[::-1].to("cuda:1")
    result = gt.reduce_max(second, [0, 1, 1])
    assert (result.device, result.__dlpack_device__(), result.tolist()) == (
        "cuda:1",
        (2, 1),
        [[0, 0], [2, 5]],
    )
    first[:2] = result
    assert first.tolist() == [[0, 0], [2, 5], [0, 0]]
    with pytest.raises(ValueError, match="tensor 1 is on cuda:1"):
        gt.concat([first, second])


def test_to_numpy_shares_only_host_memory(device):
    tensor = gt.zeros(3, device=device)
    tensor.to_numpy()[1] = 4
    assert tensor.tolist() == [0, 4 if device == "cpu" else 0, 0]


@pytest.mark.parametrize(
    "duplicate", [gt.Tensor.copy, copy.copy, copy.deepcopy, lambda t: gt.asarray(t, copy=True)]
)
def test_copies_are_independent_and_writable(device, duplicate):
    source = place(np.ones((3, 2)), device, "broadcast")
    twin = duplicate(source)
    twin[0] = 5
    assert (twin.device, twin.tolist(), source.tolist()) == (device, [[5, 5], [1, 1], [1, 1]], [[1, 1]] * 3)


@each_dtype
def test_python_values(device, dtype):
    values = np.array([[0, 1], [2.5, 3]]).astype(dtype)
    tensor = place(values, device)
    assert tensor.tolist() == values.tolist()
    assert (len(tensor), [row.tolist() for row in tensor]) == (2, values.tolist())
    for convert in (bool, int, float, lambda x: x.item()):
        for key in ((0, 0, ...), (1, 0, ...)):
            assert repr(convert(tensor[key])) == repr(convert(values[key]))


def test_an_integer_tensor_is_an_index(device):
    numbers = gt.asarray([2, 0], device=device)
    assert "abc"[numbers[0]] == "c"
    assert f"{numbers[0]:03d}" == "002"
    with pytest.raises(TypeError, match="only integer scalar"):
        operator.index(gt.zeros((), device=device))


@pytest.mark.parametrize(
    ("convert", "shape", "error"),
    [
        (bool, (2,), ValueError),
        (bool, (0,), ValueError),
        (gt.Tensor.item, (2,), ValueError),
        (int, (2,), TypeError),
        (float, (2,), TypeError),
        (len, (), TypeError),
        (iter, (), TypeError),
    ],
)
def test_conversions_that_numpy_refuses(device, convert, shape, error):
    with pytest.raises(error, match=r"only a tensor of one element|0-d tensor has no length"):
        convert(gt.zeros(shape, device=device))


def test_a_tensor_is_made_only_by_the_functions_and_its_attributes_are_fixed():
    with pytest.raises(TypeError, match="cannot create"):
        gt.Tensor()
    tensor = gt.zeros(2)
    for name in ("shape", "dtype", "readonly", "anything"):
        with pytest.raises(AttributeError, match=f"'{name}'"):
            setattr(tensor, name, None)
    with pytest.raises(TypeError, match="cannot be deleted"):
        del tensor[0]


def test_weak_references():
    tensor = gt.zeros(2)
    reference = weakref.ref(tensor)
    assert reference() is tensor
    del tensor
    assert reference() is None


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (2000,), (50, 60), (7, 200), (8, 2, 100)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "uint8", "bool", BFLOAT16], ids=str)
def test_repr_summarises_as_numpy_does(device, shape, dtype):
    values = random_values(shape, dtype)
    shown = np.array2string(values, separator=", ", prefix="Tensor(")
    assert (
        repr(place(values, device))
        == f"Tensor({shown}, shape={shape}, dtype={values.dtype}, device={device})"
    )


def test_repr_does_not_copy_a_large_tensor():
    endless = gt.asarray(np.broadcast_to(np.float32(1), (2**25, 2**25)))
    assert (endless.size, endless.nbytes) == (2**50, 2**52)
    assert "[1., 1., 1., ..., 1., 1., 1.]" in repr(endless)


def test_repr_fetches_little_from_a_gpu(cuda):
    tensor = gt.zeros((1000, 1000), device=cuda)
    gt.empty_cache()
    cached = gt.memory_stats()["cached_bytes"]
    assert "..." in repr(tensor)
    assert gt.memory_stats()["cached_bytes"] - cached < tensor.nbytes // 10


def test_objects_are_read_as_the_values_they_hold():
    assert gt.asarray(np.array([[1, 2]], object)).tolist() == [[1, 2]]
    assert [row.item() for row in reversed(gt.asarray([1, 2]))] == [2, 1]
    for refused, words in ((None, "a NoneType is not an array"), ([1, {}], "a dict is not an array")):
        with pytest.raises(TypeError, match=words):
            gt.asarray(refused)
