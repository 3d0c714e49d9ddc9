"""The round trip: padding, windows with a prefix for each document, windows undone, and batches."""

import pickle

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import LAYOUTS, WRITABLE_LAYOUTS, as_laid_out, assert_same, place, random_values
from calls import documents, guides, lengths, one_of, seeds, short_lengths
from hypothesis import given
from hypothesis import strategies as st
from reference import DTYPES, FLOATS

pytestmark = pytest.mark.simd


def offsets_of(sizes):
    return np.cumsum([0, *sizes], dtype=np.int64)


def right_padded(sizes, width):
    return np.arange(width) < np.array(sizes, int)[:, None]


@given(
    sizes=st.lists(lengths, max_size=6),
    rest=st.lists(short_lengths, max_size=2),
    dtype=one_of(DTYPES),
    side=one_of(["left", "right"]),
    multiple=one_of([1, 8]),
    seed=seeds,
)
def test_ragged_undoes_pad(device, sizes, rest, dtype, side, multiple, seed):
    items = random_values((sum(sizes), *rest), dtype, "bits", seed), offsets_of(sizes)
    padded, mask = gt.pad(place(items[0], device), items[1], fill=1, side=side, multiple_of=multiple)
    again = gt.ragged(padded, mask=mask)
    assert type(again) is gt.Ragged
    assert_same(again, items)


@given(drawn=st.data(), how=one_of(["mean", "max", "center"]))
def test_unwindow_undoes_windows(device, drawn, how):
    tokens, offsets, length, options, skip = drawn.draw(documents())
    if isinstance(options["prefix"], gt.Ragged):
        forms = [guides(part).filter(lambda form: form.layout != "broadcast") for part in options["prefix"]]
        options["prefix"] = gt.Ragged(*(drawn.draw(form).on(device) for form in forms))
    tokens = tokens.astype("int32")
    ids, _, seq_ids = gt.windows(place(tokens, device), offsets, length, **options)
    dtype = "float64" if how == "mean" else "int32"
    again = gt.unwindow(ids.astype(dtype), seq_ids, skip=gt.asarray(skip, device=device), how=how)
    assert type(again) is gt.Ragged
    assert_same(again, (tokens[offsets[0] : offsets[-1]].astype(dtype), offsets - offsets[0]))


@pytest.mark.parametrize("dtype", [*DTYPES, "int64 beyond a byte"], ids=str)
def test_a_mask_of_any_dtype(device, dtype):
    flags = np.array([[0, 1, 1, 0], [0, 0, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]])
    mask = flags << 40 if isinstance(dtype, str) else flags.astype(dtype)
    mask = -mask if mask.dtype in FLOATS else mask  # which makes the zeros negative
    x = place(np.arange(16).reshape(4, 4), device)
    for layout in WRITABLE_LAYOUTS:
        assert gt.ragged(x, mask=place(mask, device, layout)).tolist() == [[1, 2], [], [8, 9, 10, 11], [15]]


def test_long_rows_and_their_holes(device):
    width = 9000  # over two of the CPU's tiles
    mask = np.zeros((3, width), bool)
    mask[0, 4000:8500], mask[1, 4096:], mask[2, :4096] = True, True, True
    x = random_values((3, width), "int16")
    assert_same(gt.ragged(place(x, device), mask=place(mask, device)), reference.ragged(x, mask=mask))
    for row, col in [(0, 4095), (0, 4096), (1, 0), (2, 4097), (2, width - 1)]:
        holed = mask.copy()
        holed[row, col] ^= True
        with pytest.raises(ValueError, match=f"mask has a hole in row {row}"):
            gt.ragged(place(x, device), mask=place(holed, device))


@pytest.mark.parametrize("how", ["mean", "max", "center"])
@pytest.mark.parametrize(("length", "overlap", "cols"), [(700, 500, 40), (4, 2, 5000)])
def test_overlaps_beyond_a_tile_and_a_thread(how, length, overlap, cols):
    seq_ids = gt.windows(np.zeros(3 * length, int), [0, 1, 3 * length], length, overlap=overlap)[2].to_numpy()
    x = random_values((len(seq_ids), length, cols), "float32")
    assert_same(gt.unwindow(x, seq_ids, how=how), reference.unwindow(x, seq_ids, how=how))


