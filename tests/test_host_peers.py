"""Exchange on the CPU with NumPy, the buffer protocol, torch and JAX."""

import array
import ctypes

import gotensor as gt
import numpy as np
import pytest
from arrays import LAYOUTS, as_laid_out, assert_same, each_dtype, place, random_values
from reference import BFLOAT16


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def each_layout(dtype):
    for layout in LAYOUTS:
        values = as_laid_out(random_values((3, 4), dtype), layout)
        yield layout, values, place(values, "cpu", layout)


@each_dtype
def test_numpy_shares_both_ways(dtype):
    for layout, values, tensor in each_layout(dtype):
        by_dlpack = [np.from_dlpack] * (dtype != BFLOAT16 and layout != "reversed")
        for export in (gt.Tensor.to_numpy, np.asarray, *by_dlpack):
            shared = export(tensor)
            assert_same(shared, values)
            assert (shared.ctypes.data, shared.strides) == (tensor.data_ptr, tensor.strides)
            assert shared.flags.writeable != tensor.readonly
            for back in (gt.asarray(shared), gt.from_dlpack(shared), gt.asarray(shared, dtype, copy=False)):
                assert (back.data_ptr, back.strides, back.dtype) == (tensor.data_ptr, tensor.strides, dtype)
                assert back.readonly == tensor.readonly


def test_a_numpy_view_keeps_the_tensor_alive():
    views = [export(gt.full(999, 7))[5:] for export in (np.asarray, np.from_dlpack)]
    gt.zeros(999)
    assert [set(view) for view in views] == [{7}, {7}]


def test_array_honours_dtype_and_copy():
    tensor = gt.asarray([1, 2])
    assert np.array(tensor).ctypes.data != tensor.data_ptr == np.array(tensor, copy=False).ctypes.data
    assert_same(np.asarray(tensor, np.float32), np.float32([1, 2]))
    with pytest.raises(ValueError, match="Unable to avoid copy"):
        np.asarray(tensor, np.float32, copy=False)
    with pytest.raises(TypeError, match="bytes-like object is required"):
        memoryview(tensor)


def test_numpy_never_copies_from_a_gpu_unasked(cuda):
    with pytest.raises(TypeError, match="to_numpy"):
        np.asarray(gt.zeros(1, device=cuda))


def test_asarray_of_a_tensor(device):
    tensor = gt.asarray([1.5, -2.5], device=device)
    assert gt.asarray(tensor) is gt.asarray(tensor, "float64", device=device, copy=False) is tensor
    assert_same(gt.asarray(tensor, "uint8"), np.uint8([1, 0]))


@pytest.mark.parametrize("dtype", [">f4", ">i8", "u1,f4", "f4,u1", "u1,>u2"])
@pytest.mark.parametrize("take", [gt.asarray, gt.from_dlpack])
def test_big_endian_and_unaligned_arrays_are_converted(dtype, take):
    source = np.zeros(3, dtype)
    source = (
        source[max(source.dtype.names, key=lambda name: source[name].itemsize)] if "," in dtype else source
    )
    source[:] = 1, 2, 300
    assert take(source).tolist() == gt.concat([source]).tolist() == [1, 2, 300]
    with pytest.raises((BufferError, ValueError), match=r"is (big-endian|unaligned), so it cannot"):
        take(source, copy=False)


@pytest.mark.parametrize("take", [gt.asarray, gt.from_dlpack, gt.sigmoid])
def test_a_masked_array_is_refused(take):
    with pytest.raises((TypeError, ValueError), match="lose its mask"):
        take(np.ma.array([1.0, 2.0], mask=[False, True]))


@pytest.mark.parametrize(
    ("buffer", "dtype"),
    [
        (bytearray(b"\1\2"), "uint8"),
        (memoryview(bytearray(b"\1\0\2\0"))[::2], "uint8"),
        (array.array("d", [1, 2]), "float64"),
        ((ctypes.c_int16 * 2)(1, 2), "int16"),
    ],
    ids=["bytearray", "memoryview", "array", "ctypes"],
)
def test_buffers_are_shared(buffer, dtype):
    tensor = gt.asarray(buffer, copy=False)
    assert_same(tensor, np.array([1, 2], dtype))
    tensor[1] = 9
    assert buffer[1] == 9


def test_bytes_are_read_only_and_a_shared_bytearray_keeps_its_size():
    assert (gt.asarray(b"\1\0").tolist(), gt.asarray(b"\1\0").readonly) == ([1, 0], True)
    growable = bytearray(2)
    tensor = gt.asarray(growable)
    with pytest.raises(BufferError, match="cannot be re-sized"):
        growable.append(0)
    del tensor
    growable.append(0)


def test_any_nonzero_byte_is_true(device):
    mask = gt.asarray(np.uint8([0, 2, 128, 255, 0, 1] * 30).view(bool), device=device)
    truth = np.array([False, True, True, True, False, True] * 30)
    assert_same(mask.astype("int8"), truth.astype(np.int8))
    assert gt.row_ranges(mask).tolist() == gt.row_ranges(truth).tolist()
    assert_same(gt.filter_rows(place(np.arange(180), device), mask), np.flatnonzero(truth))
    assert gt.reduce_sum(mask, [0] * 180).tolist() == [120]


