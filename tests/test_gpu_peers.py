"""Exchange with real CuPy, torch, JAX and Numba, on a GPU or on the simulator, which cannot run JAX."""

import contextlib

import gotensor as gt
import pytest
import reference
from arrays import LAYOUTS, as_laid_out, assert_same, each_dtype, place, random_values
from environment import CUDA
from gpu_peers import COUNT


@pytest.fixture(autouse=True)
def held(request):
    """On the simulator, keeps polling from running the work early."""
    with request.getfixturevalue("sim").hold() if CUDA == "sim" else contextlib.nullcontext():
        yield


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX cannot use the GPU")
    return jax


def twice(peer, scenario):
    """Loading a kernel or growing a pool may wait for the whole device, which would hide a missing wait.

    So the scenario runs again on the same two non-blocking streams, with everything warm.
    """
    streams = peer.new_stream(), peer.new_stream()
    for _ in range(2):
        scenario(*streams)
        peer.synchronize()
        gt.synchronize()


def settled(peer, array):
    peer.synchronize()
    return array


def test_an_unordered_read_is_seen_to_be_stale(peer, request):
    """The control: without this, the tests below could pass because the spin held nothing back."""
    seen = []

    def scenario(theirs, ours):
        array = settled(peer, peer.full(1))
        tensor = gt.from_dlpack(array)
        peer.stall(theirs)
        with peer.using(theirs):
            peer.fill(array, 2)
        copied = tensor.copy(stream=ours)
        ours.synchronize()
        seen.append(set(copied.tolist()))

    twice(peer, scenario)
    assert seen[-1] == {1}
    if CUDA == "sim":
        assert {text.split(":")[0] for text in request.getfixturevalue("sim").violations()} == {
            "unordered accesses"
        }


@pytest.mark.parametrize("on_side_stream", [False, True], ids=["legacy", "side"])
def test_we_read_after_the_producers_write(peer, on_side_stream):
    def scenario(theirs, ours):
        array = settled(peer, peer.full(1))
        peer.stall(theirs)
        with peer.using(theirs):
            peer.fill(array, 2)
            tensor = gt.from_dlpack(array)
        assert set(tensor.copy(stream=ours if on_side_stream else None).tolist()) == {2}

    twice(peer, scenario)


def test_we_read_after_a_later_write_on_the_legacy_stream(peer):
    def scenario(_, ours):
        array = settled(peer, peer.full(1))
        tensor = gt.from_dlpack(array)
        peer.stall(peer.default_stream)
        peer.fill(array, 2)
        assert set(tensor.copy(stream=ours).tolist()) == {2}

    twice(peer, scenario)


def test_the_producer_overtakes_neither_our_read_nor_our_write(peer):
    def scenario(theirs, ours):
        array, out = settled(peer, (peer.full(0), peer.full(9)))
        peer.stall(ours)
        with peer.using(theirs):
            gt.sigmoid(array, out=out, stream=ours)
            peer.fill(array, 9)
            assert peer.values(out) == {0.5}

    twice(peer, scenario)


@pytest.mark.parametrize("protocol", ["from_dlpack", "from_interface"])
def test_a_consumer_reads_after_our_write(peer, protocol):
    def scenario(theirs, ours):
        zeros, out = settled(peer, (gt.zeros(COUNT, device="cuda"), gt.full(COUNT, 9, device="cuda")))
        peer.stall(ours)
        gt.sigmoid(zeros, out=out, stream=ours)
        with peer.using(theirs):
            assert peer.values(getattr(peer, protocol)(out)) == {0.5}

    twice(peer, scenario)


def test_borrowed_memory_is_not_reused_under_our_queued_work(peer):
    def scenario(theirs, ours):
        with peer.using(theirs):
            tensor = gt.from_dlpack(peer.full(0))
            peer.stall(ours)
            result = gt.sigmoid(tensor, stream=ours)
            del tensor
            gt.empty(1, device="cuda")  # a call, which hands back whatever is done with
            assert peer.values(peer.full(9)) == {9}  # before our stream runs
        assert set(result.tolist()) == {0.5}

    twice(peer, scenario)


