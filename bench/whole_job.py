"""Time the whole way from text to vectors with MiniLM: examples/semantic_search.py beside sentence-transformers."""

import argparse
import functools
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gotensor as gt
import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tqdm import tqdm

from examples.semantic_search import LENGTH, MODEL, Embedder

from .report import machine
from .timing import wait_for_idle_threads

OURS, AS_IT_COMES = "gotensor", "sentence-transformers as it comes"
OTHER_BATCH_SIZES = (4, 8, 16, 64)  # its own is 32
TARGET, TOLERANCE = 1.4, 1e-4


def paragraphs(text: str, tokenizer: Any, count: int) -> tuple[list[str], list[int]]:
    """Draw paragraphs, and count their tokens. Each fits one window, since the peer would drop the rest of it."""
    distinct = sorted({" ".join(paragraph.split()) for paragraph in text.split("\n\n")} - {""})
    random.Random(0).shuffle(distinct)
    lengths = {paragraph: len(tokenizer(paragraph, verbose=False).input_ids) for paragraph in distinct}
    chosen = [paragraph for paragraph in distinct if lengths[paragraph] <= LENGTH][:count]
    return chosen, [lengths[paragraph] for paragraph in chosen]


def race(ways: dict[str, Callable[[list[str]], Any]], texts: list[str], rounds: int) -> dict[str, float]:
    """Give each way's median time. They take turns, and every result is held to the first."""
    for way in ways.values():
        way(texts[:32])
    times: dict[str, list[float]] = {name: [] for name in ways}
    first = None
    for name in tqdm([*ways] * rounds, desc="Timing", unit="run"):
        wait_for_idle_threads()
        start = time.perf_counter()
        vectors = ways[name](texts)
        times[name].append(time.perf_counter() - start)
        first = vectors if first is None else first
        if not (difference := np.abs(vectors - first).max()) <= TOLERANCE:
            sys.exit(f"the vectors of {name} differ from gotensor's by {difference:.1e}")
    return {name: statistics.median(samples) for name, samples in times.items()}


def report(seconds: dict[str, float]) -> str:
    speedups = {name: taken / seconds[OURS] for name, taken in seconds.items()}
    usual, best = speedups[AS_IT_COMES], min(ratio for name, ratio in speedups.items() if name != OURS)
    lines = ["| Way | Seconds | Over gotensor's |", "|---|---|---|"]
    lines += [f"| {name} | {seconds[name]:.2f} | {ratio:.2f} |" for name, ratio in speedups.items()]
    lines += [
        "",
        f"Speed over {AS_IT_COMES}: {usual:.2f}, for a target of {TARGET}: {'met' if usual >= TARGET else 'missed'}.",
        f"Speed over its best batch size: {best:.2f}, for a target of 1: {'met' if best > 1 else 'missed'}.",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.whole_job", description=__doc__)
    parser.add_argument(
        "--file", type=Path, help="UTF-8 text to draw from; by default Python's documentation"
    )
    parser.add_argument("--paragraphs", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=gt.get_num_threads(), help="for both libraries")
    options = parser.parse_args()
    if min(options.paragraphs, options.rounds, options.threads) < 1:
        parser.error("--paragraphs, --rounds and --threads must be at least 1")
    try:
        text = options.file.read_text("utf-8-sig") if options.file else "\n\n".join(topics.values())
    except (OSError, UnicodeError) as error:
        sys.exit(f"cannot read {options.file}: {error}")
    gt.set_num_threads(options.threads)
    torch.set_num_threads(options.threads)

    ours = Embedder()
    theirs = SentenceTransformer(MODEL, device=ours.device)
    texts, lengths = paragraphs(text, ours.tokenizer, options.paragraphs)
    if not texts:
        sys.exit(f"no paragraph fits in {LENGTH} tokens")
    ways = {OURS: lambda texts: ours.embed(texts).to_numpy(), AS_IT_COMES: theirs.encode}
    for size in OTHER_BATCH_SIZES:
        ways[f"sentence-transformers, batches of {size}"] = functools.partial(theirs.encode, batch_size=size)
    seconds = race(ways, texts, options.rounds)
    print(machine(ours.device))
    print(f"{len(texts)} paragraphs of {min(lengths)} to {max(lengths)} tokens, {sum(lengths):,} in all.\n")
    print(report(seconds))


if __name__ == "__main__":
    main()
