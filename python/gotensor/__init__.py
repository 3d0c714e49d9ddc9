"""Zero-copy tensors with CUDA and SIMD kernels, for the work on either side of a model."""

import numpy as _numpy

from . import _core, _creation, _export, _foreign, _streams, _system
from ._creation import asarray, empty, from_cupy, from_dlpack, full, zeros
from ._errors import CudaError
from ._operations import (
    concat,
    copy_rows,
    create_seq_ids,
    filter_rows,
    mean_pool,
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
from ._reductions import detect, reduce_argmax, reduce_max, reduce_mean, reduce_min, reduce_sum
from ._scattered import ScatteredTensor, from_buffers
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

__all__ = [
    "CudaError",
    "ScatteredTensor",
    "Tensor",
    "__version__",
    "asarray",
    "build_info",
    "concat",
    "copy_rows",
    "create_seq_ids",
    "cuda_available",
    "cuda_devices",
    "detect",
    "empty",
    "empty_cache",
    "filter_rows",
    "from_buffers",
    "from_cupy",
    "from_dlpack",
    "full",
    "get_include",
    "get_library",
    "get_num_threads",
    "mean_pool",
    "memory_stats",
    "offset_seq_ids",
    "reduce_argmax",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_sum",
    "row_ranges",
    "set_cache_limit",
    "set_num_threads",
    "sigmoid",
    "softmax",
    "stream",
    "synchronize",
    "take_rows",
    "threshold",
    "topk",
    "transpose",
    "windows",
    "zeros",
]

_core.configure(
    Tensor,
    _numpy.ndarray,
    CudaError,
    _system.load_library,
    _foreign.run_foreign,
    _streams.default_stream,
    _creation.import_dlpack,
    _export.export_dlpack,
)
