"""The operations along axes. A negative axis counts from the end, and one that does not exist raises `AxisError`.

Some have the names of builtins, which this module therefore cannot use.
"""

from __future__ import annotations  # _guests.py reads them

from collections.abc import Iterable

from ._arguments import ArrayLike, AxesLike, DTypeLike, StreamLike, axes, dtype_code, one_axis
from ._core import current_framework, run, run_linear
from ._tensor import Tensor


def sum(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Add up `x` along one axis, several or all.

    Integers and bools sum as int64, or uint64 if unsigned. Floats have `reduce_sum`'s tolerance.
    """
    return run_linear("sum", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def mean(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Average `x` along one axis, several or all. Integers and bools give float64, and nothing gives NaN."""
    return run_linear("mean", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def max(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the maximum along one axis, several or all, or NaN if there is one. An empty axis raises."""
    return run_linear("max", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def min(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the minimum along one axis, several or all, or NaN if there is one. An empty axis raises."""
    return run_linear("min", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def argmax(
    x: ArrayLike,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the int64 position of the first maximum, or first NaN, along an axis or in row-major order."""
    return run_linear("argmax", (x,), axis=one_axis(axis), keepdims=keepdims, out=out, stream=stream)


def argmin(
    x: ArrayLike,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the int64 position of the first minimum, or first NaN, along an axis or in row-major order."""
    return run_linear("argmin", (x,), axis=one_axis(axis), keepdims=keepdims, out=out, stream=stream)


def any(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Say whether any element along one axis, several or all is not 0."""
    return run_linear("any", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def all(
    x: ArrayLike,
    axis: AxesLike = None,
    keepdims: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Say whether no element along one axis, several or all is 0."""
    return run_linear("all", (x,), axis=axes(axis), keepdims=keepdims, out=out, stream=stream)


def cumulative_sum(
    x: ArrayLike,
    axis: int | None = None,
    *,
    dtype: DTypeLike = None,
    include_initial: bool = False,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the running sums along an axis, which only a vector can do without, in the types of `sum`.

    With `dtype`, `x` is first cast to that. `include_initial` starts with a 0, so that lengths become offsets.
    """
    code, initial = None if dtype is None else dtype_code(dtype), bool(include_initial)
    return run_linear(
        "cumulative_sum",
        (x,),
        axis=one_axis(axis),
        dtype=code,
        include_initial=initial,
        out=out,
        stream=stream,
    )


def sort(
    x: ArrayLike,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give `x` sorted along an axis, or flattened if that is None.

    NaNs come last in either direction. Equal values keep their order, whatever `stable` says.
    """
    return _sorted("sort", x, axis, descending, out, stream)


def argsort(
    x: ArrayLike,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the int64 positions along the axis from which `sort` takes its values."""
    return _sorted("argsort", x, axis, descending, out, stream)


def _sorted(
    name: str, x: ArrayLike, axis: int | None, descending: bool, out: ArrayLike, stream: StreamLike
) -> Tensor:
    return run(
        name,
        (x,),
        axis=one_axis(axis),
        flattened=axis is None,
        descending=bool(descending),
        out=out,
        stream=stream,
    )


def nonzero(x: ArrayLike, *, stream: StreamLike = None) -> tuple[Tensor, ...]:
    """Give where the elements that are not 0 lie, in row-major order: an int64 vector for each axis."""
    rows = tuple(run_linear("nonzero", (x,), stream=stream))
    # A framework takes only whole arrays, and these are views of one.
    return rows if current_framework() is None else tuple(row.copy() for row in rows)


def concat(
    tensors: Iterable[ArrayLike], axis: int | None = 0, *, out: ArrayLike = None, stream: StreamLike = None
) -> Tensor:
    """Join arrays of one dtype and device along an axis, or flattened if that is None.

    They agree in every other axis. An empty list joins anything.
    """
    if axis is None:
        return run_linear("concat", tuple(tensors), flattened=True, out=out, stream=stream)
    along = None if type(axis) is int and axis == 0 else one_axis(axis)  # Go's default is quicker left out
    return run_linear("concat", tuple(tensors), axis=along, out=out, stream=stream)


def stack(
    tensors: Iterable[ArrayLike], axis: int = 0, *, out: ArrayLike = None, stream: StreamLike = None
) -> Tensor:
    """Join arrays of one shape and device along a new axis of the result. Their dtypes are promoted."""
    return run_linear("stack", tuple(tensors), axis=one_axis(axis), out=out, stream=stream)
