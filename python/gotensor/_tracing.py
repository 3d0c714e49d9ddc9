"""Record the steps of a function that is being fused, by calling it with stand-ins for its arguments."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ._arguments import PYTHON_NUMBERS, STRING, DTypeLike, dtype_code, dtype_name

# The function behind each of Python's operators, by its name in the module `operator`.
ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
_OTHER_OPERATORS = {
    "neg": "negative",
    "pos": "positive",
    "abs": "abs",
    "invert": "bitwise_invert",
    "lt": "less",
    "le": "less_equal",
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


@dataclasses.dataclass(frozen=True)
class Step:
    """A call of a function on earlier steps, given by their places in the trace. Or with no function, a leaf."""

    function: str = ""
    operands: tuple[int, ...] = ()
    operator: str = ""  # the method that wrote it, which Python itself computes if the operands are numbers
    argument: int | None = None
    constant: Any = None  # a Python number, or a dtype's name


def _added(trace: list[Step], step: Step) -> int:
    trace.append(step)
    return len(trace) - 1


def place_in(trace: list[Step], value: Any) -> int:
    """Give the step that an operand stands for, which is added if it is a number."""
    if type(value) is Traced and value._trace is trace:
        if value._is_stale:
            raise TypeError("fuse: a value was changed in place, and is then used under another name")
        return value._place
    if type(value) in PYTHON_NUMBERS:
        return _added(trace, Step(constant=value))
    if isinstance(value, np.generic | int | float):
        scalar = np.asarray(value)
        dtype = _dtype_in(trace, scalar.dtype)
        return _added(trace, Step("astype", (place_in(trace, scalar.item()), dtype)))
    if type(value) is Traced or hasattr(value, "shape") or isinstance(value, list | tuple | range):
        raise TypeError(
            f"fuse: the function takes an array (a {type(value).__name__}) from its surroundings; "
            "pass it as an argument"
        )
    raise TypeError(f"fuse: a {type(value).__name__} is neither an argument nor a number")


def _dtype_in(trace: list[Step], dtype: DTypeLike) -> int:
    if type(dtype) is _DTypeOf:
        return place_in(trace, dtype.value)
    if type(dtype) is Traced:
        raise TypeError("fuse: an argument is used as a dtype, and must be an array or a number")
    if (code := dtype_code(dtype)) == STRING:
        raise TypeError("fuse: string is not a numeric dtype")
    return _added(trace, Step(constant=dtype_name(code)))


def _record(function: str, operands: tuple[Any, ...], operator: str = "") -> Traced:
    trace = next(operand._trace for operand in operands if type(operand) is Traced)
    return Traced(trace, Step(function, tuple(place_in(trace, operand) for operand in operands), operator))


def record_call(
    elementwise: bool, operation: str, operands: tuple[Any, ...], options: dict[str, Any]
) -> Traced:
    """Stand in for an operation of which an operand is traced."""
    if not elementwise and operation != "sigmoid":
        _refuse_step(operation)
    refuse_options(options)
    return _record(operation, operands)


def refuse_options(options: dict[str, Any]) -> None:
    for name, option in options.items():
        if option is not None:
            raise TypeError(f"fuse: a step cannot take {name}=; pass it to the fused function")


def _refuse_step(name: str) -> NoReturn:
    raise TypeError(
        f"fuse: {name} is not one of gotensor's element-wise steps; do it outside the fused function"
    )


def _refusal(name: str) -> Callable[..., NoReturn]:
    return lambda *_, **__: _refuse_step(name)


def _refuse_branch(*_: Any) -> NoReturn:
    raise TypeError(
        "fuse: the function branches on an argument, or needs its value, which is not known while it is traced; "
        "use where, maximum, minimum, & and |"
    )


@dataclasses.dataclass(eq=False)
class _DTypeOf:
    """A traced value's dtype, which only `astype` can use."""

    value: Traced
    __eq__ = __ne__ = __str__ = __hash__ = _refuse_branch

    def __getattr__(self, name: str) -> NoReturn:
        _refuse_branch()


class Traced:
    """An argument of a function that is being fused, or the result of one of its steps."""

    __array_priority__ = 1e9  # so that NumPy and CuPy leave their operators to us

    def __init__(self, trace: list[Step], step: Step) -> None:
        self._trace, self._place, self._is_stale = trace, _added(trace, step), False

    @property
    def dtype(self) -> _DTypeOf:
        return _DTypeOf(self)

    def astype(self, dtype: DTypeLike) -> Traced:
        trace = self._trace
        return Traced(trace, Step("astype", (place_in(trace, self), _dtype_in(trace, dtype))))

    def _update(self, function: str, other: Any, operator: str) -> Traced:
        if self._trace[self._place].argument is not None:
            raise TypeError(
                "fuse: the function changes an argument in place; write x = x + y, and not x += y"
            )
        result = _record("in_place", (_record(function, (self, other), operator), self), "in_place")
        self._is_stale = True  # whether another name for it sees the change depends on its being an array
        return result

    __bool__ = __int__ = __float__ = __index__ = __hash__ = _refuse_branch
    __getitem__ = __setitem__ = _refusal("indexing")
    __len__ = __iter__ = _refusal("iteration")
    __matmul__ = __rmatmul__ = _refusal("@")
    __array__ = __array_function__ = _refusal("a NumPy function, or a conversion to an array,")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse_step(f".{name}")


def _define_operator(name: str, function: str) -> None:
    method = f"__{name}__"
    setattr(Traced, method, lambda *operands: _record(function, operands, method))
    if name in ARITHMETIC:
        setattr(Traced, f"__r{name}__", lambda self, other: _record(function, (other, self), method))
        setattr(Traced, f"__i{name}__", lambda self, other: self._update(function, other, method))


for _name, _function in (ARITHMETIC | _OTHER_OPERATORS).items():
    _define_operator(_name, _function)
