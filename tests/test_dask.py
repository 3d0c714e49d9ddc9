"""gotensor.dask gives the single-machine results and errors, wherever the chunk boundaries fall."""

import os
import signal

import gotensor as gt
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
gd = pytest.importorskip("gotensor.dask")

REDUCTIONS = ["reduce_max", "reduce_min", "reduce_sum", "reduce_mean"]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
WORKER_MEMORY = 400 << 20


@pytest.fixture(autouse=True)
def scheduler(request):
    with dask.config.set(scheduler="distributed" if "client" in request.fixturenames else "synchronous"):
        yield


def call(module, name, x, ids, **options):
    if name == "detect":
        return module.detect(x, ids, options.pop("value", 0.6), **options)
    return (getattr(module, name)(x, ids, **options),)


def assert_same(name, x, ids, lazy_x, lazy_ids, **options):
    lazy = call(gd, name, lazy_x, lazy_ids, **options)
    results = dask.compute(*lazy)
    for planned, result, expected in zip(lazy, results, call(gt, name, x, ids, **options), strict=True):
        assert planned.shape == result.shape == expected.shape
        assert planned.dtype == result.dtype == expected.dtype
        np.testing.assert_array_equal(comparable(result), comparable(expected))


def comparable(array):
    values = gt.asarray(array).to_numpy()
    return values.astype(np.float32) if values.dtype == ml_dtypes.bfloat16 else values


@st.composite
def chunkings(draw, rows):
    cuts = sorted(draw(st.lists(st.integers(0, rows), max_size=8)))
    return tuple(np.diff([0, *cuts, rows]).tolist())


@pytest.mark.parametrize("name", [*REDUCTIONS, "detect"])
@given(data=st.data())
def test_any_chunks_give_the_single_machine_result(name, data):
    steps = data.draw(st.lists(st.sampled_from([0, 0, 0, 1, 4]), max_size=24))
    ids = np.cumsum(steps, dtype=np.int64) + data.draw(st.integers(-5, 5))
    integers = [] if name in ("reduce_mean", "detect") else [np.int8, np.uint64, np.bool_]
    dtype = data.draw(st.sampled_from(FLOATS + integers))
    row = data.draw(st.sampled_from([(1,), (3,)] + ([] if name == "detect" else [(), (0,), (2, 2)])))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    x = random.integers(-100, 100, (len(ids), *row)).astype(dtype)  # so that float sums are exact
    if dtype in FLOATS:
        x[random.random(x.shape) < 0.03] = np.nan

    options = {}
    if len(ids) and data.draw(st.booleans()):
        options["first_id"] = int(ids[0]) - data.draw(st.integers(0, 2))
    if data.draw(st.booleans()):
        options["rows"] = sum(steps) + 3 + data.draw(st.integers(0, 2))
    if data.draw(st.booleans()):
        ids = np.stack([ids, -ids, -ids], 1).astype(np.int16)
    lazy_ids = ids
    if data.draw(st.booleans()):
        lazy_ids = da.from_array(ids, (data.draw(chunkings(len(ids))), *(2,) * (ids.ndim - 1)))
    lazy_x = da.from_array(x, (data.draw(chunkings(len(x))), *(-1,) * len(row)))
    assert_same(name, x, ids, lazy_x, lazy_ids, **options)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_segment_over_hundreds_of_chunks_is_merged_a_few_at_a_time(name):
    x, ids = np.arange(600.0).reshape(300, 2), np.repeat([3, 7, 9], [2, 297, 1])
    assert_same(name, x, ids, da.from_array(x, (1, 2)), ids)
    graph = dict(getattr(gd, name)(da.from_array(x, (1, 2)), ids).dask)
    assert max(len(dask.core.get_dependencies(graph, key)) for key in graph) <= 17


def test_sums_are_rounded_once():
    x = np.array([2048, 1, 1, 0, 60000, 60000, -60000, -59008], np.float16)
    result = gd.reduce_sum(da.from_array(x, 2), [0, 0, 0, 0, 1, 1, 1, 1])
    assert result.compute().tolist() == [2050, 992]


