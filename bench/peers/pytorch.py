"""torch, eager and compiled, on the CPU or a GPU."""

import functools
from typing import Any

import torch
from torch import Tensor

from ..inputs import FEATURES, OVERLAP, THRESHOLD, WINDOW
from ..ours import Formulation
from . import segments
from .segments import bounds, by_slice

IDENTITIES = {"amax": -torch.inf, "amin": torch.inf, "sum": 0, "mean": 0}


def scatter(x: Tensor, ids: Tensor, rows: int, kind: str) -> Tensor:
    result = x.new_full((rows, x.shape[1]), IDENTITIES[kind])
    return result.scatter_reduce_(0, ids[:, None].expand_as(x), x, kind, include_self=kind != "mean")


def reductions(kind: str) -> dict[str, Formulation]:
    def widened(x: Tensor) -> Tensor:
        return x.float() if kind in ("sum", "mean") else x  # a float16 total would stop growing

    def segment_reduce(xp: Any, x: Tensor, ids: Tensor) -> Tensor:
        name, offsets = kind.removeprefix("a"), bounds(xp, ids)
        return torch.segment_reduce(widened(x), name, offsets=offsets, unsafe=True).to(x.dtype)

    def scatter_reduce(xp: Any, x: Tensor, ids: Tensor) -> Tensor:
        return scatter(widened(x), ids, int(ids[-1]) + 1, kind).to(x.dtype)

    def index_reduce(xp: Any, x: Tensor, ids: Tensor) -> Tensor:
        values = widened(x)
        result = values.new_full((int(ids[-1]) + 1, x.shape[1]), IDENTITIES[kind])
        if kind == "sum":
            return result.index_add_(0, ids, values).to(x.dtype)
        return result.index_reduce_(0, ids, values, kind, include_self=kind != "mean").to(x.dtype)

    return {way.__name__: way for way in (segment_reduce, scatter_reduce, index_reduce)}


def any_above(x: Tensor) -> Tensor:
    return x.amax(1) > THRESHOLD


def flag(xp: Any, logits: Tensor) -> tuple[Tensor, Tensor]:
    probs = logits.sigmoid_()
    return probs, any_above(probs)


def filter_rows(xp: Any, x: Tensor, mask: Tensor) -> Tensor:
    return x.index_select(0, mask.nonzero()[:, 0])


def copy_rows(x: Tensor, ranges: Tensor) -> Tensor:
    lengths = ranges[:, 1] - ranges[:, 0]
    rows = (ranges[:, 1] - lengths.cumsum(0)).repeat_interleave(lengths)
    rows += torch.arange(len(rows), device=x.device)
    return x.index_select(0, rows)


def row_ranges(mask: Tensor) -> Tensor:
    padded = torch.nn.functional.pad(mask, (1, 1))
    return (padded[1:] != padded[:-1]).nonzero().view(-1, 2)


def pool_by_product(hidden: Tensor, attention: Tensor) -> Tensor:
    weights = attention.to(hidden.dtype)[:, None]
    return (weights @ hidden)[:, 0] / weights.sum(2)


def pool_by_sum(hidden: Tensor, attention: Tensor) -> Tensor:
    weights = attention.to(hidden.dtype)[:, :, None]
    return (weights * hidden).sum(1) / weights.sum(1)


def create_seq_ids(rows: int, device: str) -> Tensor:
    table = torch.zeros((rows, 3), dtype=torch.int32, device=device)
    table[:, 0], table[:, 2] = torch.arange(rows, dtype=torch.int32, device=device), FEATURES - 1
    return table


def offset_seq_ids(table: Tensor) -> Tensor:
    table[:, 0].add_(1)
    return table


def windows(tokens: Tensor, offsets: Tensor, device: str) -> tuple[Tensor, Tensor, Tensor]:
    lengths, step = offsets.diff(), WINDOW - OVERLAP
    counts = (lengths - OVERLAP - 1).clamp_(min=0) // step + 1
    documents = torch.repeat_interleave(counts)
    first = (torch.arange(len(documents), device=device) - (counts.cumsum(0) - counts)[documents]) * step
    used = (lengths[documents] - first).clamp_(max=WINDOW)
    sliding = torch.nn.functional.pad(tokens, (0, WINDOW)).unfold(0, WINDOW, 1)
    mask = (torch.arange(WINDOW, device=device) < used[:, None]).to(tokens.dtype)
    ids = sliding.index_select(0, offsets[documents] + first).mul_(mask)
    return ids, mask, torch.stack([documents, first, first + used - 1], 1)


MAXIMA = reductions("amax") | segments.MAXIMA
EAGER = {
    "sigmoid": lambda x: torch.sigmoid(x),
    "astype": lambda x, other_dtype: x.to(getattr(torch, other_dtype)),
    "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
    "transpose": lambda x: x.T.clone(memory_format=torch.contiguous_format),
    "threshold": lambda x: x > THRESHOLD,
    "threshold_by_row": {"amax": any_above, "any": lambda x: (x > THRESHOLD).any(1)},
    "softmax": lambda x: x.softmax(1),
    "topk": lambda x, k: x.topk(k) if k > 1 else x.max(1, keepdim=True),
    "copy_rows": copy_rows,
    "filter_rows": {"index_select": filter_rows, "index": lambda x, mask: x[mask]},
    "take_rows": {
        "index_select": lambda x, indices: x.index_select(0, indices),
        "index": lambda x, indices: x[indices],
    },
    "concat": lambda head, tail: torch.cat((head, tail)),
    "mean_pool": {"matmul": pool_by_product, "sum": pool_by_sum},
    "reduce_max": MAXIMA,
    "reduce_min": reductions("amin") | segments.MINIMA,
    "reduce_sum": reductions("sum") | {"by slice": by_slice(lambda _, rows, start: rows.sum(0))},
    "reduce_mean": reductions("mean") | {"by slice": by_slice(lambda _, rows, start: rows.mean(0))},
    "reduce_argmax": segments.ARGMAXIMA,
    "row_ranges": row_ranges,
    "create_seq_ids": create_seq_ids,
    "offset_seq_ids": offset_seq_ids,
    "windows": windows,
} | segments.jobs(MAXIMA, flag, filter_rows)


@functools.cache
def compiled(function: Formulation) -> Formulation:
    """Sizes that depend on the data stay outside the function, so that its graph has no break."""
    return torch.compile(function, dynamic=False)


def detect_by_scatter(x: Tensor, ids: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    return flag(torch, scatter(x, ids, rows, "amax"))


def detect_by_position(x: Tensor, edges: Tensor, longest: int) -> tuple[Tensor, Tensor]:
    first, last = edges[:-1], edges[1:] - 1
    rows = [x[torch.minimum(first + position, last)] for position in range(longest)]
    return flag(torch, functools.reduce(torch.maximum, rows))


def job_by_scatter(x: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    probs, keep = compiled(detect_by_scatter)(x, ids, int(ids[-1]) + 1)
    return probs, filter_rows(torch, probs, keep)


def job_by_position(x: Tensor, ids: Tensor) -> tuple[Tensor, Tensor] | None:
    edges = bounds(torch, ids)
    if (longest := int(edges.diff().max())) > segments.FEW:
        return None
    probs, keep = compiled(detect_by_position)(x, edges, longest)
    return probs, filter_rows(torch, probs, keep)


COMPILED = {"fused_job": {"scatter": job_by_scatter, "by position": job_by_position}}
