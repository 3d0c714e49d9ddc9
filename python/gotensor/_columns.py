"""Read the columns and tables of Arrow, Polars and pandas. None of them is imported here.

Left to itself NumPy would round the integers beside a null, and box each value of a mixed table or a list column.
Each reader takes the wanted dtype, and gives an array from which gotensor's own cast reaches it.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import _values
from ._arguments import SIGNIFICANT_BITS, STRING, Array, dtype_code, dtype_name, numpy_dtype
from ._core import run_linear

Reader = Callable[[Any, int | None], Array]


def _takes_nan(dtype: int | None) -> bool:
    return dtype is None or dtype in SIGNIFICANT_BITS


def _unboxed(values: Array, dtype: int | None) -> Array:
    if values.dtype != object:
        return values
    return _values.read(values.tolist(), STRING if dtype is None and not values.size else dtype)


def _with_nans(present: Array, nulls: Array, dtype: int | None) -> Array:
    """Lay out the values that are not null with NaN between them, or refuse."""
    null = f"the column holds a null at position {nulls.argmax()}"
    advice = "fill or drop its nulls"
    if dtype is not None and not _takes_nan(dtype):
        raise ValueError(f"{null}, which {dtype_name(dtype)} cannot hold; {advice}")
    present = _unboxed(present, dtype) if present.size else np.empty(0)
    if present.ndim != 1 or present.dtype.kind not in ("iuf" if dtype is None else "iufb"):
        raise ValueError(f"{null}, and only among numbers can NaN stand for it; {advice}")
    if present.dtype.kind in "iu":
        _refuse_rounding(present, dtype or dtype_code("float64"), null)
    values = np.full(len(nulls), np.nan, present.dtype if present.dtype.kind == "f" else np.float64)
    values[~nulls] = present
    return values


def _refuse_rounding(integers: Array, dtype: int, null: str) -> None:
    always_exact = 2 ** SIGNIFICANT_BITS[dtype]
    large = integers[(integers > always_exact) | (integers < -always_exact)]
    with np.errstate(over="ignore"):
        rounded = large.astype(numpy_dtype(dtype)).astype(np.float64)
    if (changed := large[rounded != large.astype(np.longdouble)]).size:
        raise ValueError(
            f"{null}, and {dtype_name(dtype)} could hold that as NaN but would round {changed[0]}; "
            "fill or drop its nulls"
        )


def _refuse_null_lists(count: int) -> None:
    if count:
        raise ValueError(f"{count} of the column's lists are null; fill or drop its nulls")


def _common_length(lengths: Array) -> int:
    """Give the length of every list in a column."""
    if (lengths != lengths[:1]).any():
        row = int((lengths != lengths[0]).argmax())
        raise ValueError(
            f"the column's lists must be equally long, but row 0 holds {lengths[0]} values "
            f"and row {row} holds {lengths[row]}; ragged takes lists of any length"
        )
    return int(lengths[0]) if len(lengths) else 0


def _as_rows(items: Array, rows: int, *row_shape: int) -> Array:
    return items.reshape(rows, *row_shape, *items.shape[1:])


def _joined(
    named: Iterable[tuple[Any, Any]], rows: int, read: Reader, dtype: int | None, widens: bool = False
) -> Array:
    """Cast each column straight to its place in a column-major table, so that no wider type rounds it."""
    columns = []
    for name, column in named:
        try:
            columns.append(read(column, dtype))
        except ValueError as error:
            raise ValueError(f"column {name!r}: {error}") from None
        if columns[-1].ndim != 1:
            raise TypeError(f"column {name!r} holds lists, so the table is not 2-D; pass that column alone")
    dtypes = {column.dtype for column in columns}
    if dtype == STRING or any(found.kind not in "iufb" for found in dtypes):
        return np.array(columns, dtype=object).reshape(len(columns), rows).T
    common = np.result_type(*dtypes or [np.float64])
    wanted = numpy_dtype(dtype) if dtype is not None else _widened(common) if widens else common
    table = np.empty((len(columns), rows), wanted)
    for place, column in zip(table, columns, strict=True):
        run_linear("assign", (place, column))
    return table.T


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Give the type of the Python numbers in which pandas holds a table whose columns it will not promote."""
    return dtype if dtype.kind == "b" or dtype == np.uint64 else np.promote_types(dtype, np.int64)


