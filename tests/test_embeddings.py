"""What test_operations.py cannot hold pool, normalize and search to: tolerances, extremes, errors and memory."""

import functools

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import assert_same, place, random_values
from calls import data, one_of, seeds, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import CORPUS_DTYPES, FLOATS, Near

pytestmark = pytest.mark.simd
METRICS = ["dot", "cosine"]


@settings(max_examples=settings().max_examples // 2)
@given(
    corpus=data(CORPUS_DTYPES, shapes(2, 2), ["plain"]), metric=one_of(METRICS), seed=seeds, drawn=st.data()
)
def test_scores_are_within_their_tolerance_and_the_best_come_first(device, corpus, metric, seed, drawn):
    rows, cols = corpus.values.shape
    queries = random_values((drawn.draw(one_of([1, 2, 5])), cols), drawn.draw(one_of(FLOATS)), seed=seed)
    found = gt.search(queries, corpus.on(device), rows, metric)
    scores, order = (t.to_numpy() for t in found)
    every = np.full((len(queries), rows), np.nan, np.float32)
    np.put_along_axis(every, order, scores, axis=1)
    assert_same(every, reference.scores(queries, corpus.values, metric))
    assert_same(found, reference.topk(every, rows))
    # A query's scores depend on neither k, the other queries nor the strides.
    k = drawn.draw(st.integers(0, min(rows, 5)))
    assert_same(gt.search(queries[-1], place(corpus.values, device), k, metric), reference.topk(every[-1], k))


@pytest.mark.parametrize("metric", METRICS)
def test_equal_rows_tie_wherever_they_lie(device, metric):
    corpus = random_values((5003, 20), "float32")
    copies = [3, 15, 16, 511, 512, 2500, 5000, 5002]
    corpus[copies] = 5 * corpus[0] + corpus[1]
    scores, rows = gt.search(corpus[3], place(corpus, device), 7, metric)
    assert rows.tolist() == copies[:7]
    assert len(set(scores.tolist())) == 1


def test_a_wide_row_of_equal_terms_keeps_the_tolerance(device):
    corpus = np.full((2, 100_000), 0.1, np.float32)
    assert_same(gt.search(corpus[0], place(corpus, device), 2)[0], reference.scores(corpus[0], corpus))


@pytest.mark.parametrize("query_scale", [1, 1e300, 1e-300])
def test_cosine_does_not_depend_on_length(device, query_scale):
    corpus = np.float32(np.array([3, 4] * 5) * np.array([[0], [1], [5e37], [2.0**-140], [1e-20], [1e19]]))
    scores, rows = gt.search(np.array([4, 3] * 5) * query_scale, place(corpus, device), 6, "cosine")
    assert scores.tolist() == pytest.approx([0.96] * 5 + [0], 1e-6)
    assert rows.tolist()[-1] == 0
    assert gt.search([0] * 10, place(corpus, device), 6, "cosine")[0].tolist() == [0] * 6


@pytest.mark.parametrize("metric", METRICS)
def test_nan_ranks_highest(device, metric):
    corpus = np.ones((40, 9), np.float32)
    corpus[33, 8] = np.nan
    scores, rows = gt.search(corpus[0], place(corpus, device), 2, metric)
    assert (np.isnan(scores.tolist()).tolist(), rows.tolist()) == ([True, False], [33, 0])


def test_lists_are_searched_as_float32():
    scores, rows = gt.search([1, 0.5], [[0.25, 1], [2, 2], [-1, 0]], 2)
    assert (scores.tolist(), rows.tolist()) == ([3, 0.75], [1, 0])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normalize_neither_overflows_nor_underflows(device, dtype):
    limits = reference.ml_dtypes.finfo(dtype)
    scales = np.array([[float(limits.max) / 4], [float(limits.smallest_subnormal)], [0]])
    unit = gt.normalize(place((np.array([3, -4]) * scales).astype(dtype), device))
    true = np.array([[0.6, -0.8], [0.6, -0.8], [0, 0]])
    assert_same(unit, Near(true, dtype, np.abs(true) * 2 * float(limits.eps)))


def test_normalize_keeps_a_tiny_element_beside_a_huge_one(device):
    assert gt.normalize(place(np.array([2.0**410, 2.0**-500]), device)).tolist() == [1, 2.0**-910]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("gt.pool(x[None], x[None, :, 0], 'cls')", ValueError, "mode is 'cls'.*'first'"),
        ("gt.pool(x[None], x[None, :, 0], True)", ValueError, "mode is True"),
        ("gt.pool(x[None], x[None, 0], 'max')", ValueError, r"pool: mask has shape \(1, 3\)"),
        ("gt.normalize(x.astype('int8'))", TypeError, "x is int8"),
        ("gt.normalize(x[0, 0])", ValueError, "x is 0-D"),
        ("gt.search(x, x, 1, 'l2')", ValueError, "metric is 'l2'.*'cosine'"),
        ("gt.search(x, x.astype('float64'), 1)", TypeError, "corpus is float64.*astype"),
        ("gt.search(x, x[0], 1)", ValueError, r"corpus has shape \(3,\)"),
        ("gt.search(x.T, x, 1)", ValueError, r"queries has shape \(3, 4\), and must be \(n, 3\) or \(3,\)"),
        ("gt.search(x[None], x, 1)", ValueError, r"queries has shape \(1, 4, 3\)"),
        ("gt.search(x[0, 0], x, 1)", ValueError, r"queries has shape \(\)"),
        ("gt.search(['a', 'b', 'c'], x, 1)", TypeError, "queries is string"),
        ("gt.search(x, x, 5)", ValueError, "k is 5, and must be from 0 to 4"),
        ("gt.search(x, x, -1)", ValueError, "k is -1"),
        ("gt.search(x, x, 1.5)", TypeError, "k"),
    ],
)
def test_errors_name_their_cause(device, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"gt": gt, "x": gt.zeros((4, 3), device=device)})


def test_queries_on_a_gpu_need_the_corpus_there(cuda):
    with pytest.raises(ValueError, match="queries is on cuda:0 but corpus is on cpu"):
        gt.search(gt.zeros(3, device=cuda), gt.zeros((4, 3)), 1)


@pytest.mark.parametrize(("count", "k"), [(1, 10), (16, 10), (40, 10), (16, 2000)])
def test_search_keeps_no_score_matrix(request, count, k):
    request.addfinalizer(functools.partial(gt.set_num_threads, gt.get_num_threads()))
    gt.set_num_threads(2)  # each may take a fixed megabyte
    corpus = random_values((1_000_000, 8), "int8")[::-1]
    gt.empty_cache()
    before = gt.memory_stats()
    results = gt.search(corpus[:count], corpus, k, "cosine")
    after = gt.memory_stats()  # what has been freed is still in the cache
    taken = sum(after[kind] - before[kind] for kind in ("live_bytes", "cached_bytes"))
    assert taken - sum(t.nbytes for t in results) <= 16 * len(corpus)
