"""Turn the many spellings of a dtype, device, stream or shape into the integers that Go takes."""

import functools
import operator
import re
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import ml_dtypes
import numpy as np

ArrayLike: TypeAlias = Any
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = Any
StreamLike: TypeAlias = Any
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

CPU = 0
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2

# By their gt_dtype codes, with Triton's name for each.
_TYPES: dict[int, tuple[Any, str]] = {
    1: (np.float32, "FP32"),
    2: (np.float64, "FP64"),
    3: (np.int32, "INT32"),
    4: (np.int64, "INT64"),
    5: (np.int8, "INT8"),
    6: (np.uint8, "UINT8"),
    7: (np.bool_, "BOOL"),
    8: (np.dtypes.StringDType(), "BYTES"),
    9: (np.int16, "INT16"),
    10: (np.uint16, "UINT16"),
    11: (np.uint32, "UINT32"),
    12: (np.uint64, "UINT64"),
    13: (np.float16, "FP16"),
    14: (ml_dtypes.bfloat16, "BF16"),
}
STRING, BFLOAT16 = 8, 14
DTYPES: dict[int, np.dtype[Any]] = {code: np.dtype(scalar) for code, (scalar, _) in _TYPES.items()}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_NAMED_CODES = {triton: code for code, (_, triton) in _TYPES.items()} | {"string": STRING}


@functools.lru_cache(maxsize=128)
def dtype_code(dtype: DTypeLike) -> int:
    if isinstance(dtype, str) and dtype in _NAMED_CODES:
        return _NAMED_CODES[dtype]
    if dtype is None:
        raise TypeError("dtype is None, and must name an element type")
    known = np.dtype(str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else dtype)
    if known.kind in "UT":
        return STRING
    if known not in _CODES:
        raise TypeError(f"dtype {known} is not one of gotensor's: bool, an integer, a real float or string")
    return _CODES[known]


def dtype_name(code: int) -> str:
    return "string" if code == STRING else DTYPES[code].name


def device_code(device: DeviceLike) -> int:
    """Give 0 for the CPU, and 1 + the ordinal for a GPU."""
    if type(device).__name__ == "Device" and not hasattr(device, "platform") and hasattr(device, "id"):
        device = f"cuda:{device.id}"  # CuPy's; those of torch and JAX print as such
    name = str(device)
    if name in ("cpu", "cpu:0") or device is None:
        return CPU
    if match := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", name):
        return int(match[1] or 0) + 1
    raise ValueError(f'device is {device!r}, and must be "cpu", "cuda", "cuda:N", or a CuPy or torch device')


def device_name(code: int) -> str:
    return "cpu" if code == CPU else f"cuda:{code - 1}"


def stream_handle(stream: StreamLike) -> int:
    if stream is None:
        return LEGACY_STREAM
    if hasattr(stream, "__cuda_stream__"):
        version, handle = stream.__cuda_stream__()
        if version != 0:
            raise ValueError(f"stream speaks version {version} of __cuda_stream__, and gotensor knows 0")
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int | np.integer) or isinstance(handle, bool):
        raise TypeError(f"stream is {stream!r}, and must be an integer handle or a CUDA stream object")
    if not 0 <= handle < 2**63:
        raise ValueError(f"stream is {handle}, which cannot be a CUDA stream handle")
    return int(handle) or LEGACY_STREAM


def integers(name: str, values: ShapeLike) -> tuple[int, ...]:
    """Take one integer or several."""
    try:
        return tuple(map(operator.index, values if isinstance(values, Iterable) else (values,)))
    except TypeError as error:
        raise TypeError(f"{name} is {values!r}, and must be an integer or a sequence of them") from error
