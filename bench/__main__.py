"""Check gotensor's results, time it beside its peers and a copy, and write a table and a chart."""

import argparse
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gotensor as gt
import torch

from . import chart, report, targets
from .cases import plan
from .measure import Result, measure_all


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the results")
    parser.add_argument("--threads", type=int, default=gt.get_num_threads(), help="for every library")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="cases such as 'reduce_max 131072x10 float32 C short'"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="one case of each kind, in a minute or two")
    size.add_argument("--exhaustive", action="store_true", help="every combination, in an hour or more")
    return parser.parse_args()


def require_real_gpu() -> None:
    try:
        name = gt.cuda_devices().get("cuda:0")
    except gt.CudaError as error:
        sys.exit(f"there is no GPU to measure: {error}")
    if name is not None and name.startswith("Simulated"):
        sys.exit("this is the simulated driver, whose times say nothing about a GPU")
    if name is None or not torch.cuda.is_available():
        sys.exit("measuring a GPU needs one, and a build of torch that can use it")


def measure_avx2(results: list[Result], threads: int) -> list[Result]:
    """The instruction set is chosen when the library loads, so this takes a new process."""
    chosen = [r.case for r in results if targets.is_streaming(r.case) and r.case.shape.nbytes < 10**8]
    chosen = [case for case in chosen if case.shape.order == "C" and case.segments in ("", "short")]
    if not chosen or gt.build_info()["simd"] == "none":
        return []
    if gt.build_info()["simd"] == "avx2":
        return [result for result in results if result.case in chosen]
    print("With AVX2 only:", flush=True)
    os.environ["GOTENSOR_SIMD"] = "avx2"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        simd, capped = pool.submit(measure_all, "cpu", chosen, threads).result()
    return capped if simd == "avx2" else []


def main() -> None:
    options = parse_arguments()
    device = options.device
    if device == "cuda":
        require_real_gpu()
    try:
        only = re.compile(options.only)
    except re.error as error:
        sys.exit(f"--only is not a regular expression: {error}")
    cases = [case for case in plan(device, options.quick, options.exhaustive) if only.search(str(case))]
    if not cases:
        sys.exit(f"no case matches {options.only!r}")
    options.out.mkdir(parents=True, exist_ok=True)

    _, results = measure_all(device, cases, options.threads)
    avx2 = measure_avx2(results, options.threads) if device == "cpu" and not options.only else []
    goals = targets.on_cpu(results, avx2) if device == "cpu" else targets.on_gpu(results)
    summary = report.summary(results, avx2, goals, device)
    (options.out / f"{device}.md").write_text(summary, "utf-8")
    (options.out / f"{device}-cases.md").write_text(report.every_case(results, avx2, device), "utf-8")
    chart.draw(results, device, report.machine(device), options.out / f"{device}.png")
    print(f"\n{summary}\nThe tables and the chart are in {options.out}")
    if failed := sum(not result.seconds for result in results + avx2):
        sys.exit(f"gotensor failed, or gave a result that no peer confirms, in {failed} cases")


if __name__ == "__main__":
    main()
