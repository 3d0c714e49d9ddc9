"""The stream and lifetime rules as Python users meet them.

The simulator runs work only when something waits for it, and flags accesses that nothing orders. So each test
fails without its rule, by a stale value or by a violation.
"""

import threading
import time
import types

import dlpack
import gotensor as gt
import numpy as np
import pytest
from gpu_peers import COUNT, CupyPeer, TorchPeer

SIZE = 4 * COUNT
HALVES = [0.5] * COUNT


@pytest.fixture(autouse=True)
def held(sim):
    """Keeps the background worker's polling from running the work early."""
    with sim.hold():
        yield


@pytest.fixture
def side(sim):
    return sim.create_stream(non_blocking=True)


class InterfaceOnly:
    def __init__(self, array):
        self.fill, self.tolist, self.array = array.fill, array.tolist, array

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


class InterfaceOnlyPeer(CupyPeer):
    def empty(self, count):
        return InterfaceOnly(super().empty(count))


@pytest.fixture(params=[CupyPeer, InterfaceOnlyPeer, TorchPeer])
def peer(request, cuda):
    return request.param(request.getfixturevalue("cuda_torch" if request.param is TorchPeer else "cupy"))


def pending_halves(stream):
    return gt.sigmoid(gt.zeros(COUNT, device="cuda"), stream=stream)


def floats(content):
    return np.frombuffer(content, np.float32).tolist()


def test_spellings_of_a_stream(side):
    holder = types.SimpleNamespace
    for spelling, handle in [
        (None, 1),
        (0, 1),
        (side, side),
        (np.uint64(side), side),
        (holder(__cuda_stream__=lambda: (0, side)), side),
        (holder(__cuda_stream__=lambda: (0, 0)), 1),
        (holder(ptr=side), side),
        (holder(cuda_stream=side), side),
    ]:
        result = pending_halves(spelling)
        assert (result.stream, result.tolist()) == (handle, HALVES)
    with pytest.raises(ValueError, match="version"):
        pending_halves(holder(__cuda_stream__=lambda: (1, side)))


@pytest.mark.parametrize(
    "make",
    [
        lambda x, stream: x.copy(stream=stream),
        lambda x, stream: x.astype("float32", stream=stream),
        lambda x, stream: gt.asarray(x.to_numpy()).to("cuda", stream=stream),
        lambda x, stream: gt.from_buffers([x.to_numpy()], COUNT, "float32").to("cuda", stream=stream),
        lambda x, stream: gt.reduce_max(x, np.arange(COUNT), stream=stream),
        lambda x, stream: gt.topk(x, COUNT, stream=stream)[0],
        lambda x, stream: gt.concat([x], stream=stream),
    ],
)
def test_work_goes_on_the_stream_given(sim, side, make):
    result = make(pending_halves(None), side)
    assert result.stream == side
    assert floats(sim.read(result.data_ptr, SIZE, side)) == HALVES


def test_the_peers_current_stream_is_not_followed(peer):
    with peer.using(peer.new_stream()):
        assert gt.sigmoid(peer.full(0)).stream == 1


@pytest.mark.parametrize("passed", ["imported first", "directly"])
@pytest.mark.parametrize("stream", ["legacy", "per-thread", "side"])
def test_an_import_counts_as_a_write(peer, side, stream, passed):
    handle = {"legacy": None, "per-thread": 2, "side": side}[stream]
    with peer.using(peer.new_stream()):
        x = peer.full(0) if passed == "directly" else gt.asarray(peer.full(0))
        assert gt.sigmoid(x, stream=handle).tolist() == HALVES


def test_an_export_of_an_import_follows_the_producer(sim, peer, side):
    with peer.using(peer.new_stream()):
        tensor = gt.asarray(peer.full(0.5))
    assert floats(sim.read(dlpack.peek(tensor.__dlpack__(stream=side)).data, SIZE, side)) == HALVES


def test_later_writes_on_a_blocking_stream_are_seen(cupy, side):
    with cupy.cuda.Stream():
        array = cupy.full(COUNT, 9, "float32")
        tensor = gt.from_cupy(array)
        array.fill(0)
    assert gt.sigmoid(tensor, stream=side).tolist() == HALVES


def assign(value):
    target = gt.empty(COUNT, device="cuda")
    target[...] = value
    return target


READERS = {
    "operation": lambda x: gt.concat([x]),
    "asarray copy": lambda x: gt.asarray(x, copy=True),
    "asarray cast": lambda x: gt.asarray(x, "float64"),
    "assignment": assign,
}


@pytest.mark.parametrize("reader", READERS)
def test_the_producer_cannot_overtake_our_read(peer, reader):
    with peer.using(stream := peer.new_stream()):
        array = peer.full(0.5)
        result = READERS[reader](array)
        peer.fill(array, 9)
        stream.synchronize()
    assert result.tolist() == HALVES