def test_unwindow_counts_documents_from_the_first_and_keeps_gaps(device):
    x, seq_ids = place(np.arange(6).reshape(2, 3), device), [[7, 0, 1], [9, 0, 0]]
    assert gt.unwindow(x, seq_ids, skip=[0, 5, 2], how="max").tolist() == [[0, 1], [], [5]]
    assert gt.unwindow(x[:0], [], how="max").tolist() == []


def test_strings():
    padded, mask = gt.pad(["a", "b", "c"], [0, 1, 3], fill="-", side="left")
    assert padded.tolist() == [["-", "a"], ["b", "c"]]
    assert gt.ragged(padded, mask=mask).tolist() == [["a"], ["b", "c"]]
    plan = gt.batches([[1, 0], [1, 1]], max_rows=1)
    assert plan.map(lambda words: words, padded, per_token=True).tolist() == [["-", ""], ["b", "c"]]


def test_a_ragged_pickles():
    items = pickle.loads(pickle.dumps(gt.ragged([[1, 2]], "int8", mask=[[1, 0]])))
    assert (type(items), items.values.dtype, items.tolist()) == (gt.Ragged, np.int8, [[1]])


@given(
    sizes=st.lists(st.integers(0, 20), max_size=12),
    spare=short_lengths,
    max_tokens=one_of([1, 16, 40, 2048]),
    max_rows=one_of([None, 1, 3]),
    multiple=one_of([1, 1, 8]),
    layout=one_of(WRITABLE_LAYOUTS),
)
def test_batches_are_sorted_and_full(device, sizes, spare, max_tokens, max_rows, multiple, layout):
    full_width = max(sizes, default=0) + spare
    mask = place(right_padded(sizes, full_width).astype("int32"), device, layout)
    plan = gt.batches(mask, max_tokens=max_tokens, max_rows=max_rows, multiple_of=multiple)
    found = [(rows.tolist(), width) for rows, width in plan]
    assert [row for rows, _ in found for row in rows] == sorted(
        range(len(sizes)), key=lambda row: -sizes[row]
    )
    for number, (rows, width) in enumerate(found):
        assert width == min(-(-max(sizes[rows[0]], 1) // multiple) * multiple, full_width)
        assert len(rows) <= (max_rows or len(sizes)) and (len(rows) * width <= max_tokens or len(rows) == 1)
        is_full = len(rows) == max_rows or (len(rows) + 1) * max(width, 1) > max_tokens
        assert is_full or number == len(plan) - 1


@given(
    sizes=st.lists(st.integers(0, 9), max_size=8),
    rest=st.lists(short_lengths, max_size=2),
    dtype=one_of(DTYPES),
    layout=one_of(LAYOUTS),
    seed=seeds,
)
def test_map_restores_the_order(device, sizes, rest, dtype, layout, seed):
    x = as_laid_out(random_values((len(sizes), 10, *rest), dtype, "bits", seed), layout)
    plan, seen = gt.batches(right_padded(sizes, 10), max_tokens=12), []

    def function(part, numbers):
        assert all(type(t) is gt.Tensor and t.is_compact for t in (part, numbers))
        seen.append((numbers[:, 0].tolist(), part.shape[1]))
        return part[:, 0], numbers.to_numpy()

    numbers = np.arange(len(sizes))[:, None] + [0, 100]
    assert_same(plan.map(function, place(x, device, layout), numbers), (x[:, 0], numbers))
    assert seen == ([(rows.tolist(), width) for rows, width in plan] or [([], 10)])

    expected = np.zeros_like(x)
    for rows, width in seen:
        expected[rows, :width] = x[rows, :width]
    joined = plan.map(lambda part: part, place(x, device, layout), per_token=True)
    assert joined.device == device
    assert_same(joined, expected)


def test_a_plan_is_a_sequence_and_shows_progress(capsys):
    plan = gt.batches([[1, 0, 0], [1, 1, 1], [1, 1, 0]], max_tokens=4)
    assert (len(plan), plan[-1][0].tolist(), [width for _, width in plan[::-1]]) == (2, [2, 0], [2, 3])
    assert plan.map(lambda x: x * 2, [1, 2, 3], progress=True).tolist() == [2, 4, 6]
    assert capsys.readouterr() == ("", "\r1/3 rows\r3/3 rows\n")


def test_map_copies_a_result_before_the_function_reuses_its_memory():
    buffer = np.zeros(1, int)
    plan = gt.batches(np.ones((3, 1)), max_rows=1)
    assert plan.map(lambda x: np.add(x.to_numpy(), 1, out=buffer), [1, 2, 3]).tolist() == [2, 3, 4]


ERRORS = {
    ValueError: [
        ("gt.ragged(x, mask=[[1, 1, 0], [1, 0, 1]])", "ragged: mask has a hole in row 1"),
        ("gt.ragged(x, mask=mask[:, :2])", r"mask has shape \(2, 2\), and must have shape \(2, 3\)"),
        ("gt.ragged(ids, mask=ids)", r"x has shape \(4,\), and must be \(n, length, \.\.\.\)"),
        ("gt.pad(ids, [0, 3, 2])", "offsets must never decrease"),
        ("gt.pad(ids, [])", "offsets is empty"),
        ("gt.pad(ids, [0, 4], -1)", "length is -1"),
        ("gt.pad(ids, [0, 4], multiple_of=0)", "multiple_of is 0"),
        ("gt.pad(ids, [0, 4], side='top')", "side is 'top', and must be one of 'right', 'left'"),
        ("gt.pad(ids, [0, 4], fill=0.5)", "fill is 0.5"),
        (
            "gt.windows(ids, [0, 2, 4], 5, overlap=1, prefix=gt.Ragged(ids, [0, 1, 4]), suffix=[9])",
            "the prefix of document 1 has 3 tokens, which leaves no room: .* it can have 2",
        ),
        ("gt.windows(ids, [0, 4], 9, prefix=gt.Ragged(ids, [0, 1, 4]))", "prefix has 2 items.* 1 documents"),
        ("gt.windows(ids, [0, 4], 9, prefix=gt.Ragged(ids, [1, 0]))", "prefix.offsets must never decrease"),
        ("gt.unwindow(x, [0, 0])", r"seq_ids has shape \(2,\), and must be \(2, 3\)"),
        ("gt.unwindow(x, [[1, 0, 0], [0, 0, 0]])", "seq_ids must never decrease"),
        ("gt.unwindow(x, [[0, 0, 2], [0, 4, 5]])", "row 1 .* starts at token 4, and no window has the token"),
        ("gt.unwindow(x, [[0, 0, 2], [1, 1, 2]])", "row 1 .* starts at token 1"),
        ("gt.unwindow(x, [[0, 0, 2], [0, 0, 2]])", "windows must advance"),
        ("gt.unwindow(x, [[0, 0, -2], [1, 0, 2]])", "row 0 .* from token 0 to -2"),
        (
            "gt.unwindow(x, [[0, 0, 1], [1, 0, 2]], skip=1)",
            "row 1 .* skip of 1 do not fit values of length 3",
        ),
        ("gt.unwindow(x, [[0, 0, 2**63 - 1], [1, 0, 2]])", "row 0 .* do not fit"),
        ("gt.unwindow(x, [[0, 0, 1], [1, 0, 1]], skip=-1)", "skip is -1"),
        ("gt.unwindow(x, [[0, 0, 1], [1, 0, 1]], skip=[1])", r"skip has shape \(1,\).* 2 documents"),
        ("gt.unwindow(x, [[0, 0, 1], [1, 0, 1]], how='sum')", "how is 'sum'"),
        ("gt.batches(mask[:, ::-1])", "row 1 of mask is padded on the left"),
        ("gt.batches(x != 1)", "batches: mask has a hole in row 0"),
        ("gt.batches(ids)", "must be 2-D"),
        ("gt.batches(mask, max_tokens=0)", "max_tokens is 0"),
        ("gt.batches(mask, max_rows=-1)", "max_rows is -1"),
        ("plan.map(lambda x: x[0], x)", r"the function gave shape \(3,\) for a batch of 1 rows"),
        ("plan.map(lambda x: x.sum(), x)", r"the function gave shape \(\)"),
        ("plan.map(lambda x: None, x)", "the function must give an array"),
        ("plan.map(lambda x: (x[:, 0],) * x.shape[1], x)", "as many of them for every batch"),
        ("plan.map(lambda x: x, x)", "pass per_token"),
        ("plan.map(lambda x: x[:, :2], x, per_token=True)", r"shape \(1, 2\) for a batch of width 3"),
        ("plan.map(lambda x: x, ids)", r"shape \(4,\), and must have a row for each of the mask's 2"),
    ],
    TypeError: [
        ("gt.unwindow(mask, [[0, 0, 1], [1, 0, 1]])", "values is bool, and a mean needs floats"),
        ("gt.unwindow(x, [[0, 0, 1], [1, 0, 1]], skip=0.5)", "skip is a float"),
        ("gt.windows(ids, [0, 4], 9, prefix=gt.Ragged(x[0], [0, 1]))", "prefix is float32"),
        ("gt.batches([['a']])", "mask is string"),
        ("plan.map(lambda x: gt.zeros(1, f'int{2 ** x.shape[1] * 4}'), x)", "earlier result is int32.* int8"),
    ],
    IndexError: [
        ("gt.pad(ids, [0, 5])", "offsets run from 0 to 5"),
        ("gt.pad(ids, np.uint64([0, 2**63]))", "offsets run from 0 to 9223372036854775808"),
        ("gt.windows(ids, [0, 4], 9, prefix=gt.Ragged(ids, [0, 5]))", "prefix.offsets run from 0 to 5"),
        ("plan[2]", "out of range"),
    ],
    OverflowError: [
        ("gt.windows(ids.astype('int8'), [0, 4], 9, prefix=gt.Ragged([128], [0, 1]))", "prefix would be 128"),
        ("gt.ragged([[300]], 'int8', mask=[[1]])", "300"),
    ],
    MemoryError: [
        ("gt.pad(ids, [0, 4], multiple_of=2**63 - 1)", r"more than 2\^63 bytes"),
        ("gt.unwindow(x, [[-2**63, 0, 1], [2**63 - 1, 0, 1]])", "too many documents"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "source", "words"), [(kind, *case) for kind, cases in ERRORS.items() for case in cases]
)
def test_errors_name_their_cause(device, kind, source, words):
    x, mask = np.arange(6, dtype="float32").reshape(2, 3), right_padded([3, 1], 3)
    names = {name: place(v, device) for name, v in {"x": x, "mask": mask, "ids": np.arange(4)}.items()}
    with pytest.raises(kind, match=words):
        eval(source, names | {"gt": gt, "np": np, "plan": gt.batches(mask, max_rows=1)})


def test_memory_is_the_results_and_16_bytes_for_each_row():
    """Whatever a call has released is still in the cache afterwards."""
    items, width = 2**18 - 1, 8
    mask = right_padded(np.arange(items) % width + 1, width).astype("int64")
    x = np.ones((items, width, 4), "float16")
    values, offsets = gt.ragged(x, mask=mask)
    seq_ids = np.arange(items)[:, None] * [0, 4, 4] + [0, 0, width - 1]
    plan = gt.batches(mask)
    for rows, call in [
        (items, lambda: gt.ragged(x, mask=mask)),
        (items, lambda: gt.pad(values, offsets)),
        (items, lambda: gt.batches(mask)),
        (items, lambda: plan.map(lambda part: part, x, per_token=True)),
        (items, lambda: gt.windows(mask.ravel(), offsets, 16, prefix=gt.Ragged(mask.ravel(), offsets))),
        (4 * items, lambda: gt.unwindow(x, seq_ids)),
    ]:
        gt.empty_cache()
        result = call()
        assert gt.memory_stats()["cached_bytes"] <= 16 * rows + 2**19  # the pool's smallest slabs
        del result


@pytest.mark.parametrize(
    ("source", "launches", "waits"),
    [
        ("gt.pad(x[0], ids[0])", 1, 1),
        ("gt.ragged(x, mask=x)", 4, 1),
        ("gt.unwindow(x, ids, skip=ids[0, :1])", 1, 2),
        ("gt.batches(x)", 2, 1),
        ("plan.map(lambda part: part, x)", 3, 0),
    ],
)
def test_launches_and_waits(sim, source, launches, waits):
    names = {"x": gt.full((1, 4), 1, device="cuda"), "ids": gt.asarray([[0, 0, 3]], device="cuda")}
    names |= {"gt": gt, "plan": gt.batches(names["x"])}
    eval(source, names)
    with sim.counting() as change:
        eval(source, names)
    assert (change["launches"], change["host_waits"]) == (launches, waits)
