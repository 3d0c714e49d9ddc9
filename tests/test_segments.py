"""`segments` in each of its forms, and the operations that take them."""

import itertools
import pickle

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import assert_same, place, random_values
from calls import REDUCTIONS, Call, Operand, calls, data, guides, lengths, limits, one_of, seeds, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import FLOATS, INTEGERS, Near

pytestmark = pytest.mark.simd
fewer_examples = settings(max_examples=settings().max_examples // 3)


@st.composite
def groupings(draw, rows):
    """Gives a way to name segments of so many rows, its array, the other options, and the rows of each segment."""
    rng, way = np.random.default_rng(draw(seeds)), draw(one_of(["ids", "ids", "offsets", "lengths", "keys"]))
    count, options = draw(one_of([1, 2, 7, rows // 3 + 1, 2 * rows + 1])), {}
    if way in ("ids", "keys"):
        dtype = draw(one_of(INTEGERS))
        names = (
            np.arange(draw(one_of([0, -2])), count)
            if way == "ids"
            else random_values((count,), dtype, "bits")
        )
        array = draw(one_of([np.asarray, np.asarray, np.sort]))(rng.choice(names, rows))
        if way == "ids" and draw(st.booleans()):
            options["count"] = count
        wanted = np.unique(array) if way == "keys" else range(options.get("count", array.max(initial=-1) + 1))
        members = [np.flatnonzero(array == name) for name in wanted]
    else:
        offsets = np.sort(
            [0 if way == "lengths" else rng.integers(rows + 1), *rng.integers(0, rows + 1, count - 1), rows]
        )
        array = offsets if way == "offsets" else np.diff(offsets)
        members = [np.arange(start, stop) for start, stop in itertools.pairwise(offsets)]
    operand = draw(guides(array))
    if operand.layout == "broadcast":
        operand = Operand(array)
    return way, Operand(operand.values, operand.layout), options, members


def made(grouping, device):
    way, operand, options, _ = grouping
    return gt.segments(**{way: operand.on(device)}, **options)


def expected(name, x, members, *more, **options):
    """Give the reference's result for the rows in the order of their segments, in terms of the original rows."""
    order = np.concatenate([np.zeros(0, int), *members])
    ids = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
    with np.errstate(all="ignore"):
        result = getattr(reference, name)(x[order], ids, *more, rows=len(members), first_id=0, **options)
    row_of = np.append(order, -1)
    if name == "segment_softmax":
        true, tolerance = np.zeros((2, *x.shape), result.true.dtype)
        true[order], tolerance[order] = result.true, result.tolerance
        return Near(true, x.dtype, tolerance)
    if name == "segment_topk":
        return result[0], row_of[result[1]]
    if name.startswith("reduce_arg"):
        has_rows = np.array([len(rows) > 0 for rows in members], bool)
        result[has_rows] = row_of[result[has_rows]]
    return result


@given(drawn=st.data())
def test_attributes(device, drawn):
    way, operand, _, members = grouping = drawn.draw(groupings(drawn.draw(lengths)))
    segments, sizes = made(grouping, device), np.array([len(rows) for rows in members], np.int64)
    assert len(segments) == len(members)
    assert_same(segments.lengths, sizes)
    assert_same(
        segments.offsets, np.append(0, sizes.cumsum()) + (int(operand.values[0]) if way == "offsets" else 0)
    )
    assert segments.offsets.device == segments.lengths.device == device
    if way == "keys":
        assert_same(segments.keys, np.unique(operand.values))
    else:
        assert segments.keys is None


@pytest.mark.parametrize("name", [*REDUCTIONS, "segment_softmax", "segment_topk"])
@given(drawn=st.data())
def test_operations_match_the_reference(device, name, drawn):
    call = drawn.draw(calls(name))
    (x, _, *more), options = (
        call.arguments,
        {key: call.options[key] for key in call.options.keys() & {"fill"}},
    )
    grouping = drawn.draw(groupings(len(x.values)))
    result = Call(name, [], options).run([x.on(device), made(grouping, device), *more])
    assert_same(result, expected(name, x.values, grouping[-1], *more, **options))


@fewer_examples
@given(drawn=st.data())
def test_detect_equals_its_parts(device, drawn):
    x = drawn.draw(data(FLOATS, shapes(2, 2)))
    logits, segments = x.on(device), made(drawn.draw(groupings(len(x.values))), device)
    limit = drawn.draw(limits(x).filter(lambda limit: limit != 0.9999))  # which would warn
    limit = limit.on(device) if isinstance(limit, Operand) else limit
    probs = gt.sigmoid(gt.reduce_max(logits, segments))
    assert_same(gt.detect(logits, segments, limit), (probs, gt.threshold(probs, limit, by_row=True)))


@pytest.mark.parametrize("width", [1, 10])
def test_long_segments_among_short_ones(device, width):
    rng, rows = np.random.default_rng(width), 40_000 // width
    ids = np.where(rng.random(rows) < 0.6, 77, rng.integers(-5, 300, rows))
    x, members = (
        random_values((rows, width), "float32"),
        [np.flatnonzero(ids == i) for i in range(ids.max() + 1)],
    )
    on_device, segments = place(x, device), gt.segments(place(ids, device))
    for name in ("reduce_sum", "reduce_argmin", "segment_softmax"):
        assert_same(getattr(gt, name)(on_device, segments), expected(name, x, members))
    assert_same(gt.segment_topk(on_device[:, 0], segments, 9), expected("segment_topk", x[:, 0], members, 9))


def test_one_segment_of_a_million_rows_keeps_its_tolerance():
    for dtype in ("float32", "float64"):
        x = np.random.default_rng(0).uniform(0.1, 0.11, 1_000_003).astype(dtype)
        for name in ("reduce_sum", "segment_softmax"):
            assert_same(
                getattr(gt, name)(x, gt.segments(lengths=[len(x)])), expected(name, x, [np.arange(len(x))])
            )


def test_wide_gaps_between_ids_cost_nothing(device):
    x, ids = place(np.zeros(4), device), place(np.array([-(2**61), 5, 5, 2**61]), device)
    assert gt.segment_softmax(x, ids).tolist() == [1, 0.5, 0.5, 1]
    assert gt.reduce_sum(x + 1, gt.segments(keys=ids[::-1])).tolist() == [1, 2, 1]


def test_segments_keep_nothing_that_can_be_written(device):
    offsets = place(np.array([0, 1, 3]), device)
    segments = gt.segments(offsets=offsets)
    offsets[1] = segments.offsets[1] = segments.lengths[0] = 2
    for same in (segments, pickle.loads(pickle.dumps(segments))):
        assert gt.reduce_sum(place(np.array([1, 2, 4]), device), same).tolist() == [1, 6]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        (
            {"lengths": [2, -3, 4]},
            ValueError,
            "lengths holds -3 for segment 1, and a length cannot be negative",
        ),
        ({"lengths": [2**62, 2**62]}, OverflowError, "lengths add up to 2\\^63"),
        ({"lengths": np.uint64([2**64 - 1, 2])}, OverflowError, "lengths add up to 2\\^63"),
        ({"lengths": [[1]]}, ValueError, "must be 1-D"),
        ({"ids": [0, 5, -9], "count": 5}, IndexError, "id 5, which is not below count, 5"),
        (
            {"ids": np.uint64([2**64 - 1]), "count": 5},
            IndexError,
            "id 18446744073709551615, which is not below",
        ),
        ({"ids": [0], "count": -1}, ValueError, "count is -1"),
        ({"ids": [2**50]}, MemoryError, "bytes"),
        ({"ids": [0.5]}, TypeError, "ids is float"),
        ({"keys": [True]}, TypeError, "keys is bool"),
        ({"offsets": [0, 4, 3]}, ValueError, "offsets must never decrease, but row 2 holds 3 after 4"),
        ({"offsets": [-1, 4]}, IndexError, "offsets start at -1"),
        ({"offsets": np.uint64([0, 2**63])}, OverflowError, "the last offset"),
        ({"offsets": np.zeros(0, int)}, ValueError, "offsets is empty"),
        ({}, TypeError, "one of ids, offsets, lengths and keys, and got 0"),
        ({"ids": [0], "keys": [0]}, TypeError, "and got 2"),
        ({"lengths": [1], "count": 1}, TypeError, "count is only for ids"),
    ],
)
def test_bad_segments_name_the_cause(device, options, error, words):
    placed = {
        key: value if key == "count" else gt.asarray(value, device=device) for key, value in options.items()
    }
    with pytest.raises(error, match=words):
        gt.segments(**placed)


USES = {
    name: lambda *given, name=name, **options: getattr(gt, name)(*given, **options) for name in REDUCTIONS
} | {
    "detect": lambda x, segments, **options: gt.detect(x[:, None], segments, 0.5, **options),
    "segment_softmax": gt.segment_softmax,
    "segment_topk": lambda x, segments, **options: gt.segment_topk(x, segments, 2, **options),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_segments_must_fit_the_data(device, use):
    x, segments = gt.zeros(3, device=device), gt.segments(offsets=gt.asarray([1, 3], device=device))
    with pytest.raises(ValueError, match="the segments are of 3 rows, and the data has 2"):
        use(x[1:], segments)
    with pytest.raises(ValueError, match="rows, first_id and check cannot be given too"):
        use(x, segments, rows=1)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_segments_must_be_on_the_device_of_the_data(cuda, use):
    for here, there in (("cpu", cuda), (cuda, "cpu")):
        with pytest.raises(ValueError, match=f"the segments are on {there} but the data is on {here}"):
            use(gt.zeros(2, device=here), gt.segments(gt.asarray([1, 0], device=there)))


def test_bad_arguments_name_the_cause():
    segments = gt.segments([1, 0])
    with pytest.raises(ValueError, match="k is -1"):
        gt.segment_topk([1, 2], segments, -1)
    with pytest.raises(ValueError, match="must be 1-D"):
        gt.segment_topk([[1], [2]], segments, 1)
    with pytest.raises(TypeError, match="x is int"):
        gt.segment_softmax([1, 2], segments)
    with pytest.raises(ValueError, match=r"fill is 0\.5, which int64 cannot hold"):
        gt.reduce_argmax([1.0, 2.0], segments, fill=0.5)


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_nothing_waits_once_the_segments_are_made(sim, use):
    x, ids = place(random_values((300,), "float32"), "cuda"), place(np.arange(300) // 7, "cuda")
    for arguments, options in [
        ((x, gt.segments(ids[::-1])), {}),
        ((x, ids), {"rows": 43, "first_id": 0, "check": False}),
    ]:
        with sim.counting() as change:
            use(*arguments, **options)
        assert change["launches"] > 0
        assert change["host_waits"] == 0


def test_memory_stays_within_16_bytes_a_row(run_python):
    run_python(
        r"""
        import re, numpy as np, gotensor as gt

        def resident(field):
            return 1024 * int(re.findall(field + r":\s*(\d+)", open("/proc/self/status").read())[0])

        def check(call, result_bytes):
            gt.empty_cache()
            open("/proc/self/clear_refs", "w").write("5")  # resets the peak
            before, result = resident("VmRSS"), call()
            scratch = resident("VmHWM") - before - result_bytes(result)
            assert scratch <= 16 * rows + (6 << 20), scratch / rows  # with huge pages, and the threads' own
            return result

        rows, random = 1 << 21, np.random.default_rng(0)
        ids, keys = random.integers(0, rows // 3, rows), random.integers(0, 2**62, rows)
        x = np.ones((rows, 12), np.float32)
        check(lambda: gt.segments(keys=keys), lambda made: 8 * rows + 16 * len(made))
        segments = check(lambda: gt.segments(ids), lambda made: 8 * len(made))
        for operation in (gt.reduce_mean, gt.reduce_argmin, gt.segment_softmax):
            check(lambda: operation(x, segments), lambda result: result.nbytes)
        check(lambda: gt.segment_topk(x[:, 0], segments, 2), lambda pair: pair[0].nbytes + pair[1].nbytes)
        """
    )
