"""The stream and lifetime rules as Python users meet them.

The simulator runs work only when something waits for it, and flags accesses that nothing orders. So each test
fails without its rule, by a stale value or by a violation.
"""

import asyncio
import pickle
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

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
    with pytest.raises(ValueError, match="version 1 of __cuda_stream__"):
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
    "ragged": lambda x: gt.ragged([x]).values,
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
    x, bad_out = gt.zeros(COUNT, "float64", "cuda"), gt.empty(1, "bool", "cuda")
    with peer.using(peer.new_stream()):
        limits = peer.full(0.5)
        with pytest.raises(ValueError, match="out has shape"):
            gt.threshold(x, limits, out=bad_out, stream=side)  # by then the cast of the limits is queued
        assert peer.values(peer.fill(limits, 9)) == {9}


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


def test_a_block_names_the_stream_of_every_kind_of_call(sim, cupy, side):
    calls = [
        lambda: gt.zeros(COUNT, device="cuda"),
        lambda: gt.full(COUNT, [2], device="cuda"),
        lambda: gt.create_seq_ids(2, 2, device="cuda"),
        lambda: gt.asarray(np.ones(2), "float16", device="cuda"),
        lambda: gt.from_cupy(cupy.ones(2)),
        lambda: gt.from_dlpack(cupy.ones(2)),
        lambda: gt.sigmoid(cupy.ones(2)),
        lambda: gt.zeros((2, 3), device="cuda").T.reshape(6),
        lambda: pickle.loads(pickle.dumps(gt.zeros(2, device="cuda"))),
    ]
    outside = gt.zeros(2, device="cuda")
    with gt.stream(side) as named:
        outside[0] = 1
        assert [named, outside.stream, *(call().stream for call in calls)] == [side] * (2 + len(calls))
        assert gt.sigmoid(outside, stream=1).stream == 1
        with gt.stream(None):
            assert outside.copy().stream == 1
        assert outside.tolist() == [1, 0]
    assert outside.copy().stream == 1


def test_a_block_holds_for_its_own_thread_and_task(side):
    def stream_in_use():
        return gt.zeros(1, device="cuda").stream

    async def task(stream):
        with gt.stream(stream):
            await asyncio.sleep(0)
            return stream_in_use()

    async def both():
        return await asyncio.gather(task(side), task(1))

    assert asyncio.run(both()) == [side, 1]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # started now, so that it inherits no context
        with gt.stream(side):
            assert pool.submit(stream_in_use).result() == 1


def test_streams_that_blocks_name_stay_independent(sim, peer):
    results = {}
    for stream in (peer.new_stream(), peer.new_stream()):
        with peer.using(stream), gt.stream(stream):
            results[stream] = peer.from_dlpack(gt.sigmoid(gt.asarray(peer.full(0))).copy())
    held, free = results
    with peer.using(free):
        assert results[free].tolist() == HALVES
    assert not (held.query() if hasattr(held, "query") else held.done)


CAPTURED = {
    "an argument": lambda x, t, stream: gt.sigmoid(x),
    "out": lambda x, t, stream: gt.sigmoid(t, out=x),
    "its stream": lambda x, t, stream: gt.sigmoid(t, stream=stream),
    "an import": lambda x, t, stream: gt.from_cupy(x),
    "an import by the interface": lambda x, t, stream: gt.asarray(InterfaceOnly(x)),
    "an export": lambda x, t, stream: t.to_cupy(),
}


@pytest.mark.parametrize("call", CAPTURED)
@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_call_under_capture_is_refused_and_breaks_nothing(cupy, call, non_blocking):
    x, t = cupy.zeros(COUNT, "float32"), gt.zeros(COUNT, device="cuda")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        stream.begin_capture()
        with pytest.raises(gt.CudaError, match=r"being captured.*gotensor\.cupy"):
            CAPTURED[call](x, t, stream)
        x.fill(0.5)
        stream.end_capture().launch()
        assert x.tolist() == gt.sigmoid(t).tolist() == HALVES
