"""gotensor.cupy with CuPy's allocators and graphs."""

import contextlib

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import assert_same

ROWS, COLUMNS, SEGMENTS = 600, 10, 200
IDS = np.arange(ROWS) // 3
UNCHECKED = {"rows": SEGMENTS, "first_id": 0, "check": False}


@pytest.fixture
def gtc(cupy):
    import gotensor.cupy

    return gotensor.cupy


def scores(seed):
    return np.random.default_rng(seed).normal(-4, 2, (ROWS, COLUMNS)).astype("float32")


def job(gtc, logits, ids):
    return gtc.filter_rows(*gtc.detect(logits, ids, 0.5, **UNCHECKED), size=SEGMENTS, fill=-1)


def assert_right_rows(result, values):
    highest = values.reshape(SEGMENTS, 3, COLUMNS).max(axis=1)
    hits, rows = highest[(highest > 0).any(axis=1)], result.get()
    assert 0 < len(hits) < SEGMENTS
    assert_same(rows[: len(hits)], reference.sigmoid(hits))
    assert (rows[len(hits) :] == -1).all()


POOLS = {
    "default": lambda cuda: cuda.MemoryPool(),
    "asynchronous": lambda cuda: cuda.MemoryAsyncPool(),
    "managed": lambda cuda: cuda.MemoryPool(cuda.malloc_managed),
}


@pytest.mark.parametrize("kind", POOLS)
def test_a_loop_takes_no_more_than_in_cupy_alone(sim, cupy, gtc, kind):
    def pool_after_a_loop(sigmoid):
        pool = POOLS[kind](cupy.cuda)
        with (
            cupy.cuda.Stream(non_blocking=True) as stream,
            cupy.cuda.using_allocator(pool.malloc),
            sim.hold(),
        ):
            for _ in range(20):
                result = sigmoid(cupy.zeros(1 << 12, "float32"))
            size = pool.total_bytes()
            assert result.get().tolist() == [0.5] * (1 << 12)
            del result
            stream.synchronize()
            pool.free_all_blocks()
        return size

    assert 0 < pool_after_a_loop(gtc.sigmoid) <= pool_after_a_loop(lambda x: x + np.float32(0.5))


def test_a_custom_allocator_sees_every_byte(sim, cupy, gtc):
    logits, ids, sizes = cupy.asarray(scores(1)), cupy.asarray(IDS), []

    def allocate(size):
        sizes.append(size)
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)

    gt.empty_cache()
    before = gt.memory_stats("cuda")
    with cupy.cuda.using_allocator(allocate), sim.counting() as change:
        probs, keep = gtc.detect(logits, IDS, 0.5)
        hits = gtc.filter_rows(probs, keep)
        gtc.topk(logits.reshape(1, -1), 3000)
        gtc.reduce_sum(logits, ids)
    assert {probs.nbytes, keep.nbytes, hits.nbytes, IDS.nbytes} < set(sizes)
    assert (change["live_allocations"], gt.memory_stats("cuda")) == (0, before)


def test_the_allocators_own_error_comes_through(cupy, gtc):
    x, pool = cupy.zeros(1 << 16), cupy.cuda.MemoryPool()
    pool.set_limit(size=1024)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        gtc.sigmoid(x)
    assert gtc.sigmoid(x[:1]).tolist() == [0.5]


def test_an_allocator_may_call_gotensor(cupy, gtc):
    def allocate(size):
        tensor = gt.empty(size, "uint8", "cuda")
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(tensor.data_ptr, size, tensor), 0)

    x = cupy.zeros(2)
    with cupy.cuda.using_allocator(allocate):
        assert gtc.sigmoid(x).tolist() == [0.5] * 2


@contextlib.contextmanager
def capturing(cupy, graphs, non_blocking=True, mode=None):
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        stream.begin_capture(mode)
        yield
        graphs.append(stream.end_capture())


@pytest.mark.parametrize("non_blocking", [True, False])
@pytest.mark.parametrize("kind", ["default", "asynchronous"])
def test_the_job_replays_on_new_inputs(cupy, gtc, kind, non_blocking):
    logits, ids, graphs = cupy.zeros((ROWS, COLUMNS), "float32"), cupy.asarray(IDS), []
    result, pool = cupy.empty((SEGMENTS, COLUMNS), "float32"), POOLS[kind](cupy.cuda)
    with cupy.cuda.using_allocator(pool.malloc), capturing(cupy, graphs, non_blocking):
        result[...] = job(gtc, logits, ids)
    for seed in range(3):
        logits.set(scores(seed))
        graphs[0].launch()
        assert_right_rows(result, scores(seed))


def test_a_strict_capture_of_a_process_that_has_loaded_no_kernel(cupy, run_python):
    run_python(
        """
        import cupy, gotensor.cupy as gtc
        x, out = cupy.zeros((2, 1)), cupy.zeros((2, 1))
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
            gtc.sigmoid(x, out=out)
            stream.end_capture().launch()
            assert out.tolist() == [[0.5]] * 2
        """,
        cuda=True,
    )


