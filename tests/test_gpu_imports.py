"""The awkward corners of taking in the real CuPy's, torch's and Numba's arrays, streams, devices and numbers."""

import functools
import sys
import threading

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, with_interface

COUNT = 64
ZEROS, NINES = np.zeros(COUNT, np.float32), np.full(COUNT, 9, np.float32)


@pytest.fixture
def second_gpu(all_devices):
    if "cuda:1" not in all_devices:
        pytest.skip("needs two GPUs")
    return "cuda:1"


def allocate(size, _device):
    cuda = sys.modules["cupy"].cuda
    return cuda.runtime.mallocAsync(size, cuda.get_current_stream().ptr)


def free(pointer, _device):
    cuda = sys.modules["cupy"].cuda
    cuda.runtime.freeAsync(pointer, cuda.get_current_stream().ptr)


@pytest.fixture(params=["asynchronous pool", "function"])
def stream_ordered_cupy(request, cupy):
    """CuPy with an allocator that frees in the order of a stream: that which allocated, or the current one."""
    pool = cupy.cuda.MemoryAsyncPool() if "pool" in request.param else None
    with cupy.cuda.using_allocator((pool or cupy.cuda.PythonFunctionAllocator(allocate, free)).malloc):
        yield cupy


def on_another_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


@pytest.mark.parametrize("allocated_on", ["that stream", "the default stream", "a stream that is gone"])
@pytest.mark.parametrize("take", [gt.sigmoid, gt.asarray, gt.from_dlpack])
@pytest.mark.parametrize("per_thread", [False, True], ids=["non-blocking", "per-thread"])
def test_a_late_free_follows_the_stream_of_the_import(
    sim, stream_ordered_cupy, allocated_on, take, per_thread
):
    cupy = stream_ordered_cupy
    stream = cupy.cuda.Stream.ptds if per_thread else cupy.cuda.Stream(non_blocking=True)
    streams = {"that stream": stream, "the default stream": cupy.cuda.Stream.null}
    with streams.get(allocated_on) or cupy.cuda.Stream(non_blocking=True):
        x, copy = cupy.zeros(2 * COUNT, "float32")[COUNT:], cupy.asarray(NINES)
    sim.synchronize()
    with sim.hold():
        with stream:
            held = [gt.asarray(x), take(x)]
            copy.data.copy_from_device_async(x.data, x.nbytes, stream)
        del x, stream, streams
        held[0].tolist()
        # These calls hand the array back. Unlike synchronize, they leave the peer's copy queued.
        on_another_thread(lambda: (held.clear(), [gt.zeros(1, device="cuda").tolist() for _ in range(3)]))
    sim.synchronize()
    assert sim.violations() == []
    assert_same(copy.get(), ZEROS)


def test_an_argument_from_a_stream_ordered_allocator_is_kept_while_we_read_it(sim, stream_ordered_cupy):
    cupy = stream_ordered_cupy
    theirs, ours = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    values = np.arange(12, dtype=np.float32).reshape(3, 4)
    with theirs:
        x = cupy.asarray(values)[::-1, 1:]
    theirs.synchronize()
    memory = x.data.mem

    def holders():
        return sys.getrefcount(memory) - 2  # not counting this test's own, or the argument

    with sim.hold():
        assert gt.from_cupy(x).data_ptr == x.data.ptr
        result = gt.transpose(x, out=gt.empty((3, 3), device="cuda"), stream=ours)
        del x
        gt.zeros(1, device="cuda")  # hands back whatever is due
        assert holders() > 0
    assert_same(result, values[::-1, 1:].T)
    gt.synchronize()
    assert holders() == 0


def test_out_is_ordered_when_cupys_interface_names_no_stream(sim, cupy, run_python):
    code = """
        import cupy, gotensor as gt

        with cupy.cuda.Stream(non_blocking=True):
            x, out = cupy.zeros(64, "float32"), cupy.zeros(64, "float32")
            assert "stream" not in out.__cuda_array_interface__
            gt.sigmoid(x, out=out)
            assert set(out.get().tolist()) == {0.5}
    """
    run_python(code, cuda=True, env={"CUPY_CUDA_ARRAY_INTERFACE_EXPORT_VERSION": "2"})


def test_numbas_default_stream_waits_for_our_write(cupy, numba_cuda):
    x, out, ours = (
        numba_cuda.to_device(ZEROS),
        numba_cuda.to_device(NINES),
        cupy.cuda.Stream(non_blocking=True),
    )
    gt.sigmoid(x, out=out, stream=ours)
    assert_same(out.copy_to_host(), ZEROS + 0.5)


def test_the_interface_of_a_torch_tensor_is_ordered_by_torchs_stream(cuda_torch):
    class WithoutDLPack(cuda_torch.Tensor):
        def __dlpack__(self, **_):
            raise BufferError("not this way")

    x, nines = cuda_torch.tensor(ZEROS, device="cuda"), cuda_torch.tensor(NINES).pin_memory()
    with cuda_torch.cuda.stream(cuda_torch.cuda.Stream()):
        x.copy_(nines, non_blocking=True)
        assert_same(gt.asarray(x.as_subclass(WithoutDLPack)), NINES)


class FailingProducer:
    """Stands for a library whose `__dlpack__` fails, beside the interface of a real array."""

    def __init__(self, error, **interface):
        self._error = error
        if interface:
            self.__cuda_array_interface__ = interface

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **_):
        raise self._error()


