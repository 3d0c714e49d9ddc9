"""The element-wise functions. Their arithmetic and their dtypes are in internal/expr, under the same names.

An operand is a Python number or whatever `asarray` takes. They broadcast and promote as in NumPy 2, and the result is a
compact Tensor on the GPU that any of them is on.
"""

from __future__ import annotations  # _guests.py reads them

from typing import Any, Protocol

from ._arguments import ArrayLike, Operand, StreamLike
from ._core import compute
from ._tensor import Tensor


class _Unary(Protocol):
    def __call__(self, x: Operand, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor: ...


class _Binary(Protocol):
    def __call__(
        self, x1: Operand, x2: Operand, *, out: ArrayLike = None, stream: StreamLike = None
    ) -> Tensor: ...


def _named(function: Any, name: str, doc: str) -> Any:
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


def _unary(name: str, doc: str) -> _Unary:
    def function(x: Operand, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
        return compute(name, (x,), out=out, stream=stream)

    return _named(function, name, doc)


def _binary(name: str, doc: str) -> _Binary:
    def function(x1: Operand, x2: Operand, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
        return compute(name, (x1, x2), out=out, stream=stream)

    return _named(function, name, doc)


add = _binary("add", "Give `x1 + x2`.")
subtract = _binary("subtract", "Give `x1 - x2`.")
multiply = _binary("multiply", "Give `x1 * x2`.")
divide = _binary("divide", "Give `x1 / x2`, in float64 if both are integers.")
floor_divide = _binary("floor_divide", "Give `x1 // x2`. An integer divided by 0 gives 0.")
remainder = _binary("remainder", "Give `x1 % x2`, with the sign of `x2`. An integer modulo 0 gives 0.")
pow = _binary("pow", "Give `x1 ** x2`. A negative power of an integer other than 1 and -1 gives 0.")
maximum = _binary("maximum", "Give the larger of `x1` and `x2`, or NaN if either is NaN.")
minimum = _binary("minimum", "Give the smaller of `x1` and `x2`, or NaN if either is NaN.")
equal = _binary("equal", "Give `x1 == x2`.")
not_equal = _binary("not_equal", "Give `x1 != x2`.")
less = _binary("less", "Give `x1 < x2`.")
less_equal = _binary("less_equal", "Give `x1 <= x2`.")
greater = _binary("greater", "Give `x1 > x2`.")
greater_equal = _binary("greater_equal", "Give `x1 >= x2`.")
bitwise_and = _binary("bitwise_and", "Give `x1 & x2`, for integers and bools.")
bitwise_or = _binary("bitwise_or", "Give `x1 | x2`, for integers and bools.")
bitwise_xor = _binary("bitwise_xor", "Give `x1 ^ x2`, for integers and bools.")
logical_and = _binary("logical_and", "Give True where neither `x1` nor `x2` is 0.")
logical_or = _binary("logical_or", "Give True where `x1` or `x2` is not 0.")
logical_xor = _binary("logical_xor", "Give True where just one of `x1` and `x2` is 0.")

negative = _unary("negative", "Give `-x`.")
positive = _unary("positive", "Give a copy of `x`, as `+x` does.")
abs = _unary("abs", "Give the absolute value.")
bitwise_invert = _unary("bitwise_invert", "Give `~x`, for integers and bools.")
logical_not = _unary("logical_not", "Give True where `x` is 0.")
isnan = _unary("isnan", "Give True where `x` is NaN.")
isfinite = _unary("isfinite", "Give True where `x` is neither NaN nor infinite.")
exp = _unary("exp", "Give e to the power `x`.")
log = _unary("log", "Give the natural logarithm.")
log1p = _unary("log1p", "Give `log(1 + x)`, accurately for small `x` too.")
sqrt = _unary("sqrt", "Give the square root.")
tanh = _unary("tanh", "Give the hyperbolic tangent.")
round = _unary("round", "Give the nearest whole number, and the even one of two.")
floor = _unary("floor", "Give the largest whole number that is not above `x`.")
ceil = _unary("ceil", "Give the smallest whole number that is not below `x`.")


def where(
    condition: Operand, x1: Operand, x2: Operand, *, out: ArrayLike = None, stream: StreamLike = None
) -> Tensor:
    """Give `x1` where the condition is not 0, and `x2` elsewhere."""
    return compute("where", (condition, x1, x2), out=out, stream=stream)


def clip(
    x: Operand, min: Operand = None, max: Operand = None, *, out: ArrayLike = None, stream: StreamLike = None
) -> Tensor:
    """Give `x`, raised to `min` and then lowered to `max`. None is no bound, and NaN in any of them gives NaN."""
    return compute(*clipping(x, min, max), out=out, stream=stream)


def clipping(x: Operand, low: Operand, high: Operand) -> tuple[str, tuple[Operand, ...]]:
    """Give the function that applies the bounds that are there, and its operands."""
    if low is None:
        return ("positive", (x,)) if high is None else ("clip_max", (x, high))
    return ("clip_min", (x, low)) if high is None else ("clip", (x, low, high))