def test_a_long_sum_keeps_its_tolerance():
    x = np.random.default_rng(0).random(3_000_000, np.float32)
    total = gd.reduce_sum(da.from_array(x, 1_300_000), np.zeros(len(x), np.int8)).compute()
    np.testing.assert_allclose(total, [x.sum(dtype=np.float64)], rtol=1e-6)


def test_ids_at_the_top_of_uint64():
    x, ids = np.arange(4.0), np.array([2**64 - 4, 2**64 - 1, 2**64 - 1, 2**64 - 1], np.uint64)
    assert_same("reduce_sum", x, ids, da.from_array(x, 2), da.from_array(ids, 3))


@pytest.mark.parametrize("chunks", [None, (6, 1), (2, 3), ((0, 4, 0, 2), 4)])
@pytest.mark.parametrize("ids", [None, [0, 0, 0, 2, 2, 3]])
def test_detect_takes_any_chunks_and_a_value_for_each_class(chunks, ids):
    x = np.random.default_rng(1).normal(size=(6, 4)).astype(np.float32)
    lazy = x if chunks is None else da.from_array(x, chunks)
    assert_same("detect", x, ids, lazy, ids, value=[0.9, 0.7, 0.8, 0.6])


@pytest.mark.parametrize("ids", [None, [0, 0, 0, 2, 2, 3]])
@pytest.mark.parametrize(("given", "dtype"), [(ml_dtypes.bfloat16, "float32"), (np.float64, "FP16")])
def test_detect_in_another_dtype(ids, given, dtype):
    x = np.random.default_rng(1).normal(5, 3, (6, 2)).astype(given)
    assert_same("detect", x, ids, da.from_array(x, (2, 2)), ids, value=0.999, dtype=dtype)


def test_detect_warns_of_a_threshold_that_rounds_to_1():
    with pytest.warns(RuntimeWarning, match='dtype="float32"'):
        gd.detect(da.zeros((2, 1), dtype=np.float16), [0, 0], 0.9999)


def test_the_graph_is_made_of_task_objects():
    result = gd.reduce_sum(da.ones(40, chunks=2), [0] * 39 + [1])
    assert {type(task) for task in result.dask.layers[result.name].values()} == {dask.task_spec.Task}


def test_query_planning_is_refused_by_name(run_python):
    code = "import dask.array as da, gotensor.dask as gd; gd.reduce_max(da.ones(2), [0, 0])"
    done = run_python(code, check=False, env={"DASK_ARRAY__QUERY_PLANNING": "True"})
    assert "NotImplementedError: gotensor.dask does not work with" in done.stderr.splitlines()[-1]
    assert "array.query-planning" in done.stderr.splitlines()[-1]


def test_detect_reads_each_chunk_once_and_only_when_computed():
    reads = []

    def load(block_id):
        reads.append(block_id)
        return np.ones((2, 3))

    logits = da.map_blocks(load, chunks=((2, 2, 2), (3,)), meta=np.empty((0, 0)))
    probs, keep = gd.detect(logits, [0, 0, 0, 0, 0, 1], 0.5)
    assert not reads
    dask.compute(probs, keep)
    assert sorted(reads) == [(0, 0), (1, 0), (2, 0)]


X = np.zeros((4, 2), np.float32)
BAD_CALLS = {
    "decrease inside a chunk": (X, [0, 1, 3, 2], {}),
    "decrease across a boundary": (X, [0, 5, 4, 3], {}),
    "id below first_id": (X, [0, 1, 2, 3], {"first_id": 1}),
    "id beyond rows": (X, [0, 1, 2, 9], {"rows": 9}),
    "negative rows": (X, [0, 1, 2, 3], {"rows": -1}),
    "too many rows": (X, [-(2**63), 0, 0, 2**63 - 1], {}),
    "too few ids": (X, [0, 1, 2], {}),
    "float ids": (X, [0.0, 1, 2, 3], {}),
    "3-D ids": (X, np.zeros((4, 1, 1), int), {}),
    "integer values": (X.astype(np.int8), [0, 1, 2, 3], {}),
    "no axis": (X[0, 0, ...], [0], {}),
}


