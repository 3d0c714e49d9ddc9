"""An exact search of embeddings, beside faiss and torch."""

import functools
from typing import Any

import gotensor as gt
import numpy as np
import torch

from .races import Race, Races

CORPUS, K = (150_000, 384), 10
ONE, EIGHT = "search, one query", "search, eight queries"


def searching(count: int) -> Race:
    import faiss

    faiss.omp_set_num_threads(gt.get_num_threads())
    random = np.random.default_rng(0)
    corpus, queries = (random.standard_normal(shape, np.float32) for shape in (CORPUS, (count, CORPUS[1])))
    rows, asked = torch.from_numpy(corpus), torch.from_numpy(queries)
    index = faiss.IndexFlatIP(CORPUS[1])
    index.add(corpus)

    def by_faiss(blas_threshold: int) -> Any:
        faiss.cvar.distance_compute_blas_threshold = blas_threshold
        return index.search(queries, K)

    return Race(
        lambda: gt.search(queries, corpus, K),
        {},
        {
            "faiss": {"loops": lambda: by_faiss(2**31 - 1), "BLAS": lambda: by_faiss(0)},
            "torch": {
                "by query": lambda: tuple(torch.topk(asked @ rows.T, K)),
                "by row": lambda: tuple(torch.topk((rows @ asked.T).T, K)),
            },
        },
        tolerance=1e-5,
        bytes_read=corpus.nbytes,
    )


RACES: Races = {
    kind: {"150000x384 float32": functools.partial(searching, count)}
    for kind, count in ((ONE, 1), (EIGHT, 8))
}
