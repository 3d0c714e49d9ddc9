"""Hypothesis strategies for valid calls of each operation."""

import dataclasses

import gotensor as gt
import numpy as np
import reference
from arrays import LAYOUTS, as_laid_out, place, random_values
from hypothesis import strategies as st
from reference import CORPUS_DTYPES, DTYPES, FLOATS, INTEGERS

REDUCTIONS = ["reduce_max", "reduce_min", "reduce_sum", "reduce_mean", "reduce_argmax", "reduce_argmin"]
one_of = st.sampled_from
seeds = st.integers(0, 2**16)
# Either side of each vector, warp and tile width.
lengths = one_of([5, 1, 2, 3, 0, 7, 10, 16, 17, 33, 64, 67, 130])
# Either side of the widths at which the CPU cuts rows into panels and tiles.
wide_lengths = one_of([255, 257, 512, 513, 1024, 1025, 4096, 4097])
short_lengths = one_of([2, 1, 3, 5, 2, 3, 0])


def operation(name):
    return getattr(gt, name, None) or getattr(gt.Tensor, name)


@dataclasses.dataclass
class Operand:
    """An array argument, and how to pass it. Its form is "device", or "host", "numpy" or "list"."""

    values: np.ndarray
    layout: str = "compact"
    form: str = "device"

    def on(self, device):
        if self.form == "list" and self.values.size:
            return self.values.tolist()
        tensor = place(self.values, device if self.form == "device" else "cpu", self.layout)
        return tensor.to_numpy() if self.form == "numpy" else tensor


@dataclasses.dataclass
class Call:
    name: str
    arguments: list
    options: dict = dataclasses.field(default_factory=dict)

    def _convert(self, convert):
        def visit(argument):
            if isinstance(argument, list):
                return [visit(member) for member in argument]
            return convert(argument) if isinstance(argument, Operand) else argument

        return visit(self.arguments)

    def on(self, device):
        return self._convert(lambda operand: operand.on(device))

    def compact_on(self, device):
        return self._convert(lambda operand: place(operand.values, device))

    def run(self, arguments, **options):
        return operation(self.name)(*arguments, **self.options, **options)

    @np.errstate(all="ignore")
    def expected(self):
        function = reference.ALONG_AXES.get(self.name) or getattr(reference, self.name)
        return function(*self._convert(lambda operand: operand.values), **self.options)


@st.composite
def shapes(draw, least=0, most=4):
    rank = draw(one_of([rank for rank in (2, 1, 2, 3, 0, 4) if least <= rank <= most]))
    kinds = [lengths, lengths] if draw(st.integers(0, 4)) < 4 else [wide_lengths, short_lengths]
    return tuple(
        draw(st.permutations([draw(kind) for kind in [*kinds, short_lengths, short_lengths][:rank]]))
    )


@st.composite
def data(draw, dtypes, shape, styles=("plain", "ties", "bits")):
    shape = shape if isinstance(shape, tuple) else draw(shape)
    values = random_values(shape, draw(one_of(dtypes)), draw(one_of(styles)), draw(seeds))
    layout = draw(one_of(LAYOUTS))
    return Operand(as_laid_out(values, layout), layout)


@st.composite
def guides(draw, values):
    """Ids, ranges, indices and masks, which may stay on the host. Integers get any dtype that holds them."""
    values = np.asarray(values)
    if values.dtype.kind in "iO":
        low, high = values.min(initial=0), values.max(initial=0)
        fitting = [dtype for dtype in INTEGERS if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max]
        values = values.astype(draw(one_of(fitting)))
    layout = draw(one_of(LAYOUTS))
    return Operand(
        as_laid_out(values, layout), layout, draw(one_of(["device", "device", "host", "numpy", "list"]))
    )


