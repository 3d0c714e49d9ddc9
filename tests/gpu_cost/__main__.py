"""Prints what each case costs, and fails if one passes its budget. Run it with `make gpu-cost`."""

import argparse
import json
import os
import re
import sys
import tomllib
from pathlib import Path

from sim import Sim

from . import folding, moving
from .case import MULTIPROCESSORS

MISSES = Path(__file__).with_name("misses.toml")
MISSES_HEADER = (
    "# The figures that miss their budgets, and may get no worse. docs/gpu-cost.md has the causes.\n"
)
# The thread-instructions that a card can issue in the time that it copies a byte.
ISSUE_RATES = {"H100": 11.5, "L4": 63, "T4": 34}
ROW = "{:>7} {:>6} {:>6} {:>8} {:>5} {:>7} {:>4} {:>4} {:>4}  {}"


def is_worse(figure, value, limit):
    return value < limit if figure == "blocks" else value > limit


def missed_figures(cost):
    return {
        name: cost.figures[name]
        for name, most in cost.budgets.items()
        if is_worse(name, cost.figures[name], most)
    }


def complaints(missed, held):
    for figure, value in missed.items():
        if figure not in held:
            yield f"{figure} is {value}, which misses its budget"
        elif is_worse(figure, value, held[figure]):
            yield f"{figure} is {value}, and was {held[figure]}"
    for figure in held.keys() - missed.keys():
        yield f"{figure} now fits, and must leave {MISSES.name}"


def print_row(name, cost, missed):
    figures, budgets = cost.figures, cost.budgets
    ceilings = [f"{min(rate / figures['per_byte'], 1):.0%}" for rate in ISSUE_RATES.values()]
    counts = [figures[figure] for figure in ("blocks", "launches", "waits")]
    wide = figures["float64"] if "float64" in budgets else ""
    notes = "".join(f"  MISS: {figure} {value} for {budgets[figure]}" for figure, value in missed.items())
    print(
        ROW.format(figures["per_byte"], budgets.get("per_byte", "-"), *counts, wide, *ceilings, name + notes)
    )


def print_profile(cost, with_lines):
    for launch in cost.launches:
        print(f"{launch.instructions / cost.moved:14.2f} in {launch.kernel}, on {launch.blocks} blocks")
        for count, text in launch.lines if with_lines else ():
            print(f"{count / cost.moved:20.4f} {text}")


def write_misses(misses):
    lines = [
        f"{json.dumps(name)} = {{ {', '.join(f'{figure} = {value}' for figure, value in held.items())} }}\n"
        for name, held in misses.items()
        if held
    ]
    MISSES.write_text(MISSES_HEADER + "".join(lines))


def main():
    parser = argparse.ArgumentParser(prog="make gpu-cost ARGS=", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="a regular expression that picks cases by name"
    )
    parser.add_argument("-v", action="count", default=0, help="show each launch; twice, each instruction")
    parser.add_argument(
        "--record", action="store_true", help=f"write the picked cases' misses to {MISSES.name}"
    )
    options = parser.parse_args()
    cases = {case.name: case for case in (*moving.cases(), *folding.cases())}
    picked = [case for name, case in cases.items() if re.search(options.pattern, name)]
    if not picked:
        parser.error(f"no case matches {options.pattern}")

    os.environ.update(GOTENSOR_SIM_ARCH="90", GOTENSOR_SIM_MULTIPROCESSORS=str(MULTIPROCESSORS))
    os.environ.update(GOTENSOR_SIM_ONE_BLOCK="0", GOTENSOR_SIM_RACES="0")
    sim = Sim()
    held = tomllib.loads(MISSES.read_text())
    failures = [f"{name}: is in {MISSES.name}, and is no case" for name in held.keys() - cases.keys()]
    missed = {}
    print("Instructions for each byte moved, and the ceilings that they put on speed, as shares of a copy's.")
    print(ROW.format("a byte", "budget", "blocks", "launches", "waits", "float64", *ISSUE_RATES, "case"))
    for case in picked:
        cost = case.count(sim)
        missed[case.name] = missed_figures(cost)
        print_row(case.name, cost, missed[case.name])
        if options.v:
            print_profile(cost, options.v > 1)
        failures += [
            f"{case.name}: {text}" for text in complaints(missed[case.name], held.get(case.name, {}))
        ]
    print(f"{sum(map(bool, missed.values()))} of {len(picked)} cases miss a budget.")
    if options.record:
        write_misses({name: (held | missed).get(name) for name in cases})
    elif failures:
        sys.exit("\n".join(failures))


main()
