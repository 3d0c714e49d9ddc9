"""Draw the results: the whole job, every operation beside its peers, and the share of a copy's bandwidth."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .cases import JOBS, Case
from .measure import COPY, IN_STEPS, RIVALS, Result, duration
from .targets import LEAST_SHARE, is_streaming, of, speedups, sweep

OURS, PEER, LOSS = "#1f77b4", "#9a9a9a", "#d62728"


def draw_job(axes: Axes, results: list[Result]) -> None:
    times = {}
    for operation in JOBS:
        for result in of(results, operation):
            for library, seconds in result.seconds.items():
                times[f"gotensor, {operation.replace('_', ' ')}" if library == "gotensor" else library] = (
                    seconds
                )
    times.pop(IN_STEPS, None)  # ours, which has a bar already
    names = sorted(times, key=times.get, reverse=True)
    colours = [OURS if name.startswith("gotensor") else PEER for name in names]
    bars = axes.barh(names, [times[name] * 1e3 for name in names], color=colours, log="launch loop" in times)
    axes.bar_label(bars, [duration(times[name]) for name in names], padding=3)
    axes.margins(x=0.2)
    axes.set(title="The whole job, 131,072 x 10", xlabel="milliseconds")


def draw_ratios(axes: Axes, ratios: dict[Case, float], line: float) -> None:
    for case, ratio in ratios.items():
        axes.plot(ratio, case.operation, "o", color=OURS if ratio >= line else LOSS, alpha=0.5, markersize=4)
    axes.axvline(line, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.grid(alpha=0.3)


def draw(results: list[Result], device: str, title: str, path: Path) -> None:
    figure = Figure(figsize=(12, 7), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplot_mosaic([["job", "peers"], ["copy", "peers"]])
    draw_job(axes["job"], results)
    every = sweep(results, device)
    draw_ratios(axes["peers"], every.ratios, every.limit)
    rivals = " and ".join(RIVALS[device])
    axes["peers"].set(title="Every case", xlabel=f"speed over the faster of {rivals}", xscale="log")
    axes["peers"].xaxis.set_major_formatter("{x:g}x")
    draw_ratios(
        axes["copy"], speedups((result for result in results if is_streaming(result.case)), COPY), LEAST_SHARE
    )
    axes["copy"].set(
        title="float32 inputs of 40 MB and more", xlabel="share of a copy's bandwidth", xlim=(0, None)
    )
    figure.savefig(path, dpi=110)
