"""Inputs large enough for threads, many blocks and the plans for long segments and wide rows."""

import gotensor as gt
import numpy as np
import pytest
from arrays import Guarded, assert_same, place, random_values
from calls import REDUCTIONS, Call, Operand
from reference import BFLOAT16, Near

pytestmark = pytest.mark.simd


def calls_on(rows, width, dtype="float32", style="plain", layout="compact"):
    x = Operand(random_values((rows, width), dtype, style), layout)
    rng = np.random.default_rng(width)
    ids = Operand(np.cumsum(rng.choice([0] * 30 + [1, 3], rows) * (np.arange(rows) > rows // 2)))
    mask = Operand(rng.random(rows) < 0.4)
    ranges = Operand(np.sort(rng.integers(0, rows + 1, (rows // 3 + 1) * 2)).reshape(-1, 2)[::-1])
    yield from (Call(name, [x, ids]) for name in REDUCTIONS)
    yield from (Call(name, [x]) for name in ("sigmoid", "softmax", "transpose"))
    yield Call("astype", [x, "float16"])
    yield Call("threshold", [x, 2.5], {"by_row": True})
    yield Call("topk", [x, min(width, 40)])
    yield Call("row_ranges", [mask])
    yield Call("filter_rows", [x, mask])
    yield Call("copy_rows", [x, ranges])
    yield Call("take_rows", [x, Operand(rng.integers(-rows, rows, rows))])
    yield Call(
        "mean_pool", [Operand(x.values[None], layout), Operand(mask.values[None])], {"normalize": True}
    )


@pytest.mark.parametrize("width", [1, 2, 10, 781, 30_522])
@pytest.mark.parametrize(
    ("dtype", "style", "layout"),
    [("float32", "plain", "compact"), (BFLOAT16, "ties", "column-major")],
    ids=str,
)
def test_each_width(device, width, dtype, style, layout):
    for call in calls_on(max(20_011 // width, 3), width, dtype, style, layout):
        assert_same(call.run(call.on(device)), call.expected())


@pytest.mark.parametrize("name", REDUCTIONS)
def test_one_segment_of_a_million_rows(device, name):
    # All of one sign, so that a plain running sum would drift far past the tolerance.
    values = np.random.default_rng(0).uniform(0.1, 0.11, 1_000_003).astype(np.float32)
    call = Call(name, [Operand(values), Operand(np.zeros(len(values), np.int8))])
    assert_same(call.run(call.on(device)), call.expected())


@pytest.mark.parametrize("nan", [np.nan, -np.nan], ids=["positive", "negative"])
@pytest.mark.parametrize("row", [0, 12_345, 30_000])
def test_one_nan_in_a_long_segment(device, nan, row):
    values = np.ones((30_001, 2), np.float32)
    values[row, 1] = nan
    x, ids = place(values, device), place(np.zeros(len(values), np.int32), device)
    for reduce in (gt.reduce_max, gt.reduce_min, gt.reduce_mean):
        assert_same(reduce(x, ids), np.float32([[1, np.nan]]))
    assert gt.reduce_argmax(x, ids).tolist() == [[0, row]]
    assert gt.topk(x.T, 1)[1].tolist() == [[0], [row]]


def test_a_long_pool_keeps_its_tolerance(device):
    hidden = np.full((1, 100_000, 2), 0.1, np.float32)
    true = hidden[:, 0].astype(np.longdouble)
    pooled = gt.mean_pool(place(hidden, device), np.ones(hidden.shape[:2], bool))
    assert_same(pooled, Near(true, hidden.dtype, true * 1e-6))


@pytest.fixture
def restored_threads():
    before = gt.get_num_threads()
    yield
    gt.set_num_threads(before)


@pytest.mark.parametrize(("rows", "width"), [(1_100_000, 1), (131_072, 10), (60, 30_522)])
def test_results_do_not_depend_on_the_thread_count(restored_threads, rows, width):
    for call in calls_on(rows, width):
        arguments, results = call.on("cpu"), []
        for count in (1, 2, 5):
            gt.set_num_threads(count)
            assert gt.get_num_threads() == count
            results.append(call.run(arguments))
        for result in results[1:]:
            assert_same(result, results[0])


BAD_IDS = {
    "decreasing": lambda rows: np.arange(rows)[::-1],
    "shuffled": lambda rows: np.random.default_rng(0).integers(-3, 9, rows),
    "below": lambda rows: np.arange(rows) - rows // 2,
    "above": lambda rows: np.arange(rows) * 1000,
    "extreme": lambda rows: random_values((rows,), "int64", "ties"),
}


@pytest.mark.parametrize("kind", BAD_IDS)
@pytest.mark.parametrize(("rows", "width"), [(50, 1), (5000, 10), (30, 781)])
def test_unchecked_bad_ids_touch_nothing_outside_the_result(device, kind, rows, width):
    x, ids = place(random_values((rows, width), "float32"), device), place(BAD_IDS[kind](rows), device)
    options = {"rows": 6, "first_id": 0, "check": False}
    for name in REDUCTIONS:
        out = Guarded(np.zeros((6, width), "int64" if "arg" in name else "float32"), device, "compact")
        getattr(gt, name)(x, ids, out=out.view, **options)
        out.assert_holds(out.view.to_numpy())
    assert [result.shape for result in gt.detect(x, ids, 0.5, **options)] == [(6, width), (6,)]


@pytest.mark.parametrize("ids_on", ["cpu", "cuda"])
@pytest.mark.parametrize("name", [*REDUCTIONS, "detect"])
def test_unchecked_reductions_never_wait(sim, name, ids_on):
    x, ids = place(random_values((4000, 10), "float32"), "cuda"), place(np.arange(4000) // 3, ids_on)
    call = Call(name, [], {"rows": 1334, "first_id": 0, "check": False})
    arguments = [x, ids, [0.5] * 10] if name == "detect" else [x, ids]
    call.run(arguments)  # loads the kernel
    with sim.counting() as change:
        call.run(arguments)
    assert change["launches"] > 0
    assert change["host_waits"] == 0


def test_detect_reads_the_logits_once(sim):
    rows = 30_000  # enough to outweigh the records that every lane reads where two chunks meet
    x, ids = place(random_values((rows, 64), "float32"), "cuda"), place(np.arange(rows) // 3, "cuda")
    with sim.counting() as change:
        gt.detect(x, ids, 0.5)
    assert x.nbytes <= change["bytes_read"] < 1.5 * x.nbytes


def test_launches_and_copies_do_not_grow_with_segments_or_ranges(sim):
    def cost(rows):
        x, ids = gt.zeros((rows, 10), device="cuda"), place(np.arange(rows) // 2, "cuda")
        ranges = place(np.arange(rows).reshape(-1, 2), "cuda")
        with sim.counting() as change:
            gt.reduce_max(x, ids)
            gt.copy_rows(x, ranges)
        return change["launches"], change["copies"]

    assert cost(5000) == cost(20_000)


@pytest.mark.simd
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("shape", [(65_601, 131), (16_385, 530)])
def test_tall_and_wide_column_major_input_equals_row_major(dtype, shape):
    """These are the largest tiles that scratch memory has to hold."""
    rng = np.random.default_rng(0)
    rows = rng.integers(-4, 4, shape, np.int8).astype(dtype)
    columns, limits, mask = np.asfortranarray(rows), np.arange(shape[1]) % 7 - 3, rng.random(shape[0]) < 0.3
    for call in (
        gt.sigmoid,
        lambda x: gt.threshold(x, limits),
        lambda x: gt.threshold(x[::2], limits + 5, by_row=True),
        lambda x: gt.asarray(x).astype("int8"),
        lambda x: gt.asarray(x).astype("int64"),
        lambda x: gt.filter_rows(x, mask),
    ):
        assert np.array_equal(call(columns), call(rows))