def _one_chunk(column: Any) -> Any:
    if not isinstance(column, sys.modules["pyarrow"].ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _holds_arrow_lists(column: Any) -> bool:
    return hasattr(column, "value_lengths") and not isinstance(column, sys.modules["pyarrow"].MapArray)


def _arrow_lengths(column: Any) -> Array:
    _refuse_null_lists(column.null_count)
    return np.asarray(column.value_lengths())


def _arrow_column(column: Any, dtype: int | None) -> Array:
    arrow, column = sys.modules["pyarrow"], _one_chunk(column)
    kind = column.type
    if isinstance(kind, arrow.FixedShapeTensorType):
        stored = _arrow_column(column.storage, dtype).reshape(len(column), *kind.shape)
        return stored.transpose(0, *(axis + 1 for axis in kind.permutation or range(len(kind.shape))))
    if isinstance(column, arrow.DictionaryArray):
        return _arrow_column(column.dictionary_decode(), dtype)
    if isinstance(column, arrow.FixedSizeListArray):
        _refuse_null_lists(column.null_count)
        return _as_rows(_arrow_column(column.flatten(), dtype), len(column), kind.list_size)
    if _holds_arrow_lists(column):
        length = _common_length(_arrow_lengths(column))
        return _as_rows(_arrow_column(column.flatten(), dtype), len(column), length)
    if column.null_count and not (arrow.types.is_floating(kind) and _takes_nan(dtype)):
        return _with_nans(np.asarray(column.drop_null()), np.asarray(column.is_null()), dtype)
    return _unboxed(np.asarray(column), dtype)


def _arrow_table(table: Any, dtype: int | None) -> Array:
    return _joined(zip(table.column_names, table.columns, strict=True), len(table), _arrow_column, dtype)


def _polars_column(column: Any, dtype: int | None) -> Array:
    polars, kind = sys.modules["polars"], column.dtype
    if kind == polars.Struct:
        return _polars_table(column.struct.unnest(), dtype)
    if kind in (polars.Array, polars.List):
        _refuse_null_lists(column.null_count())
        length = kind.size if kind == polars.Array else _common_length(column.list.len().to_numpy())
        items = column.explode(empty_as_null=False)
        return _as_rows(_polars_column(items, dtype), len(column), length)
    if column.null_count() and not (kind.is_float() and _takes_nan(dtype)):
        return _with_nans(column.drop_nulls().to_numpy(), column.is_null().to_numpy(), dtype)
    return _unboxed(column.to_numpy(), dtype)


def _polars_table(table: Any, dtype: int | None) -> Array:
    kinds = set(table.dtypes)
    plain = all(
        kind.is_float() or kind.is_integer() or kind == sys.modules["polars"].Boolean for kind in kinds
    )
    if plain and (len(kinds) == 1 or _takes_nan(dtype)) and not any(map(any, table.null_count().rows())):
        return table.to_numpy()
    return _joined(((column.name, column) for column in table), len(table), _polars_column, dtype)


def _pandas_column(column: Any, dtype: int | None) -> Array:
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return np.asarray(column)  # in which NaN is a value
    cells = np.asarray(column) if column.dtype == object else getattr(column, "array", column)
    if isinstance(column.dtype, pandas.ArrowDtype):
        return _arrow_column(sys.modules["pyarrow"].array(cells), dtype)
    if (nulls := np.asarray(pandas.isna(cells))).any():
        return _with_nans(np.asarray(cells[~nulls]), nulls, dtype)
    return _unboxed(np.asarray(cells), dtype)


def _pandas_table(table: Any, dtype: int | None) -> Array:
    kinds = set(table.dtypes.tolist())
    if table.shape[1] == 1 and (column := _pandas_column(table.iloc[:, 0], dtype)).ndim == 1:
        return column[:, np.newaxis]
    if dtype is None and {np.dtype(np.uint64), np.dtype(bool)} <= kinds:
        return np.asarray(table)  # as Python integers, whose values choose between int64 and uint64
    if not all(isinstance(kind, np.dtype) and kind.kind in "iufb" for kind in kinds):
        return _joined(table.items(), len(table), _pandas_column, dtype, widens=True)
    if len(kinds) <= 1:
        return np.asarray(table)
    common = np.result_type(*kinds)
    if dtype is None:
        return table.to_numpy(_widened(common) if np.dtype(bool) in kinds else common)
    wanted = numpy_dtype(dtype)
    if wanted in (np.float32, np.float64) or (wanted.kind in "iu" and common.kind in "iu"):
        with np.errstate(
            over="ignore"
        ):  # NumPy's casts are ours here, and pandas makes them a block at a time
            return table.to_numpy(wanted)
    return _joined(table.items(), len(table), _pandas_column, dtype)


_READERS: dict[tuple[str, str], Reader] = {
    ("pyarrow", "Array"): _arrow_column,
    ("pyarrow", "ChunkedArray"): _arrow_column,
    ("pyarrow", "Table"): _arrow_table,
    ("pyarrow", "RecordBatch"): _arrow_table,
    ("polars", "Series"): _polars_column,
    ("polars", "DataFrame"): _polars_table,
    ("pandas", "Series"): _pandas_column,
    ("pandas", "Index"): _pandas_column,
    ("pandas", "ExtensionArray"): _pandas_column,
    ("pandas", "DataFrame"): _pandas_table,
}


@functools.lru_cache(maxsize=128)
def reader_for(kind: type) -> Reader | None:
    """Give the reader of a class of column or table, or None if it is neither."""
    names = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_READERS[name] for name in names if name in _READERS), None)


