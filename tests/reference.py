"""Every operation in plain NumPy, written for clarity. Floats are worked in extended precision."""

import dataclasses
import functools
import itertools

import ml_dtypes
import numpy as np

WIDE = np.longdouble
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = [np.dtype("float32"), np.dtype("float64"), np.dtype("float16"), BFLOAT16]
CORPUS_DTYPES = [np.dtype("float32"), np.dtype("float16"), BFLOAT16, np.dtype("int8")]
INTEGERS = [np.dtype(f"{sign}int{bits}") for bits in (64, 32, 16, 8) for sign in ("", "u")]
DTYPES = [*FLOATS, *INTEGERS, np.dtype("bool")]


@dataclasses.dataclass
class Near:
    """A float result that may differ from the true values by the tolerance. Zeros may have either sign."""

    true: np.ndarray
    dtype: np.dtype
    tolerance: np.ndarray

    @property
    def shape(self):
        return self.true.shape


def wide(x):
    x = np.asarray(x)
    return (x.astype(np.float32) if x.dtype == BFLOAT16 else x).astype(WIDE)


def ulp(true, dtype):
    limits = ml_dtypes.finfo(dtype)
    exponent = np.where(true == 0, limits.minexp, np.maximum(np.frexp(true)[1] - 1, limits.minexp))
    return np.ldexp(WIDE(1), exponent - limits.nmant)


def _near(true, dtype, tolerance):
    """The 16-bit types are computed in float32, and then rounded."""
    return Near(true, dtype, tolerance + (ulp(true, dtype) / 2 if dtype.itemsize == 2 else 0))


def _sum_error(dtype):
    return 1e-14 if dtype == np.float64 else 1e-6


def astype(x, dtype):
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return np.asarray(wide(x) != 0)
    if dtype in FLOATS:  # NumPy and ml_dtypes round some pairs twice
        step = ulp(wide(x), dtype)
        return np.asarray(np.rint(wide(x) / step) * step).astype(np.float64).astype(dtype)
    if x.dtype in FLOATS:
        limits = np.iinfo(dtype)
        whole = np.where(np.isnan(wide(x)), 0, np.trunc(wide(x)))
        return np.asarray(np.clip(whole, WIDE(limits.min), WIDE(limits.max))).astype(dtype)
    return x.astype(dtype)


def copy(x):
    return x


def sigmoid(x):
    true = np.asarray(1 / (1 + np.exp(-wide(x))))
    tolerance = ulp(true, x.dtype) * (1 if x.itemsize == 2 else 4)
    may_be_zero = true < wide(ml_dtypes.finfo(x.dtype).smallest_normal)
    tolerance = np.where(may_be_zero, np.maximum(true, tolerance), tolerance)
    return Near(true, x.dtype, np.where(np.isinf(wide(x)), 0, tolerance))


def threshold(x, value, by_row=False):
    above = np.asarray(wide(x) > wide(astype(np.asarray(value), x.dtype)))
    return above.any(axis=1) if by_row else above


def transpose(x):
    return x.T


def create_seq_ids(rows, fea_len, dtype="int32", start=0):
    return np.array([(start + i, 0, fea_len - 1) for i in range(rows)], dtype).reshape(rows, 3)


def _fold(x, seq_ids, fold, empty, dtype, rows=None, first_id=None, check=True, fill=None):
    """Calls fold(segment, its first row) for each id that occurs."""
    ids = (seq_ids if seq_ids.ndim == 1 else seq_ids[:, 0]).tolist()
    if first_id is None:
        first_id = ids[0] if ids else 0
    if rows is None:
        rows = ids[-1] - first_id + 1 if ids else 0
    result, start = np.full((rows, *x.shape[1:]), empty if fill is None else wide(fill), dtype), 0
    for number, members in itertools.groupby(ids):
        stop = start + len(list(members))
        result[number - first_id], start = fold(x[start:stop], start), stop
    return result


