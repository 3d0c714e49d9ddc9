"""Turn the many spellings of a dtype, device, stream or shape into the integers that Go takes."""

import functools
import operator
import re
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from . import _peers

Array: TypeAlias = np.ndarray[Any, Any]
ArrayLike: TypeAlias = Any
WrittenArray: TypeAlias = Any
NumberOrArray: TypeAlias = Any
Operand: TypeAlias = Any  # of an element-wise function: an array, or a number that has no dtype
ItemsLike: TypeAlias = Any  # an array, or sequences of different lengths
PrefixLike: TypeAlias = Any  # integers, or a Ragged of them
FillLike: TypeAlias = Any  # one value
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = Any
StreamLike: TypeAlias = Any
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
AxesLike: TypeAlias = ShapeLike | None

PYTHON_NUMBERS = frozenset({bool, int, float})
CPU = 0
LEGACY_STREAM, PER_THREAD_STREAM = _peers.LEGACY_STREAM, _peers.PER_THREAD_STREAM

# The names of each type here and in Triton, in the order of their gt_dtype codes.
_NAMES = dict(
    enumerate(
        [
            ("float32", "FP32"),
            ("float64", "FP64"),
            ("int32", "INT32"),
            ("int64", "INT64"),
            ("int8", "INT8"),
            ("uint8", "UINT8"),
            ("bool", "BOOL"),
            ("string", "BYTES"),
            ("int16", "INT16"),
            ("uint16", "UINT16"),
            ("uint32", "UINT32"),
            ("uint64", "UINT64"),
            ("float16", "FP16"),
            ("bfloat16", "BF16"),
        ],
        start=1,
    )
)
DTYPE_CODES = {name: code for code, names in _NAMES.items() for name in names}
STRING, BFLOAT16 = DTYPE_CODES["string"], DTYPE_CODES["bfloat16"]
SIGNIFICANT_BITS = {
    DTYPE_CODES["float64"]: 53,
    DTYPE_CODES["float32"]: 24,
    DTYPE_CODES["float16"]: 11,
    BFLOAT16: 8,
}


@functools.lru_cache(maxsize=128)
def dtype_code(dtype: DTypeLike) -> int:
    if dtype is None:
        raise TypeError("dtype is None, and must name an element type")
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in DTYPE_CODES:
        return DTYPE_CODES[dtype]
    known = np.dtype(dtype)
    if known.kind in "UT":
        return STRING
    if known.name not in DTYPE_CODES or not known.isnative:
        raise TypeError(f"dtype {known} is not one of gotensor's: bool, an integer, a real float or string")
    return DTYPE_CODES[known.name]


def dtype_name(code: int) -> str:
    return _NAMES[code][0]


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    if code == BFLOAT16:
        import ml_dtypes  # only on demand, since it takes longer to import than NumPy does

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtypes.StringDType() if code == STRING else np.dtype(dtype_name(code))


def device_code(device: DeviceLike) -> int:
    """Give 0 for the CPU, and 1 + the ordinal for a GPU."""
    name = device if type(device) is str else _peers.device_name(device)
    if name in ("cpu", "cpu:0") or device is None:
        return CPU
    if match := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", name):
        return int(match[1] or 0) + 1
    raise ValueError(f'device is {device!r}, and must be "cpu", "cuda", "cuda:N", or a CuPy or torch device')


def device_name(code: int) -> str:
    return "cpu" if code == CPU else f"cuda:{code - 1}"


def integer(value: Any) -> Any:
    """Read a 0-d array of integers, such as `ids[-1] + 1` on a GPU. Anything else is left for Go to judge."""
    if type(value) is not int and getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        number = _peers.screened(value, may_copy=True).item()
        return number if type(number) is int else value
    return value


def integers(name: str, values: ShapeLike) -> tuple[int, ...]:
    """Take one integer or several."""
    if type(values) is int:
        return (values,)
    if type(values) is tuple:
        for member in values:
            if type(member) is not int:
                break
        else:
            return values
    try:
        several = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
        members: Any = values if several else (values,)
        return tuple(
            [member if type(member) is int else operator.index(integer(member)) for member in members]
        )
    except TypeError as error:
        raise TypeError(f"{name} is {values!r}, and must be an integer or a sequence of them") from error


def choice(name: str, word: str, words: tuple[str, ...]) -> int:
    """Give the position of a word among those that an argument may be."""
    if not isinstance(word, str) or word not in words:
        raise ValueError(f"{name} is {word!r}, and must be one of {', '.join(map(repr, words))}")
    return words.index(word)


def axes(axis: AxesLike) -> int | tuple[int, ...] | None:
    """Take one axis, several, or None."""
    if axis is None or type(axis) is int:
        return axis
    return integers("axis", axis) if isinstance(axis, tuple | list) else one_axis(axis)


def one_axis(axis: Any) -> Any:
    """Take one axis, or None."""
    if axis is None or type(axis) is int:
        return axis
    if isinstance(axis, tuple | bool):
        raise TypeError(f"axis is {axis!r}, and must be one integer")
    return integer(axis)
