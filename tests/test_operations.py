"""Every operation against the reference, over dtypes, shapes, layouts and places of the result."""

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import WRITABLE_LAYOUTS, Guarded, assert_same, each_dtype, edge_values, place, random_values
from calls import NAMES, Call, Operand, calls, data, limits, one_of, operation, segments, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import DTYPES, FLOATS, INTEGERS

pytestmark = pytest.mark.simd
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
SEVERAL_RESULTS = ("nonzero", "pad", "ragged", "search", "segment_topk", "topk", "unwindow", "windows")
fewer_examples = settings(max_examples=settings().max_examples // 3)
GIVES_EITHER_ZERO = ("reduce_max", "reduce_min", "max", "min")


def each_result(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", NAMES)
@given(drawn=st.data())
def test_matches_the_reference_whatever_the_strides(device, name, drawn):
    call = drawn.draw(calls(name))
    result = call.run(call.on(device))
    assert_same(result, call.expected())
    assert all(t.device == device and t.is_compact and not t.readonly for t in each_result(result))
    if name not in GIVES_EITHER_ZERO:  # and whose reference is otherwise exact
        assert_same(result, call.run(call.compact_on(device)))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SEVERAL_RESULTS])
@fewer_examples
@given(drawn=st.data(), layout=one_of(WRITABLE_LAYOUTS))
def test_out_gets_the_result_and_nothing_beside_it_is_touched(device, name, drawn, layout):
    call = drawn.draw(calls(name))
    arguments = call.on(device)
    expected = call.run(arguments).to_numpy()
    out = Guarded(random_values(expected.shape, expected.dtype), device, layout)
    assert call.run(arguments, out=out.view) is out.view
    out.assert_holds(expected)


HAS_A_TOLERANCE = (
    "sigmoid",
    "softmax",
    "segment_softmax",
    "mean_pool",
    "pool",
    "normalize",
    "reduce_sum",
    "reduce_mean",
    "sum",
    "mean",
    "cumulative_sum",
)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in HAS_A_TOLERANCE])
@fewer_examples
@given(drawn=st.data())
def test_cuda_gives_the_bits_that_the_cpu_gives(cuda, name, drawn):
    call = drawn.draw(calls(name))
    on_gpu, on_cpu = (call.run(call.on(device)) for device in (cuda, "cpu"))
    if name in GIVES_EITHER_ZERO:
        with np.errstate(invalid="ignore"):
            on_gpu, on_cpu = (t.to_numpy() + t.dtype.type(0) for t in (on_gpu, on_cpu))
    assert_same(on_gpu, on_cpu)


