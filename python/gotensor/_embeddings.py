"""From a model's token vectors to embeddings, and from those to their nearest neighbours."""

from __future__ import annotations  # _guests.py reads them

from ._arguments import DTYPE_CODES, ArrayLike, StreamLike, choice, integer
from ._core import run, run_linear
from ._tensor import Tensor

# In the order of their codes in gotensor.h.
_POOL_MODES = ("mean", "max", "first", "last")
_METRICS = ("dot", "cosine")


def pool(
    hidden: ArrayLike,
    mask: ArrayLike,
    mode: str = "mean",
    normalize: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`, over the tokens whose `mask` is not 0.

    `mode` takes their "mean", their "max", or the "first" or "last" of them; no tokens gives zeros. With
    `normalize` each result is then scaled to length 1.
    """
    code = choice("mode", mode, _POOL_MODES)
    return run_linear("pool", (hidden, mask), code, normalize=bool(normalize), out=out, stream=stream)


def mean_pool(
    hidden: ArrayLike,
    mask: ArrayLike,
    normalize: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`: the mean of the tokens whose `mask` is not 0.

    With `normalize` each result is then scaled to length 1. Masked tokens never reach the result, even if
    they are NaN, and no tokens gives zeros.
    """
    return run_linear("mean_pool", (hidden, mask), normalize=bool(normalize), out=out, stream=stream)


def normalize(x: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Scale floats to length 1 along the last axis, however large or small they are. Zeros stay zeros."""
    return run_linear("normalize", (x,), out=out, stream=stream)


def search(
    queries: ArrayLike, corpus: ArrayLike, k: int, metric: str = "dot", *, stream: StreamLike = None
) -> tuple[Tensor, Tensor]:
    """Give the float32 scores and the int64 rows of the `k` best rows of `corpus` for each query.

    `queries` is `(n, dim)` or `(dim,)`. `corpus` is `(rows, dim)`, of float32, float16, bfloat16 or int8, and
    decides the device. `metric` is "dot" or "cosine". The results are ordered as by `topk`.
    """
    if isinstance(corpus, list | tuple):  # which has no dtype of its own
        corpus = run_linear("astype", (corpus,), DTYPE_CODES["float32"], stream=stream)
    code = choice("metric", metric, _METRICS)
    return run("search", (queries, corpus), integer(k), code, stream=stream)
