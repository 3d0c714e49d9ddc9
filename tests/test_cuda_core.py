"""NVIDIA's cuda.core as a real consumer of our exports and a real supplier of streams."""

import gotensor as gt
import numpy as np
import pytest

core = pytest.importorskip("cuda.core")
driver = pytest.importorskip("cuda.bindings.driver")
View = pytest.importorskip("cuda.core.utils").StridedMemoryView

SCORES = np.arange(24, dtype=np.float32).reshape(4, 6)
each_protocol = pytest.mark.parametrize("protocol", ["from_dlpack", "from_cuda_array_interface"])


@pytest.fixture
def new_stream():
    """Makes non-blocking streams, which only an event or a host wait can order."""
    if not gt.cuda_available():
        pytest.skip("needs a GPU or the simulated driver")
    device = core.Device(0)
    device.set_current()
    yield lambda: device.create_stream(options=core.StreamOptions(nonblocking=True))
    # Leave no context current, which would hide a missing push in later tests.
    driver.cuCtxSetCurrent(0)


def copy_on(stream, destination, source, size):
    assert driver.cuMemcpyAsync(destination, source, size, stream.handle) == (driver.CUresult.CUDA_SUCCESS,)


def read(view, stream):
    values = np.empty(view.shape, view.dtype)
    copy_on(stream, values.ctypes.data, view.ptr, values.nbytes)
    stream.sync()
    return values


@each_protocol
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
def test_a_view_describes_the_same_memory(new_stream, protocol, dtype):
    tensor = gt.asarray(SCORES.astype(dtype), device="cuda")[1:, ::2].T
    stream = new_stream()
    view = getattr(View, protocol)(tensor, stream_ptr=int(stream.handle))
    assert (view.ptr, view.shape, view.strides, view.dtype) == (tensor.data_ptr, (3, 3), (2, 6), dtype)
    assert (view.device_id, view.is_device_accessible, view.readonly) == (0, True, False)


@each_protocol
def test_the_consumer_sees_work_queued_on_another_stream(new_stream, protocol):
    producer, consumer = new_stream(), new_stream()
    result = gt.transpose(gt.asarray(SCORES, device="cuda"), stream=producer)
    assert result.stream == int(producer.handle)
    producer.close()
    view = getattr(View, protocol)(result, stream_ptr=int(consumer.handle))
    np.testing.assert_array_equal(read(view, consumer), SCORES.T)


@each_protocol
def test_memory_outlives_a_view_dropped_with_work_queued(new_stream, protocol):
    consumer = new_stream()
    kept = gt.empty(SCORES.shape, "float32", "cuda")
    target = View.from_dlpack(kept, stream_ptr=int(consumer.handle))
    source = getattr(View, protocol)(gt.asarray(SCORES, device="cuda"), stream_ptr=int(consumer.handle))
    copy_on(consumer, target.ptr, source.ptr, SCORES.nbytes)
    del source
    assert gt.full(SCORES.shape, -1, "float32", "cuda").tolist()[0][0] == -1
    np.testing.assert_array_equal(read(target, consumer), SCORES)
