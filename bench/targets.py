"""The speed targets, and how the results stand against them."""

import dataclasses
from collections.abc import Callable, Iterable

from . import grouping, searching
from .awkward import RACES
from .cases import BY_SEGMENT, CALLS, FIRST_CALL, JOB_SHAPE, JOBS, STREAMING, Case
from .measure import BEYOND_CACHE, COPY, IN_STEPS, RIVALS, Result

PARITY = 1 / 1.05
LEAST_SHARE = 0.6  # of a copy's bandwidth, on the CPU


@dataclasses.dataclass
class Target:
    name: str
    limit: float
    ratios: dict[Case, float]
    at_most: bool = False
    allowance: float = 0  # fewer than this share of the cases may miss

    @property
    def is_met(self) -> bool:
        return not self.missed or len(self.missed) < self.allowance * len(self.ratios)

    @property
    def missed(self) -> dict[Case, float]:
        """Worst first."""
        ordered = sorted(self.ratios.items(), key=lambda item: item[1], reverse=self.at_most)
        return {
            case: ratio
            for case, ratio in ordered
            if (ratio > self.limit if self.at_most else ratio < self.limit)
        }


def ratios(results: Iterable[Result], ratio: Callable[[Result], float | None]) -> dict[Case, float]:
    return {result.case: value for result in results if (value := ratio(result)) is not None}


def speedups(results: Iterable[Result], *libraries: str) -> dict[Case, float]:
    return ratios(results, lambda result: result.speedup(*libraries))


def slowdowns(results: Iterable[Result], library: str) -> dict[Case, float]:
    return {case: 1 / ratio for case, ratio in speedups(results, library).items()}


def of(results: list[Result], operation: str) -> list[Result]:
    """A job's targets are for its one shape."""
    chosen = [result for result in results if result.case.operation == operation and not result.case.guest]
    return [result for result in chosen if operation not in JOBS or result.case.shape == JOB_SHAPE]


def is_streaming(case: Case, least_bytes: int = BEYOND_CACHE) -> bool:
    return case.operation in STREAMING and case.shape.dtype == "float32" and case.shape.nbytes >= least_bytes


def bandwidth(results: list[Result], operation: str, limit: float, least_bytes: int) -> Target:
    large = [result for result in of(results, operation) if is_streaming(result.case, least_bytes)]
    return Target(f"`{operation}`: share of the copy's bandwidth", limit, speedups(large, COPY))


def overhead(results: list[Result], operation: str, limit: float) -> Target:
    (_, ours), (peer, _) = CALLS[operation].items()
    times = slowdowns(of(results, operation), peer)
    return Target(f"`{ours}`: host time over {peer}'s", limit, times, at_most=True)


def as_guest(results: list[Result]) -> list[Target]:
    calls, jobs = (
        [result for result in results if result.case.guest and result.case.operation == operation]
        for operation in ("call sigmoid", "fused_job")
    )
    return [
        Target(
            "`gotensor.torch`, `sigmoid` of 24 elements: time over torch's",
            2,
            slowdowns(calls, "torch"),
            at_most=True,
        ),
        Target("`gotensor.torch`, the job on 32 x 2 scores: speed over torch", 2, speedups(jobs, "torch")),
    ]


def awkward(results: list[Result], device: str) -> list[Target]:
    peer = RIVALS[device][0]
    return [
        Target(
            f"Awkward input, {kind}: time over {peer}'s", 2, slowdowns(of(results, kind), peer), at_most=True
        )
        for kind in RACES[device]
    ]


def arithmetic(results: list[Result]) -> list[Target]:
    goals = []
    for kind in ("operator", "axis reduction"):
        chosen = of(results, kind)
        goals += [
            Target(f"One {kind}: share of the faster copy's bandwidth", 0.8, speedups(chosen, COPY)),
            Target(
                f"One {kind}: speed over the faster of NumPy and torch", 1, speedups(chosen, *RIVALS["cpu"])
            ),
        ]
    where, images = of(results, "fused where"), of(results, "fused images")
    first = {
        result.case: 1000 * time for result in of(results, FIRST_CALL) for time in result.seconds.values()
    }
    return [
        *goals,
        Target("Fused `where`: speed over `torch.compile`", 1, speedups(where, "torch.compile")),
        Target("Fused `where`: speed over numexpr", 3, speedups(where, "numexpr")),
        Target("Normalising 64 images: speed over `torch.compile`", 2, speedups(images, "torch.compile")),
        overhead(results, "call operator", 1.5),
        Target("The first call of a fused function, in ms", 5, first, at_most=True),
    ]