def test_the_producer_cannot_overtake_our_write(peer, side):
    with peer.using(peer.new_stream()):
        out = peer.full(9)
        gt.sigmoid(gt.zeros(COUNT, device="cuda"), out=out, stream=side)
        assert out.tolist() == HALVES


def test_the_producer_cannot_overtake_a_call_that_fails(peer, side):
    x, bad_ids = gt.zeros(COUNT, device="cuda"), gt.asarray(np.arange(COUNT)[::-1], device="cuda")
    with peer.using(peer.new_stream()):
        out = peer.full(9)
        with pytest.raises(ValueError, match="decrease"):
            gt.reduce_max(x, bad_ids, rows=COUNT, first_id=0, out=out, stream=side)
        peer.fill(out, 0.5)
        assert out.tolist() == HALVES


@pytest.mark.parametrize("copy", [None, True])
def test_dlpack_orders_the_consumer_without_blocking_the_host(sim, side, copy):
    consumer, tensor = sim.create_stream(non_blocking=True), pending_halves(side)
    tensor.copy()  # loads the kernel
    waits = sim.counters()["host_waits"]
    record = dlpack.peek(tensor.__dlpack__(stream=consumer, copy=copy))
    assert sim.counters()["host_waits"] == waits
    assert floats(sim.read(record.data, SIZE, consumer)) == HALVES


def test_a_copy_for_a_consumer_that_orders_nothing_is_finished(sim, side):
    record = dlpack.peek(pending_halves(None)[::-1].__dlpack__(stream=-1))
    assert floats(sim.read(record.data, SIZE, side)) == HALVES


def test_the_interface_waits_for_pending_work_and_only_then(sim, side):
    tensor = pending_halves(side)
    pointer, _ = tensor.__cuda_array_interface__["data"]
    assert floats(sim.read(pointer, SIZE, sim.create_stream(non_blocking=True))) == HALVES
    with sim.counting() as change:
        assert hasattr(tensor, "__cuda_array_interface__")
    assert change["host_waits"] == 0


def test_to_cupy_orders_cupys_current_stream(cupy, side):
    with cupy.cuda.Stream(non_blocking=True):
        assert pending_halves(side).to_cupy().get().tolist() == HALVES


def test_a_stream_may_be_destroyed_after_the_call(sim, side):
    result = pending_halves(side)
    sim.destroy_stream(side)
    assert sim.create_stream(non_blocking=True) == side
    assert result.copy(stream=side).tolist() == HALVES


def test_the_per_thread_stream_is_never_stored_or_asked_of_a_producer(sim):
    results = []
    thread = threading.Thread(target=lambda: results.append(pending_halves(2)))
    thread.start()
    thread.join()
    assert results[0].stream != 2
    assert results[0].copy(stream=2).tolist() == HALVES
    producer = dlpack.Producer(dlpack.Loan(results[0].data_ptr, (COUNT,), "float32", device_type=dlpack.CUDA))
    assert gt.concat([producer], stream=2).tolist() == HALVES
    assert producer.requests[0]["stream"] == 1  # torch refuses 2


def test_borrowed_memory_goes_back_only_after_our_work(sim, side):
    pointer = sim.malloc(SIZE)
    sim.write(pointer, bytes(SIZE))
    loan = dlpack.Loan(pointer, (COUNT,), "float32", device_type=dlpack.CUDA)
    result = gt.sigmoid(loan.capsule, stream=side)
    gt.empty(1, device="cuda")  # a call that hands back whatever is done with
    time.sleep(0.05)
    assert loan.deletions == 0
    gt.synchronize()
    assert (loan.deletions, result.tolist()) == (1, HALVES)


EXPORTS = {
    "DLPack": lambda tensor, stream: dlpack.peek(tensor.__dlpack__(stream=stream)).data,
    "unordered DLPack": lambda tensor, stream: dlpack.peek(tensor.__dlpack__(stream=-1)).data,
    "interface": lambda tensor, stream: tensor.__cuda_array_interface__["data"][0],
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exported_memory_is_not_reused_under_a_consumers_queued_work(sim, side, export):
    tensor = pending_halves(None)
    gt.synchronize()
    reading = sim.read_later(EXPORTS[export](tensor, side), SIZE, side)
    del tensor
    for _ in range(3):
        assert gt.full(COUNT, 9, device="cuda")[0].item() == 9
    sim.synchronize()
    assert floats(reading()) == HALVES


def test_dropping_an_export_during_a_graph_capture_makes_no_fence(sim):
    capsule = pending_halves(None).__dlpack__()
    gt.synchronize()
    with sim.counting() as change, sim.capture():
        del capsule
        time.sleep(0.05)
    assert change["fences"] == change["calls"] == 0
