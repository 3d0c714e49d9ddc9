"""A call with its budgets, and how it is counted."""

import math
import re
from dataclasses import dataclass

import gotensor as gt

from .inputs import Input

MULTIPROCESSORS = 132
LEAST_BLOCKS = 128
LARGE_BYTES = 2_000_000
# Arithmetic in float64, and conversions to or from it.
FLOAT64 = re.compile(r"(@\S+ )?(D(ADD|MUL|FMA|SETP|MNMX)|(F2F|I2F|F2I|FRND)\S*\.F64|MUFU\S*64H)")
BY_TYPE = "9, or 11 for narrow types"


def arrays_in(value):
    if isinstance(value, gt.Tensor):
        return [value]
    if isinstance(value, gt.Segments):
        return [value.offsets]
    return [array for part in value for array in arrays_in(part)] if isinstance(value, tuple | list) else []


def made(argument):
    if isinstance(argument, list):
        return [made(part) for part in argument]
    return argument.make() if isinstance(argument, Input) else argument


def rounded_up(value, digits):
    return math.ceil(value * 10**digits) / 10**digits


@dataclass
class Cost:
    figures: dict
    budgets: dict
    launches: list
    moved: int


class Case:
    """`operation` is a function of gotensor's by name, or a name and a function."""

    def __init__(self, operation, *arguments, **options):
        name, self.function = (operation, getattr(gt, operation)) if isinstance(operation, str) else operation
        self.arguments, self.options = arguments, options
        shown = [f"{key}={value}" for key, value in options.items() if key not in ("rows", "first_id")]
        self.name = f"{name}({', '.join([*map(str, arguments), *shown])})"
        self.budgets = {"per_byte": BY_TYPE}

    def within(self, **budgets):
        """Adds budgets for the figures that `count` gives. None takes one away."""
        self.budgets |= budgets
        return self

    def named(self, name):
        self.name = name
        return self

    def count(self, sim):
        arguments = [made(argument) for argument in self.arguments]
        options = {key: made(value) for key, value in self.options.items()}
        with sim.profiling() as launches, sim.counting() as counts:
            results = arrays_in(self.function(*arguments, **options))
        inputs = arrays_in([*arguments, *options.values()])
        read, written = (sum(array.nbytes for array in arrays) for arrays in (inputs, results))
        main = max(inputs or results, key=lambda array: array.nbytes)
        wide = sum(count for launch in launches for count, text in launch.lines if FLOAT64.match(text))
        figures = {
            "per_byte": rounded_up(counts["instructions"] / (read + written), 1),
            "blocks": max(launches, key=lambda launch: launch.instructions).blocks,
            "launches": counts["launches"],
            "waits": counts["host_waits"],
            "float64": rounded_up(wide / main.size, 2),
            "extra_bytes": counts["bytes_written"] - written,
        }
        budgets = {"blocks": LEAST_BLOCKS if read + written >= LARGE_BYTES else None} | self.budgets
        if budgets["per_byte"] == BY_TYPE:
            # A mask beside wide values does not make the work narrow.
            narrow = main.itemsize < 4 or (results[0].itemsize < 4 and results[0].dtype != bool)
            budgets["per_byte"] = 11 if narrow else 9
        budgets = {figure: budget for figure, budget in budgets.items() if budget is not None}
        return Cost(figures, budgets, launches, read + written)
