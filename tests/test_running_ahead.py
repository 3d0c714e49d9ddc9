"""What a host that runs far ahead of the GPU keeps alive, and when other libraries get it back."""

import gotensor as gt
import pytest
from gpu_peers import CupyPeer

MEBIBYTE = 1 << 20


@pytest.fixture
def in_use(sim, peer):
    """Gives the bytes of the device that have been taken since the test began, with the GPU held."""
    gt.empty_cache()
    peer.empty_cache()
    before = sim.memory_used()
    with sim.hold():
        yield lambda: sim.memory_used() - before
    gt.empty_cache()
    peer.empty_cache()


def test_dropped_arguments_and_results_are_bounded(peer, in_use):
    most = 0
    for _ in range(200 if isinstance(peer, CupyPeer) else 24):
        peer.from_dlpack(gt.sigmoid(peer.empty(8 * MEBIBYTE // 4)))
        most = max(most, in_use())
    assert 32 * MEBIBYTE < most < 128 * MEBIBYTE


def test_an_argument_that_stays_costs_no_wait(sim, peer, in_use):
    large, mask = peer.empty(100 * MEBIBYTE // 4).reshape(16, -1)[:, :8], peer.empty(16 * 8).reshape(16, 8)
    gt.threshold(large, mask[0])
    with sim.counting() as change:
        for _ in range(5):
            gt.threshold(large, mask[0])
    assert change["host_waits"] == 0


def read_by_cupy_alone(cupy, x):
    out = cupy.empty(4, "float32")
    gt.sigmoid(x[:4], out=out)
    return out.get()


READS = {
    "to_numpy": lambda cupy, x: gt.sigmoid(x[:4]).to_numpy(),
    "the interface": lambda cupy, x: cupy.asarray(gt.sigmoid(x[:4])).get(),
    "to_cupy": lambda cupy, x: gt.sigmoid(x[:: len(x) // 4]).to_cupy().get(),
    "out": read_by_cupy_alone,
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("peer", ["cupy"], indirect=True)
def test_batches_that_take_most_of_the_device(sim, cupy, in_use, read):
    sim.set_memory_limit(sim.memory_used() + 200 * MEBIBYTE)
    for _ in range(4):
        batch = cupy.zeros(120 * MEBIBYTE // 4, "float32")
        assert READS[read](cupy, batch).tolist() == [0.5] * 4
        del batch


def test_an_array_is_not_reused_on_the_stream_that_allocated_it(sim, peer):
    allocating, current = peer.new_stream(), peer.new_stream()
    with peer.using(allocating):
        array = peer.full(0)
    allocating.synchronize()
    with sim.hold():
        with peer.using(current):
            result = gt.sigmoid(array, stream=current)
        del array
        gt.empty(1, device="cuda")  # a call, which hands back whatever is done with
        with peer.using(allocating):
            assert peer.values(peer.full(9)) == {9}
        assert set(result.tolist()) == {0.5}