@st.composite
def segments(draw, count):
    """Gives seq_ids for that many rows, and the options of a reduction."""
    rng = np.random.default_rng(draw(seeds))
    steps = rng.choice(draw(one_of([[0, 0, 1], [1], [0], [0, 1, 3], [0] * 40 + [2]])), count)
    first = draw(one_of([0, 0, 5, -70, 2**31 - 2, -(2**63), 2**63 - 3, 2**64 - 5 - int(steps.sum())]))
    ids = np.cumsum(steps).astype(object) + first
    if draw(st.booleans()):
        ids = np.stack([ids, ids[::-1], ids * 0], axis=1)
    options = draw(one_of([{}, {"first_id": first}]))
    if draw(st.booleans()):
        options = options | {"rows": int(steps.sum()) + draw(st.integers(1, 3))}
    if len(options) == 2 and draw(st.booleans()):
        options["check"] = False
    return draw(guides(ids)), options


@st.composite
def limits(draw, x):
    """Thresholds for x: a number, or one for each class."""
    if x.values.ndim and draw(st.booleans()):
        return draw(guides(random_values(x.values.shape[-1:], draw(one_of(FLOATS)), "ties", draw(seeds)) / 4))
    return draw(one_of([0.5, 0, -0.0, 0.1, 0.9999, 1, -2, 1e-50, 1e300, -np.inf, np.inf, np.nan]))


def _reduction(name):
    def build(draw):
        sums = name in ("reduce_sum", "reduce_mean")
        dtype = draw(one_of(FLOATS if name == "reduce_mean" else [*FLOATS, *DTYPES]))
        styles = ["plain", "ties"] + ([] if sums and dtype in FLOATS else ["bits"])
        x = draw(data([dtype], shapes(1), styles))
        ids, options = draw(segments(len(x.values)))
        return [x, ids], options | draw(one_of([{}, {}, {"fill": 1}]))

    return build


def _segment_softmax(draw):
    x = draw(data(FLOATS, shapes(1)))
    ids, options = draw(segments(len(x.values)))
    return [x, ids], options


def _segment_topk(draw):
    x = draw(data([*FLOATS, *DTYPES], shapes(1, 1)))
    ids, options = draw(segments(len(x.values)))
    return [x, ids, draw(one_of([2, 1, 5, 40, 0]))], options


def _threshold(draw):
    x = draw(data(FLOATS, shapes()))
    return [x, draw(limits(x))], {"by_row": x.values.ndim == 2 and draw(st.booleans())}


def _mask(draw, count):
    flags = random_values(draw(one_of([(count,), (count, 1)])), bool, seed=draw(seeds))
    return draw(guides(flags.astype(draw(one_of([bool, bool, int])))))


def _row_ranges(draw):
    mask = _mask(draw, draw(lengths | one_of([1023, 5000])))
    return [Operand(mask.values, mask.layout)], {}


def _copy_rows(draw):
    x, rng = draw(data(DTYPES, shapes(1))), np.random.default_rng(draw(seeds))
    return [x, draw(guides(np.sort(rng.integers(0, len(x.values) + 1, (draw(short_lengths), 2)))))], {}


def _fill(draw, x):
    value = random_values((), x.values.dtype, "ties", draw(seeds))
    return draw(one_of([value.item(), value[()], value]))


def _filter_rows(draw):
    x = draw(data(DTYPES, shapes(1)))
    options = {"size": draw(lengths)} | draw(one_of([{}, {"fill": _fill(draw, x)}]))
    return [x, _mask(draw, len(x.values))], draw(one_of([{}, options]))


def _take_rows(draw):
    x, rng = draw(data(DTYPES, shapes(1))), np.random.default_rng(draw(seeds))
    rows = len(x.values)
    if draw(st.booleans()):
        indices = rng.integers(draw(one_of([0, -3])), rows + 3, draw(shapes(1, 2)))
        return [x, draw(guides(indices))], {"fill": _fill(draw, x)}
    indices = rng.integers(draw(one_of([0, -rows])), rows or 1, draw(shapes(1, 2)) if rows else 0)
    return [x, draw(guides(indices))], {}


def _axis(rank):
    return st.integers(-rank, rank - 1) if rank else st.nothing()


