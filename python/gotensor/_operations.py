"""The operations, other than the reductions.

Array arguments take whatever `asarray` takes. Results are compact Tensors on the device of the first argument.
`stream=` queues GPU work on that stream. `out=` has the result's shape, dtype and device, with any strides.
"""

from __future__ import annotations  # _guests.py reads them

from collections.abc import Iterable

from ._arguments import (
    ArrayLike,
    DeviceLike,
    DTypeLike,
    FillLike,
    NumberOrArray,
    PrefixLike,
    StreamLike,
    WrittenArray,
    device_code,
    dtype_code,
    integer,
    integers,
)
from ._core import run, run_linear
from ._foreign import Written, fill_value
from ._ragged import Ragged
from ._tensor import Tensor


def sigmoid(x: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Give `1 / (1 + exp(-x))` for floats, within 4 ulp, or 1 ulp in the 16-bit types."""
    return run_linear("sigmoid", (x,), out=out, stream=stream)


def threshold(
    x: ArrayLike,
    value: NumberOrArray,
    by_row: bool = False,
    *,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give the bools `x > value` for floats, with `value` first rounded to the dtype of `x`.

    `value` is a number, or one for each entry of the last axis. With `by_row`, `x` is 2-D and the result says
    whether any entry of each row is greater. NaN is never greater.
    """
    rowwise = True if by_row else None
    if type(value) is float:
        return run_linear("threshold", (x,), value, by_row=rowwise, out=out, stream=stream)
    if isinstance(value, (float, int)):
        return run_linear("threshold", (x,), float(value), by_row=rowwise, out=out, stream=stream)
    return run_linear("threshold", (x, value), by_row=rowwise, out=out, stream=stream)


def transpose(x: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Give the compact transpose of a 2-D tensor."""
    return run_linear("transpose", (x,), out=out, stream=stream)


def softmax(x: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Give the softmax of floats along the last axis. It is stable for large values."""
    return run_linear("softmax", (x,), out=out, stream=stream)


def topk(x: ArrayLike, k: int, *, stream: StreamLike = None) -> tuple[Tensor, Tensor]:
    """Give the `k` largest values along the last axis, largest first, and their int64 indices.

    Ties go to the lower index, and NaN ranks highest.
    """
    return run_linear("topk", (x,), k if type(k) is int else integer(k), stream=stream)


def create_seq_ids(
    rows: int,
    fea_len: int,
    dtype: DTypeLike = "int32",
    *,
    start: int = 0,
    device: DeviceLike = "cpu",
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Make a `(rows, 3)` table of integers whose row `i` is `(start + i, 0, fea_len - 1)`."""
    code, place = dtype_code(dtype), device_code(device)
    rows, fea_len, start = integer(rows), integer(fea_len), integer(start)
    return run("create_seq_ids", (), rows, fea_len, code, start, device=place, out=out, stream=stream)


def offset_seq_ids(ids: WrittenArray, offset: int, *, stream: StreamLike = None) -> None:
    """Add `offset` to column 0 in place. If a sum does not fit, raise `OverflowError` and change nothing."""
    written = ids if isinstance(ids, Tensor) else Written(ids)
    run_linear("offset_seq_ids", (written,), integer(offset), stream=stream)


def windows(
    tokens: ArrayLike,
    offsets: ArrayLike,
    length: int,
    *,
    overlap: int = 0,
    pad: int = 0,
    prefix: PrefixLike = (),
    suffix: Iterable[int] = (),
    return_type_ids: bool = False,
    stream: StreamLike = None,
) -> tuple[Tensor, ...]:
    """Cut each document `d`, `tokens[offsets[d]:offsets[d + 1]]`, into overlapping model inputs.

    Gives `(ids, mask, seq_ids)`. Each row of `ids` is `prefix`, as many tokens as fit, `suffix`, then `pad`.
    Each row of `seq_ids` is `(d, first, last)`: the window's first and last token within its document.
    An empty document gets one window, with 0 and -1.

    `prefix` may be a `Ragged` with an item for each document, such as a question. `return_type_ids` adds a fourth
    result: 0 on the prefix and padding, and 1 on the document's tokens and the suffix.
    """
    each, shared = (prefix, ()) if isinstance(prefix, Ragged) else ((None, None), integers("prefix", prefix))
    form = integer(length), integer(overlap), integer(pad), shared, integers("suffix", suffix)
    return run("windows", (tokens, offsets, *each), *form, bool(return_type_ids), stream=stream)


def row_ranges(mask: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Give each maximal run of true values in `mask`, `(n,)` or `(n, 1)`, as an int64 row `[start, stop)`."""
    return run_linear("row_ranges", (mask,), out=out, stream=stream)


def copy_rows(x: ArrayLike, ranges: ArrayLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
    """Join the rows of `x` in each `[start, stop)` of `ranges`, in the order given."""
    return run("copy_rows", (x, ranges), out=out, stream=stream)


def filter_rows(
    x: ArrayLike,
    mask: ArrayLike,
    *,
    size: int | None = None,
    fill: FillLike = 0,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give `x[mask]` along axis 0.

    With `size` it gives exactly that many rows, the first that are kept and then rows of `fill`, and never waits
    for the GPU.
    """
    if size is None:
        return run_linear("filter_rows", (x, mask), out=out, stream=stream)
    return run("filter_rows", (x, mask), size=integer(size), fill=fill_value(fill), out=out, stream=stream)


def take_rows(
    x: ArrayLike,
    indices: ArrayLike,
    *,
    fill: FillLike = None,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give `x[indices]` along axis 0. Negative indices count from the end.

    With `fill`, an index that is negative or too large gives a row of `fill` instead, as suits `reduce_argmax`'s
    -1, and the call never waits for the GPU.
    """
    if fill is None:
        return run("take_rows", (x, indices), out=out, stream=stream)
    return run("take_rows", (x, indices), fill=fill_value(fill), out=out, stream=stream)