CAPTURABLE = {
    "concat": lambda gtc, x, ids: gtc.concat([x[i : i + 1] for i in range(100)]),
    "arange": lambda gtc, x, ids: gtc.arange(0, 1, 0.1),
    "argsort": lambda gtc, x, ids: gtc.argsort(x[:99], 0),
    "cumulative_sum": lambda gtc, x, ids: gtc.cumulative_sum(x, 0, include_initial=True),
    "stack": lambda gtc, x, ids: gtc.stack([x[:, 0], ids], 1),
    "sum": lambda gtc, x, ids: gtc.sum(x.T),
    "sum of nothing": lambda gtc, x, ids: gtc.sum(x[:0], 0),
    "create_seq_ids": lambda gtc, x, ids: gtc.create_seq_ids(3, 4),
    "detect with no ids": lambda gtc, x, ids: gtc.detect(x, None, x[0])[1],
    "full": lambda gtc, x, ids: gtc.full(3, 2.5),
    "fuse": lambda gtc, x, ids: gtc.fuse(lambda a, b, k: gtc.where(a > 0, a * b, a / k))(x.T, ids, 3),
    "pool": lambda gtc, x, ids: gtc.pool(x[None], ids[None], "max", True),
    "normalize": lambda gtc, x, ids: gtc.normalize(x),
    "search": lambda gtc, x, ids: gtc.search(x[:2], x, 3, "cosine")[0],
    "mean_pool": lambda gtc, x, ids: gtc.mean_pool(x[None], ids[None], True),
    "multiply": lambda gtc, x, ids: gtc.multiply(x, 2),
    "reduce_argmax": lambda gtc, x, ids: gtc.reduce_argmax(x, ids, **UNCHECKED),
    "softmax": lambda gtc, x, ids: gtc.softmax(x[:9].T),
    "take_rows": lambda gtc, x, ids: gtc.take_rows(x, ids, fill=0),
    "threshold": lambda gtc, x, ids: gtc.threshold(x, np.float32(0.5), True),
    "topk": lambda gtc, x, ids: gtc.topk(x[:9], 2)[1],
    "transpose": lambda gtc, x, ids: gtc.transpose(x),
    "zeros": lambda gtc, x, ids: gtc.zeros(3),
}


@pytest.mark.parametrize("name", CAPTURABLE)
def test_a_call_that_does_not_wait_can_be_captured(cupy, gtc, name):
    x, ids, graphs = cupy.zeros((ROWS, COLUMNS), "float32"), cupy.asarray(IDS), []
    with capturing(cupy, graphs):
        result = CAPTURABLE[name](gtc, x, ids)
    x.set(scores(4))
    graphs[0].launch()
    assert_same(result.get(), CAPTURABLE[name](gtc, x, ids).get())


REFUSED = {
    "rows=, first_id= and check=False": lambda gtc, x, ids: gtc.detect(x, ids, x[0]),
    "pass size=": lambda gtc, x, ids: gtc.filter_rows(x, ids),
    "pass fill=": lambda gtc, x, ids: gtc.take_rows(x, ids),
    "row_ranges.*size=": lambda gtc, x, ids: gtc.row_ranges(ids.view(bool)),
    "copy_rows.*fill=": lambda gtc, x, ids: gtc.copy_rows(x, ids.reshape(-1, 2)),
    "nonzero.*outside the capture": lambda gtc, x, ids: gtc.nonzero(x),
    "windows.*outside the capture": lambda gtc, x, ids: gtc.windows(ids, ids, 4),
    "pad.*outside the capture": lambda gtc, x, ids: gtc.pad(x, ids),
    "ragged.*outside the capture": lambda gtc, x, ids: gtc.ragged(x, mask=x),
    "on the host.*capture": lambda gtc, x, ids: gtc.ragged([[1]]),
    "offset_seq_ids.*outside the capture": lambda gtc, x, ids: gtc.offset_seq_ids(ids, 1),
    "reduce_max.*on the host": lambda gtc, x, ids: gtc.reduce_max(x, IDS),
    "^an argument is on the host": lambda gtc, x, ids: gtc.sigmoid([0.0]),
}


@pytest.mark.parametrize("advice", REFUSED)
def test_a_call_that_would_wait_leaves_the_capture_as_it_was(sim, cupy, gtc, advice):
    logits, ids, graphs = cupy.asarray(scores(5)), cupy.asarray(IDS), []
    with capturing(cupy, graphs):
        launches = sim.counters()["launches"]
        with pytest.raises(gt.CudaError, match=advice):
            REFUSED[advice](gtc, logits, ids)
        assert sim.counters()["launches"] == launches
        result = job(gtc, logits, ids)
    graphs[0].launch()
    assert_right_rows(result, scores(5))