@pytest.mark.parametrize("protocol", ["from_dlpack", "from_interface"])
def test_exported_memory_is_not_reused_under_a_consumers_queued_work(peer, protocol):
    def scenario(theirs, _):
        with peer.using(theirs):
            array, copied = getattr(peer, protocol)(gt.full(COUNT, 1, device="cuda")), peer.empty(COUNT)
            peer.stall(theirs)
            copied[...] = array
            del array
            for _ in range(3):  # before their stream runs
                assert gt.full(COUNT, 9, device="cuda")[0].item() == 9
            assert peer.values(copied) == {1}

    twice(peer, scenario)


@each_dtype
def test_torch_shares_both_ways(cuda_torch, dtype):
    torch = cuda_torch
    for layout in LAYOUTS:
        values = as_laid_out(random_values((3, 4), dtype), layout)
        tensor = place(values, "cuda", layout)
        shared = tensor.to_torch()
        assert (str(shared.device), shared.dtype) == ("cuda:0", getattr(torch, dtype.name))
        assert (shared.data_ptr() == tensor.data_ptr) == (layout != "reversed")
        back = gt.asarray(shared)
        assert (back.device, back.data_ptr) == ("cuda:0", shared.data_ptr())
        assert_same(back, values)


def test_torch_devices_streams_and_pinned_memory(cuda_torch):
    torch = cuda_torch
    assert gt.zeros(1, torch.float16, torch.device("cuda", 0)).device == "cuda:0"
    assert gt.sigmoid(torch.zeros(2, device="cuda"), stream=2).tolist() == [0.5, 0.5]
    assert gt.sigmoid(torch.zeros(2, device="cuda"), stream=torch.cuda.current_stream()).stream == 1
    pinned = torch.ones(2).pin_memory()
    tensor = gt.asarray(pinned)
    assert (tensor.device, tensor.data_ptr) == ("cpu", pinned.data_ptr())


def test_a_torch_tensor_off_the_current_device(cuda_torch):
    torch = cuda_torch
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    result = gt.sigmoid(torch.zeros(2, device="cuda:1"))
    assert (result.device, result.to_torch().tolist(), torch.cuda.current_device()) == (
        "cuda:1",
        [0.5, 0.5],
        0,
    )


def test_cupys_managed_memory(cupy):
    array = cupy.ndarray((4,), "float32", cupy.cuda.malloc_managed(16))
    array.fill(0)
    tensor = gt.from_cupy(array)
    assert (tensor.device, tensor.data_ptr, gt.sigmoid(tensor).tolist()) == (
        "cuda:0",
        array.data.ptr,
        [0.5] * 4,
    )


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "float16", reference.BFLOAT16, "int32", "uint8"], ids=str)
def test_jax_shares_both_ways(jax, dtype):
    values = random_values((3, 4), dtype)
    array = jax.numpy.asarray(values)
    tensor = gt.asarray(array)
    assert (tensor.device, tensor.data_ptr, tensor.readonly) == (
        "cuda:0",
        array.unsafe_buffer_pointer(),
        True,
    )
    result = gt.transpose(tensor)
    shared = jax.dlpack.from_dlpack(result)
    assert shared.unsafe_buffer_pointer() == result.data_ptr
    assert_same(shared, values.T)
    assert_same(gt.transpose(array), values.T)
    shared.delete()


def test_numba_shares_both_ways(numba_cuda):
    values = random_values((3, 4), "float32")
    stream = numba_cuda.stream()
    array = numba_cuda.to_device(values, stream=stream)
    tensor = gt.asarray(array)
    assert tensor.data_ptr == array.__cuda_array_interface__["data"][0]
    result = gt.transpose(tensor)
    view = numba_cuda.as_cuda_array(result)
    assert view.__cuda_array_interface__["data"][0] == result.data_ptr
    assert_same(view.copy_to_host(), values.T)
