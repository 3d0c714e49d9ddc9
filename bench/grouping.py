"""Reductions by unsorted ids and by offsets, beside torch and NumPy."""

import functools
import itertools

import gotensor as gt
import numpy as np
import torch

from . import computing
from .races import Call, Race, Races

IDS, SEGMENTS = 1_000_000, 100_000
WITH_SORT, REUSED, BY_OFFSETS = "unsorted ids", "unsorted ids, segments reused", "offsets"
LONGEST = {"1 to 4": 4, "1 to 20": 20, "1 to 300": 300, "1 to 1M": 1_000_000}


def by_ids(name: str, columns: int, reuses: bool) -> Race:
    x = computing.addends("float32", 4 * IDS * columns).reshape(IDS, columns)
    ids = np.random.default_rng(0).integers(0, SEGMENTS, IDS)
    segments, reduce = gt.segments(ids, SEGMENTS), getattr(gt, f"reduce_{name}")
    rows, index = torch.from_numpy(x), torch.from_numpy(ids)
    expanded = index[:, None].expand_as(rows)  # for which torch sorts, and uses every thread

    def start() -> torch.Tensor:
        return torch.full((SEGMENTS, columns), 0.0 if name == "sum" else -torch.inf)

    theirs: dict[str, Call] = {
        "scatter_reduce_": lambda: start().scatter_reduce_(
            0, expanded, rows, "sum" if name == "sum" else "amax"
        )
    }
    if name == "sum":
        theirs["index_add_"] = lambda: start().index_add_(0, index, rows)
    else:
        theirs["index_reduce_"] = lambda: start().index_reduce_(0, index, rows, "amax")
    return Race(lambda: reduce(x, segments if reuses else gt.segments(ids, SEGMENTS)), {}, {"torch": theirs})


def by_offsets(name: str, columns: int, longest: int) -> Race:
    x = computing.addends("float32", computing.INPUT_BYTES).reshape(-1, columns)
    ends = np.random.default_rng(0).integers(1, longest + 1, 4 * len(x) // longest + 9).cumsum()
    offsets = np.concatenate([[0], ends[ends < len(x)], [len(x)]])
    segments, reduce = gt.segments(offsets=offsets), getattr(gt, f"reduce_{name}")
    rows, bounds, lengths = torch.from_numpy(x), torch.from_numpy(offsets), np.diff(offsets)

    def argmax() -> np.ndarray:
        is_highest = x == np.maximum.reduceat(x, offsets[:-1]).repeat(lengths, 0)
        return np.minimum.reduceat(np.where(is_highest, np.arange(len(x))[:, None], len(x)), offsets[:-1])

    by_torch = {"torch": {"": lambda: torch.segment_reduce(rows, name, offsets=bounds, unsafe=True)}}
    return Race(
        lambda: reduce(x, segments),
        {"": argmax} if name == "argmax" else {},
        {} if name == "argmax" else by_torch,
        tolerance=1e-6,
        bytes_read=x.nbytes + offsets.nbytes,
    )


RACES: Races = {
    **{
        kind: {
            f"{name}, {columns} columns": functools.partial(by_ids, name, columns, kind == REUSED)
            for columns, name in itertools.product((16, 64), ("sum", "max"))
        }
        for kind in (WITH_SORT, REUSED)
    },
    BY_OFFSETS: {
        f"{name}, {columns} columns, {lengths} rows": functools.partial(by_offsets, name, columns, longest)
        for name, widths in {
            "sum": (1, 10, 64, 384),
            "max": (1, 10, 64, 384),
            "mean": (384,),
            "argmax": (10,),
        }.items()
        for columns, (lengths, longest) in itertools.product(widths, LONGEST.items())
    },
}
