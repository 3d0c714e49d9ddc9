"""Time statements in turn, so that a change in the machine's speed falls on all of them."""

import contextlib
import dataclasses
import math
import os
import random
import statistics
import threading
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

BATCH_SECONDS = 0.001
WARM_UP_SECONDS = 0.002  # any library's first three or four calls after a pause are slower
WARM_UP_BELOW = 0.02
SLOW_SECONDS = 0.1


@dataclasses.dataclass
class Contender:
    library: str
    statement: str
    names: dict[str, Any]
    formulation: str = ""
    estimate: float = 0
    samples: list[float] = dataclasses.field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples) if self.samples else self.estimate

    def call(self, synchronize: Callable[[], None]) -> Any:
        """Run it once, for its result and an estimate of its time."""
        code = compile(self.statement, "<formulation>", "eval")
        synchronize()
        start = time.perf_counter()
        result = eval(code, self.names)
        synchronize()
        self.estimate = time.perf_counter() - start
        return result

    def sample(self, synchronize: Callable[[], None], waits: bool) -> None:
        timer, calls = timeit.Timer(self.statement, globals=self.names), 1
        wait_for_idle_threads()
        if self.seconds < WARM_UP_BELOW:  # wake its own workers, and fill the caches with its own data
            calls = warm_up(timer, synchronize)
        synchronize()
        seconds, start = timer.timeit(calls), time.perf_counter()
        if waits:
            synchronize()
        self.samples.append((seconds + time.perf_counter() - start) / calls)


def warm_up(timer: timeit.Timer, synchronize: Callable[[], None]) -> int:
    """Give the number of calls that then fills a batch."""
    calls, deadline = 1, time.perf_counter() + WARM_UP_SECONDS
    while True:
        start = time.perf_counter()
        timer.timeit(calls)
        synchronize()
        end = time.perf_counter()
        calls = math.ceil(calls * BATCH_SECONDS / (end - start))
        if end > deadline:
            return calls


def wait_for_idle_threads() -> None:
    """Let the last library's workers stop spinning. OpenBLAS's take longest, about a tenth of a second."""
    deadline = time.perf_counter() + 0.5
    while any_other_thread_runs() and time.perf_counter() < deadline:
        pass


def any_other_thread_runs() -> bool:
    for thread in set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}:
        with contextlib.suppress(OSError):  # it has ended
            if Path(f"/proc/self/task/{thread}/stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                return True
    return False


def race(contenders: list[Contender], rounds: int, synchronize: Callable[[], None], waits: bool) -> None:
    """Sample in turn; the first is gotensor.

    The order is shuffled, since a contender gains from following one that has left the same memory in the cache.
    """
    for _ in range(rounds):
        for contender in random.sample(contenders, len(contenders)):
            if not is_settled(contender, contenders[0]):
                contender.sample(synchronize, waits)


def is_settled(peer: Contender, ours: Contender) -> bool:
    """A slow peer that is far behind keeps what it has. It is judged by its best, since any call can stall."""
    times = [peer.estimate, *peer.samples]
    enough = SLOW_SECONDS if peer.samples else 20 * SLOW_SECONDS
    return min(times) > 3 * ours.seconds and min(times) * len(times) > enough