def segments(results: list[Result]) -> list[Target]:
    sorting, reusing, by_offsets = (of(results, kind) for kind in grouping.RACES)
    return [
        Target(
            "Sum and maximum by unsorted ids, with `segments`: speed over torch",
            1.3,
            speedups(sorting, "torch"),
        ),
        Target("The same with the segments reused: speed over torch", 2, speedups(reusing, "torch")),
        Target(
            "Reductions by offsets: share of the faster copy's bandwidth", 0.8, speedups(by_offsets, COPY)
        ),
    ]


def search(results: list[Result]) -> list[Target]:
    one, eight = of(results, searching.ONE), of(results, searching.EIGHT)
    return [
        Target("`search`, one query: share of the faster copy's bandwidth", 0.8, speedups(one, COPY)),
        Target(
            "`search`, eight queries: speed over the faster of faiss and torch",
            2,
            speedups(eight, "faiss", "torch"),
        ),
    ]


def sweep(results: list[Result], device: str) -> Target:
    operations = [r for r in results if r.case.operation not in (*JOBS, *CALLS) and not r.case.variant]
    name = f"Every operation: speed over the faster of {' and '.join(RIVALS[device])}"
    return Target(name, PARITY, speedups(operations, *RIVALS[device]), allowance=0.03)


def job(results: list[Result]) -> list[Target]:
    five_steps, fused, rivals = of(results, "five_steps"), of(results, "fused_job"), RIVALS["cpu"]
    return [
        Target("Five-step job: speed over the faster of NumPy and torch", 4, speedups(five_steps, *rivals)),
        Target(
            "Fused job: speed over the fastest of NumPy, torch and `torch.compile`",
            8,
            speedups(fused, *rivals, "torch.compile"),
        ),
        Target("Fused job: speed over the five steps", 1, speedups(fused, IN_STEPS)),
        Target("Fused job: speed over fused Numba", 1, speedups(fused, "Numba")),
    ]


def scaling(results: list[Result]) -> list[Target]:
    times = {result.case: result.seconds["gotensor"] for result in results if result.seconds}
    growth = {}
    for case, seconds in times.items():
        tenth = dataclasses.replace(case, shape=dataclasses.replace(case.shape, rows=case.shape.rows // 10))
        if tenth in times and tenth.shape.nbytes >= BEYOND_CACHE:
            growth[case] = seconds / times[tenth]
    measured = [result for result in results if result.scratch is not None and not result.case.variant]
    scratch = ratios(measured, lambda result: result.scratch / result.case.shape.nbytes)
    return [
        Target("Ten times the rows, beyond the cache: growth in time", 11, growth, at_most=True),
        Target("Scratch memory over the input's size", 0.1, scratch, at_most=True),
    ]


def on_cpu(results: list[Result], avx2: list[Result]) -> list[Target]:
    shares, every = (
        [bandwidth(results, name, LEAST_SHARE, BEYOND_CACHE) for name in STREAMING],
        sweep(results, "cpu"),
    )
    all_shares = {case: share for target in shares for case, share in target.ratios.items()}
    return [
        *shares,
        Target("Those together: share of the copy's bandwidth", 0.9, all_shares, allowance=0.5),
        every,
        Target(every.name, 1 / 1.5, every.ratios),
        *job(results),
        overhead(results, "call slice", 2.5),
        overhead(results, "call import", 2),
        overhead(results, "call export", 1.4),
        Target(
            "`sigmoid` of 24 elements: speed over torch", 1.5, speedups(of(results, "call sigmoid"), "torch")
        ),
        *as_guest(results),
        *arithmetic(results),
        *segments(results),
        *search(results),
        Target(
            "`ragged` of Python lists: speed over `np.fromiter`", 1, speedups(of(results, "ragged"), "NumPy")
        ),
        *awkward(results, "cpu"),
        *scaling(results),
        Target("With AVX2 only: speed over NumPy", 1, speedups(avx2, "NumPy")),
    ]


def on_gpu(results: list[Result]) -> list[Target]:
    limits = {name: 0.7 if name in (*BY_SEGMENT, "mean_pool") else 0.85 for name in STREAMING}
    fused = of(results, "fused_job")
    return [
        *(bandwidth(results, operation, limit, 10**9) for operation, limit in limits.items()),
        Target("Fused job: speed over the faster of CuPy and torch", 3, speedups(fused, *RIVALS["cuda"])),
        Target("Fused job: speed over a launch for each segment", 100, speedups(fused, "launch loop")),
        overhead(results, "call queue", 1),
        *awkward(results, "cuda"),
    ]
