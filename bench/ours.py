"""Each operation as a gotensor user writes it.

Here and in `peers`, a formulation's parameters name the attributes of `Inputs` that it is given.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import gotensor as gt
import gotensor.torch as gtt
import torch

from .inputs import FEATURES, OVERLAP, THRESHOLD, WINDOW

Formulation: TypeAlias = Callable[..., Any]


def five_steps(x: gt.Tensor, ids: gt.Tensor) -> tuple[gt.Tensor, gt.Tensor]:
    probs = gt.sigmoid(gt.reduce_max(x, ids))
    return probs, gt.copy_rows(probs, gt.row_ranges(gt.threshold(probs, THRESHOLD, by_row=True)))


def fused_job(x: gt.Tensor, ids: gt.Tensor) -> tuple[gt.Tensor, gt.Tensor]:
    probs, keep = gt.detect(x, ids, THRESHOLD)
    return probs, gt.filter_rows(probs, keep)


def guest_job(x: torch.Tensor, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    probs, keep = gtt.detect(x, ids, THRESHOLD)
    return probs, gtt.filter_rows(probs, keep)


def offset_seq_ids(table: gt.Tensor) -> gt.Tensor:
    gt.offset_seq_ids(table, 1)
    return table


OPERATIONS: dict[str, Formulation] = {
    "sigmoid": lambda x: gt.sigmoid(x),
    "astype": lambda x, other_dtype: x.astype(other_dtype),
    "copy": lambda x: x.copy(),
    "transpose": lambda x: gt.transpose(x),
    "threshold": lambda x: gt.threshold(x, THRESHOLD),
    "threshold_by_row": lambda x: gt.threshold(x, THRESHOLD, by_row=True),
    "softmax": lambda x: gt.softmax(x),
    "topk": lambda x, k: gt.topk(x, k),
    "copy_rows": lambda x, ranges: gt.copy_rows(x, ranges),
    "filter_rows": lambda x, mask: gt.filter_rows(x, mask),
    "take_rows": lambda x, indices: gt.take_rows(x, indices),
    "concat": lambda head, tail: gt.concat((head, tail)),
    "mean_pool": lambda hidden, attention: gt.mean_pool(hidden, attention),
    "reduce_max": lambda x, ids: gt.reduce_max(x, ids),
    "reduce_min": lambda x, ids: gt.reduce_min(x, ids),
    "reduce_sum": lambda x, ids: gt.reduce_sum(x, ids),
    "reduce_mean": lambda x, ids: gt.reduce_mean(x, ids),
    "reduce_argmax": lambda x, ids: gt.reduce_argmax(x, ids),
    "detect": lambda x, ids: gt.detect(x, ids, THRESHOLD),
    "row_ranges": lambda mask: gt.row_ranges(mask),
    "create_seq_ids": lambda rows, device: gt.create_seq_ids(rows, FEATURES, device=device),
    "offset_seq_ids": offset_seq_ids,
    "windows": lambda tokens, offsets: gt.windows(tokens, offsets, WINDOW, overlap=OVERLAP),
    "five_steps": five_steps,
    "fused_job": fused_job,
}
AS_GUEST: dict[str, Formulation] = {"fused_job": guest_job}
