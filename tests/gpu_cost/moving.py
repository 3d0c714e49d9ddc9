"""The cases that map, move or pick elements."""

import gotensor as gt
import numpy as np

from .case import Case
from .inputs import (
    BYTES,
    SIZES,
    attention,
    flat,
    given,
    noise,
    offsets,
    positive,
    ranges,
    rows_of,
    shuffled,
    table,
)

COPY = "copy", gt.Tensor.copy
POWER = "pow", pow
ASTYPE = "astype", gt.Tensor.astype


def one_pass(*arguments, **options):
    return Case(*arguments, **options).within(launches=1, waits=0, extra_bytes=0)


def operators():
    for dtype in [name for name in SIZES if name != "bool"]:
        yield one_pass("add", flat(dtype), flat(dtype)).within(per_byte=9)
    for dtype in ("float32", "float16"):
        x, count = flat(dtype), BYTES // SIZES[dtype]
        yield one_pass("multiply", x, 2)
        yield one_pass("greater", x, 0.5)
        yield from (one_pass(name, x) for name in ("exp", "tanh", "sigmoid"))
        yield from (one_pass(name, positive(dtype, count)) for name in ("sqrt", "log"))
        yield one_pass("divide", x, positive(dtype, count))
        yield one_pass("where", noise("bool", count), x, x)
    yield from (one_pass(name, positive("bfloat16", BYTES // 2)) for name in ("tanh", "log", "log1p"))
    for dtype in ("float32", "float16"):
        yield from (
            one_pass(each, positive(dtype, BYTES // SIZES[dtype]), 1.5) for each in (POWER, "remainder")
        )
    yield one_pass("floor_divide", flat("uint8"), 3)
    for dtype in ("bfloat16", "uint8"):
        for other in noise(dtype, 297), noise(dtype, rows_of(dtype, 297), 1):
            yield one_pass("add", table(dtype, 297), other)
    yield one_pass("logical_not", flat("bool")).within(per_byte=9)
    x = flat("float32")
    yield one_pass("add", x.view("[1:]", lambda x: x[1:]), x.view("[:-1]", lambda x: x[:-1]))
    for rows, cols in (512, 1024), (13, 40000), (40000, 13), (297, 1800), (1800, 297), (175000, 3):
        x = noise("float32", rows, cols)
        for other in noise("float32", cols, rows).T, noise("float32", cols), noise("float32", rows, 1):
            yield one_pass("add", x, other)


def fused():
    choose = "where(a > 0, a * b + c, c * 0.5)", gt.fuse(lambda a, b, c: gt.where(a > 0, a * b + c, c * 0.5))
    for dtype in ("float32", "float16"):
        yield one_pass(choose, *[flat(dtype)] * 3)
    images = noise("uint8", 14, 224, 224, 3).permute(0, 3, 1, 2)
    mean = given("mean", lambda: np.float32([0.485, 0.456, 0.406]).reshape(3, 1, 1))
    deviation = given("deviation", lambda: np.float32([0.229, 0.224, 0.225]).reshape(3, 1, 1))

    def scale(x, mean, deviation):
        return (x.astype("float32") / 255 - mean) / deviation

    yield one_pass(("scale_to_f32", gt.fuse(scale)), images, mean, deviation).within(per_byte=9)
    to_half = gt.fuse(lambda x, mean, deviation: scale(x, mean, deviation).astype("float16"))
    yield one_pass(("scale_to_f16", to_half), images, mean, deviation)


def casts():
    for other in ("float16", "bfloat16", "float64", "int32", "uint8"):
        yield one_pass(ASTYPE, flat("float32"), other)
        yield one_pass(ASTYPE, flat(other), "float32")
    for source, target in (
        ("int64", "int32"),
        ("int32", "int64"),
        ("uint8", "float16"),
        ("float16", "bfloat16"),
    ):
        yield one_pass(ASTYPE, flat(source), target)
    yield one_pass(ASTYPE, flat("int64"), "bool")
    yield one_pass(ASTYPE, table("float32", 1024).T, "float16")


def rearrangements():
    yield one_pass(COPY, flat("float32"))
    for dtype in ("float64", "float32", "float16", "uint8"):
        for cols in (10, 297, 1024):
            yield one_pass("transpose", table(dtype, cols))
        yield one_pass("transpose", noise(dtype, 10, rows_of(dtype, 10)))
    for dtype in ("float32", "float16"):
        yield one_pass(COPY, table(dtype, 128, 12, 64).permute(0, 2, 1, 3))
        yield one_pass(COPY, table(dtype, 128, 12, 64).permute(0, 2, 3, 1))
        yield one_pass(COPY, table(dtype, 64, 28, 28).permute(0, 2, 3, 1))
        yield one_pass(COPY, table(dtype, 20, 30, 40).permute(3, 2, 1, 0))
        yield one_pass(COPY, table(dtype, 13).view("[:,:10]", lambda x: x[:, :10]))
    yield one_pass("transpose", noise("uint8", 33, rows_of("uint8", 33)))
    yield one_pass(COPY, table("uint8", 20, 30, 40).permute(3, 2, 1, 0))
    yield one_pass(COPY, table("uint8", 224, 224, 3).permute(0, 3, 1, 2))
    yield one_pass(COPY, table("uint8", 3, 224, 224).permute(0, 2, 3, 1))


def thresholds():
    for dtype in ("float32", "float16"):
        yield one_pass("threshold", table(dtype, 10), 0.5)
        yield from (one_pass("threshold", table(dtype, cols), noise(dtype, cols)) for cols in (10, 297))
        for x in table(dtype, 10), table(dtype, 297), table(dtype, 1024), table(dtype, 30522):
            yield Case("threshold", x, 0.5, by_row=True).within(waits=0)
        for x in noise(dtype, 10, rows_of(dtype, 10)), noise(dtype, 1024, 1024):
            yield Case("threshold", x.T, 0.5, by_row=True).within(waits=0)


def row_operations():
    for dtype, cols in ("float32", 10), ("float32", 297), ("float32", 384), ("float16", 10), ("float16", 297):
        x, rows = table(dtype, cols), rows_of(dtype, cols)
        yield Case("take_rows", x, shuffled(rows))
        yield Case("copy_rows", x, ranges(rows, 4))
        yield Case("copy_rows", x, ranges(rows, 300))
        yield Case("filter_rows", x, noise("bool", rows))
        yield Case("filter_rows", x, noise("bool", rows), size=rows // 2).within(waits=0)
        yield Case("concat", [x, x])
        yield Case("concat", [x, x], axis=1)
    for dtype, cols in ("float32", 11), ("float16", 11), ("uint8", 13), ("uint8", 297):
        x, rows = table(dtype, cols), rows_of(dtype, cols)
        yield Case("take_rows", x, shuffled(rows))
        yield from (Case("copy_rows", x, ranges(rows, longest)) for longest in (1, 4))
    yield Case("concat", [noise("float32", 100, 10)] * 600).named("concat(600 of f32[100,10])")
    yield Case("stack", [table("float32", 384)] * 2)
    yield Case("row_ranges", flat("bool"))
    yield Case("nonzero", flat("bool"))
    yield Case("create_seq_ids", 200_000, 10, device="cuda:0")


def sequences():
    for dtype in ("int32", "int64"):
        tokens, count = flat(dtype), BYTES // SIZES[dtype]
        for longest, length, overlap in (60, 32, 0), (3000, 128, 32), (3000, 512, 64):
            yield Case(
                "windows", tokens, offsets(count, longest), length, overlap=overlap, prefix=[1], suffix=[2]
            )
        for longest in (20, 512):
            yield Case("pad", tokens, offsets(count, longest))
        yield Case("ragged", table(dtype, 128), mask=attention(rows_of(dtype, 128), 128))
    for dtype, cols in ("float32", 10), ("float16", 11), ("float16", 384), ("float16", 297), ("uint8", 297):
        yield Case("pad", table(dtype, cols), offsets(rows_of(dtype, cols), 128))
        padded, count = table(dtype, 128, cols), rows_of(dtype, 128, cols)
        yield Case("ragged", padded, mask=attention(count, 128))
        if dtype != "uint8":
            yield Case("unwindow", padded, overlapping(count, 128, 32))
            yield Case("unwindow", padded, overlapping(count, 128, 32), how="max")


def overlapping(count, length, overlap):
    """The seq_ids of documents that have four windows each."""
    document, first = np.arange(count) // 4, np.arange(count) % 4 * (length - overlap)
    return given("seq_ids", lambda: np.stack([document, first, first + length - 1], axis=1))


def selections():
    for dtype in ("float32", "float16"):
        # A row costs most just past the end of a load, a game or a piece.
        narrow = (1000, (1, 5, 8)), *((cols, (8,)) for cols in (1025, 1089, 2049, 3841, 4096, 4097))
        for cols, ks in *narrow, (30522, (5, 50, 64)), (128256, (64,)):
            for k in ks:
                yield Case("topk", noise(dtype, rows_of(dtype, cols) * 2, cols), k).within(
                    per_byte=11, launches=2
                )
    for cols, k in (1000, 8), (30522, 64):
        yield Case("topk", noise("uint8", rows_of("uint8", cols) * 2, cols), k).within(launches=2)
    yield Case("topk", noise("float32", 1, 1 << 20), 10).within(per_byte=11, launches=2)
    # Sorting takes more than a pass, so it has no budget for instructions.
    yield Case("sort", table("float32", 100)).within(per_byte=None)


def cases():
    for group in operators, fused, casts, rearrangements, thresholds, row_operations, sequences, selections:
        yield from group()