def _extreme(x, seq_ids, pick, sign, **options):
    if x.dtype in FLOATS:
        true = _fold(wide(x), seq_ids, lambda part, _: pick(part, axis=0), -sign * np.inf, WIDE, **options)
        return Near(true, x.dtype, np.zeros_like(true))
    lowest, highest = (False, True) if x.dtype == np.bool_ else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    identity = lowest if sign > 0 else highest
    return _fold(x, seq_ids, lambda part, _: pick(part, axis=0), identity, x.dtype, **options)


def reduce_max(x, seq_ids, **options):
    return _extreme(x, seq_ids, np.max, 1, **options)


def reduce_min(x, seq_ids, **options):
    return _extreme(x, seq_ids, np.min, -1, **options)


def _accumulate(x, seq_ids, total, empty, **options):
    true, magnitude = (
        _fold(terms, seq_ids, lambda part, _: total(part, axis=0), empty, WIDE, **options)
        for terms in (wide(x), np.abs(wide(x)))
    )
    return _near(true, x.dtype, np.abs(magnitude) * _sum_error(x.dtype))


def reduce_sum(x, seq_ids, **options):
    if x.dtype in FLOATS:
        return _accumulate(x, seq_ids, np.sum, 0, **options)
    dtype = np.uint64 if x.dtype.kind == "u" else np.int64
    return _fold(x, seq_ids, lambda part, _: part.sum(axis=0, dtype=dtype), 0, dtype, **options)


def reduce_mean(x, seq_ids, **options):
    return _accumulate(x, seq_ids, np.mean, np.nan, **options)


def reduce_argmax(x, seq_ids, **options):
    return _fold(wide(x), seq_ids, lambda part, start: start + part.argmax(axis=0), -1, np.int64, **options)


def reduce_argmin(x, seq_ids, **options):
    return _fold(wide(x), seq_ids, lambda part, start: start + part.argmin(axis=0), -1, np.int64, **options)


def segment_softmax(x, seq_ids, **_):
    ids = seq_ids if seq_ids.ndim == 1 else seq_ids[:, 0]
    parts = [softmax(part.T) for part in np.split(x, np.flatnonzero(ids[1:] != ids[:-1]) + 1)]
    true, tolerance = (
        np.concatenate([getattr(part, name).T for part in parts]) for name in ("true", "tolerance")
    )
    return Near(true, x.dtype, tolerance)


def segment_topk(x, seq_ids, k, **options):
    def best(part, start):
        return np.append(start + topk(x[start : start + len(part)], k)[1], [-1] * k)[:k]

    rows = _fold(np.empty((len(x), k)), seq_ids, best, -1, np.int64, **options)
    lowest = astype(np.array([0 if x.dtype == np.bool_ else -np.inf]), x.dtype)
    return np.concatenate([x, lowest])[rows], rows


def row_ranges(mask):
    edges = np.flatnonzero(np.diff(mask.ravel() != 0, prepend=False, append=False))
    return edges.astype(np.int64).reshape(-1, 2)


def copy_rows(x, ranges):
    return np.concatenate([x[:0], *(x[start:stop] for start, stop in ranges.tolist())])


def filter_rows(x, mask, size=None, fill=0):
    kept = x[mask.ravel() != 0]
    if size is None:
        return kept
    return np.concatenate([kept, np.full((size, *x.shape[1:]), fill, x.dtype)])[:size]


def take_rows(x, indices, fill=None):
    if fill is None:
        return x[indices.astype(np.int64)]
    extended = np.concatenate([x, np.full((1, *x.shape[1:]), fill, x.dtype)])
    return extended[np.where((indices >= 0) & (indices < len(x)), indices.astype(np.int64), len(x))]


def concat(tensors, axis=0):
    return np.concatenate(tensors, axis)


def stack(tensors, axis=0):
    return np.stack(tensors, axis)


def _comparable(x):
    """NumPy's own bfloat16 loops do not all give NaN its place."""
    return x.astype(np.float32) if x.dtype == BFLOAT16 else x


def _added(add, x, dtype, **options):
    if dtype not in FLOATS:
        return np.asarray(add(x, **options))
    true, magnitude = (np.asarray(add(terms, **options)) for terms in (wide(x), np.abs(wide(x))))
    return _near(true, dtype, magnitude * _sum_error(dtype))


