"""Ordinary inputs that are easy to make slow, each beside the ways that an expert would write it in NumPy."""

import functools
import importlib
import itertools
from collections.abc import Callable
from typing import Any

import gotensor as gt
import numpy as np

from .peers.segments import bounds, by_position, by_slice
from .races import Race, Races

ELEMENTS = 1 << 22


def values(dtype: str, rising: bool = False) -> np.ndarray:
    """Whole numbers, so that every sum is exact. Few bools are true, so that no search for one ends early."""
    uniform = np.random.default_rng(0).random(ELEMENTS)
    if dtype == "bool":
        return uniform < 1e-4
    return np.arange(ELEMENTS, dtype=dtype) if rising else (uniform * 100).astype(dtype)


def list_with_infinity(nested: bool) -> Race:
    row = [*np.random.default_rng(0).random(999).tolist(), -np.inf]
    numbers = [row] * 100 if nested else row * 100
    return Race(lambda: gt.asarray(numbers, "float32"), {"array": lambda: np.array(numbers, np.float32)})


def assigning() -> Race:
    def assign(target: Any) -> Any:
        for i in range(len(target)):
            target[i] = 2.0
        return target

    ours, theirs = gt.zeros(10_000, "float32"), np.zeros(10_000, np.float32)
    return Race(lambda: assign(ours), {"": lambda: assign(theirs)})


def many_pieces(device: str, wrapped: bool) -> Race:
    xp = np if device == "cpu" else importlib.import_module("cupy")
    theirs = [xp.asarray(piece.copy()) for piece in values("float32")[:32_000].reshape(2000, 2, 8)]
    ours = [gt.asarray(piece) for piece in theirs] if wrapped else theirs
    return Race(lambda: gt.concat(ours), {"concatenate": lambda: xp.concatenate(theirs)})


def frame_with_bools() -> Race:
    import pandas as pd

    scores = values("float64")[:400_000].reshape(4, -1)
    frame = pd.DataFrame({f"score {i}": column for i, column in enumerate(scores)} | {"flag": scores[0] > 50})
    return Race(lambda: gt.asarray(frame, "float64"), {"to_numpy": lambda: frame.to_numpy(np.float64)})


def top(k: int, dtype: str, rising: bool, columns: int) -> Race:
    def best() -> tuple[np.ndarray, np.ndarray]:
        if k == 1:
            indices = x.argmax(1, keepdims=True)
        else:
            indices = x.argpartition(-k, 1)[:, -k:]
            indices = np.take_along_axis(indices, np.take_along_axis(x, indices, 1).argsort(1)[:, ::-1], 1)
        return np.take_along_axis(x, indices, 1), indices

    x = values(dtype, rising).reshape(-1, columns)
    return Race(lambda: gt.topk(x, k), {"argmax" if k == 1 else "argpartition": best})


def small_transposes(side: int, dtype: str) -> Race:
    def by_element() -> np.ndarray:
        result = np.empty_like(x)
        for row, column in itertools.product(range(side), repeat=2):
            result[:, row, column] = x[:, column, row]
        return result

    x = values(dtype)[: ELEMENTS // 4 // side**2 * side**2].reshape(-1, side, side)
    turned = gt.asarray(x).permute(0, 2, 1)
    return Race(turned.copy, {"copy": x.transpose(0, 2, 1).copy, "by element": by_element})


LENGTHS = {"short": (1, 4), "medium": (64, 128), "long": (1000, 2000)}


def reducing(method: str, dtype: str, columns: int, lengths: str) -> Race:
    x, (shortest, longest) = values(dtype).reshape(-1, columns), LENGTHS[lengths]
    counts = np.random.default_rng(1).integers(shortest, longest + 1, len(x) // shortest + 1)
    ids = np.repeat(np.arange(len(counts)), counts)[: len(x)].copy()
    ufunc, total = (np.maximum, x.dtype) if method == "max" else (np.add, x[:0].sum().dtype)
    theirs = {
        "reduceat": lambda: ufunc.reduceat(x, bounds(np, ids)[:-1], dtype=total),
        "by slice": lambda: by_slice(lambda _, rows, start: getattr(rows, method)(0))(np, x, ids),
    }
    if method == "max":
        theirs["by position"] = lambda: by_position("maximum")(np, x, ids)
    return Race(lambda: getattr(gt, f"reduce_{method}")(x, ids), theirs)


def overflowing_the_cache() -> Race:
    """Make and drop 2,000 more arrays of 64 KiB than the cache holds. Their pages are never touched."""

    def churn(empty: Callable[..., Any], count: int) -> np.ndarray:
        return np.array([len([empty(size, "uint8") for _ in range(count)])])

    size, largest_cache = 64 << 10, 4 << 30
    churn(gt.empty, largest_cache // size)
    count = gt.memory_stats()["cached_bytes"] // size + 2000
    return Race(lambda: churn(gt.empty, count), {"empty": lambda: churn(np.empty, count)})


def two_rows_of_a_slice() -> Race:
    """No two strides describe this view, and it spans 524 MB."""
    x, rows = np.zeros((2000, 128, 512), np.float32), np.array([3, 5])
    x[3:6] = values("float32")[: x[3:6].size].reshape(3, 128, 512)
    view = x[:, 1:-1, :256]
    return Race(lambda: gt.take_rows(view, rows), {"index": lambda: view[rows]})


def on_cpu() -> Races:
    make, integers = functools.partial, ("int64", "int32", "int16", "uint8", "bool")
    rising_or_integer = [("float32", True), ("int64", True), *((dtype, False) for dtype in integers)]
    return {
        "list with -inf": {"flat": make(list_with_infinity, False), "nested": make(list_with_infinity, True)},
        "t[i] = 2.0": {"10,000 times": assigning},
        "concat of 2,000 pieces": {
            "arrays": make(many_pieces, "cpu", False),
            "tensors": make(many_pieces, "cpu", True),
        },
        "data frame with a bool column": {"100000x5": frame_with_bools},
        "topk of rising or integer data": {
            f"k={k} {columns} columns {dtype}{' rising' * rising}": make(top, k, dtype, rising, columns)
            for k, columns in ((1, 8), (1, 1024), (1, 131_072), (5, 131_072))
            for dtype, rising in rising_or_integer
            if k == 1 or rising  # the peers break ties as they like
        },
        "batch of small transposes": {
            f"{side}x{side} {dtype}": make(small_transposes, side, dtype)
            for side, dtype in itertools.product((2, 3, 8), ("float32", "uint8"))
        },
        "one-column reduce_max": {"float32 medium": make(reducing, "max", "float32", 1, "medium")},
        "integer and bool reductions": {
            f"{method} {columns} columns {dtype} {lengths}": make(reducing, method, dtype, columns, lengths)
            for method, dtype in itertools.product(("max", "sum"), integers)
            for columns, lengths in (
                (1, "short"),
                (1, "medium"),
                (8, "medium"),
                (256, "short"),
                (256, "long"),
            )
        },
        "overflowing the cache": {"64 KiB each": overflowing_the_cache},
        "take_rows of a 3-D slice": {"2 of 2,000 rows": two_rows_of_a_slice},
    }


RACES: dict[str, Races] = {
    "cpu": on_cpu(),
    "cuda": {"concat of 2,000 pieces": {"tensors": functools.partial(many_pieces, "cuda", True)}},
}