SIDE = 40
SAME_SHAPE = {
    "sigmoid": lambda x, **out: gt.sigmoid(x, **out),
    "softmax": lambda x, **out: gt.softmax(x, **out),
    "transpose": lambda x, **out: gt.transpose(x, **out),
    "copy": lambda x, **out: x.copy(**out),
    "astype": lambda x, **out: x.astype("float32", **out),
    "concat": lambda x, **out: gt.concat([x[7:], x[:7]], **out),
    "stack": lambda x, **out: gt.stack(list(x), 1, **out),
    "sum": lambda x, **out: gt.sum(x[..., None], -1, **out),
    "cumulative_sum": lambda x, **out: gt.cumulative_sum(x, 0, **out),
    "sort": lambda x, **out: gt.sort(x, **out),
    "copy_rows": lambda x, **out: gt.copy_rows(x, [[7, SIDE], [0, 7]], **out),
    "take_rows": lambda x, **out: gt.take_rows(x, np.arange(SIDE)[::-1], **out),
    "filter_rows": lambda x, **out: gt.filter_rows(x, [True] * SIDE, **out),
    "reduce_max": lambda x, **out: gt.reduce_max(x, np.arange(SIDE) // 2 * 2, first_id=-1, **out),
    "reduce_sum": lambda x, **out: gt.reduce_sum(x, np.arange(SIDE) // 2 * 2, first_id=-1, **out),
    "mean_pool": lambda x, **out: gt.mean_pool(x[:, None], np.ones((SIDE, 1)), True, **out),
    "pool": lambda x, **out: gt.pool(x[:, None], np.ones((SIDE, 1)), "last", True, **out),
    "normalize": lambda x, **out: gt.normalize(x, **out),
}
OVERLAPS = [
    lambda t: t[1:-1],
    lambda t: t[2:],
    lambda t: t[:-2],
    lambda t: t[1:-1].T,
    lambda t: t[:1:-1, ::-1],
]


@pytest.mark.parametrize("name", SAME_SHAPE)
def test_out_may_overlap_the_input(device, name):
    for overlap in OVERLAPS:
        for rewrap in (lambda t: t, lambda t: gt.from_dlpack(t.__dlpack__(max_version=(1, 0)))):
            whole = place(random_values((SIDE + 2, SIDE), "float32"), device)
            expected = SAME_SHAPE[name](whole[1:-1]).to_numpy()
            assert_same(SAME_SHAPE[name](whole[1:-1], out=overlap(rewrap(whole))), expected)


def test_out_may_be_the_ids_or_the_mask(device):
    x, ids = place(np.arange(100, 400), device), place(np.arange(300)[::-1], device)
    assert gt.take_rows(x, ids, out=ids[::-1]).tolist() == list(range(399, 99, -1))
    ids = place(np.arange(300), device)
    assert gt.reduce_max(x, ids, out=ids[::-1]).tolist() == list(range(100, 400))
    flags, mask = random_values((300,), bool), place(np.ones(300, bool), device)
    assert_same(gt.filter_rows(place(flags, device), mask, out=mask[::-1]), flags)


@each_float
def test_out_may_be_a_numpy_array(dtype):
    out = np.zeros((3, 4), dtype)
    result = gt.transpose(np.arange(6).reshape(2, 3).astype(dtype), out=out[::-1, ::2])
    assert isinstance(result, gt.Tensor)
    assert out.tolist() == [[2, 0, 5, 0], [1, 0, 4, 0], [0, 0, 3, 0]]


@each_dtype
def test_every_cast_at_the_edges(device, dtype):
    values = np.concatenate([edge_values(dtype), random_values((500,), dtype, "bits")])
    for layout in ("compact", "sliced"):
        tensor = place(values, device, layout)
        for target in DTYPES:
            assert_same(tensor.astype(target), Call("astype", [Operand(values), target]).expected())


@each_float
def test_sigmoid_over_the_whole_range(device, dtype):
    if dtype.itemsize == 2:
        values = np.arange(2**16, dtype=np.uint16).view(dtype)
    else:
        sweeps = [np.linspace(-bound, bound, 20_001, dtype=dtype) for bound in (2, 110, 760)]
        values = np.concatenate([*sweeps, edge_values(dtype)])
    assert_same(gt.sigmoid(place(values, device)), Call("sigmoid", [Operand(values)]).expected())


@each_float
def test_a_threshold_is_rounded_once_to_the_dtype(device, dtype):
    for value in (0.1, 0.3, 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40):
        rounded = reference.astype(np.array([value]), dtype)
        x = place((rounded.view(f"i{dtype.itemsize}") + np.int8([-1, 0, 1])).view(dtype), device)
        for spelling in (value, np.float64(value), np.array(value), [value] * 3):
            assert gt.threshold(x, spelling).tolist() == [False, False, True]


@pytest.mark.filterwarnings("ignore:detect.*rounds to 1")
@given(drawn=st.data(), x=data(FLOATS, shapes(2, 2)), has_ids=one_of([True, True, False]))
def test_detect_equals_its_parts(device, drawn, x, has_ids):
    ids, options = drawn.draw(segments(len(x.values))) if has_ids else (None, {})
    dtype = drawn.draw(one_of([None, None, *FLOATS]))
    call = Call("detect", [x, ids, drawn.draw(limits(x))], options | {"dtype": dtype})
    logits, ids, value = call.on(device)
    probs = gt.sigmoid(gt.asarray(gt.reduce_max(logits, ids, **options) if has_ids else logits, dtype))
    assert_same(call.run([logits, ids, value]), (probs, gt.threshold(probs, value, by_row=True)))


@each_float
@pytest.mark.parametrize("columns", [511, 512, 513, 527, 1025])
def test_detect_of_rows_too_wide_for_one_pass(device, dtype, columns):
    probs, keep = gt.detect(place(np.full((1, columns), -9, dtype), device), [0], 0.4)
    assert_same(probs, reference.sigmoid(np.full((1, columns), -9, dtype)))
    assert keep.tolist() == [False]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dtype", "wider"), [("bfloat16", "float32"), ("float16", "float32"), ("float32", "float64")]
)
def test_detect_warns_exactly_when_a_threshold_rounds_up_to_1(device, dtype, wider):
    logits = gt.full((1, 2), 40, dtype, device)
    edge = 1 - float(reference.ulp(np.float64(0.75), logits.dtype)) / 2
    for spell in (
        float,
        np.float64,
        np.array,
        lambda limit: [2, limit],
        lambda limit: gt.asarray([limit, 2]),
    ):
        with pytest.warns(RuntimeWarning, match=f'rounds to 1 in {dtype}.*dtype="{wider}"') as caught:
            assert gt.detect(logits, [0], spell(edge))[1].tolist() == [False]
        assert [warning.filename for warning in caught] == [__file__]
        assert gt.detect(logits, [0], spell(edge), dtype=wider)[1].tolist() == [True]
        assert gt.detect(logits, [0], spell(np.nextafter(edge, 0)))[1].tolist() == [True]
        assert gt.detect(logits, [0], spell(1.0))[1].tolist() == [False]
    with pytest.warns(RuntimeWarning, match=f"rounds to 1 in {dtype}"):
        gt.detect(logits.astype("float64"), None, edge, dtype=dtype)


def test_fill_stands_for_the_rows_that_are_missing(device):
    scores, texts = gt.asarray([0.5, 2.0, 1.0], device=device), ["a", "b", "c"]
    best = gt.reduce_argmax(scores, [0, 0, 2])
    assert_same(gt.take_rows(scores, best, fill=np.nan), np.float64([2, np.nan, 1]))
    assert gt.take_rows(texts, best, fill="none").tolist() == ["b", "none", "c"]
    assert gt.take_rows(scores, np.uint64([2**64 - 1, 0]), fill=scores[1]).tolist() == [2, 0.5]
    keep = gt.threshold(scores, 0.7)
    assert gt.filter_rows(texts, keep, size=3).tolist() == ["b", "c", ""]
    assert gt.filter_rows(scores, keep, size=1, fill=-1).tolist() == [2]


def test_a_job_of_fixed_sizes_never_waits(sim):
    logits = gt.asarray([[0.0], [3.0], [-3.0]], device="cuda")
    ids, limits = gt.asarray([0, 0, 1], device="cuda"), gt.asarray(np.float32([0.5]), device="cuda")

    def job():
        fixed = {"rows": 3, "first_id": 0, "check": False}
        _, keep = gt.detect(logits, ids, limits, **fixed)
        best = gt.filter_rows(gt.reduce_argmax(logits[:, 0], ids, **fixed), keep, size=2, fill=-1)
        return gt.take_rows(logits, best, fill=-9)

    job()  # loads the kernels
    with sim.counting() as counts:
        result = job()
    assert (counts["host_waits"], result.tolist()) == (0, [[3], [-9]])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("layout", ["compact", "column-major", "sliced"])
def test_seq_ids_reach_both_limits_of_their_dtype(device, dtype, layout):
    low, high, rows = np.iinfo(dtype).min, np.iinfo(dtype).max, 70
    first, last = (reference.create_seq_ids(rows, 13, dtype, start) for start in (low, high - rows + 1))
    assert_same(gt.create_seq_ids(rows, 13, dtype, start=high - rows + 1, device=device), last)
    ids = Guarded(np.zeros_like(first), device, layout)
    gt.create_seq_ids(rows, 13, dtype, start=low, device=device, out=ids.view)
    ids.assert_holds(first)
    distance = high - rows + 1 - low
    halves = distance // 2, distance - distance // 2
    for sign, expected in ((1, last), (-1, first)):
        for half in halves:
            assert gt.offset_seq_ids(ids.view, sign * half) is None
        with pytest.raises(OverflowError, match=r"the (highest|lowest) id would be"):
            gt.offset_seq_ids(ids.view, sign)
        ids.assert_holds(expected)


def test_seq_ids_defaults(device):
    assert_same(gt.create_seq_ids(2, 5, device=device), np.int32([[0, 0, 4], [1, 0, 4]]))
    assert gt.create_seq_ids(0, 5, device=device).shape == (0, 3)
    assert gt.create_seq_ids(1, 5).device == "cpu"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("sigmoid", [[0.0, np.inf]], [0.5, 1]),
        ("sigmoid", [0.0], 0.5),
        ("transpose", [[[1, 2]]], [[1], [2]]),
        ("threshold", [[[0.2, 0.6]], (0.1, 0.7)], [[True, False]]),
        ("reduce_max", [[1, 5, 2], range(3)], [1, 5, 2]),
        ("reduce_sum", [(1, 5, 2), (2**63 - 1, 2**63, 2**63)], [1, 7]),
        ("reduce_max", [[], []], []),
        ("row_ranges", [[True, False, True]], [[0, 1], [2, 3]]),
        ("row_ranges", [[]], []),
        ("copy_rows", [[1, 2, 3], [(1, 3), (0, 1)]], [2, 3, 1]),
        ("copy_rows", [[1, 2, 3], []], []),
        ("take_rows", [[1, 2, 3], []], []),
        ("filter_rows", [[], []], []),
        ("concat", [([1], np.array([2, 3]))], [1, 2, 3]),
    ],
)
def test_python_sequences_are_arrays(name, arguments, expected):
    assert operation(name)(*arguments).tolist() == expected


def test_rank_32(device):
    values = random_values((2, 1, 1, 1) * 8, "float32")
    assert_same(gt.sigmoid(place(values, device).T), reference.sigmoid(values.T))
    assert_same(gt.reduce_max(place(values, device, "reversed"), [0, 0]), values.max(axis=0, keepdims=True))
