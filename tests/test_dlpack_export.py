"""What gotensor puts in a DLPack capsule, read with ctypes."""

import sys
import threading

import dlpack
import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, each_dtype, place, random_values
from dlpack import IS_COPIED, READ_ONLY

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)
each_kind = pytest.mark.parametrize("max_version", [None, (1, 0)], ids=["legacy", "versioned"])


def export(tensor, max_version=(1, 0), **keywords):
    return dlpack.peek(tensor.__dlpack__(max_version=max_version, **keywords))


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (1, 3), (2, 0)], ids=str)
def test_the_kind_follows_max_version(device, max_version):
    record = export(place(VALUES, device), max_version)
    if max_version is None or max_version[0] == 0:
        assert dlpack.name_of(record.capsule) == b"dltensor"
    else:
        assert dlpack.name_of(record.capsule) == b"dltensor_versioned"
        assert (record.major, record.minor, record.flags) == (1, 3, 0)


@each_kind
@each_dtype
def test_the_fields_of_a_view(device, max_version, dtype):
    tensor = place(random_values((3, 4), dtype), device)[1:, 1::2]
    record = export(tensor, max_version)
    assert (record.data, record.byte_offset) == (tensor.data_ptr, 0)
    assert (record.shape[: record.ndim], record.strides[: record.ndim]) == ([2, 2], [4, 2])
    assert {"code": record.code, "bits": record.bits, "lanes": record.lanes} == dlpack.type_fields(dtype)
    assert (
        (record.device_type, record.device_id)
        == tensor.__dlpack_device__()
        == (1 if device == "cpu" else 2, 0)
    )


@each_kind
def test_degenerate_shapes(device, max_version):
    tensor = place(VALUES, device)
    assert export(tensor[:0], max_version).data is None
    scalar = export(tensor[1, 1], max_version)
    assert (scalar.ndim, scalar.data) == (0, tensor.data_ptr + 20)
    for view, strides in (
        (tensor[None, :, None], [12, 4, 4, 1]),
        (tensor[1:0:-1], [4, 1]),
        (tensor[:1].T, [1, 1]),
    ):
        record = export(view, max_version, copy=False)
        assert (record.data, record.strides[: record.ndim]) == (view.data_ptr, strides)


@each_kind
@pytest.mark.parametrize(("shape", "strides"), [((2, 0), [0, 1]), ((0, 3), [3, 1]), ((2, 0, 3), [0, 3, 1])])
def test_the_strides_of_an_empty_tensor_are_products_of_its_lengths(device, max_version, shape, strides):
    record = export(gt.zeros(shape, device=device), max_version)
    assert record.strides[: record.ndim] == strides


@pytest.mark.parametrize("shape", [(2, 0), (0, 2), (2, 0, 3), (2, 1, 3)])
def test_tritonclient_finds_a_compact_tensor_contiguous(shape):
    triton = pytest.importorskip("tritonclient.utils._dlpack")
    record = export(gt.zeros(shape), None)
    assert triton.is_contiguous_data(record.ndim, record.shape, record.strides)


def assert_exports_a_copy(tensor, max_version, **keywords):
    record = export(tensor, max_version, **keywords)
    assert record.data != tensor.data_ptr
    assert max_version is None or record.flags == IS_COPIED
    assert_same(gt.from_dlpack(record.capsule), tensor)


def test_only_the_versioned_kind_can_say_read_only(device):
    marked = export(place(VALUES, device))
    marked.flags = READ_ONLY
    tensor = gt.from_dlpack(marked.capsule)
    shared = export(tensor)
    assert (shared.data, shared.flags) == (tensor.data_ptr, READ_ONLY)
    assert_exports_a_copy(tensor, None)
    with pytest.raises(BufferError, match="read-only"):
        export(tensor, None, copy=False)


@each_kind
def test_copies(device, max_version):
    tensor = place(VALUES, device)
    assert_exports_a_copy(tensor, max_version, copy=True)
    assert_exports_a_copy(tensor[:, ::-1], max_version)
    with pytest.raises(BufferError, match="negative stride"):
        export(tensor[:, ::-1], max_version, copy=False)


def test_dl_device(device):
    tensor = place(VALUES, device)
    assert export(tensor, dl_device=tensor.__dlpack_device__(), copy=False).data == tensor.data_ptr
    for elsewhere in ((2, 1), (10, 0), (13, 0), *[(2, 0)] * (device == "cpu")):
        with pytest.raises(BufferError, match="cannot be exported to DLPack device"):
            export(tensor, dl_device=elsewhere)


def test_a_gpu_tensor_is_exported_to_the_host_as_a_finished_copy(cuda):
    tensor = gt.transpose(place(VALUES, cuda))
    assert_same(np.from_dlpack(tensor, device="cpu"), VALUES.T)
    assert_exports_a_copy(tensor, (1, 0), dl_device=(1, 0))
    with pytest.raises(BufferError, match="is on a GPU, so this export needs a copy"):
        export(tensor, dl_device=(1, 0), copy=False)


def test_streams(device):
    tensor = place(VALUES, device)
    taken, refused = ([None, -1], [1, 2]) if device == "cpu" else ([None, -1, 0, 1, 2], [-2])
    for stream in taken:
        assert export(tensor, stream=stream).data == tensor.data_ptr
    for stream in refused:
        with pytest.raises((ValueError, BufferError), match=r"stream must be None or -1|stream is -2"):
            export(tensor, stream=stream)


@pytest.mark.parametrize(("kind", "device_type"), [("managed", dlpack.CUDA), ("pinned", dlpack.CPU)])
def test_managed_and_pinned_memory_go_out_as_the_types_torch_takes(sim, kind, device_type):
    incoming = dlpack.CUDA_MANAGED if kind == "managed" else dlpack.CUDA_HOST
    tensor = gt.from_dlpack(dlpack.Loan(sim.malloc(8, kind=kind), (2,), "f4", device_type=incoming).capsule)
    assert export(tensor).device_type == tensor.__dlpack_device__()[0] == device_type


@each_kind
def test_the_capsule_owns_the_memory_until_a_consumer_takes_it(device, max_version):
    def is_live():
        gt.synchronize()
        return gt.memory_stats(device)["live_bytes"] > before

    before = gt.memory_stats(device)["live_bytes"]
    capsule = gt.zeros((5, 7), device=device).__dlpack__(max_version=max_version)
    assert is_live()
    del capsule
    assert not is_live()
    record = dlpack.consume(gt.zeros((5, 7), device=device).__dlpack__(max_version=max_version))
    del record.capsule
    assert is_live()
    assert record.shape[:2] == [5, 7]
    # On another thread and without the GIL, as a consumer may.
    thread = threading.Thread(target=dlpack.delete, args=[record])
    thread.start()
    thread.join()
    assert not is_live()


def test_exchanges_leave_no_references_behind():
    array = np.zeros(4)
    before = sys.getrefcount(array), sys.getrefcount(gt.Tensor)
    for _ in range(100):
        np.from_dlpack(gt.from_dlpack(np.from_dlpack(gt.asarray(array)[1:])))
        gt.asarray(array).__dlpack__()
        with pytest.raises(BufferError, match="negative stride"):
            gt.asarray(array)[::-1].__dlpack__(copy=False)
        with pytest.raises(ValueError, match="out has shape"):
            gt.sigmoid(array, out=array[1:])
    gt.synchronize()
    assert (sys.getrefcount(array), sys.getrefcount(gt.Tensor)) == before
