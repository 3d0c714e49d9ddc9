"""Operators, reductions along axes and fused functions, each beside its peers."""

import functools
import itertools
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import gotensor as gt
import numpy as np
import torch

from .races import Race, Races

INPUT_BYTES = 48_000_000
WIDE, NARROW = 3000, 10  # columns
IMAGES = (64, 224, 224, 3)

OPERATORS = {
    "float32": ("a + b", "a * 2", "a / b", "a - b[0]", "a * b[:, :1]", "-a", "a ** 2", "a > b", "a > 1.5"),
    "float64": ("a * b", "a / b", "a <= b"),
    "float16": ("a + b", "a > b"),
    "int64": ("a + b", "a * b", "a == b"),
    "int32": ("a * b", "a & b", "a < 50"),
    "uint8": ("a + b", "a * 2", "a > b"),
    "bool": ("a | b", "~a"),
}
# These take much arithmetic for each byte, so they run in one order only.
COSTLY = {"float32": ("a ** b", "a // b", "a % b"), "int32": ("a // b", "a % 7"), "int64": ("a // 7",)}
REDUCTIONS = {
    "float32": ("sum", "mean", "max", "argmax"),
    "float64": ("sum",),
    "float16": ("max",),
    "int32": ("sum",),
    "uint8": ("min",),
    "bool": ("any",),
}


@functools.lru_cache(2)
def numbers(dtype: str, seed: int, size: int) -> np.ndarray:
    """Floats from 1 to 2, integers from 1 to 100, or bools."""
    random, count = np.random.default_rng(seed), size // np.dtype(dtype).itemsize
    if np.dtype(dtype).kind == "f":
        return (random.random(count, np.float32) + 1).astype(dtype)
    whole = random.integers(1, 101, count, np.uint8)
    return whole > 50 if dtype == "bool" else whole.astype(dtype)


@functools.lru_cache(1)
def addends(dtype: str, size: int) -> np.ndarray:
    """Small whole numbers, whose sums are exact in any order. No bool is true, so that no search ends early."""
    count = size // np.dtype(dtype).itemsize
    whole = np.random.default_rng(0).integers(-8, 9, count, np.int8)
    return whole > 8 if dtype == "bool" else whole.astype(dtype)


def operating(expression: str, dtype: str, order: str) -> Race:
    step = eval(f"lambda a, b: {expression}")
    a, b = (numbers(dtype, seed, INPUT_BYTES).reshape(-1, WIDE, order=order) for seed in (0, 1))
    tensors = torch.from_numpy(a), torch.from_numpy(b)
    return Race(
        lambda: step(gt.asarray(a), gt.asarray(b)),
        {"": lambda: step(a, b)},
        {"torch": {"": lambda: step(*tensors)}},
        tolerance=1e-6,
        bytes_read=a.nbytes + b.nbytes * expression.endswith("b"),
    )


def reducing(name: str, dtype: str, columns: int, order: str, axis: int | None) -> Race:
    x = addends(dtype, INPUT_BYTES).reshape(-1, columns, order=order)
    tensor, method = torch.from_numpy(x), {"max": "amax", "min": "amin"}.get(name, name)
    theirs = {"": lambda: np.asarray(getattr(x, name)(axis))}
    others = {"": lambda: getattr(tensor, method)(*(() if axis is None else (axis,)))}
    if name == "sum" and axis is not None and x.dtype.kind == "f":
        ones = np.ones(x.shape[axis], dtype)
        theirs["product"] = lambda: x @ ones if axis else ones @ x
    return Race(lambda: getattr(gt, name)(x, axis), theirs, {"torch": others}, 1e-6, x.nbytes)


def blend(where: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b, c: where(a > 0, a * b + c, c * 0.5)


def blending() -> Race:
    import numexpr

    numexpr.set_num_threads(gt.get_num_threads())
    a, b, c = arrays = [numbers("float32", seed, INPUT_BYTES) - 1.5 for seed in range(3)]
    tensors = [torch.from_numpy(array) for array in arrays]
    fused, compiled = gt.fuse(blend(gt.where)), torch.compile(blend(torch.where), dynamic=False)
    names = {"a": a, "b": b, "c": c, "half": np.float32(0.5)}  # 0.5 would make numexpr work in float64
    return Race(
        lambda: fused(*arrays),
        {"": lambda: blend(np.where)(*arrays)},
        {
            "torch": {"": lambda: blend(torch.where)(*tensors)},
            "torch.compile": {"": lambda: compiled(*tensors)},
            "numexpr": {"": lambda: numexpr.evaluate("where(a > 0, a * b + c, c * half)", names)},
        },
        tolerance=1e-6,
        bytes_read=3 * a.nbytes,
    )


def normalising() -> Race:
    pixels = np.random.default_rng(0).integers(0, 256, IMAGES, np.uint8)
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    fused = gt.fuse(lambda x, mean, std: (x.astype("float32") / 255 - mean) / std)

    def as_written(x: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
        return ((x.permute(0, 3, 1, 2).float() / 255 - mean) / std).contiguous()

    def folded(x: torch.Tensor, mean: torch.Tensor, std: torch.Tensor) -> torch.Tensor:
        return (x.permute(0, 3, 1, 2).contiguous() * (1 / (255 * std))).sub_(mean / std)

    tensors = [torch.from_numpy(array) for array in (pixels, mean, std)]
    ways = {"as written": as_written, "folded": folded}
    return Race(
        lambda: fused(gt.asarray(pixels).permute(0, 3, 1, 2), mean, std),
        {},
        {
            "torch": {name: functools.partial(way, *tensors) for name, way in ways.items()},
            "torch.compile": {
                name: functools.partial(torch.compile(way, dynamic=False), *tensors)
                for name, way in ways.items()
            },
        },
        tolerance=1e-6,
        bytes_read=pixels.nbytes,
    )


FIRST_CALL = """
import time
import gotensor as gt

ones = gt.full(24, 1.0)
start = time.perf_counter()
result = gt.fuse(lambda a, b, c: gt.where(a > 0, a * b + c, c * 0.5))(ones, ones, ones)
print(time.perf_counter() - start)
assert result.tolist() == [2] * 24
"""


def first_call_seconds() -> float:
    """Time it in a new process, where nothing is cached."""
    return float(subprocess.run([sys.executable, "-c", FIRST_CALL], check=True, capture_output=True).stdout)


RACES: Races = {
    "operator": {
        f"{expression}, {dtype} {order}": functools.partial(operating, expression, dtype, order)
        for dtype in OPERATORS
        for table, orders in ((OPERATORS, "CF"), (COSTLY, "C"))
        for expression, order in itertools.product(table.get(dtype, ()), orders)
    },
    "axis reduction": {
        f"{name}({axis}), {columns} columns {dtype} {order}": functools.partial(
            reducing, name, dtype, columns, order, axis
        )
        for dtype, names in REDUCTIONS.items()
        for name, columns, order, axis in itertools.product(names, (WIDE, NARROW), "CF", (None, 0, 1))
        if columns == WIDE or (dtype == "float32" and axis is not None)
    },
    "fused where": {"12M float32": blending},
    "fused images": {"64 of 224x224": normalising},
}