def assert_same_error(name, x, ids, **options):
    with pytest.raises((TypeError, ValueError, IndexError, MemoryError)) as expected:
        call(gt, name, x, ids, **options)
    with pytest.raises(expected.type) as raised:
        call(
            gd, name, da.from_array(x, 2), None if ids is None else da.from_array(np.array(ids), 3), **options
        )
    assert str(raised.value) == str(expected.value)


@pytest.mark.parametrize("name", ["reduce_mean", "detect"])
@pytest.mark.parametrize("case", BAD_CALLS)
def test_errors_are_the_single_machine_ones(name, case):
    x, ids, options = BAD_CALLS[case]
    assert_same_error(name, x, ids, **options)


@pytest.mark.parametrize(
    ("x", "options"), [(X, {"rows": 3}), (X, {"first_id": 1}), (X, {"value": [1, 2, 3]}), (X.astype(int), {})]
)
def test_errors_of_detect_without_ids(x, options):
    assert_same_error("detect", x, None, **options)


def test_unknown_chunk_sizes_are_refused():
    x = da.arange(6, chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gd.reduce_max(x[x > 2], [0, 0, 1])


@pytest.mark.parametrize("name", [*REDUCTIONS, "detect"])
def test_cupy_chunks_stay_on_the_gpu(cupy, name):
    x, ids = cupy.arange(24, dtype=np.float32).reshape(12, 2) - 9, cupy.array([0] * 7 + [3] * 4 + [4])
    lazy = da.from_array(x, (2, 2), asarray=False), da.from_array(ids, 5, asarray=False)
    assert_same(name, x, ids, *lazy)
    assert all(isinstance(part.compute(), cupy.ndarray) for part in call(gd, name, *lazy))


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": WORKER_MEMORY}
    with distributed.LocalCluster(**local, **workers) as cluster, distributed.Client(cluster) as client:
        yield client


def spanning_input(dtype):
    ids = np.repeat([2, 3, 9, 10, 40], [350, 50, 1, 499, 100])  # 3 to 9 and 10 to 40 skip at a boundary
    return np.random.default_rng(2).integers(-9, 9, (len(ids), 3)).astype(dtype), ids


@pytest.mark.parametrize("name", [*REDUCTIONS, "detect"])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_on_a_cluster(client, name, dtype):
    x, ids = spanning_input(dtype)
    assert_same(name, x, ids, da.from_array(x, (100, 3)), da.from_array(ids, 130))


def test_a_worker_killed_during_the_run(client, tmp_path):
    x, ids = spanning_input(np.float32)
    marker = tmp_path / "killed"

    def kill_once(chunk, block_id):
        if block_id[0] == 6 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    assert_same("reduce_sum", x, ids, da.from_array(x, (100, 3)).map_blocks(kill_once, meta=x[:0]), ids)
    assert marker.exists()
    client.wait_for_workers(2, timeout=60)


@pytest.mark.slow
def test_an_input_four_times_the_memory_of_the_workers(client):
    chunk_rows, columns, segment = 1 << 14, 256, 40_000
    chunks = 4 * 2 * WORKER_MEMORY // (chunk_rows * columns * 4)
    rows = da.arange(chunks * chunk_rows, chunks=chunk_rows, dtype=np.float32)
    x = rows.map_blocks(
        lambda block: np.repeat(block[:, None], columns, 1),
        new_axis=1,
        chunks=(chunk_rows, columns),
        dtype="f4",
    )
    assert x.nbytes == 4 * sum(
        worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()
    )
    processes = client.run(os.getpid)
    lazy = gd.reduce_mean(x, da.arange(len(x), chunks=chunk_rows) // segment)
    means = client.compute(lazy).result(timeout=180)  # a worker that is nearly full pauses for ever
    starts = np.arange(0, len(x), segment)
    expected = (starts + np.minimum(starts + segment, len(x)) - 1) / 2
    np.testing.assert_allclose(means, np.repeat(expected[:, None], columns, 1), rtol=1e-6)
    assert client.run(os.getpid) == processes, "a worker was restarted"
    assert all(stats["cached_bytes"] < 20 << 20 for stats in client.run(gt.memory_stats, "cpu").values())
