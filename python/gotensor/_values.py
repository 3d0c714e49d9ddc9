"""Read Python numbers, strings and nested lists of them, without losing anything."""

from typing import Any

import numpy as np

from . import _peers
from ._arguments import STRING, numpy_dtype

PYTHON_VALUES = (str, int, float, list, tuple)


def read(values: Any, dtype: int | None) -> np.ndarray[Any, Any]:
    """Give numbers in an array from which gotensor's own cast reaches the dtype, or strings as objects."""
    if isinstance(_peers.screened(_first(values), may_copy=True), str) or dtype == STRING:
        return np.array(values, dtype=object)  # NumPy's own strings would drop a trailing NUL
    array = np.array(values)
    if array.dtype.kind in "US":
        raise TypeError("the values must be all numbers or all strings")
    wanted = None if dtype is None else numpy_dtype(dtype)
    if wanted is not None and wanted.kind in "iu" and array.dtype.kind in "iu":
        return np.array(values, dtype=wanted)  # refuses an integer that does not fit
    # NumPy keeps huge integers as objects, and rounds large ones that are mixed with floats or with uint64.
    if array.dtype == object or (array.dtype == np.float64 and (abs(array) >= 2**53).any()):
        return _read_large_numbers(np.array(values, dtype=object), wanted)
    return array


def _first(values: Any) -> Any:
    for _ in range(64):  # NumPy's deepest nesting; a list may contain itself
        if not isinstance(values, list | tuple) or not values:
            break
        values = values[0]
    return values


def _read_large_numbers(objects: np.ndarray[Any, Any], wanted: np.dtype[Any] | None) -> np.ndarray[Any, Any]:
    for value in objects.flat:
        if not isinstance(value, int | float | np.bool_ | np.integer | np.floating):
            raise TypeError(f"a {type(value).__name__} is not an array, a real number or a string")
    whole = [int(value) for value in objects.flat if isinstance(value, int | np.integer)]
    if wanted is None and whole and len(whole) == objects.size:
        wanted = np.dtype(np.int64 if min(whole) < 0 else np.uint64)
    if wanted is None or wanted.kind not in "iu" or all(abs(value) < 2**53 for value in whole):
        return objects.astype(np.float64)
    if min(whole) < np.iinfo(wanted).min or max(whole) > np.iinfo(wanted).max:
        raise OverflowError(f"the integers run from {min(whole)} to {max(whole)}, and do not fit {wanted}")
    return objects.astype(wanted)