def _concat(draw):
    dtype, shape = draw(one_of(DTYPES)), list(draw(shapes(1, 3)))
    axis, pieces = draw(_axis(len(shape))), []
    for length in draw(st.lists(lengths if np.prod(shape) < 2000 else short_lengths, min_size=1, max_size=6)):
        shape[axis] = length
        pieces.append(draw(data([dtype], tuple(shape))))
    return [pieces], {} if axis == 0 else {"axis": draw(one_of([axis, axis, axis, None]))}


def _stack(draw):
    dtype, shape = draw(one_of(DTYPES)), draw(shapes(0, 3))
    pieces = [draw(data([dtype], shape)) for _ in range(draw(st.integers(1, 4)))]
    return [pieces], {"axis": draw(_axis(len(shape) + 1))}


def _addends(draw):
    dtype = draw(one_of([*FLOATS, *DTYPES]))
    return draw(data([dtype], shapes(), ["plain", "ties"] + ([] if dtype in FLOATS else ["bits"])))


def _along_axes(name):
    def build(draw):
        x = _addends(draw) if name in ("sum", "mean") else draw(data([*FLOATS, *DTYPES], shapes()))
        if name.endswith(("max", "min")) and x.values.size == 0:  # whose refusal has its own test
            x = draw(data([x.values.dtype], tuple(length or 4 for length in x.values.shape)))
        rank, axes = x.values.ndim, st.none()
        if not name.startswith("arg"):
            axes |= (
                st.lists(_axis(rank), unique_by=lambda axis: axis % rank).map(tuple) if rank else st.just(())
            )
        return [x], {"axis": draw(_axis(rank) | axes), "keepdims": draw(st.booleans())}

    return build


def _cumulative_sum(draw):
    x = _addends(draw)
    options = {"axis": draw(_axis(x.values.ndim) | (st.none() if x.values.ndim < 2 else st.nothing()))}
    if draw(st.integers(0, 3)) == 3:
        options["dtype"] = draw(one_of(DTYPES))
    return [x], options | {"include_initial": draw(st.booleans())}


def _sort(draw):
    x = draw(data([*FLOATS, *DTYPES], shapes()))
    return [x], {"axis": draw(_axis(x.values.ndim) | st.none()), "descending": draw(st.booleans())}


def _topk(draw):
    x = draw(data([*FLOATS, *DTYPES], shapes(1)))
    return [x, draw(st.integers(0, x.values.shape[-1]))], {}


def _mean_pool(draw):
    shape = draw(short_lengths), draw(lengths), draw(lengths)
    mask = random_values(shape[:2], bool, seed=draw(seeds)) * draw(one_of([True, 1, -3, 256, 0.25]))
    return [draw(data(FLOATS, shape, ["plain", "ties"])), draw(guides(mask))], {
        "normalize": draw(st.booleans())
    }


def _pool(draw):
    arguments, options = _mean_pool(draw)
    return arguments, options | {"mode": draw(one_of(["max", "first", "last", "mean"]))}


def _search(draw):
    """Its products add up exactly, so every tie is one in the reference too."""
    rows, cols = draw(shapes(2, 2))
    dtype = draw(one_of(CORPUS_DTYPES))
    corpus = draw(data([dtype], (rows, cols), ["ties"]))
    count = draw(one_of([(), (1,), (2,), (0,), (7,), (9,)]))
    queries = random_values((*count, cols), "int8", seed=draw(seeds)) // 25
    queries = draw(guides(queries.astype(draw(one_of([*FLOATS, "int8"])))))
    return [queries, corpus, draw(st.integers(0, rows))], {}


def _offsets(draw):
    return np.cumsum([draw(short_lengths), *draw(st.lists(lengths, max_size=6))])


