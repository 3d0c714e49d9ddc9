"""Check one case against the peers, then time it."""

import dataclasses
import functools
import importlib
import inspect
import itertools
import math
import re
import statistics
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gotensor as gt
import gotensor.torch as gtt
import numpy as np
import threadpoolctl
import torch

from . import computing, peers
from .cases import CALLS, FIRST_CALL, JOBS, RACES, STREAMING, Case
from .inputs import Inputs
from .ours import AS_GUEST, OPERATIONS, Formulation
from .timing import Contender, race, wait_for_idle_threads

COPY, IN_STEPS = "copy", "five steps"
RIVALS = {"cpu": ("NumPy", "torch"), "cuda": ("CuPy", "torch")}
BEYOND_CACHE = 40_000_000
BLOCK, SAMPLE = 1 << 18, 1 << 14  # in elements


@dataclasses.dataclass
class Result:
    case: Case
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)  # empty if gotensor failed
    formulations: dict[str, str] = dataclasses.field(default_factory=dict)
    problems: list[str] = dataclasses.field(default_factory=list)
    scratch: int | None = None
    confirmed: bool = False  # a peer has matched the whole result

    def record(self, ours: Contender, *rivals: Contender) -> None:
        """Keep the fastest contender of each library."""
        for contender in (ours, *rivals):
            if contender.seconds <= self.seconds.get(contender.library, math.inf):
                self.seconds[contender.library] = contender.seconds
                self.formulations[contender.library] = contender.formulation

    def speedup(self, *libraries: str) -> float | None:
        """Give how many times as fast gotensor is as the fastest of them, if they were all measured."""
        if not {"gotensor", *libraries} <= self.seconds.keys():
            return None
        return min(self.seconds[library] for library in libraries) / self.seconds["gotensor"]


def as_tensors(result: Any) -> list[torch.Tensor]:
    return [torch.from_dlpack(part) for part in (result if isinstance(result, tuple) else (result,))]


