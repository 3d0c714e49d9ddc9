"""Run the main job on a local Dask cluster, on logits that no one process ever holds whole."""

import argparse

import dask
import dask.array as da
import gotensor.dask as gd
import numpy as np
from dask.distributed import Client, LocalCluster

CLASSES, CHUNK_ROWS, ROWS_PER_MESSAGE = 10, 500_000, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    # These stand in for your own arrays, such as da.from_zarr(...). Messages straddle the chunks.
    shape, chunks = (options.rows, CLASSES), (CHUNK_ROWS, CLASSES)
    logits = da.random.default_rng(0).standard_normal(shape, chunks=chunks, dtype=np.float32) * 2 - 5
    seq_ids = da.arange(options.rows, chunks=CHUNK_ROWS) // ROWS_PER_MESSAGE

    cluster = LocalCluster(n_workers=options.workers, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster):
        probs, keep = gd.detect(logits, seq_ids, 0.5)
        flagged, by_class = dask.compute(keep.sum(), (probs > 0.5).sum(axis=0))

    print(f"{options.rows:,} rows in {logits.numblocks[0]} chunks on {options.workers} workers")
    print(f"flagged {flagged:,} of {len(keep):,} messages; by class: {by_class.tolist()}")


if __name__ == "__main__":
    main()
