"""Read Python numbers, strings and nested sequences of them, without losing anything."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _peers
from ._arguments import PYTHON_NUMBERS, STRING, Array, numpy_dtype
from ._core import pack_numbers

PYTHON_VALUES = (str, int, float, list, tuple, range)

_NESTING = frozenset({list, tuple, range})
_SCALARS = (str, bytes, int, float, complex, np.generic)
_MOST_AXES = 32
_EXACT_IN_FLOAT64 = 2**53

# Gives a NumPy array for a member of a list that is neither a Python value nor a NumPy one.
MemberReader = Callable[[Any, int | None], Array]


def is_sequence(candidate: Any) -> bool:
    """Say whether it holds Python values one by one, as a deque does, and has no array to offer."""
    kind = type(candidate)
    if not (hasattr(kind, "__len__") and hasattr(kind, "__getitem__")) or isinstance(candidate, Mapping):
        return False
    if any(hasattr(candidate, name) for name in ("__array__", "__array_interface__", "__array_struct__")):
        return False
    try:
        memoryview(candidate).release()
    except TypeError:
        return True
    return False


def _read_member(member: Any, dtype: int | None) -> Array:
    return np.asarray(_peers.screened(member, may_copy=True))


def read(values: Any, dtype: int | None, read_member: MemberReader = _read_member) -> Array:
    """Give numbers in an array from which gotensor's own cast reaches the dtype, or strings as objects."""
    if type(values) is list and dtype != STRING:
        if packed := pack([values], dtype):
            return packed[0]
        if (packed := pack(values, dtype)) and len(set(map(len, values))) == 1:
            return packed[0].reshape(len(values), -1)
    shape, items, kinds = _flatten(values)
    if dtype != STRING and kinds and kinds <= PYTHON_NUMBERS:
        array = _read_python_numbers(items, kinds, _integer_type(dtype), dtype is None)
        return array if len(shape) == 1 else array.reshape(shape)
    if dtype != STRING and len(kinds) == 1 and issubclass(kind := type(items[0]), np.floating):
        return np.array(items, dtype=kind).reshape(shape)
    if kinds == {np.ndarray} and _share_a_numeric_dtype(items):
        return np.array(items).reshape(shape + items[0].shape)
    if not all(issubclass(kind, _SCALARS) for kind in kinds):
        items = [_plain(item, dtype, read_member, len(shape)) for item in items]
    if dtype == STRING or isinstance(_first(items), str):
        array = np.array(items, dtype=object)  # NumPy's own strings would drop a trailing NUL
    else:
        array = _read_any_numbers(items, _integer_type(dtype), dtype is None)
    return array.reshape(shape + array.shape[1:])


def pack(rows: list[Any], dtype: int | None) -> tuple[Array, Array] | None:
    """Give what `read` would for some lists laid end to end, and their offsets, if they are plain enough for C."""
    if (packed := pack_numbers(rows)) is None or not packed[0]:
        return None
    values = np.frombuffer(packed[0], packed[1])
    if (integer_type := _integer_type(dtype)) is not None and integer_type != values.dtype:
        limits = np.iinfo(integer_type)
        if values.dtype.kind == "f" or values.min() < limits.min or values.max() > limits.max:
            return None
    return values, np.frombuffer(packed[2], np.int64)


def _first(values: Any) -> Any:
    for _ in range(_MOST_AXES + 2):
        if not isinstance(values, list | tuple) or not values:
            return values
        values = values[0]
    raise ValueError(f"the lists are nested too deep: a tensor has at most {_MOST_AXES} axes")


def _flatten(values: Any) -> tuple[tuple[int, ...], list[Any], set[type]]:
    """Open nested lists a level at a time. Give their shape, the items inside, and the types of those."""
    shape: tuple[int, ...]
    shape, items = ((len(values),), values) if type(values) is list else ((), [values])
    kinds = set(map(type, items))
    while kinds and kinds <= _NESTING:
        _first(values)  # refuses a list that contains itself
        lengths = set(map(len, items))
        if len(lengths) > 1:
            raise ValueError(
                f"the lists are inhomogeneous: on axis {len(shape)} "
                f"their lengths run from {min(lengths)} to {max(lengths)}"
            )
        shape += tuple(lengths)
        items = functools.reduce(operator.iadd, items, [])
        kinds = set(map(type, items))
    return shape, items, kinds