def _mean(x, **options):
    return np.sum(x, **options) / np.sum(np.ones_like(x), **options)  # np.mean warns of an empty axis


def _best(pick, x, **options):
    if x.dtype not in FLOATS:
        return np.asarray(pick(x, **options))
    true = np.asarray(pick(wide(x), **options))
    return Near(true, x.dtype, np.zeros_like(true))


# In a table, since some are the names of builtins.
ALONG_AXES = {
    "sum": lambda x, **options: _added(np.sum, x, x.dtype, **options),
    "mean": lambda x, **options: _added(_mean, x, x.dtype if x.dtype in FLOATS else FLOATS[1], **options),
    "max": lambda x, **options: _best(np.max, x, **options),
    "min": lambda x, **options: _best(np.min, x, **options),
    "argmax": lambda x, **options: np.argmax(_comparable(x), **options),
    "argmin": lambda x, **options: np.argmin(_comparable(x), **options),
    "any": lambda x, **options: np.any(wide(x) != 0, **options),
    "all": lambda x, **options: np.all(wide(x) != 0, **options),
}


def cumulative_sum(x, axis=None, dtype=None, include_initial=False):
    def running(terms):
        sums = np.cumsum(terms, axis or 0)
        return np.insert(sums, 0, 0, axis or 0) if include_initial else sums

    x = np.atleast_1d(x if dtype is None else astype(x, dtype))
    sums = _added(running, x, x.dtype)
    return sums if dtype is None or dtype in FLOATS else sums.astype(dtype)


def argsort(x, axis=-1, descending=False):
    keys = _comparable(x)
    if descending:
        keys = -keys if x.dtype in FLOATS else ~keys
    return np.argsort(keys, axis, kind="stable")


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x.ravel() if axis is None else x, argsort(x, axis, descending), axis or 0)


def nonzero(x):
    return np.nonzero(wide(x) != 0)


def softmax(x):
    powers = np.exp(wide(x) - wide(x).max(axis=-1, keepdims=True, initial=-np.inf))
    true = powers / powers.sum(axis=-1, keepdims=True)
    computed_in = np.float64 if x.dtype == np.float64 else np.float32
    relative = 1e-13 if x.dtype == np.float64 else 1e-5
    return _near(true, x.dtype, true * relative + np.finfo(computed_in).smallest_normal)


def topk(x, k):
    missing = np.isnan(wide(x))
    order = np.lexsort((-np.where(missing, 0, wide(x)), ~missing), axis=-1)[..., :k]
    return np.take_along_axis(x, order, axis=-1), order.astype(np.int64)


def mean_pool(hidden, mask, normalize=False):
    kept = (wide(mask) != 0)[..., None]
    terms, count = np.where(kept, wide(hidden), 0), np.maximum(kept.sum(axis=1), 1)
    true, error = terms.sum(axis=1) / count, np.abs(terms).sum(axis=1) / count * _sum_error(hidden.dtype)
    if normalize:
        length, drift = (np.sqrt((part**2).sum(axis=1, keepdims=True)) for part in (true, error))
        length = np.where(length == 0, 1, length)
        true = true / length
        error = (error + np.abs(true) * drift) / length
    return _near(true, hidden.dtype, error)


def _unit(x):
    length = np.sqrt((wide(x) ** 2).sum(axis=-1, keepdims=True))
    return wide(x) / np.where(length == 0, 1, length)


def _normalized(x):
    true = _unit(x)
    return _near(
        true,
        x.dtype,
        np.abs(true) * 1e-14 + ulp(true, np.float64) if x.itemsize == 8 else ulp(true, np.float32),
    )


normalize = _normalized  # which an argument of pool hides


def pool(hidden, mask, mode="mean", normalize=False):
    if mode == "mean":
        return mean_pool(hidden, mask, normalize)
    pick = {
        "max": lambda kept: kept.max(axis=0),
        "first": lambda kept: kept[0],
        "last": lambda kept: kept[-1],
    }
    true = np.zeros(hidden.shape[::2], WIDE)
    for item, (tokens, kept) in enumerate(zip(wide(hidden), wide(mask) != 0, strict=True)):
        true[item] = pick[mode](tokens[kept]) if kept.any() else 0
    if normalize:
        return _normalized(astype(true, hidden.dtype))
    return Near(true, hidden.dtype, 0 * true)


