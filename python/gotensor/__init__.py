"""Zero-copy tensors with CUDA and SIMD kernels, for the work on either side of a model."""

from typing import Any as _Any

import numpy as _numpy

from . import _arguments, _core, _creation, _export, _foreign, _streams, _system
from ._axes import all as all
from ._axes import any as any
from ._axes import argmax, argmin, argsort, concat, cumulative_sum, mean, nonzero, sort, stack
from ._axes import max as max
from ._axes import min as min
from ._axes import sum as sum
from ._batches import BatchPlan
from ._creation import arange, asarray, empty, from_cupy, from_dlpack, full, zeros
from ._elementwise import abs as abs
from ._elementwise import (
    add,
    bitwise_and,
    bitwise_invert,
    bitwise_or,
    bitwise_xor,
    ceil,
    clip,
    divide,
    equal,
    exp,
    floor,
    floor_divide,
    greater,
    greater_equal,
    isfinite,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    positive,
    remainder,
    sqrt,
    subtract,
    tanh,
    where,
)
from ._elementwise import pow as pow
from ._elementwise import round as round
from ._embeddings import mean_pool, normalize, pool, search
from ._errors import CudaError
from ._fusion import fuse
from ._operations import (
    copy_rows,
    create_seq_ids,
    filter_rows,
    offset_seq_ids,
    row_ranges,
    sigmoid,
    softmax,
    take_rows,
    threshold,
    topk,
    transpose,
    windows,
)
from ._ragged import Ragged
from ._reductions import detect, reduce_argmax, reduce_argmin, reduce_max, reduce_mean, reduce_min, reduce_sum
from ._scattered import ScatteredTensor, from_buffers
from ._segments import Segments, segment_softmax, segment_topk, segments
from ._streams import stream
from ._system import (
    __version__,
    build_info,
    cuda_available,
    cuda_devices,
    empty_cache,
    get_include,
    get_library,
    get_num_threads,
    memory_stats,
    set_cache_limit,
    set_num_threads,
    synchronize,
)
from ._tensor import Tensor
from ._tokens import batches, pad, ragged, unwindow

bool = _numpy.dtype("bool")
int8, int16, int32, int64 = (_numpy.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (_numpy.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (_numpy.dtype(f"float{bits}") for bits in (16, 32, 64))
bfloat16: "_numpy.dtype[_Any]"


def __getattr__(name: str) -> "_numpy.dtype[_Any]":
    """Give `bfloat16`, whose library is loaded only on demand."""
    if name != "bfloat16":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _arguments.numpy_dtype(_arguments.BFLOAT16)


# The names of Python's builtins are left out, so that `from gotensor import *` shadows none.
__all__ = [
    "BatchPlan",
    "CudaError",
    "Ragged",
    "ScatteredTensor",
    "Segments",
    "Tensor",
    "__version__",
    "add",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "batches",
    "bfloat16",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "build_info",
    "ceil",
    "clip",
    "concat",
    "copy_rows",
    "create_seq_ids",
    "cuda_available",
    "cuda_devices",
    "cumulative_sum",
    "detect",
    "divide",
    "empty",
    "empty_cache",
    "equal",
    "exp",
    "filter_rows",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "from_buffers",
    "from_cupy",
    "from_dlpack",
    "full",
    "fuse",
    "get_include",
    "get_library",
    "get_num_threads",
    "greater",
    "greater_equal",
    "int8",
    "int16",
    "int32",
    "int64",
    "isfinite",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "mean",
    "mean_pool",
    "memory_stats",
    "minimum",
    "multiply",
    "negative",
    "nonzero",
    "normalize",
    "not_equal",
    "offset_seq_ids",
    "pad",
    "pool",
    "positive",
    "ragged",
    "reduce_argmax",
    "reduce_argmin",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
    "remainder",
    "row_ranges",
    "search",
    "segment_softmax",
    "segment_topk",
    "segments",
    "set_cache_limit",
    "set_num_threads",
    "sigmoid",
    "softmax",
    "sort",
    "sqrt",
    "stack",
    "stream",
    "subtract",
    "synchronize",
    "take_rows",
    "tanh",
    "threshold",
    "topk",
    "transpose",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unwindow",
    "where",
    "windows",
    "zeros",
]

_core.configure(
    Tensor,
    _numpy.ndarray,
    CudaError,
    _numpy.exceptions.AxisError,
    _system.load_library,
    _foreign.run_foreign,
    _streams.default_stream,
    _creation.import_dlpack,
    _export.export_dlpack,
)