@st.composite
def documents(draw, bodies=lengths):
    """Gives tokens, offsets, the length and options of their windows, and the skip that undoes those."""
    offsets, rng = _offsets(draw), np.random.default_rng(draw(seeds))
    body, special = draw(bodies.filter(bool)), st.integers(0, 127)
    prefix, suffix = (tuple(draw(st.lists(special, max_size=3))) for _ in range(2))
    length, skip = body + len(prefix) + len(suffix), len(prefix)
    if draw(st.booleans()):
        skip = rng.integers(0, len(prefix) + 1, len(offsets) - 1)
        prefix = gt.Ragged(rng.integers(0, 128, skip.sum() + 1), np.cumsum([1, *skip]))
    options = {
        "overlap": draw(st.integers(0, body - 1)),
        "pad": draw(special),
        "prefix": prefix,
        "suffix": suffix,
    }
    return rng.integers(0, 30_000, offsets[-1] + draw(short_lengths)), offsets, length, options, skip


def _windows(draw):
    tokens, offsets, length, options, _ = draw(documents())
    arguments = [draw(data(INTEGERS, tokens.shape)), draw(guides(offsets)), length]
    return arguments, options | {"return_type_ids": draw(st.booleans())}


def _unwindow(draw):
    tokens, offsets, length, options, skip = draw(documents(one_of([5, 1, 2, 8])))
    seq_ids, how = (
        reference.windows(tokens, offsets, length, **options)[2],
        draw(one_of(["mean", "max", "center"])),
    )
    shape = (len(seq_ids), length, *draw(st.lists(short_lengths, max_size=2)))
    values, ids = draw(data(FLOATS if how == "mean" else DTYPES, shape)), draw(guides(seq_ids))
    return [values, Operand(seq_ids) if ids.layout == "broadcast" else ids], {"skip": skip, "how": how}


def _pad(draw):
    offsets = _offsets(draw)
    x = draw(
        data(DTYPES, (int(offsets[-1]) + draw(short_lengths), *draw(st.lists(short_lengths, max_size=2))))
    )
    options = {"side": draw(one_of(["right", "left"])), "multiple_of": draw(one_of([1, 8]))}
    options |= draw(one_of([{}, {"fill": _fill(draw, x)}]))
    return [x, draw(guides(offsets)), draw(st.none() | lengths)], options


def _ragged(draw):
    x, rng = draw(data(DTYPES, shapes(2))), np.random.default_rng(draw(seeds))
    items, length = x.values.shape[:2]
    starts, stops = np.sort(rng.integers(0, length + 1, (2, items, 1)), axis=0)
    mask = (starts * draw(st.booleans()) <= np.arange(length)) & (np.arange(length) < stops)
    return [x, draw(st.none() | one_of(DTYPES))], {"mask": mask * draw(one_of([True, 1, 0.25]))}


_BUILDERS = {
    "astype": lambda draw: ([draw(data(DTYPES, shapes())), draw(one_of(DTYPES))], {}),
    "copy": lambda draw: ([draw(data(DTYPES, shapes()))], {}),
    "sigmoid": lambda draw: ([draw(data(FLOATS, shapes()))], {}),
    "softmax": lambda draw: ([draw(data(FLOATS, shapes(1)))], {}),
    "transpose": lambda draw: ([draw(data(DTYPES, shapes(2, 2)))], {}),
    "threshold": _threshold,
    "row_ranges": _row_ranges,
    "copy_rows": _copy_rows,
    "filter_rows": _filter_rows,
    "take_rows": _take_rows,
    "concat": _concat,
    "stack": _stack,
    "cumulative_sum": _cumulative_sum,
    "sort": _sort,
    "argsort": _sort,
    "nonzero": lambda draw: ([draw(data(DTYPES, shapes(1)))], {}),
    "topk": _topk,
    "segment_softmax": _segment_softmax,
    "segment_topk": _segment_topk,
    "mean_pool": _mean_pool,
    "pool": _pool,
    "normalize": lambda draw: ([draw(data(FLOATS, shapes(1)))], {}),
    "search": _search,
    "windows": _windows,
    "unwindow": _unwindow,
    "pad": _pad,
    "ragged": _ragged,
}
_BUILDERS |= {name: _reduction(name) for name in REDUCTIONS}
_BUILDERS |= {name: _along_axes(name) for name in reference.ALONG_AXES}
NAMES = list(_BUILDERS)


@st.composite
def calls(draw, name):
    return Call(name, *_BUILDERS[name](draw))
