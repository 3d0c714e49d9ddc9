"""Make one operation from a Python function of element-wise steps.

The function is traced once. Each mix of arrays and numbers among its arguments then gets a plan, whose expression Go
compiles for the dtypes that it meets.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from ._arguments import PYTHON_NUMBERS, ArrayLike, StreamLike
from ._core import compute
from ._tensor import Tensor
from ._tracing import Step, Traced, place_in, refuse_options


class Plan(NamedTuple):
    """An expression, and how to get its operands from the values that a call passes.

    An operator between Python numbers is Python's own, as in the separate steps, so that `1 - alpha` is still a number
    with no dtype. The constants, and then the result of each such operator, are appended to the values.
    """

    expression: str
    constants: tuple[Any, ...]
    arithmetic: tuple[tuple[str, tuple[int, ...]], ...]
    picks: tuple[int, ...] | None  # None for the values as they are


def operands_for(plan: Plan, given: tuple[Any, ...]) -> tuple[Any, ...]:
    _, constants, arithmetic, picks = plan
    if picks is None:
        return given
    values = [*given, *constants]
    for method, places in arithmetic:
        operands = [values[place] for place in places]
        values.append(operands[0] if method == "in_place" else getattr(operator, method)(*operands))
    return tuple([values[place] for place in picks])


class _Passed(NamedTuple):
    """Stands for one of a call's values while they are bound to parameters."""

    position: int
    is_number: bool


class Plans(dict[tuple[Any, ...], Plan | None]):
    """A function's plans, by the types of a call's values followed by its keywords.

    There is none for a call from another function that is being traced, which takes this one's steps in.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._signature = function, inspect.signature(function)
        self._traces: dict[tuple[Any, ...], list[Step]] = {}

    def __missing__(self, key: tuple[Any, ...]) -> Plan | None:
        kinds, names = (
            [kind for kind in key if type(kind) is not str],
            [name for name in key if type(name) is str],
        )
        if Traced in kinds:
            return None
        passed = [
            None if kind is type(None) else _Passed(i, kind in PYTHON_NUMBERS) for i, kind in enumerate(kinds)
        ]
        unnamed = len(passed) - len(names)
        bound = self._signature.bind(*passed[:unnamed], **dict(zip(names, passed[unnamed:], strict=True)))
        bound.apply_defaults()
        arguments = [*bound.args, *bound.kwargs.values()]
        self[key] = plan = _plan(self._trace(arguments, tuple(bound.kwargs)), arguments, len(kinds))
        return plan

    def _trace(self, arguments: list[Any], names: tuple[str, ...]) -> list[Step]:
        """Give the steps, of which the last is the result. None, and a default that is no number, are not traced."""
        is_traced = tuple(type(value) is _Passed or type(value) in PYTHON_NUMBERS for value in arguments)
        if (is_traced, names) not in self._traces:
            trace: list[Step] = []
            values = [
                Traced(trace, Step(argument=i)) if is_traced[i] else value
                for i, value in enumerate(arguments)
            ]
            unnamed = len(values) - len(names)
            result = self._function(*values[:unnamed], **dict(zip(names, values[unnamed:], strict=True)))
            if isinstance(result, tuple | list | dict):
                raise TypeError(
                    "fuse: the function gives several results, and must give one; fuse each by itself"
                )
            if result is None:
                raise TypeError("fuse: the function gives None, and must give one result")
            self._traces[is_traced, names] = trace[: place_in(trace, result) + 1]
        return self._traces[is_traced, names]


def _needed(trace: list[Step]) -> dict[int, Step]:
    """Give the steps that the last depends on, in order, by their places."""
    places = {len(trace) - 1}
    for place in reversed(range(len(trace))):
        if place in places:
            places.update(trace[place].operands)
    return {place: trace[place] for place in sorted(places)}


def _spelled(literal: Any) -> str:
    is_negative_nan = literal != literal and math.copysign(1, literal) < 0
    return "-nan" if is_negative_nan else str(literal).lower()


def _plan(trace: list[Step], arguments: list[Any], count: int) -> Plan:
    """Share the steps out between Python and Go, for a call that passes so many values."""
    steps = _needed(trace)
    leaves = {
        place: step.constant if step.argument is None else arguments[step.argument]
        for place, step in steps.items()
        if not step.function
    }
    literals = {place: leaf for place, leaf in leaves.items() if type(leaf) is not _Passed}
    # Where a step is found among the values: first those passed, then the constants, then Python's results.
    sources = {place: leaf.position for place, leaf in leaves.items() if place not in literals}
    numbers = {place for place, leaf in leaves.items() if place in literals or leaf.is_number}
    sources |= {place: count + i for i, place in enumerate(literals)}

    arithmetic: list[tuple[str, tuple[int, ...]]] = []
    in_go = {}
    for place, step in steps.items():
        if step.operator and numbers.issuperset(step.operands):
            numbers.add(place)
            sources[place] = count + len(literals) + len(arithmetic)
            arithmetic.append((step.operator, tuple(sources[operand] for operand in step.operands)))
        elif step.function:
            in_go[place] = step

    result = len(trace) - 1
    read = {result, *(operand for step in in_go.values() for operand in step.operands)}
    picked = sorted(read - in_go.keys() - literals.keys(), key=sources.__getitem__)
    words = (
        {place: _spelled(literal) for place, literal in literals.items()}
        | {place: f"x{i}" for i, place in enumerate(picked)}
        | {place: f"v{i}" for i, place in enumerate(in_go)}
    )
    lines = [
        f"{words[place]} = {step.function}({', '.join(words[operand] for operand in step.operands)})"
        for place, step in in_go.items()
    ]
    picks = tuple(sources[place] for place in picked)
    expression = "; ".join([*lines, words[result]])
    return Plan(
        expression, tuple(literals.values()), tuple(arithmetic), None if picks == (*range(count),) else picks
    )


def inlined(
    function: Callable[..., Any], args: tuple[Any, ...], named: dict[str, Any], **options: Any
) -> Any:
    """Make a call that has no plan."""
    refuse_options(options)
    return function(*args, **named)


def fuse(function: Callable[..., Any]) -> Callable[..., Tensor]:
    """Make one operation from a function of element-wise steps, `astype` and `sigmoid` included.

    It reads each input once, makes no temporaries, and equals the separate steps bit for bit. It takes the function's
    arguments, which are arrays or numbers, and the options of any operation. The function runs only at the first call,
    so the numbers that it takes from its surroundings are fixed then.
    """
    return fused_with(compute, function)


def fused_with(evaluate: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """Fuse a function, for something that is called as `compute` is."""
    plans = Plans(function)

    @functools.wraps(function)
    def fused(*args: Any, out: ArrayLike = None, stream: StreamLike = None, **named: Any) -> Tensor:
        values = (*args, *named.values()) if named else args
        if (plan := plans[*map(type, values), *named]) is None:
            return inlined(function, args, named, out=out, stream=stream)
        return evaluate(plan.expression, operands_for(plan, values), out=out, stream=stream)

    return fused