def is_table(candidate: Any) -> bool:
    return reader_for(candidate.__class__) in (_arrow_table, _polars_table, _pandas_table)


# The values of a column's lists, end to end, and the length of each list. Values that have no type are an empty list.
Lists = tuple[Any, Array]


def _not_lists(kind: Any) -> TypeError:
    return TypeError(f"the column holds {kind}, and must hold lists")


def _arrow_lists(column: Any, dtype: int | None) -> Lists:
    arrow, column = sys.modules["pyarrow"], _one_chunk(column)
    if isinstance(column, arrow.FixedShapeTensorArray):
        tensors = _arrow_column(column, dtype)
        rows, length, *rest = tensors.shape
        return tensors.reshape(rows * length, *rest), np.full(rows, length)
    if isinstance(column, arrow.ExtensionArray):
        return _arrow_lists(column.storage, dtype)
    if not _holds_arrow_lists(column):
        raise _not_lists(column.type)
    lengths, items = _arrow_lengths(column), column.flatten()
    return [] if items.type == arrow.null() and not len(items) else _arrow_column(items, dtype), lengths


def _polars_lists(column: Any, dtype: int | None) -> Lists:
    polars, kind = sys.modules["polars"], column.dtype
    if kind not in (polars.Array, polars.List):
        raise _not_lists(kind)
    _refuse_null_lists(column.null_count())
    lengths = (column.arr if kind == polars.Array else column.list).len().to_numpy()
    items = column.explode(empty_as_null=False)
    return [] if items.dtype == polars.Null and not len(items) else _polars_column(items, dtype), lengths


def _pandas_lists(column: Any, dtype: int | None) -> Lists | None:
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pandas.ArrowDtype):
        return _arrow_lists(sys.modules["pyarrow"].array(getattr(column, "array", column)), dtype)
    if column.dtype != object:
        raise _not_lists(column.dtype)
    _refuse_null_lists(int(pandas.isna(column).sum()))
    return None


_LIST_READERS: dict[Reader | None, Callable[[Any, int | None], Lists | None]] = {
    _arrow_column: _arrow_lists,
    _polars_column: _polars_lists,
    _pandas_column: _pandas_lists,
}


def read_lists(column: Any, dtype: int | None) -> Lists | None:
    """Read a column of lists of any length. Give None if it is no column, or holds each list as a Python object."""
    read = _LIST_READERS.get(reader_for(column.__class__))
    return read(column, dtype) if read else None
