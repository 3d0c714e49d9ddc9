"""Write the results as Markdown."""

import os
import platform
import re
import shlex
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import gotensor as gt

from .cases import CALLS, COVERAGE, JOBS
from .measure import COPY, RIVALS, Result, duration
from .peers import PEERS
from .targets import Target, sweep

LEGEND = (
    "A case names its operation, rows x columns, dtype, order (C is row-major, F column-major) and segments "
    "(single rows, short ones of 1 to 4 rows, or 5 huge ones). Times are medians, and include allocating the "
    "result. The copy is the faster of torch's and ours, and moves as many bytes, read plus written, into "
    "mapped memory."
)


def as_cell(value: object) -> str:
    return str(value).replace("|", r"\|")  # as in the case "a | b"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(as_cell, row))} |" for row in (header, ["---"] * len(header), *rows))


def machine(device: str) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    hardware = f"{models[0]}, {gt.get_num_threads()} of {os.cpu_count()} threads, {gt.build_info()['simd']}"
    return hardware if device == "cpu" else f"{gt.cuda_devices()['cuda:0']}; host {hardware}"


def versions() -> str:
    loaded = [
        sys.modules[name]
        for name in ("gotensor", "numpy", "torch", "numba", "numexpr", "cupy")
        if name in sys.modules
    ]
    return ", ".join(
        [f"Python {platform.python_version()}", *(f"{m.__name__} {m.__version__}" for m in loaded)]
    )


def target_row(target: Target) -> list[object]:
    goal, values = f"{'≤' if target.at_most else '≥'} {target.limit:.3g}", target.ratios.values()
    if target.allowance:
        goal += f" in over {1 - target.allowance:.0%}"
    if not values:
        return [target.name, goal, "", "", 0, "not measured"]
    worst = max(values) if target.at_most else min(values)
    verdict = "met" if target.is_met else f"**missed** in {len(target.missed)}"
    if target.is_met and target.missed:
        verdict += f", with {len(target.missed)} short of it"
    return [target.name, goal, f"{statistics.median(values):.2f}", f"{worst:.2f}", len(values), verdict]


def times(results: list[Result], device: str) -> str:
    measured = dict.fromkeys(name for result in results for name in result.seconds)
    libraries = [name for name in dict.fromkeys(["gotensor", *PEERS[device], *measured]) if name in measured]
    libraries.sort(key=lambda name: name == COPY)

    def cell(result: Result, library: str) -> str:
        if library not in result.seconds:
            return ""
        way = result.formulations[library]
        return duration(result.seconds[library]) + (f" ({way})" if way else "")

    def row(result: Result) -> list[object]:
        ratios = (result.speedup(*RIVALS[device]), result.speedup(COPY))
        cells = (cell(result, library) for library in libraries)
        return [result.case, *cells, *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios)]

    return table(
        ["Case", *libraries, f"Over {' and '.join(RIVALS[device])}", "Of the copy"], map(row, results)
    )


def summary(results: list[Result], avx2: list[Result], targets: list[Target], device: str) -> str:
    sections = [
        f"# gotensor on {machine(device)}",
        f"`{shlex.join(['python', '-m', 'bench', *sys.argv[1:]])}` with {versions()}.",
        LEGEND,
        "## Targets",
        table(["Ratio", "Target", "Median", "Worst", "Cases", "Verdict"], map(target_row, targets)),
    ]
    for title, operations in (
        ("The whole job", JOBS),
        ("Small calls", CALLS),
        ("Fused", ("fused where", "fused images")),
    ):
        if chosen := [result for result in results if result.case.operation in operations]:
            sections += [f"## {title}", times(chosen, device)]
    every = sweep(results, device)
    if every.ratios:
        median, losses = statistics.median(every.ratios.values()), every.missed
        sections += [
            "## Every operation",
            f"Over {len(every.ratios)} cases, gotensor's median speed is {median:.1f} times that of the faster "
            f"of {' and '.join(RIVALS[device])}. It is more than 5% slower in {len(losses)}.",
        ]
        if losses:
            by_case = {result.case: result for result in results}
            sections.append(times([by_case[case] for case in losses], device))
    others = [target for target in targets if not target.allowance]
    if misses := [[t.name, case, f"{ratio:.2f}"] for t in others for case, ratio in t.missed.items()]:
        sections += ["## Missed targets", table(["Ratio", "Case", "Measured"], misses)]
    if problems := [f"- {result.case}: {text}" for result in results + avx2 for text in result.problems]:
        sections += ["## Problems", "\n".join(problems)]
    return "\n\n".join(sections) + "\n"


def every_case(results: list[Result], avx2: list[Result], device: str) -> str:
    sections = [f"# Every case on {machine(device)}", LEGEND, times(results, device)]
    if device == "cpu":
        sections.insert(2, COVERAGE)
    if avx2:
        sections += ["## With AVX2 only", times(avx2, device)]
    return "\n\n".join(sections) + "\n"