@pytest.mark.parametrize("take", [gt.asarray, gt.from_cupy, lambda x: gt.concat([x])])
def test_a_producers_cuda_error_is_passed_on_unless_a_stream_is_named(cupy, take):
    failure = functools.partial(cupy.cuda.runtime.CUDARuntimeError, 400)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.asarray(NINES)
        named = x.__cuda_array_interface__
        assert_same(take(FailingProducer(failure, **named)), NINES)
        unnamed = named | {"stream": None}
        for producer in (FailingProducer(failure, **unnamed), FailingProducer(failure)):
            with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match=r"(?i)invalid.*handle"):
                take(producer)
        for refusal in (BufferError, TypeError, NotImplementedError):
            assert_same(take(FailingProducer(refusal, **unnamed)), NINES)


@pytest.mark.parametrize("take", [gt.from_cupy, gt.from_dlpack, gt.asarray, gt.transpose])
def test_a_cupy_stride_that_is_no_whole_number_of_elements(cupy, take):
    values = np.arange(12, dtype=np.int32).reshape(4, 3)
    pairs = cupy.asarray(values)[:, :2].view("i8")
    with pytest.raises(ValueError, match="stride of axis 0 is 12 bytes"):
        take(pairs)
    assert_same(take(pairs[:1]), values[:1, :2].view("i8"))  # where that stride is never taken


@pytest.mark.parametrize("kind", ["managed_array", "mapped_array"])
@pytest.mark.parametrize("named", [False, True], ids=["default stream", "named stream"])
@pytest.mark.parametrize(
    "read",
    [
        gt.asarray,
        gt.from_dlpack,
        lambda array: gt.concat([array]),
        lambda array: gt.asarray(array[::-1][1:]),
        lambda array: gt.asarray([array])[0],
        lambda array: gt.from_buffers([array], (COUNT,), "float32").gather(),
    ],
    ids=["asarray", "from_dlpack", "argument", "view", "in a list", "buffer"],
)
def test_numbas_host_arrays_are_read_after_their_stream(cupy, numba_cuda, kind, named, read):
    stream = cupy.cuda.Stream(non_blocking=True) if named else cupy.cuda.Stream.null
    array = getattr(numba_cuda, kind)(
        COUNT, np.float32, stream=numba_cuda.external_stream(stream.ptr) if named else 0
    )
    np.asarray(array)[:] = 0
    source = cupy.asarray(NINES)
    cupy.cuda.Device().synchronize()
    runtime = cupy.cuda.runtime
    runtime.memcpyAsync(array.ctypes.data, source.data.ptr, NINES.nbytes, runtime.memcpyDefault, stream.ptr)
    tensor = read(array)
    assert (tensor.device, set(tensor.tolist())) == ("cpu", {9})
    assert gt.asarray(array.copy()).tolist() == NINES.tolist()  # the same class, on ordinary memory


def test_an_empty_array_of_the_interface_is_usable_on_its_gpu(cupy, numba_cuda, second_gpu):
    other = gt.full(2, 7, device=second_gpu)
    with numba_cuda.gpus[1]:
        empty = numba_cuda.device_array(0, np.float32)
        assert gt.asarray(empty).device == second_gpu
    with cupy.cuda.Device(1):
        stream = cupy.cuda.Stream(non_blocking=True)
    naming = with_interface(**empty.__cuda_array_interface__ | {"stream": stream.ptr})
    assert gt.asarray(naming).device == gt.sigmoid(empty, stream=stream).device == second_gpu
    assert gt.asarray(empty).device == "cuda:0"  # nothing says otherwise
    for source in (empty, naming, gt.asarray(empty)):
        joined = gt.concat([source, other])
        assert (joined.device, joined.tolist()) == (second_gpu, [7, 7])


def test_torchs_device_with_no_number_is_its_current_one(cuda_torch, second_gpu):
    device = cuda_torch.device("cuda")
    with cuda_torch.cuda.device(1):
        assert (gt.zeros(1, device=device).device, gt.zeros(1, device="cuda").device) == (
            second_gpu,
            "cuda:0",
        )
    assert gt.zeros(1, device=device).device == "cuda:0"


def test_torchs_generic_stream(cuda_torch):
    stream = cuda_torch.Stream("cuda")
    with stream:
        handle = cuda_torch.cuda.current_stream().cuda_stream
    assert gt.sigmoid(gt.zeros(1, device="cuda"), stream=stream).stream == handle > 2
    assert gt.sigmoid([0.0], stream=cuda_torch.Stream("cpu")).tolist() == [0.5]


def test_torchs_read_only_wrapper_on_a_gpu(cuda_torch):
    wrapped = cuda_torch.utils.dlpack.ReadOnlyTensorWrapper(cuda_torch.tensor(ZEROS, device="cuda"))
    assert gt.asarray(wrapped).readonly
    assert_same(gt.sigmoid(wrapped), ZEROS + 0.5)


def test_a_cupy_scalar_serves_as_an_integer(cupy):
    x, ids = cupy.asarray([1.0, 2.0, 4.0]), cupy.asarray([1, 1, 2])
    assert gt.reduce_sum(x, ids, rows=ids[-1], first_id=ids[0]).tolist() == [3, 4]
    assert gt.filter_rows(x, [True] * 3, size=ids[-1]).tolist() == [1, 2]
    assert gt.zeros((ids[-1], ids[0])).shape == (2, 1)
    with pytest.raises(TypeError, match=r"rows is a ndarray, and must be an integer"):
        gt.reduce_sum(x, ids, rows=x[0])
