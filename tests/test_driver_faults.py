"""Each driver call fails in turn during each operation and exchange, and the device runs out of memory."""

import itertools
import pickle
import time

import dlpack
import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, place, random_values, with_interface
from calls import REDUCTIONS

SCORES = random_values((12, 4), "float32")
IDS = np.arange(12) // 3
MEBIBYTE = 1 << 20

EXPRESSIONS = [
    "gt.zeros(5, device='cuda')",
    "gt.full(5, 2, device='cuda')",
    "gt.asarray(SCORES.T, 'float16', device='cuda')",
    "x.T.to('cpu', stream=stream)",
    "x.T.to('cuda:1')",
    "x.T.reshape(-1)",
    "x.astype('int8', stream=stream)",
    "x.__setitem__(slice(None, None, -1), x) or x",
    "x.__setitem__(0, [1, 2, 3, 4]) or x",
    "gt.sigmoid(x, out=x[::-1], stream=stream)",
    "gt.threshold(x, [0, 1, 2, 3], by_row=True, stream=stream)",
    "gt.transpose(x, stream=stream)",
    "gt.softmax(x, stream=stream)",
    "gt.topk(x, 2, stream=stream)",
    "gt.create_seq_ids(3, 4, device='cuda', stream=stream)",
    "gt.offset_seq_ids(ids[:, None], 1, stream=stream) or ids",
    *(f"gt.{name}(x, ids, stream=stream)" for name in REDUCTIONS),
    "gt.detect(x, IDS, [0.5] * 4, stream=stream)",
    "gt.row_ranges(ids.astype(bool), stream=stream)",
    "gt.copy_rows(x, ids.reshape((6, 2)), stream=stream)",
    "gt.filter_rows(x, IDS > 1, stream=stream)",
    "gt.take_rows(x, ids, stream=stream)",
    "gt.concat([x, x[::-1]], stream=stream)",
    "gt.search(x[:2], x, 2, 'cosine', stream=stream)",
    "gt.mean_pool(x[None], ids[None], True, stream=stream)",
    "gt.windows(ids, ids, 2, prefix=[1], stream=stream)",
    "gt.pad(x, ids, stream=stream)",
    "gt.ragged(x[None], mask=ids[None], stream=stream)",
    "gt.from_dlpack(x.__dlpack__(stream=stream))",
    "gt.from_dlpack(x[::-1].__dlpack__(stream=-1))",
    "gt.sigmoid(lend(x), stream=stream)",
    "gt.sigmoid(with_interface(**x.__cuda_array_interface__ | {'stream': stream or 1}))",
    "gt.from_buffers([b'\\1', b'\\2\\3\\4'], 2, 'int16').to('cuda', stream=stream)",
    "pieces.set(x.T, stream=stream) or pieces.gather()",
    "pickle.loads(pickle.dumps(x))",
    "gt.synchronize() or gt.empty_cache() or x",
]


@pytest.mark.parametrize("on_side_stream", [False, True], ids=["legacy", "side"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_each_driver_call_fails_in_turn(sim, expression, on_side_stream):
    stream = sim.create_stream(non_blocking=True) if on_side_stream else None
    loans = []

    def lend(tensor):
        loans.append(dlpack.Loan(tensor.data_ptr, tensor.shape, tensor.dtype, device_type=dlpack.CUDA))
        return loans[-1].capsule

    def attempt(nth):
        """Gives the result, or None after an error, and whether the nth call was reached."""
        names = {"x": place(SCORES, "cuda"), "ids": place(IDS, "cuda"), "stream": stream, "lend": lend}
        names |= {"gt": gt, "pickle": pickle, "with_interface": with_interface, "SCORES": SCORES, "IDS": IDS}
        names["pieces"] = gt.from_buffers([bytearray(5), bytearray(SCORES.nbytes)], SCORES.shape, "float32")
        sim.fail(nth)
        try:
            result = eval(expression, names)
        except (gt.CudaError, MemoryError) as error:
            assert isinstance(error, MemoryError) or "CUDA_ERROR_" in str(error)
            result = None
        reached = sim.fail(0) == 0
        if result is not None:
            result = tuple(
                part.to_numpy().copy() for part in (result if isinstance(result, tuple) else [result])
            )
        gt.synchronize()  # before the lent tensor goes
        return result, reached

    def resources():
        gt.empty_cache()
        deadline = time.monotonic() + 5
        while (counters := sim.counters())["pushed_contexts"] and time.monotonic() < deadline:
            time.sleep(0.001)  # the background worker is in the middle of a poll
        return [
            counters[name] for name in ("live_allocations", "pushed_contexts", "live_streams", "live_pools")
        ]

    expected, _ = attempt(0)
    before, errors = resources(), 0
    for nth in itertools.count(1):
        result, reached = attempt(nth)
        if result is None:
            errors += 1
        else:
            assert_same(result, expected)
        assert (resources(), sim.violations()) == (before, []), f"after call {nth} failed"
        assert all(loan.deletions == loan.used for loan in loans)
        if not reached:
            break
    assert errors > 0
    assert result is not None


@pytest.fixture
def tight(sim):
    """Leaves gotensor 160 MiB of the device."""
    gt.empty_cache()
    sim.set_memory_limit(sim.memory_used() + 160 * MEBIBYTE)


def mebibytes(count):
    return gt.empty(count * MEBIBYTE, "uint8", "cuda")


def test_a_full_device_raises_and_goes_on_working(tight):
    kept = mebibytes(100)
    for allocate in (lambda: mebibytes(100), kept.copy, lambda: gt.concat([kept, kept])):
        with pytest.raises(MemoryError, match="cuda:0"):
            allocate()
    assert gt.sigmoid(gt.zeros(1, device="cuda")).tolist() == [0.5]


def test_cached_and_exported_blocks_are_reclaimed_before_failing(tight):
    for size in (90, 100, 110, 120):
        mebibytes(size)
        mebibytes(size + 5).__dlpack__()
    assert mebibytes(125).nbytes == 125 * MEBIBYTE


def test_borrowed_blocks_go_back_before_failing(sim, tight):
    with sim.hold():
        gt.from_dlpack(mebibytes(120).__dlpack__())[:1].copy()
        assert mebibytes(120).nbytes == 120 * MEBIBYTE


def test_empty_cache_lets_another_library_have_the_device(sim, tight):
    mebibytes(120)
    gt.empty_cache()
    sim.free(sim.malloc(120 * MEBIBYTE))