def scores(queries, corpus, metric="dot"):
    """Gives every score of a search."""
    a, b = map(_unit if metric == "cosine" else wide, (queries, corpus))
    return Near(a @ b.T, np.dtype("float32"), 1e-5 * (np.abs(a) @ np.abs(b).T))


def search(queries, corpus, k, metric="dot"):
    return topk(scores(queries, corpus, metric).true.astype(np.float32) + np.float32(0), k)


def windows(tokens, offsets, length, overlap=0, pad=0, prefix=(), suffix=(), return_type_ids=False):
    prefixes = prefix.tolist() if hasattr(prefix, "offsets") else [prefix] * (len(offsets) - 1)
    ids, mask, type_ids, seq_ids = [], [], [], []
    for number, (begin, end) in enumerate(itertools.pairwise(offsets.tolist())):
        document, prefix = tokens[begin:end].tolist(), prefixes[number]
        body = length - len(prefix) - len(suffix)
        for start in itertools.count(0, body - overlap):
            piece = document[start : start + body]
            row = [*prefix, *piece, *suffix]
            ids.append(row + [pad] * (length - len(row)))
            mask.append([1] * len(row) + [0] * (length - len(row)))
            type_ids.append([0] * len(prefix) + mask[-1][len(prefix) :])
            seq_ids.append((number, start, start + len(piece) - 1))
            if start + body >= len(document):
                break
    ids, mask, type_ids = (
        np.array(table, tokens.dtype).reshape(-1, length) for table in (ids, mask, type_ids)
    )
    return (ids, mask, np.array(seq_ids, np.int64).reshape(-1, 3), type_ids)[: 3 + return_type_ids]


def pad(values, offsets, length, fill=0, side="right", multiple_of=1):
    items = [values[begin:end] for begin, end in itertools.pairwise(offsets.tolist())]
    if length is None:
        length = -(-max(map(len, items), default=0) // multiple_of) * multiple_of
    padded = np.full((len(items), length, *values.shape[1:]), fill, values.dtype)
    mask = np.zeros(padded.shape[:2], bool)
    for number, item in enumerate(items):
        count = min(len(item), length)
        place = slice(count) if side == "right" else slice(length - count, None)
        padded[number, place], mask[number, place] = item[:count], True
    return padded, mask


def ragged(x, dtype=None, *, mask):
    values = x[mask != 0]
    offsets = np.cumsum([0, *np.count_nonzero(mask, axis=1)], dtype=np.int64)
    return values if dtype is None else astype(values, dtype), offsets


def _greater(a, b):
    """Takes 0.0 to be above -0.0."""
    return np.where(a == b, np.where(np.signbit(wide(a)), b, a), np.maximum(a, b))


def unwindow(values, seq_ids, skip=0, how="mean"):
    """Takes the windows of documents 0, 1 and so on."""
    seen = {}  # for each token, its distance from the nearer end and its value in each window
    for window, (document, first, last) in zip(values, seq_ids.tolist(), strict=True):
        body = window[skip if np.ndim(skip) == 0 else skip[document] :]
        for token in range(first, last + 1):
            seen.setdefault((document, token), []).append(
                (min(token - first, last - token), body[token - first])
            )
    result = np.empty((len(seen), *values.shape[2:]), values.dtype)
    for row, found in enumerate(seen.values()):
        parts = [np.asarray(value) for _, value in found]
        if how == "center":
            result[row] = max(found, key=lambda pair: pair[0])[1]
        elif how == "max":
            result[row] = functools.reduce(_greater, parts)
        else:
            total = functools.reduce(np.add, [part.astype(np.float64) for part in parts])
            result[row] = astype(np.asarray(total / len(parts)), values.dtype)
    counts = np.bincount([document for document, _ in seen], minlength=len(set(seq_ids[:, 0].tolist())))
    return result, np.cumsum([0, *counts], dtype=np.int64)