def agree(
    case: Case, inputs: Inputs, ours: list[torch.Tensor], theirs: list[torch.Tensor], whole: bool
) -> bool:
    """Compare every row, or just a spread of them."""
    if [(part.shape, part.dtype) for part in ours] != [(part.shape, part.dtype) for part in theirs]:
        return False
    rows = slice(None, None, 1 if whole else ours[0].numel() // SAMPLE + 1)
    ours, theirs = ([part[rows] for part in parts] for parts in (ours, theirs))
    if case.operation == "topk":  # the peers break ties as they like
        ours, theirs = ([values, inputs.x[rows].gather(1, indices)] for values, indices in (ours, theirs))
    for mine, other in zip(ours, theirs, strict=True):
        step = max(1, BLOCK * (1 if inputs.device == "cpu" else 256) // math.prod(mine.shape[1:]))
        for a, b in zip(mine.split(step), other.split(step), strict=True):
            if not (close(a, b, *tolerances(case)) if a.is_floating_point() else torch.equal(a, b)):
                return False
    return True


def alike(ours: list[torch.Tensor], theirs: Any, tolerance: float) -> bool:
    return all(
        (mine.dtype, mine.shape) == (other.dtype, other.shape)
        and (
            torch.equal(mine, other)
            or (mine.is_floating_point() and close(mine, other, tolerance, tolerance))
        )
        for mine, other in zip(ours, as_tensors(theirs), strict=True)
    )


def tolerances(case: Case) -> tuple[float, float]:
    """Give the relative and absolute one. Those of sums allow for peers that add naively."""
    relative = 2e-5 if case.shape.dtype == "float32" else 4e-3
    if case.operation in ("reduce_sum", "reduce_mean", "mean_pool"):
        return max(relative, 1e-3 if case.segments == "huge" else 0), relative
    inexact = ("sigmoid", "call sigmoid", "call exchange", "softmax", "detect", *JOBS)
    return (relative, 1e-7) if case.operation in inexact else (0, 0)


def close(a: torch.Tensor, b: torch.Tensor, relative: float, absolute: float) -> bool:
    """It is torch.allclose for finite values, in fewer passes."""
    a, b = (a, b) if a.dtype == torch.float64 else (a.float(), b.float())
    return bool((a - b).abs_().sub_(b.abs(), alpha=relative).max() <= absolute)


def bytes_moved(case: Case, inputs: Inputs, results: list[torch.Tensor]) -> int:
    """Count what must be read and written: rows and tokens that are left out are not counted."""
    written, read = sum(part.nbytes for part in results), case.shape.nbytes
    if case.operation == "copy_rows":
        read = written + inputs.ranges.nbytes
    elif case.operation == "mean_pool":
        read = int(read * inputs.attention.mean()) + inputs.attention.nbytes
    elif case.segments:
        read += inputs.ids.nbytes
    return read + written


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def scratch_bytes(ours: Contender) -> int:
    """Give how far resident memory peaks during a call, from an empty cache, beyond its results."""
    gt.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, results = resident_bytes("VmRSS"), as_tensors(eval(ours.statement, ours.names))
    return max(0, resident_bytes("VmHWM") - before - sum(part.nbytes for part in results))


def bound(library: str, arrays: str, function: Formulation, inputs: Inputs, name: str = "") -> Contender:
    names = {key: inputs.argument(key, arrays) for key in inspect.signature(function).parameters}
    return Contender(library, f"function({', '.join(names)})", names | {"function": function}, name)


class Bench:
    def __init__(self, device: str) -> None:
        self.device = device
        self.synchronize = (lambda: None) if device == "cpu" else torch.cuda.synchronize
        self._outclassed: set[tuple[Any, ...]] = set()

    def run(self, cases: list[Case]) -> Iterator[Result]:
        warnings.filterwarnings("ignore", "index_reduce")
        for shape, group in itertools.groupby(cases, lambda case: case.shape):
            inputs = Inputs(shape, self.device)
            for case in group:
                inputs.segments, result = case.segments, Result(case)
                try:
                    if case.variant:
                        self._measure_race(result, inputs)
                    elif case.operation == FIRST_CALL:
                        samples = [computing.first_call_seconds() for _ in range(5)]
                        result.seconds, result.formulations = (
                            {"gotensor": statistics.median(samples)},
                            {"gotensor": ""},
                        )
                    else:
                        self._measure(result, inputs)
                except Exception as error:
                    result.seconds.clear()
                    result.problems.append(f"gotensor failed: {error!r}")
                yield result
            del inputs
            self._empty_caches()

    def _empty_caches(self) -> None:
        gt.empty_cache()
        torch.cuda.empty_cache()
        if "cupy" in sys.modules:
            sys.modules["cupy"].get_default_memory_pool().free_all_blocks()

    def _measure(self, result: Result, inputs: Inputs) -> None:
        case = result.case
        if case.operation in CALLS:
            ours = self._call(case, "gotensor", inputs)
        elif case.guest:
            ours = bound("gotensor", "torch", AS_GUEST[case.operation], inputs)
        else:
            ours = bound("gotensor", "gotensor", OPERATIONS[case.operation], inputs)
        values = as_tensors(ours.call(self.synchronize))
        rivals = [self._best(result, inputs, library, values) for library in peers.PEERS[self.device]]
        contenders, moved = [ours, *filter(None, rivals)], bytes_moved(case, inputs, values)
        del values
        if not result.confirmed:
            raise ValueError("no peer confirms its result")
        if case.operation == "fused_job" and not case.guest:
            contenders.append(bound(IN_STEPS, "gotensor", OPERATIONS["five_steps"], inputs))
            contenders[-1].call(self.synchronize)
        large = case.shape.nbytes >= BEYOND_CACHE
        races_cpu_copy = large and self.device == "cpu" and case.operation in STREAMING
        if races_cpu_copy:
            result.scratch = scratch_bytes(ours)
        if large and case.operation in STREAMING:
            contenders += self._copies(inputs, moved)
        ours.call(self.synchronize)
        run_rounds = functools.partial(
            race, contenders, synchronize=self.synchronize, waits=case.operation != "call queue"
        )
        has_own_target = races_cpu_copy or (case.operation in (*JOBS, *CALLS) and not large)
        run_rounds(15 if has_own_target and case.shape.nbytes < 10 * BEYOND_CACHE else 3)
        if case.shape.nbytes < 10 * BEYOND_CACHE and any(
            2 / 3 < other.seconds / ours.seconds < 3 / 2 for other in contenders[1:]
        ):
            run_rounds(4)  # a close call
        result.record(*contenders)

    def _copies(self, inputs: Inputs, moved: int) -> list[Contender]:
        source, to = inputs.copy_buffers(moved)
        copies = [
            Contender(COPY, "to.copy_(source)", {"to": to, "source": source}, "torch"),
            Contender(
                COPY, "source.copy(out=to)", {"to": gt.asarray(to), "source": gt.asarray(source)}, "ours"
            ),
        ]
        for copy in copies:
            copy.call(self.synchronize)
        return copies

    def _measure_race(self, result: Result, inputs: Inputs) -> None:
        calls = RACES[self.device][result.case.operation][result.case.variant]()
        ours, right = Contender("gotensor", "call()", {"call": calls.ours}), []
        values = as_tensors(ours.call(self.synchronize))
        for library, formulations in ({RIVALS[self.device][0]: calls.theirs} | calls.others).items():
            for name, call in formulations.items():
                rival = Contender(library, "call()", {"call": call}, name)
                if (theirs := rival.call(self.synchronize)) is None:
                    continue
                if not alike(values, theirs, calls.tolerance):
                    result.problems.append(f"{library} {name} gives a different result")
                    continue
                if library == "torch.compile":
                    rival.call(self.synchronize)  # the first call compiled it
                right.append(rival)
        if not right:
            raise ValueError("no peer confirms its result")
        result.confirmed = True
        if calls.bytes_read:
            right += self._copies(inputs, calls.bytes_read + sum(part.nbytes for part in values))
        del values, theirs
        race([ours, *right], 7, self.synchronize, waits=True)
        result.record(ours, *right)

    def _call(self, case: Case, library: str, inputs: Inputs) -> Contender:
        arrays = "torch" if case.guest else library.lower()
        names = {"gt": gtt if case.guest else gt, "np": np, "torch": torch}
        names |= {"array": inputs.x.cpu().numpy(), "tensor": inputs.x}
        names |= {name: inputs.argument(name, arrays) for name in ("x", "xp")}
        if self.device == "cuda":
            names |= {
                "gtc": importlib.import_module("gotensor.cupy"),
                "cupy_array": inputs.argument("x", "cupy"),
            }
        return Contender(library, CALLS[case.operation][library], names)

    def _candidates(self, case: Case, library: str, inputs: Inputs) -> Iterator[Contender]:
        module, table, arrays = peers.PEERS[self.device][library]
        if library in CALLS.get(case.operation, ()):
            yield self._call(case, library, inputs)
        for name, function in peers.formulations(module, table, case.operation).items():
            if kind_of(case, library, name) not in self._outclassed:
                yield bound(library, arrays, function, inputs, name)

    def _best(
        self, result: Result, inputs: Inputs, library: str, ours: list[torch.Tensor]
    ) -> Contender | None:
        """Give a library's fastest formulation that agrees with gotensor, and note those that do not."""
        case, right = result.case, []
        try:
            candidates = list(self._candidates(case, library, inputs))
        except Exception as error:
            result.problems.append(f"{library} failed: {error!r}")
            return None
        wait_for_idle_threads()
        for candidate in candidates:
            label = f"{library} {candidate.formulation}".strip()
            try:
                theirs = candidate.call(self.synchronize)
                if theirs is None:
                    continue
                if not agree(case, inputs, ours, as_tensors(theirs), whole=not result.confirmed):
                    result.problems.append(f"{label} gives a different result")
                    continue
                result.confirmed = True
                del theirs
                if candidate.estimate < 0.02 or case.operation in JOBS or self.device != "cpu":
                    candidate.call(self.synchronize)  # the first call may have compiled it
                right.append(candidate)
            except Exception as error:
                result.problems.append(f"{label} failed: {error!r}")
        best = min(right, key=lambda candidate: candidate.estimate, default=None)
        for candidate in right:
            if candidate.estimate > max(2 * best.estimate, 0.002):
                self._outclassed.add(kind_of(case, library, candidate.formulation))
        return best


def kind_of(case: Case, library: str, formulation: str) -> tuple[Any, ...]:
    """A formulation far behind its library's best is not tried again on more rows of the same kind."""
    return case.operation, case.segments, dataclasses.replace(case.shape, rows=0), library, formulation


def use_threads(threads: int) -> None:
    gt.set_num_threads(threads)
    torch.set_num_threads(threads)
    threadpoolctl.threadpool_limits(threads, "blas")


def measure_all(device: str, cases: list[Case], threads: int) -> tuple[str, list[Result]]:
    """Give the instruction set in use and the results, and print each as it comes."""
    use_threads(threads)
    results = []
    for result in Bench(device).run(cases):
        results.append(result)
        times = "  ".join(f"{library} {duration(seconds)}" for library, seconds in result.seconds.items())
        print(
            f"[{len(results)}/{len(cases)}] {result.case}: {times}", *result.problems, sep="\n  ", flush=True
        )
    return gt.build_info()["simd"], results


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"
