"""The cases that fold many elements into few."""

import gotensor as gt

from .case import Case
from .inputs import attention, noise, rows_of, segments, sorted_ids, table


def fold(name, x, *arguments, **options):
    case = Case(name, x, *arguments, **options).within(waits=0)
    adds_halves = name.endswith(("sum", "mean", "mean_pool")) and "f16" in x.label
    return case.within(float64=0.25) if adds_halves else case


def by_ids():
    for dtype in ("float32", "float16"):
        for cols, longest in (1, 20), (10, 4), (10, 20), (10, 3000), (64, 20), (297, 20):
            ids, known = sorted_ids(rows_of(dtype, cols), longest)
            for name in ("max", "sum", "mean", "argmax"):
                case = fold(f"reduce_{name}", table(dtype, cols), ids, **known, check=False)
                yield case if cols >= 10 else case.within(per_byte=None)
    for dtype in ("bfloat16", "float64", "int32"):
        ids, known = sorted_ids(rows_of(dtype, 10), 20)
        for name in ("max", "sum"):
            yield fold(f"reduce_{name}", table(dtype, 10), ids, **known, check=False)


def by_offsets():
    for dtype in ("float32", "float16"):
        for cols in (1, 10, 64):
            rows = rows_of(dtype, cols)
            for longest in (4, 20, 300, rows):
                for name in ("max", "sum", "mean", "argmax"):
                    case = fold(f"reduce_{name}", table(dtype, cols), segments(rows, longest))
                    # The usual budget starts at 10 columns.
                    yield case if cols >= 10 else case.within(per_byte=12 if dtype == "float32" else 18)
    rows = rows_of("float32", 10)
    yield fold("segment_softmax", table("float32", 10), segments(rows, 20))


def along_axes():
    for dtype in ("float32", "float16"):
        for name in ("sum", "max"):
            yield fold(name, table(dtype, 1024))
            for cols in (10, 1024):
                yield from (fold(name, table(dtype, cols), axis=axis) for axis in (0, 1))
        yield fold("argmax", table(dtype, 1000), axis=1)
        yield fold("mean", table(dtype, 128, 384), axis=1)
    yield from (fold(name, table("uint8", 1024), axis=1) for name in ("sum", "max", "any"))
    yield fold("sum", noise("float32", 11, 64, 28, 28), axis=(0, 2, 3))
    yield fold("cumulative_sum", table("float32", 1024), axis=1).within(per_byte=None)


def detect_and_filter(x, ids, size=None, **options):
    probs, mask = gt.detect(x, ids, 0.9, **options)
    return probs, mask, gt.filter_rows(probs, mask, size=size)


def detection():
    for dtype in ("float32", "float16"):
        for cols in (10, 297):
            ids, known = sorted_ids(rows_of(dtype, cols), 20)
            yield fold("detect", table(dtype, cols), ids, 0.9, **known, check=False)
        yield fold("detect", table(dtype, 10), None, 0.9)
    rows = rows_of("float32", 10)
    x, (ids, known) = table("float32", 10), sorted_ids(rows, 20)
    yield fold("detect", noise("float32", 10, rows).T, ids, 0.9, **known, check=False)
    yield fold("detect", x, segments(rows, 20), 0.9)
    job = "detect_and_filter", detect_and_filter
    yield Case(job, x, ids, **known).within(launches=4, waits=2)
    yield Case(job, x, ids, **known, check=False, size=1000).within(launches=4, waits=0)


def along_rows():
    for dtype in ("float32", "float16"):
        for cols in (10, 128, 1000, 30522):
            yield fold("softmax", table(dtype, cols))
        yield fold("normalize", table(dtype, 384))
        for shape in (32, 128, 384), (4, 512, 768):
            hidden, mask = noise(dtype, *shape), attention(*shape[:2])
            yield fold("mean_pool", hidden, mask)
            yield fold("mean_pool", hidden, mask, normalize=True)
            yield fold("pool", hidden, mask, "max")


def searches():
    for dtype, queries, metric in (
        *((dtype, 1, "dot") for dtype in ("float32", "float16", "bfloat16", "int8")),
        ("float32", 8, "dot"),
        *((dtype, 1, "cosine") for dtype in ("float32", "float16", "int8")),
    ):
        yield fold("search", noise("float32", queries, 384), noise(dtype, 8000, 384), 10, metric)


def cases():
    for group in by_ids, by_offsets, along_axes, detection, along_rows, searches:
        yield from group()