@each_dtype
def test_torch_shares_both_ways(torch, dtype):
    torch_dtype = getattr(torch, dtype.name)
    for layout, values, tensor in each_layout(dtype):
        for export in (gt.Tensor.to_torch, torch.from_dlpack, torch.asarray, torch.as_tensor):
            shared = export(tensor)
            assert (shared.dtype, shared.tolist()) == (torch_dtype, values.tolist())
            assert (shared.data_ptr() == tensor.data_ptr) == (layout != "reversed")
            for back in (gt.asarray(shared), gt.from_dlpack(shared)):
                assert back.data_ptr == shared.data_ptr()
                assert_same(back, values)
    assert gt.zeros(1, torch_dtype, torch.device("cpu")).dtype == dtype


def test_torch_tensors_as_arguments(torch):
    out, ids = torch.zeros(2, 2), torch.tensor([[0, 0, 5], [1, 0, 5], [1, 0, 5]])
    gt.offset_seq_ids(ids, 10)
    gt.reduce_max(torch.tensor([1.0, 2, 3]), ids, out=out[:, 1])
    assert (out.tolist(), ids[:, 0].tolist()) == ([[0, 1], [0, 3]], [10, 11, 11])
    assert gt.asarray(torch.zeros(0, 3)).to_torch().shape == (0, 3)
    assert gt.asarray(torch.tensor(2)).to_torch().item() == 2


@pytest.mark.parametrize("take", [gt.asarray, gt.from_dlpack, gt.sigmoid])
def test_what_torch_keeps_outside_its_memory(torch, take):
    with pytest.raises((BufferError, ValueError), match="detach"):
        take(torch.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="has no complex types"):
        take(torch.tensor([1j]).conj())
    with pytest.raises((BufferError, TypeError, ValueError), match="device type meta"):
        take(torch.ones(2, device="meta"))
    with pytest.raises((BufferError, TypeError), match="layout"):
        take(torch.eye(2).to_sparse())
    negated = torch.tensor([2j]).conj().imag
    assert negated.is_neg()
    assert_same(take(negated), take(np.float32([-2])))
    for forbid_a_copy in (
        lambda: gt.asarray(negated, copy=False),
        lambda: gt.sigmoid(gt.zeros(1), out=negated),
    ):
        with pytest.raises((BufferError, ValueError), match="is lazily negated"):
            forbid_a_copy()


@each_dtype
def test_a_list_of_torch_rows(torch, dtype):
    values = random_values((3, 4), dtype)
    rows = list(gt.asarray(values).to_torch())
    assert_same(gt.asarray(rows), values)
    assert_same(gt.asarray([list(row) for row in rows]), values)


def test_each_torch_tensor_in_a_list_is_screened(torch):
    assert gt.asarray([torch.ones(1), torch.tensor([2j]).conj().imag]).tolist() == [[1], [-2]]
    with pytest.raises(BufferError, match="detach"):
        gt.asarray([torch.ones(1), torch.ones(1, requires_grad=True)])


@pytest.mark.parametrize("take", [gt.asarray, gt.from_dlpack])
def test_torchs_read_only_wrapper(torch, take):
    wrap, source = torch.utils.dlpack.ReadOnlyTensorWrapper, torch.zeros(2)
    tensor = take(wrap(source))
    assert (tensor.data_ptr, tensor.readonly) == (source.data_ptr(), True)
    assert take(wrap(torch.tensor([2j]).conj().imag)).tolist() == [-2]
    assert gt.sigmoid(wrap(source)).tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match=r"out.*read-only"):
        gt.sigmoid(source, out=wrap(source))


UNDER_COMPILE = {
    "operation": lambda x: gt.sigmoid(x),
    "out": lambda x: gt.softmax(x, out=x.clone()),
    "asarray": lambda x: gt.asarray(x, "float16"),
    "from_dlpack": lambda x: gt.from_dlpack(x).T,
    "lists": lambda x: gt.detect(x, [0, 0], [0.1, 0.99], rows=2)[0],
    "rows": lambda x: gt.asarray([x[1], x[0]]),
    "full": lambda x: gt.full((2, 2), x),
    "buffers": lambda x: gt.from_buffers([x[1], x[0]], (4,), "float32").to("cpu"),
    "values": lambda x: gt.asarray([gt.asarray(x).tolist(), [[0.1, 0.2], [0.3, 0.4]]]),
}


@pytest.mark.filterwarnings("ignore:Dynamo")
@pytest.mark.parametrize("step", UNDER_COMPILE.values(), ids=UNDER_COMPILE)
def test_torch_compile_breaks_its_graph_around_a_call(torch, step):
    def model(x):
        return step(x * 2).to_torch() + 1

    torch.compiler.reset()
    compiled = torch.compile(model, backend="eager")
    for x in (torch.tensor([[0.0, 1], [2, -3]]), torch.ones(2, 2)):
        assert_same(compiled(x), model(x))


@each_dtype
def test_jax_shares_both_ways(jax, dtype):
    values = random_values((3, 4), dtype)
    with jax.enable_x64(True):
        tensor = gt.asarray(values, copy=True)
        shared = jax.dlpack.from_dlpack(tensor)
        assert shared.unsafe_buffer_pointer() == tensor.data_ptr
        assert_same((shared, jax.dlpack.from_dlpack(tensor.T)), (values, values.T))
        for back in (gt.asarray(shared), gt.from_dlpack(shared)):
            assert (back.data_ptr, back.readonly) == (tensor.data_ptr, True)
            assert_same(jax.dlpack.from_dlpack(back), values)


def test_jax_arrays_are_read_but_never_written(jax):
    zeros = jax.device_put(np.zeros(2, np.float32), jax.devices("cpu")[0])
    assert_same(jax.numpy.asarray(gt.sigmoid(zeros)), np.float32([0.5, 0.5]))
    with pytest.raises(ValueError, match="read-only"):
        gt.sigmoid(zeros, out=zeros)