def _share_a_numeric_dtype(arrays: list[Array]) -> bool:
    dtypes = set(map(operator.attrgetter("dtype"), arrays))
    return len(dtypes) == 1 and dtypes.pop().kind in "iufb"


def _plain(item: Any, dtype: int | None, read_member: MemberReader, depth: int) -> Any:
    """Leave only scalars, lists and NumPy's own arrays: of any other it might take the memory and drop the meaning."""
    if isinstance(item, _SCALARS):
        return item
    if not isinstance(item, list | tuple) and not is_sequence(item):
        item = item if type(item) is np.ndarray else read_member(item, dtype)
        if item.dtype != object or not item.ndim:
            return item[()]
    if depth == _MOST_AXES:
        raise ValueError(f"the lists are nested too deep: a tensor has at most {_MOST_AXES} axes")
    return [_plain(member, dtype, read_member, depth + 1) for member in item]


def _integer_type(dtype: int | None) -> np.dtype[Any] | None:
    return wanted if dtype is not None and (wanted := numpy_dtype(dtype)).kind in "iu" else None


def _read_python_numbers(
    items: list[Any], kinds: set[type], integer_type: np.dtype[Any] | None, infers: bool
) -> Array:
    if float in kinds:
        array = np.fromiter(items, np.float64, len(items))
        if int not in kinds or integer_type is None or not _may_hide_an_integer(array, integer_type):
            return array
    else:
        try:
            return np.fromiter(items, integer_type or (np.int64 if int in kinds else np.bool_), len(items))
        except OverflowError:
            pass
    return _read_exactly(np.array(items, dtype=object), integer_type, infers)


def _read_any_numbers(items: list[Any], integer_type: np.dtype[Any] | None, infers: bool) -> Array:
    array = np.array(items)
    if array.dtype.kind in "US":
        hint = '; bytes are read as UTF-8 with dtype="string"' if array.dtype.kind == "S" else ""
        raise TypeError(f"the values must be all numbers or all strings{hint}")
    if integer_type is not None and array.dtype.kind in "iu":
        return np.array(items, dtype=integer_type)  # refuses a Python integer that does not fit
    # NumPy keeps huge integers as objects, and rounds large ones that are mixed with floats or with uint64.
    if array.dtype == object or (array.dtype == np.float64 and _may_hide_an_integer(array, integer_type)):
        return _read_exactly(np.array(items, dtype=object), integer_type, infers)
    return array


def _may_hide_an_integer(floats: Array, integer_type: np.dtype[Any] | None) -> bool:
    """Say whether any of them could be an integer that was rounded, or that the type cannot hold."""
    limits = np.iinfo(integer_type or np.int64)
    low, high = max(limits.min, 1 - _EXACT_IN_FLOAT64), min(limits.max, _EXACT_IN_FLOAT64 - 1)
    return bool(np.isfinite(floats[(floats < low) | (floats > high)]).any())


def _read_exactly(objects: Array, integer_type: np.dtype[Any] | None, infers: bool) -> Array:
    for value in objects.flat:
        if not isinstance(value, int | float | np.bool_ | np.integer | np.floating):
            raise TypeError(f"a {type(value).__name__} is not an array, a real number or a string")
    whole = [int(value) for value in objects.flat if isinstance(value, int | np.integer)]
    if infers and whole and len(whole) == objects.size:
        integer_type = np.dtype(np.int64 if min(whole) < 0 else np.uint64)
    if integer_type is None or not whole:
        return objects.astype(np.float64)
    limits = np.iinfo(integer_type)
    for extreme in (min(whole), max(whole)):
        if not limits.min <= extreme <= limits.max:
            raise OverflowError(
                f"{extreme} does not fit {integer_type}, which holds {limits.min} to {limits.max}"
            )

    def cast(value: Any) -> int:  # as astype does
        number = value.item() if isinstance(value, np.generic) else value
        return int(min(max(number, limits.min), limits.max)) if number == number else 0

    return np.fromiter(map(cast, objects.flat), integer_type, objects.size).reshape(objects.shape)
